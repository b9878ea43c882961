"""Results in a folder."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from harness.host import files, locks
from harness.host.deadline import Deadline


class LocalStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    @property
    def url(self) -> str:
        return str(self._root)

    def read(self, name: str) -> bytes | None:
        return files.read(self._root / name)

    def write(self, name: str, data: bytes, metadata: Mapping[str, str] | None = None) -> None:
        """Files have no place for metadata, which only TestGrid reads."""
        files.replace(self._root / name, data)

    def create(self, name: str, data: bytes) -> bool:
        with self._exclusively(name):
            if (present := self.read(name)) is None:
                self.write(name, data)
            return present in (None, data)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        with self._exclusively(name):
            self.write(name, change(self.read(name)))

    def folders(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self._root / folder).glob("[!.]*") if path.is_dir())

    def files(self, folder: str) -> list[str]:
        # Names that start with a dot are drafts and bookkeeping.
        top = self._root / folder
        return sorted(path.relative_to(top).as_posix() for path in top.rglob("[!.]*") if path.is_file())

    @contextmanager
    def _exclusively(self, name: str) -> Iterator[None]:
        folder = (self._root / name).parent
        folder.mkdir(parents=True, exist_ok=True)
        with locks.locked(folder, Deadline(30)):
            yield
