"""A job whose image cannot be fetched passes once the suggested harness.toml has been written."""

import re
from pathlib import Path

import pytest

from tests.e2e.test_own_job import read_log
from tests.integration.containers.test_projects import PROJECT
from tests.support import specs, wheels
from tests.support.kept import on_the_shared_cluster
from tests.support.program import harness
from tests.support.results import Published


@pytest.mark.extended
@on_the_shared_cluster
def test_the_suggested_table_works_as_it_is_printed():
    wheels.write("tool", "1.0")
    Path("pyproject.toml").write_text(PROJECT)
    Path("src/mine").mkdir(parents=True)
    Path("src/mine/__init__.py").write_text("from tool import main")
    job = specs.job(image="registry.example/ml/mine:1")
    job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["command"] = ["train"]
    arguments = "run", specs.write("job.yaml", job), "--offline"

    done = harness(*arguments, "--results", "unmapped")

    table = re.search(r"^ *\[build\.mine\]$.*?\"build:mine\"$", done.stderr, re.MULTILINE | re.DOTALL)[0]
    assert "[build.mine]" in Published.only_in("unmapped").failures["job"].text
    Path("harness.toml").write_text(table)
    assert harness(*arguments).returncode == 0
    assert read_log("results") == "tool 1.0"
