"""Set a flaky test's passing and failing timelines side by side, from the first point where they differ."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.formats import prow
from harness.history.summaries import BuildSummary, Read
from harness.model.objects import dig, get_name
from harness.model.outcomes import REPEAT_SIGN, Mark
from harness.model.record import Record
from harness.model.sequences import SequenceEntry, find_divergence, mask_particulars
from harness.runner.recording.phase_history import TimelineEvent, list_timeline_events

# Comparing them takes time by the square of their number.
_MAX_EVENTS = 1000


class TimelineSide(NamedTuple):
    # This is the test's name, with the number of its repetition.
    run: str
    # The run's artifacts are in this folder of its build.
    folder: str
    # These start at the first difference.
    events: list[TimelineEvent]
    # These are the positions, in `events`, of those that the other run lacks.
    own: frozenset[int]

    @property
    def first_own(self) -> TimelineEvent | None:
        return self.events[min(self.own)] if self.own else None


class Timelines(NamedTuple):
    # Both runs had these events first. They have the passing run's times.
    shared: list[TimelineEvent]
    passing: TimelineSide
    failing: TimelineSide

    def describe(self) -> str:
        if not (self.passing.events or self.failing.events):
            return "The timelines are the same, so compare the logs."
        firsts = {"passing": self.passing.first_own, "failing": self.failing.first_own}
        if own := [f"only the {side} run has {_quote(event)}" for side, event in firsts.items() if event]:
            return f"The first difference: {', and '.join(own)}."
        first, other = _quote(self.failing.events[0]), _quote(self.passing.events[0])
        return f"Only the order differs: the failing run has {first} where the passing run has {other}."


def _quote(event: TimelineEvent) -> str:
    return f'"{event.subject}: {event.text}"'


def read_timelines(test: str, passing: BuildSummary, failing: BuildSummary, read: Read) -> Timelines | None:
    """Return None if either run left no record."""
    good_run, bad_run = _name_run(test, passing, has_passed=True), _name_run(test, failing, has_passed=False)
    # Of a test's attempts, the first is one that failed, and the last is the one that passed.
    passes = list(_read_attempts(good_run, passing, read))
    failure = next(_read_attempts(bad_run, failing, read), None)
    if not (passes and failure) or (passing is failing and passes[-1][0] == failure[0]):
        return None
    (good_folder, good_data), (bad_folder, bad_data) = passes[-1], failure
    good, good_entries = _list_events(Record.from_bytes(good_data, f"{good_folder}/record.json"))
    bad, bad_entries = _list_events(Record.from_bytes(bad_data, f"{bad_folder}/record.json"))
    shared, only_good, only_bad = find_divergence(good_entries, bad_entries) or (len(good), frozenset(), frozenset())
    return Timelines(
        good[:shared],
        TimelineSide(good_run, good_folder, good[shared:], frozenset(index - shared for index in only_good)),
        TimelineSide(bad_run, bad_folder, bad[shared:], frozenset(index - shared for index in only_bad)),
    )


def read_last_record(test: str, build: BuildSummary, read: Read) -> Record | None:
    """Return the record of a test's last attempt. Of repetitions, it is that of one that passed, if any did."""
    result = build.tests[test]
    run = _name_run(test, build, has_passed=not result.has_failed or Mark.PASSED in result.repetitions)
    attempts = list(_read_attempts(run, build, read))
    return Record.from_bytes(attempts[-1][1], f"{attempts[-1][0]}/record.json") if attempts else None


def _name_run(test: str, build: BuildSummary, *, has_passed: bool) -> str:
    """Return the name of a repetition that ended in this way, or the test's own if it was not repeated."""
    marks = build.tests[test].repetitions
    wanted = Mark.PASSED if has_passed else Mark.FAILED
    found = next((mark for mark in (wanted, Mark.FLAKY) if mark in marks), None)
    return f"{test}{REPEAT_SIGN}{marks.index(found) + 1}" if found else test


def _read_attempts(run: str, build: BuildSummary, read: Read) -> Iterator[tuple[str, bytes]]:
    attempt = 1
    while data := read(f"{build.path}/{prow.ARTIFACTS}/{(folder := prow.get_test_folder(run, attempt))}/record.json"):
        yield folder, data
        attempt += 1


def _list_events(record: Record) -> tuple[list[TimelineEvent], list[SequenceEntry]]:
    """Return the events, and each in the form in which it is compared."""
    names = get_name(record.job or {}), dig(record.job, "metadata", "namespace", default="")
    writes = {write.describe(): f"{write.resource} {write.name}" for write in record.writes}
    events, entries = [], []
    latest: dict[str, SequenceEntry] = {}
    for event in list_timeline_events(record)[:_MAX_EVENTS]:
        # The operator's writes have an order only for each object, and their number varies from run to run.
        subject = mask_particulars(f"{event.subject} {writes.get(event.text, '')}", names)
        entry = SequenceEntry(subject, mask_particulars(event.text, names))
        if event.text not in writes or latest.get(subject) != entry:
            events.append(event)
            entries.append(entry)
        latest[subject] = entry
    return events, entries
