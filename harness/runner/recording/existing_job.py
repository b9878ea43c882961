"""Make a record of a job that someone else submitted, as it is now, without changing anything."""

from collections.abc import Iterator

from harness.diagnosis.pod_history import get_uid
from harness.diagnosis.queues import QUEUE_KINDS
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.nodes import list_nodes
from harness.model import redaction
from harness.model.failures import bad_input
from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig, get_name, list_container_statuses, walk
from harness.model.record import ContainerLog, Record
from harness.operators import discovery, inspection, served_kinds
from harness.operators.installation import Installation
from harness.runner.recording.logs import list_runs
from harness.runner.recording.recorder import list_queue_entries
from harness.runner.recording.stacks import inspect_live_job


def take_snapshot(kube: Kube, kind: JobKind, namespace: str, name: str) -> Record:
    kind = served_kinds.find_served_version(kube, kind)
    if not (job := kube.find(f"{kind.get_path(namespace)}/{name}")):
        kube.collection_of({"apiVersion": kind.api_version, "kind": kind.name}, namespace)  # This raises if unserved.
        remedy = f"Name its namespace with --namespace: `kubectl get {kind.plural} -A` lists them."
        raise bad_input(f"there is no {kind.name} {name} in the namespace {namespace}", remedy=remedy)
    redaction.protect_secrets_in(job)
    pods = [pod for pod in kube.items(paths.core("pods", namespace)) if kind.owns(pod, job)]
    uids = set(map(get_uid, (job, *pods)))
    claims = {node.get("claimName") for node in walk(pods)}
    events = [
        event
        for event in kube.items_if_allowed(paths.core("events", namespace))
        if dig(event, "involvedObject", "uid") in uids
        or dig(event, "involvedObject", "name", default="") in claims
        or dig(event, "involvedObject", "kind") in QUEUE_KINDS
    ]
    operator = inspection.list_operator_pods(kube, Installation(found=tuple(discovery.find_installed_workloads(kube))))
    record = Record(
        job=job,
        pods=tuple(pods),
        events=tuple(events),
        nodes=tuple(list_nodes(kube)),
        logs=tuple(log for pod in pods for log in _read_logs(kube, pod, kind.get_replica(pod))),
        queue_entries=list_queue_entries(kube, job),
        operator_pods=tuple(operator) or None,
        operator_logs=inspection.read_recent_logs(kube, operator),
    )
    return record.model_copy(update={"stacks": inspect_live_job(kube, record)})


def _read_logs(kube: Kube, pod: Json, replica: str) -> Iterator[ContainerLog]:
    counts = {status["name"]: status.get("restartCount", 0) for status in list_container_statuses(pod)}
    for container, run in list_runs(pod):
        text = inspection.read_container_log(kube, pod, container, previous=run < counts[container])
        file = f"{get_name(pod)}.{container}.log"
        yield ContainerLog(pod_uid=get_uid(pod), replica=replica, container=container, file=file, run=run, text=text)
