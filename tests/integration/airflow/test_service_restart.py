"""`tfjob-harness airflow` keeps its history and its password from one start to the next."""

from pathlib import Path

import pytest

from tests.support.program import eventually, harness
from tests.support.service import Service


@pytest.mark.slow
def test_history_stays_and_new_jobs_are_there_at_once(tmp_path):
    Path("harness.toml").write_text("[jobs.old]")
    with Service(tmp_path).running() as first:
        run = first.ended("tfjob_janitor")
        eventually(lambda: first.api.call("GET", "/monitor/health")["triggerer"]["status"] == "healthy", 600)
        assert first.listening() == {"127.0.0.1"}
        second_start = harness("airflow", "--port", 0)
        assert (second_start.returncode, "already" in second_start.stderr) == (2, True)
    assert "no Airflow runs on this host" in first.trigger().stderr

    Path("harness.toml").write_text("[jobs.new]\nspecs = 'absent.yaml'")
    with Service(tmp_path).running() as second:
        done = second.trigger("new")
        assert second.runs("tfjob_janitor")[0]["start_date"] == run["start_date"]
        assert second.login.password == first.login.password

    assert (done.returncode, "absent.yaml" in done.stderr) == (2, True)
    second.builds("logs/new")[0].assert_red("plan", "invalid-job-spec")
