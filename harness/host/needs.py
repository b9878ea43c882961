"""List all that this host lacks, with one command that supplies it.

`make` runs this before anything is installed, so it imports only the standard library, and runs on an older Python.
"""

from __future__ import annotations

import importlib.util
import os
import pwd
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

LEAST_IDS = 65536
CONTAINERD_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
NO_NAMESPACES = "this host does not allow the embedded cluster's namespaces"
# Without this module, a call to a Service times out if the pod that answers is on the caller's node.
BRIDGE_FILTER = "proc/sys/net/bridge/bridge-nf-call-iptables"
_OLDEST_PYTHON, _NEWEST_PYTHON = (3, 11), (3, 14)
_OLDEST_LINUX = (5, 12)
# Each row has a sysctl, the value with which it forbids user namespaces, and the one that allows them.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
# On cgroup v2, containerd 2.3 takes an instance for each container, of the 128 that Linux gives a user by default.
_INOTIFY_INSTANCES = 512
_INSTALLERS = {
    "debian": ("apt-get update", "apt-get install -y"),
    "fedora": ("dnf install -y",),
    "arch": ("pacman -S --needed",),
}
_PACKAGE_NAMES = {("debian", "newuidmap"): "uidmap", ("fedora", "newuidmap"): "shadow-utils"}
_PACKAGE_NAMES["arch", "newuidmap"] = "shadow"


class Lack(NamedTuple):
    text: str
    # A lack is supplied by a package, by a command for root, or else as its advice says.
    package: str = ""
    command: str = ""
    advice: str = ""


class Host:
    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root

    def _read(self, name: str) -> str:
        try:
            return (self._root / name).read_text(errors="replace").strip()
        except OSError:
            return ""

    def _read_sysctl(self, name: str) -> str:
        return self._read(f"proc/sys/{name.replace('.', '/')}")

    def _find_family(self) -> str | None:
        lines = self._read("etc/os-release") or self._read("usr/lib/os-release")
        release = dict(re.findall(r"(?m)^(ID|ID_LIKE)=[\"']?([\w .-]*)", lines))
        # Red Hat's own distributions are like Fedora, but have no containerd.
        names = {release.get("ID"), *(set(release.get("ID_LIKE", "").split()) - {"fedora"})}
        return "debian" if "ubuntu" in names else next((name for name in _INSTALLERS if name in names), None)

    def find_subordinate_ids(self, table: str) -> range | None:
        """Return this user's first range in `subuid` or `subgid` that is large enough."""
        ours = (ids for name, ids in self._list_ranges(table) if name in _list_user_names())
        return next((ids for ids in ours if len(ids) >= LEAST_IDS), None)

    def _list_ranges(self, table: str) -> list[tuple[str, range]]:
        rows = re.findall(r"(?m)^\s*([^:#\s]+):([0-9]{1,10}):([0-9]{1,10})\s*$", self._read(f"etc/{table}"))
        return [(name, range(int(start), int(start) + int(count))) for name, start, count in rows]

    def list_id_lacks(self) -> list[Lack]:
        if os.geteuid() == 0:
            return []
        lacks = []
        if not (shutil.which("newuidmap") and shutil.which("newgidmap")):
            lacks.append(Lack("the embedded cluster needs newuidmap", package="newuidmap"))
        if tables := [table for table in ("subuid", "subgid") if not self.find_subordinate_ids(table)]:
            user = _list_user_names()[0]
            start = max([1_000_000, *(ids.stop for table in tables for _, ids in self._list_ranges(table))])
            options = " ".join(f"--add-{table}s {start}-{start + LEAST_IDS - 1}" for table in tables)
            text = f"/etc/{tables[0]} gives {user} no range of {LEAST_IDS} ids"
            lacks.append(Lack(text, command=f"usermod {options} {shlex.quote(user)}"))
        return lacks

    def list_kernel_lacks(self) -> list[Lack]:
        """List what could forbid the namespaces. Only making them shows whether it does."""
        lacks = [
            Lack(f"{NO_NAMESPACES}: {name} is {forbids}", command=f"sysctl -w {name}={allows}")
            for name, forbids, allows in _SWITCHES
            if self._read_sysctl(name) == forbids
        ]
        release = self._read_sysctl("kernel.osrelease")
        if () < tuple(map(int, re.findall(r"\d+", release)[:2])) < _OLDEST_LINUX:
            advice = "Upgrade the kernel, or install Docker, for --cluster kind."
            lacks.append(Lack(f"the embedded cluster needs Linux 5.12, and this is {release}", advice=advice))
        return lacks

    def list_optional_lacks(self) -> list[Lack]:
        """List what only some tests need."""
        lacks = []
        if not shutil.which("git"):
            lacks.append(Lack("git is not on PATH, for an operator from git and for --against", package="git"))
        if not (has_apt() or shutil.which("nft") or (self._root / "usr/sbin/nft").exists()):
            lacks.append(Lack("nft is not installed, for tests that need a ClusterIP", package="nftables"))
        limit = self._read_sysctl("fs.inotify.max_user_instances")
        if limit and int(limit) < _INOTIFY_INSTANCES:
            text = f"each user gets {limit} inotify instances, which many pods at once can use up"
            lacks.append(Lack(text, command=f"sysctl -w fs.inotify.max_user_instances={_INOTIFY_INSTANCES}"))
        # This is last, since a kernel may not have the module.
        if not (self._root / BRIDGE_FILTER).exists():
            text = "br_netfilter is not loaded, for tests that need a ClusterIP"
            lacks.append(Lack(text, command="modprobe br_netfilter"))
        return lacks

    def advise(self, lacks: list[Lack]) -> str:
        """Say how to supply all of these at once."""
        family = self._find_family()
        packages = [_PACKAGE_NAMES.get((family or "", each.package), each.package) for each in lacks if each.package]
        commands = [each.command for each in lacks if each.command]
        sentences = [each.advice for each in lacks if each.advice]
        if packages and family:
            *before, install = _INSTALLERS[family]
            commands[:0] = [*before, " ".join([install, *packages])]
        elif packages:
            sentences.append(f"Install your distribution's packages for: {', '.join(packages)}.")
        if commands:
            sudo = "sudo " if os.geteuid() else ""
            sentences.append("Run: " + " && ".join(sudo + command for command in commands))
        return " ".join(sentences)


def _list_user_names() -> list[str]:
    try:
        return [pwd.getpwuid(os.geteuid()).pw_name, str(os.geteuid())]
    except KeyError:
        return [str(os.geteuid())]


def has_apt() -> bool:
    return bool(shutil.which("apt-get") and shutil.which("dpkg-deb"))


def _list_python_lacks() -> list[Lack]:
    version = "{}.{}".format(*sys.version_info)
    if sys.version_info < _OLDEST_PYTHON:
        advice = "Install a later Python, with its venv module, and name it: make PYTHON=python3.12."
        return [Lack(f"Python 3.11 or later is needed, and this is {version}", advice=advice)]
    if not importlib.util.find_spec("ensurepip"):
        return [Lack("this Python cannot make environments", package=f"python{version}-venv")]
    return []


def check_before_installing(host: Host) -> str | None:
    """If Python cannot install the harness, return that with all else that a run would then stop for."""
    if not (lacks := _list_python_lacks()):
        if sys.version_info[:2] > _NEWEST_PYTHON:
            sys.stderr.write("Airflow supports Python only up to 3.14. If it fails, use: make PYTHON=python3.14\n")
        return None
    if sys.platform == "linux" and os.uname().machine == "x86_64":
        lacks += host.list_id_lacks() + host.list_kernel_lacks()
        if not (has_apt() or all(map(shutil.which, CONTAINERD_PROGRAMS))):
            lacks.append(Lack("containerd is not on PATH", package="containerd"))
        lacks += host.list_optional_lacks()
    return "\n".join(["This host is not ready:", *(f"  - {each.text}" for each in lacks), host.advise(lacks)])


if __name__ == "__main__":
    sys.exit(check_before_installing(Host()))
