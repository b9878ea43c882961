"""Fetching an image from a real registry on loopback."""

import os
from pathlib import Path

from harness.containers import oci, registries
from harness.containers.loadable import Loadable
from harness.host.deadline import Deadline
from tests.support import packaging


def test_an_image_says_its_size_before_it_is_fetched(tmp_path, monkeypatch):
    deadline, said = Deadline(600), []
    Path("noise").write_bytes(os.urandom(2_500_000))
    with oci.write_layer(tmp_path, deadline) as layer:
        layer.copy(Path("noise"), "noise")
    image = Loadable("a", lambda _: lambda stream: oci.write_archive(stream, "localhost/a:1", [tmp_path], {}))

    with packaging.loopback_registry(tmp_path) as address:
        registries.push(image, f"{address}/a:1", deadline, offline=True)
        monkeypatch.setattr(registries.log, "info", lambda text, *values: said.append((text % values).strip()))
        registries.announce(f"{address}/a:1", deadline, offline=True)
        registries.announce(f"{address}/absent:1", deadline, offline=True)

    assert said == [f"fetching {address}/a:1 (3 MB)", f"fetching {address}/absent:1"]
