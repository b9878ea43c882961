"""Following containers' logs while they run, so that a deleted pod keeps what it said."""

import contextlib
import threading

from harness.diagnosis.exits import ended_runs
from harness.host.deadline import Deadline
from harness.host.threads import Background
from harness.kube import paths
from harness.kube.connection import Connection
from harness.kube.errors import ApiError
from harness.kube.streams import Stream, log_chunks, read_log
from harness.model import tfjob
from harness.model.logs import BoundedLog, unreadable
from harness.model.objects import Json, container_statuses, dig, name_of
from harness.model.record import ContainerLog

# A log ends when its container does, and the pod's status says so a moment later.
_STATUS_LAG_SECONDS = 5


class _Follower:
    """One run of one container."""

    def __init__(self, connection: Connection, pod: Json, identity: ContainerLog) -> None:
        self.exited = threading.Event()
        # The run that the kubelet now serves as the container's log.
        self.current_run = identity.run
        self._connection = connection
        self._path = f"{paths.of_pod(pod)}/log"
        self._identity = identity
        self._log = BoundedLog()
        self._stream = Stream(connection)
        self._worker: Background[bool] | None = None

    def start(self) -> None:
        self._worker = self._worker or Background(self._follow)

    @property
    def _query(self) -> dict[str, str]:
        return {"container": self._identity.container, "previous": str(self.current_run > self._identity.run).lower()}

    def _follow(self) -> bool:
        """Returns whether the whole log was read."""
        # The kubelet keeps only the current run and the one before.
        while not self._stream.closed.is_set() and self.current_run <= self._identity.run + 1:
            attempt = BoundedLog()
            try:
                for chunk in log_chunks(self._stream, self._path, self._query | {"follow": "true"}, None):
                    attempt.append(chunk)
                    # A new attempt starts from the top, and must not replace more than it has read.
                    if attempt.size >= self._log.size:
                        self._log = attempt
                # Otherwise a proxy has closed a quiet connection, and there is more to come.
                if self._stream.closed.is_set() or self.exited.wait(_STATUS_LAG_SECONDS):
                    return not self._stream.closed.is_set()
            except ApiError as problem:
                if problem.status in (403, 404) or (problem.status == 400 and self.exited.is_set()):
                    if not self._log.size:
                        self._log.append(unreadable(problem.message).encode())
                    return True
            self._stream.closed.wait(0.3)
        return False

    def so_far(self) -> ContainerLog:
        return self._identity.model_copy(update={"text": self._log.text()})

    def finish(self, deadline: Deadline) -> ContainerLog:
        assert self._worker
        whole = self.exited.is_set() and self._worker.ends_within(deadline.remaining)
        self._stream.close()
        self.exited.set()
        self._worker.ends_within(0.5)
        if not whole and self._log.has_gap and not deadline.stop.is_set():
            with contextlib.suppress(ApiError):
                self._log.skip_to(read_log(self._connection, self._path, self._query))
        return self.so_far()


class LogCollector:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._followers: dict[tuple[str, str, int], _Follower] = {}
        self._files: dict[str, int] = {}

    def see(self, pod: Json, *, deleted: bool) -> None:
        """Called from one thread."""
        # A run can be over before any status has shown it running.
        runs = {(container, run): True for container, run, _ in ended_runs(pod)}
        counts = {status["name"]: status.get("restartCount", 0) for status in container_statuses(pod)}
        for status in container_statuses(pod):
            if dig(status, "state", "running"):
                runs[status["name"], counts[status["name"]]] = deleted
        for (container, run), has_exited in runs.items():
            key = pod["metadata"]["uid"], container, run
            follower = self._followers.get(key) or _Follower(self._connection, pod, self._identity(pod, container, run))
            follower.current_run = counts[container]
            if has_exited:
                follower.exited.set()
            follower.start()
            self._followers[key] = follower

    def _identity(self, pod: Json, container: str, run: int) -> ContainerLog:
        stem = f"{name_of(pod)}.{container}"
        count = self._files[stem] = self._files.get(stem, 0) + 1
        file = f"{stem}.log" if count == 1 else f"{stem}.{count}.log"
        uid, replica = pod["metadata"]["uid"], tfjob.replica_of(pod)
        return ContainerLog(pod_uid=uid, replica=replica, container=container, file=file, run=run)

    def so_far(self) -> tuple[ContainerLog, ...]:
        return tuple(follower.so_far() for follower in self._followers.copy().values())

    def finish(self, deadline: Deadline) -> tuple[ContainerLog, ...]:
        return tuple(follower.finish(deadline) for follower in self._followers.copy().values())
