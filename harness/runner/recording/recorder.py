"""Record a test's namespace while the test runs."""

import contextlib
import threading
import time
from collections.abc import Iterable
from typing import Any

from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.kube import paths
from harness.kube.client import Kube, find_collection
from harness.kube.errors import ApiError
from harness.kube.nodes import list_nodes
from harness.kube.streams import protect_secrets_of
from harness.model.failures import HarnessError
from harness.model.labels import QUEUE_LABEL
from harness.model.metrics import PEAK_GPU_MEMORY
from harness.model.objects import Json, dig, get_label, get_name, walk
from harness.model.pods import is_played
from harness.model.record import Action, Change, ContainerLog, Gap, Record, Write
from harness.operators import inspection
from harness.operators.installation import Installation
from harness.runner.recording.connections import fetch_connections
from harness.runner.recording.gpu_use import fetch_gpu_use
from harness.runner.recording.logs import LogCollector
from harness.runner.recording.peaks import fetch_peaks
from harness.runner.recording.saves import SaveRecorder
from harness.runner.recording.watches import Listener, SharedWatches, get_collections
from harness.specs.schema.spec import Spec

_CONTEXT_SECONDS = 3
_USAGE_SECONDS = 10
# The kubelet keeps the last 2,048 bytes. Anything nearly that long may start in the middle of a line.
_MAY_BE_CUT_BYTES = 2000
_ECHO = "terminated message: "


class Recorder:
    def __init__(
        self,
        kube: Kube,
        spec: Spec,
        nodes: list[Json],
        operator: Installation,
        watches: SharedWatches,
        namespace: str,
        *,
        is_shared: bool,
    ) -> None:
        self._operator = operator
        self.namespace = namespace
        self._shared = is_shared
        self._kube = kube
        self._submitted = spec.job
        self._job_kind = spec.job_kind
        self._collections = get_collections(spec.job_kind)
        self._job_name = get_name(spec.job)
        self._own_names = (self._job_name, *map(get_name, (*spec.helpers, *spec.side_objects)))
        self._nodes = tuple(nodes)
        self._operator_pods: tuple[Json, ...] | None = None
        self._queue_entries: tuple[Json, ...] = ()
        self._job: Json | None = None
        self._job_deleted = False
        self._pods: dict[str, Json] = {}
        self._changes: list[Change] = []
        self._actions: list[Action] = []
        self._events: dict[str, Json] = {}
        self._gaps: list[Gap] = []
        # The test has the watches on these kinds cut, and makes up for what they miss.
        self.kinds_with_gaps: set[str] = set()
        self._writes: list[Write] = []
        self.measurements: dict[str, float] = {}
        # The actions that are noted from now on belong to this step.
        self.step = 0
        # These have, by kind and uid, the version of each object that exists, and the uids of those that no longer do.
        self._versions: dict[str, dict[str, str]] = {kind: {} for kind in self._collections}
        self._deleted: set[str] = set()
        self.logs = LogCollector(kube.connection, {check.logs for check in spec.declared.checks if check.logs})
        self.timed_logs = LogCollector(kube.connection, has_times=True) if spec.declared.follows_training else None
        self.saves = SaveRecorder()
        self._changed = threading.Event()
        self._watches = watches
        self._listener = Listener(namespace, self._is_ours, self._see, self._see_gap, spec.job_kind)
        self._feed = self._watches.join(kube.connection, self._listener)

    def _is_ours(self, kind: str, obj: Json) -> bool:
        name: str = dig(obj, "involvedObject", "name", default="") if kind == "Event" else get_name(obj)
        if kind == self._job_kind.name:
            return name == self._job_name
        # In a shared namespace these names are unique, and other people's logs are none of our business.
        return not self._shared or name.startswith(self._own_names)

    def _see(self, kind: str, obj: Json, deleted: bool) -> None:
        self._store(kind, obj, deleted)
        uid = obj["metadata"]["uid"]
        if deleted:
            self._deleted.add(uid)
            self._versions[kind].pop(uid, None)
        else:
            self._versions[kind][uid] = obj["metadata"]["resourceVersion"]
        self._changed.set()

    def _see_gap(self, kind: str, reason: str) -> None:
        # There is nothing to miss before the job is submitted.
        if self._actions and kind not in self.kinds_with_gaps:
            self._gaps.append(Gap(at=time.time(), kind=kind, reason=reason))

    def _store(self, kind: str, obj: Json, deleted: bool) -> None:
        obj["metadata"].pop("managedFields", None)
        if kind == "Event":
            drop_cut_lines(obj)
            self._events[obj["metadata"]["uid"]] = obj
            return
        if kind == self._job_kind.name:
            self._job = obj
            self._job_deleted = deleted
        elif kind == "Pod":
            drop_cut_lines(obj)
            self._pods[obj["metadata"]["uid"]] = obj
            if self._job_kind.is_replica(obj, self._submitted):
                self.saves.replicas[obj["metadata"]["uid"]] = self._job_kind.get_title(obj, self._submitted)
            if not is_played(obj):
                for collector in filter(None, (self.logs, self.timed_logs)):
                    collector.see(obj, self._job_kind.get_title(obj, self._submitted), deleted=deleted)
        # The items of a listing do not say their kind.
        self._changes.append(Change(at=time.time(), object=obj | {"kind": kind}, deleted=deleted))

    def note_action(self, text: str, verb: str = "", target: str = "", **details: Any) -> None:
        details.setdefault("at", time.time())
        self._actions.append(Action(text=text, verb=verb, target=target, step=self.step, **details))

    def note_writes(self, writes: Iterable[Write]) -> None:
        self._writes += writes

    def catch_up(self, kinds: Iterable[str], deadline: Deadline) -> None:
        """Wait until the record has these kinds as they are now. A watch that has stalled looks like a quiet one."""
        for kind in kinds:
            known = set(self._versions[kind].copy())
            listing = self._kube.within(deadline).items(
                paths.collection(*self._collections[kind], self._listener.namespace)
            )
            current = {obj["metadata"]["uid"]: obj["metadata"] for obj in listing if self._is_ours(kind, obj)}
            awaited: dict[str, str | None] = dict.fromkeys(known)
            awaited |= {uid: metadata["resourceVersion"] for uid, metadata in current.items()}
            while not all(self._has_seen(kind, uid, version) for uid, version in awaited.items()):
                deadline.check(f"the watch on {kind}s to catch up", cause="record-incomplete")
                self.wait_for_change(0.1)

    def _has_seen(self, kind: str, uid: str, version: str | None) -> bool:
        """Return whether the record has this version or a later one. None stands for the object's deletion."""
        seen = self._versions[kind].get(uid)
        if seen is None or version is None:
            return uid in self._deleted
        return int(seen) >= int(version) if (seen + version).isdecimal() else seen == version

    def get_watch_error(self) -> ApiError | None:
        """Return the error that keeps the record from being updated, if there is one."""
        if self._listener.broken_by:
            raise self._listener.broken_by
        return self._feed.get_error()

    def wait_until_watching(self, seconds: float) -> None:
        self._feed.wait_until_watching(seconds)

    def wait_for_change(self, seconds: float) -> None:
        self._changed.wait(seconds)
        self._changed.clear()

    def snapshot(self) -> Record:
        """Return the record as it is now, without the logs."""
        # Validation is skipped, since it would copy every object on every call.
        return Record.model_construct(
            job=self._job,
            job_deleted=self._job_deleted,
            pods=tuple(self._pods.copy().values()),
            changes=tuple(self._changes),
            actions=tuple(self._actions),
            gaps=tuple(self._gaps),
            writes=tuple(self._writes),
            file_writes=self.saves.read(),
            saves_gap=self.saves.gap,
            measurements=self.measurements,
            ended_at=time.time(),
            events=tuple(self._events.copy().values()),
            nodes=self._nodes,
            namespace_is_shared=self._shared,
            operator_pods=self._operator_pods,
            queue_entries=self._queue_entries,
        )

    def list_pods(self) -> list[Json]:
        """Return the test's pods that exist, its helpers' too."""
        return [pod for uid, pod in self._pods.copy().items() if uid not in self._deleted]

    def read_operator_logs(self) -> tuple[ContainerLog, ...]:
        """Return the last lines of the operator's pods, as they were when it was last looked at."""
        return inspection.read_recent_logs(self._with_short_deadline(), self._operator_pods or ())

    def refresh_operator_pods(self) -> None:
        """Fetch the operator's pods, which are not watched. If it had none when it was ready, they cannot be seen."""
        if self._operator.ready_pods:
            with contextlib.suppress(HarnessError):
                self._operator_pods = tuple(inspection.list_operator_pods(self._with_short_deadline(), self._operator))

    def refresh_queue_entries(self) -> None:
        self._queue_entries = list_queue_entries(self._with_short_deadline(), self._job) if self._job else ()

    def add_context(self, record: Record) -> Record:
        """Add the current nodes and the operator's pods and log to the record of a test that is failing."""
        if self._kube.deadline.stop.is_set():
            return record
        with contextlib.suppress(HarnessError):
            self._nodes = tuple(list_nodes(self._with_short_deadline()))
        self.refresh_operator_pods()
        self.refresh_queue_entries()
        logs = self.read_operator_logs()
        context = {"nodes": self._nodes, "operator_pods": self._operator_pods, "operator_logs": logs}
        return record.model_copy(update=context | {"queue_entries": self._queue_entries})

    def _with_short_deadline(self) -> Kube:
        return self._kube.within(Deadline(_CONTEXT_SECONDS))

    def finish(self, deadline: Deadline) -> Record:
        self._watches.leave(self._feed, self._listener)
        record = self.snapshot()
        protect_secrets_of(self._kube.within(Deadline(2)), record.pods)
        if self.timed_logs:
            record = record.model_copy(update={"timed_logs": self.timed_logs.finish(deadline)})
        logs = self.logs.finish(deadline)
        kube = self._kube.within(Deadline(_USAGE_SECONDS, deadline.stop))
        record = record.model_copy(update={"connections": fetch_connections(kube, record)})
        peaks = fetch_peaks(kube, record)
        gpu_use = fetch_gpu_use(kube, record, peaks.get(PEAK_GPU_MEMORY, {}))
        saves = self.saves.finish(deadline)
        with log_and_ignore(HarnessError, "stop watching the job's saves"):
            self.saves.stop(kube.deadline)
        return record.model_copy(update={"logs": logs, "gpu_use": gpu_use, "peaks": peaks, **saves})


def list_queue_entries(kube: Kube, job: Json) -> tuple[Json, ...]:
    """Return Kueue's Workloads for a job that names a queue, if they can be read."""
    if get_label(job, QUEUE_LABEL):
        with log_and_ignore(HarnessError, "read the job's place in its queue"):
            workloads = find_collection(kube, "workloads.kueue.x-k8s.io", job["metadata"]["namespace"])
            return tuple(kube.items(workloads, f"kueue.x-k8s.io/job-uid={job['metadata']['uid']}"))
    return ()


def drop_cut_lines(obj: Json) -> None:
    """Drop cut log lines from a pod's status or an event, since half a secret is no longer recognised."""
    if _ECHO in obj.get("message", ""):
        obj["message"] = obj["message"].partition(_ECHO)[0].rstrip()
    for state in walk(obj.get("status")):
        if "exitCode" in state and len(state.get("message", "").encode(errors="replace")) >= _MAY_BE_CUT_BYTES:
            state["message"] = state["message"].partition("\n")[2]
