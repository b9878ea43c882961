"""Training Operator's kinds share their labels, conditions and `runPolicy`, and list their roles under one field.

A kind of this family is a subclass that declares how it differs.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

from harness.model.kinds.base import FitFields, JobKind, Role, RunPolicy
from harness.model.objects import Json, dig, get_label, get_name, list_container_statuses

REPLICA_TYPE_LABEL = "training.kubeflow.org/replica-type"
REPLICA_INDEX_LABEL = "training.kubeflow.org/replica-index"

# These are the values of `runPolicy.managedBy`. The operator leaves a job alone if it names another manager.
Manager = Literal["kubeflow.org/training-operator", "kueue.x-k8s.io/multikueue"]
_OWN_MANAGER: Manager = "kubeflow.org/training-operator"
# An exit code from this one up means that a signal ended the container.
_FIRST_RETRYABLE_CODE = 128

# This has the place of a field in the job, and what is wrong with it.
Mistake = tuple[tuple[str, ...], str]


class ReplicaSpecsKind(JobKind):
    api_version = "kubeflow.org/v1"
    rejection_reasons: tuple[str, ...] = ("FailedValidation",)
    fit_fields = FitFields(
        bounds=("spec.elasticPolicy.minReplicas", "spec.elasticPolicy.maxReplicas"),
        gang=("spec.runPolicy.schedulingPolicy.minAvailable",),
        queueing=("spec.runPolicy.schedulingPolicy", "spec.runPolicy.managedBy", "spec.elasticPolicy.metrics"),
        supporting_roles=("evaluator", "launcher", "ps"),
    )

    # This field of `spec` holds the roles.
    roles_field: str
    # Besides that one and `runPolicy`, its `spec` has these fields.
    other_fields: tuple[str, ...] = ()
    # A search tries these values of such fields, each in a job of its own.
    variants: tuple[tuple[str, object], ...] = ()
    # If a job has one of these roles, that decides its success. Otherwise all its workers do.
    leaders: tuple[str, ...] = ()
    default_restart_policy = "Never"
    required_roles: tuple[str, ...] = ()
    # These roles must say `replicas: 1`.
    single_roles: tuple[str, ...] = ()

    def get_replica_specs(self, job: Json | None) -> Json:
        """Return the job's roles as they are written."""
        found = dig(job, "spec", self.roles_field)
        return found if isinstance(found, dict) else {}

    def get_default_replicas(self, role: str) -> int:
        return 1

    def find_mistakes(self, job: Json) -> Iterator[Mistake]:
        """Yield what is wrong with a job, beyond what the declarations above cover."""
        return iter(())

    def get_run_policy(self, job: Json | None) -> RunPolicy:
        policy = dig(job, "spec", "runPolicy")
        limit = dig(policy, "backoffLimit")
        ttl = dig(policy, "ttlSecondsAfterFinished")
        clean_up = dig(policy, "cleanPodPolicy", default="None")
        deadline = dig(policy, "activeDeadlineSeconds")
        return RunPolicy(
            is_suspended=bool(dig(policy, "suspend")),
            is_managed_elsewhere=dig(policy, "managedBy", default=_OWN_MANAGER) != _OWN_MANAGER,
            backoff_limit=limit if isinstance(limit, int) else None,
            removes_pods_at_once=clean_up == "All" or ttl is not None,
            clean_up=clean_up if clean_up in ("Running", "None") else "All",
            deadline=deadline if isinstance(deadline, int) else None,
            ttl=ttl if isinstance(ttl, int) else None,
        )

    def get_roles(self, job: Json | None) -> dict[str, Role]:
        return {str(name): self._read_role(str(name), role) for name, role in self.get_replica_specs(job).items()}

    def _read_role(self, name: str, written: object) -> Role:
        count = dig(written, "replicas", default=self.get_default_replicas(name))
        if not isinstance(count, int):
            return Role(1, None)
        return Role(count, dig(written, "template") if isinstance(dig(written, "template", "spec"), dict) else None)

    def decides_success(self, job: Json | None, replica: str) -> bool:
        return replica.rpartition("-")[0] in (self.find_leaders(job) or {"worker"})

    def is_failure_final(self, job: Json, pod: Json) -> bool | None:
        policy = self.get_restart_policy(job, self.find_role(pod))
        statuses = (each for each in list_container_statuses(pod) if each["name"] == self.get_main_container(pod))
        code = next((dig(status, "state", "terminated", "exitCode") for status in statuses), None)
        return policy == "Never" or (policy == "ExitCode" and code is not None and code < _FIRST_RETRYABLE_CODE)

    def get_restart_policy(self, job: Json, role: str) -> str:
        specs = {str(name).lower(): spec for name, spec in self.get_replica_specs(job).items()}
        return str(dig(specs, role, "restartPolicy") or self.default_restart_policy)

    def count_pods(self, job: Json, role: str, phase: str) -> int | None:
        counts = {name.lower(): each for name, each in dig(job, "status", "replicaStatuses", default={}).items()}
        return int(dig(counts, role, "active" if phase == "Running" else phase.lower(), default=0))

    def find_leaders(self, job: Json | None) -> set[str]:
        """Return, in lower case, the leading roles that the job has."""
        return {name.lower() for name in self.leaders} & {name.lower() for name in self.get_roles(job)}

    def find_role(self, obj: Json) -> str:
        return get_label(obj, REPLICA_TYPE_LABEL)

    def get_replica(self, obj: Json) -> str:
        role, index = self.find_role(obj), get_label(obj, REPLICA_INDEX_LABEL)
        return f"{role}-{index}" if role and index else get_name(obj)

    def make_scale_patch(self, job: Json, counts: Mapping[str, int]) -> Json:
        spelling = {name.lower(): name for name in self.get_roles(job)}
        roles = {spelling.get(name.lower(), name): {"replicas": count} for name, count in counts.items()}
        return {"spec": {self.roles_field: roles}}

    def resize(self, job: Json, runtime: Json | None, counts: Mapping[str, int]) -> None:
        changed = [name for name, role in self.get_roles(job).items() if counts[name] != role.replicas]
        for name in changed:
            self.get_replica_specs(job)[name]["replicas"] = counts[name]
        if changed:
            # Without this, the operator adds up what the pods request.
            dig(job, "spec", "runPolicy", "schedulingPolicy", default={}).pop("minResources", None)

    def make_suspend_patch(self, *, suspend: bool) -> Json:
        return {"spec": {"runPolicy": {"suspend": suspend}}}

    def make_dry_run_objects(self) -> list[Json]:
        containers = [{"name": self.main_container or "main", "image": "localhost/never-run"}]
        role = {"replicas": 1, "template": {"spec": {"containers": containers}}}
        spec = {self.roles_field: dict.fromkeys(self.required_roles or ("Worker",), role)}
        metadata = {"generateName": "readiness-"}
        return [{"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, "spec": spec}]
