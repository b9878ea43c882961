"""Have the kernel hold a container's process whenever it creates or renames a file, until we have looked.

That needs no privilege, and names the process, which neither inotify nor an ordinary user's fanotify does.
Reads and writes are never held. The numbers are those of x86-64.
"""

import contextlib
import ctypes
import fcntl
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

_X86_64 = 0xC000003E
_OPEN, _RENAME, _CREAT, _OPENAT, _RENAMEAT, _RENAMEAT2 = 2, 82, 85, 257, 264, 316
_SECCOMP, _PIDFD_OPEN, _PIDFD_GETFD = 317, 434, 438
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _WAKE_ON_THIS_CPU = 1
WORKING_FOLDER = -100
# This has each call, and which of its arguments holds the flags.
_CALLS = {"open": 1, "openat": 2, "creat": None, "rename": None, "renameat": None, "renameat2": None}
# Logs are appended to. A data loader makes shared memory for every batch, with O_NOFOLLOW.
_UNWATCHED_FLAGS = (os.O_APPEND, os.O_NOFOLLOW)
_FLAGS_MASK = os.O_CREAT | sum(_UNWATCHED_FLAGS)
_ALLOW = "SCMP_ACT_ALLOW"

_libc = ctypes.CDLL(None, use_errno=True)


class Call(NamedTuple):
    id: int
    thread: int
    # Each is a folder's descriptor, and a path from there. An open has one, and a rename has two.
    paths: list[tuple[int, str]]
    flags: int


def is_available() -> bool:
    """Try what runc will do. It is refused under another such listener, or where no process may be traced."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    allow_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    listener = _libc.syscall(_SECCOMP, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow_all)))
    copy = _libc.syscall(_PIDFD_GETFD, _libc.syscall(_PIDFD_OPEN, os.getppid(), 0), 2, 0)
    os._exit(0 if min(listener, copy) >= 0 else 1)


def add_rules(config: dict[str, Any], socket_path: str, label: str) -> None:
    """Edit a container's OCI configuration. What the pod's own profile forbids stays forbidden."""
    everything = {"defaultAction": _ALLOW, "architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"]}
    profile: dict[str, Any] = config["linux"].get("seccomp") or everything
    config["linux"]["seccomp"] = profile
    profile.update(listenerPath=socket_path, listenerMetadata=label)
    rules = profile.setdefault("syscalls", [])
    allows_by_default = profile["defaultAction"] == _ALLOW
    for name, index in _CALLS.items():
        own = [rule for rule in rules if name in rule["names"]]
        if any(rule["action"] != _ALLOW or rule.get("args") for rule in own) or not (own or allows_by_default):
            continue
        for rule in own:
            rule["names"].remove(name)
        if index is None:
            rules.append({"names": [name], "action": "SCMP_ACT_NOTIFY"})
            continue
        rules.append(_make_rule(name, "SCMP_ACT_NOTIFY", index, _FLAGS_MASK, os.O_CREAT))
        if not allows_by_default:
            rules.append(_make_rule(name, _ALLOW, index, os.O_CREAT, 0))
            rules += [_make_rule(name, _ALLOW, index, flag, flag) for flag in _UNWATCHED_FLAGS]
    profile["syscalls"] = [rule for rule in rules if rule["names"]]


def _make_rule(name: str, action: str, index: int, mask: int, value: int) -> dict[str, Any]:
    condition = {"index": index, "value": mask, "valueTwo": value, "op": "SCMP_CMP_MASKED_EQ"}
    return {"names": [name], "action": action, "args": [condition]}


def is_held(number: int, second_argument: int, third_argument: int) -> bool:
    flags = {_OPEN: second_argument, _OPENAT: third_argument}.get(number, 0)
    return number in (_CREAT, _RENAME, _RENAMEAT, _RENAMEAT2) or flags & _FLAGS_MASK == os.O_CREAT


def hasten(listener: int) -> None:
    """Have the kernel switch straight to us and back, which it can since Linux 6.6."""
    with contextlib.suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CPU)


def receive(listener: int, protect: Callable[[int], None]) -> Call | None:
    """Return the next call, which has no paths if they cannot be read, or None if its process has gone.

    `protect` is given its thread at once.
    """
    message = bytearray(80)
    try:
        fcntl.ioctl(listener, _RECEIVE, message)
    except OSError:
        return None
    call_id, thread, _, number, architecture, _, first, second, third, fourth, _, _ = struct.unpack("QIIiIQ6Q", message)
    protect(thread)
    addresses, flags = {
        _OPEN: ([(WORKING_FOLDER, first)], second),
        _CREAT: ([(WORKING_FOLDER, first)], os.O_TRUNC),
        _OPENAT: ([(first, second)], third),
        _RENAME: ([(WORKING_FOLDER, first), (WORKING_FOLDER, second)], 0),
    }.get(number, ([(first, second), (third, fourth)], 0))
    paths = []
    if architecture == _X86_64 and is_held(number, second, third):
        with contextlib.suppress(OSError, OverflowError), open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
            paths = [
                (ctypes.c_int(folder).value, os.fsdecode(os.pread(memory.fileno(), 4096, address).partition(b"\0")[0]))
                for folder, address in addresses
            ]
    return Call(call_id, thread, paths, flags)


def let_through(listener: int, call: Call) -> bool:
    """Return False if a signal has taken the call back. It then comes again, unless its process has died."""
    try:
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", call.id, 0, 0, _CONTINUE))
    except OSError:
        return False
    return True
