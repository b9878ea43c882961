"""Signals and time limits end work that will not end by itself, and leave a record of why."""

import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.host import signals
from harness.host.deadline import Stopped
from harness.host.threads import Background
from harness.model.outcomes import PLAN, Case, CaseType, Outcome
from harness.pipeline.engine import timed_attempt
from tests.support import builds, clusterless, specs
from tests.support.program import eventually, leftovers, started, wait_for_log
from tests.support.results import Published

CLUSTERLESS = [sys.executable, "-P", clusterless.__file__]


def test_a_second_signal_exits_at_once_and_the_guardian_closes_the_build_as_interrupted(tmp_path):
    # The first signal's handling never gets as far as closing the build.
    Path("closing.fault").touch()
    with started("run", specs.write("job.yaml", specs.job("hangs")), "--offline", command=CLUSTERLESS) as process:
        wait_for_log(".... test hangs")
        process.send_signal(signal.SIGTERM)
        eventually(lambda: not Path("closing.fault").exists())
        time.sleep(signals.SAME_SIGNAL_SECONDS)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 143

    eventually(lambda: not leftovers(tmp_path))
    build = Published.only_in()
    build.assert_red("hangs", "interrupted")
    assert build.finished["result"] == "ABORTED"
    assert "teardown" not in build.causes


@pytest.mark.parametrize(
    ("gap", "second", "exits"), [(0.01, signal.SIGINT, []), (5, signal.SIGHUP, []), (5, signal.SIGINT, [130])]
)
def test_a_signal_that_arrives_twice_at_once_or_a_hang_up_is_not_a_second(gap, second, exits, monkeypatch):
    clock, codes, received = SimpleNamespace(monotonic=lambda: 0), [], signals.ReceivedSignals()
    monkeypatch.setattr(signals, "time", clock)
    monkeypatch.setattr(os, "_exit", codes.append)
    received.note(signal.SIGINT, None)
    clock.monotonic = lambda: gap
    received.note(second, None)
    assert codes == exits


def test_abandoned_work_is_told_to_stop_and_the_build_is_not(monkeypatch):
    build, stops = builds.open_build(step_timeouts={"plan": 1}), []
    monkeypatch.setattr(timed_attempt, "get_grace_period", lambda *_: 0)

    def ignore_the_deadline(_, deadline):
        stops.append(deadline.stop)
        deadline.stop.wait(60)

    assert "it hung" in timed_attempt.run_attempt(build, PLAN, ignore_the_deadline).failure.summary
    assert (stops[0].is_set(), build.stop.is_set()) == (True, False)


def test_stopping_the_build_stops_its_attempts():
    build, is_working = builds.open_build(), threading.Event()

    def pause(_, deadline):
        is_working.set()
        deadline.pause(60)
        return Outcome()

    running = Background(lambda: timed_attempt.run_with_timeout(build, PLAN, pause, build.stop))
    assert is_working.wait(30)
    build.stop.set()
    with pytest.raises(Stopped):
        running.result(30)


def test_the_grace_of_a_short_test_covers_its_clean_up():
    from harness.runner.run import LOG_SECONDS, UNDO_SECONDS

    specs.write("job.yaml", specs.job(), {"kind": "Test", "name": "alone", "disruptive": True, "job": specs.job()})
    build = builds.open_build(timeout=1)
    assert timed_attempt.get_grace_period(build, Case(CaseType.TEST, "job")) > LOG_SECONDS
    assert timed_attempt.get_grace_period(build, Case(CaseType.TEST, "alone")) > LOG_SECONDS + UNDO_SECONDS


def test_an_airflow_task_ends_a_step_that_cannot_end_itself_and_records_why(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
    from harness.airflow import tasks
    from harness.service.scheduled_jobs import AirflowOptions

    specs.write("job.yaml", specs.job("freezes"))
    Path("no-grace").touch()
    build, case = builds.open_build(timeout=1), Case(CaseType.TEST, "freezes")
    for step in build.plan.cases[: build.plan.cases.index(case)]:
        build.save_outcome(step, Outcome())
    worker = tasks.Worker(tmp_path, AirflowOptions(command=CLUSTERLESS), str(build.folder.artifacts))
    run = SimpleNamespace(run_type="manual", logical_date=None, dag_id="tfjob_e2e", run_id="1", conf={})

    with pytest.raises(tasks.AirflowFailException, match="timed-out"):
        worker.run({"dag_run": run, "ti": SimpleNamespace(xcom_pull=lambda **_: None)}, case)

    assert build.outcome(case).failure.headline.startswith("timed-out: it hung, and its Airflow task ended it")
    assert build.outcome(case).seconds > 0
