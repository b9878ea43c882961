"""Take a test's metrics from its record, and judge them against their limits and their medians."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

from harness.diagnosis.pod_history import get_uid, is_terminating, list_ended_runs, list_pod_states
from harness.model import pods
from harness.model.failures import Failure, HarnessError, error
from harness.model.kinds.base import SUCCEEDED
from harness.model.logs import GAP_MARK
from harness.model.metrics import (
    END,
    FIRST_POD,
    PEAK_GPU_MEMORY,
    PEAKS,
    RUNNING,
    TIMINGS,
    describe_change,
    format_number,
)
from harness.model.objects import Json, dig
from harness.model.record import Change, ContainerLog, Record
from harness.model.text import get_last_lines, pluralise, shorten
from harness.runner.checks.log_numbers import Reading, read_every_number, read_last_number
from harness.runner.checks.log_search import render_as_displayed
from harness.specs.schema.metrics import Metric

CAUSE = "metric-out-of-range"
_NO_VALUE_REMEDY = "Compare the metric's pattern with the replica's log."


class Measurement(NamedTuple):
    # These are finite. A metric that has no such value has a failure.
    values: dict[str, float]
    failure: Failure | None


class Baseline(NamedTuple):
    median: float
    builds: int
    # This names the one commit that gave the value, if no history did.
    at: str = ""


def measure(record: Record, metrics: Sequence[Metric]) -> Measurement:
    timings = _measure_timings(record) | record.measurements
    peaks = {name: peak for name in PEAKS if (peak := _find_peak(name, record))}
    values = {}
    failures = []
    for metric in metrics:
        try:
            if metric.pattern:
                value, evidence = _read_value(metric, record)
            elif metric.name in PEAKS:
                value, evidence = peaks.get(metric.name) or _refuse_peak(metric.name, record)
            else:
                value, evidence = _get_timing(metric, timings)
        except HarnessError as problem:
            failures.append(problem.failure)
            continue
        values[metric.name] = value
        if excess := _describe_excess(metric, value):
            failures.append(Failure.of(CAUSE, f"{metric.name} {excess}", evidence))
        elif metric.every_line and (earlier := _judge_every_line(metric, record)):
            failures.append(earlier)
    declared = {metric.name for metric in metrics}
    others = {name: value for name, (value, _) in peaks.items() if name not in declared}
    return Measurement(values | timings | others, combine(failures))


def _describe_excess(metric: Metric, value: float) -> str:
    if metric.min is not None and value < metric.min:
        return f"is {value:.12g}, below its min of {metric.min:.12g}"
    if metric.max is not None and value > metric.max:
        return f"is {value:.12g}, above its max of {metric.max:.12g}"
    return ""


def _judge_every_line(metric: Metric, record: Record) -> Failure | None:
    assert metric.pattern
    logs = [log for log in record.logs if log.replica == metric.replica]
    for log in logs:
        head, is_cut, tail = log.text.partition(GAP_MARK)
        # The lines on both sides of a cut are not whole.
        lines = [*_split_lines(head)[:-1], *_split_lines(tail)[1:]] if is_cut else _split_lines(head)
        try:
            readings = read_every_number(metric.pattern, lines)
        except HarnessError as problem:
            return problem.failure
        for reading in readings:
            if wrong := reading.problem if reading.value is None else _describe_excess(metric, reading.value):
                evidence = [f"{metric.replica}: {shorten(reading.line, 1000)}"]
                return Failure.of(CAUSE, f"in an earlier line, {metric.name} {wrong}", evidence, remedy=reading.remedy)
    if cut := next((log for log in logs if log.gap or GAP_MARK in log.text), None):
        summary = f"not every line of {metric.name} can be judged, because {cut.file} is not whole"
        return Failure.of("record-incomplete", summary, remedy="Keep the log under 1 MiB, or drop every_line.")
    return None


def _split_lines(text: str) -> list[str]:
    # A progress bar may go back with backspaces, and print its line again.
    return re.split("\n|\b+", render_as_displayed(text))


def is_awaited(record: Record, metrics: Sequence[Metric]) -> bool:
    """Say whether the job has succeeded while a replica that gives a value is still at work."""
    if record.outcome != SUCCEEDED:
        return False
    replicas = {metric.replica for metric in metrics}
    return any(
        record.is_replica(pod) and record.get_replica(pod) in replicas and not is_terminating(pod)
        for pod in record.pods
        if dig(pod, "status", "phase") == "Running"
    )


def compare(
    metrics: Iterable[Metric], values: Mapping[str, float], baselines: Mapping[str, Baseline]
) -> Failure | None:
    """Return a failure if any value has moved further from its median than its metric allows."""
    remedy = "Find what changed since the test last passed. If the new level is right, see docs/own-job.md."
    failures = []
    for metric in (metric for metric in metrics if metric.name in baselines and metric.name in values):
        value = values[metric.name]
        median, builds, at = baselines[metric.name]
        field, allowed = ("max_drop", metric.max_drop) if value < median else ("max_rise", metric.max_rise)
        change = abs(value - median)
        if allowed is not None and change > allowed * abs(median) and not math.isclose(change, allowed * abs(median)):
            before = f"the median of {format_number(median)} in {pluralise(builds, 'earlier build')}"
            if at:
                before = f"its {format_number(median)} at {at}"
            summary = (
                f"{metric.name} is {format_number(value)}, which is {describe_change(value, median)} {before}; "
                f"its {field} allows {100 * allowed:g}%"
            )
            failures.append(Failure.of(CAUSE, summary, remedy=remedy))
    return combine(failures)


def combine(failures: Iterable[Failure | None]) -> Failure | None:
    """Return one failure whose summary names every metric that failed."""
    if not (found := [failure for failure in failures if failure]):
        return None
    summary = "; ".join(failure.summary for failure in found)
    evidence = dict.fromkeys(line for failure in found for line in failure.evidence)
    remedy = " ".join(dict.fromkeys(failure.remedy for failure in found))
    return found[0].model_copy(update={"summary": summary, "evidence": tuple(evidence), "remedy": remedy})


def _measure_timings(record: Record) -> dict[str, float]:
    """Return the seconds from the job's submission until the harness saw each stage that the job reached."""
    if not (record.job and record.submitted_at):
        return {}
    timings: dict[str, float] = {}
    for change in record.changes:
        for name in _list_stages_reached(change, record):
            timings.setdefault(name, round(max(change.at - record.submitted_at, 0), 3))
    return timings


def _list_stages_reached(change: Change, record: Record) -> Iterator[str]:
    kind = change.object.get("kind")
    if kind == "Pod" and record.is_replica(change.object):
        yield FIRST_POD
        if _has_started(change.object):
            yield RUNNING
    elif kind == record.job_kind.name and record.job_kind.find_final_condition(change.object):
        yield END


def _has_started(pod: Json) -> bool:
    # A short program can be over before any status has shown it running.
    states = (status.get("state") or {} for status in dig(pod, "status", "containerStatuses", default=[]))
    return any("running" in state or "terminated" in state for state in states)


def _list_unmeasured(name: str, record: Record) -> list[str]:
    """Return the replicas that ran, and whose peak is not known. One that never used its GPU had none of its memory."""
    ran = [pod for pod in record.pods if record.is_replica(pod) and _has_started(pod)]
    if name == PEAK_GPU_MEMORY:
        ran = [pod for pod in ran if pods.asks_for_gpu(pod) and record.gpu_use.get(get_uid(pod)) is not False]
    return sorted({record.get_replica(pod) for pod in ran if get_uid(pod) not in record.peaks.get(name, {})})


def _find_peak(name: str, record: Record) -> tuple[float, list[str]] | None:
    """Return the highest of the replicas' peaks, and a line for each of the highest."""
    sizes = record.peaks.get(name, {})
    found = sorted((sizes[get_uid(pod)], record.get_replica(pod)) for pod in record.pods if get_uid(pod) in sizes)
    if not found or _list_unmeasured(name, record):
        return None
    return float(found[-1][0]), [f"{replica} had {size} MiB" for size, replica in reversed(found[-10:])]


def _refuse_peak(name: str, record: Record) -> NoReturn:
    unmeasured = _list_unmeasured(name, record)
    reason = f"it was not measured for {shorten(', '.join(unmeasured), 200)}" if unmeasured else "no replica had any"
    remedy = "Only the embedded cluster measures it, and not in a program that ends at once. Elsewhere, print it."
    raise error(CAUSE, f"{name} has no value, because {reason}", remedy=remedy)


def _get_timing(metric: Metric, timings: Mapping[str, float]) -> tuple[float, list[str]]:
    if metric.name not in timings:
        reason = "the job never got that far" if metric.name in TIMINGS else "no flood measured it"
        summary = f"{metric.name} has no value, because {reason}"
        raise error(CAUSE, summary, remedy="Read the test's timeline, or remove the metric.")
    return timings[metric.name], []


def _read_value(metric: Metric, record: Record) -> tuple[float, list[str]]:
    """Return the metric's value, and the line that has it."""
    logs = [log for log in record.logs if log.replica == metric.replica]
    main = {get_uid(pod): record.job_kind.get_main_container(pod) for pod in record.pods}
    # Which of a pod's containers starts last is chance.
    logs.sort(key=lambda log: log.container == main.get(log.pod_uid))
    for log in reversed(logs):
        if reading := _search(metric, log):
            break
    else:
        reason = (
            f"no line of {metric.replica}'s log matches {metric.pattern}" if logs else f"{metric.replica} never ran"
        )
        last_lines = get_last_lines(logs[-1].text, 5) if logs else []
        raise error(CAUSE, f"{metric.name} has no value: {reason}", last_lines, remedy=_NO_VALUE_REMEDY)
    evidence = [f"{metric.replica}: {shorten(reading.line, 1000)}"]
    if reading.value is None:
        raise error(CAUSE, f"{metric.name} {reading.problem}", evidence, remedy=reading.remedy)
    if how := _explain_bad_end(record, log):
        summary = f"{metric.name} has no final value: the run of {metric.replica} that printed it {how}"
        remedy = "Take the value from the replica whose end is the job's, and print it in the run that succeeds."
        raise error(CAUSE, summary, evidence, remedy=remedy)
    return reading.value, evidence


def _explain_bad_end(record: Record, log: ContainerLog) -> str:
    """Say how the run that wrote this log ended, unless it ended well."""
    states = [change.object for change in list_pod_states(record) if get_uid(change.object) == log.pod_uid]
    for pod in states:
        for container, run, state in list_ended_runs(pod):
            if (container, run) != (log.container, log.run):
                continue
            # A program may answer SIGTERM with 0, however far it had got.
            if is_terminating(pod):
                return "was stopped before it had finished"
            if not state.get("exitCode") or _is_sidecar_of_a_success(states[-1], log):
                return ""
            return f"exited with code {state['exitCode']}"
    return "had not finished when the test ended"


def _is_sidecar_of_a_success(pod: Json, log: ContainerLog) -> bool:
    # The kubelet kills a sidecar once the pod's work is done, so its exit code says nothing.
    statuses = dig(pod, "status", "initContainerStatuses", default=[])
    is_last_run = any((each["name"], each.get("restartCount", 0)) == (log.container, log.run) for each in statuses)
    return is_last_run and dig(pod, "status", "phase") == "Succeeded"


def _search(metric: Metric, log: ContainerLog) -> Reading | None:
    """Search one log. An earlier line must not stand in for a later one that was not seen."""
    assert metric.pattern
    if log.gap and not log.has_end:
        raise error("record-incomplete", f"{metric.name} cannot be judged, because {log.file} is not whole: {log.gap}")
    _, is_cut, text = log.text.rpartition(GAP_MARK)
    lines = _split_lines(text)
    # The first line after a cut is only the end of one.
    found = read_last_number(metric.pattern, lines[1:] if is_cut else lines)
    if is_cut and not found:
        summary = f"{metric.name} cannot be judged: it is not in the end of {log.file}, whose middle was not kept"
        raise error("record-incomplete", summary, remedy="Print the value within the last 500 kB of the log.")
    return found
