"""A tool brings its own cases, and the engine knows none of them."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import harness.tools
from harness.cli import app
from harness.config import settings
from harness.model.failures import Failure, HarnessError
from harness.pipeline.builds import directory, rerun
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.cases import PlannedCases, PlannedTest, load_tool
from harness.pipeline.builds.plan import make_plan
from harness.pipeline.engine import executor, finalize
from harness.service import scheduled_jobs
from tests.support import clusterless
from tests.support.builds import open_build
from tests.support.results import Published


def test_a_tool_that_the_engine_has_never_met_plans_and_runs_its_own_cases(monkeypatch):
    folder = Path(clusterless.__file__).with_name("tools")
    monkeypatch.setattr(harness.tools, "__path__", [*harness.tools.__path__, str(folder)])
    clusterless.replace_steps(monkeypatch.setattr)
    build = open_build(tool="twice", tool_options={"fail": "job-spread"}, retries=1, cluster="embedded")

    # A worker has only the stored plan.
    verdict = executor.run_all(Build.at(build.folder.artifacts))

    assert Published.only_in().causes == {"job-spread": "expectation-unmet"}
    assert verdict.tests.keys() == {"job-plain", "job-spread"}
    assert verdict.tests["job-spread"].failure.summary == "attempt 2 of job-spread failed"
    assert build.plan.cluster.embedded.nodes == 2
    command = rerun.format_test_command(build.plan, build.plan.tests[1], None)
    assert command.startswith("tfjob-harness twice ")
    assert command.endswith(" --fail job-spread")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"tool": "os.path"}, "tool"),
        ({"tool": "missing"}, "there is no tool missing"),
        ({"tool": "doctor"}, "there is no tool doctor"),
        ({"minutes": 0}, "minutes"),
        ({"tool": "explore", "tool_options": {"minuets": 1}}, "minuets"),
    ],
)
def test_a_wrong_tool_or_option_is_refused_with_the_settings(given, expected):
    with pytest.raises(HarnessError, match=expected):
        settings.load(given)


def test_a_file_with_the_keys_of_earlier_releases_means_the_same():
    Path("harness.toml").write_text("seed = 7\n[jobs.search]\nminutes = 2\n[jobs.wide]\nkind-workers = 20\n")
    jobs = scheduled_jobs.load().jobs

    search = make_plan(jobs["search"].with_params({"minutes": 3}), {})
    wide = make_plan(jobs["wide"].settings, {})

    assert [test.name for test in search.tests] == ["explore"]
    assert search.settings.tool_options == {"minutes": 3, "seed": 7}
    assert (wide.settings.tool, wide.cluster.provider, wide.cluster.kind.workers) == (None, "kind", 20)


def test_an_earlier_releases_plan_keeps_its_meaning_and_can_be_closed():
    opened = open_build(tool="explore")
    path = opened.folder.artifacts / directory.PLAN
    stored = json.loads(path.read_text())
    for name in ("needs", "is_on_dashboard", "caches_operator_build"):
        del stored[name]
    del stored["settings"]["tool"], stored["settings"]["tool_options"]
    stored["settings"] |= {"minutes": 2.0, "seed": 0, "kind_workers": 0}
    path.write_text(json.dumps(stored | {"is_trial": True}))

    build = Build.at(opened.folder.artifacts)
    finalize.abort(build, Failure.of("harness-killed", "it died"))

    assert (build.plan.needs, build.settings.tool_options) == (opened.plan.needs, {"minutes": 2, "seed": 0})
    assert (build.plan.is_on_dashboard, build.plan.caches_operator_build) == (False, True)
    Published.only_in().assert_red("explore", "harness-killed")


def test_the_help_of_a_search_is_grouped_and_has_only_what_applies():
    text = CliRunner().invoke(app, ["explore", "--help"]).output
    assert "Default: the operator's suite" in " ".join(text.split())
    assert text.index("--minutes") < text.index("\nCluster:\n") < text.index("--nodes") < text.index("\nOperator:\n")
    assert not [flag for flag in ("--timeout", "--repeat", "--retries") if flag in text]


@pytest.mark.parametrize(
    ("names", "cause", "expected"),
    [
        # The two would share one outcome, so the second's pass would hide the first's failure.
        (["a", "a"], "harness-error", "two cases named a"),
        (["../steps/provision"], "harness-error", "'../steps/provision'"),
        ([], "no-tests-ran", "planned no case"),
    ],
)
def test_cases_that_cannot_be_judged_fail_the_plan(monkeypatch, names, cause, expected):
    def plan(_settings, specs):
        return PlannedCases(exclusive=tuple(PlannedTest.of(specs[0], name, 60) for name in names))

    monkeypatch.setattr(load_tool("explore"), "plan", plan)

    planned = make_plan(settings.load({"tool": "explore", "cluster": "embedded"}), {})

    assert (planned.problem.cause, planned.tests) == (cause, ())
    assert expected in planned.problem.summary


def test_a_case_that_returns_no_outcome_fails_by_itself(monkeypatch):
    clusterless.replace_steps(monkeypatch.setattr)
    monkeypatch.setattr(load_tool("explore"), "run", lambda *_: None)

    executor.run_all(open_build(tool="explore", cluster="embedded"))

    assert Published.only_in().causes == {"explore": "harness-error"}
