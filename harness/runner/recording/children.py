"""Fetch what the operator made for a job besides pods and services, so that two builds can be compared."""

from harness.host.terminal import log_and_ignore
from harness.kube import paths
from harness.kube.client import Kube
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig
from harness.model.record import Record

# An owner comes before what it owns. Secrets are never read.
_KINDS = (
    ("JobSet", "jobset.x-k8s.io/v1alpha2", "jobsets"),
    ("Job", "batch/v1", "jobs"),
    ("ConfigMap", "v1", "configmaps"),
    ("PodGroup", "scheduling.x-k8s.io/v1alpha1", "podgroups"),
    ("PodGroup", "scheduling.volcano.sh/v1beta1", "podgroups"),
    ("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers"),
)


def fetch_children(kube: Kube, record: Record) -> tuple[Json, ...] | None:
    """Return None if they cannot be known."""
    if not record.job or record.job_deleted:
        return None
    owners = {dig(record.job, "metadata", "uid")}
    children = []
    with log_and_ignore(HarnessError, "list what the operator made for the job"):
        for kind, api_version, plural in _KINDS:
            group = paths.CORE if api_version == "v1" else paths.group(api_version)
            for obj in kube.items_if_allowed(paths.collection(group, plural, record.job["metadata"]["namespace"])):
                if any(owner.get("uid") in owners for owner in dig(obj, "metadata", "ownerReferences", default=[])):
                    owners.add(obj["metadata"]["uid"])
                    obj["metadata"].pop("managedFields", None)
                    children.append(obj | {"apiVersion": api_version, "kind": kind})
        return tuple(children)
    return None
