"""Find the mistakes that lie between a TrainJob and its runtime."""

from collections.abc import Iterator, Sequence

from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig, get_group, get_name, list_children
from harness.specs.problems import FieldProblem

_KINDS = ("ClusterTrainingRuntime", "TrainingRuntime")
_REFERENCE = ("spec", "runtimeRef")
# Trainer sets these under a runtime with this `mlPolicy`, and its webhook refuses a job that has one.
_RESERVED = {
    "torch": ("PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NNODES", "PET_NODE_RANK", "PET_NPROC_PER_NODE"),
    "xgboost": ("DMLC_NUM_WORKER", "DMLC_TASK_ID", "DMLC_TRACKER_PORT", "DMLC_TRACKER_URI"),
}
_STOCK_POLICIES = {"torch-distributed": "torch", "xgboost-distributed": "xgboost"}


def is_runtime(obj: Json) -> bool:
    return obj.get("kind") in _KINDS and get_group(obj) == "trainer.kubeflow.org"


def is_named_by(runtime: Json, job: Json) -> bool:
    """Say whether the job means this runtime, even if it gives the wrong kind."""
    return bool(dig(job, *_REFERENCE, "name") == get_name(runtime))


def find_problems(job: Json, others: Sequence[Json]) -> Iterator[FieldProblem]:
    if not isinstance(name := dig(job, *_REFERENCE, "name"), str):
        return
    if runtime := get_kind(job).find_runtime(job, others):
        policies = [key for key, value in list_children(dig(runtime, "spec", "mlPolicy")) if value is not None]
    else:
        is_stock = dig(job, *_REFERENCE, "kind", default=_KINDS[0]) == _KINDS[0]
        policies = [_STOCK_POLICIES.get(name)] if is_stock else []
    at = ("spec", "trainer", "env")
    for position, variable in list_children(dig(job, *at)):
        for policy in (each for each in policies if dig(variable, "name") in _RESERVED.get(each, ())):
            why = f"Trainer sets {variable['name']} itself under a {policy} runtime, and refuses a job that has it"
            yield (*at, position, "name"), f"{why}; remove it, and use numNodes or numProcPerNode for a count"


def find_notes(job: Json, others: Sequence[Json]) -> Iterator[FieldProblem]:
    if not dig(job, *_REFERENCE) or get_kind(job).find_runtime(job, others):
        return
    wanted = dig(job, *_REFERENCE, "kind", default=_KINDS[0])
    for runtime in (obj for obj in others if is_runtime(obj) and is_named_by(obj, job)):
        miss = f"this names the cluster's {wanted} {get_name(runtime)}, and misses the {runtime['kind']} in the test"
        yield _REFERENCE, f"{miss}; write `kind: {runtime['kind']}` here"
