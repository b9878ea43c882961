"""Add up what a test's pods request, and what a cluster has left to give."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pydantic import BaseModel

from harness.model import pods
from harness.model.kinds.registry import get_kind, list_operated_kinds
from harness.model.labels import EMBEDDED_LABEL
from harness.model.objects import Json, dig, get_label, get_name
from harness.model.pods import parse_quantity
from harness.model.stored import Stored

# The keys are resources, such as cpu, memory or pods.
Amounts = dict[str, float]
_OF_THE_HOST = ("cpu", "memory", "ephemeral-storage")


class NodeCapacity(BaseModel, frozen=True):
    # This has only the node's labels and taints.
    node: Json
    amounts: Amounts


class Capacity(Stored, frozen=True):
    """Capacity is what a cluster has left for tests."""

    version: int = 1
    amounts: Amounts
    # The first release stored only the total.
    nodes: tuple[NodeCapacity, ...] = ()
    # Nodes that share one host each offer all of it, and together have only this much.
    host: Amounts = {}  # noqa: RUF012 (pydantic copies defaults)


def sum_amounts(parts: Iterable[Mapping[str, float]], factor: float = 1) -> Amounts:
    summed: Amounts = defaultdict(float)
    for resource, value in (item for part in parts for item in part.items()):
        summed[resource] += value * factor
    return dict(summed)


def sum_job_requests(job: Json) -> Amounts:
    """Return what all the job's pods request, or nothing for a malformed job, which may be meant to be refused."""
    try:
        specs = get_kind(job).list_pod_specs(job)
        return sum_amounts(sum_amounts([_sum_pod_requests({"spec": spec})], count) for spec, count in specs)
    except pods.MALFORMED:
        return {}


def measure_capacity(nodes: Sequence[Json], present: Iterable[Json]) -> Capacity:
    # A reused cluster may still have the last build's replicas, on their way out.
    staying = [
        pod
        for pod in present
        if dig(pod, "status", "phase") not in ("Succeeded", "Failed")
        and not any(kind.find_role(pod) for kind in list_operated_kinds())
    ]
    each = []
    offered = []
    for node in nodes:
        offered.append(_parse_amounts(dig(node, "status", "allocatable", default={})))
        taken = (_sum_pod_requests(pod) for pod in staying if dig(pod, "spec", "nodeName") == get_name(node))
        labels = dig(node, "metadata", "labels", default={})
        taints = dig(node, "spec", "taints", default=[])
        outline = {"metadata": {"labels": labels}, "spec": {"taints": taints}}
        each.append(NodeCapacity(node=outline, amounts=sum_amounts([offered[-1], sum_amounts(taken, -1)])))
    in_use = sum_amounts(map(_sum_pod_requests, staying), -1)
    on_host = sum_amounts([offered[0], in_use]) if nodes and get_label(nodes[0], EMBEDDED_LABEL) else {}
    host = {resource: on_host[resource] for resource in _OF_THE_HOST if resource in on_host}
    return Capacity(amounts=sum_amounts([*offered, in_use]), nodes=tuple(each), host=host)


def get_usable_capacity(job: Json, capacity: Capacity) -> Amounts:
    """Return the capacity of the nodes on which some pod of the job can be scheduled."""
    try:
        specs = [pods.add_implied_tolerations(spec) for spec, _ in get_kind(job).list_pod_specs(job)]
        closed = [
            each.amounts
            for each in capacity.nodes
            if not any(pods.selects(spec, each.node) and pods.tolerates(spec, each.node) for spec in specs)
        ]
    except pods.MALFORMED:
        closed = []
    usable = sum_amounts([capacity.amounts, sum_amounts(closed, -1)])
    return {resource: min(amount, capacity.host.get(resource, amount)) for resource, amount in usable.items()}


def fits(wanted: Mapping[str, float], available: Mapping[str, float]) -> bool:
    # Without rounding, ten times 100m would not fit in one CPU.
    return all(round(value - available.get(resource, 0), 6) <= 0 for resource, value in wanted.items())


def _sum_pod_requests(pod: Json) -> Amounts:
    return {"pods": 1} | {name: float(value) for name, value in pods.sum_requests(pod.get("spec", {})).items()}


def _parse_amounts(quantities: Json) -> Amounts:
    return {resource: float(parse_quantity(quantity)) for resource, quantity in quantities.items()}
