"""Load the images that users give as files: an archive from `docker save` or an OCI tool, or a bare program."""

import hashlib
import json
import tarfile
import tempfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import IO

from harness.containers import builtin, layers, oci, references
from harness.containers.loadable import REPOSITORY, ArchiveWriter, Loadable
from harness.host import cache
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import bad_input
from harness.model.objects import dig

_MAX_INDEX_BYTES = 1 << 20


def is_program(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x7fELF", b"#!"))


def from_archive(path: Path) -> Loadable:
    found = _read_names(path)
    if not found:
        remedy = "Tag the image and save it by that name: docker save NAME:TAG -o FILE"
        raise bad_input(f"the image in {path} has no name", remedy=remedy)

    def write(stream: IO[bytes]) -> None:
        # tarfile has already found out how it is compressed, if it is.
        with tarfile.open(path) as archive:
            archive.fileobj.seek(0)
            while chunk := archive.fileobj.read(1 << 20):
                stream.write(chunk)

    return Loadable(found[0], lambda _: write, tuple(found[1:]))


def _read_names(path: Path) -> list[str]:
    try:
        with tarfile.open(path) as archive:
            members = [member for member in archive if member.isfile()]
            listed = {PurePosixPath(member.name).as_posix(): archive.extractfile(member) for member in members}
            if index := listed.get("manifest.json"):
                tags = [tag for image in json.loads(index.read(_MAX_INDEX_BYTES)) for tag in image["RepoTags"] or []]
                return [references.normalise(tag) for tag in tags]
            if index := listed.get("index.json"):
                images = json.loads(index.read(_MAX_INDEX_BYTES))["manifests"]
                return [name for image in images if (name := _get_oci_name(dig(image, "annotations", default={})))]
            reason = "it has neither manifest.json nor index.json"
    except OSError as problem:
        reason = problem.strerror or str(problem)
    except (tarfile.TarError, EOFError, ValueError, KeyError, TypeError) as problem:
        log.debug("cannot read %s: %r", path, problem)
        reason = "it is not a whole image archive"
    raise bad_input(f"cannot load {path}: {reason}", remedy="Give a file made by `docker save`, or an OCI archive.")


def _get_oci_name(annotations: dict[str, str]) -> str | None:
    name = annotations.get("io.containerd.image.name") or annotations.get("org.opencontainers.image.ref.name")
    # Some tools put only a tag there.
    return name if name and name == references.normalise(name) else None


def from_program(program: Path, command: str | None) -> Loadable:
    """Make an image of the built-in base and this program, at the path by which the container's `command` calls it."""
    inside = PurePosixPath("/usr/local/bin", command or "operator")
    with program.open("rb") as file:
        key = cache.make_key(layers.PythonLayer().key, str(inside), hashlib.file_digest(file, "sha256").digest())
    reference = f"{REPOSITORY}/built-operator:{key}"

    def build_base(deadline: Deadline) -> list[Path]:
        return [layers.PythonLayer().build(deadline)]

    def prepare(deadline: Deadline, present: Collection[str] = ()) -> ArchiveWriter:
        base = build_base(deadline)

        def write(stream: IO[bytes]) -> None:
            with tempfile.TemporaryDirectory(dir=program.parent) as top:
                with oci.write_layer(Path(top), deadline) as layer:
                    program.chmod(0o755)
                    layer.copy(program.resolve(), layers.resolve_image_path(inside))
                config = builtin.CONFIG | {"Entrypoint": [str(inside)], "WorkingDir": "/"}
                oci.write_archive(stream, reference, [*base, Path(top)], config, present)

        return write

    return Loadable(reference, prepare, prepare_without=prepare, build_layers=build_base)
