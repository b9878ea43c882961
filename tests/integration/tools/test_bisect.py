"""Bisects with real git and a real build command, and no cluster: a test fails if the built program names it."""

import html
import json
import os
import signal
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app
from harness.history import fetch, stats
from harness.host.deadline import Deadline
from harness.model.failures import Failure, HarnessError, error
from harness.model.outcomes import Outcome
from harness.operators import build_cache, commit_ranges
from harness.pipeline.steps.metrics import compare_with_history
from harness.pipeline.steps.operator_source import OperatorSource
from harness.reports import table
from harness.reports.html import site
from harness.service import alerts, bisect_requests, scheduled_jobs
from harness.stores.store import open_store
from harness.tools.bisect.scheduled import bisect_job
from tests.support import clusterless, specs, steps
from tests.support.fake_gcs import BUCKET
from tests.support.histories import BROKEN, DAY, FAILS, PASSES, publish
from tests.support.operators import reference_manifests
from tests.support.repository import Repository
from tests.support.webhook import Webhook

SETTINGS = """
cluster = "existing"
specs = "jobs.yaml"
operator = "git+repository#manifests"
operator_build = 'echo $SHA >> "$BUILT"; ! grep -q unfinished program && cp program $OUTPUT'
"""
NIGHTLY = '[jobs.nightly]\nschedule = "@daily"\nbisect = true\n'


def run_test(name, build, *_, **__):
    broken = OperatorSource(build, Deadline(0))._output.read_text().split()
    return Outcome(failure=BROKEN) if name in broken else Outcome()


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch, tmp_path):
    clusterless.replace_steps(monkeypatch.setattr)
    monkeypatch.setattr(*steps.locate("test"), run_test)
    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("BUILT", str(tmp_path / "built"))
    specs.write("jobs.yaml", specs.job("a"), specs.job("b"))
    Path("harness.toml").write_text(SETTINGS)


def make_history(*programs):
    repository, commits = Repository(), []
    specs.write("repository/manifests/operator.yaml", reference_manifests()["Deployment"])
    for number, program in enumerate(programs):
        Path("repository/program").write_text(f"#!/bin/sh\n{program}")
        commits.append(repository.commit(message=f"Change <b>{number}</b>"))
    return repository, commits


def bisect(*flags):
    return CliRunner().invoke(app, ["bisect", *flags], catch_exceptions=False)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_it_prints_the_commit_builds_each_once_and_leaves_the_checkout_and_dashboards_alone(monkeypatch):
    _, commits = make_history("", "", "", "unfinished", "", "a", "a")
    Path("repository/program").write_text("an edit that is not committed")
    before = snapshot("repository")
    for name, value in {"JOB_TYPE": "periodic", "JOB_NAME": "on-a-dashboard", "ARTIFACTS": "prow"}.items():
        monkeypatch.setenv(name, value)

    done = bisect("--good", "HEAD~6")

    assert (done.exit_code, done.stdout) == (0, f"{commits[5]}\n")
    built = Path("built").read_text().split()
    assert len(built) == len(set(built))
    assert commits[3] in built
    assert snapshot("repository") == before
    assert ([path.name for path in Path("results").iterdir()], Path("prow").exists()) == (["bisect"], False)


def test_a_later_bisect_builds_again_since_the_tools_may_have_changed():
    _, commits = make_history("", "a")

    assert [bisect("--good", "HEAD~", "--select", "a").exit_code for _ in range(2)] == [0, 0]

    assert Path("built").read_text().split().count(commits[1]) == 2


def test_a_fall_is_bisected_against_the_history_of_the_job(monkeypatch):
    def measure(name, build, *_, **__):
        rate = 50 if run_test(name, build).failure else 100
        return compare_with_history(Outcome(metrics={"rate": rate}), specs.loaded(metrics=[metric]), build, 60)

    metric = {"name": "rate", "replica": "worker-0", "pattern": "(.*)", "max_drop": 0.2}
    _, commits = make_history("", "a", "a")
    publish(open_store("results"), 1, {"t": Outcome(metrics={"rate": 100}, hardware="existing")}, job="tfjob-e2e")
    monkeypatch.setattr(*steps.locate("test"), measure)

    assert bisect("--good", commits[0], "--select", "a").stdout == f"{commits[1]}\n"


def test_it_exits_with_1_and_prints_no_commit_if_it_cannot_decide():
    _, commits = make_history("", "unfinished", "a")

    done = bisect("--good", commits[0][:8], "--bad", "main")

    assert (done.exit_code, done.stdout) == (1, "")
    assert "cannot decide: the first bad commit is one of 2" in done.stderr
    assert f"{commits[1][:12]} was skipped: build-operator: operator-build-failed" in done.stderr


def test_a_cluster_that_cannot_be_made_is_tried_twice_and_blames_no_commit(monkeypatch):
    def fail(*_):
        raise error("host-unsupported", "no user namespaces")

    make_history("", "a")
    monkeypatch.setattr(*steps.locate("provision"), fail)

    done = bisect("--good", "HEAD~")

    assert (done.exit_code, done.stdout, len(list(Path("results").rglob("finished.json")))) == (1, "", 2)
    assert "no commit can be tried: host-unsupported" in done.stderr


def test_a_signal_ends_the_whole_bisect(monkeypatch):
    make_history("", "a")
    monkeypatch.setattr(*steps.locate("test"), lambda _name, _build, deadline, _attempt: signal_self(deadline))

    def signal_self(deadline):
        os.kill(os.getpid(), signal.SIGTERM)
        deadline.pause(60)

    with pytest.raises(HarnessError) as raised:
        bisect("--good", "HEAD~", "--select", "a")

    assert raised.value.failure.exit_code == 128 + signal.SIGTERM
    assert [json.loads(path.read_text())["result"] for path in Path().rglob("finished.json")] == ["ABORTED"]


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ((), "needs --good"),
        (("--good", "nowhere"), "has no commit 'nowhere'"),
        (("--good=--all",), "has no commit '--all'"),
        (("--good", "HEAD~", "--bad", ""), "--bad: "),
        (("--good", "main"), "--bad HEAD is the same commit as --good main"),
        (("--good", "HEAD", "--bad", "HEAD~"), "--bad HEAD~ comes before --good HEAD"),
        (("--good", "HEAD~", "--operator", "reference"), "needs an operator from git"),
        (("--good", "HEAD~", "--cluster", "gke", "--gke-project", "p"), "--cluster gke cannot"),
        (("--good", "HEAD~", "--select", "c"), "c"),
    ],
)
def test_bad_input_is_refused_before_any_trial(flags, problem):
    make_history("", "a")

    with pytest.raises(HarnessError) as raised:
        bisect(*flags)

    assert (raised.value.failure.exit_code, Path("results").exists()) == (2, False)
    assert problem in raised.value.failure.summary


def test_a_range_is_read_from_an_address_with_a_pull_requests_ref_and_a_good_end_on_another_branch():
    repository, commits = make_history("", "", "")
    repository.git("update-ref", "refs/pull/7/head", commits[2])
    repository.git("reset", "--quiet", "--hard", commits[0])
    release = repository.commit(message="Release")

    found = commit_ranges.read_range(repository.folder.as_uri(), "main", "refs/pull/7/head", Deadline(60))

    assert [each.sha for each in (found.good, *found.between, *found.merge_bases)] == [release, *commits[::-1]]


def test_the_cache_drops_what_has_gone_unused_for_the_longest():
    (built := Path("program")).write_text("content")
    for age, key in enumerate("ba"):
        build_cache.put(key, built)
        os.utime(f"cache/tfjob-harness-cache/operators/{key}", (1000 - age, 1000 - age))

    assert build_cache.take("a", Path("taken"))
    # The cache holds 30.
    for number in range(29):
        build_cache.put(f"c{number}", built)

    assert [build_cache.take(key, Path("taken")) for key in ("a", "b", "c0")] == [True, False, True]


class Nightly:
    def __init__(self, results="results"):
        Path("harness.toml").write_text(f'{SETTINGS}results = "{results}"\n{NIGHTLY}')
        self.service, self.results = scheduled_jobs.load(), results
        self.job = self.service.job("nightly")

    def publish(self, days_ago, commit, **tests):
        facts = {"schedule-seconds": str(DAY), "operator-commit": commit}
        publish(open_store(self.results), days_ago, tests, facts=facts)

    def notify(self):
        alerts.notify_of_change(self.job, self.service.options)

    def read_history(self):
        return stats.compute_history(self.results, fetch.read(self.results, (), 100), time.time())


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as server:
        monkeypatch.setenv("TFJOB_HARNESS_WEBHOOK", f"{server.url}/hook")
        yield server


def test_a_scheduled_jobs_messages_and_history_name_each_failures_own_commit(webhook):
    _, commits = make_history("", "a", "a b")
    nightly = Nightly()
    nightly.publish(1, commits[0], a=PASSES, b=PASSES)
    nightly.publish(0, commits[2], a=FAILS, b=FAILS)
    nightly.notify()
    dashboard = snapshot("results/logs")

    assert bisect_job("nightly").failure is None

    named = [f"The first bad commit is {commits[n][:12]} Change <b>{n}</b> (test)." for n in (1, 2)]
    assert [message.splitlines()[:2] for message in webhook.messages[1:]] == [
        [f"*nightly* has been bisected. {html.escape(text)}", f"• {test}: operator-misbehaved"]
        for test, text in zip("ab", named, strict=True)
    ]
    assert snapshot("results/logs") == dashboard
    # The next night is red too, and is neither bisected nor told of.
    nightly.publish(-0.01, commits[2], a=FAILS, b=FAILS)
    nightly.notify()
    assert (bisect_requests.find_request(nightly.job), len(webhook.messages)) == (None, 3)
    history = nightly.read_history()
    assert [test.failing.bisection.first_bad.sha for test in history.jobs[0].tests] == commits[1:]
    assert named[0] in table.render(history)
    page = site.write(history, Path("site")).with_name("job-nightly.html").read_text()
    assert f"The first bad commit is {commits[1][:12]} Change &lt;" in page


@pytest.mark.usefixtures("gcs")
def test_a_bisect_that_cannot_decide_is_told_of_even_if_the_webhook_was_down(webhook):
    _, commits = make_history("", "")
    nightly = Nightly(f"gs://{BUCKET}")
    nightly.publish(1, commits[0], a=PASSES)
    nightly.publish(0, commits[1], a=FAILS)
    nightly.notify()
    webhook.status = 500

    assert bisect_job("nightly").failure.cause == "bisect-undecided"

    webhook.status = 200
    nightly.notify()
    assert f"A bisect could not decide: the bad end, {commits[1][:12]}, does not fail" in webhook.messages[1]
    assert bisect_requests.find_request(nightly.job) is None


@pytest.mark.parametrize(
    ("earlier", "commit", "is_wanted"),
    [
        (PASSES, "b" * 40, True),
        (PASSES, "a" * 40, False),
        (PASSES, "--upload-pack=x", False),
        (FAILS, "b" * 40, False),
        (Outcome(failure=Failure.of("timed-out", "slow")), "b" * 40, False),
    ],
)
def test_only_a_failure_that_followed_a_pass_on_another_commit_is_bisected(earlier, commit, is_wanted):
    nightly = Nightly()
    nightly.publish(1, "a" * 40, a=earlier)
    nightly.publish(0, commit, a=FAILS)

    assert bool(bisect_requests.find_request(nightly.job)) == is_wanted


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (NIGHTLY, "needs an operator from git"),
        (f"{SETTINGS}[jobs.nightly]\nbisect = true", "needs a schedule"),
        (f'{NIGHTLY}operator = "git+r"\noperator_image = "r:latest"', "so that each commit runs its own code"),
    ],
)
def test_a_job_that_could_never_be_bisected_is_refused(content, problem):
    Path("harness.toml").write_text(content)

    with pytest.raises(HarnessError, match=problem):
        scheduled_jobs.load()
