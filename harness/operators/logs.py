"""Save the whole log of each of the operator's pods, and find panics in it."""

import math
import re
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.diagnosis.operator import find_panic, is_first_panic_in_main
from harness.host.deadline import Deadline
from harness.host.threads import Background
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.streams import Stream, protect_secrets_of, stream_log
from harness.model.failures import Failure
from harness.model.logs import BoundedLog, describe_unreadable
from harness.model.objects import Json, get_name
from harness.model.record import ContainerLog
from harness.operators.inspection import list_runs, make_operator_log

# A log that is longer than twice this loses its middle. All of it is still searched for panics.
_KEPT_AT_EACH_END = 32 << 20
_OVERLAP_BYTES = 4096
_READ_TIMEOUT = 20
# The log of a pod that has gone ends well within this.
_END_TIMEOUT = 5


class _Reader:
    """This reads one run of one container on a thread of its own."""

    def __init__(self, kube: Kube, pod: Json, file: str, query: dict[str, str], known_panics: Sequence[str]) -> None:
        self.known_panics = known_panics
        self.is_previous = "previous" in query
        self.file = file
        self.log = BoundedLog(_KEPT_AT_EACH_END)
        self.panic: Failure | None = None
        self.error: str | None = None
        self.has_answer = threading.Event()
        self._stream = Stream(kube.connection)
        self._worker = Background(lambda: self._read(pod, query))

    def _read(self, pod: Json, query: dict[str, str]) -> None:
        window = b""
        timeout = None if "follow" in query else _READ_TIMEOUT
        try:
            for chunk in stream_log(self._stream, f"{paths.of_pod(pod)}/log", query, timeout):
                self.has_answer.set()
                self.log.append(chunk)
                # The overlap starts with a character that no pattern does, so a cut is not taken for a new line.
                if len(window) > _OVERLAP_BYTES:
                    window = b"~" + window[-_OVERLAP_BYTES:]
                window += chunk
                self.panic = self.panic or find_panic(get_name(pod), window.decode(errors="replace"))
        except ApiError as problem:
            if not self._stream.closed.is_set():
                self.error = problem.message
                self.log.append(describe_unreadable(problem.message).encode())
        finally:
            self.has_answer.set()

    def finish(self, seconds: float) -> bool:
        """Return whether the log ended in that time."""
        has_ended = self._worker.ends_within(seconds)
        self._stream.close()
        self._worker.ends_within(1)
        return has_ended


@dataclass(frozen=True)
class FollowedPod:
    name: str
    readers: list[_Reader]
    save_file: Callable[[str, str], None]
    folder: str
    # `save` lists here the panics that the pod had only as it exited, after a test had stopped it.
    exit_panics: list[str] = field(default_factory=list)

    def save(self, *, is_running: bool) -> Failure | None:
        """Save the logs in the folder, and return the first panic in them."""
        deadline = Deadline(0 if is_running else _END_TIMEOUT)
        for reader in self.readers:
            reader.finish(deadline.remaining)
            text = reader.log.text()
            self.save_file(f"{self.folder}/{reader.file}", text)
            # The saved text has whole lines and the stack, where a chunk may not.
            is_known = bool(reader.known_panics) and not reader.log.has_gap
            unknown = _drop_lines(text, reader.known_panics) if reader.panic else text
            reader.panic = reader.panic and (find_panic(self.name, unknown) or (None if is_known else reader.panic))
            # An operator that was up leaves `main` only when it is stopped, so such a panic harmed no job.
            is_whole_last_run = not (is_running or reader.is_previous or reader.log.has_gap)
            if reader.panic and is_whole_last_run and is_first_panic_in_main(unknown):
                self.exit_panics.append(reader.panic.summary)
                reader.panic = None
        return next((reader.panic for reader in self.readers if reader.panic), None)


def _drop_lines(text: str, patterns: Sequence[str]) -> str:
    return "".join(line for line in text.splitlines(keepends=True) if not any(re.search(p, line) for p in patterns))


def save_followed(pods: Mapping[str, FollowedPod], running: Container[str] = ()) -> tuple[Failure | None, list[str]]:
    """Save the logs of these pods, given by uid. Return the first panic, and those that the pods had on exit."""
    panics = [pod.save(is_running=uid in running) for uid, pod in pods.items()]
    return next(filter(None, panics), None), [summary for pod in pods.values() for summary in pod.exit_panics]


@dataclass(frozen=True)
class OperatorLogs:
    # An operator that was there already may have run for months, so only its lines from this time on are read.
    since: float
    save_file: Callable[[str, str], None]
    # These say which logs could not be searched for panics.
    unread: list[str] = field(default_factory=list)
    folder: str = "operator"
    known_panics: Sequence[str] = ()

    def follow(self, kube: Kube, pod: Json) -> FollowedPod:
        """Start reading a pod that is about to be stopped."""
        followed = self._start(kube, pod, {"follow": "true"})
        for reader in followed.readers:
            reader.has_answer.wait(1)
        return followed

    def save_now(self, kube: Kube, pod: Json) -> Failure | None:
        """Save a pod's logs as they are, and return the first panic in them."""
        read = self._start(kube, pod, {})
        for reader in read.readers:
            if not reader.finish(max(kube.deadline.remaining, 1)) or reader.error:
                self.unread.append(f"a panic in {reader.file} could be missed: {reader.error or 'time ran out'}")
        return read.save(is_running=True)

    def read(self, kube: Kube, pod: Json) -> Iterator[ContainerLog]:
        """Yield a pod's logs as they are, without saving them."""
        for reader in self._start(kube, pod, {}).readers:
            has_ended = reader.finish(max(kube.deadline.remaining, 1))
            gap = "" if has_ended else "time ran out"
            if reader.log.has_gap:
                gap = "it is too long"
            yield make_operator_log(pod, reader.file, reader.log.text(), reader.error or gap)

    def _start(self, kube: Kube, pod: Json, options: dict[str, str]) -> FollowedPod:
        protect_secrets_of(kube, [pod])
        # A duration, unlike a time, means the same on a node whose clock differs from ours.
        since = {"sinceSeconds": str(math.ceil(max(time.time() - self.since, 0)) + 1)}
        readers = []
        for container, is_previous, file in list_runs(pod):
            query = {"container": container, **since} | ({"previous": "true"} if is_previous else options)
            readers.append(_Reader(kube, pod, file, query, self.known_panics))
        return FollowedPod(get_name(pod), readers, self.save_file, self.folder)
