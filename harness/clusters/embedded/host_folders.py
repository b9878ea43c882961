"""Let pods of any user use the folders of `--mount` and `--claim`, without opening those to the host's other users.

Each container is put in a group of its cluster's own. The folders' access control lists name that group until the
cluster is deleted.
"""

import operator
import os
import stat
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path

from harness.clusters import registry
from harness.clusters.embedded import claims, disks, namespaces
from harness.clusters.embedded.inside.ownership import walk
from harness.clusters.embedded.namespaces import IdMap
from harness.clusters.handle import ClusterHandle
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore

# These are from <linux/posix_acl_xattr.h>. An entry has a tag, permissions and an id.
_ATTRIBUTE = "system.posix_acl_access"
_HEADER = struct.pack("<I", 2)
_ENTRY = struct.Struct("<HHI")
_NO_ID = 0xFFFFFFFF
_OWNER, _OWNING_GROUP, _MASK, _OTHERS = (1, _NO_ID), (4, _NO_ID), (16, _NO_ID), (32, _NO_ID)
_NAMED_GROUP = 8
_Acl = dict[tuple[int, int], int]


def choose_group(handle: ClusterHandle) -> int:
    """Return the group's id inside the cluster."""
    return 40000 + zlib.crc32(handle.name.encode()) % 20000


def grant(handle: ClusterHandle, ids: IdMap) -> None:
    entry = _NAMED_GROUP, ids.map_group(choose_group(handle))
    for path, status, is_writable in _list_entries(handle):
        # Pods may do no more than the owner may.
        wanted = status.st_mode >> 6 & (0o7 if is_writable else 0o5)
        if wanted & status.st_mode != wanted and status.st_uid not in ids.subordinate_users:
            with log_and_ignore(OSError, f"let pods use {path}"):
                acl = _read(path, status.st_mode)
                mask = acl.get(_MASK, acl[_OWNING_GROUP])
                # A wider mask must not give anyone else more than they had.
                for key in acl.keys() - {_OWNER, _OTHERS}:
                    acl[key] &= mask
                _write(path, acl | {entry: wanted, _MASK: mask | wanted})


def revoke(handle: ClusterHandle, ids: IdMap, deadline: Deadline) -> None:
    """Undo `grant` for a cluster that has stopped, and give what pods have made to each folder's owner."""
    entry = _NAMED_GROUP, ids.map_group(choose_group(handle))
    if not (link := _get_disk_link(handle)).is_symlink():
        return
    since = link.lstat().st_mtime
    for folder in _list_writable(handle):
        namespaces.give_back(str(folder), ids, since, _list_folders_in_use(handle, folder, since), deadline)
    for path, status, _ in _list_entries(handle):
        with log_and_ignore(OSError, f"restore the permissions of {path}"):
            acl = _read(path, status.st_mode)
            if acl.pop(entry, None) is None:
                continue
            # The mask shows as the group's part of the mode, so it keeps only what the remaining entries need.
            acl[_MASK] &= reduce(operator.or_, (acl[key] for key in acl.keys() - {_OWNER, _MASK, _OTHERS}))
            if acl.keys() == {_OWNER, _OWNING_GROUP, _MASK, _OTHERS}:
                acl[_OWNING_GROUP] = acl.pop(_MASK)
            _write(path, acl)


def find_changed_claim(handle: ClusterHandle) -> str | None:
    """Return a read-only claim that has changed since the cluster started, of which the nodes may show an old state."""
    for source, target, is_writable in handle.embedded.mounts:
        if not is_writable and claims.find_flag(target) != claims.MOUNT:
            since = _get_disk_link(handle).lstat().st_mtime
            if any(status.st_mtime >= since for _, status in walk(source)):
                return source
    return None


def _list_folders_in_use(handle: ClusterHandle, folder: Path, since: float) -> list[str]:
    """Return the folders in or around this one that other clusters' pods still write to.

    All clusters have the same ids, so those pods would lose their own files. The last cluster gives everything back.
    """
    spared: list[str] = []
    for other in registry.list_entries():
        if other.handle.name == handle.name:
            continue
        theirs = _list_writable(other.handle)
        if not (shared := [each for each in theirs if each.is_relative_to(folder) or folder.is_relative_to(each)]):
            continue
        # This comes before the look at its process, in case that cluster is being deleted too.
        with suppress(FileNotFoundError):
            link = _get_disk_link(other.handle)
            earliest = min(since, link.lstat().st_mtime)
            os.utime(link, (earliest, earliest), follow_symlinks=False)
        if other.init and other.init.is_running():
            spared += map(str, shared)
    return spared


def _get_disk_link(handle: ClusterHandle) -> Path:
    """Return the link whose time says since when pods may have made files."""
    return registry.get_folder(handle.name) / disks.LINK


def _list_writable(handle: ClusterHandle) -> list[Path]:
    folders = (Path(source).resolve() for source, _, is_writable in handle.embedded.mounts if is_writable)
    return [folder for folder in folders if folder.is_dir()]


def _list_entries(handle: ClusterHandle) -> Iterator[tuple[Path, os.stat_result, bool]]:
    """Yield all that is in a claim or a writable folder. Of any other, which may be a home, yield only the top."""
    for source, target, is_writable in handle.embedded.mounts:
        if not Path(source).is_dir():
            continue
        for path, status in walk(source):
            if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
                yield path, status, is_writable
            if not is_writable and claims.find_flag(target) == claims.MOUNT:
                break


def _read(path: Path, mode: int) -> _Acl:
    if _ATTRIBUTE not in os.listxattr(path):
        return {_OWNER: mode >> 6 & 7, _OWNING_GROUP: mode >> 3 & 7, _OTHERS: mode & 7}
    entries = _ENTRY.iter_unpack(os.getxattr(path, _ATTRIBUTE)[len(_HEADER) :])
    return {(tag, number): permissions for tag, permissions, number in entries}


def _write(path: Path, acl: _Acl) -> None:
    # The kernel turns a list with no named entry back into a plain mode.
    entries = (_ENTRY.pack(tag, permissions, number) for (tag, number), permissions in sorted(acl.items()))
    os.setxattr(path, _ATTRIBUTE, _HEADER + b"".join(entries))
