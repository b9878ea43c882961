"""Every release opens what an earlier one stored."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app
from harness.clusters.registry import ClusterEntry
from harness.containers.image_map import ImageMap
from harness.history import bisections
from harness.history.notifications import AlertState
from harness.model import redaction
from harness.model.failures import Failure, HarnessError
from harness.model.outcomes import Mark, Outcome
from harness.model.record import Record
from harness.model.stored import Stored
from harness.operators.installation import Installation
from harness.pipeline.builds.lease import Lease
from harness.pipeline.builds.plan import Plan
from harness.runner.setup.namespaces import CreatedObjects
from harness.runner.setup.resource_requests import Capacity
from harness.service import scheduled_jobs
from harness.tools.compare.differences import Comparison
from tests.support import released
from tests.support.program import COMMAND, harness
from tests.support.results import Published

CLUSTERLESS = [COMMAND[0], "-m", "tests.support.clusterless"]
FORMATS = {
    "harness/plan.json": Plan,
    "harness/lease.json": Lease,
    "harness/room.json": Capacity,
    "harness/images.json": ImageMap,
    "harness/operator*.json": Installation,
    "harness/created/*.json": CreatedObjects,
    "harness/steps/*.json": Outcome,
    "harness/tests/*.json": Outcome,
    "record.json": Record,
    "notified/*.json": AlertState,
    "cluster.json": ClusterEntry,
    "compare.json": Comparison,
}
# Prow's two files are not in a format of ours, and the others have tests of their own.
OTHER_FILES = "started.json", "finished.json", "bisect/*.json", "order.json", "report.json", "build-page.json"

for_each_release = pytest.mark.parametrize("release", ["v1", "v2"])
for_the_second_release = pytest.mark.parametrize("release", ["v2"])


@pytest.fixture
def release():
    return "v1"


@pytest.fixture(autouse=True)
def _released_files(release):
    released.copy_here(release)


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def pick_stored(now, then):
    """Return `now` without the fields that were added since `then`."""
    if isinstance(then, list):
        return [pick_stored(*pair) for pair in zip(now, then, strict=True)]
    if isinstance(then, dict):
        return {key: pick_stored(now[key], then[key]) for key in then}
    return now


def diagnose(job):
    return json.loads(run_command("diagnose", "--json", released.find_build(job)).stdout)["cause"]


def register_cluster():
    cluster = Path("state/clusters", json.loads(Path("cluster.json").read_text())["handle"]["name"])
    cluster.mkdir(parents=True)
    shutil.copy("cluster.json", cluster)
    assert f"{cluster.name}  stopped" in run_command("cluster", "list").stdout
    return cluster


def read_stored(path):
    """Return a file's fields, without those of a plan that have since moved. Other tests follow those."""
    stored = json.loads(path.read_text())
    if path.match("harness/plan.json"):
        stored.pop("is_trial", None)
        for name in ("kind_workers", "minutes", "seed"):
            stored["settings"].pop(name, None)
    return stored


def find_plan(job):
    return released.find_build(job) / "artifacts/harness/plan.json"


def change_plan(job, change):
    plan = json.loads(find_plan(job).read_text())
    change(plan)
    find_plan(job).write_text(json.dumps(plan))


def break_todays_rules(plan):
    plan["settings"] |= {
        "a_later_setting": 1,
        "operator_fault": "since-renamed",
        "operator": "kubeflow@master",
        "require": ["a-later-capability"],
        "parallel": 1000,
        "namespace": "only-for-existing-clusters",
    }
    for table in (*(plan["settings"][name] for name in ("gke", "site", "step_timeouts")), plan["cluster"]["gke"]):
        table["a_later_key"] = 1


@pytest.fixture(params=["as-written", "by-other-rules"])
def _plans(request):
    if request.param == "by-other-rules":
        for job in ("green", "red", "killed", "open"):
            change_plan(job, break_todays_rules)


def list_fields(data, path=""):
    if isinstance(data, dict):
        return {field for key, value in data.items() for field in list_fields(value, f"{path}.{key}")} | {path}
    return set().union({path}, *(list_fields(item, path) for item in data)) if isinstance(data, list) else {path}


@for_each_release
def test_every_file_is_read_with_every_value():
    for path in Path().rglob("*.json"):
        if any(map(path.match, OTHER_FILES)):
            continue
        (stored_format,) = (each for pattern, each in FORMATS.items() if path.match(pattern))
        then = read_stored(path)
        now = json.loads(stored_format.from_bytes(path.read_bytes(), path).to_bytes())
        assert now["version"] >= then.pop("version")
        assert pick_stored(now, then) == then, path


@for_the_second_release
def test_a_bisection_is_read_with_every_value_and_report_names_its_commit():
    (then,) = json.loads(Path("results/bisect/nightly.json").read_text())["bisections"]

    (now,) = bisections.read("nightly", lambda name: Path("results", name).read_bytes())

    assert pick_stored(now.model_dump(mode="json"), then) == then
    assert f"The first bad commit is {now.first_bad.describe()}" in " ".join(run_command("report").stdout.split())


@for_the_second_release
def test_compare_gives_the_same_output():
    then = json.loads(Path("compare.json").read_text())
    done = run_command("compare", "green", "red", "--json")
    assert pick_stored(json.loads(done.stdout), then) == then


@for_the_second_release
def test_the_second_releases_builds_keep_their_causes():
    expected = {"green": None, "red": "module-missing", "killed": "harness-killed", "search": "invariant-violated"}
    assert {job: diagnose(job) for job in expected} == expected


@for_the_second_release
def test_a_plan_keeps_the_values_of_fields_that_have_moved():
    search = Plan.from_bytes(find_plan("search").read_bytes(), "plan.json")
    assert (search.settings.tool, search.settings.tool_options) == ("explore", {"minutes": 0.3, "seed": 1})
    assert search.is_on_dashboard

    change_plan("red", lambda plan: plan.update(is_trial=True, settings=plan["settings"] | {"kind_workers": 2}))
    trial = Plan.from_bytes(find_plan("red").read_bytes(), "plan.json")
    assert (trial.settings.nodes, trial.is_on_dashboard) == (2, False)


@for_the_second_release
def test_a_finding_is_a_valid_spec():
    (finding,) = released.find_build("search").glob("artifacts/findings/*.yaml")
    assert "1 test, and no problems" in run_command("validate", finding).stdout


@for_the_second_release
def test_the_settings_file_keeps_its_known_failure_and_its_nodes():
    settings = scheduled_jobs.load().job("on-kind").settings
    assert settings.nodes == 2
    assert settings.known_failures["a-deadline-*"] == "Our fork sets no timer for the deadline"


@for_the_second_release
def test_sweep_removes_an_expired_cluster_and_leaves_closed_builds():
    cluster = register_cluster()
    before = Published("results/logs").all_bytes()

    assert harness("sweep").returncode == 0

    assert not cluster.exists()
    assert Published("results/logs").all_bytes() == before


@for_each_release
def test_report_gives_each_build_its_state_and_keeps_every_field_of_its_output():
    then, now = json.loads(Path("report.json").read_text()), json.loads(run_command("report", "--json").stdout)

    def list_states(report):
        return {build["path"]: build["state"] for job in report["jobs"] for build in job["builds"]}

    assert list_states(now) == list_states(then)
    assert {path.split("/")[1]: state for path, state in list_states(now).items()}["green"] == "passed"
    assert now["version"] == then["version"]
    assert list_fields(then) <= list_fields(now)
    assert run_command("report").exit_code == 0


@pytest.mark.usefixtures("_plans")
def test_diagnose_names_each_builds_cause():
    expected = {"green": None, "red": "module-missing", "killed": "harness-killed", "open": "unfinished"}
    assert {job: diagnose(job) for job in expected} == expected


@for_each_release
def test_diagnose_reads_a_tests_record():
    done = run_command("diagnose", released.find_build("red") / "artifacts/tests/crashes")
    assert done.stdout.startswith("module-missing: worker-0 exited with code 1")


@pytest.mark.usefixtures("_plans")
def test_sweep_closes_the_open_build_removes_its_cluster_and_leaves_the_rest():
    cluster = register_cluster()
    closed = [Published(released.find_build(job)) for job in ("green", "red", "killed")]
    before = [build.all_bytes() for build in closed]

    assert harness("sweep").returncode == 0

    Published(released.find_build("open")).assert_red("hangs", "harness-killed")
    assert not cluster.exists()
    assert [build.all_bytes() for build in closed] == before


def test_rerun_failed_names_the_settings_of_another_release_that_it_would_drop():
    change_plan("red", break_todays_rules)
    flags = "--rerun-failed", released.find_build("red").name, "--job-name", "red", "--operator", "reference"

    done = harness("run", *flags, command=CLUSTERLESS, **released.WITHOUT_CLUSTER)

    assert (done.returncode, "chose require, namespace, and" in done.stderr) == (2, True)


def test_rerun_failed_plans_what_failed():
    earlier = released.find_build("red")
    flags = "--rerun-failed", earlier.name, "--job-name", "red", "--operator", "reference"

    assert harness("run", *flags, command=CLUSTERLESS, **released.WITHOUT_CLUSTER).returncode == 0

    shutil.rmtree(earlier)
    assert [test["name"] for test in Published(released.find_build("red")).plan["parallel"]] == ["crashes"]


@for_each_release
def test_the_spec_is_valid():
    assert "3 tests, and no problems" in run_command("validate", "specs.yaml").stdout


def test_a_step_request_opens_a_build_of_the_job_in_the_settings_file():
    with_order = ["sh", "-c", '"$@" < order.json', "sh", *COMMAND]
    assert "different releases" in harness("step", command=with_order).stderr
    Path("order.json").write_text(json.dumps(json.loads(Path("order.json").read_text()) | {"version": 3}))
    reply = json.loads(harness("step", command=with_order).stdout)
    assert (reply["failure"], reply["parallel"]) == (None, ["passes"])
    assert Published(Path(reply["build"]).parent).plan["settings"]["site"]["labels"] == {"team": "example"}
    Path("order.json").write_text(
        json.dumps(json.loads(Path("order.json").read_text()) | {"action": "finish", "build": reply["build"]})
    )
    # This closes the build, which lets its guardian go.
    assert harness("step", command=with_order).returncode == 0


def test_the_last_notification_is_remembered():
    # A job that has been watched for years without a build has stopped. One whose file is unreadable starts afresh.
    path = Path("results/notified/nightly.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"watched_since": 1}))
    done = harness("sweep", "--dry-run", TFJOB_HARNESS_WEBHOOK="http://127.0.0.1:1/unused")
    assert "nightly: would be reported as stopped" in done.stderr


def test_a_plan_keeps_every_value_whatever_secrets_are_known():
    change_plan("red", lambda plan: plan["settings"].update(operator_build="make target-4711"))
    redaction.protect("target-4711")
    stored = read_stored(find_plan("red"))

    again = json.loads(Plan.from_bytes(find_plan("red").read_bytes(), "plan.json").to_bytes())
    assert pick_stored(again, stored) == stored


@pytest.mark.parametrize("settings", [{"parallel": "many"}, {"site": 7}, {"step_timeouts": {"teardown": []}}])
def test_a_setting_of_the_wrong_type_is_damage(settings):
    change_plan("red", lambda plan: plan["settings"].update(settings))
    with pytest.raises(HarnessError, match="is damaged"):
        Plan.from_bytes(find_plan("red").read_bytes(), "plan.json")


def test_raising_one_formats_version_leaves_the_others():
    class Grown(Stored, frozen=True):
        version: int = 2

    assert [Grown.from_bytes(b'{"version": %d}' % version, "it").version for version in (1, 2)] == [2, 2]
    with pytest.raises(HarnessError, match="format 2, from a later release"):
        Plan.from_bytes(b'{"version": 2}', "it")


@pytest.mark.parametrize(
    ("outcome", "now", "then"),
    [
        (Outcome(skip_reason="known failure: a bug"), Mark.SKIPPED, Mark.KNOWN_FAILURE),
        (Outcome(failure=Failure.of("interrupted", "not run, because of SIGINT")), Mark.FAILED, Mark.NOT_RUN),
    ],
)
def test_an_outcomes_text_decides_its_mark_only_in_a_file_without_the_fields(outcome, now, then):
    released_form = outcome.model_dump_json(exclude={"not_run", "known_failure"}).encode()
    assert Outcome.from_bytes(outcome.to_bytes(), "it").mark is now
    assert Outcome.from_bytes(released_form, "it").mark is then
