"""Jobs that hang, and jobs that only look as if they did. One build runs them side by side."""

import json
import shlex
import tempfile
from pathlib import Path

import pytest

from tests.support import specs
from tests.support.program import COMMAND, harness
from tests.support.results import Published
from tests.support.users import as_an_ordinary_user

# Two ranks meet over a socket, and worker-1 does the work of its case before it joins the barrier.
RANKS = """import os, socket, subprocess, threading, time
def barrier(peer):
    peer.send(b"."); peer.recv(1)
def work():
    password = "a-local-" + "variable"; {work}
name = socket.gethostname()
if name.endswith("-0"):
    peer = socket.create_server(("", 2222)).accept()[0]
else:
    while True:
        try: peer = socket.create_connection((name[:-1] + "0", 2222)); break
        except OSError: time.sleep(0.2)
print("joined", flush=True)
if name.endswith("-1"):
    work()
barrier(peer)
"""
SLOW = {
    "sleeps": "time.sleep(45)",
    "naps": "[time.sleep(0.5) for _ in range(90)]",
    "waits-for-a-child": "subprocess.run(['sleep', '45'])",
    "joins-a-thread": "t = threading.Thread(target=lambda: [time.sleep(1) for _ in range(45)]); t.start(); t.join()",
}


def make_test(name, work, **fields):
    return {"kind": "Test", "name": name, "job": specs.job(name, RANKS.format(work=work), replicas=2), **fields}


@pytest.mark.extended
@pytest.mark.usefixtures("_clusters_go_down")
def test_a_hang_is_named_at_the_users_line_and_a_slow_job_is_left_alone():
    tests = [
        make_test("hangs", "time.sleep(1e6)"),
        make_test("deadlocks", "threading.Event().wait()"),
        make_test("tolerated", "time.sleep(1e6)", tolerates=["stalled"], timeout=60),
        {"kind": "Test", "name": "no-python", "job": specs.job("no-python", command=["sleep", "900"]), "timeout": 45},
        *(make_test(name, work) for name, work in SLOW.items()),
    ]

    done = harness("run", specs.write("t.yaml", *tests), "--parallel=8")

    build = Published.only_in()
    assert build.causes == {
        "hangs": "stalled",
        "deadlocks": "stalled",
        "tolerated": "timed-out",
        "no-python": "timed-out",
    }
    for name in ("hangs", "deadlocks", "tolerated"):
        assert "at <string>:5 in work" in build.failures[name].text
        assert "worker-0 waits at <string>:3 in barrier" in build.failures[name].text
    assert "worker-1 is Running, and last said: joined" in build.failures["hangs"].text
    assert "No stack could be taken: no replica runs Python." in build.failures["no-python"].text
    assert "raise its time limit" not in build.failures["tolerated"].text
    assert "<string>:5 in work" in done.stderr + done.stdout
    assert b"Where each rank is" in build.all_bytes()
    assert b"a-local-variable" not in build.all_bytes()
    saved = json.loads(harness("diagnose", str(build.artifacts / "tests/hangs"), "--json").stdout)
    assert saved["cause"] == "stalled"


@pytest.mark.slow
def test_an_ordinary_user_diagnoses_a_live_job_whose_pods_run_as_another_user():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        home = Path(scratch)
        joined = [{"wait": {"replica": f"worker-{index}", "logs": "joined"}} for index in (0, 1)]
        test = make_test("hangs", "time.sleep(1e6)", steps=joined, expect={"outcome": "Unfinished"})
        specs.write(home / "t.yaml", test)
        cli = shlex.join(COMMAND)
        script = f"""cd {home}; trap '{cli} cluster down --all >&2' EXIT
            export KUBECONFIG=$({cli} cluster up)
            {cli} run t.yaml --cluster existing --kubeconfig $KUBECONFIG --operator reference --keep >&2 || exit
            namespace=$(sed -n 's/^  namespace: //p' results/logs/*/*/artifacts/tests/hangs/job.yaml)
            {cli} diagnose tfjob/hangs --namespace $namespace --json"""
        folders = {"TFJOB_HARNESS_CACHE_DIR": f"{home}/cache", "TFJOB_HARNESS_STATE_DIR": f"{home}/state"}

        done = harness(script, command=as_an_ordinary_user(home), HOME=scratch, **folders)
        harness(f"{cli} cache clean", command=as_an_ordinary_user(home), HOME=scratch, **folders)

    found = json.loads(done.stdout)
    assert found["cause"] == "stalled"
    assert "at <string>:5 in work" in found["summary"]
