"""Decide from two samples of a job's processes whether anything in it can still move.

Doubt counts as progress, so a slow machine only delays the verdict.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from harness.diagnosis.ranks import ProcessTree
from harness.model.objects import dig
from harness.model.record import Record
from harness.model.stacks import ProcessSample, ThreadSample

# Any timer that is shorter than this is waited for, whatever the test's limit.
_SHORT_TIMER_SECONDS = 300
# Idle threads poll. One that takes more CPU than this for each time that it wakes is working.
_CPU_PER_WAKE = 0.005
_CPU_NOISE = 0.05
_BUSY_SHARE = 0.2
_FEW_WAKES = 10
# These poll while they wait for other ranks or for workers, so their waking shows nothing.
_POLLING = re.compile(
    r"/torch/distributed/(c10d_logger|distributed_c10d|rendezvous)\.py|/torch/utils/data/dataloader\.py"
)
_STANDARD_LIBRARY = re.compile(r"/lib/python[\d.]+/(?!(site|dist)-packages/)")


class Motion(Enum):
    WORKING = auto()
    # Nothing has moved, but a timer has yet to fire.
    PENDING = auto()
    STALLED = auto()


class JobSample(NamedTuple):
    at: float
    processes: Sequence[ProcessSample]


class TimeLimit(NamedTuple):
    seconds: float
    remaining: float

    def is_outlasted_by(self, thread: ThreadSample) -> bool:
        horizon = max(self.remaining if thread.is_timer_exact else self.seconds, _SHORT_TIMER_SECONDS)
        return thread.timer is None or thread.timer > horizon


def is_computing(before: JobSample, after: JobSample) -> bool:
    """Say whether a process has come or gone, or a thread has used a CPU or is waiting for one or for a disk."""
    earlier = {process.key: process for process in before.processes}
    if earlier.keys() != {process.key for process in after.processes}:
        return True
    return any(
        _is_busy(earlier[process.key].threads.get(tid, ThreadSample()), thread, after.at - before.at)
        for process in after.processes
        for tid, thread in process.threads.items()
    )


def _is_busy(before: ThreadSample, after: ThreadSample, seconds: float) -> bool:
    used, wakes = after.cpu_seconds - before.cpu_seconds, after.wakes - before.wakes
    is_starved = before.state == after.state == "R" and wakes < _FEW_WAKES
    return after.state in "DTt" or is_starved or used > _CPU_NOISE + min(_CPU_PER_WAKE * wakes, _BUSY_SHARE * seconds)


def judge_progress(before: JobSample, after: JobSample, record: Record, limit: TimeLimit) -> Motion:
    """Compare two samples with stacks, between which no pod printed anything."""
    tree = ProcessTree(after.processes, record)
    if not tree.ranks or is_computing(before, after):
        return Motion.WORKING
    earlier = {process.key: process for process in before.processes}
    others = [process for process in after.processes if process.key not in tree.launchers]
    if any(each.is_resending or each.io_bytes != earlier[each.key].io_bytes for each in others):
        return Motion.WORKING
    addresses = {dig(pod, "status", "podIP") for pod in record.pods if record.is_replica(pod)}
    if not all(_is_stuck(earlier[rank.key], rank, tree, addresses, limit) for rank in tree.ranks):
        return Motion.WORKING
    is_pending = any(_has_unfired_timer(earlier[each.key], each, limit) for each in others)
    return Motion.PENDING if is_pending else Motion.STALLED


def _is_stuck(
    before: ProcessSample, rank: ProcessSample, tree: ProcessTree, addresses: set[str], limit: TimeLimit
) -> bool:
    thread = rank.main_thread
    if not rank.stack or rank.stack != before.stack:
        return False
    if _has_live_thread(before, rank, tree) and not all(map(limit.is_outlasted_by, rank.threads.values())):
        return False
    is_still = thread.wakes == before.main_thread.wakes and limit.is_outlasted_by(thread)
    if is_still and thread.waits_for == "time":
        return True
    in_libraries = rank.stack[: tree.find_own_frame(rank, rank.stack)]
    # The innermost frame of a package says what is waited for. The standard library only does the waiting.
    callee = next((frame.file for frame in in_libraries if not _STANDARD_LIBRARY.search(frame.file)), "")
    is_polling = thread.timer is not None and _POLLING.search(callee)
    # What a GPU is doing cannot be seen from here.
    if rank.has_gpu or not (is_still or is_polling):
        return False

    awaited = [rank]
    if thread.waits_for != "lock" or _STANDARD_LIBRARY.search(rank.stack[0].file):
        # It may be waiting for a child of its own.
        children = tree.list_descendants(rank)
        awaited += children
        timed = [each for child in children if not child.stack for each in child.threads.values()]
        if not all(map(limit.is_outlasted_by, timed)):
            return False
    # A server outside the job may yet answer.
    return all(peer in addresses or peer.startswith("127.") for each in awaited for peer in each.peers)


def _has_live_thread(before: ProcessSample, rank: ProcessSample, tree: ProcessTree) -> bool:
    """Say whether another of its threads has moved, or is in the user's code and not just waiting on a queue."""
    free = [stack for stack in rank.other_stacks if not any(frame.file.endswith("/queue.py") for frame in stack[:2])]
    is_own = any(tree.find_own_frame(rank, stack) is not None for stack in free)
    return is_own or rank.other_stacks != before.other_stacks


def _has_unfired_timer(before: ProcessSample, process: ProcessSample, limit: TimeLimit) -> bool:
    """Find a timer that may set things going, such as a collective's timeout. One that has fired to no effect won't."""
    for tid, thread in process.threads.items():
        if thread.timer is not None and thread.wakes == before.threads.get(tid, thread).wakes:
            is_sleep = thread.waits_for == "time" and tid == process.pid
            if thread.timer < _SHORT_TIMER_SECONDS or (is_sleep and not limit.is_outlasted_by(thread)):
                return True
    return False
