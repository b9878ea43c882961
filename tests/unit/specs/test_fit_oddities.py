"""Manifests as people really write them: empty fields, a site's own names, and counts that disagree."""

import pytest

from harness.model.changes import describe_changes, list_untested
from harness.specs.fitting.fit import fit
from tests.unit.specs.test_fitting import (
    GPU,
    ITS_SITE,
    LAPTOP,
    RUNTIME,
    WITH_SHARED_GPU,
    fitted,
    get_container,
    load,
    make_job,
)


@pytest.mark.parametrize("target", [LAPTOP, ITS_SITE])
@pytest.mark.parametrize("bound", ["requests", "limits"])
@pytest.mark.parametrize("name", ["cpu", "memory", GPU, "rdma/ib"])
def test_an_empty_amount_counts_as_not_written(name, bound, target):
    written = {"requests": {"ephemeral-storage": "1Ti"}, "limits": {"ephemeral-storage": "1Ti"}}
    with_empty = written | {bound: written[bound] | {name: None}}
    empty, clean = (fitted(make_job(resources=each), target=target) for each in (with_empty, written))
    assert (empty.job, empty.changes) == (clean.job, clean.changes)


def test_a_job_that_cannot_be_fitted_fails():
    spec = load(make_job(spec={"elasticPolicy": {"maxReplicas": 2}}))
    spec.job["spec"]["elasticPolicy"]["maxReplicas"] = "many"
    (problem,) = fit(spec, LAPTOP).list_template_problems(())
    assert "--fit" in problem


@pytest.mark.parametrize("model", ["a40", "a100-80gb", "h200", "l4", "l40s", "t4", "rtxa6000", "gh200", "tesla-v100"])
def test_a_gpu_may_be_named_for_its_model(model):
    spec = fitted(make_job(resources={"limits": {f"nvidia.com/{model}": 4}}), target=WITH_SHARED_GPU)
    assert get_container(spec)["resources"]["limits"] == {GPU: 1}


@pytest.mark.parametrize("other", ["ib0", "cx7", "p0", "mlnxnics", "hostdev", "rdma_a", "gpumem"])
def test_the_other_resources_of_nvidia_are_not_gpus(other):
    spec = fitted(make_job(resources={"limits": {f"nvidia.com/{other}": 4}}), target=WITH_SHARED_GPU)
    assert get_container(spec)["resources"]["limits"] == {}


@pytest.mark.parametrize("workers", [2, 3, 4])
def test_the_launcher_of_an_elastic_job_may_count_on_pods_that_come_later(workers):
    elastic = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 8}}
    spec = fitted(make_job(roles={"Worker": workers}, spec=elastic, command=["torchrun", "--nnodes=5", "t.py"]))
    assert get_container(spec)["command"][1] == "--nnodes=2"


@pytest.mark.parametrize("count", ["5", "5:8"])
def test_a_launcher_that_would_wait_for_ever_is_not_put_right(count):
    spec = fitted(make_job(command=["torchrun", f"--nnodes={count}", "t.py"]))
    assert get_container(spec)["command"][1] == f"--nnodes={count}"
    assert f"left --nnodes at {count}, which is more pods than the job ever has" in describe_changes(spec.changes)


def test_a_variable_with_a_default_follows():
    job = make_job(command=["sh", "-c", "torchrun --nproc_per_node=${G:-1} t.py"], env=[{"name": "G", "value": "8"}])
    assert get_container(fitted(job))["env"][0]["value"] == "1"


@pytest.mark.parametrize(
    ("fields", "scale"),
    [
        ({"command": ["bash", "run.sh"]}, "4 pods of 8 GPUs"),
        ({"command": ["bash", "run.sh"], "roles": {"Master": 1}}, "1 pod of 8 GPUs"),
        ({"command": ["torchrun", "t.py"]}, "32 ranks"),
        ({"command": ["torchrun", "t.py"], "resources": {}}, "4 pods"),
        ({"command": ["torchrun", "--nproc-per-node=1", "t.py"]}, "4 ranks"),
        ({"resources": {"limits": {GPU: 1}}}, "4 ranks"),
    ],
)
def test_the_untested_size_claims_no_number_of_ranks_that_is_not_known(fields, scale):
    untested = list_untested(fitted(make_job(**fields)).changes)
    assert [each for each in untested if each[0].isdigit()] == [scale]


def test_each_untested_limit_is_named_once():
    untested = list_untested(fitted(make_job()).changes)
    assert [each for each in untested if "limit" in each] == ["its cpu limit", "its memory limit"]


def make_train_job(runtime, *command):
    spec = {"runtimeRef": {"name": runtime}, "trainer": {"numNodes": 4, "command": list(command)}}
    return {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "metadata": {"name": "t"}, "spec": spec}


@pytest.mark.parametrize("job", [make_train_job("our-pytorch", "python"), make_train_job("h100", "torchrun", "t.py")])
def test_the_stock_runtime_stands_in_for_a_sites_own(job):
    spec = fit(load(job), LAPTOP, RUNTIME | {"metadata": {"name": "torch-distributed"}})
    assert spec.job_kind.find_runtime(spec.job, spec.companions)
    assert f"the runtime {job['spec']['runtimeRef']['name']}" in list_untested(spec.changes)
    assert spec.original.job["spec"]["runtimeRef"] == job["spec"]["runtimeRef"]


@pytest.mark.parametrize("job", [make_train_job("jax", "python"), make_train_job("torch", "mpirun", "python")])
def test_it_stands_in_only_for_one_that_torchrun_uses(job):
    assert load(job).job_kind.refer_to_stock_runtime(job) is None
