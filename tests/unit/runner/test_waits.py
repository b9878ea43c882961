"""Waits, on a recorder that is told what to have seen."""

import contextlib
from types import SimpleNamespace

import pytest

from harness.diagnosis.grace import Obstacle
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model.failures import Failure
from harness.model.record import Change, Record
from harness.runner.checks.judging import CheckFailed
from harness.runner.setup.namespaces import NamespaceScope
from harness.runner.steps import dead_end_watch, fail_fast
from harness.runner.steps.waits import Waiter
from harness.specs.schema.checks import Check
from harness.specs.schema.site import Site
from tests.support import records, specs


class Recorded:
    def __init__(self, watch_error=None):
        states = [{}, {"conditions": [{"type": "Created", "status": "True"}]}]
        jobs = [{"kind": "TFJob", "metadata": {"uid": "j"}, "status": status} for status in states]
        event = {"reason": "Noted", "involvedObject": {"kind": "TFJob"}}
        self.record = Record(job=jobs[-1], changes=[Change(at=0, object=job) for job in jobs], events=[event])
        self.logs = SimpleNamespace(
            measure_output=list,
        )
        self.get_watch_error = lambda: watch_error

    def snapshot(self):
        return self.record

    def catch_up(self, kinds, deadline): ...

    def check_cluster_alive(self): ...

    def wait_for_change(self, seconds): ...


def waiter(recorder, seconds=60):
    kube = Kube(recorder, Deadline(seconds))
    return Waiter(kube, recorder, NamespaceScope(kube, "t", {}, Site(), "n", print), specs.loaded())


def test_nothing_holds_while_the_watches_are_down():
    waiter(Recorded()).hold("step", [Check(pods=())], 0.01)
    with pytest.raises(ApiError, match="503"):
        waiter(Recorded(ApiError("GET pods", 503, "down")), 0).hold("step", [Check(pods=())], 0)


def test_a_wait_for_an_event_leaves_the_states_before_it_behind():
    steps = waiter(Recorded())
    steps.wait_for_job()
    steps.wait("step 1", [Check(event="Noted")], None)
    steps.hold("step 2", [Check(condition="Created")], 0.01)


def test_a_wait_for_the_log_of_a_pod_that_has_ended_gives_up(monkeypatch, virtual_clock):
    monkeypatch.setattr(Waiter, "get_path", lambda *_: "")
    monkeypatch.setattr(Kube, "find", lambda *_: {"metadata": {"name": "p"}, "status": {"phase": "Failed"}})
    recorder = Recorded()
    recorder.logs.snapshot = recorder.read_operator_logs = tuple
    recorder.refresh_operator_pods = recorder.refresh_queue_entries = tuple
    recorder.wait_for_change = virtual_clock.advance
    recorder.add_context = lambda record: record
    recorder.logs.read_to_end = recorder.logs.has_unreported_exit = lambda *_: ()
    monkeypatch.setattr(dead_end_watch, "fetch_children", lambda *_: ())
    steps = waiter(recorder)
    with pytest.raises(CheckFailed) as raised:
        steps.wait("step", [Check(object="pod/p", logs="done")], None)
    assert "does not match done" in raised.value.reasons[0]
    assert steps._kube.deadline.remaining


@pytest.mark.parametrize("is_under_maintenance", [True, False])
def test_watches_may_stay_down_for_as_long_as_the_control_plane_is_under_maintenance(is_under_maintenance, monkeypatch):
    monkeypatch.setattr(fail_fast, "RETRY_TIMEOUT", 0)
    recorder, errors = Recorded(), [ApiError("GET pods", 0, "no answer")] * 9
    recorder.get_watch_error = lambda: errors.pop() if errors else None
    recorder.is_under_maintenance = lambda: is_under_maintenance
    with contextlib.nullcontext() if is_under_maintenance else pytest.raises(ApiError):
        waiter(recorder).wait_for_job()
    assert bool(errors) != is_under_maintenance


def test_a_record_that_is_not_kept_up_convicts_nobody(monkeypatch):
    monkeypatch.setattr(fail_fast, "find_obstacles", lambda _: [Obstacle(Failure.of("operator-misbehaved", "idle"), 0)])
    with pytest.raises(ApiError, match="no answer"):
        waiter(Recorded(ApiError("GET pods", 0, "no answer"))).wait("step", [Check(condition="Running")], 0.01)


def test_a_job_that_has_succeeded_is_not_judged_while_an_exit_is_unreported(virtual_clock):
    recorder, answers = Recorded(), [False, False, *[True] * 25]
    recorder.record = records.record(records.pod(state=records.exited(0)), records.job("Succeeded"))
    recorder.logs.has_unreported_exit = answers.pop

    waiter(recorder).wait_until_settled(list)

    assert answers == []
