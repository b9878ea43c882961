"""The command on a failure's card is run, and must fail in the same way, apart from the job. There is no cluster."""

import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from harness.cli import app
from harness.config.step_table import SET_UP, WRAP_UP
from harness.formats import prow
from harness.model.outcomes import Case, CaseType, Outcome
from harness.pipeline.builds.rerun import format_spec_command
from harness.pipeline.steps.metrics import compare_with_history
from harness.service import per_task
from harness.service.step_messages import DagRun, StepRequest
from tests.support import clusterless, specs, steps
from tests.support.browser import chromium, visit
from tests.support.builds import open_build
from tests.support.fake_gcs import BUCKET
from tests.support.histories import BROKEN, FAILS, PASSES
from tests.support.results import Published

METRIC = {"name": "rate", "replica": "worker-0", "pattern": r"rate (\S+)", "max_drop": 0.2}
MEASURED = {"kind": "Test", "name": "t", "job": specs.job(), "metrics": [METRIC]}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def tests_end(monkeypatch):
    """Return a function that sets how a test ends, from its name, its build and the number of its attempt."""
    clusterless.replace_steps(monkeypatch.setattr)
    monkeypatch.setenv("TFJOB_HARNESS_CLUSTER", "embedded")

    def choose(end):
        monkeypatch.setattr(*steps.locate("test"), lambda name, build, _, attempt=1: end(name, build, attempt))

    return choose


def at_rate(rate):
    return lambda name, build, _: compare_with_history(Outcome(metrics={"rate": rate}), build.specs[name], build, 60)


def list_builds():
    return {path.parent for path in Path().rglob("started.json")}


def run(line, piped=None):
    line, _, here = line.partition(" <<'EOF'\n")
    words, before = shlex.split(line), list_builds()
    start = words.index("tfjob-harness")
    variables = dict(word.split("=", 1) for word in words[:start])
    done = CliRunner().invoke(app, words[start + 1 :], input=piped or here.removesuffix("EOF"), env=variables)
    made = list_builds() - before
    assert len(made) == 1, (done.output, done.exception)
    return Published(made.pop())


def run_again(browser, build):
    with visit(browser, build.artifacts / prow.PAGE) as page:
        again = run(page.locator(".card.edged .command").all_inner_texts()[0])
    assert again.folder.parent.name == build.folder.parent.name.removesuffix("-rerun") + "-rerun"
    return again


@pytest.mark.parametrize("flags", ["", "--job-name nightly --results elsewhere"])
def test_a_fall_is_compared_with_the_builds_that_it_was_compared_with(browser, tests_end, flags):
    specs.write("t.yaml", MEASURED)
    tests_end(at_rate(100))
    run(f"tfjob-harness run t.yaml {flags}")
    tests_end(at_rate(70))
    fallen = run(f"tfjob-harness run t.yaml {flags}")
    # With this one, the job's median would let 70 pass.
    tests_end(at_rate(81))
    run(f"tfjob-harness run t.yaml {flags}").assert_green()
    tests_end(at_rate(70))

    again = run_again(browser, fallen)

    assert "median of 100 in 1 earlier build" in fallen.failures["t"].get("message")
    assert again.failures["t"].get("message") == fallen.failures["t"].get("message")
    assert run_again(browser, again).failures["t"].get("message") == fallen.failures["t"].get("message")


def test_a_manual_run_with_a_set_up_of_its_own_keeps_its_baseline(browser, tests_end):
    specs.write("t.yaml", MEASURED)
    line = "tfjob-harness run t.yaml --job-name nightly-manual --operator-fault ttl-ignored"
    tests_end(at_rate(100))
    run(line)
    tests_end(at_rate(10))

    assert run_again(browser, run(line)).causes == {"t": "metric-out-of-range"}


def test_a_missing_baseline_fails_outside_ci_too(browser, tests_end):
    specs.write("t.yaml", MEASURED)
    tests_end(at_rate(100))

    assert run_again(browser, run("CI=true tfjob-harness run t.yaml")).causes == {"t": "no-baseline"}


def test_a_baseline_must_name_a_job():
    done = CliRunner().invoke(app, ["run", "--baseline", "results"])

    assert "RESULTS/logs/JOB" in str(done.exception)


def test_a_run_from_airflow_keeps_its_params_and_its_jobs_baseline(browser, tests_end):
    specs.write("t.yaml", MEASURED)
    Path("harness.toml").write_text('[jobs.nightly]\nspecs = "t.yaml"\nschedule = "@daily"\nresults = "service"')

    def trigger(**params):
        before, dag_run = list_builds(), DagRun(job="nightly", id="r", type="scheduled", date=None, params=params)
        build, states = per_task.handle_request(StepRequest(action="open", run=dag_run)).build, {}
        for case in (*SET_UP, Case(CaseType.TEST, "t"), *WRAP_UP[:-1]):
            failure = per_task.handle_request(StepRequest(action="run", run=dag_run, build=build, case=case)).failure
            states["test_0" if case.name == "t" else case.name] = "failed" if failure else "success"
        per_task.handle_request(StepRequest(action="finish", run=dag_run, build=build, states=states))
        return Published((list_builds() - before).pop())

    tests_end(at_rate(100))
    trigger()
    tests_end(at_rate(10))
    assert run_again(browser, trigger()).causes == {"t": "metric-out-of-range"}
    tests_end(lambda _, build, __: FAILS if build.settings.timeout == 1 else PASSES)
    assert run_again(browser, trigger(timeout=1)).causes == {"t": BROKEN.cause}


def test_a_seeded_fault_and_piped_specs_are_kept(browser, tests_end):
    tests_end(lambda name, build, _: FAILS if name == "b" and build.settings.operator_fault else PASSES)
    piped = yaml.safe_dump_all([specs.job("a"), specs.job("b")])

    again = run_again(browser, run("tfjob-harness run - --operator-fault ttl-ignored", piped))

    assert (again.causes, "a" in again.cases) == ({"b": BROKEN.cause}, False)


def test_a_repeated_test_is_repeated(browser, tests_end):
    specs.write("job.yaml", specs.job())
    tests_end(lambda name, *_: FAILS if name == "job~3" else PASSES)

    assert run_again(browser, run("tfjob-harness run job.yaml --repeat 3")).causes == {"job~3": BROKEN.cause}


@pytest.mark.parametrize(
    ("file", "flags", "cause"),
    [("", "--retries 1 --fail-on-flaky", "flaky"), ("retries = 2", "--retries 0", BROKEN.cause)],
)
def test_retries_end_as_they_did(browser, tests_end, file, flags, cause):
    specs.write("job.yaml", specs.job())
    Path("harness.toml").write_text(file)
    tests_end(lambda _, __, attempt: FAILS if attempt == 1 else PASSES)

    assert run_again(browser, run(f"tfjob-harness run job.yaml {flags}")).causes == {"job": cause}


def test_a_failed_step_has_a_command_too(browser, tests_end, monkeypatch):
    specs.write("job.yaml", specs.job())
    monkeypatch.setattr(*steps.locate("wait-ready"), lambda build, _: FAILS if build.settings.nodes else PASSES)

    assert run_again(browser, run("tfjob-harness run job.yaml --nodes 2")).causes["wait-ready"] == BROKEN.cause


@pytest.mark.parametrize(("results", "file"), [("results", 'var.n = 2\ntag = "a"'), (f"gs://{BUCKET}", 'select = "t"')])
def test_a_spec_that_a_tool_wrote_runs_whatever_the_file_selects(tests_end, gcs, results, file):
    specs.write("job.yaml", {"kind": "Test", "name": "t", "tags": ["a"], "variables": {"n": 1}, "job": specs.job()})
    Path("harness.toml").write_text(file)
    written = Path(specs.write("found.yaml", specs.job("found"))).absolute()
    searched = open_build(tool="explore", operator_fault="ttl-ignored", results=results).plan
    tests_end(lambda _, build, __: FAILS if build.settings.operator_fault else PASSES)

    command = format_spec_command(searched, "found", written, written.read_text(), None)
    if results != "results":
        written.unlink()

    assert run(command).causes == {"found": BROKEN.cause}


def test_the_command_that_rerun_failed_asks_for_finds_that_build(tests_end):
    specs.write("job.yaml", specs.job())
    tests_end(lambda *_: FAILS)
    place = "--job-name ours --results elsewhere"
    run(f"tfjob-harness run job.yaml --timeout 5 {place}")

    refusal = CliRunner().invoke(app, ["run", "--rerun-failed", "last", *place.split()]).exception

    assert run(refusal.failure.remedy.partition("as in: ")[2]).causes == {"job": BROKEN.cause}
