"""Put an operator into a cluster, and take it out again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import Field

from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model import labels
from harness.model.failures import Failure, error
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import DEFAULT_KIND, KINDS
from harness.model.objects import WORKLOADS, Json, add_metadata, dig, get_label, get_name, get_pod_spec, is_workload
from harness.model.stored import Stored

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# What others depend on comes first. A webhook comes last, as it refuses requests until its pod is up.
_ORDER = {
    "CustomResourceDefinition": 0,
    "Namespace": 1,
    **dict.fromkeys(WORKLOADS.values(), 3),
    "MutatingWebhookConfiguration": 4,
    "ValidatingWebhookConfiguration": 4,
}


class Installation(Stored, frozen=True):
    version: int = 1
    # These are the API paths of what we applied, in order, and of the workloads of an operator that was there.
    paths: tuple[str, ...] = ()
    found: tuple[str, ...] = ()
    # An earlier build made and kept these `paths`, so this one leaves them in place.
    inherited: tuple[str, ...] = ()
    # These hold, by pod uid, the restarts before this build, and the pods that ran once it was ready.
    earlier_restarts: dict[str, int] = Field(default_factory=dict)
    ready_pods: dict[str, str] = Field(default_factory=dict)
    # This is the first panic in the log of a pod that a test has since replaced.
    panic: Failure | None = None
    # This is the first panic that such a pod had only as it exited.
    exit_panic: str | None = None
    # A line of its log that has one of these patterns is a known bug's, and counts as no panic.
    known_panics: tuple[str, ...] = ()
    # The gate makes dry runs of these kinds of job.
    gated_kinds: tuple[str, ...] = (DEFAULT_KIND.name,)
    # This is empty if it is not known which kinds the operator serves.
    served_kinds: tuple[str, ...] = ()
    # This has, by each add-on's name, those of `paths` that are its.
    addons: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # This is the release that the build upgrades from, and the one under test is yet to be applied.
    is_earlier_release: bool = False
    # For an operator that shows no work queue, this has the path of each kind's marker.
    markers: dict[str, str] = Field(default_factory=dict)

    def get_addon(self, name: str) -> "Installation":
        """Return an add-on as if it were the operator, so that it is gated and inspected in the same way."""
        return Installation(paths=self.addons.get(name, ()), earlier_restarts=self.earlier_restarts, gated_kinds=())

    def with_ready(self, pods: list[Json]) -> "Installation":
        running = {pod["metadata"]["uid"]: get_name(pod) for pod in pods if dig(pod, "status", "phase") == "Running"}
        return self.model_copy(update={"ready_pods": running})

    @property
    def crds(self) -> list[str]:
        kinds = (KINDS[name.lower()] for name in self.gated_kinds)
        of_kinds = (f"{CRDS}/{kind.crd_name}" for kind in kinds if not kind.is_built_in)
        return sorted({*of_kinds, *(path for path in self.paths if path.startswith(CRDS))})

    @property
    def workloads(self) -> list[str]:
        of_addons = {path for paths in self.addons.values() for path in paths}
        return [
            path for path in (*self.paths, *self.found) if path.split("/")[-2] in WORKLOADS and path not in of_addons
        ]


@dataclass
class Installer:
    """An installer applies objects. Each is passed to `remember` before it exists, so a crash cannot orphan it."""

    kube: Kube
    installation: Installation
    owner: str
    # Pods that are there already are replaced unless they have this revision.
    revision: str
    remember: Callable[[Installation], None]

    def apply(self, objects: Sequence[Json], namespace: str, addon: str = "") -> Installation:
        for obj in sorted(_add_namespaces(objects, namespace), key=lambda obj: _ORDER.get(obj["kind"], 2)):
            path = _find_path(self.kube, obj, objects, namespace)
            is_present = bool(self.kube.find(path))
            if is_present and obj["kind"] == "Namespace":
                continue
            if path not in self.installation.paths:
                self._add(path, addon, is_inherited=is_present)
            self.send(path, obj)
        return self.installation

    def send(self, path: str, obj: Json, *, is_dry_run: bool = False) -> Json:
        try:
            return self.kube.apply(path, _add_owner(obj, self.owner, self.revision), is_dry_run=is_dry_run)
        except ApiError as problem:
            if problem.failure.cause not in ("invalid-job-spec", "api-error"):
                raise
            summary = f"{obj['kind']} {get_name(obj)} was refused: {problem.message}"
            raise error("operator-install-failed", summary) from problem

    def _add(self, path: str, addon: str, *, is_inherited: bool) -> None:
        before = self.installation
        addons = dict(before.addons)
        if addon:
            addons[addon] = (*addons.get(addon, ()), path)
        inherited = (*before.inherited, path) if is_inherited else before.inherited
        changes = {"paths": (*before.paths, path), "inherited": inherited, "addons": addons}
        self.installation = before.model_copy(update=changes)
        self.remember(self.installation)


def keep_off_killable_nodes(objects: list[Json], nodes: list[Json]) -> None:
    """Bind the workloads to the node that no test can kill, if the cluster has others."""
    if any(get_label(node, labels.KILLABLE_LABEL) == "true" for node in nodes):
        for obj in objects:
            if is_workload(obj) and obj["kind"] != "DaemonSet" and (pod := get_pod_spec(obj)):
                pod["nodeSelector"] = (pod.get("nodeSelector") or {}) | {labels.KILLABLE_LABEL: "false"}


def refuse_foreign_objects(kube: Kube, objects: Sequence[Json], namespace: str, kinds: Sequence[JobKind]) -> None:
    # The CRD counts even if the manifests lack it, since a second controller would fight over someone's jobs.
    for path in (*(f"{CRDS}/{kind.crd_name}" for kind in kinds), *index_served(kube, objects, namespace)):
        if (present := kube.find(path)) and not get_label(present, labels.BUILD_LABEL):
            summary = f"the cluster has a {present['kind']} {get_name(present)} that is not ours"
            remedy = "To test the installed operator, pass --operator none. An add-on that is there needs no --addon."
            raise error("operator-install-failed", summary, remedy=remedy)


def index_served(kube: Kube, objects: Sequence[Json], namespace: str) -> dict[str, Json]:
    """Return, by their paths, the objects that could be applied over one that is in the cluster already."""
    served = (obj for obj in objects if obj["kind"] != "Namespace" and kube.resource_of(obj))
    return {_find_path(kube, obj, [], namespace): obj for obj in served}


def _add_owner(obj: Json, owner: str, revision: str) -> Json:
    if is_workload(obj) and isinstance(template := dig(obj, "spec", "template"), dict):
        # This replaces an earlier build's pods, which may run other code under the same tag.
        template = add_metadata(template, "annotations", {labels.BUILD_LABEL: revision})
        obj = obj | {"spec": obj["spec"] | {"template": template}}
    return add_metadata(obj, "labels", {labels.BUILD_LABEL: owner})


def _add_namespaces(objects: Sequence[Json], default: str) -> list[Json]:
    """Add the namespaces that the objects use, since charts and many overlays expect them to exist."""
    used = {default, *(dig(obj, "metadata", "namespace", default=default) for obj in objects)}
    missing = used - {get_name(obj) for obj in objects if obj["kind"] == "Namespace"}
    added = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in sorted(missing)]
    return [*added, *objects]


def _find_path(kube: Kube, obj: Json, objects: Sequence[Json], namespace: str) -> str:
    if any(dig(other, "spec", "names", "kind") == obj["kind"] for other in objects):
        kube.deadline.wait_for(f"{obj['kind']} to be served", lambda: kube.resource_of(obj), cause="crd-not-served")
    return f"{kube.collection_of(obj, dig(obj, 'metadata', 'namespace', default=namespace))}/{get_name(obj)}"
