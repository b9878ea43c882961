"""Find how the operator's objects and statuses differ between two builds, leaving out what timing could explain."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from harness.model.normal_form import list_changed_fields
from harness.model.sequences import SequenceEntry, find_divergence
from harness.model.text import shorten
from harness.tools.compare.behaviour import THE_END, Behaviour, ConditionState, ObjectKey

_MAX_VALUE_CHARACTERS = 2000
# Comparing them takes time by the square of their number.
_MAX_STATES = 50
_LEAST_TESTS_WITH_EVENT = 3
# A conflict between two writes draws a warning now and then, and more often on a busy machine.
_LEAST_SHARE_WITH_WARNING = 0.75


class BehaviourChange(BaseModel, frozen=True):
    """This is one difference, with every test that shows it."""

    kind: str
    # This is a field's path, or `(object)` for the object's presence, replacement or deletion.
    field: str
    # None means absent.
    baseline: str | None
    value: str | None
    # This has, for each test, the objects that differ, or the moments at which its job's status does.
    tests: dict[str, tuple[str, ...]]


class _ChangedField(NamedTuple):
    key: ObjectKey
    field: str
    before: Any
    after: Any


def group_changes(pairs: Mapping[str, tuple[Behaviour, Behaviour]]) -> tuple[BehaviourChange, ...]:
    """Return the differences in these tests, the commonest first."""
    groups: dict[tuple[str, str, str | None, str | None], dict[str, list[str]]] = defaultdict(dict)
    events = _compare_events(pairs)
    for test, (old, new) in pairs.items():
        found = (*_compare_objects(old, new), *_compare_statuses(old, new), *_compare_refusals(old, new), *events[test])
        for key, field, before, after in found:
            places = groups[key.kind, field, _format_value(before), _format_value(after)].setdefault(test, [])
            if key.name and key.name not in places:
                places.append(key.name)
    changes = (
        BehaviourChange(
            kind=kind,
            field=field,
            baseline=before,
            value=after,
            tests={test: tuple(sorted(places)) for test, places in tests.items()},
        )
        for (kind, field, before, after), tests in groups.items()
    )
    return tuple(sorted(changes, key=lambda change: (-len(change.tests), change.kind, change.field)))


def _format_value(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False, sort_keys=True)
    return shorten(text.encode(errors="replace").decode(), _MAX_VALUE_CHARACTERS)


def _have_come_as_far(old: Behaviour, new: Behaviour) -> bool:
    """Return whether what one run lacks is not just yet to come. A test may end as soon as its checks hold."""
    if old.has_gaps or new.has_gaps:
        return False
    return (old.has_ended and new.has_ended) or (_is_at_rest(old) and _is_at_rest(new) and _have_same_phases(old, new))


def _is_at_rest(run: Behaviour) -> bool:
    return run.is_quiet or run.has_ended


def _have_just_begun(old: Behaviour, new: Behaviour) -> bool:
    """Return whether both have what an operator makes before it writes a first status. Jobs may come later."""
    return all(run.is_untouched and not run.has_ended for run in (old, new))


def _have_same_phases(old: Behaviour, new: Behaviour) -> bool:
    return all(new.phases.get(name, phase) == phase for name, phase in old.phases.items())


def _compare_objects(old: Behaviour, new: Behaviour) -> Iterator[_ChangedField]:
    is_complete = _have_come_as_far(old, new)
    is_alike = _have_same_phases(old, new) and not (old.has_gaps or new.has_gaps)

    def is_settled(in_old: bool, in_new: bool) -> bool:
        """Return whether a thing happened in only one run, and the other had the time for it."""
        return is_alike and in_old != in_new and (new if in_old else old).is_quiet

    for key in old.objects | new.objects:
        before, after = old.objects.get(key), new.objects.get(key)
        if not (before and after):
            if is_complete:
                yield _ChangedField(key, "(object)", before and "made", after and "made")
            continue
        for forms in zip(before.forms, after.forms, strict=False):
            yield from (_ChangedField(key, *changed) for changed in list_changed_fields(*forms))
        # How often a failing pod is replaced depends on how long the test lasts.
        # One that has gone in both runs may have come back for a moment, while the operator's cache lagged.
        is_gone = before.is_deleted and after.is_deleted
        if not is_gone and is_settled(len(before.forms) > 1, len(after.forms) > 1):
            yield _ChangedField(
                key, "(object)", *("made again" if each.forms[1:] else "made once" for each in (before, after))
            )
        if len(before.forms) == len(after.forms) and is_settled(before.is_deleted, after.is_deleted):
            yield _ChangedField(
                key, "(object)", *("deleted" if each.is_deleted else "kept" for each in (before, after))
            )
    if old.children is None or new.children is None:
        return
    for key in old.children | new.children:
        if key in old.children and key in new.children:
            yield from (_ChangedField(key, *each) for each in list_changed_fields(old.children[key], new.children[key]))
        elif (is_alike and old.is_quiet and new.is_quiet) or (key.kind != "Job" and _have_just_begun(old, new)):
            presence = ("present" if key in children else None for children in (old.children, new.children))
            yield _ChangedField(key, "(object)", *presence)


def _compare_events(pairs: Mapping[str, tuple[Behaviour, Behaviour]]) -> dict[str, list[_ChangedField]]:
    """Return, by test, the events that the other build has in no test. Any one event may come late, or be dropped."""
    tests: dict[tuple[str, str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for test, runs in pairs.items():
        for side, run in enumerate(runs):
            for severity, reason in run.events:
                tests[run.kind, severity, reason][side].append(test)
    changes = defaultdict(list)
    for (kind, severity, reason), (before, after) in tests.items():
        share = len(before or after) / sum(new.kind == kind or old.kind == kind for old, new in pairs.values())
        is_rare = severity != "Normal" and share < _LEAST_SHARE_WITH_WARNING
        if not (before and after) and len(before or after) >= _LEAST_TESTS_WITH_EVENT and not is_rare:
            values = (severity if each else None for each in (before, after))
            change = _ChangedField(ObjectKey(kind, ""), f"(event {reason})", *values)
            for test in before or after:
                changes[test].append(change)
    return changes


def _compare_refusals(old: Behaviour, new: Behaviour) -> Iterator[_ChangedField]:
    for before, after in zip(old.refusals, new.refusals, strict=False):
        # Several reasons come in any order.
        if sorted(re.findall(r"\w+", before)) != sorted(re.findall(r"\w+", after)):
            yield _ChangedField(ObjectKey("Refusal", ""), "message", before, after)


def _compare_statuses(old: Behaviour, new: Behaviour) -> Iterator[_ChangedField]:
    if _have_come_as_far(old, new):
        for name in old.conditions | new.conditions:
            before, after = (each.conditions.get(name, [])[:_MAX_STATES] for each in (old, new))
            if name == "Running" and not all(name in each.conditions or each.has_run_long for each in (old, new)):
                continue
            if _conditions_differ(before, after):
                texts = (" -> ".join(state.text for state in states) or None for states in (before, after))
                yield _ChangedField(ObjectKey(new.kind, ""), f"status.conditions[{name}]", *texts)
    if old.ending is not None and new.ending is not None:
        changed = list_changed_fields(old.ending, new.ending, "status")
        yield from (_ChangedField(ObjectKey(new.kind, THE_END), *each) for each in changed)
    for when, ours in old.rests.items():
        theirs = new.rests.get(when)
        if not theirs or ours.phases != theirs.phases:
            continue
        # If either run has had the other's status at some time, one may only have been slower.
        if ours.status not in new.statuses and theirs.status not in old.statuses:
            changed = list_changed_fields(ours.status, theirs.status, "status")
            yield from (_ChangedField(ObjectKey(new.kind, when), *each) for each in changed)


def _conditions_differ(before: list[ConditionState], after: list[ConditionState]) -> bool:
    if not (before and after):
        # A job that ends at once may never be seen to run, and then nothing sets Running to False either.
        states = before or after
        true_states = [state for state in states if state.text.startswith("True")]
        return any(state.is_lasting for state in true_states or states)
    if before[-1].text != after[-1].text:
        return True
    # How often a condition comes and goes is up to chance, so only each state's first time counts.
    texts = [list(dict.fromkeys(state.text for state in states)) for states in (before, after)]
    divergence = find_divergence(*([SequenceEntry("", text) for text in each] for each in texts))
    if not divergence:
        return False
    sides = zip((before, after), texts, (divergence.only_left, divergence.only_right), strict=True)
    return any(ConditionState(own[index], is_lasting=True) in states for states, own, only in sides for index in only)
