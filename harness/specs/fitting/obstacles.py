"""Say why a job, as it is written, needs its own site or --fit."""

from dataclasses import replace

import psutil

from harness.model import pods
from harness.model.text import shorten
from harness.specs.fitting.fit import can_be_fitted, fit
from harness.specs.fitting.target import FitTarget
from harness.specs.schema.spec import Spec


def explain_need_of_fit(spec: Spec) -> str | None:
    if spec.is_fitted or not can_be_fitted(spec):
        return None
    # These are never an obstacle, and a folder may give hundreds of them to each of its jobs.
    others = tuple(obj for obj in spec.companions if obj["kind"] not in ("ConfigMap", "Secret"))
    changes = fit(replace(spec, companions=others), FitTarget()).changes
    found = [*_list_excesses(spec), *(change.obstacle for change in changes if change.obstacle)]
    if not found:
        return None
    return f"it asks for {shorten(', '.join(dict.fromkeys(found)), 400)}; on a cluster without these, it needs --fit"


def _list_excesses(spec: Spec) -> list[str]:
    """Return what its pods together request, where that is more than this machine has, or more than one GPU."""
    try:
        each = [(pods.sum_requests(pod), count) for pod, count in spec.job_kind.list_pod_specs(spec.job)]
    except pods.MALFORMED:
        return []
    cpus, memory, gpus = (
        float(sum(asked.get(name, 0) * count for asked, count in each)) for name in ("cpu", "memory", pods.GPU_RESOURCE)
    )
    excesses = {
        f"{gpus:g} GPUs": gpus > 1,
        f"{cpus:g} CPUs": cpus > (psutil.cpu_count() or 1),
        f"{memory / 2**30:.0f}Gi of memory": memory > psutil.virtual_memory().total,
    }
    return [text for text, is_excess in excesses.items() if is_excess]
