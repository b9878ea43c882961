"""A record holds what was seen while a test ran. Expectations and diagnosis read this and nothing else."""

import re
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field, field_validator, model_validator

from harness.model.kinds import registry
from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig
from harness.model.saves import FileWrite, Save, group_saves
from harness.model.stacks import Stacks
from harness.model.stored import Stored

_OLD_WORDINGS = {
    "exit": r"ended (?P<target>\S+) with code (?P<code>\d+)$",
    "delete": r"deleted the pod (?P<target>\S+)$",
    "scale": "scaled ",
    "suspend": "(suspended|resumed) the job$",
    "patch": "patched the job ",
    "stop-operator": "stopped the operator$",
    "start-operator": "started the operator$",
}


# With these verbs, a step takes a replica's pod, a process of it or its network away.
DISRUPTING_VERBS = ("node", "evict", "partition", "patch-pod", "signal")
# With these, it may end the replica.
DISTURBING_VERBS = ("exit", "delete", "delete-job", *DISRUPTING_VERBS)
# This is the target of a patch that sets the status of what the job owns, in place of that object's controller.
PLAYED_CHILD = "the status of a child"


class ContainerLog(BaseModel, frozen=True):
    pod_uid: str
    replica: str
    container: str
    file: str
    # This counts the container's restarts before this run.
    run: int = 0
    # The text is stored in `file`, beside the record, where people can read it.
    text: str = Field(default="", exclude=True)
    # These patterns of the spec matched as it streamed past, perhaps in a part that was not kept.
    matched: tuple[str, ...] = Field(default=(), exclude=True)
    # This says why some of it was never read, if that is so.
    gap: str = ""
    # Its end was read by itself, so a gap is only in the middle.
    has_end: bool = Field(default=False, exclude=True)


class Change(BaseModel, frozen=True):
    """A change is one state of the job, a pod or a service. `object` has its `kind`."""

    # This is when the harness saw it, in seconds since the epoch.
    at: float
    object: Json
    deleted: bool = False


class Action(BaseModel, frozen=True):
    """An action is something that the test did, such as submitting the job or ending a replica."""

    at: float
    text: str
    # The verb is a step's, such as exit or delete, or is submit, stop-operator or start-operator.
    verb: str = ""
    # These are the replica that it acted on, and the code that it told that one to exit with.
    target: str = ""
    code: int | None = None
    # A step that disrupts a replica names the pod that it had.
    pod_uid: str = ""
    # This is the number of the step, from 1. It is 0 before the first.
    step: int = 0

    @model_validator(mode="before")
    @classmethod
    def _read_old_text(cls, fields: Any) -> Any:
        """Fill in the fields of a record from before they existed."""
        if not isinstance(fields, dict) or "verb" in fields:
            return fields
        for verb, wording in _OLD_WORDINGS.items():
            if found := re.match(wording, str(fields.get("text"))):
                return fields | {"verb": verb, **found.groupdict()}
        return fields


class Write(BaseModel, frozen=True):
    """The operator asked the API server to change something in the test's namespace."""

    at: float
    # This is create, update or delete.
    verb: str
    resource: str
    name: str
    code: int
    # This is the kind of fault that the write met, if any.
    fault: str = ""
    # This is the address of the pod that asked.
    client: str = ""

    def describe(self) -> str:
        faults = {
            "fail": "failed on purpose",
            "delay": "delayed",
            "lose_answer": "answer lost",
            "kill_after": "then killed",
        }
        remark = f", {faults.get(self.fault, self.fault)}" if self.fault else ""
        return f"{self.verb} {self.resource} {self.name}: {self.code}{remark}"


class Gap(BaseModel, frozen=True):
    """A watch had to list its objects again, so some of their states may have been missed."""

    at: float
    kind: str
    reason: str


class CrashPart(StrEnum):
    FIRST = "failed first"
    # It did not fail, but its peers then missed it.
    LEFT = "ended first"
    ALSO = "also failed"
    LOST_PEER = "only lost a peer"


class Crash(BaseModel, frozen=True):
    """This is the part that one pod had in a job's crash."""

    pod_uid: str
    part: CrashPart
    # This is the file with the log of the run that failed, if that left one.
    log: str = ""


class Record(Stored, frozen=True):
    version: int = 1
    job: Json | None = None
    job_deleted: bool = False
    # This has the last state of every pod that existed, deleted ones too.
    pods: tuple[Json, ...] = ()
    # These are in the order in which they were seen.
    changes: tuple[Change, ...] = ()
    actions: tuple[Action, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # These are known only if the operator is behind the API proxy.
    writes: tuple[Write, ...] = ()
    measurements: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    ended_at: float | None = None
    events: tuple[Json, ...] = ()
    nodes: tuple[Json, ...] = ()
    logs: tuple[ContainerLog, ...] = ()
    # A test that follows the job's training has them a second time, with the time of each line.
    timed_logs: tuple[ContainerLog, ...] = ()
    # In a shared namespace, other people's pods may be using the quota.
    namespace_is_shared: bool = True
    # These are fetched only when something is amiss. None means that they were not, or cannot be seen.
    operator_pods: tuple[Json, ...] | None = None
    operator_logs: tuple[ContainerLog, ...] = ()
    # These are Kueue's Workloads for the job.
    queue_entries: tuple[Json, ...] = ()
    # The job owned these at the end, besides pods and services. None means that they are not known.
    children: tuple[Json, ...] | None = None
    # This says whether a pod used the GPU that it held, by the pod's uid. Pods are missing where that cannot be seen.
    gpu_use: dict[str, bool] = {}  # noqa: RUF012
    # This has, for each metric of memory that the cluster measures, the most MiB that each pod had, by its uid.
    peaks: dict[str, dict[str, int]] = {}  # noqa: RUF012
    # Only the embedded cluster sees these, for a job of the user's. The gap says why some are missing, if they are.
    file_writes: tuple[FileWrite, ...] = ()
    saves_gap: str = ""
    # These are taken if the job stalls, or a wait runs out of time.
    stacks: Stacks | None = None
    # This has the pods that connected to each pod, and not just to its launcher, by their uids, where that is seen.
    connections: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    # These are worked out as the record is saved, so that a timeline can be drawn without reading every log.
    crashes: tuple[Crash, ...] = ()

    # This describes the job's kind, if the user brought that. It is filled in as the record is saved.
    described_kind: Json | None = None

    def to_bytes(self) -> bytes:
        written = self.job_kind.written if registry.is_brought(self.job_kind) else None
        return Stored.to_bytes(self.model_copy(update={"described_kind": written}))

    @field_validator("described_kind")
    @classmethod
    def _make_kind_known(cls, written: Json | None) -> Json | None:
        registry.restore([written] if written else [])
        return written

    @property
    def job_kind(self) -> JobKind:
        stored = self.described_kind and registry.make_kind(self.described_kind)
        # The record of another job in the same test is made from this one.
        return stored if stored and stored.name == dig(self.job, "kind") else registry.get_kind(self.job)

    @property
    def saves(self) -> list[Save]:
        return group_saves(self.file_writes)

    @property
    def submitted_at(self) -> float | None:
        return next((action.at for action in self.actions if action.verb == "submit"), None)

    @property
    def final_condition(self) -> Json | None:
        return self.job_kind.find_final_condition(self.job)

    @property
    def outcome(self) -> str | None:
        """Return Succeeded or Failed once the job has ended, and None before that."""
        return final["type"] if (final := self.final_condition) else None

    def get_replica(self, obj: Json) -> str:
        return self.job_kind.get_replica(obj)

    def get_title(self, pod: Json) -> str:
        return self.job_kind.get_title(pod, self.job)

    def is_replica(self, pod: Json) -> bool:
        return self.job_kind.is_replica(pod, self.job)
