"""Judge whether a user's job really trained: its loss stayed finite, and its ranks reached each other."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.diagnosis.pod_history import get_phase, get_uid
from harness.diagnosis.replica_health import runs_the_probe
from harness.model.failures import Failure
from harness.model.kinds.base import FAILED
from harness.model.objects import Json, list_container_statuses, list_containers
from harness.model.record import ContainerLog, Record
from harness.model.text import pluralise, shorten, split_numbers
from harness.runner.checks.metrics import measure
from harness.runner.checks.progress import Point, Progress, read_progress
from harness.specs.schema.spec import Spec

# A job that has not ended is judged on no fewer losses than this.
_FEWEST_LOSSES = 3
# A job is stopped after this many losses in a row that are not finite, or fewer that span this many steps.
_HOPELESS_LOSSES = 20
_HOPELESS_STEPS = 100


class _TrainingRun(NamedTuple):
    """This is the latest run of a replica that printed a training loss."""

    replica: str
    progress: Progress
    has_finished: bool


def is_judged(spec: Spec) -> bool:
    declared = spec.declared
    is_probe = any(map(runs_the_probe, list_containers(spec.pod_specs)))
    return not (spec.is_bundled or declared.played or is_probe or declared.expect.outcome == FAILED)


def find_health_failures(record: Record, spec: Spec, *, is_early: bool = False) -> list[Failure]:
    """Judge the record. With `is_early`, return only what the job can no longer get past."""
    if not is_judged(spec):
        return []
    trainers = _list_trainers(record, spec)
    bad_loss = _find_bad_loss(trainers, is_early=is_early)
    if bad_loss and not is_early and _is_left_to_a_metric(record, spec):
        bad_loss = None
    found = (bad_loss, _find_lone_ranks(record, trainers))
    return [failure for failure in found if failure and failure.cause not in spec.declared.tolerates]


def list_caveats(record: Record, spec: Spec) -> Iterator[str]:
    if not is_judged(spec) or "ranks-not-joined" in spec.declared.tolerates:
        return
    if not _can_see_connections(record) and _list_unjoined(record, _list_trainers(record, spec)):
        yield "whether its ranks joined was not checked, because this cluster does not show their connections"


def _is_left_to_a_metric(record: Record, spec: Spec) -> bool:
    """Return whether one of the spec's own metrics has no finite value, and so fails the test in its own words."""
    from_logs = [metric for metric in spec.declared.metrics if metric.pattern]
    values = measure(record, from_logs).values
    return any(metric.name not in values for metric in from_logs)


def _list_trainers(record: Record, spec: Spec) -> list[_TrainingRun]:
    pattern = spec.declared.progress or ""
    latest = {}
    for pod in filter(record.is_replica, record.pods):
        main = (get_uid(pod), record.job_kind.get_main_container(pod))
        for log in sorted(
            (log for log in record.logs if (log.pod_uid, log.container) == main), key=lambda log: log.run
        ):
            progress = read_progress(log.text, pattern) if pattern or "loss" in log.text.lower() else Progress()
            if progress.points and not progress.may_be_a_setting:
                latest[log.replica] = _TrainingRun(log.replica, progress, _has_finished(pod, log))
    return sorted(latest.values(), key=lambda trainer: split_numbers(trainer.replica))


def _has_finished(pod: Json, log: ContainerLog) -> bool:
    runs = {status["name"]: status.get("restartCount", 0) for status in list_container_statuses(pod)}
    return get_phase(pod) == "Succeeded" and runs.get(log.container) == log.run


def _find_bad_loss(trainers: Sequence[_TrainingRun], *, is_early: bool) -> Failure | None:
    for trainer in trainers:
        for points in (trainer.progress.points, *trainer.progress.other_ranks):
            *earlier, last = (list(run) for _, run in itertools.groupby(points, lambda each: math.isfinite(each.loss)))
            survived = max((len(run) for run in earlier if not math.isfinite(run[0].loss)), default=0)
            if math.isfinite(last[0].loss) or len(last) <= survived:
                continue
            if is_early:
                is_bad = _is_hopeless(last, survived, is_epoch_mean=trainer.progress.is_epoch_mean)
            else:
                is_bad = trainer.has_finished or len(last) >= _FEWEST_LOSSES
            if is_bad:
                return _describe_bad_loss(trainer, earlier[-1][-1:] if earlier else [], last)
    return None


def _is_hopeless(bad: Sequence[Point], survived: int, *, is_epoch_mean: bool) -> bool:
    # One bad batch spoils a mean over the epoch until that epoch ends.
    if is_epoch_mean and bad[0].epoch is not None and bad[0].epoch == bad[-1].epoch:
        return False
    is_long = len(bad) >= _HOPELESS_LOSSES or bad[-1].step - bad[0].step >= _HOPELESS_STEPS
    return is_long and len(bad) >= max(_FEWEST_LOSSES, 2 * survived)


def _describe_bad_loss(trainer: _TrainingRun, before: Sequence[Point], bad: Sequence[Point]) -> Failure:
    first = bad[0]
    who = trainer.replica if first.rank is None else f"rank {first.rank} in {trainer.replica}"
    where = "" if trainer.progress.is_counted else f" at step {first.step}"
    what = "NaN" if math.isnan(first.loss) else "infinite"
    rest = f"stayed so for {pluralise(len(bad) - 1, 'more value')}" if bad[1:] else "the job ended on it"
    evidence = [f"{trainer.replica}: {shorten(point.line, 300)}" for point in (*before, first, *bad[1:][-1:])]
    if math.isnan(first.loss) and "'grad_norm'" in first.line:
        evidence.append("Hugging Face's Trainer prints 0 for a loss that is not finite.")
    return Failure.of("loss-not-finite", f"the loss of {who} became {what}{where}, and {rest}", evidence)


def _list_started(record: Record) -> list[Json]:
    """Return the replicas' pods whose main container has run."""
    ran = {(log.pod_uid, log.container) for log in record.logs}
    replicas = filter(record.is_replica, record.pods)
    return [pod for pod in replicas if (get_uid(pod), record.job_kind.get_main_container(pod)) in ran]


def _can_see_connections(record: Record) -> bool:
    return all(get_uid(pod) in record.connections for pod in _list_started(record))


def _list_unjoined(record: Record, trainers: Sequence[_TrainingRun]) -> list[_TrainingRun]:
    """Return the ranks that trained beside another, and are not known to have met any replica."""
    kind, started = record.job_kind, _list_started(record)
    replicas = {get_uid(pod): record.get_replica(pod) for pod in record.pods if record.is_replica(pod)}
    joined = set()
    for server, clients in record.connections.items():
        for client in clients:
            if server in replicas and client in replicas:
                joined |= {replicas[server], replicas[client]}
    ranks = {record.get_replica(pod) for pod in started if kind.is_rank(pod)}
    return [
        trainer
        for trainer in trainers
        if trainer.replica in ranks - joined
        and (trainer.has_finished or len(trainer.progress.points) >= _FEWEST_LOSSES)
        and not all(kind.can_do_without(record.job, other, [trainer.replica]) for other in ranks - {trainer.replica})
    ]


def _find_lone_ranks(record: Record, trainers: Sequence[_TrainingRun]) -> Failure | None:
    if not (_can_see_connections(record) and (lone := _list_unjoined(record, trainers))):
        return None
    count = len({record.get_replica(pod) for pod in _list_started(record) if record.job_kind.is_rank(pod)})
    names = shorten(", ".join(trainer.replica for trainer in lone), 200)
    evidence = [f"{trainer.replica}: {shorten(trainer.progress.points[-1].line, 300)}" for trainer in lone[:5]]
    evidence.append("No connection was made to or from another replica, apart from any to a launcher such as torchrun.")
    return Failure.of("ranks-not-joined", f"{count} replicas ran, and {names} trained without the others", evidence)
