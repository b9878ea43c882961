"""Let a job's deadline pass while the operator is idle, so that only a timer can make it notice."""

import math
import time

from harness.diagnosis.pod_history import parse_timestamp
from harness.kube.client import Kube
from harness.model.failures import error
from harness.model.objects import dig
from harness.runner.checks.history_rules import ROUNDING_SECONDS
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.waits import Waiter
from harness.specs.schema.checks import Check

_FAR_SECONDS = 24 * 3600
# A pass that is still running at the deadline notices it by luck, so it is set this many answers' time away.
_MARGIN = 5


def pass_deadline(where: str, seconds: float, kube: Kube, waiter: Waiter, recorder: Recorder, job_path: str) -> None:
    kind = recorder.snapshot().job_kind
    if not kind.description.policy.deadline:
        raise error("invalid-job-spec", f"{where}: a {kind.title} has no deadline", remedy="Remove the step.")

    def set_deadline(value: int) -> float:
        """Return how long the operator took to catch up."""
        waiter.advance_to_now()
        recorder.note_action(f"gave the job a deadline of {value} s", "patch")
        sent_at = time.time()
        kube.patch(job_path, kind.make_deadline_patch(value))
        waiter.progress.wait()
        return time.time() - sent_at

    job = waiter.wait(where, [Check(job={"status": {"startTime": {"$not": None}}})], None).job
    started_at = parse_timestamp(dig(job, "status", "startTime"))
    margin = max(seconds, _MARGIN * set_deadline(_FAR_SECONDS))
    value = math.ceil(time.time() + margin - started_at)
    set_deadline(value)
    kube.deadline.pause(max(started_at + value + ROUNDING_SECONDS - time.time(), 0))
    waiter.progress.wait()
