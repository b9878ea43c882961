"""Teardown on a cluster that other people use too."""

import pytest

from harness.host.deadline import Deadline
from harness.kube.removal import delete_ours
from harness.model import outcomes
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.model.labels import BUILD_LABEL, TEST_LABEL
from harness.model.outcomes import Outcome
from harness.operators.installation import CRDS, Installation
from harness.pipeline.builds import heartbeat
from harness.pipeline.steps import teardown
from harness.runner.setup.namespaces import CreatedObjects
from tests.support.builds import open_build
from tests.support.fake_api import PLAIN_404, FakeApi, status

NAMESPACE = "/api/v1/namespaces/kubeflow"
DEPLOYMENT = "/apis/apps/v1/namespaces/kubeflow/deployments/operator"
PYTORCH_CRD = f"{CRDS}/pytorchjobs.kubeflow.org"
PYTORCH_JOBS = "/apis/kubeflow.org/v1/pytorchjobs"
CLAIMS = f"{NAMESPACE}/persistentvolumeclaims"
INSTALLED = (f"{CRDS}/{TFJOB.crd_name}", PYTORCH_CRD, NAMESPACE, DEPLOYMENT)


def make_object(name, owner=None, **metadata):
    return {"metadata": {"name": name, "uid": name, "labels": {BUILD_LABEL: owner} if owner else {}, **metadata}}


def make_crd(kind, owner):
    plural = f"{kind.lower()}s"
    versions = [{"name": "v0", "served": False, "storage": False}, {"name": "v1", "served": True, "storage": True}]
    return make_object(f"{plural}.kubeflow.org", owner) | {
        "spec": {"group": "kubeflow.org", "names": {"kind": kind, "plural": plural}, "versions": versions},
        "status": {"conditions": [{"type": "Established", "status": "True"}]},
    }


def listing(*items):
    return 200, {"items": list(items)}


def resources(*kinds):
    common = {"namespaced": True, "verbs": ["list", "delete"]}
    return 200, {"resources": [{"name": f"{kind.lower()}s", "kind": kind, **common} for kind in kinds]}


class Cluster(FakeApi):
    """It holds an operator that the build installed, and what Kubernetes adds to that."""

    def __init__(self):
        super().__init__(self.reply)
        self.replies = {}

    def open_build(self, folder, **settings):
        self.build = open_build(
            cluster="existing", kubeconfig=self.kubeconfig(folder), operator="reference", **settings
        )
        heartbeat.stop_guardian(self.build)
        self.build.save_outcome(outcomes.PROVISION, Outcome())
        self.build.state.store(Installation(paths=INSTALLED))
        owner = self.owner = self.build.plan.cluster.name
        self.replies = {
            INSTALLED[0]: (200, make_crd("TFJob", owner)),
            PYTORCH_CRD: (200, make_crd("PyTorchJob", owner)),
            NAMESPACE: (200, make_object("kubeflow", owner)),
            DEPLOYMENT: (200, make_object("operator", owner)),
            "/apis/kubeflow.org/v1/tfjobs": listing(make_object("ours", owner)),
            PYTORCH_JOBS: listing(),
            "/api/v1": resources("Pod", "ServiceAccount", "Event", "PersistentVolumeClaim"),
            "/apis": (200, {"groups": [{"versions": [{"groupVersion": "apps/v1"}]}]}),
            "/apis/apps/v1": resources("Deployment"),
            DEPLOYMENT.rpartition("/")[0]: listing(make_object("operator", owner)),
            f"{NAMESPACE}/pods": listing(make_object("operator-1", ownerReferences=[{"uid": "operator"}])),
            f"{NAMESPACE}/serviceaccounts": listing(make_object("default")),
            f"{NAMESPACE}/events": listing(make_object("started")),
            CLAIMS: listing(),
        }

    def reply(self, request):
        find = self.replies.pop if request.method == "DELETE" else self.replies.get
        return find(request.path, status(404, "not found"))

    def tear_down(self):
        return teardown.tear_down(self.build, Deadline(60)).note

    @property
    def deleted(self):
        return {request.path for request in self.requests if request.method == "DELETE"}


@pytest.fixture
def cluster(tmp_path):
    with Cluster() as server:
        server.open_build(tmp_path)
        yield server


def test_an_operator_that_nobody_else_uses_is_removed(cluster):
    assert (cluster.tear_down(), cluster.deleted) == ("", set(INSTALLED))


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (listing(make_object("theirs", namespace="team")), "the PyTorchJob team/theirs is not ours"),
        (listing(make_object("theirs", "another-build")), "the PyTorchJob theirs is not ours"),
        (status(403, "this user cannot list"), "cannot be listed"),
        (PLAIN_404, "cannot be listed"),
    ],
)
def test_the_operator_stays_if_any_of_its_crds_may_have_other_peoples_objects(cluster, reply, reason):
    cluster.replies[PYTORCH_JOBS] = reply
    note = cluster.tear_down()
    assert cluster.deleted == set()
    assert note.startswith("the operator stays")
    assert reason in note


def test_what_a_tests_job_made_in_its_own_namespace_does_not_keep_the_operator(cluster):
    labels = {BUILD_LABEL: cluster.owner, TEST_LABEL: "job"}
    cluster.replies["/api/v1/namespaces/test"] = 200, make_object("test", labels=labels)
    cluster.replies[PYTORCH_JOBS] = listing(make_object("unlabelled", namespace="test"))
    assert (cluster.tear_down(), cluster.deleted) == ("", set(INSTALLED))


@pytest.mark.parametrize(
    ("path", "reply", "reason"),
    [
        (CLAIMS, listing(make_object("data")), "the PersistentVolumeClaim data is not ours"),
        (CLAIMS, listing(make_object("data", ownerReferences=[{"uid": "elsewhere"}])), "data is not ours"),
        (CLAIMS, status(403, "this user cannot list"), "cannot be listed"),
        ("/apis/apps/v1", status(403, "this user cannot get"), "cannot be listed"),
    ],
)
def test_a_namespace_stays_if_it_may_hold_other_peoples_objects(cluster, path, reply, reason):
    cluster.replies[path] = reply
    note = cluster.tear_down()
    assert cluster.deleted == set(INSTALLED) - {NAMESPACE}
    assert note.startswith("namespaces/kubeflow stays")
    assert reason in note


def test_a_crd_that_a_test_made_stays_with_other_peoples_objects(cluster, tmp_path):
    cluster.build.state.store(Installation())
    cluster.build.state.remember_created("job", CreatedObjects(paths=(PYTORCH_CRD,)))
    cluster.replies[PYTORCH_JOBS] = listing(make_object("theirs"))

    # A test's own clean-up comes first.
    assert delete_ours(cluster.kube(tmp_path), [PYTORCH_CRD], cluster.owner) == []
    assert "pytorchjobs.kubeflow.org stays" in cluster.tear_down()
    assert cluster.deleted == set()


def test_a_user_who_is_confined_to_a_namespace_finds_a_lost_tests_objects_there(tmp_path):
    pods = "/api/v1/namespaces/team/pods"
    with Cluster() as cluster:
        cluster.open_build(tmp_path, namespace="team")
        labels = {BUILD_LABEL: cluster.owner, TEST_LABEL: "job"}
        pod = make_object("client", namespace="team", labels=labels, creationTimestamp="2020-01-01T00:00:00Z")
        cluster.replies |= {"/api/v1/pods": status(403, "this user cannot list"), pods: listing(pod)}
        cluster.replies[f"{pods}/client"] = 200, pod

        assert (cluster.tear_down(), cluster.deleted) == ("", {*INSTALLED, f"{pods}/client"})


def test_a_failed_search_for_a_lost_tests_objects_is_noted_and_the_recorded_ones_still_go(cluster):
    cluster.replies["/api/v1/pods"] = status(400, "an injected fault")
    assert cluster.tear_down().startswith("some objects may be left")
    assert cluster.deleted == set(INSTALLED)


def test_a_job_loses_the_finalizer_that_its_deleted_operator_can_no_longer_remove(tmp_path):
    path = "/apis/kubeflow.org/v1/namespaces/test/pytorchjobs/held"

    class Holding(Cluster):
        def reply(self, request):
            if (request.method, request.path) == ("DELETE", PYTORCH_CRD):
                return 200, {}
            if request.method == "PATCH":
                assert (request.path, DEPLOYMENT in self.deleted) == (path, True)
                del self.replies[PYTORCH_CRD]
            return super().reply(request)

    with Holding() as cluster:
        cluster.open_build(tmp_path)
        marks = {"finalizers": ["example.com/operator"], "deletionTimestamp": "2026-01-01T00:00:00Z"}
        job = make_object("held", cluster.owner, namespace="test", resourceVersion="1", **marks)
        cluster.replies |= {PYTORCH_JOBS: listing(job), path: (200, job)}
        assert not teardown.tear_down(cluster.build, Deadline(20)).failure
        assert PYTORCH_CRD not in cluster.replies
