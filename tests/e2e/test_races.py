"""API faults, played pods and the search, on the reference operator."""

import json

import pytest

from harness.formats import prow
from tests.support import specs
from tests.support.browser import chromium, visit
from tests.support.program import COMMAND, harness, run_as_typed
from tests.support.results import Published

# This is the real command, but its search runs out of time at its first breach, however long that takes.
UNTIL_A_FINDING = """
from harness.cli import main
from harness.tools.explore import search

class FirstFinding(search.Investigator):
    def __init__(self, build, runner, turns, known, budget, *others):
        super().__init__(build, runner, turns, known, budget, *others)
        self.time_to_search = budget

    def investigate(self, trial):
        self.time_to_search.restart(0)
        super().investigate(trial)

search.Investigator = FirstFinding
main()
"""


@pytest.mark.extended
def test_the_reference_operator_survives_the_races_and_a_load_and_an_idle_fault_fails():
    steps = [{"api": {"fail": "delete services"}}, {"play": {"exit": "worker-0"}}]
    idle = specs.write(
        "idle.yaml", {"kind": "Test", "name": "idle", "played": True, "job": specs.job(), "steps": steps}
    )
    steps = [{"play": {"start": "all"}}, {"delete": {"replica": "worker-0"}}]
    deleting = {"kind": "Test", "name": "deleting", "played": True, "job": specs.job(), "steps": steps}
    graceful = specs.write("deleting.yaml", deleting | {"expect": {"outcome": "Any", "invariants": "strict"}})
    steps = [{"play": {"start": "all"}}, {"play": {"linger": "all"}}, {"delete": {"replica": "worker-0", "grace": 0}}]
    # Kubernetes looks for such pods every 20 s.
    steps.append({"hold": {"replica": "worker-0", "phase": "Running"}, "for": 21})
    lingering = {"kind": "Test", "name": "lingering", "played": True, "job": specs.job(), "steps": steps}
    long = specs.write("lingering.yaml", lingering | {"expect": {"outcome": "Any", "invariants": "strict"}})

    done = harness("run", long, "races", "load", idle, graceful, "--var", "jobs=30", "--exclude-tag", "large")

    build = Published.only_in()
    assert (done.returncode, build.causes) == (1, {"idle": "fault-never-fired"})
    # A first build has no baseline to compare its metrics with.
    assert build.skipped == {"hundreds-of-jobs:comparison"}
    assert len(build.cases) > 25
    measured = {each.get("name") for each in build.cases["hundreds-of-jobs"].iter("property")}
    assert {"latency_median_seconds", "latency_p99_seconds", "writes_per_job", "operator_memory_mb"} <= measured
    (record,) = build.artifacts.glob("tests/a-job-survives-a-failed-creation/**/record.json")
    creations = [write["code"] for write in json.loads(record.read_text())["writes"] if write["resource"] == "pods"]
    assert sorted(creations) == [201, 201, 503]
    changes = json.loads((build.artifacts / "tests/deleting/record.json").read_text())["changes"]
    terminating = next(change["object"] for change in changes if "deletionTimestamp" in change["object"]["metadata"])
    assert terminating["metadata"].get("finalizers"), "the pod went before the operator could see it terminate"


@pytest.mark.extended
def test_a_search_finds_a_seeded_race_and_its_finding_fails_only_on_that_operator():
    fault = ["--operator-fault", "no-completion-time-after-a-restart"]
    model = ["races", "--select", "a-job-that-fails-while-restarting-*"]
    flags = "--minutes", 10, "--seed", 1, "--parallel", 1, "--retries", 1, "--results", "searched"

    searched = harness("explore", *model, *fault, *flags, command=[COMMAND[0], "-c", UNTIL_A_FINDING])

    build = Published.only_in("searched")
    build.assert_red("explore", "invariant-violated")
    assert build.folder.parent.name == "tfjob-e2e-explore"
    (finding,) = build.artifacts.glob("findings/a-finished-job-has-one-outcome-and-its-time-*.yaml")
    with chromium() as browser, visit(browser, build.artifacts / prow.PAGE) as page:
        assert "the rule broke after this" in page.locator(".steps .failed").first.inner_text()
        assert "update tfjobs/status" in page.locator(".rows").first.inner_text()
        command = page.locator(".command", has_text=finding.name).inner_text()
    assert command in searched.stdout + searched.stderr
    assert (searched.returncode, run_as_typed(command).returncode) == (1, 1)
    Published.only_in().assert_red(finding.stem, "invariant-violated")
    assert harness("run", finding).returncode == 0


@pytest.mark.slow
def test_a_search_raises_no_alarm_on_the_reference_operator():
    done = harness("explore", "--minutes", 5, "--seed", 1)

    Published.only_in().assert_green()
    assert (done.returncode, "WARN" in done.stderr) == (0, False)
