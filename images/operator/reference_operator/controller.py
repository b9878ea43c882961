"""The control loop. Watches only say which job to look at; each pass reads it afresh, so no cache goes stale."""

import contextlib
import datetime
import logging
import queue
import threading
import time

from reference_operator import replicas, status
from reference_operator.api import Api, Json, Refused
from reference_operator.job import CONTROLLER_NAME, LABEL_PREFIX, Job

log = logging.getLogger(__name__)

_GROUP = "/apis/kubeflow.org/v1"
_RETRY_SECONDS = 1


def _now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Controller:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue: queue.Queue[tuple[str, str]] = queue.Queue()
        self._queued: set[tuple[str, str]] = set()

    def run(self) -> None:
        ours = f"{LABEL_PREFIX}/operator-name={CONTROLLER_NAME}"
        for source in ((f"{_GROUP}/tfjobs", ""), ("/api/v1/pods", ours), ("/api/v1/services", ours)):
            threading.Thread(target=self._watch, args=source, daemon=True).start()
        log.info("controller started")
        while True:
            key = self._queue.get()
            self._queued.discard(key)
            try:
                self._reconcile(*key)
            except Exception as problem:
                log.warning("%s/%s will be tried again: %s", *key, problem)
                retry = threading.Timer(_RETRY_SECONDS, self._enqueue, key)
                retry.daemon = True
                retry.start()

    def _enqueue(self, namespace: str, name: str) -> None:
        if (namespace, name) not in self._queued:
            self._queued.add((namespace, name))
            self._queue.put((namespace, name))

    def _watch(self, path: str, labels: str) -> None:
        while True:
            try:
                for changed in self._api.watch(path, labels):
                    metadata = changed["metadata"]
                    name = metadata["labels"][f"{LABEL_PREFIX}/job-name"] if labels else metadata["name"]
                    self._enqueue(metadata["namespace"], name)
            except Exception as problem:
                log.warning("watch on %s broke: %s", path, problem)
                time.sleep(_RETRY_SECONDS)

    def _reconcile(self, namespace: str, name: str) -> None:
        path = f"{_GROUP}/namespaces/{namespace}/tfjobs/{name}"
        try:
            job = Job(self._api.call("GET", path))
        except Refused as refusal:
            if refusal.status == 404:
                return
            raise
        if "deletionTimestamp" in job.raw["metadata"] or status.final_condition(job.raw.get("status", {})):
            return

        services, pods = self._children(job, "services"), self._children(job, "pods")
        for role in job.roles.values():
            for index in range(role.replicas):
                if job.replica_name(role, index) not in services:
                    self._create(job, replicas.service(job, role, index))
                if job.replica_name(role, index) not in pods:
                    self._create(job, replicas.pod(job, role, index))

        updated = status.next_status(job, pods, _now())
        if updated != job.raw.get("status"):
            self._api.call("PUT", f"{path}/status", job.raw | {"status": updated})
            if final := status.final_condition(updated):
                self._announce(job, "Normal", final["reason"], final["message"])

    def _children(self, job: Job, plural: str) -> dict[str, Json]:
        path = f"/api/v1/namespaces/{job.namespace}/{plural}?labelSelector={LABEL_PREFIX}/job-name={job.name}"
        return {child["metadata"]["name"]: child for child in self._api.call("GET", path)["items"] if job.owns(child)}

    def _create(self, job: Job, child: Json) -> None:
        kind = child["kind"]
        try:
            self._api.call("POST", f"/api/v1/namespaces/{job.namespace}/{kind.lower()}s", child)
        except Refused as refusal:
            self._announce(job, "Warning", f"FailedCreate{kind}", f"Error creating: {refusal}")
            raise
        self._announce(job, "Normal", f"SuccessfulCreate{kind}", f"Created {kind.lower()}: {child['metadata']['name']}")

    def _announce(self, job: Job, severity: str, reason: str, message: str) -> None:
        log.info("%s/%s %s: %s", job.namespace, job.name, reason, message)
        event = {
            "metadata": {"generateName": f"{job.name}."},
            "involvedObject": job.reference | {"namespace": job.namespace},
            "source": {"component": CONTROLLER_NAME},
            "type": severity,
            "reason": reason,
            "message": message,
            "firstTimestamp": _now(),
            "lastTimestamp": _now(),
            "count": 1,
        }
        # A namespace that is being deleted takes no more events.
        with contextlib.suppress(Refused):
            self._api.call("POST", f"/api/v1/namespaces/{job.namespace}/events", event)
