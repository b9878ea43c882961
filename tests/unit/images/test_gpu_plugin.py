"""The real inotify, on ordinary files in the devices' places."""

import json
from pathlib import Path

import pytest
from gpu_plugin import messages, opens, shares
from gpu_plugin.usage import GpuUsage

LOOK = ["ctl", "gpu0", "nvidia-uvm", "gpu0"]
USE = [*LOOK, *["ctl", "gpu0", "gpu0"] * 3]


@pytest.fixture(autouse=True)
def _devices():
    for name in ("ctl", "nvidia-uvm", "gpu0", "gpu1"):
        Path(name).touch()


def start(threshold=4):
    return GpuUsage({"gpu0": threshold, "gpu1": threshold}, ["ctl", "nvidia-uvm"], Path("checkpoint"))


def allocate(pod, gpu):
    entry = {"PodUID": pod, "DeviceIDs": {"-1": [gpu]}}
    Path("checkpoint").write_text(json.dumps({"Data": {"PodDeviceEntries": [entry]}}))


def run(usage, pod, devices, gpu="gpu0"):
    allocate(pod, gpu)
    usage.hand_over([gpu])
    for device in devices:
        Path(device).read_bytes()


def test_a_use_that_is_over_before_anyone_looks_goes_to_the_pod_that_held_the_gpu():
    usage = start()
    run(usage, "beside", [], "gpu1")
    run(usage, "before", LOOK)
    run(usage, "user", USE)
    run(usage, "after", ["ctl", "gpu0"] * 20)
    assert usage.report() == {"beside": False, "before": False, "user": True, "after": False}


def test_a_container_that_restarts_keeps_its_use():
    usage = start()
    run(usage, "pod", USE)
    run(usage, "pod", [])
    assert usage.report() == {"pod": True}


def test_the_count_is_the_same_however_soon_it_is_read():
    usage = start(threshold=6)
    run(usage, "pod", [])
    for device in USE:
        Path(device).read_bytes()
        assert usage.report() == {"pod": False}


def test_nothing_is_said_of_a_pod_whose_opens_may_have_been_missed():
    allocate("from-before-a-restart", "gpu0")
    usage = start()
    run(usage, "from-before-a-restart", [])
    most_events = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    assert usage.report() == {}
    run(usage, "flooded", ["ctl", "gpu1"] * (most_events // 2 + 1) + USE)
    assert usage.report() == {}

    blind = start(threshold=None)
    run(blind, "pod", [])
    assert blind.report() == {}


def test_a_pod_with_two_shares_of_a_gpu_counts_each_open_once():
    usage = start()
    entry = {"PodUID": "pod", "DeviceIDs": {"-1": ["gpu0#0", "gpu0#1"]}}
    Path("checkpoint").write_text(json.dumps({"Data": {"PodDeviceEntries": [entry]}}))
    usage.hand_over(["gpu0#0", "gpu0#1"])
    for device in USE * 2:
        Path(device).read_bytes()
    assert usage.report() == {"pod": 2}


def test_shares_are_spread_over_the_gpus():
    free = shares.list_ids(["a", "b"], 3)
    assert shares.choose(free, [], 1, ["b", "a"]) == ["b#0"]
    assert shares.choose(free[1:], [], 1, ["a", "b"]) == ["b#0"]
    assert shares.choose(free[2:], [], 2, ["a", "b"]) == ["b#0", "a#2"]
    assert shares.choose(free, ["a#1"], 3, ["a", "b"]) == ["a#1", "b#0", "a#0"]


def test_a_request_may_have_a_number_among_its_texts():
    request = b"\x0a\x01a\x18\x82\x01\x0a\x01b"
    assert (list(messages.decode(request, 1)), messages.decode_count(request, 3)) == ([b"a", b"b"], 130)


@pytest.mark.parametrize(
    ("look", "uses", "threshold"),
    [(2, [8, 8], 6), (2, [3, 3], 3), (3, [3, 3], 1), (2, [8, 16], 1), (0, [0, 0], None)],
)
def test_the_smallest_use_always_reaches_the_threshold(look, uses, threshold):
    assert opens.choose_threshold(look, uses) == threshold
