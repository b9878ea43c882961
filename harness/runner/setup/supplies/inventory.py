"""Ask a cluster what it already has of the things that a job needs."""

from functools import cached_property

from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model.labels import DEFAULT_CLASS_ANNOTATION
from harness.model.objects import Json, dig

_STORAGE = "/apis/storage.k8s.io/v1"


def find_default_provisioner(kube: Kube) -> str | None:
    """Return the default storage class's provisioner, None if there is none, or "" if this user may not look."""
    try:
        classes = kube.items(f"{_STORAGE}/storageclasses")
    except ApiError as problem:
        if problem.status == 403:
            return ""
        raise
    chosen = (each for each in classes if dig(each, "metadata", "annotations", DEFAULT_CLASS_ANNOTATION) == "true")
    return next((str(each["provisioner"]) for each in chosen), None)


class Inventory:
    def __init__(self, kube: Kube, shared_namespace: str | None, *, is_ours: bool) -> None:
        self._kube = kube
        self._namespace = shared_namespace
        self._is_ours = is_ours

    def has(self, kind: str, name: str) -> bool:
        """Say whether the test's namespace has the object. One that is made for the test starts empty."""
        return bool(self._namespace) and self._may_exist(paths.core(f"{kind.lower()}s", self._namespace, name))

    def has_driver(self, name: object) -> bool:
        return self.is_real_site and self._may_exist(f"{_STORAGE}/csidrivers/{name}")

    def has_class(self, name: object) -> bool:
        return bool(name) and self.is_real_site and self._may_exist(f"{_STORAGE}/storageclasses/{name}")

    def serves(self, obj: Json) -> bool:
        return bool(self._kube.resource_of(obj))

    @cached_property
    def provisioner(self) -> str | None:
        return find_default_provisioner(self._kube)

    @property
    def is_embedded(self) -> bool:
        return self.provisioner == "kubernetes.io/host-path"

    @property
    def is_real_site(self) -> bool:
        """Say whether the nodes may have the folders and reach the file servers that a manifest names."""
        return not (self._is_ours or self.is_embedded)

    def _may_exist(self, path: str) -> bool:
        try:
            return self._kube.find(path) is not None
        except ApiError as problem:
            # Many users may use a Secret and not read it. A stand-in must never hide the real one.
            if problem.status == 403:
                return True
            raise
