"""What keeps a job from ending, when nothing will ever mark it failed."""

from collections.abc import Iterator

from harness.diagnosis import crashes, operator, refusals, scheduling, sidecars, starting, waits
from harness.diagnosis.history import live_pods
from harness.diagnosis.waits import Obstacle
from harness.model.failures import Failure
from harness.model.record import Record


def obstacles(record: Record) -> list[Obstacle]:
    """The most telling first, and last those that need only time."""
    found = list(_particular(record)) or list(operator.silent(record))
    return sorted(found, key=lambda each: each.wait == waits.FOR_EVER)


def obstacle(record: Record) -> Failure | None:
    """One that waiting will not remove."""
    return next((found.failure for found in obstacles(record) if found.wait <= waits.BRIEFLY), None)


def _particular(record: Record) -> Iterator[Obstacle]:
    for pod in live_pods(record):
        yield from starting.not_starting(record, pod)
        if unscheduled := scheduling.unscheduled(record, pod):
            yield unscheduled
    yield from refusals.refusals(record)
    yield from crashes.crash_loops(record)
    yield from operator.down(record)
    yield from sidecars.held_open(record)
