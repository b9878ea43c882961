"""An operator that is down, or that does nothing with a job."""

import re
from collections.abc import Iterator

from harness.diagnosis import waits
from harness.diagnosis.exits import ended_runs
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.diagnosis.waits import Obstacle
from harness.model import tfjob
from harness.model.failures import Failure
from harness.model.objects import Json, dig, name_of
from harness.model.record import Record
from harness.model.text import last_lines

# Trouble that keeps an operator from every job.
_AFFECTS_ALL = re.compile(r"failed to (list|watch)|at the cluster scope|no matches for kind", re.IGNORECASE)


def crash(pod: Json, ended: Json, log: str) -> Failure:
    said = last_lines(log, 30) or last_lines(ended.get("message", ""), 30)
    # A Go program's last lines are only the stacks of its threads.
    finding = recognise(log, Source.OPERATOR, Source.API)
    why = "OOMKilled" if ended.get("reason") == "OOMKilled" else finding.gist if finding else "".join(said[-1:])
    summary = f"{name_of(pod)} exited with code {ended.get('exitCode')}" + (f": {why}" if why else "")
    return Failure.of("operator-crash", summary, dict.fromkeys([*(finding.lines if finding else ()), *said]))


def down(record: Record) -> Iterator[Obstacle]:
    if record.operator_pods is None or _is_stopped(record) or any(map(_is_up, record.operator_pods)):
        return
    for pod in record.operator_pods:
        if runs := list(ended_runs(pod)):
            _, run, ended = runs[-1]
            logs = [log.text for log in record.operator_logs if log.pod_uid == pod["metadata"]["uid"]]
            yield Obstacle(crash(pod, ended, "".join(logs[:1])), waits.BRIEFLY if run else waits.A_WHILE)
            return
    states = [f"{name_of(pod)} is {dig(pod, 'status', 'phase')}" for pod in record.operator_pods]
    failure = Failure.of("operator-crash", "no pod of the operator is running", states)
    yield Obstacle(failure, waits.LONG if states else waits.BRIEFLY)


def silent(record: Record) -> Iterator[Obstacle]:
    job, policy = record.job, dig(record.job, "spec", "runPolicy", default={})
    is_left_alone = policy.get("suspend") or policy.get("managedBy", tfjob.OWN_MANAGER) != tfjob.OWN_MANAGER
    if not job or job.get("status") or record.pods or record.job_deleted or is_left_alone or _is_stopped(record):
        return
    lines = [line for log in record.operator_logs for line in log.text.splitlines()]
    # Other jobs' refusals are in the same log.
    namespace = dig(job, "metadata", "namespace", default="")
    relevant = [line for line in lines if (namespace in line and name_of(job) in line) or _AFFECTS_ALL.search(line)]
    summary = "the operator has given the job no status and no pod"
    if finding := recognise("\n".join(relevant), Source.API):
        yield Obstacle(finding.failure(f"{summary}, as {finding.rule.means}"), waits.A_WHILE)
    else:
        said = last_lines("\n".join(relevant or lines), 10)
        yield Obstacle(Failure.of("operator-misbehaved", summary, said), waits.A_WHILE)


def _is_up(pod: Json) -> bool:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return bool(statuses) and all(dig(status, "state", "running") for status in statuses)


def _is_stopped(record: Record) -> bool:
    """By the test itself."""
    orders = [action.text for action in record.actions if action.text.endswith(" the operator")]
    return orders[-1:] == ["stopped the operator"]
