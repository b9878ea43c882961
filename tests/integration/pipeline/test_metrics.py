"""Metrics are compared with published builds, and reach JUnit and the history."""

from xml.etree import ElementTree

import pytest

from harness.formats import junit
from harness.history import fetch
from harness.history.baselines import GivenBaseline
from harness.model.outcomes import Case, CaseType, Outcome
from harness.model.verdict import decide
from harness.pipeline.steps.metrics import compare_with_history
from harness.reports import console
from harness.stores.store import open_store
from tests.support import specs
from tests.support.builds import open_build
from tests.support.fake_gcs import BUCKET
from tests.support.histories import BROKEN, PASSES, publish

TEST = Case(CaseType.TEST, "t")
METRIC = {"name": "rate", "replica": "worker-0", "pattern": r"rate (\S+)", "max_drop": 0.2}


def measured(rate, hardware="embedded: cpu=2", **fields):
    return Outcome(metrics={"rate": rate}, hardware=hardware, **fields)


def publish_all(*oldest_first, results="results"):
    for age, outcome in enumerate(reversed(oldest_first), 1):
        publish(open_store(results), age, {"t": outcome, "other": PASSES})


def judge(rate, **settings):
    build = open_build(job_name="nightly", cluster="embedded", **settings)
    return compare_with_history(
        measured(rate, "cpu=2"), specs.loaded(metrics=[METRIC], variables={"batch": 8}), build, 60
    )


def test_a_fall_fails_against_the_median_of_the_latest_ten_passes():
    publish_all(*[measured(10)] * 11, *map(measured, [100] * 9), measured(5000))

    assert judge(85).failure is None
    assert "50% below the median of 100 in 10 earlier builds" in judge(50).failure.summary


def test_one_earlier_build_is_enough():
    publish_all(measured(100))

    assert "the median of 100 in 1 earlier build;" in judge(50).failure.summary


def test_with_no_like_build_the_comparison_is_a_skipped_case():
    publish_all(measured(100, "gke: cpu=2"), measured(100, failure=BROKEN))
    publish(open_store("results"), 9, {"t": measured(100)}, finished=False)
    publish(open_store("results"), 9, {"t": measured(100)}, job="another")

    verdict = decide([TEST], {TEST: judge(1)})

    cases = ElementTree.fromstring(junit.render(verdict)["junit_tests.xml"]).iter("testcase")
    assert {case.get("name"): case.find("skipped") is not None for case in cases} == {"t": False, "t:comparison": True}
    assert "SKIP test t:comparison: no earlier build like this one" in console.format_summary(verdict)
    assert verdict.passed


def test_in_ci_the_first_build_fails_and_is_the_baseline_of_the_next(monkeypatch):
    monkeypatch.setenv("CI", "true")
    first = judge(100)
    publish_all(first)

    assert first.failure.cause == "no-baseline"
    assert judge(100).failure is None
    assert judge(1).failure.cause == "metric-out-of-range"


def test_a_presubmit_with_no_baseline_fails():
    assert judge(1, job_type="presubmit", repo="org/name", pull=7).failure.cause == "no-baseline"


@pytest.mark.parametrize(
    ("earlier", "now", "is_like"),
    [
        ({"var": {"batch": 512}}, {}, False),
        ({"var": {"batch": 512}}, {"var": {"batch": 4}}, False),
        ({"var": {"batch": 512}}, {"var": {"batch": "512", "of_another_test": 1}}, True),
        ({"operator_fault": "no-completion-time-after-a-restart"}, {}, False),
        ({"images": {"builtin:probe": "python:3.12"}}, {"images": {"builtin:probe": "python:3.13"}}, False),
        ({"images": {"builtin:probe": "ours:git-17c7641"}}, {"images": {"builtin:probe": "ours:git-d39d65c"}}, True),
        ({"images": {"unused": "python:3.12"}}, {}, True),
        ({"env": ["STEPS=2"]}, {"env": ["STEPS=50"]}, False),
        ({"env": ["PASSWORD=a"]}, {"env": ["PASSWORD=b"]}, True),
    ],
)
def test_only_like_builds_are_compared(earlier, now, is_like):
    publish_all(judge(100, **earlier))

    assert bool(judge(1, **now).failure) == is_like


def test_a_fall_that_nobody_mends_stays_red():
    publish_all(*[measured(100)] * 3, *[measured(50, failure=BROKEN)] * 60)

    assert judge(50).failure.cause == "metric-out-of-range"


def test_a_pull_request_is_compared_with_the_jobs_own_builds_in_a_bucket(gcs):
    publish_all(*[measured(100)] * 3, results=f"gs://{BUCKET}")

    outcome = judge(50, results=f"gs://{BUCKET}", job_type="presubmit", repo="org/name", pull=7)

    assert outcome.failure.cause == "metric-out-of-range"


def test_a_history_that_cannot_be_read_is_no_pass(monkeypatch):
    build = open_build()

    def refuse(*_):
        raise PermissionError(13, "Permission denied", "results")

    monkeypatch.setattr("harness.stores.local.LocalStore.folders", refuse)

    assert (
        compare_with_history(measured(1), specs.loaded(metrics=[METRIC]), build, 60).failure.cause
        == "record-incomplete"
    )


def test_the_history_reads_metrics_back_and_takes_the_median_of_repeats():
    repeats = {f"r~{number}": measured(rate) for number, rate in enumerate([1, 9, 2], 1)}
    publish(open_store("results"), 1, {"t": measured(1e-7, warnings=("12",)), **repeats})

    (build,) = fetch.read("results", (), 10)

    assert (build.tests["t"].metrics, build.tests["t"].hardware) == ({"rate": 1e-7}, "embedded: cpu=2")
    assert build.tests["r"].metrics == {"rate": pytest.approx(2)}


def judge_against(rate, **baseline):
    build = open_build(job_name="nightly", cluster="embedded")
    build.plan = build.plan.model_copy(update={"given_baseline": GivenBaseline(name="main", **baseline)})
    return compare_with_history(measured(rate, "cpu=2"), specs.loaded(metrics=[METRIC]), build, 60)


def test_a_given_baseline_takes_the_place_of_the_history(monkeypatch):
    monkeypatch.setenv("CI", "true")
    publish_all(measured(10))

    assert "50% below its 100 at main;" in judge_against(50, values={"t": {"rate": 100}}).failure.summary
    excused = judge_against(1, excuse="the test is new")
    assert (excused.failure, excused.not_compared.rpartition(": ")[2]) == (None, "the test is new")
    assert judge_against(10, excuse="the test is new", problem="cluster-crashed: x").failure.cause == "no-baseline"
