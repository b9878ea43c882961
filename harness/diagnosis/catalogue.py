"""Prints docs/causes.md."""

from harness.diagnosis.rulebook import rules
from harness.model.causes import CAUSES

_HEADING = """\
# Causes

Every failure has one of these ids. [diagnosis.md](diagnosis.md) says how it is chosen. Those with nothing under
"Recognised in text when" come only from a run's own steps and records.

This page is generated: `python -m harness.diagnosis.catalogue > docs/causes.md`.

| Cause | Blame | Recognised in text when | What to do |
|---|---|---|---|
"""


def page() -> str:
    rows = []
    for name, cause in sorted(CAUSES.items()):
        meanings = dict.fromkeys(rule.means for rule in rules() if rule.cause == name)
        rows.append(f"| `{name}` | {cause.blame} | {'; or '.join(meanings)} | {cause.remedy} |\n")
    return _HEADING + "".join(rows)


if __name__ == "__main__":
    print(page(), end="")
