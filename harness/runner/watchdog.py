"""Deciding when a test should stop waiting."""

from collections.abc import Collection

from harness.diagnosis.obstacles import hopeless
from harness.host.patience import Patience
from harness.kube.client import PATIENCE_SECONDS, Kube
from harness.model.failures import Failure
from harness.model.record import Record
from harness.runner.recorder import Recorder


class Watchdog:
    def __init__(self, kube: Kube, recorder: Recorder, tolerated: Collection[str]) -> None:
        self._kube = kube
        self._recorder = recorder
        self._tolerated = tolerated
        self._stuck, self._blind = Patience(), Patience(PATIENCE_SECONDS)

    def reason_to_give_up(self, record: Record) -> Failure | None:
        """Called again and again during a wait. It raises if the run is stopped, or the record cannot be kept up."""
        deadline = self._kube.deadline
        deadline.pause(0)
        if trouble := self._recorder.trouble():
            self._kube.connection.explain_silence()
        if self._blind.has_run_out(trouble.failure if trouble else None) or (trouble and not deadline.remaining):
            assert trouble
            raise trouble
        found = hopeless(record)
        return (
            found if self._stuck.has_run_out(found if found and found.cause not in self._tolerated else None) else None
        )
