"""This table declares the steps. The plan, the timeouts, the executor and the DAG all follow from it."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from harness.model.outcomes import Case, CaseType

# The tests run in this stage. Earlier stages are the set-up, and later ones the wrap-up.
TEST_STAGE = 100


class Step(NamedTuple):
    name: str
    # Stages run in order. The set-up runs the steps of one stage in parallel, and stops at a stage that fails.
    # The wrap-up runs its steps one at a time, whatever has failed.
    stage: int
    # This is the default in seconds for the step's key in `step_timeouts`, or the name of a setting of its own.
    timeout: int | str
    # This is "module:function" in harness.pipeline.steps. It takes a build and a deadline, and returns an Outcome.
    function: str
    # Given the settings, this says whether a build plans the step.
    is_needed: Callable[[Any], bool] = lambda _: True

    @property
    def case(self) -> Case:
        return Case(CaseType.STEP, self.name)

    @property
    def import_path(self) -> str:
        """The function is imported only when it runs, so that parsing the DAG loads no client."""
        return f"harness.pipeline.steps.{self.function}"


_ROWS = [
    Step("plan", 0, 600, "plan_check:check_plan"),
    Step("provision", 10, 2400, "provision:provision"),
    Step("build-operator", 10, 1800, "operator:build_operator", lambda settings: settings.builds_operator),
    Step("load-images", 20, 1800, "images:load_images"),
    Step("deploy-operator", 30, 300, "operator:deploy_operator"),
    # The last stage of the set-up must have only one step, because Airflow maps the exclusive tests over its result.
    Step("wait-ready", 40, "ready_timeout", "operator:wait_ready"),
    Step("collect", 110, 120, "results:collect"),
    Step("teardown", 120, 3600, "teardown:tear_down"),
    Step("finish", 130, 300, "results:publish"),
]
STEPS = {step.name: step for step in sorted(_ROWS, key=lambda step: step.stage)}
SET_UP = tuple(step.case for step in STEPS.values() if step.stage < TEST_STAGE)
SET_UP_STAGES = tuple(tuple(cases) for _, cases in groupby(SET_UP, lambda case: STEPS[case.name].stage))
WRAP_UP = tuple(step.case for step in STEPS.values() if step.stage > TEST_STAGE)
