"""Follow what the nodes report about a job's files."""

import json
import threading
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Protocol

from harness.clusters.embedded.inside.save_faults import JOB_FILE, TRIGGER_FILE, Trigger
from harness.host.deadline import Deadline
from harness.model import file_kinds
from harness.model.objects import Json
from harness.model.saves import FileWrite

MOST_RECORDED_FILES = 4000


class _Machines(Protocol):
    def watch_saves(self, name: str, orders: dict[str, str], deadline: Deadline) -> Path: ...

    def forget_saves(self, name: str, deadline: Deadline) -> None: ...


class SaveLog:
    """This turns the nodes' events into file writes."""

    def __init__(self) -> None:
        self.writes: dict[str, FileWrite] = {}
        # These say what became of triggers.
        self.faults: list[Json] = []
        self.gap = ""
        # This has, for each file on the nodes, the id of each process's last write.
        self._latest: defaultdict[str, dict[object, str]] = defaultdict(dict)

    def add(self, event: Json) -> None:
        write = self.writes.get(event.get("id", ""))
        match event["event"]:
            case "open":
                self._open(event["id"], FileWrite(**event, first_path=event["path"], began_at=event["at"]))
            case "rename":
                self._rename(event)
            case "close" | "gone" if write and not (write.was_cut or write.finished_at):
                self._close(event, write)
            case "cut":
                self.faults.append(event)
                if write:
                    self._update(event["id"], was_cut=True, finished_at=None, size=event["size"] or 0)
            case "held" | "spared":
                self.faults.append(event)
            case "gap":
                self.gap = event["reason"]

    def name_replicas(self, titles: dict[str, str]) -> None:
        for name, write in self.writes.items():
            if not write.replica and write.pod_uid in titles:
                self._update(name, replica=titles[write.pod_uid])

    def _open(self, name: str, write: FileWrite) -> None:
        self.writes[name] = write
        self._latest[write.node_path][write.process] = name

    def _update(self, name: str, **fields: object) -> None:
        self.writes[name] = self.writes[name].model_copy(update=fields)

    def _close(self, event: Json, write: FileWrite) -> None:
        # A checkpoint may be removed at once, to make room for the next. Any other file is then a scratch or a mark.
        if event.get("size") or write.kind != "checkpoint" or file_kinds.is_surely_checkpoint(write.path):
            self._update(event["id"], finished_at=event.get("at", write.began_at), size=event.get("size", 0))
        else:
            del self.writes[event["id"]]
            self._latest[write.node_path].pop(write.process, None)

    def _rename(self, event: Json) -> None:
        old, is_folder = event["old_node_path"], event["size"] is None
        moved = [path for path in self._latest if path.startswith(f"{old}/")] if is_folder else [old]
        # Putting the last save aside does not change how it was written.
        if file_kinds.is_backup(event["path"]):
            return
        if not (is_folder or self._latest.get(old)) and event["at"] - event["written_at"] < file_kinds.SAVE_GAP_SECONDS:
            # Its creation was not reported, as that of mkstemp's files is not.
            fields = event | {"node_path": old, "first_path": event["old_path"]}
            self._open(event["id"], FileWrite(**fields, began_at=min(event["written_at"], event["at"])))
        for path in moved:
            rest = path.removeprefix(old)
            kind = file_kinds.classify(event["in_volume"] + rest, is_on_volume=event["place"] != "container")
            for process, name in self._latest.pop(path, {}).items():
                self._update(name, path=event["path"] + rest, node_path=event["node_path"] + rest, kind=kind)
                self._latest[event["node_path"] + rest][process] = name
                if not is_folder and not self.writes[name].was_cut:
                    self._update(name, finished_at=event["at"], size=event["size"])


class SaveRecorder:
    """Until `start` is called, this has nothing."""

    def __init__(self) -> None:
        self._machines: _Machines | None = None
        self._name = uuid.uuid4().hex
        self._file: Path | None = None
        self._offset = 0
        self._log = SaveLog()
        self._lock = threading.Lock()
        self._writes: tuple[FileWrite, ...] = ()
        # This has each replica's title, by its pod's uid.
        self.replicas: dict[str, str] = {}

    def start(self, machines: _Machines, namespace: str, job: str, helpers: list[str], deadline: Deadline) -> None:
        # A pod's name begins with as much of its job's as fits.
        prefix = job[:40]
        others = [name for name in helpers if not job.startswith(name)]
        watched = json.dumps({"namespace": namespace, "prefix": prefix, "helpers": others})
        self._file = machines.watch_saves(self._name, {JOB_FILE: watched}, deadline)
        self._machines = machines

    def set_trigger(self, trigger: Trigger | None, deadline: Deadline) -> None:
        if self._machines:
            text = json.dumps(trigger._asdict()) if trigger else ""
            self._machines.watch_saves(self._name, {TRIGGER_FILE: text}, deadline)

    def read(self) -> tuple[FileWrite, ...]:
        with self._lock:
            lines = self._read_lines()
            for line in lines:
                self._log.add(json.loads(line))
            if lines or len(self._writes) < len(self._log.writes):
                self._log.name_replicas(self.replicas)
                self._writes = tuple(each for each in self._log.writes.values() if each.replica)
            return self._writes

    def _read_lines(self) -> list[bytes]:
        if not self._file:
            return []
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                *lines, _ = file.read().split(b"\n")
        except OSError:
            # The job has written nothing yet, or the cluster has gone.
            return []
        self._offset += sum(len(line) + 1 for line in lines)
        return lines

    @property
    def gap(self) -> str:
        return self._log.gap

    def list_fault_events(self, trigger: Trigger) -> list[Json]:
        self.read()
        return [event for event in self._log.faults if event["since"] == trigger.since]

    def finish(self, deadline: Deadline) -> Json:
        """Stop watching, and return the record's fields."""
        # A node takes a moment to see that a file has been closed.
        limit = deadline.at_most(0.5)
        while limit.remaining and any(_may_close(each) for each in self.read()):
            limit.pause(0.05)
        writes, gap = self.read(), self.gap
        if (excess := len(writes) - MOST_RECORDED_FILES) > 0:
            writes = writes[: MOST_RECORDED_FILES // 2] + writes[-MOST_RECORDED_FILES // 2 :]
            gap = gap or f"{excess:,} files in the middle are left out"
        return {"file_writes": writes, "saves_gap": gap}

    def stop(self, deadline: Deadline) -> None:
        if self._machines:
            self._machines.forget_saves(self._name, deadline)


def _may_close(write: FileWrite) -> bool:
    return write.kind == "checkpoint" and not (write.finished_at or write.was_cut)
