"""Why a job failed, or never finished."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.diagnosis.obstacles import obstacle
from harness.model import tfjob
from harness.model.failures import Failure
from harness.model.objects import Json, condition, container_statuses, dig, name_of
from harness.model.record import Record
from harness.model.text import last_lines

_LOG_LINES = 40
_NO_GPU = re.compile(r"sees no GPU|fell back to the CPU|failed call to cuInit|Could not find cuda drivers")


class _Exit(NamedTuple):
    finished_at: str
    pod: Json
    container: str
    state: Json


def _bad_exits(record: Record) -> Iterator[_Exit]:
    for pod in record.pods:
        for status in container_statuses(pod):
            ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
            if ended and ended.get("exitCode"):
                yield _Exit(ended.get("finishedAt") or "", pod, status["name"], ended)


def _log_of(record: Record, pod: Json, container: str) -> str:
    return "".join(
        log.text for log in record.logs if (log.pod_uid, log.container) == (pod["metadata"]["uid"], container)
    )


def first_crash(record: Record) -> Failure | None:
    """The earliest, because peers go on to fail from losing it."""
    first = min(_bad_exits(record), key=lambda bad: bad.finished_at, default=None)
    if not first:
        return None
    log = _log_of(record, first.pod, first.container)
    said = last_lines(log, _LOG_LINES) or last_lines(first.state.get("message", ""), _LOG_LINES)
    who = tfjob.replica_of(first.pod) + ("" if first.container == tfjob.CONTAINER else f" ({first.container})")
    summary = f"{who} exited with code {first.state['exitCode']}" + (f": {said[-1]}" if said else "")
    # TensorFlow prints the same notices in every CPU job, where they mean nothing.
    no_gpu = tfjob.asks_for_gpu(first.pod) and _NO_GPU.search(log)
    return Failure.of("gpu-unusable" if no_gpu else "undetermined", summary, said)


def known_cause(record: Record) -> Failure | None:
    """A cause that the record proves, as opposed to a symptom."""
    crash = first_crash(record)
    return crash if crash and crash.cause != "undetermined" else obstacle(record)


def why_failed(record: Record) -> Failure:
    said = dig(condition(record.job, tfjob.FAILED), "message", default="")
    return first_crash(record) or obstacle(record) or Failure.of("undetermined", f"the job failed: {said}")


def why_unfinished(record: Record, seconds: float) -> Failure:
    if found := obstacle(record):
        return found
    for pod in record.pods:
        if unscheduled := condition(pod, "PodScheduled", "False"):
            summary = f"{name_of(pod)} found no node in {seconds:.0f} s"
            return Failure.of("unschedulable", summary, [unscheduled.get("message", "")])
    if not record.pods and not dig(record.job, "status"):
        return Failure.of("operator-misbehaved", f"the operator did nothing with the job in {seconds:.0f} s")
    if crash := first_crash(record):
        return crash.model_copy(update={"summary": f"{crash.summary}; the job did not finish in {seconds:.0f} s"})
    states = [
        f"{tfjob.replica_of(pod)} is {dig(pod, 'status', 'phase')}, and last said: "
        + "".join(last_lines(_log_of(record, pod, tfjob.CONTAINER), 1) or ["nothing"])
        for pod in record.pods
    ]
    return Failure.of("timed-out", f"the job did not finish in {seconds:.0f} s", states)
