"""A crash names the replica at fault, its signal, and the peers that only lost it."""

import pytest

from harness.diagnosis import crashes, job_causes
from harness.model.record import ContainerLog, CrashPart
from harness.runner.recording import artifacts
from tests.support.crashes import LOST, RAISED, crash_of
from tests.support.records import exited, job, pod, record


def test_the_replica_at_fault_is_first_though_it_exits_last():
    crash = crash_of("worker-2", 3)

    assert crashes.explain_first_crash(crash).evidence[-1] == "Only lost a peer: worker-0, worker-1"
    timeline = dict(artifacts.render_files(crash))["timeline.txt"]
    assert [line.split(maxsplit=2)[2].split() for line in timeline.splitlines() if "exit 1" in line] == [
        text.split()
        for text in (
            "worker-0 exit 1 (only lost a peer)",
            "worker-1 exit 1 (only lost a peer)",
            "worker-2 exit 1 (failed first)",
        )
    ]


def test_a_replica_that_has_failed_without_exiting_is_first():
    crash = record(pod("worker-1"), pod("worker-0", exited(1)), logs={"worker-0": LOST, "worker-1": RAISED})
    assert [(each.log, each.part) for each in crashes.list_crashes(crash)] == [
        ("worker-1.log", CrashPart.FIRST),
        ("worker-0.log", CrashPart.LOST_PEER),
    ]


def test_a_replica_that_left_too_soon_is_not_said_to_have_failed():
    crash = record(pod("worker-1", exited(0)), pod("worker-0", exited(1)), logs={"worker-0": LOST})
    assert [each.part for each in crashes.list_crashes(crash)] == [CrashPart.LEFT, CrashPart.LOST_PEER]


def test_no_replica_is_first_if_all_only_lost_a_peer():
    assert {each.part for each in crashes.list_crashes(crash_of("worker-1", 2, LOST))} == {CrashPart.LOST_PEER}


@pytest.mark.parametrize(
    ("code", "said"), [(139, " (SIGSEGV, a segmentation fault)"), (137, " (SIGKILL)"), (3, ""), (255, "")]
)
def test_the_signal_is_named(code, said):
    failure = crashes.explain_first_crash(crash_of("worker-1", 2, "", code))
    assert failure.summary == f"worker-1 exited with code {code}{said}"
    assert ("PYTHONFAULTHANDLER" in failure.remedy) == (code == 139)


@pytest.mark.parametrize(
    ("seconds", "said", "cause"),
    [
        (1, "", "timed-out"),
        (1, "INFO created the pod ns/j-worker-0", "timed-out"),
        (20, "INFO created the pod ns/j-worker-0", "timed-out"),
        (20, "ERROR cannot handle ns/j", "operator-misbehaved"),
        (20, "", "operator-misbehaved"),
        (40, "INFO looked at ns/j", "operator-misbehaved"),
    ],
)
def test_a_limit_that_gives_the_operator_no_time_is_not_its_fault(seconds, said, cause):
    log = ContainerLog(pod_uid="o", replica="operator", container="o", file="o.log", text=said)
    unanswered = record(job(), ended_at=seconds, operator_logs=[log])
    assert job_causes.explain_unfinished_job(unanswered, seconds).cause == cause


def test_a_replica_with_a_fault_of_its_own_is_not_said_to_have_lost_a_peer():
    both = record(
        pod("worker-0", exited(1)), pod("worker-1", exited(1, 2)), logs={"worker-0": RAISED, "worker-1": "no"}
    )
    assert crashes.explain_first_crash(both).evidence[-1] == "Also failed: worker-1"
    assert [each.part for each in crashes.list_crashes(both)] == [CrashPart.FIRST, CrashPart.ALSO]
