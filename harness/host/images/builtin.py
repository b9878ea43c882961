"""The built-in images, which a spec names as `builtin:NAME`."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from harness.host import cache
from harness.host.deadline import Deadline
from harness.host.images import oci
from harness.host.images.layers import PackagesLayer, ProgramsLayer, PythonLayer
from harness.host.images.loadable import REPOSITORY, ArchiveWriter, Loadable

SCHEME = "builtin:"
CONFIG = {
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
        return f"{REPOSITORY}/{self.name}:{cache.key(repr(CONFIG), *self.command, *keys)}"

    @property
    def tensorflow_version(self) -> str | None:
        pins = "".join(layer.pins for layer in self.layers if isinstance(layer, PackagesLayer))
        found = re.search(r"^tensorflow(?:-cpu)?==(\S+)", pins, re.MULTILINE)
        return found[1] if found else None

    def build(self, deadline: Deadline) -> ArchiveWriter:
        built = [layer.build(deadline) for layer in (PythonLayer(), *self.layers)]
        return lambda stream: oci.write_archive(stream, self.reference, built, CONFIG | {"Cmd": self.command})

    def loadable(self) -> Loadable:
        return Loadable(self.reference, self.build)


_WORKLOADS = ProgramsLayer("tensorflow/workloads")
PAUSE = Image("pause", ("sleep", "infinity"))
IMAGES = {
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


def real_path(path: PurePosixPath) -> str:
    """Where a file must go in a later layer, which would otherwise cover the base's links with folders."""
    return re.sub(r"^/(usr/)?bin/", "/usr/local/bin/", str(path))[1:]
