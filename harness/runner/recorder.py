"""Recording a test's namespace while the test runs."""

import contextlib
import threading
import time

from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.nodes import list_nodes
from harness.kube.secrets import protect_secrets_of
from harness.kube.streams import Watch
from harness.model import tfjob
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, name_of
from harness.model.record import Action, Change, ContainerLog, Record
from harness.operators import inspection
from harness.operators.installation import Installation
from harness.runner.logs import LogCollector
from harness.runner.termination_messages import drop_cut_lines

_CONTEXT_SECONDS = 3


class Recorder:
    def __init__(
        self, kube: Kube, namespace: str, job_name: str, nodes: list[Json], operator: Installation, *, shared: bool
    ) -> None:
        self._operator = operator
        self._shared = shared
        self._kube = kube
        self._job_name = job_name
        self._nodes = tuple(nodes)
        self._operator_pods: tuple[Json, ...] | None = None
        self._job: Json | None = None
        self._job_deleted = False
        self._pods: dict[str, Json] = {}
        self._changes: list[Change] = []
        self._actions: list[Action] = []
        self._events: dict[str, Json] = {}
        self._logs = LogCollector(kube.connection)
        self._changed = threading.Event()
        self._watches = [
            Watch(kube.connection, tfjob.jobs_path(namespace), self._see_job),
            Watch(kube.connection, f"/api/v1/namespaces/{namespace}/pods", self._see_pod),
            Watch(kube.connection, f"/api/v1/namespaces/{namespace}/services", self._see_service),
            Watch(kube.connection, f"/api/v1/namespaces/{namespace}/events", self._see_event),
        ]

    def _see_job(self, job: Json, deleted: bool) -> None:
        if name_of(job) == self._job_name:
            self._job, self._job_deleted = job, deleted
            self._note_change(tfjob.KIND, job, deleted)

    def _see_pod(self, pod: Json, deleted: bool) -> None:
        if self._is_ours(name_of(pod)):
            drop_cut_lines(pod)
            self._pods[pod["metadata"]["uid"]] = pod
            self._logs.see(pod, deleted=deleted)
            self._note_change("Pod", pod, deleted)

    def _see_service(self, service: Json, deleted: bool) -> None:
        if self._is_ours(name_of(service)):
            self._note_change("Service", service, deleted)

    def _note_change(self, kind: str, obj: Json, deleted: bool) -> None:
        obj["metadata"].pop("managedFields", None)
        # The items of a listing do not say their kind.
        self._changes.append(Change(at=time.time(), object=obj | {"kind": kind}, deleted=deleted))
        self._changed.set()

    def note_action(self, text: str) -> None:
        self._actions.append(Action(at=time.time(), text=text))

    def _see_event(self, event: Json, _deleted: bool) -> None:
        if self._is_ours(dig(event, "involvedObject", "name", default="")):
            drop_cut_lines(event)
            self._events[event["metadata"]["uid"]] = event

    def _is_ours(self, name: str) -> bool:
        # In a shared namespace the job's name is unique, and other people's logs are none of our business.
        return not self._shared or name.startswith(self._job_name)

    def trouble(self) -> ApiError | None:
        """Why the record is not being kept up, if it is not."""
        for watch in self._watches:
            watch.check()
        return next((watch.trouble for watch in self._watches if watch.trouble), None)

    def wait_until_watching(self, seconds: float) -> None:
        for watch in self._watches:
            watch.tried.wait(seconds)

    def wait_for_change(self, seconds: float) -> None:
        self._changed.wait(seconds)
        self._changed.clear()

    def so_far(self) -> Record:
        """Without the logs."""
        # Not validated, which would copy every object on every call.
        return Record.model_construct(
            job=self._job,
            job_deleted=self._job_deleted,
            pods=tuple(self._pods.copy().values()),
            changes=tuple(self._changes),
            actions=tuple(self._actions),
            events=tuple(self._events.copy().values()),
            nodes=self._nodes,
            namespace_is_shared=self._shared,
            operator_pods=self._operator_pods,
        )

    def logs_so_far(self) -> tuple[ContainerLog, ...]:
        return self._logs.so_far()

    def look_at_operator(self) -> None:
        """Its pods are not watched. If none was seen when it became ready, it runs elsewhere or we may not look."""
        if self._operator.ready_pods:
            with contextlib.suppress(HarnessError):
                self._operator_pods = tuple(inspection.all_pods(self._briefly(), self._operator))

    def add_context(self, record: Record) -> Record:
        """For a test that is failing: the nodes as they are now, and the operator's pods and log."""
        if self._kube.deadline.stop.is_set():
            return record
        with contextlib.suppress(HarnessError):
            self._nodes = tuple(list_nodes(self._briefly()))
        self.look_at_operator()
        logs = inspection.recent_logs(self._briefly(), self._operator_pods or ())
        context = {"nodes": self._nodes, "operator_pods": self._operator_pods, "operator_logs": logs}
        return record.model_copy(update=context)

    def _briefly(self) -> Kube:
        return self._kube.within(Deadline(_CONTEXT_SECONDS))

    def finish(self, deadline: Deadline) -> Record:
        for watch in self._watches:
            watch.close()
        record = self.so_far()
        protect_secrets_of(self._kube.within(Deadline(2)), record.pods)
        return record.model_copy(update={"logs": self._logs.finish(deadline)})
