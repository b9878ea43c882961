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
import threading
import time
from pathlib import Path

import psutil

from harness.airflow.contract import RUN_VARIABLE, TASK_API_HEALTH, TRIGGERER_VARIABLE

# The log servers would listen on every interface.
_SCHEDULER = ["scheduler", "--skip-serve-logs"]
_TRIGGERER = ["triggerer", "--skip-serve-logs"]
# Importing these takes seconds, so the services inherit them where a process can be copied.
SHARED_MODULES = (
    *("airflow.__main__", "airflow.models.dagrun", "airflow.models.serialized_dag"),
    *("airflow.sdk.execution_time.supervisor", "airflow.api_fastapi.execution_api.app"),
)


def _serve(arguments: list[str]) -> None:
    name = arguments[0]
    with Path(os.environ["AIRFLOW_HOME"], f"{name}.log").open("wb") as log, Path(os.devnull).open() as nothing:
        for number, file in enumerate((nothing, log, log)):
            os.dup2(file.fileno(), number)
    from airflow.__main__ import main

    port = int(os.environ["AIRFLOW__API__PORT"])
    if name != "api-server":
        _outwait_database_locks()
    elif RUN_VARIABLE in os.environ:
        _drop_earlier_task_apis()
    if name == "dags":
        # The run is created and scheduled while the API is being built. Its first task waits for the answer.
        threading.Thread(target=_wake_task_api, args=[port]).start()
        # The DAG never changes, so it is parsed once, here.
        sys.argv = ["airflow", "dags", "reserialize"]
        main()  # type: ignore[no-untyped-call]
    elif name == "scheduler" and RUN_VARIABLE in os.environ:
        _prepare_for_tasks()
    elif name == "scheduler":
        # It starts whatever is due at once, and a task fails if it cannot reach the API.
        _wait_for_task_api(port)
    sys.argv = ["airflow", *arguments]
    main()  # type: ignore[no-untyped-call]


def _list_commands() -> list[list[str]]:
    if run := os.environ.get(RUN_VARIABLE):
        dag, run_id = run.split()
        # Nobody visits this Airflow, and building its pages and its REST API would take seconds.
        return [["api-server", "--apps", "execution"], _SCHEDULER, ["dags", "trigger", "--run-id", run_id, dag]]
    return [
        ["api-server"],
        _SCHEDULER,
        ["dag-processor"],
        *([_TRIGGERER] if os.environ.get(TRIGGERER_VARIABLE) else []),
    ]


def _drop_earlier_task_apis() -> None:
    """Spare the seconds that building the task API's earlier versions takes. This run's tasks use only the latest."""
    # An Airflow that keeps these elsewhere only starts more slowly.
    with contextlib.suppress(ImportError):
        from airflow.api_fastapi.execution_api import versions
        from airflow.api_fastapi.execution_api.routes import execution_api_router as router
        from airflow.sdk.api.datamodels._generated import API_VERSION
        from cadwyn import HeadVersion, Version, VersionBundle
        from cadwyn.route_generation import _DELETED_ROUTE_TAG

        if versions.bundle.versions[0].value == API_VERSION:
            versions.bundle = VersionBundle(HeadVersion(), Version(API_VERSION))
            router.routes[:] = [each for each in router.routes if _DELETED_ROUTE_TAG not in getattr(each, "tags", ())]


def _prepare_for_tasks() -> None:
    """Load what every task would load again, since tasks are forks of the scheduler."""
    from airflow.sdk.api.client import Client

    from harness.airflow.dag import make_dags

    make_dags(Path.cwd())
    # This sends nothing. The first client reads every certificate authority, which later ones share.
    Client(base_url=os.environ["AIRFLOW__API__BASE_URL"], token="").close()


def _outwait_database_locks() -> None:
    """Two writes at once can block the API server until SQLite gives up after 5 s. The others would die of that."""
    from sqlalchemy import Engine, event

    @event.listens_for(Engine, "connect")
    def wait_longer(connection: object, _record: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("PRAGMA busy_timeout = 60000")


def _wake_task_api(port: int) -> None:
    """Send the first request, on which Airflow builds the API, as soon as the server listens."""
    while True:
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as server:
            server.request("GET", TASK_API_HEALTH)
            return
        time.sleep(0.05)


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
    services = {arguments[0]: kind(target=_serve, args=[arguments]) for arguments in _list_commands()}
    for service in services.values():
        service.start()
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        # Only the command that starts the run is meant to end.
        ended = {name: each.exitcode for name, each in services.items() if not each.is_alive()}
        if dead := [name for name, exit_code in ended.items() if exit_code or name != "dags"]:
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
