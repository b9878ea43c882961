"""These are the files that a job wrote, and the saves that its checkpoints make up."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

# Files that are further apart than this belong to different saves.
SAVE_GAP_SECONDS = 2
# The numbers in such a name tell the files of one save apart. In any other name they count the saves.
_SHARD = re.compile(r"shard|-of-|rank|layer|part|expert|\.distcp|\.data-\d|^[\d.]+$|[0-9a-f]{16}|^__\d")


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
    """Begin a new save after a pause or a kill, or when a process writes the like of a file a second time."""
    saves: list[Save] = []
    seen: set[object] = set()
    busy_until = float("-inf")
    for write in sorted((each for each in writes if each.kind == "checkpoint"), key=lambda each: each.began_at):
        mark = write.process, _drop_counters(write.path)
        is_after_kill = saves and write.process_started_at > saves[-1].began_at and saves[-1].was_cut
        if mark in seen or is_after_kill or write.began_at > busy_until + SAVE_GAP_SECONDS:
            saves.append(Save([]))
            seen.clear()
        saves[-1].files.append(write)
        seen.add(mark)
        busy_until = max(busy_until, write.last_seen_at)
    return saves


def _drop_counters(path: str) -> str:
    return "/".join(part if _SHARD.search(part) else re.sub(r"\d+", "0", part) for part in path.split("/"))


def has_file(save: Save, pattern: str) -> bool:
    return any(
        fnmatch.fnmatchcase(file.path, f"*/{pattern.lstrip('/')}") or file.path == pattern for file in save.files
    )
