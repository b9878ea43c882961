"""The control loop. Watches only say which job to look at; each pass reads it afresh, so no cache goes stale."""

import logging
import threading
import time

from reference_operator import metrics, pytorch
from reference_operator.api import Api, Json, Refused
from reference_operator.decision import Decision
from reference_operator.events import Announcer, Event
from reference_operator.job import KINDS, LABEL_PREFIX, Job
from reference_operator.work_queue import WorkQueue

log = logging.getLogger(__name__)

_GROUP = "/apis/kubeflow.org/v1"
_RETRY_SECONDS = 1
_WORKERS = 4
_GROUPS = dict.fromkeys(KINDS, _GROUP) | {"HorizontalPodAutoscaler": "/apis/autoscaling/v2"}

# A job is known by its namespace, its name and its kind.
_Key = tuple[str, str, str]


def _collection(kind: str, namespace: str) -> str:
    return f"{_GROUPS.get(kind, '/api/v1')}/namespaces/{namespace}/{kind.lower()}s"


def _find_job(changed: Json) -> _Key | None:
    metadata = changed["metadata"]
    if changed["kind"] in KINDS:
        return metadata["namespace"], metadata["name"], changed["kind"]
    name, controller = (metadata["labels"].get(f"{LABEL_PREFIX}/{label}") for label in ("job-name", "operator-name"))
    kind = next((kind.name for kind in KINDS.values() if kind.controller_name == controller), None)
    return (metadata["namespace"], name, kind) if name and kind else None


class Controller:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._queue = WorkQueue[_Key]()
        # These jobs existed when they were last looked at.
        self._known: set[_Key] = set()
        self._events = Announcer(api)

    def run(self) -> None:
        jobs = [(f"{_GROUP}/{kind.lower()}s", "") for kind in KINDS]
        for source in (*jobs, *((f"/api/v1/{plural}", f"{LABEL_PREFIX}/job-name") for plural in ("pods", "services"))):
            threading.Thread(target=self._watch, args=source, daemon=True).start()
        metrics.samples |= {
            # Work that is finished is counted first, so a queue never looks emptier than it is.
            "workqueue_work_duration_seconds_count": lambda: self._queue.finished,
            "workqueue_adds_total": lambda: self._queue.added,
            "workqueue_longest_running_processor_seconds": self._queue.measure_longest_pass,
            "controller_runtime_reconcile_errors_total": lambda: self._queue.errors,
        }
        log.info("controller started")
        # With several workers, a large job does not hold up the rest.
        for _ in range(_WORKERS - 1):
            threading.Thread(target=self._work, daemon=True).start()
        self._work()

    def _work(self) -> None:
        while True:
            key = self._queue.take()
            try:
                self._queue.finish(key, self._reconcile(*key))
            except Exception as problem:
                log.warning("%s/%s will be tried again: %r", *key[:2], problem)
                self._queue.retry(key)

    def _watch(self, path: str, labels: str) -> None:
        while True:
            try:
                changes = self._api.watch(path, labels)
                self._catch_up()
                for changed in changes:
                    if key := _find_job(changed):
                        self._queue.add(key)
            except Exception as problem:
                log.warning("watch on %s broke: %s", path, problem)
                time.sleep(_RETRY_SECONDS)

    def _catch_up(self) -> None:
        """Look at every job, since a new watch says nothing of what was deleted while there was none."""
        for key in self._known.copy():
            self._queue.add(key)

    def _read_job(self, path: str) -> Json:
        return self._api.call("GET", path)

    def _reconcile(self, namespace: str, name: str, kind: str) -> float | None:
        """Return how soon to look again, even if nothing changes."""
        path = f"{_collection(kind, namespace)}/{name}"
        try:
            job = Job(self._read_job(path))
        except Refused as refusal:
            if refusal.status == 404:
                self._known.discard((namespace, name, kind))
                return None
            raise
        self._known.add((namespace, name, kind))
        if "deletionTimestamp" in job.raw["metadata"] or not job.is_ours():
            return None

        decision = Decision(job, self._children(job, "Pod"), self._children(job, "Service"), time.time())
        for child in decision.create:
            self._change(job, "Create", child)
        if decision.status.raw != job.raw.get("status"):
            self._api.call("PUT", f"{path}/status", job.raw | {"status": decision.status.raw})
        # This follows the status update, or a refused update would lose the reason why a pod was deleted.
        for child in decision.delete:
            if "deletionTimestamp" not in child["metadata"]:
                self._change(job, "Delete", child)
        for event in decision.events:
            self._events.announce_once(job, event)
        for what in decision.counts:
            metrics.count(what, namespace, job.kind.container)
        if autoscaler := pytorch.autoscaler(job):
            self._keep_autoscaler(job, autoscaler)
        return decision.again_in

    def _keep_autoscaler(self, job: Job, wanted: Json) -> None:
        present = self._children(job, wanted["kind"]).get(job.name)
        is_outdated = present and any(
            present["spec"][key] != wanted["spec"][key] for key in ("minReplicas", "maxReplicas")
        )
        if present and (is_outdated or job.run_policy.get("suspend")):
            self._change(job, "Delete", present)
        if (is_outdated or not present) and not job.run_policy.get("suspend"):
            self._change(job, "Create", wanted)

    def _children(self, job: Job, kind: str) -> dict[str, Json]:
        listing = self._api.call("GET", f"{_collection(kind, job.namespace)}?labelSelector={job.selector}")
        return {child["metadata"]["name"]: child | {"kind": kind} for child in listing["items"] if job.owns(child)}

    def _change(self, job: Job, verb: str, obj: Json) -> None:
        collection, name = _collection(obj["kind"], job.namespace), obj["metadata"]["name"]
        noun = "Job" if obj["kind"] in KINDS else obj["kind"]
        try:
            if verb == "Create":
                self._api.call("POST", collection, obj)
            else:
                self._api.call("DELETE", f"{collection}/{name}", {"preconditions": {"uid": obj["metadata"]["uid"]}})
        except Refused as refusal:
            if verb == "Delete" and refusal.status in (404, 409):
                return
            self._events.announce(
                job, Event("Warning", f"Failed{verb}{noun}", f"Error {verb[:-1].lower()}ing: {refusal}")
            )
            raise
        self._events.announce(job, Event("Normal", f"Successful{verb}{noun}", f"{verb}d {noun.lower()}: {name}"))
