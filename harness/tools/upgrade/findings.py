"""Say whose fault a carried job's failure is, and put the results of several jobs into one outcome."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import BaseModel

from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.outcomes import Outcome
from harness.model.sections import Section
from harness.model.text import pluralise
from harness.pipeline.steps.upgrade import EARLIER_RELEASE_FAILED
from harness.tools.upgrade.changes import ObjectChange

# The cluster is blamed for these as a rule, but a release brings its own permissions and CRDs.
_OF_A_RELEASE = ("rbac-denied", "operator-version-mismatch")
_MOST_CHANGES = 200


class JobResult(BaseModel, frozen=True):
    name: str
    # This is such as "the suspended TrainJob on the runtime torch-distributed".
    title: str
    outcome: Outcome
    # This is None if there were no two snapshots to compare.
    changes: tuple[ObjectChange, ...] | None = None
    # The changes are between a job of each release, and not within one job.
    is_new: bool = False


def explain(failure: Failure, title: str, aim: str, *, is_after_upgrade: bool, may_be_invalid: bool) -> Failure:
    """Blame the release that was running. What it accepted and ran is a valid job for the next one too."""
    is_of_cluster = failure.blame in (Blame.INFRASTRUCTURE, Blame.HARNESS) and failure.cause not in _OF_A_RELEASE
    when = "after the upgrade" if is_after_upgrade else "on the earlier release"
    summary = f"{when}, {title} did not {aim}"
    if is_of_cluster or (may_be_invalid and failure.blame is Blame.SPEC):
        return failure.model_copy(update={"summary": f"{summary}: {failure.summary}"})
    cause = "upgrade-broke-job" if is_after_upgrade else EARLIER_RELEASE_FAILED
    return Failure.of(cause, summary, [failure.summary, *failure.evidence])


def explain_doomed(failure: Failure, title: str, rejection: str) -> Failure:
    summary = f"the earlier release had already rejected {title}"
    return Failure.of(EARLIER_RELEASE_FAILED, summary, [rejection, f"After the upgrade: {failure.headline}"])


def list_change_lines(results: Sequence[JobResult]) -> list[str]:
    lines = []
    for is_new, heading in ((False, "The upgrade changed"), (True, "A new job differs from the earlier release's in")):
        if compared := [each for each in results if each.is_new == is_new and each.changes is not None]:
            rows = _group_changes(compared)
            lines.append(f"{heading}:" if rows else f"{heading} nothing ({pluralise(len(compared), 'job')}).")
            lines += (f"  {ObjectChange(*row[:-1]).describe()} ({row[-1]})" for row in rows)
    return lines


def _group_changes(results: Sequence[JobResult]) -> list[tuple[str, ...]]:
    """Return each change with the jobs that have it, the commonest first."""
    groups: dict[ObjectChange, list[str]] = defaultdict(list)
    for result in results:
        for change in result.changes or ():
            groups[change].append(result.name)
    rows: list[tuple[str, ...]] = [
        (*change, ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} others")
        for change, names in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]
    return rows[:_MOST_CHANGES]


def combine(results: Sequence[JobResult]) -> Outcome:
    """Return the outcome of a test that carried these jobs."""
    if not results:
        return Outcome(skip_reason="no kind that both releases serve can be in this state")
    failed = [each for each in results if each.outcome.failure]
    # The release under test comes first, so that trouble with the earlier one cannot hide its bug.
    failed.sort(key=lambda each: bool(each.outcome.failure and each.outcome.failure.blame is not Blame.OPERATOR))
    known = [each for each in results if each.outcome.known_failure]
    skipped = [each for each in results if each.outcome.skip_reason]
    failure = failed[0].outcome.failure if failed else None
    if failure:
        failure = failure.add_evidence(*(f"Also: {_describe(each.outcome)}" for each in failed[1:]))
    # A known failure is shown as one, even among passes.
    excuse = (known or skipped)[0].outcome.skip_reason if known or len(skipped) == len(results) else None
    changes = list_change_lines(results)
    count = len({change for each in results for change in each.changes or ()})
    notes = dict.fromkeys(note for each in results for note in each.outcome.note.split("; ") if note)
    summary = f"{pluralise(len(results) - len(skipped), 'job')}, {pluralise(count, 'change')}"
    return Outcome(
        failure=failure,
        skip_reason=None if failure else excuse,
        known_failure=bool(known) and not failure,
        note="; ".join([summary + (f", {len(skipped)} skipped" if skipped else ""), *notes]),
        output="\n".join([*(f"{each.name}: {_describe(each.outcome)}" for each in results), *changes]),
        warnings=tuple(f"{each.name}: {warning}" for each in results for warning in each.outcome.warnings),
        sections=tuple(_make_sections(results)),
        folder=(failed or known or results)[0].outcome.folder,
    )


def _describe(outcome: Outcome) -> str:
    return outcome.failure.headline if outcome.failure else outcome.skip_reason or "passed"


def _make_sections(results: Sequence[JobResult]) -> list[Section]:
    sections = [
        Section(
            title="Jobs",
            columns=("Job", "Result", "Its files"),
            rows=tuple((each.title, _describe(each.outcome), f"artifacts/{each.outcome.folder}") for each in results),
            failed=tuple(index for index, each in enumerate(results) if each.outcome.failure),
        )
    ]
    for is_new, title in ((False, "What the upgrade changed"), (True, "How a new job differs")):
        if rows := _group_changes([each for each in results if each.is_new == is_new]):
            columns = "Object", "Field", "Earlier release", "New release", "Jobs"
            sections.append(Section(title=title, columns=columns, rows=tuple(rows)))
    return sections
