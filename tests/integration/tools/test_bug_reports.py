"""A search's page and terminal say what it found. The operator is a record that breaks a rule after an exit."""

from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from harness.cli import app
from harness.formats import prow
from harness.model.failures import Failure
from harness.model.outcomes import Outcome
from harness.model.record import Action, Write
from harness.runner.checks.invariants import find_strict_violations
from harness.runner.run import RunResult
from harness.tools.explore import scenario_runner, search
from harness.tools.explore.bug_report import describe
from harness.tools.explore.findings import Sighting
from tests.support import clusterless
from tests.support.browser import chromium, unfolded_text, visit
from tests.support.results import Published
from tests.unit.runner.test_invariants import history, job, pod, running, service
from tests.unit.tools.test_findings import EXIT, START, make_scenario

RULE = "nothing-is-made-after-the-end"
STARTING = Action(at=0, text="had worker-0 start", verb="play", step=1)
EXITING = Action(at=0, text="had worker-0 exit with 1", verb="play", step=2)
TOUCHING = Action(at=0, text="touched the job", verb="poke", step=2)
ENDED = [*running(), STARTING, EXITING, pod(code=1), job("Failed")]
LATE_WRITE = Write(at=0, verb="create", resource="services", name="j-worker-1", code=201)
BROKEN = history(*ENDED, LATE_WRITE, service("worker-1"), TOUCHING, job("Failed"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def explore(monkeypatch):
    """Return a function that searches three scenarios, each of which ends with this result."""

    def work(self):
        for count in (1, 2, 3):
            manifests = ({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"number-{count}"}},)
            self._try(replace(make_scenario(START, EXIT), manifests=manifests))
        # A turn alone comes at once when the time is up.
        self._budget.restart(0)

    def run(result):
        clusterless.replace_steps(monkeypatch.setattr)
        monkeypatch.setattr(scenario_runner, "run_spec", lambda *_, **__: result)
        if not result.outcome.failure:
            monkeypatch.setattr(search.Exploration, "_work", work)
        done = CliRunner().invoke(app, ["explore", "races", "--parallel", "1", "--seed", "7", "--cluster", "embedded"])
        return done.output, Published.only_in().artifacts

    return run


def break_a_rule():
    return RunResult(Outcome(), BROKEN, next(each for each in find_strict_violations(BROKEN) if each.invariant == RULE))


def test_a_finding_has_its_rule_steps_writes_spec_and_command(browser, explore):
    output, artifacts = explore(break_a_rule())

    (spec,) = artifacts.glob("findings/*.yaml")
    with visit(browser, artifacts / prow.PAGE, viewport={"width": 390, "height": 800}) as page:
        text = unfolded_text(page)
        steps = page.locator(".steps li").all_inner_texts()
        rows = [" ".join(row.split()[2:]) for row in page.locator(".rows tr").all_inner_texts()]
        (command,) = page.locator("pre.command").all_inner_texts()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert steps == ["submit", STARTING.text, f"{EXITING.text} ← the rule broke after this", TOUCHING.text]
    assert rows[-3:] == [f"the operator {LATE_WRITE.describe()}", "the rule broke here", f"the test {TOUCHING.text}"]
    assert f"{RULE} broke after step 3" in text
    assert spec.read_text().strip() in text
    assert "left no record" not in text
    assert command.startswith(f"tfjob-harness run ./{spec} ")
    assert f"2. {STARTING.text}; 3. {EXITING.text}" in output
    assert f"run it again: {command}" in output


def test_a_search_that_finds_nothing_shows_its_count_of_scenarios(browser, explore):
    _, artifacts = explore(RunResult(Outcome(), history(*ENDED)))

    with visit(browser, artifacts / prow.PAGE) as page:
        assert "3 scenarios, 0 findings, seed 7" in page.locator("main").inner_text()
        assert "left no record" not in unfolded_text(page)


def test_a_known_finding_is_reported_and_is_not_red(browser, explore):
    Path("harness.toml").write_text(f'known_failures."{RULE}-*" = {{cause = "invariant-violated", reason = "Known"}}')
    _, artifacts = explore(break_a_rule())

    with visit(browser, artifacts / prow.PAGE) as page:
        assert f"{RULE} broke after step 3" in unfolded_text(page)
        assert page.locator(".section .failed").count() == 0


def test_the_scenario_that_crashed_the_operator_can_be_run_again(browser, explore):
    _, artifacts = explore(RunResult(Outcome(failure=Failure.of("operator-crash", "it panicked")), BROKEN))

    with visit(browser, artifacts / prow.PAGE) as page:
        (command,) = page.locator("pre.command").all_inner_texts()
    assert "name: last" in Path(command.split()[2]).read_text()


def test_a_pause_is_a_step_and_a_bad_status_is_shown_as_a_diff():
    exiting = EXITING.model_copy(update={"step": 3})
    record = history(*running(), STARTING, exiting, pod(code=1), job("Failed", status={"completionTime": None}))
    seen = Sighting(make_scenario(START, {"pause": 2}, EXIT), record, "")

    _, steps, _, change = describe(seen, next(find_strict_violations(record)), is_failure=True)

    assert (steps.steps[2], steps.failed) == ("waited 2 s", (3,))
    assert {line[0] for line in change.code.splitlines() if "type: Failed" in line} == {"+"}
    assert {line[0] for line in change.code.splitlines() if "type: Running" in line} == {"-"}
