"""Judge whether a job used the GPUs that it held."""

from collections.abc import Iterator

from harness.diagnosis.pod_history import get_uid
from harness.model import labels, pods
from harness.model.failures import Failure
from harness.model.kinds.base import SUCCEEDED
from harness.model.objects import Json, dig
from harness.model.record import Record
from harness.specs.schema.spec import Spec


def _list_holders(record: Record, spec: Spec) -> list[Json]:
    """Return the replicas' pods that held a real GPU, if the job should have used one."""
    # A test that takes any GPU is about scheduling, and a job that was cut short may not have come to its GPU yet.
    if "any-gpu" in spec.declared.requires or record.outcome != SUCCEEDED:
        return []
    if spec.declared.played or labels.has_fake_gpus(record.nodes):
        return []
    placed = [pod for pod in record.pods if dig(pod, "spec", "nodeName") and pods.asks_for_gpu(pod)]
    return [pod for pod in placed if record.is_replica(pod) and not record.job_kind.has_other_owner(pod, record.job)]


def _get_use(record: Record, pod: Json) -> bool | None:
    return record.gpu_use.get(get_uid(pod))


def find_unused_gpu(record: Record, spec: Spec) -> Failure | None:
    holders = _list_holders(record, spec)
    if not holders or any(_get_use(record, pod) is not False for pod in holders):
        return None
    replicas = ", ".join(sorted({record.get_replica(pod) for pod in holders}))
    evidence = ["No process made a CUDA context on it. Asking whether there is a GPU makes none."]
    return Failure.of("gpu-unused", f"{replicas} held a GPU, and the job succeeded without using it", evidence)


def has_shared_gpus(record: Record) -> bool:
    real = (pod for pod in record.pods if not pods.is_played(pod))
    return labels.get_gpu_shares(record.nodes) > 1 and any(map(pods.asks_for_gpu, real))


def list_caveats(record: Record, spec: Spec) -> Iterator[str]:
    uses = [_get_use(record, pod) for pod in _list_holders(record, spec)]
    if None in uses and True not in uses:
        yield "whether it used its GPU was not checked, because this cluster does not show that"
