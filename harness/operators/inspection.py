"""Looking at an installed operator's pods."""

from collections.abc import Iterable, Iterator

from harness.diagnosis import operator
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.secrets import protect_secrets_of
from harness.kube.streams import read_log
from harness.model.failures import Failure
from harness.model.logs import unreadable
from harness.model.objects import Json, container_statuses, dig, name_of
from harness.model.record import ContainerLog
from harness.operators.installation import Installation

_RECENT_LINES = 1000


def pods_of(kube: Kube, workload: Json) -> list[Json]:
    labels = dig(workload, "spec", "selector", "matchLabels", default={})
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return kube.items_if_allowed(paths.core("pods", workload["metadata"]["namespace"]), selector)


def events_near(kube: Kube, workload: Json) -> list[Json]:
    return kube.items_if_allowed(paths.core("events", workload["metadata"]["namespace"]))


def logs_of(kube: Kube, pod: Json) -> Iterator[tuple[str, str]]:
    for status in container_statuses(pod):
        yield f"{name_of(pod)}.{status['name']}.log", log_of(kube, pod, status["name"], previous=False)
        if status.get("restartCount"):
            yield (f"{name_of(pod)}.{status['name']}.previous.log", log_of(kube, pod, status["name"], previous=True))


def recent_logs(kube: Kube, pods: Iterable[Json]) -> tuple[ContainerLog, ...]:
    """For a test's record."""
    return tuple(
        ContainerLog(
            pod_uid=pod["metadata"]["uid"],
            replica="operator",
            container="",
            file=f"operator/{file}",
            text="".join(text.splitlines(keepends=True)[-_RECENT_LINES:]),
        )
        for pod in pods
        for file, text in logs_of(kube, pod)
    )


def all_pods(kube: Kube, installation: Installation) -> list[Json]:
    workloads = filter(None, map(kube.find, installation.workloads))
    pods = [pod for workload in workloads for pod in pods_of(kube, workload)]
    return [pod for pod in pods if not dig(pod, "metadata", "deletionTimestamp")]


def restarts_of(pod: Json) -> int:
    return sum(status.get("restartCount", 0) for status in container_statuses(pod))


def crash_of(kube: Kube, pod: Json, installation: Installation, restarts: int = 1) -> Failure | None:
    """If it has been restarted at least that often during this build."""
    if restarts_of(pod) - installation.earlier_restarts.get(pod["metadata"]["uid"], 0) < restarts:
        return None
    return _last_exit(kube, pod, max(container_statuses(pod), key=lambda status: status.get("restartCount", 0)))


def _last_exit(kube: Kube, pod: Json, status: Json) -> Failure:
    latest = dig(status, "state", "terminated")
    ended = latest or dig(status, "lastState", "terminated", default={})
    # The kubelet serves a container that waits to restart as the current one.
    log = log_of(kube, pod, status["name"], previous=bool(dig(status, "state", "running")))
    return operator.crash(pod, ended, log)


def disturbance(kube: Kube, installation: Installation) -> Failure | None:
    """Whether the operator has crashed or been replaced. Its jobs may have passed all the same."""
    pods = {pod["metadata"]["uid"]: pod for pod in all_pods(kube, installation)}
    for pod in pods.values():
        if crash := crash_of(kube, pod, installation):
            return crash
    for uid, name in installation.ready_pods.items():
        if uid not in pods:
            return Failure.of("operator-crash", f"the operator's pod {name} went away during the run")
        for status in dig(pods[uid], "status", "containerStatuses", default=[]):
            if not dig(status, "state", "running"):
                return _last_exit(kube, pods[uid], status)
    return None


def images_of(pods: list[Json]) -> dict[str, str]:
    """What really runs, as facts for the build's metadata."""
    named = {container["image"] for pod in pods for container in pod["spec"]["containers"]}
    statuses = [status for pod in pods for status in dig(pod, "status", "containerStatuses", default=[])]
    digests = {status.get("imageID", "").rpartition("@")[2] for status in statuses}
    return {"operator-image": ", ".join(sorted(named)), "operator-image-digest": ", ".join(sorted(digests))}


def log_of(kube: Kube, pod: Json, container: str, *, previous: bool) -> str:
    protect_secrets_of(kube, [pod])
    path = f"{paths.of_pod(pod)}/log"
    try:
        data = read_log(kube.connection, path, {"container": container, "previous": str(previous).lower()})
    except ApiError as problem:
        return unreadable(problem.message)
    return data.decode()
