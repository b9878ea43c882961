"""`tfjob-harness airflow` and `trigger`: jobs on a real scheduler. The tests of one database share one Airflow."""

import contextlib
import datetime
import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness.airflow import rest
from harness.host import dirs
from tests.support import packaging, specs
from tests.support.browser import chromium
from tests.support.program import eventually, wait_for_log
from tests.support.repository import Repository
from tests.support.results import Published
from tests.support.service import Service, postgres
from tests.support.webhook import Webhook

CONFIG = """
specs = ["job.yaml"]
timeout = 600

[airflow]
build_url = "https://results.test/{path}"

[jobs.nightly]
schedule = "%(schedule)s"
operator = "git+org/operator@main#manifests"
operator_build = '%(build)s'
max_clusters = 1

[jobs.by-hand]
params = ["specs", "images", "operator", "operator_build"]
"""
NOW = datetime.datetime.now(datetime.UTC)
# Half a day from now, so that no new slot comes up while the tests run.
LATEST_SLOT = NOW.replace(minute=0, second=0, microsecond=0) - datetime.timedelta(hours=12)
DAYS = [LATEST_SLOT - datetime.timedelta(days=back) for back in (3, 2, 1)]
slow = pytest.mark.slow
pytestmark = pytest.mark.xdist_group("service")


def history_with_a_bad_middle(folder):
    shutil.copytree(dirs.get_bundled("images", "operator"), folder, ignore=shutil.ignore_patterns("__pycache__"))
    repository, code = Repository(folder), folder / "reference_operator/decision.py"
    good, commits = code.read_text(), []
    for day, text in zip(DAYS, (good, good.replace('finish("Succeeded"', 'finish("Failed"'), good), strict=True):
        code.write_text(text)
        commits.append(repository.commit((day - datetime.timedelta(hours=1)).isoformat()))
    return [*commits, repository.commit()]


@pytest.fixture(
    scope="module", params=[pytest.param("sqlite", marks=pytest.mark.extended), pytest.param("postgres", marks=slow)]
)
def service(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    config = {"schedule": f"0 {LATEST_SLOT.hour} * * *", "build": packaging.build_command("program")}
    (folder / "harness.toml").write_text(CONFIG % config)
    specs.write(folder / "job.yaml", specs.job())
    specs.write(folder / "endless.yaml", specs.endless_job())
    with contextlib.ExitStack() as stack:
        flags = ["--database", stack.enter_context(postgres())] if request.param == "postgres" else []
        service = Service(folder, *flags)
        service.commits = history_with_a_bad_middle(folder / "org/operator")
        service.webhook = stack.enter_context(Webhook())
        yield stack.enter_context(service.running(TFJOB_HARNESS_WEBHOOK=f"{service.webhook.url}/secret-path"))


def under_prow(pull, commit="0" * 40):
    refs = {"REPO_OWNER": "org", "REPO_NAME": "operator", "PULL_NUMBER": str(pull), "PULL_PULL_SHA": commit}
    return {"JOB_TYPE": "presubmit", "JOB_NAME": "prows-own", "ARTIFACTS": f"prow-{pull}/artifacts", **refs}


def assert_nothing_is_left(service):
    service.ended("nightly")
    eventually(lambda: not service.remains_of_builds(), 30)


def overlap(spans):
    return any(later[0] < earlier[1] for earlier, later in itertools.pairwise(sorted(spans)))


def test_a_scheduled_run_publishes_under_the_jobs_name_and_the_janitor_runs(service):
    run = service.ended("nightly")

    assert (run["run_type"], run["state"]) == ("scheduled", "success")
    build = service.builds("logs/nightly")[0]
    build.assert_green()
    assert build.finished["metadata"]["operator-commit"] == service.commits[-1]
    assert build.started["metadata"] == {"schedule-seconds": "86400"}
    assert [task["rendered_map_index"] for task in service.tasks(run) if task["task_id"] == "test"] == ["job"]
    log = service.api.call("GET", f"{rest.make_dag_path('nightly', run['dag_run_id'])}/taskInstances/teardown/logs/1")
    assert f"https://results.test/logs/nightly/{build.folder.name}" in json.dumps(log)
    assert service.ended("tfjob_janitor")["state"] == "success"
    assert service.listening() == {"127.0.0.1"}


def test_a_backfill_reads_green_red_green_one_cluster_at_a_time(service):
    service.ended("nightly")

    done = service.trigger("nightly", "--from", DAYS[0].date(), "--to", DAYS[-1].date(), "--at-a-time", 3)

    assert done.returncode == 1
    builds = service.builds("logs/nightly-backfill")
    by_day = sorted(builds, key=lambda build: build.started["metadata"]["tested-date"])
    assert [(build.finished["passed"], build.finished["metadata"]["operator-commit"]) for build in by_day] == [
        (True, service.commits[0]),
        (False, service.commits[1]),
        (True, service.commits[2]),
    ]
    assert list(by_day[1].causes) == ["job"]
    assert [build.finished["metadata"]["tested-date"] for build in by_day] == [day.isoformat() for day in DAYS]
    assert all(build.started["timestamp"] >= NOW.timestamp() for build in builds)
    assert not overlap((build.started["timestamp"], build.finished["timestamp"]) for build in builds)
    assert f"FAIL {DAYS[1]:%F %R} at {service.commits[1][:12]}" in done.stderr
    # An old red is no news.
    assert (len(service.builds("logs/nightly")), service.webhook.messages) == (1, [])


def test_a_signal_to_trigger_marks_its_run_failed_which_ends_red_with_nothing_left(service):
    image = 'images={"ours": "ours:pull-1"}'
    with service.triggering("by-hand", "--set", "specs=endless.yaml", "--set", image, **under_prow(1)) as process:
        wait_for_log(".... test endless", service.folder / "results/pr-logs/pull/org_operator/1")
        assert service.remains_of_builds()
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130

    (build,) = service.builds("pr-logs/pull/org_operator/1/by-hand")
    run = service.ended("by-hand", build.plan["facts"]["airflow-run-id"])
    assert (run["state"], run["logical_date"]) == ("failed", None)
    build.assert_red("endless", "interrupted")
    assert Published("prow-1").causes == {"trigger": "interrupted"}
    assert_nothing_is_left(service)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["nighty"], "did you mean nightly?"),
        (["by-hand", "--set", "selct=job"], "did you mean select?"),
        (["by-hand", "--set", "operator_image=mine"], "may not change operator_image"),
        (["by-hand", "--set", "retries=99"], "maximum of 20"),
        (["by-hand", "--from", "2020-01-01"], "schedule"),
    ],
)
def test_trigger_refuses_what_cannot_run(service, arguments, expected):
    before = len(service.runs("by-hand"))
    done = service.trigger(*arguments)
    assert (done.returncode, len(service.runs("by-hand"))) == (2, before)
    assert expected in done.stderr


@slow
def test_two_pull_requests_run_at_once_and_each_gets_its_own_verdict(service):
    operator = "operator=git+org/operator@{}#manifests", f"operator_build={packaging.build_command('program')}"
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(
                service.triggering(
                    "by-hand", "--set", operator[0].format(commit), "--set", operator[1], **under_prow(pull, commit)
                )
            )
            for pull, commit in ((2, service.commits[0]), (3, service.commits[1]))
        ]
        assert [process.wait(1500) for process in processes] == [0, 1]

    builds = service.builds("pr-logs/pull/org_operator/[23]/by-hand")
    assert overlap((build.started["timestamp"], build.finished["timestamp"]) for build in builds)
    assert [list(Published(f"prow-{pull}").causes) for pull in (2, 3)] == [[], ["job"]]
    assert "job" in Published("prow-2").cases
    assert not list(Path().glob("prow-*/finished.json"))


@slow
def test_a_manual_run_orders_its_tests_and_once_cleared_gets_a_new_build_and_cluster(service):
    alone = [{"kind": "Test", "name": f"alone-{n}", "disruptive": True, "job": specs.job()} for n in (1, 2)]
    path = specs.write("mixed.yaml", *alone, specs.job("first"), specs.job("second"))

    assert service.trigger("by-hand", "--set", f"specs={path}").returncode == 0

    run = service.runs("by-hand")[-1]
    spans = {task["rendered_map_index"]: (task["start_date"], task["end_date"]) for task in service.tasks(run)}
    together = min(spans["first"][0], spans["second"][0]), max(spans["first"][1], spans["second"][1])
    assert together[1] <= min(spans["alone-1"][0], spans["alone-2"][0])
    assert not overlap([spans["alone-1"], spans["alone-2"]])

    specs.write(path, specs.job("first", "raise SystemExit(1)"))
    service.api.call("POST", f"{rest.make_dag_path('by-hand', run['dag_run_id'])}/clear", {"dry_run": False})

    assert service.ended("by-hand", run["dag_run_id"])["state"] == "failed"
    old, new = service.builds("logs/by-hand-manual")[-2:]
    old.assert_green()
    assert list(new.causes) == ["first"]
    assert old.plan["cluster"]["name"] != new.plan["cluster"]["name"]
    assert (new.folder.parent / "latest-build.txt").read_text() == new.folder.name
    assert not service.builds("logs/by-hand")


@slow
def test_a_killed_test_task_ends_red_with_nothing_left_and_people_are_told(service):
    service.ended("nightly")
    specs.write(service.folder / "job.yaml", specs.endless_job("job"))
    try:
        with service.triggering("nightly") as process:
            eventually(lambda: len(service.builds("logs/nightly")) == 2, 600)
            wait_for_log(".... test job", (build := service.builds("logs/nightly")[1]).folder)
            run = service.runs("nightly")[-1]
            (task,) = (task for task in service.tasks(run) if task["task_id"] == "test")
            os.kill(task["pid"], signal.SIGKILL)
            assert process.wait(600) == 1
    finally:
        specs.write(service.folder / "job.yaml", specs.job())

    assert service.ended("nightly", run["dag_run_id"])["state"] == "failed"
    build.assert_red("job", "harness-killed")
    assert_nothing_is_left(service)
    (message,) = service.webhook.messages
    assert "job: harness-killed" in message
    assert f"https://results.test/logs/nightly/{build.folder.name}" in message


@slow
def test_a_cancelled_backfill_closes_the_run_that_had_begun_and_starts_no_other(service):
    before = len(service.builds("logs/nightly-backfill"))
    with service.triggering("nightly", "--from", DAYS[0].date(), "--to", DAYS[1].date()) as process:
        eventually(lambda: len(service.builds("logs/nightly-backfill")) > before, 600)
        wait_for_log(".... provision", service.builds("logs/nightly-backfill")[-1].folder)
        process.terminate()
        assert process.wait(120) == 143

    (build,) = service.builds("logs/nightly-backfill")[before:]
    assert service.ended("nightly", build.plan["facts"]["airflow-run-id"])["state"] == "failed"
    build.assert_red("job", "interrupted")
    assert_nothing_is_left(service)
    assert {run["state"] for run in service.runs("nightly")} <= set(rest.ENDED)


@slow
def test_a_reprocessed_run_keeps_its_id_and_gets_a_new_build(service):
    scheduled = service.ended("nightly")

    assert service.trigger("nightly", "--from", LATEST_SLOT.isoformat()).returncode == 0

    metadata = service.builds("logs/nightly-backfill")[-1].finished["metadata"]
    assert metadata["airflow-run-id"] == scheduled["dag_run_id"]
    assert (metadata["tested-date"], metadata["operator-commit"]) == (LATEST_SLOT.isoformat(), service.commits[2])


@slow
def test_the_trigger_form_starts_the_job_as_it_is_and_the_grid_shows_it(service, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 1300})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(service.login.url), lambda route: route.abort())
        page.goto(service.login.url)
        page.locator("input[name=username]").fill(service.login.user)
        page.locator("input[name=password]").fill(service.login.password)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "login" not in url)
        page.goto(f"{service.login.url}/dags/nightly")
        expect(page.get_by_text("deploy-operator").first).to_be_visible()
        page.wait_for_timeout(3000)
        page.screenshot(path=tmp_path / "grid.png")

        page.goto(f"{service.login.url}/dags/tfjob_e2e")
        page.get_by_role("button", name="Trigger").first.click()
        expect(page.get_by_text("Seconds for each test.")).to_be_visible()
        page.wait_for_timeout(1000)
        page.screenshot(path=tmp_path / "form.png")
        page.get_by_role("dialog").get_by_role("button", name="Trigger").last.click()
        page.wait_for_url("**/runs/**")

    run = service.ended("tfjob_e2e")
    assert (run["state"], run["conf"]["timeout"]) == ("success", 600)
    # The form sends every field, and none of them was changed.
    service.builds("logs/tfjob-e2e")[0].assert_green()
