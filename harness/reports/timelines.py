"""From a test's record to lanes of bars: one for the job, and one for each pod that it had."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.model import tfjob
from harness.model.objects import Json, condition, container_statuses, dig, name_of
from harness.model.record import Change, Record

_MOST_LANES = 40
# So that the last state of each lane has room to be read.
_ROOM_AT_END = 1.15
_JOB_TONES = {"Failed": "bad", "Succeeded": "good", "Suspended": "idle", "Restarting": "warn", "Running": "busy"}
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


class Phase(NamedTuple):
    label: str
    # A class of the style sheet.
    tone: str


_DELETED = Phase("deleted", "gone")


class Bar(NamedTuple):
    # In percent of the axis.
    left: float
    width: float
    label: str
    tone: str


@dataclass(frozen=True)
class Axis:
    start: float
    seconds: float

    def position(self, at: float) -> float:
        return round(min(max(100 * (at - self.start) / max(self.seconds, 0.001), 0), 100), 2)

    def bar(self, start: float, end: float, label: str, tone: str) -> Bar:
        return Bar(self.position(start), round(self.position(end) - self.position(start), 2), label, tone)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        unit, name = (1, "s") if self.seconds < 300 else (60, "min") if self.seconds < 18000 else (3600, "h")
        least = max(self.seconds, 0.5) / unit / 5
        power = 10 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        offsets = [number * step for number in range(5) if number * step * unit < self.seconds * 0.92]
        return [(self.position(self.start + offset * unit), f"{offset:g} {name}") for offset in offsets]


class Lane(NamedTuple):
    name: str
    bars: list[Bar]


class Moment(NamedTuple):
    seconds: float
    subject: str
    text: str


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    lanes: list[Lane]
    lanes_left_out: int
    # What the test did: its position on the axis, and its text.
    actions: list[tuple[float, str]]
    # All of it in words.
    moments: list[Moment]


@dataclass
class _Life:
    name: str
    kind: str
    phases: list[tuple[float, Phase]] = field(default_factory=list)


def of(record: Record, ended_at: float) -> Timeline | None:
    if not (times := [each.at for each in record.changes] + [each.at for each in record.actions]):
        return None
    start = min(times)
    axis = Axis(start, max(max(*times, ended_at) - start, 0.1) * _ROOM_AT_END)
    lives = _lives(record)
    drawn = sorted((life for life in lives if life.kind != "Service"), key=lambda life: (life.kind == "Pod", life.name))
    moments = [
        *(Moment(at - start, life.name, phase.label) for life in lives for at, phase in life.phases),
        *(Moment(action.at - start, "the test", action.text) for action in record.actions),
    ]
    return Timeline(
        axis=axis,
        lanes=[Lane(life.name, list(_bars(life, axis))) for life in drawn[:_MOST_LANES]],
        lanes_left_out=len(drawn[_MOST_LANES:]),
        actions=[(axis.position(action.at), action.text) for action in record.actions],
        moments=sorted(moments, key=lambda moment: moment.seconds),
    )


def _lives(record: Record) -> list[_Life]:
    lives: dict[str, _Life] = {}
    for change in record.changes:
        kind, uid = change.object.get("kind", ""), dig(change.object, "metadata", "uid", default="")
        life = lives.setdefault(uid, _Life(_name(kind, change.object), kind))
        phase = _phase(kind, change)
        if not life.phases or life.phases[-1][1] != phase:
            life.phases.append((change.at, phase))
    return list(lives.values())


def _bars(life: _Life, axis: Axis) -> Iterator[Bar]:
    ends = [*(at for at, _ in life.phases[1:]), axis.start + axis.seconds]
    for (at, phase), end in zip(life.phases, ends, strict=True):
        yield axis.bar(at, end, *phase)


def _name(kind: str, obj: Json) -> str:
    if kind == "Pod":
        return tfjob.replica_of(obj)
    return f"service {name_of(obj)}" if kind == "Service" else kind


def _phase(kind: str, change: Change) -> Phase:
    if change.deleted:
        return _DELETED
    if kind == "Pod":
        return _pod_phase(change.object)
    if kind == "Service":
        return Phase("created", "idle")
    held = (Phase(name, tone) for name, tone in _JOB_TONES.items() if condition(change.object, name))
    return next(held, Phase("Created" if condition(change.object, "Created") else "submitted", "idle"))


def _pod_phase(pod: Json) -> Phase:
    statuses = container_statuses(pod)
    waits = [reason for status in statuses if (reason := dig(status, "state", "waiting", "reason"))]
    ends = [end for status in statuses if (end := dig(status, "state", "terminated"))]
    phase = dig(pod, "status", "phase", default="Pending")
    if failed := next((end for end in ends if end.get("exitCode")), None):
        return Phase("OOMKilled" if failed.get("reason") == "OOMKilled" else f"exit {failed['exitCode']}", "bad")
    if phase == "Failed":
        return Phase(dig(pod, "status", "reason", default=phase), "bad")
    if phase == "Succeeded" or (ends and len(ends) == len(statuses)):
        return Phase("exit 0", "good")
    if dig(pod, "metadata", "deletionTimestamp"):
        return Phase("Terminating", "warn")
    if trouble := next((reason for reason in waits if reason not in _ORDINARY_WAITS), None):
        return Phase(trouble, "warn")
    if condition(pod, "PodScheduled", "False"):
        return Phase("Unschedulable", "warn")
    if phase == "Running":
        restarts = sum(status.get("restartCount", 0) for status in statuses)
        return Phase(f"Running, restart {restarts}" if restarts else "Running", "busy")
    return Phase("Pending", "idle")
