"""The history's page stays small however many metrics the tests have."""

import pytest

from harness.history import stats, summaries
from harness.model.outcomes import Mark
from harness.reports.html import site


@pytest.mark.parametrize(("metrics", "dots"), [(3, 300), (101, 101)])
def test_only_the_latest_values_have_dots_on_a_page_with_very_many(metrics, dots):
    result = summaries.CaseResult(Mark.PASSED, metrics={f"metric_{number}": 0.5 for number in range(metrics)})
    common = {"job": "nightly", "state": "passed", "seconds": 1, "tests": {"trains": result}}
    builds = [
        summaries.BuildSummary(path=f"logs/nightly/{day}", id=str(day), started_at=day, tested_at=day, **common)
        for day in range(1, 101)
    ]
    (job,) = stats.compute_history("results", builds, 101, lambda _: None).jobs

    page = site.render_job(site.Entry(job, "job.html", {build.path: "." for build in builds}), 101, "index.html")

    assert page.count(b"<circle") == dots
    assert page.count(b'aria-label="100 builds, from 0.5 to 0.5"') == metrics
