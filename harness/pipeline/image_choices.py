"""Which image each name in a manifest stands for."""

import sys
from collections.abc import Iterable

from harness.host.images import builtin, docker
from harness.host.images.loadable import Loadable
from harness.host.images.mapping import named_in
from harness.model.failures import bad_input
from harness.pipeline.settings import Settings
from harness.specs.schema import Spec


def named_by_tests(specs: Iterable[Spec], settings: Settings, *, has_gpu: bool) -> set[str]:
    """Less those of tests that will be skipped."""
    ready = (spec for spec in specs if not spec.unset)
    return named_in([spec.manifests for spec in ready if has_gpu or "gpu" not in spec.requires - settings.required])


def builtin_among(written: Iterable[str], settings: Settings) -> dict[str, builtin.Image]:
    return {name: image for name in written if (image := builtin.IMAGES.get(settings.images.get(name, name)))}


def builds_with_docker(settings: Settings) -> bool:
    return settings.image_builder == "docker" or (settings.image_builder == "auto" and sys.platform != "linux")


def recipe(image: builtin.Image, settings: Settings) -> Loadable:
    if builds_with_docker(settings):
        return docker.from_dockerfile(image, settings.docker_base_image, offline=settings.offline)
    return image.loadable()


def from_a_registry(written: str, settings: Settings) -> str:
    name = settings.images.get(written, written)
    if not (image := builtin.IMAGES.get(name)):
        return settings.site.mirrored(name)
    if settings.image_registry:
        return image.reference_in(settings.image_registry)
    return settings.site.mirrored(image.stock) if image.stock else name


def check_needs_no_loading(settings: Settings, operator_names: Iterable[str]) -> None:
    summary = "images cannot be loaded into this cluster"
    if settings.load_image or settings.operator_build:
        remedy = "Push the image to a registry, and name it in the spec or with --operator-image."
        raise bad_input(f"{summary}, so --load-image and --operator-build cannot work", remedy=remedy)
    if any(from_a_registry(name, settings) in builtin.IMAGES for name in operator_names):
        remedy = "Test another, such as --operator kubeflow@v1.9.4, or run `tfjob-harness images push`."
        raise bad_input(f"{summary}, and the reference operator is in no public registry", remedy=remedy)
