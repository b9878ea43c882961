"""Read what the plugin needs from Airflow's database. Only the API server and the scheduler may."""

import json
from typing import Any

from airflow.models.dag import DagModel, DagTag
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.xcom import XComModel
from sqlalchemy import select

from harness.airflow.contract import LOCATION_KEYWORD, TAG

# This holds, by DAG, the hash of the version that was last read and its location.
_locations: dict[str, tuple[str, tuple[str, str] | None]] = {}


def list_dags(session: Any) -> list[str]:
    query = select(DagModel.dag_id).join(DagTag).where(DagTag.name == TAG, ~DagModel.is_stale).order_by(DagModel.dag_id)
    return list(session.scalars(query))


def find_location(session: Any, dag: str) -> tuple[str, str] | None:
    """Return the results and the dashboard job of a DAG, if it is one of our jobs.

    They come from the DAG and never from a run, whose params could name any folder or any other job.
    """
    if not (stored := SerializedDagModel.get(dag, session=session)):
        return None
    if _locations.get(dag, ("",))[0] != stored.dag_hash:
        params = stored.dag.params
        found = params.get_param("results").schema.get(LOCATION_KEYWORD) if "results" in params else None
        _locations[dag] = stored.dag_hash, (found["results"], found["job_name"]) if found else None
    return _locations[dag][1]


def read_xcom(session: Any, dag: str, run: str, task: str, key: str) -> dict[str, Any]:
    """Return a mapping that a task pushed. It is empty if there is none, or if an XCom backend keeps it elsewhere."""
    row = session.execute(select(XComModel.value).filter_by(dag_id=dag, run_id=run, task_id=task, key=key)).first()
    return _parse_mapping(row and row.value)


def read_xcoms(session: Any, dag: str, run: str, key: str) -> list[dict[str, Any]]:
    """Return the mappings that any of the run's tasks pushed under a key."""
    values = session.scalars(select(XComModel.value).filter_by(dag_id=dag, run_id=run, key=key))
    return [found for value in values if (found := _parse_mapping(value))]


def _parse_mapping(value: Any) -> dict[str, Any]:
    try:
        # Some releases store JSON text inside the JSON column.
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
