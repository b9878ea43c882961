"""Start, hold and end a job of any kind, by playing its pods."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.diagnosis.pod_history import get_phase, get_uid
from harness.model.kinds.base import FAILED, JobKind
from harness.model.objects import Json, dig, get_name
from harness.runner.checks.evaluate import Observed
from harness.runner.checks.judging import CheckFailed
from harness.runner.checks.replay import is_active
from harness.runner.recording.children import fetch_children
from harness.runner.recording.recorder import list_queue_entries
from harness.runner.steps import played_pods
from harness.runner.steps.actions import StepRunner
from harness.specs.schema.steps import SpecStep
from harness.tools.upgrade import changes
from harness.tools.upgrade.changes import Snapshot

# A container that is restarted in place would otherwise fail again as fast as its status can be written.
_EXIT_INTERVAL = 0.3


@dataclass
class JobPlayer:
    """This plays whichever pods come, since only the operator knows what a runtime or a staged job will make."""

    runner: StepRunner
    seconds: float
    # These are the uids and versions of the states that have been played on.
    _played: set[tuple[str, str]] = field(default_factory=set)
    _exited_at: float = 0

    @property
    def _kind(self) -> JobKind:
        return self.runner.recorder.snapshot().job_kind

    def list_pods(self) -> list[Json]:
        return [pod for pod in self.runner.waiter.peek().children("Pod") if self._kind.is_replica(pod, self.runner.job)]

    def expect_gaps(self) -> None:
        # The API server ends every watch on a kind some seconds after its CRD has changed. Pods are still watched.
        self.runner.recorder.kinds_with_gaps.add(self.runner.recorder.snapshot().job_kind.name)

    def take_snapshot(self) -> Snapshot:
        kube, recorder = self.runner.kube, self.runner.recorder
        recorder.catch_up([self._kind.name, "Pod", "Service"], kube.deadline)
        record = recorder.snapshot()
        owned = [
            *(fetch_children(kube, record) or ()),
            *self.list_pods(),
            *self.runner.waiter.peek().children("Service"),
        ]
        return changes.take_snapshot(record, owned)

    def start(self) -> None:
        def find_reasons(observed: Observed) -> list[str]:
            kind, job = self._kind, observed.record.job
            self._play("start", self.list_pods())
            running = {kind.get_replica(pod) for pod in self.list_pods() if get_phase(pod) == "Running"}
            reasons = [f"{name} has no pod that runs" for name in kind.list_replicas(job) if name not in running]
            if not (running or reasons):
                reasons.append("the job has no pod that runs")
            if "Running" in kind.conditions and not kind.find_condition(job, "Running"):
                reasons.append("the job does not say that it is Running")
            return reasons

        self._wait("starting", find_reasons)
        # More pods may follow the first ones.
        self.runner.waiter.progress.wait()
        if any(played_pods.can_play("start", pod) for pod in self.list_pods()):
            self.start()

    def end(self, code: int) -> None:
        def find_reasons(observed: Observed) -> list[str]:
            if observed.record.final_condition:
                return []
            pods = self.list_pods()
            self._play("start", pods)
            if time.monotonic() - self._exited_at >= _EXIT_INTERVAL:
                self._exited_at = time.monotonic()
                running = [pod for pod in pods if get_phase(pod) == "Running"]
                kind, job = self._kind, observed.record.job
                deciding = [pod for pod in running if kind.decides_success(job, kind.get_replica(pod))]
                # The others end only if the job is waiting for them, as it does for an initializer.
                if deciding or (running and self.runner.waiter.progress.poll()):
                    self._play("exit", deciding or running, code)
            return [f"the job has not ended, though its pods exit with {code}"]

        self._wait("ending", find_reasons)
        record = self.runner.recorder.snapshot()
        if (record.outcome == FAILED) != bool(code):
            said = dig(record.final_condition, "message", default="")
            raise CheckFailed("ending", [f"its pods exited with {code}, and it is marked {record.outcome}", said])

    def wait_until_held(self) -> None:
        def find_reasons(observed: Observed) -> list[str]:
            kind, job = self._kind, observed.record.job
            reasons = [f"{kind.get_replica(pod)} still has a pod" for pod in filter(is_active, self.list_pods())]
            if "Suspended" in kind.conditions and not kind.find_condition(job, "Suspended"):
                reasons.append("the job does not say that it is Suspended")
            if job and not reasons and kind.is_queued(job) and not list_queue_entries(self.runner.kube, job):
                reasons.append("Kueue has no Workload for the job")
            return reasons

        self._wait("holding", find_reasons)

    def suspend(self) -> None:
        self.runner.perform(0, SpecStep(suspend=True))
        self.wait_until_held()
        self.runner.waiter.progress.wait()

    def let_go(self) -> None:
        job = self.runner.job
        if self._kind.is_queued(job):
            queue = f"clusterqueue/{get_name(job)}-{self.runner.scope.namespace}"
            self.runner.perform(0, SpecStep(patch={"spec": {"stopPolicy": "None"}}, object=queue))
        else:
            self.runner.perform(0, SpecStep(suspend=False))

    def _wait(self, where: str, find_reasons: Callable[[Observed], list[str]]) -> None:
        # With `within`, the wait would not end as soon as the job is at rest.
        limit = self.runner.kube.deadline.at_most(self.seconds)

        def find_in_time(observed: Observed) -> list[str]:
            if (reasons := find_reasons(observed)) and not limit.remaining:
                raise CheckFailed(where, [*reasons, f"The test waited {limit.seconds:.0f} s for this."])
            return reasons

        self.runner.waiter.wait_until(where, find_in_time, None, awaited=())

    def _play(self, verb: str, pods: list[Json], code: int = 0) -> None:
        for pod in pods:
            version = get_uid(pod), pod["metadata"]["resourceVersion"]
            if played_pods.can_play(verb, pod) and version not in self._played:
                self._played.add(version)
                self.runner.recorder.note_action(played_pods.describe(verb, self._kind.get_replica(pod), code), "play")
                played_pods.play(self.runner.kube, verb, pod, code)
