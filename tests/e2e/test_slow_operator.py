"""An operator that is slow on purpose gets the verdicts of a fast one."""

import shutil
from pathlib import Path

import pytest
import yaml

from harness.host import dirs
from harness.operators import manifests
from tests.support import specs
from tests.support.kept import on_the_shared_cluster
from tests.support.program import harness
from tests.support.results import Published

# It takes its lease late, and then begins each pass later than a hold of 0.2 s would end.
SLOW_OPERATOR = """
import time
from reference_operator import leadership, program
from reference_operator.controller import Controller

reconcile, lead = Controller._reconcile, leadership.wait_to_lead
Controller._reconcile = lambda *key: time.sleep(2) or reconcile(*key)
leadership.wait_to_lead = lambda *arguments: time.sleep(5) or lead(*arguments)
program.main()
"""
JOB = str(dirs.get_bundled("test_specs", "conformance", "jobs", "idle.yaml"))
# This one shows no metrics, and answers a new job at once. It stops for a while when it first meets an edit.
UNSEEN_OPERATOR = """
import time
from reference_operator import controller, metrics, program

read, edited = controller.Controller._read_job, set()

def read_late(self, path):
    job = read(self, path)
    if job["metadata"]["generation"] > 1 and path not in edited:
        edited.add(path)
        time.sleep(6)
    return job

controller.Controller._read_job, controller._WORKERS, metrics.start = read_late, 1, lambda: None
program.main()
"""
UNFINISHED = {"outcome": "Unfinished"}
NO_PODS = {"pods": []}
TESTS = {
    "hold": {"steps": [{"hold": NO_PODS, "for": 0.2}], "expect": UNFINISHED},
    "never": {"steps": [{"wait": {"job": {}}}], "expect": UNFINISHED | {"never": [{"replica": "worker-0"}]}},
    "sound": {"steps": [{"hold": {"condition": "Failed", "absent": True}}], "expect": UNFINISHED},
}


def run_on(program, tests, *flags):
    folder = Path(shutil.copytree(dirs.get_bundled("images", "operator", "manifests"), "slow"))
    objects = list(yaml.safe_load_all((folder / "deployment.yaml").read_text()))
    manifests.find_operator_container(objects)["command"] = ["python", "-c", program, "--leader-elect"]
    (folder / "deployment.yaml").write_text(yaml.safe_dump_all(objects))
    path = specs.write("tests.yaml", *({"kind": "Test", "name": n, "job": JOB} | each for n, each in tests.items()))
    assert harness("run", path, "--operator", "./slow", *flags).returncode == 1
    return Published.only_in()


@pytest.mark.extended
@on_the_shared_cluster
def test_nothing_passes_before_a_slow_operator_has_answered():
    build = run_on(SLOW_OPERATOR, TESTS)

    assert build.causes == {"hold": "expectation-unmet", "never": "expectation-unmet"}
    assert "step 1 (hold)" in build.failures["hold"].get("message")
    assert "expect.never: this came true" in build.failures["never"].get("message")
    # Had the gate opened before it led, it would have shown no work queue, and the result would say so.
    assert b"shows no work queue" not in build.all_bytes()


@pytest.mark.extended
@on_the_shared_cluster
def test_a_marker_shows_how_far_an_operator_with_no_metrics_has_got():
    played = {"played": True, "expect": UNFINISHED, "timeout": 120}
    started = {"play": {"start": "all"}}
    tests = {
        "hold": played | {"steps": [{"scale": {"Worker": 2}}, {"hold": {"replica": "worker-1", "absent": True}}]},
        "dead-end": played | {"steps": [started, {"wait": {"condition": "Succeeded"}}]},
        "sound": played | {"steps": [started, {"hold": {"condition": "Failed", "absent": True}}]},
    }

    build = run_on(UNSEEN_OPERATOR, tests)

    assert build.causes == {"hold": "expectation-unmet", "dead-end": "expectation-unmet"}
    assert "step 2 (hold)" in build.failures["hold"].get("message")
    assert "The operator is idle" in build.failures["dead-end"].text
    assert b"shows no work queue" not in build.all_bytes()


@pytest.mark.extended
def test_no_marker_uses_up_a_fault_in_a_shared_namespace(kept):
    steps = [{"wait": {"condition": "Created"}}, {"hold": {"job": {}}}, {"api": {"fail": "update job/status"}}]
    tests = {"at-rest": {"played": True, "steps": steps, "expect": UNFINISHED, "timeout": 90}}

    build = run_on(UNSEEN_OPERATOR, tests, *kept.flags, "--namespace", "default", "--allow-disruptive")

    assert build.causes == {"at-rest": "fault-never-fired"}
