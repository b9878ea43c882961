"""Note which pods accept TCP connections from which, in files that the kubelet serves with the node's logs.

A short job's connection can come and go between two looks at its sockets. So the node listens for the packet with which
a pod accepts one. The kernel passes on no other, and that one has none of the job's data.
"""

import contextlib
import ctypes
import re
import socket
import struct
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness.clusters.embedded.inside import containers
from harness.clusters.embedded.inside.processes import list_descriptors, list_sockets

FILE = "connections-{namespace}.txt"
# These only start the ranks, and meet each other even if the ranks never do.
_LAUNCHERS = frozenset(
    {
        "torchrun",
        "torch.distributed.run",
        "torch.distributed.launch",
        "accelerate",
        "sshd",
        "sshd:",
        "mpirun",
        "mpiexec",
    }
)
# These are from <linux/if_ether.h>, <linux/if_packet.h> and <asm/socket.h>.
_ALL_PROTOCOLS, _PACKET_LEVEL, _STATISTICS, _ATTACH_FILTER = 3, 263, 6, 26
# Each instruction of this socket filter has its code, its jumps if true and if false, and its operand.
_ACCEPTS_ONLY = (
    (0x28, 0, 0, 0xFFFFF000),  # Load the packet's protocol,
    (0x15, 0, 7, 0x0800),  # which must be IPv4.
    (0x30, 0, 0, 9),  # Load the protocol that it carries,
    (0x15, 0, 5, 6),  # which must be TCP.
    (0xB1, 0, 0, 0),  # Skip the IP header,
    (0x50, 0, 0, 13),  # and load the flags,
    (0x54, 0, 0, 0x12),  # of which SYN and ACK
    (0x15, 0, 1, 0x12),  # must both be set.
    (0x06, 0, 0, 64),
    (0x06, 0, 0, 0),
)
_LISTENING = "0A"
# A container may accept a connection this long before the monitor learns of its start.
_LATE_SECONDS = 30


class _Accept(NamedTuple):
    server: str
    port: int
    client: str


class ConnectionWatch:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._socket: socket.socket | None = None
        # These are the running containers, by their pod's address and their id.
        self._watched: dict[str, dict[str, containers.Bundle]] = defaultdict(dict)
        self._recent: deque[tuple[float, _Accept]] = deque(maxlen=10_000)
        self._noted: set[tuple[str, str]] = set()
        self._unwritten: deque[tuple[Path, str]] = deque()

    def start(self) -> None:
        """Listen on this process's network, which must be the node's own."""
        # On a kernel without packet sockets no pod is listed, and the tests say that they could not see.
        with contextlib.suppress(OSError):
            self._socket = _open_socket()

    def add(self, bundle: containers.Bundle) -> None:
        self.read()
        if self._socket and (address := _read_address(bundle)):
            self._watched[address][bundle.id] = bundle
            self._note(bundle, f"is {address}")
            since = time.monotonic() - _LATE_SECONDS
            self._take({accept for at, accept in self._recent if accept.server == address and at > since})

    def remove(self, container_id: str) -> None:
        self.read()
        for bundles in self._watched.values():
            bundles.pop(container_id, None)

    def read(self) -> None:
        if not self._socket:
            return
        accepts = set()
        with contextlib.suppress(BlockingIOError):
            for _ in range(10_000):
                packet = self._socket.recv(64)
                port = int.from_bytes(packet[4 * (packet[0] & 15) :][:2], "big")
                accepts.add(_Accept(socket.inet_ntoa(packet[12:16]), port, socket.inet_ntoa(packet[16:20])))
        if struct.unpack("II", self._socket.getsockopt(_PACKET_LEVEL, _STATISTICS, 8))[1]:
            for bundle in (bundle for bundles in self._watched.values() for bundle in bundles.values()):
                self._note(bundle, "missed some")
        self._recent.extend((time.monotonic(), accept) for accept in accepts)
        self._take(accepts)

    def _take(self, accepts: Iterable[_Accept]) -> None:
        launcher_ports: dict[str, set[int]] = {}
        for server, port, client in accepts:
            bundles = list(self._watched.get(server, {}).values())
            if not bundles or (bundles[-1].pod_uid, f"accepted {client}") in self._noted:
                continue
            if server not in launcher_ports:
                processes = containers.group_processes()
                pids = [pid for bundle in bundles for pid in bundle.find_pids(processes)]
                launcher_ports[server] = {port for pid in pids for port in find_launcher_ports(pid)}
            self._note(bundles[-1], f"{'launched' if port in launcher_ports[server] else 'accepted'} {client}")
        # On a full disk, the next round tries again.
        with contextlib.suppress(OSError):
            while self._unwritten:
                path, line = self._unwritten[0]
                with path.open("a") as file:
                    file.write(line)
                self._unwritten.popleft()

    def _note(self, bundle: containers.Bundle, fact: str) -> None:
        if (bundle.pod_uid, fact) not in self._noted:
            self._noted.add((bundle.pod_uid, fact))
            path = self._folder / FILE.format(namespace=bundle.get_annotation("sandbox-namespace"))
            self._unwritten.append((path, f"{bundle.pod_uid} {fact}\n"))


def _open_socket() -> socket.socket:
    listener = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_ALL_PROTOCOLS))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in _ACCEPTS_ONLY))
    listener.setsockopt(
        socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", len(_ACCEPTS_ONLY), ctypes.addressof(program))
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    listener.setblocking(False)
    # Whatever came before the filter was attached is thrown away.
    with contextlib.suppress(BlockingIOError):
        while listener.recv(1):
            pass
    return listener


def _read_address(bundle: containers.Bundle) -> str:
    """Return the address that the kubelet wrote in the pod's /etc/hosts. A pod on the node's network has none there."""
    for mount in bundle.config["mounts"]:
        if mount.get("destination") == "/etc/hosts":
            with contextlib.suppress(OSError), Path(mount["source"]).open(errors="replace") as file:
                text = file.read(4096)
                found = re.search(r"(?m)^(?!127\.)(\d+\.\d+\.\d+\.\d+)\t", text)
                return found[1] if found and "(host network)" not in text else ""
    return ""


def find_launcher_ports(pid: int) -> set[int]:
    """Return the ports on which the process listens, if it is a launcher."""
    with contextlib.suppress(OSError):
        words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ").split()[:4]
        if _LAUNCHERS & {word.rpartition("/")[2] for word in words}:
            sockets = list_sockets(pid, list_descriptors(pid))
            return {int(row[1].rpartition(":")[2], 16) for row in sockets if row[3] == _LISTENING}
    return set()


def parse(text: str) -> dict[str, tuple[str, ...]]:
    """Return the pods from which each accepted a connection, by uid. One that may have missed some is left out."""
    facts = [fields for line in text.split("\n")[:-1] if len(fields := line.split()) == 3]
    holders = defaultdict(set)
    clients: dict[str, set[str]] = {}
    for uid, verb, address in facts:
        if verb == "is":
            holders[address].add(uid)
            clients[uid] = set()
    for uid, verb, address in facts:
        if verb == "accepted" and uid in clients:
            clients[uid] |= holders[address] - {uid}
    missed = {uid for uid, verb, _ in facts if verb == "missed"}
    return {uid: tuple(sorted(found)) for uid, found in clients.items() if found or uid not in missed}
