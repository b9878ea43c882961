"""Writing OCI image layers and archives."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from harness.host.deadline import Deadline
from harness.model.objects import Json

_LAYER_FILE = "layer.tar"
_DIGEST_FILE = "layer.sha256"
_MEDIA_TYPE = "application/vnd.oci.image"


class LayerWriter:
    """Entries belong to root, are readable by all and have no date, whoever builds them and when."""

    def __init__(self, archive: tarfile.TarFile, deadline: Deadline) -> None:
        self._archive = archive
        self._deadline = deadline
        self._folders = {PurePosixPath()}

    def folder(self, name: str | PurePosixPath, mode: int = 0o755) -> None:
        if PurePosixPath(name) not in self._folders:
            self._folders.add(PurePosixPath(name))
            self._add(name, tarfile.DIRTYPE, mode)

    def link(self, name: str, target: str) -> None:
        self._add(name, tarfile.SYMTYPE, 0o777, target=target)

    def text(self, name: str, content: str) -> None:
        self._add(name, tarfile.REGTYPE, 0o644, io.BytesIO(content.encode()), len(content.encode()))

    def copy(self, source: Path, name: str) -> None:
        self._deadline.check("an image to be packed")
        if source.is_symlink():
            self.link(name, str(source.readlink()))
        elif source.is_dir():
            self.folder(name)
            for child in sorted(source.iterdir()):
                self.copy(child, f"{name}/{child.name}")
        else:
            status = source.stat()
            with source.open("rb") as content:
                self._add(name, tarfile.REGTYPE, 0o755 if status.st_mode & 0o100 else 0o644, content, status.st_size)

    def _add(
        self,
        name: str | PurePosixPath,
        kind: bytes,
        mode: int,
        content: IO[bytes] | None = None,
        size: int = 0,
        target: str = "",
    ) -> None:
        self.folder(PurePosixPath(name).parent)
        entry = tarfile.TarInfo(str(name))
        entry.type, entry.mode, entry.size, entry.linkname = kind, mode, size, target
        self._archive.addfile(entry, content)


@contextmanager
def write_layer(folder: Path, deadline: Deadline) -> Iterator[LayerWriter]:
    with tarfile.open(folder / _LAYER_FILE, "w") as archive:
        yield LayerWriter(archive, deadline)
    with (folder / _LAYER_FILE).open("rb") as layer:
        (folder / _DIGEST_FILE).write_text(hashlib.file_digest(layer, "sha256").hexdigest())


def write_archive(stream: IO[bytes], reference: str, layers: Sequence[Path], config: Json) -> None:
    """Streamed from the layers' folders, so that a large image is never on disk twice."""
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 20) as archive:

        def add(name: str, content: IO[bytes], size: int) -> None:
            entry = tarfile.TarInfo(name)
            entry.size = size
            archive.addfile(entry, content)

        def add_json(document: Json, *, name: str = "", kind: str = "") -> Json:
            data = json.dumps(document).encode()
            digest = hashlib.sha256(data).hexdigest()
            add(name or f"blobs/sha256/{digest}", io.BytesIO(data), len(data))
            return _descriptor(kind, digest, len(data))

        packed = []
        for folder in layers:
            digest, size = (folder / _DIGEST_FILE).read_text(), (folder / _LAYER_FILE).stat().st_size
            with (folder / _LAYER_FILE).open("rb") as content:
                add(f"blobs/sha256/{digest}", content, size)
            packed.append(_descriptor("layer.v1.tar", digest, size))

        image = {
            "architecture": "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64",
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in packed]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_MEDIA_TYPE}.manifest.v1+json",
            "config": add_json(image, kind="config.v1+json"),
            "layers": packed,
        }
        named = add_json(manifest, kind="manifest.v1+json")
        named["annotations"] = {"io.containerd.image.name": reference}
        add_json({"schemaVersion": 2, "manifests": [named]}, name="index.json")
        add_json({"imageLayoutVersion": "1.0.0"}, name="oci-layout")


def _descriptor(kind: str, digest: str, size: int) -> Json:
    return {"mediaType": f"{_MEDIA_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": size}
