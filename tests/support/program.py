"""Running the real command, and seeing what it leaves behind."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "harness"]


def harness(*arguments, command=COMMAND, **variables):
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, env=os.environ | variables, timeout=1500
    )
    print(done.stdout, done.stderr)
    return done


def run_as_typed(line):
    """Give the line to a shell that finds the harness by its name."""
    return harness(line, command=["sh", "-c"], PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@contextlib.contextmanager
def started(*arguments, command=COMMAND, **variables):
    with subprocess.Popen([*command, *map(str, arguments)], env=os.environ | variables) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(probe, seconds=120):
    give_up = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < give_up, f"not within {seconds} s"
        time.sleep(0.05)
    return found


def wait_for_log(text, under="."):
    eventually(lambda: any(text in log.read_text() for log in Path(under).rglob("build-log.txt")), 900)


def processes_of(folder):
    """Those that mention the test's folder: the harness and Airflow by their variables, a cluster by its mounts."""
    # A mount shows its path from the top of its own file system. Workers' folders differ in their parents.
    found, mark = {}, f"{folder.parent.name}/{folder.name}/".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            traces = b"".join((process / name).read_bytes() for name in ("cmdline", "environ", "mountinfo"))
            is_alive = (process / "stat").read_text().rpartition(") ")[2][0] != "Z"
            in_folder = (process / "cwd").readlink().is_relative_to(folder)
            if is_alive and int(process.name) != os.getpid() and (in_folder or mark in traces):
                found[int(process.name)] = (process / "cmdline").read_bytes().replace(b"\0", b" ").decode()
    return found


def leftovers(folder):
    mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if str(folder) in line]
    return [*processes_of(folder).values(), *mounts, *folder.glob("state/clusters/*")]
