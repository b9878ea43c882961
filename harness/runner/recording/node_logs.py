"""Read a file that the embedded cluster's nodes keep with their logs."""

from harness.clusters.embedded.inside.init import FIRST_NODE
from harness.kube.client import Kube
from harness.kube.streams import Stream


def read_node_log(kube: Kube, name: str) -> str:
    # The nodes share their folder of logs, and the first cannot be killed.
    path = f"/api/v1/nodes/{FIRST_NODE}/proxy/logs/{name}"
    return b"".join(Stream(kube.connection).chunks(path, {}, max(kube.deadline.remaining, 0.1))).decode()
