"""This module builds the DAGs. docs/architecture.md explains how their shape keeps failures and deletes clusters."""

import contextlib
import os
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from airflow.sdk import (
    DAG,
    Param,
    PokeReturnValue,
    chain,
    cross_downstream,
    get_current_context,
    get_parsing_context,
    task,
)

from harness.airflow import tasks
from harness.airflow.contract import BISECT_XCOM, BUILD_VARIABLE, LOCATION_KEYWORD, MATRIX_TAG, PARALLEL_VARIABLE, TAG
from harness.config import step_table
from harness.config.fields import get_declarations
from harness.config.settings import Settings, get_field_schemas
from harness.model import outcomes
from harness.model.outcomes import Case, CaseType
from harness.service import scheduled_jobs, step_messages
from harness.service.params import is_allowed

__all__ = ["make_dags"]
_COMMON: dict[str, Any] = {
    # This is as far back as a backfill can go. It also puts the schedule in UTC.
    "start_date": datetime(2017, 1, 1, tzinfo=UTC),
    "catchup": False,
    "default_args": {
        "retries": 0,
        "retry_delay": timedelta(seconds=1),
        "on_failure_callback": tasks.log_cause,
        "owner": "tfjob-harness",
    },
}
_LABEL = "{{ task.op_kwargs['name'] }}"
_MAX_TAG_CHARACTERS = 100
_CAPACITY_POLL_SECONDS = 10
_KEPT_KEYWORDS = ("minimum", "maximum", "exclusiveMinimum", "enum")


def make_dags(folder: str | Path) -> dict[str, DAG]:
    """Return DAGs by id: one for each job of the folder's harness.toml, one to trigger by hand, and the janitor."""
    folder = Path(folder).absolute()
    if opened := os.environ.get(BUILD_VARIABLE):
        # `run --airflow` has settled everything, and wants nothing else scheduled.
        settings = Settings(parallel=int(os.environ[PARALLEL_VARIABLE]))
        job = scheduled_jobs.ScheduledJob(scheduled_jobs.ON_DEMAND, None, 1, {}, settings)
        return {job.name: _make_job_dag(job, tasks.Worker(folder, scheduled_jobs.AirflowOptions(), opened))}
    with contextlib.chdir(folder):
        service = scheduled_jobs.load()
    worker = tasks.Worker(folder, service.options)
    # Every task parses the file again, and needs only its own DAG.
    wanted = get_parsing_context().dag_id
    dags = {name: _make_job_dag(job, worker) for name, job in service.jobs.items() if wanted in (None, name)}
    if bisected := [name for name, job in service.jobs.items() if job.bisect]:
        dags[scheduled_jobs.BISECT] = _make_bisect_dag(bisected, worker)
    return dags | {scheduled_jobs.JANITOR: _make_janitor_dag(worker)}


def _make_job_dag(job: scheduled_jobs.ScheduledJob, worker: tasks.Worker) -> DAG:
    # One runs at a time, so that two cannot both take the last free cluster. It holds no worker while it waits.
    @task.sensor(
        task_id=outcomes.PLAN.name, mode="reschedule", poke_interval=_CAPACITY_POLL_SECONDS, max_active_tis_per_dag=1
    )
    def plan() -> PokeReturnValue:
        context = get_current_context()
        if not tasks.has_cluster_capacity(context["ti"], job.max_clusters):
            return PokeReturnValue(is_done=False)
        return PokeReturnValue(is_done=True, xcom_value=list(worker.plan(context).parallel))

    @task
    def step(name: str) -> list[str] | None:
        reply = worker.run(get_current_context(), Case(CaseType.STEP, name))
        # The exclusive tests map over the last step of the set-up, so that they run only if it passed.
        return list(reply.exclusive) if name == step_table.SET_UP[-1].name else None

    @task(
        task_id=step_messages.PARALLEL_TASK, map_index_template=_LABEL, max_active_tis_per_dagrun=job.settings.parallel
    )
    def test(name: str) -> None:
        worker.run(get_current_context(), Case(CaseType.TEST, name))

    # It is tried again only if it was killed, because a failed verdict is raised as final.
    @task(task_id=outcomes.FINISH.name, retries=1)
    def finish() -> None:
        worker.finish(get_current_context())

    def make_task(case: Case) -> Any:
        return step.override(task_id=case.name)(case.name)

    # There is no dagrun_timeout, which would skip the teardown. Each step has a deadline of its own.
    with DAG(
        job.name,
        description=f"Tests {job.settings.operator_source} with {', '.join(Path(s).name for s in job.settings.specs)}",
        schedule=job.schedule,
        # None leaves it to Airflow's own setting.
        is_paused_upon_creation=job.starts_paused or None,
        max_active_runs=job.max_clusters,
        max_active_tasks=max(job.settings.parallel, *map(len, step_table.SET_UP_STAGES)),
        tags=_make_tags(job),
        **_COMMON,
    ) as dag:
        names: Any = plan()
        set_up = [[names], *([*map(make_task, stage)] for stage in step_table.SET_UP_STAGES[1:])]
        alone = test.override(
            task_id=step_messages.EXCLUSIVE_TASK, max_active_tis_per_dagrun=1, trigger_rule="all_done"
        )
        stages = [*set_up, [test.expand(name=names)], [alone.expand(name=set_up[-1][-1])]]
        for earlier, later in pairwise(stages):
            cross_downstream(earlier, later)
        work = [each for stage in stages for each in stage]
        # Teardowns with no set-up run whatever happened, even in a run that someone has marked failed.
        wrap_up = [make_task(case).as_teardown() for case in step_table.WRAP_UP[:-1]]
        # `finish` is the only leaf, so the run's state is the verdict.
        wrap_up.append(finish().as_teardown(on_failure_fail_dagrun=True))
        # Each waits for all the others itself, so that marking or clearing one lets no other start early.
        for number, each in enumerate(wrap_up):
            chain([*work, *wrap_up[:number]], each)
    # The Airflow of `run --airflow` has no pages, so nobody could follow a link or fill in a param.
    if worker.given_build:
        return dag
    for each in dag.tasks:
        each.operator_extra_links = (tasks.ResultsLink(),)
    if job.bisect:
        _add_bisect_trigger(dag)
    # The params are added only now, or each task would copy them, which takes most of the time that parsing does.
    dag.params.update(make_params(job, worker.folder))
    return dag


def _make_tags(job: scheduled_jobs.ScheduledJob) -> set[str]:
    of_cell = [MATRIX_TAG + job.matrix, *(f"{axis}:{label}" for axis, label in job.cell.items())] if job.matrix else []
    return {TAG, *(tag[:_MAX_TAG_CHARACTERS] for tag in of_cell)}


def _add_bisect_trigger(dag: DAG) -> None:
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator

    build = f"{{{{ ti.xcom_pull(task_ids='{outcomes.FINISH.name}', key='{BISECT_XCOM}') }}}}"
    start = TriggerDagRunOperator(
        dag=dag,
        task_id="start-bisect",
        trigger_dag_id=scheduled_jobs.BISECT,
        trigger_run_id=f"{dag.dag_id}-{build}",
        conf={"job": dag.dag_id},
        skip_when_already_exists=True,
        pre_execute=tasks.skip_unless_bisect_is_wanted,
    )
    # Airflow leaves such a teardown out of the run's state, which therefore stays that of `finish`.
    chain(dag.get_task(outcomes.FINISH.name), start.as_teardown())


def _make_bisect_dag(jobs: list[str], worker: tasks.Worker) -> DAG:
    @task
    def bisect() -> None:
        worker.bisect(get_current_context())

    with DAG(
        scheduled_jobs.BISECT,
        description="Finds the commit that turned a scheduled job red",
        params={"job": Param(jobs[0], enum=jobs, description="The job whose latest failures are bisected.")},
        # A commit that breaks every cell of a matrix must not start a cluster for each at once.
        max_active_runs=1,
        # It has no schedule, and while it was paused its runs would wait unnoticed.
        is_paused_upon_creation=False,
        tags={TAG},
        **_COMMON,
    ) as dag:
        bisect()
    return dag


def _make_janitor_dag(worker: tasks.Worker) -> DAG:
    @task
    def sweep() -> None:
        worker.sweep()

    description = "Closes dead builds, deletes leaked clusters, and reports jobs that have stopped running"
    schedule = worker.options.janitor_schedule
    with DAG(
        scheduled_jobs.JANITOR, description=description, schedule=schedule, max_active_runs=1, tags={TAG}, **_COMMON
    ) as dag:
        sweep()
    return dag


def make_params(job: scheduled_jobs.ScheduledJob, folder: Path) -> dict[str, Param]:
    settings = job.settings
    values = _make_relative(settings.model_dump(mode="json"), f"{folder}/")
    params = {}
    for name, declared in sorted(get_declarations(Settings).items(), key=lambda item: not item[1].prominent):
        # `results` is always there, because it tells the API server where the job publishes.
        if is_allowed(name, job.listed_params) or name == "results":
            section: dict[str, Any] = {} if declared.prominent else {"section": declared.group.value}
            # Filling in such a default would keep it even if the form then chose another cluster, or other specs.
            is_implied = declared.default_text and values[name] is None
            text = f"{declared.help} Default: {declared.default_text}." if is_implied else declared.help
            params[name] = Param(values[name], title=name, description=text, **section, **_make_schema(name))
    params["results"].schema[LOCATION_KEYWORD] = {"results": settings.results, "job_name": settings.job_name}
    return params


def _make_schema(name: str) -> dict[str, Any]:
    """Return as much of a setting's schema as the form understands. The task `plan` checks the rest."""
    schema = get_field_schemas()[name]
    # Null, which stands for the job's own value, is also what makes a field optional.
    return {"type": [schema["type"], "null"]} | {key: schema[key] for key in _KEPT_KEYWORDS if key in schema}


def _make_relative(value: Any, prefix: str) -> Any:
    """Make paths in the DAG's folder relative, since the worker that gets them back may keep it elsewhere."""
    if isinstance(value, list):
        return [_make_relative(item, prefix) for item in value]
    if isinstance(value, dict):
        return {key: _make_relative(item, prefix) for key, item in value.items()}
    return f"./{value.removeprefix(prefix)}" if isinstance(value, str) and value.startswith(prefix) else value
