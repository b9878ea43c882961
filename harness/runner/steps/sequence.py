"""Take a test from its job's submission to the point where it can be judged."""

import re

from harness.diagnosis.pod_history import get_phase
from harness.runner.checks.judging import CheckFailed
from harness.runner.setup.policy import RunnerPolicy
from harness.runner.steps import played_pods
from harness.runner.steps.actions import StepRunner
from harness.runner.steps.settling import Settler
from harness.specs.schema.spec import TestDocument
from harness.specs.schema.steps import SpecStep

# These steps do not need an idle operator.
_UNPACED_VERBS = ("wait", "hold", "flood")
_NAMES_AN_END = re.compile(r"(?i)succeeded|failed|terminated|complet")


def run_steps(runner: StepRunner, declared: TestDocument, policy: RunnerPolicy) -> None:
    faults = runner.faults
    is_strict = declared.expect.invariants == "strict"
    settler = Settler(runner.kube, runner.recorder, faults, runner.waiter.progress)
    try:
        if declared.played:
            settler.wait_for_first_answer()
        for number, step in enumerate(declared.steps, 1):
            # Played pods change at once, so wait until the operator is idle before each step.
            if declared.played and step.verb not in _UNPACED_VERBS:
                settler.settle()
            if policy.skip_impossible_steps and not runner.is_possible(step):
                continue
            if declared.played:
                _perform_on_played_pods(runner, settler, number, step)
            else:
                runner.perform(number, step, may_have_ended=any(map(_foresees_an_end, declared.steps[: number - 1])))
                runner.processes.let_go_after(step)
        runner.processes.let_go()
        if declared.api_faults or is_strict:
            settler.settle_after_last_step()
        if faults:
            faults.release_watches()
    finally:
        # No kubelet would remove their finalizers.
        stopped = declared.played and played_pods.play_all(runner.kube, "stop", runner.recorder.list_pods())
    if stopped:
        runner.recorder.catch_up(["Pod"], runner.kube.deadline)
    runner.waiter.wait_for_end()

    missed = None
    if faults and declared.api_faults:
        settler.wait_for_timers()
        if policy.require_injected_faults:
            missed = settler.find_missed_fault()
        faults.lift()
    # A violated invariant says more than a fault that was never injected.
    if is_strict:
        settler.judge_strictly()
    runner.disruptions.check_partitions()
    if missed:
        raise CheckFailed.of("api", missed)


def _perform_on_played_pods(runner: StepRunner, settler: Settler, number: int, step: SpecStep) -> None:
    """Keep a running pod that the step deletes until the operator has seen it terminate, which chance would decide."""
    lingering = []
    if step.delete and step.delete.replica and step.delete.grace != 0:
        named = runner.waiter.peek().children("Pod", step.delete.replica)
        lingering = played_pods.play_all(runner.kube, "linger", (pod for pod in named if get_phase(pod) == "Running"))
    runner.perform(number, step, may_have_ended=True)
    for pod in lingering:
        settler.settle()
        played_pods.play(runner.kube, "stop", pod)


def _foresees_an_end(step: SpecStep) -> bool:
    """Return whether the step ends a replica, or waits for one or for the job to end."""
    states = [(check.condition, check.phase, check.job, check.match) for check in step.wait or ()]
    return bool(step.exit or step.signal or _NAMES_AN_END.search(str(states)))
