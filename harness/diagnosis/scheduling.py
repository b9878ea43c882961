"""Tell the unscheduled pods that will never run from those that only have to wait."""

import re
from fractions import Fraction

from harness.diagnosis import grace
from harness.diagnosis.grace import Obstacle
from harness.diagnosis.pod_history import describe_event, find_events
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.model import pods
from harness.model.causes import CAUSES
from harness.model.failures import Failure
from harness.model.objects import Json, dig, find_condition, get_name
from harness.model.pods import parse_quantity
from harness.model.record import Record

_CLOUD_NODE = re.compile(r"^(?!kind:|k3s:)\w+:")
_AUTOSCALER_SAYS = ("TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp")
_NEVER_BINDS = re.compile(r"not found|no persistent volumes available|volume node affinity conflict")


def find_scheduling_obstacle(record: Record, pod: Json) -> Obstacle | None:
    if pods.is_played(pod) or not (refusal := find_condition(pod, "PodScheduled", "False")):
        return None
    message = refusal.get("message", "")
    autoscaler = find_events(record, pod, *_AUTOSCALER_SAYS)[-1:]
    said = [message, *map(describe_event, autoscaler)]
    matched = recognise("\n".join(said), Source.STATUS)
    if matched and matched.rule.cause == "volume-unavailable":
        said += _find_claim_errors(record, pod)
        failure = matched.to_failure(f"{get_name(pod)} waits for a volume: {said[-1]}", said)
        return Obstacle(failure, grace.SHORT if _NEVER_BINDS.search("\n".join(said)) else grace.LONG)

    reason = _explain_no_fit(pod, record.nodes, message)
    summary = f"{get_name(pod)} {reason or 'found no node with room for it'}"
    failure = matched.to_failure(summary, said) if matched else Failure.of("unschedulable", summary, said)
    shortfalls = _describe_shortfalls(pod, record.nodes)
    sizes = [*shortfalls, CAUSES[failure.cause].remedy] if shortfalls else []
    if sentences := [*_describe_barriers(pod, record.nodes), *sizes]:
        failure = failure.model_copy(update={"remedy": " ".join(sentences)})
    answer = autoscaler[0]["reason"] if autoscaler else None
    if not reason or answer in ("TriggeredScaleUp", "Nominated"):
        return Obstacle(failure, grace.UNLIMITED)
    may_grow = any(_CLOUD_NODE.match(dig(node, "spec", "providerID", default="")) for node in record.nodes)
    is_settled = answer == "NotTriggerScaleUp" or (record.nodes and not may_grow and not answer)
    return Obstacle(failure, grace.SHORT if is_settled else grace.LONG)


def _describe_barriers(pod: Json, nodes: tuple[Json, ...]) -> list[str]:
    """Name the selector that matches no node, or the taints that keep the pod off all those that it selects."""
    spec = pod["spec"]
    selected = [node for node in nodes if pods.selects(spec, node)]
    if not nodes or any(pods.tolerates(spec, node) for node in selected):
        return []
    if selected:
        taints = sorted({key for node in selected for key in pods.find_barring_taints(spec, node)})
        return [f"Give the pod a toleration for {' or '.join(taints)}."]
    wanted = dig(spec, "nodeSelector", default={}).items()
    labels = [dig(node, "metadata", "labels", default={}).items() for node in nodes]
    if any(wanted <= of_node for of_node in labels):
        return ["No node meets the pod's required nodeAffinity. Correct it, or label a node."]
    unmatched = [label for label in wanted if not any(label in of_node for of_node in labels)] or wanted
    named = " and ".join(f"{key}={value}" for key, value in unmatched)
    return [f"No node has {named}. Correct the pod's nodeSelector, or label a node."]


def _describe_shortfalls(pod: Json, nodes: tuple[Json, ...]) -> list[str]:
    """Return a sentence for each resource of which the pod asks for more than the largest node has."""
    sentences = []
    for name, wanted in pods.sum_requests(pod["spec"]).items():
        most = max((get_allocatable(node, name) for node in nodes), default=wanted)
        if wanted > most:
            asked, has = (format_amount(name, amount) for amount in (wanted, most))
            sentences.append(f"It asks for {asked} {name}, and the largest node has {has}.")
    return sentences


def get_allocatable(node: Json, resource: str) -> Fraction:
    return parse_quantity(dig(node, "status", "allocatable", resource, default=0))


def format_amount(resource: str, amount: Fraction) -> str:
    return f"{float(amount) / 2**30:.4g}Gi" if resource in ("memory", "ephemeral-storage") else f"{float(amount):g}"


def _find_claim_errors(record: Record, pod: Json) -> list[str]:
    claims = {dig(volume, "persistentVolumeClaim", "claimName") for volume in dig(pod, "spec", "volumes", default=[])}
    failed = [event for event in record.events if event.get("reason") in ("ProvisioningFailed", "FailedBinding")]
    return [describe_event(event) for event in failed if dig(event, "involvedObject", "name") in claims]


def _explain_no_fit(pod: Json, nodes: tuple[Json, ...], message: str) -> str:
    """Say why no node could take the pod even if it were empty, or return an empty string if one could."""
    if not nodes:  # This user may not list nodes, so only the scheduler's message is left.
        none_match = re.match(r"0/(\d+) nodes are available: \1 node\(s\) didn't match (Pod's )?node", message)
        return "selects no node" if none_match else ""
    if not (selected := [node for node in nodes if pods.selects(pod["spec"], node)]):
        return "selects no node"
    if not (open_to_it := [node for node in selected if pods.tolerates(pod["spec"], node)]):
        return "tolerates the taints of no node that it selects"
    wanted = pods.sum_requests(pod["spec"])
    lacking = [{name for name, total in wanted.items() if get_allocatable(node, name) < total} for node in open_to_it]
    if not all(lacking):
        return ""
    resources = " and ".join(sorted(set.intersection(*lacking) or set.union(*lacking)))
    return f"asks for more {resources} than any node {'has' if len(open_to_it) == len(nodes) else 'open to it has'}"
