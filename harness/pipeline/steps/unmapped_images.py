"""Deal with images that cannot be fetched: fail for the operator's, and suggest a table for a job's."""

from collections.abc import Iterable
from pathlib import Path

from harness.clusters.providers import Provider
from harness.config.layers import FILE
from harness.config.settings import Settings
from harness.containers import engines, registries, suggestions
from harness.containers.image_map import ImageMap
from harness.containers.references import is_on_loopback, normalise
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.model.causes import Blame
from harness.model.failures import Failure, HarnessError
from harness.model.kinds.registry import list_image_holders
from harness.model.objects import Json, dig
from harness.model.text import make_printable
from harness.specs.schema.spec import Spec

# A node's status lists only this many of its images.
_MOST_LISTED = 50


def check_operator_images(names: Iterable[str], images: ImageMap, nodes: list[Json], provider: Provider) -> None:
    """Fail before anything is installed, if the operator needs an image that the nodes lack and cannot pull."""
    listings = [dig(node, "status", "images", default=[]) for node in nodes]
    if not images.offline or any(len(listing) >= _MOST_LISTED for listing in listings):
        return
    held = {normalise(name) for listing in listings for image in listing for name in image.get("names") or ()}
    for image in sorted(normalise(images.replacements[name]) for name in names):
        is_obtainable = image in held or is_on_loopback(image) or image not in images.unfetched
        if not (is_obtainable or provider.find_image_content(image)):
            summary = f"the operator cannot get the image {image}"
            raise HarnessError(images.explain(Failure.of("image-pull-failed", summary, image=image)))


def add_suggestions(
    unfetched: dict[str, Failure], specs: Iterable[Spec], settings: Settings, folder: Path, deadline: Deadline
) -> dict[str, Failure]:
    """Return the failures, with a table in the remedy of each image that the folder could build."""
    advised: dict[str, Failure] = {}
    for spec in specs:
        container = _find_main_container(spec)
        if not container or container["image"] in settings.images:
            continue
        name = normalise(settings.site.mirrored(container["image"]))
        if name not in unfetched or name in advised:
            continue
        # A folder that cannot be read must not hide why the image is missing.
        with log_and_ignore((HarnessError, OSError, ValueError), f"suggest a table for {name}"):
            if advice := _advise(spec, container, settings, folder, deadline):
                reason = unfetched[name]
                blame = reason.blame if registries.is_outage(reason) else Blame.SPEC
                advised[name] = reason.model_copy(update={"remedy": f"{reason.remedy} {advice}", "blame": blame})
                # A Test may be about a missing image, and a plain manifest never is.
                if spec.is_plain:
                    log.info("     note: %s", advice.replace("\n", "\n           "))
    return unfetched | advised


def _find_main_container(spec: Spec) -> Json | None:
    holders = [each for each in list_image_holders(spec.job) if isinstance(each.get("image"), str)]
    named = [each for each in holders if each.get("name") == spec.job_kind.main_container]
    return next(iter(named or holders), None)


def _advise(spec: Spec, container: Json, settings: Settings, folder: Path, deadline: Deadline) -> str | None:
    dockerfile, can_use_engine = suggestions.find_dockerfile(folder), False
    # Offline, a Dockerfile could neither pull its base nor install anything.
    if dockerfile and not settings.offline:
        with log_and_ignore(HarnessError, "find a container engine"):
            can_use_engine = bool(engines.find_engine(deadline))
    table = suggestions.write_table(
        folder, spec.job_kind.name, container, settings.build, can_use_engine=can_use_engine
    )
    if not table:
        return None
    advice = f"To build the image from this folder, put this at the end of {FILE}"
    if settings.images:
        advice += ", with its last line under the [images] that you have"
    if dockerfile and not can_use_engine:
        advice += f" (it needs no Docker, and skips the RUN lines of your {dockerfile.name})"
    return "\n".join([f"{advice}:", *(f"  {make_printable(line)}" for line in table.splitlines())])
