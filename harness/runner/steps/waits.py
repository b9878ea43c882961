"""Wait for a check to come true, and fail early once it no longer can."""

import fnmatch
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.diagnosis import replica_health
from harness.diagnosis.pod_history import is_terminating
from harness.diagnosis.problems import Problem
from harness.host import clock
from harness.host.deadline import Deadline, GracePeriod
from harness.kube.client import Kube, find_collection
from harness.model.kinds.base import SUCCEEDED
from harness.model.objects import Json, get_name
from harness.model.record import ContainerLog, Record
from harness.operators.marker import Marker
from harness.operators.work_queues import QueueSample
from harness.runner.checks import judging
from harness.runner.checks.dead_ends import describe_dead_end
from harness.runner.checks.evaluate import Observed, find_mismatches, get_log_owner
from harness.runner.checks.judging import CheckFailed
from harness.runner.checks.replay import JobView
from harness.runner.recording.recorder import Recorder
from harness.runner.recording.stacks import StallWatch
from harness.runner.setup.namespaces import NamespaceScope
from harness.runner.steps.catching_up import QUIET_BEFORE_A_STEP, QUIET_BEFORE_A_VERDICT, OperatorProgress
from harness.runner.steps.dead_end_watch import DeadEndWatch
from harness.runner.steps.fail_fast import FailFast
from harness.runner.steps.health_watch import HealthWatch
from harness.specs.schema.checks import Check
from harness.specs.schema.spec import Spec

_POLL_SECONDS = 0.2
# Watches and logs do not keep in step, so the end of a job is given this long to show in all of them.
_CATCH_UP_SECONDS = 5
# An operator tidies a finished job in a later pass, which may wait behind other jobs on a busy host.
_CLEAN_UP_SECONDS = 15
# A busy kubelet gets this long to say how a container has exited, once its log has ended.
_STATUS_LAG_SECONDS = 45


class Waiter:
    def __init__(
        self,
        kube: Kube,
        recorder: Recorder,
        scope: NamespaceScope,
        spec: Spec,
        read_operator_log: Callable[[], tuple[ContainerLog, ...]] = tuple,
        read_queues: Callable[[], QueueSample] | None = None,
        open_marker: Callable[[str], Marker | None] = lambda _: None,
    ) -> None:
        self._kube = kube
        self._recorder = recorder
        self._scope = scope
        self._expect = spec.declared.expect
        self.progress = OperatorProgress(kube, recorder, read_queues, open_marker)
        self._fail_fast = FailFast(kube, recorder, spec.declared, self.progress)
        self.dead_ends = DeadEndWatch(kube, recorder, self.progress, spec)
        self.stall_watch = StallWatch(kube, recorder.logs)
        self._health = HealthWatch(kube, recorder, spec)
        self._collections: dict[str, str] = {}
        # This view is as far into the record as the steps have got.
        self._state = JobView(scope.uids, spec.job)
        self.objects: dict[str, Json | None] = {}
        self._read_operator_log = read_operator_log
        self._spec = spec
        # This is called as often as a wait looks at the record.
        self.on_poll: Callable[[], object] = lambda: None
        # This is as it was when a check last needed it.
        self.operator_log: tuple[ContainerLog, ...] = ()

    def advance_to_now(self) -> JobView:
        """Move to the end of the record, so that later steps see only what happens from now on."""
        return self._state.at_end_of(self._recorder.snapshot().changes)

    def peek(self) -> JobView:
        return JobView(self._scope.uids, self._spec.job).at_end_of(self._recorder.snapshot().changes)

    def wait_for_job(self) -> None:
        """Wait until the record has the job, since before that every `absent` is true."""
        self.wait("submission", [Check(job={})], None)

    def wait(self, where: str, checks: Sequence[Check], within: float | None) -> JobView:
        """Return the view in which the checks came true."""

        def find_reasons(observed: Observed) -> list[str]:
            for state in self._state.play(observed.record.changes):
                if not (found := find_mismatches(checks, state, observed)):
                    break
            return found

        self.wait_until(where, find_reasons, within, checks, checks, needs_progress=any(c.logs for c in checks))
        if lacking := _list_log_absences(checks):
            observed = self._observe_whole(checks, lacking)
            if found := find_mismatches(lacking, self.peek(), observed):
                raise CheckFailed(where, found)
            _raise_if(judging.find_unread_log(where, lacking, observed))
        if not all(check.has_history for check in checks):
            self.advance_to_now()  # It is known to be true only now.
        return self._state

    def hold(self, where: str, checks: Sequence[Check], seconds: float | None) -> None:
        """Check that they stay true until the operator has caught up, for `seconds` more, and until it has again."""
        started_at = self._state.seen_at
        quiet = QUIET_BEFORE_A_STEP if seconds else QUIET_BEFORE_A_VERDICT

        def check(observed: Observed) -> None:
            for state in self._state.play(observed.record.changes):
                if found := find_mismatches(checks, state, observed):
                    raise CheckFailed(where, found)

        def hold_while(find_reasons: Callable[[], list[str]]) -> None:
            def check_and_find(observed: Observed) -> list[str]:
                check(observed)
                return find_reasons()

            self.wait_until(where, check_and_find, None, checks)

        def hold_until_caught_up() -> None:
            self.progress.begin()
            hold_while(lambda: [] if self.progress.advance(quiet) else ["the operator had not caught up"])

        hold_until_caught_up()
        if seconds:
            limit = Deadline(seconds)
            hold_while(lambda: [f"it had {limit.remaining:.0f} s of {seconds:g} to go"] if limit.remaining else [])
            hold_until_caught_up()
        lacking = _list_log_absences(checks)
        observed = self._observe_whole(checks, lacking)
        check(observed)
        _raise_if(judging.find_watch_gap(where, checks, observed.record, started_at))
        _raise_if(judging.find_unread_log(where, lacking, observed))

    def wait_for_end(self) -> None:
        """Wait until the job has ended and the record can be judged."""
        self.wait_until(
            "expect.outcome",
            self._explain_unfinished,
            None,
            awaited=(),
            needs_progress=self._expect.outcome == SUCCEEDED,
        )
        has_ended_right = not judging.check_outcome(self._recorder.snapshot(), self._expect)
        seconds = _CLEAN_UP_SECONDS if has_ended_right and self._expect.objects else _CATCH_UP_SECONDS
        limit = None
        self.dead_ends.begin_wait()
        self.progress.begin()
        while True:
            observed = self._observe((*self._expect.final_checks, *self._expect.never))
            if not judging.check_expectations(observed, self._expect):
                return
            if judging.check_outcome(observed.record, self._expect) and judging.is_outcome_confirmed(observed):
                return
            if limit is None:
                if self.progress.advance(QUIET_BEFORE_A_STEP) or not self._kube.deadline.remaining:
                    limit = Deadline(seconds)
            elif not limit.remaining or self.dead_ends.is_reached(observed, self._expect.final_checks):
                return
            self._kube.deadline.pause(0)
            self.on_poll()
            self._recorder.wait_for_change(0.1)

    def wait_until_settled(self, fetch_others: Callable[[], list[Json]]) -> list[Json]:
        """Wait until the other replicas, and the test's other workloads, have shown whether they work.

        Otherwise the verdict would depend on how soon the deciding replica exits. Return those workloads.
        """
        if judging.check_outcome(self._recorder.snapshot(), self._expect):
            return []
        grace_period = GracePeriod()
        lag_limit = Deadline(_STATUS_LAG_SECONDS)
        has_caught_up = False
        while True:
            others = fetch_others()
            record = self._recorder.snapshot()
            problems = [each for each in self._find_problems(record, others) if each.is_fatal and each.wait]
            overdue = grace_period.list_expired({(p.subject, p.failure.cause, p.wait): p.wait for p in problems})
            is_watched = replica_health.is_settled(record, time.time(), with_replicas=self._expect.outcome == SUCCEEDED)
            # A job that has resumed has shown by its losses that every rank works.
            is_known = bool(overdue) or ((is_watched or bool(self._expect.resumes)) and not problems)
            if not (self._recorder.logs.has_unreported_exit() and (others or self._expect.outcome == SUCCEEDED)):
                lag_limit = Deadline(_STATUS_LAG_SECONDS)
            elif lag_limit.remaining:
                is_known = False
            if not self._kube.deadline.remaining or (is_known and has_caught_up):
                return others
            if is_known:
                self._recorder.catch_up(["Pod"], self._kube.deadline.at_least(_CATCH_UP_SECONDS))
            else:
                self._kube.deadline.pause(_POLL_SECONDS)
            has_caught_up = is_known

    def _find_problems(self, record: Record, others: list[Json]) -> list[Problem]:
        def judge(record: Record) -> list[Problem]:
            return judging.find_problems(Observed(record, self.objects, self._scope.uids), self._spec, others)

        # Logs are costly to copy, and only say more about a problem that is already known.
        return judge(record) and judge(record.model_copy(update={"logs": self._recorder.logs.snapshot()}))

    def confirm_negatives(self) -> CheckFailed | None:
        """Bring the record up to date, and say why it cannot show that something did not happen, if it cannot."""
        expect = self._expect
        if judging.check_outcome(self._recorder.snapshot(), expect):
            return None
        of_all_time = [*expect.never, *expect.order, *(c for c in expect.objects if c.replaced is not None)]
        absent = [check for check in expect.objects if check.absent]
        lacking = [*(check for check in expect.never if not check.absent), *absent]
        denies = expect.never or absent or any(check.replaced is False for check in expect.objects)
        if (denies or expect.outcome == "Unfinished") and self._kube.deadline.remaining and not self.progress.recall():
            self.progress.wait(QUIET_BEFORE_A_STEP)
        observed = self._observe_whole([*of_all_time, *absent], lacking)
        gap = judging.find_watch_gap("expect", of_all_time, observed.record)
        return gap or judging.find_unread_log("expect", lacking, observed)

    def _observe_whole(self, checks: Sequence[Check], lacking: Sequence[Check]) -> Observed:
        """Observe once the watches behind `checks`, and the logs that `lacking` search, are up to date."""
        deadline = self._kube.deadline.at_least(_CATCH_UP_SECONDS)
        kinds = {check.get_watched_kind(self._spec.job_kind) or ("Pod" if check.logs else None) for check in checks}
        self._recorder.catch_up(filter(None, kinds), deadline)
        observed = self._observe(checks)
        if not (owners := {get_log_owner(check, observed) for check in lacking if check.logs}):
            return observed
        logs = self._recorder.logs.read_to_end(owners, deadline)
        return replace(observed, record=observed.record.model_copy(update={"logs": logs}))

    def _explain_unfinished(self, observed: Observed) -> list[str]:
        record = observed.record
        is_done = not self._expect.waits_for_end or record.final_condition or record.job_deleted
        return [] if is_done else ["the job did not finish"]

    def wait_until(
        self,
        where: str,
        find_reasons: Callable[[Observed], list[str]],
        within: float | None,
        checks: Sequence[Check] = (),
        awaited: Sequence[Check] | None = None,
        *,
        needs_progress: bool = False,
    ) -> None:
        """Wait until there is no reason left to wait.

        It fails once `awaited` cannot come true or, if that is empty, once the job is at rest. `within` overrides that.
        A wait that `needs_progress` of the job's program fails if that stalls.
        """
        start = clock.now()
        self.dead_ends.begin_wait()
        while True:
            self.on_poll()
            self.stall_watch.note_output()
            observed = self._observe((*checks, *self._expect.never))
            if broken := judging.check_never(observed, self._expect):
                raise broken
            found = find_reasons(observed)
            # A record that is not being kept up would show that nothing has happened.
            if not found and self._recorder.get_watch_error():
                found = ["the watches are down"]
            if not found:
                return
            if obstacle := self._fail_fast.find_reason_to_give_up(observed.record):
                raise CheckFailed(where, found, obstacle)
            minds_stall = needs_progress and "stalled" not in self._spec.declared.tolerates
            if minds_stall and (stall := self.stall_watch.find_stall(observed.record)):
                raise CheckFailed(where, found, judging.suggest_tolerating(stall))
            if unhealthy := self._health.find_reason_to_give_up(observed.record):
                raise CheckFailed(where, found, unhealthy)
            if awaited is not None and not within and self.dead_ends.is_reached(observed, awaited):
                raise CheckFailed(where, [*found, describe_dead_end(observed.record)], is_dead_end=True)
            waited = clock.now() - start
            if not self._kube.deadline.remaining or (within and waited > within):
                self.stall_watch.take_stacks(observed.record)
                # With the watches down, what was waited for may have happened unseen.
                raise self._recorder.get_watch_error() or CheckFailed(
                    where, [*found, f"The test waited {waited:.0f} s for this."]
                )
            self._recorder.wait_for_change(_POLL_SECONDS)

    def _observe(self, checks: Sequence[Check]) -> Observed:
        record = self._recorder.snapshot()
        for check in checks:
            if check.logs and not record.logs:
                record = record.model_copy(update={"logs": self._recorder.logs.snapshot()})
            if check.object:
                self.objects[check.object] = self._fetch(check.object)
        if any(check.operator_log for check in checks):
            self.operator_log = self._read_operator_log()
        return Observed(record, self.objects, self._scope.uids, self.operator_log)

    def _fetch(self, kind_and_name: str) -> Json | None:
        kind, _, name = kind_and_name.partition("/")
        if "*" not in name:
            return self._kube.find(self.get_path(kind_and_name))
        matches = [
            obj for obj in self._kube.items(self._get_collection(kind)) if fnmatch.fnmatchcase(get_name(obj), name)
        ]
        if not matches:
            return None
        newest = max(matches, key=lambda obj: obj["metadata"]["creationTimestamp"])
        if "kind" in newest:
            return newest
        # The items of a listing of Kubernetes' own objects do not say their kind.
        return self._kube.find(f"{self._get_collection(kind)}/{get_name(newest)}")

    def get_path(self, kind_and_name: str) -> str:
        """Return an object's path. For a name with *, that is the path of the match that a check last found."""
        kind, _, name = kind_and_name.partition("/")
        if "*" in name:
            return f"{self._get_collection(kind)}/{get_name(self.objects.get(kind_and_name) or {})}"
        return self._scope.get_path(self._get_collection(kind), name)

    def _get_collection(self, kind: str) -> str:
        if kind not in self._collections:
            self._collections[kind] = find_collection(self._kube, kind, self._scope.namespace)
        return self._collections[kind]


def _list_log_absences(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check.absent and (check.logs or check.operator_log)]


def _raise_if(unmet: CheckFailed | None) -> None:
    if unmet:
        raise unmet


def is_job_over(record: Record) -> bool:
    has_ended = record.final_condition or record.job_deleted
    pods = JobView((), record.job).at_end_of(record.changes).children("Pod")
    is_stopping = any(is_terminating(pod) for pod in pods)
    return bool(has_ended) and not is_stopping
