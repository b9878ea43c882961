"""What a cluster's nodes offer."""

from harness.kube.client import Kube
from harness.model import tfjob
from harness.model.objects import Json, dig
from harness.model.quantities import amount


def list_nodes(kube: Kube) -> list[Json]:
    return kube.items("/api/v1/nodes")


def capabilities(nodes: list[Json]) -> set[str]:
    has_gpu = any(amount(dig(node, "status", "allocatable", tfjob.GPU_RESOURCE, default=0)) for node in nodes)
    return {"gpu"} if has_gpu else set()
