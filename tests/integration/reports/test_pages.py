"""A build's page and the history's site work in a real browser, on builds with no cluster behind them."""

import re
import threading
import time
from pathlib import Path
from urllib.parse import quote, unquote, urljoin

import pytest

from harness.history import fetch, stats
from harness.model import outcomes
from harness.model.failures import Failure
from harness.model.outcomes import STARTED, Outcome
from harness.model.record import Action, Change, Record
from harness.pipeline.engine import finalize
from harness.reports.html import build_page, site
from harness.reports.html.timeline import make_timeline
from harness.stores.store import open_store
from tests.support.browser import HOSTILE, as_in_spyglass, chromium, unfolded_text, visit
from tests.support.fake_gcs import BUCKET
from tests.support.histories import FAILS, FLAKES, PASSES, publish
from tests.support.pages import PHONE, WORST_CONTRAST, build_of, page_of
from tests.support.results import Published


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def pod(uid, phase, deleted=False, **state):
    labels = {"training.kubeflow.org/replica-type": "worker", "training.kubeflow.org/replica-index": "0"}
    status = {"phase": phase, "containerStatuses": [{"state": state}] if state else []}
    return {"object": {"kind": "Pod", "metadata": {"uid": uid, "labels": labels}, "status": status}, "deleted": deleted}


def record_from(start, action="ended worker-0"):
    job = {"kind": "TFJob", "metadata": {"uid": "j"}, "status": {"conditions": [{"type": "Running", "status": "True"}]}}
    states = [
        pod("a", "Pending"),
        pod("a", "Running", running={"startedAt": "now"}),
        {"object": job},
        pod("a", "Running", running={"startedAt": "now"}),
        pod("a", "Failed", terminated={"exitCode": 137}),
        pod("a", "Failed", deleted=True),
        pod("b", "Pending", waiting={"reason": "ErrImagePull"}),
    ]
    return Record(
        changes=[Change(at=start + index, **state) for index, state in enumerate(states)],
        actions=[Action(at=start, text="submitted the job"), Action(at=start + 3.5, text=action)],
    )


@pytest.fixture
def hostile():
    """Publish a red build with markup wherever a pod, a spec or a cluster has a say."""
    failure = Failure.of("undetermined", HOSTILE, [HOSTILE], remedy=HOSTILE)
    known = Outcome(
        known_failure=True,
        skip_reason=f"known failure: {HOSTILE}",
        facts={"operator-commit": HOSTILE, HOSTILE: HOSTILE},
    )
    broken = Outcome(failure=failure, metrics={"rate": 1234.5, "seconds_to_end": 3}, hardware=HOSTILE)
    build = build_of({"fine": PASSES, "shaky": FLAKES, "broken": broken, "known": known})
    build.folder.save_artifact("tests/broken/record.json", record_from(time.time(), HOSTILE).to_bytes().decode())
    build.folder.save_artifact('tests/broken/"><b class=planted>.log', f"{'x' * 300}\n{HOSTILE}\n" * 100)
    build.folder.save_artifact("operator/operator.log", f"the operator said {HOSTILE}")
    finalize.finish(build)
    return build


def test_a_replaced_pod_gets_a_lane_of_its_own():
    timeline = make_timeline(record_from(100), 108)

    assert [(lane.name, [bar.label for bar in lane.bars]) for lane in timeline.lanes] == [
        ("TFJob", ["Running"]),
        ("worker-0", ["Pending", "Running", "exit 137", "deleted"]),
        ("worker-0", ["ErrImagePull"]),
    ]
    pending, running, *_ = timeline.lanes[1].bars
    assert (pending.left, running.left, running.width) == pytest.approx((0, pending.width, 3 * pending.width), abs=0.05)


@pytest.mark.parametrize("frame", [Path, as_in_spyglass], ids=["alone", "in-spyglass"])
def test_markup_stays_text_in_a_builds_page(browser, hostile, frame):
    with visit(browser, frame(page_of(hostile))) as tab:
        shown = tab.frames[-1]
        assert shown.locator("h1").inner_text() == "Failed: 1 of 4 tests"
        assert shown.locator("h3").all_inner_texts() == ["broken", "shaky"]
        assert shown.locator("#test-broken pre").first.inner_text() == HOSTILE
        assert f"the operator said {HOSTILE}" in unfolded_text(shown)
        assert shown.locator("header .badge").all_inner_texts() == [
            "✕ 1 failed",
            "≈ 1 flaky",
            "k 1 known failure",
            "✓ 1 passed",
        ]


def test_markup_stays_text_in_the_site_and_a_cell_leads_to_its_failure(browser, hostile):
    with visit(browser, write_site()) as tab:
        tab.get_by_role("link", name="tfjob-e2e").click()
        assert " ".join(HOSTILE.split()) in unfolded_text(tab)
        assert tab.locator(".planted, script, img").count() == 0
        tab.locator("tr", has_text="broken").locator("a.failed").click()
        assert tab.locator(":target h3").inner_text() == "broken"


def test_a_fall_shows_in_the_builds_page_and_in_the_history(browser):
    def measured(rate, hardware="two cores", **fields):
        return Outcome(metrics={"rate": rate, "seconds_to_end": 4}, hardware=hardware, **fields)

    for age, outcome in enumerate([measured(100), measured(900, "many cores"), measured(100)], 1):
        publish(open_store("results"), age, {"t": outcome}, job="tfjob-e2e")
    fall = Failure.of("metric-out-of-range", "rate is 50, which is 50% below the median of 100 in 2 earlier builds")
    build = build_of({"t": measured(50, failure=fall, medians={"rate": 100})})
    finalize.finish(build)

    for path, caption in (
        (page_of(build), "rate 50 50% below the median of 100"),
        (write_site().with_name("job-tfjob-e2e.html"), "rate 50 50% below the median of 100"),
    ):
        with visit(browser, path) as tab:
            chart = tab.locator(".chart", has_text="rate")
            assert " ".join(chart.locator("figcaption").inner_text().split()) == caption
            area = chart.get_by_role("img").bounding_box()
            dots = [dot.bounding_box() for dot in chart.locator("circle").all()]
            depths = [(dot["y"] + dot["height"] / 2 - area["y"]) / area["height"] for dot in dots]
            assert depths == pytest.approx([0, 0, 0.5], abs=0.03)
            assert chart.locator("circle.failed").count() == 1
            assert "seconds_to_end" in unfolded_text(tab)


def write_site():
    return site.write(stats.compute_history("results", fetch.read("results", (), 100), time.time()), Path("report"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_has_enough_contrast(browser, hostile, scheme):
    publish(open_store("results"), 1, {"fine": PASSES}, job="tfjob-e2e", finished=False)
    for path in (page_of(hostile), *write_site().parent.iterdir()):
        with visit(browser, path, color_scheme=scheme, **PHONE) as tab:
            unfolded_text(tab)
            assert tab.evaluate("document.documentElement.scrollWidth") <= 375, path
            assert tab.evaluate(WORST_CONTRAST) >= 4.5, path
            assert all(tab.locator(".sign").all_text_contents())


def test_nothing_in_the_column_of_an_unfinished_build_is_green(browser):
    publish(open_store("results"), 1, {"a": PASSES})
    publish(open_store("results"), 0, {"a": PASSES}, finished=False)
    with visit(browser, write_site().with_name("job-nightly.html")) as tab:
        colours = tab.locator(".grid .sign").evaluate_all("all => all.map(each => getComputedStyle(each).color)")
    unfinished, green, provisional, also_green = colours
    assert green == also_green not in (unfinished, provisional)


def test_a_failure_says_since_when_and_how_to_run_it_again(browser):
    for days_ago, outcome in enumerate([FAILS, FAILS, PASSES], 1):
        facts = {"operator-commit": f"commit-{days_ago}"}
        publish(open_store("results"), days_ago, {"job": outcome}, job="tfjob-e2e", facts=facts)
    finalize.finish(build := build_of({"job": FAILS}))

    with visit(browser, page_of(build)) as tab:
        since, *_, command = tab.locator("#test-job dd").all_inner_texts()

    assert "commit-2, 3 builds in a row" in since
    assert since.strip().endswith("commit-3.")
    assert command == "tfjob-harness run ./job.yaml --select job --gpus none --offline --job-name tfjob-e2e-rerun"


def test_an_interrupted_build_has_its_page_in_the_bucket_after_its_verdict(browser, gcs):
    build = build_of({"job": STARTED}, results=f"gs://{BUCKET}")
    finalize.abort(build, Failure.of("interrupted", "the run was stopped by SIGTERM", exit_code=143))

    order = [name.rpartition("/")[2] for name, _ in gcs.writes]
    assert order.index("finished.json") < order.index("build.html")
    with visit(browser, Published.only_in(gcs.download(Path("bucket"))).artifacts / "build.html") as tab:
        assert tab.locator("h1").inner_text() == "Failed: the run was stopped before its end"
        assert tab.locator("h3").all_inner_texts() == ["job"]


def test_links_to_whole_logs_work_after_cloud_storages_redirect_and_in_a_copy(gcs):
    build = build_of({"job": FAILS}, results=f"gs://{BUCKET}/prefix")
    build.folder.save_artifact("tests/job/worker#0.log", "a line\n" * 10_000)
    build.folder.append_to_log("a line\n" * 10_000)
    finalize.finish(build)
    folder = f"prefix/{build.path_in_results}"
    page = f"{folder}/artifacts/build.html"
    links = re.findall(r'href="([^"]+)" target="_blank"', gcs.objects[page].data.decode())

    def follow(address, root):
        targets = (urljoin(address, link) for link in links)
        return {unquote(target.removeprefix(root)) for target in targets if target.startswith(root)}

    logs = {f"{folder}/build-log.txt", f"{folder}/artifacts/tests/job/worker#0.log"}
    assert logs <= gcs.objects.keys()
    # After the redirect, the object's whole name is one segment of an address that is signed for it alone.
    signed = f"https://signed.test/download/storage/v1/b/{BUCKET}/o/{quote(page, safe='')}?jk=1"
    assert follow(signed, f"https://storage.cloud.google.com/{BUCKET}/") == logs
    assert follow(f"https://copy.test/{quote(page)}", "https://copy.test/") == logs


def test_a_build_that_cannot_be_published_keeps_no_green_page(gcs):
    build = build_of({"job": PASSES}, results=f"gs://{BUCKET}")
    gcs.fault = lambda method, name: 403 if name.endswith("finished.json") else None
    assert not finalize.finish(build).passed
    assert "<h1>Failed at the step finish</h1>" in page_of(build).read_text()


def test_a_green_page_does_not_outlive_its_verdict_even_if_no_other_can_be_written(monkeypatch):
    build = build_of({"job": PASSES})
    build.save_outcome(outcomes.FINISH, PASSES)
    finalize.write_page(build)
    assert "<h1>Passed" in page_of(build).read_text()
    monkeypatch.setattr(build_page, "render_files", lambda _: 1 / 0)

    finalize.abort(build, Failure.of("interrupted", "the run was stopped by SIGTERM", exit_code=143))

    assert not page_of(build).exists()


@pytest.mark.parametrize("fault", [lambda _: 1 / 0, lambda _: threading.Event().wait(20)], ids=["raises", "hangs"])
@pytest.mark.parametrize("outcome", [PASSES, FAILS], ids=["green", "red"])
def test_an_error_in_the_page_does_not_change_the_verdict(monkeypatch, fault, outcome):
    monkeypatch.setattr(build_page, "render_files", fault)
    monkeypatch.setattr(finalize, "_PAGE_TIMEOUT", 0.2)

    verdict = finalize.finish(build := build_of({"job": outcome}))

    assert verdict.passed == Published.only_in().finished["passed"] == (outcome is PASSES)
    assert outcomes.FINISH not in verdict.failures
    assert not page_of(build).exists()


def test_a_page_is_the_same_when_it_is_rendered_from_its_stored_content():
    timed = Outcome(started_at=100, seconds=8, metrics={"loss": 0.5}, failure=FAILS.failure)
    build = build_of({"job": timed, "flaky": FLAKES})
    build.folder.save_artifact("tests/job/record.json", record_from(100).to_bytes().decode())
    finalize.write_page(build, is_aborted=True)

    content = build_page.PageContent.from_bytes((build.folder.artifacts / "build-page.json").read_bytes(), "it")

    assert "ErrImagePull" in page_of(build).read_text()
    assert build_page.render(content, {}) == page_of(build).read_bytes()


def test_a_damaged_record_costs_only_its_timeline():
    build = build_of({"job": FAILS})
    build.folder.save_artifact("tests/job/record.json", "{")
    finalize.finish(build)
    assert "Its timeline cannot be drawn: record.json is damaged" in page_of(build).read_text()
