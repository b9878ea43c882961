"""Find a node's containers and their processes, from containerd's files and /proc."""

import contextlib
import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUNDLES = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
_POD_FOLDER = re.compile(r"/var/lib/kubelet/pods/([^/]+)/")


@dataclass(frozen=True)
class Bundle:
    """This is a container as runc knows it."""

    id: str
    pod_uid: str
    # This is its OCI configuration.
    config: dict[str, Any]
    first_pid: int

    def get_annotation(self, name: str) -> str:
        return str(self.config["annotations"][f"io.kubernetes.cri.{name}"])

    @property
    def pod_path(self) -> str:
        namespace = self.get_annotation("sandbox-namespace")
        return f"/api/v1/namespaces/{namespace}/pods/{self.get_annotation('sandbox-name')}"

    def find_pids(self, processes: dict[str, list[int]]) -> list[int]:
        """Pick its own from `group_processes`. Pods may share every namespace but that of mounts."""
        return processes.get(_read_mount_namespace(self.first_pid), [])


def read_bundle(container_id: str) -> Bundle | None:
    """Return None for a container that has gone, or is a pod's sandbox."""
    try:
        config = json.loads((BUNDLES / container_id / "config.json").read_bytes())
        first_pid = int((BUNDLES / container_id / "init.pid").read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    for mount in config["mounts"]:
        if found := _POD_FOLDER.match(mount.get("source", "")):
            return Bundle(container_id, found[1], config, first_pid)
    return None


def group_processes() -> dict[str, list[int]]:
    """Return the node's processes by their mount namespace."""
    groups = defaultdict(list)
    for name in os.listdir("/proc"):  # noqa: PTH208 (this runs ten times a second)
        if name.isdigit() and (namespace := _read_mount_namespace(int(name))):
            groups[namespace].append(int(name))
    return groups


def _read_mount_namespace(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/ns/mnt")  # noqa: PTH115
    except OSError:
        return ""


def send_signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def list_bundles(uid: str) -> list[Bundle]:
    bundles = (read_bundle(folder.name) for folder in BUNDLES.glob("*"))
    return [bundle for bundle in bundles if bundle and bundle.pod_uid == uid]


def list_pod_pids(uid: str) -> list[int]:
    processes = group_processes()
    return [pid for bundle in list_bundles(uid) for pid in bundle.find_pids(processes)]


def signal_pod(uid: str, number: int) -> None:
    send_signal(list_pod_pids(uid), number)


def answer_wrapper(answer: str) -> None:
    """Let the wrapper of runc go on, which waits at this named pipe."""
    pipe = os.open(answer, os.O_RDWR)
    Path(answer).unlink()
    os.write(pipe, b"\n")
    os.close(pipe)
