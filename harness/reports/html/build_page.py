"""Render one build as one HTML file, which needs no script and nothing from elsewhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.formats import prow
from harness.history.streaks import Streak
from harness.history.summaries import BuildSummary
from harness.host import files
from harness.host.terminal import log
from harness.model.failures import Failure, explain
from harness.model.outcomes import ABORT_CAUSES, FINISH, REPEAT_SIGN, Attempt, Case, CaseType, Mark, Outcome
from harness.model.record import Record
from harness.model.sections import Section
from harness.model.stored import Stored
from harness.model.text import pluralise, shorten
from harness.model.verdict import Verdict
from harness.reports import console
from harness.reports.html import markup
from harness.reports.html.charts import Charts, chart_build
from harness.reports.html.logs import FAILED_LOG_BYTES, PASSED_LOG_BYTES, Log, LogReader
from harness.reports.html.timeline import Axis, Bar, Timeline, make_timeline
from harness.runner.recording.artifacts import RECORD

# These limits keep a page to a few megabytes. The artifacts have the rest.
_MAX_FAILURES_IN_FULL = 30
_MAX_OTHERS_IN_FULL = 150
_BUILD_LOG_BYTES = 60_000
_EVIDENCE_CHARACTERS = 8_000


@dataclass(frozen=True)
class PageData:
    job: prow.ProwJob
    build_id: str
    started_at: float
    ended_at: float
    verdict: Verdict
    facts: Mapping[str, str]
    # This gives the command that runs a case again, by a test's name or by `step NAME`.
    commands: Mapping[str, str]
    # These date the failures. A repeated test has one, under its own name.
    streaks: Mapping[Case, Streak]
    # These are the job's builds before this one, newest first, for the charts.
    earlier: list[BuildSummary]
    artifacts: Path
    log: Path
    # This is the build's gs:// address, if it is published to a bucket.
    address: str | None
    # These commands examine a failure on a kept cluster.
    inspections: Mapping[Case, list[str]]


class Trail(NamedTuple):
    """A server shows these links above each page of a build."""

    job_name: str
    build_id: str
    root: str
    history: str
    folder: str
    # These say what people have done to the build's run.
    remarks: tuple[str, ...] = ()


class AttemptView(NamedTuple):
    """The page shows this much of a step, or of one attempt at a test."""

    failure: Failure | None
    evidence: str = ""
    timeline: Timeline | None = None
    logs: tuple[Log, ...] = ()
    note: str = ""
    logs_note: str = ""
    # The last attempt's are in its row.
    charts: Charts | None = None
    sections: tuple[Section, ...] = ()


class CaseRow(NamedTuple):
    case: Case
    outcome: Outcome
    bars: list[Bar]
    attempts: list[AttemptView]
    command: str
    inspection: str
    charts: Charts | None

    @property
    def whole_case(self) -> Case:
        """Return the case without the number of its repetition, which is how the history knows it."""
        return Case(self.case.kind, self.case.name.partition(REPEAT_SIGN)[0])

    @property
    def reported(self) -> int:
        """Return the index of the attempt whose failure JUnit and the terminal report, which the card shows first."""
        return len(self.attempts) - (2 if self.outcome.mark is Mark.FLAKY and self.attempts[1:] else 1)


class PageContent(Stored, frozen=True, defer_build=True):
    """This is all that a page shows but the dates of its failures. A row is stored as a list.

    So a new field goes last and has a default, and raises the version.
    """

    version: int = 2
    job_name: str
    build_id: str
    started_at: float
    axis: Axis
    state: str
    headline: str
    operator: str
    commit: str
    counts: list[tuple[Mark, int]]
    metadata: list[tuple[str, str]]
    flaky_repeats: list[str]
    rows: list[CaseRow]
    logs: list[Log]


def render_files(page: PageData) -> dict[str, bytes]:
    """Return the page and its content, by their names in artifacts/."""
    verdict = page.verdict
    axis = Axis(page.started_at, page.ended_at - page.started_at)
    rows = list(_make_rows(page, axis))
    others = (path for folder in ("operator", "cluster") for path in sorted((page.artifacts / folder).glob("*")))
    reader = LogReader(page.artifacts, page.address)
    content = PageContent(
        job_name=page.job.name,
        build_id=page.build_id,
        started_at=page.started_at,
        axis=axis,
        state=_get_state(verdict),
        headline=_make_headline(verdict, _list_failed(rows)),
        operator=page.facts["operator"],
        commit=page.facts.get(prow.COMMIT_KEY, ""),
        counts=[(mark, verdict.test_marks[mark]) for mark in Mark if verdict.test_marks[mark]],
        metadata=list(_list_metadata(page)),
        flaky_repeats=list(console.describe_flaky_repeats(verdict)),
        rows=rows,
        logs=[
            *reader.read_ends([page.log], page.log.parent, _BUILD_LOG_BYTES),
            *reader.read_ends(others, page.artifacts, PASSED_LOG_BYTES if verdict.passed else FAILED_LOG_BYTES),
        ],
    )
    return {prow.PAGE_CONTENT: content.to_bytes(), prow.PAGE: render(content, page.streaks)}


def render(
    content: PageContent,
    streaks: Mapping[Case, Streak],
    trail: Trail | None = None,
    links: Mapping[str, str] | None = None,
) -> bytes:
    """Render the page. A server gives its `trail`, and `links` to the builds that the streaks name, by path."""
    flaky = [row for row in content.rows if row.outcome.mark is Mark.FLAKY]
    failed_or_flaky = _list_failed(content.rows) + flaky
    # A link to a repeated test leads to its worst repetition.
    worst = {row.whole_case: row.case for row in reversed([*failed_or_flaky, *content.rows])}
    return markup.render(
        "build.html",
        page=content,
        failed_or_flaky=failed_or_flaky,
        worst=worst,
        streaks=streaks,
        trail=trail,
        links=links,
    )


def _list_failed(rows: list[CaseRow]) -> list[CaseRow]:
    failed = [row for row in rows if row.outcome.mark in (Mark.FAILED, Mark.UNFINISHED)]
    # Whatever stops a build fails its last step too, and that failure is shown only once.
    shown = {row.outcome.failure for row in failed if row.case != FINISH}
    return [row for row in failed if row.case != FINISH or row.outcome.failure not in shown]


def _get_state(verdict: Verdict) -> str:
    if verdict.passed:
        return "flaky" if verdict.test_marks[Mark.FLAKY] else "passed"
    return "aborted" if prow.get_result(verdict) == "ABORTED" else "failed"


def _make_headline(verdict: Verdict, failed: list[CaseRow]) -> str:
    marks = verdict.test_marks
    total = pluralise(len(verdict.tests), "test")
    if verdict.passed and not marks[Mark.FLAKY]:
        return f"Passed: {marks[Mark.PASSED]} of {total}"
    if not failed:
        return f"{'Passed, but' if verdict.passed else 'Failed:'} {marks[Mark.FLAKY]} of {total} needed a retry"
    if (last := verdict.failures.get(FINISH)) and last.cause in ABORT_CAUSES:
        return f"Failed: the run was {'stopped' if last.cause == 'interrupted' else 'killed'} before its end"
    if marks[Mark.FAILED]:
        return f"Failed: {marks[Mark.FAILED]} of {total}"
    return f"Failed at the step {failed[0].case.name}"


def _list_metadata(page: PageData) -> Iterator[tuple[str, str]]:
    job = page.job
    refs = {"repository": job.repo, "pull-request": str(job.pull or ""), "commit": job.commit}
    known = {name: value for name, value in (refs | dict(page.facts)).items() if value}
    for name in sorted(known, key=lambda name: not name.startswith("operator")):
        if name not in ("flaky-tests", prow.SCHEDULE_KEY):
            yield name.replace("-", " "), shorten(known[name], 400)


def _make_rows(page: PageData, axis: Axis) -> Iterator[CaseRow]:
    remaining = {True: _MAX_FAILURES_IN_FULL, False: _MAX_OTHERS_IN_FULL}
    for case, outcome in page.verdict.outcomes.items():
        is_test = case.kind is CaseType.TEST
        has_failures = bool(outcome.failed_attempts)
        spans = [(each.started_at, each.seconds, Mark.FAILED) for each in outcome.earlier]
        spans.append((outcome.started_at, outcome.seconds, outcome.mark))
        attempts = [AttemptView(outcome.failure, _format_evidence(outcome.failure))]
        if is_test and (outcome.earlier or outcome.started_at) and outcome.mark is not Mark.SKIPPED:
            remaining[has_failures] -= 1
            attempts = list(_make_attempt_views(page, case.name, outcome, in_full=remaining[has_failures] >= 0))
        yield CaseRow(
            case=case,
            outcome=outcome,
            bars=[axis.make_bar(start, start + seconds, "", mark) for start, seconds, mark in spans if start],
            attempts=attempts,
            command=page.commands.get(case.name if is_test else f"step {case.name}", ""),
            inspection="\n".join(page.inspections.get(case, ())),
            charts=_make_charts(page, case.name, outcome),
        )


def _make_attempt_views(page: PageData, name: str, outcome: Outcome, *, in_full: bool) -> Iterator[AttemptView]:
    for number, attempt in enumerate(outcome.earlier, 1):
        view = _make_attempt_view(page, name, number, attempt, has_failed=True, in_full=in_full)
        yield view._replace(charts=_make_charts(page, name, Outcome(**dict(attempt))), sections=attempt.sections)
    has_failed = outcome.mark not in (Mark.PASSED, Mark.FLAKY)
    yield _make_attempt_view(page, name, len(outcome.earlier) + 1, outcome, has_failed=has_failed, in_full=in_full)


def _make_attempt_view(
    page: PageData, name: str, number: int, attempt: Attempt | Outcome, *, has_failed: bool, in_full: bool
) -> AttemptView:
    view = AttemptView(attempt.failure, _format_evidence(attempt.failure))
    folder = attempt.folder or prow.get_test_folder(name, number)
    if not in_full:
        return view._replace(note=f"To keep this page small, its logs are only in artifacts/{folder}/.")
    record = Record()
    try:
        if (data := files.read(page.artifacts / folder / RECORD)) is not None:
            record = Record.from_bytes(data, RECORD)
            ended_at = (attempt.started_at or 0) + attempt.seconds
            view = view._replace(timeline=make_timeline(record, ended_at, has_failed=has_failed))
        elif not attempt.sections:
            view = view._replace(note="It left no record of its job or pods.")
    except Exception as exception:
        log.debug("cannot draw the timeline in %s: %s", folder, explain(exception).describe())
        view = view._replace(note=f"Its timeline cannot be drawn: {explain(exception).summary}")
    logs, left_out = LogReader(page.artifacts, page.address).read_attempt(folder, record, has_failed=has_failed)
    return view._replace(logs=logs, logs_note=left_out)


def _make_charts(page: PageData, name: str, outcome: Outcome) -> Charts | None:
    return chart_build(name, outcome, page.started_at, page.earlier) if outcome.metrics else None


def _format_evidence(failure: Failure | None) -> str:
    return shorten("\n".join(failure.evidence), _EVIDENCE_CHARACTERS) if failure else ""
