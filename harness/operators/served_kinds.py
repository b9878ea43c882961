"""Find which kinds of job an operator serves."""

import re
from collections.abc import Sequence

from harness.kube.client import Kube
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import list_operated_kinds
from harness.model.objects import Json, get_name, is_workload, list_containers, list_mappings

# Kubeflow's operator installs every CRD, and with this flag leaves the other kinds alone.
_ENABLED = re.compile(r"(?:^| )--?enable-scheme[= ](\w+)")


def find_in_manifests(objects: Sequence[Json]) -> list[JobKind]:
    crds = {get_name(obj): obj for obj in objects if obj["kind"] == "CustomResourceDefinition"}
    kinds = (kind for kind in list_operated_kinds() if kind.crd_name in crds)
    return _keep_enabled([kind for kind in kinds if _has_version(crds[kind.crd_name], kind)], objects)


def _has_version(crd: Json, kind: JobKind) -> bool:
    # Training Operator and MPI Operator each have a CRD named mpijobs.kubeflow.org.
    served = [each.get("name") for each in list_mappings(crd, "spec", "versions") if each.get("served", True)]
    return kind.api_version.partition("/")[2] in served or not served


def find_served_version(kube: Kube, kind: JobKind) -> JobKind:
    """Return the kind, or the other version of it that the cluster has."""
    versions = (each for each in (kind, *list_operated_kinds()) if each.crd_name == kind.crd_name)
    return next((each for each in versions if is_in_cluster(kube, each)), kind)


def find_in_cluster(kube: Kube, workloads: Sequence[Json]) -> list[JobKind]:
    return _keep_enabled([kind for kind in list_operated_kinds() if is_in_cluster(kube, kind)], workloads)


def is_in_cluster(kube: Kube, kind: JobKind) -> bool:
    return bool(kube.resource_of({"apiVersion": kind.api_version, "kind": kind.name}))


def choose_for_gate(served: Sequence[JobKind], wanted: Sequence[JobKind]) -> list[JobKind]:
    """Return the kinds whose dry runs show that the operator is ready. One with no CRD may register its own."""
    return [kind for kind in served if kind in wanted] or list(served[:1] or wanted)


def _keep_enabled(kinds: list[JobKind], objects: Sequence[Json]) -> list[JobKind]:
    containers = list_containers([obj for obj in objects if is_workload(obj)])
    words = (str(word) for each in containers for key in ("command", "args") for word in each.get(key) or [])
    enabled = {name.lower() for name in _ENABLED.findall(" ".join(words))}
    return [kind for kind in kinds if not enabled or kind.name.lower() in enabled]
