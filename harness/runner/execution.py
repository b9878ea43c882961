"""Running one test."""

import contextlib
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from harness.diagnosis.obstacles import obstacle
from harness.host.deadline import Deadline
from harness.host.images.mapping import ImageMap
from harness.host.patience import Patience
from harness.kube.client import PATIENCE_SECONDS, Kube
from harness.kube.nodes import capabilities, list_nodes
from harness.model import tfjob
from harness.model.failures import HarnessError
from harness.model.objects import name_of
from harness.model.outcomes import Outcome
from harness.model.record import Record
from harness.model.text import last_lines
from harness.runner import evidence, judging, namespaces
from harness.runner.recorder import Recorder
from harness.specs.schema import Spec

# For the logs of containers that have exited. One too long to read by then is known by its two ends.
_LOG_SECONDS = 10
_SKIP_REASONS = {"gpu": f"it needs a GPU, and no node has an allocatable {tfjob.GPU_RESOURCE}"}


@dataclass(frozen=True)
class Surroundings:
    owner: str
    required: Collection[str]
    images: ImageMap
    keep_namespace: bool
    save: Callable[[str, str], None]


def run_test(kube: Kube, spec: Spec, surroundings: Surroundings) -> Outcome:
    nodes = list_nodes(kube)
    if missing := sorted(spec.requires - capabilities(nodes) - set(surroundings.required)):
        return Outcome(skip_reason=f"{_SKIP_REASONS[missing[0]]} (--require {missing[0]} makes this a failure)")

    namespace = namespaces.create(kube, surroundings.owner, spec.name)
    recorder = Recorder(kube, namespace, name_of(spec.job), nodes)
    try:
        recorder.wait_until_watching(2)
        for companion in spec.companions:
            kube.create(kube.collection_of(companion, namespace), surroundings.images.apply(companion))
        kube.create(tfjob.jobs_path(namespace), surroundings.images.apply(spec.job))
        _wait_for_end(kube, recorder)
    finally:
        record = recorder.finish(Deadline(0 if kube.deadline.stop.is_set() else _LOG_SECONDS, kube.deadline.stop))
        for name, text in evidence.files_of(record):
            surroundings.save(name, text)

    if not surroundings.keep_namespace:
        # Only to make room for the next test. Teardown is what answers for it.
        with contextlib.suppress(HarnessError):
            kube.within(Deadline(2)).delete(namespaces.path_of(namespace))
    return _outcome(record, spec, kube.deadline.seconds)


def _wait_for_end(kube: Kube, recorder: Recorder) -> None:
    """Return when the job has finished, cannot finish, or has had its time. The record says which."""
    stuck, blind = Patience(), Patience(PATIENCE_SECONDS)
    while not tfjob.final_condition((record := recorder.so_far()).job):
        kube.deadline.pause(0)
        if trouble := recorder.trouble():
            kube.connection.explain_silence()
        if blind.has_run_out(trouble.failure if trouble else None) or (trouble and not kube.deadline.remaining):
            assert trouble
            raise trouble
        if record.job_deleted or stuck.has_run_out(obstacle(record)) or not kube.deadline.remaining:
            return
        recorder.wait_for_change(0.2)

    catch_up_until = time.monotonic() + 2
    while not judging.pods_bear_out_job(recorder.so_far()) and time.monotonic() < catch_up_until:
        recorder.wait_for_change(0.1)


def _outcome(record: Record, spec: Spec, timeout: float) -> Outcome:
    version = re.search(r"^TensorFlow (\d[\w.+-]{2,40})$", "\n".join(log.text for log in record.logs), re.MULTILINE)
    return Outcome(
        failure=judging.judge(record, spec.declared.expect, timeout),
        output="\n".join(f"{log.replica}: {line}" for log in record.logs for line in last_lines(log.text, 10)),
        facts={"tensorflow-version": version[1]} if version else {},
    )
