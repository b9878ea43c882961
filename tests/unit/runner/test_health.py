import pytest

from harness.host import dirs
from harness.model.kinds.registry import get_kind
from harness.runner.checks import health
from tests.support import records, specs

DONE = records.exited(0)
TRAINS = "step 1 loss 3\nstep 2 loss 2\nstep 3 loss 1\n"


def write_losses(losses):
    return "".join(f"step {step} loss {loss}\n" for step, loss in enumerate(losses.split(), 1))


def make_record(logs, state=DONE, **fields):
    return records.record(*(records.pod(replica, state) for replica in logs), logs=logs, **fields)


def judge(record, *, is_early=False, **fields):
    return [each.summary for each in health.find_health_failures(record, specs.loaded(**fields), is_early=is_early)]


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (write_losses("2 nan nan"), "worker-0 became NaN at step 2, and stayed so for 1 more value"),
        (write_losses("2 1 inf"), "worker-0 became infinite at step 3, and the job ended on it"),
        ("[rank1]: step 1 loss nan\n[rank0]: step 1 loss 2\n", "rank 1 in worker-0 became NaN"),
        ("step 1 loss nan\nstep 1 loss 2\n", "became NaN"),
        ("{'loss': '0', 'grad_norm': 'nan', 'learning_rate': '0.004', 'epoch': '0.2'}\n", "became NaN"),
    ],
)
def test_a_loss_that_stays_not_finite_fails(log, said):
    record = make_record({"worker-0": log})
    (summary,) = judge(record)
    assert said in summary
    assert not judge(record, tolerates=["loss-not-finite"])
    assert not judge(record, expect={"outcome": "Failed"})
    assert not judge(record, source=dirs.get_bundled("test_specs") / "t.yaml")


@pytest.mark.parametrize(
    "log",
    [
        write_losses("2 inf 1"),
        write_losses("2 inf 1 inf"),
        "step 1 loss 2 best_loss=inf\nbest loss: inf\n",
        "Namespace(stop_loss=inf)\n",
        "step 1 loss 2\nstep 1 val_loss nan\n",
        "{'loss': '2.1', 'grad_norm': 'nan', 'learning_rate': '0.004', 'epoch': '0.2'}\n",
    ],
)
def test_an_overflow_or_another_number_does_not(log):
    assert not judge(make_record({"worker-0": log}))


def test_a_metric_that_sees_the_bad_loss_keeps_its_own_cause():
    record = make_record({"worker-0": write_losses("2 nan")})
    assert not judge(record, metrics=[{"name": "loss", "replica": "worker-0", "pattern": r"loss (\S+)"}])
    assert judge(record, metrics=[{"name": "steps", "replica": "worker-0", "pattern": r"step (\S+)"}])


def test_the_specs_own_pattern_finds_the_loss():
    record = make_record({"worker-0": "n=1 cost=nan\n"})
    assert not judge(record)
    assert judge(record, progress=r"n=(\d+) cost=(\S+)")


def test_a_run_that_crashed_on_a_bad_loss_is_not_the_one_that_finished():
    record = records.record(records.pod(state=DONE, restartCount=1), logs={"worker-0": "loss is NaN\n"})
    assert not judge(record)


def write_keras(epochs):
    bar = "".join(f"\r{step}/50 ━━━ 1s 2ms/step - loss: nan" for step in range(1, 51))
    return "".join(f"Epoch {epoch + 1}/9\n{bar}\n" for epoch in range(epochs))


@pytest.mark.parametrize(
    ("log", "is_stopped", "is_failed"),
    [
        (write_losses("2 nan nan"), False, False),
        (write_losses("2" + " nan" * 19), False, True),
        (write_losses("2" + " nan" * 20), True, True),
        (write_losses("nan " * 15 + "2" + " nan" * 20), False, True),
        ("step 100 loss nan\nstep 200 loss nan\nstep 300 loss nan\n", True, True),
        (write_keras(1), False, True),
        (write_keras(2), True, True),
    ],
)
def test_a_running_job_is_given_time_to_recover(log, is_stopped, is_failed):
    record = make_record({"worker-0": log}, records.RUNNING)
    assert (bool(judge(record, is_early=True)), bool(judge(record))) == (is_stopped, is_failed)


@pytest.mark.parametrize(
    ("logs", "accepted", "lone"),
    [
        ({"worker-0": TRAINS, "worker-1": ""}, {}, "worker-0"),
        ({"worker-0": TRAINS, "worker-1": "", "worker-2": TRAINS}, {"worker-1": ["worker-0"]}, "worker-2"),
        ({"worker-0": TRAINS, "worker-1": TRAINS}, {"worker-0": ["worker-1"]}, None),
        ({"worker-0": TRAINS, "worker-1": TRAINS, "ps-0": ""}, {"ps-0": ["worker-0", "worker-1"]}, None),
        ({"worker-0": TRAINS, "evaluator-0": TRAINS}, {}, None),
        ({"worker-0": "I am worker 0\n", "worker-1": "test loss 0.3\n"}, {}, None),
    ],
)
def test_a_rank_that_trains_must_have_met_another_replica(logs, accepted, lone):
    record = make_record(logs, connections={replica: accepted.get(replica, []) for replica in logs})
    assert judge(record) == ([f"{len(logs)} replicas ran, and {lone} trained without the others"] if lone else [])
    assert not judge(record, tolerates=["ranks-not-joined"])
    assert not list(health.list_caveats(record, specs.loaded()))


@pytest.mark.parametrize("connections", [{}, {"worker-0": []}])
def test_where_connections_cannot_be_seen_the_result_says_so(connections):
    record = make_record({"worker-0": TRAINS, "worker-1": TRAINS}, connections=connections)
    assert not judge(record)
    assert "not checked" in next(health.list_caveats(record, specs.loaded()))


@pytest.mark.parametrize(("variable", "is_rank"), [("PET_NNODES", True), ("JOB_COMPLETION_INDEX", False)])
def test_the_pods_of_a_plain_indexed_job_are_no_ranks(variable, is_rank):
    labels = {"jobset.sigs.k8s.io/jobset-name": "j", "jobset.sigs.k8s.io/replicatedjob-name": "node"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"env": [{"name": variable}]}]}}
    assert get_kind({"kind": "TrainJob"}).is_rank(pod) == is_rank
