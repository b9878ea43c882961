"""When a wait is past hope. Each change of a record comes ten seconds after the last."""

import time
from types import SimpleNamespace

import pytest

from harness.host.deadline import Deadline
from harness.model.record import Action, Change, ContainerLog, Write
from harness.runner.checks import dead_ends, judging
from harness.runner.checks.dead_ends import ANY_TIME
from harness.runner.checks.evaluate import Observed
from harness.runner.steps import dead_end_watch
from harness.runner.steps.catching_up import CaughtUp
from harness.specs.schema.checks import Check
from tests.support import specs
from tests.support.records import RUNNING, event, exited, job, pod, record, waiting

LIMIT = 300
PROBE = {"containers": [{"name": "tensorflow", "command": ["python", "-m", "probe"]}]}
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
OWNED = {"ownerReferences": [{"kind": "TFJob", "name": "j", "uid": "j", "controller": True}]}
GOING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
REPLACED = {"replica": "worker-1", "replaced": True}


def probe(replica="worker-0", state=RUNNING, spec=None, **fields):
    return pod(replica, state, spec=PROBE | (spec or {}), status=READY, **fields)


def last_chance(seen, check=None, *, objects=None, submitted=None, others=(), **changes):
    observed = Observed(seen.model_copy(update=changes), objects or {})
    return dead_ends.find_last_chance(observed, [Check(**check)] if check else [], submitted or job(), LIMIT, others)


@pytest.mark.parametrize(
    "still",
    [
        probe(),
        pod(state=exited(0)),
        pod(state=None, spec={"schedulerName": "nobody"}),
        pod(spec={"schedulingGates": [{"name": "tfjob-harness/played"}]}),
    ],
)
def test_a_job_whose_pods_cannot_change_is_at_rest_from_its_last_change(still):
    assert last_chance(record(still)) == 10


@pytest.mark.parametrize(
    "lively",
    [
        pod(status=READY),
        pod(state=None),
        pod(state=None, spec={"schedulerName": "volcano"}),
        probe(state=waiting("CrashLoopBackOff")),
        probe(spec={"activeDeadlineSeconds": 3}),
        probe(spec={"initContainers": [{"name": "uploader", "restartPolicy": "Always"}]}),
        probe(metadata=GOING),
        pod(state=exited(0), metadata=GOING),
    ],
)
def test_one_pod_that_can_change_keeps_a_wait_open(lively):
    assert last_chance(record(probe("ps-0"), lively)) == ANY_TIME


def test_a_probe_that_was_told_to_exit_is_waited_for_until_the_kubelet_reports_it():
    told = [probe(), "ended worker-0 with code 1"]
    assert last_chance(record(*told)) == ANY_TIME
    assert last_chance(record(*told, probe(restartCount=1))) == 30


def test_a_pod_that_runs_on_cannot_meet_a_wait_about_others_once_the_job_has_ended():
    failed = record(pod(), pod("worker-1", exited(1)), job("Failed"))
    for check in (REPLACED, {"condition": "Succeeded"}, {"pods": []}, {"service": "ps-0"}, {"job": "absent"}):
        assert last_chance(failed, check) == 30
    assert last_chance(failed, {"replica": "worker-0", "phase": "Failed"}) == ANY_TIME
    assert last_chance(record(pod(), pod("worker-1", exited(1))), REPLACED) == ANY_TIME


def test_what_is_made_with_a_pod_does_not_wait_for_its_exit():
    assert last_chance(record(pod()), {"service": "worker-0"}) == 10
    assert last_chance(record(pod()), {"replica": "worker-0", "match": {"spec": {"hostname": "a"}}}) == 10
    assert last_chance(record(pod()), {"replica": "worker-0", "match": {"status": {"podIP": "a"}}}) == ANY_TIME


@pytest.mark.parametrize(
    ("state", "policy", "due"),
    [
        ("Running", {"activeDeadlineSeconds": 60}, 61),
        ("Running", {"activeDeadlineSeconds": 3600}, 20),
        ("Running", {"ttlSecondsAfterFinished": 60}, 20),
        ("Succeeded", {"ttlSecondsAfterFinished": 60}, 81),
    ],
)
def test_a_timer_is_waited_for_if_it_is_due_within_the_limit(state, policy, due):
    assert last_chance(record(probe(), job(state, runPolicy=policy))) == due


def test_the_garbage_collector_is_waited_for():
    owned = probe(metadata=OWNED)
    left = record(owned, job("Running"), job_deleted=True)
    assert last_chance(left, {"pods": []}) == ANY_TIME
    assert (
        last_chance(left, {"condition": "Failed"}, changes=(*left.changes, Change(at=30, object=owned, deleted=True)))
        == 30
    )


def test_an_operator_that_has_met_errors_is_given_its_back_off():
    def after(*lines):
        log = ContainerLog(pod_uid="o", replica="o", container="o", file="o", text="\n".join(lines))
        return last_chance(record(probe()), operator_logs=(log,))

    assert after(*["ERROR ns/j: the object has been modified"] * 12) == pytest.approx(30.48)
    assert after("ERROR ns/j: the database is down") == 130
    assert after(*["ERROR ns/other: the database is down"] * 12) == 10
    refused = Write(at=10, verb="delete", resource="pods", name="p", code=500)
    assert last_chance(record(probe()), writes=(refused,) * 12) == pytest.approx(30.48)


@pytest.mark.parametrize(
    "other",
    [
        {"kind": "PodGroup", "status": {"phase": "Pending"}},
        {"kind": "HorizontalPodAutoscaler"},
        {"apiVersion": "batch/v1", "kind": "Job", "spec": {"parallelism": 2}, "status": {"active": 1}},
    ],
)
def test_another_controller_at_work_keeps_a_wait_open(other):
    assert last_chance(record(probe()), children=(other,)) == ANY_TIME


def test_a_suspended_job_is_at_rest_only_if_no_queue_may_resume_it():
    suspended = job("Suspended", runPolicy={"suspend": True})
    assert last_chance(record(suspended), submitted=suspended) == 10
    assert last_chance(record(suspended)) == ANY_TIME
    suspended["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "q"}
    assert last_chance(record(suspended), submitted=suspended) == ANY_TIME


def test_events_and_unwatched_objects_get_longer():
    ended = record(pod(state=exited(0)), job("Succeeded"))
    prompt = event("Noted") | {"involvedObject": {"kind": "TFJob"}}
    late = prompt | {
        "firstTimestamp": "2026-01-01T00:00:00Z",
        "metadata": {"creationTimestamp": "2026-01-01T00:00:11Z"},
    }
    assert last_chance(ended, {"event": "Ended"}, events=(event("Scheduled"),)) == ANY_TIME
    assert last_chance(ended, {"event": "Ended"}, events=(prompt,)) == 23
    assert last_chance(ended, {"event": "Ended"}, events=(late,)) == 53
    assert last_chance(ended, {"object": "configmap/c"}) == 20
    assert last_chance(ended, {"object": "deployment/d"}) == 40
    assert last_chance(record(probe()), {"object": "deployment/d"}) == ANY_TIME


@pytest.mark.parametrize("kind", ["batch/v1 Job", "batch/v1 CronJob", "kubeflow.org/v1 TFJob"])
def test_the_timers_of_the_tests_other_jobs_keep_a_wait_for_an_object_open(kind):
    other = dict(zip(("apiVersion", "kind"), kind.split(), strict=True))
    seen = record(probe())
    assert last_chance(seen, {"object": "job/prep", "absent": True}, others=[other]) == ANY_TIME
    assert last_chance(seen, {"object": "job/prep"}, others=[{"apiVersion": "v1", "kind": "Secret"}]) == 10
    # A CronJob's pod may act on the job itself.
    assert last_chance(seen, REPLACED, others=[other]) == (ANY_TIME if other["kind"] == "CronJob" else 10)


KILL = Action(at=15, text="killed n", verb="node", target="worker-0", pod_uid="worker-0", step=1)


def on_a_dead_node(seconds):
    spec = {"nodeName": "n", "tolerations": [{"key": "node.kubernetes.io/unreachable", "tolerationSeconds": seconds}]}
    return pod(spec=spec, status=READY), pod(spec=spec, status={"conditions": [{"type": "Ready", "status": "False"}]})


def test_a_pod_on_a_killed_node_is_waited_for_only_if_its_eviction_comes_in_time():
    assert last_chance(record(on_a_dead_node(300)[0]), actions=(KILL,)) == ANY_TIME
    assert last_chance(record(*on_a_dead_node(300)), actions=(KILL,)) == 20
    assert last_chance(record(*on_a_dead_node(60)), actions=(KILL,)) == 110


def explain(seen, where="expect.outcome", **test):
    found = judging.CheckFailed(where, ["it did not", dead_ends.describe_dead_end(seen)], is_dead_end=True)
    return judging.explain(found, seen, specs.loaded(**test), LIMIT)


def test_a_dead_end_says_what_the_job_did_and_is_no_timeout():
    failure = explain(record(probe("ps-0"), probe(state=exited(0)), job("Created", "Running")))
    assert failure.cause == "expectation-unmet"
    assert "The job is Running, with ps-0 Running, worker-0 Succeeded." in failure.evidence[0]


def test_a_job_that_an_idle_operator_has_ignored_blames_the_operator():
    assert explain(record(job())).cause == "operator-misbehaved"


@pytest.mark.parametrize("end", [(), (job("Failed"),)])
def test_a_killed_node_is_the_cause_at_any_step(end):
    seen = record(*on_a_dead_node(300), *end).model_copy(update={"actions": (KILL,)})
    failure = explain(seen, "step 2 (wait)", steps=[{"node": {"kill": "worker-0"}}])
    assert failure.headline == "node-lost: worker-0 cannot go on, because its node n is down: step 1 killed it"


def test_no_wait_goes_on_after_an_outcome_that_fails_the_test():
    def is_hopeless(seen, **test):
        return dead_ends.has_ended_wrongly(Observed(seen), specs.loaded(**test).declared)

    failed = record(pod(), pod("worker-1", exited(1)), job("Failed"))
    assert is_hopeless(failed)
    assert not is_hopeless(failed, expect={"outcome": "Failed"})
    assert not is_hopeless(failed, steps=[{"resubmit": True}])
    assert not is_hopeless(record(pod(), job("Failed"), ended_at=21))
    assert is_hopeless(record(pod(), job("Failed"), ended_at=26))


def count_looks(monkeypatch, clock, seen, answers, *, unseen=()):
    """Return after how many looks, a second apart, the watch gives up on the job's end."""
    monkeypatch.setattr(dead_end_watch, "fetch_children", lambda *_: ())
    recorder = SimpleNamespace(
        get_watch_error=lambda: None,
        add_context=lambda given: given,
        logs=SimpleNamespace(has_unreported_exit=bool),
        catch_up=lambda *_: None,
        snapshot=lambda: seen.model_copy(update={"changes": (*seen.changes, *unseen)}),
    )
    progress = SimpleNamespace(poll=iter(answers).__next__)
    watch = dead_end_watch.DeadEndWatch(SimpleNamespace(deadline=Deadline(LIMIT)), recorder, progress, specs.loaded())
    for look in range(len(answers)):
        if watch.is_reached(Observed(seen), ()):
            return look
        clock.advance(1)
    return None


def test_a_wait_ends_only_on_proof_that_the_operator_is_idle_and_the_record_whole(monkeypatch, virtual_clock):
    idle, quiet = CaughtUp(time.time(), is_proven=True), CaughtUp(time.time(), is_proven=False)
    seen = record(probe())
    assert count_looks(monkeypatch, virtual_clock, seen, [idle] * 99) == 3
    assert count_looks(monkeypatch, virtual_clock, seen, [None] * 90 + [idle] * 9) == 93
    slow = seen.model_copy(update={"actions": (Action(at=4, text="submitted the job", verb="submit"),)})
    assert count_looks(monkeypatch, virtual_clock, slow, [idle] * 99) == 6
    assert count_looks(monkeypatch, virtual_clock, record(job()), [idle] * 99) == 8
    assert count_looks(monkeypatch, virtual_clock, seen, [quiet] * 99) is None
    assert count_looks(monkeypatch, virtual_clock, seen, [idle] * 99, unseen=seen.changes[:1]) is None
