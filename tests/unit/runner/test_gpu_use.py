from types import SimpleNamespace

import pytest

from harness.model import labels
from harness.model.record import Record
from harness.runner.checks import gpu_use
from harness.runner.recording.gpu_use import fetch_gpu_use
from tests.support import specs


def make_record(uses, outcome="Succeeded", node_labels=None):
    job = specs.job("j", replicas=len(uses), resources={"limits": {"nvidia.com/gpu": 1}})
    job |= {"status": {"conditions": [{"type": outcome, "status": "True"}]}}
    job["metadata"]["uid"] = "job"
    pods = []
    for index in range(len(uses)):
        marks = {"job-name": "j", "replica-type": "worker", "replica-index": str(index)}
        metadata = {
            "name": f"j-worker-{index}",
            "uid": str(index),
            "labels": {f"training.kubeflow.org/{name}": value for name, value in marks.items()},
            "ownerReferences": [{"kind": "TFJob", "name": "j", "uid": "job", "controller": True}],
        }
        spec = job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"] | {"nodeName": "node"}
        pods.append({"metadata": metadata, "spec": spec})
    known = {str(index): use for index, use in enumerate(uses) if use is not None}
    return Record(job=job, pods=pods, gpu_use=known, nodes=[{"metadata": {"labels": node_labels or {}}}])


def judge(record, **fields):
    spec = specs.loaded(**fields)
    failure = gpu_use.find_unused_gpu(record, spec)
    return failure and failure.cause, any("not checked" in note for note in gpu_use.list_caveats(record, spec))


@pytest.mark.parametrize(
    ("uses", "cause", "is_unchecked"),
    [
        ([False, False], "gpu-unused", False),
        ([False, True], None, False),
        ([None, True], None, False),
        ([None, False], None, True),
        ([None], None, True),
    ],
)
def test_a_job_fails_only_if_no_replica_can_have_used_its_gpu(uses, cause, is_unchecked):
    assert judge(make_record(uses)) == (cause, is_unchecked)


@pytest.mark.parametrize("use", [False, None])
def test_jobs_that_need_not_use_a_gpu_are_not_judged(use):
    assert judge(make_record([use], "Failed")) == (None, False)
    assert judge(make_record([use], node_labels={labels.FAKE_GPUS_LABEL: "true"})) == (None, False)
    assert judge(make_record([use]), requires=["any-gpu"]) == (None, False)


@pytest.mark.parametrize(
    ("shares", "uses", "with_memory", "known"),
    [
        (None, 1, [], {"0": True, "1": True}),
        ("2", 0, [], {"0": False, "1": False}),
        ("2", 1, [], {}),
        ("2", 1, ["1"], {"1": True}),
        ("2", 2, [], {"0": True, "1": True}),
    ],
)
def test_opens_that_the_looks_of_sharing_pods_could_explain_are_no_use(shares, uses, with_memory, known):
    record = make_record([None, None], node_labels={labels.EMBEDDED_LABEL: "true", labels.GPU_SHARES_LABEL: shares})
    plugin = SimpleNamespace(request=lambda *_: dict.fromkeys(("0", "1", "of-another-test"), uses))
    assert fetch_gpu_use(plugin, record, with_memory) == known
    assert gpu_use.has_shared_gpus(record) == bool(shares)
