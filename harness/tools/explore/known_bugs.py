"""Recognise a breach as a known bug: one of the operator's known failures, or a finding that the user keeps.

An excuse holds only for the same broken rule in a scenario that has what the bug needs, and only if the bug's own
test still fails in this search.
"""

import fnmatch
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import resources

import yaml

from harness.model.kinds.base import JobKind
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import known_failures
from harness.specs import loading
from harness.specs.schema.spec import Spec
from harness.tools.explore import scenarios
from harness.tools.explore.scenario_runner import ScenarioRun, Symptom
from harness.tools.explore.scenarios import Scenario
from harness.tools.explore.traits import list_traits

# A race can miss once on a busy operator.
_TRIES = 2


@dataclass(frozen=True)
class Signature:
    # Each is an invariant, a colon, and the way in which it is broken, where * stands for anything.
    breaks: Collection[str]
    # A scenario has each of these traits. `a|b` is met by either.
    needs: Collection[str] = ()
    # This pattern is found in each line of a panic that the bug causes, and that the operator recovers from.
    panics: str = ""

    def matches(self, symptom: Symptom, traits: Collection[str]) -> bool:
        is_alike = any(fnmatch.fnmatchcase(":".join(symptom), each) for each in self.breaks)
        return is_alike and all(any(fnmatch.filter(traits, one) for one in need.split("|")) for need in self.needs)


@dataclass(eq=False)
class KnownBug:
    test: Spec
    reason: str
    # A kept finding has none until its test has run.
    signatures: list[Signature]
    # This is None until its test has run.
    is_present: bool | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def read_bundled(kind: JobKind) -> dict[str, dict[str, list[Signature]]]:
    """Return the signatures of the known failures of this kind's operator, by suite and by test."""
    written = yaml.safe_load(resources.files(__package__).joinpath("known_bugs.yaml").read_text())
    return {
        suite: {name: [Signature(**each) for each in signatures] for name, signatures in tests.items()}
        for suite, tests in written.get(kind.api_version, {}).items()
    }


def list_known(build: Build, kind: JobKind, given: Sequence[Spec]) -> Iterator[KnownBug]:
    for suite, signatures in read_bundled(kind).items():
        for spec in (spec for spec in loading.load([suite]) if spec.name in signatures):
            if reason := known_failures.find_any_reason(spec, build):
                yield KnownBug(spec, reason, signatures[spec.name])
    for spec in (spec for spec in given if spec.declared.played and spec.invariants == "strict"):
        if not spec.is_bundled and (reason := known_failures.find_any_reason(spec, build)):
            yield KnownBug(spec, reason, [])


class KnownBugs:
    def __init__(self, bugs: Sequence[KnownBug], run: Callable[[Scenario], ScenarioRun | None]) -> None:
        self.bugs, self._run = bugs, run

    def find(self, symptom: Symptom, scenario: Scenario) -> KnownBug | None:
        traits = list_traits(scenario)

        def matches(bug: KnownBug) -> bool:
            return any(each.matches(symptom, traits) for each in bug.signatures)

        suspects = (bug for bug in self.bugs if matches(bug) or not bug.signatures)
        return next((bug for bug in suspects if self._is_present(bug) and matches(bug)), None)

    def _is_present(self, bug: KnownBug) -> bool:
        with bug.lock:
            if bug.is_present is None:
                scenario = scenarios.as_written(bug.test)
                trials = (self._run(scenario) for _ in range(_TRIES))
                broken = next((trial.violations for trial in trials if trial and trial.violations), {})
                if broken and not bug.signatures:
                    bug.signatures.append(Signature([":".join(each) for each in broken], list_traits(scenario)))
                bug.is_present = bool(broken)
            return bug.is_present
