"""The lines that the terminal and build-log.txt show."""

import textwrap

from harness.model.outcomes import Case, Kind, Outcome, Status
from harness.model.text import plural, shorten
from harness.model.verdict import Verdict

_MARKS = {Status.PASSED: "PASS", Status.FAILED: "FAIL", Status.SKIPPED: "SKIP"}


def _title(case: Case) -> str:
    return f"test {case.name}" if case.kind is Kind.TEST else case.name


def started(case: Case, seconds: float) -> str:
    return f".... {_title(case):<28} up to {seconds:.0f} s"


def ended(case: Case, outcome: Outcome) -> str:
    detail = outcome.failure.headline if outcome.failure else outcome.skip_reason or outcome.note
    detail = shorten(" ".join(detail.split()), 300)
    return f"{_MARKS[outcome.status]} {_title(case):<28} {outcome.seconds:5.1f} s  {detail}".rstrip()


def summary(verdict: Verdict) -> str:
    paragraphs = []
    not_run = []
    for case, failure in verdict.failures.items():
        if failure.summary.startswith("not run,"):
            not_run.append(_title(case))
        else:
            # Indented, so that no line of a pod's log can pass for one of ours.
            paragraphs.append(f"FAIL {_title(case)}\n{textwrap.indent(failure.describe(), '     | ')}")
    if not_run:
        paragraphs.append(f"FAIL not run: {shorten(', '.join(not_run), 400)}")
    counts = ", ".join(f"{verdict.count_tests(status)} {status}" for status in Status)
    failed_steps = sum(case.kind is Kind.STEP for case in verdict.failures)
    steps = f"; {plural(failed_steps, 'step')} failed" if failed_steps else ""
    paragraphs.append(
        f"{'PASS The build passed' if verdict.passed else 'FAIL The build failed'}. Tests: {counts}{steps}."
    )
    return "\n" + "\n\n".join(paragraphs)
