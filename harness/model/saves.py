"""These are the files that a job wrote, and the saves that its checkpoints make up."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from harness.model.file_kinds import SaveSplitter, generalise


class FileWrite(BaseModel, frozen=True):
    """One process wrote one file."""

    # These are as the pod sees them: after any renames, and when the file was opened.
    path: str
    first_path: str = ""
    # This is the same for every pod that shares the file, and differs for pods that do not.
    node_path: str = ""
    # These are a volume of the cluster's, a folder of the user's, an emptyDir, and no volume at all.
    place: Literal["volume", "host", "pod", "container"] = "volume"
    kind: Literal["checkpoint", "log", "events", "cache", "lock", "other"] = "checkpoint"
    began_at: float
    # This is None if it was never seen to be closed.
    finished_at: float | None = None
    size: int = 0
    # It replaced whatever was there, where some writes add to a file that they share.
    replaces: bool = True
    replica: str = ""
    pod_uid: str = ""
    # The process's id is the one in its container. The rank is the variable RANK.
    pid: int = 0
    rank: int | None = None
    process_started_at: float = 0
    # A step killed the process in the middle of it.
    was_cut: bool = False

    @property
    def is_renamed(self) -> bool:
        return self.first_path not in ("", self.path)

    @property
    def process(self) -> tuple[str, int, float]:
        return self.pod_uid, self.pid, self.process_started_at

    @property
    def last_seen_at(self) -> float:
        return self.finished_at or self.began_at

    @property
    def writer(self) -> str:
        return f"process {self.pid} of {self.replica}" + ("" if self.rank is None else f" (rank {self.rank})")


@dataclass
class Save:
    """A save is one checkpoint, which may be a folder of many files by several ranks."""

    files: list[FileWrite]

    @property
    def began_at(self) -> float:
        return self.files[0].began_at

    @property
    def finished_at(self) -> float | None:
        is_whole = all(file.finished_at and not file.was_cut for file in self.files)
        return max(file.last_seen_at for file in self.files) if is_whole else None

    @property
    def size(self) -> int:
        return sum({file.node_path: file.size for file in self.files}.values())

    @property
    def path(self) -> str:
        return posixpath.commonpath([file.path for file in self.files])

    @property
    def replicas(self) -> list[str]:
        return sorted({file.replica for file in self.files})

    @property
    def is_atomic(self) -> bool:
        """Return whether every file got its name only by a rename."""
        return all(file.is_renamed for file in self.files)

    @property
    def was_cut(self) -> bool:
        return any(file.was_cut for file in self.files)

    @property
    def is_lasting(self) -> bool:
        """Return whether it outlives its pods."""
        return all(file.place in ("volume", "host") for file in self.files)


def group_saves(writes: Iterable[FileWrite]) -> list[Save]:
    saves: list[Save] = []
    splitter = SaveSplitter()
    final_paths: dict[str, str] = {}
    for write in sorted((each for each in writes if each.kind == "checkpoint"), key=lambda each: each.began_at):
        # A process that has taken a writer's place, or was forked for this save, begins anew.
        if saves and write.process_started_at > saves[-1].began_at:
            splitter = SaveSplitter()
        if write.is_renamed:
            final_paths[generalise(write.first_path)] = write.path
        # A file that has not been renamed yet counts under the name that its like was given.
        if splitter.add(write.process, final_paths.get(generalise(write.path), write.path), write.began_at):
            saves.append(Save([]))
        saves[-1].files.append(write)
        splitter.extend(write.last_seen_at)
    return saves
