"""A real Airflow for one run: API server, scheduler with LocalExecutor, and DAG processor, on loopback."""

import contextlib
import importlib.metadata
import json
import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import urllib3

from harness.host import cache, commands, files, places, processes
from harness.host.deadline import Deadline
from harness.model.failures import error
from harness.model.objects import Json
from harness.model.text import last_lines

# Tells the DAG that its build is already open, and where.
BUILD_VARIABLE = "_TFJOB_HARNESS_BUILD"
_DATABASE = "airflow.db"
_USER = "harness"


def environment(home: Path, port: int = 0, parallel: int = 1) -> dict[str, str]:
    """Ours, less whatever would point Airflow at the user's own installation."""
    config = {
        "CORE__DAGS_FOLDER": places.bundled("dags"),
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__PARALLELISM": parallel,
        "CORE__MAX_ACTIVE_TASKS_PER_DAG": parallel,
        "CORE__LOAD_EXAMPLES": False,
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{_USER}:admin",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / "passwords.json",
        "API__HOST": "127.0.0.1",
        "API__PORT": port,
        "API__BASE_URL": f"http://127.0.0.1:{port}",
        "API__ENABLE_SWAGGER_UI": False,
        "API__SECRET_KEY": secrets.token_hex(32),
        "API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.2,
        "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 3600,
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    own = {"AIRFLOW_HOME": str(home), "no_proxy": direct, "NO_PROXY": direct}
    return inherited | own | {f"AIRFLOW__{name}": str(value) for name, value in config.items()}


def create_database(home: Path, deadline: Deadline) -> None:
    """Copied from the cache, since migrating an empty database takes longer than starting a cluster."""

    def migrate(target: Path, _downloads: Path) -> None:
        command = processes.python_module("airflow", "db", "migrate")
        commands.run(
            command, deadline, doing="create Airflow's database", cause="airflow-failed", env=environment(target)
        )

    template = cache.entry(f"airflow-{importlib.metadata.version('apache-airflow-core')}", migrate, deadline)
    for part in template.glob(f"{_DATABASE}*"):
        shutil.copy(part, home)


class Server:
    def __init__(self, home: Path, port: int, keeper: subprocess.Popen[bytes]) -> None:
        self._home = home
        self._keeper = keeper
        self._pool = urllib3.HTTPConnectionPool("127.0.0.1", port, retries=False, timeout=10)
        self._headers: dict[str, str] = {}

    def log_in(self, password: str) -> bool:
        if answer := self.call("POST", "/auth/token", {"username": _USER, "password": password}):
            self._headers = {"Authorization": f"Bearer {answer['access_token']}"}
        return bool(answer)

    def call(self, method: str, path: str, body: Json | None = None) -> Json | None:
        """None means not yet: the server is starting or busy, or has no such thing."""
        if self._keeper.poll() is not None:
            service = files.read_end(self._home / "died.txt") or "keeper"
            said = last_lines(files.read_end(self._home / f"{service}.log"), 15)
            raise error("airflow-failed", f"Airflow's {service} stopped", said)
        try:
            response = self._pool.request(method, path, json=body, headers=self._headers)
        except urllib3.exceptions.HTTPError:
            return None
        if response.status in (404, 409) or response.status >= 500:
            return None
        if response.status >= 300:
            raise error("airflow-failed", f"{method} {path}: HTTP {response.status}", [response.data.decode()])
        answer: Json = response.json()
        return answer


@contextlib.contextmanager
def running(home: Path, build: Path, parallel: int, deadline: Deadline) -> Iterator[Server]:
    create_database(home, deadline)
    password = secrets.token_urlsafe()
    files.replace(home / "passwords.json", json.dumps({_USER: password}).encode(), 0o600)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen(
        processes.python_module("harness.airflow.keeper"),
        env=environment(home, port, parallel) | {BUILD_VARIABLE: str(build)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as keeper:
        server = Server(home, port, keeper)
        deadline.wait_for("Airflow's API server", lambda: server.log_in(password), cause="airflow-failed")
        yield server
