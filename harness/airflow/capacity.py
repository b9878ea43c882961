"""A limit on a job's live clusters. Airflow's limit on active runs does not count backfills."""

from typing import Any

from harness.host.terminal import log
from harness.model import outcomes
from harness.model.text import plural

_UNFINISHED = ["null", "scheduled", "queued", "running", "restarting", "up_for_retry", "up_for_reschedule"]


def has_room(ti: Any, most: int) -> bool:
    def runs_awaiting(case: outcomes.Case) -> int:
        return int(ti.get_ti_count(dag_id=ti.dag_id, task_ids=[case.name], states=_UNFINISHED))

    # In this order, a run that is created between the two is counted as live, which errs on the safe side.
    unplanned = runs_awaiting(outcomes.PLAN)
    live = runs_awaiting(outcomes.FINISH) - unplanned
    # A run that was ended without its last task must not hold a place for ever.
    if live >= most:
        live = min(live, ti.get_dr_count(dag_id=ti.dag_id, states=["running"]) - 1)
    if live >= most:
        log.info("     waiting: this job has %s, and its max_clusters is %d", plural(live, "live cluster"), most)
    return live < most
