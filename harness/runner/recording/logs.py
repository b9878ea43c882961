"""Follow containers' logs while they run, so that a deleted pod keeps what it said."""

import contextlib
import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from harness.diagnosis.pod_history import list_ended_runs
from harness.host.deadline import Deadline, Stopped
from harness.host.terminal import log_and_ignore
from harness.host.threads import Background, run_parallel
from harness.kube import paths
from harness.kube.connection import Connection
from harness.kube.errors import ApiError
from harness.kube.streams import Stream, read_log, stream_log
from harness.model.failures import HarnessError
from harness.model.logs import KEPT_AT_EACH_END, BoundedLog, describe_unreadable
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.record import ContainerLog
from harness.runner.checks.log_search import StreamSearch

_REREAD_TIMEOUT = 20
_COMPARED_LINES = "20"


class LogTimeouts(NamedTuple):
    # A log ends when its container does, and the pod's status says so a moment later.
    status_lag: float = 5
    # A stream that has been silent for this long is compared with the log's last lines, in case it has stalled.
    quiet: float = 30


def list_runs(pod: Json) -> dict[tuple[str, int], bool]:
    """Return whether each run that has a log has ended, by its container and its count of earlier restarts."""
    # A run can be over before any status has shown it running.
    runs = {(container, run): True for container, run, _ in list_ended_runs(pod)}
    for status in list_container_statuses(pod):
        if dig(status, "state", "running"):
            runs[status["name"], status.get("restartCount", 0)] = False
    return runs


class _Follower:
    """A follower reads the log of one run of one container."""

    def __init__(self, pod: Json, identity: ContainerLog, collector: "LogCollector") -> None:
        self.identity = identity
        self.exited = threading.Event()
        # This is the run that the kubelet now serves as the container's log.
        self.current_run = identity.run
        # A request names a pod and not its uid, so once another pod has the name, it would get that one's log.
        self.is_pod_replaced = False
        self.pod_name = get_name(pod)
        self._connection = collector.connection
        self._path = f"{paths.of_pod(pod)}/log"
        self._patterns = collector.patterns
        self._timeouts = collector.timeouts
        self._options = {"timestamps": "true"} if collector.has_times else {}
        self._log = BoundedLog()
        self._matched: set[str] = set()
        self._error = "it was not read to its end"
        self._has_stream_ended = self._has_reached_end = self._was_rotated = self._was_refused = False
        self._heard_at = time.monotonic()
        self._retry_ends_at = 0.0
        # These are when the kubelet first answered, and when a status first showed a later run.
        self._answered_at: float | None = None
        self._replaced_at: float | None = None
        self._closed = threading.Event()
        self._stream = Stream(self._connection)
        self._worker: Background[None] | None = None

    def start(self) -> None:
        self._worker = self._worker or Background(self._follow)

    def see_current_run(self, run: int) -> None:
        self.current_run = run
        if run > self.identity.run:
            self._replaced_at = self._replaced_at or time.monotonic()
            self.exited.set()

    @property
    def may_have_read_next_run(self) -> bool:
        """A request cannot name a run, and the kubelet may have started the next before the pod's status says so."""
        if self._replaced_at is None or self._answered_at is None:
            return False
        return self._replaced_at - self._answered_at < self._timeouts.status_lag

    @property
    def is_status_behind(self) -> bool:
        """The kubelet ends a log when its container exits, which may be seconds before the status says so."""
        # Until a new connection has stayed open for a while, it may be about to end too.
        is_trying_again = time.monotonic() < self._retry_ends_at
        return (self._has_stream_ended or is_trying_again) and not self.exited.is_set()

    @property
    def _query(self) -> dict[str, str]:
        is_previous = self.current_run > self.identity.run
        return {"container": self.identity.container, "previous": str(is_previous).lower(), **self._options}

    @property
    def _is_served(self) -> bool:
        # The kubelet keeps only the current run and the one before.
        return self.current_run <= self.identity.run + 1 and not self.is_pod_replaced

    @property
    def _silence(self) -> float:
        return time.monotonic() - self._heard_at

    def _follow(self) -> None:
        while not self._closed.is_set() and self._is_served:
            try:
                if self._has_stream_ended:
                    self._retry_ends_at = time.monotonic() + self._timeouts.status_lag
                self._has_stream_ended = False
                self._has_stream_ended = self._follow_once()
                # Otherwise a proxy has closed a quiet connection, and there is more to come.
                if self._has_stream_ended and self.exited.wait(self._timeouts.status_lag) and not self._has_stalled():
                    self._has_reached_end = not self._closed.is_set()
                    return
            except ApiError as problem:
                self._error = f"it could not be read: {problem.message}"
                if problem.status in (403, 404) or (problem.status == 400 and self.exited.is_set()):
                    self._was_refused = True
                    if not self._log.size:
                        self._log.append(describe_unreadable(problem.message).encode())
                    return
            self._closed.wait(0.3)

    def _follow_once(self) -> bool:
        """Follow the log on one connection, and return whether the server ended it."""
        with contextlib.closing(Stream(self._connection)) as self._stream:
            if self._closed.is_set():
                return False
            reading = Background(partial(self._read, self._stream, follow=True))
            while not reading.ends_within(self._timeouts.quiet):
                if self._closed.is_set() or self._has_stalled():
                    return False
            reading.result()
        return not self._closed.is_set()

    @property
    def size(self) -> int:
        return self._log.size

    def _has_stalled(self) -> bool:
        """Return whether the stream is silent though the log has grown. Reconnecting to find out could lose text."""
        if self._silence < self._timeouts.quiet or not self._is_served:
            return False
        with log_and_ignore(ApiError, "check a quiet log"):
            query = self._query | {"tailLines": _COMPARED_LINES}
            tail = b"".join(stream_log(Stream(self._connection), self._path, query, _REREAD_TIMEOUT))
            if not self._log.ends_like(tail):
                # Lines that are only just written may still be on their way.
                self._closed.wait(min(self._timeouts.quiet, 1))
                return self._silence >= self._timeouts.quiet
        return False

    def _read(self, stream: Stream, *, follow: bool) -> None:
        """Read the log from the top of its newest file."""
        attempt = None
        search = StreamSearch(self._patterns)
        query = self._query | {"follow": str(follow).lower()}
        for chunk in stream_log(stream, self._path, query, None if follow else _REREAD_TIMEOUT):
            self._answered_at = self._answered_at or time.monotonic()
            if follow:
                self._heard_at = time.monotonic()
            if attempt is None:
                attempt, is_kept = self._begin_attempt(chunk, is_only_reader=follow or self._closed.is_set())
            attempt.append(chunk)
            search.feed(chunk)
            self._matched |= search.matched
            # A new attempt must not replace more than it has read.
            if is_kept and attempt.size >= self._log.size:
                self._log = attempt
        self._answered_at = self._answered_at or time.monotonic()
        if not follow:
            search.finish()
            self._matched |= search.matched

    def _begin_attempt(self, first_chunk: bytes, *, is_only_reader: bool) -> tuple[BoundedLog, bool]:
        """Return the log to read into, and whether it may take the place of what has been read."""
        if not self._log.starts_like(first_chunk):
            # A stream that is alive follows a rotation by itself, and so has more than the newest file.
            if not (is_only_reader or self._has_stalled()):
                return BoundedLog(), False
            self._was_rotated = True
            self._log = self._log.make_continuation()
        return self._log.make_continuation() if self._was_rotated else BoundedLog(), True

    def read_to_end(self, deadline: Deadline) -> ContainerLog:
        """Read the log again as it is now, since a stream that is quiet or has ended may still be behind."""
        assert self._worker
        if self.exited.is_set():
            self._worker.ends_within(deadline.at_most(self._timeouts.status_lag).remaining)
        has_reached_end = self._has_reached_end
        return self._snapshot(is_whole=self._read_again(deadline) or has_reached_end)

    def _read_again(self, deadline: Deadline) -> bool:
        """Return whether the log was read to its present end."""
        if not self._is_served:
            return False
        with contextlib.closing(Stream(self._connection)) as stream:
            reading = Background(lambda: self._read(stream, follow=False))
            while not reading.ends_within(0.1):
                if not deadline.remaining:
                    return False
                deadline.pause(0)
        try:
            reading.result()
        except ApiError as problem:
            self._error = f"it could not be read: {problem.message}"
            return False
        return True

    def snapshot(self) -> ContainerLog:
        assert self._worker
        if self._worker.ends_within(0):
            self._worker.result()  # This raises if a pattern was too slow.
        return self._snapshot(is_whole=True)

    def _snapshot(self, *, is_whole: bool) -> ContainerLog:
        gap = "" if is_whole else self._error
        if self._was_rotated:
            gap = "the node rotated it while it was not being read"
        return self.identity.model_copy(update={"text": self._log.text(), "matched": (*self._matched,), "gap": gap})

    def finish(self, deadline: Deadline) -> ContainerLog:
        assert self._worker
        has_exited = self.exited.is_set()
        while has_exited and not self._worker.ends_within(deadline.at_most(self._timeouts.status_lag / 2).remaining):
            if self._silence >= self._timeouts.status_lag or not deadline.remaining:
                break
        self._closed.set()
        self._stream.close()
        self.exited.set()
        self._worker.ends_within(0.5)
        # If only the pod's status lags, a second reading could be of the container's next run.
        has_end = is_whole = self._has_reached_end or (self._has_stream_ended and not has_exited)
        if not (is_whole or self._was_refused or deadline.stop.is_set()):
            # The record is still saved if the test is being stopped, or if a pattern is too slow.
            with contextlib.suppress(Stopped), log_and_ignore(HarnessError, "read the end of a log"):
                if self._log.size > 2 * KEPT_AT_EACH_END and not self.is_pod_replaced:
                    self._skip_to_end()
                    has_end = True
                elif deadline.remaining:
                    has_end = is_whole = self._read_again(deadline)
        return self._snapshot(is_whole=is_whole or not has_exited).model_copy(update={"has_end": has_end})

    def _skip_to_end(self) -> None:
        # Buffered standard output can land after a traceback, so a few last lines would not do.
        lines = self._log.estimate_lines_in_tail()
        self._log.skip_to(read_log(self._connection, self._path, self._query, lines))


@dataclass
class LogCollector:
    connection: Connection
    # Each log is searched for these as it arrives.
    patterns: Collection[str] = ()
    timeouts: LogTimeouts = field(default_factory=LogTimeouts)
    # Each line then begins with its time.
    has_times: bool = False
    _followers: dict[tuple[str, str, int], _Follower] = field(default_factory=dict)
    _files: dict[str, int] = field(default_factory=dict)

    def see(self, pod: Json, replica: str, *, deleted: bool) -> None:
        """Start following whatever runs this state of a pod shows. Only one thread may call this."""
        counts = {status["name"]: status.get("restartCount", 0) for status in list_container_statuses(pod)}
        for (container, run), has_exited in list_runs(pod).items():
            key = pod["metadata"]["uid"], container, run
            follower = self._followers.get(key) or _Follower(
                pod, self._make_identity(pod, replica, container, run), self
            )
            follower.see_current_run(counts[container])
            if has_exited or deleted:
                follower.exited.set()
            follower.start()
            self._followers[key] = follower
        for (uid, container, run), follower in self._followers.items():
            if uid == pod["metadata"]["uid"] and counts.get(container, 0) > run:
                follower.see_current_run(counts[container])
            elif uid != pod["metadata"]["uid"] and follower.pod_name == get_name(pod) and not deleted:
                follower.is_pod_replaced = True

    def _make_identity(self, pod: Json, replica: str, container: str, run: int) -> ContainerLog:
        stem = f"{'timed/' if self.has_times else ''}{get_name(pod)}.{container}"
        count = self._files[stem] = self._files.get(stem, 0) + 1
        file = f"{stem}.log" if count == 1 else f"{stem}.{count}.log"
        return ContainerLog(pod_uid=pod["metadata"]["uid"], replica=replica, container=container, file=file, run=run)

    def measure_output(self) -> list[int]:
        """Return how many bytes each log has had."""
        return [follower.size for follower in self._followers.copy().values()]

    def has_unreported_exit(self) -> bool:
        return any(follower.is_status_behind for follower in self._followers.copy().values())

    def snapshot(self) -> tuple[ContainerLog, ...]:
        return tuple(follower.snapshot() for follower in self._followers.copy().values())

    def read_to_end(self, replicas: Collection[str], deadline: Deadline) -> tuple[ContainerLog, ...]:
        """Return every log. Those of these replicas are up to date, or say why they are not."""
        return self._mark_mistaken_runs(
            follower.read_to_end(deadline) if follower.identity.replica in replicas else follower.snapshot()
            for follower in self._followers.copy().values()
        )

    def finish(self, deadline: Deadline) -> tuple[ContainerLog, ...]:
        followers = self._followers.copy().values()
        return self._mark_mistaken_runs(run_parallel(partial(follower.finish, deadline) for follower in followers))

    def _mark_mistaken_runs(self, logs: Iterable[ContainerLog]) -> tuple[ContainerLog, ...]:
        """Give a gap to each log that may be a second copy of the next run's."""
        by_run = {(log.pod_uid, log.container, log.run): log for log in logs}
        for (uid, container, run), log in by_run.items():
            later = by_run.get((uid, container, run + 1))
            if later and later.text == log.text and self._followers[uid, container, run].may_have_read_next_run:
                gap = log.gap or "the container restarted so soon that this may be the log of its next run"
                by_run[uid, container, run] = log.model_copy(update={"gap": gap})
        return tuple(by_run.values())
