"""Lock files between processes. The kernel releases a lock when its holder dies, so none is ever stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.host.deadline import Deadline


def try_lock(path: Path, *, shared: bool = False) -> int | None:
    """Return a descriptor that holds the lock until every copy of it is closed, or None if the lock is taken."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def hold(path: Path, deadline: Deadline, *, shared: bool = False, waiting_for: str = "") -> Iterator[None]:
    pause = 0.005
    while (descriptor := try_lock(path, shared=shared)) is None:
        deadline.pause(pause)
        # Threads that ask often take the interpreter from the one that holds the lock.
        pause = min(pause * 1.2, 0.1)
        deadline.check(waiting_for or f"another process to release {path}")
    try:
        yield
    finally:
        os.close(descriptor)
