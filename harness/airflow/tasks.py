"""What each Airflow task does: find the build, call one stage, and turn its outcome into the task's state."""

import os
from pathlib import Path
from typing import Any

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from harness.airflow.server import BUILD_VARIABLE
from harness.host.deadline import Stopped
from harness.model import outcomes
from harness.model.outcomes import Case, Kind, Status
from harness.pipeline import closing, opening, ownership, settings, stages
from harness.pipeline.build import Build
from harness.reports import lines

_XCOM_KEY = "build"
_TASK_STATES = {Status.PASSED: "success", Status.SKIPPED: "skipped", Status.FAILED: "failed"}


def plan(context: Any) -> list[str]:
    if opened_by_launcher := os.environ.get(BUILD_VARIABLE):
        build = Build.at(Path(opened_by_launcher))
    else:
        # Through our own validation, because Airflow accepts a mistyped key.
        chosen = settings.load(context["dag_run"].conf or {}, origin="the DAG's params")
        build = opening.open_build(chosen, {"driver": "airflow", "airflow-run-id": context["run_id"]}, owner=None)
    # Pushed now, as a return value would be lost if this task failed.
    context["ti"].xcom_push(_XCOM_KEY, str(build.folder.artifacts))
    _run(build, outcomes.PLAN)
    return [test.name for test in build.plan.tests]


def step(context: Any, name: str) -> None:
    build, case = _build(context), Case(Kind.STEP, name)
    # The DAG has a task for every step, and a build plans only those that it needs.
    if case in build.plan.cases:
        _run(build, case)


def test(context: Any, name: str) -> None:
    _run(_build(context), Case(Kind.TEST, name))


def finish(context: Any) -> None:
    build, ti = _build(context), context["ti"]
    states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]
    task_ids = {test.case: f"{Kind.TEST}_{index}" for index, test in enumerate(build.plan.tests)}
    with ownership.attending(build):
        # A task can be killed, or marked failed, without its code having any say.
        for case in build.plan.cases[:-1]:
            state = states.get(task_ids.get(case, case.name)) or "not run"
            outcome = build.verdict().outcomes[case]
            if outcome.unfinished or state != _TASK_STATES[outcome.status]:
                closing.report_lost(build, case, f"its Airflow task ended as {state!r} without reporting why")
        try:
            verdict = closing.finish(build)
        except Stopped:
            raise _already_closed(build) from None
    if not verdict.passed:
        raise AirflowFailException(lines.summary(verdict))


def _build(context: Any) -> Build:
    artifacts = context["ti"].xcom_pull(task_ids=outcomes.PLAN.name, key=_XCOM_KEY)
    if not artifacts:
        raise AirflowFailException("There is no build, because the task `plan` failed. Its log says why.")
    return Build.at(Path(artifacts))


def _run(build: Build, case: Case) -> None:
    with ownership.attending(build):
        try:
            stages.run(build, case)
        except Stopped:
            raise _already_closed(build) from None
    # As recorded, which is without secrets.
    outcome = build.verdict().outcomes[case]
    if outcome.failure:
        raise AirflowFailException(outcome.failure.describe())
    if outcome.skip_reason:
        raise AirflowSkipException(outcome.skip_reason)


def _already_closed(build: Build) -> AirflowFailException:
    return AirflowFailException(
        f"The build {build.folder.root} is closed. Trigger a new run, or clear all of this one."
    )
