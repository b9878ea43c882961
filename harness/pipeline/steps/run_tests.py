"""This module runs one planned test through the runner, and applies its known failures."""

from harness.formats import prow
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import HarnessError
from harness.model.labels import KILLABLE_LABEL
from harness.model.outcomes import Outcome
from harness.operators.logs import OperatorLogs
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.cases import make_target
from harness.pipeline.builds.supplies import make_supplies
from harness.pipeline.steps import known_failures
from harness.pipeline.steps.inputs import describe_inputs
from harness.pipeline.steps.metrics import compare_with_history
from harness.runner import run
from harness.runner.setup.context import RunContext
from harness.runner.setup.policy import DEFAULT_POLICY, RunnerPolicy
from harness.specs.schema.spec import Spec


def run_planned_test(name: str, build: Build, deadline: Deadline, attempt: int = 1) -> Outcome:
    spec = build.specs[name]
    try:
        result = run_spec(spec, name, build, deadline, attempt)
    except HarnessError as problem:
        log.debug("test %s raised an error", name, exc_info=True)
        outcome = Outcome(failure=problem.failure, inputs=describe_inputs(spec, build.settings))
        return known_failures.apply(outcome, spec, build)
    inputs = describe_inputs(spec, build.settings, result.record.pods)
    outcome = result.outcome.model_copy(update={"inputs": inputs})
    return outcome if result.undo_failure else known_failures.apply(outcome, spec, build)


def run_spec(
    spec: Spec,
    name: str,
    build: Build,
    deadline: Deadline,
    attempt: int = 1,
    *,
    folder: str = "",
    policy: RunnerPolicy = DEFAULT_POLICY,
) -> run.RunResult:
    """Run the spec once. Each attempt has a namespace and, unless one is given, a folder of its own."""
    settings = build.settings
    title = name if attempt == 1 else f"{name}+{attempt}"
    folder = folder or prow.get_test_folder(name, attempt)
    site = settings.site
    if "node-faults" in spec.requires and build.provider.node_faults:
        site = site.model_copy(update={"node_selector": site.node_selector | {KILLABLE_LABEL: "true"}})
    guard = undo.open_guard(build, title, site, deadline)
    installation = build.state.installation()
    guard.markers = installation.markers.values()
    context = RunContext(
        scope=guard.scope,
        watches=build.watches,
        queues=build.queues,
        images=build.state.loaded_images(),
        installation=installation,
        required=settings.required,
        may_disrupt=guard.has_consent,
        keep=settings.keep,
        is_cluster_ephemeral=build.plan.cluster.capabilities.ephemeral,
        save=lambda file, text: build.folder.save_artifact(f"{folder}/{file}", text),
        operator_logs=OperatorLogs(
            build.plan.started_at, build.folder.save_artifact, known_panics=installation.known_panics
        ),
        remember_operator=build.state.store,
        undo=guard.undo,
        has_changed_shared_objects=guard.has_changed_shared_objects,
        node_faults=guard.machines,
        policy=policy,
        supplies=make_supplies(settings, build.plan.cluster),
        fit=make_target(settings),
    )
    result = run.run_test(guard.scope.kube, spec, context)
    return result._replace(outcome=compare_with_history(result.outcome, spec, build, deadline.remaining))
