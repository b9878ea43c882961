"""Finding a kind by any name that kubectl would take."""

from collections.abc import Iterator

from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model.failures import error
from harness.model.objects import dig


def collection_named(kube: Kube, kind_and_group: str, namespace: str) -> str:
    kind, _, group = kind_and_group.lower().partition(".")
    for path in _group_paths(kube, group):
        # One aggregated API that is down should not hide the rest.
        is_needed = group or path == paths.CORE
        try:
            resources = (kube.request if is_needed else kube.attempt)("GET", path)["resources"]
        except ApiError:
            if is_needed:
                raise
            continue
        for resource in (resource for resource in resources if "/" not in resource["name"]):
            if kind in (resource["kind"].lower(), resource["name"], *resource.get("shortNames", ())):
                return paths.collection(path, resource["name"], namespace if resource["namespaced"] else None)
    remedy = "Check the kind's name, and that its CRD is installed."
    raise error("invalid-job-spec", f"the cluster has no kind {kind_and_group}", remedy=remedy)


def _group_paths(kube: Kube, wanted: str) -> Iterator[str]:
    if not wanted:
        yield paths.CORE
    for group in dig(kube.request("GET", "/apis"), "groups", default=[]):
        if wanted in ("", group["name"]):
            yield paths.group(group["preferredVersion"]["groupVersion"])
