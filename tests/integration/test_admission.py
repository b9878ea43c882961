"""Tests take turns where their pods would not fit together."""

import subprocess
import sys

import pytest

from harness.host.threads import Background
from harness.pipeline import admission
from harness.runner.room import Room
from tests.support import builds, specs

HOLD_A_TURN = """
import pathlib, sys
from harness.pipeline import admission, build
with admission.turn_of(build.Build.at(pathlib.Path(sys.argv[1])), "big"):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def build():
    sizes = {"big": 3, "also-big": 3, "small": 1, "too-big": 5}
    specs.write("job.yaml", *(specs.job(name, resources={"requests": {"cpu": cpu}}) for name, cpu in sizes.items()))
    build = builds.open_build()
    build.store(Room(amounts={"cpu": 4, "pods": 110}))
    yield build
    build.stop.set()


def take_a_turn(build, test):
    def work():
        with admission.turn_of(build, test):
            pass

    return Background(work)


def test_one_waits_for_another_and_those_that_fit_or_never_will_go_ahead(build):
    with admission.turn_of(build, "big"):
        waiting = take_a_turn(build, "also-big")
        take_a_turn(build, "small").result(30)
        take_a_turn(build, "too-big").result(30)
        assert not waiting.ends_within(0.3)
    waiting.result(30)


def test_another_process_holds_its_turn_until_it_is_killed(build):
    command = [sys.executable, "-c", HOLD_A_TURN, build.folder.artifacts]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        waiting = take_a_turn(build, "also-big")
        assert not waiting.ends_within(0.3)
        holder.kill()
    waiting.result(30)


def test_stopping_the_build_ends_the_wait(build):
    with admission.turn_of(build, "big"):
        waiting = take_a_turn(build, "also-big")
        build.stop.set()
        assert waiting.ends_within(30)
