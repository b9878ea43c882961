"""Choose what the embedded cluster offers of the host's GPUs."""

import os
from collections.abc import Sequence

from harness.clusters.embedded import gpu_driver
from harness.config.settings import Settings
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.model import pods
from harness.model.failures import HarnessError
from harness.runner.setup.resource_requests import sum_job_requests
from harness.specs.schema.spec import Spec

# A fitted job keeps two ranks, and may have a few more pods in other roles.
_FITTED_RANKS = 2
_SHARES = 8
_DRIVER_SECONDS = 120


def choose_gpus(settings: Settings, specs: Sequence[Spec], *, is_open_ended: bool) -> str:
    """Turn `auto` into `none` if no test wants a GPU, and into shares if a fitted job wants more than there are."""
    if settings.gpus != "auto":
        return settings.gpus
    ready = [spec for spec in specs if not spec.unset]
    fitted = [_count_wanted(spec) for spec in ready if spec.is_fitted and pods.asks_for_gpu(spec.pod_specs)]
    if is_open_ended and settings.fit:
        fitted.append(_FITTED_RANKS)
    if not (is_open_ended or fitted or any(spec.requires & {"gpu", "any-gpu"} for spec in ready)):
        return "none"
    if fitted and settings.cluster in ("auto", "embedded") and 0 < _count_host_gpus() < max(fitted):
        return f"share:{_SHARES}"
    return "auto"


def _count_wanted(spec: Spec) -> float:
    # A TrainJob may leave its GPUs to its runtime.
    return sum(count for name, count in sum_job_requests(spec.job).items() if pods.is_gpu(name)) or _FITTED_RANKS


def _count_host_gpus() -> int:
    # The cluster meets the same error as it starts, and fails the tests that want a GPU.
    with log_and_ignore(HarnessError, "count this host's GPUs"):
        if driver := gpu_driver.find_driver(os.environ.get(gpu_driver.VISIBLE_DEVICES), Deadline(_DRIVER_SECONDS)):
            return len(driver.gpus)
    return 0
