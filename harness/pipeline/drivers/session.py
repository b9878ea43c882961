"""This driver keeps a build open, so that the pytest fixtures can run jobs on its cluster one by one."""

import contextlib
import difflib
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import yaml

from harness.clusters.embedded import claims
from harness.config import settings
from harness.config.settings import Settings
from harness.containers.image_map import find_image_names
from harness.history.baselines import GivenBaseline
from harness.host.deadline import Deadline
from harness.host.processes import Process
from harness.model import outcomes
from harness.model.failures import Failure, HarnessError, bad_input, explain
from harness.model.objects import Json
from harness.operators import sources
from harness.pipeline.builds import heartbeat, undo
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.cases import choose_timeout, fit_spec
from harness.pipeline.builds.create import create_build
from harness.pipeline.builds.plan import Plan
from harness.pipeline.drivers import against, old_folder, old_settings
from harness.pipeline.engine import executor, finalize
from harness.pipeline.steps import run_tests
from harness.pipeline.steps.images import load_images
from harness.pipeline.steps.operator import deploy_operator, wait_ready
from harness.runner.run import RunResult
from harness.runner.setup.supplies import given
from harness.specs import loading
from harness.specs.schema.spec import Spec

# The cluster's expiry is worked out from the time limits, and a session may last a working day.
_LEASE_SECONDS = 8 * 3600


@dataclass(frozen=True)
class JobRun:
    """This records what a job did. Objects are plain JSON, as last seen."""

    # This says why it did not do as its spec expects, starting with the cause's id.
    failure: str | None
    skip_reason: str | None
    job: Json | None
    pods: tuple[Json, ...]
    events: tuple[Json, ...]
    # These are all the states of the job, its pods and its services, in order.
    changes: tuple[Json, ...]
    # The keys are replicas, such as worker-0.
    logs: dict[str, str]
    artifacts: Path
    # These went wrong without failing it.
    warnings: tuple[str, ...] = ()
    # These are its timings and the metrics of its spec.
    metrics: dict[str, float] = field(default_factory=dict)


_Source = str | Path | Mapping[str, Any]


class Session:
    def __init__(self, build: Build, old: "_OldSession | None" = None) -> None:
        self._build = build
        self._old = old
        self._made: list[str] = []
        self._numbers = itertools.count(1)
        # The images of these specs have been loaded.
        self._loaded: list[Spec] = []

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """Call the cluster's API. The body of a PATCH is a JSON merge patch."""
        scope = undo.open_guard(self._build, "tfjob_cluster", self._build.settings.site, Deadline(120)).scope
        scope.paths, kube = self._made, scope.kube
        return kube.patch(path, body or {}) if method == "PATCH" else kube.request(method, path, body)

    def run(self, source: _Source, folder: Path, variables: Mapping[str, object]) -> JobRun:
        build = self._build
        spec = _load_spec(source, folder, variables)
        _refuse_misspelt_names([*build.settings.claim, *build.settings.scratch], spec)
        if self._old and any(metric.needs_history for metric in spec.declared.metrics):
            baseline = self._old.measure(spec.name, source, folder, variables)
            build.plan = build.plan.model_copy(update={"given_baseline": baseline})
        name = f"{spec.name}-{next(self._numbers)}"
        outcome, record, *_ = self.run_spec(spec, name)
        replicas = {log.replica for log in record.logs}
        return JobRun(
            failure=outcome.failure.describe() if outcome.failure else None,
            skip_reason=outcome.skip_reason,
            job=record.job,
            pods=record.pods,
            events=record.events,
            changes=tuple(change.object for change in record.changes),
            logs={name: "".join(log.text for log in record.logs if log.replica == name) for name in replicas},
            artifacts=build.folder.artifacts / "tests" / name,
            warnings=(*outcome.warnings, *filter(None, [outcome.not_compared])),
            metrics=outcome.metrics,
        )

    def run_spec(self, spec: Spec, name: str) -> RunResult:
        given.protect_variables(self._build.settings.env, [spec])
        spec = fit_spec(spec, self._build.settings)
        self._load_images_of(spec)
        return run_tests.run_spec(spec, name, self._build, Deadline(choose_timeout(spec, self._build.settings)))

    def _load_images_of(self, spec: Spec) -> None:
        build = self._build
        before = build.state.loaded_images()
        known = {image for each in self._loaded for image in each.job_kind.list_injected_images(each.job)}
        injects_more = not known.issuperset(spec.job_kind.list_injected_images(spec.job))
        if not injects_more and find_image_names(spec.manifests) <= before.replacements.keys():
            return
        load_images(build, Deadline(build.plan.seconds_for(outcomes.LOAD_IMAGES)), [*self._loaded, spec])
        self._loaded.append(spec)
        if build.state.loaded_images().operator_flags != before.operator_flags:
            # The operator was installed before anyone knew which images it would add to this job's pods.
            deploy_operator(build, Deadline(build.plan.seconds_for(outcomes.DEPLOY_OPERATOR)))
            wait_ready(build, Deadline(build.plan.seconds_for(outcomes.WAIT_READY)))


def _refuse_misspelt_names(names: list[str], spec: Spec) -> None:
    # A name that this job lacks may be a later job's, unless it is very like one that this job was not given.
    used = given.list_claim_names([spec])
    for name in sorted(set(names) - used):
        if like := difflib.get_close_matches(name, used - set(names), cutoff=0.8):
            remedy = f"Correct the name. If it is another job's, supply {like[0]} too."
            raise bad_input(f"the settings supply the claim {name}, and {spec.name} uses {like[0]}", remedy=remedy)


def _load_spec(source: _Source, folder: Path, variables: Mapping[str, object]) -> Spec:
    if isinstance(source, Mapping):
        specs = loading.load_file(folder / "<dict>", variables, yaml.safe_dump(dict(source), sort_keys=False))
    else:
        specs = loading.load([str(folder / source)], variables)
    if len(specs) != 1:
        raise bad_input(f"one test can run at a time, and this has {len(specs)}", remedy="Give a file with one.")
    return specs[0]


class _OldSession:
    """This runs tests as they were at the commit of `against`. Its cluster starts when the first of them needs it."""

    def __init__(self, today: Settings, load_settings: Callable[[], Settings], stack: contextlib.ExitStack) -> None:
        assert today.against
        if not today.provider_info.exclusive and today.operator_source != sources.NONE:
            summary = "with `against`, the fixtures would install two operators in one existing cluster"
            raise bad_input(summary, remedy="Use the operator that is installed, or `tfjob-harness run --against`.")
        deadline = Deadline(_LEASE_SECONDS)
        self._folder = stack.enter_context(old_folder.check_out(today.against, deadline))
        self._load_settings = partial(old_settings.load, self._folder, today, load_settings)
        self._stack = stack
        self._numbers = itertools.count(1)

    @cached_property
    def _session(self) -> Session:
        return self._stack.enter_context(
            _open(self._load_settings(), revise=partial(against.make_old_plan, self._folder))
        )

    def measure(self, test: str, source: _Source, folder: Path, variables: Mapping[str, object]) -> GivenBaseline:
        old = self._folder
        if not isinstance(source, Mapping) and not (source := old.locate(folder / source)).exists():
            return against.summarise(old.name, {})
        try:
            declared = _load_spec(source, old.locate(folder), {}).declared.variables
            spec = _load_spec(source, old.locate(folder), {key: variables[key] for key in variables.keys() & declared})
            outcome = self._session.run_spec(spec, f"{spec.name}-{next(self._numbers)}").outcome
        except HarnessError as problem:
            outcome = outcomes.Outcome(failure=problem.failure)
        return against.summarise(old.name, {test: [outcome]})


@contextlib.contextmanager
def open_session(overrides: Mapping[str, Any], results: Path) -> Iterator[Session]:
    """Yield a session on a ready cluster. Its build goes to a folder that no dashboard reads."""
    fixed = {"results": str(results), "lease_seconds": _LEASE_SECONDS, "tag": [], "exclude_tag": []}
    load_settings = partial(settings.load, {**overrides, **fixed}, origin="the fixture tfjob_settings")
    chosen = load_settings()
    with contextlib.ExitStack() as stack:
        old = _OldSession(chosen, load_settings, stack) if chosen.against else None
        yield stack.enter_context(_open(chosen, old))


@contextlib.contextmanager
def _open(
    chosen: Settings, old: _OldSession | None = None, revise: Callable[[Plan], Plan] = lambda plan: plan
) -> Iterator[Session]:
    # The step `wait-ready` cannot tell that the controller works, so a first job is run.
    suite = sources.choose_suite(chosen.operator_source)
    first_test = {"specs": (suite.name,), "select": (suite.first_test,), "var": {}, "repeat": 1, "tool": None}
    # A plan refuses a claim that none of its tests uses, and a session's tests are not known yet.
    mounts = claims.list_mounts(chosen.claim)
    folders = (f"{source}:{at}:{'rw' if is_written else 'ro'}" for source, at, is_written in mounts)
    planned = chosen.model_copy(update=first_test | {"claim": {}, "scratch": (), "mount": (*chosen.mount, *folders)})

    def restore_claims(plan: Plan) -> Plan:
        restored = plan.settings.model_copy(update={key: getattr(chosen, key) for key in ("claim", "scratch", "mount")})
        return revise(plan.model_copy(update={"settings": restored}))

    build = create_build(planned, {"driver": "pytest"}, Process.current(), revise=restore_claims)
    with heartbeat.keep_alive(build):
        try:
            executor.set_up_and_test(build)
            if not (failure := _find_first_failure(build)):
                yield Session(build, old)
        except BaseException as exception:
            finalize.abort(build, explain(exception))
            raise
        executor.wrap_up(build)
    if failure := failure or _find_first_failure(build):
        raise HarnessError(failure)


def _find_first_failure(build: Build) -> Failure | None:
    recorded = filter(None, map(build.outcome, build.plan.cases))
    return next((outcome.failure for outcome in recorded if outcome.failure), None)
