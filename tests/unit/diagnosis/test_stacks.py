"""Which processes are ranks, when they have stalled, and how their stacks are shown."""

import pytest

from harness.diagnosis import stack_report
from harness.diagnosis.ranks import ProcessTree
from harness.diagnosis.stalls import JobSample, Motion, TimeLimit, judge_progress
from harness.model.failures import Failure
from harness.model.record import Record
from harness.model.stacks import ProcessSample, StackFrame, Stacks, ThreadSample
from tests.support import specs

SITE = "/opt/lib/python3.12/site-packages"
BARRIER = [f"{SITE}/torch/distributed/distributed_c10d.py:9:barrier", "/app/train.py:40:main"]
LOADING = ["/opt/lib/python3.12/selectors.py:4:select", f"{SITE}/torch/utils/data/dataloader.py:7:_try_get_data"]
WORKER = [f"{SITE}/torch/utils/data/_utils/worker.py:3:_worker_loop"]
FORKED = ["/opt/lib/python3.12/multiprocessing/process.py:3:BaseProcess._bootstrap", "/app/train.py:20:main"]
TORCHRUN = [f"{SITE}/torch/distributed/run.py:8:main", "/opt/bin/torchrun:3:<module>"]


def make_pod(index):
    labels = {"training.kubeflow.org/replica-type": "worker", "training.kubeflow.org/replica-index": str(index)}
    owner = {"kind": "TFJob", "name": "job", "uid": "j", "controller": True}
    metadata = {"uid": str(index), "name": f"job-worker-{index}", "labels": labels, "ownerReferences": [owner]}
    return {"metadata": metadata, "status": {"podIP": f"10.244.0.{index}"}}


RECORD = Record(job=specs.job() | {"metadata": {"name": "job", "uid": "j"}}, pods=tuple(map(make_pod, range(4))))


def make_process(stack, pid=2, pod=0, main=None, other=None, **fields):
    frames = [StackFrame(file=file, line=line, function=name) for file, line, name in (s.split(":") for s in stack)]
    threads = {pid: ThreadSample(**{"waits_for": "lock"} | (main or {})), 99: ThreadSample(**other or {})}
    return ProcessSample(pod_uid=str(pod), pid=pid, own_pid=pid, stack=frames, threads=threads, **fields)


def judge(before, after):
    return judge_progress(JobSample(0, before), JobSample(20, after), RECORD, TimeLimit(3600, 3000))


def summarise(*processes):
    return ProcessTree(processes, RECORD).summarise()


@pytest.mark.parametrize(
    ("both", "later", "progress"),
    [
        ({}, {}, Motion.STALLED),
        ({"peers": ["10.244.0.1", "127.0.0.1"]}, {}, Motion.STALLED),
        ({}, {"other": {"cpu_seconds": 0.3, "wakes": 2000, "timer": 0.01}}, Motion.STALLED),
        ({"other": {"timer": 1800}}, {}, Motion.STALLED),
        ({"other": {"timer": 60}}, {}, Motion.PENDING),
        ({}, {"other": {"cpu_seconds": 0.3, "wakes": 2}}, Motion.WORKING),
        ({}, {"other": {"cpu_seconds": 15, "wakes": 10**6}}, Motion.WORKING),
        ({"other": {"state": "R"}}, {}, Motion.WORKING),
        ({}, {"other": {"state": "D"}}, Motion.WORKING),
        ({}, {"main": {"wakes": 1}}, Motion.WORKING),
        ({}, {"io_bytes": 1}, Motion.WORKING),
        ({}, {"is_resending": True}, Motion.WORKING),
        ({"has_gpu": True}, {}, Motion.WORKING),
        ({"peers": ["10.96.0.7"]}, {}, Motion.WORKING),
        ({"main": {"waits_for": "time", "timer": 3200}}, {}, Motion.PENDING),
    ],
)
def test_only_a_rank_with_no_sign_of_life_has_stalled(both, later, progress):
    assert judge([make_process(BARRIER, **both)], [make_process(BARRIER, **both | later)]) is progress


def test_a_rank_without_a_stack_has_not_stalled():
    processes = [make_process(BARRIER), make_process([], pod=1)]
    assert judge(processes, processes) is Motion.WORKING


@pytest.mark.parametrize(("sleep", "progress"), [(1e6, Motion.STALLED), (100, Motion.WORKING)])
def test_a_data_loaders_worker_matters_once_it_is_in_the_users_code(sleep, progress):
    def sample(wakes):
        polls = {"waits_for": "file", "timer": 5, "wakes": wakes}
        sleeps = {"waits_for": "time", "timer": sleep}
        return [
            make_process(TORCHRUN, pid=1, main=polls, io_bytes=wakes),
            make_process([*LOADING, "/app/train.py:30:main"], parent=1, main=polls, rank=0),
            make_process([*WORKER, *FORKED], pid=3, parent=2, main=polls, rank=0),
            make_process(["/app/data.py:5:__getitem__", *WORKER, *FORKED], pid=4, parent=2, main=sleeps, rank=0),
        ]

    assert judge(sample(0), sample(4)) is progress
    assert [rank.name for rank in summarise(*sample(0)).ranks] == ["rank 0 (worker-0)", "child 4 of rank 0 (worker-0)"]
    assert stack_report.explain_stall(summarise(*sample(0))).summary.startswith("no progress: child 4 of rank 0")


def test_a_program_that_spawns_its_ranks_is_a_launcher():
    parent = make_process(
        [f"{SITE}/torch/multiprocessing/spawn.py:1:ProcessContext.join", "/app/train.py:9:<module>"], 1
    )
    ranks = summarise(parent, *(make_process([*BARRIER, *FORKED], pid, parent=1) for pid in (2, 3))).ranks
    assert [rank.name for rank in ranks] == ["process 2 of worker-0", "process 3 of worker-0"]


def test_the_own_line_of_an_installed_program_is_in_the_package_that_was_started():
    stack = [BARRIER[0], f"{SITE}/tune/loop.py:7:step", f"{SITE}/tune/cli.py:2:main", "/opt/bin/tune:3:<module>"]
    failure = stack_report.explain_stall(summarise(make_process(stack)))
    assert failure.summary == "no progress: worker-0 waits in barrier() at tune/loop.py:7 in step"


def test_equal_stacks_share_a_line_and_the_rank_that_differs_comes_first():
    stacks = summarise(
        *(make_process(["/app/train.py:9:save"] if n == 2 else BARRIER, pod=n, rank=n) for n in range(3))
    )
    assert stack_report.add_stacks(stack_report.explain_stall(stacks), stacks).evidence == (
        "rank 2 (worker-2) waits at /app/train.py:9 in save  <- differs",
        "each of rank 0 (worker-0), rank 1 (worker-1) waits in barrier() at /app/train.py:40 in main",
    )
    table, whole = stack_report.make_sections(stacks)
    assert (table.rows[0][0], table.failed) == ("rank 2 (worker-2)", (0,))
    assert "torch/distributed/distributed_c10d.py:9 in barrier" in whole.code


@pytest.mark.parametrize(("silence", "is_advised"), [(2, True), (200, False)])
def test_only_a_job_that_was_still_printing_is_told_to_raise_its_limit(silence, is_advised):
    failure = stack_report.add_stacks(Failure.of("timed-out", "late"), Stacks(missing=("why",), silence=silence))
    assert ("raise its time limit" in failure.remedy) == is_advised
    assert "No stack could be taken: why." in failure.evidence


def test_a_name_from_a_pod_stays_one_line_of_text():
    stacks = summarise(make_process(["/app/\x1b[2J\nPASS.py:1:f"]))
    assert stack_report.explain_stall(stacks).summary.isprintable()
