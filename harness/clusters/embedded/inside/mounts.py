"""This module makes the namespaces of the cluster and of its extra nodes, and their view of the file system."""

import ctypes
import os
import shutil
import signal
import struct
from pathlib import Path

from harness.clusters.embedded.inside import host_view

NEW_USER = 0x10000000
_NEW_MOUNTS = 0x00020000
# These are the mount, UTS, IPC, PID and network namespaces.
NEW_OTHERS = _NEW_MOUNTS | 0x04000000 | 0x08000000 | 0x20000000 | 0x40000000

_NO_SUID_DEV_EXEC = 0x2 | 0x4 | 0x8
_READ_ONLY = 0x1
_BIND = 0x1000
_MOVE = 0x2000
_RECURSIVE = 0x4000
_PRIVATE = 0x40000
_SHARED = 0x100000
_DETACH = 0x2
_SET_DUMPABLE = 4
_AT_WORKING_FOLDER, _AT_RECURSIVE = -100, 0x8000
# The C library has no functions for these system calls. The numbers are those of x86-64.
_PIVOT_ROOT, _MOUNT_SETATTR = 155, 442

# The new root is put together here.
_NEW_ROOT = "/run"
# All else is on the cluster's disk. Keys must not reach that, and a full disk must not stop etcd or containerd.
_IN_MEMORY = ("/dev", "/dev/shm", "/run/node", "/run/nodes", "/run/containerd", "/var/lib/etcd")
_OWN_FILES = {
    "/etc/passwd": "root:x:0:0:root:/root:/bin/sh\n",
    "/etc/group": "root:x:0:\n",
    "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
    "/etc/resolv.conf": "",
}
_OWN_LINKS = {"/var/run": "../run", "/etc/mtab": "../proc/self/mounts", "/dev/fd": "/proc/self/fd"}

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, doing: str) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, f"{doing}: {os.strerror(number)}")


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "making namespaces")


def _mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    paths = os.fsencode(source), os.fsencode(target)
    result = _libc.mount(*paths, kind.encode(), ctypes.c_ulong(flags), options.encode())
    _check(result, f"mounting {kind or source} on {target}")


def isolate_cluster(
    disk: str | None,
    binds: dict[str, str],
    writable_binds: dict[str, str],
    host_folders: list[tuple[str, str, bool]],
    groups: list[int],
) -> None:
    """Become the namespaces' root, in a new root folder: `disk`, or else one in memory.

    Of the host, it has only what `host_view` lists, the paths in both kinds of binds at their targets, and
    `host_folders`. Each of those has a user's folder, where it goes, and whether it may be written.
    """
    _mount("", "/", flags=_RECURSIVE | _PRIVATE)
    sources = {disk or "/", *binds.values(), *writable_binds.values(), *(each[0] for each in host_folders)}
    # They are opened while we are still the owner: the cluster's root may not be allowed through the home folder.
    opened = {path: os.open(path, os.O_PATH) for path in sources}
    held = {path: Path(f"/proc/self/fd/{descriptor}") for path, descriptor in opened.items()}
    os.setgroups(groups)
    os.setresgid(0, 0, 0)
    os.setresuid(0, 0, 0)
    os.umask(0o022)

    if disk:
        _mount(held[disk], _NEW_ROOT, flags=_BIND)
    else:
        _mount_tmpfs(Path(_NEW_ROOT))
    _make_own_files()
    _show_host()
    for target, source in binds.items():
        _make_read_only(_bind(held[source], target))
    for target, source in writable_binds.items():
        _bind(held[source], target)
    # A folder that is held open cannot be mounted once the root has been replaced, so all are mounted first.
    staged = {f"/run/node/host-folders/{number}": each for number, each in enumerate(host_folders)}
    for staging, (source, _, is_writable) in staged.items():
        _stage_host_folder(source, held[source], staging, is_writable=is_writable)
    for descriptor in opened.values():
        os.close(descriptor)

    os.chdir(_NEW_ROOT)
    _check(_libc.syscall(_PIVOT_ROOT, b".", b"."), "replacing the root")
    _check(_libc.umount2(b".", _DETACH), "leaving the old root")
    os.chdir("/")
    _place_host_folders({staging: target for staging, (_, target, _) in staged.items()})
    # The change of ids has hidden this process's root and namespaces from the cluster's other processes.
    _check(_libc.prctl(_SET_DUMPABLE, 1, 0, 0, 0), "showing the namespaces")
    _lock_mounts()
    # Mounts are shared among the pods. The link to the host's mounts was cut above.
    _mount("", "/", flags=_RECURSIVE | _SHARED)


def _in_new_root(path: str | Path) -> Path:
    return Path(f"{_NEW_ROOT}{path}")


def _make_own_files() -> None:
    for name in ("/etc", "/proc", "/tmp", "/var/log"):
        _in_new_root(name).mkdir(parents=True)
    _in_new_root("/tmp").chmod(0o1777)
    _mount("proc", _in_new_root("/proc"), "proc", _NO_SUID_DEV_EXEC)
    for name in _IN_MEMORY:
        _in_new_root(name).mkdir(parents=True)
        _mount_tmpfs(_in_new_root(name))
    _in_new_root("/dev/shm").chmod(0o1777)
    for name, content in _OWN_FILES.items():
        _in_new_root(name).write_bytes(content.encode())
    for name, target in _OWN_LINKS.items():
        _in_new_root(name).symlink_to(target)


def _find_on_host(patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in Path("/").glob(pattern[1:]) if os.access(path, os.F_OK)]


def _show_host() -> None:
    for folder in _find_on_host(host_view.FOLDERS):
        _make_read_only(_bind(folder, folder))
    for file in _find_on_host(host_view.FILES):
        shutil.copyfile(file, _in_new_root(file))
    for path in _find_on_host(host_view.KERNEL):
        _bind(path, path)
    # Otherwise runc would make a cgroup for each container in the tree that systemd delegates to a desktop's user.
    if os.path.ismount(cgroups := _in_new_root("/sys/fs/cgroup")):
        _hide_oom_kills(cgroups)
        _make_read_only(cgroups)


def _hide_oom_kills(cgroups: Path) -> None:
    """Hide the count of kills for memory in our own cgroup v2, which every container stays in.

    containerd 2.3 reports a container as OOMKilled if that count is above zero, whichever process was killed.
    """
    for line in Path("/proc/self/cgroup").read_bytes().splitlines():
        events = cgroups / os.fsdecode(line.removeprefix(b"0::/")) / "memory.events"
        if line.startswith(b"0::/") and os.access(events, os.F_OK):
            blank = _in_new_root("/run/node/memory.events")
            blank.write_bytes(b"oom_kill 0\n")
            _mount(blank, events, flags=_BIND)


def _bind(source: Path, target: str | Path) -> Path:
    point = _in_new_root(target)
    _make_mount_point(point, is_folder=source.is_dir())
    _mount(source, point, flags=_BIND | _RECURSIVE)
    return point


def _make_read_only(point: Path) -> None:
    attributes = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    size = ctypes.c_size_t(len(attributes))
    result = _libc.syscall(_MOUNT_SETATTR, _AT_WORKING_FOLDER, os.fsencode(point), _AT_RECURSIVE, attributes, size)
    _check(result, f"making {point} read-only, which needs Linux 5.12")


def _lock_mounts() -> None:
    """Forbid even the cluster's root to make a read-only mount writable.

    The kernel locks the mounts that it copies into another user namespace. So a child makes such a copy, and we go
    on with a copy of that.
    """
    done, says_done = os.pipe()
    if not (child := os.fork()):
        try:
            unshare(NEW_USER | _NEW_MOUNTS)
            os.write(says_done, b".")
            signal.pause()
        finally:
            os._exit(0)
    os.close(says_done)
    if not os.read(done, 1):
        raise OSError("locking the mounts: this host allows no user namespace inside another")
    copy = os.open(f"/proc/{child}/ns/mnt", os.O_RDONLY)
    _check(_libc.setns(copy, _NEW_MOUNTS), "locking the mounts")
    unshare(_NEW_MOUNTS)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(copy)
    os.close(done)


def isolate_node(binds: dict[str, str]) -> None:
    """Give an extra node the cluster's view, with folders of its own at these targets."""
    _mount("", "/", flags=_RECURSIVE | _PRIVATE)
    _mount("proc", "/proc", "proc", _NO_SUID_DEV_EXEC)
    for target, source in binds.items():
        for folder in (source, target):
            _make_mount_point(Path(folder), is_folder=True)
        _mount(source, target, flags=_BIND)
    _mount("", "/", flags=_RECURSIVE | _SHARED)


def _mount_tmpfs(folder: Path) -> int:
    """Return the device number of the new file system."""
    _mount("tmpfs", folder, "tmpfs", options="mode=755")
    return folder.stat().st_dev


def _make_mount_point(path: Path, *, is_folder: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_folder:
        path.mkdir(exist_ok=True)
    elif not path.exists():
        path.touch()


def _stage_host_folder(name: str, held: Path, staging: str, *, is_writable: bool) -> None:
    if not os.access(held, os.R_OK | os.X_OK):
        raise OSError(f"pods may not read {name}, and cannot be let in by an access control list")
    if is_writable:
        _bind(held, staging)
        return
    # runc refuses a pod that does not ask for a locked, read-only mount as such. It takes an overlay that has no
    # upper layer.
    empty = _in_new_root("/run/node/empty")
    for folder in (empty, _in_new_root(staging)):
        _make_mount_point(folder, is_folder=True)
    _mount(name, _in_new_root(staging), "overlay", options=f"lowerdir={held}:{empty}")


def _place_host_folders(targets: dict[str, str]) -> None:
    """Move each staged folder to its target, and make nothing on the host for a target inside another."""
    of_host = list(map(Path, host_view.FOLDERS))
    copies: set[int] = set()
    for staging, name in targets.items():
        target = Path(os.path.realpath(name))
        nearest = next(folder for folder in (target, *target.parents) if os.access(folder, os.F_OK))
        if nearest != target and any(map(nearest.is_relative_to, of_host)) and nearest.stat().st_dev not in copies:
            copies.add(_replace_with_copy(nearest))
        target.mkdir(parents=True, exist_ok=True)
        _mount(staging, target, flags=_MOVE)
        of_host.append(target)


def _replace_with_copy(folder: Path) -> int:
    """Put a tmpfs that shows the same entries in a folder's place, and return its device number."""
    copy = Path("/run/copy")
    _make_mount_point(copy, is_folder=True)
    device = _mount_tmpfs(copy)
    for entry in folder.iterdir():
        if entry.is_symlink():
            (copy / entry.name).symlink_to(entry.readlink())
        else:
            _make_mount_point(copy / entry.name, is_folder=entry.is_dir())
            _mount(entry, copy / entry.name, flags=_BIND | _RECURSIVE)
    _mount(copy, folder, flags=_MOVE)
    return device
