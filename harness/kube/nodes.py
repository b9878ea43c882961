"""Find out what a cluster's nodes offer."""

from collections.abc import Sequence

from harness.kube import paths
from harness.kube.client import Kube
from harness.model import pods
from harness.model.failures import Failure
from harness.model.labels import GPU_FAILURE_ANNOTATION, get_gpu_shares
from harness.model.objects import Json, dig, find_condition


def list_nodes(kube: Kube) -> list[Json]:
    """Return the nodes, or none if this user may not list them."""
    return kube.items_if_allowed("/api/v1/nodes")


def count_gpus(nodes: list[Json], resource: str = pods.GPU_RESOURCE) -> int:
    return int(sum(pods.parse_quantity(dig(node, "status", "allocatable", resource, default=0)) for node in nodes))


def count_cards(nodes: list[Json], resource: str = pods.GPU_RESOURCE) -> int:
    """Count a GPU once, however many times it is offered. Nodes that share their GPUs all have the same ones."""
    if (shares := get_gpu_shares(nodes)) > 1:
        return max(count_gpus([node], resource) for node in nodes) // shares
    return count_gpus(nodes, resource)


def find_gpu_failure(nodes: Sequence[Json]) -> Failure | None:
    """Return why the embedded cluster's GPUs failed their check, if they did."""
    for node in nodes:
        if written := dig(node, "metadata", "annotations", GPU_FAILURE_ANNOTATION):
            return Failure.model_validate_json(written)
    return None


def describe_hardware(nodes: list[Json]) -> str:
    """Name the types of machine among the nodes, in words that do not depend on how many there are of each."""
    return " and ".join(sorted(set(map(_describe_machine, nodes))))


def _describe_machine(node: Json) -> str:
    labels = dig(node, "metadata", "labels", default={})
    capacity = dig(node, "status", "capacity", default={})
    parts = [
        labels.get("node.kubernetes.io/instance-type"),
        dig(node, "status", "nodeInfo", "architecture"),
        *(f"{name}={count}" for name, count in sorted(capacity.items()) if name == "cpu" or pods.is_gpu(name)),
        labels.get("cloud.google.com/gke-accelerator") or labels.get("nvidia.com/gpu.product"),
        "shared" if get_gpu_shares([node]) > 1 else None,
    ]
    return " ".join(filter(None, parts))


def is_node_ready(node: Json) -> bool:
    """Return whether the node is ready, and Kubernetes has taken away the taints of one that is not."""
    keys = {taint["key"] for taint in dig(node, "spec", "taints", default=[])} - {"node.kubernetes.io/unschedulable"}
    return bool(find_condition(node, "Ready")) and not any(key.startswith("node.kubernetes.io/") for key in keys)


def are_nodes_ready(kube: Kube, count: int) -> bool:
    """Return whether that many nodes are ready, and the default namespace has what its pods will mount."""
    return bool(
        sum(map(is_node_ready, list_nodes(kube))) >= count
        and kube.find(paths.core("serviceaccounts", "default", "default"))
        and kube.find(paths.core("configmaps", "default", "kube-root-ca.crt"))
    )
