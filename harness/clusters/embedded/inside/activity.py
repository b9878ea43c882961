"""Read from /proc what a pod's processes are doing. Nothing here stops or signals them.

The node does this, and not the harness, because an ordinary user may not read these files of a pod's other users.
"""

import contextlib
import os
import re
import struct
import time
from pathlib import Path
from typing import Any

from harness.clusters.embedded.inside import containers, processes

# These are the numbers of system calls on x86-64.
_FUTEX, _CLOCK_NANOSLEEP = 202, 230
_SLEEPS = (35, _CLOCK_NANOSLEEP)
_SELECTS = (23, 270)
_CHILD_WAITS = (61, 247)
# pause, rt_sigsuspend and restart_syscall may end at any time.
_OPEN_ENDED = (34, 130, 219)
# These have the argument that is the call's timeout, as milliseconds or as the address of a structure.
_MILLISECONDS = {7: 2, 232: 3, 281: 3}
_STRUCTURES = {23: 4, 35: 0, 128: 2, _FUTEX: 3, _CLOCK_NANOSLEEP: 2, 270: 4, 271: 2, 441: 3}
_FUTEX_WAIT, _FUTEX_REALTIME = 0, 256
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "HOROVOD_RANK", "RANK")
_ESTABLISHED, _RETRANSMITTING = "01", "01:"


def describe_pod(uid: str) -> list[dict[str, Any]]:
    """Return the fields of a `ProcessSample` for each of the pod's processes."""
    found = []
    for pid in containers.list_pod_pids(uid):
        # It may end at any moment.
        with contextlib.suppress(OSError, KeyError):
            found.append(describe_process(pid))
    return found


def describe_process(pid: int) -> dict[str, Any]:
    folder = Path(f"/proc/{pid}")
    status = processes.read_status(pid)
    io = dict(line.split(": ") for line in (folder / "io").read_text().splitlines())
    opened = processes.list_descriptors(pid)
    sockets = processes.list_sockets(pid, opened)
    threads = {}
    for task in (folder / "task").iterdir():
        with contextlib.suppress(OSError, KeyError):
            threads[task.name] = _describe_thread(task)
    environment = processes.read_environment(pid)
    ranks = (environment.get(name, "") for name in _RANK_VARIABLES)
    return {
        "pid": pid,
        "parent": int(status["PPid"]),
        "namespace": str((folder / "ns/pid").readlink()),
        "own_pid": int(status["NSpid"].split()[-1]),
        "is_python": "python" in (folder / "exe").readlink().name,
        "rank": next((int(rank) for rank in ranks if re.fullmatch(r"[0-9]{1,9}", rank)), None),
        "io_bytes": sum(int(io.get(name, 0)) for name in ("rchar", "wchar", "read_bytes", "write_bytes")),
        "has_gpu": any(re.fullmatch(r"/dev/nvidia\d+", target) for target in opened),
        "peers": sorted({_parse_address(row[2]) for row in sockets if row[3] == _ESTABLISHED}),
        "is_resending": any(row[5].startswith(_RETRANSMITTING) for row in sockets),
        "threads": threads,
    }


def _parse_address(text: str) -> str:
    """Return the last four bytes of an address. Pods have no IPv6 but loopback and mapped IPv4."""
    return ".".join(map(str, reversed(bytes.fromhex(text.partition(":")[0][-8:])))).replace("0.0.0.1", "127.0.0.1")


def _describe_thread(task: Path) -> dict[str, Any]:
    stat = (task / "stat").read_text(errors="replace").rpartition(")")[2].split()
    return {
        "state": stat[0],
        "cpu_seconds": (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"),
        "wakes": int(processes.read_status(int(task.name))["voluntary_ctxt_switches"]),
        **_describe_wait(task),
    }


def _describe_wait(task: Path) -> dict[str, Any]:
    """Say what the thread waits in, and in how many seconds it wakes by itself. If that is unknown, it may at once."""
    try:
        number, *arguments = (int(word, 0) for word in (task / "syscall").read_text().split())
        if number < 0 or number in _OPEN_ENDED:
            return {"timer": 0}
        timer, is_exact = _read_timer(task, number, arguments)
    except (OSError, ValueError, OverflowError, struct.error):
        return {"timer": 0}
    # Before 3.11, Python sleeps by selecting on no files.
    is_sleep = number in _SLEEPS or (number in _SELECTS and not arguments[0])
    waits_for = "time" if is_sleep else "child" if number in _CHILD_WAITS else "lock" if number == _FUTEX else "file"
    return {"timer": timer, "is_timer_exact": is_exact, "waits_for": waits_for}


def _read_timer(task: Path, number: int, arguments: list[int]) -> tuple[float | None, bool]:
    """Return the call's timeout, and whether that is what is left of it rather than its whole length."""
    if number in _MILLISECONDS:
        milliseconds = arguments[_MILLISECONDS[number]] & 0xFFFFFFFF
        return (milliseconds / 1000 if milliseconds < 1 << 31 else None), False
    if number not in _STRUCTURES or not (address := arguments[_STRUCTURES[number]]):
        return None, False
    with (task / "mem").open("rb", buffering=0) as memory:
        seconds, _ = struct.unpack("qq", os.pread(memory.fileno(), 16, address))
    if number == _CLOCK_NANOSLEEP and arguments[1]:
        return max(seconds - time.clock_gettime(arguments[0]), 0), True
    if number == _FUTEX and arguments[1] & 0x7F != _FUTEX_WAIT:
        return max(seconds - (time.time() if arguments[1] & _FUTEX_REALTIME else time.monotonic()), 0), True
    return seconds, False
