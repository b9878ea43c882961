"""git-sync replaces the DAG folder at each commit, also while a build runs."""

import shutil
from pathlib import Path

from harness.config import step_table
from harness.model.outcomes import Case, CaseType, Outcome
from harness.service import per_task
from harness.service.step_messages import DagRun, StepRequest
from tests.support import clusterless, specs, steps
from tests.support.program import eventually, leftovers
from tests.support.results import Published


def test_a_build_goes_on_in_the_next_commits_folder(tmp_path, monkeypatch):
    first, second, third = (tmp_path / ".worktrees" / commit for commit in ("aaa", "bbb", "ccc"))
    (first / "dags").mkdir(parents=True)
    specs.write(first / "jobs.yaml", specs.job("a"))
    (first / "train.py").touch()
    (first / "dags/harness.toml").write_text(f"""
        specs = "../jobs.yaml"
        cluster = "existing"
        results = "{tmp_path}/results"
        build.own = {{from = "builtin:probe", copy = {{"../train.py" = "/app/"}}}}
    """)
    seen = []

    def run_test(_name, build, *_, **__):
        seen.extend([*build.specs, *build.settings.build["own"].sources, build.plan.working_folder])
        # The next commit comes while this task runs.
        shutil.copytree(second, third)
        shutil.rmtree(second)
        return Outcome()

    clusterless.replace_steps(monkeypatch.setattr)
    monkeypatch.setattr(*steps.locate("test"), run_test)
    run = DagRun(job="tfjob_e2e", id="r", type="manual", params={})
    monkeypatch.chdir(first / "dags")
    build = per_task.handle_request(StepRequest(action="open", run=run)).build

    shutil.copytree(first, second)
    shutil.rmtree(first)
    cases = *step_table.SET_UP, Case(CaseType.TEST, "a"), *step_table.WRAP_UP[:-1]
    for case in cases:
        monkeypatch.chdir((second if second.exists() else third) / "dags")
        assert not per_task.handle_request(StepRequest(action="run", run=run, build=build, case=case)).failure
    states = {case.name: "success" for case in cases} | {"test_0": "success"}
    per_task.handle_request(StepRequest(action="finish", run=run, build=build, states=states))

    eventually(lambda: not leftovers(tmp_path), 30)
    Published.only_in(Path(tmp_path, "results")).assert_green()
    assert seen == ["a", str(second / "train.py"), second / "dags"]
