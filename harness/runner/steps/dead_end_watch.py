"""End a wait that nothing is left to meet: the operator is idle, no timer is due, and no pod can help."""

import time
from collections.abc import Sequence
from dataclasses import replace

from harness.diagnosis import grace
from harness.diagnosis.pod_history import is_finished
from harness.host import clock
from harness.kube.client import Kube
from harness.runner.checks import dead_ends
from harness.runner.checks.evaluate import Observed, find_mismatches, get_log_owner
from harness.runner.recording.children import fetch_children
from harness.runner.recording.recorder import Recorder
from harness.runner.steps.catching_up import OperatorProgress, measure_answer
from harness.specs.schema.checks import Check
from harness.specs.schema.spec import Spec

_LOOK_SECONDS = 0.5
# The operator must be seen idle twice, this far apart. That covers a requeue that it has put off without an error.
_IDLE_SECONDS = 3
# What is fetched to confirm a dead end may show that there is none. It is fetched again after this.
_CONFIRM_SECONDS = 3


class DeadEndWatch:
    def __init__(self, kube: Kube, recorder: Recorder, progress: OperatorProgress, spec: Spec) -> None:
        self._kube = kube
        self._recorder = recorder
        self._progress = progress
        self._spec = spec
        self._next_look = 0.0
        # These are the last chance as it was when the operator was first seen idle after it, and the time of that.
        self._first_idle: tuple[float, float] | None = None

    def is_reached(self, observed: Observed, awaited: Sequence[Check]) -> bool:
        """Return whether these checks can no longer come true. With none, return whether the whole job is at rest.

        No wait is of use either, once the job has ended otherwise than the test expects.
        """
        record = observed.record
        # This also leaves a moment for the pods' statuses that follow a job's end.
        is_active = record.changes and time.time() - record.changes[-1].at < _LOOK_SECONDS
        if is_active or clock.now() < self._next_look or self._recorder.get_watch_error():
            return False
        self._next_look = clock.now() + _LOOK_SECONDS
        if dead_ends.has_ended_wrongly(observed, self._spec.declared):
            return True
        state = observed.new_state().at_end_of(record.changes)
        unmet = [check for check in awaited if find_mismatches([check], state, observed)]
        if awaited and not unmet:
            return False
        last_chance = self._find_last_chance(observed, unmet)
        if time.time() < last_chance or not self._is_operator_idle(observed, unmet, last_chance):
            return False
        if not self._first_idle or self._first_idle[0] != last_chance:
            if owners := {get_log_owner(check, observed) for check in unmet if check.logs}:
                self._recorder.logs.read_to_end(owners, self._kube.deadline)
            self._first_idle = last_chance, clock.now()
        # No queue shows an event that is still on its way. How late it may be is known from the first answer.
        patience = max(_IDLE_SECONDS, measure_answer(record)) if record.pods or record.outcome else grace.SHORT
        return clock.now() - self._first_idle[1] >= patience and self._confirm(observed, unmet)

    def begin_wait(self) -> None:
        self._first_idle = None

    def _find_last_chance(self, observed: Observed, unmet: Sequence[Check]) -> float:
        time_limit = time.time() + self._kube.deadline.remaining
        return dead_ends.find_last_chance(observed, unmet, self._spec.job, time_limit, self._spec.other_objects)

    def _is_operator_idle(self, observed: Observed, unmet: Sequence[Check], last_chance: float) -> bool:
        if not (caught_up := self._progress.poll()):
            return False
        # An operator that shows nothing of its work is trusted only once what is waited on has long been over.
        objects = [observed.objects.get(check.object) or {} for check in unmet if check.object]
        is_over = dead_ends.has_ended(observed.record) or any(map(is_finished, objects))
        return caught_up.is_proven or (is_over and time.time() > last_chance + dead_ends.UNSEEN_SECONDS)

    def _confirm(self, observed: Observed, unmet: Sequence[Check]) -> bool:
        """Judge again with the operator's log and what else it has made, and make sure that no watch is behind."""
        record = self._recorder.add_context(observed.record)
        children = () if record.job_deleted else fetch_children(self._kube, record)
        whole = replace(observed, record=record.model_copy(update={"children": children}))
        is_past = children is not None and self._find_last_chance(whole, unmet) <= time.time()
        if is_past and not self._recorder.logs.has_unreported_exit():
            kinds = [record.job_kind.name, "Pod", "Service", *("Event" for check in unmet if check.event)]
            self._recorder.catch_up(kinds, self._kube.deadline)
            now = self._recorder.snapshot()
            if (len(now.changes), len(now.events)) == (len(record.changes), len(record.events)):
                return True
        self._next_look = clock.now() + _CONFIRM_SECONDS
        return False
