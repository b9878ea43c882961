"""Kubernetes' own Job controller, which is the one real controller that every machine has."""

from pathlib import Path

import pytest

from tests.support import specs
from tests.support.program import harness
from tests.support.results import Published

STRICT = {"invariants": "strict"}
OWN_DESCRIPTION = """
kind: JobKind
describes: {apiVersion: batch/v1, kind: Job}
roles: {at: spec, only: rank, replicas: [completions, parallelism]}
pods: {job_label: batch.kubernetes.io/job-name, index_label: batch.kubernetes.io/job-completion-index}
status: {states: {Succeeded: Complete, Failed: Failed}}
"""


def make_job(*arguments, **spec):
    container = {"name": "main", "image": "builtin:probe", "command": ["python", *(arguments or ("-m", "probe"))]}
    template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    counts = {"completionMode": "Indexed", "completions": 2, "parallelism": 2, "backoffLimit": 0}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "j"},
        "spec": counts | spec | {"template": template},
    }


TESTS = {
    "scales": {
        "job": make_job(),
        "steps": [{"scale": {"worker": 3}}, *({"exit": {"replica": f"worker-{n}", "code": 0}} for n in range(3))],
        "expect": STRICT,
    },
    "played": {
        "job": make_job(ttlSecondsAfterFinished=2),
        "played": True,
        "steps": [
            {"play": {"start": "all"}},
            {"suspend": True},
            {"wait": {"pods": []}},
            {"suspend": False},
            {"wait": {"pods": ["worker-0", "worker-1"]}},
            {"play": {"exit": "worker-1", "code": 1}},
        ],
        "expect": STRICT | {"outcome": "Failed"},
    },
    "unindexed": {"job": make_job("-c", "pass", completionMode="NonIndexed", completions=3), "expect": STRICT},
    "crashes": {"job": make_job("-c", "import peft", completionMode="NonIndexed")},
}


@pytest.mark.extended
def test_a_job_has_steps_invariants_and_diagnosis_with_no_operator():
    path = specs.write("tests.yaml", *({"kind": "Test", "name": name} | fields for name, fields in TESTS.items()))

    done = harness("run", path)

    assert Published.only_in().causes == {"crashes": "module-missing"}
    assert "with no operator" in done.stdout + done.stderr


@pytest.mark.extended
def test_a_users_description_is_used_and_is_stored_with_the_record():
    Path("kind.yaml").write_text(OWN_DESCRIPTION)
    steps = [{"exit": {"replica": f"rank-{n}", "code": 0}} for n in range(2)]
    path = specs.write("test.yaml", {"kind": "Test", "name": "own", "job": make_job(), "steps": steps})

    assert harness("run", path, "--kind", "kind.yaml").returncode == 0

    assert '"only": "rank"' in (Published.only_in().artifacts / "tests/own/record.json").read_text()
