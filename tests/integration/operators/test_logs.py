"""Which panics in the operator's log fail a build."""

import time

import pytest

from harness.operators.logs import OperatorLogs
from tests.support import records
from tests.support.fake_api import FakeApi

IN_MAIN = b"panic: close of closed channel\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:182 +0x11\n"
IN_A_WORKER = b"panic: nil map\n\ngoroutine 7 [running]:\nexample.org/op.Reconcile()\n\t/src/job.go:9 +0x11\n"


@pytest.mark.parametrize(
    ("log", "previous", "fails_with", "warnings"),
    [
        (IN_MAIN, None, None, 1),
        (IN_A_WORKER, None, "nil map", 0),
        (b"ERROR Observed a panic: nil map\n" + IN_MAIN, None, "nil map", 0),
        (b"all is well\n", IN_MAIN, "closed channel", 0),
    ],
    ids=["in-main", "in-a-worker", "after-another", "in-an-earlier-run"],
)
def test_of_a_stopped_pods_panics_only_one_in_main_is_a_warning(log, previous, fails_with, warnings, tmp_path):
    pod = records.pod(metadata={"namespace": "ns"}, restartCount=1 if previous else 0)
    with FakeApi(lambda request: (200, previous if "previous" in request.query else log)) as api:
        followed = OperatorLogs(time.time(), lambda *_: None).follow(api.kube(tmp_path), pod)
        panic = followed.save(is_running=False)

    assert fails_with in panic.summary if fails_with else panic is None
    assert len(followed.exit_panics) == warnings


def test_a_panic_in_main_fails_the_build_if_no_test_stopped_the_pod(tmp_path):
    with FakeApi(lambda _: (200, IN_MAIN)) as api:
        logs = OperatorLogs(time.time(), lambda *_: None)
        assert logs.save_now(api.kube(tmp_path), records.pod(metadata={"namespace": "ns"})).cause == "operator-crash"


@pytest.mark.parametrize(("log", "fails_with"), [(b"", None), (IN_A_WORKER, "nil map")])
def test_a_known_panic_fails_nothing_and_hides_no_other(log, fails_with, tmp_path):
    with FakeApi(lambda _: (200, b"ERROR Observed a panic: index out of range\n" + log)) as api:
        logs = OperatorLogs(time.time(), lambda *_: None, known_panics=["index out of range"])
        panic = logs.save_now(api.kube(tmp_path), records.pod(metadata={"namespace": "ns"}))

    assert fails_with in panic.summary if fails_with else panic is None
