"""`tfjob-harness run` on the embedded cluster."""

import base64
import json
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import specs, staged
from tests.support.kept import on_the_shared_cluster
from tests.support.program import harness, started, wait_for_log
from tests.support.results import Published


def test_the_smoke_suite_passes_with_real_tensorflow():
    assert harness("run").returncode == 0

    build = Published.only_in()
    build.assert_green()
    assert staged.diagnose_passing_logs(build) == {"undetermined"}
    assert "nvidia.com/gpu" in build.cases["gpu-single-worker"].find("skipped").get("message")
    for index in (0, 1):
        log = build.artifacts / f"tests/cpu-all-reduce/cpu-all-reduce-worker-{index}.tensorflow.log"
        assert "all-reduce over 2 workers: [11, 22, 33]" in log.read_text()
    assert "SuccessfulCreatePod" in (build.artifacts / "tests/cpu-single-worker/events.txt").read_text()
    assert "TFJobSucceeded" in next(build.artifacts.glob("operator/*.operator.log")).read_text()
    metadata = build.finished["metadata"]
    assert (metadata["driver"], metadata["provider"], metadata["operator"]) == ("cli", "embedded", "reference")
    assert len(metadata["operator-manifests"]) == 12
    assert metadata["kubernetes-version"].startswith("v1.")
    assert metadata["tensorflow-version"].startswith("2.")
    assert "operator" in metadata["operator-image"]


@on_the_shared_cluster
def test_each_way_for_a_job_to_go_wrong_is_reported_with_its_cause():
    misspelt = specs.job("misspelt")
    misspelt["spec"]["succesPolicy"] = "AllWorkers"
    refused_pod = specs.job("refused-pod")
    refused_pod["spec"]["tfReplicaSpecs"]["Worker"]["restartPolicy"] = "Sometimes"
    wrong_container = specs.job("wrong-container")
    wrong_container["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["name"] = "main"
    wrong_value = {"logs": [{"replica": "worker-0", "matches": "^goodbye$"}]}
    path = specs.write(
        "jobs.yaml",
        specs.job("passes"),
        specs.job("exits-1", "print('early line'); raise SystemExit('the last words')"),
        specs.job("no-image", image="localhost:1/absent:1"),
        specs.job("no-gpu", resources={"limits": {"nvidia.com/gpu": 1}}),
        *(
            {"kind": "Test", "name": job["metadata"]["name"], "job": job, "lint": False}
            for job in (misspelt, refused_pod, wrong_container)
        ),
        {"kind": "Test", "name": "wrong-value", "job": specs.job(), "expect": wrong_value},
        {"kind": "Test", "name": "too-slow", "job": specs.endless_job(), "timeout": 12},
        {"kind": "Test", "name": "meant-to-fail", "job": specs.job(script="1/0"), "expect": {"outcome": "Failed"}},
    )

    assert harness("run", path, "--require", "gpu", "--parallel", "10").returncode == 1

    build = Published.only_in()
    build.assert_red("exits-1", "undetermined")
    assert build.causes == {
        "exits-1": "undetermined",
        "no-image": "image-pull-failed",
        "no-gpu": "unschedulable",
        "misspelt": "invalid-job-spec",
        "refused-pod": "invalid-job-spec",
        "wrong-container": "invalid-job-spec",
        "wrong-value": "expectation-unmet",
        "too-slow": "timed-out",
    }
    assert "early line\n  the last words" in build.failures["exits-1"].text
    assert "still going" in build.failures["too-slow"].text
    assert "succesPolicy" in build.failures["misspelt"].text
    assert "container with name tensorflow" in build.failures["wrong-container"].text


@on_the_shared_cluster
def test_tests_that_fit_only_one_at_a_time_take_turns_and_each_gives_its_room_back():
    most_of_the_node = {"requests": {"memory": int(psutil.virtual_memory().total * 0.6)}}
    lingering = specs.job(script="import time; time.sleep(600)", resources=most_of_the_node)
    jobs = [specs.job(name) for name in ("first", "second")]
    for job in jobs:
        job["spec"]["tfReplicaSpecs"]["PS"] = lingering["spec"]["tfReplicaSpecs"]["Worker"]
        job["spec"]["runPolicy"] = {"cleanPodPolicy": "None"}
    running = [{"wait": {"replica": "ps-0", "phase": "Running"}}]
    tests = [{"kind": "Test", "name": job["metadata"]["name"], "job": job, "steps": running} for job in jobs]

    done = harness("run", specs.write("jobs.yaml", *tests), "--timeout", 60)

    Published.only_in().assert_green()
    assert done.stderr.count("waits for capacity in the cluster") == 1
    assert done.stderr.index("PASS test") < done.stderr.rindex(".... test")


@on_the_shared_cluster
def test_a_run_in_which_every_test_is_skipped_is_red():
    assert harness("run", "--select", "gpu-*").returncode == 1
    Published.only_in().assert_red("finish", "no-tests-ran")


@pytest.mark.extended
def test_a_node_that_advertises_a_gpu_and_has_none_fails_the_gpu_test(kept):
    capacity = {"status": {part: {"nvidia.com/gpu": "1"} for part in ("capacity", "allocatable")}}
    kept.kube.request("PATCH", "/api/v1/nodes/node/status", capacity, content_type="application/merge-patch+json")
    # The same program and check, without gigabytes of CUDA.
    Path("harness.toml").write_text('[images]\n"builtin:tensorflow-gpu" = "builtin:tensorflow"\n')

    assert harness("run", *kept.flags, "--operator", "reference", "--select", "gpu-single-worker").returncode == 1
    Published.only_in().assert_red("gpu-single-worker", "gpu-unusable")


@pytest.mark.extended
def test_an_existing_cluster_is_left_as_it_was_found(kept):
    def contents():
        paths = (
            "/api/v1/namespaces",
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            "/apis/rbac.authorization.k8s.io/v1/clusterroles",
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        )
        return {item["metadata"]["uid"] for path in paths for item in kept.kube.items(path)}

    before, spec = contents(), specs.write("job.yaml", specs.job())

    assert harness("run", spec, *kept.flags, "--results", "bare").returncode == 1
    Published.only_in("bare").assert_red("wait-ready", "crd-not-served")
    assert harness("run", spec, *kept.flags, "--operator", "reference").returncode == 0
    assert contents() == before


def test_keep_closes_the_build_and_leaves_the_cluster():
    assert harness("run", specs.write("job.yaml", specs.job()), "--keep").returncode == 0
    Published.only_in().assert_green()
    assert harness("cluster", "list").stdout.split()[1] == "kept"
    assert harness("cluster", "down").returncode == 0


@on_the_shared_cluster
def test_whatever_a_pod_prints_stays_text_and_its_secrets_stay_out(gcs):
    secrets = ["from-a-secret-4711", "from-a-variable-0815"]
    script = r"""
import base64, os, sys
token = open("/var/run/secrets/kubernetes.io/serviceaccount/token").read()
print(token, os.environ["A"], base64.b64encode(os.environ["A"].encode()), os.environ["DB_PASSWORD"], flush=True)
sys.stdout.buffer.write(b"\x1b[31mred\x1b[0m \x00 \xff\xfe ]]> <b>[/bold] \x1b]0;title\x07\n")
sys.exit(3)
"""
    variables = [
        {"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "a"}}},
        {"name": "DB_PASSWORD", "value": secrets[1]},
    ]
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"a": secrets[0]}}
    path = specs.write("job.yaml", secret, specs.job(script=script, env=variables))

    done = harness("run", path, "--results", "gs://test-results")

    build = Published.only_in(gcs.download(Path("bucket")))
    build.assert_red("job", "undetermined")
    assert "red \\x00" in build.failures["job"].text
    assert "]]> <b>[/bold]" in done.stderr
    assert "\x1b" not in done.stderr
    everything = done.stderr.encode() + b"".join(data for _, data in gcs.writes)
    assert b"[redacted] [redacted] b'[redacted]' [redacted]" in everything
    for forbidden in (*secrets, base64.b64encode(secrets[0].encode()).decode(), "eyJhbGci", "PRIVATE KEY"):
        assert forbidden.encode() not in everything


@pytest.mark.parametrize("megabytes", [20, pytest.param(1000, marks=pytest.mark.matrix)])
@on_the_shared_cluster
def test_a_huge_log_keeps_its_two_ends_in_bounded_memory(megabytes):
    script = f"""
print("first line")
for _ in range({megabytes} * 100): print("x" * 9999)
print("last line")
raise SystemExit(1)
"""
    measure = (
        "import resource, sys; from harness.cli import main\ntry: main()\nfinally: print(resource.getrusage(0)[2])"
    )
    done = harness("run", specs.write("job.yaml", specs.job(script=script)), command=[sys.executable, "-c", measure])

    build = Published.only_in()
    assert "last line" in build.failures["job"].get("message")
    log = (build.artifacts / "tests/job/job-worker-0.tensorflow.log").read_text()
    assert log.startswith("first line\n")
    assert "last line" in log[-200_000:]
    assert len(log) < 1_100_000
    assert int(done.stdout) < 250 * 1024


@on_the_shared_cluster
def test_under_prow_only_the_artifacts_folder_is_written(tmp_path):
    prow = {
        "PROW_JOB_ID": "x",
        "JOB_NAME": "nightly",
        "JOB_TYPE": "periodic",
        "BUILD_ID": "7",
        "ARTIFACTS": "out/artifacts",
    }
    Path("out/artifacts").mkdir(parents=True)
    Path("out/artifacts/metadata.json").write_text('{"theirs": "kept"}')

    done = harness("run", specs.write("job.yaml", specs.job(script="1/0")), **prow)

    assert done.returncode == 1
    assert Published("out").causes == {"job": "program-error"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job.yaml", "out"]
    assert [path.name for path in Path("out").iterdir()] == ["artifacts"]
    prows_own = ("started.json", "finished.json", "build-log.txt", "latest-build.txt")
    assert not [path for path in Path("out").rglob("*") if path.name.endswith(prows_own)]
    metadata = json.loads(Path("out/artifacts/metadata.json").read_text())
    assert (metadata["theirs"], metadata["operator"]) == ("kept", "reference")


@pytest.mark.extended
def test_a_cluster_goes_even_if_the_results_are_wiped_in_mid_run():
    job = specs.job(script="import time; time.sleep(3)")
    with started("run", specs.write("job.yaml", job)) as process:
        wait_for_log(".... test job")
        Path("results").rename("wiped")
        assert process.wait(120) == 1

    assert Published.only_in().finished["passed"] is False
