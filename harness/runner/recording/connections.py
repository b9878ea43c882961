"""Fetch the connections between a test's pods that the embedded cluster has seen."""

from harness.clusters.embedded.inside import connections
from harness.host.terminal import log_and_ignore
from harness.kube.client import Kube
from harness.model import labels
from harness.model.failures import HarnessError
from harness.model.objects import dig
from harness.model.pods import is_played
from harness.model.record import Record
from harness.runner.recording.node_logs import read_node_log


def fetch_connections(kube: Kube, record: Record) -> dict[str, tuple[str, ...]]:
    placed = [pod for pod in record.pods if dig(pod, "spec", "nodeName") and not is_played(pod)]
    if len(placed) < 2 or not labels.is_embedded(record.nodes):
        return {}
    uids = {pod["metadata"]["uid"] for pod in placed}
    name = connections.FILE.format(namespace=placed[0]["metadata"]["namespace"])
    with log_and_ignore(HarnessError, "read which pods connected to each other"):
        text = read_node_log(kube, name)
        return {uid: clients for uid, clients in connections.parse(text).items() if uid in uids}
    return {}
