"""The pipeline, as both drivers call it: each stage decides whether to run, does its work, and records it."""

from collections import deque
from collections.abc import Sequence

from harness.host.threads import side_by_side
from harness.model import outcomes
from harness.model.outcomes import Case, Kind, Outcome
from harness.model.verdict import Verdict
from harness.pipeline import admission, closing, retries, steps
from harness.pipeline.attempts import attempt
from harness.pipeline.build import Build


def run(build: Build, case: Case) -> Outcome:
    if case.kind is Kind.TEST:
        with admission.turn_of(build, case.name):
            return retries.run_test(build, case)
    work = {
        outcomes.PLAN: steps.check_plan,
        outcomes.PROVISION: steps.provision,
        outcomes.BUILD_OPERATOR: steps.build_operator,
        outcomes.LOAD_IMAGES: steps.load_images,
        outcomes.DEPLOY_OPERATOR: steps.deploy_operator,
        outcomes.WAIT_READY: steps.wait_ready,
        outcomes.COLLECT: steps.collect,
        outcomes.TEARDOWN: steps.tear_down,
    }
    return attempt(build, case, work[case])


def run_all(build: Build) -> Verdict:
    set_up_and_test(build)
    return wrap_up(build)


def set_up_and_test(build: Build) -> None:
    phases = ([step for step in phase if step in build.plan.cases] for phase in outcomes.SET_UP_PHASES)
    if all(_run_together(build, phase, len(phase)) for phase in phases):
        _run_together(build, [test.case for test in build.plan.parallel], build.settings.parallel)
        _run_together(build, [test.case for test in build.plan.exclusive], 1)


def wrap_up(build: Build) -> Verdict:
    run(build, outcomes.COLLECT)
    run(build, outcomes.TEARDOWN)
    return closing.finish(build)


def _run_together(build: Build, cases: Sequence[Case], at_a_time: int) -> bool:
    """Returns whether none of them failed."""
    waiting = deque(cases)

    def work_through() -> list[Outcome]:
        done: list[Outcome] = []
        while True:
            try:
                case = waiting.popleft()
            except IndexError:
                return done
            done.append(run(build, case))

    shares = side_by_side([work_through] * min(at_a_time, len(cases)))
    return not any(outcome.failure for share in shares for outcome in share)
