"""Hold one thread with ptrace, or let it go on by one system call at a time."""

import ctypes
import os
import signal

_DETACH, _TO_NEXT_CALL, _SEIZE, _INTERRUPT = 17, 24, 0x4206, 0x4207
_MARK_CALLS = 1
_THREADS_TOO = 0x40000000

_libc = ctypes.CDLL(None, use_errno=True)


class Traced:
    def __init__(self, thread: int) -> None:
        """Stop the thread. A call in which it waits is made again when it goes on."""
        self.thread = thread
        self.is_stopped = self.is_gone = self._is_leaving = False
        self._signal = 0
        if self._request(_SEIZE, _MARK_CALLS):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._request(_INTERRUPT)

    def _request(self, request: int, data: int = 0) -> int:
        return int(_libc.ptrace(request, self.thread, None, ctypes.c_void_p(data)))

    def poll(self) -> None:
        try:
            changed, status = os.waitpid(self.thread, os.WNOHANG | _THREADS_TOO)
        except ChildProcessError:
            self.is_gone = True
            return
        if changed:
            self.is_stopped = os.WIFSTOPPED(status)
            self.is_gone = not self.is_stopped
            # A signal that was meant for the program is passed on.
            is_ours = status >> 16 or os.WSTOPSIG(status) == signal.SIGTRAP | 0x80
            self._signal = 0 if is_ours else os.WSTOPSIG(status)
        if self._is_leaving and self.is_stopped:
            # If it is being killed this fails, and its parent learns of its death only once we have.
            self.is_gone = not self._request(_DETACH, self._signal)

    def step(self) -> None:
        if self.is_stopped:
            self.is_stopped = False
            self._request(_TO_NEXT_CALL, self._signal)

    def release(self) -> None:
        """Let it go for good. `poll` must be called until it is gone."""
        if not (self._is_leaving or self.is_stopped):
            self._request(_INTERRUPT)
        self._is_leaving = True
        self.poll()
