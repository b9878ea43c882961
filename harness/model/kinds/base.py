"""A kind of job answers questions about behaviour from its description, so that no other code knows its fields.

Kinds differ in shape. A TrainJob has no pod templates, says Complete for Succeeded, and owns its pods only through a
JobSet and its Jobs. Volcano's Job has a phase in place of conditions.
"""

import copy
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, get_args

from harness.model.kinds import predicates
from harness.model.kinds.description import Condition, Description, InjectedImage
from harness.model.kinds.predicates import holds, read
from harness.model.kinds.roles import Role, RoleLayout, name_group
from harness.model.labels import QUEUE_LABEL, TEST_LABEL
from harness.model.objects import Json, dig, get_label, get_name, list_container_statuses, list_containers
from harness.model.pods import get_controller

SUCCEEDED = "Succeeded"
FAILED = "Failed"
CONDITIONS: tuple[str, ...] = get_args(Condition)
_RENDEZVOUS_VARIABLES = ("PET_", "JAX_", "DMLC_", "MASTER_ADDR")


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


class JobKind:
    def __init__(self, written: Json) -> None:
        # This is the description as data, with nothing left to inherit.
        self.written = written
        self.description = described = Description.model_validate(written)
        self.api_version, self.name = described.describes.api_version, described.describes.kind
        self.group, _, version = self.api_version.partition("/")
        self.plural = described.describes.plural or f"{self.name.lower()}s"
        self.crd_name = f"{self.plural}.{self.group}"
        # kubectl takes this name too.
        self.full_name = f"{self.name}.{version}.{self.group}"
        # The registry makes this the full name if another kind has the short one.
        self.title = self.name
        # Kubernetes itself runs such a job, so it has no CRD and needs no operator.
        self.is_built_in = "." not in self.group

        self.layout = RoleLayout(described.roles)
        self.role_names = described.roles.names
        # This is the container that trains. Any others in its pod are sidecars. With None, it is the first.
        self.main_container = described.roles.main_container
        self.has_replica_services = described.pods.have_services
        self.conditions = tuple(name for name in CONDITIONS if name in described.status.states)
        self.has_completion_time = described.status.has_completion_time
        self._states = {word: name for name, words in described.status.states.items() for word in words}
        self.can_suspend = bool(described.policy.suspend)
        self.fit_fields = described.fit

        self.operator = described.operator
        # Other controllers stand between the job and its pods, and may take this long to pass a change on.
        self.controller_lag = self.operator.lag
        child, _, child_group = self.operator.creates.partition(".")
        self.child_resource = child_group, child
        # An event whose reason ends in one of these says that the operator will not run the job.
        self.rejection_reasons = self.operator.rejection_reasons
        self.peer_wait = self.operator.peer_wait

    def __repr__(self) -> str:
        return self.title

    def get_path(self, namespace: str) -> str:
        """Return the API path of this kind's jobs in a namespace."""
        return f"/apis/{self.api_version}/namespaces/{namespace}/{self.plural}"

    def list_conditions(self, job: Json | None) -> list[Json]:
        """Return the job's conditions, or its phase as one, under the names that specs use."""
        if path := self.description.status.phase:
            if not (phase := read(job, path)):
                return []
            beside = read(job, path.rpartition(".")[0])
            details = {key: beside[key] for key in ("reason", "message", "lastTransitionTime") if beside.get(key)}
            return [{"type": self._states.get(str(phase), phase), "status": "True", "reason": phase} | details]
        conditions: list[Json] = dig(job, "status", "conditions", default=[])
        return [c | {"type": self._states[c["type"]]} if c.get("type") in self._states else c for c in conditions]

    def find_condition(self, job: Json | None, name: str) -> Json | None:
        return next((c for c in self.list_conditions(job) if (c.get("type"), c.get("status")) == (name, "True")), None)

    def find_final_condition(self, job: Json | None) -> Json | None:
        # Kubeflow's operator can set both, and then the job has failed.
        return self.find_condition(job, FAILED) or self.find_condition(job, SUCCEEDED)

    def find_completion_time(self, job: Json | None) -> str | None:
        """Return the time from which the job's TTL counts."""
        if self.has_completion_time:
            return dig(job, "status", "completionTime")  # type: ignore[no-any-return]
        return dig(self.find_final_condition(job), "lastTransitionTime")  # type: ignore[no-any-return]

    def get_run_policy(self, job: Json | None) -> RunPolicy:
        policy = self.description.policy
        written = (read(job, path) for path in (policy.backoff_limit, policy.deadline, policy.ttl))
        limit, deadline, ttl = (each if isinstance(each, int) else None for each in written)
        clean_up = read(job, policy.clean_up, "None") if policy.clean_up else None
        removes_pods = clean_up == "All" or read(job, policy.ttl) is not None
        return RunPolicy(
            is_suspended=bool(read(job, policy.suspend)),
            is_managed_elsewhere=read(job, policy.managed_by, policy.own_manager) != policy.own_manager,
            backoff_limit=limit,
            removes_pods_at_once=removes_pods or holds(policy.removes_pods_if, job or {}),
            clean_up=clean_up if clean_up in ("Running", "None", None) else "All",
            deadline=deadline,
            ttl=ttl,
        )

    def is_spared_by_clean_up(self, pod: Json) -> bool:
        return self.find_role(pod) in map(str.lower, self.description.policy.clean_up_spares)

    def get_roles(self, job: Json | None) -> dict[str, Role]:
        """Return the roles of a job, or of a patch of one, by their names as it spells them."""
        return {each.name: self.layout.read(each) for each in self.layout.list_written(job)}

    def holds_for_role(self, when: Collection[str], job: Json | None, role: str) -> bool:
        return bool(when) and holds(when, self.layout.make_scope(job, role))

    def _holds_for_any_role(self, when: Collection[str], job: Json | None) -> bool:
        return bool(when) and any(self.holds_for_role(when, job, role) for role in self.get_roles(job))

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
        return [image for image in self.operator.injected_images if holds(image.when, job)]

    def add_pod_settings(self, job: Json, template: Json, author: str) -> Json:
        """Return a job that has no template of its own, with these fields for its pods."""
        return job

    def add_other_pod_settings(self, job: Json, template: Json, author: str, objects: Iterable[Json]) -> Json:
        """Do the same for the roles that only the job's runtime, among these objects, knows of."""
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

    def resize(self, job: Json, runtime: Json | None, counts: Mapping[str, int]) -> None:
        """Give the roles these numbers of pods, in place, before the job is submitted."""
        for written in self.layout.list_written(job):
            if (count := counts[written.name]) == self.layout.read(written).replicas:
                continue
            self.layout.set_count(job, written, count)
            for path in (path for path in self.fit_fields.role_bounds if read(written.fields, path, 0) > count):
                predicates.write(written.fields, path, count)
            for path in self.fit_fields.dropped_on_resize:
                predicates.write(job, path, None)

    def use_own_rendezvous(self, job: Json, services: Collection[str]) -> str | None:
        """If the ranks meet at a server that is none of these, make them do without it, and return its name."""
        return None

    def get_main_container(self, pod: Json) -> str:
        names: list[str] = [each.get("name", "") for each in dig(pod, "spec", "containers", default=[])]
        return self.main_container if self.main_container in names else next(iter(names), self.main_container or "")

    def count_replicas(self, job: Json | None) -> dict[str, int]:
        """Return how many replicas there are, by what their names have before the index."""
        return {prefix: count for _, prefix, count in self._list_groups(job)}

    def _list_groups(self, job: Json | None) -> Iterator[tuple[str, str, int]]:
        for name, role in self.get_roles(job).items():
            # Pods that have no index cannot be told apart, so they are all one replica.
            is_unindexed = self.holds_for_role(self.description.pods.unindexed_if, job, name)
            for group in range(role.groups):
                yield (
                    name.lower(),
                    name_group(name, group),
                    min(role.group_size, 1) if is_unindexed else role.group_size,
                )

    def name_replicas(self, job: Json | None) -> list[str]:
        """Return every replica that the job itself names, whenever it may start."""
        return [f"{prefix}-{index}" for _, prefix, count in self._list_groups(job) for index in range(count)]

    def list_replicas(self, job: Json | None) -> list[str]:
        """Return the replicas that each have a pod while the job runs, or none if the job alone cannot tell."""
        is_staged = self._holds_for_any_role(self.description.pods.start_in_stages_if, job)
        return [] if is_staged else self.name_replicas(job)

    def find_leaders(self, job: Json | None) -> set[str]:
        """Return, in lower case, the leading roles that the job has."""
        success = self.description.success
        named = {name.lower() for name in success.leaders}
        roles = (name.lower() for name in self.get_roles(job))
        return {name for name in roles if name in named or self.holds_for_role(success.leads_if, job, name)}

    def decides_success(self, job: Json | None, replica: str) -> bool:
        """Return whether the job's success waits for this replica."""
        success, leaders = self.description.success, self.find_leaders(job)
        prefix, _, index = replica.rpartition("-")
        if not leaders and index != "0" and holds(success.first_is_enough_if, job or {}):
            return False
        role = next((role for role, each, _ in self._list_groups(job) if each == prefix), prefix)
        deciding = leaders or {name.lower() for name in success.otherwise}
        return role in deciding or not deciding

    def has_succeeded(self, job: Json, succeeded: Collection[str]) -> bool | None:
        """Return whether the success of these replicas is the job's, or None if the job alone cannot tell."""
        success, replicas = self.description.success, self.name_replicas(job)
        is_each_pod_known = len(replicas) == sum(role.replicas for role in self.get_roles(job).values())
        if self._holds_for_any_role(success.unknown_if, job) or not is_each_pod_known:
            return None
        if holds(success.any_is_enough_if, job) and not self.find_leaders(job):
            return bool(succeeded)
        deciding = [replica for replica in replicas if self.decides_success(job, replica)]
        return all(replica in succeeded for replica in deciding) if deciding else None

    def can_do_without(self, job: Json | None, replica: str, have_run: Collection[str]) -> bool:
        """Return whether the job says that the replicas that have run are enough, without this one."""
        return False

    def restarts_together(self, job: Json | None) -> bool:
        """Return whether one pod's failure may start the others again, even those that have succeeded."""
        return self._holds_for_any_role(self.description.pods.restart_together_if, job)

    def has_own_replica(self, pod: Json) -> bool:
        """Return whether no other pod may stand for the same replica while this one runs."""
        return self.description.pods.needs_index or bool(self._find_index(pod))

    def is_failure_final(self, job: Json, pod: Json) -> bool | None:
        """Return whether a pod that has failed must fail the job, or None if the job alone cannot tell."""
        codes = {each["name"]: dig(each, "state", "terminated", "exitCode") for each in list_container_statuses(pod)}
        code = codes.get(self.get_main_container(pod))
        # The main container never starts if an init container fails.
        return self.is_exit_final(
            job, self.find_role(pod), next(filter(None, codes.values()), None) if code is None else code
        )

    def is_exit_final(self, job: Json, role: str, code: int | None) -> bool | None:
        """Return the same of a pod of this role that fails with this exit code."""
        failure = self.description.failure
        if holds(failure.final_if, self.layout.make_scope(job, role) | {"exit_code": code}):
            return True
        return False if failure.otherwise_retried else None

    def count_pods(self, job: Json, role: str, phase: str) -> int | None:
        """Return how many of a role's pods the job's status counts in a phase, if it counts pods."""
        if not (path := self.description.status.counts):
            return None
        counts = {name.lower(): each for name, each in read(job, path, {}).items()}
        return int(dig(counts, role, "active" if phase == "Running" else phase.lower(), default=0))

    def is_queued(self, job: Json) -> bool:
        return bool(get_label(job, QUEUE_LABEL))

    def find_role(self, obj: Json) -> str:
        """Return the role that the operator has labelled a pod or a service with, or an empty string."""
        pods = self.description.pods
        if pods.role_label:
            return get_label(obj, pods.role_label).lower()
        return self.description.roles.only if get_label(obj, pods.job_label) else ""

    def _find_index(self, obj: Json) -> str:
        pods = self.description.pods
        if not pods.index_in_name:
            return get_label(obj, pods.index_label)
        # The random end of a generated name can be all digits.
        ending = "" if dig(obj, "metadata", "generateName") else get_name(obj).rpartition("-")[2]
        return ending if ending.isdecimal() else ""

    def get_replica(self, obj: Json) -> str:
        """Return a pod's or a service's replica, such as `worker-0`, or its name if the operator did not label it."""
        pods, role, index = self.description.pods, self.find_role(obj), self._find_index(obj)
        if not role or (pods.needs_index and not index):
            return get_name(obj)
        return f"{name_group(role, get_label(obj, pods.group_label))}-{index or 0}"

    def has_other_owner(self, obj: Json, job: Json | None) -> bool:
        """Return whether something other than this job controls the object, as a Deployment controls its pods."""
        if not (owner := get_controller(obj)):
            return False
        is_named_as_job = owner.get("kind") in (self.name, *self.operator.builds_on)
        name = owner.get("name") if is_named_as_job else get_label(obj, self.description.pods.job_label)
        return not name or get_name(job or {}) not in ("", name)

    def owns(self, obj: Json, job: Json) -> bool:
        return bool(get_controller(obj)) and not self.has_other_owner(obj, job)

    def is_replica(self, pod: Json, job: Json | None) -> bool:
        is_made_by_test = get_label(pod, TEST_LABEL) and not get_controller(pod)
        return bool(self.find_role(pod)) and not (is_made_by_test or self.has_other_owner(pod, job))

    def is_rank(self, pod: Json) -> bool:
        """Return whether a replica's pod is meant to train together with the others."""
        names = (each.get("name", "") for container in list_containers(pod) for each in container.get("env") or [])
        # The pods of a plain Job may as well be a sweep, each with work of its own.
        is_told = self.description.pods.train_together or any(name.startswith(_RENDEZVOUS_VARIABLES) for name in names)
        return is_told and self.find_role(pod) not in self.fit_fields.supporting_roles

    def get_title(self, pod: Json, job: Json | None) -> str:
        """Return the replica for one of this job's pods, and the whole name for any other pod."""
        return get_name(pod) if self.has_other_owner(pod, job) else self.get_replica(pod)

    def can_scale(self, job: Json) -> bool:
        return holds(self.description.roles.scales_if, job)

    def make_scale_patch(self, job: Json, counts: Mapping[str, int]) -> Json:
        return self.layout.make_scale_patch(job, counts)

    def make_suspend_patch(self, *, suspend: bool) -> Json:
        return predicates.nest(self.description.policy.suspend, suspend)

    def make_deadline_patch(self, seconds: int) -> Json:
        return predicates.nest(self.description.policy.deadline, seconds)

    def make_dry_run_objects(self) -> list[Json]:
        """Return a job whose dry run shows that the operator's webhooks answer, if the description has one."""
        if (spec := self.operator.smallest_spec) is None:
            return []
        metadata = {"generateName": "readiness-"}
        return [{"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, "spec": copy.deepcopy(spec)}]

    def find_metadata(self, log: str) -> dict[str, str]:
        """Return what the job's logs add to the build's metadata, such as the version of its framework."""
        framework = self.description.framework
        found = framework and re.search(rf"^{framework} (\d[\w.+-]{{2,40}})$", log, re.MULTILINE)
        return {f"{framework.lower()}-version": found[1]} if found else {}
