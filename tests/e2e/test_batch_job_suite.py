"""The suite `batch-job` is the one whose real controller every machine has."""

import pytest

from harness.specs import loading
from tests.support.program import harness
from tests.support.results import Published


@pytest.mark.extended
def test_the_suite_passes_with_no_operator():
    run = harness("run", "batch-job", "--offline", "--parallel", "24")
    build = Published.only_in()
    assert (run.returncode, build.failures) == (0, {})
    assert run.stderr.count("PASS test ") + run.stdout.count("PASS test ") == len(loading.load(["batch-job"]))
