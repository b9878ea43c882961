"""Explain why a job failed, or never finished."""

from harness.diagnosis import advice, grace, operator, queues, replica_health, stack_report
from harness.diagnosis.crashes import UNEXPLAINED, explain_first_crash, recognise_log
from harness.diagnosis.lost_nodes import find_lost_node
from harness.diagnosis.obstacles import find_obstacles
from harness.diagnosis.pod_history import (
    describe_running_init,
    find_running_init,
    get_log,
    get_main_state,
    list_live_pods,
    quote_last_lines,
)
from harness.diagnosis.rulebook import PEER_CAUSES, Source
from harness.diagnosis.text import recognise
from harness.model import pods
from harness.model.failures import Failure
from harness.model.kinds.base import FAILED, SUCCEEDED
from harness.model.objects import dig, get_name
from harness.model.record import Record
from harness.model.text import get_last_lines

# Only this many last lines count for a replica that hangs.
_RECENT_LINES = 12


def find_proven_cause(record: Record) -> Failure | None:
    """Return a cause that the record proves, as opposed to a symptom."""
    if record.outcome == SUCCEEDED:
        return find_cpu_fallback(record)
    found = _find_best_cause(record)
    return found if found and found.cause != "undetermined" else None


def explain_failed_job(record: Record) -> Failure:
    failed = record.job_kind.find_condition(record.job, FAILED) or {}
    said = f"{failed.get('reason', '')}: {failed.get('message', '')}"
    if found := _find_best_cause(record):
        return found
    summary = f"the job failed: {failed.get('message', '')}"
    if matched := recognise(said, Source.API):
        return matched.to_failure(summary)
    remedy = advice.suggest_reading_log(record, None)
    return Failure.of("undetermined", summary, quote_last_lines(record), remedy=remedy)


def explain_unfinished_job(record: Record, seconds: float) -> Failure:
    found = _find_best_cause(record) or queues.explain_held_job(record) or _find_missing_scheduler(record)
    summary = f"the job did not finish in {seconds:.0f} s"
    timed_out = _find_hung_init(record, summary) or Failure.of("timed-out", summary)
    return (found or advice.blame_embedded_limit(record, timed_out)).add_evidence(*quote_last_lines(record))


def _find_hung_init(record: Record, summary: str) -> Failure | None:
    # The operator's own init container only waits for another replica.
    peer_wait = record.job_kind.peer_wait
    for pod in list_live_pods(record):
        name = find_running_init(pod)
        if name and not (peer_wait and name == peer_wait.container):
            remedy = f"Find what {name} waits for. If it only needed longer, raise the test's time limit."
            where = f"{record.get_title(pod)} is still in {describe_running_init(record, pod)}"
            return Failure.of("timed-out", f"{summary}: {where}", remedy=remedy)
    return None


def diagnose_record(record: Record) -> Failure | None:
    """Diagnose a job with no spec to say what was expected. Return None if it and all its replicas succeeded."""
    found = _diagnose(replica_health.drop_other_jobs(record))
    found = found and stack_report.add_stacks(found, record.stacks)
    # A snapshot of a live job has no changes, and no artifacts to point to.
    return advice.adapt_to_outside(found) if found and not record.changes else found


def _diagnose(record: Record) -> Failure | None:
    outcome = record.outcome
    if outcome == SUCCEEDED:
        fatal = (problem.failure for problem in replica_health.find_problems(record) if problem.is_fatal)
        return next(fatal, None) or find_cpu_fallback(record)
    if outcome == FAILED:
        return explain_failed_job(record)
    found = explain_unfinished_job(record, 0)
    if found.cause != "timed-out":
        return found
    if record.stacks and record.stacks.is_stalled:
        return stack_report.explain_stall(record.stacks).add_evidence(*found.evidence)
    summary = "the job has not finished, and nothing is known to be wrong"
    pod = next(iter(record.pods), None)
    return Failure.of("undetermined", summary, found.evidence, remedy=advice.suggest_reading_log(record, pod))


def find_cpu_fallback(record: Record) -> Failure | None:
    """Find a replica that asked for a GPU and ran on the CPU, which a framework does with only a notice."""
    for pod in filter(pods.asks_for_gpu, record.pods):
        matched = recognise_log(record, pod, get_log(record, pod))
        if matched and matched.rule.cause == "gpu-unusable" and matched.rule.hint:
            return matched.to_failure(f"{record.get_replica(pod)} asked for a GPU, and ran without one")
    return None


def _find_best_cause(record: Record) -> Failure | None:
    crash = explain_first_crash(record)
    if crash and crash.cause not in (*PEER_CAUSES, *UNEXPLAINED):
        return crash
    # A pod that was still waiting its turn does not explain why another one crashed, unless that one missed it.
    has_own_fault = crash and crash.cause in UNEXPLAINED
    for obstacle in find_obstacles(record):
        if obstacle.failure.cause == "operator-misbehaved" and operator.may_yet_answer(record):
            continue
        if not has_own_fault or (obstacle.wait != grace.UNLIMITED and not record.final_condition):
            return obstacle.failure
    lost_node = None if has_own_fault else find_lost_node(record, by_step=False)
    return lost_node or crash or _find_hung_replica(record)


def _find_hung_replica(record: Record) -> Failure | None:
    """Find a running replica whose log shows it stuck. One that others wait for comes first."""
    found = []
    for pod in (pod for pod in list_live_pods(record) if "running" in get_main_state(record, pod)):
        log = get_log(record, pod)
        matched = recognise_log(record, pod, "\n".join(get_last_lines(log, _RECENT_LINES)))
        if matched and (matched.rule.cause in PEER_CAUSES or not matched.rule.hint):
            found.append(matched.to_failure(f"{record.get_replica(pod)} is stuck: {matched.key_line}"))
    return min(found, key=lambda failure: failure.cause in PEER_CAUSES, default=None)


def _find_missing_scheduler(record: Record) -> Failure | None:
    """Find a pod that no scheduler has seen. This is no obstacle, since operator tests keep pods pending this way."""
    for pod in list_live_pods(record):
        scheduler = dig(pod, "spec", "schedulerName", default="default-scheduler")
        if scheduler != "default-scheduler" and not dig(pod, "spec", "nodeName"):
            return Failure.of("unschedulable", f"no scheduler named {scheduler} has looked at {get_name(pod)}")
    return None
