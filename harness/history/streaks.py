"""Date a failure by its case and its cause. Every page, table and message takes "since when" from here."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel

from harness.formats import prow
from harness.history import bisections, commits, origins, summaries
from harness.history.bisections import Bisection, Symptom
from harness.history.commits import CommitLog
from harness.history.summaries import BuildSummary, CaseResult, Read
from harness.host.deadline import Deadline
from harness.host.threads import map_in_parallel
from harness.model import formatting
from harness.model.commits import Commit
from harness.model.outcomes import Case, CaseType, Mark
from harness.model.text import pluralise
from harness.stores.store import Store

# This many of a job's latest builds make up its history, unless `report` is told otherwise.
DEFAULT_BUILDS = 1000
_MAX_BATCH_BUILDS = 64
_PARALLEL_READS = 8
_MAX_COMMITS_IN_TEXT = 10
_PASSED = CaseResult(Mark.PASSED)


class BuildRef(BaseModel, frozen=True, defer_build=True):
    path: str
    id: str
    tested_at: float | None
    commit: str

    @classmethod
    def of(cls, build: BuildSummary) -> Self:
        return cls(path=build.path, id=build.id, tested_at=build.tested_at, commit=build.commit)


class Streak(BaseModel, frozen=True, defer_build=True):
    """These are the builds in a row in which one case has failed with one cause."""

    cause: str
    # This is the message of the latest failure.
    message: str
    builds: int
    first_red: BuildRef
    last_red: BuildRef | None = None
    last_green: BuildRef | None
    # This build is the last to have run the case before `first_red`. It passed there, or failed with `previous_cause`.
    previous: BuildRef | None
    previous_cause: str
    # These are the operator's commits after `previous` and up to `first_red`, newest first. None means unknown.
    commits: list[Commit] | None = None
    # This is what a scheduled job's own bisect found out about this failure.
    bisection: Bisection | None = None


class Sentence(NamedTuple):
    """A sentence about a build is in parts, so that a page can make the build a link."""

    before: str
    build: BuildRef | None = None
    after: str = ""


def find_result(build: BuildSummary, case: Case) -> CaseResult | None:
    """Return how a case ended in a build, or None if it never ran there, was skipped, or was cut short."""
    if not build.has_verdict:
        return None
    if case.kind is CaseType.TEST:
        result = build.tests.get(case.name)
    elif case.name in build.failed_steps:
        result = build.failed_steps[case.name]
    else:
        # A summary has only the steps that failed. Tests run only once the set-up has passed.
        has_run_tests = any(each.mark not in (Mark.NOT_RUN, Mark.UNFINISHED) for each in build.tests.values())
        return _PASSED if has_run_tests else None
    return result if result and (result.has_failed or result.mark in (Mark.PASSED, Mark.FLAKY)) else None


def list_results(build: BuildSummary) -> Iterator[tuple[Case, CaseResult]]:
    """Yield the steps that failed, and then every test."""
    for kind, results in ((CaseType.STEP, build.failed_steps), (CaseType.TEST, build.tests)):
        yield from ((Case(kind, name), result) for name, result in results.items())


def sort_by_date(builds: Iterable[BuildSummary]) -> list[BuildSummary]:
    """Sort builds newest first. One too damaged to have a date takes that of the build with the id before it."""
    dated = []
    last_date = 0.0
    for build in sorted(builds, key=lambda build: (build.job, int(build.id))):
        last_date = build.tested_at or last_date
        dated.append((last_date, int(build.id), build))
    return [build for *_, build in sorted(dated, key=lambda entry: entry[:2], reverse=True)]


class Dater:
    """This dates the failures among the builds of one job and its side runs, given as sorted by date."""

    def __init__(
        self, builds: Sequence[BuildSummary], read_in_results: Read, logs: Mapping[str, CommitLog | None] | None = None
    ) -> None:
        # `logs` has, by path, the commit logs of builds that are not in the results yet.
        self._builds = builds
        self._positions = {build.path: index for index, build in enumerate(builds)}
        self._read_log = functools.cache(lambda path: (logs or {}).get(path) or commits.read_log(path, read_in_results))
        self._read_bisections = functools.cache(lambda job: bisections.read(job, read_in_results))

    def find_streaks(self, build: BuildSummary) -> dict[Case, Streak]:
        return {case: streak for case, _ in list_results(build) if (streak := self.find_streak(build, case))}

    def find_streak(self, build: BuildSummary, case: Case) -> Streak | None:
        """Return the streak that ends in this build, if the case failed there."""
        if not ((own := find_result(build, case)) and own.has_failed):
            return None
        red = [build]
        previous = green = None
        previous_cause = ""
        for earlier in self._builds[self._positions[build.path] + 1 :]:
            if not (_is_comparable(earlier, build) and (result := find_result(earlier, case))):
                continue
            if not result.has_failed:
                previous, green = previous or earlier, earlier
                break
            if not previous and result.cause == own.cause:
                red.append(earlier)
            elif not previous:
                previous, previous_cause = earlier, result.cause
        return Streak(
            cause=own.cause,
            message=own.message,
            builds=len(red),
            first_red=BuildRef.of(red[-1]),
            last_red=BuildRef.of(build),
            last_green=BuildRef.of(green) if green else None,
            previous=BuildRef.of(previous) if previous else None,
            previous_cause=previous_cause,
            commits=self._find_commits(previous.commit, red) if previous else None,
            bisection=self._find_bisection(Symptom(case, own.cause), red),
        )

    def _find_bisection(self, symptom: Symptom, red: list[BuildSummary]) -> Bisection | None:
        paths = {build.path for build in red}
        known = self._read_bisections(prow.get_usual_job(red[0].job))
        return next((each for each in known if each.build in paths and symptom in each.symptoms), None)

    def _find_commits(self, old: str, red: list[BuildSummary]) -> list[Commit] | None:
        if not (old and (new := red[-1].commit)):
            return None
        if old == new:
            return []
        # A first red build that was cut short has no log, and that of the latest may reach back far enough.
        for build in (red[-1], red[0]):
            if (log := self._read_log(build.path)) and (found := log.find_between(old, new)):
                return found
        return None


def _is_comparable(earlier: BuildSummary, build: BuildSummary) -> bool:
    if earlier.job == build.job and earlier.job.endswith(prow.MANUAL_SUFFIX):
        return earlier.facts.get(prow.CHANGES_KEY) == build.facts.get(prow.CHANGES_KEY)
    return origins.stands_for_its_day(earlier) and earlier.pull == build.pull


def read_streaks(
    store: Store, build: BuildSummary, deadline: Deadline, log: CommitLog | None = None
) -> dict[Case, Streak]:
    """Date a build's failures, and read no more of its job than that takes, or than the deadline allows.

    The build need not be published yet. In that case, give its commit log.
    """
    published = build.path.rpartition("/")[0]
    own = prow.get_usual_job(published)
    waiting = [
        (int(name), f"{folder}/{name}")
        for folder in {own, own + prow.BACKFILL_SUFFIX, published}
        for name in summaries.sort_newest_first(store.folders(folder))[:DEFAULT_BUILDS]
    ]
    paths = [path for _, path in sorted(waiting, reverse=True) if path != build.path]
    known = [build]
    while True:
        # Most failures are recent, so the batches start small.
        size = min(len(known) + _PARALLEL_READS - 1, _MAX_BATCH_BUILDS)
        batch, paths = paths[:size], paths[size:]
        known += map_in_parallel(lambda path: summaries.read(path, store.read), batch, _PARALLEL_READS)
        # A build tests no date after its start, so those that are still unread are all older than this.
        horizon = known[-1].started_at
        builds = sort_by_date(known)
        is_last = not (paths and deadline.remaining)
        if paths and horizon:
            # Unread builds may lie between an old backfill and the others.
            builds = [each for each in builds if each is build or (each.tested_at or 0) >= horizon]
        if is_last or all(each.last_green for each in Dater(builds, lambda _: None).find_streaks(build).values()):
            return Dater(builds, store.read, {build.path: log}).find_streaks(build)


def list_sentences(streak: Streak) -> Iterator[Sentence]:
    """Yield what is known of a streak's start, ending with what leads into its commits."""
    count = f", {streak.builds} builds in a row." if streak.builds > 1 else "."
    if streak.previous:
        yield Sentence("Since ", streak.first_red, count)
    else:
        yield Sentence("Since ", streak.first_red, f" or before{count} No recent build passed it.")
    if streak.previous_cause:
        yield Sentence(f"Before that it failed with {streak.previous_cause}, on ", streak.previous, ".")
    if streak.last_green:
        yield Sentence("It last passed on ", streak.last_green, ".")
    if streak.bisection:
        yield Sentence(describe_bisection(streak.bisection))
    if streak.commits and streak.previous:
        gained = pluralise(len(streak.commits), "commit")
        yield Sentence(f"The operator gained {gained} after {streak.previous.commit[:12]}:")
    elif streak.commits is not None:
        yield Sentence("The operator's commit did not change when this began.")


def describe_bisection(found: Bisection) -> str:
    if found.first_bad:
        return f"The first bad commit is {found.first_bad.describe()}."
    suspects = [commit.sha[:12] for commit in found.suspects]
    among = f" ({', '.join(suspects)})" if 0 < len(suspects) <= _MAX_COMMITS_IN_TEXT else ""
    return f"A bisect could not decide: {found.problem}{among}."


def describe(streak: Streak, clean: Callable[[str], str]) -> Iterator[str]:
    """Yield the lines that say since when. `clean` makes their text safe for a terminal or a message."""
    for before, build, after in list_sentences(streak):
        yield clean(f"{before}{_format_build(build) if build else ''}{after}")
    listed = [clean(commit.describe()) for commit in streak.commits or []]
    yield from formatting.limit_lines(listed, _MAX_COMMITS_IN_TEXT, "  ")


def _format_build(build: BuildRef) -> str:
    return f"{formatting.format_time(build.tested_at)} UTC" + (f" at {build.commit[:12]}" if build.commit else "")
