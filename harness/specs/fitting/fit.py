"""Fit a spec. This asks no cluster, and changes only copies."""

from dataclasses import replace

from harness.model import pods
from harness.model.changes import JobChange
from harness.model.objects import Json, get_name, walk
from harness.specs.fitting import hardware, placement, resources, sizes
from harness.specs.fitting.draft import Draft
from harness.specs.fitting.target import FitTarget
from harness.specs.schema.spec import Spec, TemplateProblem


def can_be_fitted(spec: Spec) -> bool:
    # The bundled tests fit already, and the others here run no pods.
    return not (spec.is_bundled or spec.declared.played or spec.declared.expect.refused or spec.unset)


def fit(spec: Spec, target: FitTarget, installed_runtime: Json | None = None) -> Spec:
    """Return the spec fitted afresh, from what was written. The job may name a runtime that the cluster has."""
    written = spec = spec.original or spec
    if not can_be_fitted(spec):
        return spec
    if installed_runtime:
        spec = _add_runtime(spec, installed_runtime)
    try:
        draft = _make_draft(spec, target, installed_runtime)
        fitted = spec.changed(draft.changes, job=draft.job, companions=tuple(draft.companions))
    except pods.MALFORMED as problem:
        fitted = written.changed([JobChange(f"left it as it was written, because a field is malformed: {problem}")])
        mistake = TemplateProblem(f"{spec.source}: --fit cannot read a field of the job: {problem}")
        fitted = replace(fitted, template_problems=(*spec.template_problems, mistake))
    notices = tuple(notice for notice in spec.notices if notice not in spec.lacks)
    return replace(fitted, original=written, is_fitted=True, may_lose_gpus=target.nodes is None, notices=notices)


def _add_runtime(spec: Spec, runtime: Json) -> Spec:
    kind = spec.job_kind
    if not kind.find_runtime(spec.job, [runtime]) and (job := kind.refer_to_stock_runtime(spec.job)):
        missing = f"the runtime {kind.get_runtime_name(spec.job)}"
        what = f"used the runtime {get_name(runtime)} in place of {missing}, which this cluster lacks"
        spec = spec.changed([JobChange(what, missing)], job=job)
    return replace(spec, companions=(*spec.companions, runtime))


def _make_draft(spec: Spec, target: FitTarget, installed_runtime: Json | None) -> Draft:
    draft = Draft(spec, target)
    resources.drop_empty_amounts(draft)
    if target.is_ours:
        hardware.drop_hardware(draft)
        resources.add_small_requests(draft)
    resources.shrink(draft, *sizes.shrink(draft))
    if target.is_ours:
        placement.drop_placement(draft)
    # Only in a copy of the runtime can its storage be made read-only.
    has_storage = any(
        key in node for node in walk(installed_runtime) for key in ("claimName", "nfs", "csi", "hostPath")
    )
    if installed_runtime and draft.runtime == installed_runtime and not (target.is_ours or has_storage):
        # This user may not be allowed to make a runtime there.
        draft.companions.remove(installed_runtime)
    elif draft.runtime and draft.kind.make_runtime_local(draft.job, draft.runtime):
        draft.note(f"used a copy of the runtime {get_name(draft.runtime)}, in the test's namespace")
    return draft
