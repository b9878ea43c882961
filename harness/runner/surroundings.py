"""What a build hands to each test."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from harness.host.images.mapping import ImageMap
from harness.operators.installation import Installation
from harness.runner.placement import Placement


@dataclass(frozen=True)
class Surroundings:
    placement: Placement
    images: ImageMap
    installation: Installation
    required: Collection[str]
    may_disrupt: bool
    keep: bool
    # Takes a file's name and text.
    save: Callable[[str, str], None]
    # Told when a test replaces the operator's pods.
    remember_operator: Callable[[Installation], None]
