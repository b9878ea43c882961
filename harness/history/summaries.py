"""Summarise a build: a published one from the files that dashboards read, and any other from its verdict."""

import datetime
import itertools
import json
import math
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from harness.formats import junit, prow
from harness.model.metrics import RESERVED_NAMES
from harness.model.objects import Json
from harness.model.outcomes import ABORT_CAUSES, REPEAT_SIGN, CaseType, Mark, Outcome, choose_mark
from harness.model.sequences import drop_numbers, list_distinct, mask_particulars
from harness.model.stored import Stored
from harness.model.text import make_printable, shorten
from harness.model.verdict import Verdict
from harness.stores.store import Store

_WORST_FIRST = {mark: rank for rank, mark in enumerate(Mark)}
_MAX_FILE_BYTES = 100 << 20
_LATEST_TIMESTAMP = 2**33
_PASSES_NOTE = re.compile(r" \(passed \d+ of \d+ runs\)$")
Read = Callable[[str], bytes | None]


class BuildState(StrEnum):
    PASSED = "passed"
    FLAKY = "flaky"
    FAILED = "failed"
    ABORTED = "aborted"
    UNFINISHED = "unfinished"
    DAMAGED = "damaged"


_STATES = {"SUCCESS": BuildState.PASSED, "ABORTED": BuildState.ABORTED, "FAILURE": BuildState.FAILED}


# A history holds up to millions of these, and a model would take six times the memory.
@dataclass(frozen=True, slots=True)
class CaseResult:
    mark: Mark
    seconds: float = 0.0
    # For a flaky test, these describe the attempt that failed. For a skip, the message is its reason.
    cause: str = ""
    message: str = ""
    # Builds from before JUnit had this leave it empty.
    blame: str = ""
    # These are its timings and the metrics of its spec. Of repetitions, each is the median.
    metrics: dict[str, float] = field(default_factory=dict)
    # This says what the metrics of its spec were measured on.
    hardware: str = ""
    # A flaky test fails its build if a repetition failed, or under --fail-on-flaky.
    fails_build: bool = False
    # This says what it ran, in the form of model/inputs.py.
    inputs: str = ""
    # For a repeated test, these are the marks of its repetitions, in order.
    repetitions: tuple[Mark, ...] = ()
    # Its other repetitions failed with these causes and messages.
    other_failures: tuple[str, ...] = ()

    @property
    def has_failed(self) -> bool:
        """This is false if the run was only stopped, which says nothing about the test that was running."""
        return self.mark is Mark.FAILED and self.cause not in ABORT_CAUSES

    def list_failures(self) -> list[str]:
        """Return the cause and message of each distinct failure, without the count of repetitions that passed."""
        return [f"{self.cause}: {_PASSES_NOTE.sub('', self.message)}", *self.other_failures]

    def list_failure_kinds(self) -> set[str]:
        return {drop_numbers(mask_particulars(text)) for text in self.list_failures()}


class BuildSummary(Stored, frozen=True):
    version: int = 1
    # The path is relative to the root of the results.
    path: str
    job: str
    id: str
    state: BuildState
    # This says what is wrong with a damaged build.
    problem: str = ""
    started_at: float | None = None
    seconds: float | None = None
    # For a backfill, this is the date whose code it tested. For any other build, it is the start.
    tested_at: float | None = None
    commit: str = ""
    pull: str = ""
    # This is the build's metadata. `report --json` prints it under this name.
    facts: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    has_page: bool = False
    # A build that hosts share has no log in its bucket until it closes.
    has_log: bool = True
    # Repetitions of a test are one result.
    tests: dict[str, CaseResult] = {}  # noqa: RUF012
    failed_steps: dict[str, CaseResult] = {}  # noqa: RUF012

    @property
    def has_verdict(self) -> bool:
        return self.state not in (BuildState.UNFINISHED, BuildState.DAMAGED)


class _Damaged(Exception):
    pass


class _NamedResult(NamedTuple):
    name: str
    result: CaseResult


def sort_newest_first(names: Iterable[str]) -> list[str]:
    """Return the names that are build ids, newest first."""
    return sorted((name for name in names if name.isdecimal()), key=int, reverse=True)


def read_newest_first(store: Store, folder: str) -> Iterator[BuildSummary]:
    """Yield a job's builds, and read each only when it is asked for."""
    for name in sort_newest_first(store.folders(folder)):
        yield read(f"{folder}/{name}", store.read)


def get_job_name(folder: str) -> str:
    """Return the job's name for a folder of builds. Pull requests get their own, so that they never stand for it."""
    name = make_printable(PurePosixPath(folder).name)
    return f"{name} (pull requests)" if folder.startswith("pr-logs/") else name


def summarise(
    path: str, job: prow.ProwJob, started_at: float, metadata: Mapping[str, str], verdict: Verdict
) -> BuildSummary:
    """Return the summary of a build that ends with this verdict, before it is published. It has no duration yet."""
    metadata = prow.make_metadata(job, verdict, metadata)
    summary = BuildSummary(
        **_parse_path(path),
        state=_STATES[prow.get_result(verdict)],
        started_at=int(started_at),
        tested_at=_parse_tested_date(metadata) or int(started_at),
        commit=metadata.get(prow.COMMIT_KEY) or job.commit or "",
        pull=str(job.pull or ""),
        facts=metadata,
    )
    return add_results(summary, verdict)


def add_results(summary: BuildSummary, verdict: Verdict) -> BuildSummary:
    """Return the summary with the verdict's tests and failed steps."""
    cases = junit.group_cases(verdict)
    steps = [_summarise_outcome(name, outcome) for name, outcome in cases[CaseType.STEP].items()]
    tests = [_summarise_outcome(name, outcome) for name, outcome in cases[CaseType.TEST].items()]
    return summary.model_copy(update=_merge_results(summary.state, steps, tests))


def _summarise_outcome(name: str, outcome: Outcome) -> _NamedResult:
    failure = junit.find_reported_failure(outcome)
    message = failure.summary if failure else outcome.skip_reason or ""
    result = CaseResult(
        mark=outcome.mark,
        seconds=outcome.seconds,
        cause=failure.cause if failure else "",
        message=shorten(make_printable(message), junit.MESSAGE_LIMIT),
        blame=failure.blame.value if failure else "",
        metrics=outcome.metrics,
        hardware=outcome.hardware,
        fails_build=outcome.failure is not None,
        inputs=outcome.inputs,
    )
    return _NamedResult(name, result)


def read(path: str, read_in_results: Read, *, has_page: bool = False) -> BuildSummary:
    """Return a summary of the build, whatever its files hold."""

    def read_file(name: str) -> bytes | None:
        return read_in_results(f"{path}/{name}")

    fields = _parse_path(path)
    try:
        fields |= _parse_started(_read_json(read_file, prow.STARTED))
        fields |= _parse_finished(_read_json(read_file, prow.FINISHED), fields)
        fields |= _read_results(read_file, fields["state"])
    except _Damaged as damage:
        fields |= {"state": BuildState.DAMAGED, "problem": make_printable(str(damage))}
    return BuildSummary(has_page=has_page, **fields)


def _parse_path(path: str) -> Json:
    folder = PurePosixPath(path)
    return {"path": path, "job": get_job_name(str(folder.parent)), "id": make_printable(folder.name)}


def _parse_started(started: Json | None) -> Json:
    if started is None:
        raise _Damaged(f"{prow.STARTED} is missing")
    at = _parse_timestamp(started, prow.STARTED)
    metadata = _parse_metadata(started)
    texts = {"commit": _clean_text(started.get("repo-commit")), "pull": _clean_text(started.get("pull"))}
    return {"started_at": at, "tested_at": _parse_tested_date(metadata) or at, "facts": metadata, **texts}


def _parse_finished(finished: Json | None, started: Json) -> Json:
    if finished is None:
        return {"state": BuildState.UNFINISHED}
    passed, result = finished.get("passed"), _clean_text(finished.get("result")).upper()
    if not isinstance(passed, bool) or (result and passed != (result == "SUCCESS")):
        raise _Damaged(f"{prow.FINISHED} gives no clear verdict")
    metadata = started["facts"] | _parse_metadata(finished)
    return {
        "state": BuildState.PASSED if passed else _STATES.get(result, BuildState.FAILED),
        "seconds": max(0.0, _parse_timestamp(finished, prow.FINISHED) - started["started_at"]),
        "tested_at": _parse_tested_date(metadata) or started["started_at"],
        "commit": metadata.get(prow.COMMIT_KEY) or _clean_text(finished.get("revision")) or started["commit"],
        "facts": metadata,
    }


def _read_results(read_file: Read, state: BuildState) -> Json:
    has_passed = state is BuildState.PASSED
    steps = list(_read_junit(read_file, CaseType.STEP, is_required=has_passed))
    tests = list(_read_junit(read_file, CaseType.TEST, is_required=has_passed))
    if has_passed and {case.result.mark for case in steps + tests} & {Mark.FAILED, Mark.NOT_RUN, Mark.UNFINISHED}:
        raise _Damaged(f"{prow.FINISHED} says that it passed, and its JUnit has failures")
    if has_passed and not {case.result.mark for case in tests} & {Mark.PASSED, Mark.FLAKY}:
        raise _Damaged(f"{prow.FINISHED} says that it passed, and its JUnit has no test that did")
    return _merge_results(state, steps, tests)


def _merge_results(state: BuildState, steps: list[_NamedResult], tests: list[_NamedResult]) -> Json:
    if state is BuildState.PASSED and any(case.result.mark is Mark.FLAKY for case in steps + tests):
        state = BuildState.FLAKY
    failed_steps = [case for case in steps if case.result.mark is Mark.FAILED]
    return {"state": state, "tests": _merge_repeats(tests), "failed_steps": _merge_repeats(failed_steps)}


def _read_junit(read_file: Read, case_type: CaseType, *, is_required: bool) -> Iterator[_NamedResult]:
    """Yield the cases of every run in the build. A Prow job that runs the harness again has run-2, and so on."""
    for run in itertools.count(1):
        folder = prow.ARTIFACTS if run == 1 else f"{prow.ARTIFACTS}/run-{run}"
        name = f"{folder}/{junit.FILES[case_type]}"
        if (data := _read_bytes(read_file, name)) is None:
            if run == 1 and is_required:
                raise _Damaged(f"{name} is missing")
            return
        try:
            yield from map(_parse_case, ElementTree.fromstring(data).iter("testcase"))
        except (ElementTree.ParseError, ValueError, LookupError) as problem:
            raise _Damaged(f"{name} is not JUnit: {problem}") from problem


def _parse_case(element: ElementTree.Element) -> _NamedResult:
    cause = message = skip_reason = ""
    properties: dict[str | None, str] = {}
    for child in element:
        if child.tag in ("failure", "error"):
            cause = child.get("type") or "undetermined"
            message = child.get("message", "").removeprefix(f"{cause}: ")
        elif child.tag == "skipped":
            skip_reason = child.get("message") or "skipped"
        elif child.tag == "properties":
            properties = {each.get("name"): each.get("value", "") for each in child}
    fails_build = bool(cause)
    if (written := properties.get(junit.MARK_PROPERTY)) in list(Mark):
        mark = Mark(written)
    else:
        mark = choose_mark(cause, message, skip_reason, flaky=junit.FLAKY_PROPERTY in properties)
    if mark is Mark.FLAKY:
        cause, _, message = properties.get(junit.FLAKE_PROPERTY, "undetermined").partition(": ")
    if not 0 <= (seconds := float(element.get("time", 0))) < _LATEST_TIMESTAMP:
        raise ValueError(f"a case took {seconds} s")
    blame = _clean_and_share(properties.get(junit.BLAME_PROPERTY, ""))
    reason = _clean_and_share(cause), _clean_and_share(message or skip_reason)
    hardware = _clean_and_share(properties.get(junit.HARDWARE_PROPERTY, ""))
    inputs = _clean_and_share(properties.get(junit.INPUTS_PROPERTY, ""))
    result = CaseResult(mark, seconds, *reason, blame, _parse_metrics(properties), hardware, fails_build, inputs)
    return _NamedResult(element.attrib["name"], result)


def _parse_metrics(properties: dict[str | None, str]) -> dict[str, float]:
    metrics = {}
    for name, text in properties.items():
        try:
            if name and name not in RESERVED_NAMES and math.isfinite(value := float(text)):
                metrics[sys.intern(name)] = value
        except ValueError:
            continue
    return metrics


def _clean_and_share(text: str) -> str:
    """Return one copy of a text that many builds repeat."""
    return text and sys.intern(make_printable(text))


def _merge_repeats(cases: list[_NamedResult]) -> dict[str, CaseResult]:
    runs: dict[str, list[_NamedResult]] = defaultdict(list)
    for case in cases:
        runs[case.name.partition(REPEAT_SIGN)[0]].append(case)
    return {
        _clean_and_share(name): found[0].result if len(found) == 1 else _pick_worst(found)
        for name, found in runs.items()
    }


def _pick_worst(runs: list[_NamedResult]) -> CaseResult:
    name, worst = min(runs, key=lambda case: _WORST_FIRST[case.result.mark])
    names = dict.fromkeys(metric for case in runs for metric in case.result.metrics)
    values = {each: [case.result.metrics[each] for case in runs if each in case.result.metrics] for each in names}
    medians = {each: statistics.median(values[each]) for each in names}
    worst = replace(worst, metrics=medians, fails_build=any(case.result.fails_build for case in runs))
    if REPEAT_SIGN in name:
        # The longest inputs know the most images.
        inputs = max((case.result.inputs for case in runs), key=len)
        failures = [f"{each.cause}: {each.message}" for _, each in runs if each.has_failed]
        others = tuple(list_distinct(failures, f"{worst.cause}: {worst.message}"))
        marks = tuple(case.result.mark for case in runs)
        worst = replace(worst, inputs=inputs, repetitions=marks, other_failures=others)
    passes = sum(case.result.mark is Mark.PASSED for case in runs)
    if REPEAT_SIGN in name and worst.has_failed and passes:
        message = f"{worst.message} (passed {passes} of {len(runs)} runs)"
        return replace(worst, mark=Mark.FLAKY, message=message)
    return worst


def _read_bytes(read_file: Read, name: str) -> bytes | None:
    try:
        data = read_file(name)
    except OSError as problem:
        raise _Damaged(f"{name} cannot be read: {problem.strerror}") from problem
    if data and len(data) > _MAX_FILE_BYTES:
        raise _Damaged(f"{name} is larger than {_MAX_FILE_BYTES >> 20} MB")
    return data


def _read_json(read_file: Read, name: str) -> Json | None:
    if (data := _read_bytes(read_file, name)) is None:
        return None
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as problem:
        raise _Damaged(f"{name} is not JSON: {problem}") from problem
    if not isinstance(fields, dict):
        raise _Damaged(f"{name} is not a JSON object")
    return fields


def _parse_timestamp(fields: Json, name: str) -> float:
    value = fields.get("timestamp")
    if not (isinstance(value, int | float) and 0 < value < _LATEST_TIMESTAMP):
        raise _Damaged(f"{name} has no timestamp")
    return float(value)


def _parse_metadata(fields: Json) -> dict[str, str]:
    metadata = fields.get("metadata")
    if not isinstance(metadata, dict):
        return {}
    return {make_printable(name): make_printable(value) for name, value in metadata.items() if isinstance(value, str)}


def _parse_tested_date(metadata: dict[str, str]) -> float | None:
    if not (text := metadata.get(prow.TESTED_DATE_KEY)):
        return None
    try:
        date = datetime.datetime.fromisoformat(text)
        return _parse_timestamp({"timestamp": date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()}, "its date")
    except (ValueError, OverflowError) as problem:
        raise _Damaged(f"its {prow.TESTED_DATE_KEY} is not a date: {text}") from problem


def _clean_text(value: object) -> str:
    return make_printable(value) if isinstance(value, str) else ""
