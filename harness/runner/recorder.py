"""Recording a test's namespace while the test runs."""

import threading

from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.secrets import protect_secrets_of
from harness.kube.streams import Watch
from harness.model import tfjob
from harness.model.objects import Json, dig, name_of
from harness.model.record import Record
from harness.runner.logs import LogCollector


class Recorder:
    def __init__(self, kube: Kube, namespace: str, job_name: str, nodes: list[Json], *, shared: bool) -> None:
        self._shared = shared
        self._kube = kube
        self._job_name = job_name
        self._nodes = tuple(nodes)
        self._job: Json | None = None
        self._job_deleted = False
        self._pods: dict[str, Json] = {}
        self._events: dict[str, Json] = {}
        self._logs = LogCollector(kube.connection)
        self._changed = threading.Event()
        self._watches = [
            Watch(kube.connection, tfjob.jobs_path(namespace), self._see_job),
            Watch(kube.connection, f"/api/v1/namespaces/{namespace}/pods", self._see_pod),
            Watch(kube.connection, f"/api/v1/namespaces/{namespace}/events", self._see_event),
        ]

    def _see_job(self, job: Json, deleted: bool) -> None:
        if name_of(job) == self._job_name:
            self._job, self._job_deleted = job, deleted
            self._changed.set()

    def _see_pod(self, pod: Json, _deleted: bool) -> None:
        if self._is_ours(name_of(pod)):
            self._pods[pod["metadata"]["uid"]] = pod
            self._logs.see(pod)
            self._changed.set()

    def _see_event(self, event: Json, _deleted: bool) -> None:
        if self._is_ours(dig(event, "involvedObject", "name", default="")):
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
        return Record(
            job=self._job,
            job_deleted=self._job_deleted,
            pods=tuple(self._pods.copy().values()),
            events=tuple(self._events.copy().values()),
            nodes=self._nodes,
        )

    def finish(self, deadline: Deadline) -> Record:
        for watch in self._watches:
            watch.close()
        record = self.so_far()
        protect_secrets_of(self._kube.within(Deadline(2)), record.pods)
        return record.model_copy(update={"logs": self._logs.finish(deadline)})
