"""`tfjob-harness airflow`: a local Airflow that keeps its history, with the jobs of the working folder."""

import os
import re
import threading
import time
from pathlib import Path

from harness.airflow import rest, server
from harness.host import files, locks, places, terminal
from harness.host.deadline import Deadline
from harness.model import redaction
from harness.model.failures import bad_input
from harness.pipeline import jobs

_START_SECONDS = 600
_PORT_FILE = "port"
_MOST_TASKS = 32


def _home() -> Path:
    return places.state_dir() / "airflow-service"


def login() -> rest.Login | None:
    """For the service that runs on this host, if one does."""
    if not (port := files.read(_home() / _PORT_FILE)):
        return None
    if (lock := locks.try_lock(_home(), shared=True)) is not None:
        os.close(lock)
        return None
    return server.login_for(_home(), int(port))


def serve(port: int, database: str | None, stop: threading.Event) -> None:
    """Until `stop` is set, or one of Airflow's services dies."""
    service, began = jobs.load(), time.monotonic()
    home = places.private_folder(places.state_dir(), _home().name)
    if locks.try_lock(home) is None:
        raise bad_input(f"an Airflow is running in {home} already", remedy="Use that one, or stop it first.")
    port = server.free_port(port)
    files.replace(home / _PORT_FILE, b"%d" % port)

    config: dict[str, object] = {
        "CORE__PARALLELISM": min(_MOST_TASKS, max(job.settings.parallel for job in service.jobs.values()) + 2),
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 60,
        "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.4,
    }
    if database:
        redaction.protect(database)
        # SQLAlchemy's default driver differs between its releases.
        config["DATABASE__SQL_ALCHEMY_CONN"] = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", database)
    variables, starting = server.environment(home, **config), Deadline(_START_SECONDS, stop)
    terminal.show(f".... {'starting Airflow':<28} up to {_START_SECONDS} s")
    if database or server.has_database(home):
        # It may be from an earlier release of Airflow.
        server.migrate(variables, starting)
    else:
        server.create_database(home, starting)

    with server.running(home, port, variables, starting) as api:
        terminal.show(f"PASS {'starting Airflow':<28} {time.monotonic() - began:5.1f} s  {api.url}")
        terminal.show(f"     The user and password are in {home / server.PASSWORDS}")
        for job in service.jobs.values():
            terminal.show(f"     {job.name:<28} {job.schedule or 'on demand'}")
        terminal.show("     Ctrl-C stops it, and its history stays.")
        while True:
            Deadline(2, stop).pause(2)
            api.check_alive()
