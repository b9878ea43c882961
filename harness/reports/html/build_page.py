"""Render one build as one HTML file, which needs no script and nothing from elsewhere."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harness.formats import prow
from harness.history.streaks import Streak
from harness.history.summaries import BuildSummary
from harness.host import files
from harness.host.terminal import log
from harness.model.failures import Failure, explain
from harness.model.outcomes import ABORT_CAUSES, FINISH, REPEAT_SIGN, Attempt, Case, CaseType, Mark, Outcome
from harness.model.record import Record
from harness.model.stored import Stored
from harness.model.text import pluralise, shorten
from harness.model.verdict import Verdict
from harness.reports import console
from harness.reports.html import charts, markup
from harness.runner.recording.phase_history import (
    PhaseHistory,
    TimelineEvent,
    list_phase_histories,
    list_timeline_events,
)
from harness.stores.store import get_web_address

# These limits keep a page to a few megabytes. The artifacts have the rest.
_MAX_FAILURES_IN_FULL = 30
_MAX_OTHERS_IN_FULL = 150
_MAX_LOGS = 12
_FAILED_LOG_BYTES = 12_000
_PASSED_LOG_BYTES = 2_000
_BUILD_LOG_BYTES = 60_000
_EVIDENCE_CHARACTERS = 8_000
_MAX_LANES = 40
# The axis goes on past the test's end, so that the last state of each lane can be read.
_AXIS_MARGIN = 1.15


class Bar(NamedTuple):
    # The position and width are percentages of the axis.
    left: float
    width: float
    label: str
    css_class: str


@dataclass(frozen=True)
class Axis:
    start: float
    seconds: float

    def locate(self, at: float) -> float:
        return round(min(max(100 * (at - self.start) / max(self.seconds, 0.001), 0), 100), 2)

    def make_bar(self, start: float, end: float, label: str, css_class: str) -> Bar:
        return Bar(self.locate(start), round(self.locate(end) - self.locate(start), 2), label, css_class)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        unit, name = 1, "s"
        if self.seconds >= 5 * 3600:
            unit, name = 3600, "h"
        elif self.seconds >= 5 * 60:
            unit, name = 60, "min"
        least = max(self.seconds, 0.5) / unit / 5
        power = 10 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        offsets = [number * step for number in range(5) if number * step * unit < self.seconds * 0.92]
        return [(self.locate(self.start + offset * unit), f"{offset:g} {name}") for offset in offsets]


class Lane(NamedTuple):
    name: str
    bars: list[Bar]


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    lanes: list[Lane]
    lanes_left_out: int
    # Each action of the test has a position on the axis, and a text.
    actions: list[tuple[float, str]]
    # The events say in words what the lanes show.
    events: list[TimelineEvent]


@dataclass(frozen=True)
class PageData:
    job: prow.ProwJob
    build_id: str
    started_at: float
    ended_at: float
    verdict: Verdict
    facts: Mapping[str, str]
    # This gives, by test, the command that runs it again.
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


class Log(NamedTuple):
    name: str
    link: str
    # Cloud Storage redirects a browser to an address that serves only the page, where a relative link leads nowhere.
    bucket_link: str | None
    text: str
    is_cut: bool


class AttemptView(NamedTuple):
    """The page shows this much of a step, or of one attempt at a test."""

    failure: Failure | None
    evidence: str = ""
    timeline: Timeline | None = None
    logs: tuple[Log, ...] = ()
    note: str = ""


class CaseRow(NamedTuple):
    case: Case
    outcome: Outcome
    bars: list[Bar]
    attempts: list[AttemptView]
    command: str
    inspection: str
    charts: charts.Charts | None

    @property
    def whole_case(self) -> Case:
        """Return the case without the number of its repetition, which is how the history knows it."""
        return Case(self.case.kind, self.case.name.partition(REPEAT_SIGN)[0])


class PageContent(Stored, frozen=True, defer_build=True):
    """This is all that a page shows but the dates of its failures. Raise its version when a row's fields change."""

    version: int = 1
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
            *_read_logs(page, [page.log], page.log.parent, _BUILD_LOG_BYTES),
            *_read_logs(page, others, page.artifacts, _PASSED_LOG_BYTES if verdict.passed else _FAILED_LOG_BYTES),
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
    return markup.render(
        "build.html", page=content, failed_or_flaky=failed_or_flaky, streaks=streaks, trail=trail, links=links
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
            command=page.commands[case.name] if is_test else "",
            inspection="\n".join(page.inspections.get(case, ())),
            charts=charts.chart_build(case.name, outcome, page.started_at, page.earlier) if outcome.metrics else None,
        )


def _make_attempt_views(page: PageData, name: str, outcome: Outcome, *, in_full: bool) -> Iterator[AttemptView]:
    attempts: list[Attempt | Outcome] = [*outcome.earlier, outcome]
    for number, attempt in enumerate(attempts, 1):
        view = AttemptView(attempt.failure, _format_evidence(attempt.failure))
        folder = page.artifacts / ((attempt is outcome and outcome.folder) or prow.get_test_folder(name, number))
        if not in_full:
            yield view._replace(note=f"To keep this page small, its logs are only in artifacts/tests/{name}/.")
            continue
        found = [*sorted(folder.glob("*.log"))[:_MAX_LOGS], *sorted(folder.glob("operator/*.log"))]
        size = _FAILED_LOG_BYTES if attempt.failure else _PASSED_LOG_BYTES
        logs = _read_logs(page, [*found, folder / "events.txt"], folder, size)
        timeline, note = _read_timeline(folder / "record.json", (attempt.started_at or 0) + attempt.seconds)
        yield view._replace(timeline=timeline, note=note, logs=logs)


def _read_timeline(path: Path, ended_at: float) -> tuple[Timeline | None, str]:
    if (data := files.read(path)) is None:
        return None, "It left no record of its job or pods."
    try:
        return make_timeline(Record.from_bytes(data, path.name), ended_at), ""
    except Exception as exception:
        log.debug("cannot draw the timeline of %s: %s", path, explain(exception).describe())
        return None, f"Its timeline cannot be drawn: {explain(exception).summary}"


def _format_evidence(failure: Failure | None) -> str:
    return shorten("\n".join(failure.evidence), _EVIDENCE_CHARACTERS) if failure else ""


def _read_logs(page: PageData, paths: Iterable[Path], top: Path, size: int) -> tuple[Log, ...]:
    logs = []
    for path in [path for path in paths if path.suffix in (".log", ".txt") and path.is_file()][: 2 * _MAX_LOGS]:
        text = files.read_end(path, size)
        is_cut = path.stat().st_size > size
        if is_cut:
            text = text.partition("\n")[2] or text
        link = quote(os.path.relpath(path, page.artifacts), errors="replace")
        in_build = quote(os.path.relpath(path, page.artifacts.parent), errors="replace")
        bucket_link = page.address and f"{get_web_address(page.address)}/{in_build}"
        logs.append(Log(path.relative_to(top).as_posix(), link, bucket_link, text.rstrip(), is_cut))
    return tuple(logs)


def make_timeline(record: Record, ended_at: float) -> Timeline | None:
    """Turn a test's record into lanes of bars: one for the job, and one for each pod that it had."""
    if not (times := [each.at for each in record.changes] + [each.at for each in record.actions]):
        return None
    start = min(times)
    axis = Axis(start, max(max(*times, ended_at) - start, 0.1) * _AXIS_MARGIN)
    drawn = sorted(
        (history for history in list_phase_histories(record) if history.kind != "Service"),
        key=lambda history: (history.kind == "Pod", history.name),
    )
    return Timeline(
        axis=axis,
        lanes=[Lane(history.name, list(_make_bars(history, axis))) for history in drawn[:_MAX_LANES]],
        lanes_left_out=len(drawn[_MAX_LANES:]),
        actions=[(axis.locate(action.at), action.text) for action in record.actions],
        events=list_timeline_events(record),
    )


def _make_bars(history: PhaseHistory, axis: Axis) -> Iterator[Bar]:
    ends = [*(at for at, _ in history.phases[1:]), axis.start + axis.seconds]
    for (at, phase), end in zip(history.phases, ends, strict=True):
        yield axis.make_bar(at, end, *phase)
