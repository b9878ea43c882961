"""The pipeline, as both drivers call it: each stage decides whether to run, does its work, and records it."""

from collections.abc import Sequence
from functools import partial
from queue import Empty, SimpleQueue

from harness.host.threads import Background
from harness.model import outcomes
from harness.model.outcomes import Case, Kind, Outcome
from harness.model.verdict import Verdict
from harness.pipeline import closing, steps
from harness.pipeline.attempts import attempt
from harness.pipeline.build import Build
from harness.pipeline.plan import PlannedTest


def run(build: Build, case: Case) -> Outcome:
    if case.kind is Kind.TEST:
        return attempt(build, case, partial(steps.run_test, case.name))
    work = {
        outcomes.PLAN: steps.check_plan,
        outcomes.PROVISION: steps.provision,
        outcomes.LOAD_IMAGES: steps.load_images,
        outcomes.DEPLOY_OPERATOR: steps.deploy_operator,
        outcomes.WAIT_READY: steps.wait_ready,
        outcomes.COLLECT: steps.collect,
        outcomes.TEARDOWN: steps.tear_down,
    }
    return attempt(build, case, work[case])


def run_all(build: Build) -> Verdict:
    if all(not run(build, step).failure for step in outcomes.SET_UP):
        _run_tests(build, build.plan.parallel)
    run(build, outcomes.COLLECT)
    run(build, outcomes.TEARDOWN)
    return closing.finish(build)


def _run_tests(build: Build, tests: Sequence[PlannedTest]) -> None:
    waiting: SimpleQueue[Case] = SimpleQueue()
    for test in tests:
        waiting.put(test.case)

    def work_through() -> None:
        while True:
            try:
                case = waiting.get_nowait()
            except Empty:
                return
            run(build, case)

    workers = [Background(work_through) for _ in range(min(build.settings.parallel, len(tests)))]
    for worker in workers:
        worker.ends_within(None)
    for worker in workers:
        worker.result()
