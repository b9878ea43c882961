"""A job's saves are watched, and faults hit them, on a real cluster."""

import re
import shlex
import tempfile
from pathlib import Path

import psutil
import pytest

from harness.runner.recording.artifacts import load_record
from harness.runner.recording.saves import MOST_RECORDED_FILES
from tests.support import specs
from tests.support.program import COMMAND, eventually, harness, processes_of, started
from tests.support.results import Published
from tests.support.users import as_an_ordinary_user

# Each save takes well under a millisecond, and the next follows at once.
PRELUDE = """
import os, pathlib, subprocess, sys, tempfile, time
index = int(os.uname().nodename[-1])
os.chdir("/out")
def write(name, step=0, mode="w"):
    with open(name, mode) as file:
        file.write(str(step) * 1000)
def meet(name):
    write(f"{name}-{index}.lock")
    while not os.path.exists(f"{name}-{1 - index}.lock"):
        time.sleep(0.01)
def show():
    files = sorted(path for path in pathlib.Path().rglob("*") if path.is_file())
    print("left:", *(f"{path}={path.read_text()[:1]}x{path.stat().st_size}" for path in files), "end")
"""
# As under torchrun, the process that saves is not the container's first.
LAUNCHED = """
if not (child := os.fork()):
    for step in range(1, 6):
        {save}
    os._exit(0)
print("status", os.waitpid(child, 0)[1])
show()
time.sleep(1)
"""
IN_PLACE = "write('last.pt', step)"
ATOMIC = "write('last.pt.tmp', step); os.replace('last.pt.tmp', 'last.pt')"
MKSTEMP = "name = tempfile.mkstemp(dir='.', prefix='x')[1]; write(name, step, 'r+'); os.replace(name, 'last.pt')"
FOLDER = "os.mkdir(f'step-{step}'); [write(f'step-{step}/{name}.pt', step) for name in 'abc']"
RANKS = """
code = "import time; time.sleep(600)"
ranks = [subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"LOCAL_RANK": n}) for n in "01"]
print("rank 1 ended with", ranks[1].wait(), "and rank 0 with", ranks[0].poll())
"""
# Neither os.replace nor C's fopen tries again after EINTR.
STORM = """
import ctypes, signal
libc, heard = ctypes.CDLL(None), []
write("train.log")
signal.signal(signal.SIGALRM, lambda *_: heard.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for step in range(1000):
    assert (file := libc.creat(b"last.pt.tmp", 0o644)) >= 0
    os.write(file, b"1")
    os.close(file)
    os.replace("last.pt.tmp", "last.pt")
signal.setitimer(signal.ITIMER_REAL, 0)
assert heard
if not (child := os.fork()):
    write("child.log")
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(7)
assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
os.kill(child, signal.SIGCONT)
assert os.waitpid(child, 0)[1] == 7 << 8
"""
SOUND = """
meet("start")
os.makedirs("hub/models--a--b", exist_ok=True)
for step in (1, 2):
    os.makedirs(f"step-{step}", exist_ok=True)
    for name in (f"step-{step}/shard-{index}.pt", "hub/models--a--b/model.safetensors", "args.json", "last.pt.lock"):
        write(name, step)
    write("train.log", step, "a")
    meet(step)
"""


def make_test(name, script, steps=(), left=None, *, replicas=1, claim="out", pod=None, **fields):
    job = specs.job(name, PRELUDE + script, replicas=replicas, volumeMounts=[{"name": "out", "mountPath": "/out"}])
    job["spec"]["successPolicy"] = "AllWorkers"
    spec = job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]
    spec.update(pod or {}, volumes=[{"name": "out", "persistentVolumeClaim": {"claimName": claim}}])
    wanted = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    made = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": claim}, "spec": wanted}
    expect = {"logs": [{"replica": "worker-0", "matches": left}]} if left else {}
    return dict(kind="Test", name=name, job=job, manifests=[made], steps=list(steps), expect=expect, **fields)


def cut(name, save, left, pod=None, **fields):
    steps = [{"signal": {"during": "save", "nth": 3, **fields}}]
    return make_test(name, LAUNCHED.format(save=save), steps, f"status 9\nleft: {left} end", pod=pod)


def read(name, results="results"):
    return load_record(Published.only_in(results).artifacts / "tests" / name)


def list_causes(output):
    return dict(re.findall(r"FAIL test (\S+) +[\d.]+ s +(.*)", output))


@pytest.mark.extended
@pytest.mark.usefixtures("shared")
def test_quick_saves_are_recorded_and_hit_and_only_a_shared_file_is_a_conflict():
    confined = {"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}
    hold = [{"wait_for_save": {"count": 2, "hold": True}}, {"signal": {"replica": "worker-0", "name": "USR1"}}]
    on_signal = "import signal; signal.signal(signal.SIGUSR1, lambda *_: show())"
    both = "meet('start'); write('last.pt'); meet('end')"
    whole = r"(step-[12]/[abc].pt=\dx1000 ){6}"
    tests = [
        cut("in-place", IN_PLACE, "last.pt=3x500"),
        cut("atomic", ATOMIC, "last.pt=2x1000 last.pt.tmp=3x500", confined),
        cut("mkstemp", MKSTEMP, r"last.pt=2x1000 x\w+=3x1000"),
        cut("folder", FOLDER, f"{whole}step-3/a.pt=3x1000 step-3/b.pt=3x500", file="b.pt"),
        make_test("held", on_signal + LAUNCHED.format(save=IN_PLACE), hold, "left: last.pt=2x1000 end\nstatus 0"),
        make_test("rank", RANKS, [{"signal": {"replica": "worker-0", "rank": 1}}], "with -9 and rank 0 with None"),
        make_test("sound", SOUND, [{"wait_for_save": {"count": 2}}], replicas=2),
        make_test("storm", STORM),
        make_test("conflict", both, replicas=2),
        make_test("missed", "write('train.log')", [{"signal": {"during": "save"}}]),
    ]

    done = harness("run", specs.write("saves.yaml", *tests), "--timeout", 150)

    failed = list_causes(done.stdout + done.stderr)
    assert sorted(failed) == ["conflict", "missed"]
    assert "checkpoint-write-conflict" in failed["conflict"]
    assert "fault-never-fired" in failed["missed"]
    saves = [(save.path, save.is_atomic, save.was_cut, save.size) for save in read("atomic").saves]
    assert saves == [*[("/out/last.pt", True, False, 1000)] * 2, ("/out/last.pt.tmp", False, True, 500)]
    saves = [(save.path, save.replicas, save.size) for save in read("sound").saves]
    assert saves == [(f"/out/step-{step}", ["worker-0", "worker-1"], 2000) for step in (1, 2)]
    assert {write.kind for write in read("sound").file_writes} == {"checkpoint", "cache", "lock", "other"}


@pytest.mark.slow
def test_a_job_may_write_100_000_files_and_its_record_stays_small():
    script = "for number in range(100_000): write(f'part-{number}.pt')"

    assert harness("run", specs.write("many.yaml", make_test("many", script))).returncode == 0

    assert len(read("many").file_writes) == MOST_RECORDED_FILES
    assert "reports only" in read("many").saves_gap


@pytest.mark.slow
def test_a_watcher_that_dies_is_named_and_the_job_is_not_blamed(tmp_path):
    test = make_test("dies", "print('saving', flush=True)\nwhile True: write('last.pt'); time.sleep(0.1)")
    with started("run", specs.write("dies.yaml", test)) as process:
        logs = "*/logs/pods/*dies*/*/0.log"
        eventually(lambda: any("saving" in log.read_text() for log in Path("state/clusters").glob(logs)))
        (init,) = [psutil.Process(pid).parent() for pid, line in processes_of(tmp_path).items() if "bin/etcd" in line]
        errors = {child: str(Path(f"/proc/{child.pid}/fd/2").readlink()) for child in init.children()}
        (watcher,) = [child for child, log in errors.items() if log.endswith("/save-monitor.log")]
        watcher.kill()
        assert process.wait(120) == 1

    build = Published.only_in()
    build.assert_red("dies", "cluster-crashed")
    assert "save-monitor was killed by signal 9" in build.failures["dies"].get("message")


@pytest.mark.slow
def test_an_ordinary_user_hits_a_quick_save_on_a_claim_and_never_in_a_folder_of_theirs():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        home = Path(scratch)
        mine = make_test("mine", LAUNCHED.format(save=IN_PLACE), [{"signal": {"during": "save"}}], claim="mine")
        specs.write(home / "saves.yaml", cut("in-place", IN_PLACE, "last.pt=3x500"), mine)
        line = f"cd {home} && mkdir mine && {shlex.join([*COMMAND, 'run', 'saves.yaml', '--claim', 'mine=mine:rw'])}"
        variables = {f"TFJOB_HARNESS_{name.upper()}_DIR": f"{home}/{name}" for name in ("state", "cache")}

        done = harness(line, command=as_an_ordinary_user(home), HOME=scratch, **variables)

        failed = list_causes(done.stdout + done.stderr)
        assert list(failed) == ["mine"]
        assert "fault-never-fired" in failed["mine"]
        assert "a folder of yours" in done.stdout + done.stderr
        assert (home / "mine/last.pt").read_text() == "5" * 1000
        assert [save.size for save in read("mine", home / "results").saves] == [1000] * 5
