"""Each kind of expectation, on a record that meets it and on one that does not."""

import pytest

from harness.model.record import Change, ContainerLog, Record
from harness.runner.checks import judging
from harness.runner.checks.evaluate import Observed
from harness.specs.schema.spec import Expectations


def job(*true, version):
    conditions = [{"type": kind, "status": "True"} for kind in true]
    return {"kind": "TFJob", "metadata": {"uid": "j", "resourceVersion": version}, "status": {"conditions": conditions}}


def pod(uid, phase, version):
    labels = {"training.kubeflow.org/replica-type": "worker", "training.kubeflow.org/replica-index": "0"}
    metadata = {"uid": uid, "name": "j-worker-0", "labels": labels, "resourceVersion": version}
    return {"kind": "Pod", "metadata": metadata, "status": {"phase": phase}}


# The pod's success is seen after the job's, but was stored before it.
STATES = [
    (job("Running", version="1"), False),
    (pod("old", "Failed", "2"), False),
    (job("Restarting", version="3"), False),
    (pod("old", "Failed", "4"), True),
    (job("Succeeded", version="6"), False),
    (pod("new", "Succeeded", "5"), False),
]
RECORD = Record(
    job=STATES[4][0],
    pods=[STATES[3][0], STATES[5][0]],
    changes=[Change(at=0, object=state, deleted=deleted) for state, deleted in STATES],
    events=[
        {"reason": "TFJobRestarting", "type": "Warning", "involvedObject": {"kind": "TFJob"}},
        {"reason": "Pulled", "involvedObject": {"kind": "Pod"}},
    ],
    logs=[
        ContainerLog(pod_uid=uid, replica="worker-0", container="tensorflow", file="", text=f"I am {uid}\n")
        for uid in ("old", "new")
    ],
)
W0 = {"replica": "worker-0"}


@pytest.mark.parametrize(
    ("met", "unmet", "said"),
    [
        ({}, {"outcome": "Unfinished"}, "marked Succeeded, and should be Unfinished"),
        ({"never": [{"condition": "Failed"}]}, {"never": [{"condition": "Restarting"}]}, "this came true"),
        ({"never": [W0 | {"phase": "Running"}]}, {"never": [W0 | {"phase": "Failed"}]}, "this came true"),
        ({"never": [W0 | {"logs": "other"}]}, {"never": [W0 | {"logs": "old$"}]}, "this came true"),
        ({"never": [{"event": "Pulled"}]}, {"never": [{"event": "TFJobRestarting"}]}, "this came true"),
        (
            {"order": [W0 | {"phase": "Succeeded"}, {"condition": "Succeeded"}]},
            {"order": [{"condition": "Restarting"}, {"condition": "Running"}]},
            '{"condition": "Running"} came before {"condition": "Restarting"}',
        ),
        ({"order": [{"condition": "Running"}]}, {"order": [{"condition": "Created"}]}, "never came true"),
        ({"objects": [W0 | {"replaced": True}]}, {"objects": [W0 | {"replaced": False}]}, "has been replaced"),
        ({"objects": [W0 | {"replaced": 1}]}, {"objects": [W0 | {"replaced": 2}]}, "1 in all"),
        ({"objects": [{"pods": ["worker-0"]}]}, {"objects": [{"pods": []}]}, "there are pods for worker-0"),
        ({"objects": [{"services": []}]}, {"objects": [{"service": "worker-0"}]}, "service of worker-0 is absent"),
        ({"objects": [{"job": {}}]}, {"objects": [{"job": "absent"}]}, "the job is there"),
        ({"objects": [{"condition": "Running", "absent": True}]}, {"objects": [{"condition": "Running"}]}, "absent"),
        (
            {"objects": [{"object": "configmap/c", "match": {"data": {"a": 1}}}]},
            {"objects": [{"object": "configmap/c", "match": {"data": {"a": 2}}}]},
            'in configmap/c, data.a is "1", and should be 2',
        ),
        ({"logs": [W0 | {"matches": "^I am old$"}]}, {"logs": [W0 | {"matches": "^am"}]}, "does not match ^am\nI am"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_expectation_can_be_met_and_unmet(met, unmet, said):
    observed = Observed(RECORD, {"configmap/c": {"data": {"a": "1"}}})
    assert judging.check_expectations(observed, Expectations(**met)) is None
    assert said in judging.check_expectations(observed, Expectations(**unmet)).reasons[0]


def test_a_pod_that_the_test_made_does_not_bear_out_the_jobs_success():
    found = judging.check_expectations(Observed(RECORD, own={"new"}), Expectations())
    assert found.obstacle.cause == "operator-misbehaved"


def test_an_absence_counts_only_once_its_subject_has_been_there():
    observed = Observed(RECORD)
    assert judging.check_expectations(observed, Expectations(never=[{"job": "absent"}])) is None
    assert judging.check_expectations(observed, Expectations(never=[{"pods": []}]))
    assert judging.check_expectations(
        observed, Expectations(order=[W0 | {"absent": True}, {"condition": "Restarting"}])
    )


def test_the_pods_of_other_controllers_are_not_the_jobs():
    theirs = pod("theirs", "Succeeded", "2")
    theirs["metadata"]["ownerReferences"] = [{"kind": "Job", "controller": True}]
    changes = [Change(at=0, object=state) for state in (job("Succeeded", version="1"), theirs)]
    observed = Observed(Record(job=changes[0].object, pods=[theirs], changes=changes))
    assert judging.check_expectations(observed, Expectations()).obstacle.cause == "operator-misbehaved"
    assert judging.check_never(observed, Expectations(never=[W0])) is None
