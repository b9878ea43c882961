"""Running one step or test so that, however it ends, a record says so."""

import threading
import time
from collections.abc import Callable

from harness.diagnosis.steps import sharpened
from harness.host.deadline import Deadline, Stopped
from harness.host.terminal import log
from harness.host.threads import Background
from harness.model.failures import explain
from harness.model.outcomes import STARTED, Attempt, Case, Outcome
from harness.pipeline.build import Build
from harness.reports import lines

Work = Callable[[Build, Deadline], Outcome]


def attempt(build: Build, case: Case, work: Work, earlier: tuple[Attempt, ...] = ()) -> Outcome:
    """It stands recorded as failed from its start until it has ended otherwise."""
    beginning = {"started_at": time.time(), "earlier": earlier}
    if build.stop.is_set() or not build.record(case, STARTED.model_copy(update=beginning)):
        raise Stopped
    log.info(lines.started(case, build.plan.seconds_for(case), len(earlier) + 1))
    outcome = bounded(build, case, work, build.stop).model_copy(update=beginning)
    if build.stop.is_set() or not build.record(case, outcome):
        raise Stopped
    log.info(lines.ended(case, outcome))
    return outcome


def bounded(build: Build, case: Case, work: Work, stop: threading.Event) -> Outcome:
    """Work normally meets its own deadline and says what it waited for. If it hangs, it is left behind."""
    seconds, start = build.plan.seconds_for(case), time.monotonic()
    time_to_explain = min(max(seconds, 5), 30)
    try:
        outcome = Background(lambda: work(build, Deadline(seconds, stop))).result(seconds + time_to_explain)
    except (Exception, SystemExit) as exception:
        outcome = Outcome(failure=explain(exception))
    failure = outcome.failure and sharpened(outcome.failure)
    failure = images.explain(failure) if failure and (images := build.images()) else failure
    return outcome.model_copy(update={"failure": failure, "seconds": round(time.monotonic() - start, 3)})
