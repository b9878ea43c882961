"""Deciding when a test should stop waiting."""

import time
from collections.abc import Collection

from harness.diagnosis.obstacles import obstacles
from harness.diagnosis.waits import Obstacle
from harness.host.patience import Patience
from harness.kube.client import PATIENCE_SECONDS, Kube
from harness.model import tfjob
from harness.model.failures import Failure
from harness.model.record import Record
from harness.runner.recorder import Recorder

# While nothing changes, how often the record is judged, and how often the operator is asked after.
_JUDGE_SECONDS = 0.5
_LOOK_SECONDS = 5


class Watchdog:
    def __init__(self, kube: Kube, recorder: Recorder, tolerated: Collection[str]) -> None:
        self._kube = kube
        self._recorder = recorder
        self._tolerated = tolerated
        self._blind = Patience(PATIENCE_SECONDS)
        self._since: dict[tuple[str, float], float] = {}
        self._changes_judged = 0
        self._judged_at = self._looked_at = self._next_closer_look = time.monotonic()

    def reason_to_give_up(self, record: Record) -> Failure | None:
        """Called again and again during a wait. It raises if the run is stopped, or the record cannot be kept up."""
        self._check_sight()
        now, has_changed = time.monotonic(), len(record.changes) != self._changes_judged
        if tfjob.final_condition(record.job) or not (has_changed or now - self._judged_at >= _JUDGE_SECONDS):
            return None
        self._changes_judged, self._judged_at = len(record.changes), now
        if has_changed:
            self._looked_at = now
        elif now - self._looked_at >= _LOOK_SECONDS:
            self._recorder.look_at_operator()
            self._looked_at = time.monotonic()

        found = self._not_tolerated(record)
        self._since = {key: self._since.get(key, now) for key in {(each.failure.cause, each.wait) for each in found}}
        overdue = [wait for (_, wait), since in self._since.items() if now - since >= wait]
        if not overdue or now < self._next_closer_look:
            return None
        # With the logs, and the nodes as they are now, it may have another cause or prove to be no obstacle.
        self._next_closer_look = now + _LOOK_SECONDS
        whole = self._recorder.add_context(record.model_copy(update={"logs": self._recorder.logs_so_far()}))
        return next((each.failure for each in self._not_tolerated(whole) if each.wait <= max(overdue)), None)

    def _not_tolerated(self, record: Record) -> list[Obstacle]:
        return [found for found in obstacles(record) if found.failure.cause not in self._tolerated]

    def _check_sight(self) -> None:
        deadline = self._kube.deadline
        deadline.pause(0)
        if trouble := self._recorder.trouble():
            self._kube.connection.explain_silence()
        if self._blind.has_run_out(trouble.failure if trouble else None) or (trouble and not deadline.remaining):
            assert trouble
            raise trouble
