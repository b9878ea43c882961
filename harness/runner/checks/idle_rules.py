"""These invariants say what must be true once every fault is lifted and the operator is idle."""

from harness.diagnosis.pod_history import get_phase, get_uid, is_terminating, parse_timestamp
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.record import Record
from harness.runner.checks.history_rules import EDITING_VERBS, ROUNDING_SECONDS, Rule, Violations
from harness.runner.checks.replay import JobHistory, is_active

_BUSY_SECONDS = 5
_BUSY_CHANGES = 50


def find_due_time(record: Record) -> float | None:
    """Return when the job's deadline or TTL will surely have passed, if one is running."""
    policy = record.job_kind.get_run_policy(record.job)
    has_ended = bool(record.final_condition)
    seconds = policy.ttl if has_ended else policy.deadline
    start = record.job_kind.find_completion_time(record.job) if has_ended else _find_start_time(record)
    if seconds is None or not start or policy.is_suspended:
        return None
    return parse_timestamp(start) + seconds + ROUNDING_SECONDS


def _find_start_time(record: Record) -> str | None:
    kind, job = record.job_kind, record.job
    if kind.has_completion_time or dig(job, "status", "startTime"):
        return dig(job, "status", "startTime")  # type: ignore[no-any-return]
    # A kind that stores no times counts from when the job was last resumed, or made.
    resumed = (each.get("lastTransitionTime") for each in kind.list_conditions(job) if each.get("type") == "Suspended")
    return next(resumed, dig(job, "metadata", "creationTimestamp"))


def _the_operator_comes_to_rest(history: JobHistory) -> Violations:
    start = max((history.record.ended_at or 0) - _BUSY_SECONDS, history.actions[-1].at + _BUSY_SECONDS)
    if (count := sum(change.at > start for change in history.changes)) > _BUSY_CHANGES:
        yield "busy", f"long after the last step, it made {count} changes in {_BUSY_SECONDS} s"


def _timers_fire(history: JobHistory) -> Violations:
    if (due := find_due_time(history.record)) and due <= (history.record.ended_at or 0):
        if history.end is None:
            yield "deadline", "the job is past its activeDeadlineSeconds, and has not failed"
        else:
            yield "ttl", "the job is past its TTL, and has not been deleted"


def _a_job_ends_when_its_pods_decide(history: JobHistory) -> Violations:
    if history.end is not None or history.policy.is_suspended:
        return
    kind, job = history.kind, history.job
    wanted = kind.list_replicas(job)
    pods = [pod for pod in history.list_present("Pod") if kind.get_replica(pod) in wanted and not is_terminating(pod)]
    for pod in (pod for pod in pods if get_phase(pod) == "Failed" and kind.is_failure_final(job, pod)):
        yield "failure", f"{kind.get_replica(pod)} has failed for good, and the job has not"
    if kind.has_succeeded(job, {kind.get_replica(pod) for pod in pods if get_phase(pod) == "Succeeded"}):
        yield "success", "the replicas that decide have succeeded, and the job has not"
    elif not wanted and _have_all_succeeded(history):
        yield "success", "every pod has succeeded, and the job has neither ended nor made another"


def _have_all_succeeded(history: JobHistory) -> bool:
    # After a failure, Kubernetes' Job controller waits for longer than a test does.
    ended = {get_phase(pod) for pod in history.list_states("Pod")} & {"Succeeded", "Failed"}
    present = {get_phase(pod) for pod in history.list_present("Pod")}
    return ended == present == {"Succeeded"} and not history.disturbed_pods


def _the_backoff_limit_is_kept(history: JobHistory) -> Violations:
    kind, limit = history.kind, history.policy.backoff_limit
    # The limit of any other kind is for only some of its pods.
    is_for_all = kind.description.failure.otherwise_retried
    if limit is None or not is_for_all or history.end is not None or history.policy.is_suspended:
        return
    active = list(filter(is_active, history.list_present("Pod")))
    if (restarts := sum(map(_count_restarts, active))) >= max(limit, 1):
        is_pending = any(_count_restarts(pod) for pod in active if get_phase(pod) == "Pending")
        yield (
            "pending" if is_pending else "restarts",
            f"the job goes on after {restarts} restarts, with a limit of {limit}",
        )
    failed = {get_uid(pod) for pod in history.list_states("Pod") if get_phase(pod) == "Failed"}
    replaced = failed - history.disturbed_pods - set(map(get_uid, history.list_present("Pod")))
    if len(replaced) > limit and not history.verbs & EDITING_VERBS:
        yield "replaced", f"the job goes on after {len(replaced)} failed pods were replaced, with a limit of {limit}"


def _count_restarts(pod: Json) -> int:
    return sum(status.get("restartCount", 0) for status in list_container_statuses(pod))


def _a_healthy_pod_is_left_alone(history: JobHistory) -> Violations:
    kind = history.kind
    is_own_doing = kind.child_resource[1] == "pods" and not kind.restarts_together(history.job)
    if history.end is not None or history.verbs & EDITING_VERBS or not is_own_doing or kind.is_queued(history.job):
        return
    # A step on a real cluster may take pods that it does not name, and so may another job that preempts.
    deleted = {write.name for write in history.record.writes if (write.verb, write.resource) == ("delete", "pods")}
    for pod in (change.object for change in history.changes if change.deleted and get_name(change.object) in deleted):
        if pod["kind"] == "Pod" and get_phase(pod) == "Running" and get_uid(pod) not in history.disturbed_pods:
            yield "deleted", f"the operator deleted the pod of {kind.get_replica(pod)}, which was running"


def _a_job_says_what_it_is(history: JobHistory) -> Violations:
    kind, job = history.kind, history.job
    # A phase can say only one thing.
    if kind.description.status.phase or not kind.list_conditions(job):
        return
    if "Created" in kind.conditions and not kind.find_condition(job, "Created"):
        yield "created", "the job has conditions, and Created is not among them"
    if history.end is not None or "Running" not in kind.conditions:
        return
    says_running = bool(kind.find_condition(job, "Running"))
    pods = [pod for pod in history.list_present("Pod") if is_active(pod) and get_phase(pod) == "Running"]
    wanted = set(kind.list_replicas(job))
    if history.policy.is_suspended and says_running:
        yield "suspended", "the job is suspended, and says that it is Running"
    elif wanted and wanted <= set(map(kind.get_replica, pods)) and not (says_running or history.policy.is_suspended):
        yield "running", "every replica runs, and the job does not say that it is Running"


def _a_running_job_has_its_replicas(history: JobHistory) -> Violations:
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


def _a_suspended_job_has_nothing(history: JobHistory) -> Violations:
    if history.end is None and history.policy.is_suspended:
        for pod in filter(is_active, history.list_present("Pod")):
            yield "pod", f"the job is suspended, and {history.kind.get_replica(pod)} still has a pod"
        for service in history.list_present("Service"):
            yield "service", f"the job is suspended, and {history.kind.get_replica(service)} still has a service"
        if "Suspended" in history.kind.conditions and not history.kind.find_condition(history.job, "Suspended"):
            yield "condition", "the job is suspended, and does not say so"


def _a_finished_job_keeps_what_its_policy_says(history: JobHistory) -> Violations:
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
    if policy == "None" and not history.verbs & EDITING_VERBS:
        for replica in sorted(removed):
            yield "lost", f"under cleanPodPolicy None, the pod of {replica} was deleted after the job had ended"


WHEN_IDLE: tuple[Rule, ...] = (
    _the_operator_comes_to_rest,
    _timers_fire,
    _a_job_ends_when_its_pods_decide,
    _the_backoff_limit_is_kept,
    _a_healthy_pod_is_left_alone,
    _a_job_says_what_it_is,
    _a_running_job_has_its_replicas,
    _a_suspended_job_has_nothing,
    _a_finished_job_keeps_what_its_policy_says,
)
