"""Compute statistics over each job's builds. The table, the site and --json all show these models."""

import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel

from harness.formats import prow
from harness.history import flaky, notifications, origins, side_runs, streaks
from harness.history.flaky import Flake, Flakiness
from harness.history.flaky_timelines import Timelines
from harness.history.streaks import BuildRef, Dater, Streak
from harness.history.summaries import BuildState, BuildSummary, CaseResult, Read
from harness.model import formatting
from harness.model.causes import CAUSES, Blame
from harness.model.outcomes import Case, CaseType, Mark
from harness.model.stored import Stored
from harness.model.text import pluralise
from harness.stores.store import open_store

# A job with no schedule has stopped once it has had no build for this many of its longest gaps.
_LATE_FACTOR = 1.5
# Builds that come faster than this are taken to be run by hand.
_MIN_INTERVAL_SECONDS = 600
_TREND_RUNS = 10
_GREEN = (Mark.PASSED, Mark.FLAKY)
_RED = (Mark.FAILED, Mark.NOT_RUN, Mark.UNFINISHED)
# A skip does not show that a failure is over.
_NOT_CLEARED = (*_RED, Mark.SKIPPED)


# These models are built on first use, which keeps the import quick.
class Rates(BaseModel, frozen=True, defer_build=True):
    runs: int
    # A flaky run is not a pass. It needed a retry, or it failed where like runs passed.
    pass_rate: float | None
    flake_rate: float | None
    # The median is that of the latest passes. The trend compares it with as many before them: 1.2 is a fifth slower.
    median_seconds: float | None
    duration_trend: float | None


class TestHistory(Rates, frozen=True):
    name: str
    # This is None once the test has left the suite.
    latest: CaseResult | None
    failing: Streak | None
    flaky: Flake | None


class CauseHistory(BaseModel, frozen=True, defer_build=True):
    cause: str
    blame: Blame
    failures: int
    builds: int
    cases: list[str]
    last_seen: BuildRef
    last_message: str


class JobStats(Rates, frozen=True):
    name: str
    state: Literal["passed", "flaky", "failed", "aborted", "unfinished", "damaged", "stopped"]
    headline: str
    # The job's state is taken from this build: its own latest, or a later manual run that did not pass.
    latest: BuildRef
    failed_steps: dict[str, CaseResult]
    step_streaks: dict[str, Streak]
    # Failing and flaky tests come first.
    tests: list[TestHistory]
    causes: list[CauseHistory]
    # Builds are ordered newest first, by the day that they were run for.
    builds: list[BuildSummary]

    def list_flaky_tests(self) -> Iterator[tuple[TestHistory, Timelines | None]]:
        """Yield the flaky tests. Their timelines are read only now, and only for the first few."""
        flakes = [(test, test.flaky) for test in self.tests if test.flaky]
        for number, (test, flake) in enumerate(flakes):
            yield test, flake.read_timelines() if number < flaky.MAX_TIMELINES else None


class History(Stored, frozen=True, defer_build=True):
    version: int = 1
    results: str
    generated_at: float
    jobs: list[JobStats]


def compute_history(results: str, builds: Iterable[BuildSummary], now: float, read: Read | None = None) -> History:
    """Return the history. `read` gets from the results what summaries lack: the commits before a failure."""
    read = read or open_store(results).read
    by_job = defaultdict(list)
    for build in builds:
        by_job[prow.get_usual_job(build.job)].append(build)
    jobs = [_compute_job_history(name, streaks.sort_by_date(found), now, read) for name, found in by_job.items()]
    return History(results=results, generated_at=now, jobs=sorted(jobs, key=rank_job))


def rank_job(job: JobStats) -> tuple[bool, bool, str]:
    """Return a key that sorts the jobs that need attention first."""
    return job.state == "passed", job.state == "flaky", job.name


def _compute_job_history(name: str, every: list[BuildSummary], now: float, read: Read) -> JobStats:
    # A changed run says nothing of how the job itself does.
    builds = [build for build in every if build.job == name or not origins.is_changed(build)] or every
    # The order is by id, which rises even where a host's clock is behind.
    own = sorted((build for build in builds if build.job == name), key=lambda build: -int(build.id))
    with_verdict = [build for build in own or builds if build.has_verdict]
    latest = (own or builds)[0]
    dater = Dater(builds, read)
    flakiness = flaky.find_flaky_tests(builds, with_verdict, read)
    tests = _compute_test_histories(builds, with_verdict, dater, flakiness)
    steps = with_verdict[0].failed_steps if with_verdict else {}
    latest, state, headline = side_runs.weigh(every, latest, *_describe_state(latest, tests))
    if state != "flaky" and (count := sum(test.flaky is not None for test in tests)):
        headline += f" {pluralise(count, 'test')} {'is' if count == 1 else 'are'} flaky."
    if lateness := _describe_lateness(own, now):
        state, headline = "stopped", f"{lateness} {headline}"
    runs = [(_get_rated_state(build, flakiness), build.seconds) for build in builds if build.has_verdict]
    return JobStats(
        name=name,
        state=state,
        headline=headline,
        latest=BuildRef.of(latest),
        failed_steps=steps,
        step_streaks={
            step: streak for step in steps if (streak := dater.find_streak(with_verdict[0], Case(CaseType.STEP, step)))
        },
        tests=tests,
        causes=_compute_cause_histories(every),
        builds=origins.sort_by_day(every),
        **_compute_rates(runs).model_dump(),
    )


def _get_rated_state(build: BuildSummary, flakiness: dict[str, Flakiness]) -> str:
    """Count a build as flaky if only flaky tests made it fail."""
    if build.state is not BuildState.FAILED or build.failed_steps:
        return build.state.value
    failed = [name for name, result in build.tests.items() if result.fails_build]
    is_by_chance = failed and all(name in flakiness and build.path in flakiness[name].builds for name in failed)
    return "flaky" if is_by_chance else "failed"


def render_json(history: History) -> Iterator[str]:
    """Yield the history as JSON in pieces, since the whole would take several times the memory of its builds."""
    yield json.dumps(history.model_dump(mode="json", exclude={"jobs"})).removesuffix("}") + ', "jobs": ['
    for number, job in enumerate(history.jobs):
        head = json.dumps(job.model_dump(mode="json", exclude={"builds"})).removesuffix("}")
        yield f'{", " if number else ""}{head}, "builds": ['
        for index, build in enumerate(job.builds):
            yield (", " if index else "") + json.dumps(build.model_dump(mode="json"))
        yield "]}"
    yield "]}\n"


def _describe_state(latest: BuildSummary, tests: list[TestHistory]) -> tuple[str, str]:
    failing = sum(test.failing is not None for test in tests)
    marks = [test.latest.mark for test in tests if test.latest]
    still = f" {pluralise(failing, 'test')} {'is' if failing == 1 else 'are'} failing." if failing else ""
    if latest.state is BuildState.DAMAGED:
        return "damaged", f"Its latest build is damaged: {latest.problem}.{still}"
    if latest.state is BuildState.UNFINISHED:
        return "unfinished", f"Its latest build has not finished: it is running, or it died.{still}"
    if latest.state in (BuildState.FAILED, BuildState.ABORTED):
        step = next((f" at the step {name} ({result.cause})" for name, result in latest.failed_steps.items()), "")
        ending = "was stopped" if latest.state is BuildState.ABORTED else f"failed{step}"
        return latest.state.value, f"Its latest build {ending}.{still}"
    if failing or any(mark in _RED for mark in marks):
        return "failed", f"Its latest build passed, but skipped or left out tests that had not.{still}"
    if retried := marks.count(Mark.FLAKY):
        return "flaky", f"Its latest build passed, with {pluralise(retried, 'flaky test')}."
    return "passed", "Its latest build passed."


def _describe_lateness(own: list[BuildSummary], now: float) -> str:
    starts = [build.started_at for build in own if build.started_at]
    if not starts:
        return ""
    scheduled = _get_scheduled_gap(own)
    gap = scheduled or _infer_interval(own[0].path, starts)
    if not gap or now - max(starts) <= (gap + notifications.GRACE_SECONDS if scheduled else gap * _LATE_FACTOR):
        return ""
    idle_time, expected = formatting.format_duration(now - max(starts)), formatting.format_duration(gap)
    return f"It has stopped running: no build for {idle_time}, where one is due every {expected}."


def _get_scheduled_gap(own: list[BuildSummary]) -> float | None:
    stated = next((build.facts[prow.SCHEDULE_KEY] for build in own if prow.SCHEDULE_KEY in build.facts), "")
    try:
        return gap if 0 < (gap := float(stated)) < math.inf else None
    except ValueError:
        return None


def _infer_interval(path: str, starts: list[float]) -> float | None:
    """Return the longest recent gap between builds, which allows for weekends, if most gaps are alike."""
    gaps = [later - earlier for earlier, later in pairwise(sorted(starts)[-15:])]
    if len(gaps) < 2 or not path.startswith("logs/") or (usual := statistics.median(gaps)) < _MIN_INTERVAL_SECONDS:
        return None
    is_regular = sum(abs(gap - usual) < usual / 10 for gap in gaps) > len(gaps) / 2
    return min(max(gaps), 3 * usual) if is_regular else None


def _compute_test_histories(
    builds: list[BuildSummary], with_verdict: list[BuildSummary], dater: Dater, flakiness: dict[str, Flakiness]
) -> list[TestHistory]:
    runs: dict[str, list[tuple[str, float | None]]] = defaultdict(list)
    for build in builds:
        has_verdict = build.has_verdict
        for name, result in build.tests.items():
            found = runs[name]
            if has_verdict and result.mark in _GREEN:
                found.append((result.mark, result.seconds))
            elif has_verdict and result.has_failed:
                is_by_chance = name in flakiness and build.path in flakiness[name].builds
                found.append((Mark.FLAKY if is_by_chance else result.mark, result.seconds))

    suite = _find_current_tests(with_verdict)
    tests = []
    for name, found in runs.items():
        latest = suite.get(name)
        failing = _find_failing_streak(name, dater, with_verdict) if latest and latest.mark in _NOT_CLEARED else None
        flake = flakiness[name].flake if latest and name in flakiness else None
        rates = _compute_rates(found).model_dump()
        tests.append(TestHistory(name=name, latest=latest, failing=failing, flaky=flake, **rates))
    return sorted(tests, key=lambda t: (not t.failing, not t.flaky, not t.latest, t.pass_rate in (1, None), t.name))


def _find_current_tests(with_verdict: list[BuildSummary]) -> dict[str, CaseResult]:
    """Return the latest results of the tests in the latest full run, and in each selection that has run since."""
    suite: dict[str, CaseResult] = {}
    seen = set()
    for build in (build for build in with_verdict if build.tests):
        if (selection := build.facts.get(prow.SELECTION_KEY)) not in seen:
            suite = build.tests | suite
        if not selection:
            break
        seen.add(selection)
    return suite


def _find_failing_streak(test: str, dater: Dater, with_verdict: list[BuildSummary]) -> Streak | None:
    """Return the test's streak if it failed when it last ran."""
    for build in with_verdict:
        if (result := build.tests.get(test)) and (result.has_failed or result.mark not in _NOT_CLEARED):
            return dater.find_streak(build, Case(CaseType.TEST, test))
    return None


def _compute_rates(runs: list[tuple[str, float | None]]) -> Rates:
    states = [state for state, _ in runs]
    times = [seconds for state, seconds in runs if state == "passed" and seconds is not None]
    window = min(_TREND_RUNS, len(times) // 2)
    recent, before = times[: window or 1], times[window : 2 * window]
    usual_before = statistics.median(before) if window >= 3 else 0
    return Rates(
        runs=len(runs),
        pass_rate=states.count("passed") / len(runs) if runs else None,
        flake_rate=states.count("flaky") / len(runs) if runs else None,
        median_seconds=statistics.median(recent) if recent else None,
        duration_trend=statistics.median(recent) / usual_before if usual_before else None,
    )


def _get_blame(result: CaseResult) -> Blame:
    if result.blame in list(Blame):
        return Blame(result.blame)
    return CAUSES[result.cause].blame if result.cause in CAUSES else Blame.UNKNOWN


def _compute_cause_histories(builds: list[BuildSummary]) -> list[CauseHistory]:
    seen: dict[tuple[str, Blame], list[tuple[BuildSummary, str, CaseResult]]] = defaultdict(list)
    for build in builds:
        for name, result in (*build.failed_steps.items(), *build.tests.items()):
            if result.mark in (Mark.FAILED, Mark.FLAKY):
                seen[result.cause, _get_blame(result)].append((build, name, result))
    causes = [
        CauseHistory(
            cause=cause,
            blame=blame,
            failures=len(found),
            builds=len({build.path for build, _, _ in found}),
            cases=list(dict.fromkeys(name for _, name, _ in found)),
            last_seen=BuildRef.of(found[0][0]),
            last_message=found[0][2].message,
        )
        for (cause, blame), found in seen.items()
    ]
    return sorted(causes, key=lambda cause: (-cause.builds, cause.cause))
