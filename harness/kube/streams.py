"""Answers that go on: watches and logs."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping

import urllib3

from harness.host.threads import Background
from harness.kube.connection import Connection
from harness.kube.errors import ApiError
from harness.model.logs import BoundedLog
from harness.model.objects import Json

_WATCH_SECONDS = 60


class Stream:
    """Reads long answers, one at a time, and can be closed from another thread."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._response: urllib3.BaseHTTPResponse | None = None
        self._guard = threading.Lock()
        self.closed = threading.Event()

    def chunks(self, path: str, query: Mapping[str, str], timeout: float | None) -> Iterator[bytes]:
        response = self._connection.open("GET", path, query=query, timeout=timeout)
        with self._guard:
            self._response = response
        try:
            while not self.closed.is_set() and (chunk := response.read1(1 << 18)):
                yield chunk
        except (urllib3.exceptions.HTTPError, OSError) as problem:
            raise ApiError(f"GET {path}", 0, f"the answer was cut short: {problem}") from problem
        finally:
            with self._guard:
                self._response = None
                response.close()
                response.release_conn()

    def close(self) -> None:
        with self._guard, contextlib.suppress(OSError, ValueError, RuntimeError):
            self.closed.set()
            if self._response:
                self._response.shutdown()


def read_log(connection: Connection, path: str, query: Mapping[str, str]) -> bytes:
    """The end of a container's log, as it is now."""
    log = BoundedLog()
    for chunk in Stream(connection).chunks(path, {"tailLines": "5000", **query}, 10):
        log.append(chunk)
    return log.text().encode()


class Watch:
    """Reports every change to a collection, as `(object, deleted)`, until it is closed.

    It lists, then watches from that version. However a watch ends, it lists again and reports what it missed.
    """

    def __init__(self, connection: Connection, path: str, report: Callable[[Json, bool], None]) -> None:
        self._path = path
        self._report = report
        self._stream = Stream(connection)
        self._present: dict[str, Json] = {}
        # Set once the first listing has succeeded or failed.
        self.tried = threading.Event()
        # Why it cannot see the collection just now.
        self.trouble: ApiError | None = None
        self._worker = Background(self._run)

    def close(self) -> None:
        self._stream.close()

    def check(self) -> None:
        """Raise whatever has ended it unasked."""
        if self._worker.ends_within(0):
            self._worker.result()

    def _run(self) -> None:
        while not self._stream.closed.is_set():
            try:
                version = self._list()
                self.trouble = None
                self.tried.set()
                self._follow(version)
            except ApiError as problem:
                self.trouble = problem
            except (ValueError, KeyError) as problem:
                self.trouble = ApiError(f"GET {self._path}", 0, f"the answer makes no sense: {problem!r}")
            self.tried.set()
            self._stream.closed.wait(0.5 if self.trouble else 0.05)

    def _list(self) -> str:
        listing = json.loads(b"".join(self._stream.chunks(self._path, {}, 20)))
        current = {obj["metadata"]["uid"]: obj for obj in listing["items"]}
        for uid in self._present.keys() - current.keys():
            self._see(self._present[uid], deleted=True)
        for obj in current.values():
            self._see(obj, deleted=False)
        return str(listing["metadata"]["resourceVersion"])

    def _follow(self, version: str) -> None:
        query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
        pending = b""
        for chunk in self._stream.chunks(self._path, query, _WATCH_SECONDS + 10):
            *lines, pending = (pending + chunk).split(b"\n")
            for event in map(json.loads, lines):
                if event["type"] == "ERROR":  # 410 Gone, as a rule
                    return
                self._see(event["object"], deleted=event["type"] == "DELETED")

    def _see(self, obj: Json, *, deleted: bool) -> None:
        if deleted:
            self._present.pop(obj["metadata"]["uid"], None)
        else:
            self._present[obj["metadata"]["uid"]] = obj
        self._report(obj, deleted)
