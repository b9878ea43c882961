"""`run --airflow`: open a build, have a local Airflow run the DAG on it, and follow along."""

import contextlib
import shutil
import time
import uuid
from functools import partial
from pathlib import Path

from harness.airflow import server
from harness.host import places, terminal
from harness.host.deadline import Deadline
from harness.model.failures import error
from harness.model.objects import dig
from harness.pipeline import stages, supervision
from harness.pipeline.build import Build
from harness.pipeline.settings import Settings

_DAG = "/api/v2/dags/tfjob_e2e"
_START_SECONDS = 300
_KEEP_HOMES_SECONDS = 3 * 24 * 3600


def run(settings: Settings) -> Build:
    run_id = f"local-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    return supervision.supervise(settings, {"driver": "airflow", "airflow-run-id": run_id}, partial(_drive, run_id))


def _drive(run_id: str, build: Build) -> None:
    if build.plan.problem:
        # No need to start Airflow just to say so.
        stages.run_all(build)
        return

    home, began = _new_home(run_id), time.monotonic()
    starting = Deadline(_START_SECONDS, build.stop)
    terminal.show(f".... {'starting Airflow':<28} up to {_START_SECONDS} s")
    with server.running(home, build.folder.artifacts, build.settings.parallel, starting) as airflow:

        def trigger() -> object:
            if broken := dig(airflow.call("GET", "/api/v2/importErrors"), "import_errors"):
                raise error("airflow-failed", "the DAG does not load", [broken[0]["stack_trace"]])
            airflow.call("POST", f"{_DAG}/dagRuns", {"dag_run_id": run_id, "logical_date": None})
            return state()

        def state() -> str | None:
            found: str | None = dig(airflow.call("GET", f"{_DAG}/dagRuns/{run_id}"), "state")
            return found

        starting.wait_for("Airflow to load the DAG", trigger, cause="airflow-failed")
        terminal.show(f"PASS {'starting Airflow':<28} {time.monotonic() - began:5.1f} s  run {run_id}")
        # By then every step has had its time.
        whole_run = Deadline(build.plan.longest_run, build.stop)
        echo = _Echo(build.folder.log)
        while (final := state()) not in ("success", "failed"):
            for _ in range(4):
                whole_run.pause(0.15)
                echo.catch_up()
            whole_run.check("the Airflow run to end", cause="airflow-failed")
        echo.catch_up()

    terminal.show(f"     Airflow run {run_id}: {final}. Its logs are in {home}")
    if not build.is_closed:
        raise error("airflow-failed", f"the Airflow run ended as {final} without closing the build")
    if build.verdict().passed != (final == "success"):
        raise error("airflow-failed", f"the Airflow run ended as {final}, against the build's verdict")


def _new_home(run_id: str) -> Path:
    homes = places.private_folder(places.state_dir(), "airflow")
    for old in homes.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - (old / "scheduler.log").stat().st_mtime > _KEEP_HOMES_SECONDS:
                shutil.rmtree(old)
    return places.private_folder(homes, run_id)


class _Echo:
    """Shows what the tasks add to the build's log, up to the summary, which the command prints itself."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._shown = 0

    def catch_up(self) -> None:
        text = self._log.read_text(encoding="utf-8", errors="replace") if self._log.exists() else ""
        whole_lines = text.partition("\n\n")[0].split("\n") if "\n\n" in text else text.split("\n")[:-1]
        for line in whole_lines[self._shown :]:
            terminal.show(line)
        self._shown = len(whole_lines)
