"""A test that fails on and off with nothing changed is called flaky, and no other is."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from harness.config import settings
from harness.history import fetch, stats
from harness.host.deadline import Deadline
from harness.model.failures import Failure
from harness.model.inputs import parse_inputs
from harness.model.outcomes import Outcome
from harness.pipeline.steps import run_tests
from harness.pipeline.steps.inputs import describe_inputs
from harness.runner.run import RunResult
from harness.specs import loading
from harness.stores.store import open_store
from tests.support import browser, records, specs
from tests.support.builds import open_build
from tests.support.histories import FAILS, FLAKES, PASSES, publish
from tests.support.program import COMMAND, harness

SAME = "spec=1 settings=1 trainer:1=aaa"
OUTCOMES = {
    "P": PASSES,
    "F": FAILS,
    "S": Outcome(skip_reason="no GPU"),
    "R": FLAKES,
    # These fail in new ways. X and Y differ only in their numbers.
    "N": Outcome(failure=Failure.of(FAILS.failure.cause, "the job has no Service")),
    "X": Outcome(failure=Failure.of("metric-out-of-range", "rate is 10.5 on worker-0")),
    "Y": Outcome(failure=Failure.of("metric-out-of-range", "rate is 9 on worker-1")),
}


@pytest.fixture
def store():
    return open_store(str(Path("results").absolute()))


def publish_runs(store, letters, inputs=lambda _: SAME, facts=lambda _: {}):
    """Publish a build for each letter, oldest first."""
    return [
        publish(
            store,
            (len(letters) - n) / 1000,
            {"a": OUTCOMES[each].model_copy(update={"inputs": inputs(each)}), "b": PASSES},
            facts=facts(each),
        )
        for n, each in enumerate(letters)
    ]


def read_job(store, read=None):
    return stats.compute_history(store.url, fetch.read(store.url, (), 1000), time.time(), read).jobs[0]


def save_record(store, build, folder, code, order=("worker-0", "worker-1"), said="ended worker-1 with code 0"):
    started = [records.pod(name, uid=f"{folder}{name}") for name in order]
    ended = records.pod("worker-1", records.exited(code), uid=f"{folder}worker-1")
    record = records.record(*started, said, ended, records.job("Failed" if code else "Succeeded"))
    store.write(f"{build}/artifacts/tests/{folder}/record.json", record.to_bytes())


@pytest.mark.parametrize(
    ("letters", "failures"),
    [
        ("PFPFPFPPF", 4),
        ("PFP", 1),
        ("FPF", 2),
        ("PFSP", 1),
        ("PPF", 0),
        ("FPP", 0),
        ("PFFFP", 0),
        ("FFFF", 0),
        ("PFFFFFPPFFFFFP", 0),
    ],
)
def test_failing_on_and_off_is_flaky_and_breaking_is_not(store, letters, failures):
    publish_runs(store, letters)

    job = read_job(store)

    test = next(test for test in job.tests if test.name == "a")
    assert (test.flaky.failures if test.flaky else 0, test.flake_rate) == (failures, failures / test.runs)
    assert (job.flake_rate, "1 test is flaky" in job.headline) == (failures / job.runs, bool(failures))


@pytest.mark.parametrize(
    "other",
    ["spec=2 settings=1", "spec=1 settings=2", "spec=1 settings=1 trainer:1=bbb", "spec=1 settings=1 trainer:2="],
)
def test_a_test_whose_inputs_changed_is_not_flaky(store, other):
    publish_runs(store, "PFPFP", inputs=lambda letter: other if letter == "F" else SAME)
    assert [(test.flaky, test.flake_rate) for test in read_job(store).tests] == [(None, 0)] * 2


@pytest.mark.parametrize(
    "key", ["operator", "operator-commit", "operator-manifests", "operator-image-digest", "kubernetes-version"]
)
def test_a_test_whose_operator_changed_is_not_flaky(store, key):
    publish_runs(store, "PFPFP", facts=lambda letter: {key: letter})
    assert [(test.flaky, test.flake_rate) for test in read_job(store).tests] == [(None, 0)] * 2


def test_a_run_that_started_no_container_has_changed_no_image(store):
    publish_runs(store, "PFPF", inputs=lambda letter: SAME.removesuffix("aaa") if letter == "F" else SAME)
    assert read_job(store).tests[0].flaky.failures == 2


def test_a_new_operator_ends_the_verdict_and_keeps_the_rate(store):
    publish_runs(store, "PFP")
    publish(store, 0, {"a": PASSES.model_copy(update={"inputs": SAME})}, facts={"operator-commit": "fix"})
    assert [(test.flaky, test.flake_rate) for test in read_job(store).tests if test.name == "a"] == [(None, 0.25)]


@pytest.mark.parametrize(("letters", "is_flaky"), [("PFP", False), ("PFPF", True)])
def test_builds_that_recorded_no_specs_need_more_evidence_and_say_so(store, letters, is_flaky):
    publish_runs(store, letters, inputs=lambda _: "")
    flake = read_job(store).tests[0].flaky
    assert bool(flake and "did not record their specs" in flake.describe()) == bool(flake) == is_flaky


def test_timelines_are_read_only_when_shown_and_may_be_damaged(store):
    build = publish(store, 1, {"a": FLAKES})
    save_record(store, build, "a", 1)
    save_record(store, build, "a/attempt-2", 0)
    asked = []

    ((_, timelines),) = (job := read_job(store, lambda name: asked.append(name) or store.read(name))).list_flaky_tests()

    assert (timelines.passing.folder, timelines.failing.folder) == ("tests/a/attempt-2", "tests/a")
    asked.clear()
    read_job(store, asked.append)
    assert asked == []
    store.write(f"{build}/artifacts/tests/a/record.json", b"{")
    assert [found for _, found in job.list_flaky_tests()] == [None]


def test_the_terminal_and_the_json_call_it_flaky(store):
    *_, passing, failing = publish_runs(store, "PFPFPFPPF")
    save_record(store, passing, "a", 0)
    save_record(store, failing, "a", 139, order=("worker-1", "worker-0"))

    shown = harness("report").stdout

    assert "FLAKY test a failed in 4 of 9 runs, in 9 builds, with nothing changed" in shown
    assert 'only the passing run has "worker-1: exit 0", and only the failing run has "worker-1: exit 139"' in shown
    flake = json.loads(harness("report", "--json").stdout)["jobs"][0]["tests"][0]["flaky"]
    assert (flake["failed_in"]["path"], flake["passed_in"]["path"]) == (failing, passing)


def test_the_page_shows_two_repetitions_side_by_side_from_their_first_difference(store):
    build = publish(store, 0, {"a~1": FAILS, "a~2": FAILS, "a~3": PASSES, "a~4": FAILS})
    save_record(store, build, "a~1", 139, order=("worker-1", "worker-0"), said=browser.HOSTILE)
    save_record(store, build, "a~3", 0, said=browser.HOSTILE)
    harness("report")

    with (
        browser.chromium() as chromium,
        browser.visit(chromium, "report/job-nightly.html", viewport={"width": 390, "height": 800}) as page,
    ):
        assert "failed in 3 of 4 runs" in page.locator(".flake").inner_text()
        sides = [page.locator(f".two-runs > .{state}") for state in ("passed", "failed")]
        assert [side.locator("mark").all_inner_texts() for side in sides] == [
            ["worker-1 exit 0", "TFJob Succeeded"],
            ["worker-1 exit 139", "TFJob Failed"],
        ]
        assert [side.locator("li").count() for side in sides] == [2, 2]
        assert [side.locator("a").get_attribute("href").partition("#")[2] for side in sides] == ["test-a~3", "test-a~1"]
        left, right = (side.bounding_box() for side in sides)
        assert left["y"] == right["y"]
        assert left["x"] + left["width"] <= right["x"] <= 390 - right["width"]


def test_a_test_that_has_broken_since_it_flaked_is_not_flaky(store):
    publish_runs(store, "PFPFPFFFFF")
    assert read_job(store).tests[0].flaky is None


@pytest.mark.parametrize(
    ("letters", "flakes", "is_flaky"),
    [
        ("PFPX", 1, False),
        ("PFPNNN", 1, False),
        ("PRPX", 1, False),
        ("PFPFX", 1, False),
        ("FPX", 0, False),
        ("PXPY", 2, True),
        ("PFPXP", 2, True),
    ],
)
def test_a_new_kind_of_failure_is_not_flaky_until_it_has_gone_away(store, letters, flakes, is_flaky):
    publish_runs(store, letters)
    test = next(test for test in read_job(store).tests if test.name == "a")
    assert (bool(test.flaky), test.flake_rate) == (is_flaky, flakes / len(letters))


def test_an_edit_in_a_mounted_folder_changes_the_inputs_of_tests_that_can_see_it():
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "v"}, "spec": {"hostPath": {}}}
    reads = specs.write("reads.yaml", {"kind": "Test", "name": "a", "job": specs.job(), "manifests": [volume]})
    other = specs.write("other.yaml", {"kind": "Test", "name": "b", "job": specs.job()})
    loaded = [spec for path in (reads, other) for spec in loading.load_file(Path(path), {})]
    for folder in ("code/model", "out"):
        Path(folder).mkdir(parents=True)
    Path("code/dangling").symlink_to("nowhere")
    chosen = settings.load({"mount": ["code:/code", "out:/out:rw"]})

    def describe(path, text):
        Path(path).write_text(text)
        return [describe_inputs(spec, chosen) for spec in loaded]

    before = describe("code/model/train.py", "good")
    assert describe("out/checkpoint", "what the job wrote") == before
    after = describe("code/model/train.py", "broken")
    assert (after[0] == before[0], after[1] == before[1]) == (False, True)


def test_the_end_of_a_run_calls_it_flaky(store):
    specs.write("job.yaml", {"kind": "Test", "name": "a", "job": specs.job()})
    command = [COMMAND[0], "-m", "tests.support.clusterless", "run", "job.yaml", "--job-name", "nightly"]
    facts = {"provider": "embedded", "operator": "reference"}
    publish_runs(store, "FPF", inputs=lambda _: "", facts=lambda _: facts)

    done = subprocess.run([*command, "--cluster", "embedded"], capture_output=True, text=True, check=True)

    assert "FLAKY test a failed in 2 of 4 runs, in 4 builds" in done.stdout + done.stderr


def test_inputs_follow_content_and_not_paths_or_secrets():
    def describe(path="a/test.yaml", password="first-password", image_id="sha256:aaa", chosen=None, **fields):
        Path(path).parent.mkdir(exist_ok=True)
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": password}}
        specs.write(path, {"kind": "Test", "name": "a", "job": specs.job(), "manifests": [secret], **fields})
        pod = records.pod(spec={"containers": [{"name": "tensorflow", "image": "trainer:1"}]}, imageID=image_id)
        (spec,) = loading.load_file(Path(path), {})
        return parse_inputs(describe_inputs(spec, settings.load(chosen or {}), [pod]))

    usual = describe()
    assert describe("b/moved.yaml", "second-password", description="words", chosen={"repeat": 3}) == usual
    assert describe(expect={"outcome": "Failed"}).spec != usual.spec
    assert describe(roles={"Worker": 3}).spec != usual.spec
    assert describe(chosen={"timeout": 1}).settings != usual.settings
    assert (usual.images, describe(image_id="trainer@sha256:bbb").images) == (
        {"trainer:1": "aaa"},
        {"trainer:1": "bbb"},
    )


def test_a_tests_outcome_has_its_inputs(monkeypatch):
    pod = records.pod(spec={"containers": [{"name": "tensorflow", "image": "trainer:1"}]}, imageID="sha256:aaa")
    monkeypatch.setattr(run_tests, "run_spec", lambda *_: RunResult(FAILS, records.record(pod)))

    inputs = parse_inputs(run_tests.run_planned_test("job", open_build(), Deadline(600)).inputs)

    assert (len(inputs.spec), inputs.images) == (12, {"trainer:1": "aaa"})
