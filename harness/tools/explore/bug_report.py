"""Write a finding up as a bug report: at length for the build's page, and in brief for the terminal and JUnit."""

import difflib

import yaml

from harness.diagnosis.pod_history import get_uid
from harness.model.record import Record
from harness.model.sections import Section
from harness.runner.checks.invariants import Violation, find_strict_violations
from harness.runner.recording.phase_history import list_timeline_events
from harness.tools.explore.findings import Sighting
from harness.tools.explore.trimming import rewind

# An operator that never comes to rest can write without end.
_MOST_ROWS = 60
_BROKE = " ← the rule broke"
_TICK = 1e-6


def describe_briefly(seen: Sighting, command: str) -> tuple[str, ...]:
    steps = "; ".join(f"{number}. {text}" for number, (_, text) in enumerate(_list_steps(seen), 1))
    # A command that holds the whole spec is left to the page.
    return (f"steps: {steps}",) if "\n" in command else (f"steps: {steps}", f"run it again: {command}")


def describe(seen: Sighting, violation: Violation, *, is_failure: bool) -> list[Section]:
    """Return the rule, the steps and what the operator did. Only a finding that fails the search is marked in red."""
    broke_at = _find_break(seen.record, violation)
    steps = _list_steps(seen)
    last = max((index for index, (at, _) in enumerate(steps) if at <= broke_at), default=0)
    texts = [f"{text}{_BROKE} after this" if index == last else text for index, (_, text) in enumerate(steps)]
    lasting = " That was still so once every fault was lifted and the operator was idle." if violation.may_clear else ""
    rule = f"`{violation.invariant}` broke after step {last + 1}.{lasting}"
    sections = [
        Section(title="Rule", text=rule),
        Section(title="Steps", steps=tuple(texts), failed=(last,)),
        _describe_writes(seen.record, broke_at),
    ]
    if diff := _compare_states(seen.record, broke_at):
        sections.append(Section(title="The change that broke it", code=diff, is_diff=True))
    return sections if is_failure else [section.model_copy(update={"failed": ()}) for section in sections]


def _list_steps(seen: Sighting) -> list[tuple[float, str]]:
    """Return what the test did, and when. A pause leaves no trace in the record, so it gets the time before it."""
    steps = [(action.step, action.at, action.text) for action in seen.record.actions]
    for number, step in enumerate(seen.scenario.steps, 1):
        if "pause" in step:
            before = [each for each in steps if each[0] < number]
            at = before[-1][1] if before else 0
            steps.insert(len(before), (number, at, f"waited {step['pause']:g} s"))
    return [(at, text) for _, at, text in steps]


def _list_moments(record: Record) -> list[float]:
    return sorted({each.at for each in record.changes} | {each.at for each in record.writes})


def _find_break(record: Record, violation: Violation) -> float:
    """Return the moment from which the record shows the violation until its end."""
    moments = _list_moments(record)
    broke_at = max(moments, default=0)
    for moment in reversed(moments):
        found = find_strict_violations(rewind(record, moment + _TICK))
        if not any(each.symptom == violation.symptom for each in found):
            break
        broke_at = moment
    return broke_at


def _describe_writes(record: Record, broke_at: float) -> Section:
    """List the operator's writes among the test's actions and the phases that they led to."""
    start = min([*_list_moments(record), *(action.at for action in record.actions)], default=0)
    # The operator's own writes say the same of its services.
    events = [each for each in list_timeline_events(record) if not each.subject.startswith("service ")]
    rows = [(f"{each.seconds:.2f} s", each.subject, each.text) for each in events]
    position = sum(each.seconds <= broke_at - start + _TICK for each in events)
    rows.insert(position, (f"{broke_at - start:.2f} s", "the rule", "broke here"))
    first = max(min(position - _MOST_ROWS // 2, len(rows) - _MOST_ROWS), 0)
    return Section(
        title="The operator's writes",
        text=f"These are {_MOST_ROWS} of {len(rows)} events." if len(rows) > _MOST_ROWS else "",
        columns=("Time", "Who", "What"),
        rows=tuple(rows[first : first + _MOST_ROWS]),
        failed=(position - first,),
    )


def _compare_states(record: Record, broke_at: float) -> str:
    """Return how the job's status changed at that moment, if it did."""
    states = [each for each in record.changes if each.object["kind"] == record.job_kind.name and each.at <= broke_at]
    if len(states) < 2 or states[-1].at != broke_at or get_uid(states[-2].object) != get_uid(states[-1].object):
        return ""
    before, after = (yaml.safe_dump({"status": each.object.get("status")}).splitlines() for each in states[-2:])
    # The first three lines would name the files and the first hunk.
    lines = list(difflib.unified_diff(before, after, lineterm=""))[3:]
    return "\n".join(" …" if line.startswith("@@") else line for line in lines)
