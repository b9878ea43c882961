"""Say what to write in harness.toml when a job's own image cannot be fetched."""

from collections.abc import Iterable
from pathlib import Path

from harness.config.layers import FILE
from harness.config.settings import Settings
from harness.containers import engines, registries, suggestions
from harness.containers.references import normalise
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.model.causes import Blame
from harness.model.failures import Failure, HarnessError
from harness.model.kinds.registry import list_image_holders
from harness.model.objects import Json
from harness.model.text import make_printable
from harness.specs.schema.spec import Spec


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
