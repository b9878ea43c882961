"""Fetching images on this host, with its network and its logins, for nodes that have neither."""

import hashlib
import json
from pathlib import Path
from typing import IO

from harness.host import cache, commands, tools
from harness.host.deadline import Deadline
from harness.host.images import names, oci
from harness.host.images.loadable import REPOSITORY, ArchiveWriter, Loadable
from harness.host.terminal import log
from harness.model.failures import error

# A registry that says nothing for this long is taken to be unreachable.
_LOOK_UP_SECONDS = 30


def look_up(reference: str, deadline: Deadline, *, offline: bool) -> Loadable:
    """Asks every time what the tag means now. Only the content is cached."""
    reference = names.in_full(reference)
    is_local = names.is_on_loopback(reference)
    if offline and not is_local:
        remedy = "Give the image with --load-image, or run without --offline."
        raise error("image-pull-failed", f"--offline forbids fetching {reference}", remedy=remedy)
    skopeo: list[str | Path] = [tools.find("skopeo", deadline), "--insecure-policy", "--override-os=linux"]
    # As with Docker, a registry on loopback may speak plain HTTP.
    verify = f"tls-verify={str(not is_local).lower()}"

    def run(deadline: Deadline, *words: str) -> str:
        return commands.run([*skopeo, *words], deadline, doing=f"fetch {reference}", cause="image-pull-failed")

    manifest = run(deadline.at_most(_LOOK_UP_SECONDS), "inspect", "--raw", f"--{verify}", f"docker://{reference}")
    digest = hashlib.sha256(manifest.encode()).hexdigest()
    pinned = f"{names.repository(reference)}@sha256:{digest}"
    own_name = f"{REPOSITORY}/fetched-{cache.key(reference)}:{digest[:16]}"
    aliases = tuple(dict.fromkeys([reference, pinned]))

    def prepare(deadline: Deadline) -> ArchiveWriter:
        def download(target: Path, _downloads: Path) -> None:
            log.info("     fetching %s", reference)
            options = "--quiet", "--preserve-digests", "--retry-times=2", f"--src-{verify}"
            run(deadline, "copy", *options, f"docker://{pinned}", f"dir:{target}")

        folder = cache.entry(f"image-{digest[:32]}", download, deadline)
        return lambda stream: _write(stream, folder, [own_name, *aliases])

    return Loadable(own_name, prepare, aliases)


def _write(stream: IO[bytes], folder: Path, references: list[str]) -> None:
    """skopeo's `dir:` layout is manifest.json beside blobs that are named by their digests."""
    raw = (folder / "manifest.json").read_bytes()
    manifest = json.loads(raw)
    with oci.open_archive(stream) as archive:
        for digest in {blob["digest"].removeprefix("sha256:") for blob in (manifest["config"], *manifest["layers"])}:
            archive.add_file(folder / digest, digest)
        archive.name(archive.add_bytes(raw, manifest.get("mediaType", oci.MANIFEST_TYPE)), references)
