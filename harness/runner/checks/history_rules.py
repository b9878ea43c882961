"""These invariants say what an operator must never do, so one sighting in a record breaks them."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from harness.diagnosis.pod_history import get_phase, get_uid, is_terminating, parse_timestamp
from harness.model.kinds.base import FAILED, SUCCEEDED
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.pods import get_controller
from harness.model.record import Action, Change, Record
from harness.runner.checks.replay import JobHistory, is_active

Violations = Iterator[tuple[str, str]]
Rule = Callable[[JobHistory], Violations]

# Times in a status are whole seconds, so a timer may seem to expire this much early or late.
ROUNDING_SECONDS = 1
# These steps change which pods the job should have.
EDITING_VERBS = frozenset({"suspend", "scale", "patch"})
# One step can rightly have an object made twice, as when a lagging operator sees a suspension late.
_MOST_CREATIONS = 3


def _list_outcomes(history: JobHistory, job: Json) -> set[str]:
    return {name for name in (SUCCEEDED, FAILED) if history.kind.find_condition(job, name)}


def _one_pod_for_each_replica(history: JobHistory) -> Violations:
    active: dict[tuple[str, str], dict[str, str]] = {}
    # The pods of an owner that the test has deleted stay until the garbage collector comes to them.
    may_have_orphans = _may_have_orphans(history)
    for change in (change for change in history.changes if change.object["kind"] == "Pod"):
        pod = change.object
        replica = history.kind.get_replica(change.object)
        if not history.kind.has_own_replica(pod):
            continue
        owner = dig(get_controller(pod), "uid", default="") if may_have_orphans else ""
        names = active.setdefault((replica, owner), {})
        names.pop(get_uid(pod), None)
        if is_active(pod) and not change.deleted:
            names[get_uid(pod)] = get_name(pod)
        if len(set(names.values())) > 1:
            yield "twice", f"{replica} had the pods {' and '.join(names.values())} at once"


def _pods_and_services_have_an_owner(history: JobHistory) -> Violations:
    first_states = {get_uid(change.object): change.object for change in reversed(history.changes)}
    for obj in (obj for obj in first_states.values() if obj["kind"] != history.kind.name and not get_controller(obj)):
        yield obj["kind"].lower(), f"the {obj['kind'].lower()} {get_name(obj)} was made without a controller reference"


def _an_outcome_is_final(history: JobHistory) -> Violations:
    for before, after in pairwise(_list_outcomes(history, job) for job in history.job_states):
        if before and after != before:
            now = " and ".join(sorted(after)) or "unfinished"
            yield now.replace(" ", "-").lower(), f"the job was {' and '.join(sorted(before))}, and then became {now}"
    for first, second in pairwise(dig(job, "status", "completionTime") for job in history.job_states):
        if first and second != first:
            yield "time", f"the job's completionTime changed from {first} to {second}"


def _conditions_agree(history: JobHistory) -> Violations:
    for job in history.job_states:
        conditions = history.kind.list_conditions(job)
        for name in (name for name, count in Counter(each.get("type") for each in conditions).items() if count > 1):
            yield "twice", f"the job had two conditions of the type {name}"
        true = {str(each.get("type")) for each in conditions if each.get("status") == "True"}
        if "Running" in true:
            for other in sorted(true & {"Restarting", SUCCEEDED, FAILED}):
                yield other.lower(), f"the job was Running and {other} at once"


def _a_job_that_may_not_run_gets_no_pods(history: JobHistory) -> Violations:
    policies = [history.kind.get_run_policy(job) for job in history.job_states]
    # The record may lack a change of the job that its pods are already ahead of.
    was_changed = history.verbs & {"suspend", "patch"}
    is_queued = bool(history.record.queue_entries) or history.kind.is_queued(history.job)
    is_held = all(policy.is_suspended or policy.is_managed_elsewhere for policy in policies)
    may_be_right = was_changed or is_queued or _may_have_an_earlier_jobs_pods(history)
    if is_held and not may_be_right and (pod := next(history.list_states("Pod"), None)):
        yield "pod", f"the job was never let run, and got the pod {get_name(pod)}"


def _a_replica_that_has_ended_stays_ended(history: JobHistory) -> Violations:
    """Count only an end that the operator knew of: it has counted the pod, or it deleted that itself."""
    verbs = history.verbs
    kind = history.kind
    job = history.job_states[0]
    # An operator that lags may rightly stop a pod for a suspension or a scaling that has since been undone.
    if "hold" in verbs and verbs & EDITING_VERBS:
        return
    # What stands between a job and its pods is all that remembers them.
    if kind.child_resource[1] != "pods" and _may_have_orphans(history):
        return
    ended: dict[str, Json] = {}
    has_had_trouble = False
    for position, change in enumerate(history.changes[: history.end]):
        pod = change.object
        replica = kind.get_replica(change.object)
        if history.is_job(change):
            job = change.object
            wanted = kind.list_replicas(change.object)
            ended = {name: each for name, each in ended.items() if name in wanted or not wanted}
        elif pod["kind"] != "Pod" or not kind.has_own_replica(pod):
            pass
        elif (old := ended.get(replica)) and get_uid(old) != get_uid(pod) and not change.deleted:
            phase = get_phase(old).lower()
            way, who = (
                ("removed", "the test") if get_uid(old) in history.disturbed_pods else ("forgotten", "the operator")
            )
            yield f"{phase}-{way}", f"{replica} had {phase} for good, and ran again after {who} deleted its pod"
        elif change.deleted or is_terminating(pod):
            if get_uid(pod) in history.disturbed_pods and not _is_counted(history, job, pod, position):
                ended.pop(replica, None)
        elif get_phase(pod) == "Succeeded" or (get_phase(pod) == "Failed" and kind.is_failure_final(job, pod)):
            ended[replica] = pod
        has_had_trouble = has_had_trouble or (pod["kind"] == "Pod" and _is_in_trouble(history, change))
        if kind.get_run_policy(job).is_suspended or (has_had_trouble and kind.restarts_together(job)):
            ended = {}


def _is_in_trouble(history: JobHistory, change: Change) -> bool:
    """Return whether this state of a pod is a reason to start every rank again."""
    pod = change.object
    was_taken = (change.deleted or is_terminating(pod)) and get_uid(pod) in history.disturbed_pods
    has_restarted = any(status.get("restartCount") for status in list_container_statuses(pod))
    return get_phase(pod) == "Failed" or was_taken or has_restarted


def _may_have_orphans(history: JobHistory) -> bool:
    """Return whether the test has deleted an owner of pods, other than a job that its pods name."""
    has_deleted_an_object = any(action.verb == "delete" and not action.target for action in history.actions)
    return has_deleted_an_object or _may_have_an_earlier_jobs_pods(history)


def _may_have_an_earlier_jobs_pods(history: JobHistory) -> bool:
    is_resubmitted = sum(action.verb == "submit" for action in history.record.actions) > 1
    # A pod does not say which job of that name its owner was made for.
    return is_resubmitted and history.kind.child_resource[1] != "pods"


def _is_counted(history: JobHistory, job: Json, pod: Json, position: int) -> bool:
    role = history.kind.find_role(pod)
    phase = get_phase(pod)
    states = history.list_states("Pod", position)
    alike = {get_uid(each) for each in states if history.kind.find_role(each) == role and get_phase(each) == phase}
    return (history.kind.count_pods(job, role, phase) or 0) >= max(len(alike), 1)


def _nothing_is_made_after_the_end(history: JobHistory) -> Violations:
    if history.end is not None:
        known = {get_uid(change.object) for change in history.changes[: history.end + 1]}
        for obj in (change.object for change in history.changes[history.end :] if get_uid(change.object) not in known):
            if _is_the_operators_doing(history, obj):
                yield "made", f"the {obj['kind'].lower()} {get_name(obj)} was made after the job had ended"


def _has_go_between(history: JobHistory, obj: Json) -> bool:
    is_job = obj["kind"] == history.kind.name
    return not is_job and dig(get_controller(obj), "kind") not in (None, history.kind.name)


def _is_the_operators_doing(history: JobHistory, late: Json) -> bool:
    """Return False if a controller between the job and its pods may have been at work since before the end."""
    if not _has_go_between(history, late):
        return True
    earlier = list(history.list_states("Pod", history.end))
    if _may_have_orphans(history) or any(_is_in_trouble(history, change) for change in history.changes[: history.end]):
        return False
    alike = (pod for pod in earlier if history.kind.get_replica(pod) == history.kind.get_replica(late))
    owners = {dig(get_controller(pod), "uid") for pod in alike}
    return bool(owners) and dig(get_controller(late), "uid") not in owners


def _only_its_ttl_deletes_a_job(history: JobHistory) -> Violations:
    if not history.record.job_deleted or "delete-job" in history.verbs:
        return
    # The operator may not have seen an edit, so the shortest TTL that the job has had counts.
    ttls = (history.kind.get_run_policy(job).ttl for job in history.job_states)
    ttl = min((each for each in ttls if each is not None), default=None)
    if history.end is None or ttl is None:
        yield "deleted", f"the job was deleted though it had {'no TTL' if history.end is not None else 'not finished'}"
        return
    deleted_at = next(change.at for change in history.changes if history.is_job(change) and change.deleted)
    # The cluster's clock may differ from ours, and a watch may be late, so the longer of two measures counts.
    ended_at = min(parse_timestamp(history.kind.find_completion_time(history.job)), history.changes[history.end].at)
    if (kept := deleted_at - ended_at) < ttl - ROUNDING_SECONDS:
        yield "early", f"the job was deleted {kept:.0f} s after it ended, though its TTL is {ttl} s"


def _a_success_has_a_cause(history: JobHistory) -> Violations:
    job = history.finished_job
    if not job or _list_outcomes(history, job) != {SUCCEEDED}:
        return
    succeeded = history.list_succeeded(history.end)
    if not succeeded or history.kind.has_succeeded(job, succeeded) is False:
        yield "early", f"the job succeeded when only these had: {', '.join(sorted(succeeded)) or 'none'}"
        return
    # A program that saves its work on SIGTERM exits with 0, and has not finished.
    pods = (pod for pod in history.list_states("Pod", history.end) if get_phase(pod) == "Succeeded")
    unasked = (pod for pod in pods if not is_terminating(pod) or get_uid(pod) in history.disturbed_pods)
    finished = set(map(history.kind.get_replica, unasked))
    if history.kind.has_succeeded(job, finished) is False:
        yield "stopped", f"the job succeeded because {min(succeeded - finished)} exited when the operator stopped it"


def _a_failure_has_a_cause(history: JobHistory) -> Violations:
    job = history.finished_job
    if not job or FAILED not in _list_outcomes(history, job):
        return
    kind = history.kind
    policy = kind.get_run_policy(job)
    pods = list(history.list_states("Pod", history.end))
    failed = [pod for pod in pods if get_phase(pod) == "Failed" and not is_terminating(pod)]
    restarts = {
        (get_uid(pod), status["name"]): status.get("restartCount", 0)
        for pod in pods
        for status in list_container_statuses(pod)
    }
    retries = sum(restarts.values()) + len(set(map(get_uid, failed)))
    ended_at = parse_timestamp(dig(kind.find_final_condition(job), "lastTransitionTime"))
    lasted = ended_at - parse_timestamp(dig(job, "status", "startTime") or job["metadata"]["creationTimestamp"])
    causes = (
        any(kind.is_failure_final(job, pod) is not False for pod in failed),
        # Kubeflow's operator means to count a pod that someone else deletes as failed.
        any(get_uid(pod) in history.disturbed_pods for pod in pods),
        policy.backoff_limit is not None and retries >= max(policy.backoff_limit, 1),
        # Such a kind keeps its limit somewhere else, as a TrainJob does in its runtime.
        retries and not kind.description.policy.backoff_limit and not kind.description.failure.otherwise_retried,
        policy.deadline is not None and lasted >= policy.deadline - ROUNDING_SECONDS,
    )
    if any(causes):
        return
    stopping = [kind.get_replica(pod) for pod in history.list_present("Pod", history.end) if is_terminating(pod)]
    if stopping:
        yield "stopping", f"the job failed while {stopping[0]} was stopping, as the operator had asked"
    elif failed:
        yield "retryable", f"the job failed for {kind.get_replica(failed[-1])}, which should have been started again"
    elif retries and policy.backoff_limit is not None:
        yield "limit", f"the job failed after {retries} of the {policy.backoff_limit} restarts that it may have"
    else:
        yield "nothing", "the job failed, and nothing had gone wrong"


def _a_finished_job_has_one_outcome_and_its_time(history: JobHistory) -> Violations:
    if not (job := history.finished_job):
        return
    if len(_list_outcomes(history, job)) > 1:
        yield "both", "the job is Succeeded and Failed at once"
    if history.kind.has_completion_time and not dig(job, "status", "completionTime"):
        yield "no-time", "the job has ended without a completionTime, so no TTL can remove it"


def _only_resuming_moves_the_start_time(history: JobHistory) -> Violations:
    times = list(dict.fromkeys(filter(None, (dig(job, "status", "startTime") for job in history.job_states))))
    if times[1:] and not any(history.kind.get_run_policy(job).is_suspended for job in history.job_states):
        yield "moved", f"the job's startTime changed from {times[0]} to {times[1]}"


def _nothing_is_created_twice(history: JobHistory) -> Violations:
    # An operator that has been told that its object exists must not ask for it again, however its cache lags.
    made: dict[tuple[str, str], float] = {}
    forgetting = [action.at for action in history.record.actions if action.verb in ("stop-operator", "submit")]
    for write in (write for write in history.record.writes if write.verb == "create" and not write.fault):
        key = write.resource, write.name
        if write.code == 409 and key in made and not any(made[key] < at < write.at for at in forgetting):
            states = (c for c in history.record.changes if (f"{c.object['kind'].lower()}s", get_name(c.object)) == key)
            if not any(change.deleted or is_terminating(change.object) for change in states):
                yield "again", f"the operator made {write.resource}/{write.name}, and then tried to make it again"
        elif write.code < 300:
            made[key] = write.at


def _nothing_is_made_in_a_loop(history: JobHistory) -> Violations:
    for actions, resource, name, count in _find_loops(history.record):
        # Any controller makes again what the garbage collector takes, until its cache shows that the owner has gone.
        if not _is_a_deletion_hidden(history, history.record.actions[:actions]):
            yield resource, f"the operator made {resource}/{name} {count} times while the test did nothing"


def _is_a_deletion_hidden(history: JobHistory, actions: Sequence[Action]) -> bool:
    """Return whether, after these actions, a held watch keeps back the deletion of the job or of a go-between."""
    held: set[str] = set()
    hiding: set[str] = set()
    for action in actions:
        if action.verb == "hold":
            held.add(action.target)
        elif action.verb in ("release", "expire", "poke"):
            held = set() if action.verb == "poke" else held - {action.target}
            hiding &= held
        elif action.verb == "delete-job":
            hiding |= held & {"job", history.kind.plural}
        elif action.verb == "delete" and not action.target:
            hiding |= held & {history.kind.child_resource[1]} - {"pods"}
    return bool(hiding)


def is_in_a_loop(record: Record) -> bool:
    """Return whether the operator has made something again and again since the test last acted."""
    return any(actions == len(record.actions) for actions, *_ in _find_loops(record))


def _find_loops(record: Record) -> Iterator[tuple[int, str, str, int]]:
    """Yield how many actions came before each, what was made, and how often."""
    moments = sorted(action.at for action in record.actions)
    # A server-side apply that creates is an update, and gets the same answer.
    made = (write for write in record.writes if write.code == 201 and write.name)
    counts = Counter((bisect.bisect(moments, write.at), write.resource, write.name) for write in made)
    # Real pods fail by themselves, and each failure is a reason to make something again.
    failures = sum(get_phase(pod) == "Failed" for pod in record.pods)
    return ((*key, count) for key, count in counts.items() if count > _MOST_CREATIONS + failures)


def _only_the_jobs_replicas_are_made(history: JobHistory) -> Violations:
    """Count only a replica that the operator knew to be unwanted: it never was, or the operator has removed it."""
    if "hold" in history.verbs or history.kind.child_resource[1] != "pods":
        return
    wanted: set[str] = set()
    maybe_wanted: set[str] = set()
    seen = set()
    for change in history.changes:
        obj, replica = change.object, history.kind.get_replica(change.object)
        if history.is_job(change):
            wanted = set(history.kind.list_replicas(obj))
            maybe_wanted |= wanted
        elif get_uid(obj) not in seen and wanted and replica not in maybe_wanted:
            yield "spare", f"{replica} is not in the job, and was given a {obj['kind'].lower()}"
        elif (change.deleted or is_terminating(obj)) and replica not in wanted and _was_surplus(history, change):
            maybe_wanted.discard(replica)
        seen.add(get_uid(obj))


def _was_surplus(history: JobHistory, change: Change) -> bool:
    """Return whether only a smaller job can have made the operator delete this."""
    may_be_suspended = any(history.kind.get_run_policy(job).is_suspended for job in history.job_states)
    has_other_reason = get_uid(change.object) in history.disturbed_pods or get_phase(change.object) == "Failed"
    return not (may_be_suspended or has_other_reason)


def _other_objects_are_left_alone(history: JobHistory) -> Violations:
    for write in (write for write in history.record.writes if write.code < 300):
        if write.verb == "delete" and (write.resource, write.name) in history.foreign_objects:
            yield "deleted", f"the operator deleted {write.resource}/{write.name}, which was not the job's"


def _touching_a_job_changes_nothing(history: JobHistory) -> Violations:
    if history.is_blocked_by_foreign_object:
        return
    touched_at = next((action.at for action in history.actions if action.verb == "poke"), float("inf"))
    before, after = (_outline(history, until) for until in (touched_at, float("inf")))
    if before != after:
        yield "woken", f"only once the job was touched did this change: {', '.join(sorted(before ^ after))}"


def _outline(history: JobHistory, until: float) -> set[str]:
    latest = {get_uid(change.object): change for change in history.changes if change.at < until}
    # A controller between the job and its pods does not hear of the touch, and may only have been slow.
    present = [change for change in latest.values() if not (change.deleted or _has_go_between(history, change.object))]
    jobs = (change.object for change in present if history.is_job(change))
    true = (each["type"] for job in jobs for each in history.kind.list_conditions(job) if each.get("status") == "True")
    return {*true, *(f"{change.object['kind']} {get_name(change.object)}" for change in present)}


BASIC: tuple[Rule, ...] = (
    _one_pod_for_each_replica,
    _pods_and_services_have_an_owner,
    _an_outcome_is_final,
    _conditions_agree,
    _a_job_that_may_not_run_gets_no_pods,
)
STRICT: tuple[Rule, ...] = (
    _only_its_ttl_deletes_a_job,
    _a_replica_that_has_ended_stays_ended,
    _nothing_is_made_after_the_end,
    _a_success_has_a_cause,
    _a_failure_has_a_cause,
    _a_finished_job_has_one_outcome_and_its_time,
    _only_resuming_moves_the_start_time,
    _nothing_is_created_twice,
    _nothing_is_made_in_a_loop,
    _only_the_jobs_replicas_are_made,
    _other_objects_are_left_alone,
    _touching_a_job_changes_nothing,
)
