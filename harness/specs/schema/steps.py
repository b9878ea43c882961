"""These models define what a test can do while its job runs."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from harness.model.objects import Json, dig
from harness.specs.problems import suggest
from harness.specs.schema.checks import Checks
from harness.specs.schema.fault_steps import ApiFault, Flood, Play
from harness.specs.schema.fields import (
    ObjectName,
    Pattern,
    Replica,
    Seconds,
    SpecModel,
    get_only_field,
    refuse_misplaced,
)
from harness.specs.schema.process_steps import SaveWait, Signal
from harness.specs.schema.training import Recover, Train

_VERBS = (
    *("wait", "hold", "exit", "delete", "patch", "scale", "suspend", "create", "http", "operator"),
    *("node", "evict", "partition", "heal", "api", "play", "pause", "deadline", "resubmit", "flood"),
    *("signal", "wait_for_save", "train", "recover"),
)
_OPTIONS = {
    "within": ("wait", "http", "exit", "play", "signal", "wait_for_save", "train"),
    "seconds": ("hold",),
    **dict.fromkeys(("refused", "replica", "object", "by_name"), ("patch",)),
}
_OperatorVerb = Literal["restart", "start", "stop", "upgrade"]
_OPERATOR_VERBS = get_args(_OperatorVerb)


class Exit(SpecModel, frozen=True):
    replica: Replica
    code: int = Field(ge=0, le=255)


class Delete(SpecModel, frozen=True):
    replica: Replica | None = None
    service: Replica | None = None
    object: ObjectName | None = None
    job: Literal[True] | None = None
    grace: int | None = Field(None, ge=0, description="The pod has this many seconds to stop.")

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        target = get_only_field(self, ("replica", "service", "object", "job"))
        refuse_misplaced(self, target, {"grace": ("replica", "object")})
        return self


class NodeFault(SpecModel, frozen=True):
    kill: Replica | None = Field(default=None, description="End everything on this replica's node at once.")
    restart: Replica | None = Field(default=None, description="Start its node again, after killing it if it is up.")
    drain: Replica | None = Field(default=None, description="Cordon its node, and evict the test's pods from it.")

    @model_validator(mode="after")
    def _check_verb(self) -> Self:
        _ = self.replica
        return self

    @property
    def replica(self) -> str:
        return str(getattr(self, get_only_field(self, ("kill", "restart", "drain"))))


def _check_pair(replicas: tuple[str, ...]) -> tuple[str, ...]:
    if len(replicas) != 2 or replicas[0] == replicas[1]:
        raise ValueError("should be two different replicas, such as [worker-0, worker-1]")
    return replicas


def _check_url_path(text: str) -> str:
    if not text.startswith("/") or ".." in text.partition("?")[0].split("/"):
        raise ValueError("should start with / and have no ..")
    return text


class Http(SpecModel, frozen=True):
    replica: Replica | None = None
    pod: str | None = Field(None, pattern=r"^[\w$][\w.${} -]*$", description="This names a pod that the test made.")
    operator: Literal[True] | None = None
    port: int = Field(ge=1, le=65535)
    path: Annotated[str, AfterValidator(_check_url_path)] = "/"
    status: int = Field(200, ge=200, le=599)
    matches: Pattern | None = None

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        get_only_field(self, ("replica", "pod", "operator"))
        return self


class OperatorChange(SpecModel, frozen=True, coerce_numbers_to_str=True):
    image: str | None = Field(None, min_length=1)
    env: dict[str, str] = Field(default_factory=dict)
    args: tuple[str, ...] = Field(default=(), description="These follow the operator's own arguments.")
    replicas: int | None = Field(None, ge=1, le=16)


class OperatorStep(OperatorChange, frozen=True):
    verb: _OperatorVerb = "upgrade"


def _read_operator_verb(given: Any) -> Any:
    if isinstance(given, str) and given not in _OPERATOR_VERBS:
        raise ValueError(f"cannot {given} the operator; {suggest(given, _OPERATOR_VERBS)}")
    return {"verb": given} if isinstance(given, str) else given


def _read_delete_target(given: Any) -> Any:
    return {"job": True} if given == "job" else given


def _check_object(obj: Json) -> Json:
    parts = (obj.get("apiVersion"), obj.get("kind"), dig(obj, "metadata", "name"))
    if not all(isinstance(part, str) for part in parts):
        raise ValueError("should have an apiVersion, a kind and a metadata.name")
    return obj


class SpecStep(SpecModel, frozen=True):
    wait: Checks | None = Field(default=None, description="Wait until this is true, or has been since the last step.")
    hold: Checks | None = Field(
        default=None, description="This stays true until the operator has caught up, and `for` some seconds more."
    )
    exit: Exit | None = Field(default=None, description="End a replica that runs the probe.")
    delete: (
        Annotated[Delete, BeforeValidator(_read_delete_target, json_schema_input_type=Delete | Literal["job"])] | None
    ) = None
    patch: Json | None = Field(
        default=None, description="Apply this JSON merge patch to the job, a replica or an object."
    )
    scale: Annotated[dict[str, Annotated[int, Field(ge=0)]], Field(min_length=1)] | None = Field(
        default=None, description="Set the number of replicas of each of these roles."
    )
    suspend: bool | None = None
    create: Annotated[Json, AfterValidator(_check_object)] | None = None
    http: Http | None = Field(default=None, description="Repeat a GET until the answer is right.")
    operator: (
        Annotated[
            OperatorStep, BeforeValidator(_read_operator_verb, json_schema_input_type=OperatorChange | _OperatorVerb)
        ]
        | None
    ) = Field(default=None, description="Stop, start, restart or change the operator. Such a test runs alone.")

    node: NodeFault | None = Field(default=None, description="Disturb a replica's node. Such a test runs alone.")
    evict: Replica | None = Field(default=None, description="Evict this replica's pod, as a drain would.")
    partition: Annotated[tuple[Replica, ...], AfterValidator(_check_pair)] | None = Field(
        default=None, description="Drop every packet between these two replicas' pods."
    )
    heal: Literal[True] | None = Field(default=None, description="End the test's partitions.")
    api: ApiFault | None = Field(default=None, description="Inject a fault between the operator and the API server.")
    play: Play | None = Field(default=None, description="Act as the kubelet of the job's played pods.")
    pause: Seconds | None = Field(default=None, description="Do nothing for so many seconds.")
    deadline: Seconds | None = Field(
        default=None, description="Give the job a deadline this many seconds away, and wait until it has passed."
    )
    resubmit: Literal[True] | None = Field(default=None, description="Delete the job, and submit it again.")
    flood: Flood | None = Field(default=None, description="Measure the operator under many copies of the job.")
    signal: Signal | None = Field(default=None, description="Send a signal to one process of a replica.")
    wait_for_save: SaveWait | None = Field(default=None, description="Wait until the job has saved a checkpoint.")
    train: Train | None = Field(default=None, description="Wait until the job has got this far, or has succeeded.")
    recover: Recover | None = Field(
        default=None, description="Wait for the last step of `expect.resumes`, and submit the job again if need be."
    )
    within: Seconds | None = Field(
        default=None, description="Give up after so many seconds. By default it has the rest of the test's time."
    )
    seconds: Seconds | None = Field(None, alias="for")
    refused: Pattern | None = Field(default=None, description="The patch is refused, with a message like this.")
    replica: Replica | None = Field(default=None, description="Patch this replica's pod, and not the job.")
    object: ObjectName | None = Field(default=None, description="Patch this object, and not the job.")
    by_name: Literal[True] | None = Field(default=None, description="The items of the patch's lists merge by name.")

    @model_validator(mode="after")
    def _check_verb(self) -> Self:
        refuse_misplaced(self, self.verb, _OPTIONS)
        if self.replica and self.object:
            raise ValueError("a patch is for a replica or an object, not both")
        return self

    @property
    def verb(self) -> str:
        return get_only_field(self, _VERBS)

    @property
    def changed_object(self) -> str | None:
        return self.delete.object if self.delete else self.object

    @property
    def job_patch(self) -> Json | None:
        return None if self.replica or self.object else self.patch

    @property
    def replicas(self) -> list[str]:
        aimed = self.exit, self.delete, self.http, self.node, self.play, self.signal
        targets = (target.replica for target in aimed if target)
        checked = (replica for check in self.wait or self.hold or () for replica in check.replicas)
        others = self.delete.service if self.delete else None, self.replica, self.evict, *(self.partition or ())
        return [*filter(None, (*targets, *others)), *checked]
