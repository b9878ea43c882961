"""Weigh a job's manual runs and backfills. Their failures are always told, and their passes clear none of the job's."""

from collections.abc import Iterator, Sequence

from harness.formats import prow
from harness.history import origins, streaks
from harness.history.summaries import BuildState, BuildSummary, CaseResult
from harness.model.outcomes import Case, Mark
from harness.model.text import pluralise

_GREEN = (BuildState.PASSED, BuildState.FLAKY)
_ENDINGS = {BuildState.FAILED: "failed", BuildState.ABORTED: "was stopped", BuildState.DAMAGED: "is damaged"}


def list_recent(builds: Sequence[BuildSummary]) -> list[BuildSummary]:
    """Return the side runs that began after the job's own latest finished build, newest first."""
    since = max((int(build.id) for build in builds if origins.is_own(build) and build.has_verdict), default=-1)
    recent = [build for build in builds if int(build.id) > since and not origins.is_own(build)]
    return sorted(recent, key=lambda build: -int(build.id))


def list_red(builds: Sequence[BuildSummary]) -> list[BuildSummary]:
    """Return the recent side runs that did not pass, unless the same run has been made again since."""
    latest: dict[tuple[str | None, ...], BuildSummary] = {}
    for build in list_recent(builds):
        if build.state is not BuildState.UNFINISHED:
            keys = prow.CHANGES_KEY, prow.SELECTION_KEY, prow.RUN_DATE_KEY, prow.TESTED_DATE_KEY
            latest.setdefault((build.job, *map(build.facts.get, keys)), build)
    return [build for build in latest.values() if build.state not in _GREEN]


def list_failures(build: BuildSummary) -> list[tuple[Case, CaseResult]]:
    """Return the steps and tests that failed the build, without those that never ran."""
    results = streaks.list_results(build)
    return [(case, each) for case, each in results if each.fails_build and each.mark in (Mark.FAILED, Mark.FLAKY)]


def describe(build: BuildSummary) -> str:
    """Return a sentence on a side run that did not pass, with its first failure."""
    name = "A backfill" if origins.is_backfill(build) else "A manual run"
    failures = [f"{case.name}: {each.cause}" for case, each in list_failures(build)]
    why = build.problem or next(iter(failures), "")
    return " ".join(filter(None, [name, origins.describe(build), _ENDINGS[build.state], why and f"({why})"])) + "."


def list_lines(builds: Sequence[BuildSummary]) -> Iterator[str]:
    """Yield a terminal's line for each recent side run: its id, what set it apart, and how it ended."""
    red = list_red(builds)
    for build in [*red, *(each for each in list_recent(builds) if each not in red)]:
        name = " ".join(filter(None, [origins.get_kind(build).upper(), build.id, origins.describe(build)]))
        yield f"{name}: {build.state}"
        if build in red:
            for case, result in list_failures(build):
                yield f"FAIL {case.kind} {case.name}: {result.cause}: {result.message}"


def weigh(
    builds: Sequence[BuildSummary], latest: BuildSummary, state: str, headline: str
) -> tuple[BuildSummary, str, str]:
    """Return the build that gives the job its state, that state and the headline, given those of its own builds."""
    if not origins.is_own(latest):
        headline += " It has no build of its own yet, only manual runs or backfills."
    if not (red := [build for build in list_red(builds) if build is not latest]):
        return latest, state, headline
    ended = (build for build in list_recent(builds) if build.state is not BuildState.UNFINISHED)
    # A red backfill tells of its own day, and so only a manual run can take the job's pass away.
    manual = next((build for build in ended if not origins.is_backfill(build)), None)
    if manual and manual in red and state in _GREEN:
        own = headline.replace("Its latest build", "The job's own latest build", 1) if origins.is_own(latest) else ""
        return manual, manual.state.value, f"{describe(manual)} {own}".strip()
    more = f" {pluralise(len(red) - 1, 'other such run')} did not pass either." if red[1:] else ""
    return latest, state, f"{headline} {describe(red[0])}{more}"


def drop_old_reruns(builds: Sequence[BuildSummary]) -> list[BuildSummary]:
    """Leave out each rerun whose job has run since. It is meant to fail, and would stay red for ever."""
    latest: dict[str, int] = {}
    for build in builds:
        if build.has_verdict:
            latest[build.job] = max(int(build.id), latest.get(build.job, -1))

    def is_old(rerun: BuildSummary) -> bool:
        return int(rerun.id) < latest.get(prow.get_usual_job(rerun.job.removesuffix(prow.RERUN_SUFFIX)), -1)

    return [build for build in builds if not (build.job.endswith(prow.RERUN_SUFFIX) and is_old(build))]
