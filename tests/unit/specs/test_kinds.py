import re

import pytest

from harness.model.failures import HarnessError
from harness.specs import loading
from harness.specs.schema.site import Site
from tests.support import specs


def replicated(kind, field, container, roles, **spec):
    template = {"spec": {"containers": [{"name": container, "image": "i"}]}}
    written = {name: {"replicas": count, "template": template} for name, count in roles.items()}
    return {"apiVersion": "kubeflow.org/v1", "kind": kind, "metadata": {"name": "j"}, "spec": {field: written, **spec}}


def pytorch(roles=None, container="pytorch", **spec):
    return replicated("PyTorchJob", "pytorchReplicaSpecs", container, roles or {"Worker": 1}, **spec)


def trainjob(name="j", **spec):
    head = {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "metadata": {"name": name}}
    return head | {"spec": {"runtimeRef": {"name": "torch"}, **spec}}


def as_test(job, **fields):
    return {"kind": "Test", "name": "t", "job": job, **fields}


def load(*documents):
    return loading.load([specs.write("t.yaml", *documents)])


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (pytorch({"Master": 2}), "Master should have `replicas: 1`"),
        (pytorch({"Wroker": 1}), "there is no role Wroker"),
        (pytorch(container="main"), "needs a container named pytorch"),
        (pytorch(nprocPerNode=2), "nprocPerNode: should be text"),
        (pytorch(elasticPolicy={"minReplicas": 3, "maxReplicas": 2}), "minReplicas is above maxReplicas"),
        (replicated("XGBoostJob", "xgbReplicaSpecs", "xgboost", {"Worker": 1}), "needs the role Master"),
        (trainjob(trainer={"numNodes": 0}), "numNodes"),
        (trainjob(trainer={"numNode": 2}), "numNodes"),
        (trainjob("j" * 60), "would be over 63 characters"),
        (as_test(trainjob(), roles={"node": 2}), "no TrainJob has roles of its own"),
        (as_test(trainjob(), steps=[{"wait": {"condition": "Running"}}]), "no TrainJob has the condition Running"),
        (as_test(pytorch(), steps=[{"api": {"fail": "pods"}}]), "should be create, update or delete"),
        (as_test(pytorch(), steps=[{"api": {"fail": "create pods", "code": 409}}]), "no real server says 409"),
        (as_test(pytorch(), steps=[{"play": {"start": "all"}}]), "played"),
        (as_test(pytorch(), expect={"outcome": "Any"}), "needs `invariants: strict`"),
    ],
)
def test_a_mistake_is_refused_with_its_place(document, message):
    with pytest.raises(HarnessError) as raised:
        load(document)
    text = "\n".join([raised.value.failure.summary, *raised.value.failure.evidence])
    assert message in text
    assert re.search(r"t\.yaml:\d+", text)


def test_a_queues_label_needs_kueue():
    job = pytorch()
    assert "addon:kueue" not in load(job)[0].requires
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team"}
    assert "addon:kueue" in load(job)[0].requires


def test_site_settings_reach_a_trainjobs_pods_through_a_patch():
    applied = Site(node_selector={"pool": "site"}).apply(trainjob())
    assert "'nodeSelector': {'pool': 'site'}" in repr(applied["spec"]["runtimePatches"])


def test_an_include_runs_shared_tests_on_its_own_folders_job():
    shared = {"kind": "Test", "job": "jobs/job.yaml", "variables": {"word": "theirs"}, "description": "${{word}}"}
    specs.write("tf/shared.yaml", shared | {"name": "kept", "tags": ["policy"]}, shared | {"name": "left"})
    specs.write("tf/jobs/job.yaml", specs.job())
    specs.write("torch/jobs/job.yaml", pytorch())
    include = {"files": ["../tf/shared.yaml"], "tag": "policy", "prefix": "torch-", "variables": {"word": "ours"}}

    (spec,) = loading.load([specs.write("torch/all.yaml", {"kind": "Include", **include})])

    assert (spec.name, spec.job_kind.name, spec.declared.description) == ("torch-kept", "PyTorchJob", "ours")
