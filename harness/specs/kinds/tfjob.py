"""A TFJob has older APIs, and takes its roles' names in any case."""

from collections.abc import Iterator, Sequence

from harness.model.objects import Json, dig
from harness.specs import problems
from harness.specs.kinds import tfjob_conversion
from harness.specs.kinds.base import Converted
from harness.specs.kinds.replica_specs import ReplicaSpecsRules
from harness.specs.problems import FieldProblem


class TFJobRules(ReplicaSpecsRules):
    def convert(self, job: Json) -> Converted:
        return tfjob_conversion.convert(job)

    def check_role_names(self, roles: Sequence[str]) -> Iterator[FieldProblem]:
        at = self.roles_at
        names = self.kind.role_names
        lowered = [role.lower() for role in roles]
        for position, role in enumerate(roles):
            if role.lower() not in map(str.lower, names):
                yield (*at, role), f"there is no role {role}; {problems.suggest(role, names)}"
            elif role.lower() in lowered[:position]:
                yield (*at, role), f"the role {role} appears twice, as roles match in any case"
        if {"chief", "master"} <= set(lowered):
            yield at, "a job should have a Chief or a Master, not both"
        if roles and set(lowered) <= {"ps", "evaluator"}:
            yield at, "a job with no Chief, Master or Worker can never succeed"

    def find_notices(self, job: Json) -> Iterator[str]:
        for role, _, replica in self.kind.layout.list_written(job):
            if dig(replica, "replicas") == 0:
                yield f"{role} has 0 replicas, which Kubeflow's operator does not take for absent; leave the role out"
