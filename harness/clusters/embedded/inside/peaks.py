"""Keep the most memory that each pod has had, in files that the kubelet serves with the node's logs."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path

# Each namespace has a file of its own for memory. GPU memory has one for the whole cluster.
MEMORY_FILE = "memory-{namespace}.peaks"
GPU_FILE = "gpu.peaks"
# This line says that the sampling broke off, so that a higher peak may have been missed.
BROKEN = "broken"
_GROWTH = 1.02
_RECHECK_SECONDS = 2
# After a slow measurement of a pod, the next one waits this many times as long as it took.
_PAUSE_FACTOR = 50


class PeakFile:
    """A line is added, with a pod's uid and a number of MiB, whenever the pod has more than ever before."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._peaks: dict[str, int] = {}

    def get(self, uid: str) -> int:
        return self._peaks.get(uid, 0) << 20

    def add(self, uid: str, size: int) -> None:
        if size > self.get(uid):
            mebibytes = -(-size >> 20)
            # On a full disk, the next sample tries again.
            with contextlib.suppress(OSError):
                with self._path.open("a") as file:
                    file.write(f"{uid} {mebibytes}\n")
                self._peaks[uid] = mebibytes


def parse(text: str) -> dict[str, int]:
    """Return each pod's peak in MiB, by its uid. A last line that is still being written is left out."""
    peaks: dict[str, int] = {}
    for line in text.split("\n")[:-1]:
        uid, _, number = line.partition(" ")
        if not number.isdecimal():
            return {}
        peaks[uid] = max(peaks.get(uid, 0), int(number))
    return peaks


class PodPeak:
    """Forked workers share pages, which only a slow measurement counts once. It is made as seldom as will do."""

    def __init__(self, file: PeakFile, uid: str) -> None:
        self._file, self._uid = file, uid
        self._last_estimate = 0
        self._due = self._due_if_grown = 0.0

    def sample(self, processes: int, estimate: int, measure: Callable[[], int]) -> None:
        if estimate <= self._file.get(self._uid):
            return
        if processes == 1:
            self._file.add(self._uid, estimate)
        elif time.monotonic() >= (self._due_if_grown if estimate > _GROWTH * self._last_estimate else self._due):
            began = time.process_time()
            self._file.add(self._uid, measure())
            self._last_estimate = estimate
            self._due_if_grown = time.monotonic() + _PAUSE_FACTOR * (time.process_time() - began)
            # A write to a shared page takes more memory, and leaves the estimate as it was.
            self._due = self._due_if_grown + _RECHECK_SECONDS
