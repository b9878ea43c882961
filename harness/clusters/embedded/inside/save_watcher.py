"""A node's watcher reports the files that watched jobs create and rename, and injects faults into their saves.

The wrapper of runc asks it to edit each container's configuration. runc then hands it the container's listener.
"""

import contextlib
import json
import os
import resource
import select
import socket
import stat
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.clusters.embedded.inside import containers, pod_files, save_faults, seccomp
from harness.clusters.embedded.inside.pod_files import Mount, PodFile, Writer
from harness.clusters.embedded.inside.save_faults import Cut, Hold, Trigger, report
from harness.clusters.embedded.inside.tracing import Tracer
from harness.model import file_kinds

REQUESTS = "/run/containerd/saves"
_SOCKET = "/run/containerd/saves.sock"
_POLL_SECONDS, _SLOW_POLL_SECONDS, _STEP_SECONDS = 0.1, 3, 0.001
# A file's time comes from a coarser clock.
_CLOCK_SECONDS = 0.02
# Each node reports at most so many of a job's checkpoint files and renames, and of its other files.
MOST_CHECKPOINT_FILES, _MOST_OTHER_FILES = 20_000, 200


@dataclass
class _SeenSave:
    last_at: float
    paths: list[str] = field(default_factory=list)


@dataclass
class _Container:
    id: str
    folder: Path
    # These are read at its first call.
    pod_uid: str = ""
    pod_name: str = ""
    mounts: list[Mount] = field(default_factory=list)
    writers: dict[int, Writer] = field(default_factory=dict)
    other_files: set[str] = field(default_factory=set)
    # A signal has taken these threads' calls back, so they come again.
    repeated: dict[int, str] = field(default_factory=dict)
    splitter: file_kinds.SaveSplitter = field(default_factory=file_kinds.SaveSplitter)
    saves: deque[_SeenSave] = field(default_factory=lambda: deque(maxlen=1001))

    def get_writer(self, thread: int) -> Writer:
        if thread not in self.writers:
            writer = pod_files.read_writer(thread)
            # The time of its start is worked out anew, and must be the same for all of a process's threads.
            self.writers[thread] = self.writers.setdefault(writer.node_pid, writer)
        return self.writers[thread]

    def add_to_save(self, writer: Writer, path: str, now: float) -> None:
        if self.splitter.add(writer, path, now):
            self.saves.append(_SeenSave(now))
        self.saves[-1].last_at = now
        self.saves[-1].paths.append(path)

    def is_due(self, trigger: Trigger, path: str) -> bool:
        """Return whether the trigger fires at this file, which is the last that was added."""
        if trigger.pods is not None and self.pod_name not in trigger.pods:
            return False
        if trigger.action == "cut" and not file_kinds.matches(path, trigger.file):
            return False
        earlier = [save for save in list(self.saves)[:-1] if save.last_at >= trigger.since]
        count = sum(any(file_kinds.matches(each, trigger.file) for each in save.paths) for save in earlier)
        return count + 1 >= trigger.nth


@dataclass(eq=False)
class _OpenFile:
    id: str
    file: PodFile
    container: _Container
    pid: int
    began_at: float
    # It is next looked at then. A call that was only just let through may not have opened its file yet.
    due: float


def watch(requests: int) -> None:
    _Watcher().run(requests)


class _Watcher:
    def __init__(self) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._server = socket.create_server(_SOCKET, family=socket.AF_UNIX)
        self._poll = select.epoll()
        self._containers: dict[int, _Container] = {}
        self._open: list[_OpenFile] = []
        self._faults: dict[int, Cut | Hold] = {}
        self._counts: Counter[tuple[Path, bool]] = Counter()
        self._can_watch = False
        self._tracer = Tracer()

    def run(self, requests: int) -> None:
        for descriptor in (requests, self._server.fileno(), self._tracer.news):
            self._poll.register(descriptor, select.EPOLLIN)
        due = 0.0
        while True:
            is_stepping = any(isinstance(fault, Cut) for fault in self._faults.values())
            patience = _POLL_SECONDS if self._open or self._faults else None
            for descriptor, events in self._poll.poll(_STEP_SECONDS if is_stepping else patience):
                if descriptor == requests:
                    # Each line is written whole, and the pipe holds no more than this.
                    for line in os.read(requests, 1 << 16).decode().splitlines():
                        self._prepare(*line.split())
                elif descriptor == self._tracer.news:
                    self._tracer.follow()
                elif descriptor == self._server.fileno():
                    self._accept()
                elif events & select.EPOLLIN:
                    self._serve(descriptor)
                else:
                    del self._containers[descriptor]
                    self._poll.unregister(descriptor)
                    os.close(descriptor)
            for fault in self._faults.values():
                with contextlib.suppress(OSError):
                    fault.advance()
            self._faults = {thread: fault for thread, fault in self._faults.items() if self._tracer.is_taken(thread)}
            if time.monotonic() >= due:
                self._find_closed()
                due = time.monotonic() + _POLL_SECONDS

    def _prepare(self, container_id: str, answer: str) -> None:
        path = containers.BUNDLES / container_id / "config.json"
        with contextlib.suppress(FileNotFoundError):
            config = json.loads(path.read_bytes())
            if folder := _find_job(config["annotations"]):
                self._can_watch = self._can_watch or seccomp.is_available()
                if self._can_watch:
                    seccomp.add_rules(config, _SOCKET, str(folder))
                    path.write_text(json.dumps(config))
                else:
                    report(folder, event="gap", reason="this host allows no seccomp listener, or no ptrace")
        containers.answer_wrapper(answer)

    def _accept(self) -> None:
        with self._server.accept()[0] as connection:
            data, listeners, _, _ = socket.recv_fds(connection, 1 << 20, 1)
            with connection.makefile("rb") as rest:
                data += rest.read()
        for listener in listeners:
            message = json.loads(data)
            seccomp.hasten(listener)
            self._containers[listener] = _Container(message["state"]["id"], Path(message["metadata"]))
            self._poll.register(listener, select.EPOLLIN)

    def _serve(self, listener: int) -> None:
        if not (call := seccomp.receive(listener, self._tracer.attach)):
            return
        container, now = self._containers[listener], time.time()
        try:
            files = self._find_files(container, call)
            writer = container.get_writer(call.thread) if files else None
        except OSError:
            # The call fails in the same way, or its process has gone.
            writer = None
        if not writer:
            seccomp.let_through(listener, call)
            return
        file = files[-1]
        kind = file_kinds.classify(file.in_volume, is_on_volume=file.mount.place != "container")
        before = files[0].stat()
        is_folder = bool(before and stat.S_ISDIR(before.st_mode))
        is_rename = len(files) == 2
        event = {
            "id": f"{container.id[:12]}-{call.id:x}", "at": now, "path": file.path, "node_path": file.node_path,
            "in_volume": file.in_volume, "place": file.mount.place, "kind": kind, "pod_uid": container.pod_uid,
            **writer._asdict(),
        }  # fmt: skip
        # The file is about to be moved or emptied.
        earlier = [each for each in self._open if each.file.node_path == files[0].node_path]
        self._close([each for each in earlier if each.pid == writer.node_pid])
        replaces = is_rename or not before or bool(call.flags & os.O_TRUNC)
        if is_rename and before:
            event |= {"event": "rename", "old_path": files[0].path, "old_node_path": files[0].node_path}
            event |= {"size": None if is_folder else before.st_size, "written_at": before.st_mtime}
        elif not is_rename and (not before or (stat.S_ISREG(before.st_mode) and not call.flags & os.O_EXCL)):
            event |= {"event": "open", "replaces": replaces}
        else:
            seccomp.let_through(listener, call)
            return

        is_saving = kind == "checkpoint" and replaces and not is_folder and not file_kinds.is_backup(file.path)
        if is_saving and self._inject(container, call, writer, file, event):
            return
        if not seccomp.let_through(listener, call):
            container.repeated[call.thread] = file.path
            return
        if self._has_room(container, file, is_checkpoint=kind == "checkpoint" or is_folder):
            report(container.folder, **event)
            if not is_rename:
                opened = _OpenFile(str(event["id"]), file, container, writer.node_pid, now, now + _POLL_SECONDS)
                self._open.append(opened)

    def _find_files(self, container: _Container, call: seccomp.Call) -> list[PodFile]:
        if not container.mounts:
            if not (bundle := containers.read_bundle(container.id)):
                return []
            container.pod_uid, container.pod_name = bundle.pod_uid, bundle.get_annotation("sandbox-name")
            container.mounts = pod_files.read_mounts(call.thread, container.id)
        files = [PodFile(call.thread, folder, path, container.mounts) for folder, path in call.paths]
        # A rename from one mount to another fails, and the program copies the file instead.
        if not (files and files[0].mount.place and files[0].mount == files[-1].mount):
            return []
        is_scratch = files[0].mount.place == "container"
        return [] if is_scratch and file_kinds.classify(files[-1].path, is_on_volume=False) != "checkpoint" else files

    def _inject(
        self, container: _Container, call: seccomp.Call, writer: Writer, file: PodFile, event: dict[str, Any]
    ) -> bool:
        """Return whether a fault has taken the call."""
        cut_event = {"event": "cut", "id": event["id"], "at": event["at"], "path": file.path}
        cut_event |= {"pod_uid": container.pod_uid, "pid": writer.pid}
        if fault := self._faults.get(call.thread):
            if isinstance(fault, Cut) and fault.file.node_path == file.node_path:
                fault.event = cut_event
            return False
        if container.repeated.pop(call.thread, None) != file.path:
            container.add_to_save(writer, file.path, event["at"])
        trigger = save_faults.read_trigger(container.folder)
        if not (trigger and container.is_due(trigger, file.path)):
            return False
        try:
            if trigger.action == "hold":
                self._faults[call.thread] = Hold(self._tracer, call.thread, container.folder, trigger)
                report(container.folder, event="held", since=trigger.since, at=event["at"])
                return True
            cut = Cut(self._tracer, call.thread, writer.node_pid, file, container.folder, trigger)
            self._faults[call.thread] = cut
        except OSError as problem:
            reason = f"the writer of {file.path} was left alone: {problem}"
            if self._has_room(container, file, is_checkpoint=False):
                report(container.folder, event="spared", since=trigger.since, reason=reason)
            return False
        if event["event"] == "rename":
            # The file was not seen to be opened, so the kill comes just before it gets its name.
            cut.event = cut_event | {"path": event["old_path"]}
            cut.fire(None)
        return True

    def _has_room(self, container: _Container, file: PodFile, *, is_checkpoint: bool) -> bool:
        if not is_checkpoint:
            if file.node_path in container.other_files or self._counts[container.folder, False] >= _MOST_OTHER_FILES:
                return False
            container.other_files.add(file.node_path)
        self._counts[container.folder, is_checkpoint] += 1
        count = self._counts[container.folder, is_checkpoint]
        if count == MOST_CHECKPOINT_FILES + 1:
            report(container.folder, event="gap", reason=f"a node reports only {MOST_CHECKPOINT_FILES:,} files")
        return count <= MOST_CHECKPOINT_FILES

    def _find_closed(self) -> None:
        now = time.time()
        due = [each for each in self._open if now >= each.due]
        in_use = {pid: pod_files.list_open_files(pid) for pid in {each.pid for each in due}}
        closed = []
        for each in due:
            status = each.file.stat()
            if not (status and (status.st_dev, status.st_ino) in in_use[each.pid]):
                if _was_written(each, status) or now > each.began_at + 1:
                    closed.append(each)
            elif each.container.saves and each.file.path in each.container.saves[-1].paths:
                each.container.splitter.extend(now)
            else:
                # A log stays open for as long as the job runs.
                each.due = now + min(now - each.began_at, _SLOW_POLL_SECONDS)
        self._close(closed)

    def _close(self, closed: list[_OpenFile]) -> None:
        for each in closed:
            self._open.remove(each)
            if (status := each.file.stat()) and _was_written(each, status):
                at = max(status.st_mtime, each.began_at)
                report(each.container.folder, event="close", id=each.id, at=at, size=status.st_size)
            else:
                report(each.container.folder, event="gone", id=each.id)


def _was_written(opened: _OpenFile, status: os.stat_result | None) -> bool:
    return bool(status and status.st_ctime >= opened.began_at - _CLOCK_SECONDS)


def _find_job(annotations: dict[str, str]) -> Path | None:
    """Return the folder of the watched job that has this container, if there is one."""
    kind, namespace, pod = (
        annotations.get(f"io.kubernetes.cri.{name}", "")
        for name in ("container-type", "sandbox-namespace", "sandbox-name")
    )
    for file in Path(save_faults.WATCHED).glob(f"*/{save_faults.JOB_FILE}"):
        with contextlib.suppress(FileNotFoundError, ValueError):
            job = json.loads(file.read_bytes())
            is_replica = pod.startswith(job["prefix"]) and not pod.startswith(tuple(job["helpers"]))
            if kind == "container" and namespace == job["namespace"] and is_replica:
                return file.parent
    return None
