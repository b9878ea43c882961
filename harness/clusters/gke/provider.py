"""This provider makes a new GKE cluster for each build."""

import time
from functools import cached_property, partial
from typing import Any

from harness.clusters.gke import identity, maintenance, request
from harness.clusters.gke.access import GkeConnection
from harness.clusters.gke.api import GkeApi, GkeError, parse_cluster
from harness.clusters.providers import Provider
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.host.threads import run_parallel
from harness.kube import paths
from harness.kube.client import RETRY_TIMEOUT, Kube
from harness.kube.nodes import are_nodes_ready, count_gpus, list_nodes
from harness.model.failures import Failure, HarnessError, error
from harness.model.objects import dig, get_name

_USABLE = ("RUNNING", "RECONCILING")
# Another zone may do better after these.
_ZONE_FAILURES = {"cloud-stockout": "has no capacity", "gke-zone-invalid": "does not offer these machines"}
# A cluster is looked for again after this long, in case a create was still on its way to Google.
_SECOND_LOOK_SECONDS = 3
# A ready GPU node may take this long to install its driver.
_DRIVER_SECONDS = 900


class GkeProvider(Provider):
    @cached_property
    def _api(self) -> GkeApi:
        return GkeApi(self.handle.gke.endpoint)

    @property
    def _paths(self) -> list[str]:
        """Return where the cluster may be. The handle is fixed before anyone knows which zone has capacity."""
        options = self.handle.gke
        return [f"projects/{options.project}/locations/{zone}/clusters/{self.handle.name}" for zone in options.zones]

    def check_plan(self) -> None:
        self._make_request()

    def _make_request(self) -> object:
        # The patch is checked alone first, so that the request can rely on its shape.
        parse_cluster(self.handle.gke.patch)
        return parse_cluster(request.make_cluster_request(self.handle))

    def create(self, deadline: Deadline) -> None:
        message = self._make_request()
        refusals = []
        for path in self._paths:
            self._check_zone(path.rpartition("/clusters/")[0], deadline)
        for path in self._paths:
            try:
                self._create_at(path, message, deadline)
                break
            except HarnessError as problem:
                if problem.failure.cause not in _ZONE_FAILURES:
                    raise
                refusals.append(problem.failure)
                log.info("     note: %s %s", path.split("/")[3], _ZONE_FAILURES[problem.failure.cause])
                # It is deleted now, as its nodes count against the quota.
                delete_clusters(self._api, [path], deadline)
        else:
            zones = ", ".join(self.handle.gke.zones)
            said = [failure.summary for failure in refusals]
            if any(failure.cause == "cloud-stockout" for failure in refusals):
                raise error("cloud-stockout", f"no capacity in {zones}", said)
            raise error("gke-zone-invalid", f"these machines are not offered in {zones}", said)

        connection = self._open_connection(deadline)
        connection.wait_until_reachable(deadline, patience=RETRY_TIMEOUT)
        kube = Kube(connection, deadline)
        if not self.handle.gke.allow_host_network:
            identity.forbid_host_network(kube)
        deadline.wait_for("a node to be ready for pods", lambda: are_nodes_ready(kube, 1))
        if self.handle.gke.gpu:
            count = self.handle.gke.gpu_nodes * self.handle.gke.gpus_per_node
            deadline.at_most(_DRIVER_SECONDS).wait_for(
                f"{count} of the pool's GPUs to be allocatable",
                lambda: count_gpus(list_nodes(kube)) >= count,
                cause="gpu-unusable",
                slowest=5,
            )

    def _create_at(self, path: str, message: object, deadline: Deadline) -> None:
        location = path.rpartition("/clusters/")[0]
        try:
            operations = [self._api.call("create_cluster", deadline, parent=location, cluster=message)]
        except GkeError as problem:
            # The cluster is our own if the reply to an earlier attempt was lost.
            present = self._api.find_cluster(path, deadline) if problem.status == 409 else None
            if present is None or request.get_expiry(present.resource_labels) != self.handle.expires_at:
                raise
            operations = self._api.running_operations(path, deadline)
        for operation in operations:
            if failure := self._api.wait_for(operation, path, deadline):
                raise failure
        cluster = self._api.call("get_cluster", deadline, name=path)
        if (state := _get_state(cluster)) not in _USABLE:
            said = [cluster.status_message, *(condition.message for condition in cluster.conditions)]
            raise GkeError(f"create {path}", 0, f"it ended as {state}: {'; '.join(filter(None, said))}")

    def _check_zone(self, location: str, deadline: Deadline) -> None:
        """Check that the zone exists, and has the version that is pinned."""
        offers = self._api.call("get_server_config", deadline, name=location).channels
        if not (pin := self.handle.version):
            return
        channel = self.handle.gke.channel
        valid = []
        for offer in offers:
            if getattr(offer.channel, "name", "") == channel.upper():
                valid += offer.valid_versions
        if not any(version == pin or version.startswith((f"{pin}.", f"{pin}-")) for version in valid):
            summary = f"the {channel} channel has no version {pin}"
            raise error("gke-version-invalid", summary, [f"It has {', '.join(valid)}"])

    def connect(self, deadline: Deadline) -> Kube:
        return Kube(self._open_connection(deadline), deadline)

    def _open_connection(self, deadline: Deadline) -> GkeConnection:
        for path in self._paths:
            if (cluster := self._api.find_cluster(path, deadline)) is not None and _get_state(cluster) in _USABLE:
                return GkeConnection(self._api, path, cluster)
        raise error("cluster-unreachable", f"GKE has no running cluster named {self.handle.name}")

    def explain(self, failure: Failure, since: float) -> Failure:
        return maintenance.explain(failure, self._api, self._paths, since)

    def describe_access(self) -> str:
        return f"gcloud container clusters list --project {self.handle.gke.project} --filter name={self.handle.name}"

    def release_attachments(self, deadline: Deadline) -> None:
        kube = self.connect(deadline)
        services = [s for s in kube.items("/api/v1/services") if dig(s, "spec", "type") == "LoadBalancer"]
        volumes = kube.items("/api/v1/persistentvolumes")
        volumes = [volume for volume in volumes if dig(volume, "spec", "persistentVolumeReclaimPolicy") == "Delete"]
        balancers = [paths.core("services", s["metadata"]["namespace"], get_name(s)) for s in services]
        for path in balancers:
            kube.delete(path)
        for claim in filter(None, (dig(volume, "spec", "claimRef") for volume in volumes)):
            # Its namespace is deleted too, since a claim stays for as long as a pod uses it.
            space = f"{paths.NAMESPACES}/{claim['namespace']}"
            is_permanent = claim["namespace"] == "default" or claim["namespace"].startswith("kube-")
            kube.delete(f"{space}/persistentvolumeclaims/{claim['name']}" if is_permanent else space)
        for path in (*balancers, *(f"/api/v1/persistentvolumes/{get_name(volume)}" for volume in volumes)):
            kube.wait_until_gone(path)

    def delete(self, deadline: Deadline) -> None:
        if not delete_clusters(self._api, self._paths, deadline):
            deadline.pause(_SECOND_LOOK_SECONDS)
            delete_clusters(self._api, self._paths, deadline)


def delete_clusters(api: GkeApi, cluster_paths: list[str], deadline: Deadline) -> bool:
    """Delete them in parallel, so that trouble in one zone holds up no other. Return whether there was any."""
    return any(run_parallel(partial(_delete_cluster, api, path, deadline) for path in cluster_paths))


def _delete_cluster(api: GkeApi, path: str, deadline: Deadline) -> bool:
    found = False
    while True:
        try:
            operation = _ask_to_delete(api, path, deadline)
        except GkeError as problem:
            is_zone_refused = problem.status == 400 or problem.failure.cause == "gke-zone-invalid"
            # GKE says the same of a zone that does not exist and of one that a policy has since forbidden.
            if is_zone_refused and not _may_be_listed(api, path, deadline):
                return False
            raise
        if operation is not None and (failure := api.wait_for(operation, path, deadline)):
            raise failure
        # A create cannot be cancelled, and nothing can be deleted while an operation runs.
        running = api.running_operations(path, deadline)
        for other in running:
            api.wait_for(other, path, deadline)
        found = found or operation is not None or bool(running)
        if not _is_ours(api.find_cluster(path, deadline)):
            return found
        deadline.pause(0 if running else 1)
        deadline.check(f"GKE to take the request to delete {path}")


def _may_be_listed(api: GkeApi, path: str, deadline: Deadline) -> bool:
    _, project, _, zone, _, name = path.split("/")
    listing = api.call("list_clusters", deadline, parent=f"projects/{project}/locations/-")
    return zone in listing.missing_zones or any((c.location, c.name) == (zone, name) for c in listing.clusters)


def _ask_to_delete(api: GkeApi, path: str, deadline: Deadline) -> Any:
    if not _is_ours(api.find_cluster(path, deadline)):
        return None
    try:
        return api.call("delete_cluster", deadline, name=path)
    except GkeError as problem:
        # It is busy, or has just gone.
        if problem.status in (400, 404, 409):
            return None
        raise


def _is_ours(cluster: Any) -> bool:
    return cluster is not None and request.get_expiry(cluster.resource_labels) is not None


def _get_state(cluster: Any) -> str:
    """Return the cluster's state. One that this client does not know arrives as a number."""
    return str(getattr(cluster.status, "name", cluster.status))


def find_expired_clusters(api: GkeApi, project: str, deadline: Deadline) -> tuple[list[str], list[str]]:
    """Return the paths of our expired clusters, and the zones that did not answer."""
    listing = api.call("list_clusters", deadline, parent=f"projects/{project}/locations/-")
    expired = [
        f"projects/{project}/locations/{cluster.location}/clusters/{cluster.name}"
        for cluster in listing.clusters
        if (expiry := request.get_expiry(cluster.resource_labels)) is not None and expiry < time.time()
    ]
    return expired, list(listing.missing_zones)
