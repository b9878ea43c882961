"""Sample each pod's GPU memory until the cluster ends.

This runs on the host, because NVML knows a process by the id that it has there. The arguments are the driver's folder,
the file of peaks, and a pipe that closes with the cluster.
"""

import contextlib
import ctypes
import re
import select
import sys
from collections import Counter
from pathlib import Path

from harness.clusters.embedded.gpu_query import call
from harness.clusters.embedded.inside import peaks

_POLL_SECONDS = 0.2
_MOST_PROCESSES = 1024
_NOT_AVAILABLE = 2**64 - 1
# The kubelet mounts this file in every container.
_POD_FOLDER = re.compile(rb"/pods/([0-9a-f-]{36})/(?:etc-hosts|containers/)")


class _ProcessInfo(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_uint),
        ("used_memory", ctypes.c_ulonglong),
        ("gpu_instance", ctypes.c_uint),
        ("compute_instance", ctypes.c_uint),
    )


def _list_gpus(nvml: ctypes.CDLL, minors: set[int]) -> list[ctypes.c_void_p]:
    count, minor = ctypes.c_uint(), ctypes.c_uint()
    call(nvml, "nvmlInit_v2")
    call(nvml, "nvmlDeviceGetCount_v2", ctypes.byref(count))
    found = []
    for index in range(count.value):
        gpu = ctypes.c_void_p()
        # Other people's GPUs are counted, and cannot be opened.
        if not nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(gpu)):
            call(nvml, "nvmlDeviceGetMinorNumber", gpu, ctypes.byref(minor))
            if minor.value in minors:
                found.append(gpu)
    return found


def _measure_pods(nvml: ctypes.CDLL, gpus: list[ctypes.c_void_p]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for gpu in gpus:
        count, processes = ctypes.c_uint(_MOST_PROCESSES), (_ProcessInfo * _MOST_PROCESSES)()
        call(nvml, "nvmlDeviceGetComputeRunningProcesses_v3", gpu, ctypes.byref(count), processes)
        for process in processes[: count.value]:
            with contextlib.suppress(OSError):
                found = _POD_FOLDER.search(Path(f"/proc/{process.pid}/mountinfo").read_bytes())
                if found and process.used_memory != _NOT_AVAILABLE:
                    sizes[found[1].decode()] += process.used_memory
    return sizes


def main(folder: str, path: str, cluster_end: str, *devices: str) -> None:
    file = peaks.PeakFile(Path(path))
    try:
        nvml = ctypes.CDLL(f"{folder}/libnvidia-ml.so.1")
        gpus = _list_gpus(nvml, {int(device.removeprefix("nvidia")) for device in devices})
        poll = select.poll()
        poll.register(int(cluster_end), select.POLLIN)
        while not poll.poll(1000 * _POLL_SECONDS):
            for uid, size in _measure_pods(nvml, gpus).items():
                file.add(uid, size)
    except BaseException:
        with Path(path).open("a") as opened:
            opened.write(f"{peaks.BROKEN}\n")
        raise


if __name__ == "__main__":
    main(*sys.argv[1:])
