"""Holding a test back until its pods would fit beside those of the running ones.

Left to Kubernetes, it would queue within its own time limit, and two jobs could each get half of their pods for ever.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from harness.host import locks
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.pipeline.build import Build
from harness.runner import room
from harness.runner.room import Amounts

_CLAIM = ".claim-"


@contextmanager
def turn_of(build: Build, test: str) -> Iterator[None]:
    lock = None
    # Whatever is wrong, such as a spec that no longer loads, is for the test itself to meet and report.
    with suppress(Exception):
        lock = _wait_for_room(build, test)
    try:
        yield
    finally:
        if lock is not None:
            os.close(lock)


def _wait_for_room(build: Build, test: str) -> int | None:
    if not (available := build.room()):
        return None
    wanted = room.requested_by(build.settings.site.apply(build.specs[test].job))
    # One that can never fit goes ahead, to be skipped or to fail with the scheduler's reason.
    if not room.fits(wanted, available.amounts):
        return None
    claim = partial(_claim, build, build.folder.state / f"{_CLAIM}{test}", wanted, available.amounts)
    if (lock := claim()) is not None:
        return lock
    log.info("     note: %s waits for room in the cluster", test)
    return Deadline(build.plan.longest_run, build.stop).wait_for(f"room for {test}", claim)


def _claim(build: Build, place: Path, wanted: Amounts, available: Amounts) -> int | None:
    """A locked file, so that Airflow's other tasks on this host see it too, and a killed one gives it up."""
    with build.exclusively():
        if not room.fits(room.total([wanted, *_live_claims(place.parent)]), available):
            return None
        place.write_text(json.dumps(wanted))
        return locks.try_lock(place)


def _live_claims(folder: Path) -> Iterator[Amounts]:
    for path in folder.glob(f"{_CLAIM}*"):
        if (lock := locks.try_lock(path)) is None:
            yield json.loads(path.read_bytes())
        else:
            path.unlink()
            os.close(lock)
