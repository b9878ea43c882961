"""Split a watch's stream into events, so that those of one namespace can be kept back."""

import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from io import BufferedIOBase


@dataclass(eq=False)
class Watch:
    client: str
    resource: str
    # This breaks its connection to the API server.
    cut: Callable[[], None]
    is_client_connected: Callable[[], bool]
    send: Callable[[bytes], object]
    # This says whether the API server has sent something that has not been read.
    has_unread: Callable[[], bool] = bool
    has_expired: bool = False
    _backlog: list[bytes] = field(default_factory=list)
    _sending: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_sending(self) -> bool:
        return self._sending.locked()

    def deliver(self, events: Collection[bytes], list_held: Callable[[], Collection[str]]) -> None:
        """Send these events and those that were kept back, in order, but for any that names a held namespace."""
        with self._sending:
            held = list_held()
            waiting = [*self._backlog, *events]
            self._backlog = []
            if self.has_expired:
                return
            for event in waiting:
                if any(namespace.encode() in event for namespace in held) or (self._backlog and _is_bookmark(event)):
                    self._backlog.append(event)
                else:
                    self.send(event)


def _is_bookmark(event: bytes) -> bool:
    # A bookmark says that the client has had every earlier event. All jobs need the one that ends a listing.
    return b"BOOKMARK" in event[:24] and b"k8s.io/initial-events-end" not in event


def read_events(stream: BufferedIOBase, content_type: str) -> Iterator[bytes]:
    """Yield each event with its framing: a length before it in protobuf, and a newline after it in JSON."""
    if "protobuf" not in content_type:
        yield from iter(stream.readline, b"")
        return
    while length := stream.read(4):
        yield length + stream.read(int.from_bytes(length, "big"))
