"""Carry out the steps that signal a process, and that wait for a save."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness.clusters.embedded.inside.save_faults import Trigger
from harness.diagnosis.pod_history import get_uid
from harness.host import clock
from harness.kube.client import Kube
from harness.model import file_kinds
from harness.model.kinds.base import FAILED
from harness.model.objects import Json, dig, get_name
from harness.model.saves import Save
from harness.model.text import pluralise
from harness.runner.checks.evaluate import Observed
from harness.runner.checks.judging import CheckFailed
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.disruptions import Disruptions, explain_miss
from harness.runner.steps.waits import Waiter, is_job_over
from harness.specs.schema.process_steps import SaveWait, Signal
from harness.specs.schema.steps import SpecStep

# A save whose files are all closed is taken to be whole once no other has begun for this long.
_QUIET_SECONDS = 0.5
# SIGTERM takes a moment to pass through the kubelet and a launcher.
_SIGTERM_SECONDS = 2
_SAVE_REMEDY = "Have the job save often enough, on a claim that is not a folder of yours; see docs/specs.md."


@dataclass
class ProcessFaults:
    kube: Kube
    waiter: Waiter
    recorder: Recorder
    disruptions: Disruptions
    is_holding: bool = False

    def perform(self, where: str, step: SpecStep) -> None:
        if step.signal and step.signal.during:
            self._kill_in_save(where, step.signal, step.within)
        elif step.signal:
            self._send(where, step.signal, step.within)
        elif step.wait_for_save and step.wait_for_save.hold:
            wanted = step.wait_for_save
            trigger = Trigger(time.time(), "hold", wanted.count + 1, wanted.file or "*", None)
            self._wait_for_trigger(where, trigger, None, step.within, "held")
            self.is_holding = True
        elif step.wait_for_save:
            self._wait_for_saves(where, step.wait_for_save, step.within)

    def let_go_after(self, step: SpecStep) -> None:
        """Let a held save go on once a later step has acted."""
        if not self.is_holding or step.wait_for_save:
            return
        is_gentle = step.evict or (step.delete and step.delete.grace != 0) or (step.node and step.node.drain)
        if is_gentle or (step.signal and step.signal.name != "KILL"):
            self.kube.deadline.pause(_SIGTERM_SECONDS)
        self.let_go()

    def let_go(self) -> None:
        if self.is_holding:
            self.recorder.saves.set_trigger(None, self.kube.deadline)
            self.is_holding = False

    def _list_pods(self, replica: str | None) -> list[Json]:
        return self.waiter.peek().children("Pod", replica)

    def _send(self, where: str, request: Signal, within: float | None) -> None:
        sent = signal.Signals[f"SIG{request.name}"]
        whom = request.replica if request.rank is None else f"local rank {request.rank} of {request.replica}"

        def try_to_send(observed: Observed) -> list[str]:
            why = "is not running"
            for pod in (pod for pod in self._list_pods(request.replica) if dig(pod, "spec", "nodeName")):
                container = observed.record.job_kind.get_main_container(pod)
                self.waiter.advance_to_now()
                at = time.time()
                if not (why := self.disruptions.signal_process(pod, container, request.rank, sent)):
                    self._note_signal(f"sent {sent.name} to {whom}", get_uid(pod), at, sent)
                    return []
            return [f"{sent.name} could not be sent: {request.replica} {why}"]

        self._wait_or_miss(where, try_to_send, within, "Send it while that process runs, and can take it.")

    def _kill_in_save(self, where: str, request: Signal, within: float | None) -> None:
        self.waiter.advance_to_now()
        trigger = Trigger(time.time(), "cut", request.nth, request.file or "*", None)
        self.is_holding = False
        cut = self._wait_for_trigger(where, trigger, request.replica, within, "cut")
        text = f"killed process {cut['pid']} while it wrote {cut['path']}"
        self._note_signal(text, cut["pod_uid"], cut["at"], signal.SIGKILL)

    def _note_signal(self, text: str, pod_uid: str, at: float, sent: signal.Signals) -> None:
        replica = self.recorder.saves.replicas.get(pod_uid, "")
        self.recorder.note_action(text, "signal", replica, pod_uid=pod_uid, at=at, code=sent.value)

    def _wait_for_trigger(
        self, where: str, trigger: Trigger, replica: str | None, within: float | None, awaited: str
    ) -> Json:
        saves = self.recorder.saves
        armed: Trigger | None = None

        def find_reasons(observed: Observed) -> list[str]:
            nonlocal armed
            events = saves.list_fault_events(trigger)
            if any(event["event"] == awaited for event in events):
                return []
            current = trigger._replace(pods=list(map(get_name, self._list_pods(replica))) if replica else None)
            if current != armed:
                saves.set_trigger(armed := current, self.kube.deadline)
            seen = len(_list_saves_since(observed.record.saves, trigger.since, trigger.file))
            whose = f" of {trigger.file}" if trigger.file != "*" else ""
            missed = (
                f"the step needs save {trigger.nth}{whose}, and could not act on it after {pluralise(seen, 'save')}"
            )
            return [missed, *(event["reason"] for event in events[:3]), *filter(None, [saves.gap])]

        self._wait_or_miss(where, find_reasons, within, _SAVE_REMEDY)
        return next(event for event in saves.list_fault_events(trigger) if event["event"] == awaited)

    def _wait_for_saves(self, where: str, wanted: SaveWait, within: float | None) -> None:
        since = time.time()
        self.let_go()

        def find_reasons(observed: Observed) -> list[str]:
            saves = observed.record.saves
            if saves and time.time() < (saves[-1].finished_at or 0) + _QUIET_SECONDS:
                saves.pop()
            count = sum(bool(save.finished_at) for save in _list_saves_since(saves, since, wanted.file or "*"))
            if count >= wanted.count:
                return []
            missed = f"the job finished {pluralise(count, 'save')}, and the step waits for {wanted.count}"
            return [missed, *filter(None, [self.recorder.saves.gap])]

        self._wait_or_miss(where, find_reasons, within, _SAVE_REMEDY)
        self.waiter.advance_to_now()

    def _wait_or_miss(
        self, where: str, find_reasons: Callable[[Observed], list[str]], within: float | None, remedy: str
    ) -> None:
        """Wait, and give up soon after the job has ended. If it failed, its own cause says more than the miss."""
        last: list[str] = []
        ended_at = None

        def look(observed: Observed) -> list[str]:
            nonlocal last, ended_at
            last = find_reasons(observed)
            ended_at = ended_at or (clock.now() if is_job_over(observed.record) else None)
            if last and ended_at and clock.now() > ended_at + 2 * _QUIET_SECONDS:
                raise CheckFailed(where, last)
            return last

        try:
            self.waiter.wait_until(where, look, within, needs_progress=True)
        except CheckFailed as unmet:
            if unmet.obstacle or unmet.where != where or not last or self.recorder.snapshot().outcome == FAILED:
                raise
            raise explain_miss(where, "; ".join(last), remedy) from None


def _list_saves_since(saves: list[Save], since: float, pattern: str) -> list[Save]:
    recent = [save for save in saves if (save.finished_at or float("inf")) >= since and not save.was_cut]
    return [save for save in recent if any(file_kinds.matches(file.path, pattern) for file in save.files)]
