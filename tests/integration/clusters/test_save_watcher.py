"""The watcher of saves meets the real kernel, with a plain process in place of a container."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from harness.clusters.embedded.inside.save_faults import EVENTS_FILE, TRIGGER_FILE, Trigger
from tests.support.program import eventually

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the embedded cluster needs Linux on x86-64"
)

# This does what runc would, in a child of the watcher's child, so that any user may trace it.
PROGRAM = """
import ctypes, json, os, pathlib, signal, socket, struct, sys, time
from harness.clusters.embedded.inside import containers, save_watcher
containers.BUNDLES, save_watcher._SOCKET = pathlib.Path("bundles").absolute(), "socket"
save_watcher.pod_files.read_mounts = lambda *_: [save_watcher.Mount(os.getcwd(), "1:1/claim", "volume")]
watcher, libc = save_watcher._Watcher(), ctypes.CDLL(None)
if os.fork():
    watcher.run(os.pipe()[0])
signal.pthread_sigmask(signal.SIG_SETMASK, [])
if child := os.fork():
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)
creat, rename = (0x15, 2, 0, 85), (0x15, 1, 0, 82)
rules = [(0x20, 0, 0, 0), creat, rename, (6, 0, 0, 0x7FFF0000), (6, 0, 0, 0x7FC00000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc.prctl(38, 1, 0, 0, 0)
listener = libc.syscall(317, 1, 8, struct.pack("HP", len(rules), ctypes.addressof(code)))
with socket.socket(socket.AF_UNIX) as end:
    end.connect("socket")
    socket.send_fds(end, [json.dumps({"state": {"id": "c"}, "metadata": "watched"}).encode()], [listener])
os.close(listener)
def write(name, step):
    assert (file := libc.creat(name.encode(), 0o644)) >= 0
    os.write(file, str(step % 10).encode() * 1000)
    os.close(file)
"""


def run(script, trigger=None, meanwhile=lambda: None):
    for folder in ("bundles/c", "watched"):
        Path(folder).mkdir(parents=True)
    mounts, annotations = [{"source": "/var/lib/kubelet/pods/uid/a"}], {"io.kubernetes.cri.sandbox-name": "pod"}
    Path("bundles/c/config.json").write_text(json.dumps({"mounts": mounts, "annotations": annotations}))
    Path("bundles/c/init.pid").write_text("1")
    if trigger:
        Path("watched", TRIGGER_FILE).write_text(json.dumps(trigger._asdict()))
    with subprocess.Popen([sys.executable, "-c", PROGRAM + script], stdout=subprocess.PIPE) as watcher:
        try:
            meanwhile()
            return int(watcher.stdout.readline())
        finally:
            watcher.kill()


def test_no_signal_makes_a_held_call_fail_and_none_is_lost():
    script = """
write("train.log", 0)
heard = []
signal.signal(signal.SIGALRM, lambda *_: heard.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for step in range(500):
    write("last.pt.tmp", step)
    os.rename("last.pt.tmp", "last.pt")
signal.setitimer(signal.ITIMER_REAL, 0)
assert heard
if not (child := os.fork()):
    write("child.log", 0)
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(7)
assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
os.kill(child, signal.SIGCONT)
assert os.waitpid(child, 0)[1] == 7 << 8
"""
    assert run(script) == 0


def test_a_kill_leaves_half_of_the_chosen_save():
    assert run("for step in range(1, 6): write('last.pt', step)", Trigger(0, "cut", 3, "*", None)) == -9
    assert Path("last.pt").read_text() == "3" * 500


def test_a_held_save_has_touched_nothing_and_then_goes_on():
    def look_and_let_go():
        events = Path("watched", EVENTS_FILE)
        eventually(lambda: events.exists() and '"held"' in events.read_text())
        assert Path("last.pt").read_text() == "2" * 1000
        Path("watched", TRIGGER_FILE).write_text("")

    script = "for step in range(1, 6): write('last.pt', step)"
    assert run(script, Trigger(0, "hold", 3, "*", None), look_and_let_go) == 0
    assert Path("last.pt").read_text() == "5" * 1000
