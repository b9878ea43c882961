"""Ask the embedded cluster's device plugins which pods have used their GPUs."""

from collections.abc import Collection

from harness.diagnosis.pod_history import get_uid
from harness.host.terminal import log_and_ignore
from harness.kube import paths
from harness.kube.client import Kube
from harness.model import labels, pods
from harness.model.failures import HarnessError
from harness.model.objects import dig
from harness.model.record import Record


def fetch_gpu_use(kube: Kube, record: Record, seen_with_memory: Collection[str]) -> dict[str, bool]:
    """Return whether each of the record's pods used a GPU, by its uid, for those of which that is known."""
    if not labels.is_embedded(record.nodes) or labels.has_fake_gpus(record.nodes):
        return {}
    placed = (pod for pod in record.pods if pods.asks_for_gpu(pod) and dig(pod, "spec", "nodeName"))
    nodes = {get_uid(pod): pod["spec"]["nodeName"] for pod in placed}
    killed = {nodes.get(action.pod_uid) for action in record.actions if action.verb == "node"}
    uses: dict[str, int] = {}
    for node in sorted(set(nodes.values()) - killed):
        with log_and_ignore(HarnessError, f"ask which pods used their GPUs on {node}"):
            plugin = paths.core("pods", "kube-system", f"{labels.GPU_PLUGIN_POD}-{node}:{labels.GPU_PLUGIN_PORT}")
            uses |= kube.request("GET", f"{plugin}/proxy/")
    # A shared GPU's opens are those of all the test's pods, and their looks alone can add up to a use.
    enough = len(nodes) if labels.get_gpu_shares(record.nodes) > 1 else 1
    known = {uid: bool(count) for uid, count in uses.items() if uid in nodes and not 0 < count < enough}
    return known | dict.fromkeys(seen_with_memory, True)
