"""Find the tests that fail on and off with nothing changed. Every page and table takes "flaky" from here."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, takewhile
from typing import NamedTuple

from pydantic import BaseModel, PrivateAttr

from harness.formats import prow
from harness.history import flaky_timelines
from harness.history.flaky_timelines import Timelines
from harness.history.streaks import BuildRef
from harness.history.summaries import BuildSummary, CaseResult, Read
from harness.host.terminal import log_and_ignore
from harness.model.inputs import parse_inputs
from harness.model.outcomes import Mark
from harness.model.text import pluralise

# These keys of a build's metadata say what every one of its tests ran on.
_SET_UP = (
    prow.COMMIT_KEY,
    "operator",
    "operator-manifests",
    "operator-image",
    "operator-image-digest",
    "upgrade-from",
    "addons",
    "provider",
    "kubernetes-version",
    "gpus",
)
# A test is called flaky by this many of its latest builds.
_RECENT_BUILDS = 100
# A test that fails in more builds in a row than this was broken.
_LONGEST_FLAKY_SPELL = 4
# The timelines of this many of a job's flaky tests are shown, since each takes some reads.
MAX_TIMELINES = 10


class _Run(NamedTuple):
    build: BuildSummary
    result: CaseResult


class Flake(BaseModel, frozen=True, defer_build=True):
    """These are a flaky test's latest runs with today's operator, spec, images and settings."""

    # Each repetition is a run, and one that needed a retry has failed.
    runs: int
    failures: int
    builds: int
    # These describe the latest failure.
    cause: str
    message: str
    failed_in: BuildRef
    passed_in: BuildRef
    # Builds of earlier releases did not record their specs and images.
    knows_inputs: bool
    _read_timelines: "functools.partial[Timelines | None]" = PrivateAttr()

    def read_timelines(self) -> Timelines | None:
        with log_and_ignore(Exception, "read a flaky test's timelines"):
            return self._read_timelines()
        return None

    def describe(self) -> str:
        text = f"failed in {self.failures} of {self.runs} runs, in {pluralise(self.builds, 'build')}"
        if self.knows_inputs or self.builds == 1:
            return f"{text}, with nothing changed"
        return f"{text} with the same operator, which did not record their specs"


class Flakiness(NamedTuple):
    # This is None unless the test is flaky as it now is.
    flake: Flake | None
    # These are the paths of the builds in which it failed by chance, whatever has changed since.
    builds: frozenset[str]


def find_flaky_tests(builds: Sequence[BuildSummary], own: Sequence[BuildSummary], read: Read) -> dict[str, Flakiness]:
    """Return each test that has ever flaked in these builds, which are given newest first.

    `own` has those that stand for the job as it is today, which a backfill or a changed run does not.
    """
    builds = [build for build in builds if build.has_verdict]
    by_set_up = defaultdict(list)
    for build in builds:
        by_set_up[build.commit, *map(build.facts.get, _SET_UP)].append(build)

    flaked: dict[str, set[str]] = defaultdict(set)
    flakes = {}
    for alike in by_set_up.values():
        for name in {name for build in alike for name, result in build.tests.items() if _has_failure(result)}:
            for runs in _group_by_inputs(name, alike):
                unexplained = _count_new_failures(runs)
                if not (failures := _list_flaky_failures(runs[unexplained:])):
                    continue
                flaked[name].update(run.build.path for run in failures)
                latest = next(chain(_list_runs(name, own), _list_runs(name, builds)))
                is_current = not unexplained and any(run.build is latest.build for run in runs)
                if is_current and not _is_broken(runs) and _list_flaky_failures(recent := runs[:_RECENT_BUILDS]):
                    flakes[name] = _make_flake(name, recent, read)
    return {name: Flakiness(flakes.get(name), frozenset(paths)) for name, paths in flaked.items()}


def _has_failure(result: CaseResult) -> bool:
    return result.mark is not Mark.PASSED and (result.mark is Mark.FLAKY or result.has_failed)


def _is_broken(runs: list[_Run]) -> bool:
    return sum(run.result.has_failed for run in runs[: _LONGEST_FLAKY_SPELL + 1]) > _LONGEST_FLAKY_SPELL


def _count_new_failures(runs: list[_Run]) -> int:
    """Count the latest failures in a row, if they include a kind that has never been seen to go away."""
    spell = list(takewhile(lambda run: run.result.has_failed, runs))
    new = {kind for run in spell for kind in run.result.list_failure_kinds()}
    for run in runs[len(spell) :]:
        if new and _has_failure(run.result):
            new -= run.result.list_failure_kinds()
    return len(spell) if new else 0


def _list_runs(test: str, builds: Sequence[BuildSummary]) -> Iterator[_Run]:
    for build in builds:
        if (result := build.tests.get(test)) and (result.mark is Mark.PASSED or _has_failure(result)):
            yield _Run(build, result)


def _group_by_inputs(test: str, builds: Sequence[BuildSummary]) -> list[list[_Run]]:
    by_text = defaultdict(list)
    runs = list(_list_runs(test, builds))
    for position, run in enumerate(runs):
        by_text[run.result.inputs].append(position)
    # A run that started no container has no digests of images, and joins the latest that it agrees with.
    groups: dict[tuple[str, str], list[list[str]]] = defaultdict(list)
    for text in by_text:
        inputs = parse_inputs(text)
        known = groups[inputs.spec, inputs.settings]
        if group := next((g for g in known if all(inputs.has_same_images(parse_inputs(each)) for each in g)), None):
            group.append(text)
        else:
            known.append([text])
    positions = (sorted(at for text in group for at in by_text[text]) for known in groups.values() for group in known)
    return [[runs[at] for at in group] for group in positions]


def _list_flaky_failures(runs: list[_Run]) -> list[_Run]:
    """Return the failures that came and went. One change from passing to failing, or back, is no flake."""
    spells = [list(spell) for has_failed, spell in groupby(runs, lambda run: run.result.has_failed) if has_failed]
    failures = [run for spell in spells if len(spell) <= _LONGEST_FLAKY_SPELL for run in spell]
    is_on_and_off = sum(len(spell) <= _LONGEST_FLAKY_SPELL for spell in spells) > 1
    # If the spec is unknown, one failure between passes may be a mistake that someone made and fixed.
    is_lone = (
        len(failures) == 1 and failures[0] is not runs[0] and failures[0] is not runs[-1] and runs[0].result.inputs
    )
    within_builds = [run for run in runs if run.result.mark is Mark.FLAKY]
    return within_builds + failures if is_on_and_off or is_lone or within_builds else []


def _make_flake(test: str, runs: list[_Run], read: Read) -> Flake:
    marks = [mark for run in runs for mark in run.result.repetitions or (run.result.mark,)]
    marks = [mark for mark in marks if mark in (Mark.PASSED, Mark.FAILED, Mark.FLAKY)]
    failing = next(run for run in runs if _has_failure(run.result))
    # Two runs of one build have the most in common.
    passing = next(run for run in (failing, *runs) if not run.result.has_failed)
    flake = Flake(
        runs=len(marks),
        failures=len(marks) - marks.count(Mark.PASSED),
        builds=len(runs),
        cause=failing.result.cause,
        message=failing.result.message,
        failed_in=BuildRef.of(failing.build),
        passed_in=BuildRef.of(passing.build),
        knows_inputs=bool(failing.result.inputs),
    )
    flake._read_timelines = functools.partial(flaky_timelines.read_timelines, test, passing.build, failing.build, read)
    return flake
