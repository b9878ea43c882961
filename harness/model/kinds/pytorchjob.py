"""An elastic PyTorchJob has a rendezvous and spare workers, which a description cannot express."""

from collections.abc import Collection

from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig, get_name


class PyTorchJob(JobKind):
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
