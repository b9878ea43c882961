"""`run --airflow` opens a build, has a local Airflow run the DAG on it, and shows its progress."""

import contextlib
import logging
import shutil
import sqlite3
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.airflow import rest, server, step_server
from harness.airflow.contract import BUILD_VARIABLE, PARALLEL_VARIABLE, RUN_VARIABLE
from harness.config.settings import Settings
from harness.formats import prow
from harness.host import dirs, terminal
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.model.failures import error
from harness.pipeline.builds.build import Build
from harness.pipeline.drivers import in_process
from harness.pipeline.engine import executor
from harness.service.scheduled_jobs import ON_DEMAND

_START_SECONDS = 300
_POLL_SECONDS = 0.1
_KEEP_HOMES_SECONDS = 3 * 24 * 3600


def run(settings: Settings, metadata: dict[str, str]) -> Build:
    run_id = f"local-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    metadata = metadata | {"driver": "airflow", prow.RUN_KEY: run_id}
    tail = _LogTail()
    terminal.log.addHandler(tail)
    return in_process.supervise(settings, metadata, partial(_drive, run_id, tail))


def _drive(run_id: str, tail: "_LogTail", build: Build) -> None:
    if build.plan.problem:
        # Reporting the problem needs no Airflow.
        executor.run_all(build)
        return

    home = _make_home(run_id)
    began = time.monotonic()
    starting = Deadline(_START_SECONDS, build.stop)
    terminal.show(f".... {'starting Airflow':<28} up to {_START_SECONDS} s")
    server.create_database(home, starting)
    variables = server.make_environment(
        home,
        CORE__PARALLELISM=build.settings.parallel,
        CORE__EXECUTOR="harness.airflow.executor.WakingExecutor",
        SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0,
        # The first task waits for the API to be built.
        WORKERS__EXECUTION_API_TIMEOUT=_START_SECONDS,
    ) | {
        BUILD_VARIABLE: str(build.folder.artifacts),
        PARALLEL_VARIABLE: str(build.settings.parallel),
        RUN_VARIABLE: f"{ON_DEMAND} {run_id}",
    }
    with (
        step_server.run(home) as step_variables,
        server.run_keeper(home, server.find_free_port(), variables | step_variables) as check_alive,
        contextlib.closing(sqlite3.connect(home / server.DATABASE, timeout=_START_SECONDS)) as database,
    ):
        while not _read_state(database, check_alive):
            starting.pause(_POLL_SECONDS)
            starting.check("Airflow to start the run", cause="airflow-failed")
        terminal.show(f"PASS {'starting Airflow':<28} {time.monotonic() - began:5.1f} s  run {run_id}")
        # By then every step has had its time.
        whole_run = Deadline(build.plan.longest_run, build.stop)
        while (final := _read_state(database, check_alive)) not in rest.ENDED:
            whole_run.pause(_POLL_SECONDS)
            tail.show_new_lines(build.folder.log)
            whole_run.check("the Airflow run to end", cause="airflow-failed")
        tail.show_new_lines(build.folder.log)

    terminal.show(f"     Airflow run {run_id}: {final}. Its logs are in {home}")
    if not build.is_closed:
        raise error("airflow-failed", f"the Airflow run ended as {final} without closing the build")
    if build.verdict().passed != (final == "success"):
        raise error("airflow-failed", f"the Airflow run ended as {final}, against the build's verdict")


def _read_state(database: sqlite3.Connection, check_alive: Callable[[], None]) -> str | None:
    """Return the state of this Airflow's only run, if it has begun. This Airflow has no REST API to ask."""
    check_alive()
    if broken := database.execute("SELECT filename, stacktrace FROM import_error").fetchall():
        raise error("airflow-failed", f"{broken[0][0]} does not load", [broken[0][1]])
    runs = database.execute("SELECT state FROM dag_run").fetchall()
    return runs[0][0] if runs else None


def _make_home(run_id: str) -> Path:
    homes = dirs.make_private_folder(dirs.get_state_dir(), "airflow")
    for old in homes.glob("local-*-*-*"):
        with log_and_ignore(OSError, "remove an old Airflow home"):
            if time.time() - (old / "scheduler.log").stat().st_mtime > _KEEP_HOMES_SECONDS:
                shutil.rmtree(old)
    return dirs.make_private_folder(homes, run_id)


class _LogTail(logging.Handler):
    """This shows what the tasks add to the build's log, up to the summary, which the command prints itself."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._seen = 0
        # This process's own lines are in the log too, and have been shown.
        self._own: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self._own.add(record.getMessage())

    def show_new_lines(self, log: Path) -> None:
        text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
        whole_lines = text.partition("\n\n")[0].split("\n") if "\n\n" in text else text.split("\n")[:-1]
        for line in (line for line in whole_lines[self._seen :] if line not in self._own):
            terminal.show(line)
        self._seen = len(whole_lines)
