"""No write of a test gets beyond what it made without consent and a stored undo."""

import ast
import json
import shutil
from pathlib import Path

import pytest

import harness
from harness.host import dirs
from harness.host.deadline import Deadline
from harness.kube.proxy import call_pod
from harness.model import labels, merge_patches, outcomes
from harness.model.failures import HarnessError
from harness.model.outcomes import Outcome
from harness.pipeline.builds import heartbeat, undo
from harness.pipeline.steps import teardown
from harness.specs.schema.site import Site
from harness.tools.sweep import leaks
from tests.support.builds import open_build
from tests.support.fake_api import FakeApi, status

NODE = "/api/v1/nodes/a"
SECRET = "/api/v1/namespaces/team/secrets/login"
CORDON = {"spec": {"unschedulable": True}}


class Cluster(FakeApi):
    def __init__(self, folder):
        super().__init__(self.reply)
        self.folder, self.refused, self.logs_at_write = folder, set(), []
        self.objects = {
            NODE: {"metadata": {"name": "a"}, "spec": {}},
            SECRET: {"metadata": {"name": "login"}, "data": {"a": "VGhlaXJzLTgx"}},
            "/api/v1/namespaces/team": {"metadata": {"name": "team"}},
        }

    def reply(self, request):
        if request.method != "GET":
            self.logs_at_write.append(self.read_log())
            if request.path in self.refused:
                return status(403, "not now")
        if request.method == "PATCH" and request.path in self.objects:
            self.objects[request.path] = merge_patches.combine(self.objects[request.path], json.loads(request.body))
        if request.method == "GET" and request.path not in self.objects:
            return status(404, "not found")
        return 200, self.objects.get(request.path, {})

    def open_guard(self, **settings):
        self.build = open_build(cluster="existing", kubeconfig=self.kubeconfig(self.folder), **settings)
        heartbeat.stop_guardian(self.build)
        self.build.save_outcome(outcomes.PROVISION, Outcome())
        return undo.open_guard(self.build, "t", Site(), Deadline(20))

    def read_log(self):
        return "".join(path.read_text() for path in self.build.folder.state.glob("undo/*.json"))

    @property
    def writes(self):
        return [(request.method, request.path) for request in self.requests if request.method != "GET"]


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as server:
        yield server


@pytest.mark.parametrize("shared", [None, "team"])
def test_without_consent_no_write_beyond_the_test_is_sent(cluster, shared):
    scope = cluster.open_guard(namespace=shared).scope
    own = f"/api/v1/namespaces/{scope.namespace}"
    beyond = [
        NODE,
        f"{NODE}/status",
        SECRET,
        "/api/v1/namespaces/team",
        "/api/v1/namespaces/team/finalize",
        "/api/v1/namespaces/team/pods/theirs/eviction",
        "/api/v1/namespaces/other/pods",
        "/apis/example.test/v1/things",
        f"{own}-2/pods/a",
        f"{own}/pods/../../../nodes/a",
        f"{own}/pods/a/%2e%2e/%2e%2e/%2e%2e/other",
        "/unknown",
    ]
    for path in beyond:
        for method in ("POST", "PUT", "PATCH", "DELETE", "delete"):
            with pytest.raises(HarnessError, match=r"consent-missing|was not sent"):
                scope.kube.within(Deadline(5)).connection.open(method, path, body={}, timeout=5)
    with pytest.raises(HarnessError, match="consent-missing"):
        scope.kube.delete("/api/v1/namespaces/team/pods")
    with pytest.raises(HarnessError, match="consent-missing"):
        scope.kube.request("DELETE", NODE, {}, {"dryRun": "All"})
    with pytest.raises(HarnessError, match="consent-missing"):
        call_pod(scope.kube, {"metadata": {"name": "a", "namespace": "team"}}, 80, "/exit/1", "POST")
    assert cluster.writes == []

    pod = f"{own}/pods/{scope.get_job_name({'metadata': {'name': 'job'}})}-worker-0"
    scope.kube.delete(pod)
    assert cluster.writes == [("DELETE", pod)]


def test_what_any_caller_makes_is_labelled_and_written_down(cluster):
    cluster.open_guard(namespace="team").scope.kube.request("POST", "/api/v1/namespaces/team/pods", {})
    metadata = json.loads(cluster.requests[-1].body)["metadata"]
    assert cluster.build.state.created_by_tests() == [f"/api/v1/namespaces/team/pods/{metadata['name']}"]
    assert metadata["labels"]["tfjob-harness/build"] == cluster.build.plan.cluster.name


def test_the_undo_is_stored_first_and_teardown_goes_straight_to_the_first_state(cluster):
    kube = cluster.open_guard(allow_disruptive=True).scope.kube
    kube.patch(NODE, CORDON)
    assert NODE in cluster.logs_at_write[0]
    for value in ("Yg==", "Yw=="):
        kube.patch(SECRET, {"data": {"a": value}})
    assert "VGhlaXJzLTgx" not in cluster.read_log()

    assert "undid the change to nodes/a" in teardown.tear_down(cluster.build, Deadline(20)).note
    assert cluster.writes[3:] == [("PATCH", SECRET), ("PATCH", NODE)]
    assert cluster.objects[SECRET]["data"] == {"a": "VGhlaXJzLTgx"}
    assert not cluster.objects[NODE]["spec"]["unschedulable"]


def test_an_undo_that_fails_is_reported_and_tried_again_and_does_not_stop_the_rest(cluster):
    kube = cluster.open_guard(allow_disruptive=True).scope.kube
    kube.patch(NODE, CORDON)
    kube.patch(SECRET, {"data": {"a": "Yg=="}})
    cluster.refused = {SECRET}
    failure = teardown.tear_down(cluster.build, Deadline(20)).failure
    assert (failure.cause, "secrets/login" in failure.summary) == ("undo-failed", True)
    assert not cluster.objects[NODE]["spec"]["unschedulable"]
    cluster.refused = set()
    assert teardown.tear_down(cluster.build, Deadline(20)).failure is None
    assert cluster.objects[SECRET]["data"] == {"a": "VGhlaXJzLTgx"}


def test_another_host_undoes_what_holds_no_text_and_reports_the_rest(cluster):
    kube = cluster.open_guard(allow_disruptive=True).scope.kube
    kube.patch(NODE, CORDON)
    kube.patch(SECRET, {"data": {"a": "Yg=="}})
    shutil.rmtree(dirs.get_state_dir() / "undo")
    assert "the host that ran the test" in teardown.tear_down(cluster.build, Deadline(20)).failure.summary
    assert not cluster.objects[NODE]["spec"]["unschedulable"]


def test_even_with_consent_a_write_that_has_no_undo_is_refused(cluster):
    kube = cluster.open_guard(allow_disruptive=True).scope.kube
    for write in (lambda: kube.delete("/api/v1/nodes"), lambda: kube.apply(NODE, CORDON)):
        with pytest.raises(HarnessError, match="could not be undone"):
            write()
    assert cluster.writes == []
    kube.delete("/api/v1/namespaces/team")
    assert undo.find_lasting_change(cluster.build) == "the deletion of namespaces/team cannot be undone"


def test_a_test_may_clear_the_status_of_a_marker_and_do_nothing_else_to_it(cluster):
    guard = cluster.open_guard()
    guard.markers = [marker := "/apis/kubeflow.org/v1/namespaces/marker/tfjobs/marker"]
    cleared = {"status": None}
    for path, patch in ((marker, cleared), (f"{marker}/status", {"status": {}}), (f"{marker}-2/status", cleared)):
        with pytest.raises(HarnessError, match="reaches beyond the test"):
            guard.scope.kube.patch(path, patch)
    guard.scope.kube.patch(f"{marker}/status", cleared)
    assert cluster.writes == [("PATCH", f"{marker}/status")]


def list_calls(*packages):
    root = Path(harness.__file__).parent
    for path in (path for package in packages for path in (root / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call):
                yield str(path.relative_to(root)), ast.unparse(node.func), node


def test_a_tests_code_has_no_other_way_to_the_cluster():
    ways = ("Kube", "Connection", "get_provider", "get_local_provider", "connect")
    assert {file for file, called, _ in list_calls("runner", "operators") if called.split(".")[-1] in ways} == {
        "runner/setup/guard.py"
    }


def test_outside_tests_only_these_modules_write():
    """One that is added must touch only what the harness installed, and store the path before it makes anything."""
    writers = set()
    for file, called, node in list_calls("pipeline", "operators", "cli", "airflow", "diagnosis"):
        client, _, verb = called.rpartition(".")
        is_raw_write = verb in ("request", "attempt", "open") and "'GET'" not in ast.unparse(node)
        if "kube" in client and (is_raw_write or verb in ("create", "apply", "patch", "patch_if_present", "delete")):
            writers.add(file)
    guarded = {"operators/control.py", "operators/marker.py", "pipeline/drivers/session.py"}
    of_our_own_operator = {"operators/installation.py", "operators/renewal.py", "operators/saved_folder.py"}
    of_our_own_operator.add("pipeline/steps/upgrade.py")
    # It asks for a token, which the cluster does not store.
    of_our_own_operator.add("operators/work_queues.py")
    dry_runs = {"operators/gate.py"}
    in_our_own_cluster = {"pipeline/steps/provision.py"}
    assert writers == guarded | of_our_own_operator | dry_runs | in_our_own_cluster


def test_a_sweep_lets_played_pods_go_even_if_the_undo_log_is_lost(cluster):
    cluster.open_guard()
    expired = {"name": "old", "deletionTimestamp": "2020-01-01T00:00:00Z", "labels": {labels.EXPIRY_LABEL: "1"}}
    pods = [{"metadata": {"name": name, "namespace": "old", "finalizers": [name]}} for name in ("theirs", "ours")]
    pods[1]["metadata"]["finalizers"] = [labels.PLAYED]
    cluster.objects["/api/v1/namespaces"] = {"items": [{"metadata": expired}]}
    cluster.objects["/api/v1/namespaces/old/pods"] = {"items": pods}
    for leak in leaks.find_in_existing_cluster(cluster.build.settings):
        leak.remove(Deadline(5))
    assert cluster.writes == [("PATCH", "/api/v1/namespaces/old/pods/ours")]
