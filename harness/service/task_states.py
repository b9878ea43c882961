"""Compare how Airflow's tasks ended with what their build recorded, and tell a person's doing from a crash."""

import signal
from collections.abc import Iterator

from harness.model.failures import EXIT_SIGNAL_BASE, Failure
from harness.model.outcomes import PLAN, Case, Status
from harness.pipeline.builds.build import Build
from harness.reports import console
from harness.service.step_messages import RUN_AGAIN, StepRequest, find_test_tasks

# A test that has passed is skipped if it is cleared, and so is any task that was cleared and then stopped.
_EXPECTED_STATES = {Status.PASSED: ("success", "skipped"), Status.SKIPPED: ("skipped",)}


def explain_stop(action: str) -> Failure:
    # With a signal's exit code, dashboards show the build as aborted.
    summary = f"someone stopped the run in Airflow, by {action}"
    return Failure.of("interrupted", summary, remedy=RUN_AGAIN, exit_code=EXIT_SIGNAL_BASE + signal.SIGTERM)


def explain_loss(state: str | None, when: str = " without reporting why") -> Failure:
    """Describe a task that recorded nothing. It was killed, or failed before its step could start."""
    whose = "the failed task before it" if state == "upstream_failed" else "that task"
    remedy = (
        f"Read the log of {whose} in Airflow. If it has no error, look for an out-of-memory kill or a lost machine."
    )
    return Failure.of("harness-killed", f"its Airflow task ended as {state or 'not run'!r}{when}", remedy=remedy)


def find_lost_cases(build: Build, request: StepRequest) -> Iterator[tuple[Case, str | None]]:
    """Yield the cases whose task ended in a way that no saved failure explains, each with the task's state."""
    recorded = build.verdict().outcomes
    for case, task in _find_tasks(build, request).items():
        outcome, state = recorded[case], request.states.get(task)
        if outcome.unfinished or (not outcome.failure and state not in _EXPECTED_STATES[outcome.status]):
            yield case, state


def find_stop(request: StepRequest, build: Build | None) -> Failure | None:
    """Return how someone stopped the run, if that is why it has no build or why the build has lost a case."""
    tasks = _find_tasks(build, request) if build else {PLAN: PLAN.name}
    lost = [case for case, _ in find_lost_cases(build, request)] if build else [PLAN]
    marked = {mark.task: mark.state for mark in request.marks}
    if lost and None in marked:
        return explain_stop(f"marking it as {marked[None]}")
    for case in lost:
        state = request.states.get(tasks[case])
        if state and state == marked.get(tasks[case]):
            return explain_stop(f"marking the task of {console.format_title(case)} as {state}")
    # This needs no plugin: only a person can skip a task that has not decided to skip.
    if any(request.states.get(tasks[case]) == "skipped" for case in lost[:1]):
        return explain_stop("marking it")
    return None


def _find_tasks(build: Build, request: StepRequest) -> dict[Case, str]:
    """Return the key of each case's task among the states, except that of `finish`."""
    plan = build.plan
    tests = find_test_tasks(
        [test.case for test in plan.parallel], [test.case for test in plan.exclusive], request.states
    )
    return {case: tests.get(case, case.name) for case in plan.cases[:-1]}
