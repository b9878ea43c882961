"""Judge `expect.resumes`: after a fault, the job picks up from its last checkpoint with the unbroken run's losses."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from harness.diagnosis import crashes
from harness.diagnosis.pod_history import ContainerExit, find_bad_exits, get_uid, quote_last_lines
from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.kinds.base import SUCCEEDED
from harness.model.record import Record
from harness.model.text import pluralise
from harness.runner.checks.progress import Point, read_progress
from harness.runner.checks.resumption import Resumption, find_fault, read_resumption
from harness.runner.checks.training_logs import find_reporter, get_start, list_training_logs
from harness.specs.schema.spec import TestDocument

# A run may stray this many times as far as unbroken runs were seen to.
SPREAD_FACTOR = 4
# After a restart, sums may be taken in another order.
_ROUNDING = 1e-6
# A job that repeats itself to within this share of its loss is still the same job.
_DRIFT = 0.01
_FEW_LOSSES = 4
_LEAST_SILENCE = 10
_LONGER = "Let the job train for longer, so that it has several checkpoints and many steps after the fault."
_NOT_THE_CHECKPOINT = ("oom-killed", "gpu-out-of-memory", "grpc-port-in-use", "volume-full", "health-check-failed")


class LossComparison(NamedTuple):
    compared: list[Point]
    differing: list[Point]
    # A loss is wrong if it is further off than this, and than its last printed digit.
    tolerance: float


def judge(record: Record, declared: TestDocument) -> Failure | None:
    if not (expected := declared.expect.resumes):
        return None
    if not (run := read_resumption(record, expected, declared.progress or "")):
        return _explain_miss("no step injected a fault")
    return next(_find_failures(run), None)


def find_miss(record: Record, declared: TestDocument) -> Failure | None:
    """Explain a step that waited in vain, if that is because the job was over before its fault."""
    is_missed = declared.expect.resumes and record.outcome == SUCCEEDED and not find_fault(record)
    return _explain_miss("the job had finished before the fault") if is_missed else None


def explain_silence(record: Record, pattern: str, silence: float) -> Failure | None:
    """Explain a job that had been training, and then said nothing for far longer than it ever had."""
    if not (replica := find_reporter(record, pattern)):
        return None
    log = list_training_logs(record, replica, pattern)[-1]
    spoken = [at for at, line in zip(log.times, log.lines, strict=True) if line.strip()]
    longest = max((later - earlier for earlier, later in pairwise(spoken)), default=0)
    if log.progress.is_counted or silence < max(_LEAST_SILENCE, 2 * longest):
        return None
    summary = f"the job fell silent after step {log.progress.last_step}, until its time was up"
    return Failure.of("timed-out", summary)


def _explain_miss(summary: str) -> Failure:
    return Failure.of("fault-never-fired", summary, remedy=_LONGER)


def _find_failures(run: Resumption) -> Iterator[Failure]:
    record = run.record
    submissions = [action.at for action in record.actions if action.verb == "submit"]
    for crash in list_own_crashes(record, run.fault.at):
        has_trained = read_progress(crashes.get_output(record, crash), run.logs[0].pattern if run.logs else "").points
        # A crash at the start may come of the restart itself. In a new job, only the volumes are not as they were.
        is_in_new_job = len(submissions) > 1 and crash.seen_at > submissions[-1]
        if has_trained or (is_in_new_job and run.after):
            yield crashes.explain_exit(record, crash).add_evidence(f"It had resumed, after the test {run.fault.text}.")
        elif is_in_new_job:
            yield _explain_failed_start(run, crash)
    if record.outcome == SUCCEEDED and run.last_step < run.expected.last_step:
        yield _explain_early_end(run)
    if not run.after:
        if record.outcome == SUCCEEDED:
            yield _explain_miss(f"the job trained to its end without a restart, though the test {run.fault.text}")
        summary = f"the job never trained again after the test {run.fault.text}"
        yield Failure.of("progress-lost", summary, quote_last_lines(record))
    yield from _find_lost_progress(run)
    yield from _find_divergence(run)


def list_own_crashes(record: Record, since: float) -> list[ContainerExit]:
    """Return the crashes of the runs that began after that moment, except those that only lost a peer."""
    begun = {(log.pod_uid, log.container, log.run) for log in record.timed_logs if get_start(log) > since}
    stops = [action.at for action in record.actions if action.verb == "recover"]
    submitted_at = max((action.at for action in record.actions if action.verb == "submit"), default=0)
    made_at = {get_uid(change.object): change.at for change in reversed(record.changes)}

    def was_stopped(bad: ContainerExit) -> bool:
        return made_at.get(get_uid(bad.pod), 0) < submitted_at and any(bad.seen_at > stop for stop in stops)

    exits = (bad for bad in find_bad_exits(record) if (get_uid(bad.pod), bad.container, bad.run) in begun)
    own = (bad for bad in exits if record.is_replica(bad.pod) and not was_stopped(bad))
    return [bad for bad in own if not crashes.has_lost_a_peer(record, bad)]


def _explain_failed_start(run: Resumption, crash: ContainerExit) -> Failure:
    failure = crashes.explain_exit(run.record, crash)
    if failure.cause in _NOT_THE_CHECKPOINT or failure.blame is Blame.INFRASTRUCTURE:
        return failure
    summary = f"the job cannot start from what it had saved: {failure.summary}"
    cut = [file for file in run.record.file_writes if file.kind == "checkpoint" and not file.finished_at]
    cut = [file for file in run.record.file_writes if file.was_cut] or cut
    left = [f"The fault left {file.path} half written." for file in cut[-1:]]
    remedy = None if cut else "Correct the code that loads a checkpoint, or save what it needs."
    return Failure.of("checkpoint-unreadable", summary, [*left, *failure.evidence], remedy=remedy)


def _explain_early_end(run: Resumption) -> Failure:
    summary = (
        f"the job is marked Succeeded at step {run.last_step}, and unbroken it went on to {run.expected.last_step}"
    )
    remedy = "Count the steps that are left from the checkpoint's, when the job resumes."
    if run.fault.verb == "evict" and not run.after:
        remedy = "Exit with a code other than 0, such as 143, after SIGTERM. With 0 the job counts as finished."
    elif not run.after:
        remedy = "Do not swallow the error that a lost peer raises. With exit code 0 the job counts as finished."
    return Failure.of("progress-lost", summary, quote_last_lines(run.record), remedy=remedy)


def _find_lost_progress(run: Resumption) -> Iterator[Failure]:
    if not (checkpoint := run.checkpoint):
        return
    first = run.after[0]
    # A save's step is known only from the log around it, so the job must be nearer to the save before it.
    if first.step < checkpoint.step and first.step - 1 < (checkpoint.step + checkpoint.previous_step) / 2:
        is_afresh = first.step <= min(run.expected.losses)
        went = "started again from the beginning" if is_afresh else f"went back to step {first.step}"
        summary = f"the job {went}, though it had saved {checkpoint.save.path} at step {checkpoint.step} or later"
        remedy = None if checkpoint.save.is_lasting else "Save to a claim. This checkpoint went with its pod."
        yield Failure.of("progress-lost", summary, [f"Its first loss after the fault: {first.line}"], remedy=remedy)


def _find_divergence(run: Resumption) -> Iterator[Failure]:
    expected = run.expected
    if not expected.tolerance and (point := _find_change_before_fault(run)):
        summary = f"step {point.step} differs from the unbroken run's even before the fault"
        remedy = "The job or its data has changed since these losses were recorded. Rehearse it again."
        yield Failure.of("expectation-unmet", summary, [_describe(point, expected.losses)], remedy=remedy)
    training = compare(run)
    if not training.compared or run.is_late:
        yield _explain_miss(f"the job resumed at step {run.after[0].step}, and too few losses are left to compare")
    validation = _compare(run.validation, expected.validation, training.tolerance)
    for name, found, losses in (
        ("loss", training, expected.losses),
        ("validation loss", validation, expected.validation),
    ):
        if found.differing:
            first = found.differing[0]
            resumed_from = run.cost.resumed_from if run.cost else 0
            summary = f"it resumed from step {resumed_from}, and its {name} differs from step {first.step} on"
            evidence = [_describe(point, losses) for point in found.differing[:3]]
            evidence.append(f"{len(found.differing)} of {len(found.compared)} differ. {_suggest_state(found, name)}")
            yield Failure.of("resume-diverged", summary, evidence)


def _suggest_state(found: LossComparison, name: str) -> str:
    if name != "loss":
        return "The training losses agree, so look at what only validation uses, such as averaged weights."
    if agreeing := found.compared.index(found.differing[0]):
        return (
            f"It agreed for {pluralise(agreeing, 'value')}, so the weights and the data were restored. "
            "Look at the optimizer, the schedule, the loss scaler and the next epoch's shuffle."
        )
    return (
        "The very first differs: look at the position in the data, the random generators and the weights, "
        "which drift apart if the ranks never average their gradients. "
        "If this loss is a running mean, save that too, or name the step's own loss with --progress."
    )


def _describe(point: Point, losses: Mapping[int, float]) -> str:
    return f"step {point.step}: {point.loss:.9g}, and unbroken {losses[point.step]:.9g}"


def _find_change_before_fault(run: Resumption) -> Point | None:
    losses = run.expected.losses
    scale = max(map(abs, losses.values()))
    return next(iter(_compare_training(run, run.before, _DRIFT * scale).differing), None)


def compare(run: Resumption) -> LossComparison:
    losses = run.expected.losses
    # Until the fault this run was unbroken too, and so shows how far one may stray.
    recent = run.before[len(run.before) // 2 : -1]
    strayed = (abs(point.loss - losses[point.step]) for point in _compare_training(run, recent, 0).differing)
    tolerance = max(run.expected.tolerance, SPREAD_FACTOR * max(filter(math.isfinite, strayed), default=0))
    found = _compare_training(run, run.after, tolerance)
    # A mean over the steps since the last line, or since the epoch began, has fewer of them after a restart.
    first = run.after[0]
    partial = [
        first,
        *takewhile(lambda p: p.is_average and p.epoch == first.epoch and p.epoch is not None, run.after[1:]),
    ]
    last_partial = max(point.step for point in partial)
    if found.compared and found.compared[-1].step <= last_partial:
        last_partial = first.step
    is_explained = all(point.step <= last_partial for point in found.differing)
    if is_explained and any(point.step > last_partial for point in found.compared):
        return found._replace(differing=[])
    return found


def _compare_training(run: Resumption, points: Sequence[Point], tolerance: float) -> LossComparison:
    found = _compare(points, run.expected.losses, tolerance)
    if not (run.logs and run.logs[0].is_bar):
        return found
    # A difference in the job's state lasts, and one in the drawing of a bar does not.
    places = {point: index for index, point in enumerate(found.compared)}
    for index, point in enumerate(found.differing):
        wrong, left = len(found.differing) - index, len(found.compared) - places[point]
        if 2 * wrong > left and (wrong > 1 or len(found.compared) < _FEW_LOSSES):
            return found._replace(differing=found.differing[index:])
    return found._replace(differing=[])


def _compare(points: Sequence[Point], losses: Mapping[int, float], tolerance: float) -> LossComparison:
    def agrees(point: Point) -> bool:
        wanted = losses[point.step]
        return abs(point.loss - wanted) <= tolerance + 1.001 * point.precision + _ROUNDING * abs(wanted)

    compared = [point for point in points if point.step in losses]
    return LossComparison(compared, [point for point in compared if not agrees(point)], tolerance)
