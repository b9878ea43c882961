"""A target is what is known of the cluster that a job is fitted to."""

from dataclasses import dataclass

from harness.model.objects import Json
from harness.model.pods import GPU_RESOURCE


@dataclass(frozen=True)
class FitTarget:
    # The harness made the cluster, so it has nothing of the job's site. Any other is taken to be that site.
    is_ours: bool = True
    # This is None until there is a cluster, and empty if this user may not list them.
    nodes: tuple[Json, ...] | None = None
    addons: frozenset[str] = frozenset()
    gpu_resource: str = GPU_RESOURCE
    # The job keeps its GPUs even if the cluster has none.
    requires_gpu: bool = False
    # The nodes offer each of their GPUs this many times.
    gpu_shares: int = 1
