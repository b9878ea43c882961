"""Work out the settings that a command would have had in the working folder as it was at a commit."""

import contextlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from harness.config.fields import Group, get_declarations, parse_mount
from harness.config.settings import Settings
from harness.containers.recipes import ImageRecipe
from harness.host import network
from harness.operators import addons, sources
from harness.pipeline.drivers.old_folder import OldFolder
from harness.runner.setup.supplies import given
from harness.specs import loading

# The old run is kept in this folder of the results, where no job's history is read from.
FOLDER = "against"
# Both runs take these from today's settings, and those of the cluster too, apart from `mount`.
_SHARED = ("offline", "verbose", "job_name", "parallel", "repeat", "lease_seconds")
_UNSET = ("against", "baseline", "rerun_failed", "repo", "base_ref", "base_sha", "pull", "pull_sha")


def load(old: OldFolder, today: Settings, load_settings: Callable[[], Settings]) -> Settings:
    """Return the settings at the commit. `load_settings` reads the working folder's, with the command's flags."""
    try:
        with contextlib.chdir(old.working_folder):
            then = load_settings()
    finally:
        network.set_offline(today.offline)
    of_cluster = {name for name, declared in get_declarations(Settings).items() if declared.group is Group.CLUSTER}
    changes: dict[str, Any] = {name: getattr(today, name) for name in {*_SHARED, *of_cluster}}
    changes |= dict.fromkeys(_UNSET)
    changes |= {"results": f"{today.results}/{FOLDER}", "job_type": "periodic", "keep": False, "reuse": False}
    specs = today.specs if today.rerun_failed else then.specs
    changes |= {
        "specs": tuple(each if loading.names_suite(each) else str(old.locate(each)) for each in specs),
        "build": {name: _locate_recipe(old, recipe) for name, recipe in then.build.items()},
        "operator": then.operator and _locate_source(old, then.operator),
        "upgrade_from": then.upgrade_from and _locate_source(old, then.upgrade_from),
        "addon": tuple(_locate_addon(old, each) for each in then.addon),
        "operator_values": tuple(map(old.locate, then.operator_values)),
        "kind": tuple(map(old.locate, then.kind)),
        "load_image": tuple(map(old.locate, then.load_image)),
        "mount": tuple(_locate_mount(old, each) for each in then.mount),
        "claim": {name: _locate_claim(old, folder) for name, folder in then.claim.items()},
    }
    return then.model_copy(update=changes)


def select_tests(then: Settings, names: Collection[str]) -> Settings:
    """Select those of today's tests that there were. A new file, tag, variable or claim must not stop them."""
    loading.load_kinds(then.kind)
    present = tuple(each for each in then.specs if loading.names_suite(each) or Path(each).exists())
    declared = {name for spec in loading.load(present) for name in spec.declared.variables}
    variables = {name: value for name, value in then.var.items() if name in declared}
    specs = [spec for spec in loading.load(present, variables) if spec.name in names]
    used = given.list_claim_names(specs)
    claims = {name: folder for name, folder in then.claim.items() if name in used}
    changes = {"specs": present, "select": tuple(spec.name for spec in specs), "tag": (), "exclude_tag": ()}
    return then.model_copy(
        update=changes | {"var": variables, "claim": claims, "scratch": tuple(used & {*then.scratch})}
    )


def _locate_recipe(old: OldFolder, recipe: ImageRecipe) -> ImageRecipe:
    paths = {name: getattr(recipe, name) for name in ("pip", "dockerfile", "context")}
    changes: dict[str, Any] = {name: str(old.locate(path)) for name, path in paths.items() if path}
    changes["sources"] = {str(old.locate(path)): target for path, target in recipe.sources.items()}
    return recipe.model_copy(update=changes)


def _locate_source(old: OldFolder, source: str) -> str:
    git = sources.parse_git_source(source)
    if git and git.url.startswith("/"):
        # The checkout has no branches, and a source that names one means the same in both runs.
        folder = old.locate(git.url) if git.ref == "HEAD" else old.get_users_path(git.url)
        return sources.GitSource(str(folder), git.ref, git.path).at(git.ref)
    return str(old.locate(source)) if source.startswith("/") else source


def _locate_addon(old: OldFolder, addon: str) -> str:
    source = addons.split(addon)[1]
    return addon.replace(source, _locate_source(old, source))


def _locate_mount(old: OldFolder, mount: str) -> str:
    source, target, is_written = parse_mount(mount)
    folder = old.locate_data(source, is_written=is_written)
    return f"{folder}:{old.get_users_path(target)}:{'rw' if is_written else 'ro'}"


def _locate_claim(old: OldFolder, folder: str) -> str:
    is_written = folder.endswith(":rw")
    return f"{old.locate_data(folder.removesuffix(':rw'), is_written=is_written)}{':rw' if is_written else ''}"


def list_unversioned(old: OldFolder, then: Settings, today: Settings) -> list[str]:
    """Return the specs and images that both runs share, although they may have been made from today's code."""
    copied = (path for recipe in then.build.values() for path in recipe.sources)
    paths = [str(each) for each in (*then.specs, *then.load_image, *copied)]
    shared = [each for each in paths if each.startswith("/") and not Path(each).is_relative_to(old.top)]
    if then.operator_image == today.operator_image and "sha}" not in (image := then.operator_image or "sha}"):
        shared.append(f"the operator's image {image}")
    return shared
