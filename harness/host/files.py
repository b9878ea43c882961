"""Writing files so that a reader, or a crash, sees the old content or the new and never a part."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def _draft(path: Path, data: bytes, mode: int) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def replace(path: Path, data: bytes, mode: int = 0o666) -> None:
    with _draft(path, data, mode) as draft:
        draft.replace(path)


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_end(path: Path, size: int = 64 * 1024) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - size))
            return file.read(size).decode(errors="backslashreplace")
    except FileNotFoundError:
        return ""
