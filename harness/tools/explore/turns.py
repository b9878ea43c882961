"""Let scenarios run side by side, and now and then give the operator to one that would disturb the others."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.host import clock
from harness.host.deadline import Deadline

# A turn alone must first wait for every other scenario to end, so those that want one are gathered for this long.
_GATHERING_SECONDS = 20
# They are gathered for longer after slow turns, so that new scenarios have this many times as long as those took.
_SHARED_FACTOR = 6
_MOST_GATHERING_SECONDS = 90


class Turns:
    def __init__(self, at_a_time: int, budget: Deadline) -> None:
        self._at_a_time, self._budget = at_a_time, budget
        self._gather(_GATHERING_SECONDS)
        self._changed = threading.Condition()
        self._sharing = self._waiting_urgently = self._waiting_to_be_alone = 0
        self._is_taken = False

    @contextmanager
    def share(self, *, is_urgent: bool) -> Iterator[None]:
        """Wait for a place. An urgent scenario, which belongs to a finding, gets the next."""

        def has_place() -> bool:
            is_closed = self._is_taken or (self._waiting_to_be_alone and not self._gathering.remaining)
            return not is_closed and self._sharing < self._at_a_time and (is_urgent or not self._waiting_urgently)

        with self._changed:
            self._waiting_urgently += is_urgent
            self._wait_for(has_place)
            self._waiting_urgently -= is_urgent
            self._sharing += 1
        try:
            yield
        finally:
            with self._changed:
                self._sharing -= 1
                self._changed.notify_all()

    @contextmanager
    def be_alone(self) -> Iterator[None]:
        with self._changed:
            self._waiting_to_be_alone += 1
            self._wait_for(lambda: not (self._is_taken or self._sharing or self._is_gathering()))
            self._waiting_to_be_alone -= 1
            self._is_taken = True
        try:
            yield
        finally:
            with self._changed:
                self._is_taken = False
                if not self._waiting_to_be_alone:
                    taken = clock.now() - self._closed_at
                    self._gather(min(max(taken * _SHARED_FACTOR, _GATHERING_SECONDS), _MOST_GATHERING_SECONDS))
                self._changed.notify_all()

    def wait_for_gathering(self) -> None:
        """Wait until everyone has had this turn alone, so that a new request is for the next."""
        with self._changed:
            self._wait_for(lambda: self._is_gathering() or not self._budget.remaining)

    def _gather(self, seconds: float) -> None:
        self._gathering = self._budget.at_most(seconds)
        self._closed_at = clock.now() + seconds

    def _is_gathering(self) -> bool:
        return bool(self._gathering.remaining and self._budget.remaining)

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.wait(0.5)
            self._budget.pause(0)
