"""Metrics are taken from a record, and no missing or stale value passes."""

from pathlib import Path

import pytest

from harness.host import patterns
from harness.kube.nodes import describe_hardware
from harness.model.failures import HarnessError
from harness.model.logs import GAP_MARK
from harness.model.metrics import find_failed_values
from harness.model.record import Action
from harness.runner.checks.metrics import Baseline, compare, measure
from harness.specs import loading
from harness.specs.schema.metrics import Metric
from tests.support import records, specs


def rate(**fields):
    return Metric(**{"name": "rate", "replica": "worker-0", "pattern": r"rate (\S+)"} | fields)


DONE = records.pod(state=records.exited(0))
PLAIN = {"pattern": r"rate ([\d.]+)"}


def measure_log(log, history=(DONE,), **fields):
    return measure(records.record(*history, logs={"worker-0": log, "worker-1": "rate 999"}), [rate(**fields)])


@pytest.mark.parametrize(
    ("log", "value"),
    [
        ("rate 1\nrate 2.5\ndone\n", 2.5),
        ("rate 1\rrate 3\r\n", 3),
        ("rate \x1b[32m-1e-3\x1b[0m", -0.001),
        ("rate 4 val_rate 5", 4),
        ("rate nan\nrate 0", 0),
        (f"rate 1\n{GAP_MARK}cut\nrate 6\n", 6),
    ],
)
def test_the_value_is_in_the_last_line_that_matches(log, value):
    assert measure_log(log) == ({"rate": value}, None)


@pytest.mark.parametrize(
    ("log", "fields", "said"),
    [
        ("rate 99.99999", {"min": 100}, "rate is 99.99999, below its min of 100"),
        ("rate 0.5", {"max": 0}, "rate is 0.5, above its max of 0"),
        ("rate 5\nrate nan", {}, "rate is NaN"),
        ("rate inf", {"min": 1}, "rate is infinite"),
        ("rate 1,234", {}, '"1,234" is not a number'),
        ("rate x", {"pattern": r"rate (\d+)?"}, '"" is not a number'),
        ("rate 0.01\nrate nan\nrate nan", PLAIN, "rate is NaN"),
        ("rate 0.01\nrate -Inf", PLAIN, "rate is infinite"),
        ("rate nan val_rate 3", PLAIN, "rate is NaN"),
        ("1 img/s\nNaN img/s", {"pattern": r"(?P<n>[(\d.]+) img(?:/s)"}, "rate is NaN"),
        ("rate 3.2e+08", PLAIN, 'takes only "3.2" of "3.2e+08"'),
        ("rate 1,234.5", PLAIN, 'takes only "1" of "1,234.5"'),
        ("rate 0,95", PLAIN, 'takes only "0" of "0,95"'),
        ("rate 12.5", {"pattern": r"rate (\d+)"}, 'takes only "12" of "12.5"'),
        ("rate -3", {"pattern": r"rate\D*(\d+)"}, 'takes only "3" of "-3"'),
        ("rate 125", {"pattern": r"rate.*(\d+)"}, 'takes only "5" of "125"'),
        ("rate 1\nrate -3", PLAIN, 'passes over the last one, "-3"'),
        ("rate 1.0\nrate 1e9", {"pattern": r"rate (\d+\.\d+)$"}, 'passes over the last one, "1e9"'),
        ("rate 0.5\nrate    nan", PLAIN, "passes over a later line"),
        ("rate 10.0\nrate  9.0", PLAIN, "passes over a later line"),
        ("rate 0.5\nrate tensor(nan, grad_fn=<Mean>)", PLAIN, "passes over a later line"),
        ("rate 0.5\nrate np.float32(7.5)", PLAIN, "passes over a later line"),
        ('{"rate": 0.5}\n{"rate": null}', {"pattern": r'"rate": ([\d.]+)'}, "passes over a later line"),
        ("loss=0.5 rate=9\nloss=nan rate=0", {"pattern": r"loss=\d+\.\d+ rate=(\d+)"}, "passes over a later line"),
        ("loss=1 rate=9\nloss=-inf rate=0", {"pattern": r"loss=\d+ rate=(\d+)"}, "passes over a later line"),
        ("rate 0.5\b\b\b\b\b\b\b\brate 7.5", PLAIN | {"max": 1}, "rate is 7.5"),
        ("[rank1] rate nan\n[rank0] rate 0.01", {}, "rate is NaN on rank 1"),
        ("[default3]:rate inf\n[default0]:rate 1", PLAIN, "rate is infinite on rank 3"),
        ("nothing", {}, "no line of worker-0's log matches"),
        ("rate 1", {"replica": "worker-2"}, "worker-2 never ran"),
    ],
)
def test_a_bad_or_missing_value_fails(log, fields, said):
    failure = measure_log(log, **fields).failure

    assert failure.cause == "metric-out-of-range"
    assert said in failure.summary


@pytest.mark.parametrize(
    ("log", "pattern"),
    [
        ("rate nan\nrate 5, step 7\nrate information follows", r"rate ([\d.]+)"),
        ("[rank1] rate nan\n[rank1] rate 4\n[rank0] rate 5", r"rate ([\d.]+)"),
        ("rate None\nrate  9\nrate 5\nrate nullable\nrate  unknown", r"rate ([\d.]+)"),
        ("rate 5\n  rate 6", r"^rate ([\d.]+)"),
        (f"rate 5\n    rate{' ' * 27}0.95    100", r"rate ([\d.]+)"),
        ("rate-5", r"rate-(\d+)"),
        ("rate +5.0", r"rate \+(\d+)"),
        ("100,5,300", r"^\d+,(\d+)"),
        ("5 img/s", r"(?<=(\d)) img"),
    ],
)
def test_a_narrow_pattern_reads_a_plain_number(log, pattern):
    assert measure_log(log, pattern=pattern) == ({"rate": 5}, None)


STOPPING = {"deletionTimestamp": records.at(9)}


@pytest.mark.parametrize(
    ("history", "said"),
    [
        ([records.pod()], "had not finished"),
        ([records.pod(state=records.exited(0), lastState=records.exited(1), restartCount=1)], "exited with code 1"),
        ([records.pod(), records.pod(state=records.exited(0), metadata=STOPPING)], "was stopped"),
    ],
)
def test_a_value_must_come_from_a_run_that_ended_well(history, said):
    values, failure = measure_log("rate 5", history)

    assert (values, failure.cause, said in failure.summary) == ({}, "metric-out-of-range", True)


def test_a_pod_that_was_cleaned_up_and_the_sidecar_of_a_success_ended_well():
    cleaned_up = records.pod(state=records.exited(0), metadata=STOPPING)
    killed = {"name": "tensorflow", "state": records.exited(143)}
    sidecar = records.pod(state=None, status={"phase": "Succeeded", "initContainerStatuses": [killed]})

    assert measure_log("rate 5", [DONE, cleaned_up]) == measure_log("rate 5", [sidecar]) == ({"rate": 5}, None)


def test_a_value_at_its_limits_passes():
    assert measure_log("rate 5", min=5, max=5).failure is None


def test_an_earlier_line_does_not_stand_in_for_one_that_was_not_seen():
    assert measure_log(f"rate 5\n{GAP_MARK}rate 7\nmore\n").failure.cause == "record-incomplete"

    record = records.record(DONE, logs={"worker-0": "rate 5"})
    unread = record.model_copy(update={"logs": [record.logs[0].model_copy(update={"gap": "it could not be read"})]})
    assert measure(unread, [rate()]).failure.cause == "record-incomplete"

    skipped = unread.logs[0].model_copy(update={"text": f"rate 5{GAP_MARK}cut\nrate 6", "has_end": True})
    assert measure(record.model_copy(update={"logs": [skipped]}), [rate()]) == ({"rate": 6}, None)


def test_a_slow_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "SEARCH_TIMEOUT", 0.1)

    assert measure_log("a" * 60, pattern="(?:a+)+(b)").failure.cause == "pattern-too-slow"


def submitted(*history):
    return records.record(*history).model_copy(update={"actions": [Action(at=5, text="submitted", verb="submit")]})


def test_timings_count_from_the_submission_and_ignore_helpers():
    helper = records.pod(uid="store", metadata={"labels": {}})
    record = submitted(helper, records.pod(state=None), records.pod(state=records.exited(0)), records.job("Succeeded"))

    assert measure(record, []) == ({"seconds_to_first_pod": 15, "seconds_to_running": 25, "seconds_to_end": 35}, None)
    assert "above its max of 30" in measure(record, [Metric(name="seconds_to_end", max=30)]).failure.summary


def test_a_limit_on_a_stage_that_was_never_reached_fails():
    values, failure = measure(submitted(records.pod(state=None)), [Metric(name="seconds_to_running", max=30)])

    assert (values, failure.cause) == ({"seconds_to_first_pod": 5}, "metric-out-of-range")


@pytest.mark.parametrize(
    ("value", "median", "limits", "said"),
    [
        (50, 100, {"max_drop": 0.2}, "50% below the median of 100 in 3 earlier builds; its max_drop allows 20%"),
        (0.72, 0.9, {"max_drop": 0.2}, None),
        (500, 100, {"max_drop": 0.2}, None),
        (130, 100, {"max_rise": 0.2}, "30% above"),
        (1, 100, {"max_rise": 0.2}, None),
        (-110, -100, {"max_drop": 0.2}, None),
        (-130, -100, {"max_drop": 0.2}, "30% below"),
        (1, 0, {"max_rise": 5}, "is above the median of 0"),
        (0, 0, {"max_rise": 0}, None),
    ],
)
def test_a_value_is_compared_with_its_median(value, median, limits, said):
    failure = compare([rate(**limits)], {"rate": value}, {"rate": Baseline(median, 3)})

    assert said in failure.summary if said else failure is None


def test_the_summary_names_every_metric_that_is_out_of_range():
    logs = {"worker-0": "rate 0.89996 loss 7"}
    metrics = [rate(min=0.9), rate(name="loss", pattern=r"loss (\S+)", max=2)]

    failure = measure(records.record(DONE, logs=logs), metrics).failure

    assert failure.summary == "rate is 0.89996, below its min of 0.9; loss is 7, above its max of 2"
    assert find_failed_values(failure.headline, ["rate", "loss", "ate"]) == {"rate": "0.89996", "loss": "7"}


def test_hardware_names_each_type_of_machine_once():
    def node(cpus, **capacity):
        return {"status": {"capacity": {"cpu": cpus, "memory": "1Gi", **capacity}, "nodeInfo": {"architecture": "arm"}}}

    found = describe_hardware([node("8", **{"nvidia.com/gpu": "1"}), node("2"), node("2")])

    assert found == "arm cpu=2 and arm cpu=8 nvidia.com/gpu=1"


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ("{name: r, replica: worker-0, pattern: rate}", "should have one group"),
        ("{name: r, replica: worker-0}", "should have a replica and a pattern"),
        ("{name: r, replica: worker-7, pattern: (.)}", "the job has no replica worker-7"),
        ("{name: mark, replica: worker-0, pattern: (.)}", "choose another"),
        ("{name: seconds_to_end, pattern: (.)}", "measures seconds_to_end itself"),
        ("{name: seconds_to_end, min: 2, max: 1}", "min is above its max"),
        ("{name: seconds_to_end, max: .nan}", "finite"),
        ("{name: seconds_to_end, max_drop: 20}", "such as 0.2"),
        ("{name: seconds_to_end, max: }", "would check nothing"),
        ("{name: seconds_to_end}, {name: seconds_to_end}", "2 entries named seconds_to_end"),
    ],
)
def test_a_mistake_is_refused_with_its_line(entries, said):
    specs.write("job.yaml", specs.job())
    Path("test.yaml").write_text(f"kind: Test\nname: t\njob: job.yaml\nmetrics: [{entries}]\n")

    with pytest.raises(HarnessError) as raised:
        loading.load(["test.yaml"])

    assert said in raised.value.failure.describe()
    assert "test.yaml:4" in raised.value.failure.describe()


@pytest.mark.parametrize("step", [1, -1])
def test_the_main_container_gives_the_value_whichever_log_began_last(step):
    record = records.record(DONE, logs={"worker-0": "rate 9"})
    beside = record.logs[0].model_copy(update={"container": "side", "text": "rate 1"})
    record = record.model_copy(update={"logs": (record.logs[0], beside)[::step]})

    assert measure(record, [rate()]) == ({"rate": 9}, None)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("rate 2.5\nrate nan\nrate 2.4\n", "in an earlier line, rate is NaN"),
        ("rate 7\rrate 2.4\n", "in an earlier line, rate is 7, above its max of 3"),
        (f"rate 1\nrate 9{GAP_MARK}cut\nrate 2.4\n", "not every line of rate can be judged"),
    ],
)
def test_a_metric_can_judge_every_line(log, said):
    assert measure_log(log, max=3) == ({"rate": 2.4}, None)
    assert said in measure_log(log, max=3, every_line=True).failure.summary
    assert measure_log("rate 3\nrate 2.4\n", max=3, every_line=True) == ({"rate": 2.4}, None)
