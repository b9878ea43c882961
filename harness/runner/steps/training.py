"""Wait for a job to train, and see it through a fault as its owner would."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.diagnosis import job_causes
from harness.diagnosis.pod_history import find_events, get_phase, get_uid, is_finished, quote_last_lines
from harness.kube import paths
from harness.kube.client import Kube
from harness.model.failures import Failure
from harness.model.kinds.base import FAILED, SUCCEEDED
from harness.model.objects import Json, dig, get_name
from harness.model.record import Record
from harness.model.text import pluralise
from harness.runner.checks import resuming
from harness.runner.checks.judging import CheckFailed
from harness.runner.checks.resumption import Resumption, find_fault, is_like, read_resumption
from harness.runner.checks.training_logs import find_reporter, get_step_at, list_training_logs
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.disruptions import Disruptions, explain_miss
from harness.runner.steps.waits import Waiter
from harness.specs.schema.spec import TestDocument
from harness.specs.schema.training import Recover, Train

# A launcher takes a moment to pass SIGTERM on to its ranks.
_SIGNAL_SECONDS = 1
# The time between two saves may be shorter than a wait takes to look again, so it is watched more closely.
_AIMING_SECONDS = 1
_AIMING_POLL_SECONDS = 0.01


@dataclass
class TrainingSteps:
    kube: Kube
    waiter: Waiter
    recorder: Recorder
    disruptions: Disruptions
    declared: TestDocument
    # This is when the kubelet was first seen to be stopping the evicted pod.
    _signalled_at: float | None = None
    _frozen: list[Json] = field(default_factory=list)

    def train(self, where: str, goal: Train, within: float | None) -> None:
        """Wait until the job has got this far, or has succeeded."""

        def find_reasons(_: object) -> list[str]:
            record = self._observe()
            if record.outcome == FAILED:
                raise CheckFailed.of(where, job_causes.explain_failed_job(record))
            if record.outcome:
                return []
            reasons = [lack.summary for lack in self._list_lacks(record, goal)]
            if goal.freeze_after and not self._list_lacks(record, goal.model_copy(update={"saves": 0})):
                has_frozen = self._freeze_between_saves(goal.saves, goal.freeze_after)
                return [] if has_frozen else reasons or [f"the job has not gone {goal.freeze_after:g} s without saving"]
            return reasons

        try:
            self.waiter.wait_until(where, find_reasons, within, needs_progress=True)
        except CheckFailed as unmet:
            record = self._observe()
            if unmet.obstacle or job_causes.find_proven_cause(record) or not (lacks := self._list_lacks(record, goal)):
                raise
            stacks = self.waiter.stall_watch.stacks
            silent = stacks and resuming.explain_silence(record, self.declared.progress or "", stacks.silence)
            failure = silent or lacks[0]
            raise CheckFailed.of(where, failure.add_evidence(unmet.reasons[-1], *quote_last_lines(record))) from None

    def _freeze_between_saves(self, count: int, seconds: float) -> bool:
        """Return whether the job is now frozen. Otherwise a fault might land in a save, or after the job's end."""

        def is_between() -> bool:
            saves = self.recorder.snapshot().saves
            is_whole = len(saves) >= max(count, 1) and is_like(saves[-1], saves[-2:][0])
            return is_whole and time.time() >= (saves[-1].finished_at or float("inf")) + seconds

        limit = self.kube.deadline.at_most(_AIMING_SECONDS)
        while limit.remaining:
            if is_between():
                pods = filter(self.recorder.snapshot().is_replica, self.recorder.list_pods())
                self._frozen = [pod for pod in pods if get_phase(pod) == "Running"]
                self._signal_frozen(signal.SIGSTOP)
                self.kube.deadline.pause(10 * _AIMING_POLL_SECONDS)
                if is_between():
                    return True
                self._signal_frozen(signal.SIGCONT)
            limit.pause(_AIMING_POLL_SECONDS)
        return False

    def _signal_frozen(self, sent: signal.Signals) -> None:
        assert self.disruptions.machines
        for pod in self._frozen:
            self.disruptions.machines.signal_pod(pod, sent, self.kube.deadline)
        if sent == signal.SIGCONT:
            self._frozen = []

    def _list_lacks(self, record: Record, goal: Train) -> list[Failure]:
        lacks = []
        if goal.losses or goal.step:
            pattern = self.declared.progress or ""
            logs = list_training_logs(record, find_reporter(record, pattern) or "", pattern)
            count = sum(len(log.progress.points) for log in logs)
            step = logs[-1].progress.points[-1].step if logs else 0
            if logs and logs[0].progress.is_counted:
                summary = "the job logs losses, but not their steps"
                lacks.append(Failure.of("no-progress-found", summary, [logs[0].progress.points[0].line]))
            elif count < goal.losses:
                lacks.append(Failure.of("no-progress-found", f"the job's logs show {count} of {goal.losses} losses"))
            elif step < goal.step:
                lacks.append(Failure.of("timed-out", f"the job has reached step {step}, and not yet {goal.step}"))
        saves = [save for save in record.saves if save.finished_at]
        if len(saves) < goal.saves:
            summary = f"the job has saved {pluralise(len(saves), 'checkpoint')} of {goal.saves}"
            lacks.append(Failure.of("no-checkpoint-found", summary, filter(None, [record.saves_gap])))
        elif goal.seconds and (not saves or saves[-1].began_at - saves[0].began_at < goal.seconds):
            lacks.append(Failure.of("no-checkpoint-found", f"the job has not gone on saving for {goal.seconds:g} s"))
        return lacks

    def recover(self, where: str, step: Recover, resubmit: Callable[[], None]) -> None:
        """Wait until the job has trained as far as the unbroken run. Submit it again, once, if it needs that."""
        if not (fault := find_fault(self.recorder.snapshot())):
            raise explain_miss(where, "no step before it injected a fault")
        if self._frozen:
            # The kubelet takes a moment to send SIGTERM.
            self.kube.deadline.pause(_SIGNAL_SECONDS if fault.verb == "evict" else 0)
            self._signal_frozen(signal.SIGCONT)
        # Kubernetes would wait five minutes before it moved a lost node's pods, and their peers longer still.
        why = "its node is lost" if fault.verb == "node" else self._follow(where, fault.at, step.patience)
        if not why:
            return
        self.recorder.note_action(f"stopped the job to submit it again, as {why}", "recover")
        self._stop_job()
        resubmit()
        if self._follow(where, time.time(), None):
            record = self._observe()
            raise CheckFailed.of(where, resuming.judge(record, self.declared) or job_causes.explain_failed_job(record))

    def _follow(self, where: str, since: float, patience: float | None) -> str:
        """Return why the job will not get there by itself, or nothing once it has."""
        why = ""
        moved_at, last_step = time.time(), 0

        def find_reasons(_: object) -> list[str]:
            nonlocal why, moved_at, last_step
            record = self._observe()
            run = self._read(record)
            if is_leaving := self._is_leaving(run):
                moved_at = time.time()
            elif run.last_step != last_step:
                moved_at, last_step = time.time(), run.last_step
            if is_leaving:
                return [f"{run.fault.target} has not stopped"]
            if run.is_complete or record.outcome == SUCCEEDED:
                return []
            if record.outcome or record.job_deleted:
                why = "it had failed"
            elif self._has_crashed(record, since):
                why = "it crashed when it restarted"
            elif patience and time.time() - moved_at > patience:
                why = f"it had made no progress for {patience:g} s"
            return [] if why else [f"the job is at step {run.last_step}, and not yet at {run.expected.last_step}"]

        try:
            self.waiter.wait_until(where, find_reasons, None, needs_progress=True)
        except CheckFailed as unmet:
            if not (patience and unmet.obstacle and self.kube.deadline.remaining):
                raise
            return f"it was stuck ({unmet.obstacle.headline})"
        return why

    def _has_crashed(self, record: Record, since: float) -> bool:
        if not (crashed := resuming.list_own_crashes(record, since)):
            return False
        # The end of a log may be yet to come, and show that the rank only lost a peer.
        logs = self.recorder.logs.read_to_end({bad.replica for bad in crashed}, self.kube.deadline)
        return bool(resuming.list_own_crashes(record.model_copy(update={"logs": logs}), since))

    def _is_leaving(self, run: Resumption) -> bool:
        """Return whether an evicted pod is still using its grace. One that just trains on has that cut short."""
        evicted = (pod for pod in self.recorder.list_pods() if get_uid(pod) == run.fault.pod_uid)
        pod = next(evicted, None) if run.fault.verb == "evict" else None
        if not pod or is_finished(pod):
            return False
        if not self._signalled_at and find_events(run.record, pod, "Killing"):
            self._signalled_at = time.time()
        since = (self._signalled_at or time.time()) + _SIGNAL_SECONDS
        saves = [save for save in run.record.saves if save.began_at > since and save.finished_at]
        if saves and run.last_step > get_step_at(run.logs, saves[0].began_at) + 1 and len(saves) > 1:
            text = f"killed {run.fault.target}, which trained on after SIGTERM, as the end of its grace would"
            self.recorder.note_action(text, "delete", run.fault.target, pod_uid=get_uid(pod))
            self.disruptions.kill_pod(pod)
            self.recorder.catch_up(["Pod"], self.kube.deadline)
        return True

    def _stop_job(self) -> None:
        """Leave no rank of the old job, which could otherwise join the new one or write beside it."""
        record = self.recorder.snapshot()
        lost = set(self.disruptions.killed.values())
        for node in lost:
            # The scheduler does not know yet that it is gone.
            self.disruptions.cordon(node)
        job: Json = record.job or {}
        self.kube.delete(f"{record.job_kind.get_path(job['metadata']['namespace'])}/{get_name(job)}")
        self.recorder.catch_up(["Pod"], self.kube.deadline)
        for pod in filter(record.is_replica, self.recorder.list_pods()):
            if dig(pod, "spec", "nodeName") in (None, *lost):
                self.kube.delete(paths.of_pod(pod), uid=get_uid(pod), grace=0)
            else:
                self.disruptions.kill_pod(pod)

    def _read(self, record: Record) -> Resumption:
        assert self.declared.expect.resumes
        run = read_resumption(record, self.declared.expect.resumes, self.declared.progress or "")
        assert run
        return run

    def _observe(self) -> Record:
        recorder = self.recorder
        assert recorder.timed_logs
        seen = {"logs": recorder.logs.snapshot(), "timed_logs": recorder.timed_logs.snapshot()}
        return recorder.snapshot().model_copy(update=seen)
