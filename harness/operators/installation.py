"""Putting an operator into a cluster, and taking it out again."""

from collections.abc import Callable

from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model import tfjob
from harness.model.failures import error
from harness.model.objects import Json, dig, label_of, name_of, with_metadata
from harness.model.stored import Stored

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# What others depend on comes first. A webhook comes last, as it refuses requests until its pod is up.
_ORDER = {
    "CustomResourceDefinition": 0,
    "Namespace": 1,
    "Deployment": 3,
    "MutatingWebhookConfiguration": 4,
    "ValidatingWebhookConfiguration": 4,
}


class Installation(Stored, frozen=True):
    """The API paths of the operator's objects, in the order in which they were applied."""

    paths: tuple[str, ...] = ()

    @property
    def crds(self) -> list[str]:
        return sorted({f"{CRDS}/{tfjob.CRD_NAME}", *(path for path in self.paths if path.startswith(CRDS))})

    @property
    def deployments(self) -> list[str]:
        return [path for path in self.paths if path.split("/")[-2] == "deployments"]


def install(kube: Kube, objects: list[Json], owner: str, remember: Callable[[Installation], None]) -> Installation:
    """`remember` is told of each object before it exists, so that a crash cannot orphan one."""
    installation = Installation()
    for obj in sorted(objects, key=lambda obj: _ORDER.get(obj["kind"], 2)):
        title = f"{obj['kind']} {name_of(obj)}"
        path = _path_of(kube, obj, objects)
        present = kube.find(path)
        if present and not label_of(present, tfjob.BUILD_LABEL):
            if obj["kind"] == "Namespace":
                continue
            remedy = "To test the operator that is already there, pass --operator none."
            raise error("operator-install-failed", f"the cluster has a {title} that is not ours", remedy=remedy)
        installation = Installation(paths=(*installation.paths, path))
        remember(installation)
        try:
            kube.apply(path, with_metadata(obj, "labels", {tfjob.BUILD_LABEL: owner}))
        except ApiError as problem:
            if problem.failure.cause not in ("invalid-job-spec", "api-error"):
                raise
            raise error("operator-install-failed", f"{title} was refused: {problem.message}") from problem
    return installation


def _path_of(kube: Kube, obj: Json, objects: list[Json]) -> str:
    if any(dig(other, "spec", "names", "kind") == obj["kind"] for other in objects):
        kube.deadline.wait_for(f"{obj['kind']} to be served", lambda: kube.resource_of(obj), cause="crd-not-served")
    return f"{kube.collection_of(obj, dig(obj, 'metadata', 'namespace', default='default'))}/{name_of(obj)}"


def still_ours(kube: Kube, installation: Installation, owner: str) -> list[str]:
    """In the order in which to remove them. A later build may have taken some over."""
    return [
        path for path in reversed(installation.paths) if label_of(kube.find(path) or {}, tfjob.BUILD_LABEL) == owner
    ]
