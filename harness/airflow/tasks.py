"""Each Airflow task sends `tfjob-harness step` a request, and turns the reply into the task's state.

The work is done in a process of its own, so that it can have an environment of its own too.
"""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from airflow.sdk import BaseOperatorLink, Connection
from airflow.sdk.execution_time.xcom import XCom

from harness.airflow import addresses, notes
from harness.airflow.contract import (
    BISECT_XCOM,
    BUILD_XCOM,
    MARK_XCOM,
    NOT_RUN_AGAIN_XCOM,
    NOTE_XCOM,
    REPORT_XCOM,
    STEP_SERVER_VARIABLE,
    VERDICT_XCOM,
)
from harness.config.layers import AIRFLOW_URL, PREFIX, WEBHOOK
from harness.host import commands, processes, terminal
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model import outcomes, redaction
from harness.model.failures import Failure, HarnessError, error
from harness.model.outcomes import Case, CaseType
from harness.model.text import pluralise, shorten
from harness.service.scheduled_jobs import AirflowOptions
from harness.service.step_messages import LIMIT_PREFIX, RUN_AGAIN, DagRun, ManualMark, StepReply, StepRequest

_UNFINISHED = ["null", "scheduled", "queued", "running", "restarting", "up_for_retry", "up_for_reschedule"]
_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
# Ignoring one of these would mean acting as some other account.
_UNSUPPORTED = ("key_secret_name", "credential_config_file", "impersonation_chain", "idp_issuer_url")
# Airflow 2 put this before the name of every field.
_UNSUPPORTED_PREFIX = "extra__"

try:
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
except ImportError:  # Airflow 3.1, which is supported, has them here.
    from airflow.exceptions import AirflowFailException, AirflowSkipException  # type: ignore[no-redef]

_OPENING_SECONDS = 600
_SWEEP_SECONDS = 6 * 3600
_BISECT_SECONDS = 24 * 3600
_BRIEF_CHARACTERS = 600
_OPENED = {"build", "link", "seconds", "failure"}
_ENDED = ("success", "failed", "skipped", "upstream_failed")


class ResultsLink(BaseOperatorLink):
    """This is a button on a task's page. Airflow asks a step for its address, and a test pushes its own."""

    name = "Results"
    xcom_key = "tfjob-harness-link"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return addresses.make_results_path(ti_key, CaseType.STEP, operator.task_id)


@dataclass(frozen=True)
class Worker:
    # This folder holds harness.toml.
    folder: Path
    options: AirflowOptions
    # This is the build that `run --airflow` has opened, if any.
    given_build: str | None = None

    def plan(self, context: Any) -> StepReply:
        if not self.given_build:
            opened = self._choose_build(context)
            # It is pushed now, as a return value would be lost if this task failed.
            context["ti"].xcom_push(BUILD_XCOM, opened.model_dump(mode="json", include=_OPENED))
            _remember_build(context["ti"], opened)
            with _fail_without_retry():
                _check_passed(opened)
        return self.run(context, outcomes.PLAN)

    def _choose_build(self, context: Any) -> StepReply:
        """Open a build, unless `plan` was cleared without the tasks after it, which go on with the one they have."""
        states = _read_task_states(context["ti"])
        earlier = _read_opened_build(context, outcomes.FINISH)
        if earlier.build and states.get(outcomes.PROVISION.name) in ("running", *_ENDED):
            return earlier
        if states.get(outcomes.TEARDOWN.name) in _ENDED:
            summary = "someone cleared or marked part of the run, so that nothing would delete a new cluster"
            return earlier if earlier.build else StepReply(failure=Failure.of("interrupted", summary, remedy=RUN_AGAIN))
        try:
            if earlier.build:
                self._send_request(context, "abandon", earlier)
            return self._send_request(context, "open", StepReply())
        except HarnessError as problem:
            return StepReply(failure=problem.failure)

    def run(self, context: Any, case: Case) -> StepReply:
        opened = _read_opened_build(context)
        if not (self.given_build or opened.build or opened.failure):
            # Someone has cleared `plan`, which is starting again at this moment.
            opened = _read_opened_build(context, outcomes.FINISH)
        if not (self.given_build or opened.build):
            raise _fail("There is no build, because the task `plan` opened none. Its log says why.")
        if case.kind is CaseType.TEST and not self.given_build:
            context["ti"].xcom_push(ResultsLink.xcom_key, addresses.make_results_path(context["ti"], *case))
        with _fail_without_retry():
            reply = self._send_request(context, "run", opened, case=case)
            if reply.is_repeated:
                context["ti"].xcom_push(NOT_RUN_AGAIN_XCOM, {"case": " ".join(case), "build": opened.build})
            _check_passed(reply)
        if reply.skip_reason:
            raise AirflowSkipException(reply.skip_reason)
        return reply

    def finish(self, context: Any) -> None:
        ti = context["ti"]
        opened = _read_opened_build(context)
        _remember_build(ti, opened)
        details = {"states": _read_task_states(ti), "marks": _read_marks(context), "failure": opened.failure}
        reply = self._send_request(context, "finish", opened, **details)
        # `tfjob-harness trigger` may have no access to the results, so it gets JUnit here. It starts no scheduled run.
        left_out = {"junit"} if _describe_run(context).type == "scheduled" else set()
        ti.xcom_push(REPORT_XCOM, reply.model_dump(mode="json", exclude=left_out))
        ti.xcom_push(VERDICT_XCOM, _abridge(reply))
        if reply.bisect:
            ti.xcom_push(BISECT_XCOM, reply.bisect)
        if reply.failure:
            failures = reply.failures or [("the run", reply.failure.cause, reply.failure.summary)]
            ti.xcom_push(NOTE_XCOM, {"lines": notes.format_failures(failures), "total": reply.failure_count})
            raise _fail(reply.summary.strip() or reply.failure.describe())
        log.info("%s", reply.summary.strip())

    def bisect(self, context: Any) -> None:
        run = DagRun(job=context["params"]["job"], id=context["run_id"], type="manual")
        output = _StepOutput(Deadline(_BISECT_SECONDS))
        with _fail_without_retry():
            self._call("step", output.deadline, output.take, StepRequest(action="bisect", run=run))
            reply = _check_passed(output.parse_reply())
        log.info("%s", reply.summary)

    def sweep(self) -> None:
        with _fail_without_retry():
            self._call("sweep", Deadline(_SWEEP_SECONDS))

    def _send_request(self, context: Any, action: Any, opened: StepReply, **details: Any) -> StepReply:
        build = self.given_build or opened.build
        request = StepRequest(action=action, run=_describe_run(context), build=build, **details)
        output = _StepOutput(Deadline(opened.seconds or _OPENING_SECONDS))
        try:
            self._call("step", output.deadline, output.take, request)
        except HarnessError as problem:
            # Only a case can be given up. Airflow tries `finish` again.
            if problem.failure.cause != "timed-out" or not request.case:
                raise
            summary = f"it hung, and its Airflow task ended it after {output.deadline.seconds:.0f} s"
            failure = Failure.of("timed-out", summary, problem.failure.evidence)
            giving_up = request.model_copy(update={"action": "give-up", "failure": failure})
            self._call("step", Deadline(_OPENING_SECONDS), request=giving_up)
            raise HarnessError(failure) from None
        return output.parse_reply()

    def _call(
        self,
        verb: str,
        deadline: Deadline,
        on_line: Callable[[bytes], None] | None = None,
        request: StepRequest | None = None,
    ) -> None:
        terminal.set_level()
        command = self.options.command or _make_own_command()
        # A build command could print its variables into the results.
        hidden: tuple[str, ...] = ("AIRFLOW_", "_AIRFLOW", f"{PREFIX}AIRFLOW_", STEP_SERVER_VARIABLE)
        if request and request.action not in ("finish", "bisect"):
            hidden += (WEBHOOK,)
        if self.options.command:
            # Airflow's packages have no place in an environment of our own.
            hidden += ("PYTHONPATH",)
        variables = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        if not self.given_build and (url := addresses.find_public_url()):
            variables[AIRFLOW_URL] = url
        with provide_google_credentials(self.options.google_connection) as google:
            commands.run(
                [*command, verb],
                deadline,
                doing=f"run `tfjob-harness {verb}`",
                cause="airflow-failed",
                remedy="Read this task's log.",
                cwd=self.folder,
                env=variables | google,
                feed=partial(_write_request, request) if request else None,
                on_line=on_line,
                on_error_line=lambda line: log.info("%s", _disarm(line.decode(errors="replace").rstrip())),
            )


@dataclass
class _StepOutput:
    """This reads a step's output, which moves the deadline, since only the step knows when a test starts to run."""

    deadline: Deadline
    reply: bytes = b""

    def take(self, line: bytes) -> None:
        if not self.reply and line.startswith(LIMIT_PREFIX):
            self.deadline.restart(float(line.removeprefix(LIMIT_PREFIX)))
        else:
            self.reply += line

    def parse_reply(self) -> StepReply:
        return StepReply.from_bytes(self.reply, "the reply of `tfjob-harness step`")


def _make_own_command() -> list[str]:
    if home := os.environ.get(STEP_SERVER_VARIABLE):
        return processes.make_python_command("harness.airflow.step_client", home)
    return processes.make_python_command("harness")


def _abridge(reply: StepReply) -> dict[str, Any]:
    """Return the verdict and its cause, in a size that does not grow with the number of tests."""
    brief = reply.model_dump(mode="json", include={"build", "link", "commit", "warning", "failure"})
    if reply.failure:
        brief["failure"] |= {"summary": shorten(reply.failure.summary, _BRIEF_CHARACTERS), "evidence": []}
    return brief | {name: shorten(getattr(reply, name), _BRIEF_CHARACTERS) for name in ("summary", "flaky_tests")}


def _write_request(request: StepRequest, pipe: IO[bytes]) -> None:
    pipe.write(request.to_bytes())


def _read_task_states(ti: Any) -> dict[str, str | None]:
    return dict(ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id])


def _describe_run(context: Any) -> DagRun:
    run = context["dag_run"]
    kind = str(getattr(run.run_type, "value", run.run_type))
    # A run by hand may have no logical date. Under some timetables a scheduled run's is a whole interval back.
    date = run.run_after if kind in ("scheduled", "backfill") else run.logical_date
    return DagRun(job=run.dag_id, id=run.run_id, type=kind, date=date, params=run.conf or {})


def _read_opened_build(context: Any, holder: Case = outcomes.PLAN) -> StepReply:
    return StepReply.model_validate(context["ti"].xcom_pull(task_ids=holder.name, key=BUILD_XCOM) or {})


def _remember_build(ti: Any, opened: StepReply) -> None:
    """Leave a copy with `finish`, since Airflow deletes the XComs of `plan` if that is cleared and starts again."""
    value = opened.model_dump(mode="json", include=_OPENED)
    XCom.set(BUILD_XCOM, value, dag_id=ti.dag_id, run_id=ti.run_id, task_id=outcomes.FINISH.name)


def _read_marks(context: Any) -> list[ManualMark]:
    found = context["ti"].xcom_pull(task_ids=list(context["dag"].task_ids), key=MARK_XCOM)
    return [ManualMark.model_validate(mark) for mark in found or () if mark]


def _check_passed(reply: StepReply) -> StepReply:
    if reply.failure:
        raise HarnessError(reply.failure)
    return reply


@contextmanager
def _fail_without_retry() -> Iterator[None]:
    """Turn a failure into one that Airflow does not retry, whatever retries a policy has added."""
    try:
        yield
    except HarnessError as problem:
        raise _fail(problem.failure.describe()) from None


def _fail(cause: str) -> Exception:
    """Return the exception that fails a task for good, and fold away the stack that Airflow will log for it."""
    log.info("::group::Airflow's own report")
    return AirflowFailException(_disarm(cause))


def log_cause(context: Any) -> None:
    """End a failed task's log with its cause. Airflow calls this after it has logged the exception."""
    if isinstance(problem := context.get("exception"), AirflowFailException):
        # Later releases have opened a group of their own by now.
        for _ in range(2):
            log.info("::endgroup::")
        log.error("%s", problem)


def _disarm(text: str) -> str:
    """Keep a pod's log from folding the rest of the task's, which Airflow does at such a mark anywhere in a line."""
    return re.sub(r"::(?=(end)?group::)", ": :", text)


def skip_unless_bisect_is_wanted(context: Any) -> None:
    if not context["ti"].xcom_pull(task_ids=outcomes.FINISH.name, key=BISECT_XCOM):
        raise AirflowSkipException("No failure that came with a new commit is yet to be bisected.")


def has_cluster_capacity(ti: Any, most: int) -> bool:
    def count_runs_awaiting(case: outcomes.Case) -> int:
        return int(ti.get_ti_count(dag_id=ti.dag_id, task_ids=[case.name], states=_UNFINISHED))

    # In this order, a run that is created between the two is counted as live, which errs on the safe side.
    unplanned = count_runs_awaiting(outcomes.PLAN)
    live = count_runs_awaiting(outcomes.FINISH) - unplanned
    # A run that was ended without its last task must not count as live for ever.
    if live >= most:
        live = min(live, ti.get_dr_count(dag_id=ti.dag_id, states=["running"]) - 1)
    if live >= most:
        log.info("     waiting: this job has %s, and its max_clusters is %d", pluralise(live, "live cluster"), most)
    return live < most


@contextmanager
def provide_google_credentials(connection_id: str | None) -> Iterator[dict[str, str]]:
    extra = _read_connection_extra(connection_id) if connection_id else {}
    if key := extra.get("keyfile_dict"):
        text = key if isinstance(key, str) else json.dumps(key)
        redaction.protect(text)
        with tempfile.NamedTemporaryFile("w", prefix="tfjob-key-", suffix=".json") as private:
            private.write(text)
            private.flush()
            yield {_VARIABLE: private.name}
    else:
        yield {_VARIABLE: str(extra["key_path"])} if extra.get("key_path") else {}


def _read_connection_extra(connection_id: str) -> dict[str, object]:
    remedy = "Give it key_path or keyfile_dict, or drop google_connection to use the worker's own credentials."
    try:
        extra: dict[str, object] = Connection.get(connection_id).extra_dejson
    except Exception as problem:
        # Each release of Airflow has its own exception for this.
        summary = f"the Airflow Connection {connection_id} cannot be read: {problem}"
        raise error("cloud-access-denied", summary, remedy="Create it, or correct google_connection.") from problem
    given = [name for name, value in extra.items() if value]
    if unsupported := [name for name in given if name in _UNSUPPORTED or name.startswith(_UNSUPPORTED_PREFIX)]:
        summary = f"the Airflow Connection {connection_id} uses {unsupported[0]}, which the harness does not"
        raise error("cloud-access-denied", summary, remedy=remedy)
    return extra
