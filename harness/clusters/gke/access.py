"""Reaching a GKE cluster's own API server."""

from typing import Any

from harness.clusters.gke.api import Api
from harness.host.deadline import Deadline
from harness.kube.connection import Connection
from harness.model.failures import error


def connection_to(api: Api, cluster: Any) -> Connection:
    auth = cluster.master_auth
    server = {"server": f"https://{cluster.endpoint}", "certificate-authority-data": auth.cluster_ca_certificate}
    # GKE issues a certificate only on request. It is of use only to a caller with no token.
    certificate = {"client-certificate-data": auth.client_certificate, "client-key-data": auth.client_key}
    kubeconfig = {
        "current-context": "gke",
        "contexts": [{"name": "gke", "context": {"cluster": "gke", "user": "gke"}}],
        "clusters": [{"name": "gke", "cluster": server}],
        "users": [{"name": "gke", "user": certificate if auth.client_key and not api.token() else {}}],
    }
    return Connection(kubeconfig, token=api.token)


def connection_by_name(path: str, endpoint: str | None, deadline: Deadline) -> Connection:
    api = Api(endpoint)
    if (cluster := api.find_cluster(path, deadline)) is None:
        raise error("cluster-unreachable", f"GKE has no cluster {path}")
    return connection_to(api, cluster)
