"""A scheduled job's runs, order by order and with no cluster, and what people then hear of them."""

import datetime
import html
import json
import re
import shutil
import time
from pathlib import Path

import pytest

from harness.config import settings
from harness.config.step_table import SET_UP, WRAP_UP
from harness.history import fetch, stats
from harness.host import dirs
from harness.host.processes import Process
from harness.model import redaction
from harness.model.failures import Failure
from harness.model.outcomes import COLLECT, PROVISION, TEARDOWN, Case, CaseType, Outcome
from harness.pipeline.builds import bucket_sync, create, heartbeat
from harness.pipeline.builds.rerun import select_failed_tests
from harness.pipeline.engine import executor
from harness.pipeline.steps import run_tests
from harness.reports import table
from harness.reports.html import site
from harness.service import alerts, per_task, scheduled_jobs
from harness.service.step_messages import DagRun, StepRequest
from harness.stores.store import open_store
from tests.support import specs, steps
from tests.support.fake_gcs import BUCKET
from tests.support.histories import DAY, FAILS, FLAKES, PASSES, publish
from tests.support.repository import Repository
from tests.support.webhook import Webhook

TEST = Case(CaseType.TEST, "a")
PULL = {"job_type": "presubmit", "repo": "me/op", "pull": 7, "pull_sha": "c0de" * 10, "images": {"a": "b"}}


class Nightly:
    def __init__(self, messages):
        self.messages = messages
        self.attempts = []
        self.configure()

    def configure(self, more="", results="results"):
        own = f'results = "{results}"\ncluster = "existing"\nspecs = "job.yaml"\nairflow.params = ["images"]'
        Path("harness.toml").write_text(f'{own}\n[jobs.nightly]\nschedule = "@daily"\n{more}')

    def request(self, action, **details):
        return per_task.handle_request(StepRequest(action=action, run=self.latest, build=self.build, **details))

    def run(self, *attempts, kind="scheduled", date=None, **params):
        self.attempts[:] = attempts
        self.latest, self.build = DagRun(job="nightly", id="r", type=kind, date=date, params=params), None
        self.build, states = self.request("open").build, {}
        for case in (*SET_UP, TEST, COLLECT, TEARDOWN):
            task = "test_0" if case == TEST else case.name
            if case in WRAP_UP or "failed" not in states.values():
                states[task] = "failed" if self.request("run", case=case).failure else "success"
        return self.request("finish", states=states)

    def publish(self, days_ago, outcome, **more):
        facts = {"schedule-seconds": str(DAY)}
        return publish(open_store("results"), days_ago, {"a": outcome}, **{"facts": facts} | more)

    def news(self):
        self.messages.clear()
        service = scheduled_jobs.load()
        alerts.notify_of_change(service.job("nightly"), service.options)
        return "\n".join(self.messages)


@pytest.fixture
def nightly(monkeypatch):
    specs.write("job.yaml", specs.job("a"))
    for name in ("provision", "load-images", "deploy-operator", "wait-ready", "collect", "teardown"):
        monkeypatch.setattr(*steps.locate(name), lambda *_: Outcome())
    with Webhook() as server:
        monkeypatch.setenv("TFJOB_HARNESS_WEBHOOK", f"{server.url}/services/the-secret")
        job = Nightly(server.messages)
        monkeypatch.setattr(run_tests, "run_planned_test", lambda *_, **__: job.attempts.pop(0))
        yield job


def report(most=1000):
    return {
        job.name: job for job in stats.compute_history("results", fetch.read("results", (), most), time.time()).jobs
    }


def states(most=1000):
    return {name: job.state for name, job in report(most).items()}


def test_a_green_pull_request_leaves_a_red_job_red(nightly):
    nightly.run(FAILS)
    nightly.run(PASSES, kind="manual", **PULL)
    assert states() == states(most=1) == {"nightly": "failed", "nightly (pull requests)": "passed"}


def test_a_build_command_gets_neither_the_webhook_nor_airflows_variables(nightly, monkeypatch):
    monkeypatch.setenv("TFJOB_HARNESS_AIRFLOW_DATABASE", "anything")
    nightly.configure('operator = "reference"\noperator_build = "env | cut -d= -f1 > seen; exit 1"')

    assert nightly.run().failure.cause == "operator-build-failed"

    seen = set(Path("seen").read_text().split())
    assert seen & {"OUTPUT", "TFJOB_HARNESS_WEBHOOK", "TFJOB_HARNESS_AIRFLOW_DATABASE"} == {"OUTPUT"}


def test_the_webhook_is_a_secret_before_anything_is_posted(monkeypatch):
    monkeypatch.setenv("TFJOB_HARNESS_WEBHOOK", address := "http://127.0.0.1:1/the-secret")
    settings.load({})
    assert redaction.redact(address) == redaction.MASK


def test_a_developers_rerun_does_not_turn_the_job_green(nightly):
    nightly.run(FAILS)
    nightly.attempts.append(PASSES)
    rerun = select_failed_tests(settings.load({"job_name": "nightly", "rerun_failed": "last", "operator": "reference"}))

    executor.run_all(create.create_build(rerun, {"driver": "cli"}, Process.current()))

    assert states() == {"nightly": "failed"}
    assert [build.job for build in report()["nightly"].builds] == ["nightly-manual", "nightly"]


def test_a_red_run_with_changed_params_is_in_the_jobs_history(nightly):
    nightly.run(PASSES)
    nightly.run(FAILS, kind="manual", timeout=77)
    assert states() == {"nightly": "failed"}
    assert report()["nightly"].headline.startswith("A manual run with timeout=77 failed (a: operator-misbehaved).")


def test_a_build_from_outside_the_schedule_is_no_recovery(nightly):
    nightly.publish(0.5, FAILS)
    assert "has turned red" in nightly.news()
    nightly.publish(0.2, PASSES, facts={})
    assert nightly.news() == ""


def test_a_pull_request_whose_commit_was_not_checked_out_is_told_so(nightly):
    reply = nightly.run(PASSES, kind="manual", **PULL)
    metadata = json.loads(Path(reply.build).with_name("finished.json").read_text())["metadata"]
    assert "c0dec0dec0de was not checked out" in reply.summary
    assert "c0dec0dec0de was not checked out" in metadata["warning"]


def test_a_run_that_cannot_publish_tells_of_that_itself(nightly, gcs):
    nightly.configure(results=f"gs://{BUCKET}")
    gcs.fault = lambda method, _: None if method == "GET" else 403
    for params in ({}, {"kind": "manual", "retries": 1}):
        heartbeat.stop_guardian(bucket_sync.locate(nightly.run(**params).build, 10))

    (message,) = nightly.messages
    assert "*nightly* has failed, and its build was not published" in message
    assert "results-unwritable" in message


def test_a_backfill_of_todays_code_is_no_tests_last_green(nightly):
    green, red, _ = (nightly.publish(*each) for each in ((5.5, PASSES), (3.5, FAILS), (0.5, FAILS)))
    yesterday = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    assert not nightly.run(PASSES, kind="backfill", date=yesterday).failure
    nightly.publish(-0.01, FAILS)

    streak = report()["nightly"].tests[0].failing

    assert (streak.last_green.path, streak.first_red.path) == (green, red)


def test_a_damaged_build_is_reported_as_failing(nightly):
    path = nightly.publish(0.2, FAILS)
    Path("results", path, "finished.json").write_text('{"passed": true, "result": "SUCCESS", "timestamp": 5}')
    assert "has turned red.\n• finished.json says that it passed" in nightly.news()


def test_a_flaky_recovery_names_its_tests(nightly):
    nightly.configure("retries = 1")
    nightly.run(FAILS, FAILS)
    assert nightly.run(FAILS, PASSES).flaky_tests == "a"
    assert "has recovered, but is flaky.\n• a: flaky: operator-misbehaved" in nightly.messages[-1]


def test_a_run_that_died_is_told_of_once_though_a_later_one_finished_first(nightly):
    nightly.publish(0.2, None, finished=False)
    nightly.publish(0.1, FLAKES)
    assert nightly.news() == ""
    nightly.publish(0.2, Outcome(failure=Failure.of("harness-killed", "it went silent")))
    assert "*nightly* had an earlier run that died.\n• a: harness-killed: it went silent" in nightly.news()
    assert nightly.news() == ""


def fails_with(cause):
    return Outcome(failure=Failure.of(cause, "it went wrong"))


def test_a_red_job_tells_of_each_new_failure_and_each_new_cause_once(nightly):
    nights = iter(range(20, 0, -1))

    def night(a, b, **more):
        facts = {"schedule-seconds": str(DAY)}
        publish(open_store("results"), next(nights) / 100, {"a": a, "b": b}, facts=facts, **more)
        told = nightly.news()
        assert nightly.news() == ""
        return [line for line in told.splitlines() if not line.startswith((" ", "<"))]

    assert night(FAILS, PASSES)[0] == "*nightly* has turned red."
    assert night(Outcome(failure=Failure.of(FAILS.failure.cause, "in other words")), PASSES) == []
    assert night(FAILS, fails_with("rbac-denied")) == [
        "*nightly* is still red, with a new failure.",
        "• b: rbac-denied: it went wrong",
        "It also has 1 other failure.",
    ]
    assert night(FAILS, fails_with("module-missing"))[:2] == [
        "*nightly* is still red, with a new cause.",
        "• b: module-missing: it went wrong",
    ]
    assert night(None, None, steps={PROVISION: fails_with("cloud-stockout")})[1].startswith("• provision: cloud-")
    # Neither is news after a night on which they did not run, and nor is one of them passing.
    assert night(FAILS, fails_with("module-missing")) == []
    assert night(FAILS, PASSES) == []
    assert night(FAILS, fails_with("module-missing"))[1].startswith("• b: module-missing")


@pytest.mark.parametrize(("latest", "is_news"), [(FAILS, False), (fails_with("rbac-denied"), True)])
def test_after_an_upgrade_a_red_job_tells_only_of_what_is_new(nightly, latest, is_news):
    open_store("results").write("notified/nightly.json", b'{"version": 1, "state": "red", "watched_since": 1}')
    for days_ago, outcome in ((0.3, PASSES), (0.2, FAILS), (0.1, latest)):
        nightly.publish(days_ago, outcome)
    assert bool(nightly.news()) == is_news


def test_an_earlier_run_with_another_cause_is_told_of_though_the_job_is_red(nightly):
    nightly.publish(0.2, None, finished=False)
    nightly.publish(0.1, FAILS)
    nightly.news()
    nightly.publish(0.2, fails_with("rbac-denied"))
    assert "had an earlier run that failed.\n• a: rbac-denied" in nightly.news()


def test_the_message_the_page_and_the_report_give_the_same_dates_and_commits(nightly):
    repository, now = Repository(), datetime.datetime.now(datetime.UTC)
    shutil.copytree(dirs.get_bundled("images", "operator", "manifests"), repository.folder / "manifests")
    subjects = ["Start", "Tidy up", "Drop a <b>rule</b> & <!channel>", "Rename"]
    days = [now - datetime.timedelta(days=len(subjects) - number) for number in range(len(subjects))]
    shas = [repository.commit(day.isoformat(), subject)[:12] for day, subject in zip(days, subjects, strict=True)]
    nightly.configure('operator = "git+repository@main#manifests"\noperator_image = "operator:{sha}"')

    def check(outcome, expected):
        pages = [Path(nightly.run(outcome).build, "build.html").read_text()]
        history = stats.compute_history("results", fetch.read("results", (), 1000), time.time())
        pages.append(site.write(history, Path("site")).with_name("job-nightly.html").read_text())
        texts = [html.unescape(re.sub("<.*?>", "", page.replace("<li>", " "))) for page in pages]
        for text in (*texts, table.render(history), html.unescape(nightly.messages[-1])):
            assert expected in re.sub(r"[\d-]{10} [\d:]{5}( UTC)? at |[()]", "", " ".join(text.split()))
        assert "<b>rule" not in "".join(pages)
        assert "<!channel>" not in nightly.messages[-1]

    for number, outcome in ((0, PASSES), (2, fails_with("rbac-denied"))):
        nightly.run(outcome, kind="backfill", date=days[number] + datetime.timedelta(hours=1))
    check(
        fails_with("rbac-denied"),
        f"Since {shas[2]}, 2 builds in a row. It last passed on {shas[0]}. "
        f"The operator gained 2 commits after {shas[0]}: {shas[2]} {subjects[2]} test {shas[1]} Tidy up test",
    )
    latest = repository.commit(message="Import it")[:12]
    check(
        fails_with("module-missing"),
        f"Since {latest}. Before that it failed with rbac-denied, on {shas[3]}. It last passed on {shas[0]}. "
        f"The operator gained 1 commit after {shas[3]}: {latest} Import it test",
    )
    check(FAILS, "The operator's commit did not change when this began.")


def test_a_damaged_alert_state_holds_back_no_message(nightly):
    open_store("results").write("notified/nightly.json", b"{")
    nightly.publish(0.2, FAILS)
    assert "has turned red" in nightly.news()
    assert nightly.news() == ""


def test_a_build_that_the_bucket_refuses_is_damaged_only_for_so_long(gcs, monkeypatch, tmp_path):
    monkeypatch.setenv("TFJOB_HARNESS_CACHE_DIR", str(tmp_path / "cache"))
    results = f"gs://{BUCKET}"
    _, refused = (publish(open_store(results), days_ago, {"a": PASSES}) for days_ago in (1, 2))

    gcs.fault = lambda _, name: 403 if name == f"{refused}/finished.json" else None
    assert [build.state for build in fetch.read(results, (), 10)] == ["passed", "damaged"]
    gcs.fault = lambda *_: None
    assert [build.state for build in fetch.read(results, (), 10)] == ["passed", "passed"]


def test_clearing_tasks_of_a_passed_run_leaves_its_job_green(nightly):
    nightly.run(PASSES)
    assert all(nightly.request("run", case=case).is_repeated for case in (TEST, COLLECT, TEARDOWN))
    assert [build.state for build in report()["nightly"].builds] == ["passed"]


def test_plan_opens_no_build_that_no_task_would_tear_down(nightly, monkeypatch):
    from types import SimpleNamespace

    from harness.airflow import tasks

    ti = SimpleNamespace(dag_id="nightly", run_id="r", get_task_states=lambda **_: {"r": {"teardown": "success"}})
    ti.xcom_pull = ti.xcom_push = lambda *_, **__: None
    monkeypatch.setattr(tasks.XCom, "set", ti.xcom_push)
    run = SimpleNamespace(dag_id="nightly", run_id="r", run_type="manual", logical_date=None, conf={"selct": 1})
    with pytest.raises(tasks.AirflowFailException, match="clear all of"):
        tasks.Worker(Path.cwd(), scheduled_jobs.AirflowOptions()).plan({"ti": ti, "dag_run": run})
