"""Learn from unbroken runs what a resumed one must give, and where its fault should fall."""

import math
import posixpath
import re
import statistics
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pydantic import BaseModel

from harness.diagnosis.pod_history import quote_last_lines
from harness.model.failures import error
from harness.model.kinds.base import SUCCEEDED
from harness.model.record import Record
from harness.model.saves import Save
from harness.model.text import pluralise
from harness.runner.checks.progress import Point
from harness.runner.checks.resuming import SPREAD_FACTOR
from harness.runner.checks.training_logs import TrainingLog, find_reporter, list_training_logs, sort_replicas
from harness.specs.schema.training import Resumes

# A spec that replays a failure lists this many losses at most.
_MOST_LOSSES = 5000
_LONGEST_PAUSE = 10
_FRESH_VOLUMES = "Each run needs empty checkpoints. Leave the claim that holds them to --fit, and give it no folder."


class UnbrokenRun(NamedTuple):
    record: Record
    replica: str
    log: TrainingLog
    saves: list[Save]

    @property
    def losses(self) -> dict[int, float]:
        return _index(self.log.progress.points)

    @property
    def validation(self) -> dict[int, float]:
        return _index(self.log.progress.validation)


class Reference(BaseModel, frozen=True):
    """The unbroken case hands this to the others."""

    expected: Resumes
    has_ended: bool
    # This replica has rank 0.
    leader: str
    # This one has the last rank.
    follower: str
    # A fault comes after this many saves.
    saves: int
    # This many seconds after one save, the job is well short of the next.
    pause: float
    makes_folders: bool
    # This matches the largest file of a save that has several.
    largest_file: str | None
    # This is how long the job takes to log its first loss, or to get from one save to the next, if that is longer.
    slowest_seconds: float


def read_run(record: Record, pattern: str) -> UnbrokenRun:
    """Raise, saying what is needed, if the run shows no steps or no checkpoints."""
    if not (replica := find_reporter(record, pattern)):
        summary = f"no line of the job's logs matches {pattern}" if pattern else "the job's logs show no loss"
        raise error("no-progress-found", summary, quote_last_lines(record))
    log = list_training_logs(record, replica, pattern)[0]
    if log.progress.is_counted:
        raise error("no-progress-found", "the job logs losses, but not their steps", [log.progress.points[0].line])
    if len(_index(log.progress.points)) < 2:
        raise error("no-progress-found", "the job logged only one loss, and none would follow a fault")
    saves = [save for save in record.saves if save.finished_at]
    if len(saves) < 2:
        summary = f"the job saved {pluralise(len(saves), 'checkpoint')}, and a rehearsal needs at least 2"
        raise error("no-checkpoint-found", summary, filter(None, [record.saves_gap, *(save.path for save in saves)]))
    if shared := next((file for save in saves for file in save.files if file.place == "host"), None):
        raise error(
            "bad-usage", f"the job saves {shared.path} to a folder that every run shares", remedy=_FRESH_VOLUMES
        )
    return UnbrokenRun(record, replica, log, saves)


def measure_spread(runs: Sequence[UnbrokenRun]) -> float:
    """Return the most that the runs' losses differ at one step. The first few, before any fault, do not count."""
    columns = _align([run.losses for run in runs])
    if not columns:
        raise error("no-progress-found", "two unbroken runs logged no step in common", remedy=_FRESH_VOLUMES)
    later = list(columns.values())[len(columns) // 5 :]
    if runs[0].log.is_bar and _is_mostly_same(later) and _is_mostly_same(later[len(later) // 2 :]):
        return 0
    return max(max(values) - min(values) for values in (*later, *_align([run.validation for run in runs]).values()))


def _is_mostly_same(columns: Sequence[list[float]]) -> bool:
    return 3 * sum(min(values) == max(values) for values in columns) > 2 * len(columns)


def make_reference(runs: Sequence[UnbrokenRun]) -> Reference:
    first = runs[0]
    losses = dict(list(_align([run.losses for run in runs]).items())[:_MOST_LOSSES])
    if not (spread := measure_spread(runs)):
        # A progress bar shows other steps each time, and any run's value will do if no other contradicts it.
        series, last = [run.losses for run in runs], max(losses)
        steps = sorted(step for step in set().union(*series) if step <= last)[:_MOST_LOSSES]
        seen = {step: [each[step] for each in series if step in each] for step in steps}
        losses = {step: values for step, values in seen.items() if min(values) == max(values)} or seen
    validation = _align([run.validation for run in runs])
    expected = Resumes(
        replica=first.replica,
        losses={step: statistics.median_low(values) for step, values in losses.items()},
        validation={step: statistics.median_low(values) for step, values in validation.items() if step <= max(losses)},
        tolerance=float(f"{SPREAD_FACTOR * spread:.3g}"),
    )
    gaps = [later.began_at - (earlier.finished_at or 0) for earlier, later in pairwise(first.saves)]
    starting = (first.log.find_time_of(min(losses)) or 0) - (first.record.submitted_at or 0)
    record = first.record
    ranked = {record.get_replica(pod) for pod in record.pods if record.is_replica(pod)}
    supporting = record.job_kind.fit_fields.supporting_roles
    replicas = sort_replicas([name for name in ranked if not name.startswith(tuple(supporting))] or ranked)
    return Reference(
        expected=expected,
        has_ended=all(run.record.outcome == SUCCEEDED for run in runs),
        leader=replicas[0],
        follower=replicas[-1],
        saves=_count_saves_before_fault(first),
        pause=round(min(max(0.4 * statistics.median_low(gaps), 0.001), _LONGEST_PAUSE), 3),
        makes_folders=not _list_folders(first.saves[1]) <= _list_folders(first.saves[0]),
        largest_file=_match_largest_file(first.saves[1]),
        slowest_seconds=round(max(starting, *gaps), 1),
    )


def _count_saves_before_fault(run: UnbrokenRun) -> int:
    """Leave two saves behind if there are enough, to show a job that loads the older, and two losses before those."""
    most = max(len(run.saves) // 2, 1)
    counts = range(2, most + 1)
    logged = (count for count in counts if len(run.log.read_until(run.saves[count - 1].began_at).points) > 1)
    return next(logged, min(2, most))


def _list_folders(save: Save) -> set[str]:
    return {posixpath.dirname(file.path) for file in save.files}


def _match_largest_file(save: Save) -> str | None:
    if len(save.files) < 2:
        return None
    name = posixpath.basename(max(save.files, key=lambda file: file.size).path)
    return re.sub(r"[\d\[\]?]+", "*", name)


def _index(points: Iterable[Point]) -> dict[int, float]:
    return {point.step: point.loss for point in points if math.isfinite(point.loss)}


def _align(series: Sequence[dict[int, float]]) -> dict[int, list[float]]:
    """Return every run's value for each step that they all have."""
    return {step: [each[step] for each in series] for step in sorted(set(series[0]).intersection(*series))}
