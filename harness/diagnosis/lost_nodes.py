"""Find a replica whose node is down. Its pod goes on saying that it runs, since no kubelet is left to say otherwise."""

from harness.diagnosis.lives import PodLife, group_replicas
from harness.model.failures import Failure
from harness.model.kinds.base import FAILED
from harness.model.objects import dig, find_condition, get_name
from harness.model.record import Action, Record


def find_lost_node(record: Record, *, by_step: bool) -> Failure | None:
    """Find a node that a step has killed or, without `by_step`, one that went down by itself."""
    down = {get_name(node) for node in record.nodes if find_condition(node, "Ready", "Unknown")}
    for replica, lives in group_replicas(record).items():
        life = lives[-1]
        node = dig(life.last, "spec", "nodeName")
        summary = f"{replica} cannot go on, because its node {node} is down"
        # A job that has failed for the loss may have had that pod marked as failed, or deleted.
        if by_step and (step := find_killing_step(record, life)) and (record.outcome == FAILED or not life.is_over):
            return Failure.of("node-lost", f"{summary}: step {step.step} killed it")
        if not (by_step or life.is_over or _list_node_steps(record, life)) and node in down:
            return Failure.of("node-lost", summary)
    return None


def find_killing_step(record: Record, life: PodLife) -> Action | None:
    """Return the step that killed the pod's node, if that is still down."""
    if not (steps := _list_node_steps(record, life)):
        return None
    is_back = any(action.verb == "start-node" and action.at >= steps[-1].at for action in record.actions)
    was_drained = dig(find_condition(life.last, "DisruptionTarget"), "reason") == "EvictionByEvictionAPI"
    return None if is_back or was_drained else steps[-1]


def _list_node_steps(record: Record, life: PodLife) -> list[Action]:
    return [action for action in record.actions if action.verb == "node" and action.pod_uid == life.uid]
