"""Fetch the connections between a test's pods that the embedded cluster has seen."""

from harness.clusters.embedded.inside import connections
from harness.clusters.embedded.inside.init import FIRST_NODE
from harness.host.terminal import log_and_ignore
from harness.kube.client import Kube
from harness.kube.streams import Stream
from harness.model import labels
from harness.model.failures import HarnessError
from harness.model.objects import dig, get_label
from harness.model.pods import is_played
from harness.model.record import Record


def fetch_connections(kube: Kube, record: Record) -> dict[str, tuple[str, ...]]:
    placed = [pod for pod in record.pods if dig(pod, "spec", "nodeName") and not is_played(pod)]
    if len(placed) < 2 or not any(get_label(node, labels.EMBEDDED_LABEL) for node in record.nodes):
        return {}
    uids = {pod["metadata"]["uid"] for pod in placed}
    name = connections.FILE.format(namespace=placed[0]["metadata"]["namespace"])
    with log_and_ignore(HarnessError, "read which pods connected to each other"):
        path = f"/api/v1/nodes/{FIRST_NODE}/proxy/logs/{name}"
        text = b"".join(Stream(kube.connection).chunks(path, {}, max(kube.deadline.remaining, 0.1))).decode()
        return {uid: clients for uid, clients in connections.parse(text).items() if uid in uids}
    return {}
