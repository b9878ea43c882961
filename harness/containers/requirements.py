"""Make a layer of the packages in a user's requirements file or project, beyond those of the base image."""

import hashlib
import os
import platform
import re
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from harness.containers import builtin, conda_packages, layers, oci
from harness.containers.projects import Project
from harness.containers.sources import read_text
from harness.host import cache, commands, files, processes
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.model.failures import HarnessError, bad_input, error

# Raise this when the same requirements give a different layer.
_LAYER_FORMAT = "2"
_CONDA_STAGING = "conda"
_PINS_FILE = "pins.txt"
# The packages go in a folder of their own, which comes first on the path, so that they can replace the base's.
_FOLDER = "lib/added-packages"
_ADD_TO_PATH = f'import site, sys; sys.path.insert(0, "{layers.PREFIX}/{_FOLDER}"); site.addsitedir(sys.path[0])\n'
_OPTION = re.compile(r"(-[rcfe]|--requirements?|--constraints?|--find-links|--editable)[\s=]*(.+)")
_LOCAL_PACKAGE = re.compile(r"(?:[\w.\[\],-]+\s*@\s*)?(?:file:(?://)?)?([./][^\s;\[]*|[^\s:;\[]+\.(?:whl|tar\.gz|zip))")
_FOLDER_REMEDY = (
    "Put the folder under `copy`, or name a wheel of it. For your own project, give `pip` its pyproject.toml."
)
_NETWORK_ERROR = re.compile(r"Failed to fetch|error sending request")


@dataclass(frozen=True)
class RequirementsLayer(layers.Layer):
    file: Path
    base: builtin.Image
    # If not, this host cannot run the image's Python, and nothing is compiled.
    is_native: bool
    # It is set if the file is a pyproject.toml.
    project: Project | None = None

    @cached_property
    def key(self) -> str:
        inputs = list(_read_project(self.project) if self.project else _read_inputs(self.file, self.file.parent, set()))
        if self.base.conda_layer:
            inputs.append(self.base.conda_layer.key)
        return cache.make_key(_LAYER_FORMAT, layers.PythonLayer().key, self.base.pins, str(self.is_native), *inputs)

    @property
    def _family(self) -> str:
        return f"requirements-{cache.make_key(os.fsencode(self.file), self.base.name)}"

    def find_tensorflow_version(self) -> str | None:
        """Return the version that the requirements bring, if they replace the base's and have been installed."""
        pins = files.read(cache.get_version_folder(self._family, self.key) / _PINS_FILE) or b""
        return layers.find_tensorflow_version(pins.decode())

    def build(self, deadline: Deadline) -> Path:
        return cache.ensure_version(self._family, self.key, partial(self.fill, deadline=deadline), deadline)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        log.info("     installing %s", self.file)
        installer = self.make_installer(downloads, deadline)
        added = installer.resolve()
        # An address among the pins may hold a password.
        (target / _PINS_FILE).write_text("\n".join(pin for pin in added if " @ " not in pin))
        with self.stage(target, installer) as folder:
            from_conda = self._install_for_torch(added, target / _CONDA_STAGING, downloads, deadline)
            installer.install([pin for pin in added if pin.partition("==")[0] not in from_conda], folder, from_conda)

    def _install_for_torch(self, added: list[str], prefix: Path, downloads: Path, deadline: Deadline) -> list[str]:
        """Take from conda-forge the packages whose builds on PyPI link to CUDA, and return their names."""
        pins, conda = _parse_pins("\n".join(added)), self.base.conda_layer
        if not conda or "torch" in pins:
            return []
        if "+cpu" not in pins.get("torchaudio", "+cpu"):
            # conda-forge has no build of it for this PyTorch. Many projects list it and never import it.
            log.info("     note: PyPI's torchaudio cannot be imported without CUDA, which builtin:pytorch-gpu has")
        if not (vision := re.match(r"torchvision==([\d.]+)", pins.get("torchvision", ""))):
            return []
        conda.install_beside(f"torchvision =={vision[1]} cpu*", prefix, downloads, deadline)
        return ["torchvision"]

    def make_installer(self, work: Path, deadline: Deadline) -> "PackageInstaller":
        python = layers.PythonLayer().build(deadline) / "prefix/bin/python" if self.is_native else Path(sys.executable)
        return PackageInstaller(self, python, work, deadline)

    @contextmanager
    def stage(self, target: Path, installer: "PackageInstaller") -> Iterator[Path]:
        """Yield a folder to install packages into, and then write the layer of them into `target`."""
        staging, deadline = target / "staging", installer.deadline
        (staging / _FOLDER).mkdir(parents=True)
        yield staging / _FOLDER
        _move_scripts(staging, installer.python, self.base.python_prefix)
        if self.is_native:
            # A package may ship files that are not valid Python 3, which pip ignores too.
            with log_and_ignore(HarnessError, "compile every added package"):
                layers.compile_bytecode(installer.python.parents[1], staging / _FOLDER, staging, deadline)
        with oci.write_layer(target, deadline) as layer:
            layer.copy(staging, layers.PREFIX[1:])
            if (from_conda := target / _CONDA_STAGING).exists():
                layer.copy(from_conda, layers.CONDA_PREFIX[1:])
                shutil.rmtree(from_conda)
            site_packages = f"{self.base.python_prefix[1:]}/lib/python{_get_pinned('python')}/site-packages"
            layer.add_text(f"{site_packages}/added-packages.pth", _ADD_TO_PATH)
        shutil.rmtree(staging)


def _read_project(project: Project) -> Iterator[str | bytes]:
    project.check()
    yield from project.describe_dependencies()
    for path in project.list_local_paths():
        if path.is_dir():
            raise bad_input(f"{project.file}: the folder {path} cannot be installed", remedy=_FOLDER_REMEDY)
        if path.is_file():
            yield _hash_file(path)


def _hash_file(path: Path) -> bytes:
    with path.open("rb") as content:
        return os.fsencode(path.name) + hashlib.file_digest(content, "sha256").digest()


def _read_inputs(file: Path, top: Path, seen: set[Path]) -> Iterator[str | bytes]:
    """Yield the text of a requirements file, and the content of every file on this host that it names."""
    if file.resolve() in seen:
        return
    seen.add(file.resolve())
    text = read_text(file)
    yield text
    for number, line in enumerate(text.splitlines(), 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        option = value = ""
        local = None
        if found := _OPTION.fullmatch(line):
            option, value = found.groups()
        elif found := _LOCAL_PACKAGE.match(line):
            local = top / found[1]
        if option.lstrip("-").startswith("e") or (local and local.is_dir()):
            raise bad_input(
                f"{file}:{number}: a folder or an editable package cannot be installed", remedy=_FOLDER_REMEDY
            )
        named = local or file.parent / value.strip("'\"")
        if option.lstrip("-").startswith(("r", "c")) and os.path.isfile(named):  # noqa: PTH113 (it never raises)
            yield from _read_inputs(named, top, seen)
        elif option or local:
            paths = sorted(named.iterdir()) if os.path.isdir(named) else [named]  # noqa: PTH112
            yield from map(_hash_file, filter(os.path.isfile, paths))


@dataclass(frozen=True)
class PackageInstaller:
    layer: RequirementsLayer
    python: Path
    work: Path
    deadline: Deadline

    @cached_property
    def _outlines(self) -> dict[str, tuple[str, Path]]:
        if not (conda := self.layer.base.conda_layer):
            return {}
        return conda_packages.write_outlines(conda.build(self.deadline), self.work / "outlines")

    @cached_property
    def _provided(self) -> dict[str, str]:
        """Return the base's pins by name. They have both `tensorflow` and `tensorflow-cpu`, and either serves."""
        from_conda = {name: f"{name}=={version}" for name, (version, _) in self._outlines.items()}
        return _parse_pins(re.sub(r" *;.*", "", self.layer.base.pins)) | from_conda

    @property
    def _inputs(self) -> list[str | Path]:
        if not (project := self.layer.project):
            return [self.layer.file]
        options = [f"--extra={extra}" for extra in project.extras]
        if "torch" in self._outlines:
            # A project often takes it from an index of builds for CUDA.
            options.append("--no-sources-package=torch")
        return [project.file, *options]

    def resolve(self) -> list[str]:
        """Return the pins that the base lacks. Its own versions are kept wherever the requirements allow."""
        if "torch" in self._outlines:
            return self._resolve_around_torch()
        added = self._compile()
        pins = "\n".join(added)
        replaces_a_package = any(name in self._provided for name in _parse_pins(pins))
        if replaces_a_package and not layers.find_tensorflow_version(pins) and "tensorflow" in self._provided:
            # The base's TensorFlow must still work with the result.
            added = self._compile(self._write("base-image.txt", [self._provided["tensorflow"]]))
        return added

    def _resolve_around_torch(self) -> list[str]:
        """Hold `torch` to the base's own build, since PyPI's of the very same version needs gigabytes of CUDA."""
        version, outline = self._outlines["torch"]
        links = "--find-links", outline.parent
        try:
            added = self._compile(*links, "-c", self._write("base-image.txt", [f"torch @ {outline.as_uri()}"]))
        except HarnessError as problem:
            if problem.failure.cause != "image-build-failed":
                raise
            added = self._compile(*links)
            log.info("     note: the requirements rule out the base's PyTorch %s, so another is fetched", version)
            return added
        if added_torch := _parse_pins("\n".join(added)).get("torch"):
            added.remove(added_torch)
        return added

    def _compile(self, *more: str | Path) -> list[str]:
        # uv prefers the versions that it finds in its output file.
        output = self._write("resolved.txt", list(self._provided.values()))
        self._run_uv("compile", "--no-header", "--no-annotate", "--output-file", output, *self._inputs, *more)
        return [pin for name, pin in _parse_pins(output.read_text()).items() if pin != self._provided.get(name)]

    def install(self, added: list[str], target: Path, left_out: Collection[str] = ()) -> None:
        kept = {*self._provided, *left_out} - _parse_pins("\n".join(added)).keys()
        # The user's file is read again for its indexes and hashes.
        lists = "-r", *self._inputs, "-r", self._write("added.txt", added)
        self._run_uv("install", "--no-deps", "--target", target, *lists, "--excludes", self._write("kept.txt", [*kept]))

    def build_wheel(self, source: Path, folder: Path) -> None:
        # The build backend stays in the cache, since every edit of the code needs it.
        options = "--python", self.python, "--cache-dir", cache.make_folder("work", "build-backends")
        # The copy has no .git, from which setuptools-scm and hatch-vcs would take the version.
        env = {"SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0", **os.environ}
        self._run(["build", "--wheel", *options, "--out-dir", folder, source], "build the package of", env)

    def install_wheel(self, wheel: Path, target: Path) -> None:
        self._run_uv("install", "--no-deps", "--target", target, wheel)

    def _write(self, name: str, lines: list[str]) -> Path:
        (self.work / name).write_text("\n".join(lines) + "\n")
        return self.work / name

    def _run_uv(self, verb: str, *words: str | Path) -> None:
        machine = "aarch64" if platform.machine() in ("aarch64", "arm64") else "x86_64"
        wheels = f"{machine}-manylinux_{_get_pinned('sysroot').replace('.', '_')}"
        options = "--python", self.python, "--python-version", _get_pinned("python"), "--python-platform", wheels
        # Only while it is not quiet does uv say how large a download is.
        quiet = [] if verb == "install" else ["--quiet"]
        # To read dynamic dependencies, setuptools would write an .egg-info into the user's folder.
        config = self._write("setuptools.cfg", ["[egg_info]", f"egg_base = {self.work}".replace("%", "%%")])
        env = {**os.environ, "DIST_EXTRA_CONFIG": str(config)} if self.layer.project else None
        self._run(["pip", verb, *quiet, *options, "--cache-dir", self.work / "uv", *words], "install", env)

    def _run(self, words: list[str | Path], doing: str, env: dict[str, str] | None = None) -> None:
        try:
            commands.run(
                [*processes.make_python_command("uv", "--color=never"), *words],
                self.deadline,
                doing=f"{doing} {self.layer.file} on builtin:{self.layer.base.name}",
                env=env,
                on_error_line=layers.announce_download,
                cause="image-build-failed",
                cwd=self.layer.file.parent,
                quote_output=False,
                fetches_packages=True,
            )
        except HarnessError as problem:
            if (failure := problem.failure).cause != "image-build-failed":
                raise
            # The command is left out, since it names files that are gone by the time anyone reads it.
            said = failure.evidence[1:]
            cause = "download-failed" if _NETWORK_ERROR.search("\n".join(said)) else failure.cause
            raise error(cause, failure.summary, said) from problem


def _parse_pins(text: str) -> dict[str, str]:
    return {found[1]: found[0].strip() for found in re.finditer(r"^(\w[\w.-]*)(==| @ ).*", text, re.MULTILINE)}


def _get_pinned(package: str) -> str:
    """Return the major and minor version of a package in the base layer."""
    pin = next(pin for pin in layers.PythonLayer().pins if re.match(rf"{package}(_linux-\w+)?==", pin))
    return ".".join(pin.partition("==")[2].split(".")[:2])


def _move_scripts(staging: Path, python: Path, prefix: str) -> None:
    """Put the packages' commands on the image's path, and have them name the image's Python."""
    if not (scripts := staging / _FOLDER / "bin").is_dir():
        return
    for script in scripts.rename(staging / "bin").iterdir():
        if script.is_file() and (content := script.read_bytes()).startswith(b"#!"):
            # The script may be a hard link into uv's cache.
            script.unlink()
            script.write_bytes(content.replace(os.fsencode(python), f"{prefix}/bin/python".encode(), 1))
            script.chmod(0o755)
