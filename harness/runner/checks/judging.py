"""Decide whether a record meets a spec's expectations and, if it does not, what is to blame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from harness.diagnosis import job_causes, operator, replica_health
from harness.diagnosis.lost_nodes import find_lost_node
from harness.diagnosis.pod_history import find_bad_exits, get_phase, get_uid, quote_last_lines
from harness.diagnosis.problems import Problem
from harness.diagnosis.rulebook import PEER_CAUSES
from harness.model import helpers
from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.kinds.base import FAILED, SUCCEEDED
from harness.model.objects import Json, dig, get_name, list_container_statuses, list_containers
from harness.model.record import PLAYED_CHILD, Record
from harness.runner.checks import resuming, side_objects
from harness.runner.checks.evaluate import (
    Observed,
    find_mismatches,
    format_check,
    get_log_owner,
    quote_match,
)
from harness.runner.checks.gpu_use import find_unused_gpu
from harness.runner.checks.health import find_health_failures
from harness.runner.checks.invariants import Violation, find_basic_violations
from harness.runner.checks.replay import JobView, sort_as_committed
from harness.runner.checks.write_conflicts import find_write_conflict
from harness.specs.schema.checks import Check
from harness.specs.schema.spec import Expectations, Spec, TestDocument


@dataclass
class CheckFailed(Exception):
    """A step or an expectation did not come true."""

    where: str
    reasons: Sequence[str]
    # This is the obstacle that ended the wait early, if one did.
    obstacle: Failure | None = None
    # The API server's own answer was wrong, so nothing in the record can be the reason.
    is_wrong_response: bool = False
    violation: Violation | None = None
    # The wait ended before its time, because nothing was left that could meet it.
    is_dead_end: bool = False

    @classmethod
    def of(cls, where: str, failure: Failure, violation: Violation | None = None) -> "CheckFailed":
        return cls(where, [failure.summary], failure, violation=violation)


def check_outcome(record: Record, expect: Expectations) -> CheckFailed | None:
    final = record.final_condition
    if expect.outcome in ("Any", final["type"] if final else "Unfinished"):
        return None
    if final:
        reason = f"the job is marked {final['type']}, and should be {expect.outcome}\n{final.get('message', '')}"
    else:
        reason = "the job was deleted before it finished" if record.job_deleted else "the job did not finish"
    return CheckFailed("expect.outcome", [reason])


def check_never(observed: Observed, expect: Expectations) -> CheckFailed | None:
    for check in expect.never:
        state = observed.new_state()
        if _find_first_true(check, observed, state) is not None:
            quoted = quote_match(check, state, observed)
            return CheckFailed("expect.never", [f"this came true: {format_check(check)}", *quoted])
    return None


def find_gap_under_invariants(record: Record) -> CheckFailed | None:
    """Refuse to judge invariants if a watch may have missed a state, or shown two in the wrong order."""
    if not (gap := next((gap for gap in record.gaps if gap.kind != "Event"), None)):
        return None
    summary = f"the invariants cannot be judged, because the watch on {gap.kind}s had a gap"
    return CheckFailed.of("expect.invariants", Failure.of("record-incomplete", summary))


def check_basic_invariants(record: Record) -> CheckFailed | None:
    if gap := find_gap_under_invariants(record):
        return gap
    found = next(find_basic_violations(record), None)
    return found and CheckFailed.of("expect.invariants", found.to_failure(), found)


def is_outcome_confirmed(observed: Observed) -> bool:
    """Return whether one of the job's pods has ended as the job is said to have."""
    final = observed.record.final_condition
    return final is not None and any(dig(pod, "status", "phase") == final["type"] for pod in observed.pods_of_job)


def check_expectations(observed: Observed, expect: Expectations) -> CheckFailed | None:
    if found := check_never(observed, expect) or check_outcome(observed.record, expect):
        return found
    is_played = not observed.pods_of_job and any(each.target == PLAYED_CHILD for each in observed.record.actions)
    if expect.outcome == SUCCEEDED and not (is_outcome_confirmed(observed) or is_played):
        phases = [f"{observed.record.get_replica(pod)} is {get_phase(pod)}" for pod in observed.pods_of_job]
        summary = "the job is marked Succeeded, but none of its pods succeeded"
        return CheckFailed.of("expect.outcome", Failure.of("operator-misbehaved", summary, phases))
    final_state = observed.new_state().at_end_of(observed.record.changes)
    if reasons := find_mismatches(expect.final_checks, final_state, observed):
        return CheckFailed("expect", reasons)
    first_true = [_find_first_true(check, observed, observed.new_state()) for check in expect.order]
    for position, (check, change) in enumerate(zip(expect.order, first_true, strict=True)):
        if change is None:
            return CheckFailed("expect.order", [f"this never came true: {format_check(check)}"])
        if position and change < (first_true[position - 1] or 0):
            previous = expect.order[position - 1]
            return CheckFailed("expect.order", [f"{format_check(check)} came before {format_check(previous)}"])
    return None


def _find_first_true(check: Check, observed: Observed, state: JobView) -> int | None:
    """Return the number of the change that made the check true, and leave `state` there."""
    changes = sort_as_committed(observed.record.changes)
    if check.event or check.operator_log or (check.logs and not (check.phase or check.match)):
        # A log or an event only grows, so one look is enough.
        return None if find_mismatches([check], state.at_end_of(changes), observed) else len(changes)
    truths = (not find_mismatches([check], state, observed) for _ in state.play(changes))
    # Before the job is submitted every absence is true, so one has to be false first.
    is_absence = check.absent or () in (check.pods, check.services)
    return next((at for at, pair in enumerate(pairwise(chain([is_absence], truths))) if pair == (False, True)), None)


def find_watch_gap(where: str, checks: Iterable[Check], record: Record, since: float = 0) -> CheckFailed | None:
    """Refuse to pass checks about a whole stretch of time, if a watch may have missed part of it."""
    for check in checks:
        # Events stay for an hour, so a second listing has those that the watch missed.
        kind = check.get_watched_kind(record.job_kind)
        for gap in (gap for gap in record.gaps if gap.kind == kind != "Event" and gap.at >= since):
            return _fail_as_incomplete(where, check, f"the watch on {gap.kind}s had a gap ({gap.reason})")
    return None


def find_unread_log(where: str, checks: Iterable[Check], observed: Observed) -> CheckFailed | None:
    """Refuse to pass checks that a log lacks something, unless all of that log was read."""
    for check in (check for check in checks if check.logs or check.operator_log):
        of_operator = (f"{log.file} is not whole: {log.gap}" for log in observed.operator_log if log.gap)
        gaps = of_operator if check.operator_log else _list_log_gaps(get_log_owner(check, observed), observed.record)
        if reason := next(gaps, None):
            return _fail_as_incomplete(where, check, reason)
    return None


def _list_log_gaps(owner: str, record: Record) -> Iterator[str]:
    logs = [log for log in record.logs if log.replica == owner]
    if not logs:
        yield f"{owner or 'its pod'} never ran, so it has no log"
    yield from (f"{log.file} is not whole: {log.gap}" for log in logs if log.gap)
    read = {(log.pod_uid, log.container, log.run) for log in logs}
    for pod in (pod for pod in record.pods if record.get_title(pod) == owner):
        for status in list_container_statuses(pod):
            for run in range(status.get("restartCount", 0)):
                if (get_uid(pod), status["name"], run) not in read:
                    yield f"run {run + 1} of {status['name']} in {get_name(pod)} was over before its log was read"


def _fail_as_incomplete(where: str, check: Check, reason: str) -> CheckFailed:
    summary = f"{where}: {format_check(check)} cannot be judged, because {reason}"
    return CheckFailed.of(where, Failure.of("record-incomplete", summary))


def judge(
    observed: Observed, spec: Spec, others: Sequence[Json], incomplete: CheckFailed | None
) -> tuple[CheckFailed | None, list[Problem]]:
    """Judge the final record. Return what fails the test, or else the problems that are only warnings."""
    if failure := resuming.judge(observed.record, spec.declared):
        return CheckFailed.of("expect.resumes", failure), []
    if unmet := check_expectations(observed, spec.declared.expect):
        return unmet, []
    broken = check_basic_invariants(observed.record) if spec.invariants == "basic" else None
    if broken and broken.violation:
        return broken, []
    problems = find_problems(observed, spec, others)
    # A crash that was seen says more than a gap in the record does.
    if fatal := next((problem.failure for problem in problems if problem.is_fatal), None):
        also = [f"Also: {problem.failure.summary}" for problem in problems if problem.failure is not fatal]
        return CheckFailed.of("expect.outcome", suggest_tolerating(fatal.add_evidence(*also[:10]))), []
    return incomplete or broken, problems


def find_problems(observed: Observed, spec: Spec, others: Sequence[Json] = ()) -> list[Problem]:
    """Return what went wrong that the spec did not ask for, in a test that has met its expectations.

    `others` are the spec's `side_objects`, as they are now.
    """
    record = replica_health.drop_other_jobs(observed.record)
    # A played pod does nothing that a step has not asked for.
    found = [] if spec.declared.played else _judge_replicas(record, spec)
    # A spec may expect an object to fail, and then its crashes are no problem.
    failed = (obj for obj in (*observed.objects.values(), *others) if obj and helpers.find_final_failure(obj))
    judged = [obj for obj in failed if side_objects.is_expected(obj, observed, spec)]
    for obj in (obj for obj in others if not side_objects.is_expected(obj, observed, spec)):
        if problems := list(side_objects.find_problems(observed.record, obj, spec)):
            judged.append(obj)
            found += problems
    found += side_objects.find_expired_failures(observed.record, others, spec)
    ignored = {get_uid(pod) for pod in record.pods if any(helpers.has_pod(obj, pod) for obj in judged)}
    found += replica_health.find_other_crashes(record, ignored)
    return replica_health.sort_problems(each for each in found if each.failure.cause not in spec.declared.tolerates)


def _judge_replicas(record: Record, spec: Spec) -> list[Problem]:
    outcome = spec.declared.expect.outcome
    found = []
    if spec.declared.expect.resumes:
        # The ranks that a fault takes down exit in any way they like, and `resuming` has judged the later runs.
        found += replica_health.find_failed_starts(record)
    elif outcome == SUCCEEDED:
        found += replica_health.find_problems(record)
    elif outcome != FAILED:
        found += [*replica_health.find_crashes(record), *replica_health.find_failed_starts(record)]
    elif obstacle := replica_health.find_obstacle_behind_failure(record):
        found.append(Problem(obstacle.add_evidence("The job failed as expected, but not for the test's reason.")))
    if fallback := job_causes.find_cpu_fallback(record):
        found.append(Problem(fallback))
    elif unused := find_unused_gpu(record, spec):
        found.append(Problem(unused))
    found += [Problem(failure) for failure in find_health_failures(record, spec)]
    # Ranks that never joined each take themselves for rank 0, and that is why they write one file.
    if conflict := find_write_conflict(record):
        found.append(Problem(conflict))
    return found


def suggest_tolerating(failure: Failure) -> Failure:
    hint = f"If the test brings this about on purpose, give it `tolerates: [{failure.cause}]`."
    return failure.model_copy(update={"remedy": f"{failure.remedy} {hint}"})


def explain(found: CheckFailed, record: Record, spec: Spec, seconds: float) -> Failure:
    """Return the failure of a test, with what the operator said about its job."""
    failure = _find_cause(found, replica_health.drop_other_jobs(record), spec, seconds)
    return failure.add_evidence(*operator.quote_errors_about_job(record))


def _find_cause(found: CheckFailed, record: Record, spec: Spec, seconds: float) -> Failure:
    """Prefer a cause that the record proves, since an expectation is often unmet only because of one."""
    declared = spec.declared
    if missed := resuming.find_miss(record, declared):
        return missed
    lines = [line for reason in found.reasons[:20] for line in reason.splitlines()]
    has_actions = any(step.verb not in ("wait", "hold", "http", "create") for step in declared.steps)
    is_check = found.where != "expect.outcome" and not (found.obstacle and found.obstacle.summary == lines[0])
    which_check = [f"at {found.where}: {lines[0]}"] if is_check else []
    panic = None if found.is_wrong_response else operator.find_panic_about_job(record)
    if not (has_actions or found.obstacle or found.is_wrong_response or panic):
        outcome = record.outcome
        if not outcome and found.where in ("submission", "expect.outcome"):
            gone = Failure.of("undetermined", lines[0])
            unfinished = gone if record.job_deleted else job_causes.explain_unfinished_job(record, seconds)
            if not (found.is_dead_end and unfinished.cause == "timed-out"):
                return unfinished
        if declared.expect.outcome == SUCCEEDED and outcome == FAILED:
            return job_causes.explain_failed_job(record).add_evidence(*which_check)
    known = found.obstacle or panic or (None if found.is_wrong_response else _find_proven_cause(record, declared))
    killed_node = find_lost_node(record, by_step=True)
    if not known and declared.expect.outcome == SUCCEEDED and not found.is_wrong_response:
        if record.outcome == FAILED and find_bad_exits(record):
            crash = job_causes.explain_failed_job(record)
            known = None if crash.cause in declared.tolerates else crash
        elif not record.outcome and found.where == "expect.outcome":
            known = killed_node
    # The bundled tests kill a node to see what the operator does about it.
    has_died_of_it = record.outcome == FAILED or (found.is_dead_end and not record.outcome)
    if killed_node and has_died_of_it and declared.expect.outcome == SUCCEEDED and not spec.is_bundled:
        is_symptom = not known or known.cause in (*PEER_CAUSES, "undetermined")
        known = killed_node.add_evidence(*([known.summary] if known else [])) if is_symptom else known
    if not known and found.is_dead_end:
        known = next((each.failure for each in operator.find_ignored_job(record)), None)
    if known:
        return known.add_evidence(*which_check)

    failure = Failure.of("expectation-unmet", f"{found.where}: {lines[0]}", lines[1:])
    if is_check and record.final_condition and record.outcome == FAILED != declared.expect.outcome:
        failure = failure.add_evidence(f"The job is marked Failed: {record.final_condition.get('message', '')}")
    if killed_node:
        failure = failure.add_evidence(killed_node.summary)
    containers = [container for container in list_containers(spec.pod_specs) if "image" in container]
    if declared.played or not record.pods or (containers and all(map(replica_health.runs_the_probe, containers))):
        # No program ran, or only the probe, which does as it is told. That leaves the operator, or the spec.
        return failure.model_copy(update={"blame": Blame.OPERATOR if spec.is_bundled else Blame.UNKNOWN})
    return failure.add_evidence(*quote_last_lines(record)) if has_actions else failure


def _find_proven_cause(record: Record, declared: TestDocument) -> Failure | None:
    # A job that is meant to fail may do so by raising an exception, or by a signal.
    tolerated = list(declared.tolerates)
    if declared.expect.outcome == FAILED:
        tolerated += ["native-crash", "program-error"]
    known = job_causes.find_proven_cause(record)
    return None if not known or known.cause in tolerated else known
