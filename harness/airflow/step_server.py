"""For one `run --airflow` on Linux, this process imports the steps once, and forks a copy of itself for each task.

Importing takes longer than most steps do. A copy still has a process to itself, and is killed if its task is.
"""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from harness.airflow.contract import STEP_SERVER_VARIABLE
from harness.airflow.step_client import SOCKET, STREAMS
from harness.config.step_table import STEPS
from harness.host import processes
from harness.host.threads import Background
from harness.kube.connection import import_client
from harness.model.failures import EXIT_SIGNAL_BASE

_SHARED_MODULES = ("harness.cli", "harness.service.per_task", "rich.console")


@contextlib.contextmanager
def run(home: Path) -> Iterator[dict[str, str]]:
    """Yield the variables that lead tasks to the server. It ends when its input closes and its last step has ended."""
    if sys.platform != "linux":
        # Elsewhere, system libraries do not survive a fork.
        yield {}
        return
    with contextlib.ExitStack() as stack:
        folder = os.open(home, os.O_PATH)
        stack.callback(os.close, folder)
        with socket.socket(socket.AF_UNIX) as listener, (home / "step-server.log").open("wb") as log:
            # A socket's whole path may be too long to bind.
            listener.bind(f"/proc/self/fd/{folder}/{SOCKET}")
            stack.callback((home / SOCKET).unlink, missing_ok=True)
            listener.listen()
            server = subprocess.Popen(
                processes.make_python_command(__name__, str(listener.fileno())),
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            stack.enter_context(server)
        yield {STEP_SERVER_VARIABLE: str(home)}


def _fork_for_each_client(listener: socket.socket) -> socket.socket:
    """Return a client's connection, in a process of its own. The server itself never returns."""
    # Children leave no zombies, and `wait` then waits for all of them.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with listener:
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            client, _ = listener.accept()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return client
            client.close()
    with contextlib.suppress(ChildProcessError):
        os.wait()
    os._exit(0)


def _take_place_of(client: socket.socket) -> None:
    _, streams, _, _ = socket.recv_fds(client, 1, len(STREAMS))
    for stream, number in zip(streams, STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    with client.makefile("rb") as lines:
        request = json.loads(lines.readline())
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])
    sys.argv[1:] = request["arguments"]
    # Ours were set up for a file, in which they could seek.
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, errors="backslashreplace") for number in STREAMS[1:])


def _supervise(step: int, client: socket.socket) -> NoReturn:
    """Tell the client how the step ended, or kill the step if the client ends first. A hung step could do neither."""

    def kill_group() -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(step, signal.SIGKILL)

    def kill_when_client_ends() -> None:
        with contextlib.suppress(OSError):
            client.recv(1)
        kill_group()

    os.setpgid(step, step)
    Background(kill_when_client_ends)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(step, 0)[1])
    kill_group()
    with contextlib.suppress(OSError):
        client.sendall(bytes([exit_code if exit_code >= 0 else EXIT_SIGNAL_BASE - exit_code]))
    os._exit(0)


def _main() -> None:
    gc.set_threshold(100_000)
    for name in _SHARED_MODULES:
        importlib.import_module(name)
    for each in STEPS.values():
        pkgutil.resolve_name(each.import_path)
    import_client()
    gc.freeze()
    with _fork_for_each_client(socket.socket(fileno=int(sys.argv[1]))) as client:
        _take_place_of(client)
        if step := os.fork():
            _supervise(step, client)
    # Both do this, since either may be the first to need the group.
    os.setpgid(0, 0)
    importlib.import_module("harness.__main__")


if __name__ == "__main__":
    _main()
