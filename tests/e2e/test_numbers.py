"""Wrong numbers, missing baselines and broad excuses, in one build on a real cluster."""

from pathlib import Path

import pytest

from tests.support import specs
from tests.support.program import harness
from tests.support.results import Published

OUT_OF_RANGE = "metric-out-of-range"
VOLUME = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}


def make_test(script, *, replicas=1, replica="worker-0", restarts="Never", **limits):
    job = specs.job(replicas=replicas, command=["sh", "-c", script], **VOLUME)
    worker = job["spec"]["tfReplicaSpecs"]["Worker"]
    worker["restartPolicy"] = restarts
    worker["template"]["spec"]["volumes"] = [{"name": "v", "emptyDir": {}}]
    job["spec"]["runPolicy"] = {"cleanPodPolicy": "None"}
    return {
        "job": job,
        "metrics": [{"name": "loss", "replica": replica, "pattern": r"loss ([\d.]+)", "max": 10} | limits],
    }


def outlive_the_job(last):
    script = f"case $HOSTNAME in *-0) exit 0;; *) echo loss 0.01; sleep 8; echo loss {last};; esac"
    return make_test(script, replicas=2, replica="worker-1") | {"tolerates": ["ranks-not-joined"]}


CRASHES_ONCE = "if [ ! -e /v/x ]; then touch /v/x; echo loss 0.01; sleep 1; exit 1; fi"
FAILING = {
    "later-nan": (make_test("echo loss 0.01; echo loss nan"), OUT_OF_RANGE, "loss is NaN"),
    "exponent": (make_test("echo loss 3.2e+08"), OUT_OF_RANGE, 'only "3.2" of "3.2e+08"'),
    "thousands": (make_test("echo loss 1,234.5"), OUT_OF_RANGE, 'only "1" of "1,234.5"'),
    "ranks": (make_test("echo '[rank1] loss nan'; echo '[rank0] loss 0.01'"), OUT_OF_RANGE, "NaN on rank 1"),
    "late-worker-diverges": (outlive_the_job("nan"), OUT_OF_RANGE, "loss is NaN"),
    "crashed-run": (make_test(CRASHES_ONCE, restarts="OnFailure"), OUT_OF_RANGE, "exited with code 1"),
    "no-history": (make_test("echo loss 1", max_drop=0.2), "no-baseline", "no earlier build"),
    "known-crash": (make_test("python -c 'import nope'"), "module-missing", "nope"),
    "known-nan": (make_test("echo loss nan"), OUT_OF_RANGE, "loss is NaN"),
}
PASSING = {"plain": make_test("echo loss 0.5"), "late-worker": outlive_the_job("0.5")}


@pytest.mark.extended
@pytest.mark.usefixtures("can_run_clusters")
def test_no_wrong_number_passes():
    tests = {name: each[0] for name, each in FAILING.items()} | PASSING
    path = specs.write("tests.yaml", *({"kind": "Test", "name": name} | test for name, test in tests.items()))
    Path("harness.toml").write_text('[known_failures]\n"known-*" = "The operator sets no timer for the deadline"')

    assert harness("run", path, CI="true").returncode == 1

    build = Published.only_in()
    assert (build.causes, build.skipped) == ({name: each[1] for name, each in FAILING.items()}, set())
    for name, (_, _, said) in FAILING.items():
        assert said in build.failures[name].text
