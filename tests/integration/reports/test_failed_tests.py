"""In a browser, a failed test reads from the top, and a large build leads to each of its tests."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.diagnosis.job_causes import explain_failed_job
from harness.model.failures import Failure
from harness.model.outcomes import Outcome
from harness.model.sections import Chart, Curve, Section, StepMark
from harness.pipeline.engine import finalize
from harness.reports.html import build_page
from harness.runner.checks.metrics import measure
from harness.specs.schema.metrics import Metric
from tests.support import records, specs
from tests.support.browser import HOSTILE, as_in_spyglass, chromium, unfolded_text, visit
from tests.support.builds import open_build, pass_everything
from tests.support.crashes import LOST, PROGRESS, RAISED, crash_of, save
from tests.support.histories import FAILS, FLAKES, PASSES
from tests.support.pages import PHONE, WORST_CONTRAST, build_of, page_of

# This lists the texts that are drawn in red.
RED_TEXTS = """card => {
  const red = getComputedStyle(document.querySelector('header .badge.failed')).color;
  return [...card.querySelectorAll('dd *')].filter(e => !e.children.length && getComputedStyle(e).color == red)
    .map(e => e.textContent).filter(Boolean);
}"""
# This says whether a text can be seen in its box of a log, without scrolling that box.
IS_IN_VIEW = """(box, text) => {
  const node = [...box.querySelector('pre').childNodes].findLast(each => each.data?.includes(text));
  const range = new Range(), start = node.data.lastIndexOf(text);
  range.setStart(node, start);
  range.setEnd(node, start + text.length);
  const line = range.getBoundingClientRect(), view = box.getBoundingClientRect();
  return line.height > 0 && line.top >= view.top && line.bottom <= view.bottom;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def publish_crash(crash):
    build = build_of({"job": Outcome(failure=explain_failed_job(crash))})
    save(build, "job", crash)
    finalize.finish(build)
    return page_of(build)


def squeeze(texts):
    return [" ".join(text.split()) for text in texts]


@pytest.mark.parametrize(("culprit", "replicas"), [("worker-9", 14), ("worker-44", 45)])
def test_the_replica_that_failed_first_leads_the_timeline_and_the_logs(browser, culprit, replicas):
    with visit(browser, publish_crash(crash_of(culprit, replicas))) as tab:
        card = tab.locator("#test-job")
        _, _, first, *peers = squeeze(card.locator(".lanes .lane").all_inner_texts())
        logs = squeeze(card.locator("dd > .log:has(code) > summary").all_inner_texts())

        assert first.startswith(culprit)
        assert first.endswith("exit 1 failed first")
        assert all(lane.endswith("exit 1 only lost a peer") for lane in peers)
        assert [lane.split()[0] for lane in peers[:3]] == ["worker-0", "worker-1", "worker-2"]
        assert logs[:2] == [f"{culprit}.log failed first", "worker-0.log only lost a peer"]
        assert f"artifacts/tests/job/ has {replicas - 12} more logs: worker-" in card.inner_text()
        assert card.evaluate(RED_TEXTS) == ["Failed", "exit 1", "failed first", "failed first"]


@pytest.mark.parametrize(
    ("log", "error"),
    [
        (PROGRESS + RAISED, "ValueError: bad shard"),
        (PROGRESS + RAISED + "closing a file\n" * 100, "ValueError: bad shard"),
        (PROGRESS + "mkdir: /out: Read-only file system\n" + PROGRESS, "Read-only file system"),
        (PROGRESS + "the last words\n", "the last words"),
    ],
    ids=["traceback", "traceback-then-more", "far-from-the-end", "unknown"],
)
def test_its_log_is_open_at_the_error_and_the_others_open_at_their_ends(browser, log, error):
    with visit(browser, publish_crash(crash_of("worker-1", 2, log))) as tab:
        assert tab.locator(".from-end:visible").evaluate(IS_IN_VIEW, error)
        peer = tab.locator(".log", has=tab.get_by_text("worker-0.log"))
        peer.locator("summary").click()
        assert peer.locator(".from-end").evaluate(IS_IN_VIEW, "Connection reset by peer")


def test_a_log_is_open_even_if_every_replica_only_lost_a_peer(browser):
    with visit(browser, publish_crash(crash_of("worker-1", 2, LOST))) as tab:
        assert tab.locator(".from-end:visible").evaluate(IS_IN_VIEW, "Connection reset by peer")
        assert "failed first" not in unfolded_text(tab)


def test_a_segmentation_fault_is_named(browser):
    with visit(browser, publish_crash(crash_of("worker-1", 2, "", 139))) as tab:
        assert "worker-1 exited with code 139 (SIGSEGV, a segmentation fault)" in tab.locator(".summary").inner_text()


def measured(log):
    limits = {"accuracy": {"min": 0.9}, "loss": {"max": 2}, "rate": {"min": 1}}
    metrics = [Metric(name=name, replica="worker-0", pattern=rf"{name} (\S+)", **each) for name, each in limits.items()]
    values, failure = measure(records.record(records.pod(state=records.exited(0)), logs={"worker-0": log}), metrics)
    return Outcome(failure=failure, metrics=values | {"seconds_to_end": 4})


def test_only_the_values_that_are_out_of_range_are_red_and_they_are_not_rounded_into_it(browser):
    finalize.finish(build := build_of({"job": measured("accuracy 0.89996 loss 7 rate 50")}))
    with visit(browser, page_of(build)) as tab:
        assert tab.locator("#test-job").evaluate(RED_TEXTS) == ["0.89996", "7"]
        assert "below its min of 0.9; loss is 7, above" in tab.locator(".summary").inner_text()


def test_nothing_is_red_in_a_test_that_passed_as_its_job_failed(browser):
    build = build_of({"job": FAILS, "meant": PASSES})
    save(build, "meant", crash_of("worker-1", 2))
    finalize.finish(build)
    with visit(browser, page_of(build)) as tab:
        assert "exit 1" in unfolded_text(tab)
        assert tab.locator("details:has(> #test-meant)").evaluate(RED_TEXTS) == []


@pytest.mark.parametrize(("last", "shown", "folded"), [("0.2", 2, 1), ("0.95", 1, 2)], ids=["failed", "flaky"])
def test_each_attempt_has_its_own_message_numbers_and_log(browser, last, shown, folded):
    values = {1: "0.1", 2: last}
    first, second = (measured(f"accuracy {value} loss 1 rate 50") for value in values.values())
    build = build_of({"job": second.model_copy(update={"earlier": first.failed_attempts})})
    build.folder.save_artifact("tests/job/worker-0.log", "log of attempt 1")
    build.folder.save_artifact("tests/job/attempt-2/worker-0.log", "log of attempt 2")
    finalize.finish(build)

    with visit(browser, page_of(build)) as tab:
        assert f"Attempt {shown} of 2" in tab.locator("#test-job").inner_text()
        assert f"accuracy is {values[shown]}," in tab.locator("#test-job > .summary").inner_text()
        unfolded_text(tab)
        for number, part in ((shown, "#test-job > dl"), (folded, "#test-job > .attempt")):
            assert tab.locator(part).locator(".chart b").first.inner_text() == values[number]
            assert tab.locator(part).locator(".log pre").all_inner_texts() == [f"log of attempt {number}"]


def test_a_tools_sections_and_folder_are_shown_as_text(browser):
    chart = Chart(curves=[Curve(name=HOSTILE, points=[(1, 2)])], marks=[StepMark(step=1, text=HOSTILE)])
    section = Section(title=HOSTILE, text=HOSTILE, chart=chart, steps=("first", HOSTILE), failed=(0,), code=HOSTILE)
    build = build_of({"job": FAILS.model_copy(update={"sections": (section,), "folder": "tests/job/found"})})
    save(build, "job/found", crash_of("worker-1", 2))
    finalize.finish(build)
    with visit(browser, page_of(build)) as tab:
        assert tab.locator("li.failed").inner_text() == "first"
        assert tab.locator(".at-fault").count() == 1


def publish_large(count):
    crash = crash_of()
    known = Failure.of("timed-out", "the job did not finish in 60 s")
    tests = {f"test-{number:03}": PASSES for number in range(count)}
    tests |= {f"test-{number:03}": FAILS for number in range(10, 19)}
    tests |= {
        "test-001": Outcome(failure=explain_failed_job(crash)),
        "test-002": measured("accuracy 0.89996 loss 7 rate 50"),
        "test-003": FLAKES,
        "test-004": Outcome(warnings=("worker-1 restarted once",)),
        "test-005": Outcome(known_failure=True, skip_reason="known failure: it is slow", output=known.describe()),
        "test-006": Outcome(skip_reason="it needs a GPU"),
    }
    build = build_of(tests)
    save(build, "test-001", crash)
    finalize.finish(build)
    return build


@pytest.fixture
def under_airflows_policy(browser):
    """Open a large build's page in the sandbox that Airflow's plugin gives it."""

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            policy = "default-src 'none'; style-src 'unsafe-inline'; sandbox allow-same-origin allow-downloads"
            self.send_header("Content-Security-Policy", policy)
            super().end_headers()

    build = publish_large(60)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=build.folder.artifacts)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            with browser.new_page() as tab:
                tab.goto(f"http://127.0.0.1:{server.server_port}/build.html")
                yield build, tab
        finally:
            server.shutdown()


def test_a_large_build_has_links_and_a_filter(under_airflows_policy):
    build, tab = under_airflows_policy

    def show(choice):
        tab.get_by_label(choice, exact=True).check()
        return squeeze(tab.locator(".cases .name:visible").all_inner_texts())

    assert build.plan.build_id in tab.locator("header").inner_text()
    assert tab.locator("header .badge.warn").inner_text() == "! 1 with warnings"
    assert tab.get_by_text("All 60 tests").bounding_box()["y"] < 600
    tab.locator("header").get_by_role("link", name="test-002").click()
    assert tab.locator(":target h3").inner_text() == "test-002"

    tab.get_by_role("link", name="All tests").click()
    assert show("1 with warnings") == ["! test-004"]
    assert show("1 known failure") == ["k test-005"]
    assert "timed-out: the job did not finish in 60 s" in tab.locator("#test-test-005").inner_text()
    assert len(show("all")) > 60
    assert len(show("11 failed")) == 11
    tab.locator(".cases").get_by_role("link", name="test-018").click()
    assert tab.locator(":target h3").inner_text() == "test-018"
    tab.locator("#warnings").get_by_role("link", name="test-004").click()
    assert tab.locator(":target").is_visible()

    ids = tab.locator("[id]").evaluate_all("all => all.map(each => each.id)")
    targets = tab.locator("a.jump").evaluate_all("all => all.map(each => each.hash.slice(1))")
    assert len(ids) == len(set(ids))
    assert set(targets) - set(ids) == {"top"}


def test_a_large_build_fits_a_phone_and_offers_no_link_that_spyglass_would_break(browser):
    path = page_of(publish_large(20))
    for scheme in ("light", "dark"):
        with visit(browser, path, color_scheme=scheme, **PHONE) as tab:
            unfolded_text(tab)
            assert tab.evaluate("document.documentElement.scrollWidth") <= 375
            assert tab.evaluate(WORST_CONTRAST) >= 4.5
    with visit(browser, as_in_spyglass(path)) as tab:
        links = tab.frames[-1].locator("a[href^='#']")
        assert set(links.evaluate_all("all => all.map(each => getComputedStyle(each).pointerEvents)")) == {"none"}


def test_a_link_to_a_repeated_test_leads_to_a_repetition_that_failed(browser):
    specs.write("job.yaml", specs.job("job"))
    build = pass_everything(open_build(repeat=3))
    build.save_outcome(build.plan.test("job~2").case, FAILS)
    finalize.finish(build)
    with visit(browser, page_of(build)) as tab:
        assert tab.locator("section:has(#test-job) h3").inner_text() == "job~2"


def test_a_page_that_the_last_release_stored_still_renders(browser):
    stored = Path(__file__).parents[2] / "data/v2/build-page.json"
    Path("old.html").write_bytes(build_page.render(build_page.PageContent.from_bytes(stored.read_bytes(), stored), {}))
    with visit(browser, "old.html") as tab:
        text = unfolded_text(tab)
    assert all(part in text for part in ("Failed: 1 of 3", "ErrImagePull", "bad shard", "loss", "Attempt 2 passed"))
