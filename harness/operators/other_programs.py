"""A build command may also write `$OUTPUT.NAME`, for another controller that is installed with the operator."""

from pathlib import Path

from harness.containers import archives
from harness.containers.loadable import Loadable
from harness.model.failures import error
from harness.model.objects import Json, get_name, is_workload
from harness.operators.manifests import find_operator_container


def list_outputs(output: Path) -> dict[str, Path]:
    found = sorted(path for path in output.parent.glob(f"{output.name}.?*") if path.is_file())
    return {path.name.removeprefix(f"{output.name}."): path for path in found}


def find_images(output: Path, objects: list[Json]) -> dict[str, Loadable]:
    """Return what was built for each other controller, by the image that it replaces."""
    workloads = list(filter(is_workload, objects))
    images = {}
    for name, path in list_outputs(output).items():
        named = [each for each in workloads if name == get_name(each)]
        named = named or [each for each in workloads if name in get_name(each)]
        if len(named) != 1:
            summary = f"the build command wrote $OUTPUT.{name}, and {len(named)} workloads have {name} in their names"
            remedy = f"End the file's name with a part of just one of these: {', '.join(map(get_name, workloads))}."
            raise error("operator-build-failed", summary, remedy=remedy)
        container = find_operator_container(named)
        command = (container.get("command") or [None])[0]
        is_program = archives.is_program(path)
        images[container["image"]] = archives.from_program(path, command) if is_program else archives.from_archive(path)
    return images
