"""Run one test: set it up, submit its job, carry out its steps, and judge the record."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from harness.diagnosis import stack_report
from harness.diagnosis.descriptions import blame_description
from harness.diagnosis.pod_history import is_terminating
from harness.diagnosis.problems import Problem
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.nodes import describe_hardware, list_nodes
from harness.kube.removal import delete_ours
from harness.model import labels
from harness.model.failures import Failure, HarnessError, error
from harness.model.objects import Json, dig, get_name
from harness.model.outcomes import Outcome
from harness.model.record import Record
from harness.model.text import get_last_lines
from harness.operators import api_proxy
from harness.operators.control import OperatorControl
from harness.operators.marker import Marker
from harness.runner.checks import gpu_use, health, judging, metrics
from harness.runner.checks.evaluate import Observed
from harness.runner.checks.invariants import Violation
from harness.runner.checks.judging import CheckFailed
from harness.runner.recording import artifacts, changes
from harness.runner.recording.children import fetch_children
from harness.runner.recording.recorder import Recorder
from harness.runner.setup import capabilities, fitting, manifests
from harness.runner.setup.context import RunContext
from harness.runner.setup.supplies.supplying import supply
from harness.runner.steps.actions import StepRunner
from harness.runner.steps.api_faults import ApiFaults
from harness.runner.steps.disruptions import Disruptions
from harness.runner.steps.submission import submit_and_run_steps
from harness.runner.steps.training import TrainingSteps
from harness.runner.steps.waits import Waiter
from harness.specs.schema.spec import Spec

# The logs of exited containers get this long. Only the two ends are kept of one that takes longer.
LOG_SECONDS = 10
_WATCH_START_SECONDS = 20
# Putting the cluster back gets at least this long, even if the test has used up its time.
UNDO_SECONDS = 60
_MOST_WARNINGS = 20


class RunResult(NamedTuple):
    outcome: Outcome
    record: Record
    # This is the invariant that failed the test, if one did.
    violation: Violation | None = None
    # This says why the cluster could not be put back. No known failure excuses that.
    undo_failure: Failure | None = None


def run_test(kube: Kube, spec: Spec, context: RunContext) -> RunResult:
    nodes = list_nodes(kube)
    spec = fitting.fit_to_cluster(kube, spec, nodes, context)
    spec = supply(kube, spec, context)
    if context.policy.announce_changes:
        changes.announce(spec)
    try:
        result = _run_if_possible(kube, spec, nodes, context)
    except HarnessError as problem:
        if not spec.changes or kube.deadline.stop.is_set():
            raise
        # This failure too must say that it is not that of the job as it was written.
        result = RunResult(Outcome(failure=problem.failure), Record())
    return result._replace(outcome=changes.label(fitting.advise(result.outcome, spec), spec))


def _run_if_possible(kube: Kube, spec: Spec, nodes: list[Json], context: RunContext) -> RunResult:
    scope = context.scope
    if reason := next(capabilities.find_skip_reasons(kube, spec, nodes, context), None):
        return RunResult(Outcome(skip_reason=reason), Record())

    unserved = capabilities.find_unserved_kind(kube, spec, context.installation.served_kinds)
    if unusable := unserved or capabilities.find_unusable_gpu(spec, nodes):
        return RunResult(Outcome(failure=unusable), Record())
    replaced = [name for name, image in context.images.replacements.items() if image != name]
    if mistakes := spec.list_template_problems(replaced):
        return RunResult(Outcome(failure=Failure.of("invalid-job-spec", mistakes[0], mistakes[1:])), Record())

    spec = manifests.render_manifests(spec, context)
    operator = OperatorControl(
        kube, context.installation, scope.shared_namespace or "default", scope.site,
        context.images, context.remember_operator, context.operator_logs, context.queues,
    )  # fmt: skip
    try:
        return _run_and_undo(kube, spec, nodes, context, operator)
    finally:
        if not (context.keep or kube.deadline.stop.is_set()):
            # This only frees capacity for the next test. Teardown reports whatever is left.
            with contextlib.suppress(HarnessError):
                _free_resources(kube.within(Deadline(2)), spec, context)


def _run_and_undo(
    kube: Kube, spec: Spec, nodes: list[Json], context: RunContext, operator: OperatorControl
) -> RunResult:
    """Put the cluster back however the test ends. If both fail, the test's own cause comes first."""
    try:
        if change := spec.declared.operator:
            operator.roll_out(change)
        context.scope.prepare_namespace()
        namespace = context.scope.namespace
        is_shared = bool(context.scope.shared_namespace)
        recorder = Recorder(kube, spec, nodes, operator.installation, context.watches, namespace, is_shared=is_shared)
        result = _record_and_judge(kube, spec, context, recorder, operator)
    except BaseException as problem:
        undo_failure = _undo(kube, context, operator)
        if not (undo_failure and isinstance(problem, HarnessError)):
            raise
        result = RunResult(Outcome(failure=problem.failure), Record())
    else:
        undo_failure = _undo(kube, context, operator)
    if not undo_failure:
        return result
    failure = undo_failure
    if own := result.outcome.failure:
        failure = own.add_evidence(f"Also: {undo_failure.headline}", undo_failure.remedy)
    return result._replace(outcome=result.outcome.model_copy(update={"failure": failure}), undo_failure=undo_failure)


def _undo(kube: Kube, context: RunContext, operator: OperatorControl) -> Failure | None:
    deadline = kube.deadline.at_least(UNDO_SECONDS)
    try:
        with operator.expect_restore(deadline):
            context.undo(deadline)
    except HarnessError as problem:
        # Whoever stopped the test says why, and teardown takes over the undo.
        if deadline.stop.is_set():
            raise
        return problem.failure
    return None


def _free_resources(kube: Kube, spec: Spec, context: RunContext) -> None:
    scope = context.scope
    if context.is_cluster_ephemeral and not spec.other_objects:
        # Deleting a namespace takes the control plane a hundred requests, which is more than most tests do.
        kube.delete(spec.job_kind.get_path(scope.namespace))
        kube.delete(paths.core("pods", scope.namespace))
    else:
        delete_ours(kube, reversed(scope.paths), scope.labels[labels.BUILD_LABEL])


def _record_and_judge(
    kube: Kube, spec: Spec, context: RunContext, recorder: Recorder, operator: OperatorControl
) -> RunResult:
    scope = context.scope
    expect = spec.declared.expect

    def open_marker(kind: str) -> Marker | None:
        # An operator that the test has stopped, or has given other flags or fewer rights, may never answer.
        return None if context.has_changed_shared_objects() else operator.open_marker(kind)

    waiter = Waiter(kube, recorder, scope, spec, operator.read_log, operator.read_queues, open_marker)
    disruptions = Disruptions(kube, context.node_faults, f"{scope.namespace}/{scope.test}")
    unmet = incomplete = None
    others = []
    try:
        recorder.wait_until_watching(min(kube.deadline.remaining, _WATCH_START_SECONDS))
        is_own_job = not (spec.is_bundled or spec.declared.played or expect.refused)
        if context.node_faults and (is_own_job or "process-faults" in spec.requires):
            helpers = list(map(get_name, (*spec.helpers, *spec.side_objects)))
            recorder.saves.start(context.node_faults, scope.namespace, get_name(spec.job), helpers, kube.deadline)
        with _open_api_faults(kube, spec, context, recorder, operator) as faults:
            training = TrainingSteps(kube, waiter, recorder, disruptions, spec.declared)
            runner = StepRunner(kube, scope, waiter, operator, spec.job, recorder, disruptions, faults, training)
            submit_and_run_steps(spec, runner, context.policy)
        while kube.deadline.remaining and metrics.is_awaited(recorder.snapshot(), spec.declared.metrics):
            kube.deadline.pause(0.1)
        if not expect.refused:
            others = waiter.wait_until_settled(lambda: _fetch_side_objects(kube, spec, scope.namespace))
            incomplete = waiter.confirm_negatives()
    except CheckFailed as raised:
        unmet = raised
    except BaseException:
        _save(kube, _finish_recording(recorder, kube), waiter, context)
        raise

    record = _finish_recording(recorder, kube).model_copy(update={"stacks": waiter.stall_watch.stacks})
    problems: list[Problem] = []
    if not (unmet or expect.refused):
        observed = Observed(record, waiter.objects, scope.uids, waiter.operator_log)
        unmet, problems = judging.judge(observed, spec, others, incomplete)
    if unmet and (context.policy.explain_violations or not unmet.violation):
        record = recorder.add_context(record)
    _save(kube, record, waiter, context)
    measured = metrics.measure(record, spec.declared.metrics)
    failure = judging.explain(unmet, record, spec, kube.deadline.seconds) if unmet else measured.failure
    failure = failure and blame_description(failure, record)
    unchecked = [
        *gpu_use.list_caveats(record, spec),
        *health.list_caveats(record, spec),
        *waiter.progress.list_caveats(),
    ]
    outcome = Outcome(
        failure=failure and stack_report.add_stacks(failure, record.stacks),
        sections=stack_report.make_sections(record.stacks),
        note="; ".join([*capabilities.list_caveats(spec, record.nodes), *unchecked]),
        shared_gpus=gpu_use.has_shared_gpus(record),
        metrics=measured.values,
        hardware=_describe_hardware(kube, record) if spec.declared.metrics else "",
        warnings=() if unmet else tuple(_format_warning(problem.failure) for problem in problems[:_MOST_WARNINGS]),
        output="\n".join(f"{log.replica}: {line}" for log in record.logs for line in get_last_lines(log.text, 10)),
        facts=spec.job_kind.find_metadata("\n".join(log.text for log in record.logs)),
    )
    return RunResult(outcome, record, unmet.violation if unmet else None)


def _describe_hardware(kube: Kube, record: Record) -> str:
    used = {dig(pod, "spec", "nodeName") for pod in record.pods if record.is_replica(pod)} - {None}
    nodes = list(record.nodes)
    if not used <= set(map(get_name, nodes)):
        # An autoscaler has added a node since the test began.
        nodes += list_nodes(kube.within(Deadline(5, kube.deadline.stop)))
    return describe_hardware([node for node in nodes if get_name(node) in used])


def _format_warning(failure: Failure) -> str:
    return failure.summary if failure.cause == "undetermined" else failure.headline


def _fetch_side_objects(kube: Kube, spec: Spec, namespace: str) -> list[Json]:
    """Return those that still exist, as they are now. The last look may come when the test's time is up."""
    kube = kube.within(kube.deadline.at_least(LOG_SECONDS))
    found = (kube.find(f"{kube.collection_of(obj, namespace)}/{get_name(obj)}") for obj in spec.side_objects)
    return [obj for obj in found if obj and not is_terminating(obj)]


@contextlib.contextmanager
def _open_api_faults(
    kube: Kube, spec: Spec, context: RunContext, recorder: Recorder, operator: OperatorControl
) -> Iterator[ApiFaults | None]:
    if "api-faults" not in spec.requires:
        yield None
        return
    if api_proxy.NAME not in context.installation.addons:
        raise error("capability-missing", "the operator is not behind the API proxy, so no fault can be injected")
    faults = ApiFaults(kube, context.scope.namespace, spec.job_kind, recorder, operator, context.policy)
    with contextlib.closing(faults):
        yield faults


def _finish_recording(recorder: Recorder, kube: Kube) -> Record:
    stop = kube.deadline.stop
    return recorder.finish(Deadline(0 if stop.is_set() else LOG_SECONDS, stop))


def _save(kube: Kube, record: Record, waiter: Waiter, context: RunContext) -> None:
    if not context.policy.save_artifacts:
        return
    children = fetch_children(kube.within(Deadline(5, kube.deadline.stop)), record)
    for name, text in artifacts.render_files(record.model_copy(update={"children": children})):
        context.save(name, text)
    if fetched := list(filter(None, waiter.objects.values())):
        context.save("objects.yaml", artifacts.render_yaml(fetched))
