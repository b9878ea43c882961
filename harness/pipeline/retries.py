"""Giving a failed test further attempts, none of which can make it look as if it had simply passed."""

from functools import partial

from harness.host.deadline import Deadline
from harness.model.failures import Failure
from harness.model.outcomes import FLAKY_CAUSE, Attempt, Case, Outcome
from harness.pipeline import testing
from harness.pipeline.attempts import attempt
from harness.pipeline.build import Build


def run_test(build: Build, case: Case) -> Outcome:
    for _ in range(1 + build.settings.retries):
        # From the record, so that a test which a driver starts over keeps its past too.
        before = build.outcome(case)
        earlier = before.failed_attempts if before else ()
        outcome = attempt(build, case, partial(_run_after, earlier, case.name), earlier)
        if not outcome.failure or outcome.failure.cause == FLAKY_CAUSE:
            break
    return outcome


def _run_after(earlier: tuple[Attempt, ...], name: str, build: Build, deadline: Deadline) -> Outcome:
    if not earlier:
        return testing.run_test(name, build, deadline)
    outcome = testing.run_test(name, build, deadline, attempt=len(earlier) + 1)
    if outcome.skip_reason:
        # As when the GPU has gone, or a known failure first passed and now fails. Neither undoes the failure.
        return Outcome(failure=earlier[-1].failure)
    if outcome.failure or not build.settings.fail_on_flaky:
        return outcome
    headlines = [f"attempt {number}: {each.failure.headline}" for number, each in enumerate(earlier, 1)]
    flaky = Failure.of(FLAKY_CAUSE, f"it passed only on attempt {len(earlier) + 1}", headlines)
    return outcome.model_copy(update={"failure": flaky})
