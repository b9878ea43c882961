"""Finding GKE clusters that have outlived their builds."""

import time

from harness.clusters.gke import request
from harness.clusters.gke.api import Api
from harness.host.deadline import Deadline


def expired_clusters(api: Api, project: str, deadline: Deadline) -> tuple[list[str], list[str]]:
    """Their paths, and the zones that did not answer."""
    listing = api.call("list_clusters", deadline, parent=f"projects/{project}/locations/-")
    expired = [
        f"projects/{project}/locations/{cluster.location}/clusters/{cluster.name}"
        for cluster in listing.clusters
        if (expiry := request.expiry_of(cluster.resource_labels)) is not None and expiry < time.time()
    ]
    return expired, list(listing.missing_zones)
