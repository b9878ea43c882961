"""A rehearsal is planned from settings alone, as a scheduled one is."""

import pytest

from harness.config import settings
from harness.model.failures import HarnessError
from harness.pipeline.builds.plan import make_plan
from tests.support import specs


def plan(spec, **options):
    return make_plan(
        settings.load({"specs": [spec], "tool": "rehearse", "tool_options": options, "cluster": "embedded"}), {}
    )


def test_the_faults_follow_the_unbroken_run_on_a_cluster_that_can_lose_a_node():
    made = plan(specs.write("job.yaml", specs.job("toy")))
    assert [test.name for test in made.parallel] == ["toy-unbroken"]
    faults = ["toy-preempted", "toy-killed", "toy-killed-while-saving", "toy-node-lost"]
    assert [test.name for test in made.exclusive] == faults
    assert made.settings.fit
    assert made.cluster.embedded.node_faults


@pytest.mark.parametrize(
    ("spec", "options", "words"),
    [("smoke", {}, "a test of the operator"), ("job.yaml", {"progress": "x"}, "two groups")],
)
def test_bad_input_is_refused_before_there_is_a_cluster(spec, options, words):
    specs.write("job.yaml", specs.job())
    assert words in plan(spec, **options).problem.summary


def test_only_the_chosen_faults_are_rehearsed():
    job = specs.write("job.yaml", specs.job("toy"))
    made = plan(job, faults="killed, preempted")
    assert [test.name for test in made.exclusive] == ["toy-preempted", "toy-killed"]
    assert not made.cluster.embedded.node_faults
    for wrong in ("kiled", ""):
        with pytest.raises(HarnessError, match="one or more of preempted"):
            plan(job, faults=wrong)
