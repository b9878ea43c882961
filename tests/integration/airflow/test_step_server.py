"""A fork of the step server must behave as a process that the task had started itself."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness.airflow import step_server
from harness.host import processes
from tests.support import specs
from tests.support.program import eventually, leftovers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a step server")


def make_command(home, *arguments):
    return processes.make_python_command("harness.airflow.step_client", str(home), *arguments)


def find_step(client):
    """Return the process that has taken over the client's input. It is the child of another that has."""
    source = Path(f"/proc/{client.pid}/fd/0").readlink()
    steps = [step for server in psutil.Process().children() for each in server.children() for step in each.children()]
    return next((step for step in steps if Path(f"/proc/{step.pid}/fd/0").readlink() == source), None)


def test_each_command_gets_its_own_folder_variables_and_streams_and_dies_with_its_client(tmp_path):
    (home := tmp_path / ("longer-than-a-socket-allows" * 5)).mkdir()
    Path("elsewhere").mkdir()
    specs.write("elsewhere/job.yaml", specs.job("found"))

    def run(*arguments, **options):
        return subprocess.run(make_command(home, *arguments), capture_output=True, text=True, check=False, **options)

    with step_server.run(home):
        listed = run("list", "job.yaml", cwd="elsewhere")
        assert (listed.returncode, "found" in listed.stdout) == (0, True)
        verbose = run("step", input='{"version": 0}', env=os.environ | {"TFJOB_HARNESS_VERBOSE": "true"})
        quiet = run("step", input='{"version": 0}')
        assert "Traceback" in verbose.stderr
        assert "Traceback" not in quiet.stderr
        assert "different releases" in quiet.stderr
        assert run("no-such-command").returncode == 2

        # These wait for a request that never comes.
        with subprocess.Popen(make_command(home, "step"), stdin=subprocess.PIPE) as client:
            eventually(lambda: find_step(client)).kill()
            assert client.wait(60) == 137
        with subprocess.Popen(make_command(home, "step"), stdin=subprocess.PIPE) as client:
            step = eventually(lambda: find_step(client))
            # Like one that hangs, it can now do nothing by itself.
            step.suspend()
            client.kill()
            eventually(lambda: not step.is_running())

    assert not leftovers(tmp_path)
