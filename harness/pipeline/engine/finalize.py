"""This module closes a build, which either finishes or is aborted, and writes its summary and page."""

import threading
import time
from itertools import islice

from harness.config import layers
from harness.formats import prow
from harness.history import commits, streaks, summaries
from harness.history.streaks import Streak
from harness.history.summaries import BuildSummary
from harness.host import files
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.host.threads import Background
from harness.model.failures import Failure, explain
from harness.model.outcomes import FINISH, TEARDOWN, Case, Outcome
from harness.model.verdict import Verdict
from harness.pipeline.builds import debugging, heartbeat, rerun
from harness.pipeline.builds.build import Build
from harness.pipeline.engine.timed_attempt import run_attempt, run_with_timeout
from harness.pipeline.steps import results, teardown
from harness.reports import console
from harness.reports.html import build_page
from harness.stores.store import open_store

# A best-effort upload gets this long, and `sweep` repeats it if it fails.
_LAST_TRY_SECONDS = 10
_LAST_COLLECT_SECONDS = 3
_PAGE_TIMEOUT = 60
# This fits into Prow's 15 s grace period after a signal.
_ABORTED_PAGE_TIMEOUT = 5
# No more builds are asked for after this long, and an answer may take as long again.
_CHARTED_BUILDS = 20
_HISTORY_SECONDS = 5
_COMMITS_SECONDS = 20


def finish(build: Build) -> Verdict:
    """Publish and close the build. Publishing is a step like any other, so a build that cannot be published fails."""
    with log_and_ignore(Exception, "save the operator's commits"):
        results.save_commits(build, Deadline(_COMMITS_SECONDS, build.stop))
    published = not run_attempt(build, FINISH, results.publish).failure
    finished_json = _write_summary(build)
    write_page(build)
    if published and build.bucket:
        last = run_with_timeout(
            build, FINISH, lambda _, deadline: results.publish(build, deadline, finished_json), build.stop
        )
        if last.failure and build.save_outcome(FINISH, last):
            published = False
            finished_json = _write_summary(build)
            write_page(build)
    with build.lock():
        _write_finished_json(build, finished_json)
    if not published:
        try_to_publish(build)
    return _release_guardian(build)


def abort(build: Build, reason: Failure) -> Verdict:
    """Close the build as failed, and start to upload that before the teardown, which may take minutes."""
    build.stop.set()
    try:
        with build.lock():
            if not build.is_closed:
                _fail_unfinished_cases(build, reason)
                _write_finished_json(build, _write_summary(build))
    finally:
        # Even if nothing can be written, the cluster must go.
        upload = Background(lambda: _publish_with_page(build))
        _tear_down_after_closing(build)
    upload.result()
    write_page(build, is_aborted=True)
    try_to_publish(build)
    return _release_guardian(build)


def _publish_with_page(build: Build) -> None:
    # The verdict does not wait for the page.
    is_reachable = try_to_publish(build)
    write_page(build, is_aborted=True)
    if is_reachable:
        try_to_publish(build)


def report_lost(build: Build, case: Case, failure: Failure) -> None:
    """Fail a case whose process a driver saw end badly, unless the case has saved a cause of its own."""
    outcome = build.verdict().outcomes[case]
    if not outcome.failure or outcome.unfinished:
        lost = outcome.model_copy(update={"failure": failure, "skip_reason": None})
        if failure.cause == "timed-out":
            # It ran until now. When a killed one ended is not known.
            lost = lost.model_copy(update={"seconds": _measure_since(outcome.started_at)})
        if build.save_outcome(case, lost):
            log.info(console.format_end(case, lost))


def try_to_publish(build: Build) -> bool:
    with log_and_ignore(Exception, "upload the build"):
        Background(lambda: results.publish(build, Deadline(_LAST_TRY_SECONDS))).result(_LAST_TRY_SECONDS)
        return True
    return False


def _fail_unfinished_cases(build: Build, reason: Failure) -> None:
    stopped = {
        case: found.model_copy(update={"failure": reason, "seconds": _measure_since(found.started_at)})
        for case in build.plan.cases
        if (found := build.outcome(case)) and found.unfinished
    }
    # The last step always fails, so that JUnit is red even if nothing was running.
    build.outcomes.overwrite({FINISH: Outcome(failure=reason)} | stopped)
    not_run = Outcome(failure=reason.model_copy(update={"summary": f"not run, because {reason.summary}"}), not_run=True)
    build.outcomes.overwrite(
        {case: not_run for case, outcome in build.verdict().outcomes.items() if outcome.unfinished}
    )


def _measure_since(start: float | None) -> float:
    return round(max(0.0, time.time() - start), 3) if start else 0.0


def _write_summary(build: Build) -> bytes:
    discard_page(build)
    verdict = build.verdict()
    build.folder.append_to_log(console.format_summary(verdict))
    return build.finished_json(verdict)


def _write_finished_json(build: Build, finished_json: bytes) -> None:
    if build.is_closed:
        return
    build.folder.free_reserve()
    build.mark_started()
    if build.plan.under_prow:
        path = build.folder.artifacts / layers.get_prow_metadata_name()
        build.folder.write(path, prow.render_sidecar_metadata(finished_json, files.read(path)))
    build.folder.write(build.folder.finished, finished_json)


def is_torn_down(build: Build) -> bool:
    recorded = build.outcome(TEARDOWN)
    return (recorded is not None and not recorded.failure) or (build.folder.state / "torn-down-later").exists()


def _tear_down_after_closing(build: Build) -> None:
    if is_torn_down(build):
        return
    # Teardown destroys the operator's log, which is never more wanted than when a run has timed out.
    with log_and_ignore(Exception, "collect logs before the teardown"):
        Background(lambda: results.collect(build, Deadline(_LAST_COLLECT_SECONDS))).result(_LAST_COLLECT_SECONDS)
    earlier = build.outcome(TEARDOWN)
    beginning = {"started_at": time.time()}
    outcome = run_with_timeout(build, TEARDOWN, teardown.tear_down, threading.Event()).model_copy(update=beginning)
    log.info(console.format_end(TEARDOWN, outcome))
    with build.lock():
        # A teardown that had failed by itself stays a failure: it may be all that makes the build red.
        if earlier and earlier.failure and not build.verdict().failures.get(FINISH):
            if not outcome.failure:
                build.folder.write(build.folder.state / "torn-down-later", b"")
        else:
            build.outcomes.overwrite({TEARDOWN: outcome})


def _release_guardian(build: Build) -> Verdict:
    # If the cluster is still there, the guardian stays, and tries the teardown again once the owner has gone.
    if is_torn_down(build):
        heartbeat.stop_guardian(build)
    return build.verdict()


def write_page(build: Build, *, is_aborted: bool = False) -> None:
    try:
        rendering = Background(lambda: build_page.render_files(_make_page_data(build, with_history=not is_aborted)))
        for name, content in rendering.result(_ABORTED_PAGE_TIMEOUT if is_aborted else _PAGE_TIMEOUT).items():
            files.replace(build.folder.artifacts / name, content)
    except Exception as exception:
        log.info("     note: the build's page could not be written: %s", explain(exception).summary)


def discard_page(build: Build) -> None:
    """Remove the page when the verdict changes, since rendering the next may fail and this one would be wrong."""
    with log_and_ignore(OSError, "remove the build's page"):
        (build.folder.artifacts / prow.PAGE).unlink(missing_ok=True)


def _make_page_data(build: Build, *, with_history: bool) -> build_page.PageData:
    plan, verdict = build.plan, build.verdict()
    facts = build.facts | verdict.facts
    commit = facts.get(prow.COMMIT_KEY)
    dated: dict[Case, Streak] = {}
    if with_history and plan.is_on_dashboard and not (verdict.passed or plan.under_prow):
        with log_and_ignore(Exception, "read earlier builds"):
            dated = Background(lambda: _read_streaks(build, verdict)).result(2 * _HISTORY_SECONDS)
    earlier: list[BuildSummary] = []
    if with_history and any(outcome.metrics for outcome in verdict.tests.values()):
        with log_and_ignore(Exception, "read the metrics of earlier builds"):
            earlier = Background(lambda: list(islice(build.earlier_builds, _CHARTED_BUILDS))).result(_HISTORY_SECONDS)
    return build_page.PageData(
        job=build.settings.job,
        build_id=plan.build_id,
        started_at=plan.started_at,
        ended_at=max(time.time(), plan.started_at),
        verdict=verdict,
        facts=facts,
        commands=rerun.list_commands(plan, verdict, commit),
        streaks=dated,
        earlier=earlier,
        artifacts=build.folder.artifacts,
        log=build.folder.log,
        address=build.address,
        inspections=debugging.list_commands(build, verdict),
    )


def _read_streaks(build: Build, verdict: Verdict) -> dict[Case, Streak]:
    store = open_store(build.settings.results, _HISTORY_SECONDS)
    summary = summaries.summarise(
        build.path_in_results, build.settings.job, build.plan.started_at, build.facts, verdict
    )
    return streaks.read_streaks(store, summary, Deadline(_HISTORY_SECONDS), commits.read_local_log(build.folder.root))
