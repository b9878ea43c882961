"""Find out, from outside, which file a container's process means, and which process that is."""

import contextlib
import ctypes
import os
import re
import struct
import time
from pathlib import Path
from typing import NamedTuple

from harness.clusters.embedded.inside.processes import read_environment, read_status
from harness.clusters.embedded.inside.seccomp import WORKING_FOLDER

_OPENAT2, _RESOLVE_IN_ROOT = 437, 0x10
_HOW = struct.pack("3Q", os.O_PATH | os.O_DIRECTORY | os.O_CLOEXEC, 0, _RESOLVE_IN_ROOT)
_POD_VOLUME = re.compile(r"/volumes/kubernetes\.io~(empty-dir|secret|projected|downward-api)/")

_libc = ctypes.CDLL(None, use_errno=True)


class Mount(NamedTuple):
    point: str
    # This is the same in every container that has the folder: a device, and a path within it.
    source: str
    # This is a FileWrite's, or empty for what never holds a checkpoint.
    place: str


class Writer(NamedTuple):
    node_pid: int
    pid: int
    rank: int | None
    process_started_at: float


class PodFile:
    """Its folder is held open, so it can be looked at after the process has died or the folder has been renamed."""

    def __init__(self, thread: int, folder: int, path: str, mounts: list[Mount]) -> None:
        self._folder = -1
        if not path.startswith("/"):
            base = "cwd" if folder == WORKING_FOLDER else f"fd/{folder}"
            path = f"{Path(f'/proc/{thread}/{base}').readlink()}/{path}"
        parent, _, self._name = path.rstrip("/").rpartition("/")
        root = os.open(f"/proc/{thread}/root", os.O_PATH)
        # A link must lead where it does for the container.
        self._folder = _libc.syscall(_OPENAT2, root, os.fsencode(parent or "/"), _HOW, ctypes.c_size_t(len(_HOW)))
        os.close(root)
        if self._folder < 0:
            raise OSError(ctypes.get_errno(), parent)
        self.path = str(Path(f"/proc/self/fd/{self._folder}").readlink() / self._name)
        around = (mount for mount in mounts if f"{self.path}/".startswith(f"{mount.point}/"))
        self.mount = next(around, Mount("", "", ""))
        self.in_volume = self.path.removeprefix(self.mount.point)
        self.node_path = self.mount.source + self.in_volume

    def __del__(self) -> None:
        if self._folder >= 0:
            os.close(self._folder)

    def stat(self) -> os.stat_result | None:
        try:
            return os.stat(self._name, dir_fd=self._folder, follow_symlinks=False)
        except OSError:
            return None

    def truncate(self, size: int) -> None:
        descriptor = os.open(self._name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._folder)
        try:
            os.ftruncate(descriptor, size)
        finally:
            os.close(descriptor)


def read_mounts(thread: int, container_id: str) -> list[Mount]:
    """Return a container's mounts, the innermost first."""
    own = _parse_mounts("self")
    disk = next(source for point, source, _ in own if point == "")
    # A folder of the user's may be in memory too, as /tmp often is.
    kubelets = tuple(f"{source}/" for point, source, kind in own if kind == "tmpfs" and _POD_VOLUME.search(point))
    found = []
    for point, source, _ in _parse_mounts(thread):
        if not point:
            found.append(Mount(point, container_id, "container"))
        elif f"{point}/".startswith(("/dev/", "/proc/", "/sys/")):
            found.append(Mount(point, source, ""))
        elif f"{source}/".startswith((*kubelets, f"{disk}/var/lib/kubelet")):
            found.append(Mount(point, source.removeprefix(disk), "pod"))
        elif source.startswith(f"{disk}/"):
            found.append(Mount(point, source.removeprefix(disk), "volume"))
        else:
            found.append(Mount(point, source, "host"))
    # Of two mounts at one point, the later hides the earlier.
    return sorted(found, key=lambda mount: len(mount.point))[::-1]


def _parse_mounts(process: int | str) -> list[tuple[str, str, str]]:
    found = []
    for line in Path(f"/proc/{process}/mountinfo").read_bytes().split(b"\n")[:-1]:
        fields = [re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), each) for each in line.split(b" ")]
        device, root, point, kind = map(os.fsdecode, (*fields[2:5], fields[-3]))
        found.append((point.rstrip("/"), device + root.rstrip("/"), kind))
    return found


def read_writer(thread: int) -> Writer:
    status = read_status(thread)
    pid = int(status["Tgid"])
    ticks = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    rank = read_environment(pid).get("RANK", "")
    number = int(rank) if re.fullmatch(r"[0-9]{1,9}", rank) else None
    return Writer(pid, int(status["NStgid"].split()[-1]), number, time.time() - age)


def list_open_files(pid: int) -> set[tuple[int, int]]:
    """Return the devices and inodes of the files that a process has open."""
    found = set()
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                status = entry.stat()
                found.add((status.st_dev, status.st_ino))
    return found
