"""End a wait early, because of an obstacle that lasts or a panic in the operator."""

from harness.diagnosis.crashes import find_repeated_crashes
from harness.diagnosis.grace import SHORT, Obstacle
from harness.diagnosis.obstacles import find_obstacles
from harness.diagnosis.operator import find_ignored_job, find_panic_about_job
from harness.host import clock
from harness.host.deadline import GracePeriod
from harness.kube.client import RETRY_TIMEOUT, Kube
from harness.model.failures import Failure
from harness.model.kinds.base import SUCCEEDED
from harness.model.record import Record
from harness.runner.checks.judging import suggest_tolerating
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.catching_up import OperatorProgress
from harness.specs.schema.spec import TestDocument

# While nothing changes, the record is judged and the operator's pods are fetched at these intervals.
_JUDGE_SECONDS = 0.5
_OPERATOR_POLL_SECONDS = 5
_LOG_CHECK_SECONDS = 8
# On a busy host more tests last that long, and their reading would make it busier still.
_LOG_PAUSE_FACTOR = 20
# These steps can give a pod another image, or take it away.
_MENDING_VERBS = ("patch", "delete", "scale", "suspend", "resubmit")


class FailFast:
    def __init__(self, kube: Kube, recorder: Recorder, declared: TestDocument, progress: OperatorProgress) -> None:
        self._kube = kube
        self._recorder = recorder
        self._tolerated = declared.tolerates
        self._must_succeed = declared.expect.outcome == SUCCEEDED
        self._may_mend_an_image = any(step.verb in _MENDING_VERBS for step in declared.steps)
        self._progress = progress
        self._watch_outage = GracePeriod(RETRY_TIMEOUT)
        self._grace_period = GracePeriod()
        self._changes_judged = 0
        self._judged_at = self._operator_polled_at = self._next_confirmation = clock.now()
        self._next_log_check = clock.now() + _LOG_CHECK_SECONDS

    def find_reason_to_give_up(self, record: Record) -> Failure | None:
        """Return an obstacle that has outlasted its grace period. Raise if the run is stopped or the watches fail."""
        # In a record that is not being kept up, a healthy job looks stuck.
        if not self._check_watches():
            self._grace_period = GracePeriod()
            return None
        now = clock.now()
        has_changed = len(record.changes) != self._changes_judged
        if panic := self._look_for_panic(record):
            return panic
        if record.final_condition or not (has_changed or now - self._judged_at >= _JUDGE_SECONDS):
            return None
        self._changes_judged = len(record.changes)
        self._judged_at = now
        if has_changed:
            self._operator_polled_at = now
        elif now - self._operator_polled_at >= _OPERATOR_POLL_SECONDS:
            self._recorder.refresh_operator_pods()
            self._recorder.refresh_queue_entries()
            self._operator_polled_at = clock.now()

        found = self._find_untolerated(record)
        overdue = self._grace_period.list_expired({(each.failure.cause, each.wait): each.wait for each in found})
        if not overdue or now < self._next_confirmation:
            return None
        # With the logs, and the nodes as they are now, it may have another cause or prove to be no obstacle.
        self._next_confirmation = now + _OPERATOR_POLL_SECONDS
        whole = self._recorder.add_context(record.model_copy(update={"logs": self._recorder.logs.snapshot()}))
        longest = max(wait for _, wait in overdue)
        lasting = next((each for each in self._find_untolerated(whole) if each.wait <= longest), None)
        if lasting and self._is_operator_behind(whole):
            return None
        if lasting and not lasting.wait:
            return suggest_tolerating(lasting.failure)
        return lasting.failure if lasting else None

    def _look_for_panic(self, record: Record) -> Failure | None:
        """Search the operator's log for a panic about this job, since one that recovers stays up and looks healthy."""
        if (began := clock.now()) < self._next_log_check:
            return None
        self._recorder.refresh_operator_pods()
        logs = self._recorder.read_operator_logs()
        self._next_log_check = clock.now() + max(_LOG_CHECK_SECONDS, _LOG_PAUSE_FACTOR * (clock.now() - began))
        return find_panic_about_job(record.model_copy(update={"operator_logs": logs}))

    def _find_untolerated(self, record: Record) -> list[Obstacle]:
        found = find_obstacles(record)
        if self._may_mend_an_image:
            found = [
                each._replace(wait=each.wait or SHORT) if each.failure.cause == "image-pull-failed" else each
                for each in found
            ]
        if self._must_succeed:
            # A test that expects a failure may be there to see the job use up its restarts.
            found += find_repeated_crashes(record)
        return [each for each in found if each.failure.cause not in self._tolerated]

    def _is_operator_behind(self, record: Record) -> bool:
        """Return whether an operator that has not yet answered the job is only busy with others."""
        is_unanswered = any(each.failure.cause == "operator-misbehaved" for each in find_ignored_job(record))
        return is_unanswered and not self._progress.poll()

    def _check_watches(self) -> bool:
        """Return whether the watches are up, and raise if they have been down for too long."""
        deadline = self._kube.deadline
        connection = self._kube.connection
        deadline.pause(0)
        watch_error = self._recorder.get_watch_error()
        has_expired = self._watch_outage.has_expired(watch_error.failure if watch_error else None)
        if not watch_error:
            return True
        connection.check_cluster_alive()
        if not deadline.remaining or (has_expired and not connection.is_under_maintenance()):
            raise watch_error
        if has_expired:
            self._watch_outage = GracePeriod(RETRY_TIMEOUT)
        return False
