"""Reduce a test's record to what its operator did: the objects that it made, and the statuses that it wrote."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harness.model.normal_form import Normaliser
from harness.model.objects import Json, dig, get_name
from harness.model.record import Action, Change, Record

# After this many seconds with no change, the operator is taken to have caught up.
_QUIET_SECONDS = 1
# Another run may skip a condition that lasted less than this.
_LASTING_SECONDS = 3
THE_END = "at the end"


class ObjectKey(NamedTuple):
    kind: str
    name: str


@dataclass
class MadeObject:
    # This has the first state of each object that has had the name, or stood for the replica.
    forms: list[Json]
    is_deleted: bool = False


class ConditionState(NamedTuple):
    text: str
    is_lasting: bool


class RestingStatus(NamedTuple):
    """This is the job's status at a moment when nothing was changing."""

    status: Json
    # These are the phases of its pods, when the status was written and at that moment.
    phases: tuple[dict[str, str], dict[str, str]]


@dataclass
class Behaviour:
    kind: str
    objects: dict[ObjectKey, MadeObject]
    # Earlier releases did not record these.
    children: dict[ObjectKey, Json] | None
    # This has the successive states of each type of condition.
    conditions: dict[str, list[ConditionState]]
    # These are without their conditions.
    statuses: list[Json]
    # The key says when, such as "before step 2".
    rests: dict[str, RestingStatus]
    # This has each replica's last phase before any deletion.
    phases: dict[str, str]
    # These are the words and times in the first status that said that the job had ended.
    ending: Json | None
    # If not, the operator may never have seen the job run.
    has_run_long: bool
    has_gaps: bool
    # The job has a status, and the test has done nothing to it since submitting it.
    is_untouched: bool
    # These are the types and reasons of the job's own events.
    events: frozenset[tuple[str, str]]
    # These say how each request that the test meant to be refused was.
    refusals: list[str]

    @property
    def has_ended(self) -> bool:
        return self.ending is not None

    @property
    def is_quiet(self) -> bool:
        return THE_END in self.rests


def describe_behaviour(record: Record) -> Behaviour:
    normaliser, kind, job = Normaliser(record), record.job_kind, record.job or {}
    objects: dict[ObjectKey, MadeObject] = {}
    latest_uids: dict[ObjectKey, str] = {}
    seen: set[str] = set()
    statuses: list[Json] = [{}]
    rests: dict[str, RestingStatus] = {}
    phases: dict[str, str] = {}
    phases_at_write: dict[str, str] = {}
    ending = None
    changed_at = record.submitted_at or 0
    moments: list[Change | Action] = [*record.changes, *record.actions, *_list_end(record)]
    for each in sorted(moments, key=lambda each: each.at):
        if isinstance(each, Action):
            if each.at - changed_at >= _QUIET_SECONDS and (each.step or each.verb == THE_END):
                when = THE_END if each.verb == THE_END else f"before step {each.step}"
                rests.setdefault(when, RestingStatus(statuses[-1], (phases_at_write, dict(phases))))
            changed_at = each.at
            continue
        obj, changed_at = each.object, each.at
        if obj["kind"] == kind.name:
            # This shows what its webhook has filled in.
            objects.setdefault(ObjectKey(kind.name, ""), MadeObject([normaliser.normalise_object(obj)]))
            status = {key: value for key, value in dig(obj, "status", default={}).items() if key != "conditions"}
            if (status := normaliser.normalise(status)) != statuses[-1]:
                statuses.append(status)
                phases_at_write = dict(phases)
            if ending is None and kind.find_final_condition(obj):
                ending = {key: value for key, value in status.items() if isinstance(value, str)}
        elif kind.owns(obj, job) or kind.is_replica(obj, job):
            key, uid = ObjectKey(obj["kind"], normaliser.mask(record.get_replica(obj))), obj["metadata"]["uid"]
            made = objects.setdefault(key, MadeObject([]))
            if uid not in seen:
                seen.add(uid)
                latest_uids[key] = uid
                made.forms.append(normaliser.normalise_object(obj))
            if uid == latest_uids.get(key):
                made.is_deleted = each.deleted or "deletionTimestamp" in obj["metadata"]
                if key.kind == "Pod" and not made.is_deleted:
                    phases[key.name] = dig(obj, "status", "phase", default="")
    children = {
        ObjectKey(obj["kind"], normaliser.mask(get_name(obj))): normaliser.normalise_object(obj)
        for obj in record.children or ()
    }
    return Behaviour(
        kind=kind.name,
        objects=objects,
        children=None if record.children is None else children,
        conditions=_list_condition_states(record),
        statuses=statuses,
        rests=rests,
        phases=phases,
        ending=ending,
        has_run_long=_has_run_long(record),
        has_gaps=bool(record.gaps),
        is_untouched=bool(job.get("status")) and all(action.verb == "submit" for action in record.actions),
        events=frozenset(
            (str(event.get("type")), str(event.get("reason")))
            for event in record.events
            if dig(event, "involvedObject", "uid") == dig(job, "metadata", "uid")
        ),
        refusals=[normaliser.mask(action.text) for action in record.actions if action.verb == "refusal"],
    )


def _has_run_long(record: Record) -> bool:
    """Return whether every replica was running at one time, for long enough that the operator must have seen it."""
    replicas = {record.get_replica(pod) for pod in record.pods if record.is_replica(pod)}
    running: set[str] = set()
    since = None
    for change in (each for each in record.changes if each.object["kind"] == "Pod" and record.is_replica(each.object)):
        if since is not None and change.at - since >= _LASTING_SECONDS:
            return True
        if dig(change.object, "status", "phase") == "Running" and not change.deleted:
            running.add(record.get_replica(change.object))
        else:
            running.discard(record.get_replica(change.object))
        since = (since or change.at) if running == replicas else None
    return since is not None and (record.ended_at or 0) - since >= _LASTING_SECONDS


def _list_end(record: Record) -> Iterator[Action]:
    if record.ended_at:
        yield Action(at=record.ended_at, text="", verb=THE_END)


def _list_condition_states(record: Record) -> dict[str, list[ConditionState]]:
    starts: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for change in (change for change in record.changes if change.object["kind"] == record.job_kind.name):
        for name, text in (dict.fromkeys(starts, "removed") | _read_conditions(record, change)).items():
            if not starts[name] or starts[name][-1][1] != text:
                starts[name].append((change.at, text))
    states = {}
    for name, changes in starts.items():
        ends = [*(at for at, _ in changes[1:]), float("inf")]
        states[name] = [
            ConditionState(text, end - at >= _LASTING_SECONDS) for (at, text), end in zip(changes, ends, strict=True)
        ]
    return states


def _read_conditions(record: Record, change: Change) -> dict[str, str]:
    # A message is left out, since it names or counts the pods that happened to come first.
    return {
        str(each.get("type")): f"{each.get('status')} ({each.get('reason') or 'no reason'})"
        for each in record.job_kind.list_conditions(change.object)
    }
