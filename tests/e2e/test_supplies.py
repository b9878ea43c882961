"""Folders, variables and stand-ins, on a real cluster."""

import os
import shlex
import tempfile
from pathlib import Path

import pytest

from harness.clusters import registry
from harness.clusters.embedded import disks
from harness.kube import paths
from harness.model.labels import STAND_IN_ANNOTATION
from harness.model.objects import dig
from tests.support import specs
from tests.support.program import COMMAND, harness
from tests.support.results import Published
from tests.support.users import as_an_ordinary_user

READ_AND_WRITE = """
import os, pathlib
P = pathlib.Path
assert P("/data/deep/train.txt").read_text() == "private"
assert not os.access("/data", os.W_OK) and not os.access("/data/deep/train.txt", os.W_OK)
P("/out/model").write_text(os.environ["LOGIN"][::-1])
print(os.environ["LOGIN"])
assert os.environ["OUT"] == "/out/#(HOME)##".replace("#", chr(36))
hub = P(os.environ["HF_HUB_CACHE"])
assert (hub / "models--a--b/snapshots/1/config.json").read_text() == "{}"
(hub / ".locks/models--a--b").mkdir(parents=True)
assert not list(hub.rglob("token"))
"""
MEET = """
import json, os, pathlib, time
index = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
for folder in map(pathlib.Path, ("/claim", "/brought", "/csi", "/nfs", "/host", "/part")):
    (folder / str(index)).touch()
    while not (folder / str(1 - index)).exists():
        time.sleep(0.1)
open("/scratch/file", "w")
assert os.environ["KEY"] == open("/one.yaml").read() == open("/projected/b").read() == "dummy"
"""


def find_stand_in_folders(kube, cluster, namespace):
    """Return the host's folder of each stand-in claim that a pod has used, by the name that the job gave it."""
    disk = registry.get_folder(cluster) / disks.LINK
    found = {}
    for claim in kube.items(paths.core("persistentvolumeclaims", namespace)):
        name, bound = dig(claim, "metadata", "annotations", STAND_IN_ANNOTATION), dig(claim, "spec", "volumeName")
        if name and bound:
            volume = kube.request("GET", f"/api/v1/persistentvolumes/{bound}")
            found[name] = disk / volume["spec"]["hostPath"]["path"].lstrip("/")
    return found


def make_job(script, sources, *, pod=None, mounts=(), **container):
    own = [{"name": name, "mountPath": f"/{name}"} for name in sources if all(m["name"] != name for m in mounts)]
    job = specs.job(script=script, volumeMounts=[*own, *mounts], **container)
    spec = job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]
    spec.update(pod or {}, volumes=[{"name": name, **source} for name, source in sources.items()])
    return job


def claim(name):
    return {"persistentVolumeClaim": {"claimName": name}}


def make_private_project(home):
    """Write a job and its private folders, and return the arguments that run it."""
    repository = "hub/models--a--b"
    written = {"data/deep/train.txt": "private", "out/old": "", f"{repository}/blobs/1": "{}", "hub/token": "hf_mine"}
    for name, text in written.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    (home / repository / "snapshots/1").mkdir(parents=True)
    for path in list_entries(home):
        path.chmod(0o700 if path.is_dir() else 0o600)
    (home / repository / "snapshots/1/config.json").symlink_to("../../blobs/1")
    variables = [{"name": "LOGIN", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "a"}}}]
    job = make_job(
        READ_AND_WRITE, {"data": claim("datasets"), "out": {"nfs": {"server": "a", "path": "/"}}}, env=variables
    )
    specs.write(home / "job.yaml", job)
    folders = "--claim", "datasets=data", "--claim", "out=out:rw", "--hf-cache"
    return ["run", "job.yaml", *folders, "--env", "LOGIN=open-sesame-7", "--env", "OUT=/out/$(HOME)$$"]


def list_entries(home):
    return [path for name in ("data", "out", "hub") for path in (home / name, *(home / name).rglob("*"))]


def describe(paths):
    return [
        (path.lstat().st_mode, path.lstat().st_uid, path.lstat().st_mtime * path.is_file(), os.listxattr(path))
        for path in paths
    ]


@pytest.mark.parametrize(
    "is_ordinary", [pytest.param(False, marks=pytest.mark.extended), pytest.param(True, marks=pytest.mark.slow)]
)
def test_private_folders_are_shown_and_left_as_they_were_and_a_secret_is_stored_nowhere(is_ordinary):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        home = Path(scratch)
        line = f"cd {home} && {shlex.join([*COMMAND, *make_private_project(home)])}"
        command, variables = ["sh", "-c"], {"HF_HUB_CACHE": f"{home}/hub"}
        if is_ordinary:
            command = as_an_ordinary_user(home)
            variables |= {f"TFJOB_HARNESS_{name.upper()}_DIR": f"{home}/{name}" for name in ("state", "cache")}
            variables["HOME"] = scratch
        for path in (entries := list_entries(home)):
            os.lchown(path, home.stat().st_uid, home.stat().st_gid)
        before = describe(entries)

        done = harness(line, command=command, **variables)

        assert done.returncode == 0
        assert describe(entries) == before
        assert (home / "out/model").read_text() == "7-emases-nepo"
        assert (home / "out/model").stat().st_uid == home.stat().st_uid
        stored = [path.read_text(errors="replace") for path in (home / "results").rglob("*") if path.is_file()]
        assert "open-sesame" not in "".join([done.stdout, done.stderr, *stored])


@pytest.mark.extended
def test_a_fitted_jobs_pods_share_every_stand_in_and_the_host_can_find_them(shared):
    sources = {
        "claim": claim("absent"),
        "part": claim("parts"),
        "brought": claim("huge"),
        "csi": {"csi": {"driver": "gcsfuse.csi.storage.gke.io", "volumeAttributes": {"bucketName": "b"}}},
        "nfs": {"nfs": {"server": "files.invalid", "path": "/export"}},
        "host": {"hostPath": {"path": "/mnt/fsx", "type": "Directory"}},
        "device": {"hostPath": {"path": "/dev/infiniband", "type": "Directory"}},
        "scratch": {"ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": "nvme"}}}},
        "config": {"configMap": {"name": "config"}},
        "projected": {"projected": {"sources": [{"secret": {"name": "keys", "items": [{"key": "b", "path": "b"}]}}]}},
    }
    job = make_job(
        MEET,
        sources,
        replicas=2,
        pod={"serviceAccountName": "trainer", "imagePullSecrets": [{"name": "pull"}]},
        mounts=[
            {"name": "config", "mountPath": "/one.yaml", "subPath": "one.yaml"},
            {"name": "part", "mountPath": "/part", "subPath": "runs/1"},
        ],
        env=[{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "a"}}}],
        envFrom=[{"configMapRef": {"name": "more"}}],
    )
    wanted = {
        "storageClassName": "lustre",
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "10Ti"}},
    }
    brought = [
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "huge"}, "spec": wanted},
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "site"}, "spec": {}},
        {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "metadata": {"name": "keys"}},
    ]

    done = harness("run", specs.write("job.yaml", job, *brought), "--fit", "--keep", "--timeout", 120)

    Published.only_in().assert_green()
    assert 'made the Secret keys, with "dummy" for a, b' in done.stdout + done.stderr
    (namespace,) = {each["metadata"]["namespace"] for each in shared.kube.items("/api/v1/persistentvolumeclaims")}
    folders = find_stand_in_folders(shared.kube, shared.name, namespace)
    found = {name: len(list(folder.rglob("[01]"))) for name, folder in folders.items()}
    shared.kube.delete(f"/api/v1/namespaces/{namespace}")
    assert found == dict.fromkeys(("absent", "huge", "csi", "nfs", "host"), 2) | {"parts": 3}


@pytest.mark.slow
@pytest.mark.usefixtures("_clusters_go_down")
def test_a_kept_cluster_shows_a_claim_as_it_is_now():
    Path("data").mkdir(0o700)
    job = make_job("import os; os.path.exists('/data/b'); print(open('/data/a').read())", {"data": claim("data")})
    specs.write("job.yaml", job)
    for text in ("first", "second"):
        Path("data/new").write_text(text)
        Path("data/new").chmod(0o600)
        Path("data/new").replace("data/a")
        assert harness("run", "job.yaml", "--claim", "data=data", "--reuse", "--results", text).returncode == 0
        assert next(Published.only_in(text).artifacts.glob("tests/job/*.log")).read_text().strip() == text
