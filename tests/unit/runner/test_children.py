"""A record has the objects that its job owns, and nobody else's."""

import json

import pytest

from harness.model.failures import error
from harness.model.record import Record
from harness.runner.recording.children import fetch_children

METADATA = {"name": "job", "namespace": "team", "uid": "job"}
TRAINJOB = Record(job={"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "metadata": METADATA})
TOKEN = {"projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}}


def owned(name, owner, **fields):
    return {"metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner}]}, **fields}


class Server:
    def __init__(self, answers):
        self.answers, self.asked = answers, []

    def find(self, path):
        self.asked.append(path.rpartition("/namespaces/team/")[2])
        if isinstance(found := self.answers.get(self.asked[-1]), Exception):
            raise found
        return found

    def items_if_allowed(self, path):
        return self.find(path) or []


def test_what_the_job_owns_is_followed_down_and_a_secret_has_only_its_keys():
    volumes = [{"secret": {"secretName": name}} for name in ("ssh", "users")]
    ssh = owned("ssh", "job", type="Opaque", data={"key": "c2VjcmV0"})
    ssh["metadata"]["annotations"] = {"last-applied": "c2VjcmV0"}
    kube = Server(
        {
            "jobsets": [owned("set", "job", spec={"volumes": volumes})],
            "jobs": [owned("node", "set"), owned("theirs", "another")],
            "secrets/ssh": ssh,
            "secrets/users": owned("users", "another"),
        }
    )

    found = fetch_children(kube, TRAINJOB)

    assert [obj["metadata"]["name"] for obj in found] == ["set", "node", "ssh"]
    assert (found[-1]["keys"], found[-1]["type"]) == (["key"], "Opaque")
    assert "c2VjcmV0" not in json.dumps(found)
    assert "secrets" not in kube.asked


@pytest.mark.parametrize(
    ("pod", "asked"),
    [
        ({"spec": {"serviceAccountName": "default", "volumes": [TOKEN]}}, []),
        ({"spec": {"serviceAccountName": "launcher"}}, ["serviceaccounts", "roles", "rolebindings"]),
        ({"spec": {"volumes": [TOKEN, {"configMap": {"name": "hosts"}}]}}, ["configmaps"]),
        ({"metadata": {"labels": {"scheduling.x-k8s.io/pod-group": "job"}}}, ["podgroups"]),
    ],
)
def test_only_what_the_pods_show_a_sign_of_is_asked_for(pod, asked):
    kube = Server({})

    assert fetch_children(kube, Record(job={"kind": "TFJob", "metadata": METADATA}, pods=[pod])) == ()
    assert kube.asked == asked


def test_a_listing_that_fails_is_not_taken_as_empty():
    assert fetch_children(Server({"configmaps": error("timed-out", "no answer")}), TRAINJOB) is None
