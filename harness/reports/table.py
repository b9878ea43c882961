"""Render the history as text for a terminal."""

from collections.abc import Iterator

from harness.history import side_runs, streaks
from harness.history.stats import History, JobStats, Rates
from harness.history.streaks import Streak
from harness.model import formatting
from harness.model.formatting import flatten, format_columns, format_percent

_RECENT_BUILDS = 20
_MAX_ROWS = 20
_RATE_COLUMNS = ("RUNS", "PASS", "FLAKE", "TIME")


def render(history: History) -> str:
    rows = []
    for job in history.jobs:
        signs = "".join(formatting.SIGNS[build.state] for build in job.builds[:_RECENT_BUILDS])
        if job.state == "stopped":
            signs = formatting.SIGNS["stopped"] + signs
        rows.append(
            (
                job.name,
                job.state,
                formatting.format_time(job.latest.tested_at),
                job.latest.id,
                *_format_rates(job),
                signs,
            )
        )
    lines = list(format_columns(("JOB", "STATE", "LATEST (UTC)", "ID", *_RATE_COLUMNS, "BUILDS, NEWEST FIRST"), rows))
    for job in history.jobs:
        if (details := list(_format_details(job))) or job.state != "passed":
            lines += ["", flatten(f"{job.name}: {job.headline}"), *(f"  {line}".rstrip() for line in details)]
    return "\n".join(lines)


def _format_details(job: JobStats) -> Iterator[str]:
    dated: list[Streak] = []
    for name, result in job.failed_steps.items():
        yield flatten(f"FAIL step {name}: {result.cause}: {result.message}")
        yield from _format_streak(job.step_streaks.get(name), dated)
    for test in job.tests:
        if test.failing:
            yield flatten(f"FAIL test {test.name}: {test.failing.cause}: {test.failing.message}")
            yield from _format_streak(test.failing, dated)
    yield from formatting.limit_lines([flatten(line) for line in side_runs.list_lines(job.builds)], _MAX_ROWS)
    for test, timelines in job.list_flaky_tests():
        if flake := test.flaky:
            yield flatten(f"FLAKY test {test.name} {flake.describe()}")
            yield f"     {flatten(f'{flake.cause}: {flake.message}')}"
            passed_in = "it too" if flake.passed_in == flake.failed_in else flake.passed_in.id
            yield f"     It failed in the build {flake.failed_in.id}, and passed in {passed_in}."
        if timelines:
            yield f"     {flatten(timelines.describe())}"
    without_verdict = [build for build in job.builds if not build.has_verdict]
    lines = [flatten(f"{build.state.upper()} {build.path} {build.problem}") for build in without_verdict]
    yield from formatting.limit_lines(lines, _MAX_ROWS)
    if unreliable := [(test.name, *_format_rates(test)) for test in job.tests if test.pass_rate not in (1, None)]:
        yield from ("", *format_columns(("TEST", *_RATE_COLUMNS), unreliable, _MAX_ROWS))
    if causes := [(c.cause, c.blame, str(c.builds), formatting.format_time(c.last_seen.tested_at)) for c in job.causes]:
        yield from ("", *format_columns(("CAUSE", "BLAME", "BUILDS", "LAST SEEN"), causes, _MAX_ROWS))


def _format_rates(rates: Rates) -> tuple[str, ...]:
    time = f"{formatting.format_duration(rates.median_seconds)} {formatting.format_trend(rates.duration_trend)}"
    return str(rates.runs), format_percent(rates.pass_rate), format_percent(rates.flake_rate), time


def _format_streak(streak: Streak | None, dated: list[Streak]) -> Iterator[str]:
    if not streak:
        return
    # One bad commit often breaks many tests, and its commits are listed only for the first.
    is_repeat = bool(streak.commits and dated and streak.commits == dated[-1].commits)
    dated.append(streak)
    for line in streaks.describe(streak.model_copy(update={"commits": None}) if is_repeat else streak, flatten):
        yield f"     {line}"
    if is_repeat:
        yield "     The commits are those above."
