"""Run one scenario on a build's cluster, and count those that are new."""

import threading
from typing import NamedTuple

from harness.diagnosis.operator import find_panic_about_job
from harness.host.deadline import Deadline
from harness.model.causes import Blame
from harness.model.failures import HarnessError, error
from harness.model.record import Record
from harness.pipeline.builds.build import Build
from harness.pipeline.steps.run_tests import run_spec
from harness.runner.checks.invariants import Violation, find_strict_violations
from harness.runner.setup.policy import DEFAULT_POLICY, RunnerPolicy
from harness.tools.explore.scenarios import Scenario
from harness.tools.explore.trimming import drop_idle_steps

_SCENARIO_SECONDS = 120
# A replay whose pod does not come has gone another way, and the whole search may be waiting for it.
_PLAY_SECONDS = 2
# The quiet that such a kind must keep has its lag in it already.
_BUSY_FACTOR_WITH_LAG = 1.5
# These end the search, since no later scenario could be judged either.
_FATAL_CAUSES = ("operator-crash", "operator-not-ready", "crd-not-served", "cluster-crashed", "addon-failed")
# A search can afford to miss a late answer, and a test cannot.
_SEARCH_POLICY = RunnerPolicy(
    save_artifacts=False,
    check_templates=False,
    skip_impossible_steps=True,
    require_injected_faults=False,
    explain_violations=False,
    hold_only_own_events=True,
    slow_down_events=True,
    hurry_job_controller=True,
    busy_operator_factor=4,
)


# This has an invariant, and the way in which it was broken.
Symptom = tuple[str, str]


class ScenarioRun(NamedTuple):
    """This is one run of a scenario that came to a verdict."""

    scenario: Scenario
    record: Record
    # A test stops at its first violation. These are all of them, so that a known one cannot hide another.
    violations: dict[Symptom, Violation]


class ScenarioRunner:
    def __init__(self, build: Build, deadline: Deadline, prefix: str) -> None:
        self._build, self._deadline, self._prefix = build, deadline, prefix
        self._lock = threading.Lock()
        # These are the hashes of what the new scenarios came to, without their steps and faults that did nothing.
        self._distinct: set[int] = set()
        # This counts those that shrink and replay too.
        self.runs = 0
        # These are the headlines of the new scenarios that came to no verdict.
        self.errors: list[str] = []
        # This was running when the search had to end.
        self.last: Scenario | None = None

    @property
    def judged(self) -> int:
        return len(self._distinct)

    def run(
        self, scenario: Scenario, *, is_new: bool = False, is_strict: bool = False, is_retry: bool = False
    ) -> ScenarioRun | None:
        """Return None if the scenario cannot be judged. With `is_strict`, it is run as `run` would run it."""
        if not (spec := scenario.with_play_timeout(_PLAY_SECONDS).load()):
            return None
        with self._lock:
            self.runs += 1
            name = f"{self._prefix}-{self.runs}"
        policy = DEFAULT_POLICY._replace(save_artifacts=False) if is_strict else _SEARCH_POLICY
        if scenario.kind.controller_lag and not is_strict:
            policy = policy._replace(busy_operator_factor=_BUSY_FACTOR_WITH_LAG)
        deadline = self._deadline.at_most(_SCENARIO_SECONDS)
        try:
            result = run_spec(spec, name, self._build, deadline, policy=policy)
            failure = None if result.violation else result.outcome.failure
            # The build fails for it later, when it reads the operator's log, unless it is a known bug's.
            has_recovered = bool(failure and find_panic_about_job(result.record))
        except HarnessError as problem:
            failure, has_recovered = problem.failure, False
        if not failure and result.outcome.skip_reason:
            raise error("capability-missing", f"no scenario can run, because {result.outcome.skip_reason}")
        if failure and failure.cause == "crd-not-served":
            remedy = "Name a suite or a job of the operator's kind to start from, as in `explore trainjob`."
            raise HarnessError(failure.model_copy(update={"remedy": remedy}))
        if failure and not has_recovered and (failure.cause in _FATAL_CAUSES or failure.blame is Blame.HARNESS):
            self.last = self.last or scenario
            raise HarnessError(failure.add_evidence("The search was running this:", scenario.render("last")))
        if failure:
            # A timer or a retry can take a pod away just as a step comes to it.
            if is_new and failure.cause == "expectation-unmet" and not is_retry:
                return self.run(scenario, is_new=True, is_retry=True)
            if is_new:
                self.errors.append(failure.headline)
            return None
        if is_new:
            self._distinct.add(hash(repr(drop_idle_steps(scenario, result.record))))
        violations: dict[Symptom, Violation] = {}
        if result.violation:
            for each in (result.violation, *find_strict_violations(result.record)):
                violations.setdefault(each.symptom, each)
        return ScenarioRun(scenario, result.record, violations)
