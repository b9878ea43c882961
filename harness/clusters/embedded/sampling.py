"""Sample the processes of an embedded cluster's pods, and take their Python stacks with py-spy."""

import contextlib
import json
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Self

import psutil

from harness.clusters import registry
from harness.clusters.embedded import nodes
from harness.host import commands
from harness.host.deadline import Deadline
from harness.host.processes import Process
from harness.host.terminal import log_and_ignore
from harness.host.threads import map_in_parallel
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig
from harness.model.stacks import ProcessSample, StackFrame

# A process that is not paused may change its stack under the reader.
_TRIES = 3
_AT_A_TIME = 4


class PodSampler:
    def __init__(self, init: Process, node_count: int) -> None:
        self._init = init
        self._nodes = nodes.list_nodes(node_count)

    @classmethod
    def find(cls, server: str) -> Self | None:
        """Return a sampler if this API server is that of one of this user's embedded clusters."""
        for entry in registry.list_entries():
            if entry.server == server and entry.init and entry.init.is_running():
                return cls(entry.init, entry.handle.embedded.nodes)
        return None

    def sample(self, pods: Sequence[Json], deadline: Deadline) -> list[ProcessSample]:
        """Return the pods' processes, without stacks. A node that is down has none."""
        inside = nodes.Inside(self._init.pid, deadline)
        found = []
        for node in self._nodes:
            if uids := [pod["metadata"]["uid"] for pod in pods if dig(pod, "spec", "nodeName") == node.name]:
                with log_and_ignore(HarnessError, f"sample the processes on {node.name}"):
                    for uid, processes in inside.send(node, describe=uids).get("processes", {}).items():
                        found += [ProcessSample(pod_uid=uid, **fields) for fields in processes]
        return found

    def add_stacks(self, processes: Sequence[ProcessSample], deadline: Deadline) -> list[ProcessSample]:
        host_pids = self._map_to_host()

        def add(process: ProcessSample) -> ProcessSample:
            pid = host_pids.get((process.namespace, process.own_pid))
            return add_stack(process, pid, deadline) if pid and process.is_python else process

        return map_in_parallel(add, processes, _AT_A_TIME)

    def _map_to_host(self) -> dict[tuple[str, int], int]:
        """Return the host's id of each of the cluster's processes, by its namespace and its id there."""
        found = {}
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self._init.pid).children(recursive=True):
                with contextlib.suppress(OSError):
                    status = Path(f"/proc/{child.pid}/status").read_bytes()
                    own_pid = int(status.rpartition(b"\nNSpid:")[2].partition(b"\n")[0].split()[-1])
                    found[str(Path(f"/proc/{child.pid}/ns/pid").readlink()), own_pid] = child.pid
        return found


def add_stack(process: ProcessSample, host_pid: int, deadline: Deadline) -> ProcessSample:
    """Return the process with its stacks, or with the reason why it has none. No local variable is read."""
    program = next(file.locate() for file in metadata.files("py-spy") or () if file.name == "py-spy")
    command = [str(program), "dump", "--json", "--nonblocking", "--full-filenames", "--pid", str(host_pid)]
    reason = "py-spy found no Python code running"
    for _ in range(_TRIES):
        try:
            threads = json.loads(commands.run(command, deadline, doing="read the stack", cause="undetermined"))
        except HarnessError as problem:
            said = [line for line in problem.failure.evidence[1:] if line.startswith(("Error", "Permission"))]
            if not deadline.remaining:
                return process.model_copy(update={"stack_error": "py-spy did not answer in time"})
            reason = f"py-spy: {said[0] if said else problem.failure.summary}"
            if "Permission" in reason or "not permitted" in reason:
                reason = "this host does not allow ptrace, which py-spy needs"
            continue
        # py-spy lists the newest thread first, and the main one is the oldest.
        stacks = [tuple(map(_parse_frame, thread["frames"])) for thread in reversed(threads)]
        if stacks and stacks[0]:
            return process.model_copy(update={"stack": stacks[0], "other_stacks": tuple(stacks[1:])})
    return process.model_copy(update={"stack_error": reason})


def _parse_frame(frame: Json) -> StackFrame:
    return StackFrame(file=frame["filename"], line=frame["line"], function=frame["name"])
