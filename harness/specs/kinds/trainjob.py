"""Describe a TrainJob's schema, and find the mistakes that need no cluster."""

import random
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from harness.model.kinds import trainjob
from harness.model.kinds.roles import WrittenRole
from harness.model.objects import Json, dig
from harness.specs.kinds.base import Count, KindRules, StrictModel
from harness.specs.problems import FieldProblem

# The runtime decides how many pods such a role has.
_UNKNOWN_COUNT = 2**31


class RuntimeRef(StrictModel, frozen=True):
    name: str
    api_group: Literal["trainer.kubeflow.org"] | None = None
    kind: Literal["ClusterTrainingRuntime", "TrainingRuntime"] | None = None


class Trainer(StrictModel, frozen=True):
    image: str | None = None
    command: list[str] | None = None
    args: list[str] | None = None
    env: list[Json] | None = None
    # Trainer 2.3 accepts 0, and then runs nothing.
    num_nodes: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    num_proc_per_node: Any = None
    resources_per_node: Json | None = None


class JobSpec(StrictModel, frozen=True):
    runtime_ref: RuntimeRef
    trainer: Trainer | None = None
    initializer: Json | None = None
    runtime_patches: list[Json] | None = None
    suspend: bool | None = None
    active_deadline_seconds: Count | None = None
    managed_by: Literal["trainer.kubeflow.org/trainjob-controller", "kueue.x-k8s.io/multikueue"] | None = None
    # Releases before 2.2 have these in place of runtimePatches.
    labels: Json | None = None
    annotations: Json | None = None
    pod_spec_overrides: list[Json] | None = None
    pod_template_overrides: list[Json] | None = None


class TrainJobRules(KindRules):
    def make_spec_model(self) -> Any:
        return JobSpec

    def check_structure(self, job: Json, written: Sequence[WrittenRole]) -> Iterator[FieldProblem]:
        # The schema has checked it.
        return iter(())

    def count_replicas(self, job: Json, others: Sequence[Json]) -> dict[str, int]:
        names = [str(each.get("name")) for each in trainjob.list_replicated_jobs(job, others)] or self.kind.role_names
        is_counted = isinstance(dig(job, "spec", "trainer", "numNodes"), int)
        return dict.fromkeys(names, _UNKNOWN_COUNT) | (super().count_replicas(job, others) if is_counted else {})

    def draw_roles(self, job: Json, chance: random.Random) -> Json:
        return job | {"spec": {"runtimeRef": job["spec"]["runtimeRef"]}}

    def get_shape(self, roles: Collection[str]) -> Json:
        counts = dict.fromkeys(("name", "ready", "succeeded", "failed", "active", "suspended"), str)
        conditions = [self.get_condition_shape(("Complete", "Failed", "Suspended"))]
        return {
            "spec": dict.fromkeys(map(to_camel, JobSpec.model_fields)),
            "status": {"conditions": conditions, "jobsStatus": [counts], "trainerStatus": None},
        }
