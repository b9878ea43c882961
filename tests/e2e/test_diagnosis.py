"""Faults staged for real on the embedded cluster. Each must get its cause, long before its 900 s are up."""

import json

import pytest

from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from tests.support import specs, staged
from tests.support.kept import confined_user, install_operator
from tests.support.operators import reference_manifests
from tests.support.program import eventually, harness, started
from tests.support.results import Published

ROLE = "/apis/rbac.authorization.k8s.io/v1/clusterroles/reference-operator"
DEPLOYMENT = "/apis/apps/v1/namespaces/tfjob-reference/deployments/reference-operator"
# A wait that does not give up early lasts for the whole of the spec's timeout.
GIVE_UP_SECONDS = 60


def diagnose(*arguments):
    done = harness("diagnose", "--json", *arguments)
    assert done.returncode == 0
    return json.loads(done.stdout)


def get_blame(build, name):
    return build.cases[name].find("properties/property[@name='blame']").get("value")


def run_staged(kept, faults, passing=(), *flags):
    offered = {"nvidia.com/gpu": "1", staged.SLOT: "1"}
    kept.kube.patch("/api/v1/nodes/node/status", {"status": {"capacity": offered, "allocatable": offered}})
    path = specs.write("staged.yaml", *passing, *(spec for spec, _ in faults))
    assert harness("run", path, *kept.flags, "--operator", "reference", "--keep", *flags).returncode == 1
    build = Published.only_in()
    assert build.causes == {spec["name"]: cause for spec, cause in faults}
    assert not build.skipped
    seconds = {name: float(build.cases[name].get("time")) for name in build.causes}
    assert max(seconds.values()) < GIVE_UP_SECONDS, seconds
    return build


@pytest.mark.extended
def test_each_fault_of_a_job_or_its_cluster_gets_its_cause_in_a_run_afterwards_and_live(kept):
    passing = [*staged.needing_only_time(), staged.with_larger_shm()]
    build = run_staged(kept, staged.without_tensorflow(), passing, "--parallel", "24")

    blames = dict.fromkeys(("no-claim", "no-config-map", "no-account", "full-shm"), "spec")
    blames["no-dns"] = "infrastructure"
    assert {name: get_blame(build, name) for name in blames} == blames

    # The job and its pods are gone, and the peer that failed from losing worker-1 is not blamed.
    saved = build.artifacts / "tests/no-dns"
    assert "worker-1 exited with code 1" in build.failures["no-dns"].get("message")
    assert "name resolution" in (saved / "j-worker-1.tensorflow.log").read_text()
    assert "URLError" in (saved / "pods.yaml").read_text()
    assert "exit 1" in (saved / "timeline.txt").read_text()
    assert "TFJobFailed" in next(saved.glob("operator/*.log")).read_text()
    runs = [log.read_text() for log in build.artifacts.glob("tests/crash-loop/*.fetch.*.log")]
    assert len(runs) >= 2
    assert all("absent_downloader" in text for text in runs)
    # A busy kubelet can remove the first run before it has reported it.
    first = (build.artifacts / "tests/crash-loop/j-worker-0.fetch.log").read_text()
    assert "absent_downloader" in first or "cannot be read" in first

    assert {each["case"]: each["cause"] for each in diagnose("results")["failures"]} == build.causes
    assert diagnose(saved)["cause"] == diagnose(saved / "j-worker-1.tensorflow.log")["cause"] == "data-download-failed"
    assert diagnose(build.artifacts / "tests/restarts")["cause"] is None

    def live(test, kubeconfig=kept.kubeconfig):
        job = json.loads((build.artifacts / "tests" / test / "record.json").read_text())["job"]
        return "tfjob/j", "-n", job["metadata"]["namespace"], "--kubeconfig", kubeconfig

    for test in ("no-image", "over-quota", "sidecar", "suspended"):
        assert diagnose(*live(test))["cause"] == build.causes[test]
    readable = ["tfjobs", "pods", "pods/log", "events"]
    reading = [{"apiGroups": ["", TFJOB.group], "resources": readable, "verbs": ["get", "list"]}]
    reader, stranger = (confined_user(kept, live("crash-loop")[2], rules) for rules in (reading, []))
    assert diagnose(*live("crash-loop", reader))["cause"] == "module-missing"
    refused = harness("diagnose", *live("crash-loop", stranger))
    assert refused.returncode == 1
    assert "rbac-denied" in refused.stderr


@pytest.mark.extended
def test_each_fault_of_a_tensorflow_program_gets_its_cause(kept):
    build = run_staged(kept, staged.with_tensorflow(), (), "--parallel", "3")

    raised = build.failures["raises"]
    assert "IndexError: list index out of range (at <string>:2 in <module>)" in raised.get("message")
    assert "cpu_feature_guard" in (build.artifacts / "tests/raises/j-worker-0.tensorflow.log").read_text()
    assert "cpu_feature_guard" not in raised.text
    assert "worker-1 exited with code 1: IndexError" in build.failures["one-rank-crashes"].get("message")


def run_on(kept, results, *flags):
    path = specs.write("job.yaml", staged.spec("job", staged.job()))
    return "run", path, *kept.flags, "--results", results, *flags


def withdraw(kept, resource):
    rules = reference_manifests()["ClusterRole"]["rules"]
    rest = [rule | {"resources": [each for each in rule["resources"] if each != resource]} for rule in rules]
    kept.kube.patch(ROLE, {"rules": [rule for rule in rest if rule["resources"]]})


@pytest.mark.extended
def test_each_fault_of_an_operator_or_a_user_gets_its_cause(kept):
    oversized = reference_manifests()
    oversized["CustomResourceDefinition"]["metadata"]["annotations"] = {"applied": "x" * 300_000}
    harness(*run_on(kept, "oversized", "--operator", specs.write("operator.yaml", *oversized.values())))
    Published.only_in("oversized").assert_red("deploy-operator", "crd-too-large")
    install_operator(kept)

    writing_only = [{"apiGroups": [TFJOB.group], "resources": ["tfjobs"], "verbs": ["create", "delete"]}]
    user = confined_user(kept, "default", writing_only)
    harness(*run_on(kept, "user", "--kubeconfig", user, "--namespace", "default"))
    Published.only_in("user").assert_red("provision", "rbac-denied")
    assert "watch tfjobs.kubeflow.org" in Published.only_in("user").failures["provision"].text

    withdraw(kept, "tfjobs/finalizers")
    harness(*run_on(kept, "owner"))
    Published.only_in("owner").assert_red("job", "rbac-denied")
    assert "blockOwnerDeletion" in Published.only_in("owner").failures["job"].get("message")
    assert get_blame(Published.only_in("owner"), "job") == "operator"
    withdraw(kept, None)

    with started(*run_on(kept, "dead")) as process:
        eventually(lambda: kept.kube.items("/api/v1/pods", "training.kubeflow.org/job-name=j"), 600)
        kept.kube.patch(DEPLOYMENT, {"spec": {"replicas": 0}})
        assert process.wait(600) == 1
    Published.only_in("dead").assert_red("job", "operator-crash")


@pytest.mark.slow
def test_a_job_that_gets_no_status_is_given_up_on_with_the_reason_from_the_operators_log(kept):
    install_operator(kept)
    withdraw(kept, "tfjobs")
    harness(*run_on(kept, "silent"))
    Published.only_in("silent").assert_red("job", "rbac-denied")
    assert float(Published.only_in("silent").cases["job"].get("time")) < GIVE_UP_SECONDS
    assert "no status" in Published.only_in("silent").failures["job"].get("message")
