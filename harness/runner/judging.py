"""Whether a record meets a spec's expectations and, if not, what is to blame. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from harness.diagnosis import replicas
from harness.diagnosis.history import last_words
from harness.model import tfjob
from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.objects import Json, containers, dig
from harness.model.record import Record
from harness.runner.checking import Observed, objections, written
from harness.runner.states import State, as_committed
from harness.specs.checks import Check
from harness.specs.schema import Expectations, TestDocument


@dataclass
class Unmet(Exception):
    """A step or an expectation that did not come true."""

    where: str
    reasons: Sequence[str]
    # What the watchdog saw, if it ended the wait.
    obstacle: Failure | None = None
    # The API server's own answer was wrong, so nothing in the record can be the reason.
    is_answer: bool = False


def wrong_outcome(record: Record, expect: Expectations) -> Unmet | None:
    final = tfjob.final_condition(record.job)
    if (final["type"] if final else "Unfinished") == expect.outcome:
        return None
    if final:
        reason = f"the job is marked {final['type']}, and should be {expect.outcome}\n{final.get('message', '')}"
    else:
        reason = "the job was deleted before it finished" if record.job_deleted else "the job did not finish"
    return Unmet("expect.outcome", [reason])


def forbidden(observed: Observed, expect: Expectations) -> Unmet | None:
    for check in expect.never:
        if _first_true(check, observed) is not None:
            return Unmet("expect.never", [f"this came true: {written(check)}"])
    return None


def pods_bear_out(observed: Observed) -> bool:
    """Whether one of the job's pods has ended as the job is said to have."""
    final = tfjob.final_condition(observed.record.job)
    return final is not None and any(dig(pod, "status", "phase") == final["type"] for pod in _pods_of_job(observed))


def _pods_of_job(observed: Observed) -> list[Json]:
    pods = observed.record.pods
    return [pod for pod in pods if pod["metadata"]["uid"] not in observed.own and not tfjob.is_anothers(pod)]


def unmet(observed: Observed, expect: Expectations) -> Unmet | None:
    if found := forbidden(observed, expect) or wrong_outcome(observed.record, expect):
        return found
    if expect.outcome == tfjob.SUCCEEDED and not pods_bear_out(observed):
        phases = [f"{tfjob.replica_of(pod)} is {dig(pod, 'status', 'phase')}" for pod in _pods_of_job(observed)]
        summary = "the job is marked Succeeded, but none of its pods succeeded"
        return Unmet("expect.outcome", [summary], Failure.of("operator-misbehaved", summary, phases))
    if reasons := objections(expect.final_checks, State(observed.own).at_end_of(observed.record.changes), observed):
        return Unmet("expect", reasons)
    moments = [_first_true(check, observed) for check in expect.order]
    for position, (check, moment) in enumerate(zip(expect.order, moments, strict=True)):
        if moment is None:
            return Unmet("expect.order", [f"this never came true: {written(check)}"])
        if position and moment < (moments[position - 1] or 0):
            return Unmet("expect.order", [f"{written(check)} came before {written(expect.order[position - 1])}"])
    return None


def _first_true(check: Check, observed: Observed) -> int | None:
    changes, state = as_committed(observed.record.changes), State(observed.own)
    if check.event or (check.logs and not (check.phase or check.match)):
        # A log or an event only grows, so one look is enough.
        return None if objections([check], state.at_end_of(changes), observed) else len(changes)
    truths = (not objections([check], state, observed) for _ in state.play(changes))
    # Before the job is submitted every absence is true, so one has to be false first.
    is_absence = check.absent or () in (check.pods, check.services)
    return next((at for at, pair in enumerate(pairwise(chain([is_absence], truths))) if pair == (False, True)), None)


def explain(found: Unmet, record: Record, declared: TestDocument, seconds: float) -> Failure:
    """A cause that the record proves comes first: an expectation is often unmet only because of one."""
    lines = [line for reason in found.reasons[:20] for line in reason.splitlines()]
    is_steered = any(step.verb not in ("wait", "hold", "http", "create") for step in declared.steps)
    if not (is_steered or found.obstacle or found.is_answer):
        outcome = dig(tfjob.final_condition(record.job), "type")
        if not outcome and found.where == "expect.outcome":
            gone = Failure.of("undetermined", lines[0])
            return gone if record.job_deleted else replicas.why_unfinished(record, seconds)
        if declared.expect.outcome == tfjob.SUCCEEDED and outcome == tfjob.FAILED:
            return replicas.why_failed(record)
    known = found.obstacle or (None if found.is_answer else replicas.known_cause(record))
    if known and known.cause not in declared.tolerates:
        step = [f"at {found.where}: {lines[0]}"] if found.where.startswith("step") else []
        return known.showing(*step)

    failure = Failure.of("expectation-unmet", f"{found.where}: {lines[0]}", lines[1:])
    # The probe does only as it is told, which leaves the operator.
    commands = {str(container.get("command")) for container in containers(record.job)}
    is_probe = bool(commands) and all("'-m', 'probe'" in command for command in commands)
    if is_probe:
        return failure.model_copy(update={"blame": Blame.OPERATOR})
    return failure.showing(*last_words(record)) if is_steered else failure
