"""This module fills the cache with what later steps will need, while Airflow and the cluster start.

Nothing depends on this. A step waits for an entry that is being made, and makes, or reports, one that failed here.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from harness.clusters.providers import get_local_provider
from harness.containers import engines, references
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.host.threads import Background, run_parallel
from harness.model.outcomes import LOAD_IMAGES, PROVISION
from harness.operators import sources
from harness.pipeline.builds.build import Build
from harness.pipeline.steps.images import find_test_images, select_builtin, select_custom, should_build_with_docker

# A download that is told to stop does so well within this, and takes its bar off the terminal.
_WIND_DOWN_SECONDS = 1


@contextmanager
def run_in_background(build: Build) -> Iterator[None]:
    plan, stop = build.plan, threading.Event()
    tasks: list[Callable[[], None]] = [
        lambda: get_local_provider(plan.cluster).fetch_programs(Deadline(plan.seconds_for(PROVISION), stop)),
        lambda: _build_images(build, Deadline(plan.seconds_for(LOAD_IMAGES), stop)),
    ]

    def fetch_all() -> None:
        with log_and_ignore(Exception, "fill the cache ahead of the steps"):
            if plan.cluster.capabilities.local and not plan.problem:
                run_parallel(tasks)

    fetching = Background(fetch_all)
    try:
        yield
    finally:
        stop.set()
        fetching.ends_within(_WIND_DOWN_SECONDS)


def _build_images(build: Build, deadline: Deadline) -> None:
    settings = build.settings
    if not settings.image_loading or should_build_with_docker(settings):
        return
    written = find_test_images(build.specs_that_run_pods, settings, has_gpu=False)
    if settings.operator_source == sources.REFERENCE and not (settings.operator_image or settings.operator_build):
        written.add(f"{references.BUILTIN_SCHEME}operator")
    ours = select_builtin(written, settings) | select_custom(written, settings, build.plan.working_folder, deadline)
    native = [image for image in ours.values() if not isinstance(image, engines.DockerfileImage)]
    run_parallel(partial(image.build, deadline) for image in native if not image.needs_gpu)
