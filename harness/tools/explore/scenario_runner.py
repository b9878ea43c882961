"""Run scenarios on a build's cluster. Those whose faults would reach the others run alone."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from harness.host.deadline import Deadline
from harness.model.causes import Blame
from harness.model.failures import Failure, HarnessError, error
from harness.pipeline.builds.build import Build
from harness.pipeline.steps.run_tests import run_spec
from harness.runner.run import RunResult
from harness.runner.setup.policy import DEFAULT_POLICY, RunnerPolicy
from harness.tools.explore.scenarios import Scenario

_SCENARIO_SECONDS = 120
# A replay whose pod does not come has gone another way, and the whole search may be waiting for it.
_PLAY_SECONDS = 2
_GATHERED = 2
# A busy operator lags by chance, which turns up bugs but spoils the attempts to repeat them.
_MOST_WHILE_INVESTIGATING = 2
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
    busy_operator_factor=4,
)


class ScenarioRunner:
    def __init__(self, build: Build, deadline: Deadline, prefix: str) -> None:
        self._build, self._deadline, self._prefix = build, deadline, prefix
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        self._is_taken = False
        self._sharing = self._investigations = self._exploring = 0
        # Each that waits to run alone has an entry, which is true if it belongs to a finding.
        self._waiting: list[bool] = []
        # This counts the new scenarios that ran to a verdict, and the list has the headlines of those that did not.
        # The runs that shrink and replay a finding are in neither.
        self.judged = 0
        self.errors: list[str] = []
        # This was running when the search had to end.
        self.last: Scenario | None = None

    def run(self, scenario: Scenario, save_in: str = "", *, is_urgent: bool = True) -> RunResult | None:
        """Return None if the scenario cannot be judged. One that is saved runs alone, as `run` would run it."""
        if not (spec := scenario.with_play_timeout(_PLAY_SECONDS).load()):
            return None
        # While searching, a hold keeps back only its own job's events. A replay holds the whole watch.
        disturbs_others = any(fault.expire or fault.kill_after for fault in spec.declared.api_faults)
        policy = DEFAULT_POLICY if save_in else _SEARCH_POLICY
        is_alone = bool(save_in) or disturbs_others
        with nullcontext() if is_urgent else self._explore(), self._take_turn(is_alone=is_alone, is_urgent=is_urgent):
            name, deadline = f"{self._prefix}-{next(self._numbers)}", self._deadline.at_most(_SCENARIO_SECONDS)
            try:
                result = run_spec(spec, name, self._build, deadline, folder=save_in, policy=policy)
                failure = None if result.violation else result.outcome.failure
            except HarnessError as problem:
                failure = problem.failure
        if not failure and result.outcome.skip_reason:
            raise error("capability-missing", f"no scenario can run, because {result.outcome.skip_reason}")
        if failure and (failure.cause in _FATAL_CAUSES or failure.blame is Blame.HARNESS):
            self.last = self.last or scenario
            raise HarnessError(failure.add_evidence("The search was running this:", scenario.render("last")))
        if not is_urgent:
            self._count(failure)
        return None if failure else result

    def _count(self, failure: Failure | None) -> None:
        with self._changed:
            if failure:
                self.errors.append(failure.headline)
            else:
                self.judged += 1

    @contextmanager
    def investigate(self) -> Iterator[None]:
        """Keep the operator from being busy with new scenarios."""
        with self._changed:
            self._investigations += 1
        try:
            yield
        finally:
            with self._changed:
                self._investigations -= 1
                self._changed.notify_all()

    @contextmanager
    def _explore(self) -> Iterator[None]:
        with self._changed:
            while self._investigations and self._investigations + self._exploring >= _MOST_WHILE_INVESTIGATING:
                self._changed.wait(1)
                self._deadline.pause(0)
            self._exploring += 1
        try:
            yield
        finally:
            with self._changed:
                self._exploring -= 1
                self._changed.notify_all()

    def _is_time_to_run_alone(self) -> bool:
        return bool(self._waiting) and (any(self._waiting) or not self._sharing or len(self._waiting) >= _GATHERED)

    @contextmanager
    def _take_turn(self, *, is_alone: bool, is_urgent: bool) -> Iterator[None]:
        """Wait for a turn. Scenarios that run alone are batched, since each batch must first empty the cluster."""
        with self._changed:
            if is_alone:
                self._waiting.append(is_urgent)
            while self._is_taken or (self._sharing if is_alone else self._is_time_to_run_alone()):
                self._changed.wait(1)
                self._deadline.pause(0)
            if is_alone:
                self._waiting.remove(is_urgent)
                self._is_taken = True
            else:
                self._sharing += 1
        try:
            yield
        finally:
            with self._changed:
                if is_alone:
                    self._is_taken = False
                else:
                    self._sharing -= 1
                self._changed.notify_all()
