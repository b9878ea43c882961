"""The built-in images, which a spec names as `builtin:NAME`."""

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO

from harness.host import cache, oci
from harness.host.deadline import Deadline
from harness.host.layers import PackagesLayer, ProgramsLayer, PythonLayer
from harness.model.objects import Json, containers

SCHEME = "builtin:"
REPOSITORY = "localhost/tfjob-harness"
_CONFIG = {
    "User": "65532:65532",
    "WorkingDir": "/tmp",
    "Env": ["PATH=/usr/local/bin", "PYTHONPATH=/opt", "PYTHONUNBUFFERED=1", "HOME=/tmp"],
}


@dataclass(frozen=True)
class Image:
    name: str
    command: tuple[str, ...]
    layers: tuple[PackagesLayer | ProgramsLayer, ...] = ()
    needs_gpu: bool = False

    @property
    def reference(self) -> str:
        """Known without building, so a cluster that has this content is spared the build too."""
        keys = [layer.key for layer in (PythonLayer(), *self.layers)]
        return f"{REPOSITORY}/{self.name}:{cache.key(repr(_CONFIG), *self.command, *keys)}"

    @property
    def tensorflow_version(self) -> str | None:
        pins = "".join(layer.pins for layer in self.layers if isinstance(layer, PackagesLayer))
        found = re.search(r"^tensorflow(?:-cpu)?==(\S+)", pins, re.MULTILINE)
        return found[1] if found else None

    def build(self, deadline: Deadline) -> Callable[[IO[bytes]], None]:
        """Returns a function that writes the image's archive to a stream."""
        built = [layer.build(deadline) for layer in (PythonLayer(), *self.layers)]
        return lambda stream: oci.write_archive(stream, self.reference, built, _CONFIG | {"Cmd": self.command})


_WORKLOADS = ProgramsLayer("tensorflow/workloads")
PAUSE = Image("pause", ("sleep", "infinity"))
BUILTIN = {
    f"{SCHEME}{image.name}": image
    for image in (
        Image("probe", ("python",)),
        Image("tensorflow", ("python",), (PackagesLayer("tensorflow/requirements.lock"), _WORKLOADS)),
        Image(
            "tensorflow-gpu",
            ("python",),
            (PackagesLayer("tensorflow/requirements-gpu.lock"), _WORKLOADS),
            needs_gpu=True,
        ),
        Image(
            "operator",
            ("python", "-m", "reference_operator"),
            (PackagesLayer("operator/requirements.lock"), ProgramsLayer("operator/reference_operator")),
        ),
    )
}


def named_in(manifest: object, replacements: Mapping[str, str]) -> set[str]:
    names = {str(container["image"]) for container in containers(manifest) if "image" in container}
    return {replacements.get(name, name) for name in names}


def resolve(manifest: Json, replacements: Mapping[str, str]) -> Json:
    """A copy that names only images which a cluster can run."""
    resolved = copy.deepcopy(manifest)
    for container in containers(resolved):
        if isinstance(name := container.get("image"), str):
            container["image"] = name = replacements.get(name, name)
            if name in BUILTIN:
                # No registry has these.
                container.update(image=BUILTIN[name].reference, imagePullPolicy="IfNotPresent")
    return resolved
