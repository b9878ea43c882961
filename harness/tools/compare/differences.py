"""Work out how builds differ from the first of them: in their set-up, results, metrics and behaviour."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from harness.history.summaries import BuildState, BuildSummary, CaseResult
from harness.model.metrics import PEAKS, TIMINGS
from harness.model.outcomes import FINISH, Case, CaseType, Mark
from harness.model.sequences import drop_numbers, mask_particulars
from harness.model.stored import Stored
from harness.tools.compare.behaviour import Behaviour
from harness.tools.compare.behaviour_changes import BehaviourChange, group_changes
from harness.tools.compare.changed_inputs import compare_inputs, has_recorded_inputs, list_changed_inputs

_LEAST_METRIC_CHANGE = 0.1
# A timing depends on which tests ran beside it, so only a large change says anything.
_LEAST_TIMING_RATIO = 2
_LEAST_TIMING_SECONDS = 10
_LEAST_PEAK_MIB = 100
_MAX_REASON_CHARACTERS = 2000
# A repeated test that fails in both builds has got worse if this much more of its repetitions fail.
_LEAST_FAILURE_RISE = 0.5


class CaseChange(StrEnum):
    """This is what became of a test or a step. The regressions come first."""

    BROKE = "broke"
    NEW_AND_FAILING = "new-and-failing"
    BLOCKED = "blocked"
    LEFT_OUT = "left-out"
    FAILS_MORE_OFTEN = "fails-more-often"
    FAILS_DIFFERENTLY = "fails-differently"
    BECAME_FLAKY = "became-flaky"
    # `compare --json` has always had this value.
    FIXED = "mended"
    NEW_AND_PASSING = "new-and-passing"

    @property
    def is_regression(self) -> bool:
        changes = list(CaseChange)
        return changes.index(self) < changes.index(CaseChange.FAILS_DIFFERENTLY)


class Candidate(NamedTuple):
    address: str
    summary: BuildSummary
    # These are the metadata and settings that say what was tested.
    set_up: Mapping[str, str]
    # This has each test whose record can be read.
    behaviours: Mapping[str, Behaviour]


class ChangedCase(BaseModel, frozen=True):
    kind: CaseType
    name: str
    message: str
    # Its other repetitions failed with these causes and messages.
    other_failures: tuple[str, ...] = ()
    # If it fails in both builds, this is its cause and its message in the baseline.
    baseline_failure: str = ""
    # These inputs of a test are not the baseline's: spec, image or both.
    changed_inputs: tuple[str, ...] = ()


class ChangeGroup(BaseModel, frozen=True):
    """These cases changed in the same way, for the same reason."""

    change: CaseChange
    is_regression: bool
    # For a fixed case, this is the cause that it had in the baseline.
    cause: str
    cases: tuple[ChangedCase, ...]


class MovedMetric(BaseModel, frozen=True):
    test: str
    name: str
    baseline: float
    value: float
    is_same_hardware: bool


class ComparedBuild(BaseModel, frozen=True):
    label: str
    address: str
    job: str
    id: str
    state: BuildState
    started_at: float | None
    has_page: bool
    tests: dict[str, Mark]
    # Earlier releases did not record the content of specs and images.
    knows_inputs: bool = False
    # The rest says how it differs from the baseline, and is empty for the baseline itself.
    changes: tuple[ChangeGroup, ...] = ()
    metrics: tuple[MovedMetric, ...] = ()
    # These tests ran in both builds, and failed in both with the same cause and message.
    still_failing: tuple[str, ...] = ()
    # This many tests ran in both builds.
    compared: int = 0
    # This is how the operator's objects and statuses differ, in this many tests with a record in both builds.
    behaviour: tuple[BehaviourChange, ...] = ()
    compared_records: int = 0

    @property
    def regressions(self) -> int:
        return sum(len(group.cases) for group in self.changes if group.is_regression)


class Comparison(Stored, frozen=True):
    version: int = 1
    has_regression: bool
    # The first is the baseline.
    builds: tuple[ComparedBuild, ...]
    # This has, for each part of the set-up that differs, its value in each build.
    set_up: dict[str, tuple[str, ...]]


def compare(candidates: Sequence[Candidate]) -> Comparison:
    builds = []
    for position, candidate in enumerate(candidates):
        summary = candidate.summary
        build = ComparedBuild(
            label=_make_label(position),
            address=candidate.address,
            tests={name: result.mark for name, result in summary.tests.items()},
            knows_inputs=has_recorded_inputs(summary),
            **summary.model_dump(include={"job", "id", "state", "started_at", "has_page"}),
        )
        builds.append(build.model_copy(update=_list_differences(candidates[0], candidate)) if position else build)
    names = dict.fromkeys(name for each in candidates for name in each.set_up)
    values = {name: tuple(each.set_up.get(name, "") for each in candidates) for name in names}
    if all(build.knows_inputs for build in builds):
        # Their content tells more than their paths.
        values.pop("specs", None)
    return Comparison(
        has_regression=any(build.regressions for build in builds),
        builds=tuple(builds),
        set_up={name: row for name, row in values.items() if len(set(row)) > 1}
        | compare_inputs([each.summary for each in candidates]),
    )


def _make_label(position: int) -> str:
    """Letter the builds as a spreadsheet does its columns."""
    earlier, last = divmod(position, 26)
    return (_make_label(earlier - 1) if earlier else "") + chr(ord("A") + last)


def _list_differences(old: Candidate, new: Candidate) -> dict[str, object]:
    baseline, other = old.summary, new.summary
    both = {name: (before, other.tests.get(name)) for name, before in baseline.tests.items()}
    ran = {name: (before, after) for name, (before, after) in both.items() if after and _ran(before) and _ran(after)}
    recorded = [name for name in ran if name in old.behaviours and name in new.behaviours]
    return {
        "behaviour": group_changes({name: (old.behaviours[name], new.behaviours[name]) for name in recorded}),
        "compared_records": len(recorded),
        "changes": _group_changes(baseline, other),
        "metrics": tuple(moved for name, pair in ran.items() for moved in _list_moved_metrics(name, *pair)),
        "still_failing": tuple(name for name, pair in ran.items() if _fails(pair[0]) and not _classify_test(*pair)),
        "compared": len(ran),
    }


def _fails_its_build(result: CaseResult) -> bool:
    return result.has_failed or (result.mark is Mark.FLAKY and result.fails_build)


def _fails(result: CaseResult) -> bool:
    # A known failure is excused in its own build, but whoever takes that version gets the failure.
    return _fails_its_build(result) or result.mark is Mark.KNOWN_FAILURE


def _ran(result: CaseResult) -> bool:
    return _fails(result) or result.mark in (Mark.PASSED, Mark.FLAKY)


def _compute_failure_rate(result: CaseResult) -> float:
    return result.repetitions.count(Mark.FAILED) / len(result.repetitions)


def _is_same_failure(before: CaseResult, after: CaseResult) -> bool:
    old, new = (set(map(mask_particulars, each.list_failures())) for each in (before, after))
    return old == new


def _classify_test(before: CaseResult | None, after: CaseResult | None) -> CaseChange | None:
    if not (before and _ran(before)):
        if after and _ran(after):
            return CaseChange.NEW_AND_FAILING if _fails(after) else CaseChange.NEW_AND_PASSING
        return None
    if not after or after.mark is Mark.SKIPPED:
        return CaseChange.LEFT_OUT
    if not _ran(after):
        return CaseChange.BLOCKED
    if _fails_its_build(after) and not _fails_its_build(before):
        return CaseChange.BROKE
    if _fails(before) != _fails(after):
        return CaseChange.FIXED if _fails(before) else CaseChange.BROKE
    if _fails_its_build(before) and _fails_its_build(after):
        is_new = after.list_failure_kinds() - before.list_failure_kinds()
        if is_new and before.mark is Mark.FLAKY and after.has_failed:
            return CaseChange.BROKE
        is_repeated = before.repetitions and after.repetitions
        if is_repeated and _compute_failure_rate(after) - _compute_failure_rate(before) >= _LEAST_FAILURE_RISE:
            return CaseChange.FAILS_MORE_OFTEN
        if not _is_same_failure(before, after):
            return CaseChange.FAILS_DIFFERENTLY
    return CaseChange.BECAME_FLAKY if (before.mark, after.mark) == (Mark.PASSED, Mark.FLAKY) else None


def _list_changes(baseline: BuildSummary, other: BuildSummary) -> Iterator[tuple[CaseChange, Case, CaseResult | None]]:
    """Yield each change with the result that explains it."""
    before_steps, after_steps = _get_own_failed_steps(baseline), _get_own_failed_steps(other)
    for name in dict.fromkeys([*after_steps, *before_steps]):
        before, after = before_steps.get(name), after_steps.get(name)
        step = Case(CaseType.STEP, name)
        if after and not (before and _is_same_failure(before, after)):
            yield CaseChange.FAILS_DIFFERENTLY if before else CaseChange.BROKE, step, after
        # A summary has only the steps that failed, so one that is missing has passed only if the tests came to run.
        elif not after and any(map(_ran, other.tests.values())):
            yield CaseChange.FIXED, step, before
    for name in dict.fromkeys([*baseline.tests, *other.tests]):
        before, after = baseline.tests.get(name), other.tests.get(name)
        if change := _classify_test(before, after):
            yield change, Case(CaseType.TEST, name), before if change is CaseChange.FIXED else after


def _get_own_failed_steps(build: BuildSummary) -> dict[str, CaseResult]:
    """Leave out the last step where it only repeats the failure of another case."""
    others = [result for name, result in build.failed_steps.items() if name != FINISH.name]
    causes = {result.cause for result in (*others, *build.tests.values()) if result.mark is Mark.FAILED}
    return {name: each for name, each in build.failed_steps.items() if name != FINISH.name or each.cause not in causes}


def _group_changes(baseline: BuildSummary, other: BuildSummary) -> tuple[ChangeGroup, ...]:
    groups: dict[tuple[CaseChange, str, str], list[ChangedCase]] = defaultdict(list)
    for change, case, result in _list_changes(baseline, other):
        message = result.message if result else "it was not among the build's tests"
        cause = result.cause if result else ""
        if result and result.mark is Mark.KNOWN_FAILURE:
            cause = result.mark.value
        reason = re.sub(rf"\b{re.escape(case.name)}\b", "", drop_numbers(message[:_MAX_REASON_CHARACTERS]))
        is_test = case.kind is CaseType.TEST
        before = (baseline.tests if is_test else baseline.failed_steps).get(case.name)
        fails_in_both = change in (CaseChange.FAILS_DIFFERENTLY, CaseChange.FAILS_MORE_OFTEN)
        changed = ChangedCase(
            kind=case.kind,
            name=case.name,
            message=message,
            other_failures=result.other_failures if result else (),
            baseline_failure=f"{before.cause}: {before.message}" if before and fails_in_both else "",
            changed_inputs=tuple(list_changed_inputs(before, other.tests.get(case.name))),
        )
        groups[change, cause, reason].append(changed)
    made = (
        ChangeGroup(change=change, is_regression=change.is_regression, cause=cause, cases=tuple(cases))
        for (change, cause, _), cases in groups.items()
    )
    return tuple(sorted(made, key=lambda group: (list(CaseChange).index(group.change), -len(group.cases))))


def _list_moved_metrics(test: str, before: CaseResult, after: CaseResult) -> Iterator[MovedMetric]:
    for name, old in before.metrics.items():
        if (new := after.metrics.get(name)) is None or new == old:
            continue
        if name in TIMINGS:
            is_large = abs(new - old) >= _LEAST_TIMING_SECONDS and max(old, new) >= _LEAST_TIMING_RATIO * min(old, new)
            # A test that failed has usually waited out its time.
            has_moved = is_large and not (_fails(before) or _fails(after))
        elif name in PEAKS:
            is_large = abs(new - old) >= max(_LEAST_PEAK_MIB, _LEAST_METRIC_CHANGE * old)
            has_moved = is_large and not (_fails(before) or _fails(after))
        else:
            has_moved = abs(new - old) >= _LEAST_METRIC_CHANGE * abs(old)
        if has_moved:
            is_same = before.hardware == after.hardware
            yield MovedMetric(test=test, name=name, baseline=old, value=new, is_same_hardware=is_same)
