"""Put Airflow's state of a run beside its build, for the tab Results. The headline always has Airflow's state."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.formats import prow
from harness.history import summaries
from harness.history.summaries import BuildState, BuildSummary
from harness.model.failures import Failure
from harness.model.outcomes import FINISH, PLAN, Case, CaseType, Mark, Outcome, Status
from harness.model.text import pluralise
from harness.pipeline.builds import progress
from harness.pipeline.builds.plan import Plan
from harness.reports.html import markup, served
from harness.service import step_messages

_ACTIVE = ("running", "restarting")
_MARKS = {
    "success": Mark.PASSED,
    "failed": Mark.FAILED,
    "skipped": Mark.SKIPPED,
    "upstream_failed": Mark.NOT_RUN,
}
_TASK_STATES = {Status.PASSED: "success", Status.SKIPPED: "skipped", Status.FAILED: "failed"}


@dataclass(frozen=True)
class AirflowRun:
    """This is what Airflow's database has of a run."""

    id: str
    state: str
    # A mapped task's key adds its index, as in `test_0`.
    tasks: Mapping[str, str | None] = field(default_factory=dict)
    # A build from before this time belongs to an earlier attempt, or to a deleted run of the same id.
    planned_at: float = 0
    # `plan` gave this address, and `finish` this failure. Each outlives a clear, until its task starts again.
    address: str | None = None
    failure: Failure | None = None
    has_no_build: bool = False
    # Someone has marked the run, or its task `plan`.
    is_marked: bool = False
    # These are the sentences of its note on what people have done to it.
    remarks: tuple[str, ...] = ()

    @property
    def is_live(self) -> bool:
        return self.state not in ("success", "failed")

    def has_ended(self, step: Case) -> bool:
        return self.tasks.get(step.name) in _MARKS


class ProgressRow(NamedTuple):
    case: Case
    # This is a mark, or else `running` or `waiting`.
    state: str
    outcome: Outcome | None = None
    remark: str = ""


class Headline(NamedTuple):
    tone: str
    title: str
    text: str


class PublishedElsewhere(Exception):
    pass


def find_build(job: served.ServedJob, run: AirflowRun) -> BuildSummary | None:
    """Return the build that stands for the run now. After a clear, that is not its first."""
    if run.has_no_build:
        return None
    if not run.address:
        # An XCom backend may keep the address elsewhere.
        made = served.list_builds_of_run(job, run.id) if run.has_ended(PLAN) else []
        recent = [build for build in made if (build.started_at or 0) >= int(run.planned_at)]
        return max(recent, key=lambda build: int(build.id), default=None)
    if not (run.has_ended(PLAN) or run.tasks.get(PLAN.name) in _ACTIVE):
        return None
    path = run.address.removeprefix(f"{job.results}/").removesuffix(f"/{prow.ARTIFACTS}")
    if not job.find_build(path):
        raise PublishedElsewhere
    build = summaries.read(path, job.store.read)
    return build if run.has_ended(PLAN) or not build.has_verdict else None


def is_told_by(run: AirflowRun, build: BuildSummary) -> bool:
    """Say whether the build's own page is all that there is to say of the run."""
    return not run.remarks and _agrees_with(run, build)


def _agrees_with(run: AirflowRun, build: BuildSummary) -> bool:
    return not run.is_live and build.has_verdict and _has_passed(build) == (run.state == "success")


def is_changing(run: AirflowRun, build: BuildSummary | None) -> bool:
    return run.is_live or bool(build and build.state is BuildState.UNFINISHED)


def render(pages: served.Pages, job: served.ServedJob, run: AirflowRun, build: BuildSummary | None) -> bytes:
    if run.state != "failed" or run.tasks.get(FINISH.name) != "failed":
        run = replace(run, failure=None)
    records = progress.read_records(job.store, build.path) if build else None
    rows = list(_make_rows(run, *records, is_closed=bool(build and build.has_verdict))) if records else []
    return markup.render(
        "run.html",
        headline=_describe_live(run, build, rows) if run.is_live else _describe_ended(run, build),
        failure=None if build and _agrees_with(run, build) else run.failure,
        # A run that was cleared keeps the remarks on its earlier build until `plan` starts.
        remarks=() if run.is_live and not build else run.remarks,
        build=build,
        rows=rows,
        root=pages.root,
        trail=build and pages.make_trail(job, build.path),
    )


def _has_passed(build: BuildSummary) -> bool:
    return build.state in (BuildState.PASSED, BuildState.FLAKY)


def _make_rows(
    run: AirflowRun, plan: Plan, recorded: Mapping[Case, Outcome], *, is_closed: bool
) -> Iterator[ProgressRow]:
    parallel, exclusive = ([test.case for test in tests] for tests in (plan.parallel, plan.exclusive))
    keys = step_messages.find_test_tasks(parallel, exclusive, run.tasks)
    for case in plan.cases:
        task = run.tasks.get(keys.get(case, case.name))
        outcome = recorded.get(case)
        if run.is_live and task not in _MARKS:
            yield ProgressRow(case, "running" if task in _ACTIVE else "waiting")
        elif outcome and not outcome.unfinished:
            is_same = outcome.not_run or task == _TASK_STATES[outcome.status]
            remark = "" if is_same else f"Airflow has its task as {task or 'cleared'}."
            yield ProgressRow(case, outcome.mark, outcome, remark)
        elif run.is_live and not is_closed:
            # A bucket gets a case's record some seconds after its task has ended.
            yield ProgressRow(case, _MARKS[task or ""], remark="" if task == "success" else "It has no record yet.")
        else:
            yield ProgressRow(case, Mark.UNFINISHED if outcome else Mark.NOT_RUN)


def _describe_live(run: AirflowRun, build: BuildSummary | None, rows: list[ProgressRow]) -> Headline:
    if run.state == "queued":
        return Headline("busy", "Queued", "Airflow starts it once its DAG is unpaused and has room for another run.")
    if not build:
        if run.has_ended(PLAN):
            return Headline(
                "busy", "Running: wrapping up", "It ended before it had a build. The cause follows shortly."
            )
        if run.tasks.get(PLAN.name) == "up_for_reschedule":
            return Headline(
                "busy", "Running: waiting for its turn", "The job has as many clusters as max_clusters allows."
            )
        return Headline("busy", "Running: the step plan", "Its build is about to be opened.")
    if build.has_verdict and any(row.state in ("running", "waiting") for row in rows if row.case != FINISH):
        text = (
            "Its build had ended, so nothing is run again. To test again, trigger a new run or clear all of this one."
        )
        return Headline("busy", "Running: part of the run was cleared", text)
    if run.is_marked and run.has_ended(PLAN):
        return Headline("busy", "Running: wrapping up", "Someone has stopped the run. It still deletes its cluster.")
    tests = [row for row in rows if row.case.kind is CaseType.TEST]
    ended = [row for row in tests if row.state not in ("running", "waiting")]
    current = next((row.case for state in ("running", "waiting") for row in rows if row.state == state), FINISH)
    title = "the tests" if current.kind is CaseType.TEST else f"the step {current.name}"
    text = f"{len(ended)} of {pluralise(len(tests), 'test')} ended."
    if failed := sum(row.state == Mark.FAILED for row in rows):
        text += f" It has {pluralise(failed, 'failure')} so far."
    return Headline("busy", f"Running: {title}", text)


def _describe_ended(run: AirflowRun, build: BuildSummary | None) -> Headline:
    tone, word, mark = ("passed", "Passed", "successful") if run.state == "success" else ("failed", "Failed", "failed")
    marked = f"{word}: someone marked the run as {mark}"
    if build and build.state is BuildState.DAMAGED:
        return Headline(tone, f"{word}, and its build cannot be read", build.problem)
    if build and build.state is BuildState.ABORTED and run.failure:
        return Headline(tone, f"Failed: {run.failure.summary}", "Tests that had ended keep their results.")
    if build and _agrees_with(run, build):
        return Headline(tone, f"{word}, as its build did", "Nothing that was done to the run since has changed that.")
    if not build and run.failure:
        return Headline(tone, "Failed before it had a build", "Nothing was tested.")
    if run.failure:
        return Headline(tone, "Failed, whatever its build says", "Its last task, finish, gave this cause.")
    failed_tasks = ", ".join(name for name, state in run.tasks.items() if state == "failed")
    if run.state == "failed" and failed_tasks:
        text = f"These tasks failed, or someone marked them so: {failed_tasks}. Their logs may say more."
        if not build:
            return Headline(tone, "Failed before it had a build", text)
        when = "after its build had passed" if build.has_verdict else "before its build had ended"
        return Headline(tone, f"Failed {when}", text)
    # A mark is no evidence, so a run that was marked as successful is not shown in green.
    tone = "warn" if run.state == "success" else tone
    if not build:
        return Headline(tone, marked, "It has no build, so nothing was tested.")
    if not build.has_verdict:
        return Headline(tone, marked, "That stopped it before its build had ended. The janitor closes it as failed.")
    return Headline(
        tone, marked, f"Its build {'passed' if _has_passed(build) else 'failed'}, and a mark does not change that."
    )
