"""A plan says what a build will do. It is stored before anything is done, so whoever finds it can close the build."""

import contextlib
import json
import math
import os
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from harness.clusters import providers, reused
from harness.clusters.handle import ClusterHandle, EmbeddedOptions, KindOptions, ProviderName, make_cluster_name
from harness.clusters.provider_table import LOCAL_PROVIDERS, PROVIDERS
from harness.config import former_keys, tools
from harness.config.fields import split_baseline
from harness.config.layers import compare_with_file
from harness.config.settings import Settings
from harness.config.step_table import SET_UP, STEPS, WRAP_UP
from harness.formats import prow
from harness.formats.prow import SELECTION_KEY
from harness.history.baselines import GivenBaseline
from harness.host.deadline import Deadline
from harness.model.failures import Failure, bad_input, explain
from harness.model.kinds import registry
from harness.model.objects import Json
from harness.model.outcomes import REPEAT_SIGN, Case, CaseType
from harness.model.stored import Stored
from harness.operators import sources
from harness.pipeline.builds.cases import (
    CaseNeeds,
    PlannedCases,
    PlannedTest,
    check_cases,
    choose_timeout,
    fit_spec,
    load_tool,
)
from harness.pipeline.builds.gpu_choice import choose_gpus
from harness.pipeline.builds.lease import Lease
from harness.pipeline.builds.operator_choice import choose_release
from harness.pipeline.builds.supplies import check_supplies, list_mounts
from harness.specs import loading
from harness.specs.reading.documents import make_spec_error
from harness.specs.schema.spec import Spec

# Airflow maps a task over 1,024 values at most.
_MOST_REPEATED_TESTS = 1000
# Tests cannot kill the first node, and a replica that loses its own needs another.
_LEAST_NODES = {"multi-node": 2, "node-faults": 3}


def _accept_settings(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    # Pydantic would check the settings against each other again, by rules that may be newer than a stored plan.
    return value if isinstance(value, Settings) else validate(value)


class Plan(Stored, frozen=True):
    version: int = 1
    build_id: str
    started_at: float
    settings: Annotated[Settings, WrapValidator(_accept_settings)]
    cluster: ClusterHandle
    # The steps are listed, so that a later release with other steps judges this build by its own.
    steps_before: tuple[str, ...]
    parallel: tuple[PlannedTest, ...]
    # These run afterwards, one at a time.
    exclusive: tuple[PlannedTest, ...] = ()
    steps_after: tuple[str, ...] = ("collect", "teardown", "finish")
    # These go into the build's metadata, and name its driver.
    facts: dict[str, str]
    # The run was started here, and a build command runs here.
    working_folder: Path
    # For each setting at the top level of that folder's harness.toml, this says whether the build took it as it is.
    as_in_file: dict[str, bool] = {}  # noqa: RUF012 (pydantic copies defaults)
    notices: tuple[str, ...] = ()
    # These describe the kinds of job that the user brought.
    kinds: tuple[Json, ...] = ()
    # The run named no operator, so any in `settings` followed from its jobs.
    is_operator_implied: bool = False
    under_prow: bool = False
    needs: CaseNeeds = CaseNeeds()
    # Without this, the build does not go to Prow's folder, and its failures are not dated or traced to commits.
    is_on_dashboard: bool = True
    # The operator's build command runs once for each commit and job name.
    caches_operator_build: bool = False
    # Metrics are compared with the builds in these results and this folder, if not with those of the build's own job.
    compared_with: tuple[str, str] | None = None
    # With this, metrics are compared with no earlier build.
    given_baseline: GivenBaseline | None = None
    # If the plan cannot be run, this says why, and the first step reports it.
    problem: Failure | None = None

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> Self:
        # A damaged file is reported below.
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            data = json.dumps(_upgrade(json.loads(data))).encode()
        return super().from_bytes(data, source)

    @property
    def tests(self) -> tuple[PlannedTest, ...]:
        return self.parallel + self.exclusive

    @property
    def cases(self) -> list[Case]:
        before, after = (
            [Case(CaseType.STEP, name) for name in names] for names in (self.steps_before, self.steps_after)
        )
        return [*before, *(test.case for test in self.tests), *after]

    @property
    def history(self) -> tuple[str, str]:
        """Return the results, and the folder in them, of the builds that metrics are compared with."""
        results, job, _ = self.baseline
        return self.compared_with or (results, f"logs/{prow.get_usual_job(job)}")

    @property
    def baseline(self) -> tuple[str, str, str]:
        """Return the results, the job and the id of the build in whose place this one looks for earlier ones."""
        if not self.settings.baseline:
            return self.settings.results, self.settings.job_name, self.build_id
        results, job, build_id = split_baseline(self.settings.baseline)
        return results, job, build_id or self.build_id

    @property
    def first_lease(self) -> Lease:
        """Return the lease that holds until one is stored."""
        return Lease(expires_at=self.started_at + self.settings.lease_seconds)

    @property
    def longest_run(self) -> float:
        return _compute_longest_run(self.settings, self.tests)

    def test(self, name: str) -> PlannedTest:
        return next(test for test in self.tests if test.name == name)

    def seconds_for(self, case: Case) -> float:
        return self.test(case.name).timeout if case.kind is CaseType.TEST else self.settings.step_seconds[case.name]


def _upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """Translate the plan of a release that had no `needs`. Its only tool played its pods."""
    if "needs" in stored:
        return stored
    stored["settings"] = former_keys.upgrade(stored["settings"])
    if stored["settings"].get("tool"):
        stored["needs"] = {"api_proxy": True, "real_pods": False, "retries": False}
    if stored.get("is_trial"):
        stored |= {"is_on_dashboard": False, "caches_operator_build": True}
    return stored


def make_plan(settings: Settings, facts: dict[str, str]) -> Plan:
    """Make the plan. Specs that do not load make a plan too, so that the failure is published."""
    specs: list[Spec] = []
    notices: list[str] = []
    cases = PlannedCases()
    needs = CaseNeeds()
    problem = None
    is_operator_implied = not settings.operator
    try:
        settings = settings.model_copy(update={"tool": settings.tool or tools.find_for_suites(settings.specs)})
        specs = _choose_specs(settings, notices)
        if facts.get("driver") != "pytest" and (release := choose_release(settings, specs)):
            settings = settings.model_copy(update={"operator": release.source})
            notices.append(release.notice)
        if settings.tool:
            name = settings.tool
            tool = load_tool(name)
            needs = tool.needs
            settings = tool.settle(settings)
            cases = check_cases(name, tool.plan(settings, specs))
            written = {spec.name: spec for spec in specs}
            specs = [tool.make_spec(test.name, written[test.spec], settings) for test in chain(*cases)]
        else:
            cases = PlannedCases(
                parallel=_plan_tests([spec for spec in specs if not spec.runs_alone], settings),
                exclusive=_plan_tests([spec for spec in specs if spec.runs_alone], settings),
            )
    except Exception as exception:
        problem = explain(exception)

    # A pytest session may be given other jobs later.
    if specs and all(not spec.needs_operator for spec in specs) and facts.get("driver") != "pytest":
        settings = settings.model_copy(update={"operator": settings.operator or sources.NONE})
    provider, why = _choose_provider(settings)
    settings = settings.settle_defaults(PROVIDERS[provider])
    is_kept = settings.keep or settings.reuse
    lifetime = settings.keep_hours * 3600 if is_kept else _compute_longest_run(settings, tuple(chain(*cases)))
    is_open_ended = is_kept or facts.get("driver") == "pytest"
    cluster = make_cluster_handle(
        settings, provider, lifetime, specs if needs.real_pods else (), is_open_ended=is_open_ended
    )
    if settings.egress and settings.offline:
        notices.append("--egress is off, because of --offline")
    if why:
        notices.append(why)
    if not cluster.capabilities.exclusive:
        cluster = providers.get_provider(cluster).pin_handle()
    if settings.reuse:
        cluster, notice = reused.choose_kept_cluster(cluster)
        notices.append(notice)
    tags = *(f"tag {tag}" for tag in settings.tag), *(f"not tag {tag}" for tag in settings.exclude_tag)
    if chosen := ", ".join([*settings.select, *tags]):
        facts = facts | {SELECTION_KEY: f"what failed in {settings.rerun_failed}" if settings.rerun_failed else chosen}
    return Plan(
        build_id="",
        started_at=time.time(),
        settings=settings,
        cluster=cluster,
        steps_before=tuple(step.name for step in SET_UP if STEPS[step.name].is_needed(settings)),
        steps_after=tuple(step.name for step in WRAP_UP if STEPS[step.name].is_needed(settings)),
        parallel=cases.parallel,
        exclusive=cases.exclusive,
        needs=needs,
        facts=facts,
        working_folder=Path.cwd(),
        as_in_file=compare_with_file(settings),
        notices=tuple(notices),
        is_operator_implied=is_operator_implied,
        kinds=registry.list_brought(),
        problem=problem,
    )


def make_cluster_handle(
    settings: Settings,
    provider: ProviderName,
    lifetime: float,
    specs: Sequence[Spec] = (),
    *,
    is_open_ended: bool = False,
) -> ClusterHandle:
    """Describe a cluster for these specs. An open-ended one may be given other tests too."""
    # Beside workers, kind's control plane takes no pods.
    workers = settings.nodes if settings.nodes and settings.nodes > 1 else 0
    return ClusterHandle(
        provider=provider,
        name=make_cluster_name(),
        expires_at=math.ceil(time.time() + lifetime),
        kubeconfig=settings.kubeconfig,
        context=settings.context,
        version=settings.kubernetes_version,
        embedded=_choose_embedded_options(settings, specs, is_open_ended=is_open_ended),
        kind=KindOptions(node_image=settings.kind_node_image, workers=workers, offline=settings.offline),
        gke=settings.gke,
    )


def _choose_embedded_options(settings: Settings, specs: Sequence[Spec], *, is_open_ended: bool) -> EmbeddedOptions:
    """Leave out what no test will use, so that it is neither fetched nor started."""
    needs = {capability for spec in specs if not spec.unset for capability in spec.requires}
    least_nodes = max((_LEAST_NODES.get(capability, 1) for capability in needs), default=1)
    releases = {settings.operator_source, settings.upgrade_from or sources.REFERENCE}
    may_use_services = is_open_ended or releases != {sources.REFERENCE} or bool(settings.addon)
    gpus = choose_gpus(settings, specs, is_open_ended=is_open_ended)
    return EmbeddedOptions(
        nodes=settings.nodes or least_nodes,
        gpus=gpus,
        visible_gpus=os.environ.get("CUDA_VISIBLE_DEVICES") if gpus.startswith(("auto", "share")) else None,
        services=may_use_services or bool(needs & {"services", "partitions"}),
        egress=settings.egress and not settings.offline,
        node_faults="node-faults" in needs,
        mounts=list_mounts(settings),
    )


def _choose_provider(settings: Settings) -> tuple[str, str | None]:
    """Return the provider's name, and a notice if the choice needs one."""
    if settings.cluster != "auto":
        return settings.cluster, None
    if (possible := settings.possible_providers) != LOCAL_PROVIDERS:
        why = settings.explain_missing_version() or "its options are set"
        if possible[0] == LOCAL_PROVIDERS[0]:
            return possible[0], None
        return possible[0], f"using {possible[0]}, because {why}"
    return providers.choose_provider(Deadline(30))


def _compute_longest_run(settings: Settings, tests: tuple[PlannedTest, ...]) -> float:
    testing = sum(test.timeout for test in tests) * (1 + settings.retries)
    return sum(settings.step_seconds.values()) + testing + settings.lease_seconds


def _choose_specs(settings: Settings, notices: list[str]) -> list[Spec]:
    loading.load_kinds(settings.kind)
    specs = loading.load_selected(
        settings.specs, settings.var, settings.select, settings.tag, notices, settings.exclude_tag
    )
    check_supplies(settings, specs, notices)
    # If any test can run, the others fail by themselves. If none can, no cluster is needed to say so.
    if all(mistakes := [spec.list_template_problems(settings.images) for spec in specs]):
        raise make_spec_error(*(problem for each in mistakes for problem in each))
    if settings.repeat > 1 and len(specs) * settings.repeat > _MOST_REPEATED_TESTS:
        summary = f"--repeat {settings.repeat} of {len(specs)} tests is more than {_MOST_REPEATED_TESTS} runs"
        raise bad_input(summary, remedy="Repeat less, or choose tests with --select.")
    return [fit_spec(spec, settings) for spec in specs]


def _plan_tests(specs: list[Spec], settings: Settings) -> tuple[PlannedTest, ...]:
    """Order repetitions round by round, so that a build which is stopped early has tried each test."""
    suffixes = [f"{REPEAT_SIGN}{number + 1}" for number in range(settings.repeat)] if settings.repeat > 1 else [""]
    return tuple(
        PlannedTest.of(spec, spec.name + suffix, choose_timeout(spec, settings))
        for suffix in suffixes
        for spec in specs
    )
