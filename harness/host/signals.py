"""Taking note of the signals that ask a command to stop, so that it can do so in its own time."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class Received:
    def __init__(self) -> None:
        self.first: signal.Signals | None = None
        self.stop = threading.Event()

    def note(self, number: int, _frame: object) -> None:
        self.first = self.first or signal.Signals(number)
        # The code that we interrupt may hold the event's lock.
        threading.Thread(target=self.stop.set).start()


@contextlib.contextmanager
def noting() -> Iterator[Received]:
    received = Received()
    # Under nohup, a hang-up is meant to be ignored.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    previous = {number: signal.signal(number, received.note) for number in (signal.SIGINT, signal.SIGTERM, *hang_up)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
