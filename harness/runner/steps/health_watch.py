"""End a wait early when the job goes on training to no purpose."""

import time

from harness.host import clock
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model.failures import Failure
from harness.model.record import Record
from harness.runner.checks import health
from harness.runner.checks.judging import suggest_tolerating
from harness.runner.recording.connections import fetch_connections
from harness.runner.recording.recorder import Recorder
from harness.specs.schema.spec import Spec

_LOOK_SECONDS = 3
# After a slow look at long logs, the next one waits this many times as long as it took.
_PAUSE_FACTOR = 100


class HealthWatch:
    def __init__(self, kube: Kube, recorder: Recorder, spec: Spec) -> None:
        self._kube, self._recorder, self._spec = kube, recorder, spec
        self._is_judged = health.is_judged(spec)
        self._due = clock.now() + _LOOK_SECONDS
        self._suspected: set[str] = set()

    def find_reason_to_give_up(self, record: Record) -> Failure | None:
        """Return what two looks in a row have found, since a node may note a connection after the log has moved on."""
        if not self._is_judged or record.final_condition or clock.now() < self._due:
            return None
        began = time.thread_time()
        logs = self._recorder.logs.snapshot()
        connections = fetch_connections(self._kube.within(Deadline(_LOOK_SECONDS)), record)
        whole = record.model_copy(update={"logs": logs, "connections": connections})
        found = health.find_health_failures(whole, self._spec, is_early=True)
        confirmed = next((failure for failure in found if failure.cause in self._suspected), None)
        self._suspected = {failure.cause for failure in found}
        self._due = clock.now() + max(_LOOK_SECONDS, 0 if found else _PAUSE_FACTOR * (time.thread_time() - began))
        return confirmed and suggest_tolerating(confirmed)
