"""Fetching with the real rattler from a mirror on loopback, which asks for a login."""

import base64
import hashlib
import io
import json
import tarfile

import pytest

from harness.config import settings
from harness.host import network, packages
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from harness.tools import doctor
from tests.support.fake_api import FakeApi, in_turn

VARIABLE = "TFJOB_HARNESS_CONDA_MIRROR"
PASSWORD, TOKEN = "s3cr3t/pass-77", "tk-1234-abcd"
RECORD = {"name": "tfjob-greeter", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
FILE = "tfjob-greeter-1-0.tar.bz2"


def pack(greeting):
    listed = {"paths_version": 1, "paths": [{"_path": "greeting", "path_type": "hardlink"}]}
    members = {"info/index.json": json.dumps(RECORD), "info/paths.json": json.dumps(listed), "greeting": greeting}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def fetch(tmp_path, monkeypatch, served="hello", password=PASSWORD):
    def answer(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(f'me:{PASSWORD}'.encode()).decode()}":
            return 401, b""
        index = {FILE: RECORD | {"sha256": hashlib.sha256(pack("hello")).hexdigest()}}
        if request.path.endswith("/repodata.json"):
            return 200, {"packages": index if "/noarch/" in request.path else {}}
        return (200, pack(served)) if request.path == f"/t/{TOKEN}/forge/noarch/{FILE}" else (404, b"")

    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(network, "_is_offline", False)
    with FakeApi(answer) as mirror:
        login = f"//me:{password.replace('/', '%2F')}@"
        monkeypatch.setenv(VARIABLE, f"{mirror.url.replace('//', login)}/t/{TOKEN}/forge")
        settings.load({"offline": True})
        return packages.fetch_conda_prefix("greeter", ["tfjob-greeter==1"], Deadline(120))


def test_packages_come_from_the_mirror_also_offline_and_its_login_is_not_stored(tmp_path, monkeypatch):
    assert (fetch(tmp_path, monkeypatch) / "greeting").read_text() == "hello"
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert (b"s3cr3t" in stored, TOKEN.encode() in stored) == (False, False)


@pytest.mark.parametrize(("wrong", "said"), [({"served": "other"}, "hash"), ({"password": "s3cr3t-of-old"}, "401")])
def test_a_changed_package_and_a_wrong_login_are_refused_with_no_secret_shown(wrong, said, tmp_path, monkeypatch):
    with pytest.raises(HarnessError, match="download-failed") as raised:
        fetch(tmp_path, monkeypatch, **wrong)
    text = raised.value.failure.describe()
    assert (said in text, VARIABLE in text, "s3cr3t" in text, TOKEN in text) == (True, True, False, False), text


def test_what_is_not_an_address_is_refused_unquoted(monkeypatch, tmp_path):
    monkeypatch.setenv(VARIABLE, "me:s3cr3t@mirror")
    with pytest.raises(HarnessError, match="not the address of a conda channel") as raised:
        packages.install_conda_packages([], tmp_path, tmp_path, Deadline(60), title="a", runs_at="/")
    assert "s3cr3t" not in raised.value.failure.describe()


@pytest.mark.parametrize("code", [200, 401, 404])
def test_doctor_asks_the_mirror_for_its_index(code, monkeypatch):
    monkeypatch.setattr(doctor, "LOCAL_PROVIDERS", ())
    with FakeApi(in_turn((code, b""))) as mirror:
        monkeypatch.setenv(VARIABLE, f"{mirror.url.replace('//', '//me:s3cr3t@')}/forge")
        found = doctor.check_host(Deadline(120))["conda mirror"]
    assert (found.is_fine, f"status {code}" in found.text, "s3cr3t" in found.text) == (code == 200, code != 200, False)
    assert [(each.path, "Authorization" in each.headers) for each in mirror.requests] == [
        ("/forge/noarch/repodata.json", True)
    ]


def test_doctor_does_not_ask_a_mirror_on_another_host_while_offline(monkeypatch):
    monkeypatch.setattr(doctor, "LOCAL_PROVIDERS", ())
    monkeypatch.setattr(network, "is_loopback", lambda _: False)
    monkeypatch.setenv("TFJOB_HARNESS_OFFLINE", "true")
    with FakeApi(in_turn((404, b""))) as mirror:
        monkeypatch.setenv(VARIABLE, mirror.url)
        found = doctor.check_host(Deadline(120))["conda mirror"]
    assert (found.is_fine, "not checked" in found.text, mirror.requests) == (True, True, [])
