"""Read a user's pyproject.toml: what its project depends on, and whether it has a package of its own."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.containers.sources import read_text
from harness.model.failures import bad_input
from harness.model.objects import Json, dig

FILE = "pyproject.toml"


def _normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


@dataclass(frozen=True)
class Project:
    file: Path
    extras: tuple[str, ...] = ()

    @classmethod
    def find(cls, written: str) -> Self | None:
        """Return the project that `pip` names, as in `pyproject.toml[train,s3]`, or None for a requirements file."""
        found = re.fullmatch(r"(.*/pyproject\.toml)(?:\[(.*)\])?", written)
        return cls(Path(found[1]), tuple(re.findall(r"[^,\s]+", found[2] or ""))) if found else None

    @cached_property
    def _tables(self) -> Json:
        try:
            return tomllib.loads(read_text(self.file))
        except tomllib.TOMLDecodeError as problem:
            raise bad_input(f"{self.file} is not valid TOML: {problem}", remedy="Correct it.") from problem

    @property
    def _setup_files(self) -> list[Path]:
        return [path for name in ("setup.py", "setup.cfg") if (path := self.file.with_name(name)).is_file()]

    @property
    def is_declared(self) -> bool:
        """Say whether the file describes a project, and does not only hold the settings of tools."""
        has_table = isinstance(self._tables.get("project"), dict) or dig(self._tables, "tool", "poetry")
        return bool(has_table or ("build-system" in self._tables and self._setup_files))

    @property
    def has_package(self) -> bool:
        """Say whether there is a package to install. A folder of scripts may only list its dependencies."""
        tables, folder = self._tables, self.file.parent
        if False in (dig(tables, "tool", "uv", "package"), dig(tables, "tool", "poetry", "package-mode")):
            return False
        if "build-system" in tables or self._setup_files or dig(tables, "project", "scripts"):
            return True
        return (folder / "src").is_dir() or (folder / _normalise(str(dig(tables, "project", "name")))).is_dir()

    @property
    def _is_dynamic(self) -> bool:
        dynamic = str(dig(self._tables, "project", "dynamic"))
        return "project" not in self._tables or "dependencies" in dynamic

    @property
    def lists_dependencies(self) -> bool:
        return self._is_dynamic or bool(dig(self._tables, "project", "dependencies"))

    def check(self) -> None:
        if not self.is_declared:
            remedy = "Add a [project] table with your dependencies, or name a requirements file."
            raise bad_input(f"{self.file} describes no project", remedy=remedy)
        known = list(dig(self._tables, "project", "optional-dependencies", default={}))
        for extra in self.extras:
            if not self._is_dynamic and _normalise(extra) not in map(_normalise, known):
                remedy = f"Name one of these: {', '.join(known)}." if known else "Remove it, since the file has none."
                raise bad_input(f"{self.file} has no extra {extra}", remedy=remedy)

    def list_local_paths(self) -> Iterator[Path]:
        """Yield the files and folders of this host that dependencies are taken from."""
        project, sources = dig(self._tables, "project", default={}), dig(self._tables, "tool", "uv", "sources")
        listed = json.dumps([project.get("dependencies"), project.get("optional-dependencies")], ensure_ascii=False)
        paths = re.findall(r'@ *file:(?://)?([^\s;"]+)', listed)
        paths += re.findall(r'"path": "([^"]+)"', json.dumps(sources, default=str, ensure_ascii=False))
        yield from (self.file.parent / path for path in paths)

    def describe_dependencies(self) -> Iterator[str]:
        """Yield all that decides the dependencies. A new version number or a linter's setting does not."""
        fields = ("dependencies", "optional-dependencies", "requires-python")
        declared = [dig(self._tables, "project", field) for field in fields]
        yield json.dumps([declared, dig(self._tables, "tool", "uv"), sorted(self.extras)], default=str)
        if self._is_dynamic:
            # The build backend works them out, from files that these may name.
            texts = [read_text(path) for path in (self.file, *self._setup_files)]
            named = {self.file.parent / name for name in re.findall(r"[\w./-]+\.(?:txt|in)\b", "\n".join(texts))}
            named.update(self.file.parent.glob("requirements*.txt"), self.file.parent.glob("requirements/*"))
            yield from [*texts, *(read_text(path) for path in sorted(named) if path.is_file())]
