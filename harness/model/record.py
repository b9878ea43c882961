"""What was seen while a test ran. Expectations and diagnosis read this and nothing else."""

from pydantic import BaseModel, Field

from harness.model.objects import Json
from harness.model.stored import Stored


class ContainerLog(BaseModel, frozen=True):
    pod_uid: str
    replica: str
    container: str
    file: str
    # Stored in `file`, beside the record, where people can read it.
    text: str = Field(default="", exclude=True)


class Record(Stored, frozen=True):
    job: Json | None = None
    job_deleted: bool = False
    # The last state of every pod that existed, deleted ones too.
    pods: tuple[Json, ...] = ()
    events: tuple[Json, ...] = ()
    nodes: tuple[Json, ...] = ()
    logs: tuple[ContainerLog, ...] = ()
