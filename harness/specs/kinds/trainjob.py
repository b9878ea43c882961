"""A TrainJob's roles are its runtime's."""

import random
from collections.abc import Collection, Sequence

from harness.model.kinds import trainjob
from harness.model.objects import Json, dig, get_name
from harness.specs.kinds.base import KindRules

# The runtime decides how many pods such a role has.
_UNKNOWN_COUNT = 2**31


class TrainJobRules(KindRules):
    def count_replicas(self, job: Json, others: Sequence[Json]) -> dict[str, int]:
        names = [str(each.get("name")) for each in trainjob.list_replicated_jobs(job, others)] or self.kind.role_names
        is_counted = isinstance(dig(job, "spec", "trainer", "numNodes"), int)
        return dict.fromkeys(names, _UNKNOWN_COUNT) | (super().count_replicas(job, others) if is_counted else {})

    def draw_roles(self, job: Json, chance: random.Random) -> Json:
        return job | {"spec": {"runtimeRef": job["spec"]["runtimeRef"]}}

    def list_smallest_jobs(self, name: str, installed: Sequence[Json]) -> dict[str, Json]:
        head = {"apiVersion": self.kind.api_version, "kind": self.kind.name, "metadata": {"name": name}}
        jobs = {
            get_name(obj): head | {"spec": {"runtimeRef": {"name": get_name(obj)}, "trainer": {"numNodes": 1}}}
            for obj in installed
        }
        return {runtime: job for runtime, job in jobs.items() if self.kind.find_runtime(job, installed)}

    def get_shape(self, roles: Collection[str]) -> Json:
        counts = dict.fromkeys(("name", "ready", "succeeded", "failed", "active", "suspended"), str)
        conditions = [self.get_condition_shape(("Complete", "Failed", "Suspended"))]
        return {
            "spec": super().get_shape(roles)["spec"],
            "status": {"conditions": conditions, "jobsStatus": [counts], "trainerStatus": None},
        }
