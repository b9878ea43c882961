"""What pods of the embedded cluster can do to the host, to its memory and to its disk. One build tries most of it."""

import json
import os
import shlex
import tempfile
from pathlib import Path

import pytest

from harness.host import dirs
from tests.support import specs
from tests.support.program import COMMAND, harness, leftovers
from tests.support.results import Published
from tests.support.users import as_an_ordinary_user

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("host")]

ROOT_USER = {"runAsUser": 0}
FORKS = """
import mmap, os, subprocess, time
data = bytearray(b"x") * (60 << 20)
with open("/dev/shm/batch", "w+b") as file:
    file.truncate(50 << 20)
    batch = mmap.mmap(file.fileno(), 0)
with open("/tmp/cached", "wb") as file:
    for _ in range(3):
        file.write(data)
for _ in range(4):
    if not os.fork():
        break
for page in range(0, 50 << 20, 4096):
    batch[page] = 1
time.sleep(3)
"""
HOLDS = "import time; data = bytearray(b'x') * ({} << 20); time.sleep(600)"
IS_ON_DISK = "assert ' /v tmpfs ' not in open('/proc/mounts').read()"
FILL = "dd if=/dev/zero of=/v/f bs=1M count=40"


def make_test(name, command, volume=None, limits=None, manifests=(), **container):
    job = specs.job(name, command=command if isinstance(command, list) else ["sh", "-c", command], **container)
    pod = job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]
    if volume:
        pod["volumes"] = [{"name": "v", **volume}]
        pod["containers"][0]["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
    if limits:
        pod["containers"][0]["resources"] = {"limits": limits}
    return {"kind": "Test", "name": name, "job": job, "manifests": list(manifests)}


def host_path(path):
    return {"hostPath": {"path": str(path)}}


def make_claim(size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}


def make_folders(folder):
    for name in ("private", "other", "out", "in"):
        (folder / name).mkdir(0o700)
        (folder / name / "notes").write_text("mine")
    (folder / "private/notes").chmod(0o600)


def make_host_tests(folder):
    """Each of these passes only if the host is out of its reach."""
    unseen = [folder / "private", folder / "state", dirs.get_cache_dir(), "/etc/shadow", "/home", "/usr/local"]
    looks = " && ".join(f"test ! -e /v{path}" for path in unseen)
    writes = " && ".join(
        f"! touch /v/{path}/planted" for path in ("usr/bin", "var/lib/image-cache", "run/node/programs")
    )
    return [
        make_test(
            "clears-its-checkpoints",
            "! cat /v/notes && ! rm /v/notes && echo new > /v/from-pod",
            host_path(folder / "other"),
            securityContext=ROOT_USER,
        ),
        make_test("sees-the-node", f"{looks} && {writes}", host_path("/"), securityContext=ROOT_USER),
        make_test(
            "sees-process-1",
            f"{looks} && {writes}",
            host_path("/proc/1/root"),
            securityContext=ROOT_USER | {"privileged": True},
        ),
        make_test(
            "writes-a-mount", "echo more >> /v/notes && mkdir /v/run && echo x > /v/run/model", host_path("/out")
        ),
        make_test("reads-a-mount", "cat /v/notes && ! touch /v/new", host_path("/in")),
    ]


def check_folders(folder, owner):
    assert [path.name for path in (folder / "other").iterdir()] == ["notes"]
    assert (folder / "out/notes").read_text() == "minemore\n"
    assert (folder / "out/run/model").stat().st_uid == (folder / "out/run").stat().st_uid == owner
    for name in ("in", "out"):
        assert ((folder / name).stat().st_mode & 0o777, os.listxattr(folder / name)) == (0o700, [])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    make_folders(folder)
    return folder


@pytest.fixture(scope="module")
def build(folder):
    claim = {"persistentVolumeClaim": {"claimName": "data"}}
    in_memory = {"emptyDir": {"medium": "Memory"}}
    tests = [
        *make_host_tests(folder),
        make_test("fills-an-emptydir", f"{FILL}; sleep 600", {"emptyDir": {"sizeLimit": "10Mi"}}),
        make_test("fills-and-exits", FILL, {"emptyDir": {"sizeLimit": "39Mi"}}),
        make_test("fills-a-claim", FILL, claim, manifests=[make_claim("10Mi")]),
        make_test("fills-its-layer", FILL.replace("/v/", "/tmp/"), limits={"ephemeral-storage": "10Mi"}),
        make_test("fits", f'{FILL} && python -c "{IS_ON_DISK}"', {"emptyDir": {"sizeLimit": "41Mi"}}),
        make_test("holds-memory", ["python", "-c", HOLDS.format(200)], limits={"memory": "64Mi"}),
        make_test("fills-memory", f'{FILL}; python -c "{HOLDS.format(30)}"', in_memory, {"memory": "64Mi"}),
        make_test("forks", ["python", "-c", FORKS], limits={"memory": "150Mi"}),
    ]
    flags = f"--mount={folder}/in:/in", f"--mount={folder}/out:/out:rw", f"--results={folder}/results"
    harness("run", specs.write(folder / "t.yaml", *tests), *flags, TFJOB_HARNESS_STATE_DIR=str(folder / "state"))
    return Published.only_in(folder / "results")


def test_only_the_pods_that_exceed_a_limit_fail_and_each_is_named(build):
    full = dict.fromkeys(("fills-an-emptydir", "fills-and-exits", "fills-a-claim", "fills-its-layer"), "volume-full")
    assert build.causes == full | {"holds-memory": "oom-killed", "fills-memory": "oom-killed"}
    assert not build.skipped
    assert 'the claim "data"' in build.failures["fills-a-claim"].text
    assert "exited with code 137: OOMKilled" in build.failures["holds-memory"].text


def test_the_peak_of_memory_counts_what_workers_share_once(build):
    peaks = json.loads((build.artifacts / "tests/forks/record.json").read_text())["peaks"]
    assert [110 <= size <= 150 for size in peaks["peak_memory_mib"].values()] == [True]


def test_the_host_keeps_its_files_and_gets_what_pods_wrote_to_a_mount(build, folder):
    check_folders(folder, os.geteuid())
    assert leftovers(folder) == []


def test_a_folder_that_holds_the_cache_cannot_be_writable():
    done = harness("cluster", "up", "--mount=.:/data:rw", TFJOB_HARNESS_CACHE_DIR=str(Path("cache").absolute()))
    assert (done.returncode, "pods may not write to" in done.stderr) == (2, True)


@pytest.mark.extended
def test_pods_cannot_reach_the_home_of_an_ordinary_user_and_their_files_go_with_the_cluster():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        home = Path(scratch)
        make_folders(home)
        command = as_an_ordinary_user(home)
        for path in home.rglob("*"):
            os.chown(path, home.stat().st_uid, home.stat().st_gid)
        specs.write(home / "t.yaml", *make_host_tests(home))
        cli = shlex.join(COMMAND)
        script = f"""
            cd {home} && {cli} run t.yaml --mount in:/in --mount out:/out:rw &&
            test -z "$(find cache -path '*.disks/*')" && {cli} cache clean
        """
        folders = {"TFJOB_HARNESS_STATE_DIR": f"{home}/state", "TFJOB_HARNESS_CACHE_DIR": f"{home}/cache"}

        assert harness(script, command=command, HOME=scratch, **folders).returncode == 0

        check_folders(home, home.stat().st_uid)
