"""Build the layers of the built-in images. Each is cached under a key that is made from its inputs."""

import math
import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from harness.containers import oci
from harness.host import cache, commands, dirs, packages, processes
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import error

# Raise this when the same inputs give different files.
_LAYER_FORMAT = "1"
_LARGE_DOWNLOAD_BYTES = 20 * 10**6
PREFIX = "/usr/local"
CONDA_PREFIX = "/opt/conda"
_UNUSED_AT_RUN_TIME = (
    "*-conda-linux-gnu compiler_compat conda-meta include share/doc share/info share/locale share/man "
    "share/terminfo lib/*.a lib/libtcl* lib/libtk* lib/tcl* lib/tk* lib/terminfo lib/python3.*/config-* "
    "lib/python3.*/idlelib lib/python3.*/ensurepip bin/*-ld*"
)


class Layer(ABC):
    # The name of its entry in the cache starts with this.
    name: str

    @property
    @abstractmethod
    def key(self) -> str:
        """The key changes whenever the layer's inputs do."""

    @abstractmethod
    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        """Write the layer into `target`."""

    def build(self, deadline: Deadline) -> Path:
        """Return the layer's folder in the cache."""
        return cache.ensure_entry(f"{self.name}-{self.key}", partial(self.fill, deadline=deadline), deadline)


@dataclass(frozen=True)
class CondaLayer(Layer):
    """This layer holds a Python of its own, with the packages of a lock file from conda-forge."""

    name = "conda"
    lock_file: str
    title: str

    @property
    def pins(self) -> list[str]:
        return packages.read_conda_pins(dirs.get_bundled("images", self.lock_file))

    @property
    def key(self) -> str:
        return cache.make_key(_LAYER_FORMAT, *self.pins)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        prefix = target / "prefix"
        packages.install_conda_packages(self.pins, prefix, downloads, deadline, title=self.title, runs_at=CONDA_PREFIX)
        _remove_matching(prefix, _UNUSED_AT_RUN_TIME)
        compile_bytecode(prefix, _find_site_packages(prefix).parent, prefix, deadline, runs_at=CONDA_PREFIX)
        with oci.write_layer(target, deadline) as layer:
            layer.copy(prefix, CONDA_PREFIX[1:])
        shutil.rmtree(prefix)

    def install_beside(self, pin: str, prefix: Path, downloads: Path, deadline: Deadline) -> None:
        """Install one more package into `prefix`, with whatever it needs that this layer lacks."""
        title = pin.split(maxsplit=1)[0]
        packages.install_conda_packages(
            [pin], prefix, downloads, deadline, title=title, runs_at=CONDA_PREFIX, provided=self.pins
        )
        _remove_matching(prefix, _UNUSED_AT_RUN_TIME)


@dataclass(frozen=True)
class PythonLayer(CondaLayer):
    """This layer holds Python, a shell and the C library, so that nothing in an image depends on the host."""

    name = "python"
    lock_file: str = "base/conda.lock"
    title: str = "Python for the images"

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        prefix = target / "prefix"
        packages.install_conda_packages(self.pins, prefix, downloads, deadline, title=self.title, runs_at=PREFIX)
        with oci.write_layer(target, deadline) as layer:
            for library in sorted(prefix.glob("*-conda-linux-gnu/sysroot/lib64/*.so*")):
                layer.copy(library, f"usr/lib64/{library.name}")
            _remove_matching(prefix, _UNUSED_AT_RUN_TIME)
            compile_bytecode(prefix, _find_site_packages(prefix).parent, prefix, deadline)
            layer.copy(prefix, PREFIX[1:])
            # Wheels expect these on the system's library path.
            for name in ("libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1", "libz.so.1"):
                layer.add_link(f"usr/lib64/{name}", f"{PREFIX}/lib/{name}")
            for name in ("lib", "lib64"):
                layer.add_link(name, "usr/lib64")
            for name in ("bin", "usr/bin"):
                layer.add_link(name, f"{PREFIX}/bin")
            if not (prefix / "bin/sh").exists():
                layer.add_link(f"{PREFIX[1:]}/bin/sh", "bash")
            layer.add_folder("tmp", 0o1777)
            layer.add_text("etc/passwd", "root:x:0:0::/tmp:/bin/sh\nnonroot:x:65532:65532::/tmp:/bin/sh\n")
            layer.add_text("etc/group", "root:x:0:\nnonroot:x:65532:\n")
            layer.add_text("etc/nsswitch.conf", "hosts: files dns\n")


@dataclass(frozen=True)
class PackagesLayer(Layer):
    """This layer holds the Python packages of a lock file under images/."""

    name = "packages"
    lock_file: str
    # This is said before the packages are fetched.
    notice: str = ""
    # They are not fetched unless the cache's disk has this much free, for them and for the cluster's copy.
    gigabytes: int = 0

    @property
    def pins(self) -> str:
        return dirs.get_bundled("images", self.lock_file).read_text()

    @property
    def key(self) -> str:
        return cache.make_key(PythonLayer().key, self.pins)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        if (free := shutil.disk_usage(target).free / 10**9) < self.gigabytes:
            needs = f"installing images/{self.lock_file} needs {self.gigabytes} GB"
            remedy = "Set TFJOB_HARNESS_CACHE_DIR to a folder on a larger disk, or do without CUDA with --gpus none."
            raise error("ci-host-exhausted", f"{needs}, and the disk of {target} has {free:.1f} GB free", remedy=remedy)
        log.info("     installing images/%s (first run only)%s", self.lock_file, self.notice)
        prefix = PythonLayer().build(deadline) / "prefix"
        inside = _find_site_packages(prefix).relative_to(prefix)
        staging = target / "staging"
        install = processes.make_python_command("uv", "pip", "install", "--color=never", "--no-deps")
        paths = "--python", prefix / "bin/python", "--cache-dir", downloads, "--target", staging / inside
        commands.run(
            [*install, *paths, "--requirements", dirs.get_bundled("images", self.lock_file)],
            deadline,
            doing=f"install the packages of images/{self.lock_file}",
            cause="download-failed",
            cwd=target,
            on_error_line=announce_download,
            fetches_packages=True,
        )
        # Scripts in bin/ name the interpreter on this host; use `python -m` instead.
        _remove_matching(staging / inside, "bin .lock tensorflow/include clang")
        compile_bytecode(prefix, staging / inside, staging, deadline)
        with oci.write_layer(target, deadline) as layer:
            layer.links_copies = True
            layer.copy(staging, PREFIX[1:])
        shutil.rmtree(staging)


@dataclass(frozen=True)
class ProgramsLayer(Layer):
    """This layer holds our own programs: a folder under images/, which appears in /opt."""

    name = "programs"
    folder: str

    @property
    def target(self) -> str:
        return f"opt/{Path(self.folder).name}"

    def files(self) -> dict[str, Path]:
        source = dirs.get_bundled("images", self.folder)
        return {f"{self.target}/{path.relative_to(source)}": path for path in sorted(source.rglob("*.py"))}

    @property
    def key(self) -> str:
        contents = [name.encode() + path.read_bytes() for name, path in self.files().items()]
        return cache.make_key(_LAYER_FORMAT, *contents)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        with oci.write_layer(target, deadline) as layer:
            for name, path in self.files().items():
                layer.copy(path, name)


@dataclass(frozen=True)
class ServerLayer(Layer):
    """This layer holds one program from conda-forge, which has it only for x86-64."""

    pin: str
    # This is the name of the program.
    name: str

    @property
    def key(self) -> str:
        return cache.make_key(_LAYER_FORMAT, self.pin, self.name)

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        prefix = target / "prefix"
        packages.install_conda_packages([self.pin], prefix, downloads, deadline, title=self.pin, runs_at=PREFIX)
        with oci.write_layer(target, deadline) as layer:
            layer.copy(prefix / "bin" / self.name, f"{PREFIX[1:]}/bin/{self.name}")
        shutil.rmtree(prefix)


@dataclass(frozen=True)
class CommandLayer(Layer):
    """This layer holds one script under images/, as a command."""

    name = "command"
    script: str

    @property
    def key(self) -> str:
        return cache.make_key(_LAYER_FORMAT, self.script, dirs.get_bundled("images", self.script).read_bytes())

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        source = dirs.get_bundled("images", self.script)
        with oci.write_layer(target, deadline) as layer:
            layer.add_text(f"{PREFIX[1:]}/bin/{source.name}", source.read_text(), 0o755)


@dataclass(frozen=True)
class FilesLayer(Layer):
    """This layer holds a folder under images/, whose files keep their paths below it. Scripts can be run."""

    name = "files"
    folder: str

    def _read(self) -> dict[str, str]:
        source = dirs.get_bundled("images", self.folder)
        return {str(path.relative_to(source)): path.read_text() for path in sorted(source.rglob("*")) if path.is_file()}

    @property
    def key(self) -> str:
        return cache.make_key(_LAYER_FORMAT, repr(self._read()))

    def fill(self, target: Path, downloads: Path, deadline: Deadline) -> None:
        with oci.write_layer(target, deadline) as layer:
            for name, text in self._read().items():
                layer.add_text(name, text, 0o755 if text.startswith("#!") else 0o644)


def announce_download(line: bytes) -> None:
    """Pass on what uv says as it begins to fetch a large package."""
    found = re.match(r"Downloading (\S+) \(([\d.]+)([MG])iB\)", line.decode(errors="replace"))
    if found and (size := float(found[2]) * 1024 ** (2 if found[3] == "M" else 3)) >= _LARGE_DOWNLOAD_BYTES:
        log.info("     fetching %s (%s)", found[1], format_size(size))


def format_size(size: float) -> str:
    return f"{size / 10**9:.1f} GB" if size >= 10**9 else f"{math.ceil(size / 10**6)} MB"


def _find_site_packages(prefix: Path) -> Path:
    return next(prefix.glob("lib/python3.*/site-packages")).resolve()


def _remove_matching(root: Path, patterns: str) -> None:
    for path in [path for pattern in patterns.split() for path in root.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def compile_bytecode(prefix: Path, folder: Path, root: Path, deadline: Deadline, runs_at: str = PREFIX) -> None:
    """Compile Python code now, since pods cannot keep bytecode. It is hash-based, as a layer's files have no dates."""
    source = folder.resolve()
    options = ["-qq", "-f", "-j0", "--invalidation-mode=unchecked-hash", "-x", "/test/|/tests/"]
    commands.run(
        [prefix / "bin/python", "-I", "-m", "compileall", *options, "-s", root.resolve(), "-p", runs_at, source],
        deadline,
        doing="compile an image's Python code",
        cause="image-load-failed",
    )


def resolve_image_path(path: PurePosixPath) -> str:
    """Return where a file goes in a later layer, so that its folders do not replace the base layer's links."""
    linked = re.sub(r"^/(usr/)?bin(?=/|$)", "/usr/local/bin", str(path))
    return re.sub(r"^/lib(64)?(?=/|$)", "/usr/lib64", linked)[1:]


def find_tensorflow_version(pins: str) -> str | None:
    found = re.search(r"^tensorflow(?:-cpu)?==(\S+)", pins, re.MULTILINE)
    return found[1] if found else None
