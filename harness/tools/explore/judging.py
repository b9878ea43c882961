"""Decide which of the things that a search saw fail its build."""

from collections.abc import Collection, Sequence

from harness.config.settings import Settings
from harness.model.failures import Failure
from harness.model.text import pluralise
from harness.pipeline.steps import known_failures
from harness.tools.explore.findings import Finding

_CAUSE = "invariant-violated"
# This is judged after a wait, so an operator that is only slow can seem to break it.
_JUDGED_BY_WAITING = "touching-a-job-changes-nothing"


def judge_findings(
    confirmed: Sequence[Finding], doubts: Sequence[Finding], settings: Settings, kept: Collection[str] = ()
) -> tuple[Failure | None, list[str]]:
    """Return the failure, if there is one, and the warnings. `kept` has the names of the known bugs' tests."""
    count, evidence, warnings = 0, [], []
    for finding in (*confirmed, *doubts):
        text = finding.summary if finding in confirmed else f"{finding.summary}; it does not replay every time"
        if reason := _find_excuse(finding, settings, kept):
            warnings.append(f"known failure: {reason}: artifacts/{finding.path}")
        elif fails_the_search(finding, confirmed, settings, kept):
            count += 1
            evidence += [text, *(f"  {line}" for line in (f"artifacts/{finding.path}", *finding.details))]
        else:
            warnings.append(f"{text}: artifacts/{finding.path}")
    if not count:
        return None, warnings
    remedy = "Each finding is a spec. Copy it among your tests, and run it until the operator passes."
    return Failure.of(_CAUSE, f"the search made {pluralise(count, 'finding')}", evidence, remedy=remedy), warnings


def fails_the_search(finding: Finding, confirmed: Sequence[Finding], settings: Settings, kept: Collection[str]) -> bool:
    return not _find_excuse(finding, settings, kept) and (finding in confirmed or _is_proof(finding))


def _find_excuse(finding: Finding, settings: Settings, kept: Collection[str]) -> str | None:
    # A finding that has the name of a kept test is another bug, or it would have been set aside.
    return None if finding.name in kept else known_failures.find_reason(finding.name, _CAUSE, settings)


def _is_proof(finding: Finding) -> bool:
    """Say whether one sighting is enough, as it is when the operator did something that it must never do."""
    return not finding.violation.may_clear and finding.violation.invariant != _JUDGED_BY_WAITING
