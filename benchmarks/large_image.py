"""Compare the import of a large image into the embedded cluster with only unpacking its layer."""

import os
import shutil
import time
import uuid
from collections.abc import Collection
from functools import partial
from pathlib import Path

from benchmarks.measuring import compare, harness, timed
from harness.clusters import providers, registry
from harness.containers import oci
from harness.containers.loadable import ArchiveWriter, Loadable
from harness.host.deadline import Deadline

# These are like CUDA's libraries, which are few and large.
FILES, MEGABYTES_IN_EACH = 10, 100


def write_layer() -> None:
    """Write a layer that no cluster has seen."""
    Path("libraries").mkdir()
    for number in range(FILES):
        Path(f"libraries/{number}.so").write_bytes(os.urandom(10**6) * MEGABYTES_IN_EACH)
    with oci.write_layer(Path(), Deadline(600)) as layer:
        layer.copy(Path("libraries"), "libraries")
    shutil.rmtree("libraries")
    os.sync()


def unpack() -> float:
    write_layer()
    seconds = timed("tar", "xf", oci.LAYER_FILE).seconds
    shutil.rmtree("libraries")
    return seconds


def load(cluster: providers.LocalProvider, *, is_ours: bool) -> float:
    write_layer()
    name = f"localhost/large:{uuid.uuid4().hex}"

    def prepare(_deadline: Deadline, present: Collection[str] = ()) -> ArchiveWriter:
        return lambda stream: oci.write_archive(stream, name, [Path()], {}, present)

    image = Loadable(name, prepare, (), prepare, lambda _: [Path()]) if is_ours else Loadable(name, prepare)
    start = time.monotonic()
    cluster.load_image(image, Deadline(600))
    return time.monotonic() - start


def main() -> None:
    harness("cluster", "up")
    (entry,) = registry.list_entries()
    cluster = providers.get_local_provider(entry.handle)
    print(f"  The layer has {FILES * MEGABYTES_IN_EACH / 1000:g} GB")
    compare(
        {
            "baseline: tar": unpack,
            "an image that the harness has built": partial(load, cluster, is_ours=True),
            "an archive": partial(load, cluster, is_ours=False),
        }
    )
