"""Make the images that a spec names as `build:NAME`: a built-in image, with a user's packages and files on top."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.containers import builtin
from harness.containers.layers import Layer
from harness.containers.project_layer import ProjectLayer, ProjectSources
from harness.containers.projects import Project
from harness.containers.recipes import ImageRecipe
from harness.containers.requirements import RequirementsLayer
from harness.containers.sources import SourcesLayer, describe_credentials
from harness.host.deadline import Deadline
from harness.model.failures import bad_input
from harness.model.objects import Json


@dataclass(frozen=True, kw_only=True)
class CustomImage(builtin.Image):
    base: builtin.Image
    recipe: ImageRecipe

    @property
    def own_layers(self) -> tuple[Layer, ...]:
        return self.layers[len(self.base.layers) :]

    def describe_left_out(self) -> str | None:
        copies = [layer for layer in self.layers if isinstance(layer, SourcesLayer)]
        packages = [layer.sources for layer in self.layers if isinstance(layer, ProjectLayer)]
        listed = describe_credentials([*packages, *copies])
        return f"{self.name} leaves out credentials: {listed}. To copy one, name it under `copy`" if listed else None

    @property
    def config(self) -> Json:
        config = self.base.config
        variables = dict(each.split("=", 1) for each in config["Env"]) | self.recipe.env
        copied_to = (layer.folder_in_image for layer in self.layers if isinstance(layer, SourcesLayer))
        return {
            "User": config["User"] if self.recipe.user is None else f"{self.recipe.user}:{self.recipe.user}",
            "WorkingDir": self.recipe.workdir or next(copied_to, config["WorkingDir"]),
            "Env": [f"{name}={value}" for name, value in variables.items()],
            # The base's command is dropped. With it, a job that names none would run nothing, and pass.
            "Entrypoint": self.recipe.entrypoint,
        }

    @property
    def tensorflow_version(self) -> str | None:
        own = (layer.find_tensorflow_version() for layer in self.layers if isinstance(layer, RequirementsLayer))
        return next(own, None) or self.base.tensorflow_version


def make_image(
    name: str, recipe: ImageRecipe, context: Path, left_out: Collection[Path], deadline: Deadline, *, is_native: bool
) -> CustomImage:
    """Check that the recipe's files are there, and return its image, which is not built yet."""
    base = builtin.IMAGES[str(recipe.base)]
    table = f"[build.{name}]"
    if not base.can_be_built(with_docker=not is_native):
        remedy = "Give the table a `dockerfile` instead, or give an image of your own with --load-image."
        raise bad_input(f"{table}: {recipe.base} can be built only on x86-64 Linux, without Docker", remedy=remedy)
    remedy = "Correct the path, which is relative to harness.toml."
    resolved = {folder.resolve() for folder in left_out}
    # The packages come first, so that an edit to the code leaves their layer as it is.
    packages: list[Layer] = []
    if recipe.pip:
        project = Project.find(recipe.pip)
        file = project.file if project else Path(recipe.pip)
        if not os.path.isfile(file):  # noqa: PTH113 (it never raises)
            raise bad_input(f"{table}: pip: there is no file {file}", remedy=remedy)
        packages.append(dependencies := RequirementsLayer(file, base, is_native, project))
        # Reading the file for its key finds the lines that cannot be installed.
        _ = dependencies.key
        if project and project.has_package:
            packages.append(ProjectLayer(ProjectSources(file.parent, "/", context, resolved, deadline), dependencies))
    copies = [SourcesLayer(Path(path), target, context, resolved, deadline) for path, target in recipe.sources.items()]
    for layer in copies:
        if not os.path.exists(layer.source):  # noqa: PTH110
            raise bad_input(f"{table}: copy: there is no file or folder {layer.source}", remedy=remedy)
        if not layer.list_entries():
            evidence = [f"{path} is a credential that `copy` does not name" for path in layer.credential_files]
            summary = f"{table}: copy: {layer.source} is empty, or all of it is left out"
            raise bad_input(summary, evidence, remedy="Check .dockerignore. docs/images.md lists what is never copied.")
    return CustomImage(
        f"build-{name}", (), (*base.layers, *packages, *copies), base.needs_gpu, base=base, recipe=recipe
    )
