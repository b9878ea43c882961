"""Format the lines that the terminal and build-log.txt show."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping

from harness.model.failures import Failure
from harness.model.outcomes import REPEAT_SIGN, Case, CaseType, Mark, Outcome, Status
from harness.model.text import pluralise, shorten
from harness.model.verdict import Verdict

_WORDS = {Status.PASSED: "PASS", Status.FAILED: "FAIL", Status.SKIPPED: "SKIP"}


def format_title(case: Case) -> str:
    return f"test {case.name}" if case.kind is CaseType.TEST else case.name


def format_start(case: Case, seconds: float, attempt: int = 1) -> str:
    return f".... {format_title(case):<28} up to {seconds:.0f} s" + (f", attempt {attempt}" if attempt > 1 else "")


def format_end(case: Case, outcome: Outcome, flaky_tests: str = "") -> str:
    """Format the line that ends a case. `flaky_tests` is given for a case that stands for a whole build."""
    word = _WORDS[outcome.status]
    detail = outcome.skip_reason or outcome.note
    if outcome.failure:
        detail = outcome.failure.headline
    elif outcome.mark is Mark.FLAKY:
        word, detail = "FLAKY", f"it passed only on attempt {len(outcome.earlier) + 1}"
    elif outcome.warnings:
        detail = f"warning: {outcome.warnings[0]}"
    elif flaky_tests:
        word, detail = "FLAKY", f"flaky tests: {flaky_tests}"
    if outcome.shared_gpus:
        detail = f"(shared GPU) {detail}"
    if outcome.fitted:
        detail = f"(fitted) {detail}"
    detail = shorten(" ".join(detail.split()), 300)
    return f"{f'{word} {format_title(case)}':<33} {outcome.seconds:5.1f} s  {detail}".rstrip()


def format_summary(verdict: Verdict, flaky: Mapping[str, str] | None = None) -> str:
    """Format the end of a build. `flaky` describes, by name, the tests that earlier builds show to be flaky."""
    paragraphs = []
    not_run = []
    alike: dict[str, list[Case]] = defaultdict(list)
    for case, failure in verdict.failures.items():
        if verdict.outcomes[case].mark is not Mark.NOT_RUN:
            alike[failure.headline].append(case)
    for case, outcome in verdict.outcomes.items():
        if outcome.mark is Mark.NOT_RUN:
            not_run.append(format_title(case))
        elif outcome.failure:
            # Failures with one reason are shown together, with the evidence of the first.
            group = alike[outcome.failure.headline]
            if case == group[0]:
                headings = (_format_heading(each, verdict.outcomes[each]) for each in group)
                paragraphs.append(_format_failure("\n".join(headings), outcome.failure))
        elif outcome.mark is Mark.FLAKY:
            heading = f"FLAKY {format_title(case)} passed only after this, on attempt {len(outcome.earlier) + 1}"
            paragraphs.append(_format_failure(heading, outcome.earlier[-1].failure))
        for warning in outcome.warnings:
            paragraphs.append(f"WARN {format_title(case)}: {shorten(' '.join(warning.split()), 500)}")
    paragraphs += [f"SKIP test {name}: {each.skip_reason}" for name, each in verdict.skipped_comparisons.items()]
    if not_run:
        paragraphs.append(f"FAIL not run: {shorten(', '.join(not_run), 400)}")
    across_builds = (f"{name} {text}" for name, text in (flaky or {}).items())
    if lines := "\n".join([*describe_flaky_repeats(verdict), *across_builds]):
        paragraphs.append(textwrap.indent(lines, "FLAKY test "))
    failed_steps = sum(case.kind is CaseType.STEP and format_title(case) not in not_run for case in verdict.failures)
    steps = f"; {pluralise(failed_steps, 'step')} failed" if failed_steps else ""
    result = "PASS The build passed" if verdict.passed else "FAIL The build failed"
    paragraphs.append(f"{result}. Tests: {_format_counts(verdict)}{steps}.")
    return "\n" + "\n\n".join(paragraphs)


def describe_flaky_repeats(verdict: Verdict) -> Iterator[str]:
    """Yield a sentence for each repeated test that both passed and failed."""
    runs: dict[str, list[Mark]] = defaultdict(list)
    for name, outcome in verdict.tests.items():
        if REPEAT_SIGN in name and outcome.mark in (Mark.PASSED, Mark.FAILED, Mark.FLAKY):
            runs[name.partition(REPEAT_SIGN)[0]].append(outcome.mark)
    for name, marks in runs.items():
        if set(marks) not in ({Mark.PASSED}, {Mark.FAILED}):
            yield f"{name} failed in {len(marks) - marks.count(Mark.PASSED)} of {len(marks)} runs"


def _format_heading(case: Case, outcome: Outcome) -> str:
    return f"FAIL {format_title(case)}" + (f", attempt {len(outcome.earlier) + 1}" if outcome.earlier else "")


def _format_failure(heading: str, failure: Failure) -> str:
    # The text is indented, so that no line of a pod's log can pass for one of ours.
    return heading + "\n" + textwrap.indent(f"{failure.describe()}\nTo blame: {failure.blame}", "     | ")


def _format_counts(verdict: Verdict) -> str:
    marks = verdict.test_marks
    failed = marks[Mark.FAILED] + marks[Mark.UNFINISHED]
    skipped = marks[Mark.SKIPPED] + len(verdict.skipped_comparisons)
    counts = [f"{marks[Mark.PASSED]} passed", f"{failed} failed", f"{skipped} skipped"]
    if marks[Mark.NOT_RUN]:
        counts.append(f"{marks[Mark.NOT_RUN]} not run")
    if warnings := sum(len(outcome.warnings) for outcome in verdict.tests.values()):
        counts.append(pluralise(warnings, "warning"))
    if fitted := sum(outcome.fitted for outcome in verdict.tests.values()):
        counts.append(f"{fitted} fitted")
    if marks[Mark.FLAKY]:
        counts.append(f"{marks[Mark.FLAKY]} flaky")
    if marks[Mark.KNOWN_FAILURE]:
        counts.append(pluralise(marks[Mark.KNOWN_FAILURE], "known failure"))
    return ", ".join(counts)
