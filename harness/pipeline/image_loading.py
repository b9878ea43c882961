"""Getting every image that a build will run onto its cluster's nodes."""

import sys

from harness.clusters.provider import Provider
from harness.host.deadline import Deadline
from harness.host.images import archives, builtin, docker, names, registries
from harness.host.images.loadable import Loadable
from harness.host.images.mapping import ImageMap, named_in
from harness.host.terminal import log
from harness.kube.nodes import capabilities, list_nodes
from harness.model.failures import Failure, HarnessError, error
from harness.model.outcomes import Outcome
from harness.pipeline.build import Build
from harness.pipeline.operator_source import OperatorSource
from harness.pipeline.settings import Settings


def load_images(build: Build, provider: Provider, deadline: Deadline) -> Outcome:
    settings, operator = build.settings, OperatorSource(build, deadline)
    offered = capabilities(list_nodes(provider.connect(deadline)))
    will_run = [spec for spec in build.specs.values() if spec.requires <= offered | set(settings.require)]
    given = [archives.from_archive(path) for path in settings.load_image]
    built = operator.built_image() if settings.operator_build else None
    built_name = built.reference if built else None
    manifests = [operator.manifests(built_name), *([spec.job, *spec.companions] for spec in will_run)]
    wanted = {name: settings.images.get(name, name) for name in sorted(named_in(manifests))}

    ours = {name: builtin.IMAGES[name] for name in wanted.values() if name in builtin.IMAGES}
    recipes = {name: _recipe(image, settings) for name, image in ours.items()}
    # CUDA is gigabytes, and with no GPU the pod that wants it is never scheduled.
    needed = {name: image for name, image in ours.items() if "gpu" in offered or not image.needs_gpu}
    loading = [*(recipes[name] for name in needed), *given, *filter(None, [built])]
    can_load = provider.can_load_images(deadline)
    if loading and not can_load:
        remedy = "Push it to a registry, and name it under [images] in harness.toml or with --operator-image."
        raise error("image-load-failed", f"{loading[0].title} cannot be loaded into this cluster", remedy=remedy)
    for image in loading:
        provider.load_image(image, deadline)

    loaded = {name for image in loading for name in (image.reference, *image.aliases)}
    unfetched: dict[str, Failure] = {}
    elsewhere = {names.in_full(name) for name in wanted.values() if name and name not in ours} - loaded
    for reference in sorted(elsewhere) if can_load else []:
        try:
            provider.load_image(registries.look_up(reference, deadline, offline=settings.offline), deadline)
            loaded.add(reference)
        except HarnessError as problem:
            if not deadline.remaining:
                raise
            # That fails only what needs this image, and only if the node turns out not to have it.
            log.info("     note: %s", problem.failure.summary)
            unfetched[reference] = problem.failure

    replacements = {name: recipes[to].reference if to in recipes else to for name, to in wanted.items()}
    build.store(
        ImageMap(
            replacements=replacements,
            loaded=tuple(sorted(loaded)),
            unfetched=unfetched,
            offline=settings.offline,
            built_operator=built_name,
        )
    )
    versions = sorted({image.tensorflow_version for image in needed.values() if image.tensorflow_version})
    titles = [*(image.title for image in loading), *sorted(elsewhere & loaded)]
    return Outcome(
        note=", ".join(titles) or "none", facts={"tensorflow-version": ", ".join(versions)} if versions else {}
    )


def _recipe(image: builtin.Image, settings: Settings) -> Loadable:
    if settings.image_builder == "docker" or (settings.image_builder == "auto" and sys.platform != "linux"):
        return docker.from_dockerfile(image, settings.docker_base_image, offline=settings.offline)
    return image.loadable()
