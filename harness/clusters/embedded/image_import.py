"""Put an image into the image cache's containerd."""

import os
import uuid
from pathlib import Path

from harness.clusters.embedded import snapshots
from harness.clusters.embedded.inside.init import ROOT
from harness.clusters.embedded.nodes import FIRST, Inside
from harness.clusters.embedded.runtime import SHARED_SNAPSHOT, Runtime
from harness.containers import oci, references
from harness.containers.loadable import Loadable
from harness.host import cache
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import HarnessError, error

_OUTDATED = "localhost/outdated"
# containerd hashes a layer three times and writes it twice. Above this size, tar is worth its extra requests.
_LARGE_LAYER_BYTES = 50 * 10**6
_CHUNK_BYTES = 1 << 24
_TAR = "tar"
# The pipe is removed only if tar succeeds.
_UNPACK = 'tar --extract --numeric-owner --warning=no-timestamp --file - --directory "$1" < "$0" && rm "$0"'


def load(writer: Runtime, image: Loadable) -> None:
    if writer.name_if_present(image):
        return
    repository = references.get_repository(image.reference)
    earlier = [name for name in writer.list_names("images") if references.get_repository(name) == repository]
    _import(writer, image)
    if image.is_named_by_content and earlier:
        # The nodes may be using their layers, so they last under other names until the next cluster starts.
        for name in earlier:
            writer.run("set an image aside", "images", "tag", "--force", name, f"{_OUTDATED}:{cache.make_key(name)}")
        writer.run("remove outdated images", "images", "delete", *earlier)


def _import(writer: Runtime, image: Loadable) -> None:
    """Send only the layers that containerd lacks, so that an edit to a script does not cost a gigabyte."""
    deadline = writer.inside.deadline
    command = f"import {image.title}", "images", "import", "-"
    layers = image.build_layers(deadline)
    write_all = image.prepare(deadline)
    log.info("     importing %s", image.title)
    if image.prepare_without:
        try:
            present = [*_unpack_large_layers(writer, layers), *writer.list_names("content")]
            writer.run(*command, feed=image.prepare_without(deadline, present))
            return
        except HarnessError as problem:
            if problem.failure.cause != "image-load-failed":
                raise
            # A layer that was listed may have been collected as garbage since, or the host may lack GNU tar.
            log.debug("importing all of %s, because %s", image.title, problem.failure.describe())
    writer.run(*command, feed=write_all)


def _unpack_large_layers(writer: Runtime, layers: list[Path]) -> list[str]:
    """Make the snapshots up to the last large layer, and return the digests of the layers that need no import."""
    sizes = [(folder / oci.LAYER_FILE).stat().st_size for folder in layers]
    count = max((number for number, size in enumerate(sizes, 1) if size >= _LARGE_LAYER_BYTES), default=0)
    digests = [f"sha256:{oci.read_digest(folder)}" for folder in layers[:count]]
    chain_ids = list(snapshots.compute_chain_ids(digests))
    present = writer.list_snapshots()
    for number, chain_id in enumerate(chain_ids):
        if chain_id not in present:
            # If this is interrupted, the next cluster removes a snapshot of such a name.
            draft = f"{SHARED_SNAPSHOT}{uuid.uuid4().hex}"
            _run_tar(writer.inside, layers[number], snapshots.start_layer(writer, draft, chain_ids[:number]))
            writer.run("add a layer", "snapshots", "commit", chain_id, draft)
            # ctr would keep it for ever. From the next cluster on, only its image does.
            snapshots.hold_layers(writer, chain_id)
            writer.run("add a layer", "snapshots", "label", chain_id, "containerd.io/gc.root=")
    return digests


def _run_tar(inside: Inside, layer: Path, folder: str) -> None:
    pipe = f"{ROOT}/layer-{uuid.uuid4().hex}"
    inside.send(FIRST, run={"command": ["mkfifo", pipe]})
    inside.send(FIRST, start={_TAR: ["/bin/sh", "-c", _UNPACK, pipe, folder]}, optional=[_TAR])
    try:
        _copy_to_pipe(layer / oci.LAYER_FILE, inside.get_path(pipe), inside.deadline)
    except BrokenPipeError:
        log.debug("tar did not read all of %s", layer)
    inside.deadline.wait_for("a layer to be unpacked", lambda: _TAR not in inside.send(FIRST)["running"])
    if inside.get_path(pipe).exists():
        raise error("image-load-failed", "tar could not unpack a layer")


def _copy_to_pipe(source: Path, pipe: Path, deadline: Deadline) -> None:
    with source.open("rb") as content, pipe.open("wb") as target:
        while os.sendfile(target.fileno(), content.fileno(), None, _CHUNK_BYTES):
            deadline.check("a layer to be unpacked")
