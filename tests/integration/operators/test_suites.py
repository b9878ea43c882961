"""Each operator has its suite, and each suite its operator."""

import pytest

from harness.config import settings
from harness.model.failures import HarnessError
from harness.operators import sources
from harness.pipeline.builds.plan import make_plan
from harness.specs import jobs, loading
from tests.support import specs


@pytest.mark.parametrize(
    ("source", "suite"),
    [
        ("reference", "conformance"),
        ("kubeflow@v1.9.4", "conformance"),
        ("kubeflow@v2.3.0", "trainjob"),
        ("jobset@v0.12.0", "jobset"),
        ("mpi-operator@master", "mpijob"),
        ("git+git@example.com:me/jobset.git@fix#config/default", "jobset"),
        ("git+https://example.com/me/operator@like/jobset#manifests", "conformance"),
        ("/src/mpi-operator-v0.8.0/manifests/overlays/standalone", "mpijob"),
        ("/src/jobset/training-operator/manifests/overlays/standalone", "conformance"),
    ],
)
def test_an_operator_gets_the_suite_of_its_kind(source, suite):
    assert sources.choose_suite(source).name == f"builtin:{suite}"


@pytest.mark.parametrize(("suite", "release"), [("jobset", "jobset@v0.12.0"), ("mpijob", "mpi-operator@v0.8.0")])
def test_a_suite_gets_the_release_of_its_kind(suite, release):
    first = sources.choose_suite(release).first_test
    made = make_plan(settings.load({"specs": [suite], "select": [first], "offline": False, "cluster": "embedded"}), {})
    assert (made.problem, made.settings.operator_source) == (None, release)


def test_a_patch_by_name_sends_whole_lists_and_nothing_else():
    job = {"metadata": {"name": "j"}, "spec": {"roles": [{"name": "a", "size": 1, "old": 1}, {"name": "b"}], "ttl": 5}}
    patch = {"spec": {"roles": [{"name": "a", "size": 2, "old": None}], "ttl": None, "args": ["x"]}}
    whole = {"roles": [{"name": "a", "size": 2}, {"name": "b"}], "ttl": None, "args": ["x"]}
    assert jobs.complete_lists(patch, job) == {"spec": whole}


def test_items_that_share_a_name_all_outlive_a_patch():
    mounts = [{"name": "data", "mountPath": "/in"}, {"name": "data", "mountPath": "/out"}]
    more = [{"name": "shm", "mountPath": "/dev/shm"}]
    assert jobs.complete_lists(more, mounts) == [*mounts, *more]
    assert jobs.merge(more, mounts) == [*more, *mounts]
    assert jobs.merge(mounts, [{"name": "data", "readOnly": True}]) == [mounts[0] | {"readOnly": True}, mounts[1]]


def test_a_patch_by_name_of_a_role_that_the_job_lacks_is_refused():
    def load(name):
        pod = {"spec": {"containers": [{"name": "main", "image": "builtin:probe"}]}}
        roles = [{"name": "worker", "template": {"spec": {"template": pod}}}]
        job = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "j"}}
        step = {"by_name": True, "patch": {"spec": {"replicatedJobs": [{"name": name, "replicas": 2}]}}}
        test = {"kind": "Test", "name": "t", "job": job | {"spec": {"replicatedJobs": roles}}, "steps": [step]}
        return loading.load([specs.write("test.yaml", test)])

    assert load("worker")
    with pytest.raises(HarnessError, match="the job has no role wroker; did you mean"):
        load("wroker")
