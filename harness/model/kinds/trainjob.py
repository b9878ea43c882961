"""A TrainJob takes its pods from a runtime, which a description cannot express.

A TrainJob has no pod template. Trainer makes a JobSet of it and the runtime that it names, and that makes a Job for
each of the runtime's replicated jobs. Those are the roles here, so the pod of rank 1 is the replica `node-1`.
"""

import copy
import re
from collections.abc import Iterable, Mapping

from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig, get_name, list_containers, list_mappings, walk

NODE = "node"
_CLUSTER_RUNTIME = "ClusterTrainingRuntime"


class TrainJob(JobKind):
    def is_rank(self, pod: Json) -> bool:
        return self.find_role(pod) == NODE and super().is_rank(pod)

    def list_pod_specs(self, job: Json) -> list[tuple[Json, int]]:
        container = {"name": NODE, "resources": dig(job, "spec", "trainer", "resourcesPerNode", default={})}
        return [({"containers": [container]}, self.get_roles(job)[NODE].replicas)]

    def list_image_overrides(self, job: Json) -> list[Json]:
        trainer = dig(job, "spec", "trainer")
        return [trainer] if isinstance(trainer, dict) else []

    def list_borrowed_containers(self, job: Json, installed: Iterable[Json]) -> list[Json]:
        has_own = bool(dig(job, "spec", "trainer", "image"))
        found = list_containers(list_replicated_jobs(job, installed))
        return [container for container in found if not (has_own and container.get("name") == NODE)]

    def add_pod_settings(self, job: Json, template: Json, author: str) -> Json:
        return self._patch_roles(job, template, author, [NODE])

    def add_other_pod_settings(self, job: Json, template: Json, author: str, objects: Iterable[Json]) -> Json:
        others = [each["name"] for each in list_replicated_jobs(job, objects) if each.get("name", NODE) != NODE]
        return self._patch_roles(job, template, author, others) if others else job

    def _patch_roles(self, job: Json, template: Json, author: str, roles: Iterable[str]) -> Json:
        replicated = [{"name": role, "template": {"spec": {"template": copy.deepcopy(template)}}} for role in roles]
        runtime = {"template": {"spec": {"replicatedJobs": replicated}}}
        patched = copy.deepcopy(job)
        present = dig(job, "spec", "runtimePatches", default=[])
        # Later patches win, and so the job's own do.
        own = {"manager": f"tfjob-harness/{author}", "trainingRuntimeSpec": runtime}
        if isinstance(present, list) and isinstance(patched.get("spec"), dict):
            patched["spec"]["runtimePatches"] = [own, *present]
        return patched

    def find_runtime(self, job: Json, objects: Iterable[Json]) -> Json | None:
        return _find_runtime(job, objects)

    def get_runtime_path(self, job: Json, namespace: str) -> str | None:
        kind, name = _identify_runtime(job)
        place = "" if kind == _CLUSTER_RUNTIME else f"/namespaces/{namespace}"
        return f"/apis/{self.api_version}{place}/{kind.lower()}s/{name}"

    def get_runtime_name(self, job: Json) -> str | None:
        return _identify_runtime(job)[1]

    def refer_to_stock_runtime(self, job: Json) -> Json | None:
        words = f"{self.get_runtime_name(job)} {dig(job, 'spec', 'trainer', 'command')}"
        if not re.search(r"torch(?!tune)", words) or re.search(r"mpirun|mpiexec|(\b|open)mpi\b", words):
            return None
        return job | {"spec": job["spec"] | {"runtimeRef": {"kind": _CLUSTER_RUNTIME, "name": "torch-distributed"}}}

    def make_runtime_local(self, job: Json, runtime: Json) -> bool:
        if runtime["kind"] != _CLUSTER_RUNTIME:
            return False
        runtime["kind"] = job["spec"]["runtimeRef"]["kind"] = "TrainingRuntime"
        return True

    def list_pod_parts(self, job: Json, runtime: Json | None) -> list[tuple[str, Json]]:
        parts = [(NODE, {"containers": [trainer]}) for trainer in self.list_image_overrides(job)]
        # A patch has the shape of a runtime.
        for node in walk([dig(job, "spec", "runtimePatches"), runtime]):
            for replicated in list_mappings(node, "replicatedJobs"):
                if pod := dig(replicated, "template", "spec", "template", "spec"):
                    parts.append((str(replicated.get("name")), pod))
        # Releases before 2.2 have these in its place.
        parts += [(NODE, each) for each in list_mappings(job, "spec", "podSpecOverrides")]
        overrides = list_mappings(job, "spec", "podTemplateOverrides")
        return [*parts, *((NODE, each["spec"]) for each in overrides if each.get("spec"))]

    def get_size(self, job: Json, runtime: Json | None) -> dict[str, int]:
        return {NODE: dig(job, "spec", "trainer", "numNodes") or dig(runtime, "spec", "mlPolicy", "numNodes") or 1}

    def resize(self, job: Json, runtime: Json | None, counts: Mapping[str, int]) -> None:
        for holder in (dig(job, "spec", "trainer"), dig(runtime, "spec", "mlPolicy")):
            if dig(holder, "numNodes", default=0) > counts[NODE]:
                holder["numNodes"] = counts[NODE]

    def decides_success(self, job: Json | None, replica: str) -> bool:
        return not replica.rpartition("-")[0].endswith("initializer")


def list_replicated_jobs(job: Json, objects: Iterable[Json]) -> list[Json]:
    """Return the replicated jobs of the job's runtime, if that is among the objects."""
    return list_mappings(_find_runtime(job, objects), "spec", "template", "spec", "replicatedJobs")


def _find_runtime(job: Json, objects: Iterable[Json]) -> Json | None:
    return next((obj for obj in objects if (obj.get("kind"), get_name(obj)) == _identify_runtime(job)), None)


def _identify_runtime(job: Json) -> tuple[str, str]:
    reference = dig(job, "spec", "runtimeRef")
    return dig(reference, "kind", default=_CLUSTER_RUNTIME), dig(reference, "name")
