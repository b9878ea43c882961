"""Shrink a scenario that broke an invariant, confirm it by replay, and keep one for each distinct violation."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.record import Record
from harness.pipeline.builds.build import Build
from harness.runner.checks.invariants import Violation
from harness.runner.run import RunResult
from harness.tools.explore.faults import describe_faults, drop_idle_steps, drop_late_steps
from harness.tools.explore.scenario_runner import ScenarioRunner
from harness.tools.explore.scenarios import Scenario

FOLDER = "findings"
# A race that comes two times in three would survive three replays too often.
_REPLAYS = 5
_MOST_ATTEMPTS = 2
_SHRINKING_SECONDS = 25

# This has an invariant, and the way in which it was broken.
_Symptom = tuple[str, str]
_Reproduce = Callable[[Scenario], Scenario | None]


class Sighting(NamedTuple):
    """This is one run in which a finding's rule broke."""

    scenario: Scenario
    record: Record
    # This is the text of the finding's spec.
    spec: str


class Finding(NamedTuple):
    name: str
    violation: Violation
    # This is empty if the order of the steps is enough.
    faults: str
    # This is its spec, relative to artifacts/.
    path: str
    seen: Sighting | None = None
    # These lines follow its summary in the terminal.
    details: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"{self.violation.summary} ({f'with {self.faults}' if self.faults else 'with no fault'})"


def _get_symptom(result: RunResult | None) -> _Symptom | None:
    return result.violation.symptom if result and result.violation else None


def _trim(scenario: Scenario, result: RunResult) -> Scenario:
    """Drop the steps that this run shows to be needless, which costs no further run."""
    assert result.violation
    return drop_idle_steps(drop_late_steps(scenario, result.record, result.violation), result.record)


def _choose_name(scenario: Scenario, symptom: _Symptom) -> str:
    return re.sub(r"[^a-z0-9]+", "-", " ".join([*symptom, describe_faults(scenario)]).lower())[:100].strip("-")


class Investigator:
    def __init__(self, build: Build, runner: ScenarioRunner, budget: Deadline, test_folder: str) -> None:
        self._build, self._runner, self._budget, self._test_folder = build, runner, budget, test_folder
        self._lock = threading.Lock()
        self._attempts: Counter[tuple[_Symptom, str]] = Counter()
        self._in_progress: set[_Symptom] = set()
        self._unconfirmed: dict[_Symptom, Finding] = {}
        self._found: dict[_Symptom, Finding] = {}

    @property
    def confirmed(self) -> list[Finding]:
        return sorted(self._found.copy().values())

    @property
    def doubts(self) -> list[Finding]:
        """Return what was seen, and then never replayed every time."""
        return [doubt for symptom, doubt in self._unconfirmed.items() if symptom not in self._found]

    def investigate(self, scenario: Scenario, result: RunResult) -> None:
        symptom, faults = _get_symptom(result), describe_faults(scenario)
        assert symptom
        with self._lock:
            # Further causes of one violation are most often the same bug again, and shrinking each takes a minute.
            if (
                symptom in self._found
                or symptom in self._in_progress
                or self._attempts[symptom, faults] >= _MOST_ATTEMPTS
            ):
                return
            self._attempts[symptom, faults] += 1
            self._in_progress.add(symptom)
        trimmed = _trim(scenario, result)
        others = []

        def reproduce(candidate: Scenario) -> Scenario | None:
            """Return the steps that had an effect, if the same violation comes. Another violation is kept for later."""
            outcome = self._runner.run(candidate)
            if not (outcome and outcome.violation):
                return None
            if _get_symptom(outcome) == symptom:
                return _trim(candidate, outcome)
            others.append((candidate, outcome))
            return None

        try:
            with self._runner.investigate():
                if not self._pursue(trimmed, symptom, reproduce):
                    self._note_doubt(scenario, result)
        finally:
            self._in_progress.discard(symptom)
        for other, outcome in others:
            if self._budget.remaining:
                self._investigate_side_effect(other, outcome)
            else:
                self._note_doubt(other, outcome)

    def _investigate_side_effect(self, scenario: Scenario, result: RunResult) -> None:
        """Try a violation without the faults first, since those were chosen for another."""
        if scenario.faults and _get_symptom(result) not in self._found:
            clean = self._runner.run(scenario.drop_faults())
            if clean and _get_symptom(clean) == _get_symptom(result):
                scenario, result = scenario.drop_faults(), clean
        self.investigate(scenario, result)

    def _pursue(self, scenario: Scenario, symptom: _Symptom, reproduce: _Reproduce) -> bool:
        """Return whether it became a finding. If it does not reproduce, retry with the job watch delayed."""

        def list_recurring(candidates: list[Scenario]) -> Iterator[Scenario]:
            return filter(None, (reproduce(each) for each in candidates if self._budget.remaining))

        recurring = reproduce(scenario) or next(list_recurring(scenario.list_lagging()), None)
        if not recurring:
            return False
        shrunk = self._shrink(recurring, reproduce)
        candidates = shrunk.list_lagging()
        if recurring != shrunk:
            candidates.append(recurring)
        fallbacks = list_recurring(candidates)
        return any(self._confirm(each, symptom) for each in chain([shrunk], fallbacks))

    def _shrink(self, scenario: Scenario, reproduce: _Reproduce) -> Scenario:
        """Go through the simpler scenarios once, since a removal that did not work seldom does later."""
        position, limit = 0, self._budget.at_most(_SHRINKING_SECONDS)
        while limit.remaining and (candidate := next(islice(scenario.list_simpler(), position, None), None)):
            if simpler := reproduce(candidate):
                scenario = simpler
            else:
                position += 1
        return scenario

    def _confirm(self, scenario: Scenario, symptom: _Symptom) -> bool:
        name = _choose_name(scenario, symptom)
        folder = f"{self._test_folder}/{name}"
        for _ in range(_REPLAYS):
            replay = self._runner.run(scenario, save_in=folder)
            if not (replay and replay.violation and _get_symptom(replay) == symptom):
                if replay and replay.violation:
                    self._note_doubt(scenario, replay)
                return False
            finding = Finding(name, replay.violation, describe_faults(scenario), f"{FOLDER}/{name}.yaml")
            record = replay.record
        spec = scenario.render(name, finding.summary)
        self._build.folder.save_artifact(finding.path, spec)
        self._found[symptom] = finding._replace(seen=Sighting(scenario, record, spec))
        log.info("     found %s", finding.summary)
        return True

    def _note_doubt(self, scenario: Scenario, first: RunResult) -> None:
        assert first.violation
        symptom = first.violation.symptom
        name = _choose_name(scenario, symptom)
        path = f"{self._test_folder}/{name}/unconfirmed.yaml"
        seen = Sighting(scenario, first.record, scenario.render(name))
        self._build.folder.save_artifact(path, seen.spec)
        self._unconfirmed[symptom] = Finding(name, first.violation, describe_faults(scenario), path, seen)
