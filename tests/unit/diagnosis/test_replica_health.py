"""How each replica of a job that is marked Succeeded is judged, in orders of events that are hard to bring about."""

import pytest

from harness.diagnosis import operator, replica_health
from harness.model.record import Action, ContainerLog
from tests.support import records
from tests.support.records import RUNNING, exited, pod, waiting

ROLES = {"Chief": {}, "Worker": {}}
CHIEF = pod("chief-0", exited(0, second=20))
DONE = records.job("Succeeded", tfReplicaSpecs=ROLES)
LOOPING = waiting("CrashLoopBackOff")
BEING_DELETED = {"deletionTimestamp": records.at(21)}


def judged(*history, log="ValueError: bad shard"):
    record = records.record(*history, logs={"worker-0": log})
    return [(each.is_fatal, each.failure.summary) for each in replica_health.find_problems(record)]


@pytest.mark.parametrize(
    ("history", "is_fatal", "said"),
    [
        ([pod(state=LOOPING, lastState=exited(1)), CHIEF, DONE], True, "exited with code 1"),
        ([CHIEF, DONE, pod(state=exited(1, second=22, started=21))], True, "exited with code 1"),
        ([pod(state=exited(139), uid="old"), pod(state=None), CHIEF, DONE], True, "exited with code 139"),
        ([pod(state=waiting("ErrImageNeverPull")), CHIEF, DONE], True, "cannot get the image"),
        (
            [pod(state=waiting("ErrImageNeverPull")), CHIEF, pod(state=exited(137), metadata=BEING_DELETED), DONE],
            True,
            "cannot get the image",
        ),
        ([pod(restartCount=1, lastState=exited(1)), CHIEF, DONE], False, "recovered after 1 failed run"),
        ([pod(state=waiting("ContainerCreating")), CHIEF, DONE], True, "never ran: its pod is still starting"),
        ([pod(state=waiting("ErrImagePull", "i/o timeout")), CHIEF, DONE], True, "never ran: j-worker-0 cannot get"),
        ([CHIEF, DONE], True, "never a pod for worker-0"),
        ([pod(), CHIEF, DONE, pod(state=exited(1, second=21))], True, "exited with code 1"),
    ],
)
def test_a_replica_in_trouble_fails_the_test_or_is_a_warning(history, is_fatal, said):
    ((found_fatal, summary),) = judged(*history)
    assert (found_fatal, said in summary) == (is_fatal, True), summary


def test_a_crash_loop_that_is_caught_running_has_not_recovered():
    again = {"running": {"startedAt": records.at(19)}}
    crashes = [pod(state=LOOPING, restartCount=count, lastState=exited(1, second=count + 1)) for count in (0, 1)]
    record = records.record(*crashes, CHIEF, DONE, pod(state=again, restartCount=2, lastState=exited(1, second=2)))
    seen = record.changes[-1].at
    assert [
        each.is_fatal for each in replica_health.find_problems(record.model_copy(update={"ended_at": seen + 1}))
    ] == [True]
    assert [
        each.is_fatal for each in replica_health.find_problems(record.model_copy(update={"ended_at": seen + 9}))
    ] == [False]
    assert (replica_health.is_settled(record, seen + 1), replica_health.is_settled(record, seen + 9)) == (False, True)


def test_a_replica_that_a_step_ended_is_no_problem_even_in_a_record_with_only_the_text():
    assert judged(pod(state=RUNNING), "ended worker-0 with code 1", pod(state=exited(1)), CHIEF, DONE) == []
    assert Action(at=0, text="deleted the pod worker-1").target == "worker-1"


PANIC = 'ERROR Observed a panic {"TFJob": {"name":"%s","namespace":"ns"}, "panic": "nil pointer"}'


def with_operator_log(*lines):
    log = ContainerLog(pod_uid="o", replica="operator", container="", file="", text="\n".join(lines))
    return records.record(operator_logs=[log])


def test_only_a_panic_that_names_the_job_concerns_it():
    assert "nil pointer" in operator.find_panic_about_job(with_operator_log(PANIC % "j")).summary
    assert not operator.find_panic_about_job(
        with_operator_log(PANIC % "j2", "INFO ns/j said: don't panic: all is well")
    )


def test_the_operators_errors_about_the_job_are_quoted_once_with_their_count():
    error = '10:00:%02d ERROR Reconciler error {"namespace": "ns", "name": "%s", "error": "completion time is nil"}'
    lines = [*(error % (second, "j") for second in range(24)), error % (0, "other"), "INFO ns/j is running"]
    assert operator.quote_errors_about_job(with_operator_log(*lines)) == [
        "The operator said 24 times: 10:00:23 ERROR Reconciler error: completion time is nil"
    ]


def test_a_replacement_that_has_only_just_been_seen_running_has_not_recovered():
    record = records.record(pod(state=exited(139), uid="old"), CHIEF, DONE, pod())
    seen = record.changes[-1].at
    for survived, is_fatal in ((0.1, True), (3, False)):
        (problem,) = replica_health.find_problems(record.model_copy(update={"ended_at": seen + survived}))
        assert problem.is_fatal == is_fatal
