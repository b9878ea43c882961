"""Every name and label of the TFJob API, and those that the harness puts on what it creates."""

from harness.model.objects import Json, condition, containers, dig, label_of, name_of

GROUP = "kubeflow.org"
API_VERSION = f"{GROUP}/v1"
KIND = "TFJob"
CRD_NAME = f"tfjobs.{GROUP}"
CONTAINER = "tensorflow"
GPU_RESOURCE = "nvidia.com/gpu"

REPLICA_TYPE_LABEL = "training.kubeflow.org/replica-type"
REPLICA_INDEX_LABEL = "training.kubeflow.org/replica-index"

BUILD_LABEL = "tfjob-harness/build"
TEST_LABEL = "tfjob-harness/test"
REQUEST_ANNOTATION = "tfjob-harness/request"

SUCCEEDED = "Succeeded"
FAILED = "Failed"


def jobs_path(namespace: str) -> str:
    return f"/apis/{API_VERSION}/namespaces/{namespace}/tfjobs"


def final_condition(job: Json | None) -> Json | None:
    # Kubeflow's operator can set both, and then the job has failed.
    return condition(job, FAILED) or condition(job, SUCCEEDED)


def replica_of(pod: Json) -> str:
    """`worker-0`, or the pod's name if the operator did not label it."""
    role, index = label_of(pod, REPLICA_TYPE_LABEL), label_of(pod, REPLICA_INDEX_LABEL)
    return f"{role}-{index}" if role and index else name_of(pod)


def asks_for_gpu(job: Json) -> bool:
    return any(
        str(dig(container, "resources", bound, GPU_RESOURCE, default=0)) != "0"
        for container in containers(job)
        for bound in ("limits", "requests")
    )
