"""Find the smallest scenario that breaks a rule in one way every time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from harness.host.deadline import Deadline
from harness.host.threads import run_parallel
from harness.tools.explore.scenario_runner import ScenarioRun, ScenarioRunner, Symptom
from harness.tools.explore.scenarios import Scenario
from harness.tools.explore.trimming import trim
from harness.tools.explore.turns import Turns

# One more follows alone. A race that comes two times in three would survive three replays too often.
_REPLAYS = 4
_AT_A_TIME = 3
# Shrinking gets this long, and less if it keeps every other scenario waiting.
_SECONDS = 60
_ALONE_SECONDS = 15

_RunAll = Callable[[Sequence[Scenario]], list[ScenarioRun | None]]


class Shrinker:
    def __init__(self, runner: ScenarioRunner, turns: Turns, budget: Deadline) -> None:
        self._runner, self._turns, self._budget = runner, turns, budget

    def run(self, scenario: Scenario) -> ScenarioRun | None:
        with self._turns.be_alone() if scenario.disturbs_others else self._turns.share(is_urgent=True):
            return self._runner.run(scenario)

    def list_replays(self, trial: ScenarioRun, symptom: Symptom) -> Iterator[ScenarioRun]:
        """Yield a run of each scenario that has replayed every time, the smallest first."""
        scenario = trim(trial.scenario, trial.record, trial.violations[symptom])
        # A failed write is often as good as a kill, and need not wait for a turn alone.
        gentle = scenario.replace_kills()
        recurring = None if gentle.disturbs_others else self._find_first([gentle], symptom)
        if scenario.disturbs_others and not recurring:
            with self._turns.be_alone():
                shrunk = self._shrink(scenario, symptom, self._run_in_turn, self._budget.at_most(_ALONE_SECONDS), 1)
                replay = _check_replays(self._run_in_turn([shrunk] * _REPLAYS), symptom)
            yield from filter(None, [replay])
            return
        # One that came by chance on a busy operator may be certain if the job's watch lags.
        if not (recurring := recurring or self._find_first(self._list_lagging(gentle), symptom)):
            return
        shrunk = self._shrink(recurring, symptom, self._run_together, self._budget.at_most(_SECONDS), _AT_A_TIME)
        for candidate in (shrunk, *self._list_lagging(shrunk), *([recurring] if recurring != shrunk else [])):
            if replay := _check_replays(self._run_together([candidate] * _REPLAYS), symptom):
                yield replay
            if not self._budget.remaining:
                return

    def replay_alone(self, scenario: Scenario, symptom: Symptom) -> ScenarioRun | None:
        """Run it as `run` would, on an operator that has nothing else to do."""
        with self._turns.be_alone():
            trial = self._runner.run(scenario, is_strict=True)
        return trial if trial and symptom in trial.violations else None

    def _list_lagging(self, scenario: Scenario) -> list[Scenario]:
        return scenario.list_lagging() if self._budget.remaining else []

    def _run_together(self, candidates: Sequence[Scenario]) -> list[ScenarioRun | None]:
        return run_parallel(partial(self.run, each) for each in candidates)

    def _run_in_turn(self, candidates: Sequence[Scenario]) -> list[ScenarioRun | None]:
        """Run them within a turn alone that the caller has."""
        return [self._runner.run(each) for each in candidates]

    def _find_first(self, candidates: Sequence[Scenario], symptom: Symptom) -> Scenario | None:
        return next(filter(None, (_trim(trial, symptom) for trial in self._run_together(candidates))), None)

    @staticmethod
    def _shrink(scenario: Scenario, symptom: Symptom, run_all: _RunAll, limit: Deadline, at_a_time: int) -> Scenario:
        """Go through the simpler scenarios once, since a removal that did not work seldom does later."""
        position = 0
        while limit.remaining and (batch := list(islice(scenario.list_simpler(), position, position + at_a_time))):
            results = [_trim(trial, symptom) for trial in run_all(batch)]
            position += next((n for n, simpler in enumerate(results) if simpler), len(results))
            scenario = next(filter(None, results), scenario)
        return scenario


def _check_replays(trials: Sequence[ScenarioRun | None], symptom: Symptom) -> ScenarioRun | None:
    return trials[0] if all(each and symptom in each.violations for each in trials) else None


def _trim(trial: ScenarioRun | None, symptom: Symptom) -> Scenario | None:
    """Return the steps that had an effect, if the violation came."""
    if not (trial and symptom in trial.violations):
        return None
    return trim(trial.scenario, trial.record, trial.violations[symptom])
