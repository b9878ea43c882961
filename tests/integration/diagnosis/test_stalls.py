"""Real processes, read through /proc and by py-spy as a pod's are, and judged."""

import contextlib
import os
import platform
import signal
import subprocess
import sys
import time

import psutil
import pytest

from harness.clusters.embedded.inside.activity import describe_process
from harness.clusters.embedded.sampling import add_stack
from harness.diagnosis.ranks import ProcessTree
from harness.diagnosis.stalls import JobSample, Motion, TimeLimit, judge_progress
from harness.host.deadline import Deadline
from harness.model.record import Record
from harness.model.stacks import ProcessSample
from tests.support import specs
from tests.support.program import eventually

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the embedded cluster runs only there"
)

LABELS = {"training.kubeflow.org/replica-type": "worker", "training.kubeflow.org/replica-index": "0"}
OWNER = {"kind": "TFJob", "name": "job", "uid": "j", "controller": True}
POD = {"metadata": {"uid": "p", "name": "job-worker-0", "labels": LABELS, "ownerReferences": [OWNER]}}
RECORD = Record(job=specs.job() | {"metadata": {"name": "job", "uid": "j"}}, pods=(POD,))
# With Yama, only a process that asks for it can be read by one that is not its parent.
PROGRAM = """import ctypes, multiprocessing, os, select, signal, subprocess, threading, time
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))
def nap():
    while True: time.sleep(0.05)
def ready():
    os.write(1, b".")
def work():
    secret = "a-local-" + "variable"; {}
work()
"""


@contextlib.contextmanager
def running(work):
    command = [sys.executable, "-S", "-c", PROGRAM.format(work)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            assert process.stdout.read(1)
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def take(pid):
    pids = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
    found = [ProcessSample(pod_uid="p", **describe_process(each)) for each in pids]
    return JobSample(time.monotonic(), [add_stack(p, p.pid, Deadline(60)) if p.is_python else p for p in found])


def judge(pid):
    before = take(pid)
    time.sleep(0.1)
    return judge_progress(before, take(pid), RECORD, TimeLimit(600, 500))


@pytest.mark.parametrize(
    "work",
    [
        "ready(); time.sleep(1e6)",
        "ready(); select.select([], [], [], 1e6)",
        "ready(); threading.Event().wait()",
        "ready(); os.read(os.pipe()[0], 1)",
    ],
)
def test_a_process_that_nothing_will_wake_has_stalled_at_the_users_line(work):
    with running(work) as pid:
        eventually(lambda: judge(pid) is Motion.STALLED, 60)
        sample = take(pid)
    (rank,) = ProcessTree(sample.processes, RECORD).summarise().ranks
    assert (rank.frames[rank.own].line, rank.frames[rank.own].function) == (8, "work")
    assert "a-local-variable" not in repr(sample)


@pytest.mark.parametrize(
    "work",
    [
        "ready(); time.sleep(400)",
        "ready(); threading.Event().wait(400)",
        "ready(); nap()",
        "ready(); sum(iter(int, 1))",
        "ready(); signal.pause()",
        "ready(); os.kill(os.getpid(), signal.SIGSTOP)",
        "child = subprocess.Popen(['sleep', '400']); ready(); child.wait()",
        "thread = threading.Thread(target=nap); thread.start(); ready(); thread.join()",
        "multiprocessing.get_context('fork').Process(target=nap).start(); ready(); os.read(os.pipe()[0], 1)",
        "threading.Thread(target=nap).start(); lock = threading.Lock(); lock.acquire(); ready(); lock.acquire()",
        "threading.Timer(200, print).start(); lock = threading.Lock(); lock.acquire(); ready(); lock.acquire()",
    ],
)
def test_a_process_that_can_still_move_has_not_stalled(work):
    with running(work) as pid:
        take(pid)  # It has this long to settle.
        assert judge(pid) is not Motion.STALLED


def test_an_idle_worker_is_left_out_though_it_has_its_parents_frames():
    with running("pool = multiprocessing.get_context('fork').Pool(2); pool.apply(ready); time.sleep(1e6)") as pid:
        eventually(lambda: judge(pid) is Motion.STALLED, 60)
        sample = take(pid)
    assert len(sample.processes) == 3
    assert [rank.name for rank in ProcessTree(sample.processes, RECORD).summarise().ranks] == ["worker-0"]


def test_a_process_that_is_not_python_is_said_to_have_no_stack():
    with subprocess.Popen(["sleep", "60"]) as process:
        sample = add_stack(ProcessSample(pod_uid="p", pid=process.pid), process.pid, Deadline(60))
        process.kill()
    assert ProcessTree([sample], RECORD).summarise().missing[0].startswith("worker-0: py-spy: Error")
