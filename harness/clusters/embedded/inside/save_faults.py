"""Kill a process in the middle of a save, or hold it before one."""

import contextlib
import json
import os
import signal
from pathlib import Path
from typing import Any, NamedTuple

from harness.clusters.embedded.inside.pod_files import PodFile, list_open_files
from harness.clusters.embedded.inside.tracing import Tracer

# Each watched job has a folder here, which all nodes share. The harness writes its first two files.
WATCHED = "/run/node/watched"
JOB_FILE, TRIGGER_FILE, EVENTS_FILE = "job.json", "trigger.json", "events"


class Trigger(NamedTuple):
    # Saves count from this time, which also tells one trigger from the next.
    since: float
    # This is cut or hold.
    action: str
    # It fires in the save with this number.
    nth: int
    file: str
    # With None, it is for any pod.
    pods: list[str] | None


def read_trigger(folder: Path) -> Trigger | None:
    try:
        trigger = Trigger(**json.loads((folder / TRIGGER_FILE).read_bytes()))
    except (OSError, ValueError):
        return None
    return None if (folder / f"fired-{trigger.since}").exists() else trigger


def claim(folder: Path, trigger: Trigger) -> bool:
    """Return whether this node is the first to fire it."""
    try:
        (folder / f"fired-{trigger.since}").mkdir()
    except OSError:
        return False
    return True


def report(folder: Path, **event: Any) -> None:
    # The folder goes when its test ends.
    with contextlib.suppress(FileNotFoundError), (folder / EVENTS_FILE).open("ab") as file:
        file.write(json.dumps(event).encode() + b"\n")


class Hold:
    """A thread is held before its call is carried out, for as long as the trigger stands."""

    def __init__(self, tracer: Tracer, thread: int, folder: Path, trigger: Trigger) -> None:
        tracer.take(thread)
        self._tracer, self._thread = tracer, thread
        self._folder, self._trigger = folder, trigger

    def advance(self) -> None:
        if read_trigger(self._folder) != self._trigger:
            self._tracer.release(self._thread)


class Cut:
    """A thread goes on one call at a time until the file has data, so it does nothing that follows the write.

    One call may write a whole file. A kill can end such a call anywhere, so half of what it wrote is taken back.
    """

    def __init__(self, tracer: Tracer, thread: int, pid: int, file: PodFile, folder: Path, trigger: Trigger) -> None:
        if file.mount.place == "host":
            raise OSError("it is in a folder of yours, where no file is damaged on purpose")
        tracer.take(thread)
        self._tracer, self._thread = tracer, thread
        self.file = file
        self._pid, self._folder, self._trigger = pid, folder, trigger
        # This is what to report. It is set once the thread has made its call again, and has been let through.
        self.event: dict[str, Any] | None = None
        self._is_open = self._is_over = False

    def advance(self) -> None:
        if self._is_over or read_trigger(self._folder) != self._trigger:
            self._tracer.release(self._thread)
            return
        # Until the thread's next stop, the file may still be the last save's.
        self._is_open = self._is_open or bool(self.event and self._tracer.is_stopped(self._thread))
        if self._is_open:
            status = self.file.stat()
            # A file that was closed empty is no checkpoint. The next one is tried.
            self._is_over = not status or (status.st_dev, status.st_ino) not in list_open_files(self._pid)
            if status and status.st_size and not self._is_over:
                self.fire(status.st_size // 2)
        if self._is_over:
            self._tracer.release(self._thread)
        else:
            self._tracer.step(self._thread)

    def fire(self, size: int | None) -> None:
        self._is_over = True
        if self.event and claim(self._folder, self._trigger):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGSTOP)
                try:
                    if size is not None:
                        self.file.truncate(size)
                    report(self._folder, **self.event, since=self._trigger.since, size=size)
                finally:
                    os.kill(self._pid, signal.SIGKILL)
