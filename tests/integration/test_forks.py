"""A function that is run in place of a program must behave as the program would."""

import atexit
import os
import select
import signal
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from harness.host import commands
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def run(main, seconds=30, **options):
    return commands.run(["it"], Deadline(seconds), doing="work", cause="harness-error", in_a_fork=main, **options)


def test_it_has_its_own_streams_folder_and_variables(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    said = run(
        lambda: print(sys.stdin.read(), Path.cwd().name, dict(os.environ)),
        cwd=folder,
        env={"ONLY": "this"},
        feed=lambda stream: stream.write(b"order"),
    )
    assert said == "order elsewhere {'ONLY': 'this'}\n"


@pytest.mark.parametrize(
    ("main", "code", "last_words"),
    [
        (lambda: sys.exit(3), 3, "$ it"),
        (lambda: sys.exit("goodbye"), 1, "goodbye"),
        (lambda: 1 / 0, 1, "ZeroDivisionError: division by zero"),
        (lambda: signal.raise_signal(signal.SIGUSR1), -signal.SIGUSR1.value, "$ it"),
    ],
)
def test_however_it_fails_the_caller_hears(main, code, last_words, request):
    request.addfinalizer(partial(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, lambda *_: None)))
    with pytest.raises(HarnessError) as raised:
        run(main)
    failure = raised.value.failure
    assert (failure.summary, failure.evidence[-1]) == (f"could not work (exit code {code})", last_words)


def test_it_runs_its_own_exit_handlers_and_not_the_parents():
    atexit.register(parents := partial(print, "the parent's"))
    try:
        assert run(lambda: atexit.register(print, "its own")) == "its own\n"
    finally:
        atexit.unregister(parents)


def test_it_cannot_write_to_the_parents_files():
    reading, writing = os.pipe()
    run(lambda: os.write(writing, b"meddling"))
    assert select.select([reading], [], [], 0)[0] == []


def test_it_is_killed_at_its_deadline():
    said = []
    with pytest.raises(HarnessError, match="timed-out"):
        run(lambda: (print(os.getpid(), flush=True), time.sleep(600)), 2, on_line=said.append)
    assert not psutil.pid_exists(int(said[0]))
