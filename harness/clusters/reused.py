"""With --reuse, builds use a kept cluster one after another, and load only the images that have changed."""

import hashlib
import time
from contextlib import AbstractContextManager
from pathlib import Path
from types import SimpleNamespace
from typing import IO, cast

from harness.clusters import registry
from harness.clusters.damage import describe_nodes, find_damage
from harness.clusters.handle import ClusterHandle, make_cluster_name
from harness.clusters.providers import LocalProvider, NodeFaults, Provider, get_local_provider
from harness.containers import references
from harness.containers.loadable import Loadable
from harness.host import dirs, files, locks
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model.stored import Stored

# A cluster with less time left would be likely to stop in mid-build.
_LEAST_SECONDS_LEFT = 600


def choose_kept_cluster(wanted: ClusterHandle) -> tuple[ClusterHandle, str]:
    """Return a handle on the matching kept cluster with the most time left, or on one that is yet to be made.

    The second value is a notice that says which, and why.
    """
    shared = [entry for entry in registry.list_entries() if not entry.handle.reserved_by]
    entries = [entry for entry in shared if entry.handle.kept or entry.borrower]
    obstacles = {entry.handle.name: _find_obstacle(entry, wanted) for entry in entries}
    fitting = [entry.handle for entry in entries if not obstacles[entry.handle.name]]
    if kept := max(fitting, key=lambda handle: handle.expires_at, default=None):
        return wanted.model_copy(update={"borrows": kept.name, "expires_at": kept.expires_at}), f"reusing {kept.name}"
    reasons = "".join(f"; {name} {obstacle}" for name, obstacle in obstacles.items())
    notice = f"no kept cluster is free, so this build makes one{reasons}"
    return wanted.model_copy(update={"borrows": make_cluster_name()}), notice


def _find_obstacle(entry: registry.ClusterEntry, wanted: ClusterHandle) -> str | None:
    has, needs = _get_shape(entry.handle), _get_shape(wanted)
    if differing := [name.replace("_", " ") for name in needs if has[name] != needs[name]]:
        return f"differs in its {', '.join(differing)}"
    if not entry.handle.kept or registry.has_guests(entry.handle.name):
        return "is in use"
    if entry.damage and not entry.is_made_for_reuse:
        return f"is not as new: {entry.damage}"
    if entry.handle.expires_at <= time.time() + _LEAST_SECONDS_LEFT:
        return "is about to expire"
    return None if get_local_provider(entry.handle).is_running() else "has stopped"


def _get_shape(handle: ClusterHandle) -> dict[str, object]:
    return {
        "provider": handle.provider,
        "version": handle.capabilities.find_version(handle.version) or handle.version,
        "node_image": handle.kind.node_image,
        "workers": handle.kind.workers,
        **dict(handle.embedded),
    }


class ReusedProvider(Provider):
    def __init__(self, handle: ClusterHandle) -> None:
        super().__init__(handle)
        # Once `create` has returned, this says why the planned cluster was not reused, if it was not.
        self.refusal: str | None = None

    @property
    def cluster(self) -> LocalProvider:
        """Return the planned cluster or, if the build could not have that, the one that it made under its own name."""
        own = self.handle.name
        name = own if registry.get_folder(own).is_dir() else self.handle.borrows
        return get_local_provider(self.handle.model_copy(update={"name": name, "borrows": None}))

    def create(self, deadline: Deadline) -> None:
        planned = self.cluster
        name = planned.handle.name
        # Only one build may use it at a time, since each would replace the other's operator.
        with _lock_registry(deadline):
            entry = registry.find(name)
            if entry and entry.handle.kept and not registry.has_guests(name):
                self._set_borrower(self.handle.name)
            elif planned.folder.exists():
                entry = None
                self.refusal = f"another build has just taken {name}"
                _reserve(self.handle.name)
            else:
                _reserve(name)
        if entry:
            if not (damage := entry.damage or find_damage(planned, entry.nodes, deadline)):
                self._update(nodes=entry.nodes or describe_nodes(planned, deadline))
                return
            self.refusal = f"{name} is not as new: {damage}"
            self._replace_damaged(entry, damage, deadline)
        self.cluster.create(deadline)
        self._update(is_made_for_reuse=True, nodes=describe_nodes(self.cluster, deadline))
        self._set_borrower(self.handle.name)

    def _replace_damaged(self, entry: registry.ClusterEntry, damage: str, deadline: Deadline) -> None:
        with _lock_registry(deadline):
            if entry.is_made_for_reuse:
                self.cluster.delete(deadline)
                _reserve(entry.handle.name)
            else:
                self.retire(damage)
                self._set_borrower(None)
                _reserve(self.handle.name)

    def retire(self, damage: str) -> None:
        """Keep later builds from reusing the cluster as it is."""
        self._update(damage=damage)

    def delete(self, deadline: Deadline) -> None:
        """Release the cluster for the next build, unless it is half made, has stopped or is abandoned."""
        cluster = self.cluster
        entry = None if self.handle.is_abandoned or self.handle.is_last_use else registry.find(cluster.handle.name)
        if entry and (entry.handle.kept or entry.borrower not in (None, self.handle.name)):
            return
        if entry and entry.borrower and cluster.is_running():
            self._set_borrower(None)
        else:
            cluster.delete(deadline)

    def _set_borrower(self, borrower: str | None) -> None:
        if entry := registry.find(self.cluster.handle.name):
            self._update(handle=entry.handle.model_copy(update={"kept": borrower is None}), borrower=borrower)

    def _update(self, **changes: object) -> None:
        if entry := registry.find(self.cluster.handle.name):
            entry.model_copy(update=changes).save()

    def connect(self, deadline: Deadline) -> Kube:
        return self.cluster.connect(deadline)

    @property
    def node_faults(self) -> NodeFaults | None:
        return self.cluster.node_faults

    def check_plan(self) -> None:
        self.cluster.check_plan()

    def reaches_registries(self, deadline: Deadline) -> bool:
        # The node may have an image from an earlier build, so a pod is left to find out whether it can start.
        return True

    def find_image_content(self, reference: str) -> str | None:
        return LoadedImages(self.cluster).find_content(reference)

    def load_image(self, image: Loadable, deadline: Deadline) -> None:
        LoadedImages(self.cluster).load(image, deadline)

    def is_running(self) -> bool:
        return self.cluster.is_running()

    def describe_access(self) -> str:
        return self.cluster.describe_access()

    def list_client_options(self) -> list[str]:
        return self.cluster.list_client_options()

    def find_kubectl(self) -> Path | None:
        return self.cluster.find_kubectl()

    def logs(self, deadline: Deadline, *, after_failure: bool) -> dict[str, str]:
        return self.cluster.logs(deadline, after_failure=after_failure)


def _lock_registry(deadline: Deadline) -> AbstractContextManager[None]:
    return locks.hold(dirs.make_private_folder(dirs.get_state_dir(), "clusters"), deadline)


def _reserve(name: str) -> None:
    """Make a cluster's folder, which tells other builds that the name is taken before it has an entry."""
    dirs.make_private_folder(dirs.get_state_dir(), "clusters", name)


class _ImageIndex(Stored, frozen=True):
    version: int = 1
    # Each repository has the last name loaded and its content, because loading one tag may remove the others.
    images: dict[str, tuple[str, str]]


class LoadedImages:
    """This remembers what each image name stands for in a kept cluster."""

    def __init__(self, cluster: LocalProvider) -> None:
        self._cluster = cluster
        self._path = cluster.folder / "images.json"

    def find_content(self, reference: str) -> str | None:
        """Return a value that changes whenever the image does, or None if it was not loaded from here."""
        name, content = self._read().get(_make_key(references.normalise(reference)), (None, None))
        return content if name == references.normalise(reference) else None

    def load(self, image: Loadable, deadline: Deadline) -> None:
        content = image.reference if image.is_named_by_content else _compute_digest(image, deadline)
        known_as = [references.normalise(name) for name in (image.reference, *image.aliases)]
        with locks.hold(self._cluster.folder, deadline):
            if all(self.find_content(name) == content for name in known_as):
                return
            # The names are forgotten first, since a load that fails may have changed any of them.
            others = {key: entry for key, entry in self._read().items() if key not in map(_make_key, known_as)}
            self._write(others)
            self._cluster.load_image(image, deadline)
            self._write(others | {_make_key(name): (name, content) for name in known_as})

    def _read(self) -> dict[str, tuple[str, str]]:
        data = files.read(self._path)
        return _ImageIndex.from_bytes(data, self._path).images if data else {}

    def _write(self, images: dict[str, tuple[str, str]]) -> None:
        files.replace(self._path, _ImageIndex(images=images).to_bytes())


def _make_key(name: str) -> str:
    # A fetched image is known by its tag and by its digest at once.
    return references.get_repository(name) + ("@" if "@" in name else "")


def _compute_digest(image: Loadable, deadline: Deadline) -> str:
    digest = hashlib.sha256()
    image.prepare(deadline)(cast(IO[bytes], SimpleNamespace(write=digest.update)))
    return digest.hexdigest()
