"""What was seen while a test ran. Expectations and diagnosis read this and nothing else."""

from pydantic import BaseModel, Field

from harness.model.objects import Json
from harness.model.stored import Stored


class ContainerLog(BaseModel, frozen=True):
    pod_uid: str
    replica: str
    container: str
    file: str
    # How often the container had been restarted.
    run: int = 0
    # Stored in `file`, beside the record, where people can read it.
    text: str = Field(default="", exclude=True)


class Change(BaseModel, frozen=True):
    """One state of the job, a pod or a service. `object` has its `kind`."""

    # When the harness saw it, in seconds since the epoch.
    at: float
    object: Json
    deleted: bool = False


class Action(BaseModel, frozen=True):
    """Something that the test did, such as submitting the job or ending a replica."""

    at: float
    text: str


class Record(Stored, frozen=True):
    job: Json | None = None
    job_deleted: bool = False
    # The last state of every pod that existed, deleted ones too.
    pods: tuple[Json, ...] = ()
    # In the order in which they were seen.
    changes: tuple[Change, ...] = ()
    actions: tuple[Action, ...] = ()
    events: tuple[Json, ...] = ()
    nodes: tuple[Json, ...] = ()
    logs: tuple[ContainerLog, ...] = ()
    # Whether others' pods may be using the namespace's quota.
    namespace_is_shared: bool = True
    # These are fetched only when something is amiss. None means that they were not, or cannot be seen.
    operator_pods: tuple[Json, ...] | None = None
    operator_logs: tuple[ContainerLog, ...] = ()
