"""Running one test."""

import contextlib
import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from harness.host.deadline import Deadline
from harness.host.images.mapping import ImageMap, named_in
from harness.kube.client import Kube
from harness.kube.nodes import gpus_of, list_nodes
from harness.kube.removal import delete_ours
from harness.model import tfjob
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, name_of
from harness.model.outcomes import Outcome
from harness.model.record import Record
from harness.model.text import last_lines
from harness.operators.installation import Installation
from harness.runner import evidence, judging, stock
from harness.runner.placement import Placement
from harness.runner.recorder import Recorder
from harness.runner.watchdog import Watchdog
from harness.specs.schema import Spec

# For the logs of containers that have exited. One too long to read by then is known by its two ends.
_LOG_SECONDS = 10


@dataclass(frozen=True)
class Surroundings:
    placement: Placement
    images: ImageMap
    installation: Installation
    required: Collection[str]
    may_disrupt: bool
    keep: bool
    save: Callable[[str, str], None]


def run_test(kube: Kube, spec: Spec, surroundings: Surroundings) -> Outcome:
    placement, images, nodes = surroundings.placement, surroundings.images, list_nodes(kube)
    if reason := _reason_to_skip(kube, spec, nodes, surroundings):
        return Outcome(skip_reason=reason)

    (equipped,), programs = stock.equip([placement.site.apply(spec.job)], images)
    *companions, job = placement.named([images.apply(obj) for obj in (*spec.companions, *programs, equipped)])
    placement.prepare_namespace()
    recorder = Recorder(
        kube,
        placement.namespace,
        name_of(job),
        nodes,
        surroundings.installation,
        shared=bool(placement.shared_namespace),
    )
    try:
        recorder.wait_until_watching(2)
        for companion in companions:
            placement.create(companion)
        recorder.note_action("submitted the job")
        placement.create(job, tfjob.jobs_path(placement.namespace))
        _wait_for_end(kube, recorder, Watchdog(kube, recorder, spec.declared.tolerates))
    finally:
        record = recorder.finish(Deadline(0 if kube.deadline.stop.is_set() else _LOG_SECONDS, kube.deadline.stop))
        for name, text in evidence.files_of(record):
            surroundings.save(name, text)

    if not surroundings.keep:
        # Only to make room for the next test. Teardown is what answers for it.
        with contextlib.suppress(HarnessError):
            delete_ours(kube.within(Deadline(2)), reversed(placement.paths), placement.labels[tfjob.BUILD_LABEL])
    return _outcome(record, spec, kube.deadline.seconds)


def _reason_to_skip(kube: Kube, spec: Spec, nodes: list[Json], surroundings: Surroundings) -> str | None:
    if not surroundings.may_disrupt:
        cluster_wide = [obj["kind"] for obj in spec.companions if dig(kube.resource_of(obj), "namespaced") is False]
        if spec.declared.disruptive or cluster_wide:
            why = f"it makes a {cluster_wide[0]}, which is cluster-wide" if cluster_wide else "it is disruptive"
            return f"{why}, and this cluster is not ours (--allow-disruptive runs it)"

    optional, gpu = spec.requires - set(surroundings.required), surroundings.placement.site.gpu_resource
    if "gpu" in optional and not gpus_of(nodes, gpu):
        why = f"no node has an allocatable {gpu}" if nodes else "this user may not list nodes to look for one"
        return f"it needs a GPU, and {why} (--require gpu runs it all the same)"
    if "builtin-images" in optional and named_in(spec.job) & set(surroundings.images.stock):
        return "it needs more than a stock image has (`tfjob-harness images push` puts ours in a registry)"
    return None


def _wait_for_end(kube: Kube, recorder: Recorder, watchdog: Watchdog) -> None:
    """Return when the job has finished, cannot finish, or has had its time. The record says which."""
    while not tfjob.final_condition((record := recorder.so_far()).job):
        if watchdog.reason_to_give_up(record) or record.job_deleted or not kube.deadline.remaining:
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
