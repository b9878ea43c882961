"""This module finds what builds have left in clusters and clouds: only what is labelled as ours, and has expired."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from harness.clusters import registry
from harness.clusters.providers import get_provider
from harness.config.settings import Settings
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.removal import delete_ours, remove_finalizers
from harness.model import labels
from harness.model.failures import error
from harness.model.kinds.registry import KINDS
from harness.model.objects import dig, get_label, get_name
from harness.pipeline.builds.plan import make_cluster_handle
from harness.specs import loading

_LOOK_SECONDS = 120
_SHARED_KINDS = ("configmaps", "secrets", "persistentvolumeclaims", "services", "serviceaccounts")


class Leak(NamedTuple):
    subject: str
    remove: Callable[[Deadline], object]


def find_on_this_host(_settings: Settings) -> Iterator[Leak]:
    for cluster in registry.list_entries():
        if cluster.handle.expires_at < time.time() or cluster.handle.is_abandoned:
            yield Leak(f"{cluster.handle.provider} cluster {cluster.handle.name}", get_provider(cluster.handle).delete)


def find_in_gke(settings: Settings) -> Iterator[Leak]:
    if not settings.gke.project:
        return
    from harness.clusters.gke import provider
    from harness.clusters.gke.api import GkeApi

    api = GkeApi(settings.gke.endpoint)
    expired, silent_zones = provider.find_expired_clusters(api, settings.gke.project, Deadline(_LOOK_SECONDS))
    for path in expired:
        yield Leak(path, partial(provider.delete_clusters, api, [path]))
    if silent_zones:
        summary = f"GKE could not list the clusters of {', '.join(silent_zones)}"
        raise error("gke-failed", summary, remedy="Sweep again later.")


def find_in_existing_cluster(settings: Settings) -> Iterator[Leak]:
    if settings.provider_info.exclusive:
        return
    kube = get_provider(make_cluster_handle(settings, settings.cluster, 0)).connect(Deadline(_LOOK_SECONDS))
    loading.load_kinds(settings.kind)
    shared = settings.namespace
    collections = [paths.NAMESPACES]
    if shared:
        collections = [job.get_path(shared) for job in KINDS.values()]
        collections += [paths.core(kind, shared) for kind in _SHARED_KINDS]
    # In a shared namespace, this user could not have created a kind that it may not list.
    listing = kube.items_if_allowed if shared else kube.items
    for collection in collections:
        for obj in listing(collection, f"{labels.BUILD_LABEL},{labels.TEST_LABEL}"):
            expiry = get_label(obj, labels.EXPIRY_LABEL)
            if not (expiry.isdigit() and int(expiry) < time.time()):
                continue
            # The build's undo log may be lost, and then nothing else would let its played pods go.
            for pod in kube.items_if_allowed(paths.core("pods", shared or get_name(obj))):
                is_its_own = not shared or get_name(pod).startswith(get_name(obj))
                if is_its_own and labels.PLAYED in dig(pod, "metadata", "finalizers", default=[]):
                    yield Leak(paths.of_pod(pod), partial(_release_pod, kube, paths.of_pod(pod)))
            if not dig(obj, "metadata", "deletionTimestamp"):
                path = f"{collection}/{get_name(obj)}"
                yield Leak(path, partial(_remove_object, kube, path, get_label(obj, labels.BUILD_LABEL)))


def _release_pod(kube: Kube, path: str, deadline: Deadline) -> None:
    remove_finalizers(kube.within(deadline), path, [labels.PLAYED])


def _remove_object(kube: Kube, path: str, owner: str, deadline: Deadline) -> None:
    delete_ours(kube.within(deadline), [path], owner)


LEAK_FINDERS = (find_on_this_host, find_in_gke, find_in_existing_cluster)
