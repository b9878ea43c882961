"""Replay a record's changes, to see the job and what the operator has made for it at any moment."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.diagnosis.pod_history import get_phase, get_uid, is_terminating
from harness.model.kinds.base import JobKind, RunPolicy
from harness.model.kinds.registry import get_kind
from harness.model.labels import TEST_LABEL
from harness.model.objects import Json, dig, get_label, get_name
from harness.model.pods import get_controller
from harness.model.record import DISTURBING_VERBS, Action, Change, Record


class JobView:
    def __init__(self, ignored: Collection[str], submitted: Json | None) -> None:
        # A pod may be seen before its job is.
        self._submitted = submitted
        self.job_kind = get_kind(submitted)
        # These are the uids of what the test made itself.
        self._ignored = ignored
        self._position = 0
        # This is when the harness saw the last change that was applied.
        self.seen_at = 0.0
        self.job: Json | None = None
        self._children: dict[str, dict[str, Json]] = defaultdict(dict)
        self._uids_seen: dict[tuple[str, str], set[str]] = defaultdict(set)

    def play(self, changes: Sequence[Change]) -> Iterator["JobView"]:
        """Yield this view as it is, and again after each new change. It stays wherever the caller stops."""
        yield self
        while self._position < len(changes):
            self._apply(changes[self._position])
            self.seen_at = changes[self._position].at
            self._position += 1
            yield self

    def at_end_of(self, changes: Sequence[Change]) -> "JobView":
        for _ in self.play(changes):
            pass
        return self

    def _apply(self, change: Change) -> None:
        obj = change.object
        kind = obj["kind"]
        uid = get_uid(obj)
        if kind == self.job_kind.name:
            self.job = None if change.deleted else obj
        elif change.deleted:
            self._children[kind].pop(uid, None)
        elif uid not in self._ignored and not self.job_kind.has_other_owner(obj, self._submitted):
            self._children[kind][uid] = obj
            self._uids_seen[kind, self.job_kind.get_replica(obj)].add(uid)

    def children(self, kind: str, replica: str | None = None) -> list[Json]:
        return [obj for obj in self._children[kind].values() if replica in (None, self.job_kind.get_replica(obj))]

    def count_replacements(self, kind: str, replica: str) -> int:
        return max(len(self._uids_seen[kind, replica]) - 1, 0)


def sort_as_committed(changes: Sequence[Change]) -> Sequence[Change]:
    """Sort changes by etcd's numbering, since watches on different kinds do not keep in step."""
    versions = [str(dig(change.object, "metadata", "resourceVersion")) for change in changes]
    if not all(map(str.isdecimal, versions)):
        return changes
    return [changes[index] for index in sorted(range(len(changes)), key=lambda index: int(versions[index]))]


def is_active(pod: Json) -> bool:
    return get_phase(pod) in ("Pending", "Running") and not is_terminating(pod)


@dataclass(frozen=True)
class JobHistory:
    """The changes of the job that was submitted last, in the order in which the API server stored them."""

    record: Record

    @property
    def kind(self) -> JobKind:
        return self.record.job_kind

    @property
    def job(self) -> Json:
        return self.record.job or {}

    @property
    def policy(self) -> RunPolicy:
        return self.kind.get_run_policy(self.job)

    @cached_property
    def changes(self) -> list[Change]:
        """Return the states of the job, and of the pods and services that the operator has made for it."""
        ordered = sort_as_committed(self.record.changes)
        uid = get_uid(self.job)
        start = next((n for n, change in enumerate(ordered) if get_uid(change.object) == uid), len(ordered))
        earlier = {get_uid(change.object) for change in ordered[:start]}
        own = (change for change in ordered[start:] if get_uid(change.object) not in earlier)
        return [change for change in own if get_uid(change.object) == uid or self._is_child(change.object)]

    def _is_child(self, obj: Json) -> bool:
        owner = get_controller(obj) or {}
        is_of_earlier_job = owner.get("kind") == self.kind.name and owner.get("uid") != get_uid(self.job)
        return self.kind.is_replica(obj, self.job) and not is_of_earlier_job

    @cached_property
    def job_states(self) -> list[Json]:
        return [change.object for change in self.changes if change.object["kind"] == self.kind.name]

    @cached_property
    def actions(self) -> tuple[Action, ...]:
        submissions = [n for n, action in enumerate(self.record.actions) if action.verb == "submit"]
        return self.record.actions[submissions[-1] if submissions else 0 :]

    @property
    def verbs(self) -> set[str]:
        return {action.verb for action in self.actions}

    @cached_property
    def disturbed_pods(self) -> set[str]:
        """Return the uids of the pods that a step has deleted, or has taken a node from."""
        return {action.pod_uid for action in self.actions if action.verb in DISTURBING_VERBS}

    @cached_property
    def end(self) -> int | None:
        """Return the position of the change that stored the job's outcome."""
        is_end = (self.is_job(change) and self.kind.find_final_condition(change.object) for change in self.changes)
        return next((position for position, found in enumerate(is_end) if found), None)

    @property
    def finished_job(self) -> Json | None:
        """Return the job as it was when its outcome was stored."""
        return None if self.end is None else self.changes[self.end].object

    def is_job(self, change: Change) -> bool:
        return bool(change.object["kind"] == self.kind.name)

    def list_states(self, kind: str, until: int | None = None) -> Iterator[Json]:
        return (change.object for change in self.changes[:until] if change.object["kind"] == kind)

    def list_present(self, kind: str, until: int | None = None) -> list[Json]:
        return JobView((), self.job).at_end_of(self.changes[:until]).children(kind)

    def list_succeeded(self, until: int | None = None) -> set[str]:
        """Return the replicas that have succeeded at any time."""
        return {self.kind.get_replica(pod) for pod in self.list_states("Pod", until) if get_phase(pod) == "Succeeded"}

    @cached_property
    def foreign_objects(self) -> set[tuple[str, str]]:
        """Return the resource and name of each pod and service that the test made, and that no job may adopt."""
        made = (change.object for change in self.record.changes if get_label(change.object, TEST_LABEL))
        others = (obj for obj in made if obj["kind"] != self.kind.name and not get_controller(obj))
        return {(f"{obj['kind'].lower()}s", get_name(obj)) for obj in others if not self.kind.find_role(obj)}

    @property
    def is_blocked_by_foreign_object(self) -> bool:
        """Return whether the operator was refused a name that one of the test's own objects has."""
        refused = {(write.resource, write.name) for write in self.record.writes if write.code == 409}
        # An operator may adopt one that is labelled as a replica, but it need not.
        present = JobView((), self.job).at_end_of(self.record.changes)
        made = (obj for kind in ("Pod", "Service") for obj in present.children(kind) if get_label(obj, TEST_LABEL))
        unadopted = {(f"{obj['kind'].lower()}s", get_name(obj)) for obj in made if not get_controller(obj)}
        return bool(refused & (self.foreign_objects | unadopted))

    @property
    def is_blocked_by_earlier_job(self) -> bool:
        """Return whether an earlier job of this name has left objects, which only the garbage collector removes."""
        own = {get_uid(change.object) for change in self.changes}
        left = JobView(own, self.job).at_end_of(self.record.changes)
        return any(self.kind.is_replica(obj, self.job) for obj in (*left.children("Pod"), *left.children("Service")))
