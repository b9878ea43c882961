"""A cluster-wide object whose name another test has used."""

import pytest

from harness.model import labels
from harness.model.failures import HarnessError
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.runner.setup.namespaces import NamespaceScope
from harness.specs.schema.site import Site
from tests.support import specs
from tests.support.fake_api import FakeApi, in_turn, status

CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
HIGH = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}}
CONFLICT = status(409, "already exists")


def make_scope(kube, namespace=None):
    return NamespaceScope(kube, "t~2", {labels.BUILD_LABEL: "b"}, Site(), namespace, lambda _: None)


def earlier(**metadata):
    return 200, HIGH | {"metadata": {"name": "high", "uid": "old", "labels": {labels.TEST_LABEL: "t-1"}, **metadata}}


def test_it_is_made_once_the_earlier_one_has_gone(tmp_path):
    going = earlier(deletionTimestamp="2026-01-01T00:00:00Z")
    with FakeApi(in_turn(CONFLICT, *[going] * 3, status(404, "gone"), (201, {"metadata": {"uid": "new"}}))) as api:
        (scope := make_scope(api.kube(tmp_path))).create(HIGH, CLASSES)
    assert scope.uids == {"new"}


def test_one_that_stays_is_named_with_the_remedy_and_left_alone(tmp_path):
    with FakeApi(in_turn(CONFLICT, earlier())) as api, pytest.raises(HarnessError, match="t-1 still has") as raised:
        (scope := make_scope(api.kube(tmp_path))).create(HIGH, CLASSES)
    assert "${{namespace}}" in raised.value.failure.remedy
    assert scope.paths == []


def test_in_a_shared_namespace_the_job_follows_its_new_name():
    job = specs.job()
    TFJOB.list_templates(job)[0]["spec"]["priorityClassName"] = "high"
    job, renamed = make_scope(None, "shared").make_names_unique([job, HIGH])
    assert TFJOB.list_templates(job)[0]["spec"]["priorityClassName"] == renamed["metadata"]["name"] != "high"
