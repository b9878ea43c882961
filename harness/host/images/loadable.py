"""An image as a cluster takes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from harness.host.deadline import Deadline

# Tags here are digests of the content, so a cluster that has one needs no second copy.
REPOSITORY = "localhost/tfjob-harness"

ArchiveWriter = Callable[[IO[bytes]], None]


@dataclass(frozen=True)
class Loadable:
    # The name in its archive.
    reference: str
    # Builds or fetches it. Not called if the cluster turns out to have it.
    prepare: Callable[[Deadline], ArchiveWriter]
    # Other names that it must answer to.
    aliases: tuple[str, ...] = ()

    @property
    def is_named_by_content(self) -> bool:
        return self.reference.startswith(f"{REPOSITORY}/")

    @property
    def title(self) -> str:
        if not self.is_named_by_content:
            return self.reference
        return self.aliases[0] if self.aliases else self.reference.removeprefix(f"{REPOSITORY}/").partition(":")[0]
