"""Looking at an installed operator's pods."""

from collections.abc import Iterator

from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.secrets import protect_secrets_of
from harness.kube.streams import read_log
from harness.model.failures import Failure
from harness.model.objects import Json, container_statuses, dig, name_of
from harness.model.text import last_lines


def pods_of(kube: Kube, deployment: Json) -> list[Json]:
    labels = dig(deployment, "spec", "selector", "matchLabels", default={})
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    return kube.items(f"/api/v1/namespaces/{deployment['metadata']['namespace']}/pods", selector)


def events_near(kube: Kube, deployment: Json) -> list[Json]:
    return kube.items(f"/api/v1/namespaces/{deployment['metadata']['namespace']}/events")


def logs_of(kube: Kube, pod: Json) -> Iterator[tuple[str, str]]:
    for status in container_statuses(pod):
        yield f"{name_of(pod)}.{status['name']}.log", _log(kube, pod, status["name"], previous=False)
        if status.get("restartCount"):
            yield (f"{name_of(pod)}.{status['name']}.previous.log", _log(kube, pod, status["name"], previous=True))


def crash_of(kube: Kube, pod: Json, restarts: int) -> Failure | None:
    """If a container has been restarted at least that often."""
    for status in container_statuses(pod):
        if status.get("restartCount", 0) >= restarts:
            latest = dig(status, "state", "terminated")
            ended = latest or dig(status, "lastState", "terminated", default={})
            said = last_lines(_log(kube, pod, status["name"], previous=not latest), 30)
            said = said or last_lines(ended.get("message", ""), 30)
            summary = f"{name_of(pod)} exited with code {ended.get('exitCode')}" + (f": {said[-1]}" if said else "")
            return Failure.of("operator-crash", summary, said)
    return None


def _log(kube: Kube, pod: Json, container: str, *, previous: bool) -> str:
    protect_secrets_of(kube, [pod])
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name_of(pod)}/log"
    try:
        data = read_log(kube.connection, path, {"container": container, "previous": str(previous).lower()})
    except ApiError as problem:
        return f"[the log cannot be read: {problem.message}]\n"
    return data.decode()
