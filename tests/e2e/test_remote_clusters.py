"""Clusters that cannot load images and are not ours to disturb. An embedded one plays each part."""

import base64
import json
import os
import re
import threading
import time
from pathlib import Path

import pytest
import yaml

from harness.clusters import registry
from harness.host import dirs
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.model.labels import EXPIRY_LABEL
from harness.model.objects import dig, walk
from tests.support import packaging, specs
from tests.support.fake_gcs import BUCKET
from tests.support.kept import confined_user, install_operator, on_the_shared_cluster
from tests.support.program import eventually, harness
from tests.support.results import Published

NAMESPACES = "/api/v1/namespaces"
MERGE = {"content_type": "application/merge-patch+json"}


@pytest.fixture(scope="module")
def stock_registry(tmp_path_factory):
    """Serve a mirror of Docker Hub whose TensorFlow image has none of our programs and runs as root."""
    folder = tmp_path_factory.mktemp("registry")
    with packaging.loopback_registry(folder) as address:
        packaging.push_stock_tensorflow(folder, f"{address}/hub/tensorflow/tensorflow:2.17.0")
        yield folder, address


@pytest.fixture
def mirror(stock_registry, kept):
    folder, address = stock_registry
    Path("harness.toml").write_text(f'[site.registry_mirrors]\n"docker.io" = "{address}/hub"\n')
    with packaging.loopback_registry(folder, address, inside=registry.find(kept.name).init.pid):
        yield address


@pytest.mark.xdist_group("registry")
@pytest.mark.extended
def test_the_smoke_suite_passes_on_gke_in_its_second_zone_with_results_in_a_bucket(kept, mirror, gke, emulator):
    gke.hand_out(kept.kubeconfig)
    gke.error = {"a": "stockout", "b": "lost-reply"}
    operator = harness("images", "push", f"{mirror}/ours", "--image", "operator").stdout.strip()

    flags = "--gke-zone", "a", "--gke-zone", "b", "--operator-image", operator, "--results", f"gs://{BUCKET}"
    done = harness("run", "--cluster", "gke", *flags)

    assert done.returncode == 0
    assert "importing" not in done.stderr
    assert ([zone for zone, _ in gke.created], gke.clusters) == (["a", "b"], {})
    build = Published.only_in(emulator.download(Path("bucket")))
    build.assert_green()
    assert build.finished["metadata"]["provider"] == "gke"
    assert f"{mirror}/hub/tensorflow" in (build.artifacts / "tests/cpu-all-reduce/job.yaml").read_text()
    assert (
        json.loads(Path(kept.kubeconfig).read_text())["users"][0]["user"]["client-key-data"].encode()
        not in build.all_bytes()
    )


@pytest.mark.extended
def test_a_gpu_pool_is_waited_for_and_its_tests_are_not_skipped(kept, gke):
    install_operator(kept)
    gke.hand_out(kept.kubeconfig)
    gpu = {"status": {part: {"nvidia.com/gpu": "1"} for part in ("capacity", "allocatable")}}
    drivers = threading.Timer(6, kept.kube.request, ("PATCH", "/api/v1/nodes/node/status", gpu), MERGE)
    # On the node already, from the run above.
    image = dig(json.loads(next(Path("installing").rglob("images.json")).read_text()), "replacements", "builtin:probe")
    job = specs.job("gpu", image=image, resources={"limits": {"nvidia.com/gpu": 1}})

    drivers.start()
    done = harness(
        "run", specs.write("job.yaml", job), "--cluster", "gke", "--gke-gpu", "nvidia-l4", "--operator", "none"
    )

    assert done.returncode == 0
    assert Published.only_in().cases["gpu"].find("skipped") is None
    by_name = "--cluster", "existing", "--gke-cluster", gke.add("z", "theirs")
    assert harness("run", "job.yaml", *by_name, "--results", "by-name").returncode == 0
    assert list(gke.clusters) == [("z", "theirs")]


def documented_rules():
    blocks = re.findall(r"```yaml\n(.*?)```", dirs.get_bundled("docs", "clusters.md").read_text(), re.DOTALL)
    return next(yaml.safe_load(block) for block in blocks if "kind: Role" in block)["rules"]


def snapshot(kube):
    kinds = ("pods", "services", "configmaps", "secrets", "namespaces")
    paths = [*(f"/api/v1/{kind}" for kind in kinds), "/apis/kubeflow.org/v1/tfjobs", "/apis/apps/v1/deployments"]
    paths.append("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
    return {(path, o["metadata"]["name"], o["metadata"]["resourceVersion"]) for path in paths for o in kube.items(path)}


@pytest.mark.xdist_group("registry")
@pytest.mark.extended
def test_a_run_beside_someone_elses_job_changes_nothing_also_for_a_confined_user_under_a_quota(kept, mirror):
    install_operator(kept)
    kube, image = kept.kube, f"{mirror}/hub/tensorflow/tensorflow:2.17.0"
    kube.create(NAMESPACES, {"metadata": {"name": "team"}})
    theirs = specs.job("cpu-all-reduce", "import time; print('their private log'); time.sleep(900)", image=image)
    kube.create(TFJOB.get_path("team"), theirs)
    eventually(
        lambda: dig(
            kube.find(f"{TFJOB.get_path('team')}/cpu-all-reduce"), "status", "replicaStatuses", "Worker", "active"
        ),
        300,
    )
    kube.request(
        "PATCH",
        f"{NAMESPACES}/team",
        {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}},
        **MERGE,
    )
    # Room for their pod and two of our three.
    kube.create(f"{NAMESPACES}/team/resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": {"pods": "3"}}})
    enough, too_little = (confined_user(kept, "team", rules) for rules in (documented_rules(), documented_rules()[:1]))
    before = snapshot(kube)

    def run(kubeconfig, *flags):
        results = f"results-{len(list(Path().glob('results-*')))}"
        done = harness(
            "run",
            "--cluster",
            "existing",
            "--kubeconfig",
            kubeconfig,
            "--results",
            results,
            *flags,
            TFJOB_HARNESS_IMAGE_LOADING="false",
        )
        eventually(lambda: snapshot(kube) == before, 60)
        return done.returncode, Published.only_in(results)

    code, refused = run(too_little, "--namespace", "team")
    refused.assert_red("provision", "rbac-denied")
    assert all(
        need in refused.failures["provision"].text for need in ("list, watch pods in team", "get pods/log in team")
    )

    code, confined = run(enough, "--namespace", "team")
    assert (code, confined.skipped) == (0, {"gpu-driver", "gpu-single-worker"})
    assert b"their private log" not in confined.all_bytes()

    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "extra"}}
    specs.write("more/cluster-wide.yaml", role, specs.job("cluster-wide", image=image))
    specs.write(
        "more/declared.yaml",
        {"kind": "Test", "name": "disruptive", "disruptive": True, "job": specs.job(image=image)},
        {
            "kind": "Test",
            "name": "needs-ours",
            "requires": ["builtin-images"],
            "job": specs.job(image="builtin:tensorflow"),
        },
    )
    code, admin = run(kept.kubeconfig, "smoke", "more")
    assert (code, admin.skipped) == (0, {"gpu-driver", "gpu-single-worker", "cluster-wide", "disruptive", "needs-ours"})
    code, allowed = run(kept.kubeconfig, "more", "--allow-disruptive")
    assert (code, allowed.skipped) == (0, {"needs-ours"})
    assert not kube.find("/apis/rbac.authorization.k8s.io/v1/clusterroles/extra")


@pytest.mark.extended
def test_a_tests_own_namespace_gets_the_sites_account_and_pull_secret_and_sweep_takes_only_expired_ones(kept):
    login = {".dockerconfigjson": base64.b64encode(b'{"auths": {}}').decode()}
    kept.kube.create(
        f"{NAMESPACES}/default/secrets",
        {"metadata": {"name": "login"}, "type": "kubernetes.io/dockerconfigjson", "data": login},
    )
    Path("harness.toml").write_text(
        '[site]\nservice_account = "trainer"\npull_secrets = ["login"]\nlabels = {team = "ml"}'
    )
    install_operator(kept)
    (ours,) = (namespace["metadata"] for namespace in kept.kube.items(NAMESPACES, "team=ml"))
    (pod,) = kept.kube.items(f"{NAMESPACES}/{ours['name']}/pods", "team=ml")
    assert pod["spec"]["serviceAccountName"] == "trainer"
    assert kept.kube.find(f"{NAMESPACES}/{ours['name']}/secrets/login")["data"] == login

    past = {EXPIRY_LABEL: str(int(time.time()) - 1)}
    for name, labels in {"expired": ours["labels"] | past, "theirs": past}.items():
        kept.kube.create(NAMESPACES, {"metadata": {"name": name, "labels": labels}})

    def going():
        return [n["metadata"]["name"] for n in kept.kube.items(NAMESPACES) if "deletionTimestamp" in n["metadata"]]

    assert "expired: would be deleted" in harness("sweep", *kept.flags, "--dry-run").stderr
    assert going() == []
    assert harness("sweep", *kept.flags).returncode == 0
    assert going() == ["expired"]


@on_the_shared_cluster
def test_a_pod_reaches_its_own_cluster_with_its_service_account(shared, monkeypatch):
    from kubernetes.config import incluster_config

    from harness.kube.connection import Connection

    token = shared.kube.request("POST", f"{NAMESPACES}/default/serviceaccounts/default/token", {"spec": {}})
    cluster = json.loads(Path(shared.kubeconfig).read_text())["clusters"][0]["cluster"]
    Path("token").write_text(token["status"]["token"])
    Path("ca.crt").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    with monkeypatch.context() as pod:
        pod.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", "token")
        pod.setattr(incluster_config, "SERVICE_CERT_FILENAME", "ca.crt")
        pod.delenv("KUBECONFIG")
        for name, value in {
            "HOME": os.curdir,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": cluster["server"].split(":")[-1],
        }.items():
            pod.setenv(name, value)
        answer = Connection(None).open("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body={}, timeout=9)

    assert answer.json()["status"]["userInfo"]["username"] == "system:serviceaccount:default:default"


@pytest.mark.extended
def test_on_gke_a_job_has_an_account_of_a_fixed_name_and_cannot_use_its_nodes_network(kept, gke):
    install_operator(kept)
    gke.hand_out(kept.kubeconfig)
    image = dig(json.loads(next(Path("installing").rglob("images.json")).read_text()), "replacements", "builtin:probe")
    on_host = specs.job("on-host", image=image)
    next(node for node in walk(on_host) if "containers" in node)["hostNetwork"] = True
    specs.write("jobs.yaml", specs.job("own", image=image), on_host)
    Path("harness.toml").write_text('namespace = "ci"\nsite.service_account = "trainer"')

    assert harness("run", "jobs.yaml", "--cluster", "gke", "--operator", "none").returncode == 1

    build = Published.only_in()
    assert build.causes == {"on-host": "pod-creation-rejected"}
    assert "gke.allow_host_network" in build.failures["on-host"].text
    assert "serviceAccountName: trainer" in (build.artifacts / "tests/own/job.yaml").read_text()
    agent = {"metadata": {"name": "a"}, "spec": {"hostNetwork": True, "containers": [{"name": "a", "image": "a"}]}}
    assert kept.kube.request("POST", f"{NAMESPACES}/kube-system/pods", agent, {"dryRun": "All"})
