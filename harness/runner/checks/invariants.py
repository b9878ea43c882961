"""These rules hold for a sound operator whatever a test does, and under every API fault. Each reads only a record.

Kubeflow's operator keeps the basic ones. The strict ones are what users expect, and some need an idle operator.
A rule's name is its function's. It yields a word for the way in which it was broken, and a sentence.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from harness.diagnosis.pod_history import get_phase, get_uid, is_terminating, parse_timestamp
from harness.model.failures import Failure
from harness.model.kinds.base import FAILED, SUCCEEDED
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.pods import get_controller
from harness.model.record import Change, Record
from harness.runner.checks.replay import JobHistory, is_active

_Violations = Iterator[tuple[str, str]]
_Rule = Callable[[JobHistory], _Violations]

# Times in a status are whole seconds, so a timer may seem to expire this much early or late.
_ROUNDING_SECONDS = 1
_BUSY_SECONDS = 5
_BUSY_CHANGES = 50


class Violation(NamedTuple):
    invariant: str
    # Two violations of one invariant with different words here are likely to be different bugs.
    way: str
    detail: str
    # It may yet be put right, so it counts only once the operator is idle.
    may_clear: bool = False

    @property
    def symptom(self) -> tuple[str, str]:
        return self.invariant, self.way

    @property
    def summary(self) -> str:
        return f"{self.invariant}: {self.detail}"

    def to_failure(self) -> Failure:
        return Failure.of("invariant-violated", self.summary)


def find_basic_violations(record: Record) -> Iterator[Violation]:
    return _apply(BASIC, record)


def find_strict_violations(record: Record) -> Iterator[Violation]:
    """Yield the violations in a record that ends with every fault lifted, and the operator idle."""
    yield from _apply((*BASIC, *STRICT), record)
    if not (record.job_deleted or record.job_kind.get_run_policy(record.job).is_managed_elsewhere):
        yield from (violation._replace(may_clear=True) for violation in _apply(WHEN_IDLE, record))


def find_due_time(record: Record) -> float | None:
    """Return when the job's deadline or TTL will surely have passed, if one is running."""
    policy = record.job_kind.get_run_policy(record.job)
    has_ended = bool(record.final_condition)
    seconds = policy.ttl if has_ended else policy.deadline
    start = record.job_kind.find_completion_time(record.job) if has_ended else dig(record.job, "status", "startTime")
    if seconds is None or not start or policy.is_suspended:
        return None
    return parse_timestamp(start) + seconds + _ROUNDING_SECONDS


def _apply(rules: Iterable[_Rule], record: Record) -> Iterator[Violation]:
    if not record.job:
        return
    history = JobHistory(record)
    for rule in rules:
        if (name := get_invariant_name(rule)) not in history.kind.description.skip_invariants:
            yield from (Violation(name, way, detail) for way, detail in rule(history))


def get_invariant_name(rule: _Rule) -> str:
    return rule.__name__.strip("_").replace("_", "-")


def _list_outcomes(history: JobHistory, job: Json) -> set[str]:
    return {name for name in (SUCCEEDED, FAILED) if history.kind.find_condition(job, name)}


def _one_pod_for_each_replica(history: JobHistory) -> _Violations:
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


def _pods_and_services_have_an_owner(history: JobHistory) -> _Violations:
    first_states = {get_uid(change.object): change.object for change in reversed(history.changes)}
    for obj in (obj for obj in first_states.values() if obj["kind"] != history.kind.name and not get_controller(obj)):
        yield obj["kind"].lower(), f"the {obj['kind'].lower()} {get_name(obj)} was made without a controller reference"


def _an_outcome_is_final(history: JobHistory) -> _Violations:
    for before, after in pairwise(_list_outcomes(history, job) for job in history.job_states):
        if before and after != before:
            now = " and ".join(sorted(after)) or "unfinished"
            yield now.replace(" ", "-").lower(), f"the job was {' and '.join(sorted(before))}, and then became {now}"
    for first, second in pairwise(dig(job, "status", "completionTime") for job in history.job_states):
        if first and second != first:
            yield "time", f"the job's completionTime changed from {first} to {second}"


def _conditions_agree(history: JobHistory) -> _Violations:
    for job in history.job_states:
        conditions = history.kind.list_conditions(job)
        for name in (name for name, count in Counter(each.get("type") for each in conditions).items() if count > 1):
            yield "twice", f"the job had two conditions of the type {name}"
        true = {str(each.get("type")) for each in conditions if each.get("status") == "True"}
        if "Running" in true:
            for other in sorted(true & {"Restarting", SUCCEEDED, FAILED}):
                yield other.lower(), f"the job was Running and {other} at once"


def _a_job_that_may_not_run_gets_no_pods(history: JobHistory) -> _Violations:
    policies = [history.kind.get_run_policy(job) for job in history.job_states]
    # The record may lack a change of the job that its pods are already ahead of.
    was_changed = history.verbs & {"suspend", "patch"}
    is_queued = bool(history.record.queue_entries) or history.kind.is_queued(history.job)
    is_held = all(policy.is_suspended or policy.is_managed_elsewhere for policy in policies)
    if is_held and not (was_changed or is_queued) and (pod := next(history.list_states("Pod"), None)):
        yield "pod", f"the job was never let run, and got the pod {get_name(pod)}"


def _a_replica_that_has_ended_stays_ended(history: JobHistory) -> _Violations:
    """Count only an end that the operator knew of: it has counted the pod, or it deleted that itself."""
    verbs = history.verbs
    kind = history.kind
    job = history.job_states[0]
    # An operator that lags may rightly stop a pod for a suspension or a scaling that has since been undone.
    if "hold" in verbs and verbs & {"suspend", "scale", "patch"}:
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
    is_resubmitted = sum(action.verb == "submit" for action in history.record.actions) > 1
    # A pod does not say which job of that name its owner was made for.
    if is_resubmitted and history.kind.child_resource[1] != "pods":
        return True
    return any(action.verb == "delete" and not action.target for action in history.actions)


def _is_counted(history: JobHistory, job: Json, pod: Json, position: int) -> bool:
    role = history.kind.find_role(pod)
    phase = get_phase(pod)
    states = history.list_states("Pod", position)
    alike = {get_uid(each) for each in states if history.kind.find_role(each) == role and get_phase(each) == phase}
    return (history.kind.count_pods(job, role, phase) or 0) >= max(len(alike), 1)


def _nothing_is_made_after_the_end(history: JobHistory) -> _Violations:
    if history.end is not None:
        known = {get_uid(change.object) for change in history.changes[: history.end + 1]}
        for obj in (change.object for change in history.changes[history.end :] if get_uid(change.object) not in known):
            yield "made", f"the {obj['kind'].lower()} {get_name(obj)} was made after the job had ended"


def _only_its_ttl_deletes_a_job(history: JobHistory) -> _Violations:
    if not history.record.job_deleted or "delete-job" in history.verbs:
        return
    if history.end is None or history.policy.ttl is None:
        yield "deleted", f"the job was deleted though it had {'no TTL' if history.end is not None else 'not finished'}"
        return
    deleted_at = next(change.at for change in history.changes if history.is_job(change) and change.deleted)
    # The cluster's clock may differ from ours, and a watch may be late, so the longer of two measures counts.
    ended_at = min(parse_timestamp(history.kind.find_completion_time(history.job)), history.changes[history.end].at)
    if (kept := deleted_at - ended_at) < history.policy.ttl - _ROUNDING_SECONDS:
        yield "early", f"the job was deleted {kept:.0f} s after it ended, though its TTL is {history.policy.ttl} s"


def _a_success_has_a_cause(history: JobHistory) -> _Violations:
    job = history.finished_job
    if not job or _list_outcomes(history, job) != {SUCCEEDED}:
        return
    succeeded = history.list_succeeded(history.end)
    if not succeeded or history.kind.has_succeeded(job, succeeded) is False:
        yield "early", f"the job succeeded when only these had: {', '.join(sorted(succeeded)) or 'none'}"


def _a_failure_has_a_cause(history: JobHistory) -> _Violations:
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
        policy.deadline is not None and lasted >= policy.deadline - _ROUNDING_SECONDS,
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


def _a_finished_job_has_one_outcome_and_its_time(history: JobHistory) -> _Violations:
    if not (job := history.finished_job):
        return
    if len(_list_outcomes(history, job)) > 1:
        yield "both", "the job is Succeeded and Failed at once"
    if history.kind.has_completion_time and not dig(job, "status", "completionTime"):
        yield "no-time", "the job has ended without a completionTime, so no TTL can remove it"


def _only_resuming_moves_the_start_time(history: JobHistory) -> _Violations:
    times = list(dict.fromkeys(filter(None, (dig(job, "status", "startTime") for job in history.job_states))))
    if times[1:] and not any(history.kind.get_run_policy(job).is_suspended for job in history.job_states):
        yield "moved", f"the job's startTime changed from {times[0]} to {times[1]}"


def _nothing_is_created_twice(history: JobHistory) -> _Violations:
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


def _touching_a_job_changes_nothing(history: JobHistory) -> _Violations:
    touched_at = next((action.at for action in history.actions if action.verb == "poke"), float("inf"))
    before, after = (_outline(history, until) for until in (touched_at, float("inf")))
    if before != after:
        yield "woken", f"only once the job was touched did this change: {', '.join(sorted(before ^ after))}"


def _outline(history: JobHistory, until: float) -> set[str]:
    latest = {get_uid(change.object): change for change in history.changes if change.at < until}
    present = [change for change in latest.values() if not change.deleted]
    jobs = (change.object for change in present if history.is_job(change))
    true = (each["type"] for job in jobs for each in history.kind.list_conditions(job) if each.get("status") == "True")
    return {*true, *(f"{change.object['kind']} {get_name(change.object)}" for change in present)}


def _the_operator_comes_to_rest(history: JobHistory) -> _Violations:
    start = max((history.record.ended_at or 0) - _BUSY_SECONDS, history.actions[-1].at + _BUSY_SECONDS)
    if (count := sum(change.at > start for change in history.changes)) > _BUSY_CHANGES:
        yield "busy", f"long after the last step, it made {count} changes in {_BUSY_SECONDS} s"


def _timers_fire(history: JobHistory) -> _Violations:
    if (due := find_due_time(history.record)) and due <= (history.record.ended_at or 0):
        if history.end is None:
            yield "deadline", "the job is past its activeDeadlineSeconds, and has not failed"
        else:
            yield "ttl", "the job is past its TTL, and has not been deleted"


def _a_job_ends_when_its_pods_decide(history: JobHistory) -> _Violations:
    if history.end is not None or history.policy.is_suspended:
        return
    kind, job = history.kind, history.job
    wanted = kind.list_replicas(job)
    pods = [pod for pod in history.list_present("Pod") if kind.get_replica(pod) in wanted and not is_terminating(pod)]
    for pod in (pod for pod in pods if get_phase(pod) == "Failed" and kind.is_failure_final(job, pod)):
        yield "failure", f"{kind.get_replica(pod)} has failed for good, and the job has not"
    if kind.has_succeeded(job, {kind.get_replica(pod) for pod in pods if get_phase(pod) == "Succeeded"}):
        yield "success", "the replicas that decide have succeeded, and the job has not"


def _a_running_job_has_its_replicas(history: JobHistory) -> _Violations:
    if history.end is not None or history.policy.is_suspended or history.is_blocked_by_earlier_job:
        return
    kind, job = history.kind, history.job
    pods = history.list_present("Pod")
    if kind.find_condition(job, "Suspended"):
        yield "suspended", "the job has been resumed, and still says Suspended"
    if not (wanted := set(kind.list_replicas(job))):
        if not pods:
            yield "no-pod", "the job has no pod"
        return
    kinds = ["Pod", "Service"] if kind.has_replica_services else ["Pod"]
    for what in kinds:
        present = set(map(kind.get_replica, history.list_present(what)))
        noun = what.lower()
        for replica in sorted(wanted - present - history.list_succeeded()):
            yield f"no-{noun}", f"{replica} has no {noun}"
        for replica in sorted(present - wanted):
            yield f"spare-{noun}", f"{replica} is not in the job, and has a {noun}"
    for role in sorted(set(map(kind.find_role, pods))):
        running = sum(is_active(pod) and get_phase(pod) == "Running" for pod in pods if kind.find_role(pod) == role)
        if (counted := kind.count_pods(job, role, "Running")) not in (None, running):
            yield "count", f"the job counts {counted} active pods of {role}, and has {running}"


def _a_suspended_job_has_nothing(history: JobHistory) -> _Violations:
    if history.end is None and history.policy.is_suspended:
        for pod in filter(is_active, history.list_present("Pod")):
            yield "pod", f"the job is suspended, and {history.kind.get_replica(pod)} still has a pod"
        for service in history.list_present("Service"):
            yield "service", f"the job is suspended, and {history.kind.get_replica(service)} still has a service"
        if "Suspended" in history.kind.conditions and not history.kind.find_condition(history.job, "Suspended"):
            yield "condition", "the job is suspended, and does not say so"


def _a_finished_job_keeps_what_its_policy_says(history: JobHistory) -> _Violations:
    if history.end is None or (policy := history.policy.clean_up) is None:
        return
    kind = history.kind
    pods, at_end = (
        [pod for pod in history.list_present("Pod", until) if not kind.is_spared_by_clean_up(pod)]
        for until in (None, history.end)
    )
    at_end = [pod for pod in at_end if not is_terminating(pod)]
    spared = {*map(get_uid, pods), *history.disturbed_pods}
    removed = {kind.get_replica(pod) for pod in at_end if get_uid(pod) not in spared}
    for pod in (pod for pod in pods if policy == "All" or (policy == "Running" and is_active(pod))):
        yield "pod", f"under cleanPodPolicy {policy}, {kind.get_replica(pod)} still has a pod"
    for replica in map(kind.get_replica, history.list_present("Service")):
        if policy == "All" or (policy == "Running" and replica in removed):
            yield "service", f"under cleanPodPolicy {policy}, {replica} still has a service"
    if policy == "None" and not history.verbs & {"suspend", "scale", "patch"}:
        for replica in sorted(removed):
            yield "lost", f"under cleanPodPolicy None, the pod of {replica} was deleted after the job had ended"


BASIC: tuple[_Rule, ...] = (
    _one_pod_for_each_replica,
    _pods_and_services_have_an_owner,
    _an_outcome_is_final,
    _conditions_agree,
    _a_job_that_may_not_run_gets_no_pods,
)
STRICT: tuple[_Rule, ...] = (
    _only_its_ttl_deletes_a_job,
    _a_replica_that_has_ended_stays_ended,
    _nothing_is_made_after_the_end,
    _a_success_has_a_cause,
    _a_failure_has_a_cause,
    _a_finished_job_has_one_outcome_and_its_time,
    _only_resuming_moves_the_start_time,
    _nothing_is_created_twice,
    _touching_a_job_changes_nothing,
)
WHEN_IDLE: tuple[_Rule, ...] = (
    _the_operator_comes_to_rest,
    _timers_fire,
    _a_job_ends_when_its_pods_decide,
    _a_running_job_has_its_replicas,
    _a_suspended_job_has_nothing,
    _a_finished_job_keeps_what_its_policy_says,
)
