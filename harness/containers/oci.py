"""Write OCI image layers and archives."""

import filecmp
import hashlib
import io
import json
import platform
import tarfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from harness.host.deadline import Deadline
from harness.model.objects import Json

LAYER_FILE = "layer.tar"
_DIGEST_FILE = "layer.sha256"
_CHUNK_BYTES = 1 << 20
_MEDIA_TYPE = "application/vnd.oci.image"
MANIFEST_TYPE = f"{_MEDIA_TYPE}.manifest.v1+json"


class LayerWriter:
    """Entries belong to `owner`, are readable by all and have no date, whoever builds them and when."""

    def __init__(self, archive: tarfile.TarFile, deadline: Deadline) -> None:
        self._archive = archive
        self._deadline = deadline
        self._folders = {PurePosixPath()}
        # These are the large files so far, by size and mode, each with its name in the layer.
        self._large: defaultdict[tuple[int, int], list[tuple[Path, str]]] = defaultdict(list)
        self.owner = 0
        # A wheel cannot hold a link, so it repeats a library under each of its names.
        self.links_copies = False

    def add_folder(self, name: str, mode: int = 0o755) -> None:
        if PurePosixPath(name) not in self._folders:
            self._folders.add(PurePosixPath(name))
            self._add(name, tarfile.DIRTYPE, mode)

    def add_link(self, name: str, target: str) -> None:
        self._add(name, tarfile.SYMTYPE, 0o777, target=target)

    def add_text(self, name: str, content: str, mode: int = 0o644) -> None:
        self._add(name, tarfile.REGTYPE, mode, io.BytesIO(content.encode()), len(content.encode()))

    def copy(self, source: Path, name: str) -> None:
        self._deadline.check("an image to be packed")
        if source.is_symlink():
            self.add_link(name, str(source.readlink()))
        elif source.is_dir():
            self.add_folder(name)
            for child in sorted(source.iterdir()):
                self.copy(child, f"{name}/{child.name}")
        else:
            status = source.stat()
            mode = 0o755 if status.st_mode & 0o100 else 0o644
            if original := self._find_original(source, name, status.st_size, mode):
                self._add(name, tarfile.LNKTYPE, mode, target=original)
                return
            with source.open("rb") as content:
                self._add(name, tarfile.REGTYPE, mode, content, status.st_size)

    def _find_original(self, source: Path, name: str, size: int, mode: int) -> str | None:
        if not self.links_copies or size < _CHUNK_BYTES:
            return None
        alike = self._large[size, mode]
        original = next((known for path, known in alike if filecmp.cmp(path, source, shallow=False)), None)
        alike.append((source, name))
        return original

    def _add(
        self, name: str, entry_type: bytes, mode: int, content: IO[bytes] | None = None, size: int = 0, target: str = ""
    ) -> None:
        self.add_folder(str(PurePosixPath(name).parent))
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode, entry.size, entry.linkname = entry_type, mode, size, target
        entry.uid = entry.gid = self.owner
        self._archive.addfile(entry, content)


@contextmanager
def write_layer(folder: Path, deadline: Deadline) -> Iterator[LayerWriter]:
    with tarfile.TarFile(folder / LAYER_FILE, "w", copybufsize=_CHUNK_BYTES) as archive:
        yield LayerWriter(archive, deadline)
    with (folder / LAYER_FILE).open("rb") as layer:
        (folder / _DIGEST_FILE).write_text(hashlib.file_digest(layer, "sha256").hexdigest())


def read_digest(folder: Path) -> str:
    return (folder / _DIGEST_FILE).read_text()


class ArchiveBuilder:
    def __init__(self, archive: tarfile.TarFile, present: Collection[str]) -> None:
        self._archive = archive
        self._present = present

    def _add(self, name: str, content: IO[bytes], size: int) -> None:
        entry = tarfile.TarInfo(name)
        entry.size = size
        self._archive.addfile(entry, content)

    def add_file(self, path: Path, digest: str, media_type: str = "") -> Json:
        """Add a file as a blob, and return the blob's descriptor."""
        if f"sha256:{digest}" not in self._present:
            with path.open("rb") as content:
                self._add(f"blobs/sha256/{digest}", content, path.stat().st_size)
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": path.stat().st_size}

    def add_bytes(self, data: bytes, media_type: str) -> Json:
        digest = hashlib.sha256(data).hexdigest()
        self._add(f"blobs/sha256/{digest}", io.BytesIO(data), len(data))
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}

    def add_index(self, manifest: Json, references: Sequence[str]) -> None:
        named = [manifest | {"annotations": {"io.containerd.image.name": reference}} for reference in references]
        index = {"schemaVersion": 2, "manifests": named}
        for name, document in (("index.json", index), ("oci-layout", {"imageLayoutVersion": "1.0.0"})):
            data = json.dumps(document).encode()
            self._add(name, io.BytesIO(data), len(data))


@contextmanager
def open_archive(stream: IO[bytes], present: Collection[str] = ()) -> Iterator[ArchiveBuilder]:
    """Open an archive. It leaves out the files whose digests are `present` where it will be imported."""
    with tarfile.open(fileobj=stream, mode="w|", bufsize=_CHUNK_BYTES) as archive:
        # Otherwise tarfile would copy its whole buffer again for every 16 kB that it adds.
        archive.copybufsize = _CHUNK_BYTES  # type: ignore[attr-defined]
        yield ArchiveBuilder(archive, present)


def write_archive(
    stream: IO[bytes], reference: str, layers: Sequence[Path], config: Json, present: Collection[str] = ()
) -> None:
    """Stream an archive from the layers' folders, so that a large image is never on disk twice."""
    with open_archive(stream, present) as archive:
        packed = [
            archive.add_file(folder / LAYER_FILE, read_digest(folder), f"{_MEDIA_TYPE}.layer.v1.tar")
            for folder in layers
        ]
        image = {
            "architecture": "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64",
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in packed]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": archive.add_bytes(json.dumps(image).encode(), f"{_MEDIA_TYPE}.config.v1+json"),
            "layers": packed,
        }
        archive.add_index(archive.add_bytes(json.dumps(manifest).encode(), MANIFEST_TYPE), [reference])
