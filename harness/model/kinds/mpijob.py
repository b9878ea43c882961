"""This module knows how Training Operator's MPIJob differs from the other kinds that have replica specs."""

from collections.abc import Iterator

from harness.model.kinds.base import InjectedImage
from harness.model.kinds.replica_specs import Mistake, ReplicaSpecsKind
from harness.model.objects import Json

_KUBECTL_DELIVERY = "ghcr.io/kubeflow/training-v1/kubectl-delivery:latest"


class MPIJob(ReplicaSpecsKind):
    name = "MPIJob"
    roles_field = "mpiReplicaSpecs"
    other_fields = ("cleanPodPolicy", "mainContainer", "slotsPerWorker")
    role_names = ("Launcher", "Worker")
    leaders = required_roles = ("Launcher",)
    main_container = None
    has_replica_services = False
    fit_fields = ReplicaSpecsKind.fit_fields._replace(processes=("spec.slotsPerWorker",))

    def get_default_replicas(self, role: str) -> int:
        return 0 if role == "Worker" else 1

    def get_replica(self, obj: Json) -> str:
        # The launcher has no index.
        return "launcher-0" if self.find_role(obj) == "launcher" else super().get_replica(obj)

    def list_injected_images(self, job: Json) -> list[InjectedImage]:
        return [InjectedImage(_KUBECTL_DELIVERY, "--mpi-kubectl-delivery-image", "builtin:kubectl-delivery")]

    def find_mistakes(self, job: Json) -> Iterator[Mistake]:
        if (launcher := self.get_roles(job).get("Launcher")) and launcher.replicas != 1:
            yield ("spec", self.roles_field, "Launcher", "replicas"), "there should be one launcher"


KIND = MPIJob()
