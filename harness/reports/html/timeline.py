"""Lay out a test's record as lanes of bars on an axis of time. templates/timeline.html draws them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harness.model.record import CrashPart, Record
from harness.model.text import split_numbers
from harness.runner.recording.phase_history import (
    PhaseHistory,
    TimelineEvent,
    list_phase_histories,
    list_timeline_events,
)

_MAX_LANES = 40
_LEADING = (CrashPart.FIRST, CrashPart.LEFT)
# The axis goes on past the test's end, so that the last state of each lane can be read.
_AXIS_MARGIN = 1.15


class Bar(NamedTuple):
    # The position and width are percentages of the axis.
    left: float
    width: float
    label: str
    css_class: str


@dataclass(frozen=True)
class Axis:
    start: float
    seconds: float

    def locate(self, at: float) -> float:
        return round(min(max(100 * (at - self.start) / max(self.seconds, 0.001), 0), 100), 2)

    def make_bar(self, start: float, end: float, label: str, css_class: str) -> Bar:
        return Bar(self.locate(start), round(self.locate(end) - self.locate(start), 2), label, css_class)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        unit, name = 1, "s"
        if self.seconds >= 5 * 3600:
            unit, name = 3600, "h"
        elif self.seconds >= 5 * 60:
            unit, name = 60, "min"
        least = max(self.seconds, 0.5) / unit / 5
        power = 10 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        offsets = [number * step for number in range(5) if number * step * unit < self.seconds * 0.92]
        return [(self.locate(self.start + offset * unit), f"{offset:g} {name}") for offset in offsets]


class Lane(NamedTuple):
    name: str
    bars: list[Bar]
    part: CrashPart | None = None


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    lanes: list[Lane]
    lanes_left_out: int
    # Each action of the test has a position on the axis, and a text.
    actions: list[tuple[float, str]]
    # The events say in words what the lanes show.
    events: list[TimelineEvent]


def make_timeline(record: Record, ended_at: float, *, has_failed: bool = True) -> Timeline | None:
    """Return a lane for the job, and one for each pod that it had, starting with the pod that failed first."""
    if not (times := [each.at for each in record.changes] + [each.at for each in record.actions]):
        return None
    start = min(times)
    axis = Axis(start, max(max(*times, ended_at) - start, 0.1) * _AXIS_MARGIN)
    drawn = sorted(
        (history for history in list_phase_histories(record) if history.kind != "Service"),
        key=lambda history: (history.kind == "Pod", history.part not in _LEADING, split_numbers(history.name)),
    )
    lanes = []
    for history in drawn[:_MAX_LANES]:
        # A pod with no part in the crash ended because a step or the operator ended it.
        is_at_fault = history.kind != "Pod" or history.part in (CrashPart.FIRST, CrashPart.ALSO)
        bars = _make_bars(history, axis, "bad" if has_failed and is_at_fault else "warn")
        lanes.append(Lane(history.name, list(bars), history.part if has_failed else None))
    return Timeline(
        axis=axis,
        lanes=lanes,
        lanes_left_out=len(drawn[_MAX_LANES:]),
        actions=[(axis.locate(action.at), action.text) for action in record.actions],
        events=list_timeline_events(record),
    )


def _make_bars(history: PhaseHistory, axis: Axis, bad_tone: str) -> Iterator[Bar]:
    ends = [*(at for at, _ in history.phases[1:]), axis.start + axis.seconds]
    for (at, phase), end in zip(history.phases, ends, strict=True):
        yield axis.make_bar(at, end, phase.label, bad_tone if phase.tone == "bad" else phase.tone)
