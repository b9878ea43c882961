"""Keep, for each pod that has held a GPU, whether it used one."""

import json
import select
import threading
from collections.abc import Iterable
from pathlib import Path

from gpu_plugin.opens import DeviceWatch, OpenCount
from gpu_plugin.shares import get_gpu


class GpuUsage:
    def __init__(self, thresholds: dict[str, int | None], control_devices: list[str], checkpoint: Path) -> None:
        self._thresholds, self._control_devices, self._checkpoint = thresholds, control_devices, checkpoint
        self._watch = DeviceWatch([*thresholds, *control_devices])
        self._lock = threading.Lock()
        # This has each pod's count for each of its GPUs, by the pod's uid.
        self._counts: dict[str, dict[str, OpenCount]] = {}
        # This has the pod that was last given each id.
        self._holders: dict[str, str] = {}
        # Some opens of these pods were not seen. At first they are the pods from before the plugin restarted.
        self._unsure = set(self._read_allocations().values())

    def _read_allocations(self) -> dict[str, str]:
        """Return the uid of the pod that has each device. The kubelet tells a plugin only the devices."""
        if not self._checkpoint.exists():
            return {}
        allocations: dict[str, str] = {}
        for entry in json.loads(self._checkpoint.read_text())["Data"]["PodDeviceEntries"] or []:
            for devices in entry["DeviceIDs"].values():
                allocations |= dict.fromkeys(devices, entry["PodUID"])
        return allocations

    def hand_over(self, device_ids: Iterable[str]) -> None:
        """Count from now on for the pod whose container is about to start with these GPUs."""
        with self._lock:
            self._catch_up()
            allocations = self._read_allocations()
            for device_id in device_ids:
                pod = self._holders[device_id] = allocations[device_id]
                gpu = get_gpu(device_id)
                self._counts.setdefault(pod, {}).setdefault(gpu, OpenCount(gpu, self._control_devices))

    def follow(self) -> None:
        while True:
            select.select([self._watch], [], [])
            with self._lock:
                self._catch_up()

    def _catch_up(self) -> None:
        held = {(get_gpu(device_id), pod) for device_id, pod in self._holders.items()}
        for device in self._watch.read():
            for gpu, pod in held:
                if device:
                    self._counts[pod][gpu].add(device)
                else:
                    self._unsure.add(pod)

    def report(self) -> dict[str, int]:
        """Return how many uses each pod's opens amount to, by its uid. A pod is left out if that is not known."""
        with self._lock:
            self._catch_up()
            used = {}
            for pod, counts in self._counts.items():
                thresholds = [(self._thresholds[gpu], count.value) for gpu, count in counts.items()]
                if uses := sum(opens // threshold for threshold, opens in thresholds if threshold):
                    used[pod] = uses
                elif pod not in self._unsure and all(threshold for threshold, _ in thresholds):
                    used[pod] = 0
            return used
