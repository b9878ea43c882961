"""Make a layer of a user's file or folder, without credentials, what .dockerignore lists and what is never copied."""

import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

import pathspec
from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from harness.containers import builtin, credentials, layers, oci
from harness.host import cache, files
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError, bad_input, error
from harness.model.text import make_printable

# Raise this when the same files give a different layer.
_LAYER_FORMAT = "1"
_MOST_SHOWN = 20
_NEVER_COPIED = (".git", ".venv", "__pycache__")
# A folder that holds one of these is a virtual environment, or the results of builds.
_SIGNS_OF_OUTPUT = ("pyvenv.cfg", "logs/*/latest-build.txt", "pr-logs/directory")
_REPORT_TAG = b'<meta name="generator" content="tfjob-harness">'


class _IgnoreFile:
    """Docker's Python library is not used, as it ignores case, and always keeps Dockerfile and .dockerignore."""

    def __init__(self, path: Path, folder: Path) -> None:
        self._prefix = f"{folder}/".replace("//", "/")
        patterns = []
        # This says of each pattern whether it excludes. One that starts with `!` does not.
        self._verdicts: list[bool] = []
        # This gives each folder the number of the last pattern that matches it, or a folder above it.
        self._last_matches = {"": -1}
        self.has_nested_exception = False
        for number, line in enumerate(read_text(path).splitlines(), 1):
            text = line.strip().removeprefix("!").strip()
            if line.startswith("#") or not text:
                continue
            text = posixpath.normpath(text).lstrip("/")
            excludes = not line.strip().startswith("!")
            self.has_nested_exception |= not excludes and ("/" in text or "**" in text)
            try:
                # Unlike git's, Docker's patterns always start at the top of the folder.
                patterns.append(GitIgnoreBasicPattern(f"/{text}"))
            except (ValueError, re.error) as problem:
                raise bad_input(f"{path}:{number}: {line} is not a pattern", remedy="Correct it.") from problem
            self._verdicts.append(excludes)
        self._patterns = pathspec.PathSpec(patterns)

    def excludes(self, path: Path) -> bool:
        """Let the last pattern that matches the path, or a folder above it, decide."""
        if not str(path).startswith(self._prefix):
            return False
        last = self._find_last_match(str(path).removeprefix(self._prefix))
        return last >= 0 and self._verdicts[last]

    def _find_last_match(self, name: str) -> int:
        if (folder := name.rpartition("/")[0]) not in self._last_matches:
            self._last_matches[folder] = self._find_last_match(folder)
        # RE2 refuses a name that is not UTF-8.
        own = self._patterns.check_file(os.fsencode(name).decode(errors="replace")).index
        return max(self._last_matches[folder], -1 if own is None else own)


def read_text(path: Path) -> str:
    """Read a text file of the user's, which Windows may have saved as UTF-16."""
    return files.decode(path.read_bytes(), "replace")


def _is_output(folder: Path) -> bool:
    if any(next(folder.glob(sign), None) for sign in _SIGNS_OF_OUTPUT):
        return True
    if not (index := folder / "index.html").is_file():
        return False
    with index.open("rb") as page:
        return _REPORT_TAG in page.read(200)


@dataclass(frozen=True)
class SourcesLayer(layers.Layer):
    source: Path
    target: str
    # This is the folder of harness.toml, whose .dockerignore applies as well as the source's own.
    context: Path
    # These folders hold results, the cache or the harness's state.
    left_out: Collection[Path]
    # This bounds the reading of the files.
    deadline: Deadline

    @property
    def folder_in_image(self) -> str:
        is_folder = self.source.is_dir() or self.target.endswith("/")
        return str(PurePosixPath(self.target) if is_folder else PurePosixPath(self.target).parent)

    def list_entries(self) -> dict[PurePosixPath, Path]:
        """Return each file, link and folder by its path in the image."""
        hidden = tuple(f"{path}/" for path in self.credential_files)
        return {name: path for name, path in self._list_candidates().items() if not f"{path}/".startswith(hidden)}

    @cached_property
    def credential_files(self) -> list[Path]:
        """Return the credentials, files or folders, that `copy` would take along without naming them."""
        real = self.source.resolve()
        is_named = credentials.is_credential(self.source) or credentials.is_in_credential_folder(self.source)
        if not is_named and (credentials.is_credential(real) or credentials.is_in_credential_folder(real)):
            # It names a link, which does not show what it leads to.
            return [self.source if self.source.is_dir() else real]
        if not self.source.is_dir() or is_named:
            return []
        found = {path for path in self._list_candidates().values() if credentials.is_credential(path)}
        for link in [path for path in found if path.is_symlink()]:
            # The file behind a link such as .env is a credential, whatever its own name.
            target = Path(os.path.realpath(link))
            if target.is_relative_to(real) and target.name and not target.name.endswith(credentials.HARMLESS_SUFFIXES):
                found.add(self.source / target.relative_to(real))
        return sorted(path for path in found if found.isdisjoint(path.parents))

    @property
    def ignore_paths(self) -> set[Path]:
        return {self.context / ".dockerignore", self.source / ".dockerignore"}

    def find_ignore_root(self, ignore_path: Path) -> Path:
        return ignore_path.parent

    def _list_candidates(self) -> dict[PurePosixPath, Path]:
        ignore_files = [_IgnoreFile(path, self.find_ignore_root(path)) for path in self.ignore_paths if path.is_file()]
        target = PurePosixPath(self.target)
        if self.source.is_dir():
            depth = len(self.source.parts)
            return {target.joinpath(*path.parts[depth:]): path for path in self._walk(self.source, ignore_files)}
        if not self.source.is_file() or any(each.excludes(self.source) for each in ignore_files):
            return {}
        return {target / self.source.name if self.target.endswith("/") else target: self.source.resolve()}

    def _walk(self, folder: Path, ignore_files: list[_IgnoreFile]) -> Iterator[Path]:
        if folder.name in _NEVER_COPIED or folder.resolve() in self.left_out:
            return
        for path in sorted(folder.iterdir()):
            self.deadline.check(f"the files in {self.source} to be listed")
            is_folder = path.is_dir() and not path.is_symlink()
            if path.name in _NEVER_COPIED or (is_folder and path.resolve() in self.left_out):
                continue
            excluding = [each for each in ignore_files if each.excludes(path)]
            if is_folder and all(each.has_nested_exception for each in excluding) and not _is_output(path):
                if not excluding:
                    yield path
                yield from self._walk(path, ignore_files)
            elif not excluding and (path.is_symlink() or path.is_file()):
                yield path

    def _compute_key(self, entries: dict[PurePosixPath, Path]) -> str:
        descriptions = [os.fsencode(name) + self._describe(path) for name, path in entries.items()]
        return cache.make_key(_LAYER_FORMAT, *descriptions)

    def _describe(self, path: Path) -> bytes:
        if path.is_symlink():
            return b"\0link " + os.fsencode(path.readlink())
        if path.is_dir():
            return b"\0folder"
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                self.deadline.check(f"{path} to be read")
                digest.update(chunk)
        return b"\0%d " % (path.stat().st_mode & 0o100) + digest.digest()

    @cached_property
    def key(self) -> str:
        return self._compute_key(self.list_entries())

    def build(self, deadline: Deadline) -> Path:
        family = f"sources-{cache.make_key(os.fsencode(self.source), self.target)}"
        return cache.ensure_version(family, self.key, partial(self.fill, deadline=deadline), deadline)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        try:
            _pack(self.list_entries(), self.folder_in_image, target, deadline)
        except FileNotFoundError as problem:
            raise self._explain_change() from problem
        self.check_is_unchanged()

    def copy_to(self, folder: Path, *, is_only_read: bool = False) -> None:
        """Copy the entries into a folder of this host, which stands for the image's root."""
        folder.mkdir(parents=True)
        for name, path in self.list_entries().items():
            self.deadline.check(f"{path} to be copied")
            copy = folder / name.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not path.is_symlink():
                copy.mkdir(exist_ok=True)
            elif not (is_only_read and _link(path, copy)):
                shutil.copy2(path, copy, follow_symlinks=False)

    def check_is_unchanged(self) -> None:
        # A layer is cached under its key, so it must hold exactly what the key was made from.
        with suppress(FileNotFoundError):
            if self._compute_key(self.list_entries()) == self.key:
                return
        raise self._explain_change()

    def _explain_change(self) -> HarnessError:
        remedy = "Run it again. List any file that keeps changing, such as a log, in .dockerignore."
        return error("image-build-failed", f"a file in {self.source} changed while it was being copied", remedy=remedy)


def _link(path: Path, copy: Path) -> bool:
    """Spare a large file from being copied, if both paths are on one disk."""
    with suppress(OSError):
        if path.lstat().st_size > 1 << 20:
            copy.hardlink_to(path)
            return True
    return False


def describe_credentials(copies: Iterable[SourcesLayer]) -> str:
    names = sorted({os.path.relpath(path, layer.context) for layer in copies for path in layer.credential_files})
    more = f" and {len(names) - _MOST_SHOWN} more" if len(names) > _MOST_SHOWN else ""
    return make_printable(", ".join(names[:_MOST_SHOWN])) + more


def _pack(entries: dict[PurePosixPath, Path], top: str, folder: Path, deadline: Deadline) -> None:
    with oci.write_layer(folder, deadline) as layer:
        # A folder in this layer replaces the mode and owner that the base gives it.
        layer.add_folder("tmp", 0o1777)
        # A program may write beside its code, as it could in an image that runs as root.
        layer.owner = builtin.USER
        layer.add_folder(layers.resolve_image_path(PurePosixPath(top)))
        for inside, path in entries.items():
            name = layers.resolve_image_path(inside)
            if path.is_dir() and not path.is_symlink():
                layer.add_folder(name)
            else:
                layer.copy(path, name)
