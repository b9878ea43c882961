"""Read a container's processes from /proc, and signal the one that has a rank."""

import contextlib
import os
import signal
from pathlib import Path

from harness.clusters.embedded.inside import containers

_RANK_VARIABLES = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")
_WRAPPERS = ("sh", "bash", "dash", "tini", "dumb-init", "uv", "timeout")
_LAUNCHERS = (b"torchrun", b"torch.distributed.run", b"torch.distributed.launch", b"deepspeed.launcher")


def read_status(pid: int) -> dict[str, str]:
    lines = os.fsdecode(Path(f"/proc/{pid}/status").read_bytes()).split("\n")
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def read_environment(pid: int) -> dict[str, str]:
    entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    return {name: value for name, _, value in (entry.partition("=") for entry in entries)}


def list_descriptors(pid: int) -> set[str]:
    """Return what the process has open: paths, and names such as socket:[INODE]."""
    opened = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            opened.add(str(descriptor.readlink()))
    return opened


def list_sockets(pid: int, opened: set[str]) -> list[list[str]]:
    """Return the rows of the kernel's TCP tables for the sockets among those."""
    tables = Path(f"/proc/{pid}").glob("net/tcp*")
    rows = (line.split() for table in tables for line in table.read_text().splitlines()[1:])
    return [row for row in rows if f"socket:[{row[9]}]" in opened]


def signal_process(uid: str, container: str, rank: int | None, number: int) -> str:
    """Signal a local rank, or else the first process. Return why that cannot be done now, or nothing."""
    for bundle in containers.list_bundles(uid):
        pids = bundle.find_pids(containers.group_processes())
        if not pids or bundle.get_annotation("container-name") != container:
            continue
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if not (pid := bundle.first_pid if rank is None else find_rank(pids, bundle.first_pid, rank)):
                return f"has no process of local rank {rank}"
            status = read_status(pid)
            is_heard = int(status["SigCgt"], 16) >> (number - 1) & 1
            is_forced = number in (signal.SIGKILL, signal.SIGSTOP, signal.SIGCONT)
            if status["NStgid"].split()[-1] == "1" and not (is_heard or is_forced):
                return "has no handler for it, and the kernel drops such a signal to a container's first process"
            os.kill(pid, number)
            return ""
    return "is not running"


def find_rank(pids: list[int], first: int, rank: int) -> int | None:
    """Find a launcher's child by its variable, or else a child of multiprocessing. Rank 0 may be the program itself."""
    statuses = {pid: read_status(pid) for pid in sorted(pids)}
    commands = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in statuses}

    def skip_wrappers(pid: int) -> int | None:
        if statuses[pid]["Name"] not in _WRAPPERS:
            return pid
        # In a pipeline, the program comes first.
        child = next((each for each, status in statuses.items() if int(status["PPid"]) == pid), None)
        return child and skip_wrappers(child)

    def is_launcher(pid: int) -> bool:
        return any(name in commands[pid] for name in _LAUNCHERS)

    # A data loader's workers have their rank's variables too, and come after it.
    for pid in statuses:
        if str(rank) in map(read_environment(pid).get, _RANK_VARIABLES) and not is_launcher(pid):
            return skip_wrappers(pid)
    if not (program := skip_wrappers(first)) or is_launcher(program):
        return None
    spawned = [pid for pid in statuses if b"spawn_main" in commands[pid] and int(statuses[pid]["PPid"]) == program]
    return dict(enumerate(spawned or [program])).get(rank)
