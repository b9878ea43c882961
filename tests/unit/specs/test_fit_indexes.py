"""A fitted Job or JobSet names no index that it has lost, since the API server would refuse it."""

import pytest

from tests.unit.specs.test_fitting import fitted

POD = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "builtin:probe"}]}}


def make_spec(size, **more):
    return {"completionMode": "Indexed", "completions": size, "parallelism": size, "template": POD} | more


def make_jobset(replicas, spec, **more):
    role = {"name": "worker", "replicas": replicas, "template": {"spec": spec}}
    head = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "j"}}
    return head | {"spec": {"replicatedJobs": [role], **more}}


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ({"succeededIndexes": "0"}, {"succeededIndexes": "0"}),
        ({"succeededIndexes": "0-7", "succeededCount": 6}, {"succeededIndexes": "0-1", "succeededCount": 2}),
        ({"succeededIndexes": "0,2-5", "succeededCount": 3}, {"succeededIndexes": "0", "succeededCount": 1}),
        ({"succeededIndexes": "7"}, {"succeededIndexes": "1"}),
        ({"succeededCount": 6}, {"succeededCount": 2}),
    ],
)
def test_a_success_policy_follows_the_new_size(written, wanted):
    spec = make_spec(8, successPolicy={"rules": [written]})
    job = fitted({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec}).job
    assert job["spec"]["successPolicy"]["rules"] == [wanted]


def test_a_jobsets_coordinator_and_limits_follow_the_new_size():
    spec = make_spec(4, backoffLimitPerIndex=0, maxFailedIndexes=3, successPolicy={"rules": [{"succeededCount": 4}]})
    made = fitted(make_jobset(2, spec, coordinator={"replicatedJob": "worker", "jobIndex": 1, "podIndex": 3}))
    assert made.job["spec"]["coordinator"] == {"replicatedJob": "worker", "jobIndex": 0, "podIndex": 1}
    spec = made.job["spec"]["replicatedJobs"][0]["template"]["spec"]
    assert (spec["maxFailedIndexes"], spec["successPolicy"]["rules"]) == (2, [{"succeededCount": 2}])
    assert "changed podIndex from 3 to 1" in [change.what for change in made.changes]


def test_a_job_that_keeps_its_size_keeps_its_mistake():
    coordinator = {"replicatedJob": "worker", "podIndex": 5}
    assert fitted(make_jobset(1, make_spec(2), coordinator=coordinator)).job["spec"]["coordinator"] == coordinator
