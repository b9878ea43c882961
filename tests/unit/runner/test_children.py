"""A record has the objects that its job owns, and nobody else's."""

from harness.model.failures import error
from harness.model.record import Record
from harness.runner.recording.children import fetch_children

RECORD = Record(job={"kind": "TFJob", "metadata": {"name": "job", "namespace": "team", "uid": "job"}})


def owned(name, owner):
    return {"metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner}]}}


class Listings(dict):
    def items_if_allowed(self, path):
        found = self.get(path.rpartition("/namespaces/team/")[2], [])
        if isinstance(found, Exception):
            raise found
        return found


def test_what_the_job_owns_is_followed_down_and_has_no_secret():
    kube = Listings(
        jobsets=[owned("set", "job")],
        jobs=[owned("node", "set"), owned("theirs", "another")],
        secrets=[owned("ssh", "job")],
    )

    found = fetch_children(kube, RECORD)

    assert [(obj["kind"], obj["metadata"]["name"]) for obj in found] == [("JobSet", "set"), ("Job", "node")]


def test_a_listing_that_fails_is_not_taken_as_empty():
    assert fetch_children(Listings(configmaps=error("timed-out", "no answer")), RECORD) is None
