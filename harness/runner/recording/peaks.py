"""Fetch the peaks of memory that the embedded cluster has measured."""

from harness.clusters.embedded.inside import peaks
from harness.host.terminal import log_and_ignore
from harness.kube.client import Kube
from harness.model import labels, pods
from harness.model.failures import HarnessError
from harness.model.metrics import PEAK_GPU_MEMORY, PEAK_MEMORY
from harness.model.objects import dig
from harness.model.record import Record
from harness.runner.recording.node_logs import read_node_log


def fetch_peaks(kube: Kube, record: Record) -> dict[str, dict[str, int]]:
    """Return, for each metric, the MiB of the replicas' pods by their uids."""
    placed = [pod for pod in record.pods if record.is_replica(pod) and dig(pod, "spec", "nodeName")]
    if not (placed and labels.is_embedded(record.nodes)):
        return {}
    files = {PEAK_MEMORY: peaks.MEMORY_FILE.format(namespace=placed[0]["metadata"]["namespace"])}
    if pods.asks_for_gpu(placed):
        files[PEAK_GPU_MEMORY] = peaks.GPU_FILE
    uids = {pod["metadata"]["uid"] for pod in placed}
    found = {}
    for metric, name in files.items():
        with log_and_ignore(HarnessError, f"read {metric}"):
            text = read_node_log(kube, name)
            found[metric] = {uid: size for uid, size in peaks.parse(text).items() if uid in uids}
    return found
