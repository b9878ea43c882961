"""Every command is given secrets in every field, and none of them may be stored or printed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from harness.cli import app
from tests.support import planted, released, specs
from tests.support.program import harness
from tests.support.results import Published

NOT_DRIVEN = {
    "convert": "it gives users their own file back",
    "airflow": "it serves until it is stopped, and its tasks do their work through `step`",
}
USERS_TEST = """
from tests.support import planted, specs

def test_theirs(run_tfjob):
    run = run_tfjob(specs.job(script=planted.PRINT, image="build:own"))
    print(run.logs)
    assert run.logs["worker-0"] == ""
"""


def list_commands(command=None, words=()):
    command = command or typer.main.get_command(app)
    for name, inner in getattr(command, "commands", {}).items():
        yield from list_commands(inner, (*words, name)) if hasattr(inner, "commands") else [" ".join((*words, name))]


def write_inputs():
    Path("harness.toml").write_text(planted.SETTINGS)
    specs.write("inputs/tests.yaml", *planted.make_tests())


def assert_pod_got_real_values(build):
    (log,) = build.artifacts.glob("tests/prints/*.log")
    got = set(planted.find_in(log.read_text()[::-1]))
    assert {f"{planted.MARK}{name}-1" for name in ("build-env", "var", "job-env", "row", "logs")} <= got


def test_a_run_publishes_no_secret_and_its_pods_get_the_real_ones():
    write_inputs()

    done = harness("--verbose", "run", "inputs", "--tag", "runs", "--offline")

    build = Published.only_in()
    assert_pod_got_real_values(build)
    assert build.failures.keys() == {"patches", "waits", "is-refused", "logs", "measures", "asks"}
    assert (planted.find_in(done.stdout + done.stderr), planted.find_below("results", "state")) == ([], {})


@pytest.mark.extended
@pytest.mark.usefixtures("_clusters_go_down")
def test_no_command_stores_or_prints_a_secret(monkeypatch):
    write_inputs()
    monkeypatch.setenv("TFJOB_HARNESS_OFFLINE", "true")
    monkeypatch.setenv("TFJOB_HARNESS_VERBOSE", "true")
    driven, printed = set(), []

    def drive(command, *arguments, exits=0, **variables):
        done = harness(*command.split(), *arguments, **variables)
        driven.add(command)
        printed.append(done.stdout + done.stderr)
        assert done.returncode == exits, command

    drive("validate", "inputs", "harness.toml")
    drive("list", "inputs", "--json")
    drive("cluster up", "--hours", "0.5")
    drive("cluster list")
    assert planted.find_below(*Path("state/clusters").glob("*/logs")) == {}
    drive("run", "inputs", "--reuse", "--select", "patches", "--select", "prints", exits=1)
    first = Published.only_in()
    drive("run", "--rerun-failed", "last", "--reuse", exits=1)
    drive("run", "inputs", "--reuse", "--select", "disrupts", "--timeout", 10, exits=1)
    drive("run", "inputs", "--reuse", "--operator-build", planted.BUILD_COMMAND, exits=1)
    drive("diagnose", first.folder)
    drive("compare", first.folder, first.folder)
    drive("report", "--json", "--out", "report")

    # The specs below do not have the Secret that makes these settings' values secret.
    lines = [line for line in planted.SETTINGS.splitlines() if not line.startswith(("known_failures", "tolerations"))]
    Path("harness.toml").write_text("\n".join(lines))
    job = specs.job(env=[{"name": "WANDB_API_KEY", "value": "${{plain}}"}])
    login = planted.make_secret("login", password=f"{planted.MARK}model-1")
    specs.write("model.yaml", planted.make_test("model", job, variables={"plain": ""}, manifests=[login]))
    drive("rehearse", "model.yaml", "--reuse", "--faults", "killed", "--results", "rehearsed", exits=1)
    fault = "--operator-fault", "failure-reported-as-success"
    drive("explore", "model.yaml", "--reuse", "--minutes", 0.3, "--seed", 1, *fault, "--results", "searched", exits=1)
    finding = next(Path("searched").rglob("findings/*.yaml"))
    assert "[redacted]" in finding.read_text()
    Path("harness.toml").rename("settings.toml")
    drive("run", finding, "--reuse", *fault, "--results", "replayed", exits=1)
    Published.only_in("replayed").assert_red(finding.stem, "invariant-violated")
    Path("settings.toml").rename("harness.toml")

    Path("test_theirs.py").write_text(USERS_TEST)
    command = [sys.executable, "-m", "pytest", "test_theirs.py", "--basetemp", "temporary", "--showlocals"]
    variables = os.environ | {"PYTHONPATH": str(released.REPOSITORY), "TFJOB_HARNESS_REUSE": "true"}
    printed.append(subprocess.run(command, capture_output=True, text=True, env=variables).stdout)
    assert f"{planted.MARK}build-env-1"[::-1] in printed[-1]

    drive("faults")
    drive("doctor")
    drive("sweep")
    drive("cluster down", "--all")
    drive("cache clean", TFJOB_HARNESS_CACHE_DIR=str(Path("cache").absolute()))
    # These need a repository, a registry or a service, so they get only as far as reading their input.
    drive("bisect", "inputs", "--good", "HEAD", exits=2)
    drive("images push", exits=2)
    drive("trigger", "--set", f"var=token={planted.MARK}param-1", exits=2)

    # tests/integration/pipeline/test_secret_settings.py drives `step`.
    assert set(list_commands()) == driven | NOT_DRIVEN.keys() | {"step"}
    assert planted.find_in("".join(printed)) == []
    assert planted.find_below("results", "rehearsed", "searched", "replayed", "report", "temporary", "state") == {}
