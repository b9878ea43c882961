"""Refuse an offline build that names something on another host, before anything is started for it."""

import os

from harness.clusters import registry
from harness.clusters.handle import ClusterHandle
from harness.config.settings import Settings
from harness.host import network
from harness.model.failures import bad_input
from harness.operators import addons, sources


def check_sources(settings: Settings) -> None:
    named = {"the operator": settings.operator_source}
    if settings.upgrade_from:
        named["the earlier release"] = settings.upgrade_from
    named |= {f"the add-on {given}": addons.split(given)[1] for given in settings.addon}
    for purpose, source in named.items():
        git = sources.parse_git_source(source)
        if git and not os.path.isabs(git.url):  # noqa: PTH117 (it may be an address)
            network.check(git.url, purpose)
        elif sources.is_address(source):
            network.check(source, purpose)


def check_cluster(cluster: ClusterHandle) -> None:
    if cluster.provider == "gke" or cluster.gke.cluster:
        network.check(cluster.gke.endpoint or "container.googleapis.com", "GKE")
    if not cluster.server:
        return
    network.check(cluster.server, "the cluster")
    for kept in registry.list_entries():
        if network.is_offline() and kept.server == cluster.server and kept.handle.embedded.egress:
            summary = f"--offline forbids using {kept.handle.name}, whose pods have a way out"
            raise bad_input(summary, remedy="Start a cluster without --egress, or run without --offline.")
