"""A node's monitor enforces limits on memory and storage, since the cluster has no cgroups and no disk quotas.
It also keeps each pod's peak memory, and notes its connections.

The wrapper of runc tells it of each container's start and exit, one line each, through a named pipe.
"""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from harness.clusters.embedded.inside import containers, limits, peaks, usage
from harness.clusters.embedded.inside.api import NodeApi
from harness.clusters.embedded.inside.connections import ConnectionWatch
from harness.clusters.embedded.inside.limits import RunningContainer, StorageLimit
from harness.clusters.embedded.inside.usage import Memory, describe_bytes

REQUESTS = "/run/containerd/monitor"
_LOGS = Path("/var/log")
_POLL_SECONDS = 0.1
# After a slow measurement, the next one waits this many times as long as it took.
_PAUSE_FACTOR = 10
# Pods may not take the last of the disk.
_RESERVE = 2 << 30
# A kubelet that learnt of a container's exit before its pod's eviction would call the pod a success.
_KUBELET_SECONDS = 1
_Answer = TypeVar("_Answer")


class Monitor:
    def __init__(
        self, credentials: list[str], containerd: list[str], host_folders: list[str], used_host_path_file: str
    ) -> None:
        self._api = NodeApi(*credentials)
        self._containerd = containerd
        self._host_folders = host_folders
        self._used_host_path_file = Path(used_host_path_file)
        self._running: dict[str, RunningContainer] = {}
        self._peak_files: dict[str, peaks.PeakFile] = {}
        self._peaks: dict[str, peaks.PodPeak] = {}
        self._connections = ConnectionWatch(_LOGS)
        self._evicted_at: dict[str, float] = {}
        self._blamed_for: dict[StorageLimit, int] = {}
        self._least_free = min(_RESERVE, usage.measure_free_space() // 2)
        self._due: dict[Callable[[], None], float] = {self._check_memory: 0, self._check_storage: 0}
        # Each exit that is being held back has the pipe of its answer, and the time for that.
        self._answers: dict[str, float] = {}

    def run(self, requests: int) -> None:
        self._connections.start()
        unread = b""
        while True:
            if select.select([requests], [], [], _POLL_SECONDS if self._running or self._answers else None)[0]:
                *lines, unread = (unread + os.read(requests, 1 << 16)).split(b"\n")
                for line in lines:
                    self._take_request(*line.decode().split())
            self._connections.read()
            self._check_disk()
            for check, due in self._due.items():
                if time.monotonic() >= due:
                    began = time.process_time()
                    check()
                    self._due[check] = time.monotonic() + _PAUSE_FACTOR * (time.process_time() - began)
            self._send_answers()

    def _take_request(self, event: str, container_id: str, answer: str = "") -> None:
        if event == "start":
            self._add(container_id)
            return
        self._connections.remove(container_id)
        due = 0.0
        if ended := self._running.get(container_id):
            for limit in ended.storage_limits:
                self._check_storage_limit(limit)
            self._check_disk()
            self._running.pop(container_id, None)
        if bundle := containers.read_bundle(container_id):
            due = self._evicted_at.get(bundle.pod_uid, 0) + _KUBELET_SECONDS
        self._answers[answer] = due
        self._send_answers()

    def _send_answers(self) -> None:
        for answer in [answer for answer, due in self._answers.items() if due <= time.monotonic()]:
            del self._answers[answer]
            containers.answer_wrapper(answer)

    def _add(self, container_id: str) -> None:
        if not (bundle := containers.read_bundle(container_id)):
            return
        self._watch_peak(bundle)
        self._connections.add(bundle)
        free_space = usage.measure_free_space()
        pod = _retry(lambda: self._api.get(bundle.pod_path))
        if not pod or pod["metadata"]["uid"] != bundle.pod_uid:
            return
        added = _retry(lambda: limits.read_container(bundle, pod, self._api, self._host_folders))
        added.free_space_at_start = free_space
        self._running[container_id] = added
        # The cluster's own device plugin only leaves a socket for the kubelet.
        if set(added.host_paths) - {"/var/lib/kubelet/device-plugins"}:
            self._used_host_path_file.touch()

    def _watch_peak(self, bundle: containers.Bundle) -> None:
        name = peaks.MEMORY_FILE.format(namespace=bundle.get_annotation("sandbox-namespace"))
        file = self._peak_files.setdefault(name, peaks.PeakFile(_LOGS / name))
        self._peaks.setdefault(bundle.pod_uid, peaks.PodPeak(file, bundle.pod_uid))
        # A short program may be over before the first round.
        file.add(bundle.pod_uid, sum(usage.estimate_memory([bundle.first_pid])))

    def _sample_peak(self, pod: list[RunningContainer]) -> None:
        pids, volumes = [pid for each in pod for pid in each.pids], pod[0].memory_volumes
        estimate = _add_volumes(usage.estimate_memory(pids), volumes)
        peak = self._peaks[pod[0].bundle.pod_uid]
        peak.sample(len(pids), estimate, lambda: _add_volumes(usage.measure_memory(pids), volumes))

    def _find_processes(self) -> None:
        processes = containers.group_processes()
        for container in self._running.values():
            container.pids = container.bundle.find_pids(processes)

    def _list_pod(self, uid: str) -> list[RunningContainer]:
        return [each for each in self._running.values() if each.bundle.pod_uid == uid]

    def _check_memory(self) -> None:
        if not self._running:
            return
        self._find_processes()
        for uid in {each.bundle.pod_uid for each in self._running.values()}:
            if not (pod := [each for each in self._list_pod(uid) if each.pids]):
                continue
            self._sample_peak(pod)
            if not any(each.memory_limit or each.pod_memory_limit for each in pod):
                continue
            # Shares of a page move while processes come and go, so one measurement is not enough.
            is_over = find_over_limit(pod, usage.estimate_memory) and find_over_limit(pod, usage.measure_memory)
            if is_over and (victim := find_over_limit(pod, usage.measure_memory)):
                self._kill_for_memory(victim)

    def _kill_for_memory(self, container: RunningContainer) -> None:
        """containerd gives the reason OOMKilled to a container of which it has had this event, as from a kernel."""
        containers.send_signal(container.pids, signal.SIGSTOP)
        payload = _pack_field(1, container.bundle.id.encode())
        event = _pack_field(1, b"containerd.events.TaskOOM") + _pack_field(2, payload)
        command = [*self._containerd, "publish", "--namespace=k8s.io", "--topic=/tasks/oom"]
        subprocess.run(command, input=event, check=True)
        containers.send_signal(container.bundle.find_pids(containers.group_processes()), signal.SIGKILL)

    def _check_storage(self) -> None:
        for limit in {limit for each in self._running.values() for limit in each.storage_limits}:
            self._check_storage_limit(limit)

    def _check_storage_limit(self, limit: StorageLimit) -> None:
        if (used := usage.measure_folders(limit.folders)) <= limit.size:
            self._blamed_for.pop(limit, None)
            return
        users = [each for each in self._running.values() if limit in each.storage_limits]
        # Pods that come to a volume that is already too full are stopped only if they add to it.
        if users and used > self._blamed_for.get(limit, 0):
            sizes = f"{describe_bytes(used)}, and its size is {describe_bytes(limit.size)}"
            self._evict(self._find_writer(users, used), f"{limit.title} holds {sizes}")
            self._blamed_for[limit] = usage.measure_folders(limit.folders)

    def _check_disk(self) -> None:
        """Stop the pod that is filling the disk. Whenever half of what was left has gone, look again."""
        free = usage.measure_free_space()
        if free >= self._least_free:
            self._least_free = min(_RESERVE, max(self._least_free, free // 2))
            return
        self._least_free = free // 2
        sizes = {each.bundle.id: usage.measure_folders(each.folders) for each in self._running.values()}
        used = max(sizes.values(), default=0)
        # Those that share the folder with the most in it have much the same total.
        users = [self._running[name] for name, size in sizes.items() if size >= 0.9 * used]
        # Something else on the host may be what has taken the space.
        if users and used >= (max(each.free_space_at_start for each in users) - free) / 20 > 1 << 20:
            reason = f"the node's disk has {describe_bytes(free)} left, and this pod holds {describe_bytes(used)}"
            self._evict(self._find_writer(users, used), reason)

    def _find_writer(self, users: list[RunningContainer], used: int) -> RunningContainer:
        """Choose among the containers that share a folder. What no live process wrote is put down to one that ended."""
        self._find_processes()
        written = {each.bundle.id: usage.count_written(each.pids) for each in users}
        unexplained = used - sum(written.values())
        for each in users:
            if not each.pids:
                written[each.bundle.id] = unexplained
        return max(users, key=lambda each: written[each.bundle.id])

    def _evict(self, container: RunningContainer, reason: str) -> None:
        """Fail the pod as a kubelet does. The kubelet keeps that phase, and the condition, whatever follows."""
        uid = container.bundle.pod_uid
        message = f"The pod has filled a volume: {reason}."
        containers.signal_pod(uid, signal.SIGSTOP)
        condition = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", "message": message}
        condition["lastTransitionTime"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        status = {"phase": "Failed", "reason": "Evicted", "message": message, "conditions": [condition]}
        path = f"{container.bundle.pod_path}/status"
        _retry(lambda: self._api.patch(path, {"metadata": {"uid": uid}, "status": status}))
        containers.signal_pod(uid, signal.SIGKILL)
        self._evicted_at[uid] = time.monotonic()
        for each in self._list_pod(uid):
            del self._running[each.bundle.id]


def find_over_limit(pod: list[RunningContainer], measure: Callable[[list[int]], Memory]) -> RunningContainer | None:
    """Return the container that a kernel would kill, if one is over its limit or the pod is over its own."""
    measured = [(each, measure(each.pids)) for each in pod]
    for each, memory in measured:
        if 0 < each.memory_limit < _add_volumes(memory, each.own_memory_volumes):
            return each
    total = Memory(sum(memory.private for _, memory in measured), sum(memory.shared for _, memory in measured))
    if 0 < pod[0].pod_memory_limit < _add_volumes(total, pod[0].memory_volumes):
        return max(measured, key=lambda pair: sum(pair[1]))[0]
    return None


def _add_volumes(memory: Memory, volumes: list[str]) -> int:
    # Shared memory is often a file in one of the volumes, and must not be counted twice.
    in_volumes = sum(usage.measure_file_system(volume) for volume in volumes if os.path.ismount(volume))
    return memory.private + max(memory.shared, in_volumes)


def _pack_field(number: int, value: bytes) -> bytes:
    """Return a field of a protocol buffer, for a value of under 128 bytes."""
    return bytes([number << 3 | 2, len(value)]) + value


def _retry(call: Callable[[], _Answer]) -> _Answer:
    # A monitor that cannot reach the API server for long dies, and the cluster with it, so no limit goes unwatched.
    for _ in range(30):
        with contextlib.suppress(OSError):
            return call()
        time.sleep(1)
    return call()
