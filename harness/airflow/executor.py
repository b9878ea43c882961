"""The executor of `run --airflow`. Its scheduler wakes when a task ends, and otherwise leaves the CPU to the tests."""

import time
from typing import Any

from airflow.executors.local_executor import LocalExecutor

# After a task has ended, the scheduler needs a round to skip those with nothing to do, and one to start the next.
_ROUNDS_AFTER_A_TASK = 2
# Until a task has ended the scheduler is looking for the run. After that, only a retry comes by the clock.
_FIRST_WAIT_SECONDS = 0.1
_LATER_WAIT_SECONDS = 1
_POLL_SECONDS = 0.02


class WakingExecutor(LocalExecutor):
    _rounds_due = 0
    _wait_seconds = _FIRST_WAIT_SECONDS

    def sync(self) -> None:
        """End one of the scheduler's rounds, at once if another is due."""
        end = time.monotonic() + self._wait_seconds
        super().sync()
        while not self._rounds_due and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
            super().sync()
        self._rounds_due = max(self._rounds_due - 1, 0)

    def change_state(self, key: Any, state: Any, *args: Any, **kwargs: Any) -> None:
        super().change_state(key, state, *args, **kwargs)
        if state != "running":
            self._rounds_due, self._wait_seconds = _ROUNDS_AFTER_A_TASK, _LATER_WAIT_SECONDS
