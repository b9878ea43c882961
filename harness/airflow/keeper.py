"""This process runs Airflow's services, and ends them and their tasks when its input closes or one of them dies.

The launcher holds the other end of that pipe, so not even SIGKILL leaves an Airflow behind.
"""

import contextlib
import gc
import http.client
import importlib
import multiprocessing
import os
import select
import sqlite3
import sys
import time
from pathlib import Path

import psutil

from harness.airflow.contract import TASK_API_HEALTH, TRIGGERER_VARIABLE

# The log servers would listen on every interface.
_SERVICES = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])
_TRIGGERER = ["triggerer", "--skip-serve-logs"]
# Importing these takes seconds, so the services inherit them where a process can be copied.
SHARED_MODULES = ("airflow.__main__", "airflow.models.dagrun", "airflow.sdk.execution_time.supervisor")


def _serve(arguments: list[str]) -> None:
    with Path(os.environ["AIRFLOW_HOME"], f"{arguments[0]}.log").open("wb") as log, Path(os.devnull).open() as nothing:
        for number, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), number)
    from airflow.__main__ import main

    if arguments[0] != "api-server":
        _outwait_database_locks()
    if arguments[0] == "scheduler":
        # It starts whatever is due at once, and a task fails if it cannot reach the API.
        _wait_for_task_api(int(os.environ["AIRFLOW__API__PORT"]))
    sys.argv = ["airflow", *arguments]
    main()  # type: ignore[no-untyped-call]


def _outwait_database_locks() -> None:
    """Two writes at once can block the API server until SQLite gives up after 5 s. The others would die of that."""
    from sqlalchemy import Engine, event

    @event.listens_for(Engine, "connect")
    def wait_longer(connection: object, _record: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA busy_timeout = 60000")


def _wait_for_task_api(port: int) -> None:
    """Wait for the API that Airflow builds on its first request. The launcher ends us if that takes too long."""
    while True:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
            connection.request("GET", TASK_API_HEALTH)
            if connection.getresponse().status == http.HTTPStatus.OK:
                return
        time.sleep(0.1)


def _find_descendants() -> set[psutil.Process]:
    """Return the processes of our session, which keeps orphans, and their descendants, which may have left it."""
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.update([process, *process.children(recursive=True)])
    return found - {psutil.Process()}


def _main() -> None:
    gc.set_threshold(100_000)
    for name in SHARED_MODULES:
        importlib.import_module(name)
    gc.freeze()
    copying, starting = multiprocessing.get_context("fork"), multiprocessing.get_context("spawn")
    kind = copying.Process if sys.platform == "linux" else starting.Process
    wanted = (*_SERVICES, _TRIGGERER) if os.environ.get(TRIGGERER_VARIABLE) else _SERVICES
    services = {arguments[0]: kind(target=_serve, args=[arguments]) for arguments in wanted}
    for service in services.values():
        service.start()
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        if dead := [name for name, service in services.items() if not service.is_alive()]:
            Path(os.environ["AIRFLOW_HOME"], "died.txt").write_text(dead[0])
            break
    while remaining := _find_descendants():
        for process in remaining:
            with contextlib.suppress(psutil.Error):
                process.kill()
        for service in services.values():
            service.join()


if __name__ == "__main__":
    _main()
    # There is nothing to save, and unloading Airflow takes a second.
    os._exit(0)
