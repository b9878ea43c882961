"""This user's embedded clusters: a private folder each, with its entry, kubeconfig and logs."""

import contextlib
from pathlib import Path

from harness.clusters.handle import ClusterHandle
from harness.host import files, places
from harness.host.processes import Process
from harness.model.failures import HarnessError
from harness.model.stored import Stored


def folder(name: str) -> Path:
    return places.state_dir() / "clusters" / name


class Entry(Stored, frozen=True):
    handle: ClusterHandle
    init: Process
    server: str
    ctr: Path

    def is_running(self) -> bool:
        return self.init.is_running()

    def save(self) -> None:
        files.replace(folder(self.handle.name) / "cluster.json", self.to_bytes())


def find(name: str) -> Entry | None:
    path = folder(name) / "cluster.json"
    data = files.read(path)
    return Entry.from_bytes(data, path) if data else None


def entries() -> list[Entry]:
    found = []
    for path in sorted(folder("").glob("*/cluster.json")):
        # One damaged entry must not hide the others.
        with contextlib.suppress(HarnessError):
            found.append(find(path.parent.name))
    return [entry for entry in found if entry]
