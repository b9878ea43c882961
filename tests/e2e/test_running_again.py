"""A shell runs the command on a failure's card, on a real cluster."""

from pathlib import Path

import pytest

from harness.formats import prow
from tests.support import specs
from tests.support.browser import chromium, visit
from tests.support.kept import on_the_shared_cluster
from tests.support.program import run_as_typed
from tests.support.results import Published

METRIC = {"name": "rate", "replica": "worker-0", "pattern": r"rate (\S+)", "max_drop": 0.2}


def pipe_a_job(rate):
    job = specs.job(script=f"print('rate {rate}')")
    specs.write("t.yaml", {"kind": "Test", "name": "t", "job": job, "metrics": [METRIC]})
    run_as_typed("cat t.yaml | tfjob-harness run - --job-name nightly --results 'our results'")
    Path("t.yaml").unlink()


@pytest.mark.extended
@on_the_shared_cluster
def test_a_piped_job_whose_rate_fell_fails_again():
    pipe_a_job(100)
    pipe_a_job(10)
    builds = sorted(Path("our results/logs/nightly").glob("*/"))
    with chromium() as browser, visit(browser, Published(builds[-1]).artifacts / prow.PAGE) as page:
        (command,) = page.locator("pre.command").all_inner_texts()

    assert run_as_typed(command).returncode == 1

    again = Published.only_in("results/logs/nightly-rerun")
    again.assert_red("t", "metric-out-of-range")
    assert "median of 100 in 1 earlier build" in again.failures["t"].get("message")
    assert sorted(Path("our results/logs/nightly").glob("*/")) == builds
