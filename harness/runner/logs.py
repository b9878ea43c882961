"""Following containers' logs while they run, so that a deleted pod keeps what it said."""

import contextlib
import threading

from harness.host.deadline import Deadline
from harness.host.threads import Background
from harness.kube.connection import Connection
from harness.kube.errors import ApiError
from harness.kube.streams import Stream, read_log
from harness.model import tfjob
from harness.model.logs import BoundedLog
from harness.model.objects import Json, container_statuses, dig, name_of
from harness.model.record import ContainerLog


class _Follower:
    """One run of one container."""

    def __init__(self, connection: Connection, pod: Json, container: str, file: str) -> None:
        self.has_exited = False
        self._connection = connection
        self._path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{name_of(pod)}/log"
        self._identity = ContainerLog(
            pod_uid=pod["metadata"]["uid"], replica=tfjob.replica_of(pod), container=container, file=file
        )
        self._log = BoundedLog()
        self._stream = Stream(connection)
        self._worker = Background(self._follow)

    def _follow(self) -> bool:
        """Returns whether the whole log was read."""
        query = {"container": self._identity.container, "follow": "true"}
        while not self._stream.closed.is_set():
            attempt = BoundedLog()
            try:
                for chunk in self._stream.chunks(self._path, query, None):
                    attempt.append(chunk)
                    # A new attempt starts from the top, and must not replace more than it has read.
                    if attempt.size >= self._log.size:
                        self._log = attempt
                return not self._stream.closed.is_set()
            except ApiError as problem:
                if problem.status in (403, 404):
                    self._log.append(f"[the log cannot be read: {problem.message}]\n".encode())
                    return True
            self._stream.closed.wait(0.3)
        return False

    def so_far(self) -> ContainerLog:
        return self._identity.model_copy(update={"text": self._log.text()})

    def finish(self, deadline: Deadline) -> ContainerLog:
        whole = self.has_exited and self._worker.ends_within(deadline.remaining)
        self._stream.close()
        self._worker.ends_within(0.5)
        if not whole and self._log.has_gap and not deadline.stop.is_set():
            with contextlib.suppress(ApiError):
                self._log.skip_to(read_log(self._connection, self._path, {"container": self._identity.container}))
        return self.so_far()


class LogCollector:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._followers: dict[tuple[str, str, int], _Follower] = {}
        self._runs: dict[str, int] = {}
        self._guard = threading.Lock()

    def see(self, pod: Json) -> None:
        for status in container_statuses(pod):
            exited = bool(dig(status, "state", "terminated"))
            if not (exited or dig(status, "state", "running")):
                continue
            run = pod["metadata"]["uid"], status["name"], status.get("restartCount", 0)
            with self._guard:
                if run not in self._followers:
                    stem = f"{name_of(pod)}.{status['name']}"
                    count = self._runs[stem] = self._runs.get(stem, 0) + 1
                    file = f"{stem}.log" if count == 1 else f"{stem}.{count}.log"
                    self._followers[run] = _Follower(self._connection, pod, status["name"], file)
                self._followers[run].has_exited |= exited

    def so_far(self) -> tuple[ContainerLog, ...]:
        return tuple(follower.so_far() for follower in self._followers.copy().values())

    def finish(self, deadline: Deadline) -> tuple[ContainerLog, ...]:
        return tuple(follower.finish(deadline) for follower in self._followers.copy().values())
