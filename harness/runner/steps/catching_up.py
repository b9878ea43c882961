"""Know, from evidence, when the operator has caught up with what a test has done.

It is found in rounds. A round brings the record up to date, lets the operator's work queues drain, and looks again.
One that shows no queue must answer a marker instead.
The operator has caught up once a round has changed nothing. The job is never touched, which would wake the operator.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from harness.diagnosis.pod_history import get_uid, is_terminating
from harness.host import clock
from harness.kube import paths
from harness.kube.client import Kube
from harness.model.failures import HarnessError
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import KINDS
from harness.model.objects import Json, dig, get_name
from harness.model.pods import get_controller
from harness.model.record import Record
from harness.operators.marker import DRAINS, Marker
from harness.operators.work_queues import QueueSample
from harness.runner.checks import job_controller
from harness.runner.checks.history_rules import is_in_a_loop
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.api_faults import ApiFaults

# Where there is no evidence, the operator must leave the job alone for one of these, before a step or a verdict.
QUIET_BEFORE_A_STEP = 0.15
QUIET_BEFORE_A_VERDICT = 3
# It must also do so for this many times as long as it took to answer the new job, which is longer on a slow machine.
_ANSWER_FACTOR = 2
_LONGEST_ANSWER_SECONDS = 15
# No queue shows a new job whose event is still on its way.
_UNANSWERED_SECONDS = 1
# A test has many steps, so one slow answer stretches the quiet before each by no more than this factor.
_MOST_STRETCH = 10
# client-go updates the age of the oldest running pass this often.
_AGE_LAG_SECONDS = 0.5
# An operator that has changed the job in this many rounds on end has seen it, and is in a loop.
_MOST_ROUNDS = 25
# The Job controller takes a second. One whose status still differs after this long has a reason that we do not know.
_JOB_CONTROLLER_SECONDS = 20
# The garbage collector learns of a new CRD only within 30 s.
_GARBAGE_SECONDS = 60
_POLL_SECONDS = 0.1
_BATCH = "batch/v1"
_FAR_TTL = 2_000_000_000

_NO_EVIDENCE = "the operator shows no work queue and answers no marker, so it counted as idle once it was quiet"


class CaughtUp(NamedTuple):
    """The operator has seen all that is in the record, and has no work left but what a timer may bring."""

    # Nothing has happened to the job since this time, by `time.time()`.
    since: float
    # This is false if the operator shows nothing of its work, and has only been quiet.
    is_proven: bool
    # The round that showed it began at this time, so the operator has also answered any timer that ran out before.
    began_at: float = 0
    # One of the job's batch Jobs will get a pod when its back-off is over.
    is_backing_off: bool = False


class _Look(NamedTuple):
    # This differs between two looks if anything has happened to the job in between.
    fingerprint: tuple[object, list[str]]
    # These are the batch Jobs that their controller has yet to come to.
    stale_jobs: list[Json]
    # An object has outlived its owner. The operator may be unable to go on until the garbage collector has been.
    has_garbage: bool
    is_backing_off: bool


@dataclass
class _Round:
    look: _Look
    began_at: float = field(default_factory=time.time)
    drains: int = 0
    # The work that was in the queues at this sample is being waited for, and had all been begun by `taken_at`.
    awaited: QueueSample | None = None
    taken_at: float | None = None

    def see(self, sample: QueueSample) -> None:
        """Count a drain once the awaited work is done. Queues are first in, first out, and need never be empty."""
        self.awaited = self.awaited or sample
        before = self.awaited.queues
        busy = {key: queue for key, queue in sample.queues.items() if not queue.is_idle}
        if any(queue.finished < before.get(key, queue).added for key, queue in busy.items()):
            return
        self.taken_at = self.taken_at or sample.at
        # With several workers, later passes can overtake a slow one.
        since_taken = sample.at - self.taken_at - _AGE_LAG_SECONDS
        if all(queue.workers == 1 or queue.longest_seconds < since_taken for queue in busy.values()):
            self.drains += 1
            self.awaited = self.taken_at = None


class OperatorProgress:
    def __init__(
        self,
        kube: Kube,
        recorder: Recorder,
        read_queues: Callable[[], QueueSample] | None = None,
        open_marker: Callable[[str], Marker | None] = lambda _: None,
    ) -> None:
        self._kube = kube
        self._recorder = recorder
        self._read_queues = read_queues or (lambda: QueueSample(clock.now(), {}))
        self._open_marker = open_marker
        # This was asked after the job had last changed.
        self._marker: Marker | None = None
        # This is set while the test uses the API proxy.
        self.faults: ApiFaults | None = None
        self.hurries_job_controller = False
        # This says that quiet has had to stand in for evidence that the operator does not give.
        self._has_lacked_evidence = False
        self._round: _Round | None = None
        self._rounds = 0
        self._changed_at = 0.0
        # These are from when the operator had last caught up.
        self._last_answer: tuple[CaughtUp, object] | None = None
        self._last_look: _Look | None = None
        self._last_sample = QueueSample(0, {})

    def wait(self, quiet: float = QUIET_BEFORE_A_VERDICT, *, is_step: bool = False) -> CaughtUp:
        """Wait until the operator has caught up. Before a step, a write that the test delays is not waited for."""
        self.begin()
        advance = partial(self.advance, quiet, is_step=is_step)
        try:
            return self._kube.deadline.wait_for("the operator to catch up", advance, slowest=_POLL_SECONDS)
        except HarnessError as problem:
            if problem.failure.cause != "timed-out":
                raise
            raise HarnessError(problem.failure.add_evidence(*self._describe_work())) from None

    def _describe_work(self) -> list[str]:
        if self._marker and not self._marker.answered_at:
            return ["It had not written the status of the marker, a job that waits behind its other work."]
        awaited = self._round and self._round.awaited
        busy = {name: queue for (_, name), queue in awaited.queues.items() if not queue.is_idle} if awaited else {}
        return [f"Its queue {name} had {queue.added - queue.finished:.0f} unfinished." for name, queue in busy.items()]

    def recall(self) -> CaughtUp | None:
        """Return the last answer, if it was proven and nothing has happened since. A timer may have run out."""
        answer, fingerprint = self._last_answer or (None, None)
        return answer if answer and answer.is_proven and fingerprint == self._count_events() else None

    def begin(self) -> None:
        """Begin a wait that the caller carries on with `advance`."""
        self._round, self._rounds, self._marker = None, 0, None

    def advance(self, quiet: float, *, is_step: bool = False) -> CaughtUp | None:
        """Poll, but stop waiting for an operator that is in a loop."""
        if self._rounds >= _MOST_ROUNDS or (self._rounds and is_in_a_loop(self._recorder.snapshot())):
            return CaughtUp(time.time(), is_proven=False)
        return self.poll(quiet, is_step=is_step)

    def poll(self, quiet: float = QUIET_BEFORE_A_VERDICT, *, is_step: bool = False) -> CaughtUp | None:
        """Look once, and return None if the operator may still have work to do."""
        current = self._round = self._round or _Round(self._look())
        sample = self._read_queues()
        is_delayed = bool(self.faults and self.faults.is_delaying)
        # A delayed write keeps its worker, and perhaps the whole queue, waiting.
        if not (is_delayed and is_step):
            current.see(sample)
            if 0 < current.drains < DRAINS:
                current.see(sample := self._read_queues())
            if current.drains < DRAINS or self._awaits_marker(sample):
                if self.faults and self.faults.may_stop_the_queue:
                    self.faults.poll()
                return None
        look = self._look(current.look)
        self._round = _Round(look)
        if look.fingerprint != current.look.fingerprint:
            self._changed_at = time.time()
            self._rounds += 1
            self._marker = None
            return None
        found = self._judge(look, sample, quiet, is_step=is_step)
        if found:
            began_at = min(current.began_at, (self._marker or current).began_at)
            found = found._replace(began_at=began_at, is_backing_off=look.is_backing_off)
            self._round, self._marker, self._last_look, self._last_sample = None, None, look, sample
            self._last_answer = found, look.fingerprint[0]
        return found

    def list_caveats(self) -> list[str]:
        return [_NO_EVIDENCE] if self._has_lacked_evidence else []

    def _awaits_marker(self, sample: QueueSample) -> bool:
        if sample.is_whole or (self.faults and self.faults.is_hiding_every_job):
            self._marker = None
        elif not self._marker:
            self._marker = self._open_marker(self._recorder.snapshot().job_kind.name)
        return bool(self._marker and self._marker.is_awaited())

    def _judge(self, look: _Look, sample: QueueSample, quiet: float, *, is_step: bool) -> CaughtUp | None:
        """Decide on a round that has changed nothing."""
        record, faults = self._recorder.snapshot(), self.faults
        kind = record.job_kind
        times = [change.at for change in record.changes[-1:]] + [action.at for action in record.actions[-1:]]
        since = max([self._changed_at, *times])
        quiet_for = time.time() - since
        if look.stale_jobs and quiet_for < _JOB_CONTROLLER_SECONDS:
            self._hurry(look.stale_jobs, kind)
            return None
        if look.has_garbage and not is_step and quiet_for < _GARBAGE_SECONDS:
            return None
        if faults and (faults.is_answering or (faults.is_delaying and not is_step)):
            return None
        if kind.is_built_in:
            return CaughtUp(since, is_proven=not look.stale_jobs)
        has_evidence = sample.is_whole and _has_met_a_job(sample, kind)
        # An operator that has not yet come to a new job is quiet too.
        if not (faults or is_step) and _is_unanswered(
            record, _UNANSWERED_SECONDS if has_evidence else _LONGEST_ANSWER_SECONDS
        ):
            return None
        if has_evidence and not (faults and faults.is_delaying):
            is_doubtful = self._may_try_again(record, sample) or self._may_not_have_heard(look, sample)
            if is_doubtful and quiet_for < QUIET_BEFORE_A_STEP:
                return None
            return CaughtUp(since, is_proven=not look.stale_jobs)
        wanted = max(quiet, _ANSWER_FACTOR * measure_answer(record))
        if is_step:
            wanted = min(wanted, _MOST_STRETCH * quiet)
        if self._marker and self._marker.answered_at and not (faults and faults.is_delaying):
            # The job's last pass has begun. Another worker may have answered the marker, so it gets time to end.
            is_quiet = time.time() - max(since, self._marker.answered_at) >= wanted
            return CaughtUp(since, is_proven=not look.stale_jobs) if is_quiet else None
        is_put_off = faults and (faults.is_delaying or faults.is_hiding_every_job) and self._open_marker(kind.name)
        self._has_lacked_evidence = self._has_lacked_evidence or not (
            sample.is_whole or sample.is_stopped or is_put_off
        )
        if faults:
            # The proxy sees an operator that is at work for other jobs, so a short quiet is enough.
            wanted = QUIET_BEFORE_A_STEP
            quiet_for = min(faults.poll(wanted + kind.controller_lag), quiet_for)
        return CaughtUp(since, is_proven=False) if quiet_for >= wanted + kind.controller_lag else None

    def _may_try_again(self, record: Record, sample: QueueSample) -> bool:
        """Return whether a pass has just failed. No queue shows the job while it waits for its retry."""
        if self.faults:
            return any(write.fault or not 200 <= write.code < 300 for write in record.writes[-1:])
        before = self._last_sample.queues
        return any(queue.errors > before[key].errors for key, queue in sample.queues.items() if key in before)

    def _may_not_have_heard(self, look: _Look, sample: QueueSample) -> bool:
        """Return whether the job has changed, and no queue is known to have had an item since."""
        before = self._last_sample.queues
        has_heard = any(queue.added > before[key].added for key, queue in sample.queues.items() if key in before)
        return not (has_heard or (self._last_look and self._last_look.fingerprint == look.fingerprint))

    def _look(self, earlier: _Look | None = None) -> _Look:
        """Bring the record up to date, and fetch what stands between the job and its pods."""
        faults, recorder = self.faults, self._recorder
        if faults:
            faults.poll()
        record = recorder.snapshot()
        kind = record.job_kind
        between = _list_kinds_between(kind)
        # The proxy has every write of the operator, so nothing need be listed to show that there was none.
        if earlier and faults and not between and earlier.fingerprint[0] == self._count_events():
            return earlier
        watched = [kind.name, "Pod", "Service"] if kind.has_replica_services else [kind.name, "Pod"]
        recorder.catch_up(watched, self._kube.deadline)
        listed = {
            version: self._kube.items_if_allowed(paths.collection(paths.group(version), plural, recorder.namespace))
            for version, plural in between
        }
        name = get_name(record.job) if record.job else ""
        own = {version: [obj for obj in objs if get_name(obj).startswith(name)] for version, objs in listed.items()}
        pods = recorder.list_pods() if own else []
        stale = [job for job in own.get(_BATCH, []) if not job_controller.is_up_to_date(job, pods)]
        found = [obj for objects in own.values() for obj in objects]
        owners = {get_uid(obj) for obj in (*found, record.job or {})}
        has_garbage = any(
            (owner := get_controller(obj)) and owner["uid"] not in owners and owner["name"] == name
            for obj in found
            if not is_terminating(obj)
        )
        failed = (job for job in own.get(_BATCH, []) if dig(job, "status", "failed"))
        fingerprint = self._count_events(), [obj["metadata"]["resourceVersion"] for obj in found]
        return _Look(fingerprint, stale, has_garbage, any(map(job_controller.lacks_a_pod, failed)))

    def _count_events(self) -> object:
        record, faults = self._recorder.snapshot(), self.faults
        in_proxy = (faults.events_delivered, faults.releases) if faults else None
        return len(record.changes), len(record.actions), len(record.writes), in_proxy

    def _hurry(self, jobs: list[Json], kind: JobKind) -> None:
        """Change each Job's spec to no effect. Its controller answers that at once, and anything else a second late."""
        if not self.hurries_job_controller or kind.is_built_in:
            return
        for job in jobs:
            if (ttl := dig(job, "spec", "ttlSecondsAfterFinished", default=_FAR_TTL)) >= _FAR_TTL:
                path = paths.collection(paths.group(_BATCH), "jobs", self._recorder.namespace)
                self._kube.patch_if_present(f"{path}/{get_name(job)}", {"spec": {"ttlSecondsAfterFinished": ttl + 1}})


def _list_kinds_between(kind: JobKind) -> list[tuple[str, str]]:
    """Return the API version and plural of each kind through which a job gets its pods."""
    inner = [KINDS[name.lower()] for name in kind.operator.builds_on if name.lower() in KINDS]
    found = [(each.api_version, each.plural) for each in inner]
    if kind.is_built_in or any(each.child_resource == ("batch", "jobs") for each in (kind, *inner)):
        found.append((_BATCH, "jobs"))
    return found


def _has_met_a_job(sample: QueueSample, kind: JobKind) -> bool:
    """Return False for a controller that is still filling its cache, whose queue has never had an item."""
    own = [queue for (_, name), queue in sample.queues.items() if kind.name.lower() in name.lower()]
    return any(queue.added for queue in own or sample.queues.values())


def _is_unanswered(record: Record, seconds: float) -> bool:
    """Return whether the job was submitted within so many seconds, and still has no status and no pod."""
    if dig(record.job, "status") or record.job_deleted or any(map(record.is_replica, record.pods)):
        return False
    is_ours = not record.job_kind.get_run_policy(record.job).is_managed_elsewhere
    return is_ours and time.time() < (record.submitted_at or 0) + seconds


def measure_answer(record: Record) -> float:
    """Return how long the operator took to answer the new job, if it has."""
    answers = (each.at for each in record.changes if each.object.get("status") and each.at > (record.submitted_at or 0))
    at = next(answers, None)
    return min(at - record.submitted_at, _LONGEST_ANSWER_SECONDS) if at and record.submitted_at else 0
