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
UNFINISHED = {"outcome": "Unfinished"}
NO_PODS = {"pods": []}
TESTS = {
    "hold": {"steps": [{"hold": NO_PODS, "for": 0.2}], "expect": UNFINISHED},
    "never": {"steps": [{"wait": {"job": {}}}], "expect": UNFINISHED | {"never": [{"replica": "worker-0"}]}},
    "sound": {"steps": [{"hold": {"condition": "Failed", "absent": True}}], "expect": UNFINISHED},
}


@pytest.mark.extended
@on_the_shared_cluster
def test_nothing_passes_before_a_slow_operator_has_answered():
    folder = Path(shutil.copytree(dirs.get_bundled("images", "operator", "manifests"), "slow"))
    objects = list(yaml.safe_load_all((folder / "deployment.yaml").read_text()))
    manifests.find_operator_container(objects)["command"] = ["python", "-c", SLOW_OPERATOR, "--leader-elect"]
    (folder / "deployment.yaml").write_text(yaml.safe_dump_all(objects))
    path = specs.write("tests.yaml", *({"kind": "Test", "name": n, "job": JOB} | each for n, each in TESTS.items()))

    assert harness("run", path, "--operator", "./slow").returncode == 1

    build = Published.only_in()
    assert build.causes == {"hold": "expectation-unmet", "never": "expectation-unmet"}
    assert "step 1 (hold)" in build.failures["hold"].get("message")
    assert "expect.never: this came true" in build.failures["never"].get("message")
    # Had the gate opened before it led, it would have shown no work queue, and the result would say so.
    assert b"shows no work queue" not in build.all_bytes()
