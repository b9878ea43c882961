"""Which replica is blamed for a job's failure, and for what."""

import pytest

from harness.diagnosis.job_causes import diagnose_record, explain_failed_job, explain_unfinished_job, find_proven_cause
from harness.diagnosis.text import refine_cause
from harness.model.failures import Failure
from harness.runner.recording.artifacts import render_timeline
from harness.runner.recording.recorder import drop_cut_lines
from tests.support.records import at, event, exited, job, pod, record, waiting

FAILED = job("Failed")
LOST = "tensorflow.python.framework.errors_impl.UnavailableError: Socket closed"
NO_MODULE = "ModuleNotFoundError: No module named 'data'"
NO_GPU = "failed call to cuInit: UNKNOWN ERROR (303)\nSkipping registering GPU devices...\n"
WITH_GPU = {"containers": [{"name": "tensorflow", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}


def test_an_oom_kill_is_blamed_and_not_the_peer_that_lost_it():
    history = pod("worker-0", exited(1, 5)), pod("ps-0", exited(137, 5, "OOMKilled")), FAILED
    failure = explain_failed_job(record(*history, logs={"worker-0": LOST}))
    assert failure.headline.startswith("oom-killed: ps-0")
    assert "Only lost a peer: worker-0" in failure.evidence


@pytest.mark.parametrize("culprit", [pod("worker-1", exited(1, 9)), pod("worker-1")])
def test_a_replica_is_blamed_even_if_its_peer_exits_before_it_does(culprit):
    logs = {"worker-0": LOST, "worker-1": NO_MODULE}
    assert (
        explain_failed_job(record(pod("worker-0", exited(1, 5)), culprit, FAILED, logs=logs)).cause == "module-missing"
    )


@pytest.mark.parametrize(
    ("peer", "cause"),
    [
        ([pod("ps-0")], "peer-unreachable"),
        ([pod("ps-0", waiting("ErrImagePull"))], "image-pull-failed"),
        ([pod("ps-0", exited(0))], "undetermined"),
        (["ended ps-0 with code 137", pod("ps-0", exited(137))], "undetermined"),
        (["deleted the pod ps-0", pod("ps-0", metadata={"deletionTimestamp": at(30)})], "undetermined"),
    ],
)
def test_the_network_is_blamed_only_if_the_peer_was_there_to_be_reached(peer, cause):
    assert (
        explain_failed_job(record(*peer, pod("worker-0", exited(1, 5)), FAILED, logs={"worker-0": LOST})).cause == cause
    )


def test_an_exit_that_the_test_ordered_or_a_clean_up_caused_proves_nothing():
    logs, going = {"worker-0": NO_MODULE}, {"deletionTimestamp": at(40), "deletionGracePeriodSeconds": 30}
    assert find_proven_cause(record(pod(state=exited(1)), FAILED, logs=logs))
    assert not find_proven_cause(record("ended worker-0 with code 1", pod(state=exited(1)), FAILED, logs=logs))
    assert not find_proven_cause(record(FAILED, pod(state=exited(1, 12), metadata=going), logs=logs))
    assert find_proven_cause(record(FAILED, pod(state=exited(1, 8), metadata=going), logs=logs))


def test_a_deadline_that_passed_is_explained_by_the_pod_as_it_was_before_the_clean_up():
    swept = pod(state=exited(137, reason="ContainerStatusUnknown"), metadata={"deletionTimestamp": at(40)})
    assert explain_failed_job(record(pod(state=waiting("ErrImagePull")), FAILED, swept)).cause == "image-pull-failed"


def test_a_node_under_pressure_is_blamed_for_the_kill_that_follows():
    evicted = {"reason": "Evicted", "message": "The node was low on resource: memory."}
    assert explain_failed_job(record(pod(state=exited(137), status=evicted), FAILED)).cause == "evicted-or-preempted"


def test_cuda_notices_matter_only_in_a_job_that_asked_for_a_gpu_and_then_even_if_it_succeeds():
    def outcome(spec, code, log=NO_GPU):
        ended = job("Failed" if code else "Succeeded")
        failure = diagnose_record(record(pod(state=exited(code), spec=spec), ended, logs={"worker-0": log}))
        return failure and failure.cause

    assert (outcome(None, 0), outcome(None, 1)) == (None, "undetermined")
    assert (outcome(WITH_GPU, 0), outcome(WITH_GPU, 1)) == ("gpu-unusable", "gpu-unusable")
    assert outcome(WITH_GPU, 0, NO_GPU + "Created device /job:localhost/replica:0/task:0/device:GPU:0") is None


def test_a_quiet_job_is_reported_with_what_each_replica_last_said():
    def timed_out(worker_says):
        return explain_unfinished_job(
            record(pod("chief-0"), pod(), logs={"chief-0": "loading\n", "worker-0": worker_says}), 9
        )

    waits = "INFO:tensorflow:Waiting for model to be ready.\n"
    assert timed_out(waits).cause == "waiting-for-chief"
    assert timed_out(waits + "working\n" * 50).cause == "timed-out"
    assert "chief-0 is Running, and last said: loading" in timed_out(waits).evidence


def test_a_pod_that_no_scheduler_serves_explains_a_timeout_and_nothing_else():
    idle = record(pod(state=None, spec={"schedulerName": "nobody"}))
    assert find_proven_cause(idle) is None
    assert explain_unfinished_job(idle, 9).cause == "unschedulable"


@pytest.mark.parametrize(
    ("vague", "said", "cause"),
    [
        ("kind-failed", "Failed to create inotify object: Too many open files", "ci-host-exhausted"),
        ("kind-failed", "something else", "kind-failed"),
        ("api-error", "forbidden, because it is being terminated", "namespace-stuck-terminating"),
        ("operator-install-failed", 'strict decoding error: unknown field "spec.replica"', "operator-install-failed"),
    ],
)  # fmt: skip
def test_a_failed_step_gets_the_cause_that_its_output_proves(vague, said, cause):
    assert refine_cause(Failure.of(vague, "it failed", [said])).cause == cause


def test_the_timeline_stays_one_page_and_says_a_warning_once():
    warnings = [event("BackOff", "\x1b[2Jrestarting", "j-worker-0") | {"type": "Warning"}] * 40
    page = render_timeline(record(*(pod(restartCount=count) for count in range(300)), events=warnings))
    assert len(page.splitlines()) < 66
    assert "BackOff: restarting (40 times)" in page
    assert "restart 299" in page


def test_a_log_that_was_gone_is_replaced_by_the_whole_lines_that_the_status_kept():
    state = exited(1)
    state["terminated"]["message"] = f"{'half-a-secret' * 160}\n{NO_MODULE}"
    drop_cut_lines(ended := pod(state=state))
    failure = explain_failed_job(record(ended, FAILED, logs={"worker-0": "[the log cannot be read: not found]"}))
    assert (failure.cause, failure.evidence) == ("module-missing", (NO_MODULE,))


def test_a_crash_whose_log_the_kubelet_has_dropped_is_explained_by_the_next_run():
    seen = record(pod(state=exited(1, 9), restartCount=1, lastState=exited(1, 2)), FAILED, logs={"worker-0": NO_MODULE})
    later = [log.model_copy(update={"run": 1}) for log in seen.logs]
    assert explain_failed_job(seen.model_copy(update={"logs": later})).cause == "module-missing"
