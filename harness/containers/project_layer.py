"""Make a layer of a project's own package and scripts, as `pip install --no-deps .` would leave them."""

import os
import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from harness.containers import layers, requirements
from harness.containers.sources import SourcesLayer
from harness.host import cache
from harness.host.deadline import Deadline

_LARGE_BYTES = 1 << 20


@dataclass(frozen=True)
class ProjectSources(SourcesLayer):
    """These are the files that a package is built from. Models and data beside it would only slow every run."""

    def list_entries(self) -> dict[PurePosixPath, Path]:
        entries = super().list_entries()
        with_code = {name.parts[1] for name in entries if name.suffix == ".py"}
        return {
            name: path
            for name, path in entries.items()
            if name.parts[1] in with_code or (path.lstat().st_size < _LARGE_BYTES and name.suffix != ".log")
        }


@dataclass(frozen=True)
class ProjectLayer(layers.Layer):
    sources: ProjectSources
    dependencies: requirements.RequirementsLayer

    @cached_property
    def key(self) -> str:
        return cache.make_key(self.dependencies.key, self.sources.key)

    def build(self, deadline: Deadline) -> Path:
        family = f"project-{cache.make_key(os.fsencode(self.sources.source))}"
        return cache.ensure_version(family, self.key, partial(self.fill, deadline=deadline), deadline)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        # The build works on a copy, so that it writes nothing in the user's folder and sees no credentials.
        copy, wheels = target / "source" / self.sources.source.name, target / "wheels"
        self.sources.copy_to(copy)
        installer = self.dependencies.make_installer(downloads, deadline)
        installer.build_wheel(copy, wheels)
        with self.dependencies.stage(target, installer) as folder:
            installer.install_wheel(next(wheels.glob("*.whl")), folder)
        shutil.rmtree(copy.parent)
        shutil.rmtree(wheels)
        self.sources.check_is_unchanged()
