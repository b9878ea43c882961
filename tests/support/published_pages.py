"""The page of a made-up build, published with the harness's own writer."""

from pathlib import Path

from harness.formats import prow
from harness.reports.html import build_page
from tests.support.histories import make_verdict


def publish_page(store, path, tests, address=None):
    Path("build-log.txt").write_text("a line of a long log\n" * 5000)
    data = build_page.PageData(
        job=prow.ProwJob(name="nightly"),
        build_id="1",
        started_at=1,
        ended_at=2,
        verdict=make_verdict(tests),
        facts={"operator": "reference"},
        commands=dict.fromkeys(tests, "tfjob-harness run"),
        streaks={},
        earlier=[],
        artifacts=Path("artifacts"),
        log=Path("build-log.txt"),
        address=address,
        inspections={},
    )
    for name, content in build_page.render_files(data).items():
        store.write(f"{path}/artifacts/{name}", content)
    return store.read(f"{path}/artifacts/build.html")
