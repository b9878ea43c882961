"""The harness puts these labels and annotations on what it creates."""

import json
from collections.abc import Sequence

from harness.model.objects import Json, dig, get_label

BUILD_LABEL = "tfjob-harness/build"
TEST_LABEL = "tfjob-harness/test"
# Its value is in seconds since the epoch.
EXPIRY_LABEL = "tfjob-harness/expires"
# The nodes of the embedded cluster have this, so that diagnosis knows its limits.
EMBEDDED_LABEL = "tfjob-harness/embedded"
# This is "true" on the nodes that a test can kill, and "false" on the one that has the control plane.
KILLABLE_LABEL = "tfjob-harness/killable"
# A node with this advertises GPUs that it does not have.
FAKE_GPUS_LABEL = "tfjob-harness/fake-gpus"
# A node with this offers each of the host's GPUs that many times.
GPU_SHARES_LABEL = "tfjob-harness/gpu-shares"
# The embedded cluster's first node has this. It maps each capability that the cluster lacks to the reason.
LACKS_ANNOTATION = "tfjob-harness/lacks"
# It also has this, with a failure as JSON, if the host's GPUs failed their check.
GPU_FAILURE_ANNOTATION = "tfjob-harness/gpu-failure"
# The embedded cluster's pods of this name, followed by their node's, say on this port who has used a GPU.
GPU_PLUGIN_POD, GPU_PLUGIN_PORT = "gpu-plugin", 8080

# Users give a job this label of Kueue's.
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

# A pod that no node runs, and whose status a test sets, has this scheduling gate. As a finalizer, it makes one linger.
PLAYED = "tfjob-harness/played"

REQUEST_ANNOTATION = "tfjob-harness/request"
# With "false", a workload among a test's manifests is not waited for.
WAIT_ANNOTATION = "tfjob-harness/wait"

# A claim that stands in for a volume has that one's name in this annotation.
STAND_IN_ANNOTATION = "tfjob-harness/stands-in-for"
# Pods with the same value share a disk that only one node can mount.
STAND_IN_LABEL = "tfjob-harness/shares-disk"
DEFAULT_CLASS_ANNOTATION = "storageclass.kubernetes.io/is-default-class"

# An embedded cluster lacks these, unless it says otherwise.
EMBEDDED_LACKS = {
    "egress": "the embedded cluster has a way out only with --egress, and without --offline",
    "services": "this embedded cluster has no kube-proxy",
}


def get_lacks(nodes: Sequence[Json]) -> dict[str, str]:
    """Return why an embedded cluster lacks each capability that it does. Other clusters do not tell."""
    embedded = [node for node in nodes if get_label(node, EMBEDDED_LABEL)]
    written = filter(None, (dig(node, "metadata", "annotations", LACKS_ANNOTATION) for node in embedded))
    return next(map(json.loads, written), EMBEDDED_LACKS if embedded else {})


def is_embedded(nodes: Sequence[Json]) -> bool:
    return any(get_label(node, EMBEDDED_LABEL) for node in nodes)


def has_fake_gpus(nodes: Sequence[Json]) -> bool:
    return any(get_label(node, FAKE_GPUS_LABEL) for node in nodes)


def get_gpu_shares(nodes: Sequence[Json]) -> int:
    """Return how many times a node offers each GPU."""
    return max((int(get_label(node, GPU_SHARES_LABEL) or 1) for node in nodes), default=1)
