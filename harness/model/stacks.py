"""Define a sample of a pod's process, and what a record keeps of where a job's ranks were."""

from pydantic import BaseModel


class StackFrame(BaseModel, frozen=True):
    file: str
    line: int
    function: str


class ThreadSample(BaseModel, frozen=True):
    # This is the kernel's letter: R runs or waits for a CPU, S waits, D waits for a disk, and T is stopped.
    state: str = "S"
    cpu_seconds: float = 0
    wakes: int = 0
    # This is time, child, lock or file, if it waits.
    waits_for: str = ""
    # It wakes by itself in this many seconds, or never. A timer that is not exact may be partly spent.
    timer: float | None = None
    is_timer_exact: bool = False


class ProcessSample(BaseModel, frozen=True):
    pod_uid: str
    # These two ids are the node's.
    pid: int
    parent: int = 0
    # These are its PID namespace, and its id there.
    namespace: str = ""
    own_pid: int = 0
    is_python: bool = True
    rank: int | None = None
    io_bytes: int = 0
    has_gpu: bool = False
    # It has TCP connections to these addresses.
    peers: tuple[str, ...] = ()
    # The kernel is still trying to deliver something for it.
    is_resending: bool = False
    threads: dict[int, ThreadSample] = {}
    # This is the main thread's, with the innermost frame first.
    stack: tuple[StackFrame, ...] = ()
    other_stacks: tuple[tuple[StackFrame, ...], ...] = ()
    stack_error: str = ""

    @property
    def key(self) -> tuple[str, int]:
        return self.pod_uid, self.pid

    @property
    def main_thread(self) -> ThreadSample:
        return self.threads.get(self.pid, ThreadSample(timer=0))


class RankStack(BaseModel, frozen=True):
    # This is such as `rank 1 (worker-0)`.
    name: str
    # The innermost is first.
    frames: tuple[StackFrame, ...]
    # This is the index of the innermost frame of the user's own code, if there is one.
    own: int | None = None
    is_running: bool = False
    # It is in a sleep with at most this many seconds left.
    sleep: float | None = None


class Stacks(BaseModel, frozen=True):
    ranks: tuple[RankStack, ...] = ()
    # Each says whose stack could not be had, and why.
    missing: tuple[str, ...] = ()
    # No pod had printed anything for this many seconds. It is 0 where that is not known.
    silence: float = 0
    is_stalled: bool = False
