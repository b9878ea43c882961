"""Follow a DAG folder that has moved since a build was planned.

git-sync keeps each commit in a folder of its own, and deletes that as soon as there is another commit.
"""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness.host.terminal import log
from harness.pipeline.builds.build import Build

# The build is still where it was begun, and is published as it was.
_FIXED = ("results", "facts")


def follow(build: Build) -> Build:
    """Return the build with its paths in this task's folder, if the one that it was planned in has gone."""
    old = build.plan.working_folder
    if old.exists():
        return build
    try:
        new = Path.cwd()
    except FileNotFoundError:
        return build
    # The DAGs may be in a subfolder of the repository, and name files beside it.
    while old.name == new.name and not old.parent.exists():
        old, new = old.parent, new.parent
    log.info("     note: %s has gone, so its files are now read from %s", old, new)
    # A path can be part of a setting, as in git+PATH@REF or NAME=PATH.
    pattern = re.compile(rf"(?<![\w./-]){re.escape(str(old))}(?![\w.-])")
    return Build(_replace(build.plan, pattern, str(new)), build.folder.artifacts)


def _replace(value: Any, old: re.Pattern[str], new: str) -> Any:
    if isinstance(value, BaseModel):
        moved = {name: _replace(field, old, new) for name, field in value if name not in _FIXED}
        return value.model_copy(update={name: field for name, field in moved.items() if field != getattr(value, name)})
    if isinstance(value, dict):
        return {_replace(key, old, new): _replace(item, old, new) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(_replace(item, old, new) for item in value)
    if isinstance(value, Path) or type(value) is str:
        return type(value)(old.sub(lambda _: new, str(value)))
    return value
