"""Play the kubelet for pods that no node runs. Their states then come at once, and in exactly the order given."""

from collections.abc import Iterable

from harness.diagnosis.pod_history import is_terminating
from harness.kube import paths
from harness.kube.client import STRATEGIC_MERGE, Kube
from harness.kube.errors import ApiError
from harness.model.labels import PLAYED
from harness.model.objects import Json, dig, list_container_statuses
from harness.runner.checks.replay import JobView
from harness.runner.steps.played_statuses import make_status
from harness.specs.schema.fault_steps import ALL, Play


def can_play(verb: str, pod: Json) -> bool:
    phase = dig(pod, "status", "phase")
    is_deleted = is_terminating(pod)
    is_lingering = PLAYED in dig(pod, "metadata", "finalizers", default=[])
    return {
        "start": phase in ("Pending", "Unknown") and not is_deleted,
        "exit": phase in ("Pending", "Running") and not is_deleted,
        "fail_init": phase == "Pending" and not is_deleted and bool(pod["spec"].get("initContainers")),
        "evict": phase in ("Pending", "Running") and not is_deleted,
        "lose": phase == "Running" and not is_deleted,
        # Off the embedded cluster, Kubernetes marks a terminating pod that has no node as Failed within 20 s.
        "terminate": is_deleted and any("running" in each["state"] for each in list_container_statuses(pod)),
        "linger": not (is_lingering or is_deleted),
        "stop": is_lingering,
    }[verb]


def describe(verb: str, replica: str, code: int) -> str:
    """Return what the timeline says that the test did."""
    return f"had {replica} {verb}" + (f" with code {code}" if verb in ("exit", "terminate", "fail_init") else "")


def find_playable(step: Play, state: JobView) -> list[Json]:
    kind = state.job_kind
    named = (pod for pod in state.children("Pod") if step.target in (ALL, kind.find_role(pod), kind.get_replica(pod)))
    return [pod for pod in named if can_play(step.verb, pod)]


def play_all(kube: Kube, verb: str, pods: Iterable[Json]) -> list[Json]:
    """Play those pods that can be, and return them."""
    playable = [pod for pod in pods if can_play(verb, pod)]
    for pod in playable:
        play(kube, verb, pod)
    return playable


def play(kube: Kube, verb: str, pod: Json, code: int = 0) -> None:
    """Do to a pod what a kubelet would. A pod that has just gone, or been replaced, is left alone."""
    same_pod = {"uid": pod["metadata"]["uid"]}
    try:
        if verb in ("linger", "stop"):
            field = "finalizers" if verb == "linger" else "$deleteFromPrimitiveList/finalizers"
            patch = {"metadata": same_pod | {field: [PLAYED]}}
            kube.request("PATCH", paths.of_pod(pod), patch, content_type=STRATEGIC_MERGE)
        else:
            status = make_status(verb, pod, code)
            kube.patch(f"{paths.of_pod(pod)}/status", {"metadata": same_pod, "status": status})
    except ApiError as problem:
        is_replaced = "metadata.uid" in problem.message
        if not (problem.status in (404, 409) or is_replaced or "being deleted" in problem.message):
            raise
