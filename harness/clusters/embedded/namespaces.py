"""Starting a process in the cluster's namespaces, and saying why a host refuses."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from harness.clusters.embedded import programs
from harness.clusters.embedded.ids import IdMap
from harness.clusters.embedded.inside.channel import Channel
from harness.host import files, processes
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError, error

# A setting, the value with which it forbids user namespaces, and the one that allows them.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


@contextmanager
def _user_namespace(deadline: Deadline, keep_open: Sequence[int] = ()) -> Iterator[Channel]:
    ids = IdMap.for_this_user()
    ours, theirs = socket.socketpair()
    ours.settimeout(max(deadline.remaining, 1))
    with theirs:
        process = subprocess.Popen(
            processes.python_module("harness.clusters.embedded.inside", str(theirs.fileno())),
            pass_fds=[theirs.fileno(), *keep_open],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # A pod can read the environment of the node's process 1.
            env={name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
            start_new_session=True,
        )
    try:
        with closing(Channel(ours)) as channel:
            channel.receive()
            ids.apply(process.pid, deadline)
            yield channel
    finally:
        process.kill()
        process.wait()


@contextmanager
def start_init(deadline: Deadline, **task: Any) -> Iterator[tuple[processes.Process, Channel]]:
    """Yields process 1, which waits for `channel.send()` before it does anything."""
    with _user_namespace(deadline, task.get("keep_open", ())) as channel:
        channel.send(**task)
        yield processes.Process.of(channel.receive()["pid"]), channel


def check_host(deadline: Deadline) -> None:
    """Really make the namespaces, since no reading of settings covers every way to forbid them."""
    if sys.platform != "linux":
        raise error("host-unsupported", f"the embedded cluster needs Linux, and this is {sys.platform}")
    try:
        with start_init(deadline) as (_, channel):
            channel.send()
            channel.receive()
    except OSError as problem:
        raise refusal(problem) from problem
    programs.containerd_on_path()


def refusal(problem: OSError, settings: Path = Path("/proc/sys")) -> HarnessError:
    summary = "this host does not allow the embedded cluster's namespaces"
    for name, forbids, allows in _SWITCHES:
        if (files.read(settings / name.replace(".", "/")) or b"").decode().strip() == forbids:
            remedy = f"Run: sudo sysctl -w {name}={allows}"
            return error("host-unsupported", f"{summary}: {name} is {forbids}", [str(problem)], remedy=remedy)
    remedy = "Inside a container, run it with --privileged. Or install Docker, for --cluster kind."
    return error("host-unsupported", summary, [str(problem)], remedy=remedy)


def remove_tree(folder: Path, deadline: Deadline) -> None:
    """Remove a folder in which pods may have left files under subordinate ids."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except PermissionError:
        with _user_namespace(deadline) as channel:
            channel.send(remove=str(folder))
            channel.receive()
