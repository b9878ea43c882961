"""Work on threads that can be abandoned: unlike an executor's, they do not hold up the process's exit."""

import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from harness.model.failures import error

T = TypeVar("T")

# Held while a client library is first imported. Google's and Kubernetes' share modules that import each other,
# and two threads that enter those from different ends leave them broken for good.
importing = threading.RLock()


class Background(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._future: Future[T] = Future()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._future.set_result(work())
        except BaseException as exception:
            self._future.set_exception(exception)

    def ends_within(self, seconds: float | None) -> bool:
        return bool(wait([self._future], seconds).done)

    def result(self, seconds: float | None = None) -> T:
        if not self.ends_within(seconds):
            frame = sys._current_frames().get(self._thread.ident or 0)
            stack = "".join(traceback.format_stack(frame, limit=8)) if frame else ""
            raise error("timed-out", f"it hung, and was abandoned after {seconds:.0f} s", [stack])
        return self._future.result()


def side_by_side(works: Iterable[Callable[[], T]]) -> list[T]:
    """Their results. A failure is raised only once all have ended, so that none is left running unseen."""
    started = [Background(work) for work in works]
    for each in started:
        each.ends_within(None)
    return [each.result() for each in started]
