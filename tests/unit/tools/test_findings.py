"""A finding must fail under `run` every time, so luck in the search must not shape it."""

import functools
import itertools
import random
from collections import Counter
from types import SimpleNamespace
from typing import get_args

import pytest
import yaml

from harness.host.deadline import Deadline
from harness.model.kinds.description import Invariant
from harness.model.kinds.registry import get_kind
from harness.model.outcomes import Outcome
from harness.model.record import Action, Record
from harness.runner.checks.invariants import Violation, find_strict_violations
from harness.runner.run import RunResult
from harness.specs import loading
from harness.tools.explore import drawing, scenarios
from harness.tools.explore.findings import Investigator
from harness.tools.explore.known_bugs import KnownBug, Signature, read_bundled
from harness.tools.explore.scenario_runner import ScenarioRun, ScenarioRunner
from harness.tools.explore.trimming import drop_late_steps
from harness.tools.explore.turns import Turns
from tests.unit.runner.test_invariants import history, job, pod, running, service

START, EXIT, SCALE = {"play": {"start": "all"}}, {"play": {"exit": "worker-0", "code": 1}}, {"scale": {"Worker": 1}}
HOLD = {"api": {"hold": "job"}}


@functools.cache
def load_job():
    return next(spec.job for spec in loading.load(["races"]) if spec.name.startswith("an-end-is-stored"))


def make_scenario(*steps):
    return scenarios.Scenario(load_job(), (), steps)


SYMPTOM = "a-rule", "way"


def make_trial(scenario, *symptoms):
    record = Record(actions=[Action(at=0, text="", step=number) for number in range(len(scenario.steps) + 1)])
    return ScenarioRun(scenario, record, {each: Violation(*each, "it broke") for each in symptoms})


class Search:
    """This investigates on an operator that is a function from a scenario's steps to the symptoms that it shows."""

    def __init__(self, operator, known=()):
        self.saved, self._operator = {}, operator
        build = SimpleNamespace(folder=SimpleNamespace(save_artifact=self.saved.__setitem__))
        # With no time to gather, a turn alone comes at once.
        self.findings = Investigator(build, self, Turns(4, Deadline(0)), known, Deadline(600), "tests/explore")

    def run(self, scenario, is_strict=False):
        return make_trial(scenario, *self._operator(list(scenario.steps), is_strict))

    def meet(self, *steps):
        self.findings.investigate(self.run(make_scenario(*steps)))
        return [yaml.safe_load(text)["steps"] for path, text in self.saved.items() if path.startswith("findings/")]


def investigate(scenario, bad_luck):
    def racy(steps, is_alone):
        """Misbehave after an exit: always in a busy search or under a hold, and alone if it has bad luck."""
        is_broken = EXIT in steps and (HOLD in steps[: steps.index(EXIT)] or not is_alone or next(bad_luck))
        return [SYMPTOM] if is_broken else []

    return Search(racy).meet(*scenario.steps)


def make_known(*steps, signatures=()):
    return KnownBug(make_scenario(*steps).load(), "It is reported", list(signatures))


def has_two_bugs(steps, _):
    return [SYMPTOM] if EXIT in steps or SCALE in steps else []


def test_two_bugs_with_one_symptom_are_two_findings_and_a_repeat_is_none():
    search = Search(has_two_bugs)
    search.meet(START, EXIT)
    search.meet(EXIT, START)

    assert search.meet(START, SCALE) == [[EXIT], [SCALE]]
    assert len([path for path in search.saved if "/breaches/" in path and path.endswith("record.json")]) == 3


def test_a_kept_finding_excuses_its_own_bug_and_no_other_with_its_symptom():
    kept = make_known(EXIT)
    search = Search(has_two_bugs, [kept])

    assert (search.meet(START, EXIT), list(search.findings.set_aside)) == ([], [kept])
    assert search.meet(START, SCALE) == [[SCALE]]


def test_a_known_bug_does_not_hide_another_in_the_same_run():
    def operator(steps, _):
        return [symptom for step, symptom in ((EXIT, SYMPTOM), (SCALE, ("another-rule", "way"))) if step in steps]

    assert Search(operator, [make_known(EXIT)]).meet(EXIT, SCALE) == [[SCALE]]


@pytest.mark.parametrize(("rule", "findings"), [("a-rule", []), ("nothing-is-created-twice", [[EXIT]])])
def test_what_always_follows_a_known_bug_is_its_effect_unless_that_bug_changes_nothing(rule, findings):
    def operator(steps, _):
        return [(rule, "way"), ("another-rule", "way")] if EXIT in steps else []

    known = make_known(EXIT, signatures=[Signature([f"{rule}:way"])])

    assert Search(operator, [known]).meet(START, EXIT) == findings


def test_a_known_bug_whose_test_now_passes_excuses_nothing():
    fixed = make_known(START, signatures=[Signature(["a-rule:*"], ["fail"])])

    assert Search(has_two_bugs, [fixed]).meet(EXIT) == [[EXIT]]


def test_a_breach_that_never_comes_again_keeps_its_spec_and_record():
    luck = iter([[SYMPTOM]])
    search = Search(lambda *_: next(luck, []))

    assert search.meet(START, EXIT) == []
    (doubt,) = search.findings.doubts
    assert {doubt.path, doubt.path.replace("unconfirmed.yaml", "record.json")} <= search.saved.keys()


@pytest.mark.parametrize(
    ("version", "name"),
    [("kubeflow.org/v1", "TFJob"), ("kubeflow.org/v2beta1", "MPIJob"), ("trainer.kubeflow.org/v1alpha1", "TrainJob")],
)
def test_each_bundled_signature_is_of_a_known_failure_and_names_an_invariant(version, name):
    ((suite, tests),) = read_bundled(get_kind({"apiVersion": version, "kind": name})).items()

    assert tests.keys() <= {spec.name for spec in loading.load([suite]) if spec.declared.known_failures}
    broken = {each.partition(":")[0] for found in tests.values() for one in found for each in one.breaks}
    assert broken <= set(get_args(Invariant))


def test_a_finding_keeps_the_fault_that_makes_it_certain_however_lucky_the_search_is():
    assert investigate(make_scenario(START, HOLD, EXIT), itertools.repeat(True)) == [[HOLD, EXIT]]


def test_a_race_that_comes_only_on_a_busy_operator_is_made_certain_with_a_hold():
    assert investigate(make_scenario(EXIT), itertools.repeat(False)) == [[HOLD, EXIT]]


def test_a_bug_that_always_comes_is_given_no_fault():
    assert investigate(make_scenario(START, EXIT), itertools.repeat(True)) == [[EXIT]]


def test_a_finding_runs_alone_because_other_tests_would_make_the_operator_lag():
    model = next(filter(scenarios.is_usable, loading.load(["races"])))

    assert drawing.draw(model, random.Random(0), Counter()).load().runs_alone


def test_steps_that_come_after_the_violation_are_dropped():
    def step(number):
        return Action(at=0, text="", verb="play", step=number)

    violation = [pod(code=1), job("Failed"), service("worker-1")]
    record = history(*running(), step(1), step(2), *violation, step(2), step(3), step(4), job("Failed"))

    shorter = drop_late_steps(make_scenario(START, EXIT, HOLD, SCALE), record, next(find_strict_violations(record)))

    assert shorter.steps == (START, EXIT)


def test_a_last_pause_during_which_the_violation_came_is_kept():
    exiting, touching = Action(at=0, text="", verb="play", step=1), Action(at=0, text="", verb="poke", step=2)
    record = history(*running(), exiting, pod(code=1), job("Failed"), service("worker-1"), touching)
    scenario = make_scenario(EXIT, {"pause": 2})

    assert drop_late_steps(scenario, record, next(find_strict_violations(record))) == scenario


def test_only_distinct_scenarios_are_counted_and_not_the_runs_that_shrink_or_replay_one(monkeypatch):
    # Only the first step ever has something to act on.
    result = RunResult(Outcome(), Record(actions=[Action(at=0, text="", step=1)]))
    monkeypatch.setattr("harness.tools.explore.scenario_runner.run_spec", lambda *_, **__: result)
    runner = ScenarioRunner(None, Deadline(60), "explore")

    for steps in ([START], [START], [START, EXIT], [EXIT]):
        runner.run(make_scenario(*steps), is_new=True)
    runner.run(make_scenario(SCALE))

    assert (runner.judged, runner.runs) == (2, 5)
