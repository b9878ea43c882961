"""Carry out a test's steps, such as ending a replica, patching the job or restarting the operator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.diagnosis.pod_history import get_main_state, get_uid, is_finished, is_terminating
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.proxy import call_pod
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig, get_name
from harness.model.pods import get_controller
from harness.model.record import PLAYED_CHILD
from harness.operators.control import OperatorControl
from harness.runner.checks.judging import CheckFailed
from harness.runner.checks.subsets import format_value
from harness.runner.recording.recorder import Recorder
from harness.runner.setup.manifests import expect_refusal
from harness.runner.setup.namespaces import NamespaceScope
from harness.runner.steps import played_pods
from harness.runner.steps.api_faults import ApiFaults
from harness.runner.steps.deadlines import pass_deadline
from harness.runner.steps.disruptions import Disruptions, explain_miss
from harness.runner.steps.flood import run_flood
from harness.runner.steps.http_calls import wait_for_answer
from harness.runner.steps.process_faults import ProcessFaults
from harness.runner.steps.training import TrainingSteps
from harness.runner.steps.waits import Waiter
from harness.specs import jobs
from harness.specs.schema.checks import Check
from harness.specs.schema.fault_steps import Play
from harness.specs.schema.steps import Delete, Exit, Http, NodeFault, OperatorStep, SpecStep

# The probe in images/probe listens on this port.
_PROBE_PORT = 8765


@dataclass(frozen=True)
class StepRunner:
    kube: Kube
    scope: NamespaceScope
    waiter: Waiter
    operator: OperatorControl
    job: Json
    recorder: Recorder
    disruptions: Disruptions
    # This is None unless the test uses the API proxy.
    faults: ApiFaults | None
    training: TrainingSteps | None = None

    @cached_property
    def processes(self) -> ProcessFaults:
        return ProcessFaults(self.kube, self.waiter, self.recorder, self.disruptions)

    def is_possible(self, step: SpecStep) -> bool:
        """Return whether the step has something to act on now. Otherwise it would wait for that."""
        state = self.waiter.peek()
        if step.play:
            return bool(played_pods.find_playable(step.play, state))
        if step.delete and not step.delete.job:
            if step.delete.object:
                return bool(self.kube.find(self.waiter.get_path(step.delete.object)))
            kind, replica = ("Pod", step.delete.replica) if step.delete.replica else ("Service", step.delete.service)
            return any(not is_terminating(each) for each in state.children(kind, replica))
        return bool(state.job or step.api or step.pause or step.resubmit)

    def perform(self, number: int, step: SpecStep, *, may_have_ended: bool = False) -> None:
        """Carry out a step. `may_have_ended` says that the test knows that the pod it deletes may have finished."""
        where = f"step {number} ({step.verb})"
        self.recorder.step = number
        if step.api and self.faults:
            self.waiter.advance_to_now()
            self.faults.inject(step.api)
        elif step.flood and self.faults:
            self._record_action(f"submitted {step.flood.jobs} copies of the job", "flood")
            measured = run_flood(step.flood, self.job, self.scope, self.recorder, self.faults, self.operator)
            self.recorder.measurements.update(measured)
        elif step.play:
            self._play(where, step.play, step.within)
        elif step.pause:
            self.kube.deadline.pause(step.pause)
        elif step.deadline:
            pass_deadline(where, step.deadline, self.kube, self.waiter, self.recorder, self._job_path)
        elif step.resubmit:
            self._resubmit()
        elif step.train and self.training:
            self.training.train(where, step.train, step.within)
        elif step.recover and self.training:
            self.training.recover(where, step.recover, self._resubmit)
        elif step.wait:
            self.waiter.wait(where, step.wait, step.within)
        elif step.hold:
            self.waiter.hold(where, step.hold, step.seconds)
        elif step.http:
            wait_for_answer(self.kube, self.waiter, self.operator, where, step.http, step.within)
        elif step.exit:
            self._exit_replica(where, step.exit, step.within)
        elif step.delete:
            self._delete(where, step.delete, may_have_ended=may_have_ended)
        elif step.operator:
            self._change_operator(step.operator)
        elif step.node:
            self._disturb_node(where, step.node)
        elif step.signal or step.wait_for_save:
            self.processes.perform(where, step)
        elif step.evict:
            (pod,) = self._wait_until_running(where, [step.evict])
            self._record_disruption(f"evicted {step.evict}", "evict", [pod])
            if not self.disruptions.evict(pod):
                raise explain_miss(where, f"{step.evict} had gone before it could be evicted")
        elif step.partition:
            pods = self._wait_until_running(where, step.partition)
            self.disruptions.partition(where, step.partition, pods)
            self._record_disruption(f"cut {' off from '.join(step.partition)}", "partition", pods)
        elif step.heal:
            self._record_action("healed the network", "heal")
            self.disruptions.heal()
        elif step.create:
            self._record_action(f"created the {step.create['kind']} {get_name(step.create)}")
            self.scope.create(step.create)
        elif step.refused:
            message = expect_refusal(lambda: self._patch(where, step), step.refused, where)
            self.recorder.note_action(f"saw it refused: {message}", "refusal")
        else:
            self._patch(where, step)

    def _record_action(self, text: str, verb: str = "", target: str = "", **details: Any) -> None:
        self.waiter.advance_to_now()
        self.recorder.note_action(text, verb, target, **details)

    def _record_disruption(self, text: str, verb: str, pods: Sequence[Json]) -> None:
        """Record one action for each pod, so that none of them is blamed for what follows."""
        for number, pod in enumerate(pods):
            title = self._kind.get_title(pod, self.job)
            self._record_action(f"and so disturbed {title}" if number else text, verb, title, pod_uid=get_uid(pod))

    def _wait_until_running(self, where: str, replicas: Sequence[str]) -> list[Json]:
        self.waiter.advance_to_now()
        checks = [Check(replica=replica, phase="Running") for replica in replicas]
        state = self.waiter.wait(where, checks, None)
        running = [[p for p in state.children("Pod", r) if dig(p, "status", "phase") == "Running"] for r in replicas]
        return [pods[-1] for pods in running]

    def _disturb_node(self, where: str, fault: NodeFault) -> None:
        replica = fault.replica
        if not (fault.restart and replica in self.disruptions.killed):
            (own,) = self._wait_until_running(where, [replica])
            node = own["spec"]["nodeName"]
            beside = (pod for pod in self.recorder.list_pods() if dig(pod, "spec", "nodeName") == node)
            pods = sorted(beside, key=lambda pod: get_uid(pod) != get_uid(own))
            done = "drained" if fault.drain else "killed"
            self._record_disruption(f"{done} {node}, which had {replica}", "node", pods)
            if fault.drain:
                self.disruptions.cordon(node)
                for pod in pods:
                    self.disruptions.evict(pod)
            else:
                self.disruptions.kill_node(replica, node)
        if fault.restart:
            self._record_action(f"started {self.disruptions.killed[replica]} again", "start-node")
            self.disruptions.start_node(replica)

    @property
    def _kind(self) -> JobKind:
        return get_kind(self.job)

    @property
    def _job_path(self) -> str:
        return f"{self._kind.get_path(self.scope.namespace)}/{get_name(self.job)}"

    def _patch(self, where: str, step: SpecStep) -> None:
        path = self._job_path
        patch = step.patch or {}
        if step.replica or step.object:
            path, title, found = self._find(where, Check(replica=step.replica, object=step.object))
            text = f"patched {title} with {format_value(patch)}"
            if "/pods/" in path:
                self._record_disruption(text, "patch-pod", [found])
            else:
                is_child = dig(get_controller(found), "kind") == self._kind.name
                self._record_action(text, "patch", PLAYED_CHILD if is_child and "status" in patch else "")
        elif step.scale:
            patch = self._kind.make_scale_patch(self.recorder.snapshot().job or self.job, step.scale)
            counts = ", ".join(f"{role} to {count}" for role, count in step.scale.items())
            self._record_action(f"scaled {counts}", "scale")
        elif step.suspend is not None:
            patch = self._kind.make_suspend_patch(suspend=step.suspend)
            self._record_action(f"{'suspended' if step.suspend else 'resumed'} the job", "suspend")
        else:
            self._record_action(f"patched the job with {format_value(patch)}", "patch")
        if step.by_name:
            patch = jobs.complete_lists(patch, self.kube.request("GET", path))
        self.kube.patch(path, patch)
        # The API server ignores a status that is sent to the object itself. A job's is left to its operator.
        if "status" in patch and path != self._job_path:
            self.kube.patch(f"{path}/status", {"status": patch["status"]})

    def _find(self, where: str, check: Check) -> tuple[str, str, Json]:
        """Wait for a replica's pod or service, or for an object. Return its path, its title and itself."""
        self.waiter.advance_to_now()
        self.waiter.wait(where, [check], None)
        if check.object:
            return self.waiter.get_path(check.object), check.object, self.waiter.objects[check.object] or {}
        kind, replica = ("Pod", check.replica) if check.replica else ("Service", check.service)
        if not (present := self.waiter.advance_to_now().children(kind, replica)):
            raise CheckFailed(where, [f"the {kind.lower()} of {replica} went before the step could act on it"])
        path = paths.core(f"{kind.lower()}s", self.scope.namespace, get_name(present[-1]))
        return path, f"the {kind.lower()} {replica}", present[-1]

    def _delete(self, where: str, target: Delete, *, may_have_ended: bool) -> None:
        if target.job:
            self._record_action("deleted the job", "delete-job")
            self.kube.delete(self._job_path)
            return
        check = Check(replica=target.replica, service=target.service, object=target.object)
        path, title, found = self._find(where, check)
        if target.replica and not may_have_ended and self._has_finished(found):
            remedy = "Delete it while it runs. To delete a finished pod on purpose, first wait for its phase."
            raise explain_miss(where, f"{title} had finished before it could be deleted", remedy)
        replica = self._kind.get_title(found, self.job) if "/pods/" in path else ""
        self._record_action(f"deleted {title}", "delete", replica, pod_uid=get_uid(found))
        if target.grace == 0 and "/pods/" in path and dig(found, "spec", "nodeName"):
            was_there = self.disruptions.kill_pod(found)
        else:
            was_there = self.kube.delete(path, uid=dig(found, "metadata", "uid"), grace=target.grace)
        if not was_there and dig(found, "spec", "nodeName"):
            raise explain_miss(where, f"{title} had gone before it could be deleted")

    def _has_finished(self, pod: Json) -> bool:
        # The phase follows a moment after the exit.
        code = dig(get_main_state(self.recorder.snapshot(), pod), "terminated", "exitCode")
        is_done = code == 0 and dig(pod, "spec", "restartPolicy") != "Always"
        return is_done or is_finished(pod)

    def _resubmit(self) -> None:
        self._record_action("deleted the job", "delete-job")
        self.kube.delete(self._job_path)
        self.kube.wait_until_gone(self._job_path)
        # The garbage collector would do this, but it can take 30 s to learn of a new CRD.
        self.recorder.catch_up(["Pod", "Service"], self.kube.deadline)
        played_pods.play_all(self.kube, "stop", self.recorder.list_pods())
        for kind in ("Pod", "Service"):
            for child in self.waiter.peek().children(kind):
                path = paths.core(f"{kind.lower()}s", self.scope.namespace, get_name(child))
                self.kube.delete(path, uid=get_uid(child))
        self._record_action("submitted the job again", "submit")
        self.scope.create(self.job, self._kind.get_path(self.scope.namespace))
        self.recorder.catch_up([self._kind.name], self.kube.deadline)

    def _play(self, where: str, play: Play, within: float | None) -> None:
        def find_reasons(_: object) -> list[str]:
            if played_pods.find_playable(play, self.waiter.peek()):
                return []
            return [f"{play.target} has no pod that can {play.verb}"]

        self.waiter.wait_until(where, find_reasons, within, awaited=())
        for pod in played_pods.find_playable(play, self.waiter.advance_to_now()):
            self._record_action(played_pods.describe(play.verb, self._kind.get_replica(pod), play.code), "play")
            played_pods.play(self.kube, play.verb, pod, play.code)

    def _exit_replica(self, where: str, request: Exit, within: float | None) -> None:
        probe = Http(replica=request.replica, port=_PROBE_PORT)
        pod = wait_for_answer(self.kube, self.waiter, self.operator, where, probe, within)
        text = f"ended {request.replica} with code {request.code}"
        self._record_action(text, "exit", request.replica, code=request.code)
        # It is sent only once, since a second try could end the container that has taken its place.
        status, answer = call_pod(self.kube, pod, _PROBE_PORT, f"/exit/{request.code}", "POST")
        if status != 200:
            raise CheckFailed(where, [f"{request.replica} did not accept the request to exit", answer])

    def _change_operator(self, step: OperatorStep) -> None:
        if step.verb == "start":
            self.waiter.advance_to_now()
        else:
            self._record_action("stopped the operator", "stop-operator")
        if step.verb in ("stop", "restart"):
            self.operator.stop()
        if step.verb == "stop":
            return
        if step.verb == "upgrade":
            self.operator.roll_out(step)
        else:
            self.operator.start()
        self.recorder.note_action("started the operator", "start-operator")
