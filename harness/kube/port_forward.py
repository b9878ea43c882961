"""Reach a pod's port as `kubectl port-forward` does. Unlike the API server's proxy, this passes a token on."""

import contextlib
import socket
from typing import Any

from harness.host.threads import Background
from harness.kube import paths
from harness.kube.connection import Connection
from harness.model.objects import Json

# Each message starts with its channel. The other one has errors.
_DATA = b"\0"


def forward_port(connection: Connection, pod: Json, port: int, timeout: float) -> socket.socket:
    """Return a socket that leads to the port. It is closed from the other end if nothing listens there."""
    stream = connection.open_websocket(f"{paths.of_pod(pod)}/portforward?ports={port}", timeout)
    near, far = socket.socketpair()
    near.settimeout(timeout)
    Background(lambda: _send(far, stream))
    Background(lambda: _receive(stream, far))
    return near


def _send(local: socket.socket, stream: Any) -> None:
    with contextlib.closing(local), contextlib.suppress(Exception):
        while data := local.recv(1 << 16):
            stream.send_binary(_DATA + data)
    with contextlib.suppress(OSError):
        stream.abort()
    stream.shutdown()


def _receive(stream: Any, local: socket.socket) -> None:
    with contextlib.suppress(Exception):
        # Each of the two channels first names its port.
        stream.recv()
        stream.recv()
        while isinstance(message := stream.recv(), bytes) and message.startswith(_DATA):
            local.sendall(message[1:])
    with contextlib.suppress(OSError):
        local.shutdown(socket.SHUT_RDWR)
