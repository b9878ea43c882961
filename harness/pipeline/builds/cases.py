"""A build's cases are its specs, each run as a test, unless a tool brings cases of its own."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from pydantic import BaseModel

from harness.config import tools
from harness.config.settings import Settings
from harness.host.deadline import Deadline
from harness.model.failures import error
from harness.model.outcomes import Case, CaseType, Outcome
from harness.operators import addons
from harness.specs import loading
from harness.specs.fitting.fit import fit
from harness.specs.fitting.target import FitTarget
from harness.specs.schema.spec import Spec

if TYPE_CHECKING:
    from harness.pipeline.builds.build import Build

DEFAULT_TEST_SECONDS = 300


class PlannedTest(BaseModel, frozen=True):
    name: str
    # Only the spec's name and file are stored, because the spec itself may hold secrets.
    spec: str
    source: Path
    timeout: float
    # These files hold objects that the test is given.
    beside: tuple[Path, ...] = ()

    @classmethod
    def of(cls, spec: Spec, name: str, timeout: float) -> Self:
        beside = tuple(path.absolute() for path in spec.beside)
        return cls(name=name, spec=spec.name, source=spec.source.absolute(), timeout=timeout, beside=beside)

    @property
    def case(self) -> Case:
        return Case(CaseType.TEST, self.name)


class PlannedCases(NamedTuple):
    parallel: tuple[PlannedTest, ...] = ()
    # These run afterwards, one at a time.
    exclusive: tuple[PlannedTest, ...] = ()


class CaseNeeds(BaseModel, frozen=True):
    # The operator calls the API server through our proxy, even if no spec asks for that.
    api_proxy: bool = False
    # Without real pods, the specs need no images, nodes or capacity.
    real_pods: bool = True
    retries: bool = True
    # The set-up ends with the earlier release installed, and a case applies the one under test.
    upgrades: bool = False


class Tool(ABC):
    """The module harness.tools.NAME.cases has one of these as TOOL."""

    needs = CaseNeeds()

    def settle(self, settings: Settings) -> Settings:
        """Return the settings to store in the plan, with whatever must be decided only once."""
        return settings

    @abstractmethod
    def plan(self, settings: Settings, specs: list[Spec]) -> PlannedCases:
        """Plan the cases, given the selected specs."""

    def make_spec(self, name: str, written: Spec, settings: Settings) -> Spec:
        """Return a case's spec. Its nodes, images, permissions and capacity follow from that."""
        return written

    @abstractmethod
    def run(self, name: str, build: "Build", deadline: Deadline, attempt: int) -> Outcome:
        """Make one attempt at a case."""


def load_tool(name: str) -> Tool:
    tool: Tool = tools.import_part(name, "cases").TOOL
    return tool


def check_cases(tool: str, cases: PlannedCases) -> PlannedCases:
    """Refuse a tool's cases unless there are some, and each has a name that is its own and can name its files."""
    names = [test.name for test in cases.parallel + cases.exclusive]
    if not names:
        raise error("no-tests-ran", f"{tool} planned no case", remedy="Give it specs that it has cases for.")
    for name in names:
        if names.count(name) > 1:
            raise error("harness-error", f"{tool} planned two cases named {name}")
        if not re.fullmatch(r"\w[\w.~-]*", name):
            raise error("harness-error", f"{tool} planned a case named {name!r}, which cannot name a file")
    return cases


def make_target(settings: Settings) -> FitTarget | None:
    """Return what the settings say of the cluster that jobs are fitted to, if they are."""
    if not settings.fit:
        return None
    return FitTarget(
        is_ours=settings.provider_info.exclusive,
        addons=frozenset(name for name in addons.KNOWN if any(name in each for each in settings.addon)),
        gpu_resource=settings.site.gpu_resource,
        requires_gpu="gpu" in settings.required,
    )


def fit_spec(spec: Spec, settings: Settings) -> Spec:
    """Fit a spec as far as can be done with no cluster, so that its images and its needs are known."""
    target = make_target(settings)
    return fit(spec, target) if target else spec


def load_specs(tests: tuple[PlannedTest, ...], settings: Settings) -> dict[str, Spec]:
    written: dict[str, Spec] = {}
    for source, beside in {test.source: test.beside for test in tests}.items():
        written |= {
            spec.name: fit_spec(spec, settings) for spec in loading.load_file(source, settings.var, beside=beside)
        }
    for test in tests:
        if test.spec not in written:
            remedy = "Leave the specs as they are while a build runs."
            raise error("invalid-job-spec", f"{test.source} no longer has the test {test.spec}", remedy=remedy)
    if not settings.tool:
        return {test.name: written[test.spec] for test in tests}
    tool = load_tool(settings.tool)
    return {test.name: tool.make_spec(test.name, written[test.spec], settings) for test in tests}


def choose_timeout(spec: Spec, settings: Settings) -> float:
    return settings.timeout or spec.declared.timeout or DEFAULT_TEST_SECONDS
