"""`compare` says what differs between builds, and its exit code says whether anything got worse."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app
from harness.model import outcomes
from harness.model.failures import Failure, HarnessError
from harness.model.outcomes import Outcome
from harness.stores.store import open_store
from harness.tools.compare import comparison_page
from tests.support import browser
from tests.support.histories import FAILS, FLAKES, PASSES, publish
from tests.support.program import harness

SKIPS = Outcome(skip_reason="no GPU")
KNOWN = Outcome(skip_reason="known failure: it forgets the Service", known_failure=True)


def fails(summary, cause="expectation-unmet"):
    return Outcome(failure=Failure.of(cause, summary))


@pytest.fixture
def store():
    return open_store(str(Path("results").absolute()))


def compare(*arguments):
    done = CliRunner().invoke(app, ["compare", "--json", *map(str, arguments)], catch_exceptions=False)
    return done.exit_code, json.loads(done.stdout)


def list_groups(build):
    return [(group["change"], [case["name"] for case in group["cases"]]) for group in build["changes"]]


def test_each_kind_of_change_is_told_apart(store):
    pairs = {
        "broke": (PASSES, FAILS),
        "broke-as-known": (PASSES, KNOWN),
        "was-skipped": (SKIPS, fails("it ran at last")),
        "other-cause": (FAILS, fails("slow", "timed-out")),
        "flakes": (PASSES, FLAKES),
        "mended": (FAILS, PASSES),
        "skipped": (PASSES, SKIPS),
        "runs-now": (SKIPS, PASSES),
        "red-in-both": (FAILS, FAILS),
        "green-in-both": (PASSES, PASSES),
    }
    for side, job in enumerate(("old", "new")):
        publish(store, 2 - side, {name: pair[side] for name, pair in pairs.items()}, job=job)

    code, found = compare("old", "new")

    assert (code, found["has_regression"], found["version"]) == (1, True, 1)
    assert list_groups(new := found["builds"][1]) == [
        ("broke", ["broke"]),
        ("broke", ["broke-as-known"]),
        ("new-and-failing", ["was-skipped"]),
        ("left-out", ["skipped"]),
        ("fails-differently", ["other-cause"]),
        ("became-flaky", ["flakes"]),
        ("mended", ["mended"]),
        ("new-and-passing", ["runs-now"]),
    ]
    assert [group["is_regression"] for group in new["changes"]] == [True] * 4 + [False] * 4
    assert (new["still_failing"], new["compared"]) == (["red-in-both"], 7)


def test_a_case_that_fails_its_build_and_did_not_fail_the_baseline_is_a_regression(store):
    strict = FLAKES.model_copy(update={"failure": Failure.of("flaky", "it passed only on attempt 2")})
    before = {"repeated~1": PASSES, "repeated~2": PASSES, "known": KNOWN, "strict": FLAKES}
    after = {"repeated~1": PASSES, "repeated~2": FAILS, "known": fails("boom", "operator-crash"), "strict": strict}
    publish(store, 2, before, job="old")
    publish(store, 1, after, job="new")

    code, found = compare("old", "new", "new")

    assert (code, list_groups(found["builds"][1])) == (
        1,
        [("broke", [each]) for each in ("repeated", "known", "strict")],
    )
    assert compare("new", "new")[0] == 0


@pytest.mark.parametrize("rest", [{}, {"b": SKIPS}])
def test_a_lost_test_is_a_regression(store, rest):
    publish(store, 2, {"a": PASSES, "b": PASSES}, job="old")
    publish(store, 1, {"a": PASSES} | rest, job="new")

    assert compare("old", "new")[0] == 1


def test_failures_that_the_baseline_has_too_are_no_regression(store):
    publish(store, 2, {"a": FAILS, "b": FAILS}, job="old", facts={"kubernetes-version": "v1.33.1", "provider": "kind"})
    publish(store, 1, {"a": FAILS, "b": PASSES}, job="new", facts={"kubernetes-version": "v1.34.3", "provider": "kind"})

    code, found = compare("old", "new")

    assert (code, found["set_up"]) == (0, {"kubernetes-version": ["v1.33.1", "v1.34.3"]})
    assert compare("new", "old")[0] == 1


def test_failures_are_grouped_by_their_reason(store):
    broken = {
        "one": fails("one-worker-0 was still there after 30 s"),
        "two": fails("two-worker-1 was still there after 12.5 s"),
        "three": fails("the job was accepted"),
    }
    publish(store, 2, dict.fromkeys(broken, PASSES), job="old")
    publish(store, 1, broken, job="new")

    assert list_groups(compare("old", "new")[1]["builds"][1]) == [("broke", ["one", "two"]), ("broke", ["three"])]


def test_an_operator_that_never_starts_is_a_regression(store):
    publish(store, 2, {"a": PASSES, "b": PASSES}, job="old")
    publish(store, 1, {"a": None, "b": None}, job="new", steps={outcomes.WAIT_READY: fails("boom", "operator-crash")})

    code, found = compare("old", "new")

    assert (code, list_groups(found["builds"][1])) == (1, [("broke", ["wait-ready"]), ("blocked", ["a", "b"])])


def test_only_metrics_that_moved_are_listed(store):
    before = {"rate": 100, "accuracy": 0.91, "seconds_to_end": 3, "seconds_to_running": 10}
    after = {"rate": 60, "accuracy": 0.9, "seconds_to_end": 9, "seconds_to_running": 40}
    publish(store, 2, {"a": Outcome(metrics=before)}, job="old")
    publish(store, 1, {"a": Outcome(metrics=after)}, job="new")

    done = harness("compare", "old", "new")

    assert done.returncode == 0
    assert [line.strip() for line in done.stdout.splitlines() if " a: " in line] == [
        "a: rate is 60, 40% below A's 100",
        "a: seconds_to_running is 40, 300% above A's 10",
    ]


def test_a_build_is_a_folder_a_page_an_id_or_a_job(store):
    old, new = publish(store, 3, {"a": PASSES}), publish(store, 2, {"a": FAILS})
    publish(store, 1, {"a": PASSES}, finished=False)
    page = Path("results", old, "artifacts/build.html").absolute().as_uri()

    _, found = compare(f"results/{old}/", page, Path(new).name, "nightly")

    assert [build["address"] for build in found["builds"]] == [f"{store.url}/{each}" for each in (old, old, new, new)]


def test_a_matrix_stands_for_its_cells(store):
    Path("harness.toml").write_text("[jobs.versions.matrix]\ncluster = ['embedded', 'kind']")
    publish(store, 1, {"a": PASSES}, job="versions-embedded")
    assert "no finished build of versions-kind" in harness("compare", "versions").stderr
    publish(store, 1, {"a": FAILS}, job="versions-kind")

    code, found = compare("versions")

    assert (code, [build["job"] for build in found["builds"]]) == (1, ["versions-embedded", "versions-kind"])


def test_what_cannot_be_compared_is_refused(store):
    publish(store, 3, {"a": PASSES})
    other = publish(store, 2, {"a": None}, job="other", steps={outcomes.PROVISION: FAILS})
    running = publish(store, 1, {}, job="open", finished=False)
    Path("notes.html").write_text("mine")

    for arguments, reason in {
        (): "only one build",
        (f"results/{running}",): "has not finished",
        ("results/logs",): "started.json is missing",
        ("7",): "has no build 7",
        ("nightly", "--out", "notes.html"): "not a page of an earlier report",
    }.items():
        with pytest.raises(HarnessError, match=reason) as raised:
            compare("nightly", *arguments)
        assert raised.value.failure.exit_code == 2
    done = harness("compare", f"results/{other}", "nightly")
    assert (done.returncode, "no test ran in both" in done.stderr) == (2, True)
    assert Path("notes.html").read_text() == "mine"


def test_a_pods_text_stays_text(store):
    publish(store, 2, {"a": PASSES}, job="old")
    new = publish(store, 1, {"a": fails("<script>alert(1)</script> \x1b[2J")}, job="new", facts={"operator": "<img>"})

    done = harness("compare", "old", "new")

    page = Path("report/compare.html").read_text()
    assert "alert(1)" in done.stdout
    assert "\x1b" not in done.stdout
    assert "alert(1)" in page
    assert "<script" not in page
    assert "<img" not in page
    assert f'href="../results/{new}/build-log.txt#test-a"' in page


def ran(outcome, spec="1", image="aaa"):
    return outcome.model_copy(update={"inputs": f"spec={spec} settings=1 base:1=ccc trainer:latest={image}"})


def test_each_message_stands_by_its_own_test_even_on_a_phone(store):
    said = {"a": "worker-1 cannot load resnet50.ckpt: HTTP 404", "b": "worker-0 cannot load bert2.ckpt: HTTP 503"}
    publish(store, 2, dict.fromkeys(said, PASSES), job="old", facts={"operator": "kubeflow@v1.8.1"})
    publish(store, 1, {name: fails(text) for name, text in said.items()}, job="new", facts={"operator": "x" * 90})

    shown = harness("compare", "old", "new").stdout

    assert all(f"{text}\n      - {name}\n" in shown for name, text in said.items())
    phone = {"width": 390, "height": 800}
    with browser.chromium() as chromium, browser.visit(chromium, "report/compare.html", viewport=phone) as page:
        assert page.locator(".said").all_inner_texts() == [f"{text}\n\n{name}" for name, text in said.items()]
        boxes = [each.bounding_box() for each in page.locator(".sides td").all()]
        assert [box["x"] + box["width"] <= 390 for box in boxes] == [True] * 4


def test_a_changed_spec_or_image_is_named(store):
    publish(store, 3, dict.fromkeys("abc", ran(PASSES)), job="old")
    publish(store, 2, {"a": ran(FAILS, spec="2"), "b": ran(PASSES, image="bbb"), "c": ran(FAILS, image="")}, job="new")
    publish(store, 1, dict.fromkeys("abc", PASSES), job="earlier-release")

    assert compare("old", "new")[1]["set_up"] == {
        "spec-content": ["a 1", "a 2"],
        "test-images": ["trainer:latest aaa", "trainer:latest bbb"],
    }
    assert "- a (its spec changed)\n      - c\n" in harness("compare", "old", "new").stdout
    assert "The set-up is the same." in harness("compare", "old", "old").stdout
    unknown = harness("compare", "old", "earlier-release")
    assert (unknown.returncode, "was not recorded in B, so it may differ" in unknown.stdout) == (0, True)
    assert "The set-up is the same" not in unknown.stdout


def test_two_exceptions_are_two_failures_and_two_durations_are_one(store):
    publish(store, 2, {"a": fails("KeyError: 'lr'"), "b": fails("still there after 30 s")}, job="old")
    publish(store, 1, {"a": fails("ValueError: shape"), "b": fails("still there after 31.5 s")}, job="new")

    code, found = compare("old", "new")

    assert (code, list_groups(new := found["builds"][1]), new["still_failing"]) == (
        0,
        [("fails-differently", ["a"])],
        ["b"],
    )
    assert "ValueError: shape\n      In A: expectation-unmet: KeyError: 'lr'" in harness("compare", "old", "new").stdout


@pytest.mark.parametrize(("before", "change"), [(0, "broke"), (1, "fails-more-often")])
def test_failing_three_of_four_repetitions_is_a_regression(store, before, change):
    for days_ago, job, failures in ((2, "old", before), (1, "new", 3)):
        publish(store, days_ago, {f"a~{n + 1}": FAILS if n < failures else PASSES for n in range(4)}, job=job)

    code, found = compare("old", "new")

    assert (code, list_groups(found["builds"][1])) == (1, [(change, ["a"])])


@pytest.mark.parametrize("outcome", [PASSES, FAILS])
def test_unrelated_builds_are_refused(store, outcome):
    publish(store, 2, {"a": PASSES}, job="old")
    publish(store, 1, {"b": outcome}, job="new")

    done = harness("compare", "old", "new")

    assert (done.returncode, "no test ran in both" in done.stderr) == (2, True)


def test_a_server_renders_a_comparison_with_its_own_links(store):
    paths = publish(store, 2, {"a": PASSES}), publish(store, 1, {"a": FAILS})

    page = comparison_page.render_stored(store, paths, lambda path: f"/builds/{path}", "/history").decode()

    assert all(part in page for part in ("B has 1 regression", f'href="/builds/{paths[1]}#test-a"', 'href="/history"'))


def test_no_repetition_hides_the_message_of_another(store):
    said = ["slow after 1 s", "KeyError: 'lr'", "slow after 2 s"]
    publish(store, 2, {"a": PASSES}, job="old")
    publish(store, 1, {f"a~{number}": fails(text) for number, text in enumerate(said, 1)}, job="new")

    shown = harness("compare", "old", "new").stdout

    assert "slow after 1 s\n      Also: expectation-unmet: KeyError: 'lr'\n      - a\n" in shown
    assert "KeyError" in Path("report/compare.html").read_text()


def test_one_failure_at_another_rate_is_not_another_failure(store):
    for days_ago, job, failures in ((2, "old", 2), (1, "new", 1)):
        publish(store, days_ago, {f"a~{n + 1}": FAILS if n < failures else PASSES for n in range(4)}, job=job)

    new = compare("old", "new")[1]["builds"][1]

    assert (list_groups(new), new["still_failing"]) == ([], ["a"])


@pytest.mark.parametrize("repetitions", [1, 10])
def test_a_test_that_sometimes_passed_and_now_never_does_is_a_regression(store, repetitions):
    publish(store, 2, {f"a~{n + 1}": FAILS if n < 6 else PASSES for n in range(10)}, job="old")
    names = [f"a~{n + 1}" for n in range(repetitions)] if repetitions > 1 else ["a"]
    publish(store, 1, dict.fromkeys(names, fails("KeyError: 'lr'")), job="new")

    code, found = compare("old", "new")

    assert (code, list_groups(found["builds"][1])) == (1, [("broke", ["a"])])
