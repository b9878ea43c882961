"""Fetch what the operator made for a job besides its pods, so that two builds can be compared."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.host.terminal import log_and_ignore
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ignore_status
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, walk
from harness.model.record import Record


class _ChildKind(NamedTuple):
    name: str
    api_version: str
    plural: str
    # It is listed only if the job, its pods or an earlier child has this. Most tests then need no request.
    sign: str


# These stand beside the objects when the operator makes something other than pods, and when it has made no pod.
_INDIRECT, _NO_PODS = "<indirect>", "<no pods>"
_ACCOUNT = r'"serviceAccountName": "(?!default")'
# An owner comes before what it owns.
_KINDS = (
    _ChildKind("JobSet", "jobset.x-k8s.io/v1alpha2", "jobsets", "<indirect> jobsets"),
    _ChildKind("Job", "batch/v1", "jobs", _INDIRECT),
    _ChildKind("ConfigMap", "v1", "configmaps", rf'{_INDIRECT}|"configMap": (?!{{"name": "kube-root-ca)'),
    _ChildKind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", "persistentVolumeClaim|volumeClaimPolicies"),
    _ChildKind("PodGroup", "scheduling.x-k8s.io/v1alpha1", "podgroups", r"scheduling\.x-k8s\.io/pod-group"),
    _ChildKind("PodGroup", "scheduling.volcano.sh/v1beta1", "podgroups", rf"k8s\.io/group-name|{_NO_PODS}"),
    _ChildKind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", '"elasticPolicy"'),
    _ChildKind("ServiceAccount", "v1", "serviceaccounts", _ACCOUNT),
    _ChildKind("Role", "rbac.authorization.k8s.io/v1", "roles", _ACCOUNT),
    _ChildKind("RoleBinding", "rbac.authorization.k8s.io/v1", "rolebindings", _ACCOUNT),
)


def fetch_children(kube: Kube, record: Record) -> tuple[Json, ...] | None:
    """Return None if they cannot be known. A Secret has its keys, and no values."""
    if not record.job or record.job_deleted:
        return None
    namespace = record.job["metadata"]["namespace"]
    owners = {dig(record.job, "metadata", "uid")}
    children: list[Json] = []

    def keep_if_owned(obj: Json) -> None:
        if any(owner.get("uid") in owners for owner in dig(obj, "metadata", "ownerReferences", default=[])):
            owners.add(obj["metadata"]["uid"])
            obj["metadata"].pop("managedFields", None)
            children.append(obj)

    made = record.job_kind.operator.creates
    signs = json.dumps([record.job, record.pods])
    if made != "pods":
        signs += f"{_INDIRECT} {made}"
    elif not record.pods:
        signs += _NO_PODS
    with log_and_ignore(HarnessError, "list what the operator made for the job"):
        for kind in _KINDS:
            if re.search(kind.sign, signs + json.dumps(children)):
                collection = paths.collection(paths.group(kind.api_version), kind.plural, namespace)
                for obj in kube.items_if_allowed(collection):
                    keep_if_owned(obj | {"apiVersion": kind.api_version, "kind": kind.name})
        # A listing would also fetch other people's Secrets.
        for name in sorted(set(_list_mounted_secrets([*record.pods, *children]))):
            with ignore_status(403):
                if secret := kube.find(paths.core("secrets", namespace, name)):
                    keep_if_owned(_drop_values(secret))
        return tuple(children)
    return None


def _list_mounted_secrets(objects: list[Json]) -> Iterator[str]:
    return (name for node in walk(objects) if isinstance(name := dig(node, "secret", "secretName"), str))


def _drop_values(secret: Json) -> Json:
    # An annotation may hold a copy of the values.
    metadata = {key: value for key, value in secret["metadata"].items() if key != "annotations"}
    kept: Json = {key: secret[key] for key in ("type", "immutable") if key in secret}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "keys": sorted(secret.get("data") or ()),
        **kept,
    }
