"""Operators that users bring, and the code that really runs."""

import shutil
from pathlib import Path

import pytest

from harness.host import dirs
from tests.support import packaging, specs
from tests.support.kept import on_the_shared_cluster
from tests.support.operators import operator_container, operator_running, reference_manifests
from tests.support.program import eventually, harness, leftovers, started, wait_for_log
from tests.support.repository import Repository
from tests.support.results import Published


@pytest.fixture
def repository():
    shutil.copytree(dirs.get_bundled("images", "operator"), "repository", ignore=shutil.ignore_patterns("__pycache__"))
    return Repository()


def run(*flags, results="results"):
    done = harness("run", specs.write("job.yaml", specs.job()), "--results", results, "--timeout", 60, *flags)
    return done.returncode, Published.only_in(results)


@pytest.mark.extended
def test_from_a_helm_chart_with_values():
    manifests = reference_manifests()
    del manifests["Namespace"], manifests["Deployment"]["metadata"]["namespace"]
    operator_container(manifests)["image"] = "{{ .Values.image }}"
    specs.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "reference", "version": "1.0.0"})
    # Without the cluster, Helm would fail both halves of this.
    guard = 'and (lookup "v1" "Namespace" "" "kube-system") (not (.Capabilities.APIVersions.Has "policy/v1beta1"))'
    specs.write("chart/values.yaml", {"image": "localhost:1/overridden"})
    specs.write("chart/crds/crd.yaml", manifests.pop("CustomResourceDefinition"))
    invalid_hook = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "annotations": {"helm.sh/hook": "test"}},
    }
    specs.write("chart/templates/all.yaml", *manifests.values(), invalid_hook)
    Path("chart/templates/guard.yaml").write_text(
        f'{{{{ if not ({guard}) }}}}{{{{ fail "wrong cluster" }}}}{{{{ end }}}}'
    )
    values = specs.write("values.yaml", {"image": "builtin:operator"})

    code, build = run("--operator", "chart", "--operator-values", values, "--operator-namespace", "tfjob-reference")

    assert code == 0
    build.assert_green()


@on_the_shared_cluster
def test_from_kustomize():
    shutil.copytree(dirs.get_bundled("images", "operator", "manifests"), "overlay")
    resources = [path.name for path in Path("overlay").iterdir()]
    specs.write("overlay/kustomization.yaml", {"resources": resources, "commonAnnotations": {"made-by": "kustomize"}})

    code, build = run("--operator", "overlay")

    assert code == 0
    assert "made-by: kustomize" in (build.artifacts / "operator/reference-operator.yaml").read_text()


@pytest.mark.extended
def test_a_commit_that_breaks_only_the_operators_code_turns_the_build_red(repository):
    good = repository.commit()
    code = repository.folder / "reference_operator/decision.py"
    code.write_text(code.read_text().replace('finish("Succeeded"', 'finish("Failed"'))
    bad = repository.commit()

    code, green = run(
        "--operator", f"git+repository@{good[:8]}#manifests", "--operator-build", packaging.build_command("program")
    )
    assert code == 0
    flags = "--operator", "git+repository@main#manifests", "--operator-build", packaging.build_command("archive")
    code, red = run(*flags, results="red")
    assert (code, list(red.causes)) == (1, ["job"])

    recorded = [build.finished["metadata"] for build in (green, red)]
    assert [metadata["operator-commit"] for metadata in recorded] == [good, bad]
    assert len({metadata["operator-image-digest"] for metadata in recorded}) == 2
    assert recorded[1]["operator-image"] == "example.test/operator:dev"
    assert "build-operator" in green.cases
    assert not list(Path("state/work").iterdir())


@on_the_shared_cluster
def test_a_build_command_that_fails_is_reported_with_its_output():
    code, build = run("--operator-build", "echo compiling; echo 'syntax error' >&2; exit 2")

    assert code == 1
    build.assert_red("build-operator", "operator-build-failed")
    assert "compiling\n  syntax error" in build.failures["build-operator"].text
    assert "the step build-operator failed" in build.failures["job"].get("message")


def test_a_build_command_does_not_outlive_a_killed_run(tmp_path):
    command = "touch started; sleep 600 & wait"
    with started("run", specs.write("job.yaml", specs.job()), "--operator-build", command) as process:
        eventually(Path("started").exists)
        process.kill()

    eventually(lambda: not leftovers(tmp_path), 30)
    Published.only_in().assert_red("build-operator", "harness-killed")


@pytest.mark.extended
@pytest.mark.usefixtures("_clusters_go_down")
def test_an_image_template_fetches_the_commits_image_from_a_registry(repository, tmp_path):
    commit = repository.commit()
    with packaging.loopback_registry(tmp_path) as registry:
        digest = packaging.push(packaging.as_archive("image.tar"), f"{registry}/operator:{commit}")
        by_digest = specs.job("by-digest", image=f"{registry}/operator@{digest}", imagePullPolicy="Always")
        flags = "--operator", "git+repository#manifests", "--operator-image", f"{registry}/operator:{{sha}}"
        # On one cluster: a second might be given another test's containerd root, which lacks the image.
        command = "run", specs.write("job.yaml", by_digest), "--reuse", *flags
        runs = [harness(*command, "--results", name) for name in ("a", "b")]

    assert [done.returncode for done in runs] == [0, 0]
    assert ["importing 127.0.0.1" in done.stderr for done in runs] == [True, False]
    for name in ("a", "b"):
        metadata = Published.only_in(name).finished["metadata"]
        assert (metadata["operator-image"], metadata["operator-image-digest"]) == (
            f"{registry}/operator:{commit}",
            digest,
        )


@pytest.mark.extended
def test_a_loaded_image_is_run_and_a_later_build_does_not_inherit_it():
    image = "--operator-image", "my-operator"
    archive = packaging.as_archive("image.tar", "docker.io/library/my-operator:latest")
    assert run(*image, "--load-image", archive)[0] == 0

    code, build = run(*image, results="later")

    assert code == 1
    # For a while, the node's status still lists the image, and then it is the kubelet that finds it missing.
    step = "load-images" if "load-images" in build.failures else "wait-ready"
    build.assert_red(step, "image-pull-failed")
    assert "--offline forbids fetching docker.io/library/my-operator:latest" in build.failures[step].text


@pytest.mark.parametrize("kind", ["Deployment", pytest.param("StatefulSet", marks=pytest.mark.extended)])
@on_the_shared_cluster
def test_an_operator_that_restarts_fails_the_run_though_every_test_passes(kind):
    dies_at_its_first_job = """
import os, pathlib
from reference_operator import controller
if not (mark := pathlib.Path("/dev/shm/crashed")).exists():
    controller.Controller._reconcile = lambda *_: (mark.touch(), print("out of cheese"), os._exit(7))
import reference_operator.__main__
"""
    code, build = run("--operator", operator_running(dies_at_its_first_job, kind))

    assert code == 1
    assert build.causes == {"collect": "operator-crash"}
    assert "exited with code 7: out of cheese" in build.failures["collect"].get("message")


@pytest.mark.extended
def test_none_finds_the_installed_operator_and_nothing_is_installed_over_someone_elses(kept):
    assert run(*kept.flags, "--operator", "reference", "--keep", results="first")[0] == 0
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/tfjobs.kubeflow.org"
    kept.kube.request("PATCH", crd, {"metadata": {"labels": None}}, content_type="application/merge-patch+json")
    second_controller = [obj for kind, obj in reference_manifests().items() if kind != "CustomResourceDefinition"]

    code, refused = run(*kept.flags, "--operator", specs.write("no-crd.yaml", *second_controller), results="refused")
    assert code == 1
    refused.assert_red("deploy-operator", "operator-install-failed")

    code, build = run(*kept.flags)
    assert code == 0
    assert build.finished["metadata"]["operator"] == "installed (tfjob-reference/reference-operator)"
    assert build.finished["metadata"]["operator-image-digest"].startswith("sha256:")
    assert list(build.artifacts.glob("operator/*.operator.log"))
    assert kept.kube.find(crd)


@pytest.mark.extended
def test_a_new_image_under_an_old_tag_replaces_the_operator_that_a_kept_cluster_still_runs(kept):
    Path("broken").mkdir()
    Path("broken/__main__.py").write_text("raise SystemExit('the new code is broken')")
    flags = *kept.flags, "--operator", "reference", "--operator-image", "example.test/operator:dev", "--keep"
    assert run(*flags, "--load-image", packaging.as_archive("good.tar"), results="first")[0] == 0

    code, build = run(
        *flags, "--load-image", packaging.as_archive("bad.tar", code=Path("broken")), "--ready-timeout", 8
    )

    assert code == 1
    build.assert_red("wait-ready", "operator-crash")


@pytest.mark.parametrize("plural", ["pytorchjobs", "tfjobs"])
@pytest.mark.extended
def test_an_operator_that_someone_has_begun_to_use_is_not_removed_with_their_jobs(kept, plural):
    theirs = f"/apis/kubeflow.org/v1/namespaces/default/{plural}"
    kind = {"pytorchjobs": "PyTorchJob", "tfjobs": "TFJob"}[plural]
    job = specs.job("theirs", image="localhost:1/absent") | {"kind": kind}
    if kind == "PyTorchJob":
        job["spec"] = {"pytorchReplicaSpecs": job["spec"]["tfReplicaSpecs"]}
        job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["name"] = "pytorch"
    ours = specs.write("job.yaml", specs.job(script="import time; time.sleep(3)"))
    with started("run", ours, *kept.flags, "--operator", "reference") as process:
        wait_for_log(".... test job")
        kept.kube.create(theirs, job)
        assert process.wait(120) == 0

    assert kept.kube.find(f"{theirs}/theirs")
    log = (Published.only_in().folder / "build-log.txt").read_text()
    assert f"the operator stays, as the {kind} default/theirs is not ours" in log
