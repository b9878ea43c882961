"""Know, from evidence, when the operator has caught up with what a test has done."""

import time
from typing import NamedTuple

from harness.kube.client import Kube
from harness.runner.recording.recorder import Recorder

_QUIET_SECONDS = 3


class CaughtUp(NamedTuple):
    """The operator has seen all that is in the record, and has no work left but what a timer may bring."""

    # Nothing has happened to the job since this time, by `time.time()`.
    since: float
    # This is false if the operator shows nothing of its work, and has only been quiet.
    is_proven: bool


class OperatorProgress:
    def __init__(self, kube: Kube, recorder: Recorder) -> None:
        self._kube = kube
        self._recorder = recorder

    def poll(self) -> CaughtUp | None:
        """Look once, and return None if the operator may still have work to do."""
        record = self._recorder.snapshot()
        latest = max((each.at for each in (*record.changes[-1:], *record.actions[-1:])), default=0)
        return CaughtUp(latest, is_proven=False) if time.time() - latest >= _QUIET_SECONDS else None

    def wait(self) -> CaughtUp:
        return self._kube.deadline.wait_for("the operator to catch up", self.poll)
