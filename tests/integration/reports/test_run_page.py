"""The tab Results puts Airflow's state of a run beside its build. Here, Airflow's side is made up."""

import html
import re
import time

import pytest

from harness.airflow import run_tab
from harness.formats import prow
from harness.model.failures import bad_input
from harness.model.outcomes import PLAN, PROVISION, CaseType, Outcome
from harness.pipeline.engine import finalize
from harness.reports.html import served
from harness.service import task_states
from harness.stores.store import open_store
from tests.support.browser import HOSTILE
from tests.support.builds import open_build, pass_everything
from tests.support.histories import FAILS, PASSES, publish

WRONG = bad_input(f"there is no fault {HOSTILE}").failure


@pytest.fixture(autouse=True)
def _no_earlier_server():
    served._open.cache_clear()


@pytest.fixture
def job(tmp_path):
    return served.ServedJob("dag", str(tmp_path / "results"), "nightly")


def look(job, state, tasks, **more):
    """Return the text of the run's own page, or the path of the build whose page stands for it."""
    run = run_tab.AirflowRun("run", state, tasks, **more)
    build = run_tab.find_build(job, run)
    if build and run_tab.is_told_by(run, build):
        return build.path
    page = run_tab.render(served.Pages("/root"), job, run, build).decode()
    assert "<script" not in page
    return " ".join(html.unescape(re.sub("(?s)<head>.*?</head>|<.*?>", " ", page)).split())


def publish_run(job, outcome, **more):
    path = publish(open_store(job.results), 0.1, {"a": outcome}, facts={prow.RUN_KEY: "run"}, **more)
    return path, f"{job.results}/{path}/artifacts"


@pytest.mark.parametrize(
    ("state", "outcome", "finished", "says"),
    [
        ("success", PASSES, True, "logs/nightly/"),
        ("failed", FAILS, True, "logs/nightly/"),
        ("failed", PASSES, True, "Failed: someone marked the run as failed Its build passed"),
        ("success", FAILS, True, "Passed: someone marked the run as successful Its build failed"),
        ("success", PASSES, False, "Passed: someone marked the run as successful That stopped it"),
        ("failed", PASSES, False, "Failed: someone marked the run as failed That stopped it"),
        ("running", PASSES, True, "Running"),
        ("queued", FAILS, True, "Queued"),
    ],
)
def test_a_builds_page_stands_for_its_run_only_if_they_agree(job, state, outcome, finished, says):
    _, address = publish_run(job, outcome, finished=finished)
    assert says in look(job, state, {"plan": "success"}, address=address)


@pytest.mark.parametrize("plan", [None, "queued", "running", "up_for_reschedule"])
def test_a_cleared_run_shows_nothing_of_its_earlier_attempt(job, plan):
    path, address = publish_run(job, FAILS)
    text = look(job, "running", {"plan": plan, "finish": None}, address=address, failure=WRONG)
    assert ("Running" in text, path.rpartition("/")[2] in text, "no fault" in text) == (True, False, False)


def test_a_run_with_no_address_gets_its_own_build_and_not_an_earlier_attempts(job):
    path, _ = publish_run(job, FAILS)
    tasks = {"plan": "failed", "finish": "failed"}
    assert look(job, "failed", tasks) == path
    text = look(job, "failed", tasks, planned_at=time.time(), failure=WRONG)
    assert f"Failed before it had a build Nothing was tested. {WRONG.cause} there is no fault" in text


def test_a_live_run_lists_each_step_with_what_it_has_recorded(job):
    build = open_build(results=job.results, job_name="nightly")
    build.mark_started()
    build.save_outcome(PLAN, Outcome(started_at=1, seconds=2))
    more = {"address": str(build.folder.artifacts)}

    text = look(job, "running", {"plan": "success", "provision": "running"}, **more)
    assert re.search(r"Running: the step provision 0 of .* plan passed, 2.* provision running .* finish waiting", text)

    build.save_outcome(PROVISION, Outcome(failure=WRONG))
    text = look(job, "running", {"plan": "success", "provision": "failed"}, **more)
    assert "1 failure so far" in text
    assert f"provision failed {WRONG.cause} there is no fault" in text


def test_a_passed_build_does_not_hide_a_task_that_was_cleared_or_failed_later(job):
    build = open_build(results=job.results, job_name="nightly")
    pass_everything(build)
    assert finalize.finish(build).passed
    tasks = {case.name: "success" for case in build.plan.cases if case.kind is CaseType.STEP}
    more = {"address": str(build.folder.artifacts)}

    assert "Running: part of the run was cleared" in look(job, "running", tasks | {"test_0": None}, **more)
    text = look(job, "failed", tasks | {"test_0": "failed"}, **more)
    assert "Failed after its build had passed" in text
    assert "Airflow has its task as failed." in text


def test_what_people_did_to_a_run_is_said_even_if_it_agrees_with_its_build(job):
    _, address = publish_run(job, PASSES)
    text = look(job, "success", {"plan": "success"}, address=address, remarks=("Cleared, but not run again: a.",))
    assert re.search("Passed, as its build did .* not run again: a. Open its build", text)


def test_a_run_that_is_wrapping_up_says_that_someone_stopped_it(job):
    _, address = publish_run(job, PASSES, finished=False)
    assert "Someone has stopped the run" in look(job, "running", {"plan": "success"}, address=address, is_marked=True)


def test_a_live_run_says_at_once_that_a_cleared_test_was_not_run_again(job):
    _, address = publish_run(job, FAILS, finished=False)
    more = {"address": address, "remarks": ("Cleared, but not run again: a.",)}
    assert "not run again: a." in look(job, "running", {"plan": "success"}, **more)
    # All of it was cleared, so the remark is about its earlier build.
    assert "not run again" not in look(job, "running", {"plan": None}, **more)


def test_a_stopped_run_leads_with_who_stopped_it_even_if_a_task_was_cleared(job):
    build = open_build(results=job.results, job_name="nightly")
    build.mark_started()
    finalize.abort(build, stop := task_states.explain_stop("marking it as success"))
    more = {"address": str(build.folder.artifacts), "failure": stop, "remarks": ("Cleared, but not run again: a.",)}
    assert f"Failed: {stop.summary}" in look(job, "failed", {"plan": "success", "finish": "failed"}, **more)
