"""A job's scheduled, manual and backfilled runs are in one history, in which none hides another."""

import datetime
import json
import time
from pathlib import Path

import pytest

from harness.formats import prow
from harness.history import commits, fetch, stats
from harness.model.commits import Commit
from harness.model.failures import Failure
from harness.model.outcomes import Outcome
from harness.pipeline.engine import finalize
from harness.pipeline.steps.metrics import compare_with_history
from harness.reports import table
from harness.reports.html import served, site
from harness.service import run_settings
from harness.service.step_messages import DagRun
from harness.stores.store import open_store
from harness.tools import report
from tests.support import specs
from tests.support.browser import HOSTILE, chromium, unfolded_text, visit
from tests.support.builds import open_build
from tests.support.histories import DAY, FAILS, NOW, PASSES, publish

TIMES_OUT = Outcome(failure=Failure.of("timed-out", "the job did not end within 1 s"))
METRIC = {"name": "rate", "replica": "worker-0", "pattern": r"rate (\S+)", "max_drop": 0.2}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def ago(days):
    return datetime.datetime.fromtimestamp(NOW - days * DAY, datetime.UTC)


def run(days_ago, tests, kind="scheduled", *, day=None, finished=True, commit=None, **params):
    """Publish a build under the name, and with the metadata, that Airflow's run would get."""
    Path("harness.toml").write_text('[jobs.nightly]\nschedule = "@daily"\nparams = ["var"]')
    date = ago(days_ago if day is None else day)
    request = DagRun(job="nightly", id=f"{kind}__{date}", type=kind, date=date, params=params)
    settings, facts, _ = run_settings.resolve_run_settings(run_settings.find_job("nightly"), request, ago(days_ago))
    facts |= {prow.COMMIT_KEY: commit} if commit else {}
    store = open_store("results")
    path = publish(store, days_ago, tests, job=settings.job_name, facts=facts, finished=finished)
    store.write(f"{path}/started.json", prow.render_started(settings.job, ago(days_ago).timestamp(), "host", facts))
    return path


def get_id(path):
    return path.rpartition("/")[2]


def read_history():
    return stats.compute_history("results", fetch.read("results", ["nightly"], 1000), time.time())


def only_job():
    (job,) = read_history().jobs
    return job


def write_page(name="job-nightly.html"):
    return site.write(read_history(), Path("report")).with_name(name)


def serve_page():
    job = served.ServedJob("nightly", str(Path("results").absolute()), "nightly")
    Path("served.html").write_bytes(served.Pages("/root").render_job(job, None))
    return "served.html"


def list_rows(tab):
    return [" ".join(row.split()) for row in tab.locator(".builds tbody tr").all_inner_texts()]


def get_target(link):
    return link.get_attribute("href").partition("/logs/")[2].replace("/build-log.txt", "")


@pytest.mark.parametrize("make_page", [write_page, serve_page])
def test_a_red_run_from_the_form_is_not_hidden_under_passed(browser, make_page):
    green, red = run(0.2, {"a": PASSES}), run(0.1, {"a": TIMES_OUT}, "manual", timeout=1)

    with visit(browser, make_page()) as tab:
        assert tab.locator("h1").inner_text() == "nightly: failed"
        banner = tab.locator(".banner").inner_text()
        assert "A manual run with timeout=1 failed (a: timed-out). The job's own latest build passed." in banner
        assert red in tab.get_by_role("link", name="Open the manual run").get_attribute("href")
        assert "did not end within 1 s" in tab.locator(".side-run").inner_text()
        assert list_rows(tab) == [
            f"✕ {get_id(red)} {ago(0.1):%F %R} manual with timeout=1",
            f"✓ {get_id(green)} {ago(0.2):%F %R} scheduled",
        ]


def test_the_terminal_names_a_red_manual_run_its_cause_and_its_id():
    run(0.2, {"a": PASSES})
    red = run(0.1, {"a": TIMES_OUT}, "manual", timeout=1)

    text = table.render(read_history())

    assert text.splitlines()[1].split()[:5] == ["nightly", "failed", *f"{ago(0.1):%F %R}".split(), get_id(red)]
    assert f"MANUAL {get_id(red)} with timeout=1: failed\n  FAIL test a: timed-out: the job did not" in text


@pytest.mark.parametrize(
    ("later", "state", "is_told"),
    [
        ({"kind": "scheduled"}, "passed", False),
        ({"kind": "manual"}, "passed", False),
        ({"kind": "manual", "timeout": 1}, "passed", False),
        ({"kind": "manual", "timeout": 99}, "passed", True),
        ({"kind": "manual", "timeout": 1, "finished": False}, "failed", True),
        ({"kind": "scheduled", "finished": False}, "unfinished", True),
        ({"kind": "backfill", "day": 3}, "failed", True),
    ],
)
def test_a_manual_failure_is_told_until_the_job_or_the_same_run_passes(later, state, is_told):
    run(0.3, {"a": PASSES})
    run(0.2, {"a": TIMES_OUT}, "manual", timeout=1)
    run(0.1, {"a": PASSES}, **later)

    job = only_job()

    assert (job.state, "with timeout=1 failed" in job.headline) == (state, is_told)
    assert (job.pass_rate, job.tests[0].pass_rate, job.tests[0].failing) == (1, 1, None)


def test_no_changed_or_old_pass_clears_the_jobs_failure_or_moves_its_date():
    green, first = run(3, {"a": PASSES}), run(2, {"a": FAILS})
    run(1.5, {"a": PASSES}, "manual", timeout=99)
    last = run(0.5, {"a": FAILS})
    run(0.2, {"a": PASSES}, "manual", timeout=99)
    run(0.1, {"a": PASSES}, "backfill", day=1)

    job = only_job()

    streak = job.tests[0].failing
    assert (job.state, job.latest.path) == ("failed", last)
    assert (streak.last_green.path, streak.first_red.path, streak.builds) == (green, first, 2)


def test_backfills_stand_at_their_days_and_say_which_operator_they_tested(browser):
    run(4.5, {"a": PASSES})
    run(0.5, {"a": PASSES})
    run(0.3, {"a": PASSES}, "backfill", day=3)
    red = run(0.2, {"a": FAILS}, "backfill", day=2, retries=1)
    run(0.1, {"a": PASSES}, "backfill", day=1, finished=False)

    with visit(browser, write_page()) as tab:
        assert [" ".join(each.split()) for each in tab.locator(".when").all_inner_texts()] == [
            f"{ago(day):%b %d %R}{label}"
            for day, label in ((0.5, ""), (1, " backfill"), (2, " backfill"), (3, " backfill"), (4.5, ""))
        ]
        rows = list_rows(tab)
        assert all(f"backfill for {ago(day):%F}" in rows[day] and "today's operator" in rows[day] for day in (1, 2, 3))
        assert ["retries=1" in row for row in rows] == [False, False, True, False, False]
        assert tab.locator("h1").inner_text() == "nightly: passed"
        assert red in tab.get_by_role("link", name="Open that run").get_attribute("href")


def test_a_backfill_for_a_day_beyond_the_grid_is_listed(browser):
    for days_ago in range(31):
        run(days_ago + 0.5, {"a": PASSES})
    path = run(0, {"a": PASSES}, "backfill", day=90)
    with visit(browser, serve_page()) as tab:
        assert get_id(path) in list_rows(tab)[-1]


def test_what_was_changed_stays_text_and_holds_no_secret(browser):
    run(0.2, {"a": PASSES})
    secret = "s3cr3t-" * 30
    run(0.1, {"new": FAILS}, "manual", var={"api_token": secret, "note": HOSTILE}, select=["new", "b"])

    for name in ("index.html", "job-nightly.html"):
        with visit(browser, write_page(name)) as tab:
            text = unfolded_text(tab)
            assert all(part in text for part in ("select=new b", "var.api_token=", "var.note=</pre></title>"))
            assert "s3cr3t" not in tab.content()
            assert tab.locator(".grid tr:has-text('new') a.failed").count() == (name != "index.html")


def measured(rate, hardware="embedded: cpu=2", **fields):
    return Outcome(metrics={"rate": rate}, hardware=hardware, **fields)


def judge(rate, job):
    build = open_build(job_name=job, cluster="embedded")
    return compare_with_history(measured(rate, "cpu=2"), specs.loaded(metrics=[METRIC]), build, 60)


@pytest.mark.parametrize("job", ["nightly-backfill", "nightly-manual"])
def test_a_side_run_is_compared_with_the_jobs_own_baseline_if_it_has_one(job):
    publish(open_store("results"), 1, {"t": measured(50)}, job=job)
    assert judge(50, job).medians == {"rate": 50}

    publish(open_store("results"), 2, {"t": measured(100)})
    assert "50% below the median of 100" in judge(50, job).failure.summary
    assert judge(100, "nightly").medians == {"rate": 100}


def test_a_chart_has_a_median_and_only_the_jobs_own_finished_builds(browser):
    for days_ago, rate in ((3.5, 90), (2.5, 110)):
        run(days_ago, {"t": measured(rate)})
    run(0.5, {"t": measured(50, failure=FAILS.failure)})
    run(0.3, {"t": measured(7)}, "manual", timeout=99)
    run(0.2, {"t": measured(8)}, "backfill", day=3)
    run(0.1, {"t": measured(9)}, finished=False)

    with visit(browser, write_page()) as tab:
        assert " ".join(tab.locator("figcaption").inner_text().split()) == "rate 50 50% below the median of 100"
        assert (tab.locator(".chart circle").count(), tab.locator(".chart .median").count()) == (3, 1)


def test_a_fall_is_reported_beside_a_value_below_its_min_and_only_those_two_are_red(browser):
    run(1.5, {"t": Outcome(metrics={"rate": 100, "accuracy": 0.95, "loss": 1}, hardware="embedded: cpu=2")})
    low = Failure.of("metric-out-of-range", "accuracy is 0.89996, below its min of 0.9")
    outcome = Outcome(metrics={"rate": 50, "accuracy": 0.89996, "loss": 1}, hardware="cpu=2", failure=low)
    build = open_build(job_name="nightly", cluster="embedded")
    run(0.5, {"t": compare_with_history(outcome, specs.loaded(metrics=[METRIC]), build, 60)})

    with visit(browser, write_page()) as tab:
        assert sorted(tab.locator(".chart b.failed").all_inner_texts()) == ["0.89996", "50"]
        assert tab.locator(".chart b:not(.failed)").all_inner_texts() == ["1"]


@pytest.mark.parametrize("name", ["index.html", "job-nightly.html"])
def test_a_failure_leads_to_the_build_that_failed_and_not_to_a_newer_one(browser, name):
    run(1.5, {"a": FAILS})
    red, running = run(0.5, {"a": FAILS}), run(0.1, {"a": None}, finished=False)

    with visit(browser, write_page(name)) as tab:
        targets = [
            "logs/" + get_target(tab.get_by_role("link", name=text, exact=True))
            for text in ("Open the failure", "a", "Open the latest build")
        ]
    assert targets == [f"{red}#test-a", f"{red}#test-a", running]


def test_a_test_that_failed_and_is_then_skipped_keeps_the_job_red(browser):
    skipped = Outcome(skip_reason="no GPU")
    run(1.5, {"a": FAILS, "b": PASSES, "c": PASSES})
    run(0.5, {"a": skipped, "b": skipped, "c": PASSES})

    with visit(browser, write_page()) as tab:
        assert tab.locator("h1").inner_text() == "nightly: failed"
        assert "Since then it has been skipped: no GPU" in tab.locator(".card.failed").inner_text()

    run(0.2, {"a": PASSES, "c": PASSES})
    run(0.1, {"a": skipped, "c": PASSES})
    assert only_job().state == "passed"


def test_a_repeated_test_leads_to_the_repetition_that_failed(browser):
    specs.write("job.yaml", specs.job("a"))
    build = open_build(job_name="nightly", repeat=2)
    build.outcomes.overwrite({case: FAILS if case.name == "a~2" else PASSES for case in build.plan.cases})
    finalize.finish(build)

    with visit(browser, write_page()) as tab:
        tab.locator(".grid tbody tr:last-child a").click()
        assert "a~2" in tab.locator(":target").evaluate("each => each.closest('.card').innerText")


def test_the_index_counts_the_failing_tests_that_it_does_not_list(browser):
    run(0.1, {f"t{number}": FAILS for number in range(10)})
    with visit(browser, write_page("index.html")) as tab:
        assert tab.locator(".cause").count() == 5
        tab.get_by_role("link", name="and 5 more failing tests").click()
        assert tab.locator(".card.failed").count() == 10


def test_a_long_list_of_commits_is_folded_whole_and_stays_text(browser):
    shas = [f"{number:02}" * 20 for number in range(14)]
    log = [Commit(sha=shas[n], parents=(shas[n - 1],), subject=f"{n} {HOSTILE}", author="A") for n in range(13, 0, -1)]
    run(1.5, {"a": PASSES}, commit=shas[0])
    run(1, {"a": PASSES}, "manual", commit=shas[6], timeout=99)
    red = run(0.5, {"a": FAILS}, commit=shas[13])
    open_store("results").write(f"{red}/artifacts/{commits.FILE}", commits.CommitLog(commits=log).to_bytes())

    for page in (write_page(), serve_page()):
        with visit(browser, page) as tab:
            assert tab.locator(".commits li:visible").count() == 10
            tab.get_by_text("and 3 more").click()
            assert tab.locator(".commits code").all_inner_texts() == [sha[:12] for sha in shas[:0:-1]]


def test_pull_requests_are_a_click_away_and_never_stand_for_the_job(browser):
    run(0.5, {"a": PASSES})
    for pull, outcome in ((7, PASSES), (8, FAILS)):
        built = Path("results", publish(open_store("results"), 1 / pull, {"a": outcome}))
        (built / "started.json").write_text(json.dumps({"timestamp": int(NOW - DAY / pull), "pull": str(pull)}))
        (folder := Path(f"results/pr-logs/pull/o_r/{pull}/nightly")).mkdir(parents=True)
        built.rename(folder / built.name)

    with visit(browser, write_page()) as tab:
        assert (tab.locator("h1").inner_text(), len(list_rows(tab))) == ("nightly: passed", 1)
        tab.get_by_role("link", name="nightly (pull requests)").click()
        assert [row.partition("pull request ")[2] for row in list_rows(tab)] == ["#8", "#7"]
        assert "It last passed" not in tab.locator(".card.failed").inner_text()
        assert "pr-logs/pull/o_r/8/nightly/" in tab.get_by_role("link", name="Open it").get_attribute("href")
        tab.get_by_role("link", name="nightly", exact=True).click()
        assert tab.locator("h1").inner_text() == "nightly: passed"


def test_a_red_rerun_leaves_the_report_once_its_job_has_run_again():
    def list_jobs(*patterns):
        return {job.name: job.state for job in report.read_history("results", patterns, 10).jobs}

    store = open_store("results")
    publish(store, 3, {"a": FAILS})
    for name in ("nightly-rerun", "nightly-manual-rerun", "other-rerun"):
        publish(store, 2, {"a": FAILS}, job=name)
    assert len(list_jobs()) == 4

    publish(store, 1, {"a": PASSES})

    assert list_jobs() == {"nightly": "passed", "other-rerun": "failed"}
    assert list_jobs("nightly-rerun") == {"nightly-rerun": "failed"}
