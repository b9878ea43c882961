"""The one place that decides whether a build passed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.model.failures import Failure
from harness.model.outcomes import FINISH, Case, Kind, Outcome, Status


@dataclass(frozen=True)
class Verdict:
    outcomes: dict[Case, Outcome]

    @property
    def failures(self) -> dict[Case, Failure]:
        return {case: outcome.failure for case, outcome in self.outcomes.items() if outcome.failure}

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def exit_code(self) -> int:
        return max((failure.exit_code for failure in self.failures.values()), default=0)

    @property
    def facts(self) -> dict[str, str]:
        return {name: value for outcome in self.outcomes.values() for name, value in outcome.facts.items()}

    def count_tests(self, status: Status) -> int:
        return sum(case.kind is Kind.TEST and o.status is status for case, o in self.outcomes.items())


def decide(planned: Sequence[Case], recorded: Mapping[Case, Outcome]) -> Verdict:
    """Red until proven green: whatever was planned and left no record has failed."""
    outcomes: dict[Case, Outcome] = {}
    not_run = Failure.of("unfinished", "it has not started")
    for case in planned:
        outcome = outcomes[case] = recorded.get(case) or Outcome(failure=not_run)
        if case.kind is Kind.STEP and outcome.failure and not outcome.unfinished and not_run.cause == "unfinished":
            summary = f"not run, because the step {case.name} failed: {outcome.failure.summary}"
            not_run = outcome.failure.model_copy(update={"summary": summary, "evidence": ()})

    verdict = Verdict(outcomes)
    if verdict.passed and not verdict.count_tests(Status.PASSED):
        reasons = [f"{case.name}: {o.skip_reason}" for case, o in outcomes.items() if o.skip_reason]
        summary = "every test was skipped" if reasons else "no test was planned"
        return Verdict(outcomes | {FINISH: Outcome(failure=Failure.of("no-tests-ran", summary, reasons))})
    return verdict
