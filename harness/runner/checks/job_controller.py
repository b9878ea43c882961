"""Tell from a batch Job's status whether Kubernetes' Job controller has seen the Job and its pods as they are."""

from collections.abc import Iterable

from harness.diagnosis.pod_history import is_finished, is_terminating
from harness.model.objects import Json, dig, find_condition, list_container_statuses
from harness.model.pods import get_controller

_FINALIZER = "batch.kubernetes.io/job-tracking"
_OWN_MANAGER = "kubernetes.io/job-controller"


def is_up_to_date(job: Json, all_pods: Iterable[Json]) -> bool:
    pods = [pod for pod in all_pods if dig(get_controller(pod), "uid") == job["metadata"]["uid"]]
    spec, status = job["spec"], job.get("status", {})
    if is_terminating(job):
        # The garbage collector deletes its pods, and then the Job.
        return bool(pods) and all(map(is_terminating, pods))
    has_ended = find_condition(job, "Complete") or find_condition(job, "Failed")
    if has_ended or spec.get("managedBy", _OWN_MANAGER) != _OWN_MANAGER:
        return True
    live = [pod for pod in pods if not is_finished(pod)]
    active = [pod for pod in live if not is_terminating(pod)]
    if find_condition(job, "FailureTarget") or find_condition(job, "SuccessCriteriaMet"):
        # It gets its final condition once its pods have stopped.
        return bool(live) and not active
    is_suspended = bool(spec.get("suspend"))
    if is_suspended != bool(find_condition(job, "Suspended")) or not (is_suspended or status.get("startTime")):
        return False
    is_uncounted = any(is_finished(pod) and _FINALIZER in pod["metadata"].get("finalizers", []) for pod in pods)
    if is_uncounted or status.get("uncountedTerminatedPods") or _has_restarted_too_often(spec, active):
        return False
    ready = [pod for pod in active if find_condition(pod, "Ready")]
    # Older clusters do not count these two.
    counts = {"ready": len(ready), "terminating": len(live) - len(active)}
    return status.get("active", 0) == len(active) and all(status.get(name, n) == n for name, n in counts.items())


def lacks_a_pod(job: Json) -> bool:
    """Return whether the Job is yet to get a pod. After a failure, its controller backs off for 10 s or more."""
    if dig(job, "spec", "suspend") or find_condition(job, "Complete") or find_condition(job, "Failed"):
        return False
    wanted = dig(job, "spec", "parallelism", default=1)
    left = dig(job, "spec", "completions", default=wanted) - dig(job, "status", "succeeded", default=0)
    return bool(dig(job, "status", "active", default=0) < max(min(wanted, left), 1))


def _has_restarted_too_often(spec: Json, pods: list[Json]) -> bool:
    restarts = sum(status.get("restartCount", 0) for pod in pods for status in list_container_statuses(pod))
    restarts_in_place = dig(spec, "template", "spec", "restartPolicy") == "OnFailure"
    return bool(restarts_in_place and restarts >= max(spec.get("backoffLimit", 6), 1))
