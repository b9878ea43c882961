"""The step `load-images` chooses what each image name stands for, and puts the images on the nodes."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from harness.config.layers import FILE, get_prow_artifacts_folder
from harness.config.settings import Settings
from harness.containers import archives, builtin, custom, docker, engines, registries
from harness.containers.image_map import ImageMap, find_image_names
from harness.containers.loadable import Loadable
from harness.containers.references import BUILD_SCHEME, normalise
from harness.host import dirs
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.kube.nodes import count_gpus, list_nodes
from harness.model import labels
from harness.model.failures import Failure, HarnessError, bad_input
from harness.model.kinds.description import InjectedImage
from harness.model.objects import Json, get_name, is_workload, list_containers
from harness.model.outcomes import Outcome
from harness.operators import api_proxy, saved_folder, served_kinds
from harness.operators.manifests import list_running_objects
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import addons, unmapped_images, upgrade
from harness.pipeline.steps.operator_source import OperatorSource
from harness.specs.problems import suggest
from harness.specs.schema.spec import Spec


def load_images(build: Build, deadline: Deadline, more: Iterable[Spec] = ()) -> Outcome:
    provider, settings = build.provider, build.settings
    operator = OperatorSource(build, deadline)
    kube = provider.connect(deadline)
    can_load = settings.image_loading and provider.can_load_images(deadline)
    nodes = list_nodes(kube)
    is_real = not (labels.has_fake_gpus(nodes) or "gpu" in labels.get_lacks(nodes))
    has_gpu = is_real and bool(count_gpus(nodes, settings.site.gpu_resource))
    built = operator.find_built_image(kube) if settings.operator_build else None
    built_name = built.reference if built else None
    objects = operator.render_manifests(kube, built_name)
    specs = (*build.specs_that_run_pods, *more)
    of_addons = [obj for addon in addons.render(build, kube, deadline) for obj in addon.objects]
    operator_names = find_image_names(list_running_objects([*objects, *of_addons]))
    also_built = operator.find_other_built_images([*objects, *of_addons])
    earlier = upgrade.find_earlier_images(build, kube)
    test_names = find_test_images(specs, settings, has_gpu=has_gpu, installed=objects)
    injected = _choose_injected_images(specs, objects, settings)
    test_names.update(injected.values())
    if build.uses_api_proxy:
        test_names.add(api_proxy.IMAGE)
    if settings.operator_save:
        test_names.add(saved_folder.READER_IMAGE)
    if not can_load:
        check_needs_no_loading(settings, operator_names | earlier.names, test_names)

    own_names = operator_names | test_names
    written = sorted(own_names | earlier.names)
    ours = select_builtin(written, settings) | select_custom(written, settings, build.plan.working_folder, deadline)
    recipes = {name: choose_recipe(image, settings, deadline) for name, image in ours.items() if can_load}
    replacements = {name: resolve_in_registry(name, settings) for name in written}
    if settings.image_registry:
        replacements |= {name: image.reference_in(settings.image_registry) for name, image in ours.items()}
    replacements |= {name: recipe.reference for name, recipe in recipes.items()}
    of_earlier = {name: replacements[name] for name in earlier.names}
    of_earlier |= {name: image.reference for name, image in earlier.also_built.items()}
    replacements |= {name: image.reference for name, image in also_built.items()}
    as_built = ours if can_load or settings.image_registry else {}
    # CUDA is gigabytes, and with no GPU the pod that wants it is never scheduled.
    on_cpus = find_image_names([spec.manifests for spec in specs if not any("gpu" in each for each in spec.requires)])
    needed = [name for name in recipes if has_gpu or not ours[name].needs_gpu or name in on_cpus]
    loading = [
        *{recipes[name].reference: recipes[name] for name in needed}.values(),
        *map(archives.from_archive, settings.load_image),
        *filter(None, [built, earlier.built]),
        *{image.reference: image for image in (*also_built.values(), *earlier.also_built.values())}.values(),
    ]
    for loadable in loading:
        provider.load_image(loadable, deadline)

    loaded = {name for image in loading for name in (image.reference, *image.aliases)}
    used = (*(each for each in replacements.items() if each[0] in own_names), *of_earlier.items())
    elsewhere = {normalise(to) for name, to in used if to and name not in recipes} - loaded
    fetching = sorted(elsewhere) if can_load else []
    unfetched = _fetch(fetching, lambda image: provider.load_image(image, deadline), deadline, offline=settings.offline)
    unfetched = unmapped_images.add_suggestions(unfetched, specs, settings, build.plan.working_folder, deadline)
    stock = tuple(name for name in written if name in builtin.IMAGES and name not in as_built)
    build.state.store(
        ImageMap(
            replacements=replacements,
            loaded=tuple(sorted(loaded | set(fetching) - unfetched.keys())),
            unfetched=unfetched,
            # A node with no way out would take minutes to say that it cannot pull.
            offline=settings.offline or not provider.reaches_registries(deadline),
            built_operator=built_name,
            built_earlier=earlier.built.reference if earlier.built else None,
            earlier_replacements=of_earlier,
            operator_flags=tuple(
                f"{image.flag}={replacements[name]}"
                for image, name in injected.items()
                if _takes_flag(objects, image) and replacements[name] != image.name
            ),
            stock=stock,
            # OpenShift gives each namespace its own user ids, and refuses any other.
            stock_user=builtin.USER if stock and not kube.find("/apis/security.openshift.io") else None,
        )
    )
    # Someone else's nodes may have been given an image a moment ago, which their status does not list yet.
    if can_load and build.plan.cluster.capabilities.exclusive:
        unmapped_images.check_operator_images(operator_names, build.state.loaded_images(), nodes, provider)
    versions = sorted({image.tensorflow_version for image in as_built.values() if image.tensorflow_version})
    titles = [*(image.title for image in loading), *(name for name in fetching if name not in unfetched)]
    note = ", ".join(titles) if can_load else f"the cluster pulls {', '.join(sorted(elsewhere))}"
    return Outcome(note=note, facts={"tensorflow-version": ", ".join(versions)} if versions else {})


def _choose_injected_images(specs: Iterable[Spec], objects: list[Json], settings: Settings) -> dict[InjectedImage, str]:
    """Return the name under which to get each image that the operator adds to these jobs' pods."""
    served = served_kinds.find_in_manifests(objects)
    chosen = {}
    runnable = (spec for spec in specs if spec.job_kind in served or not served)
    for image in dict.fromkeys(each for spec in runnable for each in spec.job_kind.list_injected_images(spec.job)):
        is_replaced = resolve_in_registry(image.name, settings) != image.name
        if (
            _takes_flag(objects, image)
            and settings.offline
            and not (is_replaced or _is_among_archives(image.name, settings))
        ):
            log.info("     note: %s stands in for %s, because of --offline", image.substitute, image.name)
            chosen[image] = image.substitute
        else:
            chosen[image] = image.name
    return chosen


def _takes_flag(objects: list[Json], image: InjectedImage) -> bool:
    """Return whether we install the operator that has this image's flag. Any other would exit on it."""
    workloads = list(filter(is_workload, objects))
    names = [
        *map(get_name, workloads),
        *(f"{each.get('name')} {each.get('image')}" for each in list_containers(workloads)),
    ]
    return any(word in name for word in image.operators for name in names)


def _is_among_archives(name: str, settings: Settings) -> bool:
    return any(
        normalise(name) in (each.reference, *each.aliases) for each in map(archives.from_archive, settings.load_image)
    )


def _fetch(
    references: list[str], load: Callable[[Loadable], None], deadline: Deadline, *, offline: bool
) -> dict[str, Failure]:
    """Load these images, and return why each that failed did.

    That fails only a test whose node turns out to lack one.
    """
    unfetched = {}
    for reference in references:
        try:
            load(registries.look_up(reference, deadline, offline=offline))
        except HarnessError as problem:
            if not deadline.remaining:
                raise
            log.info("     note: %s", problem.failure.summary)
            unfetched[reference] = problem.failure
    return unfetched


def find_test_images(
    specs: Iterable[Spec], settings: Settings, *, has_gpu: bool, installed: Sequence[Json] = ()
) -> set[str]:
    """Return the images that the specs name or take from `installed`, except those of tests that will be skipped."""
    ready = [spec for spec in specs if not spec.unset and (has_gpu or "gpu" not in spec.requires - settings.required)]
    borrowed = [each for spec in ready for each in spec.job_kind.list_borrowed_containers(spec.job, installed)]
    return find_image_names([*(spec.manifests for spec in ready), {"containers": borrowed}])


def select_builtin(written: Iterable[str], settings: Settings) -> dict[str, builtin.Image]:
    found = {name: image for name in written if (image := builtin.IMAGES.get(settings.images.get(name, name)))}
    return {name: image for name, image in found.items() if can_build(image, settings)}


def can_build(image: builtin.Image, settings: Settings) -> bool:
    return image.can_be_built(with_docker=should_build_with_docker(settings))


def _find_recipe_name(written: str, settings: Settings) -> str | None:
    name = settings.images.get(written, written)
    return name.removeprefix(BUILD_SCHEME) if name.startswith(BUILD_SCHEME) else None


def select_custom(
    written: Iterable[str], settings: Settings, context: Path, deadline: Deadline
) -> dict[str, builtin.Image]:
    """Return the image of each name that stands for a `[build.NAME]` table. `context` is the folder of harness.toml."""
    wanted = {each: name for each in written if (name := _find_recipe_name(each, settings)) is not None}
    for name in sorted(set(wanted.values()) - settings.build.keys()):
        advice = (
            f"Correct the name: {suggest(name, settings.build)}" if settings.build else "Add one; see docs/images.md."
        )
        raise bad_input(f"{BUILD_SCHEME}{name} is named, and {FILE} has no table [build.{name}]", remedy=advice)
    outputs = Path(settings.results), get_prow_artifacts_folder(), dirs.get_cache_dir(), dirs.get_state_dir()
    left_out = list(filter(None, outputs))
    is_native = not should_build_with_docker(settings)
    made: dict[str, builtin.Image] = {}
    for name in sorted(set(wanted.values())):
        if (recipe := settings.build[name]).dockerfile:
            made[name] = engines.make_image(name, recipe, left_out, deadline)
        else:
            made[name] = custom.make_image(name, recipe, context, left_out, deadline, is_native=is_native)
    return {each: made[name] for each, name in wanted.items()}


def find_unreplaced_bases(written: Iterable[str], settings: Settings) -> Iterator[str]:
    """Yield a notice for each built image whose base `[images]` replaces, as a matrix of TensorFlow versions does."""
    for name in sorted(filter(None, {_find_recipe_name(each, settings) for each in written})):
        base = settings.build[name].base
        if base and base in settings.images and not _find_recipe_name(base, settings):
            yield f"{BUILD_SCHEME}{name} is built on {base} itself, and not on {settings.images[base]}"


def should_build_with_docker(settings: Settings) -> bool:
    return settings.image_builder == "docker" or (settings.image_builder == "auto" and sys.platform != "linux")


def choose_recipe(image: builtin.Image, settings: Settings, deadline: Deadline | None = None) -> Loadable:
    if isinstance(image, engines.DockerfileImage):
        return image.build_with_engine(deadline or Deadline(3600), offline=settings.offline)
    if isinstance(image, custom.CustomImage) and (left_out := image.describe_left_out()):
        log.info("     note: %s", left_out)
    if should_build_with_docker(settings):
        return docker.from_dockerfile(image, settings.docker_base_image, offline=settings.offline)
    return image.loadable()


def resolve_in_registry(written: str, settings: Settings) -> str:
    name = settings.images.get(written, written)
    if not (image := builtin.IMAGES.get(name)):
        return settings.site.mirrored(name)
    if settings.image_registry and can_build(image, settings):
        return image.reference_in(settings.image_registry)
    return settings.site.mirrored(image.stock) if image.stock else name


def check_needs_no_loading(settings: Settings, operator_names: set[str], test_names: set[str]) -> None:
    summary = "images cannot be loaded into this cluster"
    built = sorted(filter(None, (_find_recipe_name(name, settings) for name in operator_names | test_names)))
    if built and not settings.image_registry:
        remedy = "Run `tfjob-harness images push REGISTRY`, and set image_registry in harness.toml."
        raise bad_input(f"{summary}, and {BUILD_SCHEME}{built[0]} is in no registry", remedy=remedy)
    if settings.load_image or settings.builds_operator:
        remedy = "Push the image to a registry, and name it in the spec or with --operator-image."
        raise bad_input(f"{summary}, so --load-image and --operator-build cannot work", remedy=remedy)
    if any(resolve_in_registry(name, settings) in builtin.IMAGES for name in operator_names):
        remedy = "Test another, such as --operator kubeflow@v1.9.4, or run `tfjob-harness images push`."
        raise bad_input(f"{summary}, and the reference operator is in no public registry", remedy=remedy)
