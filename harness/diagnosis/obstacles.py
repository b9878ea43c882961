"""Find what keeps a job from ending, when nothing will ever mark it failed."""

import re
from collections.abc import Iterator

from harness.diagnosis import crashes, grace, operator, queues, scheduling
from harness.diagnosis.crashes import explain_first_crash
from harness.diagnosis.grace import Obstacle
from harness.diagnosis.pod_history import (
    describe_event,
    find_events,
    get_event_time,
    get_main_state,
    is_finished,
    list_live_pods,
    parse_timestamp,
)
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import classify, recognise
from harness.model.failures import Failure
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.pods import parse_quantity
from harness.model.record import Record

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")
_CAUSES = {"CreateContainerConfigError": "invalid-job-spec", "CreateContainerError": "container-cannot-start"}
# A slow registry or a busy node says these things before it succeeds.
_TRANSIENT_START_ERROR = re.compile(
    r"timeout|timed out|deadline exceeded|context canceled|QPS exceeded|too ?many ?requests|unexpected EOF"
    r"|connection reset|\b50[0234] [A-Z]|is reserved for|already in use",
    re.IGNORECASE,
)
_NO_SUCH_IMAGE = re.compile(r"^ErrImageNeverPull|^InvalidImageName|code = NotFound|manifest unknown")
_NO_SUCH_OBJECT = re.compile(
    r'(secret|configmap) "(?!kube-root-ca)[^"]+" not found|non-existent \w+ key|type check failed'
)
# The keys are the endings of events' reasons. A Deployment's controller says only FailedCreate.
_KINDS = {"Pod": "Pod", "": "Pod", "Service": "Service"}
_REFUSED_NAME = re.compile(r'(?:pods?|services?) "([^"]+)"', re.IGNORECASE)
_QUOTA = re.compile(r"exceeded quota: .*requested: (\S+), used: .*limited: (\S+)")
_TRANSIENT_REFUSAL = re.compile(
    r"already exists|being deleted|status unknown for quota|etcdserver|try again|failed calling webhook"
)
# This gives a sidecar time to upload the results and exit.
_SIDECAR_GRACE = 15


def find_obstacles(record: Record) -> list[Obstacle]:
    """Return the obstacles, with the most specific first and those that need only time last."""
    found = list(_find_specific_obstacles(record)) or list(operator.find_ignored_job(record))
    return sorted(found, key=lambda each: each.wait == grace.UNLIMITED)


def find_lasting_obstacle(record: Record) -> Failure | None:
    """Return an obstacle that waiting will not remove."""
    return next((found.failure for found in find_obstacles(record) if found.wait <= grace.SHORT), None)


def find_pod_obstacles(record: Record, pod: Json) -> Iterator[Obstacle]:
    """Yield what keeps a pod from being placed or started."""
    if not is_finished(pod):
        yield from find_start_obstacles(record, pod)
        if unscheduled := scheduling.find_scheduling_obstacle(record, pod):
            yield unscheduled


def find_obstacles_to_pods(record: Record) -> Iterator[Obstacle]:
    """Yield what keeps the record's pods from being made, placed or started."""
    for pod in list_live_pods(record):
        yield from find_pod_obstacles(record, pod)
    yield from find_refusals(record)


def _find_specific_obstacles(record: Record) -> Iterator[Obstacle]:
    yield from find_obstacles_to_pods(record)
    yield from queues.find_refusals(record)
    yield from crashes.find_crash_loops(record)
    yield from operator.find_outage(record)
    yield from _find_lingering_sidecars(record)


def find_start_obstacles(record: Record, pod: Json) -> Iterator[Obstacle]:
    statuses = list_container_statuses(pod)
    for status in statuses:
        waiting = dig(status, "state", "waiting", default={})
        said = [describe_event(waiting)]
        if waiting.get("reason") in _PULL_FAILURES:
            # While the kubelet backs off, only an event still has the registry's answer.
            answers = [describe_event(e) for e in find_events(record, pod, "Failed") if status["image"] in e["message"]]
            said += answers[-1:]
            summary = f"{get_name(pod)} cannot get the image {status['image']}"
            failure = Failure.of("image-pull-failed", summary, said, image=status["image"])
        elif cause := _CAUSES.get(waiting.get("reason", "")):
            summary = f"{get_name(pod)} cannot start: {waiting.get('message')}"
            failure = classify(said[0], Source.STATUS, cause, summary, said)
        else:
            continue
        is_transient = _TRANSIENT_START_ERROR.search(re.sub('"[^"]*"', "", said[-1]))
        is_missing = waiting.get("reason") in _PULL_FAILURES and _NO_SUCH_IMAGE.search("\n".join(said))
        yield Obstacle(failure, grace.LONG if is_transient else 0 if is_missing else grace.SHORT)

    is_preparing = all(
        dig(s, "state", "waiting", "reason") in ("ContainerCreating", "PodInitializing") for s in statuses
    )
    # Images are pulled once the volumes and the network are there.
    if is_preparing and not find_events(record, pod, "Pulling", "Pulled"):
        for event in find_events(record, pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"):
            line = describe_event(event)
            if matched := recognise(line, Source.STATUS):
                failure = matched.to_failure(f"{get_name(pod)} cannot start: {event['message']}")
                yield Obstacle(failure, grace.SHORT if _NO_SUCH_OBJECT.search(line) else grace.LONG)


def find_refusals(record: Record) -> Iterator[Obstacle]:
    for ending, kind in _KINDS.items():
        tries = [e for e in record.events if e.get("reason") in (f"FailedCreate{ending}", f"SuccessfulCreate{ending}")]
        # On a tie the creation wins, since times are whole seconds and a lasting refusal comes again.
        latest = max(
            reversed(tries), key=lambda e: (get_event_time(e), e["reason"].startswith("Successful")), default=None
        )
        if latest and latest["reason"].startswith("Failed") and not _was_made_after_all(record, kind, latest):
            yield _explain_refusal(record, kind, latest)
    made_at = [
        parse_timestamp(dig(pod, "metadata", "creationTimestamp")) for pod in record.pods if record.is_replica(pod)
    ]
    for event in record.events:
        # An operator that has made a pod since then has got over it.
        is_past = any(at >= get_event_time(event) for at in made_at)
        if event.get("reason", "").endswith(record.job_kind.rejection_reasons) and not is_past:
            yield Obstacle(Failure.of("invalid-job-spec", "the operator rejects the job", [describe_event(event)]))


def _was_made_after_all(record: Record, kind: str, event: Json) -> bool:
    """Return whether the refused object exists now. Kubernetes drops a busy operator's events, successes too."""
    named = _REFUSED_NAME.search(event.get("message", ""))
    states = [c for c in record.changes if named and (c.object["kind"], get_name(c.object)) == (kind, named[1])]
    return bool(states and not states[-1].deleted and dig(states[-1].object, "metadata", "ownerReferences"))


def _explain_refusal(record: Record, kind: str, event: Json) -> Obstacle:
    message = event.get("message", "")
    reason = message.removeprefix("Error creating: ").removesuffix(": , <nil>")
    summary = f"the API server refuses a {kind.lower()} of {dig(event, 'involvedObject', 'name')}: {reason}"
    failure = classify(message, Source.API, "pod-creation-rejected", summary, [describe_event(event)])
    failure = operator.blame_for_own_rights(failure)
    if (quota := _QUOTA.search(message)) and record.namespace_is_shared:
        requested, limits = (dict(pair.split("=") for pair in side.split(",")) for side in quota.groups())
        if all(parse_quantity(requested.get(name, 0)) <= parse_quantity(limit) for name, limit in limits.items()):
            return Obstacle(failure, grace.UNLIMITED)
    return Obstacle(failure, grace.LONG if _TRANSIENT_REFUSAL.search(message) else grace.SHORT)


def _find_lingering_sidecars(record: Record) -> Iterator[Obstacle]:
    pods = list_live_pods(record)
    is_training = any(_decides_success(record, pod) and not _has_ended(record, pod) for pod in pods)
    for pod in (pod for pod in pods if _has_ended(record, pod)):
        statuses = dig(pod, "status", "containerStatuses", default=[])
        if not (sidecars := ", ".join(status["name"] for status in statuses if dig(status, "state", "running"))):
            continue
        code = get_main_state(record, pod)["terminated"]["exitCode"]
        held = f"{record.get_replica(pod)} exited with code {code}, but {sidecars} keeps its pod running"
        if code and (crash := explain_first_crash(record)):
            yield Obstacle(crash.add_evidence(held), _SIDECAR_GRACE)
        elif code or _decides_success(record, pod):
            states = [f"{status['name']}: {', '.join(status.get('state', {}))}" for status in statuses]
            failure = Failure.of("sidecar-interference", held, states)
            yield Obstacle(failure, grace.UNLIMITED if is_training and not code else _SIDECAR_GRACE)


def _has_ended(record: Record, pod: Json) -> bool:
    """Return whether the pod's main container has exited and will not be restarted."""
    code = dig(get_main_state(record, pod), "terminated", "exitCode")
    return code is not None and dig(pod, "spec", "restartPolicy") in (("Never",) if code else ("Never", "OnFailure"))


def _decides_success(record: Record, pod: Json) -> bool:
    return record.job_kind.decides_success(record.job, record.get_replica(pod))
