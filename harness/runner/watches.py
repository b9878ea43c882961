"""The watches that feed tests' records. Tests that can see each other's namespaces share one set."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness.kube import paths
from harness.kube.connection import Connection
from harness.kube.errors import ApiError
from harness.kube.streams import Watch
from harness.model import tfjob
from harness.model.objects import Json, dig

_COLLECTIONS = {
    tfjob.KIND: (paths.group(tfjob.API_VERSION), tfjob.PLURAL),
    "Pod": (paths.CORE, "pods"),
    "Service": (paths.CORE, "services"),
    "Event": (paths.CORE, "events"),
}
# Long enough for the next test to find them still open.
_LINGER_SECONDS = 1


@dataclass(frozen=True)
class Listener:
    namespace: str
    # Each takes a kind and an object, and `see` also whether that was deleted. One thread calls for each kind.
    wants: Callable[[str, Json], bool]
    see: Callable[[str, Json, bool], None]


class Feed:
    """A watch on each kind, in one namespace or in all. A listener hears of what changes once it has joined."""

    def __init__(self, connection: Connection, namespace: str | None) -> None:
        self.listeners: tuple[Listener, ...] = ()
        self._watches = [
            Watch(
                connection,
                paths.collection(*place, namespace),
                partial(self._tell, kind),
                partial(self._is_wanted, kind),
            )
            for kind, place in _COLLECTIONS.items()
        ]

    def _audience(self, kind: str, obj: Json) -> list[Listener]:
        namespace = dig(obj, "metadata", "namespace")
        return [each for each in self.listeners if each.namespace == namespace and each.wants(kind, obj)]

    def _is_wanted(self, kind: str, obj: Json) -> bool:
        return bool(self._audience(kind, obj))

    def _tell(self, kind: str, obj: Json, deleted: bool) -> None:
        for listener in self._audience(kind, obj):
            listener.see(kind, obj, deleted)

    def wait_until_watching(self, seconds: float) -> None:
        for watch in self._watches:
            watch.tried.wait(seconds)

    def trouble(self) -> ApiError | None:
        """Why it is not keeping up, if it is not."""
        for watch in self._watches:
            watch.check()
        return next((watch.trouble for watch in self._watches if watch.trouble), None)

    def close(self) -> None:
        for watch in self._watches:
            watch.close()


class Watches:
    """`cluster_wide` is for a cluster of our own. In someone else's, nothing but the tests' namespaces is read."""

    def __init__(self, *, cluster_wide: bool) -> None:
        self._cluster_wide = cluster_wide
        self._feeds: dict[str | None, Feed] = {}
        self._guard = threading.Lock()

    def join(self, connection: Connection, listener: Listener) -> Feed:
        scope = self._scope_of(listener)
        with self._guard:
            feed = self._feeds[scope] = self._feeds.get(scope) or Feed(connection, scope)
            feed.listeners += (listener,)
            return feed

    def leave(self, listener: Listener) -> None:
        scope = self._scope_of(listener)
        with self._guard:
            feed = self._feeds[scope]
            feed.listeners = tuple(each for each in feed.listeners if each is not listener)
        closing = threading.Timer(_LINGER_SECONDS, self._close_if_unused, [scope])
        closing.daemon = True
        closing.start()

    def _scope_of(self, listener: Listener) -> str | None:
        return None if self._cluster_wide else listener.namespace

    def _close_if_unused(self, scope: str | None) -> None:
        with self._guard:
            if scope in self._feeds and not self._feeds[scope].listeners:
                self._feeds.pop(scope).close()
