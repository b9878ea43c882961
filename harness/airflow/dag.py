"""The DAG's shape. docs/architecture.md explains why no other keeps a failure red and a cluster deleted."""

from itertools import pairwise
from typing import Any

from airflow.sdk import DAG, Param, cross_downstream, get_current_context, task

from harness.model import outcomes
from harness.pipeline.settings import Settings

__all__ = ["make_dag"]


def make_dag(dag_id: str) -> DAG:
    """The pipeline as a DAG. Its params are the settings; one left empty comes from harness.toml or a variable."""
    # Every task parses this file again, so the pipeline is imported only inside them.

    @task(task_id=outcomes.PLAN.name)
    def plan() -> list[str]:
        from harness.airflow import tasks

        return tasks.plan(get_current_context())

    @task
    def step(name: str) -> None:
        from harness.airflow import tasks

        tasks.step(get_current_context(), name)

    @task(task_id=outcomes.Kind.TEST.value, map_index_template="{{ task.op_kwargs['name'] }}")
    def test(name: str) -> None:
        from harness.airflow import tasks

        tasks.test(get_current_context(), name)

    @task(task_id=outcomes.FINISH.name)
    def finish() -> None:
        from harness.airflow import tasks

        tasks.finish(get_current_context())

    def task_for(case: outcomes.Case) -> Any:
        return step.override(task_id=case.name)(case.name)

    params = {name: Param(None) for name in Settings.model_fields}
    # No dagrun_timeout, which would skip the teardown. Each step has a deadline of its own.
    with DAG(dag_id, schedule=None, params=params, default_args={"retries": 0}, tags={"tfjob-harness"}) as dag:
        names: Any = plan()
        phases = [
            [names],
            *([*map(task_for, phase)] for phase in outcomes.SET_UP_PHASES[1:]),
            [test.expand(name=names)],
        ]
        for earlier, later in pairwise(phases):
            cross_downstream(earlier, later)
        work = [each for phase in phases for each in phase]
        # Teardowns with no set-up run whatever happened, even in a run that someone has marked failed.
        collect, teardown = (task_for(case).as_teardown() for case in (outcomes.COLLECT, outcomes.TEARDOWN))
        # The only leaf, so the run's state is the verdict.
        work >> collect >> teardown >> finish().as_teardown(on_failure_fail_dagrun=True)
    return dag
