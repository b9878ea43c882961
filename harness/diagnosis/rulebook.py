"""Load the rules that recognise a cause in text from rules/. CONTRIBUTING.md says how to add one."""

import functools
import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import BaseModel, BeforeValidator, Field

from harness.model.causes import CAUSES, Blame

# A replica reports these causes when the fault may be another replica's.
PEER_CAUSES = ("nccl-failed", "peer-unreachable", "rendezvous-failed", "waiting-for-chief")
_Lines = Annotated[tuple[str, ...], BeforeValidator(lambda block: block.splitlines())]
_TRAINING = r"^(Train )?Epoch:? \[?\d|(\b|_)loss\W+\d"
_HEADING = """\
# Causes

Every failure has one of these ids. [diagnosis.md](diagnosis.md) says how it is chosen. Those with nothing under
"Recognised in text when" come only from a run's own steps and records.

This page is generated: `python -m harness.diagnosis.rulebook > docs/causes.md`.

| Cause | Blame | Recognised in text when | What to do |
|---|---|---|---|
"""


class Source(StrEnum):
    """The source of a text matters, since the same words can mean one cause on a CI host and another in a pod."""

    TOOL = "tool"
    API = "api"
    OPERATOR = "operator"
    STATUS = "status"
    LOG = "log"


class Rule(BaseModel, frozen=True, extra="forbid"):
    cause: str
    means: str
    seen_in: frozenset[Source]
    # A hint is also said in passing, or as a result of something else, so it counts only where nothing else does.
    hint: bool = False
    says: _Lines
    unless: str = ""
    given: str = ""
    refuted_by: str = ""
    cleared_by: str = ""
    cleared_by_training: bool = False
    # These replace the cause's own, where the text shows more than the cause does.
    blame: Blame | None = None
    remedy: str = ""
    # The first of these patterns that the matching lines or the exception have gives the remedy instead.
    remedies: dict[str, str] = Field(default_factory=dict)
    # Each pattern that the matching lines have adds its sentence to the remedy, with its groups filled in.
    details: dict[str, str] = Field(default_factory=dict)
    examples: _Lines
    harmless: _Lines = ()

    @property
    def pattern(self) -> str:
        return "|".join(self.says)

    @property
    def recovery(self) -> str:
        """Return the pattern which, after a match, shows that the program got past it."""
        return "|".join(filter(None, [self.cleared_by, _TRAINING if self.cleared_by_training else ""]))

    def describe_details(self, lines: str) -> Iterator[str]:
        for pattern, sentence in self.details.items():
            if found := re.search(pattern, lines):
                yield found.expand(sentence)


# This has no pattern. It applies when the exception that ended a program matches no other rule.
PROGRAM_ERROR = Rule(
    cause="program-error",
    means="the program ended with an exception that nothing outside it explains",
    seen_in=frozenset([Source.LOG]),
    says="",
    examples="",
)


@functools.cache
def load_rules() -> tuple[Rule, ...]:
    """Return the rules in order of priority: a cause comes before its effects, and hints come last."""
    files = sorted(Path(__file__).with_name("rules").glob("*.yaml"))
    written = [Rule(**entry) for file in files for entry in yaml.load(file.read_bytes(), yaml.CSafeLoader)]
    return tuple(sorted(written, key=lambda rule: rule.hint))


@functools.cache
def load_mistakes() -> dict[str, str]:
    """Return a remedy for each pattern with which a framework reports a mistake in the program that calls it."""
    return dict(yaml.load(Path(__file__).with_name("mistakes.yaml").read_bytes(), yaml.CSafeLoader))


def render_causes_page() -> str:
    rows = []
    for name, cause in sorted(CAUSES.items()):
        meanings = dict.fromkeys(rule.means for rule in (*load_rules(), PROGRAM_ERROR) if rule.cause == name)
        rows.append(f"| `{name}` | {cause.blame} | {'; or '.join(meanings)} | {cause.remedy} |\n")
    return _HEADING + "".join(rows)


if __name__ == "__main__":
    print(render_causes_page(), end="")
