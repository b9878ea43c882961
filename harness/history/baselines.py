"""Find the values that a test's metrics had in the earlier builds of its dashboard job."""

import threading
from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from harness.history import summaries
from harness.history.summaries import BuildSummary
from harness.host.threads import map_in_parallel
from harness.model.outcomes import Mark
from harness.stores.store import open_store

NO_BASELINE = "no-baseline"
_MOST_BUILDS = 10
# The search ends after this many builds in a row without the metric. Builds in which it was out of range do not count,
# so a fall that nobody fixes stays red.
_LONGEST_GAP = 50
_BATCH_BUILDS = 10
_RETRY_SECONDS = 5


class GivenBaseline(BaseModel, frozen=True):
    """These are values that a build compares its metrics with, in place of those of earlier builds."""

    # This says where they were measured.
    name: str
    # Each test's spec has its values, by the metric's name.
    values: dict[str, dict[str, float]] = {}
    # These say why a test may lack a value, and why any other test may.
    excuses: dict[str, str] = {}
    excuse: str = ""
    # This kept values from being measured, and excuses nothing.
    problem: str = ""

    def explain_lack(self, test: str) -> tuple[str, bool]:
        """Return why the test lacks a value, and whether it may."""
        if test in self.excuses:
            return self.excuses[test], True
        return self.problem or self.excuse, not self.problem


class EarlierBuilds:
    """This gives the builds before one, newest first. Each is read once, when a test first asks for it."""

    def __init__(self, results: str, folder: str, build_id: str) -> None:
        self._results = results
        self._folder = folder
        self._build_id = build_id
        self._unread: list[str] | None = None
        self._read: list[BuildSummary] = []
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[BuildSummary]:
        position = 0
        while self._has_build_at(position):
            yield self._read[position]
            position += 1

    def _has_build_at(self, position: int) -> bool:
        with self._lock:
            if self._unread is None:
                self._store = open_store(self._results, _RETRY_SECONDS)
                ids = summaries.sort_newest_first(self._store.folders(self._folder))
                # Prow chooses the id of a build that runs under it, and need not choose a number.
                own = int(self._build_id) if self._build_id.isdecimal() else float("inf")
                self._unread = [f"{self._folder}/{each}" for each in ids if int(each) < own]
            if position == len(self._read):
                batch = self._unread[:_BATCH_BUILDS]
                self._read += map_in_parallel(lambda path: summaries.read(path, self._store.read), batch, len(batch))
                del self._unread[:_BATCH_BUILDS]
            return position < len(self._read)


def list_passing_values(builds: Iterable[BuildSummary], test: str, metric: str, hardware: str) -> list[float]:
    """Return the metric's latest values, from finished builds in which the test passed in the same set-up."""
    values = []
    gap = 0
    for build in builds:
        result = build.tests.get(test)
        if result and result.hardware == hardware and metric in result.metrics:
            gap = 0
            # A test that lacked only a baseline gives the first one. Otherwise a job in CI could never get any.
            is_sound = result.mark in (Mark.PASSED, Mark.FLAKY) or result.cause == NO_BASELINE
            if build.has_verdict and is_sound:
                values.append(result.metrics[metric])
        else:
            gap += 1
        if len(values) == _MOST_BUILDS or gap == _LONGEST_GAP:
            break
    return values
