"""Compare a run in Airflow's database with its build, and store what people do to it. No task may use this."""

from typing import Any

from airflow.models.dag import DagTag
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance, clear_task_instances
from airflow.models.xcom import XComModel
from sqlalchemy import select

from harness.airflow import database
from harness.airflow.contract import BUILD_XCOM, MARK_XCOM, NOT_RUN_AGAIN_XCOM, TAG, VERDICT_XCOM
from harness.model.failures import Failure
from harness.model.outcomes import FINISH, PLAN
from harness.service.step_messages import ManualMark

_ENDED = ("success", "failed")
_MAX_NAMED = 3


def is_of_a_job(session: Any, run: Any) -> bool:
    is_ours = session.scalar(select(DagTag.name).filter_by(dag_id=run.dag_id, name=TAG))
    return bool(is_ours and _find_task(session, run.dag_id, run.run_id, FINISH.name))


def has_ended(run: Any) -> bool:
    return run.state in _ENDED


def find_failure_without_build(session: Any, dag: str, run: str) -> Failure | None:
    """Return why the run has no build, if it has failed or was stopped before it had one."""
    verdict = _read_from_ended_task(session, dag, run, FINISH.name, VERDICT_XCOM)
    if verdict.get("build"):
        return None
    failure = _read_from_ended_task(session, dag, run, PLAN.name, BUILD_XCOM).get("failure") or verdict.get("failure")
    # Earlier releases did not put the build into the verdict.
    has_build = "build" not in verdict and database.read_xcom(session, dag, run, PLAN.name, BUILD_XCOM).get("build")
    return Failure.model_validate(failure) if failure and not has_build else None


def list_remarks(session: Any, dag: str, run: str) -> list[str]:
    """Return a sentence for each way in which Airflow's states could mislead."""
    remarks = []
    state = session.scalar(select(DagRun.state).filter_by(dag_id=dag, run_id=run))
    verdict = _read_from_ended_task(session, dag, run, FINISH.name, VERDICT_XCOM)
    if verdict and state == "success" and verdict.get("failure"):
        remarks.append("Someone marked this run as successful, but it did not pass.")
    if verdict and state == "failed" and not verdict.get("failure"):
        remarks.append("Someone marked this run as failed, but its build passed.")
    # A task that was cleared since, and then skipped, still has what it said of an earlier build.
    build = database.read_xcom(session, dag, run, PLAN.name, BUILD_XCOM).get("build")
    said = database.read_xcoms(session, dag, run, NOT_RUN_AGAIN_XCOM)
    if names := sorted(each["case"] for each in said if each.get("build") == build):
        more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
        named = ", ".join(names[:_MAX_NAMED]) + more
        remarks.append(f"Cleared, but not run again: {named}. To test again, clear the whole run.")
    return remarks


def save_run_mark(session: Any, run: Any, state: str) -> None:
    _save_mark(session, _find_task(session, run.dag_id, run.run_id, PLAN.name), ManualMark(state=state))


def save_task_mark(session: Any, task: Any, state: str) -> None:
    if task.task_id == FINISH.name:
        # Without it, the build would stay open and keep its cluster, and the run would end with no verdict.
        clear_task_instances([task], session)
    else:
        _save_mark(session, task, ManualMark(task=get_key(task), state=state))


def get_key(task: Any) -> str:
    """Return a task's key among a run's states. A mapped task's adds its index."""
    return str(task.task_id) if task.map_index < 0 else f"{task.task_id}_{task.map_index}"


def _save_mark(session: Any, task: Any, mark: ManualMark) -> None:
    """Keep the mark as the task's XCom, which Airflow deletes if the task starts again."""
    where = {name: getattr(task, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
    session.merge(XComModel(dag_run_id=task.dag_run.id, key=MARK_XCOM, value=mark.model_dump(), **where))


def _find_task(session: Any, dag: str, run: str, task: str) -> Any:
    return session.scalar(select(TaskInstance).filter_by(dag_id=dag, run_id=run, task_id=task))


def _read_from_ended_task(session: Any, dag: str, run: str, task: str, key: str) -> dict[str, Any]:
    """Return nothing for a task that is cleared, since it keeps its old XComs until it starts."""
    found = _find_task(session, dag, run, task)
    return database.read_xcom(session, dag, run, task, key) if found and found.state in _ENDED else {}
