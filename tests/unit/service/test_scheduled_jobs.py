from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness.airflow import trigger_flags
from harness.config import settings
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from harness.operators import sources
from harness.service import run_settings, scheduled_jobs
from harness.service.step_messages import DagRun
from tests.support.repository import Repository

NOW = datetime(2026, 3, 4, 15, tzinfo=UTC)
TODAY = NOW.replace(hour=3)
GIT = "git+https://example.test/org/op.git@{}#config"
NIGHTLY = f'[jobs.nightly]\nschedule = "0 3 * * *"\noperator = "{GIT.format("main")}"\noperator_image = "op:{{sha}}"'


def load(text):
    Path("harness.toml").write_text(text)
    return scheduled_jobs.load().jobs


def test_with_no_jobs_there_is_a_nightly_one_that_starts_paused():
    found = {name: (job.schedule, job.starts_paused) for name, job in load("").items()}
    assert found == {"tfjob_e2e": (None, False), "tfjob-nightly": ("0 3 * * *", True)}
    assert not load("[jobs.tfjob-nightly]\nschedule = '@daily'")["tfjob-nightly"].starts_paused


def test_a_matrix_gives_a_job_for_each_cell_and_a_run_by_hand_ignores_jobs(monkeypatch):
    monkeypatch.setenv("TFJOB_HARNESS_RESULTS", "gs://default")
    found = load("""
        images.other = "kept"
        [jobs.e2e]
        results = "gs://own"
        [jobs.e2e.matrix]
        kubernetes-version = ["1.33.0", "1.34.3"]
        tensorflow = ["2.20.0"]
        operator.stable = {operator = "kubeflow@v1.9.4"}
        operator.head = {operator = "kubeflow@release-1.9", operator_image = "op:{sha}"}
    """)

    assert list(found)[1:] == [
        f"e2e-k8s-{k8s}-tf-2.20.0-{op}" for k8s in ("1.33.0", "1.34.3") for op in ("stable", "head")
    ]
    cell = found["e2e-k8s-1.34.3-tf-2.20.0-head"].settings
    assert (cell.job_name, cell.results) == ("e2e-k8s-1.34.3-tf-2.20.0-head", "gs://own")
    assert (cell.kubernetes_version, cell.operator) == ("1.34.3", "kubeflow@release-1.9")
    assert (cell.images["builtin:tensorflow"], cell.images["other"]) == ("tensorflow/tensorflow:2.20.0", "kept")
    assert settings.load({}) == found["tfjob_e2e"].settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[jobs.a]\nspces = []", "did you mean specs? (in [jobs.a] of harness.toml)"),
        ("[jobs.a]\nshedule = '@daily'", "did you mean schedule?"),
        ("[jobs.a]\nschedule = 'nightly'", "should be a cron line"),
        ("[jobs.a]\nschedule = '0 3 31 2 *'", "should be a cron line"),
        ("[jobs.a]\njob_name = 'b'", "takes no job_name"),
        ("[jobs.'a b']", "should be up to 91 letters"),
        ("[jobs.a-backfill]", "is kept for"),
        ("[jobs.tfjob_janitor]", "two jobs are named"),
        ("[jobs.a]\nmatrix.retries = [1, 1]", "two jobs are named a-1"),
        ("[jobs.a]\nmatrix.tensorflow = [2.20]", "should be in quotes"),
        ("[jobs.a]\nmatrix.operator = []", "at least 1"),
        ("[jobs.a]\nmatrix.operator = 'reference'", "should be a list of values"),
        ("[jobs.a]\nmatrix.kubernetes_version = ['new']", "the job a-k8s-new: kubernetes_version: should be a version"),
        (f"[jobs.a]\nmatrix.timeout = {list(range(1, 102))}", "more than 100 cells"),
        ("[jobs.a]\nparams = ['spces']", "did you mean specs?"),
        ("[airflow]\nparams = ['build']", "cannot be changed for one run"),
        ("jobs = 1", "jobs: should be a mapping"),
        ("[airflow]\nbuild_url = 'https://no-path'", "build_url"),
    ],
)
def test_a_bad_job_is_refused_with_the_reason(text, expected):
    with pytest.raises(HarnessError) as raised:
        load(text)
    assert expected in raised.value.failure.summary
    assert raised.value.failure.exit_code == 2


@pytest.mark.parametrize(
    ("schedule", "hours"),
    [("* * * * *", 1 / 60), ("@daily", 24), ("0 3 * * 1-5", 72), ("0 1,22 * * *", 21), ("@monthly", 31 * 24)],
)
def test_the_longest_gap_of_a_schedule(schedule, hours):
    assert scheduled_jobs.get_longest_gap(schedule) == round(hours * 3600)


def resolved(kind, date, listed=("operator", "operator_image", "var", "pull_sha"), **params):
    job = load(f"{NIGHTLY}\nparams = {list(listed)}")["nightly"]
    return run_settings.resolve_run_settings(
        job, DagRun(job="nightly", id="r", type=kind, date=date, params=params), NOW
    )


@pytest.mark.parametrize(
    ("kind", "date", "params", "name", "fact"),
    [
        ("scheduled", TODAY, {}, "nightly", "schedule-seconds"),
        ("scheduled", TODAY - timedelta(days=1), {}, "nightly-backfill", "tested-date"),
        ("backfill", NOW, {}, "nightly-backfill", "tested-date"),
        ("manual", NOW, {"retries": 0, "timeout": None, "specs": ["smoke"]}, "nightly", "schedule-seconds"),
        ("manual", None, {}, "nightly", "schedule-seconds"),
        ("manual", NOW - timedelta(days=9), {"select": ["one"]}, "nightly-manual", "tested-date"),
        ("manual", NOW, {"select": ["one"]}, "nightly-manual", None),
        ("manual", NOW - timedelta(days=9), {}, "nightly-backfill", "tested-date"),
    ],
)
def test_only_todays_unchanged_run_publishes_under_the_jobs_name(kind, date, params, name, fact):
    found = resolved(kind, date, **params)
    assert found.settings.job_name == name
    assert found.metadata.keys() - {"driver", "airflow-run-id", "run-date", "changed-settings"} == {fact} - {None}


@pytest.mark.parametrize(
    "params", [{"operator": GIT.format("other")}, {"operator_image": "op:mine"}, {"var": {"replicas": "9"}}]
)
def test_a_changed_backfill_is_run_at_its_date_but_does_not_stand_for_it(params):
    assert {"run-date", "tested-date"} & resolved("backfill", TODAY, **params).metadata.keys() == {"run-date"}


def test_a_pull_request_of_the_operators_repository_is_what_gets_tested():
    refs = {"job_type": "presubmit", "pull": 7, "base_sha": "ba5e", "pull_sha": "c0de"}
    ours = resolved("manual", NOW, repo="org/op", **refs)
    other = resolved("manual", NOW, repo="other-org/op", operator_image="op:pull-7", **refs)
    assert (ours.settings.operator, ours.notices) == (GIT.format("c0de"), [])
    assert ours.settings.job.builds_folder == "pr-logs/pull/org_op/7/nightly"
    assert other.settings.operator == GIT.format("main")
    assert "was not checked out" in other.notices[0]


@pytest.mark.parametrize("refs", [{"repo": "other-org/op", "pull_sha": "c0de"}, {"repo": "org/op"}])
def test_a_presubmit_that_would_test_none_of_its_code_is_refused(refs):
    with pytest.raises(HarnessError, match="none of the pull request's code"):
        resolved("manual", NOW, job_type="presubmit", pull=7, **refs)


@pytest.mark.parametrize(
    "params",
    [
        {"operator_build": "true"},
        {"operator": "reference"},
        {"operator_image": "op:mine"},
        {"operator_values": ["values.yaml"]},
        {"addon": ["kueue"]},
        {"specs": ["other.yaml"]},
        {"var": {"command": "true"}},
        {"images": {"builtin:probe": "mine"}},
        {"load_image": ["mine.tar"]},
        {"docker_base_image": "mine"},
        {"kind_node_image": "mine"},
        {"cluster": "existing"},
        {"mount": ["data:/data"]},
        {"results": "elsewhere"},
        {"known_failures": {"*": {"cause": "timed-out", "reason": "r"}}},
    ],
)
def test_a_run_may_name_code_or_files_only_if_its_job_lists_that_param(params):
    (name,) = params
    run = DagRun(job="tfjob_e2e", id="r", type="manual", params=params)

    with pytest.raises(HarnessError, match=f"may not change {name}"):
        run_settings.resolve_run_settings(load("")["tfjob_e2e"], run, NOW)
    listing = load(f"airflow.params = ['{name}']")["tfjob_e2e"]
    assert getattr(run_settings.resolve_run_settings(listing, run, NOW).settings, name) != getattr(
        listing.settings, name
    )


@pytest.mark.parametrize("params", [{"tool": "explore"}, {"tool_options": {"seed": 1}}, {"minutes": 1}])
def test_a_run_may_not_replace_the_tests_by_a_tools_cases(params):
    run = DagRun(job="tfjob_e2e", id="r", type="manual", params=params)
    with pytest.raises(HarnessError, match=r"may not change (tool|minutes)"):
        run_settings.resolve_run_settings(load("")["tfjob_e2e"], run, NOW)


@pytest.mark.parametrize("name", ["pull_sha", "base_sha"])
def test_a_run_may_choose_the_commit_that_is_built_only_if_its_job_lists_that(name):
    with pytest.raises(HarnessError, match="may not choose the operator's commit"):
        resolved("manual", NOW, listed=(), repo="org/op", **{name: "c0de"})


@pytest.mark.parametrize("params", [{"selct": ["a"]}, {"selct": None}, {"parallel": 1}])
def test_a_param_that_would_do_nothing_is_refused(params):
    with pytest.raises(HarnessError, match=next(iter(params))):
        resolved("manual", NOW, **params)


def test_a_branch_at_a_date_is_the_commit_that_was_its_head(tmp_path):
    repository = Repository()
    first = repository.commit("2026-01-01T00:00:00Z")
    repository.git("switch", "--create", "side")
    repository.commit("2026-01-02T00:00:00Z")
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "--message=merge", "side", GIT_COMMITTER_DATE="2026-01-05T00:00:00Z")
    repository.git("tag", "v1")

    def check_out(ref, day):
        return sources.check_out(str(repository.folder), ref, tmp_path / "out", Deadline(60), f"{day}T00:00:00+00:00")

    assert check_out("main", "2026-01-03") == check_out("HEAD", "2026-01-03") == first
    assert check_out("main", "2026-01-05") == check_out("v1", "2026-01-03") == repository.git("rev-parse", "HEAD")
    with pytest.raises(HarnessError, match="had no commit yet"):
        check_out("main", "2025-12-31")


def test_trigger_gives_params_their_types_and_a_last_day_its_whole_length():
    assignments = ["retries=2", "keep=yes", "select=a,b", "kubernetes-version=1.30", 'gke={"nodes": 2}']
    assert trigger_flags.parse_params(assignments) == {
        "retries": 2,
        "keep": True,
        "select": ["a", "b"],
        "kubernetes_version": "1.30",
        "gke": {"nodes": 2},
    }
    assert trigger_flags.parse_period("2020-01-01", "2020-01-02").end == datetime(2020, 1, 2, 23, 59, 59, tzinfo=UTC)
