"""Split what a job logged into what came before a fault and after it, and work out what the fault cost."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from harness.model.record import Action, Record
from harness.model.saves import Save
from harness.runner.checks.progress import Point
from harness.runner.checks.training_logs import TrainingLog, get_step_at, list_training_logs
from harness.specs.schema.training import Resumes

_FAULTS = ("evict", "signal", "node", "delete")
# A program may take this long, after the last byte of a save, to rename it or to point to it.
_COMMIT_SECONDS = 0.25


class Checkpoint(NamedTuple):
    save: Save
    # These are the last steps logged before it, and before the one like it that it followed.
    step: int
    previous_step: int


class Cost(NamedTuple):
    resumed_from: int
    steps: int
    # This lasts from the fault until the job was further than it had been. It is None if that was not seen.
    seconds: float | None


@dataclass(frozen=True)
class Resumption:
    record: Record
    expected: Resumes
    fault: Action
    logs: list[TrainingLog]
    # These are the losses of the program that met the fault, and of those that took its place.
    before: list[Point]
    after: list[Point]
    validation: list[Point]
    # This is when the first of those began to log.
    resumed_at: float

    @property
    def reached(self) -> int:
        return self.before[-1].step if self.before else 0

    @property
    def last_step(self) -> int:
        return (self.logs[-1].progress.last_step or 0) if self.logs else 0

    @property
    def is_complete(self) -> bool:
        has_steps = bool(self.after) and not self.logs[-1].progress.is_counted
        return has_steps and self.after[-1].step >= self.expected.last_step

    @property
    def is_late(self) -> bool:
        """Return whether the job was so far on that the unbroken run has too little left to compare."""
        left = sum(step >= self.after[0].step for step in self.expected.losses) if self.after else 0
        return 4 * left < len(self.expected.losses) < 4 * len(self.before) and not self.record.outcome

    @cached_property
    def whole_saves(self) -> list[Save]:
        """Return the saves that the job had certainly completed. A kill between two files leaves no mark on one."""
        saves = [save for save in self.record.saves if save.began_at < self.resumed_at]
        if not saves:
            return []
        last, usual = saves[-1], saves[-2:][0]
        ended_at = last.finished_at or 0
        has_trained_on = self.reached > get_step_at(self.logs, ended_at) + 1
        had_time = has_trained_on or self.fault.verb == "evict" or ended_at < self.fault.at - _COMMIT_SECONDS
        return [
            save for save in saves if save.finished_at and (save is not last or (is_like(last, usual) and had_time))
        ]

    @cached_property
    def checkpoint(self) -> Checkpoint | None:
        """Return the oldest checkpoint that the job may rightly resume from."""
        saves = self.whole_saves
        series: defaultdict[str, list[Save]] = defaultdict(list)
        for save in saves:
            for name in {re.sub(r"\d+", "0", file.path) for file in save.files}:
                series[name].append(save)
        if saves and self.fault.verb == "evict" and saves[-1].began_at > self.fault.at:
            chosen = saves
        else:
            # A job that keeps both its best and its latest model may load either.
            repeated = [each for each in series.values() if len(each) > 1] or list(series.values())
            chosen = min(repeated, key=lambda each: each[-1].began_at, default=[])
        if not chosen:
            return None
        step = get_step_at(self.logs, chosen[-1].began_at)
        if not step and len(chosen) > 1:
            # A progress bar reaches the log only with its line's end, and so says nothing of when a step was taken.
            return Checkpoint(chosen[-1], self.reached // 2, 0)
        return Checkpoint(chosen[-1], step, get_step_at(self.logs, chosen[-2].began_at) if len(chosen) > 1 else 0)

    @cached_property
    def cost(self) -> Cost | None:
        if not self.after:
            return None
        first = self.after[0].step
        # A job that logs every few steps resumed somewhere between this loss and the one before it.
        earliest = max((step for step in self.expected.losses if step < first), default=0)
        saved = get_step_at(self.logs, self.whole_saves[-1].began_at) if self.whole_saves else 0
        resumed_from = saved if earliest <= saved < first else earliest
        regained_at = self.logs[-1].find_time_of(max(self.reached + 1, first), self.resumed_at)
        return Cost(resumed_from, max(self.reached - resumed_from, 0), regained_at and regained_at - self.fault.at)


def is_like(save: Save, usual: Save) -> bool:
    """Return whether a save has got as far as an earlier one did."""
    return len(save.files) >= len(usual.files) and save.is_atomic >= usual.is_atomic


def find_fault(record: Record) -> Action | None:
    return next((action for action in record.actions if action.verb in _FAULTS and action.target), None)


def read_resumption(record: Record, expected: Resumes, pattern: str) -> Resumption | None:
    if not (fault := find_fault(record)):
        return None
    logs = list_training_logs(record, expected.replica, pattern)
    earlier = [log for log in logs if log.times[0] <= fault.at]
    later = logs[len(earlier) :]
    before = [point for log in earlier for point in log.progress.points]
    after = [point for log in later for point in log.progress.points]
    validation = [point for log in later for point in log.progress.validation]
    resumed_at = later[0].times[0] if later else float("inf")
    if earlier and (count := _count_restarted(earlier[-1], fault, is_last=not later)):
        before, after = before[:-count], before[-count:] + after
        seen = len(earlier[-1].read_until(fault.at).validation)
        validation = [*earlier[-1].progress.validation[seen:], *validation]
        resumed_at = fault.at + _COMMIT_SECONDS
    return Resumption(record, expected, fault, logs, before, after, validation, resumed_at)


def _count_restarted(log: TrainingLog, fault: Action, *, is_last: bool) -> int:
    """Count the losses from after a launcher started its ranks again, which it does inside the same container."""
    points = log.progress.points
    seen = len(log.read_until(fault.at).points)
    for index, (earlier, later) in enumerate(pairwise(points), 1):
        if index >= seen and later.step <= earlier.step:
            return len(points) - index
    # If no step was lost, none is logged twice.
    return len(points) - len(log.read_until(fault.at + 1).points) if is_last and fault.verb == "signal" else 0
