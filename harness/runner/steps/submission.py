"""Create what a job needs, submit it, and hand over to its steps."""

from functools import partial

from harness.kube import paths
from harness.kube.errors import ApiError
from harness.model.failures import HarnessError
from harness.runner.setup import manifests
from harness.runner.setup.namespaces import NamespaceScope
from harness.runner.setup.policy import RunnerPolicy
from harness.runner.steps.actions import StepRunner
from harness.runner.steps.helpers import wait_for_helpers
from harness.runner.steps.refusals import explain_refusal
from harness.runner.steps.sequence import run_steps
from harness.specs.schema.spec import Spec

_CACHE_LAG_SECONDS = 8


def submit_and_run_steps(spec: Spec, runner: StepRunner, policy: RunnerPolicy) -> None:
    scope = runner.scope
    declared = spec.declared
    runner.waiter.progress.hurries_job_controller = policy.hurry_job_controller
    for companion in spec.companions:
        scope.create(companion)
    jobs = spec.job_kind.get_path(scope.namespace)
    if declared.lint and policy.check_templates and not declared.expect.refused:
        manifests.check_templates(runner.kube, spec.job, scope.namespace)
    wait_for_helpers(runner.kube, runner.recorder, spec, scope.namespace)
    if runner.faults:
        # Until the namespace has its service account, the API server would refuse the operator's first pods.
        account = paths.core("serviceaccounts", scope.namespace, "default")
        runner.kube.deadline.wait_for("the namespace's service account", lambda: runner.kube.find(account))
        runner.waiter.on_poll = runner.faults.poll
        runner.waiter.progress.faults = runner.faults
        for fault in declared.api:
            runner.faults.inject(fault)
    runner.recorder.note_action("submitted the job", "submit")
    if pattern := declared.expect.refused:
        message = manifests.expect_refusal(lambda: _submit(spec, scope), pattern, "expect.refused")
        runner.recorder.note_action(f"saw it refused: {message}", "refusal")
        return
    try:
        _submit(spec, scope)
        runner.waiter.wait_for_job()
        if policy.script:
            policy.script(runner)
        run_steps(runner, declared, policy)
    except ApiError as refusal:
        # On someone's own installation, a policy of the cluster may be what refuses it.
        is_known_good = spec.is_bundled and bool(runner.operator.installation.paths)
        if failure := explain_refusal(refusal, jobs, is_known_good=is_known_good):
            raise HarnessError(failure) from refusal
        raise


def _submit(spec: Spec, scope: NamespaceScope) -> None:
    # Trainer's webhook reads runtimes from a cache, which may not yet have one that the test has just made.
    brings_runtime = any(obj["apiVersion"] == spec.job_kind.api_version for obj in spec.companions)

    def is_too_soon(problem: Exception) -> bool:
        return brings_runtime and isinstance(problem, ApiError) and problem.failure.cause == "runtime-missing"

    create = partial(scope.create, spec.job, spec.job_kind.get_path(scope.namespace))
    scope.kube.deadline.at_most(_CACHE_LAG_SECONDS).retry(create, is_too_soon, first=0.1, longest=1)
