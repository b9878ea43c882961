"""Training Operator's kinds share a schema, and a search gives them roles that their model lacks.

The operator accepts many of the mistakes that this finds.
"""

import copy
import random
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, create_model
from pydantic.alias_generators import to_camel

from harness.kube import schemas
from harness.model.kinds.roles import WrittenRole
from harness.model.objects import Json
from harness.specs.kinds.base import DRAWN_SIZES, Count, KindRules, StrictModel
from harness.specs.problems import FieldProblem


class SchedulingPolicy(StrictModel, frozen=True):
    min_available: Count | None = None
    min_resources: Json | None = None
    priority_class: str | None = None
    queue: str | None = None
    schedule_timeout_seconds: Count | None = None


class RunPolicySchema(StrictModel, frozen=True):
    active_deadline_seconds: Count | None = None
    backoff_limit: Count | None = None
    clean_pod_policy: Literal["All", "None", "Running"] | None = None
    managed_by: Literal["kubeflow.org/training-operator", "kueue.x-k8s.io/multikueue"] | None = None
    scheduling_policy: SchedulingPolicy | None = None
    suspend: bool | None = None
    ttl_seconds_after_finished: Count | None = None


class Template(StrictModel, frozen=True):
    metadata: Json | None = None
    spec: Json


class ReplicaSpec(StrictModel, frozen=True):
    replicas: Count | None = None
    restart_policy: Literal["Always", "ExitCode", "Never", "OnFailure"] | None = None
    template: Template


class ReplicaSpecsRules(KindRules):
    @property
    def event_reasons(self) -> tuple[str, ...]:
        endings = (*self.kind.conditions, "Resumed", "FailedValidation")
        return *(f"{self.kind.name}{ending}" for ending in endings), *super().event_reasons

    def get_field_types(self) -> dict[str, Any]:
        """Return the type of each field that only this kind's `spec` has. The API server checks what is in them."""
        return dict.fromkeys(self.described.fields, Any)

    def make_spec_model(self) -> Any:
        optional = self.get_field_types() | {"runPolicy": RunPolicySchema | None}
        fields: dict[str, Any] = {name: (kind, Field(None, alias=name)) for name, kind in optional.items()}
        roles = Annotated[dict[str, ReplicaSpec], Field(min_length=1)]
        fields[self.roles_at[-1]] = roles, Field(alias=self.roles_at[-1])
        return create_model("Spec", __base__=StrictModel, **fields)

    def check_structure(self, job: Json, written: Sequence[WrittenRole]) -> Iterator[FieldProblem]:
        # The schema has checked it.
        return iter(())

    def draw_roles(self, job: Json, chance: random.Random) -> Json:
        leaders = self.described.success.leaders
        template = next(iter(self.kind.list_templates(job)))
        # A job may have only one of the roles that lead.
        rivals = set(leaders) - set(chance.sample(sorted(leaders), min(len(leaders), 1)))
        others = [name for name in self.kind.role_names if name not in ("Worker", *rivals)]
        drawn = chance.sample(others, min(chance.choice((0, 0, 0, 1, 1, 2)), len(others)))
        names = sorted({*self.described.roles.required, *drawn})
        counts = {name: 1 if name in leaders else chance.choice((1, 1, 2)) for name in names}
        counts["Worker"] = chance.choice(DRAWN_SIZES)
        roles = {name: {"replicas": count, "template": copy.deepcopy(template)} for name, count in counts.items()}
        return job | {"spec": {self.roles_at[-1]: roles}}

    def get_shape(self, roles: Collection[str]) -> Json:
        known = {role.lower(): role for role in self.kind.role_names}
        spellings = {*roles, *(known.get(role.lower(), role) for role in roles)}
        role = dict.fromkeys(_list_keys(ReplicaSpec), str) | {"template": schemas.get_shape("PodTemplateSpec")}
        counts = dict.fromkeys(("active", "succeeded", "failed", "selector"), str) | {"labelSelector": None}
        return {
            "spec": {
                **{name: None if kind is Any else str for name, kind in self.get_field_types().items()},
                "runPolicy": dict.fromkeys(_list_keys(RunPolicySchema), str) | {"schedulingPolicy": None},
                self.roles_at[-1]: dict.fromkeys(spellings, role),
            },
            "status": {
                "conditions": [self.get_condition_shape(self.kind.conditions)],
                "replicaStatuses": dict.fromkeys(spellings, counts),
                **dict.fromkeys(("startTime", "completionTime", "lastReconcileTime"), str),
            },
        }


def _list_keys(model: type[StrictModel]) -> list[str]:
    return [to_camel(name) for name in model.model_fields]
