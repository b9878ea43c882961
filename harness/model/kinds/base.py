"""A kind of job answers the questions that are declared here.

They are about behaviour, and not about field names, because kinds differ in shape. A TrainJob has no roles and no
pod templates, says Complete for Succeeded, and owns its pods only through a JobSet and its Jobs.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from harness.model.labels import QUEUE_LABEL, TEST_LABEL
from harness.model.objects import Json, dig, get_label, get_name
from harness.model.pods import get_controller

# Specs use these names for the conditions of every kind.
SUCCEEDED = "Succeeded"
FAILED = "Failed"
CONDITIONS = ("Created", "Running", "Restarting", SUCCEEDED, FAILED, "Suspended")


class Role(NamedTuple):
    replicas: int
    # This is None if the job has no pod template for the role, or if the role is malformed.
    template: Json | None


class RunPolicy(NamedTuple):
    is_suspended: bool = False
    is_managed_elsewhere: bool = False
    backoff_limit: int | None = None
    # If so, the pods and their logs may go as soon as the job ends.
    removes_pods_at_once: bool = False
    # This is All, Running or None. It is absent for a kind that has no such policy.
    clean_up: str | None = None
    # These are in seconds.
    deadline: int | None = None
    ttl: int | None = None


class InjectedImage(NamedTuple):
    """The operator adds a container of this image to the job's pods."""

    name: str
    # This flag of Kubeflow's operator replaces it.
    flag: str
    # This image does the same work, where the real one cannot be had.
    substitute: str


class PeerWait(NamedTuple):
    """The operator adds an init container, which holds a pod until the name of another replica resolves."""

    container: str
    peer: str
    # It prints this after each try that fails, and then sleeps for `interval` seconds.
    says: str
    interval: float


class FitFields(NamedTuple):
    """Fitting changes these fields. Each path has dots, and starts at the job or, with `runtime`, at its runtime."""

    # These say how many processes each pod starts. The first that is written wins.
    processes: tuple[str, ...] = ()
    # Where none of those is written, the launcher counts the machine's GPUs or CPUs, unless this is set.
    automatic_processes: str = ""
    # The numbers under these keys are written as text.
    text_keys: tuple[str, ...] = ()
    # These bound the number of pods that hold ranks.
    bounds: tuple[str, ...] = ()
    # These say how many pods must start together.
    gang: tuple[str, ...] = ()
    # These speak to a site's queue, scheduler or autoscaler.
    queueing: tuple[str, ...] = ()
    # A container has its requests and limits under one of these keys.
    resources: tuple[str, ...] = ("resources",)
    # The pods of these roles, in lower case, hold no rank.
    supporting_roles: tuple[str, ...] = ()


class JobKind(ABC):
    api_version: str
    name: str
    role_names: tuple[str, ...]
    # This is the container that trains. Any others in its pod are sidecars. With None, it is the first.
    main_container: str | None
    conditions: tuple[str, ...] = CONDITIONS
    has_replica_services = True
    has_completion_time = True
    # Other controllers stand between the job and its pods, and may take this long to pass a change on.
    controller_lag = 0.0
    # The operator may create these, which tells it from others that write a job's status, such as a queue.
    child_resource = ("", "pods")
    # The operator writes these variables from the names of roles and services, so they hold no secret.
    generated_variables: tuple[str, ...] = ()
    # An event whose reason ends in one of these says that the operator will not run the job.
    rejection_reasons: tuple[str, ...] = ()
    peer_wait: PeerWait | None = None
    # The bundled programs print this name and a version, which goes into the build's metadata.
    framework = ""
    # Each pair is a pattern in a webhook's refusal of such a job, and the cause that it shows.
    refusal_causes: tuple[tuple[str, str], ...] = ()
    # Kubeflow's repository has the operator's kustomization here, and these others beside it that jobs need.
    manifests_folder = "manifests/overlays/standalone"
    sibling_manifests: tuple[str, ...] = ()
    # The operator comes with other controllers, whose workloads have these words in their names.
    bundled_controllers: tuple[str, ...] = ()
    fit_fields = FitFields()

    @property
    def plural(self) -> str:
        return f"{self.name.lower()}s"

    @property
    def group(self) -> str:
        return self.api_version.partition("/")[0]

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    def get_path(self, namespace: str) -> str:
        """Return the API path of this kind's jobs in a namespace."""
        return f"/apis/{self.api_version}/namespaces/{namespace}/{self.plural}"

    def list_conditions(self, job: Json | None) -> list[Json]:
        """Return the job's conditions, under the names that specs use."""
        conditions: list[Json] = dig(job, "status", "conditions", default=[])
        return conditions

    def find_condition(self, job: Json | None, name: str) -> Json | None:
        return next((c for c in self.list_conditions(job) if (c.get("type"), c.get("status")) == (name, "True")), None)

    def find_final_condition(self, job: Json | None) -> Json | None:
        # Kubeflow's operator can set both, and then the job has failed.
        return self.find_condition(job, FAILED) or self.find_condition(job, SUCCEEDED)

    @abstractmethod
    def get_run_policy(self, job: Json | None) -> RunPolicy: ...

    @abstractmethod
    def get_roles(self, job: Json | None) -> dict[str, Role]:
        """Return the roles of a job, or of a patch of one, by their names as it spells them."""

    def list_templates(self, job: Json) -> list[Json]:
        """Return the job's own pod templates, and not copies of them."""
        return [role.template for role in self.get_roles(job).values() if role.template]

    def list_pod_specs(self, job: Json) -> list[tuple[Json, int]]:
        """Return what the job itself says of its pods, with how many there are of each."""
        return [(role.template["spec"], role.replicas) for role in self.get_roles(job).values() if role.template]

    def list_image_overrides(self, job: Json) -> list[Json]:
        """Return the job's own mappings that may have an `image`, and are not containers."""
        return []

    def list_borrowed_containers(self, job: Json, installed: Iterable[Json]) -> list[Json]:
        """Return the containers that the job takes, with their images, from one of these objects."""
        return []

    def list_injected_images(self, job: Json) -> list[InjectedImage]:
        return []

    def add_pod_settings(self, job: Json, template: Json, author: str) -> Json:
        """Return a job that has no template of its own, with these fields for its pods."""
        return job

    def find_runtime(self, job: Json, objects: Iterable[Json]) -> Json | None:
        """Return the object among these that the job takes its pods from."""
        return None

    def get_runtime_path(self, job: Json, namespace: str) -> str | None:
        return None

    def get_runtime_name(self, job: Json) -> str | None:
        return None

    def refer_to_stock_runtime(self, job: Json) -> Json | None:
        """Return a copy of the job that names one of the operator's own runtimes, if one can stand in for its own."""
        return None

    def make_runtime_local(self, job: Json, runtime: Json) -> bool:
        """Turn a cluster-wide runtime into one for the job's namespace, in place. Return whether it was one."""
        return False

    def list_pod_parts(self, job: Json, runtime: Json | None) -> list[tuple[str, Json]]:
        """Return each pod spec or part of one, with its role. A change to its containers changes the job's."""
        return [(name, role.template["spec"]) for name, role in self.get_roles(job).items() if role.template]

    def get_size(self, job: Json, runtime: Json | None) -> dict[str, int]:
        """Return how many pods each role has."""
        return {name: role.replicas for name, role in self.get_roles(job).items()}

    @abstractmethod
    def resize(self, job: Json, runtime: Json | None, counts: Mapping[str, int]) -> None:
        """Give the roles these numbers of pods, in place, before the job is submitted."""

    def use_own_rendezvous(self, job: Json, services: Collection[str]) -> str | None:
        """If the ranks meet at a server that is none of these, make them do without it, and return its name."""
        return None

    def get_main_container(self, pod: Json) -> str:
        names: list[str] = [each.get("name", "") for each in dig(pod, "spec", "containers", default=[])]
        return self.main_container if self.main_container in names else next(iter(names), self.main_container or "")

    def list_replicas(self, job: Json | None) -> list[str]:
        roles = self.get_roles(job).items()
        return [f"{name.lower()}-{index}" for name, role in roles for index in range(role.replicas)]

    @abstractmethod
    def decides_success(self, job: Json | None, replica: str) -> bool:
        """Return whether the job's success waits for this replica."""

    def has_succeeded(self, job: Json, succeeded: Collection[str]) -> bool | None:
        """Return whether the success of these replicas is the job's, or None if the job alone cannot tell."""
        deciding = [replica for replica in self.list_replicas(job) if self.decides_success(job, replica)]
        return all(replica in succeeded for replica in deciding) if deciding else None

    def can_do_without(self, job: Json | None, replica: str, have_run: Collection[str]) -> bool:
        """Return whether the job says that the replicas that have run are enough, without this one."""
        return False

    def has_own_replica(self, pod: Json) -> bool:
        """Return whether no other pod may stand for the same replica while this one runs."""
        return True

    def is_failure_final(self, job: Json, pod: Json) -> bool | None:
        """Return whether a pod that has failed must fail the job, or None if the job alone cannot tell."""
        return None

    def count_pods(self, job: Json, role: str, phase: str) -> int | None:
        """Return how many of a role's pods the job's status counts in a phase, if it counts pods."""
        return None

    def is_queued(self, job: Json) -> bool:
        return bool(get_label(job, QUEUE_LABEL))

    @abstractmethod
    def find_role(self, obj: Json) -> str:
        """Return the role that the operator has labelled a pod or a service with, or an empty string."""

    @abstractmethod
    def get_replica(self, obj: Json) -> str:
        """Return a pod's or a service's replica, such as `worker-0`, or its name if the operator did not label it."""

    def has_other_owner(self, obj: Json, job: Json | None) -> bool:
        """Return whether something other than this job controls the object, as a Deployment controls its pods."""
        if not (owner := get_controller(obj)):
            return False
        return owner.get("kind") != self.name or get_name(job or {}) not in ("", owner.get("name"))

    def owns(self, obj: Json, job: Json) -> bool:
        return bool(get_controller(obj)) and not self.has_other_owner(obj, job)

    def is_replica(self, pod: Json, job: Json | None) -> bool:
        is_made_by_test = get_label(pod, TEST_LABEL) and not get_controller(pod)
        return bool(self.find_role(pod)) and not (is_made_by_test or self.has_other_owner(pod, job))

    def is_rank(self, pod: Json) -> bool:
        """Return whether a replica's pod is meant to train together with the others."""
        return self.find_role(pod) not in self.fit_fields.supporting_roles

    def get_title(self, pod: Json, job: Json | None) -> str:
        """Return the replica for one of this job's pods, and the whole name for any other pod."""
        return get_name(pod) if self.has_other_owner(pod, job) else self.get_replica(pod)

    @abstractmethod
    def make_scale_patch(self, job: Json, counts: Mapping[str, int]) -> Json: ...

    @abstractmethod
    def make_suspend_patch(self, *, suspend: bool) -> Json: ...

    @abstractmethod
    def make_dry_run_objects(self) -> list[Json]:
        """Return the smallest objects, a job first, whose dry runs show that the operator's webhooks answer."""

    def find_metadata(self, log: str) -> dict[str, str]:
        """Return what the job's logs add to the build's metadata, such as the version of its framework."""
        found = self.framework and re.search(rf"^{self.framework} (\d[\w.+-]{{2,40}})$", log, re.MULTILINE)
        return {f"{self.framework.lower()}-version": found[1]} if found else {}
