"""A real Airflow shows the results of a red night to those who may see them. No cluster is needed."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from harness.airflow import rest, server
from harness.history import commits
from harness.host import dirs, processes
from harness.host.deadline import Deadline
from harness.model.commits import Commit
from harness.reports.html import scripted
from harness.stores.store import open_store
from tests.support import clusterless, specs
from tests.support.browser import HOSTILE, chromium
from tests.support.fake_gcs import BUCKET, FakeGcs
from tests.support.histories import FAILS, PASSES, publish
from tests.support.http import free_port
from tests.support.program import eventually, harness
from tests.support.published_pages import publish_page
from tests.support.webhook import Webhook

pytestmark = [pytest.mark.extended, pytest.mark.xdist_group("plugin")]
USERS = {"harness": "admin", "viewer": "viewer", "outsider": "viewer", "no-logs": "viewer"}
CONFIG = """
specs = "job.yaml"
[airflow]
command = %(command)s
[jobs.nightly]
schedule = "@yearly"
[jobs.remote]
results = "gs://%(bucket)s"
[jobs.linked]
results = "gs://%(bucket)s/linked"
[jobs.live]
specs = ["good.yaml", "hangs.yaml"]
parallel = 2
[jobs.live-remote]
specs = ["good.yaml", "hangs.yaml"]
parallel = 2
results = "gs://%(bucket)s"
[jobs.green]
specs = "good.yaml"
params = ["operator_fault"]
[jobs.versions.matrix]
suite.good = {specs = "good.yaml"}
suite.bad = {specs = "job.yaml"}
"""
SCRIPTED = b"<!doctype html><h1>mine</h1><script>document.title = 'ran'</script>"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("plugin"), free_port()
    command = json.dumps([sys.executable, "-P", clusterless.__file__])
    (folder / "harness.toml").write_text(CONFIG % {"command": command, "bucket": BUCKET})
    specs.write(folder / "hangs.yaml", specs.job("hangs"))
    specs.write(folder / "job.yaml", specs.job("fails"))
    specs.write(folder / "good.yaml", specs.job())
    shutil.copy(dirs.get_bundled("dags", "tfjob_e2e.py"), folder)
    publish(open_store(str(folder / "results")), 1, {"fails": PASSES})
    home = tmp_path_factory.mktemp("airflow")
    (home / server.PASSWORDS).write_text(json.dumps(passwords := {name: os.urandom(8).hex() for name in USERS}))
    server.create_database(home, Deadline(600))
    variables = server.make_environment(
        home,
        CORE__DAGS_FOLDER=folder,
        CORE__PARALLELISM=2,
        CORE__AUTH_MANAGER="tests.support.auth_manager.RightsByDag",
        CORE__SIMPLE_AUTH_MANAGER_USERS=",".join(map(":".join, USERS.items())),
        SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME=0.2,
    )
    with Webhook() as webhook, FakeGcs() as gcs:
        variables |= {
            "PYTHONPATH": str(Path(clusterless.__file__).parents[2]),
            "STORAGE_EMULATOR_HOST": gcs.url,
            "TFJOB_HARNESS_WEBHOOK": webhook.url,
            "TFJOB_HARNESS_STATE_DIR": str(folder / "state"),
            "TFJOB_HARNESS_CACHE_DIR": str(folder / "cache"),
        }
        with server.run_services(home, port, variables, Deadline(900)) as api:
            found = SimpleNamespace(api=api, url=api.url, passwords=passwords, webhook=webhook, gcs=gcs, folder=folder)
            found.variables = variables
            found.run = wait_for_run(api, "nightly")
            found.build = f"logs/nightly/{(folder / 'results/logs/nightly/latest-build.txt').read_text()}"
            yield found


def wait_for_run(api, dag, run_id=None):
    def find():
        Deadline(1).pause(0.5)
        runs = api.items(f"{rest.make_dag_path(dag)}/dagRuns?order_by=id", "dag_runs")
        return next((run for run in runs if run_id in (None, run["dag_run_id"]) and run["state"] in rest.ENDED), None)

    return eventually(find, 900)


def get(airflow, user, path, **headers):
    with requests.Session() as session:
        session.trust_env = False
        if user:
            login = {"username": user, "password": airflow.passwords[user]}
            token = session.post(f"{airflow.url}/auth/token", json=login).json()["access_token"]
            headers["Authorization"] = f"Bearer {token}"
        return session.get(f"{airflow.url}/tfjob-harness{path}", headers=headers)


def list_paths(airflow):
    """Return a path for each route that names a DAG. The first is the only one that shows no logs."""
    build = f"/jobs/nightly/{airflow.build}"
    inside = "/", "/artifacts/build.html", "/build-log.txt", "/?compare=previous"
    run = f"/runs/nightly/{airflow.run['dag_run_id']}"
    return ["/jobs/nightly/", run, f"{run}?stamp=true", *(build + name for name in inside)]


@pytest.fixture
def tab(airflow):
    with chromium() as browser, browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        context.set_default_timeout(90_000)
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
        yield (page := context.new_page())
        page.screenshot(path="last.png")


def log_in(airflow, tab, address):
    tab.goto(address)
    tab.locator("input[name=username]").fill("viewer")
    assert "program-error" not in tab.content()
    tab.locator("input[name=password]").fill(airflow.passwords["viewer"])
    tab.keyboard.press("Enter")
    tab.wait_for_url(lambda url: "login" not in url)


def test_a_visitor_who_is_not_logged_in_gets_nothing(airflow):
    for path in ("/", *list_paths(airflow), "/jobs/absent/"):
        for headers in ({}, {"Cookie": "_token=made-up"}, {"Authorization": "Bearer made-up"}):
            answer = get(airflow, None, path, **headers)
            assert (answer.status_code in (401, 403), answer.text) == (True, "Log in to Airflow first.\n"), path
        assert get(airflow, None, path, Accept="text/html").text == scripted.LOGIN.html


def test_each_page_needs_the_right_to_read_its_dag_and_a_build_the_right_to_read_logs(airflow):
    def statuses(user):
        return [get(airflow, user, path).status_code for path in list_paths(airflow)]

    assert statuses("viewer") == [200] * 7
    assert statuses("outsider") == [403] * 7
    assert statuses("no-logs") == [200, *[403] * 6]
    assert ["nightly" in get(airflow, user, "/").text for user in ("viewer", "outsider")] == [True, False]
    # The two DAGs publish to one folder, and this user may read the other.
    for path in (airflow.build, f"logs/tfjob-e2e/1/%2e%2e%2f%2e%2e%2f%2e%2e%2f{airflow.build}"):
        assert get(airflow, "outsider", f"/jobs/tfjob_e2e/{path}/build-log.txt").status_code == 404
    assert "not a job of tfjob-harness" in get(airflow, "viewer", "/jobs/tfjob_janitor/").text


def test_a_run_cannot_point_the_server_at_other_results(airflow, tmp_path):
    elsewhere = tmp_path / publish(open_store(str(tmp_path)), 0, {"private": FAILS}, job="tfjob-e2e")
    run = rest.make_dag_path("nightly", airflow.run["dag_run_id"])
    entry = f"{run}/taskInstances/plan/xcomEntries/build"
    original = airflow.api.call("GET", entry)["value"]
    airflow.api.call("PATCH", entry, {"value": {"build": f"{elsewhere}/artifacts"}})
    try:
        answer = get(airflow, "harness", list_paths(airflow)[1])
    finally:
        airflow.api.call("PATCH", entry, {"value": original})
    assert (answer.status_code, "published elsewhere" in answer.text, "private" in answer.text) == (404, True, False)


def test_a_bucket_is_served_too_and_its_refusal_is_explained(airflow, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", airflow.gcs.url)
    path = publish(open_store(f"gs://{BUCKET}"), 0, {"a": FAILS}, job="remote")
    assert "operator-misbehaved" in get(airflow, "viewer", "/jobs/remote/").text
    assert get(airflow, "viewer", f"/jobs/remote/{path}/finished.json").json()["passed"] is False
    monkeypatch.setattr(airflow.gcs, "fault", lambda *_: 403)
    answer = get(airflow, "viewer", "/jobs/remote/")
    assert (answer.status_code, "could not list gs://" in answer.text) == (502, True)


def test_the_cause_is_two_clicks_from_the_home_page_and_on_the_run_and_its_task(airflow, tab):
    log_in(airflow, tab, airflow.url)
    frame = tab.frame_locator("iframe")

    tab.get_by_role("link", name="TFJob tests").click()
    frame.locator("section", has_text="program-error").get_by_role("link", name="Open it").first.click()

    assert frame.locator("#test-fails .cause").inner_text() == "program-error"
    assert "It last passed on" in frame.locator("#test-fails .since").inner_text()
    assert frame.locator("#test-fails pre").first.inner_text().startswith(HOSTILE)

    run = f"{airflow.url}/dags/nightly/runs/{airflow.run['dag_run_id']}"
    tab.goto(run)
    tab.get_by_text("program-error").first.wait_for()
    assert tab.locator(".planted, img[src=x]").count() == 0
    tab.get_by_role("link", name="Results", exact=True).click()
    assert frame.frame_locator("iframe").locator("h1").inner_text() == "Failed: 1 of 1 test"

    tab.goto(f"{run}/tasks/test/mapped/0")
    tab.get_by_text("What to do:").last.wait_for()
    assert not tab.get_by_text("AirflowFailException").is_visible()
    tab.goto(f"{run}/tasks/test/mapped/0/details")
    tab.get_by_role("link", name="Results", exact=True).click()
    assert tab.locator(":target h3").inner_text() == "fails"


def test_a_tasks_log_ends_with_its_cause(airflow):
    path = f"{rest.make_dag_path('nightly', airflow.run['dag_run_id'])}/taskInstances"
    for log in (f"{path}/test/logs/1?map_index=0", f"{path}/finish/logs/1"):
        events = [line["event"] for line in airflow.api.call("GET", log)["content"] if line["event"][:2] != "::"]
        assert "program-error: worker-0 said" in events[-1]


def test_a_messages_link_opens_after_a_login_and_no_artifact_runs_as_a_page(airflow, tab):
    (message,) = airflow.webhook.messages
    build, history = (part.partition("|")[0] for part in message.splitlines()[-1].split("<")[1:])
    assert history == f"{airflow.url}/tfjob-harness/jobs/nightly/"
    artifacts = airflow.folder / "results" / airflow.build / "artifacts"
    for name in ("saved.html", "saved.svg"):
        (artifacts / name).write_bytes(SCRIPTED)
    (artifacts / "profile").write_bytes(b"\0" + SCRIPTED)

    log_in(airflow, tab, build)

    assert tab.locator("h1").inner_text() == "Failed: 1 of 1 test"
    tab.get_by_role("link", name="Files").click()
    for name in ("saved.html", "saved.svg"):
        tab.get_by_role("link", name=name).click()
        assert (tab.locator("body").inner_text(), tab.title()) == (SCRIPTED.decode(), "")
        tab.go_back()
    with tab.expect_download() as saving:
        tab.get_by_role("link", name="profile").click()
    assert saving.value.suggested_filename == "profile"
    # Even a page that is served as it was stored, and that someone has replaced, runs no script.
    originals = {path: path.read_bytes() for path in (artifacts / "build.html", artifacts / "build-page.json")}
    (artifacts / "build.html").write_bytes(SCRIPTED)
    (artifacts / "build-page.json").unlink()
    try:
        tab.goto(build)
    finally:
        for path, content in originals.items():
            path.write_bytes(content)
    assert (tab.locator("h1").inner_text(), tab.title()) == ("mine", "")


def start_run(airflow, dag, run, **conf):
    body = {"dag_run_id": run, "logical_date": None, "conf": conf}
    airflow.api.call("POST", f"{rest.make_dag_path(dag)}/dagRuns", body)
    return rest.make_dag_path(dag, run)


def open_results(airflow, tab, dag, run):
    log_in(airflow, tab, f"{airflow.url}/tfjob-harness/")
    tab.goto(f"{airflow.url}/dags/{dag}/runs/{run}/plugin/tfjob-results")
    return tab.frame_locator("iframe").frame_locator("iframe")


def wait_for_headline(frame, pattern):
    frame.locator("h1", has_text=re.compile(pattern)).wait_for(timeout=600_000)


@pytest.mark.parametrize("dag", ["live", pytest.param("live-remote", marks=pytest.mark.slow)])
def test_the_tab_follows_a_run_by_itself_until_someone_stops_it(airflow, tab, dag):
    run = start_run(airflow, dag, "followed")
    frame = open_results(airflow, tab, dag, "followed")

    wait_for_headline(frame, "^Running: the tests")
    frame.get_by_text("1 of 2 tests ended.").wait_for()
    frame.locator("#step-provision .passed").wait_for()
    frame.locator("#test-hangs .running").wait_for()
    frame.locator("#step-teardown .waiting").wait_for()
    # The history's link to an open build leads to the same page.
    build = frame.get_by_role("link", name=re.compile("^Build ")).get_attribute("href")
    assert get(airflow, "viewer", build.removeprefix("/tfjob-harness")).url.endswith(f"/runs/{dag}/followed")

    airflow.api.call("PATCH", run, {"state": "failed"})

    wait_for_headline(frame, "^Failed")


def test_an_open_tab_agrees_with_airflow_after_a_mark_and_after_a_clear(airflow, tab):
    run = start_run(airflow, "green", "marked")
    frame = open_results(airflow, tab, "green", "marked")
    wait_for_headline(frame, "^Passed: 1 of 1")
    first = frame.get_by_role("link", name=re.compile("^Build ")).inner_text()

    airflow.api.call("PATCH", run, {"state": "failed"})
    wait_for_headline(frame, "^Failed: someone marked the run as failed")
    build = frame.get_by_role("link", name="Open its build").get_attribute("href")
    assert "Someone marked this run as failed" in get(airflow, "viewer", build.removeprefix("/tfjob-harness")).text

    airflow.api.call("POST", f"{run}/clear", {"dry_run": False})
    wait_for_headline(frame, "^Running")
    wait_for_headline(frame, "^Passed: 1 of 1")
    assert frame.get_by_role("link", name=re.compile("^Build ")).inner_text() != first


def test_a_run_that_failed_before_it_had_a_build_says_why(airflow, tab):
    start_run(airflow, "green", "mistyped", operator_fault="no-such-fault")
    frame = open_results(airflow, tab, "green", "mistyped")
    wait_for_headline(frame, "^Failed before it had a build")
    assert "operator_fault: is not a seeded fault" in frame.locator(".card").inner_text()


def test_a_login_keeps_the_query_and_the_anchor_of_a_link(airflow, tab):
    address = f"{airflow.url}/tfjob-harness/jobs/nightly/?name=nightly&wide=true#test-a%20b"
    log_in(airflow, tab, address)
    assert tab.url == address


def test_a_red_build_is_compared_with_the_last_pass_from_its_page_and_its_history(airflow, tab):
    log_in(airflow, tab, f"{airflow.url}/tfjob-harness/jobs/nightly/")
    tab.get_by_role("link", name="Compare").first.click()
    from_history = tab.locator("main").inner_text()
    tab.get_by_role("link", name="fails", exact=True).first.click()
    assert tab.url.endswith(f"{airflow.build}/artifacts/build.html#test-fails")
    tab.get_by_role("link", name="the last pass").click()
    assert tab.locator("main").inner_text() == from_history
    assert ("program-error" in from_history, tab.locator(".planted").count()) == (True, 0)
    assert get(airflow, "viewer", f"/jobs/nightly/{airflow.build}/?compare=1").status_code == 404


@pytest.fixture
def bucket(airflow, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", airflow.gcs.url)
    return open_store(f"gs://{BUCKET}/linked")


def test_links_into_a_bucket_stay_in_airflow_and_a_failure_lists_its_commits(airflow, tab, bucket):
    old, new = "a" * 40, "b" * 40
    publish(bucket, 3, {"a": PASSES}, job="linked", facts={"operator-commit": old})
    red = publish(bucket, 2, {"a": FAILS}, job="linked", facts={"operator-commit": new})
    publish_page(bucket, red, {"a": FAILS}, address=f"{bucket.url}/{red}")
    bucket.write(f"{red}/build-log.txt", b"the whole log")
    log = [Commit(sha=new, parents=(old,), subject=HOSTILE, author="An Author")]
    bucket.write(f"{red}/artifacts/{commits.FILE}", commits.CommitLog(commits=log).to_bytes())

    log_in(airflow, tab, f"{airflow.url}/tfjob-harness/jobs/linked/")
    for page in (tab.url, f"{tab.url}{red}/artifacts/build.html"):
        tab.goto(page)
        listed = tab.locator(".commits li").first.inner_text()
        assert (listed[:18], listed.endswith("An Author")) == (f"{new[:12]} </pre", True)
        assert tab.locator(".planted").count() == 0
    assert [link for link in list_links(tab) if not link.startswith(airflow.url)] == []
    assert "the whole log" in [tab.request.get(link).text() for link in list_links(tab)]


def test_a_pull_requests_build_has_a_history_apart_and_is_compared_with_the_job(airflow, tab, bucket):
    publish(bucket, 5, {"a": PASSES}, job="linked")
    made = publish(local := open_store("made"), 4, {"a": FAILS})
    pull = f"pr-logs/pull/org_repo/7/linked/{Path(made).name}"
    for name in local.files(made):
        bucket.write(f"{pull}/{name}", local.read(f"{made}/{name}"))
    publish_page(bucket, pull, {"a": FAILS})

    log_in(airflow, tab, f"{airflow.url}/tfjob-harness/jobs/linked/")
    assert not [link for link in list_links(tab) if pull in link]
    tab.get_by_role("link", name="linked (pull requests)").click()
    tab.get_by_role("link", name="Open it").first.click()
    assert pull in tab.url
    tab.get_by_role("link", name="History of").click()
    assert tab.locator("h1").inner_text().startswith("linked (pull requests)")
    tab.get_by_role("link", name="Compare").first.click()
    assert "operator-misbehaved" in tab.locator("main").inner_text()


def list_links(tab):
    return set(tab.locator("a[href]").evaluate_all("links => links.map(link => link.href.split('#')[0])"))


@contextlib.contextmanager
def serve_under_prefix(airflow):
    """Start a second API server on the same database."""
    url = f"http://127.0.0.1:{(port := free_port())}/ci/airflow"
    variables = airflow.variables | {"AIRFLOW__API__PORT": str(port), "AIRFLOW__API__BASE_URL": url}

    def is_up():
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(processes.make_python_command("airflow", "api-server"), env=variables) as process:
        try:
            eventually(is_up, 600)
            yield url
        finally:
            process.terminate()


def test_every_link_works_under_a_path_prefix(airflow, tab):
    with serve_under_prefix(airflow) as url:
        log_in(airflow, tab, f"{url}/tfjob-harness/runs/nightly/{airflow.run['dag_run_id']}#test-fails")
        assert tab.url == f"{url}/tfjob-harness/jobs/nightly/{airflow.build}/artifacts/build.html#test-fails"

        for page in (tab.url, f"{url}/tfjob-harness/", f"{url}/tfjob-harness/jobs/nightly/"):
            tab.goto(page)
            links = list_links(tab)
            assert links
            for link in links:
                assert (link.startswith(f"{url}/"), tab.request.get(link).status) == (True, 200), link

        tab.goto(f"{url}/dags/nightly/runs/{airflow.run['dag_run_id']}/plugin/tfjob-results")
        wait_for_headline(tab.frame_locator("iframe").frame_locator("iframe"), "^Failed: 1 of 1")


@pytest.mark.slow
def test_trigger_runs_every_cell_of_a_matrix_and_a_cleared_run_loses_only_our_note(airflow):
    login = {"TFJOB_HARNESS_AIRFLOW_USER": "harness", "TFJOB_HARNESS_AIRFLOW_PASSWORD": airflow.passwords["harness"]}

    done = harness("trigger", "versions", "--url", airflow.url, **login)

    assert done.returncode == 1
    assert "PASS versions-good" in done.stderr
    assert done.stderr.endswith("FAIL 1 of 2 cells failed: versions-bad\n")
    assert wait_for_run(airflow.api, "versions-good")["note"] is None
    red = wait_for_run(airflow.api, "versions-bad")
    assert "`test fails` failed with `program-error`" in red["note"]

    path = rest.make_dag_path("versions-bad", red["dag_run_id"])
    airflow.api.call("POST", f"{path}/clear", {"dry_run": False})
    eventually(lambda: airflow.api.call("GET", path)["note"] is None, 300)
    airflow.api.call("PATCH", f"{path}?update_mask=note", {"note": "I am on it"})
    assert wait_for_run(airflow.api, "versions-bad")["note"] == "I am on it"
