"""This module knows how Kubeflow's PyTorchJob differs from the other kinds that have replica specs."""

from collections.abc import Collection, Iterator

from harness.model.kinds.base import InjectedImage, PeerWait
from harness.model.kinds.replica_specs import Mistake, ReplicaSpecsKind
from harness.model.objects import Json, dig, get_name


class PyTorchJob(ReplicaSpecsKind):
    name = "PyTorchJob"
    roles_field = "pytorchReplicaSpecs"
    other_fields = ("elasticPolicy", "nprocPerNode")
    role_names = ("Master", "Worker")
    leaders = single_roles = ("Master",)
    main_container = "pytorch"
    framework = "PyTorch"
    default_restart_policy = "OnFailure"
    variants = (("elasticPolicy", {"minReplicas": 1, "maxReplicas": 3}),)
    peer_wait = PeerWait("init-pytorch", "master-0", "waiting for master", 2)
    fit_fields = ReplicaSpecsKind.fit_fields._replace(
        processes=("spec.nprocPerNode", "spec.elasticPolicy.nProcPerNode"),
        automatic_processes="spec.nprocPerNode",
        text_keys=("nprocPerNode",),
    )

    def use_own_rendezvous(self, job: Json, services: Collection[str]) -> str | None:
        elastic = dig(job, "spec", "elasticPolicy", default={})
        host = str(elastic.get("rdzvHost") or "")
        is_own = host.partition(".")[0] in services or host.startswith(f"{get_name(job)}-")
        if not host or is_own or not str(elastic.get("rdzvBackend")).startswith("etcd"):
            return None
        for key in ("rdzvHost", "rdzvPort", "rdzvConf"):
            elastic.pop(key, None)
        elastic["rdzvBackend"] = "c10d"
        return host

    def can_do_without(self, job: Json | None, replica: str, have_run: Collection[str]) -> bool:
        # As in the operator, either bound stands in for the other.
        least = dig(job, "spec", "elasticPolicy", "minReplicas") or dig(job, "spec", "elasticPolicy", "maxReplicas")
        return isinstance(least, int) and replica.startswith("worker-") and len(set(have_run) - {replica}) >= least

    def has_succeeded(self, job: Json, succeeded: Collection[str]) -> bool | None:
        is_any_enough = dig(job, "spec", "elasticPolicy") is not None and not self.find_leaders(job)
        return bool(succeeded) if is_any_enough else super().has_succeeded(job, succeeded)

    def list_injected_images(self, job: Json) -> list[InjectedImage]:
        # Each worker's init container waits until the master's name resolves.
        if self.get_roles(job).keys() >= {"Master", "Worker"}:
            return [InjectedImage("alpine:3.10", "--pytorch-init-container-image", "builtin:nslookup")]
        return []

    def find_mistakes(self, job: Json) -> Iterator[Mistake]:
        at = ("spec", "elasticPolicy")
        roles = self.get_roles(job)
        elastic = dig(job, *at)
        processes = dig(job, "spec", "nprocPerNode")
        if "Worker" in roles and roles["Worker"].replicas < 1:
            yield ("spec", self.roles_field, "Worker", "replicas"), "there should be a worker; or leave the role out"
        if not isinstance(processes, str | None):
            yield ("spec", "nprocPerNode"), "nprocPerNode should be text; put it in quotes"
        if elastic is not None and "Worker" not in roles:
            yield at, "an elastic job needs the role Worker"
        if dig(elastic, "nProcPerNode") and processes:
            yield (*at, "nProcPerNode"), "this is the old name of spec.nprocPerNode; give only that"
        if dig(elastic, "rdzvConf") == []:
            yield (*at, "rdzvConf"), "Kubeflow's operator panics on an empty rdzvConf; leave it out"
        least, most = dig(elastic, "minReplicas"), dig(elastic, "maxReplicas")
        if isinstance(least, int) and isinstance(most, int) and least > most:
            yield (*at, "minReplicas"), f"minReplicas is above maxReplicas, which is {most}"


KIND = PyTorchJob()
