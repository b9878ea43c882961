import functools
import random
from collections import Counter
from dataclasses import replace

import pytest

from harness.model.record import Action, Write
from harness.specs import loading
from harness.tools.explore import drawing, scenarios
from harness.tools.explore.faults import FaultPicker
from harness.tools.explore.traits import list_traits
from tests.unit.runner.test_invariants import gone, history, job, pod, running
from tests.unit.tools.test_findings import START, make_scenario


@functools.cache
def find_model(suite):
    return min(filter(scenarios.is_usable, loading.load([suite])), key=lambda spec: len(repr(spec.job)))


@pytest.mark.parametrize("suite", ["races", "other-kinds", "trainjob", "mpijob"])
def test_drawn_scenarios_are_valid_specs_and_follow_from_their_seed(suite):
    model = find_model(suite)

    drawn = [drawing.draw(model, random.Random(seed), Counter()) for seed in range(15)]

    assert drawn[0] == drawing.draw(model, random.Random(0), Counter())
    assert len({scenario.render("x") for scenario in drawn}) > 12
    assert all(scenario.load().invariants == "strict" for scenario in drawn)


def test_drawing_prefers_the_orders_that_have_not_been_tried():
    model, remembered, forgotten = find_model("races"), Counter(), Counter()

    for seed in range(25):
        drawing.draw(model, random.Random(seed), remembered)
        drawing.draw(model, random.Random(seed), fresh := Counter())
        forgotten += fresh

    assert len(remembered) > len(forgotten)


def test_shrinking_keeps_the_fault_and_comes_to_an_end():
    scenario = drawing.draw(find_model("races"), random.Random(3), Counter()).with_fault(1, {"fail": "create pods"})

    for _ in range(50):
        scenario = next(scenario.list_simpler(), scenario)

    assert (scenario.steps, list(scenario.list_simpler())) == (({"api": {"fail": "create pods"}},), [])


@pytest.mark.parametrize(
    ("suite", "wanted"),
    [
        ("races", {"evict", "fail_init", "terminate", "lose", "patch", "remove role", "resubmit", "other service"}),
        ("trainjob", {"failurePolicy", "successPolicy", "activeDeadlineSeconds", "delete object"}),
    ],
)
def test_the_draw_reaches_all_of_a_pods_life_and_a_runtime(suite, wanted):
    model, chance, tried, missing = find_model(suite), random.Random(0), Counter(), set(wanted)

    for _ in range(300):
        if missing:
            missing -= list_traits(drawing.draw(model, chance, tried))

    assert not missing


def step(number):
    return Action(at=0, text="", verb="play", step=number)


def choose_all(scenario, record, picker=None):
    return [each.steps for each in (picker or FaultPicker()).choose(scenario, record, 100, random.Random(0))]


def test_a_hold_stays_in_place_until_the_deadline_has_passed():
    scenario = make_scenario(START)
    spec = scenario.job["spec"] | {"runPolicy": {"activeDeadlineSeconds": 3}}

    variants = choose_all(replace(scenario, job=scenario.job | {"spec": spec}), history(*running(), step(1)))

    assert (START, {"api": {"hold": "job"}}, {"pause": 4.5}, {"api": {"release": "job"}}) in variants


def test_a_second_fault_is_chosen_from_what_the_operator_did_about_the_first():
    first = {"api": {"fail": "create pods"}}
    failed, retried = (
        Write(at=0, verb="create", resource="pods", name="j-worker-0", code=code, fault=fault)
        for code, fault in ((500, "fail"), (201, ""))
    )

    variants = choose_all(make_scenario(first, START), history(job(), step(1), step(2), failed, retried, pod()))

    assert (first, {"api": {"lose_answer": "create pods", "nth": 2}}, START) in variants


def test_a_watch_expires_over_a_deletion_and_only_in_a_turn_alone():
    deleting, picker = {"delete": {"replica": "worker-0"}}, FaultPicker()
    made = Write(at=0, verb="create", resource="pods", name="j-worker-0", code=201)

    shared = choose_all(make_scenario(deleting), history(made, *running(), step(1), gone(pod())), picker)

    assert "expire" not in str(shared)
    assert picker.take_disturbing("expire").steps == ({"api": {"hold": "pods"}}, deleting, {"api": {"expire": "pods"}})
