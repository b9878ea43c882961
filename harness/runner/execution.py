"""Running one test."""

import contextlib
import re
from typing import NamedTuple

from harness.diagnosis.replicas import fell_back_to_cpu
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.nodes import list_nodes
from harness.kube.removal import delete_ours
from harness.model import tfjob
from harness.model.failures import HarnessError
from harness.model.objects import name_of
from harness.model.outcomes import Outcome
from harness.model.record import Record
from harness.model.text import last_lines
from harness.operators.control import OperatorControl
from harness.runner import capabilities, evidence, judging, submission
from harness.runner.acting import Actor
from harness.runner.checking import Observed
from harness.runner.judging import Unmet
from harness.runner.recorder import Recorder
from harness.runner.surroundings import Surroundings
from harness.runner.waiting import Waiter
from harness.specs.schema import Spec

# For the logs of containers that have exited. One too long to read by then is known by its two ends.
_LOG_SECONDS = 10


class Result(NamedTuple):
    outcome: Outcome
    record: Record


def run_test(kube: Kube, spec: Spec, surroundings: Surroundings) -> Result:
    placement, nodes = surroundings.placement, list_nodes(kube)
    if reason := next(capabilities.reasons_to_skip(kube, spec, nodes, surroundings), None):
        return Result(Outcome(skip_reason=reason), Record())

    spec = submission.fitted(spec, surroundings)
    operator = OperatorControl(
        kube, surroundings.installation, placement.shared_namespace or "default", placement.site,
        surroundings.images, surroundings.remember_operator, surroundings.save,
    )  # fmt: skip
    try:
        with operator:
            if change := spec.declared.operator:
                operator.roll_out(change.image, change.env)
            placement.prepare_namespace()
            recorder = Recorder(kube, name_of(spec.job), nodes, operator.installation, surroundings)
            return _recorded(kube, spec, surroundings, recorder, operator)
    finally:
        if not (surroundings.keep or kube.deadline.stop.is_set()):
            # Only to make room for the next test. Teardown is what answers for it.
            with contextlib.suppress(HarnessError):
                _make_room(kube.within(Deadline(2)), spec, surroundings)


def _make_room(kube: Kube, spec: Spec, surroundings: Surroundings) -> None:
    placement = surroundings.placement
    if surroundings.is_doomed and not spec.other_objects:
        # Deleting a namespace takes the control plane a hundred requests, which is more than most tests do.
        kube.delete(tfjob.jobs_path(placement.namespace))
        kube.delete(paths.core("pods", placement.namespace))
    else:
        delete_ours(kube, reversed(placement.paths), placement.labels[tfjob.BUILD_LABEL])


def _recorded(
    kube: Kube, spec: Spec, surroundings: Surroundings, recorder: Recorder, operator: OperatorControl
) -> Result:
    placement, expect = surroundings.placement, spec.declared.expect
    waiter, unmet = Waiter(kube, recorder, placement, spec.declared), None
    try:
        recorder.wait_until_watching(2)
        _carry_out(spec, Actor(kube, placement, waiter, operator, spec.job, recorder.note_action))
    except Unmet as raised:
        unmet = raised
    except BaseException:
        _save(_finished(recorder, kube), waiter, surroundings)
        raise

    record = _finished(recorder, kube)
    if not (unmet or expect.refused):
        unmet = judging.unmet(Observed(record, waiter.objects, placement.uids), expect)
    if not unmet and (fallback := fell_back_to_cpu(record)) and fallback.cause not in spec.declared.tolerates:
        unmet = Unmet("expect", [fallback.summary], fallback)
    if unmet:
        record = recorder.add_context(record)
    _save(record, waiter, surroundings)
    version = re.search(r"^TensorFlow (\d[\w.+-]{2,40})$", "\n".join(log.text for log in record.logs), re.MULTILINE)
    outcome = Outcome(
        failure=unmet and judging.explain(unmet, record, spec.declared, kube.deadline.seconds),
        output="\n".join(f"{log.replica}: {line}" for log in record.logs for line in last_lines(log.text, 10)),
        facts={"tensorflow-version": version[1]} if version else {},
    )
    return Result(outcome, record)


def _carry_out(spec: Spec, actor: Actor) -> None:
    placement, declared = actor.placement, spec.declared
    for companion in spec.companions:
        placement.create(companion)
    jobs = tfjob.jobs_path(placement.namespace)
    if declared.lint and not declared.expect.refused:
        submission.check_templates(actor.kube, spec.job, placement.namespace)
    actor.note("submitted the job")
    if pattern := declared.expect.refused:
        message = submission.expect_refusal(lambda: placement.create(spec.job, jobs), pattern, "expect.refused")
        actor.note(f"saw it refused: {message}")
        return
    placement.create(spec.job, jobs)
    actor.waiter.wait_for_job()
    for number, step in enumerate(declared.steps, 1):
        actor.perform(number, step)
    actor.waiter.wait_for_end()


def _finished(recorder: Recorder, kube: Kube) -> Record:
    stop = kube.deadline.stop
    return recorder.finish(Deadline(0 if stop.is_set() else _LOG_SECONDS, stop))


def _save(record: Record, waiter: Waiter, surroundings: Surroundings) -> None:
    for name, text in evidence.files_of(record):
        surroundings.save(name, text)
    if fetched := list(filter(None, waiter.objects.values())):
        surroundings.save("objects.yaml", evidence.as_yaml(fetched))
