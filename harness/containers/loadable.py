"""Describe an image that can be loaded into a cluster."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.host.deadline import Deadline

# Tags in this repository are digests of the content, so a cluster that has the tag has the image.
REPOSITORY = "localhost/tfjob-harness"

ArchiveWriter = Callable[[IO[bytes]], None]


@dataclass(frozen=True)
class Loadable:
    # This is the image's name in its archive.
    reference: str
    # This builds or fetches the image, and is not called if the cluster already has it.
    prepare: Callable[[Deadline], ArchiveWriter]
    # The cluster must know the image by these names too.
    aliases: tuple[str, ...] = ()
    # This is like `prepare`, but its archive leaves out the layers with these digests, which the cluster has.
    prepare_without: Callable[[Deadline, Collection[str]], ArchiveWriter] | None = None
    # This returns the folders of its first layers, as far as the harness's cache has those.
    build_layers: Callable[[Deadline], list[Path]] = lambda _: []

    @property
    def is_named_by_content(self) -> bool:
        return self.reference.startswith(f"{REPOSITORY}/")

    @property
    def title(self) -> str:
        if not self.is_named_by_content:
            return self.reference
        return self.aliases[0] if self.aliases else self.reference.removeprefix(f"{REPOSITORY}/").partition(":")[0]
