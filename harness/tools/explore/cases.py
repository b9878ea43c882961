"""A search is planned as one case, which runs alone."""

import random

from harness.config.settings import Settings
from harness.host.deadline import Deadline
from harness.model.failures import bad_input
from harness.model.outcomes import Outcome
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.cases import CaseNeeds, PlannedCases, PlannedTest, Tool
from harness.specs.schema.spec import Spec
from harness.tools.explore import search
from harness.tools.explore.options import Options

# A search that runs out of time still replays what it has found.
_CONFIRMING_SECONDS = 600


class _Explore(Tool):
    # A search replays what it finds by itself, and a second one that misses a rare bug does not disprove it.
    needs = CaseNeeds(api_proxy=True, real_pods=False, retries=False)

    def settle(self, settings: Settings) -> Settings:
        options = Options.model_validate({"seed": random.randrange(10_000)} | settings.tool_options)
        return settings.model_copy(update={"tool_options": options.model_dump()})

    def plan(self, settings: Settings, specs: list[Spec]) -> PlannedCases:
        timeout = Options.model_validate(settings.tool_options).minutes * 60 + _CONFIRMING_SECONDS
        # The first spec decides which kind of job is searched.
        if (kind := specs[0].job_kind).is_built_in:
            summary = f"a {kind.name}'s controller is part of Kubernetes, so a search cannot put it behind the proxy"
            raise bad_input(summary, remedy="Search a kind that has an operator, or test this one with `run`.")
        return PlannedCases(exclusive=(PlannedTest.of(specs[0], "explore", timeout),))

    def run(self, name: str, build: Build, deadline: Deadline, attempt: int) -> Outcome:
        return search.Exploration(name, build, deadline, attempt).run()


TOOL = _Explore()
