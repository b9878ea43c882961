"""What a test may do beyond its namespace, and what is left of that once it has ended or been killed."""

import base64
import json
import shutil
import signal
from pathlib import Path

import pytest

from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.connection import Connection
from tests.support import specs
from tests.support.program import eventually, harness, started
from tests.support.results import Published

pytestmark = pytest.mark.usefixtures("_clusters_go_down")

PROBE = {"command": ["python", "-m", "probe"]}
UNFINISHED = {"outcome": "Unfinished"}
NODE = "/api/v1/nodes/node"
CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
HANDLES_SIGTERM = """
import signal, time
signal.signal(15, lambda *_: print("handled SIGTERM", flush=True))
print("ready", flush=True)
time.sleep(999)
"""


def make_test(name, *steps, script="pass", replicas=1, pod=None, container=None, **fields):
    job = specs.job("j", script, replicas=replicas, **container or {})
    job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"].update(pod or {})
    return {"kind": "Test", "name": name, "job": job, "steps": list(steps), **fields}


def write(results, *tests):
    shutil.rmtree(results, ignore_errors=True)
    return "run", specs.write(f"{results}.yaml", *tests), "--offline", "--results", results


def run(*tests, flags=("--reuse",)):
    said = harness(*write("results", *tests), *flags).stderr
    return Published.only_in(), said


def kill_when(has_happened, test, *flags, sent=signal.SIGKILL):
    """Return the note of the teardown that follows."""
    with started(*write("killed", test), *flags) as process:
        eventually(lambda: has_happened() or process.poll() is not None, 300)
        assert process.poll() is None
        process.send_signal(sent)
        process.wait()

    def find_teardown():
        outcomes = (json.loads(path.read_text()) for path in Path("killed").rglob("steps/teardown.json"))
        return next((outcome for outcome in outcomes if outcome["started_at"]), None)

    outcome = eventually(find_teardown, 400)
    assert outcome["failure"] is None
    return outcome["note"]


def list_clusters():
    return sorted(Path("state/clusters").iterdir())


def connect():
    (cluster,) = list_clusters()
    kubeconfig = (cluster / "kubeconfig").absolute()
    return Kube(Connection(kubeconfig), Deadline(1800)), ("--cluster", "existing", "--kubeconfig", str(kubeconfig))


def get_operator(kube):
    return kube.items("/apis/apps/v1/deployments")[0]["spec"]


@pytest.mark.extended
def test_other_peoples_objects_need_consent_and_are_put_back():
    run(make_test("installs-the-operator"))[0].assert_green()
    kube, existing = connect()
    kube.create("/api/v1/namespaces", {"metadata": {"name": "theirs"}})
    kube.create(CLASSES, {"metadata": {"name": "theirs"}, "value": 7})
    secrets, password = "/api/v1/namespaces/theirs/secrets", "Zq81-their-own-password"
    kube.create(secrets, {"metadata": {"name": "login"}, "stringData": {"a": password}})
    namespace, *undoable = (
        make_test("namespace", {"delete": {"object": "namespace/theirs"}}),
        make_test("class", {"delete": {"object": "priorityclass.scheduling.k8s.io/theirs"}}),
        make_test("node", {"patch": {"metadata": {"labels": {"changed": "yes"}}}, "object": "node/node"}),
        make_test(
            "secret",
            {"patch": {"stringData": {"a": "Yw72-rotated", "b": "Xv63-added"}}, "object": "secret/login"},
            {"delete": {"object": "secret/login"}},
        ),
    )
    own = make_test("own", {"wait": {"replica": "worker-0"}}, {"delete": "job"}, container=PROBE, expect=UNFINISHED)
    shared = *existing, "--namespace", "theirs"

    build, _ = run(namespace, *undoable, own, flags=shared)
    build.assert_green()
    assert set(build.skipped) == {"namespace", "class", "node", "secret"}

    build, _ = run(*undoable, flags=(*shared, "--allow-disruptive"))
    build.assert_green()
    assert not build.skipped
    encoded = base64.b64encode(password.encode())
    assert kube.find(f"{secrets}/login")["data"] == {"a": encoded.decode()}
    assert kube.find(f"{CLASSES}/theirs")["value"] == 7
    assert "changed" not in kube.find(NODE)["metadata"]["labels"]
    assert encoded not in build.all_bytes()
    assert not list(Path("state/undo").iterdir())

    stops = make_test("stops", {"operator": "stop"}, {"pause": 300}, {"operator": "start"}, timeout=400)
    note = kill_when(lambda: not get_operator(kube)["replicas"], stops, *existing, "--allow-disruptive")
    assert "undid the change to deployments/" in note
    assert get_operator(kube)["replicas"] == 1

    steps = {"play": {"start": "all"}}, {"play": {"linger": "all"}}, {"pause": 300}
    lingers = make_test("lingers", *steps, played=True, timeout=400)
    kill_when(lambda: any("finalizers" in pod["metadata"] for pod in kube.items("/api/v1/pods")), lingers, *existing)
    assert not kube.items("/api/v1/namespaces", "tfjob-harness/test=lingers")


@pytest.mark.extended
def test_a_kept_cluster_is_reused_only_as_new():
    plays = {"play": {"start": "all"}}, {"play": {"exit": "worker-0"}}
    faulty = make_test("faulty", *plays, played=True, api=[{"fail": "create pods"}])
    run(faulty)[0].assert_green()
    build, said = run(faulty)
    build.assert_green()
    assert "unchanged and left running" in said

    kube, _ = connect()
    changes = make_test("changes", {"pause": 300}, operator={"env": {"CUSTOM_CLUSTER_DOMAIN": "left.over"}})
    kill_when(lambda: "left.over" in str(kube.items("/apis/apps/v1/deployments")), changes, "--reuse")
    assert "left.over" not in str(get_operator(kube))

    volume = {"volumes": [{"name": "v", "hostPath": {"path": "/tmp/models", "type": "DirectoryOrCreate"}}]}
    mount = {"volumeMounts": [{"name": "v", "mountPath": "/v"}], "securityContext": {"runAsUser": 0}}
    labels = make_test("labels", {"patch": {"metadata": {"labels": {"pool": "gpu"}}}, "object": "node/node"})
    run(make_test("writes", script="open('/v/model', 'w')", pod=volume, container=mount), labels)[0].assert_green()
    assert "pool" not in kube.find(NODE)["metadata"]["labels"]
    build, said = run(make_test("reads", script="open('/v/model')", pod=volume, container=mount))
    assert list(build.causes) == ["reads"]
    assert "is not as new" in said
    assert len(list_clusters()) == 1


@pytest.mark.extended
def test_two_runs_that_start_together_get_a_cluster_each():
    run(make_test("first"))[0].assert_green()
    waits = make_test("waits", {"wait": {"object": "priorityclass/both-run"}}, container=PROBE, expect=UNFINISHED)
    with started(*write("one", waits), "--reuse") as one, started(*write("two", waits), "--reuse") as two:
        eventually(lambda: len(list(Path().glob("*/logs/**/steps/wait-ready.json"))) == 3, 300)
        assert len(list_clusters()) == 2
        for cluster in list_clusters():
            Kube(Connection(cluster / "kubeconfig"), Deadline(60)).create(CLASSES, {"metadata": {"name": "both-run"}})
        assert (one.wait(), two.wait()) == (0, 0)


@pytest.mark.extended
def test_a_node_that_an_interrupted_test_killed_is_started_again():
    def is_killed():
        return any("node-kill" in path.read_text() for path in Path("killed").rglob("undo/*.json"))

    kills = make_test("kills", {"node": {"kill": "worker-0"}}, {"pause": 300}, container=PROBE, timeout=400)
    assert "undid the killing of the node" in kill_when(is_killed, kills, "--reuse", sent=signal.SIGINT)
    nodes = connect()[0].items("/api/v1/nodes")
    ready = [each["status"] for node in nodes for each in node["status"]["conditions"] if each["type"] == "Ready"]
    assert ready == ["True"] * 3


@pytest.mark.extended
def test_a_fault_must_hit_something_and_no_grace_means_no_sigterm():
    plays = {"play": {"start": "all"}}, {"play": {"exit": "worker-0"}}
    cut, end = {"partition": ["worker-0", "worker-1"]}, {"exit": {"replica": "worker-0", "code": 0}}
    kills = make_test(
        "kills",
        {"wait": {"replica": "worker-0", "logs": "ready"}},
        {"delete": {"replica": "worker-0", "grace": 0}},
        {"wait": {"replica": "worker-0", "replaced": True, "phase": "Running"}},
        {"hold": {"replica": "worker-0", "logs": "handled SIGTERM", "absent": True}, "for": 2},
        script=HANDLES_SIGTERM,
        expect=UNFINISHED,
        # Under Never, an operator that sees the pod in its instant of terminating fails the job.
        roles={"Worker": {"restartPolicy": "ExitCode"}},
    )
    build, _ = run(
        make_test("one-write", *plays, played=True, api=[{"fail": "create pods"}, {"kill_after": "create pods"}]),
        make_test("no-traffic", cut, end, replicas=2, container=PROBE),
        make_test("healed", cut, {"heal": True}, end, replicas=2, container=PROBE),
        kills,
        flags=(),
    )
    assert build.causes == dict.fromkeys(("one-write", "no-traffic", "healed"), "fault-never-fired")
    assert not build.skipped
