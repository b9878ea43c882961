"""Look at an installed operator's pods."""

from collections.abc import Iterable, Iterator

from harness.diagnosis import operator
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.streams import protect_secrets_of, read_log
from harness.model.failures import Failure
from harness.model.logs import describe_unreadable
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.record import ContainerLog
from harness.operators.installation import Installation

_RECENT_LINES = 1000


def list_workload_pods(kube: Kube, *workloads: Json) -> list[Json]:
    """Return the pods of these workloads, terminating ones included."""
    pods = []
    for workload in workloads:
        labels = dig(workload, "spec", "selector", "matchLabels", default={})
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        pods += kube.items_if_allowed(paths.core("pods", workload["metadata"]["namespace"]), selector)
    return pods


def list_namespace_events(kube: Kube, workload: Json) -> list[Json]:
    return kube.items_if_allowed(paths.core("events", workload["metadata"]["namespace"]))


def read_recent_logs(kube: Kube, pods: Iterable[Json]) -> tuple[ContainerLog, ...]:
    """Return the last lines of the operator's logs, for a test's record."""
    found = []
    for pod in pods:
        for container, is_previous, file in list_runs(pod):
            text = read_container_log(kube, pod, container, previous=is_previous, lines=_RECENT_LINES)
            found.append(make_operator_log(pod, f"operator/{file}", text))
    return tuple(found)


def list_runs(pod: Json) -> Iterator[tuple[str, bool, str]]:
    """Yield, for each log that the kubelet has, its container, whether it is of an earlier run, and a file name."""
    for status in list_container_statuses(pod):
        yield status["name"], False, f"{get_name(pod)}.{status['name']}.log"
        if status.get("restartCount"):
            yield status["name"], True, f"{get_name(pod)}.{status['name']}.previous.log"


def make_operator_log(pod: Json, file: str, text: str, gap: str = "") -> ContainerLog:
    return ContainerLog(pod_uid=pod["metadata"]["uid"], replica="operator", container="", file=file, text=text, gap=gap)


def list_operator_pods(kube: Kube, installation: Installation) -> list[Json]:
    pods = list_workload_pods(kube, *filter(None, map(kube.find, installation.workloads)))
    return [pod for pod in pods if not dig(pod, "metadata", "deletionTimestamp")]


def list_running_pods(kube: Kube, workload_path: str) -> list[Json]:
    pods = list_operator_pods(kube, Installation(found=(workload_path,)))
    return [pod for pod in pods if dig(pod, "status", "phase") == "Running"]


def count_restarts(pod: Json) -> int:
    return sum(status.get("restartCount", 0) for status in list_container_statuses(pod))


def find_crash(kube: Kube, pod: Json, installation: Installation, restarts: int = 1) -> Failure | None:
    """Explain the pod's last crash, if it has been restarted at least this often during the build."""
    if count_restarts(pod) - installation.earlier_restarts.get(pod["metadata"]["uid"], 0) < restarts:
        return None
    status = max(list_container_statuses(pod), key=lambda status: status.get("restartCount", 0))
    return _explain_last_exit(kube, pod, status)


def _explain_last_exit(kube: Kube, pod: Json, status: Json) -> Failure:
    latest = dig(status, "state", "terminated")
    ended = latest or dig(status, "lastState", "terminated", default={})
    # The kubelet serves a container that waits to restart as the current one.
    log = read_container_log(kube, pod, status["name"], previous=bool(dig(status, "state", "running")))
    return operator.explain_crash(pod, ended, log)


def find_crash_or_loss(kube: Kube, installation: Installation) -> Failure | None:
    """Return a failure if the operator has crashed or been replaced. Its jobs may have passed all the same."""
    pods = {pod["metadata"]["uid"]: pod for pod in list_operator_pods(kube, installation)}
    for pod in pods.values():
        if crash := find_crash(kube, pod, installation):
            return crash
    for uid, name in installation.ready_pods.items():
        if uid not in pods:
            return Failure.of("operator-crash", f"the operator's pod {name} went away during the run")
        for status in dig(pods[uid], "status", "containerStatuses", default=[]):
            if not dig(status, "state", "running"):
                return _explain_last_exit(kube, pods[uid], status)
    return None


def describe_images(pods: list[Json]) -> dict[str, str]:
    """Return the images that really run, and their digests, for the build's metadata."""
    named = {container["image"] for pod in pods for container in pod["spec"]["containers"]}
    statuses = [status for pod in pods for status in dig(pod, "status", "containerStatuses", default=[])]
    digests = {status.get("imageID", "").rpartition("@")[2] for status in statuses}
    return {"operator-image": ", ".join(sorted(named)), "operator-image-digest": ", ".join(sorted(digests))}


def read_container_log(kube: Kube, pod: Json, container: str, *, previous: bool, lines: int = 0) -> str:
    protect_secrets_of(kube, [pod])
    query = {"container": container, "previous": str(previous).lower()} | ({"tailLines": str(lines)} if lines else {})
    try:
        data = read_log(kube.connection, f"{paths.of_pod(pod)}/log", query)
    except ApiError as problem:
        return describe_unreadable(problem.message)
    return data.decode()
