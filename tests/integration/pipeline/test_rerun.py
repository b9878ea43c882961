"""--rerun-failed, and the command that a page gives for one test."""

import os
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app, run
from harness.config import settings
from harness.model.failures import HarnessError
from harness.pipeline.builds import plan
from harness.pipeline.builds.rerun import format_command, format_test_command, select_failed_tests
from harness.pipeline.engine import finalize
from harness.service import scheduled_jobs
from tests.support import specs
from tests.support.builds import open_build, pass_everything
from tests.support.fake_gcs import BUCKET
from tests.support.histories import FAILS, FLAKES


def build_with(outcomes, **chosen):
    specs.write("job.yaml", *(specs.job(name) for name in "abc"))
    build = pass_everything(open_build(**chosen))
    for name, outcome in outcomes.items():
        build.save_outcome(build.plan.test(name).case, outcome)
    finalize.finish(build)
    return build.plan.build_id


def rerun(which, **chosen):
    return plan.make_plan(select_failed_tests(settings.load({"rerun_failed": which, **chosen})), {})


def names(planned):
    return [test.name for test in planned.tests]


@pytest.mark.parametrize("results", ["results", f"gs://{BUCKET}"])
def test_it_plans_what_failed_or_was_flaky_from_that_builds_specs(results, gcs):
    first = build_with({"a~2": FAILS}, repeat=2, results=results)
    last = build_with({"b": FAILS, "c": FLAKES}, results=results)

    assert names(rerun(first, results=results)) == ["a"]
    assert names(rerun("last", results=results)) == ["b", "c"]
    assert names(rerun("last", results=results, select=["[ac]"])) == ["c"]
    assert rerun("last", results=results).facts["selection"] == f"what failed in {last}"


@pytest.mark.parametrize(("which", "complaint"), [("last", "no test failed"), ("../7", "has no build ../7")])
def test_nothing_to_rerun_is_bad_usage(which, complaint):
    build_with({})
    with pytest.raises(HarnessError, match=complaint) as refusal:
        rerun(which)
    assert refusal.value.failure.exit_code == 2


def test_it_does_not_quietly_test_the_default_operator_in_place_of_that_builds():
    build_with({"a": FAILS}, operator_image="example.test/operator:dev")
    with pytest.raises(HarnessError) as refusal:
        rerun("last")
    assert "--operator-image example.test/operator:dev" in refusal.value.failure.remedy
    assert names(rerun("last", operator="reference")) == ["a"]


@pytest.mark.parametrize(
    ("chosen", "other", "named"),
    [
        ({"var": ["batch=512"]}, {"var": ["batch=8"]}, "var batch"),
        ({"timeout": 5}, {"timeout": 300}, "timeout"),
        ({"images": {"builtin:probe": "a"}}, {"images": {"builtin:probe": "b"}}, "images builtin:probe"),
        ({"nodes": 3}, {"nodes": 1}, "nodes"),
    ],
)
def test_it_drops_nothing_that_bears_on_the_result(chosen, other, named):
    specs.write("t.yaml", {"kind": "Test", "name": "a", "variables": {"batch": 8}, "job": specs.job()})
    build_with({"a": FAILS}, specs=["t.yaml"], **chosen)

    with pytest.raises(HarnessError, match=f"chose {named}, and"):
        rerun("last")
    assert names(rerun("last", **chosen)) == names(rerun("last", **other)) == ["a"]


def test_a_variable_of_the_file_does_not_stand_in_for_a_flag_but_may_be_edited():
    specs.write("t.yaml", {"kind": "Test", "name": "a", "variables": {"batch": 8}, "job": specs.job()})
    Path("harness.toml").write_text("var.batch = 16")
    from_file = build_with({"a": FAILS}, specs=["t.yaml"])
    from_flag = build_with({"a": FAILS}, specs=["t.yaml"], var=["batch=512"])
    Path("harness.toml").write_text("var.batch = 32")

    assert names(rerun(from_file)) == ["a"]
    with pytest.raises(HarnessError) as refusal:
        rerun(from_flag)
    assert "--var batch=512" in refusal.value.failure.remedy


def test_the_command_for_a_search_runs_the_same_search_under_a_name_of_its_own(monkeypatch):
    planned = plan.make_plan(settings.load({"specs": ["races"], "select": ["a-job-*"], "minutes": 2}), {})

    again = load_as_typed(format_test_command(planned, planned.tests[0], None), monkeypatch)

    assert (again.select, again.tool) == (("a-job-*",), "explore")
    assert again.tool_options == {"minutes": 2, "seed": planned.settings.tool_options["seed"]}
    assert again.job_name == "tfjob-e2e-rerun"


def test_the_command_for_one_test_pins_the_commit_and_survives_a_shell():
    specs.write("my specs/job.yaml", specs.job())
    chosen = {
        "operator": "git+https://example.test/op@main#deploy",
        "operator_build": "go build -o \"$OUTPUT\" && echo 'ok'",
    }
    planned = plan.make_plan(settings.load({"specs": ["my specs"], "results": f"gs://{BUCKET}", **chosen}), {})

    typed = format_command(planned, "--select", "job", commit="abc123")

    assert shlex.split(typed) == [
        *("tfjob-harness", "run", "./my specs", "--select", "job", "--gpus", "none"),
        *("--operator", "git+https://example.test/op@abc123#deploy", "--operator-build", chosen["operator_build"]),
        *("--offline", "--job-name", "tfjob-e2e-rerun"),
    ]
    assert str(Path.cwd()) not in typed


def load_as_typed(command, monkeypatch):
    """Return the settings that this command gives in a new shell."""
    words = shlex.split(command)
    start = words.index("tfjob-harness")
    for name in [name for name in os.environ if name.startswith("TFJOB_HARNESS_") and not name.endswith("_DIR")]:
        monkeypatch.delenv(name)
    for assignment in words[:start]:
        monkeypatch.setenv(*assignment.split("=", 1))
    chosen = []
    monkeypatch.setattr(run, "run_build", lambda given, *_, **__: chosen.append(given))
    assert CliRunner().invoke(app, words[start + 1 :]).exit_code == 0
    return chosen[0]


def test_the_command_gives_back_what_a_job_and_the_variables_chose(monkeypatch):
    specs.write("job.yaml", {"kind": "Test", "name": "job", "tags": ["ours"], "job": specs.job()})
    Path("harness.toml").write_text(
        """
        image_registry = "registry.example/shared"
        allow_disruptive = true
        tag = "other"
        site = {priority_class = "low"}
        [jobs.nightly]
        specs = "job.yaml"
        tag = "ours"
        cluster = "embedded"
        allow_disruptive = false
        image_loading = false
        ready_timeout = 45
        known_failures = {job = {cause = "timed-out", reason = "It's known"}, old = "It has no cause"}
        site = {labels = {team = "ml"}}
        step_timeouts = {provision = 99}
        gke = {spot = true}
        """
    )
    monkeypatch.setenv("TFJOB_HARNESS_IMAGES", '{"builtin:probe": "python:3.13"}')
    tested = scheduled_jobs.load().job("nightly").settings
    stored = plan.Plan.from_bytes(plan.make_plan(tested, {}).to_bytes(), "the plan")

    command = format_command(stored, "--select", "job")

    assert "registry.example/shared" not in command
    apart = {"select", "job_name"}
    assert load_as_typed(command, monkeypatch).model_dump(exclude=apart) == tested.model_dump(exclude=apart)


def test_the_command_of_a_stored_plan_has_no_variable_for_a_default():
    stored = plan.Plan.from_bytes(plan.make_plan(settings.load({}), {}).to_bytes(), "the plan")
    assert format_command(stored) == "tfjob-harness run smoke --gpus none --offline --job-name tfjob-e2e-rerun"
