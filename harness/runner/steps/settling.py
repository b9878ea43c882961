"""Wait until the operator is idle, and then judge the strict invariants."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from harness.kube.client import Kube
from harness.model.failures import Failure
from harness.model.objects import dig, get_name
from harness.model.record import Write
from harness.runner.checks import invariants
from harness.runner.checks.judging import CheckFailed, find_gap_under_invariants
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.api_faults import ApiFaults
from harness.runner.steps.catching_up import QUIET_BEFORE_A_STEP, QUIET_BEFORE_A_VERDICT, CaughtUp, OperatorProgress

# An operator that has left work undone may be waiting to try again, which no queue shows. It gets these seconds.
_RETRY_SECONDS = (0.15, 0.6, 1.8)
# Without evidence there may be many tests at once, and this job may be waiting behind theirs.
_QUEUEING_SECONDS = 20
# client-go doubles 5 ms with each failure, and some operators count each event as one too.
_FIRST_BACKOFF_SECONDS = 0.08
_LONGEST_BACKOFF_SECONDS = 45
_POLL_SECONDS = 0.15
_FIRST_ANSWER_SECONDS = 15
# After this, the evidence is asked whether an answer is still to come.
_USUAL_ANSWER_SECONDS = 2
# A deadline or a TTL that falls within this is waited for.
_TIMER_SECONDS = 10
_INJECTION_SECONDS = 5


def estimate_backoff(writes: Sequence[Write]) -> float:
    """Return how long an operator whose last writes all failed may wait before it tries again."""
    failures = len(list(takewhile(lambda write: not 200 <= write.code < 300, reversed(writes))))
    return min(_FIRST_BACKOFF_SECONDS * 2.0 ** min(failures, 20), _LONGEST_BACKOFF_SECONDS) if failures else 0


@dataclass(frozen=True)
class Settler:
    kube: Kube
    recorder: Recorder
    faults: ApiFaults | None
    progress: OperatorProgress

    def settle(self) -> CaughtUp:
        return self.progress.wait(QUIET_BEFORE_A_STEP, is_step=True)

    def settle_after_last_step(self) -> None:
        self.progress.wait(QUIET_BEFORE_A_VERDICT, is_step=True)

    def wait_for_first_answer(self) -> None:
        # An operator that has not yet come to a new job is quiet too.
        limit = self.kube.deadline.at_most(_FIRST_ANSWER_SECONDS)
        usual = limit.at_most(_USUAL_ANSWER_SECONDS)
        while limit.remaining and not self._has_answered():
            if not usual.remaining and (caught_up := self.progress.poll()) and caught_up.is_proven:
                return
            limit.pause(0.03 if usual.remaining else _POLL_SECONDS)

    def _has_answered(self) -> bool:
        if self.faults and self.faults.may_have_killed:
            self.faults.poll()
        record = self.recorder.snapshot()
        is_ignored = record.job_kind.get_run_policy(record.job).is_managed_elsewhere if record.job else False
        # A busy operator pauses between one pod and the next. Only a fault can keep it from making the rest.
        wanted = len(record.job_kind.list_replicas(record.job)) if record.job and not self.faults else 1
        return bool(is_ignored or len(record.pods) >= max(wanted, 1) or dig(record.job, "status"))

    def find_missed_fault(self) -> Failure | None:
        """Give the faults that are still armed a little time, since the operator tidies up after a job has ended."""
        limit = self.kube.deadline.at_most(_INJECTION_SECONDS)
        while self.faults:
            self.faults.poll()
            missed = self.faults.find_missed()
            if not (missed and limit.remaining):
                return missed
            limit.pause(_POLL_SECONDS)
        return None

    def wait_for_timers(self) -> CaughtUp:
        # A deadline can end the job, and so start its TTL.
        caught_up = self.progress.recall() or self.settle()
        for _ in range(2):
            record = self.recorder.snapshot()
            due = None if record.job_deleted else invariants.find_due_time(record)
            if not (due and caught_up.began_at < due < time.time() + _TIMER_SECONDS):
                break
            self.kube.deadline.pause(max(due - time.time(), 0))
            caught_up = self.settle()
        return caught_up

    def judge_strictly(self) -> None:
        """Judge the idle operator, and again after a meaningless patch, which reveals work that it had left undone."""
        self._judge_when_idle(self.wait_for_timers())
        record = self.recorder.snapshot()
        if record.job and not record.job_deleted:
            self.recorder.note_action("touched the job", "poke")
            path = f"{record.job_kind.get_path(record.job['metadata']['namespace'])}/{get_name(record.job)}"
            self.kube.patch_if_present(path, {"metadata": {"annotations": {"tfjob-harness/touched": "yes"}}})
            self._judge_when_idle(self.settle())

    def _judge_when_idle(self, caught_up: CaughtUp) -> None:
        found = self._find_violation()
        for seconds in _RETRY_SECONDS:
            if found and found.may_clear:
                self.kube.deadline.pause(seconds)
                caught_up = self.settle()
                found = self._find_violation()
        queueing = 0 if self.faults or caught_up.is_proven else _QUEUEING_SECONDS
        limit = self.kube.deadline.at_most(max(queueing, estimate_backoff(self.recorder.snapshot().writes)))
        while found and found.may_clear and (limit.remaining or caught_up.is_backing_off):
            self.kube.deadline.pause(_POLL_SECONDS)
            self.kube.deadline.check("the operator and the Job controller to try again")
            caught_up = self.settle()
            found = self._find_violation()
        if found:
            raise CheckFailed.of("expect.invariants", found.to_failure(), found)

    def _find_violation(self) -> invariants.Violation | None:
        record = self.recorder.snapshot()
        if gap := find_gap_under_invariants(record):
            raise gap
        return next(invariants.find_strict_violations(record), None)
