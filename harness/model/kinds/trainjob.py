"""This module knows the fields, labels and conditions of Kubeflow Trainer's TrainJob.

A TrainJob has no pod template. Trainer makes a JobSet of it and the runtime that it names, and that makes a Job for
each of the runtime's replicated jobs. Those are the roles here, so the pod of rank 1 is the replica `node-1`.
"""

import copy
import re
from collections.abc import Iterable, Mapping

from harness.model.kinds.base import FAILED, SUCCEEDED, FitFields, JobKind, Role, RunPolicy
from harness.model.objects import Json, dig, get_label, get_name, list_containers, list_mappings, walk
from harness.model.pods import get_controller

NODE = "node"
_JOBSET_LABEL = "jobset.sigs.k8s.io/jobset-name"
_ROLE_LABEL = "jobset.sigs.k8s.io/replicatedjob-name"
_JOB_INDEX_LABEL = "jobset.sigs.k8s.io/job-index"
_RANK_LABEL = "batch.kubernetes.io/job-completion-index"
_CLUSTER_RUNTIME = "ClusterTrainingRuntime"
_OWN_MANAGER = "trainer.kubeflow.org/trainjob-controller"


class TrainJob(JobKind):
    api_version = "trainer.kubeflow.org/v1alpha1"
    name = "TrainJob"
    # Kubeflow's own runtimes have these replicated jobs.
    role_names = (NODE, "launcher", "dataset-initializer", "model-initializer")
    main_container = NODE
    conditions = (SUCCEEDED, FAILED, "Suspended")
    has_replica_services = has_completion_time = False
    # Kubernetes' Job controller looks at its pods' changes once a second.
    controller_lag = 1.2
    child_resource = ("jobset.x-k8s.io", "jobsets")
    rejection_reasons = ("TrainJobResourcesCreationFailed",)
    # The API server asks Trainer's webhook and Kueue's at once, and gives the refusal that comes first.
    refusal_causes = ((r"(TrainingRuntime\S* \S+|: runtime '\S+') not found", "runtime-missing"),)
    manifests_folder = "manifests/overlays/manager"
    sibling_manifests = ("runtimes",)
    bundled_controllers = ("jobset",)
    fit_fields = FitFields(
        processes=(
            "spec.trainer.numProcPerNode",
            "runtime.spec.mlPolicy.torch.numProcPerNode",
            "runtime.spec.mlPolicy.mpi.numProcPerNode",
            "runtime.spec.mlPolicy.flux.numProcPerNode",
        ),
        automatic_processes="spec.trainer.numProcPerNode",
        bounds=(
            "runtime.spec.mlPolicy.torch.elasticPolicy.minNodes",
            "runtime.spec.mlPolicy.torch.elasticPolicy.maxNodes",
        ),
        queueing=("spec.managedBy", "runtime.spec.podGroupPolicy"),
        resources=("resources", "resourcesPerNode"),
    )

    def list_conditions(self, job: Json | None) -> list[Json]:
        return [c | {"type": SUCCEEDED} if c.get("type") == "Complete" else c for c in super().list_conditions(job)]

    def get_run_policy(self, job: Json | None) -> RunPolicy:
        manager = dig(job, "spec", "managedBy", default=_OWN_MANAGER)
        deadline = dig(job, "spec", "activeDeadlineSeconds")
        return RunPolicy(
            is_suspended=bool(dig(job, "spec", "suspend")),
            is_managed_elsewhere=manager != _OWN_MANAGER,
            deadline=deadline if isinstance(deadline, int) else None,
        )

    def get_roles(self, job: Json | None) -> dict[str, Role]:
        count = dig(job, "spec", "trainer", "numNodes")
        return {NODE: Role(count if isinstance(count, int) else 1, None)}

    def list_replicas(self, job: Json | None) -> list[str]:
        # Only the runtime knows, and an MPI runtime counts its launcher as a node.
        return []

    def is_rank(self, pod: Json) -> bool:
        # A runtime with no framework makes a plain Indexed Job, whose pods are told nothing of each other.
        names = (each.get("name", "") for container in list_containers(pod) for each in container.get("env") or [])
        return self.find_role(pod) == NODE and any(name.startswith(("PET_", "JAX_", "DMLC_")) for name in names)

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
        replicated = {"name": NODE, "template": {"spec": {"template": template}}}
        runtime = {"template": {"spec": {"replicatedJobs": [replicated]}}}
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

    def has_own_replica(self, pod: Json) -> bool:
        # The pods of a Job that is not indexed have no rank to tell them apart.
        return bool(get_label(pod, _RANK_LABEL))

    def find_role(self, obj: Json) -> str:
        return get_label(obj, _ROLE_LABEL)

    def get_replica(self, obj: Json) -> str:
        if not (role := self.find_role(obj)):
            return get_name(obj)
        # A replicated job with several Jobs has the same ranks in each.
        job_index = get_label(obj, _JOB_INDEX_LABEL)
        rank = get_label(obj, _RANK_LABEL) or "0"
        return f"{role}-{rank}" if job_index in ("", "0") else f"{role}-{job_index}-{rank}"

    def has_other_owner(self, obj: Json, job: Json | None) -> bool:
        if not (owner := get_controller(obj)):
            return False
        jobset = owner.get("name") if owner.get("kind") in ("JobSet", self.name) else get_label(obj, _JOBSET_LABEL)
        return not jobset or get_name(job or {}) not in ("", jobset)

    def make_scale_patch(self, job: Json, counts: Mapping[str, int]) -> Json:
        raise NotImplementedError("a spec that scales a TrainJob is refused when it is loaded")

    def make_suspend_patch(self, *, suspend: bool) -> Json:
        return {"spec": {"suspend": suspend}}

    def make_dry_run_objects(self) -> list[Json]:
        # The webhook's answer that there is no such runtime shows that it is up. JobSet has a webhook of its own.
        metadata = {"generateName": "readiness-"}
        pod = {"spec": {"containers": [{"name": NODE, "image": "localhost/never-run"}]}}
        jobs = [{"name": NODE, "template": {"spec": {"template": pod}}}]
        runtime = {"runtimeRef": {"name": "tfjob-harness-readiness"}}
        return [
            {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, "spec": runtime},
            {
                "apiVersion": "jobset.x-k8s.io/v1alpha2",
                "kind": "JobSet",
                "metadata": metadata,
                "spec": {"replicatedJobs": jobs},
            },
        ]


def list_replicated_jobs(job: Json, objects: Iterable[Json]) -> list[Json]:
    """Return the replicated jobs of the job's runtime, if that is among the objects."""
    return list_mappings(_find_runtime(job, objects), "spec", "template", "spec", "replicatedJobs")


def _find_runtime(job: Json, objects: Iterable[Json]) -> Json | None:
    return next((obj for obj in objects if (obj.get("kind"), get_name(obj)) == _identify_runtime(job)), None)


def _identify_runtime(job: Json) -> tuple[str, str]:
    reference = dig(job, "spec", "runtimeRef")
    return dig(reference, "kind", default=_CLUSTER_RUNTIME), dig(reference, "name")


KIND = TrainJob()
