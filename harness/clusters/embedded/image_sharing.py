"""Give nodes an image from the cache, by linking its unpacked layers into their containerd roots."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import IO

from harness.clusters.embedded import snapshots
from harness.clusters.embedded.nodes import FIRST, IMAGE_CACHE, Inside
from harness.clusters.embedded.runtime import Runtime
from harness.containers import oci
from harness.containers.loadable import Loadable
from harness.host.threads import run_parallel
from harness.model.failures import error
from harness.model.objects import Json, dig

_BLOBS = f"{IMAGE_CACHE}/io.containerd.content.v1.content/blobs"


def share(image: Loadable, source: Runtime, nodes: Sequence[Runtime]) -> None:
    """Put an image that the cache has on some nodes. This takes no time or space for its size."""
    inside = source.inside
    names = [image.reference, *image.aliases]
    media_type, digest = source.find_target(image.reference)
    target = {"mediaType": media_type, "digest": digest, "size": len(_read_blob(inside, digest) or b"")}
    documents = list(_list_documents(inside, digest))
    configs = [config for config in map(json.loads, documents) if dig(config, "rootfs", "diff_ids")]
    config = max(configs, key=lambda each: (each.get("os"), each.get("architecture")) == ("linux", "amd64"))
    chain_ids = list(snapshots.compute_chain_ids(config["rootfs"]["diff_ids"]))
    folders = snapshots.hold_layers(source, chain_ids[-1])
    if len(folders) != len(chain_ids):
        raise error("image-load-failed", f"containerd has {len(folders)} of the layers of {image.title} unpacked")

    def write_without_layers(stream: IO[bytes]) -> None:
        with oci.open_archive(stream) as archive:
            for document in documents:
                archive.add_bytes(document, "")
            archive.add_index(target, names)

    def give_to(runtime: Runtime) -> None:
        _link_layers(runtime, dict(zip(chain_ids, folders, strict=True)))
        runtime.run(f"share {image.title}", "images", "import", "--no-unpack", "-", feed=write_without_layers)

    run_parallel(partial(give_to, runtime) for runtime in nodes)


def _read_blob(inside: Inside, digest: str) -> bytes | None:
    path = inside.get_path(f"{_BLOBS}/{digest.replace(':', '/')}")
    return path.read_bytes() if path.exists() else None


def _list_documents(inside: Inside, digest: str) -> Iterator[bytes]:
    """Yield an image's index, manifests and configurations. Those of other platforms may never have been fetched."""
    if (data := _read_blob(inside, digest)) is None:
        return
    yield data
    document: Json = json.loads(data)
    if "rootfs" not in document:
        for child in [*document.get("manifests", []), document.get("config", {})]:
            if "digest" in child:
                yield from _list_documents(inside, child["digest"])


def _link_layers(runtime: Runtime, folders: dict[str, str]) -> None:
    present, chain_ids = runtime.list_snapshots(), list(folders)
    for number, (chain_id, folder) in enumerate(folders.items()):
        if chain_id not in present:
            draft = f"draft-{chain_id}"
            own_folder = snapshots.start_layer(runtime, draft, chain_ids[:number])
            runtime.run("add a layer", "snapshots", "commit", chain_id, draft)
            runtime.inside.send(FIRST, link={own_folder: folder})
