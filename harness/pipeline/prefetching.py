"""Filling the cache with what later steps will want, while Airflow and the cluster start.

Nothing rests on this. A step waits for an entry that is being made, and makes, or reports, one that failed here.
"""

from functools import partial

from harness.clusters.providers import local_provider_for
from harness.host.deadline import Deadline
from harness.host.images import names
from harness.host.threads import Background
from harness.model.outcomes import LOAD_IMAGES
from harness.operators import sources
from harness.pipeline import image_choices
from harness.pipeline.build import Build


def start(build: Build) -> None:
    if build.plan.cluster.is_local and not build.plan.problem:
        deadline = Deadline(build.plan.seconds_for(LOAD_IMAGES), build.stop)
        Background(lambda: local_provider_for(build.plan.cluster).fetch_programs(deadline))
        Background(lambda: _build_images(build, deadline))


def _build_images(build: Build, deadline: Deadline) -> None:
    settings = build.settings
    if not settings.image_loading or image_choices.builds_with_docker(settings):
        return
    written = image_choices.named_by_tests(build.specs.values(), settings, has_gpu=False)
    if settings.operator_source == sources.REFERENCE and not (settings.operator_image or settings.operator_build):
        written.add(f"{names.BUILTIN_SCHEME}operator")
    for image in image_choices.builtin_among(written, settings).values():
        if not image.needs_gpu:
            Background(partial(image.build, deadline))
