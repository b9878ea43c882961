"""What a test's pods request, and what a cluster has left to give. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from harness.model import tfjob
from harness.model.objects import Json, dig, label_of
from harness.model.quantities import amount
from harness.model.stored import Stored

# By resource, such as cpu, memory or pods.
Amounts = dict[str, float]


class Room(Stored, frozen=True):
    """What a cluster has left for tests."""

    amounts: Amounts


def total(parts: Iterable[Mapping[str, float]], factor: float = 1) -> Amounts:
    summed: Amounts = defaultdict(float)
    for resource, value in (item for part in parts for item in part.items()):
        summed[resource] += value * factor
    return dict(summed)


def requested_by(job: Json) -> Amounts:
    """Nothing if that cannot be told, as for a job that is meant to be refused."""
    try:
        return total(
            total([_requested_by_pod(role["template"])], int(dig(role, "replicas", default=1)))
            for role in tfjob.roles(job).values()
        )
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
        return {}


def left_on(nodes: Iterable[Json], pods: Iterable[Json]) -> Room:
    offered = total(_amounts(dig(node, "status", "allocatable", default={})) for node in nodes)
    # A reused cluster may still have the last build's replicas, on their way out.
    staying = (
        pod
        for pod in pods
        if dig(pod, "status", "phase") not in ("Succeeded", "Failed") and not label_of(pod, tfjob.REPLICA_TYPE_LABEL)
    )
    return Room(amounts=total([offered, total(map(_requested_by_pod, staying), -1)]))


def fits(wanted: Mapping[str, float], room: Mapping[str, float]) -> bool:
    # Rounded, or ten times 100m would not fit in one CPU.
    return all(round(value - room.get(resource, 0), 6) <= 0 for resource, value in wanted.items())


def _requested_by_pod(pod: Json) -> Amounts:
    # A limit stands for a request that is not given.
    asked = (
        dig(container, "resources", "limits", default={}) | dig(container, "resources", "requests", default={})
        for container in dig(pod, "spec", "containers", default=[])
    )
    return total([{"pods": 1}, *map(_amounts, asked)])


def _amounts(quantities: Json) -> Amounts:
    return {resource: float(amount(quantity)) for resource, quantity in quantities.items()}
