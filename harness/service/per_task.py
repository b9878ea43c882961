"""This driver handles one Airflow task's request, in a process that may share only the results with the last."""

import contextlib
import contextvars
import datetime
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness.config import step_table
from harness.config.settings import Settings
from harness.formats import junit, links, prow
from harness.host import locks, network, terminal
from harness.host.deadline import Deadline, Stopped
from harness.host.terminal import log, log_and_ignore
from harness.model import outcomes
from harness.model.failures import Failure, HarnessError, explain
from harness.model.outcomes import Case, Outcome
from harness.model.text import shorten
from harness.pipeline.builds import bucket_sync, create, debugging, heartbeat
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.plan import Plan
from harness.pipeline.builds.shared_build import SharedBuild
from harness.pipeline.engine import executor, finalize, timed_attempt
from harness.pipeline.steps.operator_source import OperatorSource
from harness.reports import console
from harness.service import (
    alerts,
    bisect_requests,
    moved_folder,
    run_settings,
    scheduled_jobs,
    step_messages,
    task_states,
)
from harness.service.step_messages import RUN_AGAIN, DagRun, StepReply, StepRequest
from harness.stores.store import is_bucket

_BUCKET_RETRY_TIMEOUT = 30
# When a run is marked failed, its tasks live some 10 s more while the wrap-up starts at once.
_EARLIER_TASK_SECONDS = 30
# This lets the step report a hang first, since it can show the stack.
_LIMIT_MARGIN_SECONDS = 10
_MAX_LISTED = 10
_NOT_RUN_AGAIN = "The task was cleared, but nothing was run again: this is its earlier result."


def handle_request(request: StepRequest) -> StepReply:
    """Handle the request. This never raises, because the reply carries any failure."""
    # The listener for limits is set for this request alone.
    reply = contextvars.copy_context().run(_dispatch, request)
    # A run that was stopped before it had a build says nothing about its job.
    is_void = not reply.build and reply.failure and reply.failure.cause == "interrupted"
    if request.action == "finish" and not is_void:
        _send_alert(request.run, reply)
        with log_and_ignore(Exception, "tell whether there is something to bisect"):
            job = scheduled_jobs.load().job(request.run.job)
            if job.bisect and reply.failure and (wanted := bisect_requests.find_request(job)):
                return reply.model_copy(update={"bisect": wanted.latest})
    return reply


def _dispatch(request: StepRequest) -> StepReply:
    reply = StepReply()
    try:
        found = _restore_secrets(moved_folder.follow(_find_build(request)), request.run) if request.build else None
        if request.action == "finish" and (stop := _find_stop_before_build(request, found)):
            return StepReply(failure=stop)
        build = found or _open_build(request.run)
        terminal.set_level(verbose=build.settings.verbose)
        reply = _describe_build(build, request.run)
        if request.action == "open":
            # The first step reports a bucket that cannot be written.
            finalize.try_to_publish(build)
            return reply
        log.info("     build %s: %s", build.plan.build_id, reply.link)
        timed_attempt.limit_listener.set(partial(_announce_limit, build))
        _announce_limit(build, None)
        if request.action == "finish":
            return reply.model_copy(update=_finish(build, request))
        if request.action == "abandon":
            if not build.is_closed:
                _stop(build, task_states.explain_stop("clearing it"))
            return reply
        assert request.case
        if request.action == "give-up":
            assert request.failure
            with heartbeat.log_to(build):
                finalize.report_lost(build, request.case, request.failure)
            _upload_for_next_task(build, request.case)
            return reply
        return reply.model_copy(update=_run_case(build, request.case))
    except Stopped:
        closed = Failure.of("interrupted", "the build was closed while this task ran", remedy=RUN_AGAIN)
        return reply.model_copy(update={"failure": closed})
    except Exception as exception:
        log.debug("the request failed", exc_info=True)
        return reply.model_copy(update={"failure": _name_as_params(explain(exception))})


def _announce_limit(build: Build, seconds: float | None) -> None:
    """Tell the task how long to wait, since work that blocks every other thread cannot be ended from within."""
    limit = build.plan.longest_run if seconds is None else seconds + _LIMIT_MARGIN_SECONDS
    terminal.write_output(step_messages.LIMIT_PREFIX + b"%f\n" % limit)


def _resolve(job: scheduled_jobs.ScheduledJob, run: DagRun) -> run_settings.RunSettings:
    return run_settings.resolve_run_settings(job, run, datetime.datetime.now(datetime.UTC))


def _open_build(run: DagRun) -> Build:
    resolved = _resolve(scheduled_jobs.load().job(run.job), run)
    build = create.create_build(resolved.settings, resolved.metadata, owner=None, revise=_revise_problem)
    with heartbeat.log_to(build):
        for notice in resolved.notices:
            log.info("     note: %s", notice)
    return build


def _revise_problem(plan: Plan) -> Plan:
    return plan.model_copy(update={"problem": plan.problem and _name_as_params(plan.problem)})


def _name_as_params(failure: Failure) -> Failure:
    """Call each setting by its name in Airflow's form, where the failure calls it by its flag."""

    def rename(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return f"`{name}`" if name in Settings.model_fields else flag[0]

    texts = {"summary": failure.summary, "remedy": failure.remedy}
    # A command in backticks keeps its flags.
    flags = re.compile(r"(?<![\w`-])--([a-z][a-z-]*)(?=(?:[^`]*`[^`]*`)*[^`]*$)")
    return failure.model_copy(update={field: flags.sub(rename, text) for field, text in texts.items()})


def _find_build(request: StepRequest) -> Build:
    assert request.build
    is_remote = is_bucket(request.build)
    if is_remote:
        # Only the plan says whether this run is offline. If it is, its bucket was found to be on loopback.
        network.set_offline(False)
        build = bucket_sync.locate(request.build, _BUCKET_RETRY_TIMEOUT)
    else:
        build = Build.at(Path(request.build))
    network.set_offline(build.settings.offline)
    if is_remote and build.is_shared:
        try:
            SharedBuild(build, _BUCKET_RETRY_TIMEOUT).pull(with_evidence=request.action == "finish")
        except HarnessError:
            # The cluster must go, and the plan is enough for that.
            if request.case != outcomes.TEARDOWN:
                raise
            log.debug("could not download the build", exc_info=True)
    return build


def _restore_secrets(build: Build, run: DagRun) -> Build:
    """Take the secrets from the job's settings, on a host that has only the published plan."""
    if build.masked_settings:
        # The teardown needs none of them, and a step that does says so.
        with log_and_ignore(HarnessError, "read the job's settings"):
            return build.with_secrets_of(scheduled_jobs.load().job(run.job).with_params(run.params))
    return build


def _describe_build(build: Build, run: DagRun) -> StepReply:
    addresses = links.Links(build.settings.results)
    # A harness.toml that is broken in mid-run must not keep a cluster from being deleted.
    with log_and_ignore(HarnessError, "read the scheduled jobs"):
        service = scheduled_jobs.load()
        addresses = alerts.make_links(service.job(run.job), service.options, build.settings)
    return StepReply(
        build=build.address or str(build.folder.artifacts),
        link=addresses.to_build(build.path_in_results),
        parallel=tuple(test.name for test in build.plan.parallel),
        exclusive=tuple(test.name for test in build.plan.exclusive),
        seconds=build.plan.longest_run,
    )


def _run_case(build: Build, case: Case) -> dict[str, object]:
    # The DAG has a task for every step, and a build plans only those that it needs.
    if case not in build.plan.cases:
        return {}
    # Clearing a task must neither hide its failure nor repeat a step. Only a failed teardown is worth another try.
    earlier = build.outcome(case)
    if build.is_closed or (earlier and not (case == outcomes.TEARDOWN and earlier.failure)):
        return _repeat_result(build, case)
    if missing := _find_reason_not_to_run(build, case):
        summary = f"not run, because someone marked or cleared another task in Airflow, and {missing}"
        build.save_outcome(case, Outcome(failure=Failure.of("interrupted", summary, remedy=RUN_AGAIN), not_run=True))
    else:
        with _exclude_earlier_tasks(build, case), heartbeat.keep_alive(build):
            executor.run_case(build, case)
    _upload_for_next_task(build, case)
    outcome = build.verdict().outcomes[case]
    return {"failure": outcome.failure, "skip_reason": outcome.skip_reason}


def _repeat_result(build: Build, case: Case) -> dict[str, object]:
    if not build.is_closed and (earlier := build.outcome(case)) and earlier.unfinished:
        remedy = f"If it was not cleared as it ran, read the log of its first try. {RUN_AGAIN}"
        cut_short = Failure.of("interrupted", "its Airflow task was stopped before it ended", remedy=remedy)
        build.save_outcome(case, earlier.model_copy(update={"failure": cut_short}))
        _upload_for_next_task(build, case)
    log.info("     %s", _NOT_RUN_AGAIN)
    if failure := build.verdict().outcomes[case].failure:
        summary = f"not run again; its earlier result stands: {failure.summary}"
        return {"is_repeated": True, "failure": failure.model_copy(update={"summary": summary, "remedy": RUN_AGAIN})}
    # A skipped step would skip every task after it.
    is_test = case.kind is outcomes.CaseType.TEST
    return {"is_repeated": True, "skip_reason": f"{_NOT_RUN_AGAIN} {RUN_AGAIN}" if is_test else None}


def _find_reason_not_to_run(build: Build, case: Case) -> str | None:
    """Say what is missing for a task that Airflow started only because someone marked or cleared another."""
    if case in step_table.WRAP_UP:
        return None
    if build.outcome(outcomes.TEARDOWN):
        return "the cluster has been torn down"
    for stage in step_table.SET_UP_STAGES:
        if case in stage:
            break
        if missing := [step for step in stage if step in build.plan.cases and not build.has_passed(step)]:
            return f"the step {missing[0].name} has not passed"
    return None


@contextlib.contextmanager
def _exclude_earlier_tasks(build: Build, case: Case) -> Iterator[None]:
    """Make the wrap-up wait for this host's other tasks, one of which could make a cluster after the teardown."""
    with contextlib.ExitStack() as held:
        with log_and_ignore(HarnessError, "wait for the build's other tasks"):
            working = build.folder.state / ".working"
            is_work = case not in step_table.WRAP_UP
            held.enter_context(locks.hold(working, Deadline(_EARLIER_TASK_SECONDS), shared=is_work))
        yield


def _upload_for_next_task(build: Build, case: Case) -> None:
    """Upload the build, since the next task may run on another host."""
    if not build.is_shared:
        return
    if not build.settings.builds_operator:
        OperatorSource(build, Deadline(0)).clean_up()
    try:
        bucket_sync.BucketSync(build, _BUCKET_RETRY_TIMEOUT).push()
    except HarnessError as problem:
        log.debug("could not upload the build", exc_info=True)
        if not build.verdict().failures.get(case):
            build.save_outcome(case, Outcome(failure=problem.failure))


def _find_stop_before_build(request: StepRequest, build: Build | None) -> Failure | None:
    """Return why a run has no build, if a person is the reason. Such a run publishes nothing."""
    if not build:
        is_refused = request.failure and request.failure.cause == "interrupted"
        return request.failure if is_refused else task_states.find_stop(request, None)
    # The run was cleared and then never started, so `plan` still names the build from before.
    is_unstarted = request.states.get(outcomes.PROVISION.name) in ("skipped", "upstream_failed")
    if is_unstarted and build.is_closed and build.has_passed(outcomes.PROVISION):
        failed = Failure.of("airflow-failed", "the run was cleared, and its task `plan` then did not start")
        return task_states.find_stop(request, None) or failed
    return None


def _stop(build: Build, reason: Failure) -> None:
    with _exclude_earlier_tasks(build, outcomes.FINISH), heartbeat.log_to(build):
        finalize.abort(build, reason)


def _close_unstarted(build: Build, reason: Failure) -> None:
    with heartbeat.log_to(build):
        build.save_outcome(outcomes.PLAN, Outcome(failure=reason))
        finalize.abort(build, reason)


def _finish(build: Build, request: StepRequest) -> dict[str, object]:
    if not request.build:
        lost = task_states.explain_loss(request.states.get(outcomes.PLAN.name), ", before there was a build")
        _close_unstarted(build, request.failure or lost)
    if not build.is_closed and (stop := task_states.find_stop(request, build)):
        _stop(build, stop)
    with heartbeat.keep_alive(build):
        if not build.is_closed:
            # They are reported in order, since a lost step explains why the later ones never ran.
            for case, state in list(task_states.find_lost_cases(build, request)):
                finalize.report_lost(build, case, task_states.explain_loss(state))
            with contextlib.suppress(Stopped):
                finalize.finish(build)
        if not finalize.is_torn_down(build):
            finalize.abort(build, Failure.of("harness-killed", "the teardown did not end"))

    verdict = build.verdict()
    failure = max(verdict.failures.values(), key=lambda failure: failure.exit_code, default=None)
    if not failure and not prow.says_passed(build.folder.finished.read_bytes()):
        failure = Failure.of("harness-killed", "the build was closed as failed from elsewhere")
    # A case that never ran only repeats the failure of a step.
    own = [(case, each) for case, each in verdict.failures.items() if not verdict.outcomes[case].not_run]
    warning = build.facts.get(prow.WARNING_KEY, "")
    summary = console.format_summary(verdict) + (f"\n     note: {warning}" if warning else "")
    return {
        "failure": failure,
        "summary": f"{summary}\n{debugging.describe(build, verdict)}".rstrip(),
        "commit": verdict.facts.get(prow.COMMIT_KEY),
        "flaky_tests": verdict.facts.get("flaky-tests", ""),
        "warning": warning,
        "junit": {name: document.decode() for name, document in junit.render(verdict).items()},
        "failures": tuple(
            (console.format_title(case), each.cause, shorten(each.summary, 1000)) for case, each in own[:_MAX_LISTED]
        ),
        "failure_count": len(own),
    }


def _send_alert(run: DagRun, reply: StepReply) -> None:
    try:
        service = scheduled_jobs.load()
        job = service.job(run.job)
        if reply.failure and _is_scheduled(job, run) and alerts.notify_if_unpublished(job, reply.build, reply.failure):
            log.info("     reported as not published")
        elif told := alerts.notify_of_change(job, service.options):
            log.info("     %s", told)
    except Exception as exception:
        log.info("     note: %s; the janitor will try again", explain(exception).summary)


def _is_scheduled(job: scheduled_jobs.ScheduledJob, run: DagRun) -> bool:
    with log_and_ignore(HarnessError, "tell whether the run is scheduled"):
        return prow.SCHEDULE_KEY in _resolve(job, run).metadata
    return False
