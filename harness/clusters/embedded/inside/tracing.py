"""Trace the threads whose calls we hold, so that no signal makes such a call fail, and to stop them for a fault.

A signal takes a held call back. If its handler does not ask for restarts, as Python's do not, the call would fail with
EINTR, which no program expects of a local file. A tracer sees the signal first, and has the call made again.
The numbers are those of x86-64.
"""

import contextlib
import ctypes
import os
import signal
import struct

from harness.clusters.embedded.inside import seccomp

_GO_ON, _READ_REGISTERS, _WRITE_REGISTER, _TO_NEXT_CALL = 7, 12, 6, 24
_SEIZE, _INTERRUPT, _LISTEN = 0x4206, 0x4207, 0x4208
_MARK_CALLS = 1
_THREADS_TOO = 0x40000000
_RESULT, _THIRD_ARGUMENT, _SECOND_ARGUMENT, _CALL = 10, 12, 13, 15
_RESTART_IF_ASKED, _RESTART_ALWAYS = -512, -513

_libc = ctypes.CDLL(None, use_errno=True)


def _request(request: int, thread: int, data: int = 0, address: int = 0) -> int:
    return int(_libc.ptrace(request, thread, ctypes.c_void_p(address), ctypes.c_void_p(data)))


class Tracer:
    def __init__(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        # This can be read once a thread has stopped or ended.
        self.news: int = _libc.signalfd(-1, struct.pack("Q120x", 1 << (signal.SIGCHLD - 1)), os.O_NONBLOCK)
        self._traced: set[int] = set()
        # A thread that has been taken stays stopped. This has the status of its stop, or None while it runs.
        self._taken: dict[int, int | None] = {}

    def attach(self, thread: int) -> None:
        """Trace a thread from now on, unless a debugger has it. This does not stop it."""
        if thread not in self._traced and not _request(_SEIZE, thread, _MARK_CALLS):
            self._traced.add(thread)

    def follow(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.news, 4096)
        with contextlib.suppress(ChildProcessError):
            while (change := os.waitpid(-1, os.WNOHANG | _THREADS_TOO))[0]:
                thread, status = change
                if not os.WIFSTOPPED(status):
                    self._traced.discard(thread)
                    self._taken.pop(thread, None)
                    continue
                _restart_held_call(thread)
                if thread in self._taken:
                    self._taken[thread] = status
                else:
                    _resume(thread, status, _GO_ON)

    def take(self, thread: int) -> None:
        """Stop a thread. A call in which it waits is made again when it goes on."""
        if _request(_INTERRUPT, thread):
            raise OSError("its process cannot be traced")
        self._taken[thread] = None

    def is_taken(self, thread: int) -> bool:
        return thread in self._taken

    def is_stopped(self, thread: int) -> bool:
        return self._taken.get(thread) is not None

    def step(self, thread: int) -> None:
        """Let a stopped thread go on to the start or the end of a system call."""
        if (status := self._taken.get(thread)) is not None:
            self._taken[thread] = None
            _resume(thread, status, _TO_NEXT_CALL)

    def release(self, thread: int) -> None:
        if (status := self._taken.pop(thread, None)) is not None:
            _resume(thread, status, _GO_ON)


def _restart_held_call(thread: int) -> None:
    registers = (ctypes.c_long * 27)()
    _request(_READ_REGISTERS, thread, ctypes.addressof(registers))
    call = registers[_CALL], registers[_SECOND_ARGUMENT], registers[_THIRD_ARGUMENT]
    if registers[_RESULT] == _RESTART_IF_ASKED and seccomp.is_held(*call):
        _request(_WRITE_REGISTER, thread, _RESTART_ALWAYS, 8 * _RESULT)


def _resume(thread: int, status: int, how: int) -> None:
    number, is_event = os.WSTOPSIG(status), status >> 16
    if is_event and number != signal.SIGTRAP:
        # Its whole process has been stopped, and stays so until SIGCONT.
        _request(_LISTEN, thread)
    else:
        _request(how, thread, 0 if is_event or number == signal.SIGTRAP | 0x80 else number)
