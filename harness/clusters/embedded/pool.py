"""containerd roots, kept from one cluster to the next so that images are imported once."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.clusters.embedded.ids import IdMap
from harness.host import cache, locks


@contextmanager
def take_root(ids: IdMap, containerd_version: str) -> Iterator[tuple[Path, list[int]]]:
    """Yields a free root, and its locks. Process 1 inherits those, so they last exactly as long as the cluster."""
    # A root is of no use under other ids, or to an older containerd.
    pool = cache.folder("containerd-roots", cache.key(repr(ids), containerd_version))
    for number in itertools.count():
        if (own := locks.try_lock(pool / f"{number}.lock")) is not None:
            break
    held = [lock for lock in (own, locks.try_lock(cache.folder(), shared=True)) if lock is not None]
    try:
        root = pool / str(number)
        root.mkdir(mode=0o711, exist_ok=True)
        ids.hand_over(root)
        yield root, held
    finally:
        for lock in held:
            os.close(lock)
