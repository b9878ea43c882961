"""Running a function of ours as if it were a program: in a copy of this process, which has its modules loaded."""

import atexit
import contextlib
import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, NoReturn


class Fork:
    """As much of a Popen with three pipes and a session of its own as `commands` uses. For Linux only."""

    def __init__(self, main: Callable[[], object], cwd: Path | None, env: Mapping[str, str] | None) -> None:
        pipes = [os.pipe() for _ in range(3)]
        theirs = pipes[0][0], pipes[1][1], pipes[2][1]
        self.returncode: int | None = None
        self.pid = os.fork()
        if not self.pid:
            _run_as_child(main, theirs, cwd, env)
        for descriptor in theirs:
            os.close(descriptor)
        self.stdin: IO[bytes] | None = os.fdopen(pipes[0][1], "wb")
        self.stdout: IO[bytes] | None = os.fdopen(pipes[1][0], "rb")
        self.stderr: IO[bytes] | None = os.fdopen(pipes[2][0], "rb")

    def wait(self) -> int:
        self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def _run_as_child(
    main: Callable[[], object], streams: tuple[int, int, int], cwd: Path | None, env: Mapping[str, str] | None
) -> NoReturn:
    code = 1
    try:
        atexit._clear()
        os.setsid()
        _replace_descriptors(streams)
        _forget_handlers()
        os.chdir(cwd or os.curdir)
        wanted = dict(os.environ if env is None else env)
        os.environ.clear()
        os.environ.update(wanted)
        main()
        code = 0
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            code = ending.code or 0
        else:
            print(ending.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        # Whatever happens, it must not go on as the parent would.
        with contextlib.suppress(BaseException):
            # Kubernetes' client removes its copies of a kubeconfig's keys only here.
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


def _replace_descriptors(streams: tuple[int, int, int]) -> None:
    # The parent's objects are never collected, and its descriptors lead nowhere but stay taken.
    # So nothing of the parent's can write to, or close, a file of the child's.
    gc.freeze()
    inherited = {int(path.name) for path in Path("/proc/self/fd").iterdir()} - {0, 1, 2}
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in inherited - {nowhere}:
        os.dup2(nowhere, descriptor, inheritable=False)
    _held.extend([sys.stdin, sys.stdout, sys.stderr])
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout, sys.stderr = (os.fdopen(n, "w", errors="backslashreplace", closefd=False) for n in (1, 2))


# The parent's standard streams, which would close the child's if nothing referred to them.
_held: list[object] = []


def _forget_handlers() -> None:
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    logging.captureWarnings(False)
    logging.root.handlers.clear()
    logging.root.setLevel(logging.WARNING)
