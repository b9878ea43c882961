"""Name and find the snapshots in which containerd keeps an image's unpacked layers."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from harness.clusters.embedded.runtime import SHARED_SNAPSHOT, Runtime
from harness.host import cache
from harness.model.failures import error

_MOUNT_POINT = "/unused"


def compute_chain_ids(diff_ids: Sequence[str]) -> Iterator[str]:
    """Yield the name of each layer's snapshot, as the OCI image specification defines it."""
    chain_id = ""
    for diff_id in diff_ids:
        chain_id = f"sha256:{hashlib.sha256(f'{chain_id} {diff_id}'.encode()).hexdigest()}" if chain_id else diff_id
        yield chain_id


def hold_layers(source: Runtime, top: str) -> list[str]:
    """Return the layers' folders from the bottom up. A snapshot on top keeps them, even if the image is removed."""
    name = f"{SHARED_SNAPSHOT}{cache.make_key(top)}"
    if name in source.list_snapshots():
        mounts = source.run("find an image's layers", "snapshots", "mounts", _MOUNT_POINT, name)
    else:
        mounts = source.run("find an image's layers", "snapshots", "prepare", "--target", _MOUNT_POINT, name, top)
    return "".join(re.findall(r"lowerdir=([^,\s]+)", mounts)).split(":")[::-1]


def start_layer(runtime: Runtime, draft: str, below: Sequence[str]) -> str:
    """Make an empty snapshot on top of the last of these, and return its folder."""
    mounts = runtime.run("add a layer", "snapshots", "prepare", "--target", _MOUNT_POINT, draft, *below[-1:])
    # A snapshot with no parent is a plain bind mount.
    if not (found := re.search(r"(?:upperdir=|-t bind )([^,\s]+)", mounts)):
        summary = f"containerd on {runtime.node.name} describes a layer in an unknown way"
        raise error("image-load-failed", summary, [mounts])
    return found[1]
