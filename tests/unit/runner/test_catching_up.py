"""When an operator counts as caught up, on scripted metrics and a virtual clock."""

from types import SimpleNamespace

import pytest

from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from harness.model.record import Action, Change, Record
from harness.operators import queue_metrics
from harness.operators.marker import Marker
from harness.operators.queue_metrics import ProgramMetrics, Queue
from harness.operators.work_queues import QueueSample, list_metrics_ports
from harness.runner.checks.job_controller import is_up_to_date
from harness.runner.steps.catching_up import OperatorProgress
from tests.support.records import job


@pytest.fixture
def watch(virtual_clock, monkeypatch):
    """Wait for an operator whose programs' queues are functions of the time. Return the answer and its time."""
    monkeypatch.setattr("time.time", virtual_clock.now)
    start = virtual_clock.now()

    def wait(*programs, changes=lambda _: 0, answered_at=0, marker=None, is_stopped=False):
        def snapshot():
            seen = [Change(at=start, object={})] * changes(virtual_clock.now() - start)
            state = job("Created") if virtual_clock.now() - start >= answered_at else job()
            return Record(job=state, actions=[Action(at=start, text="submitted", verb="submit")], changes=seen)

        def read():
            virtual_clock.advance(0.001)
            queues = [program(virtual_clock.now() - start) for program in programs]
            pods = [{f"p{n}": ProgramMetrics({"tfjob": each})} if each else {} for n, each in enumerate(queues)]
            return QueueSample(virtual_clock.now(), dict(enumerate(pods)), is_stopped)

        recorder = SimpleNamespace(snapshot=snapshot, catch_up=lambda *_: None)
        progress = OperatorProgress(
            SimpleNamespace(deadline=Deadline(300)), recorder, read, lambda _: marker and marker()
        )
        return progress.wait().is_proven, virtual_clock.now() - start, progress.list_caveats()

    return wait


def idle(_):
    return Queue(5, 5)


def test_an_idle_operator_is_not_waited_for(watch):
    is_proven, seconds, caveats = watch(idle)
    assert (is_proven, caveats) == (True, [])
    assert seconds < 0.3


@pytest.mark.parametrize(
    "slow",
    [
        lambda now: Queue(5, 4 if now < 40 else 5, workers=1),
        # Other workers go on finishing later jobs.
        lambda now: Queue(5 + now * 10 // 1, 4 + (now + 0.1) * 10 // 1 - 0.5, 4, now if now < 40 else 0),
        # The queue is never empty, and the job is at its back.
        lambda now: Queue(20 + now // 1, now // 1, workers=1),
    ],
    ids=["one long pass", "a pass that is overtaken", "a long queue"],
)
def test_a_slow_program_is_waited_for_however_quiet_it_is(watch, slow):
    is_proven, seconds, _ = watch(idle, slow)
    assert is_proven
    assert 40 <= seconds < 45


def test_a_pass_that_never_ends_fails_the_test_and_is_named(watch):
    with pytest.raises(HarnessError) as raised:
        watch(lambda _: Queue(5, 4, workers=1))
    assert "Its queue tfjob had 1 unfinished." in raised.value.failure.evidence


def test_a_controller_that_has_met_no_job_proves_nothing(watch):
    assert not watch(lambda _: Queue(0, 0))[0]


def test_without_metrics_quiet_stands_in_and_the_result_says_so(watch):
    is_proven, seconds, caveats = watch(idle, lambda _: None)
    assert not is_proven
    assert seconds >= 3
    assert "shows no work queue" in caveats[0]


def test_an_operator_that_the_test_has_stopped_is_not_said_to_lack_metrics(watch):
    assert watch(lambda _: None, is_stopped=True)[2] == []


def answer_after(seconds, now, *, is_deleted=False, is_down=False):
    """Return what opens a marker whose status comes back so long after it was cleared."""
    cleared = []

    def find(_path):
        version = 2 * len(cleared) + (now() >= cleared[-1] + seconds)
        return None if is_deleted else {"metadata": {"resourceVersion": str(version)}}

    kube = SimpleNamespace(find=find, patch_if_present=lambda path, _: cleared.append(now()) or find(path))
    return lambda: Marker(kube, "marker", lambda: is_down, now())


def test_without_metrics_the_marker_is_answered_twice_and_the_last_pass_gets_time_to_end(watch, virtual_clock):
    is_proven, seconds, caveats = watch(lambda _: None, marker=answer_after(20, virtual_clock.now))
    assert (is_proven, caveats) == (True, [])
    assert 43 <= seconds < 45


def test_the_marker_is_not_asked_of_an_operator_with_metrics(watch, virtual_clock):
    assert watch(idle, marker=answer_after(20, virtual_clock.now))[1] < 0.3


def test_a_marker_that_is_never_answered_fails_the_test_and_is_named(watch, virtual_clock):
    with pytest.raises(HarnessError) as raised:
        watch(lambda _: None, marker=answer_after(999, virtual_clock.now))
    assert "the status of the marker" in raised.value.failure.evidence[-1]


@pytest.mark.parametrize("loss", ["is_deleted", "is_down"])
def test_a_marker_that_cannot_be_answered_is_given_up_and_proves_nothing(watch, virtual_clock, loss):
    is_proven, seconds, caveats = watch(lambda _: None, marker=answer_after(999, virtual_clock.now, **{loss: True}))
    assert not is_proven
    assert seconds < 10
    assert "answers no marker" in caveats[0]


@pytest.mark.parametrize(
    ("program", "answered_at", "least"), [(lambda _: None, 10, 10), (lambda _: None, 999, 15), (idle, 999, 1)]
)
def test_quiet_says_little_until_the_operator_has_answered_the_job(watch, program, answered_at, least):
    assert least <= watch(program, answered_at=answered_at)[1] < least + 1


def test_an_operator_in_a_loop_ends_the_wait_unproven(watch):
    is_proven, seconds, _ = watch(idle, changes=lambda now: int(now * 1000))
    assert not is_proven
    assert seconds < 5


def test_only_the_queues_of_controllers_are_read():
    text = """# TYPE workqueue_adds_total counter
controller_runtime_max_concurrent_reconciles{controller="jobset"} 1
controller_runtime_reconcile_errors_total{controller="jobset"} 2
leader_election_master_status{name="6d4f6a47.jobset.x-k8s.io"} 0
workqueue_adds_total{controller="jobset",name="jobset"} 1.5e+06
workqueue_adds_total{controller="certificates",name="certificates"} 1
workqueue_work_duration_seconds_count{controller="jobset",name="jobset"} 7
"""
    assert queue_metrics.parse(text) == ProgramMetrics({"jobset": Queue(1_500_000, 7, 1, 0, 2)}, is_leading=False)
    assert queue_metrics.parse("<html>") == ProgramMetrics({})


@pytest.mark.parametrize(
    ("container", "pod", "ports"),
    [
        ({"ports": [{"name": "webhook", "containerPort": 9443}, {"name": "metrics", "containerPort": 1}]}, {}, [1]),
        ({"args": ["--metrics-bind-address", "127.0.0.1:2"]}, {}, [2]),
        ({}, {}, [8080]),
        ({}, {"hostNetwork": True}, []),
    ],
)
def test_metrics_are_sought_where_the_pod_says(container, pod, ports):
    assert list_metrics_ports({"spec": {"containers": [container], **pod}}) == ports


def batch_pod(phase, *, ready=False, restarts=0, **metadata):
    status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
    status["containerStatuses"] = [{"restartCount": restarts}]
    return {"metadata": {"ownerReferences": [{"uid": "j", "controller": True}], **metadata}, "status": status}


STARTED = {"startTime": "2026-01-01T00:00:00Z", "ready": 0, "terminating": 0}
IN_PLACE = {"backoffLimit": 1, "template": {"spec": {"restartPolicy": "OnFailure"}}}


@pytest.mark.parametrize(
    ("spec", "status", "pods", "is_seen"),
    [
        ({}, {}, [], False),
        ({}, STARTED | {"active": 1}, [batch_pod("Pending")], True),
        ({}, STARTED | {"active": 1}, [batch_pod("Running", ready=True)], False),
        ({}, STARTED | {"active": 1}, [batch_pod("Running", deletionTimestamp="now")], False),
        ({}, STARTED, [batch_pod("Failed", finalizers=["batch.kubernetes.io/job-tracking"])], False),
        ({}, STARTED | {"failed": 1}, [batch_pod("Failed")], True),
        ({"suspend": True}, STARTED, [], False),
        ({"suspend": True}, {"conditions": [{"type": "Suspended", "status": "True"}]}, [], True),
        (IN_PLACE, STARTED | {"active": 1}, [batch_pod("Running", restarts=1)], False),
        ({}, {"conditions": [{"type": "FailureTarget", "status": "True"}]}, [batch_pod("Failed")], False),
    ],
)
def test_a_batch_jobs_status_shows_whether_its_controller_has_seen_it(spec, status, pods, is_seen):
    assert is_up_to_date({"metadata": {"uid": "j"}, "spec": spec, "status": status}, pods) is is_seen


@pytest.mark.parametrize(("is_step", "least"), [(False, 25), (True, 0)])
def test_a_verdict_waits_for_what_a_deleted_owner_has_left_to_be_collected(virtual_clock, monkeypatch, is_step, least):
    monkeypatch.setattr("time.time", virtual_clock.now)
    start = virtual_clock.now()
    trainjob = job("Created") | {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "spec": {}}
    owner = {"kind": "JobSet", "name": "j", "uid": "deleted", "controller": True}
    orphan = {"metadata": {"name": "j-node-0", "uid": "o", "resourceVersion": "1", "ownerReferences": [owner]}}
    monkeypatch.setattr("harness.runner.checks.job_controller.is_up_to_date", lambda *_: True)

    def list_objects(path):
        return [orphan] if path.endswith("/jobs") and virtual_clock.now() - start < 25 else []

    record = Record(job=trainjob, actions=[Action(at=start, text="deleted", verb="delete")])
    recorder = SimpleNamespace(snapshot=lambda: record, catch_up=lambda *_: None, list_pods=list, namespace="n")
    kube = SimpleNamespace(deadline=Deadline(300), items_if_allowed=list_objects)
    sample = QueueSample(0, {"w": {"p": ProgramMetrics({"trainjob": Queue(5, 5)})}})

    assert OperatorProgress(kube, recorder, lambda: sample).wait(is_step=is_step).is_proven
    assert least <= virtual_clock.now() - start < least + 1
