"""Training Operator's kinds share a status, and a search gives them roles that their model lacks."""

import copy
import random
from collections.abc import Collection

from harness.kube import schemas
from harness.model.objects import Json
from harness.specs.kinds.base import DRAWN_SIZES, KindRules


class ReplicaSpecsRules(KindRules):
    @property
    def event_reasons(self) -> tuple[str, ...]:
        endings = (*self.kind.conditions, "Resumed", "FailedValidation")
        return *(f"{self.kind.name}{ending}" for ending in endings), *super().event_reasons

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
        spec = super().get_shape(roles)["spec"] or {}
        role = {"replicas": str, "restartPolicy": str, "template": schemas.get_shape("PodTemplateSpec")}
        counts = dict.fromkeys(("active", "succeeded", "failed", "selector"), str) | {"labelSelector": None}
        return {
            "spec": spec | {self.roles_at[-1]: dict.fromkeys(spellings, role)},
            "status": {
                "conditions": [self.get_condition_shape(self.kind.conditions)],
                "replicaStatuses": dict.fromkeys(spellings, counts),
                **dict.fromkeys(("startTime", "completionTime", "lastReconcileTime"), str),
            },
        }
