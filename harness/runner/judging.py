"""Whether a record meets a spec's expectations. Pure."""

import re

from harness.diagnosis import replicas
from harness.model import tfjob
from harness.model.failures import Failure
from harness.model.objects import dig
from harness.model.record import Record
from harness.model.text import last_lines
from harness.specs.schema import Expectations


def pods_bear_out_job(record: Record) -> bool:
    """Whether some pod has ended the way that the job says. Watches on the two do not keep in step."""
    outcome = dig(tfjob.final_condition(record.job), "type")
    return any(dig(pod, "status", "phase") == outcome for pod in record.pods)


def judge(record: Record, expect: Expectations, timeout: float) -> Failure | None:
    final = tfjob.final_condition(record.job)
    if not final:
        if record.job_deleted:
            return Failure.of("undetermined", "the job was deleted before it finished")
        return replicas.why_unfinished(record, timeout)
    if final["type"] != expect.outcome:
        if final["type"] == tfjob.FAILED:
            return replicas.why_failed(record)
        return Failure.of("expectation-unmet", "the job succeeded, and was expected to fail")
    if final["type"] == tfjob.SUCCEEDED and not pods_bear_out_job(record):
        phases = [f"{tfjob.replica_of(pod)} is {dig(pod, 'status', 'phase')}" for pod in record.pods]
        return Failure.of("operator-misbehaved", "the job is marked Succeeded, but none of its pods succeeded", phases)

    for wanted in expect.logs:
        text = "\n".join(log.text for log in record.logs if log.replica == wanted.replica.lower())
        if not re.search(wanted.matches, text, re.MULTILINE):
            summary = f"the log of {wanted.replica} does not match {wanted.matches}"
            others = ", ".join(sorted({log.replica for log in record.logs})) or "no replica"
            return Failure.of("expectation-unmet", summary, last_lines(text, 20) or [f"there are logs of {others}"])
    return None
