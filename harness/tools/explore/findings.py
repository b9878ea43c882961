"""Sort each breach of an invariant into known bugs and news. Shrink what is new, and confirm it by replay."""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.record import Record
from harness.pipeline.builds.build import Build
from harness.runner.checks.invariants import Violation
from harness.runner.recording import artifacts
from harness.tools.explore.faults import describe_faults
from harness.tools.explore.known_bugs import KnownBug, KnownBugs, Signature
from harness.tools.explore.scenario_runner import ScenarioRun, ScenarioRunner, Symptom
from harness.tools.explore.scenarios import Scenario
from harness.tools.explore.shrinking import Shrinker
from harness.tools.explore.traits import list_traits, list_traits_without_faults
from harness.tools.explore.trimming import trim
from harness.tools.explore.turns import Turns

FOLDER = "findings"
# Further causes of one violation are most often the same bug again, and the search is red already.
_MOST_FINDINGS_OF_A_SYMPTOM = 2
_MOST_ATTEMPTS = 4
# Each runs a few scenarios at once, and the rest of the places are left to new ones.
_MOST_INVESTIGATIONS = 2
_MOST_SAVED_REPEATS = 10
# The second creation is refused, so nothing else can follow from it.
_HARMLESS = "nothing-is-created-twice"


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


def _choose_name(scenario: Scenario, symptom: Symptom) -> str:
    return re.sub(r"[^a-z0-9]+", "-", " ".join([*symptom, describe_faults(scenario)]).lower())[:95].strip("-")


class Investigator:
    def __init__(
        self,
        build: Build,
        runner: ScenarioRunner,
        turns: Turns,
        known: Sequence[KnownBug],
        budget: Deadline,
        test_folder: str,
    ) -> None:
        self._build, self._budget, self._test_folder = build, budget, test_folder
        self._shrinker = Shrinker(runner, turns, budget)
        self._known = KnownBugs(known, self._shrinker.run)
        self._lock = threading.Lock()
        self._places = threading.Semaphore(_MOST_INVESTIGATIONS)
        self._names: Counter[str] = Counter()
        self._repeats: Counter[str] = Counter()
        self._attempts: Counter[Symptom] = Counter()
        self._symptom_locks: dict[Symptom, threading.Lock] = {}
        self._unconfirmed: dict[Symptom, Finding] = {}
        self._found: list[tuple[Signature, Finding]] = []
        # Each has its first sighting.
        self.set_aside: dict[KnownBug, Finding] = {}

    @property
    def confirmed(self) -> list[Finding]:
        return sorted((finding for _, finding in self._found), key=lambda finding: finding.name)

    @property
    def doubts(self) -> list[Finding]:
        """Return what was seen, and then never replayed every time."""
        found = {finding.violation.symptom for finding in self.confirmed}
        return [doubt for symptom, doubt in self._unconfirmed.items() if symptom not in found]

    def investigate(self, trial: ScenarioRun) -> None:
        for symptom in trial.violations:
            if self._is_old(trial, symptom):
                continue
            first = self._save_breach(trial, symptom)
            with self._symptom_locks.setdefault(symptom, threading.Lock()):
                # The investigation that this one has waited for may have been of the same bug.
                if not (self._find_found(trial, symptom) or self._pursue(trial, symptom)):
                    self._unconfirmed.setdefault(symptom, first)

    def _is_old(self, trial: ScenarioRun, symptom: Symptom) -> bool:
        """Return whether the breach is a known bug or an earlier finding, and if so count it."""
        if bug := self._known.find(symptom, trim(trial.scenario, trial.record, trial.violations[symptom])):
            self._set_aside(bug, trial, symptom)
        elif found := self._find_found(trial, symptom):
            self._save_repeat(found.name, trial, symptom)
        else:
            return False
        return True

    def _find_found(self, trial: ScenarioRun, symptom: Symptom) -> Finding | None:
        traits = list_traits_without_faults(trial.scenario)
        return next((finding for signature, finding in self._found if signature.matches(symptom, traits)), None)

    def _set_aside(self, bug: KnownBug, trial: ScenarioRun, symptom: Symptom) -> None:
        saved = self._save_repeat(bug.test.name, trial, symptom)
        if saved and self.set_aside.setdefault(bug, saved) is saved:
            log.info("     met a known bug: %s", bug.reason)

    def _pursue(self, trial: ScenarioRun, symptom: Symptom) -> bool:
        """Return whether the breach has been explained."""
        alike = sum(finding.violation.symptom == symptom for finding in self.confirmed)
        self._attempts[symptom] += 1
        if alike >= _MOST_FINDINGS_OF_A_SYMPTOM or self._attempts[symptom] > _MOST_ATTEMPTS:
            return False
        with self._places:
            # A finding of another symptom may have shown this one too.
            if self._find_found(trial, symptom):
                return True
            # Those that were still waiting when the time ran out would keep the search going for long.
            if not self._budget.remaining and self._attempts[symptom] > 1:
                return False
            replays = self._shrinker.list_replays(trial, symptom)
            replay = next(replays, None)
        while replay:
            if last := self._shrinker.replay_alone(replay.scenario, symptom):
                if not self._set_aside_as_effect(last, symptom):
                    self._keep(last, symptom)
                return True
            replay = next(replays, None)
        return False

    def _set_aside_as_effect(self, smallest: ScenarioRun, symptom: Symptom) -> bool:
        """Return whether the symptom cannot be had without a known bug that does harm, and so follows from it."""
        for other, violation in smallest.violations.items():
            may_be_cause = other == symptom or not (violation.may_clear or violation.invariant == _HARMLESS)
            if may_be_cause and (bug := self._known.find(other, smallest.scenario)):
                bug.signatures.append(Signature([":".join(symptom)], list_traits(smallest.scenario)))
                self._set_aside(bug, smallest, other)
                return True
        return False

    def _keep(self, trial: ScenarioRun, symptom: Symptom) -> None:
        scenario = trial.scenario
        name = self._make_unique(_choose_name(scenario, symptom))
        finding = Finding(name, trial.violations[symptom], describe_faults(scenario), f"{FOLDER}/{name}.yaml")
        spec = scenario.render(name, finding.summary)
        self._build.folder.save_artifact(finding.path, spec)
        self._save_record(f"{self._test_folder}/{name}", trial.record)
        signature = Signature([":".join(each) for each in trial.violations], list_traits_without_faults(scenario))
        self._found.append((signature, finding._replace(seen=Sighting(scenario, trial.record, spec))))
        log.info("     found %s", finding.summary)

    def _save_repeat(self, bug: str, trial: ScenarioRun, symptom: Symptom) -> Finding | None:
        with self._lock:
            self._repeats[bug] += 1
            is_wanted = self._repeats[bug] <= _MOST_SAVED_REPEATS
        return self._save_breach(trial, symptom) if is_wanted else None

    def _save_breach(self, trial: ScenarioRun, symptom: Symptom) -> Finding:
        name = _choose_name(trial.scenario, symptom)
        folder = self._make_unique(f"{self._test_folder}/breaches/{name}")
        seen = Sighting(trial.scenario, trial.record, trial.scenario.render(name))
        self._build.folder.save_artifact(path := f"{folder}/unconfirmed.yaml", seen.spec)
        self._save_record(folder, trial.record)
        return Finding(name, trial.violations[symptom], describe_faults(trial.scenario), path, seen)

    def _save_record(self, folder: str, record: Record) -> None:
        for name, text in artifacts.render_files(record):
            self._build.folder.save_artifact(f"{folder}/{name}", text)

    def _make_unique(self, name: str) -> str:
        with self._lock:
            self._names[name] += 1
            return name if self._names[name] == 1 else f"{name}-{self._names[name]}"
