"""Reading a replica's pod."""

from collections.abc import Iterator

from reference_operator.api import Json
from reference_operator.job import Role

# An exit code from this one up means that a signal ended the container.
_FIRST_RETRYABLE_CODE = 128


def phase(pod: Json) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def tally(pod: Json) -> str | None:
    """Return the pod's counter in `replicaStatuses`. As in Kubeflow's operator, a pod being deleted has failed."""
    if phase(pod) == "Running":
        return "failed" if "deletionTimestamp" in pod["metadata"] else "active"
    return {"Succeeded": "succeeded", "Failed": "failed"}.get(phase(pod))


def exit_code(pod: Json, container: str) -> int | None:
    """Return the container's code or, if it never ran, that of the init container that failed."""
    codes = {s["name"]: s["state"].get("terminated", {}).get("exitCode") for s in _statuses(pod)}
    code: int | None = codes.get(container)
    return next(filter(None, codes.values()), None) if code is None and phase(pod) == "Failed" else code


def is_retryable(code: int | None) -> bool:
    return code is None or code >= _FIRST_RETRYABLE_CODE


def needs_replacing(pod: Json, role: Role) -> bool:
    if phase(pod) != "Failed":
        return False
    return (
        is_retryable(exit_code(pod, role.kind.container))
        if role.restart_policy == "ExitCode"
        else role.restart_policy != "Never"
    )


def restarts(pod: Json) -> int:
    is_active = phase(pod) in ("Pending", "Running")
    return sum(status.get("restartCount", 0) for status in _statuses(pod)) if is_active else 0


def troubles(pod: Json) -> Iterator[tuple[str, str]]:
    """Give the reason and message of each thing that keeps the pod from running."""
    name = pod["metadata"]["name"]
    for status in _statuses(pod):
        if message := (waiting := status["state"].get("waiting", {})).get("message"):
            yield waiting.get("reason", ""), f"Error pod {name} container {status['name']} waiting message: {message}"
    for condition in pod.get("status", {}).get("conditions", []):
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            yield condition.get("reason", ""), f"Error pod {name} condition message: {condition.get('message')}"


def _statuses(pod: Json) -> list[Json]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
