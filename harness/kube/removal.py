"""Delete what a build made, and nothing else."""

from collections.abc import Collection, Iterable, Iterator

from harness.kube import paths
from harness.kube.client import STRATEGIC_MERGE, Kube
from harness.kube.errors import ApiError, ignore_status
from harness.model import labels
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, find_condition, get_label, get_name

# A listing that keeps failing is retried for this long.
_RETRY_SECONDS = 10
# Kubernetes puts these in every namespace.
_DEFAULT_OBJECTS = (("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt"))
# Controllers write these as they run, and nobody needs them afterwards.
_TRANSIENT_RESOURCES = ("events", "leases")


def delete_ours(kube: Kube, paths: Iterable[str], owner: str) -> list[str]:
    """Delete the objects that carry the owner's label, and return their paths.

    A path may instead hold someone else's object, or one that a later build took over.
    """
    ours = []
    for path in paths:
        if (found := kube.find(path)) and _is_ours(found, owner):
            # Deleting a CRD deletes every object of its kind, whoever made it.
            if is_crd(path) and find_reason_to_keep(kube, path, owner):
                continue
            kube.delete(path, uid=found["metadata"]["uid"])
            ours.append(path)
    return ours


def remove_finalizers(kube: Kube, path: str, names: Collection[str]) -> None:
    """Take these finalizers off an object, if it is still there, and leave any others."""

    def remove() -> None:
        if "/pods/" in path:
            # This needs no right to get the pod, but custom resources do not take such a patch.
            patch = {"metadata": {"$deleteFromPrimitiveList/finalizers": list(names)}}
            kube.request("PATCH", path, patch, content_type=STRATEGIC_MERGE)
            return
        metadata = kube.request("GET", path)["metadata"]
        kept = [name for name in metadata.get("finalizers", []) if name not in names]
        kube.patch(path, {"metadata": {"finalizers": kept, "resourceVersion": metadata["resourceVersion"]}})

    def is_conflict(problem: Exception) -> bool:
        return isinstance(problem, ApiError) and problem.status == 409

    with ignore_status(404):
        kube.deadline.retry(remove, is_conflict, first=0.05, longest=1)


def finish_deleting_crd(kube: Kube, path: str) -> None:
    """Wait for a CRD that was deleted with its controller. Nothing else is left to take its objects' finalizers off."""

    def is_gone() -> bool:
        if not (crd := kube.find(path)):
            return True
        group, plural = _get_group_path(crd), crd["spec"]["names"]["plural"]
        for obj in kube.items(paths.collection(group, plural, None)):
            if obj["metadata"].get("deletionTimestamp") and (names := obj["metadata"].get("finalizers")):
                remove_finalizers(kube, paths.of_object(group, plural, obj), names)
        return False

    kube.deadline.wait_for(f"{path} to go", is_gone)


def find_by_label(kube: Kube, owner: str, namespace: str | None) -> Iterator[tuple[str, Json]]:
    """Yield the path and content of each object with the owner's label. This user may be confined to `namespace`."""
    selector = f"{labels.BUILD_LABEL}={owner}"
    for group, resource in _discover_resources(kube):
        found = kube.items_if_allowed(paths.collection(group, resource["name"], None), selector)
        if not found and namespace and resource["namespaced"]:
            found = kube.items_if_allowed(paths.collection(group, resource["name"], namespace), selector)
        # A controller may copy the label to what it makes, which goes when its owner does.
        for obj in found:
            if not dig(obj, "metadata", "ownerReferences"):
                yield paths.of_object(group, resource["name"], obj), obj


def find_cluster_wide(kube: Kube, selector: str) -> Iterator[tuple[str, Json]]:
    """Yield the kind and content of each cluster-wide object that has these labels."""
    for group, resource in _discover_resources(kube):
        if not resource["namespaced"]:
            for obj in kube.items(paths.collection(group, resource["name"], None), selector):
                yield resource["kind"], obj


def find_reason_to_keep(kube: Kube, path: str, owner: str) -> str | None:
    """Say why the CRD or namespace at this path must stay. A check that fails is a reason too."""
    kube = kube.within(kube.deadline.at_most(_RETRY_SECONDS))
    try:
        if not (found := kube.find(path)):
            return None
        find_others = _find_others_in_namespace if is_namespace(path) else _find_others_of_crd
        return next(find_others(kube, found, owner), None)
    except HarnessError as problem:
        return f"the objects of {path.rpartition('/')[2]} cannot be listed: {problem.failure.summary}"


def is_crd(path: str) -> bool:
    return path.split("/")[-2] == "customresourcedefinitions"


def is_namespace(path: str) -> bool:
    return path.rpartition("/")[0] == paths.NAMESPACES


def _find_others_of_crd(kube: Kube, crd: Json, owner: str) -> Iterator[str]:
    # A CRD that was never established cannot have objects.
    if not find_condition(crd, "Established"):
        return
    spec = crd["spec"]
    for obj in _list(kube, paths.collection(_get_group_path(crd), spec["names"]["plural"], None)):
        namespace = dig(obj, "metadata", "namespace")
        if not (_is_ours(obj, owner) or (namespace and _is_test_namespace(kube, namespace, owner))):
            title = "/".join(filter(None, [namespace, get_name(obj)]))
            yield f"the {spec['names']['kind']} {title} is not ours"


def _get_group_path(crd: Json) -> str:
    # Listing the storage version needs no conversion webhook, which may be down.
    version = max(crd["spec"]["versions"], key=lambda each: (each["served"], each["storage"]))["name"]
    return paths.group(f"{crd['spec']['group']}/{version}")


def _is_test_namespace(kube: Kube, name: str, owner: str) -> bool:
    namespace = kube.find(f"{paths.NAMESPACES}/{name}") or {}
    return _is_ours(namespace, owner) and bool(get_label(namespace, labels.TEST_LABEL))


def _find_others_in_namespace(kube: Kube, namespace: Json, owner: str) -> Iterator[str]:
    found = [
        (resource, obj)
        for group, resource in _discover_resources(kube)
        if resource["namespaced"]
        for obj in _list(kube, paths.collection(group, resource["name"], get_name(namespace)))
    ]
    uids = {dig(obj, "metadata", "uid") for _, obj in found}
    for resource, obj in found:
        # An object whose owner is in the namespace belongs to whoever that owner belongs to.
        is_dependent = any(each["uid"] in uids for each in dig(obj, "metadata", "ownerReferences", default=[]))
        if not (_is_ours(obj, owner) or is_dependent or (resource["name"], get_name(obj)) in _DEFAULT_OBJECTS):
            yield f"the {resource['kind']} {get_name(obj)} is not ours"


def _discover_resources(kube: Kube) -> Iterator[tuple[str, Json]]:
    seen = set()
    # A kind can be served in a version other than its group's preferred one, which comes first.
    versions = [each["groupVersion"] for group in kube.request("GET", "/apis")["groups"] for each in group["versions"]]
    for version in ("v1", *versions):
        for resource in dig(kube.request("GET", paths.group(version)), "resources", default=[]):
            identity = version.rpartition("/")[0], resource["name"]
            is_stored = {"list", "delete"} <= set(resource["verbs"])
            if is_stored and resource["name"] not in _TRANSIENT_RESOURCES and identity not in seen:
                seen.add(identity)
                yield paths.group(version), resource


def _list(kube: Kube, collection: str) -> list[Json]:
    # Kube.items takes a 404 for an empty list, but a kind that is no longer served can still have objects.
    return list(dig(kube.request("GET", collection), "items", default=[]))


def _is_ours(obj: Json, owner: str) -> bool:
    return get_label(obj, labels.BUILD_LABEL) == owner
