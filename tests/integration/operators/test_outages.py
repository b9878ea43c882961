"""One bad answer from a registry, or from the server of some manifests, does not fail a build."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from harness.containers import registries
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from harness.operators import manifests, sources
from tests.support.fake_api import FakeApi, in_turn
from tests.support.http import HANG_UP

CONFIG = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}).encode()
BUSY = 503, b"try later"


def render(address, **options):
    return [obj["kind"] for obj in manifests.render(address, "default", (), Deadline(600), **options)]


@pytest.mark.parametrize("trouble", [BUSY, (429, b""), HANG_UP, (200, iter([CONFIG[:9]]), {"Content-Length": 99})])
def test_a_file_of_manifests_is_tried_again_and_then_kept_for_the_build(trouble, tmp_path):
    with FakeApi(in_turn(trouble, (200, CONFIG))) as server:
        for _ in range(3):
            assert render(f"{server.url}/all.yaml", keep_in=tmp_path / "work") == ["ConfigMap"]
    assert len(server.requests) == 2


@pytest.mark.parametrize(("code", "tries"), [(404, 1), (503, 4)])
def test_a_lasting_refusal_is_reported_with_its_status(code, tries, virtual_clock):
    with FakeApi(in_turn((code, b""))) as server, pytest.raises(HarnessError, match=f"HTTP status {code}"):
        render(f"{server.url}/all.yaml")
    assert len(server.requests) == tries


def test_a_kustomizations_remote_resource_is_tried_again():
    with FakeApi(in_turn((429, b""), (200, CONFIG))) as server:
        Path("kustomization.yaml").write_text(json.dumps({"resources": [f"{server.url}/all.yaml"]}))
        assert render(str(Path.cwd())) == ["ConfigMap"]


def test_git_is_tried_again():
    subprocess.run(["git", "init", "--quiet"], check=True)
    listing = 200, b"1" * 40 + b"\trefs/heads/main\n"
    with FakeApi(in_turn(BUSY, listing, (404, b""))) as server:
        assert "refs/heads/main" in sources.run_git(Path(), "list", Deadline(60), "ls-remote", server.url)


def test_an_image_is_looked_up_after_one_503():
    kind = "application/vnd.oci.image.manifest.v1+json"
    manifest = in_turn(BUSY, (200, {"schemaVersion": 2, "mediaType": kind, "layers": []}, {"Content-Type": kind}))
    with FakeApi(lambda request: manifest(request) if "/manifests/" in request.path else (200, {})) as server:
        reference = f"{server.url.removeprefix('http://')}/a:1"
        assert reference in registries.look_up(reference, Deadline(600), offline=True).aliases


def test_a_login_in_a_files_address_is_sent_to_that_server_alone():
    with FakeApi(in_turn((200, CONFIG))) as storage:
        moved = 302, b"", {"Location": f"{storage.url}/all.yaml"}
        with FakeApi(in_turn(moved)) as server:
            assert render(f"{server.url.replace('//', '//me:s3cr3t%2Fpass@')}/all.yaml") == ["ConfigMap"]
    sent = [each.requests[0].headers.get("Authorization") for each in (server, storage)]
    assert sent == [f"Basic {base64.b64encode(b'me:s3cr3t/pass').decode()}", None]


def test_a_broken_file_is_named_without_its_signature():
    with FakeApi(in_turn((200, b"a: b: c"))) as server, pytest.raises(HarnessError, match=r"all\.yaml:1: ") as raised:
        render(f"{server.url}/all.yaml?sig=abc/s3cr3t")
    assert "s3cr3t" not in raised.value.failure.describe()
