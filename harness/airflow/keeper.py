"""Runs Airflow's services, and ends them and their tasks when its standard input closes or one of them dies.

The launcher holds the other end of that pipe, so not even SIGKILL leaves an Airflow behind.
"""

import contextlib
import os
import select
import subprocess
import sys
from pathlib import Path

import psutil

# The log servers would listen on every interface.
_SERVICES = (["api-server"], ["scheduler", "--skip-serve-logs"], ["dag-processor"])


def _start(arguments: list[str]) -> subprocess.Popen[bytes]:
    with Path(os.environ["AIRFLOW_HOME"], f"{arguments[0]}.log").open("wb") as log:
        command = [sys.executable, "-P", "-m", "airflow", *arguments]
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _offspring() -> set[psutil.Process]:
    """Our session, which keeps orphans, and its descendants, some of which have left it."""
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.update([process, *process.children(recursive=True)])
    return found - {psutil.Process()}


def _main() -> None:
    services = {arguments[0]: _start(arguments) for arguments in _SERVICES}
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        if dead := [name for name, service in services.items() if service.poll() is not None]:
            Path(os.environ["AIRFLOW_HOME"], "died.txt").write_text(dead[0])
            break
    while remaining := _offspring():
        for process in remaining:
            with contextlib.suppress(psutil.Error):
                process.kill()
        for service in services.values():
            service.wait()


if __name__ == "__main__":
    _main()
