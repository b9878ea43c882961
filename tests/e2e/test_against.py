"""A pull request's check, as a workflow runs it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import specs
from tests.support.program import harness, started, wait_for_log
from tests.support.repository import Repository

TOML = """
claim = {data = "data"}

[build.trainer]
from = "builtin:probe"
copy = {src = "/app"}
"""
TRAIN = "print('loss', float(open('/data/start').read()) * {})\n"
LOSS = {"name": "loss", "replica": "worker-0", "pattern": r"loss (\S+)", "max_rise": 0.1}


def write_test(name, program="train.py"):
    mounts = [{"name": "data", "mountPath": "/data"}]
    job = specs.job(image="build:trainer", command=["python", f"/app/{program}"], volumeMounts=mounts)
    job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["volumes"] = [
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    ]
    specs.write(f"e2e/{name}.yaml", {"kind": "Test", "name": name, "job": job, "metrics": [LOSS]})


@pytest.fixture
def repository(monkeypatch):
    """Commit a project in a sub-folder, whose data git ignores, and then make its loss worse."""
    repository = Repository()
    for folder in ("src", "data"):
        (repository.folder / "project" / folder).mkdir(parents=True)
    monkeypatch.chdir(repository.folder / "project")
    Path(".gitignore").write_text("data/\n")
    Path("data/start").write_text("4")
    Path("harness.toml").write_text(TOML)
    Path("src/train.py").write_text(TRAIN.format(1))
    write_test("trains")
    repository.commit()
    Path("src/train.py").write_text(TRAIN.format(1.5))
    return repository


@pytest.mark.extended
def test_a_change_is_compared_with_its_base_and_github_is_told(repository, tmp_path):
    Path("src/crash.py").write_text("import sys\nraise ValueError('##[error]from a pod')\n")
    write_test("new")
    write_test("crashes", "crash.py")
    status, summary = repository.git("status", "--porcelain"), tmp_path / "summary.md"
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_WORKSPACE": str(repository.folder)}

    done = harness("run", "e2e", "--against", "main", "--results", tmp_path / "results", CI="true", **github)

    assert done.returncode == 1
    assert "loss is 6, which is 50% above its 4 at main (" in done.stderr
    assert "Tests: 1 passed, 2 failed, 1 skipped" in done.stderr
    first, *lines = done.stderr.splitlines()
    obeyed = lines[lines.index(f"::{first.removeprefix('::stop-commands::')}::") + 1 :]
    assert [line.split("::")[1].split(",", 1)[1] for line in obeyed] == [
        "file=project/src/crash.py,line=2",
        "file=project/e2e/trains.yaml",
        "file=project/e2e/new.yaml",
    ]
    assert "loss 6, 50% above 4" in summary.read_text()
    assert "Broke: 1 test" in summary.read_text()
    (new,), (old,) = (list(tmp_path.glob(f"{each}/logs/*/*/artifacts")) for each in ("results", "results/against"))
    clusters = [json.loads((each / "harness/plan.json").read_text())["cluster"]["borrows"] for each in (old, new)]
    assert clusters[0]
    assert clusters[0] == clusters[1]
    assert repository.git("status", "--porcelain") == status
    assert list(tmp_path.glob("state/against/*")) == []


@pytest.mark.slow
def test_an_interrupt_of_the_old_run_is_published_and_leaves_nothing(repository, tmp_path):
    Path("src/train.py").write_text("import time; time.sleep(600)")
    repository.commit()
    with started("run", "e2e", "--against", "HEAD", "--results", tmp_path / "results") as process:
        wait_for_log(".... test trains", tmp_path / "results")
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    (finished,) = tmp_path.glob("results/logs/*/*/finished.json")
    assert json.loads(finished.read_text())["result"] == "ABORTED"
    assert list(tmp_path.glob("state/against/*")) == []


@pytest.mark.slow
def test_what_the_old_run_writes_to_a_claim_reaches_neither_the_user_nor_the_new_run(repository, tmp_path):
    Path("data").chmod(0o777)
    Path("src/train.py").write_text("open('/data/made', 'x').write('old')\n" + TRAIN.format(1))
    repository.commit()
    Path("src/train.py").write_text("open('/data/made', 'x').write('new')\n" + TRAIN.format(1))
    done = harness("run", "e2e", "--against", "HEAD", "--claim", "data=data:rw", "--results", tmp_path / "results")
    assert "Tests: 1 passed, 0 failed, 0 skipped" in done.stderr
    assert Path("data/made").read_text() == "new"
    assert list(tmp_path.glob("state/against/*")) == []


USERS_TESTS = """
import pytest

@pytest.fixture(scope="session")
def tfjob_settings():
    return {"against": "main", "fit": True, "env": {"GREETING": "hello"}}

def test_it_has_got_worse(run_tfjob):
    assert "loss is 6, which is 50% above its 4 at main" in run_tfjob("e2e/trains.yaml").failure

def test_a_large_job_is_fitted(run_tfjob):
    command = ["sh", "-c", "echo $GREETING"]
    main = {"name": "tensorflow", "image": "builtin:probe", "command": command}
    pod = {"containers": [main | {"resources": {"limits": {"cpu": 900}}}], "nodeSelector": {"pool": "large"}}
    job = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "metadata": {"name": "large"}}
    run = run_tfjob(job | {"spec": {"tfReplicaSpecs": {"Worker": {"template": {"spec": pod}}}}})
    assert (run.failure, run.logs["worker-0"].strip()) == (None, "hello")

def test_a_new_one(run_tfjob):
    run = run_tfjob("e2e/new.yaml")
    assert run.failure is None and "the test is new" in run.warnings[0]
"""


@pytest.mark.slow
def test_the_fixtures_compare_with_the_base(repository, tmp_path):
    write_test("new")
    Path("test_theirs.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "--basetemp", tmp_path / "temporary"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CI": "true"})
    assert "3 passed in" in done.stdout, done.stdout
