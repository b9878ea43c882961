"""Tell a job's ranks from its launchers and idle workers, and find the user's own code in their stacks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.diagnosis.pod_history import get_uid
from harness.diagnosis.tracebacks import LIBRARY
from harness.model.record import Record
from harness.model.stacks import ProcessSample, RankStack, StackFrame, Stacks

_LAUNCHER = re.compile(
    r"/torch/distributed/(run|launch)\.py|/torch/multiprocessing/spawn\.py:(\w+\.)?join"
    r"|/(accelerate/commands|deepspeed/launcher|horovod/runner|paddle/distributed/launch)/"
)
_PACKAGE = re.compile(r".*(site|dist)-packages/[^/]+")
_MOST_FRAMES = 60


class ProcessTree:
    """This has the processes of one sample, with their stacks."""

    def __init__(self, processes: Sequence[ProcessSample], record: Record) -> None:
        self.processes = {process.key: process for process in processes}
        self.replicas = {get_uid(pod): record.get_title(pod) for pod in record.pods if record.is_replica(pod)}
        parents = {above.key for each in processes if each.is_python for above in self.list_ancestors(each)}
        self.launchers = {key for key in parents if _is_launcher(self.processes[key])}
        self.ranks = [process for process in processes if self._is_rank(process)]

    def list_ancestors(self, process: ProcessSample) -> Iterator[ProcessSample]:
        seen = {process.key}
        while (above := self.processes.get((process.pod_uid, process.parent))) and above.key not in seen:
            seen.add(above.key)
            yield (process := above)

    def list_descendants(self, process: ProcessSample) -> list[ProcessSample]:
        return [each for each in self.processes.values() if any(a is process for a in self.list_ancestors(each))]

    def _is_program(self, process: ProcessSample) -> bool:
        return process.is_python and process.pod_uid in self.replicas and process.key not in self.launchers

    def _find_owner(self, process: ProcessSample) -> ProcessSample:
        """Return the rank that started the process, or the process itself."""
        return [process, *filter(self._is_program, self.list_ancestors(process))][-1]

    def _is_rank(self, process: ProcessSample) -> bool:
        """Say whether it is a rank, or a rank's worker that is in the user's code."""
        if not self._is_program(process):
            return False
        if self._find_owner(process) is not process:
            return self.find_own_frame(process, process.stack) is not None
        # multiprocessing's own helpers stand beside the ranks that it starts.
        return not any(frame.file.endswith(("resource_tracker.py", "forkserver.py")) for frame in _cut(process.stack))

    def find_own_frame(self, process: ProcessSample, stack: Sequence[StackFrame]) -> int | None:
        """Find the innermost frame of the user's. A program that is installed is the package that was started."""
        outermost = reversed(_cut(self._find_owner(process).stack))
        entry = next((frame.file for frame in outermost if _PACKAGE.match(frame.file) or _is_own(frame)), "")
        package = _PACKAGE.match(entry)
        # A framework that starts the user's function is not the program.
        prefix = package[0] if package and not package[0].endswith("/torch") else None
        frames = list(enumerate(_cut(stack)))
        own = [index for index, frame in frames if _is_own(frame)]
        installed = [index for index, frame in frames if prefix and f"{frame.file}/".startswith(f"{prefix}/")]
        return min(own + installed, default=None)

    def summarise(self) -> Stacks:
        names = self._name_ranks()
        ranks = []
        missing = [f"{name}: {rank.stack_error or 'it had ended'}" for rank, name in names if not rank.stack]
        for rank, name in (pair for pair in names if pair[0].stack):
            thread, own = rank.main_thread, self.find_own_frame(rank, rank.stack)
            ranks.append(
                RankStack(
                    name=name,
                    frames=_cut(rank.stack)[: (own or 0) + _MOST_FRAMES],
                    own=own,
                    is_running=thread.state == "R",
                    sleep=thread.timer if thread.waits_for == "time" else None,
                )
            )
        if not names:
            missing.append("no replica runs Python" if self.processes else "no replica's process was found")
        return Stacks(ranks=tuple(ranks), missing=tuple(missing))

    def _name_ranks(self) -> list[tuple[ProcessSample, str]]:
        owners = [rank for rank in self.ranks if self._find_owner(rank) is rank]
        numbers, in_pod = Counter(rank.rank for rank in owners), Counter(rank.pod_uid for rank in owners)
        named = []
        for process in sorted(self.ranks, key=lambda each: (each.rank or 0, self.replicas[each.pod_uid], each.pid)):
            owner = self._find_owner(process)
            name = self.replicas[owner.pod_uid]
            if owner is not process and process.rank is not None and process.rank != (owner.rank or 0):
                # Some frameworks have the first rank start the others.
                named.append((process, f"rank {process.rank} ({name})"))
                continue
            if owner.rank is not None and numbers[owner.rank] == 1:
                name = f"rank {owner.rank} ({name})"
            elif in_pod[owner.pod_uid] > 1:
                name = f"process {owner.own_pid} of {name}"
            named.append((process, name if owner is process else f"child {process.own_pid} of {name}"))
        return named


def _is_own(frame: StackFrame) -> bool:
    is_script = "/bin/" in frame.file and not frame.file.endswith(".py")
    return not (is_script or LIBRARY.search(frame.file))


def _is_launcher(process: ProcessSample) -> bool:
    """Say whether a process with Python children only waits for them."""
    is_known = any(_LAUNCHER.search(f"{frame.file}:{frame.function}") for frame in _cut(process.stack))
    return is_known or process.main_thread.waits_for == "child"


def _cut(stack: Sequence[StackFrame]) -> tuple[StackFrame, ...]:
    """Drop the frames that a forked process has from its parent."""
    for index, frame in enumerate(stack):
        if frame.function.endswith("_bootstrap") and frame.file.endswith("/multiprocessing/process.py"):
            return tuple(stack[:index])
    # multiprocessing starts its helpers with `python -c`.
    if len(stack) > 1 and stack[-1].file == "<string>" and stack[-2].function == "main" and not _is_own(stack[-2]):
        return tuple(stack[:-1])
    return tuple(stack)
