"""These models define what a spec may say. docs/specs.md explains each field."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from harness.host import dirs
from harness.model import helpers, pods
from harness.model.causes import CAUSES
from harness.model.changes import JobChange
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import get_kind, is_training_job
from harness.model.labels import QUEUE_LABEL
from harness.model.objects import Json, dig, get_label, get_name
from harness.specs.problems import Location, suggest
from harness.specs.schema.checks import Check
from harness.specs.schema.fault_steps import ApiFault
from harness.specs.schema.fields import ADDON, Capability, Name, Pattern, Replica, Seconds, SpecModel
from harness.specs.schema.metrics import Metrics
from harness.specs.schema.steps import OperatorChange, SpecStep
from harness.specs.schema.training import Resumes

_FileOrObject = Annotated[Any, WithJsonSchema({"type": ["string", "object"]})]


class LogExpectation(SpecModel, frozen=True):
    replica: Replica
    matches: Pattern


def _require_history(check: Check) -> Check:
    if not check.has_history:
        raise ValueError("only the job, its pods and its services have an order; use `wait` steps for the rest")
    return check


def _require_watched(check: Check) -> Check:
    if check.object:
        raise ValueError("other objects are not watched, so use a `hold` step")
    return check


class Expectations(SpecModel, frozen=True):
    outcome: Literal["Succeeded", "Failed", "Unfinished", "Any"] = Field(
        default="Succeeded", description="With Unfinished or Any, the test ends with its last step."
    )
    invariants: Literal["none", "basic", "strict"] | None = Field(
        default=None, description="These rules must hold too. The default is basic."
    )
    refused: Pattern | None = Field(default=None, description="The job is refused, with a message like this.")
    logs: tuple[LogExpectation, ...] = ()
    objects: tuple[Check, ...] = Field(default=(), description="These checks are true at the end.")
    order: tuple[Annotated[Check, AfterValidator(_require_history)], ...] = Field(
        default=(), description="Each came true, and none before the one above it."
    )
    never: tuple[Annotated[Check, AfterValidator(_require_watched)], ...] = ()
    resumes: Resumes | None = Field(
        default=None, description="After the fault, the job picks up from its last checkpoint and gives these losses."
    )

    @model_validator(mode="after")
    def _check_refusal(self) -> Self:
        if self.refused and (others := sorted(self.model_fields_set - {"refused"})):
            raise ValueError(f"a job that is refused has no {others[0]}")
        return self

    @property
    def waits_for_end(self) -> bool:
        return self.outcome in ("Succeeded", "Failed")

    @property
    def final_checks(self) -> tuple[Check, ...]:
        return (*(Check(replica=log.replica, logs=log.matches) for log in self.logs), *self.objects)


def _check_cause(text: str) -> str:
    if text not in CAUSES:
        raise ValueError(f"is not a cause; {suggest(text, CAUSES)}")
    return text


_Cause = Annotated[str, AfterValidator(_check_cause)]


class KnownFailure(SpecModel, frozen=True):
    operator: Pattern = Field(description="This pattern is searched for in the operator's source and image.")
    reason: str = Field(min_length=1)
    cause: _Cause = Field(default="expectation-unmet", description="A failure with any other cause is still a failure.")


def _read_role(given: Any) -> Any:
    return {"replicas": given} if type(given) is int else given


class VariableTables(SpecModel, frozen=True):
    """These fields are read first, because the rest may refer to them."""

    variables: dict[str, Any] = Field(
        default_factory=dict,
        description="These are the defaults for ${{name}}. With null, the test is skipped unless --var sets it.",
    )
    parameters: Annotated[tuple[dict[str, Any], ...], Field(min_length=1, max_length=1000)] = Field(
        default=({},), description="Each row of variables gives one test."
    )


class Recipe(SpecModel, frozen=True):
    """These fields make the job and its companions."""

    job: _FileOrObject = Field(description="This is the job, or the path of a file that holds it.")
    roles: dict[str, Annotated[Json, BeforeValidator(_read_role, json_schema_input_type=int | Json)]] | None = Field(
        default=None,
        description="These replace the job's roles. Each is a count or fields to merge. A new role copies the first.",
    )
    patch: Json = Field(
        default_factory=dict,
        description="This is merged into the job. Items of lists merge by `name`, and null removes a key.",
    )
    manifests: tuple[_FileOrObject, ...] = Field(
        default=(), description="These objects, or files of them, are created before the job."
    )
    lint: bool = Field(default=True, description="With false, the job is submitted as it is written.")


class TestDocument(Recipe, VariableTables, frozen=True):
    kind: Literal["Test"]
    version: Literal[1] = 1
    name: Name
    description: str = ""
    tags: tuple[Name, ...] = ()
    requires: tuple[Capability, ...] = ()
    tolerates: tuple[_Cause, ...] = Field(
        default=(), description="The test brings these causes about on purpose, so they do not fail it."
    )
    disruptive: bool = False
    timeout: Seconds | None = None
    known_failures: tuple[KnownFailure, ...] = ()
    operator: OperatorChange | None = Field(
        default=None,
        description="The operator is changed like this before the job is submitted. Such a test runs alone.",
    )
    played: bool = Field(default=False, description="No node runs the job's pods. The step `play` sets their status.")
    api: tuple[ApiFault, ...] = Field(default=(), description="These faults are injected before the job is submitted.")
    steps: tuple[SpecStep, ...] = ()
    expect: Expectations = Field(default_factory=Expectations)
    metrics: Metrics = Field(default=(), description="These numbers are taken from logs, judged and charted.")
    progress: Pattern | None = Field(default=None, description="Its groups find a step and its loss in the logs.")

    @model_validator(mode="after")
    def _check_can_fail(self) -> Self:
        if self.expect.refused and self.steps:
            raise ValueError("a job that is refused can have no steps")
        if self.expect.refused and self.metrics:
            raise ValueError("a job that is refused can have no metrics")
        verbs = [step.verb for step in self.steps]
        if "heal" in verbs and "partition" not in verbs[: verbs.index("heal")]:
            raise ValueError("a step heals, and no step before it makes a partition")
        if not self.played and {"play", "flood"} & set(verbs):
            raise ValueError("the steps play and flood need `played: true`")
        needs_pods = any(s.exit or s.node or s.evict or s.partition or (s.http and s.http.replica) for s in self.steps)
        if self.played and (needs_pods or {"signal", "wait_for_save"} & set(verbs)):
            raise ValueError(
                "played pods do not run, so use `play` steps in place of exit, http and the faults of nodes"
            )
        if self.played and any(check.logs and check.replica for check in self.checks):
            raise ValueError("played pods do not run, so they have no logs")
        held: set[str] = set()
        for fault in self.api_faults:
            if fault.release and fault.release not in held:
                raise ValueError(f"a step releases {fault.release}, and nothing before it holds that")
            if fault.hold:
                held.add(fault.hold)
        if "recover" not in verbs and any(step.train and step.train.freeze_after for step in self.steps):
            raise ValueError("a job that `train` freezes needs the step `recover`, which lets it go on")
        if ("recover" in verbs) != bool(self.expect.resumes):
            raise ValueError("the step `recover` and `expect.resumes` need each other")
        if self.expect.outcome == "Any" and self.expect.invariants != "strict" and not self.follows_training:
            raise ValueError("the outcome Any needs `invariants: strict`, or nothing judges the job")
        has_check = self.follows_training or any(s.wait or s.hold or s.http or s.refused or s.flood for s in self.steps)
        is_judged = has_check or self.expect.invariants == "strict"
        if self.expect.outcome == "Unfinished" and not is_judged:
            raise ValueError("with the outcome Unfinished, a step should wait for something, or nothing is tested")
        return self

    def locate_checks(self) -> Iterator[tuple[Location, Check]]:
        """Yield every check, with its place in the test."""
        for index, step in enumerate(self.steps):
            for check in step.wait or step.hold or ():
                yield ("steps", index), check
        for index, log in enumerate(self.expect.logs):
            yield ("expect", "logs", index), Check(replica=log.replica, logs=log.matches)
        for key in ("objects", "order", "never"):
            for index, check in enumerate(getattr(self.expect, key)):
                yield ("expect", key, index), check

    @property
    def checks(self) -> list[Check]:
        return [check for _, check in self.locate_checks()]

    @property
    def follows_training(self) -> bool:
        return any(step.train or step.recover for step in self.steps)

    @property
    def api_faults(self) -> list[ApiFault]:
        return [*self.api, *(step.api for step in self.steps if step.api)]

    @property
    def operator_changes(self) -> list[OperatorChange]:
        return [change for change in (self.operator, *(step.operator for step in self.steps)) if change]


_CLUSTER_WIDE_KIND = re.compile(
    r"(node|namespace|persistentvolume|(priority|storage|runtime)class|cluster\w+|customresourcedefinition|crd|ns|pv)"
    r"(e?s)?(\.|$)",
    re.IGNORECASE,
)


class TemplateProblem(NamedTuple):
    message: str
    # This is the image that the problem is about, which does not matter if the settings replace it.
    image: str | None = None


def _has_cluster_ip(service: Json) -> bool:
    return bool(dig(service, "spec", "clusterIP") != "None" and dig(service, "spec", "type") != "ExternalName")


@dataclass(frozen=True)
class Spec:
    name: str
    source: Path
    job: Json
    # These are created in the test's namespace before the job.
    companions: tuple[Json, ...]
    declared: TestDocument
    notices: tuple[str, ...] = ()
    # A plain job, which is not wrapped in a Test, has no variables, whatever its text looks like.
    is_plain: bool = False
    # These variables still have no value.
    unset: tuple[str, ...] = ()
    # These fail this test, and do not keep the others from running.
    template_problems: tuple[TemplateProblem, ...] = ()
    # These files hold no test, and lent this one their objects.
    beside: tuple[Path, ...] = ()
    # These of its notices no longer hold once it is fitted. Each has the kind and name of an object that it lacks.
    lacks: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # These say how it differs from the original, which is the spec as it was loaded.
    changes: tuple[JobChange, ...] = ()
    original: "Spec | None" = None
    is_fitted: bool = False
    # It was fitted before there was a cluster, and will run on CPUs if that turns out to have no GPU.
    may_lose_gpus: bool = False

    def changed(self, changes: Iterable[JobChange], **fields: Any) -> "Spec":
        """Return the spec with other values in these fields, and with a record of what that changes."""
        recorded = tuple(dict.fromkeys((*self.changes, *changes)))
        return replace(self, changes=recorded, original=self.original or self, **fields)

    def list_template_problems(self, replaced_images: Container[str]) -> list[str]:
        return [each.message for each in self.template_problems if not (each.image and each.image in replaced_images)]

    @property
    def job_kind(self) -> JobKind:
        return get_kind(self.job)

    @property
    def needs_operator(self) -> bool:
        return not self.job_kind.is_built_in or any(map(is_training_job, self.other_objects))

    @property
    def is_bundled(self) -> bool:
        """Return whether it ships with the harness, and so is known to pass on a correct operator."""
        return self.source.resolve().is_relative_to(dirs.get_bundled("test_specs").resolve())

    @property
    def runs_alone(self) -> bool:
        declared = self.declared
        is_shared = any(step.node or step.flood for step in declared.steps)
        is_shared = is_shared or any(fault.reaches_other_tests for fault in declared.api_faults)
        # Every job beside a runtime's file is given it, and two tests cannot create it at once.
        is_shared = is_shared or bool(
            self.beside and any(o["kind"] == "ClusterTrainingRuntime" for o in self.companions)
        )
        return declared.disruptive or bool(declared.operator_changes) or is_shared or self._changes_shared_object

    @property
    def _changes_shared_object(self) -> bool:
        """Say whether a step changes one of Kubernetes' cluster-wide objects, which other tests would see."""
        made = {get_name(obj) for obj in self.other_objects}
        for target in filter(None, (step.changed_object for step in self.declared.steps)):
            kind, _, name = target.partition("/")
            if _CLUSTER_WIDE_KIND.match(kind) and name not in made and "${{" not in name:
                return True
        return False

    @property
    def invariants(self) -> str:
        return self.declared.expect.invariants or "basic"

    @property
    def requires(self) -> set[Capability]:
        declared = self.declared
        must_run = declared.expect.waits_for_end and not (declared.expect.refused or declared.played)
        uses_gpu = must_run and pods.asks_for_gpu(self.pod_specs) and "any-gpu" not in declared.requires
        services = [obj for obj in self.other_objects if obj["kind"] == "Service"]
        node_faults = [step.node for step in declared.steps if step.node]
        implied: dict[Capability, bool] = {
            "gpu": (uses_gpu and not self.may_lose_gpus) or bool({"multi-gpu", "gpu-pair"} & set(declared.requires)),
            # In a shared namespace a Service would be renamed, and the job would still call it by its old name.
            "own-namespace": any("${{" not in get_name(service) for service in services),
            "services": must_run and any(map(_has_cluster_ip, services)),
            "node-faults": any(not fault.drain for fault in node_faults),
            "multi-node": any(fault.drain for fault in node_faults),
            f"{ADDON}kueue": bool(get_label(self.job, QUEUE_LABEL)),
            "api-faults": bool(declared.api_faults) or any(step.flood for step in declared.steps),
            "played-pods": declared.played,
            "partitions": any(step.partition for step in declared.steps),
            "process-faults": any(step.signal or step.wait_for_save or step.train for step in declared.steps),
        }
        return {*declared.requires, *(capability for capability in implied if implied[capability])}

    @property
    def pod_specs(self) -> list[Json]:
        """Return what the test says of its job's pods, in the job or in a runtime that it brings along."""
        borrowed = self.job_kind.list_borrowed_containers(self.job, self.companions)
        return [*(spec for spec, _ in self.job_kind.list_pod_specs(self.job)), {"containers": borrowed}]

    @property
    def helpers(self) -> list[Json]:
        # A pod that is labelled as a replica is there to test the operator, and serves nobody.
        return [obj for obj in self.companions if helpers.is_helper(obj) and not self.job_kind.find_role(obj)]

    @property
    def side_objects(self) -> list[Json]:
        """Return the workloads that are waited for and judged once the job has ended."""
        created = [step.create for step in self.declared.steps if step.create and helpers.is_workload(step.create)]
        return [*created, *filter(is_training_job, self.other_objects)]

    @property
    def other_objects(self) -> list[Json]:
        return [*self.companions, *(step.create for step in self.declared.steps if step.create)]

    @property
    def manifests(self) -> list[Json]:
        """Return everything in the test that can name an image."""
        patches = [step.patch for step in self.declared.steps if step.patch]
        operators = [{"image": change.image} for change in self.declared.operator_changes]
        return [self.job, *self.other_objects, *patches, {"containers": operators}]
