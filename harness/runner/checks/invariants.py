"""These rules hold for a sound operator whatever a test does, and under every API fault. Each reads only a record.

Kubeflow's operator keeps the basic ones. The strict ones are what users expect, and some need an idle operator.
A rule's name is its function's. It yields a word for the way in which it was broken, and a sentence.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.model.failures import Failure
from harness.model.record import Record
from harness.runner.checks.history_rules import BASIC, STRICT, Rule
from harness.runner.checks.idle_rules import WHEN_IDLE, find_due_time
from harness.runner.checks.replay import JobHistory

__all__ = [
    "BASIC",
    "STRICT",
    "WHEN_IDLE",
    "Violation",
    "find_basic_violations",
    "find_due_time",
    "find_strict_violations",
]


class Violation(NamedTuple):
    invariant: str
    # Two violations of one invariant with different words here are likely to be different bugs.
    way: str
    detail: str
    # It may yet be put right, so it counts only once the operator is idle.
    may_clear: bool = False

    @property
    def symptom(self) -> tuple[str, str]:
        return self.invariant, self.way

    @property
    def summary(self) -> str:
        return f"{self.invariant}: {self.detail}"

    def to_failure(self) -> Failure:
        return Failure.of("invariant-violated", self.summary)


def find_basic_violations(record: Record) -> Iterator[Violation]:
    return _apply(BASIC, record)


def find_strict_violations(record: Record) -> Iterator[Violation]:
    """Yield the violations in a record that ends with every fault lifted, and the operator idle."""
    yield from _apply((*BASIC, *STRICT), record)
    is_managed_elsewhere = record.job_kind.get_run_policy(record.job).is_managed_elsewhere
    if not (record.job_deleted or is_managed_elsewhere or JobHistory(record).is_blocked_by_foreign_object):
        yield from (violation._replace(may_clear=True) for violation in _apply(WHEN_IDLE, record))


def _apply(rules: Iterable[Rule], record: Record) -> Iterator[Violation]:
    if not record.job:
        return
    history = JobHistory(record)
    for rule in rules:
        if (name := get_invariant_name(rule)) not in history.kind.description.skip_invariants:
            yield from (Violation(name, way, detail) for way, detail in rule(history))


def get_invariant_name(rule: Rule) -> str:
    return rule.__name__.strip("_").replace("_", "-")
