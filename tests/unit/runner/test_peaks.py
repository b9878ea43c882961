"""A test's peaks of memory, from the node's samples to its limits."""

from pathlib import Path

import pytest

from harness.clusters.embedded.inside import peaks
from harness.runner.checks.metrics import measure
from harness.specs.schema.metrics import Metric
from tests.support import records

MEMORY, GPU_MEMORY = "peak_memory_mib", "peak_gpu_memory_mib"
WITH_GPU = {"containers": [{"name": "tensorflow", "resources": {"limits": {"nvidia.com/gpu": 1}}}]}


def make_record(**fields):
    return records.record(*(records.pod(f"worker-{n}", records.exited(0), spec=WITH_GPU) for n in (0, 1)), **fields)


def test_the_peak_is_that_of_the_largest_replica():
    record = make_record(peaks={MEMORY: {"worker-0": 100, "worker-1": 300}})
    assert measure(record, []) == ({MEMORY: 300}, None)
    failure = measure(record, [Metric(name=MEMORY, max=200)]).failure
    assert failure.summary == f"{MEMORY} is 300, above its max of 200"
    assert failure.evidence[0] == "worker-1 had 300 MiB"


@pytest.mark.parametrize("name", [MEMORY, GPU_MEMORY])
@pytest.mark.parametrize("sizes", [{}, {"worker-0": 1}])
def test_a_limit_fails_if_a_replica_was_not_measured(name, sizes):
    record = make_record(peaks={name: sizes})
    assert measure(record, []) == ({}, None)
    assert "worker-1" in measure(record, [Metric(name=name, max=200)]).failure.summary


def test_a_replica_that_never_used_its_gpu_needs_no_sample():
    record = make_record(peaks={GPU_MEMORY: {"worker-0": 5}}, gpu_use={"worker-1": False})
    assert measure(record, [Metric(name=GPU_MEMORY, max=200)]) == ({GPU_MEMORY: 5}, None)


def test_a_metric_from_a_log_keeps_such_a_name():
    record = make_record(peaks={MEMORY: {"worker-0": 1, "worker-1": 1}}, logs={"worker-0": "peak 7"})
    assert measure(record, [Metric(name=MEMORY, replica="worker-0", pattern=r"peak (\S+)")]) == ({MEMORY: 7}, None)


def test_pages_that_workers_share_count_once():
    peak = peaks.PodPeak(peaks.PeakFile(Path("file")), "pod")
    peak.sample(1, 100 << 20, pytest.fail)
    peak.sample(1, 50 << 20, pytest.fail)
    peak.sample(4, 400 << 20, lambda: 110 << 20)
    assert peaks.parse(Path("file").read_text() + "pod 99999") == {"pod": 110}


def test_sampling_that_broke_off_gives_no_peak():
    assert peaks.parse(f"pod 1\n{peaks.BROKEN}\n") == {}
