"""A tool is found by its name, in the package harness.tools.NAME.

Settings and plans hold only that name. Plans come from buckets, and must not choose what is imported.
"""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Annotated, Literal

from pydantic import Field

from harness.containers.references import BUILTIN_SCHEME
from harness.host import dirs
from harness.model.failures import bad_input

ToolName = Annotated[str, Field(pattern=r"^[a-z]+$")]
# Each of these has no command. It runs when the bundled suite of its name is given to `run`.
WITH_A_SUITE = ("upgrade",)


def find_for_suites(specs: Iterable[str]) -> str | None:
    return next((name for source in specs for name in WITH_A_SUITE if _names_suite(source, name)), None)


def _names_suite(source: str, name: str) -> bool:
    folder = dirs.get_bundled("test_specs", name).resolve()
    return source.removeprefix(BUILTIN_SCHEME) == name or Path(os.path.realpath(source)).is_relative_to(folder)


def import_part(name: str, part: Literal["options", "cases"]) -> ModuleType:
    """Import a tool's `Options` or its `TOOL`. They are apart, so that parsing the DAG loads no client."""
    refusal = bad_input(f"there is no tool {name} that runs cases", remedy="Correct the setting `tool`.")
    if not name.isalpha():
        raise refusal
    module = f"harness.tools.{name}.{part}"
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as problem:
        if module.startswith(str(problem.name)):
            raise refusal from None
        raise
