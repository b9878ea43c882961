"""This is process 1 of the cluster, or of an extra node.

When it ends, the kernel removes every daemon, pod, mount and interface below it.
"""

import contextlib
import os
import select
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.clusters.embedded.inside import (
    activity,
    containers,
    monitor,
    mounts,
    network,
    processes,
    save_watcher,
    seeding,
)
from harness.clusters.embedded.inside.channel import Channel

FIRST_NODE = "node"
ROOT = "/run/node"
LOGS = "/var/log"
PIDS = "/run/pids"
STOP_REASON_FILE = "stopped.txt"
# This exists once a pod has been able to write to a node's own folders.
USED_HOST_PATH_FILE = f"{ROOT}/used-host-path"
HOST_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

_ENVIRONMENT = {
    "PATH": f"{ROOT}/bin:{ROOT}/programs/bin:{HOST_PATH}",
    "HOME": ROOT,
    # This trades memory for speed. By default, collecting garbage is a quarter of the daemons' work.
    "GOGC": "400",
    "GOMEMLIMIT": "2GiB",
}
# Kubernetes fixes this path.
_VOLUMES = Path("/tmp/hostpath_pv")
_POLL_SECONDS = 0.2
_COMMAND_SECONDS = 30


def get_control_socket(node: str) -> str:
    return f"{ROOT}/{node}.sock"


class Supervisor:
    """A supervisor carries out the harness's requests on one node, and watches the daemons that it has started."""

    def __init__(self, node: str) -> None:
        self._daemons: dict[int, str] = {}
        # The node can do without these daemons.
        self._optional: set[str] = set()
        Path(get_control_socket(node)).unlink(missing_ok=True)
        self._control = socket.create_server(get_control_socket(node), family=socket.AF_UNIX)

    def serve_once(self) -> bool:
        """Answer a request if one comes soon. Return False once a daemon has died that the node needs."""
        if select.select([self._control], [], [], _POLL_SECONDS)[0]:
            with contextlib.suppress(OSError), contextlib.closing(Channel(self._control.accept()[0])) as channel:
                request = channel.receive()
                try:
                    answer = self._carry_out(request)
                except (OSError, subprocess.SubprocessError) as problem:
                    answer = {"error": str(problem)}
                channel.send(**answer)
        if death := self._reap():
            write_stop_reason(death)
        return not death

    def _carry_out(self, request: dict[str, Any]) -> dict[str, Any]:
        answer: dict[str, Any] = {}
        for pid in [pid for pid, name in self._daemons.items() if name == request.get("stop")]:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            del self._daemons[pid]
        for folder in request.get("remove", []):
            if Path(folder).exists():
                shutil.rmtree(folder)
        for name, content in request.get("write", {}).items():
            path = Path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o700 if content.startswith("#!") else 0o600)
            path.write_text(content)
        for name, target in request.get("link", {}).items():
            Path(name).rmdir()
            Path(name).symlink_to(target)
        for target, source in request.get("seed", {}).items():
            seeding.seed_root(source, target)
        if watched := request.get("start_monitor"):
            self._start_monitors(**watched)
        if "signal_process" in request:
            answer["refusal"] = processes.signal_process(**request["signal_process"])
        if "signal" in request:
            containers.signal_pod(**request["signal"])
        if "describe" in request:
            answer["processes"] = {uid: activity.describe_pod(uid) for uid in request["describe"]}
        if "route" in request:
            network.add_route(*request["route"])
        self._optional.update(request.get("optional", []))
        for name, command in request.get("start", {}).items():
            self._daemons[_spawn(name, command)] = name
        if node := request.get("start_node"):
            answer["pid"] = _fork_node(**node)
            self._daemons[answer["pid"]] = node["name"]
        if "run" in request:
            answer["output"] = _run(**request["run"])
        return answer | {"running": list(self._daemons.values())}

    def _start_monitors(self, name: str, **settings: Any) -> None:
        def enforce_limits(requests: int) -> None:
            monitor.Monitor(used_host_path_file=USED_HOST_PATH_FILE, **settings).run(requests)

        self._daemons[_fork_daemon(name, monitor.REQUESTS, enforce_limits)] = name
        # Jobs wait for its answers, so it cannot share a process with slow measurements.
        name = f"save-{name}"
        self._daemons[_fork_daemon(name, save_watcher.REQUESTS, save_watcher.watch)] = name

    def _reap(self) -> str | None:
        while self._daemons and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if (name := self._daemons.pop(ended[0], None)) and name not in self._optional:
                code = os.waitstatus_to_exitcode(ended[1])
                return f"{name} was killed by signal {-code}" if code < 0 else f"{name} exited with code {code}"
        return None


def serve_cluster(boot: Channel, listener: socket.socket, expires_at: float) -> None:
    """Last until a daemon dies or time is up. `boot` is told when requests can be sent, and says when it has ended."""
    os.chdir(ROOT)
    threading.Thread(target=network.relay_to_api, args=(listener,), daemon=True).start()
    supervisor = Supervisor(FIRST_NODE)
    boot.send()
    open_volumes: set[Path] = set()
    is_booting = True
    while time.time() < expires_at:
        if not supervisor.serve_once():
            return
        open_new_volumes(open_volumes)
        if is_booting and select.select([boot], [], [], 0)[0]:
            # If the harness has died in mid-boot this raises, and the cluster ends with it.
            boot.receive()
            is_booting = False
    write_stop_reason("it reached its expiry time")


def serve_caller(caller: Channel) -> None:
    """Carry out requests until a daemon dies or the caller goes."""
    supervisor = Supervisor(FIRST_NODE)
    caller.send()
    while supervisor.serve_once() and not select.select([caller], [], [], 0)[0]:
        pass


def hide_descriptors(descriptors: list[int], listener: int | None) -> socket.socket:
    """Hold descriptors in a message that is never read, since /proc/1/fd would lead to the host's folders."""
    sender, holder = socket.socketpair()
    hidden = [descriptor for descriptor in descriptors if descriptor != listener]
    with sender:
        socket.send_fds(sender, [b"."], hidden)
    for descriptor in hidden:
        os.close(descriptor)
    if listener is not None:
        os.set_inheritable(listener, False)
    return holder


def write_stop_reason(reason: str) -> None:
    # An extra node names the daemon that died before the cluster's process 1 names the node.
    with contextlib.suppress(FileExistsError), Path(LOGS, STOP_REASON_FILE).open("xb") as file:
        file.write(reason.encode())


def _spawn(name: str, command: list[str]) -> int:
    to_log = [
        (os.POSIX_SPAWN_OPEN, 1, f"{LOGS}/{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    pid = os.posix_spawn(command[0], command, _ENVIRONMENT, file_actions=to_log, setsigdef=[signal.SIGPIPE])
    Path(PIDS).mkdir(exist_ok=True)
    Path(PIDS, Path(command[0]).name).write_text(f"{pid}\n")
    return pid


def _run(command: list[str], stdin: str = "", env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, input=stdin.encode(), env=_ENVIRONMENT | (env or {}), capture_output=True, timeout=_COMMAND_SECONDS
    )
    if done.returncode:
        raise OSError(f"{Path(command[0]).name} failed: {(done.stderr or done.stdout).decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def _fork_daemon(name: str, pipe: str, run: Callable[[int], None]) -> int:
    os.mkfifo(pipe, 0o600)
    requests = os.open(pipe, os.O_RDWR)
    if child := os.fork():
        os.close(requests)
        return child
    try:
        os.dup2(os.open(f"{LOGS}/{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
        os.closerange(3, requests)
        os.closerange(requests + 1, os.sysconf("SC_OPEN_MAX"))
        run(requests)
    except Exception as problem:
        os.write(2, f"{problem!r}\n".encode())
    finally:
        os._exit(1)


def _fork_node(name: str, binds: dict[str, str]) -> int:
    """Start an extra node's process 1, and return its id once it takes requests."""
    ours, theirs = socket.socketpair()
    if child := os.fork():
        theirs.close()
        os.waitpid(child, 0)
        with contextlib.closing(Channel(ours)) as channel:
            # The two processes below answer in either order.
            return int((channel.receive() | channel.receive())["pid"])

    channel = Channel(theirs)
    try:
        # The node must not keep the API's connections and the cache's locks open.
        os.closerange(3, theirs.fileno())
        os.closerange(theirs.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        mounts.unshare(mounts.NEW_OTHERS)
        # A new PID namespace begins with our child, which the cluster's process 1 adopts.
        if pid := os.fork():
            channel.send(pid=pid)
        else:
            mounts.isolate_node(binds)
            socket.sethostname(name)
            network.configure_node()
            supervisor = Supervisor(name)
            channel.send()
            while supervisor.serve_once():
                pass
    except OSError as problem:
        channel.send(error=str(problem))
    finally:
        os._exit(0)


def open_new_volumes(already_open: set[Path]) -> None:
    """Let every user write to new volumes. Kubernetes makes them for root, and `fsGroup` skips a host path."""
    with contextlib.suppress(FileNotFoundError):
        for volume in set(_VOLUMES.iterdir()) - already_open:
            volume.chmod(0o777)
            already_open.add(volume)
