"""Start a process in the cluster's namespaces, under user ids that are never the host's root."""

import os
import platform
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from harness.clusters.embedded import programs
from harness.clusters.embedded.inside import host_view, ownership
from harness.clusters.embedded.inside.channel import Channel
from harness.host import commands, dirs, files, needs, processes
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError, error

# Root with no entry in /etc/subuid gets these, which are above what useradd and systemd hand out.
_UNCLAIMED = range(0x70000000, 0x70000000 + needs.LEAST_IDS)
# These file systems cannot hold the writable layer of an overlay.
_NO_UPPER_LAYERS = ("nfs", "nfs4", "cifs", "overlay")


@dataclass(frozen=True)
class IdMap:
    """Each row has the first id inside, the first id outside, and a count."""

    users: tuple[tuple[int, int, int], ...]
    groups: tuple[tuple[int, int, int], ...]

    @classmethod
    def for_this_user(cls) -> Self:
        return cls.for_host(needs.Host())

    @classmethod
    def for_host(cls, host: needs.Host) -> Self:
        """Map all of the user's range, since a file in an image can have any owner."""
        if lacks := host.list_id_lacks():
            raise _refuse(host, lacks)
        return cls(_list_rows(host, "subuid", os.geteuid()), _list_rows(host, "subgid", os.getegid()))

    @property
    def subordinate_users(self) -> range:
        """Return the host's ids that stand for the cluster's users, less our own."""
        _, start, count = self.users[-1]
        return range(start, start + count)

    def map_group(self, inside: int) -> int:
        first_inside, first_outside, _ = self.groups[-1]
        return first_outside + inside - first_inside

    def hand_over(self, path: Path) -> None:
        """Give a folder to the cluster's root."""
        os.chown(path, self.users[0][1], self.groups[0][1])

    def apply(self, pid: int, deadline: Deadline) -> None:
        for kind, rows in (("uid", self.users), ("gid", self.groups)):
            if os.geteuid() == 0:
                Path(f"/proc/{pid}/{kind}_map").write_text("".join("{} {} {}\n".format(*row) for row in rows))
                continue
            numbers = [str(number) for row in rows for number in row]
            commands.run([f"new{kind}map", str(pid), *numbers], deadline, doing="map ids", cause="host-unsupported")


def _list_rows(host: needs.Host, table: str, own_id: int) -> tuple[tuple[int, int, int], ...]:
    ids = host.find_subordinate_ids(table) or _UNCLAIMED
    return ((0, ids.start, len(ids)),) if os.geteuid() == 0 else ((0, own_id, 1), (1, ids.start, len(ids)))


@contextmanager
def _enter_user_namespace(deadline: Deadline, keep_open: Sequence[int] = ()) -> Iterator[Channel]:
    ids = IdMap.for_this_user()
    ours, theirs = socket.socketpair()
    ours.settimeout(max(deadline.remaining, 1))
    with theirs:
        process = subprocess.Popen(
            processes.make_python_command("harness.clusters.embedded.inside", str(theirs.fileno())),
            pass_fds=[theirs.fileno(), *keep_open],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # A pod can read the environment of the node's process 1.
            env={name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
            start_new_session=True,
        )
    try:
        with closing(Channel(ours)) as channel:
            channel.receive()
            ids.apply(process.pid, deadline)
            yield channel
    finally:
        process.kill()
        process.wait()


@contextmanager
def start_init(deadline: Deadline, **task: Any) -> Iterator[tuple[processes.Process, Channel]]:
    """Yield process 1, which waits for `channel.call()` before it does anything."""
    with _enter_user_namespace(deadline, task.get("keep_open", ())) as channel:
        yield processes.Process.of(channel.call(**task)["pid"]), channel


def check_host(deadline: Deadline) -> None:
    """Really make the namespaces, since no reading of settings covers every way to forbid them."""
    if sys.platform != "linux":
        raise error("host-unsupported", f"the embedded cluster needs Linux, and this is {sys.platform}")
    # conda-forge builds its etcd and CoreDNS for no other architecture.
    if (machine := platform.machine()) != "x86_64":
        summary = f"the embedded cluster needs an x86-64 host, and this is {machine}"
        raise error("host-unsupported", summary, remedy="Install Docker, for --cluster kind.")
    host = needs.Host()
    if lacks := list_lacks(host, deadline):
        raise _refuse(host, lacks, host.list_optional_lacks())


def list_lacks(host: needs.Host, deadline: Deadline) -> list[needs.Lack]:
    """List all that keeps the cluster from starting, so that the user is stopped only once."""
    if lacks := host.list_id_lacks():
        lacks += host.list_kernel_lacks()
    elif refusal := _try_namespaces(deadline):
        advice = "Inside a container, run it with --privileged. Or install Docker, for --cluster kind."
        lacks = host.list_kernel_lacks() or [needs.Lack(f"{needs.NO_NAMESPACES}: {refusal}", advice=advice)]
    try:
        programs.find_containerd(deadline)
    except HarnessError as problem:
        lacks.append(needs.Lack(problem.failure.summary, package="containerd"))
    table = os.fsdecode(files.read(Path("/proc/self/mounts")) or b"")
    return lacks + list_unreadable_mounts(table) + list_cache_lacks(table, dirs.get_cache_dir().resolve())


def _try_namespaces(deadline: Deadline) -> str | None:
    """Return why the namespaces cannot be made, if they cannot."""
    try:
        with start_init(deadline) as (_, channel):
            channel.call()
    except OSError as problem:
        return str(problem)
    except HarnessError as problem:
        if problem.failure.cause != "host-unsupported":
            raise
        return "; ".join([problem.failure.summary, *problem.failure.evidence[1:]])
    return None


def list_unreadable_mounts(table: str) -> list[needs.Lack]:
    """List the mounts with a space in their options, at which the kubelet stops.

    WSL makes them for Windows' folders. Docker Desktop's is outside the part of the host that the cluster sees.
    """
    points = [fields[1] for line in table.splitlines() if len(fields := line.split()) > 6]
    return [
        needs.Lack(f"the kubelet cannot read the options of the mount {point}", advice=f"Unmount {point}.")
        for point in points
        if any(map(Path(point).is_relative_to, (*host_view.FOLDERS, *host_view.KERNEL)))
    ]


def list_cache_lacks(table: str, cache: Path) -> list[needs.Lack]:
    rows = [line.split() for line in table.splitlines()]
    holders = [row for row in rows if cache.is_relative_to(row[1].replace("\\040", " "))]
    # Of two mounts at one point, the later hides the earlier.
    kind = max(reversed(holders), key=lambda row: len(row[1]))[2] if holders else ""
    if kind not in _NO_UPPER_LAYERS:
        return []
    advice = "Set TFJOB_HARNESS_CACHE_DIR to a folder on a local disk, or in a container to a volume."
    return [needs.Lack(f"the cache {cache} is on {kind}, which cannot hold containers", advice=advice)]


def _refuse(host: needs.Host, lacks: list[needs.Lack], optional: Sequence[needs.Lack] = ()) -> HarnessError:
    evidence = [f"Also, {each.text}." for each in optional]
    remedy = host.advise([*lacks, *optional])
    return error("host-unsupported", "; ".join(each.text for each in lacks), evidence, remedy=remedy)


def remove_tree(folder: Path, deadline: Deadline) -> None:
    """Remove a folder in which pods may have left files under subordinate ids."""
    try:
        ownership.remove_tree(folder)
    except PermissionError:
        with _enter_user_namespace(deadline) as channel:
            channel.call(remove=str(folder))


def give_back(folder: str, ids: IdMap, since: float, spared: list[str], deadline: Deadline) -> None:
    """Give what pods have made in a user's folder to that folder's owner, except under the spared folders."""
    if os.geteuid() == 0:
        ownership.give_back(folder, ids.subordinate_users[0], ids.subordinate_users[-1], since, spared)
        return
    with _enter_user_namespace(deadline) as channel:
        last_id = len(ids.subordinate_users)
        channel.call(give_back={"folder": folder, "first_id": 1, "last_id": last_id, "since": since, "spared": spared})
