import os
import tarfile
from pathlib import Path

from harness.containers import oci
from harness.host.deadline import Deadline


def test_a_large_file_that_a_layer_repeats_is_stored_once_and_unpacks_whole(tmp_path):
    library, other = os.urandom(2 << 20), os.urandom(2 << 20)
    contents = {"lib.so": library, "lib.so.1": library, "other.so": other, "program": library}
    Path("wheel").mkdir()
    for name, content in contents.items():
        Path("wheel", name).write_bytes(content)
    Path("wheel/program").chmod(0o755)

    with oci.write_layer(tmp_path, Deadline(60)) as layer:
        layer.links_copies = True
        layer.copy(Path("wheel"), "usr/lib")

    with tarfile.open(tmp_path / oci.LAYER_FILE) as archive:
        assert {each.name: each.linkname for each in archive if each.islnk()} == {"usr/lib/lib.so.1": "usr/lib/lib.so"}
        assert {name: archive.extractfile(f"usr/lib/{name}").read() for name in contents} == contents
