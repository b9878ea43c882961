"""The jobs that wait for a pass. No job is in two passes at once."""

import threading
import time
from collections import Counter
from typing import Generic, TypeVar

Key = TypeVar("Key")

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.01, 1


class WorkQueue(Generic[Key]):
    def __init__(self) -> None:
        self._changed = threading.Condition()
        # This is an ordered set.
        self._waiting: dict[Key, None] = {}
        # These are in a pass, since these times.
        self._taken: dict[Key, float] = {}
        self._timers: dict[Key, threading.Timer] = {}
        self._failures: Counter[Key] = Counter()
        self.added = self.finished = self.errors = 0

    def measure_longest_pass(self) -> float:
        return max((time.monotonic() - began for began in self._taken.copy().values()), default=0)

    def add(self, key: Key) -> None:
        with self._changed:
            self.added += key not in self._waiting
            self._waiting[key] = None
            self._changed.notify()

    def take(self) -> Key:
        with self._changed:
            while (key := next((key for key in self._waiting if key not in self._taken), None)) is None:
                self._changed.wait()
            del self._waiting[key]
            self._taken[key] = time.monotonic()
            if timer := self._timers.pop(key, None):
                timer.cancel()
            return key

    def finish(self, key: Key, again_in: float | None) -> None:
        del self._failures[key]
        self._release(key, again_in)

    def retry(self, key: Key) -> None:
        self._failures[key] += 1
        self.errors += 1
        self._release(key, min(_FIRST_RETRY_SECONDS * 2 ** min(self._failures[key], 10), _LONGEST_RETRY_SECONDS))

    def _release(self, key: Key, again_in: float | None) -> None:
        with self._changed:
            if again_in and 0 < again_in < threading.TIMEOUT_MAX:
                timer = self._timers[key] = threading.Timer(again_in, self.add, [key])
                timer.daemon = True
                timer.start()
            del self._taken[key]
            self.finished += 1
            self._changed.notify()
