"""Read how far a job had trained at any moment, from logs whose lines have times."""

import bisect
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from harness.diagnosis.pod_history import parse_timestamp
from harness.model.record import ContainerLog, Record
from harness.runner.checks.progress import Progress, read_progress
from harness.runner.checks.progress_lines import Style

_STAMPED = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)) (.*)", re.DOTALL)
# Rank 0 is in one of these, if the job has it.
_LEADERS = ("master", "chief", "launcher")


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """This is the log of one run of a container."""

    times: list[float]
    lines: list[str]
    pattern: str
    like: Progress | None

    @functools.cached_property
    def progress(self) -> Progress:
        return self._read(len(self.lines))

    @property
    def is_bar(self) -> bool:
        """A bar is drawn by the clock, and so now and then shows a step with the loss of the one before."""
        return self.progress.series is not None and self.progress.series.style in (Style.TQDM, Style.RICH, Style.KERAS)

    def read_until(self, moment: float) -> Progress:
        """Return the losses logged by then. A later line may be the one that tells their steps."""
        part, whole = self._read(bisect.bisect_right(self.times, moment)), self.progress
        return Progress(whole.points[: len(part.points)], whole.validation[: len(part.validation)])

    def find_time_of(self, step: int, since: float = 0) -> float | None:
        """Return when, after `since`, the log first showed this step or a later one."""

        def has_reached(moment: float) -> bool:
            points = self.read_until(moment).points
            return bool(points) and points[-1].step >= step

        index = bisect.bisect_left(self.times, True, bisect.bisect_left(self.times, since), key=has_reached)
        return self.times[index] if index < len(self.times) else None

    def _read(self, count: int) -> Progress:
        return read_progress("".join(self.lines[:count]), self.pattern, self.like)


# A wait asks for the same logs several times a second.
@functools.lru_cache(maxsize=16)
def _parse(text: str, pattern: str, first: TrainingLog | None) -> TrainingLog:
    times, lines = [0.0], [""]
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        stamped = _STAMPED.match(line)
        times.append(max(times[-1], parse_timestamp(stamped[1]) if stamped else 0))
        lines.append(stamped[2] if stamped else line)
    return TrainingLog(times[1:], lines[1:], pattern, first.progress if first else None)


def list_training_logs(record: Record, replica: str, pattern: str) -> list[TrainingLog]:
    """Return the runs of a replica that logged losses, in order."""
    found: list[TrainingLog] = []
    for log in (log for log in _list_main_logs(record) if log.replica == replica):
        parsed = _parse(log.text, pattern, found[0] if found else None)
        if parsed.progress.points:
            found.append(parsed)
    return found


def find_reporter(record: Record, pattern: str) -> str | None:
    """Return the first replica that logs losses. Each rank may have its own, so runs are compared on the same one."""
    ordered = sort_replicas({log.replica for log in _list_main_logs(record)})
    return next((replica for replica in ordered if list_training_logs(record, replica, pattern)), None)


def sort_replicas(replicas: Iterable[str]) -> list[str]:
    return sorted(replicas, key=lambda name: (not name.startswith(_LEADERS), name.startswith("eval"), name))


def get_step_at(logs: list[TrainingLog], moment: float) -> int:
    """Return the last step that had been logged by then. The job may have been further, but not less far."""
    begun = [log for log in logs if log.times[0] <= moment]
    points = next((found for log in reversed(begun) if (found := log.read_until(moment).points)), ())
    return points[-1].step if points else 0


def get_start(log: ContainerLog) -> float:
    """Return the time of the first line, which is 0 if there is none."""
    stamped = _STAMPED.match(log.text[:50])
    return parse_timestamp(stamped[1]) if stamped else 0


def _list_main_logs(record: Record) -> list[ContainerLog]:
    pods = (pod for pod in record.pods if record.is_replica(pod))
    main = {(pod["metadata"]["uid"], record.job_kind.get_main_container(pod)) for pod in pods}
    return [log for log in record.timed_logs if (log.pod_uid, log.container) in main]
