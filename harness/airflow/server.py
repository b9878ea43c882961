"""This module runs a real Airflow on loopback, for one run or as a service."""

import contextlib
import importlib.metadata
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness.airflow.contract import TRIGGERER_VARIABLE
from harness.airflow.rest import AirflowApi, Login, make_dag_path, parse_timestamp
from harness.host import cache, commands, dirs, files, locks, processes, terminal
from harness.host.deadline import Deadline
from harness.model import redaction
from harness.model.failures import bad_input, error
from harness.model.text import get_last_lines
from harness.service import scheduled_jobs
from harness.service.scheduled_jobs import ON_DEMAND

PASSWORDS = "passwords.json"
DATABASE = "airflow.db"
_USER = "harness"
_START_SECONDS = 600
_PORT_FILE = "port"
_MOST_TASKS = 32


def make_environment(home: Path, **config: object) -> dict[str, str]:
    """Return our variables, without those of the user's own Airflow. The keys of `config` are SECTION__KEY."""
    defaults = {
        "CORE__DAGS_FOLDER": dirs.get_bundled("dags"),
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": False,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{_USER}:admin",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / PASSWORDS,
        # On a busy host the API server can take longer than Airflow's 5 s, and a task fails after five such waits.
        "WORKERS__EXECUTION_API_TIMEOUT": 60,
        "API__HOST": "127.0.0.1",
        "API__WORKERS": 1,
        "API__ENABLE_SWAGGER_UI": False,
        "API__SECRET_KEY": secrets.token_hex(32),
        "API_AUTH__JWT_SECRET": secrets.token_hex(64),
    }
    # A Connection may be given as a variable.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("AIRFLOW_CONN_") or not name.startswith("AIRFLOW")
    }
    direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    own = {"AIRFLOW_HOME": str(home), "no_proxy": direct, "NO_PROXY": direct}
    return inherited | own | {f"AIRFLOW__{name}": str(value) for name, value in (defaults | config).items()}


def migrate(variables: Mapping[str, str], deadline: Deadline) -> None:
    command = processes.make_python_command("airflow", "db", "migrate")
    remedy = "With --database, check its address and that the extra `postgres` is installed."
    commands.run(
        command, deadline, doing="set up Airflow's database", cause="airflow-failed", remedy=remedy, env=variables
    )


def create_database(home: Path, deadline: Deadline) -> None:
    """Copy a database from the cache, since migrating an empty one takes longer than starting a cluster."""
    name = f"airflow-{importlib.metadata.version('apache-airflow-core')}"
    template = cache.ensure_entry(
        name, lambda target, _downloads: migrate(make_environment(target), deadline), deadline
    )
    for part in template.glob(f"{DATABASE}*"):
        shutil.copy(part, home)


def load_login(home: Path, port: int) -> Login:
    """Return the login with the password that this home has, or with a new one."""
    if not (path := home / PASSWORDS).exists():
        files.replace(path, json.dumps({_USER: secrets.token_urlsafe()}).encode(), files.PRIVATE)
    return Login(url=f"http://127.0.0.1:{port}", user=_USER, password=json.loads(path.read_bytes())[_USER])


def find_free_port(wanted: int = 0) -> int:
    try:
        with socket.create_server(("127.0.0.1", wanted)) as spare:
            return int(spare.getsockname()[1])
    except OSError as problem:
        raise bad_input(f"port {wanted} cannot be used: {problem.strerror}", remedy="Give another --port.") from None


@contextlib.contextmanager
def run_services(home: Path, port: int, variables: Mapping[str, str], deadline: Deadline) -> Iterator[AirflowApi]:
    """Start Airflow, and yield its API once it has the DAGs. Every call first checks that no service has died."""
    login = load_login(home, port)
    began = time.time()

    def has_dags() -> bool:
        # The database may still have the errors and the DAGs of an earlier start.
        api.check_dags_load(since=began)
        dag = api.call("GET", make_dag_path(ON_DEMAND), allow=[404])
        return parse_timestamp(dag.get("last_parsed_time")) > began

    with run_keeper(home, port, variables) as check_alive:
        api = AirflowApi(login, deadline.seconds, deadline.stop, check_alive)
        api.wake_task_api()
        deadline.wait_for("Airflow to load the DAGs", has_dags, cause="airflow-failed")
        yield api


@contextlib.contextmanager
def run_keeper(home: Path, port: int, variables: Mapping[str, str]) -> Iterator[Callable[[], None]]:
    """Start Airflow, and yield at once a function that raises if one of its services has died."""
    (home / "died.txt").unlink(missing_ok=True)
    with (
        (home / "keeper.log").open("wb") as log,
        subprocess.Popen(
            processes.make_python_command("harness.airflow.keeper"),
            env={**variables, "AIRFLOW__API__PORT": str(port), "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}"},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as keeper,
        _kill_orphaned_services(keeper),
    ):

        def check_alive() -> None:
            if keeper.poll() is not None:
                service = files.read_end(home / "died.txt") or "keeper"
                said = get_last_lines(files.read_end(home / f"{service}.log"), 15)
                raise error("airflow-failed", f"Airflow's {service} stopped", said)

        yield check_alive


@contextlib.contextmanager
def _kill_orphaned_services(keeper: subprocess.Popen[bytes]) -> Iterator[None]:
    """On exit, kill the services if the keeper was killed before it could end them."""
    try:
        yield
    finally:
        if keeper.poll():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(keeper.pid, signal.SIGKILL)


def _get_service_home() -> Path:
    return dirs.get_state_dir() / "airflow-service"


def find_local_login() -> Login | None:
    """Return the login of the service that runs on this host, if one does."""
    if not (port := files.read(_get_service_home() / _PORT_FILE)):
        return None
    if (lock := locks.try_lock(_get_service_home(), shared=True)) is not None:
        os.close(lock)
        return None
    return load_login(_get_service_home(), int(port))


def serve(port: int, database: str | None, stop: threading.Event) -> None:
    """Run the service until `stop` is set, or one of Airflow's processes dies."""
    service = scheduled_jobs.load()
    began = time.monotonic()
    home = dirs.make_private_folder(dirs.get_state_dir(), _get_service_home().name)
    if locks.try_lock(home) is None:
        raise bad_input(f"an Airflow is running in {home} already", remedy="Use that one, or stop it first.")
    port = find_free_port(port)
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
    # No task needs a triggerer, but Airflow's home page is red without one.
    variables = make_environment(home, **config) | {TRIGGERER_VARIABLE: "1"}
    starting = Deadline(_START_SECONDS, stop)
    terminal.show(f".... {'starting Airflow':<28} up to {_START_SECONDS} s")
    if database or (home / DATABASE).exists():
        # It may be from an earlier release of Airflow.
        migrate(variables, starting)
    else:
        create_database(home, starting)

    with run_services(home, port, variables, starting) as api:
        terminal.show(f"PASS {'starting Airflow':<28} {time.monotonic() - began:5.1f} s  {api.url}")
        terminal.show(f"     The user and password are in {home / PASSWORDS}")
        for job in service.jobs.values():
            terminal.show(f"     {job.name:<28} {job.schedule or 'on demand'}")
        terminal.show("     Ctrl-C stops it, and its history stays.")
        while True:
            Deadline(2, stop).pause(2)
            api.check_alive()
