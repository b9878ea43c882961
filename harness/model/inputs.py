"""A test's inputs say what it ran, by content, so that two runs can be told to be alike or not."""

import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.model.file_redaction import redact_file
from harness.model.objects import Json, list_container_statuses, list_containers

_DIGEST_CHARACTERS = 12


class Inputs(NamedTuple):
    # These are digests. They are empty for a build of an earlier release.
    spec: str
    settings: str
    # This has each image's digest by its name. It is empty if no container started from the image.
    images: Mapping[str, str]

    def to_text(self) -> str:
        images = (f"{name}={digest}" for name, digest in sorted(self.images.items()))
        return " ".join([f"spec={self.spec}", f"settings={self.settings}", *images])

    def has_same_images(self, other: "Inputs") -> bool:
        """Compare what both know, since a run that failed early may have started nothing."""
        if not (self.images.keys() <= other.images.keys() or other.images.keys() <= self.images.keys()):
            return False
        return all(other.images.get(name) in (digest, "", None) for name, digest in self.images.items() if digest)


@functools.lru_cache(maxsize=4096)
def parse_inputs(text: str) -> Inputs:
    pairs = [word.partition("=")[::2] for word in text.split()]
    own = dict(pairs[:2])
    return Inputs(own.get("spec", ""), own.get("settings", ""), dict(pairs[2:]))


def make_digest(content: object) -> str:
    """Return a digest with the secrets masked, so that it cannot confirm a guess at one."""
    # YAML allows keys that are not text, and those cannot be sorted with the others.
    text = json.dumps(json.loads(json.dumps(content, default=str)), sort_keys=True)
    return hashlib.sha256(redact_file("inputs.json", text.encode())).hexdigest()[:_DIGEST_CHARACTERS]


def find_image_digests(pods: Iterable[Json]) -> dict[str, str]:
    digests: dict[str, str] = {}
    for pod in pods:
        started = {status.get("name"): status.get("imageID", "") for status in list_container_statuses(pod)}
        for container in list_containers(pod.get("spec")):
            if name := container.get("image"):
                digest = started.get(container.get("name"), "").rpartition(":")[2][:_DIGEST_CHARACTERS]
                digests[name] = digests.get(name) or digest
    return digests
