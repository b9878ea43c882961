"""Recording a test's namespace while the test runs."""

import contextlib
import threading
import time

from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.nodes import list_nodes
from harness.kube.secrets import protect_secrets_of
from harness.model import tfjob
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, name_of
from harness.model.record import Action, Change, ContainerLog, Record
from harness.operators import inspection
from harness.operators.installation import Installation
from harness.runner.logs import LogCollector
from harness.runner.surroundings import Surroundings
from harness.runner.termination_messages import drop_cut_lines
from harness.runner.watches import Listener

_CONTEXT_SECONDS = 3


class Recorder:
    def __init__(
        self, kube: Kube, job_name: str, nodes: list[Json], operator: Installation, surroundings: Surroundings
    ) -> None:
        self._operator = operator
        self._shared = bool(surroundings.placement.shared_namespace)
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
        self._watches = surroundings.watches
        self._listener = Listener(surroundings.placement.namespace, self._is_ours, self._see)
        self._feed = self._watches.join(kube.connection, self._listener)

    def _is_ours(self, kind: str, obj: Json) -> bool:
        name: str = dig(obj, "involvedObject", "name", default="") if kind == "Event" else name_of(obj)
        if kind == tfjob.KIND:
            return name == self._job_name
        # In a shared namespace the job's name is unique, and other people's logs are none of our business.
        return not self._shared or name.startswith(self._job_name)

    def _see(self, kind: str, obj: Json, deleted: bool) -> None:
        obj["metadata"].pop("managedFields", None)
        if kind == "Event":
            drop_cut_lines(obj)
            self._events[obj["metadata"]["uid"]] = obj
            return
        if kind == tfjob.KIND:
            self._job, self._job_deleted = obj, deleted
        elif kind == "Pod":
            drop_cut_lines(obj)
            self._pods[obj["metadata"]["uid"]] = obj
            self._logs.see(obj, deleted=deleted)
        # The items of a listing do not say their kind.
        self._changes.append(Change(at=time.time(), object=obj | {"kind": kind}, deleted=deleted))
        self._changed.set()

    def note_action(self, text: str) -> None:
        self._actions.append(Action(at=time.time(), text=text))

    def trouble(self) -> ApiError | None:
        """Why the record is not being kept up, if it is not."""
        if self._listener.broken_by:
            raise self._listener.broken_by
        return self._feed.trouble()

    def wait_until_watching(self, seconds: float) -> None:
        self._feed.wait_until_watching(seconds)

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
        self._watches.leave(self._feed, self._listener)
        record = self.so_far()
        protect_secrets_of(self._kube.within(Deadline(2)), record.pods)
        return record.model_copy(update={"logs": self._logs.finish(deadline)})
