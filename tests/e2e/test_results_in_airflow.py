"""The results inside a real Airflow, as a person with a browser meets them."""

import datetime
from pathlib import Path

import pytest

from tests.support import specs
from tests.support.browser import chromium
from tests.support.service import Service

CAUSE = "module-missing"


@pytest.mark.slow
def test_a_red_nights_cause_is_two_clicks_from_the_home_page_and_a_visitor_gets_nothing(tmp_path):
    """It leaves screenshots in its folder. docs/airflow-results.png is the light one of the run's tab."""
    specs.write("job.yaml", specs.job("trains", "import datasets"), specs.job("evaluates"))
    # It is half a day away, so that no new slot comes up during the test.
    hour = (datetime.datetime.now(datetime.UTC).hour + 12) % 24
    Path("harness.toml").write_text(f'[jobs.nightly]\nschedule = "0 {hour} * * *"\nspecs = "job.yaml"')

    with Service(tmp_path).running() as service, chromium() as browser:
        run, url = service.ended("nightly"), service.login.url
        assert run["state"] == "failed"
        assert CAUSE in service.runs("nightly")[0]["note"]
        (build,) = service.builds("logs/nightly")
        folder = f"/jobs/nightly/logs/nightly/{build.folder.name}"

        visitor = browser.new_page()
        for path in ("/", "/jobs/nightly/", f"{folder}/artifacts/build.html", f"{folder}/build-log.txt"):
            assert visitor.request.get(f"{url}/tfjob-harness{path}").status == 401
            visitor.goto(f"{url}/tfjob-harness{path}")
            assert "/login" in visitor.url
            assert CAUSE not in visitor.content()

        for scheme in ("light", "dark"):
            tab = browser.new_page(color_scheme=scheme, viewport={"width": 1440, "height": 900})
            tab.set_default_timeout(120_000)
            service.log_in(tab)
            tab.get_by_role("link", name="TFJob tests").click()
            frame = tab.frame_locator("iframe")
            frame.get_by_text(CAUSE).first.wait_for()
            tab.screenshot(path=f"jobs-{scheme}.png")
            frame.get_by_role("link", name="Open it").click()
            frame.get_by_text("No module named 'datasets'").first.wait_for()

            tab.goto(f"{url}/dags/nightly/runs/{run['dag_run_id']}")
            tab.get_by_role("link", name="Results").click()
            tab.frame_locator("iframe").frame_locator("iframe").get_by_text(
                "No module named 'datasets'"
            ).first.wait_for()
            tab.screenshot(path=f"run-{scheme}.png")
