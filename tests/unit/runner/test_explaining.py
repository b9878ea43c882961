from dataclasses import replace

import pytest

from harness.host import dirs
from harness.model.pods import parse_quantity
from harness.model.record import ContainerLog, Record
from harness.runner.checks import judging
from harness.runner.checks.evaluate import Observed
from tests.support import specs

CONFORMANCE = dirs.get_bundled("test_specs", "conformance")


def job_with(*conditions):
    return {"status": {"conditions": [{"type": kind, "status": "True"} for kind in conditions]}}


def ended_pod(name, code, at="2026-01-01T00:00:00Z"):
    status = {"name": "tensorflow", "state": {"terminated": {"exitCode": code, "finishedAt": at}}}
    phase = "Failed" if code else "Succeeded"
    return {"metadata": {"name": name, "uid": name}, "status": {"phase": phase, "containerStatuses": [status]}}


def judge(record):
    spec = specs.loaded()
    unmet = judging.check_expectations(Observed(record), spec.declared.expect)
    return unmet and judging.explain(unmet, record, spec, 60)


def cause(**record):
    failure = judge(Record(**record))
    return failure and failure.cause


def test_a_job_marked_both_succeeded_and_failed_has_failed():
    assert cause(job=job_with("Succeeded"), pods=[ended_pod("a", 0)]) is None
    assert cause(job=job_with("Succeeded", "Failed"), pods=[ended_pod("a", 0)]) == "undetermined"


def test_an_operator_that_calls_a_failure_a_success_is_not_believed():
    assert cause(job=job_with("Succeeded"), pods=[ended_pod("a", 1)]) == "operator-misbehaved"


def test_a_job_that_nothing_picks_up_is_the_operators_fault():
    assert cause(job={"metadata": {}}) == "operator-misbehaved"


def test_the_replica_that_failed_first_is_blamed_and_cuda_notices_in_a_cpu_job_are_noise():
    pods = [ended_pod("peer", 2, "2026-01-01T00:00:09Z"), ended_pod("culprit", 1, "2026-01-01T00:00:05Z")]
    log = ContainerLog(
        pod_uid="culprit", replica="", container="tensorflow", file="", text="failed call to cuInit\nboom"
    )
    failure = judge(Record(job=job_with("Failed"), pods=pods, logs=[log]))
    assert failure.headline == "undetermined: culprit exited with code 1: boom"


@pytest.mark.parametrize(("text", "value"), [("250m", 0.25), ("2Gi", 2**31), ("1e3", 1000), ("1.5k", 1500), (3, 3)])
def test_quantities(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize(("source", "blame"), [("mine.yaml", "unknown"), (CONFORMANCE / "a.yaml", "operator")])
def test_the_operator_is_blamed_for_a_probes_test_only_if_the_spec_is_known_to_be_right(source, blame):
    spec = replace(specs.loaded(source), job=specs.job("j", command=["python", "-m", "probe"]))
    failure = judging.explain(judging.CheckFailed("expect", ["it differs"]), Record(job=job_with("Created")), spec, 60)
    assert (failure.cause, failure.blame) == ("expectation-unmet", blame)


def test_a_program_that_never_had_a_pod_is_not_blamed():
    spec = replace(specs.loaded(CONFORMANCE / "a.yaml"), job=specs.job("j", command=["python", "train.py"]))
    record = Record(job=job_with("Suspended"))
    assert judging.explain(judging.CheckFailed("expect", ["it differs"]), record, spec, 60).blame == "operator"
