"""Read a run's state from Airflow's database, for the tab Results."""

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.session import create_session
from sqlalchemy import select

from harness.airflow import database, run_state
from harness.airflow.contract import BUILD_XCOM, MARK_XCOM, VERDICT_XCOM
from harness.airflow.run_tab import AirflowRun
from harness.model.failures import Failure
from harness.model.outcomes import FINISH, PLAN

_COLUMNS = ("task_id", "map_index", "state", "start_date")


def read_run(dag: str, run: str) -> AirflowRun | None:
    with create_session() as session:
        found = session.execute(select(DagRun.state, DagRun.queued_at).filter_by(dag_id=dag, run_id=run)).first()
        if not found:
            return None
        query = select(*(getattr(TaskInstance, name) for name in _COLUMNS)).filter_by(dag_id=dag, run_id=run)
        tasks = session.execute(query.order_by(TaskInstance.task_id, TaskInstance.map_index)).all()
        address = database.read_xcom(session, dag, run, PLAN.name, BUILD_XCOM).get("build")
        failure = database.read_xcom(session, dag, run, FINISH.name, VERDICT_XCOM).get("failure")
        without_build = run_state.find_failure_without_build(session, dag, run)
        is_marked = bool(database.read_xcom(session, dag, run, PLAN.name, MARK_XCOM))
        remarks = run_state.list_remarks(session, dag, run)
    planned = next((task.start_date for task in tasks if task.task_id == PLAN.name), None) or found.queued_at
    return AirflowRun(
        id=run,
        state=found.state,
        tasks={run_state.get_key(task): task.state for task in tasks},
        planned_at=planned.timestamp() if planned else 0,
        address=address if isinstance(address, str) else None,
        failure=without_build or (Failure.model_validate(failure) if failure else None),
        has_no_build=without_build is not None,
        is_marked=is_marked,
        remarks=tuple(remarks),
    )
