from types import SimpleNamespace

from harness.host.deadline import Deadline
from harness.model.record import Write
from harness.runner.steps.catching_up import CaughtUp
from harness.runner.steps.settling import Settler, estimate_backoff
from tests.support.records import job, pod, record


def test_the_first_step_waits_for_every_pod_of_an_operator_that_makes_them_slowly():
    pods = [pod(f"worker-{index}", None) for index in range(3)]
    submitted = job(tfReplicaSpecs={"Worker": {"replicas": 3}})
    unseen = [record(submitted, *pods[:count]) for count in range(4)]
    recorder = SimpleNamespace(snapshot=lambda: unseen.pop(0))

    Settler(SimpleNamespace(deadline=Deadline(60)), recorder, None, None).wait_for_first_answer()

    assert unseen == []


def test_an_operator_gets_longer_to_try_again_the_more_of_its_last_writes_have_failed():
    failed, stored = (Write(at=0, verb="update", resource="jobs", name="j", code=code) for code in (409, 200))

    assert estimate_backoff([*[failed] * 8, stored]) == 0
    assert estimate_backoff([failed]) < 1 < 10 < estimate_backoff([failed] * 8) < estimate_backoff([failed] * 5000) < 60


def test_a_missing_pod_is_not_held_against_the_operator_while_its_batch_job_backs_off(virtual_clock, monkeypatch):
    start = virtual_clock.now()

    def is_early():
        return virtual_clock.now() - start < 10

    missing = SimpleNamespace(may_clear=True)
    monkeypatch.setattr(Settler, "settle", lambda _: CaughtUp(0, is_proven=True, is_backing_off=is_early()))
    monkeypatch.setattr(Settler, "_find_violation", lambda _: missing if is_early() else None)
    settler = Settler(SimpleNamespace(deadline=Deadline(60)), SimpleNamespace(snapshot=record), None, None)

    settler._judge_when_idle(settler.settle())

    assert 10 <= virtual_clock.now() - start < 11
