"""Fit a spec to the cluster as it is now, or say that it needs fitting."""

from dataclasses import replace

from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.nodes import find_gpu_failure
from harness.model import labels
from harness.model.objects import Json, get_name
from harness.model.outcomes import Outcome
from harness.runner.setup.context import RunContext
from harness.specs.fitting.fit import can_be_fitted, fit
from harness.specs.fitting.obstacles import explain_need_of_fit
from harness.specs.schema.spec import Spec

# A job that was written for another site fails in one of these ways.
_CAUSES = (
    "container-cannot-start", "gang-unschedulable", "job-suspended", "pod-creation-rejected", "queue-not-admitted",
    "unschedulable", "volume-unavailable",
)  # fmt: skip


def fit_to_cluster(kube: Kube, spec: Spec, nodes: list[Json], context: RunContext) -> Spec:
    if not (context.fit and can_be_fitted(spec)):
        return spec
    target = replace(
        context.fit,
        nodes=tuple(nodes),
        # A broken GPU fails the test, and is no reason to pass on CPUs.
        requires_gpu=context.fit.requires_gpu or bool(find_gpu_failure(nodes)),
        gpu_shares=labels.get_gpu_shares(nodes),
    )
    written, namespace = spec.original or spec, context.scope.namespace
    kind = written.job_kind
    if kind.find_runtime(written.job, written.companions):
        return fit(spec, target)
    runtime = _fetch_runtime(kube, kind.get_runtime_path(written.job, namespace))
    if not runtime and target.is_ours and (stock := kind.refer_to_stock_runtime(written.job)):
        runtime = _fetch_runtime(kube, kind.get_runtime_path(stock, namespace))
    return fit(spec, target, runtime)


def _fetch_runtime(kube: Kube, path: str | None) -> Json | None:
    """Return the cluster's runtime at this path, as an object that the test could bring."""
    if not path:
        return None
    try:
        found = kube.find(path)
    except ApiError as problem:
        # Then only the job's own fields are fitted.
        if problem.status == 403:
            return None
        raise
    if not found:
        return None
    # Kubeflow's own runtimes have labels that its webhook and its SDK read.
    return found | {"metadata": {"name": get_name(found), "labels": found["metadata"].get("labels", {})}}


def advise(outcome: Outcome, spec: Spec) -> Outcome:
    """Mention --fit, if the job could not start and that would help."""
    failure = outcome.failure
    if failure and failure.cause in _CAUSES and (need := explain_need_of_fit(spec)):
        advised = failure.model_copy(update={"remedy": f"{failure.remedy} As it is written, {need}."})
        return outcome.model_copy(update={"failure": advised})
    return outcome
