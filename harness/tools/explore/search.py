"""The test `explore` runs scenarios until its time is up. It knows invariants, and no particular bug."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from harness.formats import prow
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.host.threads import Background
from harness.model.failures import Failure, HarnessError, bad_input
from harness.model.kinds.base import JobKind
from harness.model.objects import Json
from harness.model.outcomes import Outcome
from harness.model.sections import Section, describe_replay
from harness.model.text import pluralise
from harness.pipeline.builds import rerun
from harness.pipeline.builds.build import Build
from harness.specs import loading
from harness.specs.schema.spec import Spec
from harness.tools.explore import bug_report, drawing, known_bugs, rate_limits, scenarios
from harness.tools.explore.faults import FaultPicker
from harness.tools.explore.findings import Finding, Investigator
from harness.tools.explore.judging import fails_the_search, judge_findings
from harness.tools.explore.options import Options
from harness.tools.explore.scenario_runner import ScenarioRun, ScenarioRunner
from harness.tools.explore.scenarios import Scenario
from harness.tools.explore.turns import Turns

# A scenario runs no container and mostly waits, so more fit than tests do, and more still if it waits for controllers.
_FOR_EACH_TEST = 1.5
_FOR_EACH_TEST_WITH_LAG = 2
_FAULTS_FOR_EACH_SCENARIO = (1, 2, 2)
_ODDS_OF_A_SECOND_FAULT = 0.2
# One scenario in so many has the steps of a spec, for as long as those last, and one has the job of a spec.
_SPECS_TURN = 8
# Each turn alone has these. Kubernetes' client waits longer after each 410, so there are few.
_DISTURBING = ("expire", "kill_after")
_PROGRESS_SECONDS = 30


def _load_specs(build: Build) -> list[Spec]:
    chosen = build.settings
    return loading.load_selected(chosen.specs, chosen.var, chosen.select, chosen.tag, None, chosen.exclude_tag)


def _choose_models(specs: list[Spec], kind: JobKind) -> list[Spec]:
    if not (usable := [spec for spec in specs if spec.job_kind is kind and scenarios.is_usable(spec)]):
        raise bad_input(f"none of these specs has a {kind.name} to start from", remedy="Give a valid job, or a suite.")
    return usable


def _list_roles(spec: Spec) -> tuple[str, ...]:
    return tuple(sorted(spec.job_kind.get_roles(spec.job)))


def _has_shared_object(manifests: Sequence[Json]) -> bool:
    # Two scenarios that run side by side cannot both make one.
    return any(obj["kind"].startswith("Cluster") for obj in manifests)


def _brings_only_its_pods(spec: Spec) -> bool:
    """Return whether any steps suit its job. A test that brings other objects than a runtime is about those."""
    kind = spec.job_kind
    wanted = [kind.find_runtime(spec.job, spec.companions)] if kind.get_runtime_name(spec.job) else []
    return (
        list(spec.companions) == wanted
        and not _has_shared_object(spec.companions)
        and bool(kind.name_replicas(spec.job))
    )


def _list_scenarios(models: list[Spec], seed: int) -> Iterator[tuple[Scenario, random.Random]]:
    """Yield clean scenarios without end, each with the chance that chooses its faults."""
    chance = random.Random(seed)
    plain = list(filter(_brings_only_its_pods, models))
    given = [each for each in map(scenarios.from_spec, models) if each.steps and not _has_shared_object(each.manifests)]
    chance.shuffle(given)
    shapes = Counter(map(_list_roles, models))
    plainest = min(
        plain or models, key=lambda spec: (-shapes[_list_roles(spec)], len(repr([spec.job, spec.companions])))
    )
    tried: Counter[Hashable] = Counter()
    for number in itertools.count():
        if given and number % _SPECS_TURN == 0:
            scenario = given.pop()
        elif plain and number % _SPECS_TURN == 1:
            scenario = drawing.draw(chance.choice(plain), chance, tried, keep_job=True)
        else:
            scenario = drawing.draw(plainest, chance, tried)
        yield scenario, random.Random(chance.random())


class Exploration:
    def __init__(self, name: str, build: Build, deadline: Deadline, attempt: int) -> None:
        self._build, self._settings = build, build.settings
        self._folder = prow.get_test_folder(name, attempt)
        self._options = Options.model_validate(build.settings.tool_options)
        self._seed = self._options.seed or 0
        specs, kind = _load_specs(build), build.specs[name].job_kind
        self._scenarios = _list_scenarios(_choose_models(specs, kind), self._seed)
        known = list(known_bugs.list_known(build, kind, specs))
        self._kept = {bug.test.name for bug in known}
        panics = tuple(each.panics for bug in known for each in bug.signatures if each.panics)
        if panics:
            build.state.store(build.state.installation().model_copy(update={"known_panics": panics}))
        self._has_higher_limit = rate_limits.can_be_raised(build)
        if self._has_higher_limit:
            rate_limits.raise_limit(build, f"{name}-{attempt}", deadline)
        self._budget = deadline.at_most(self._options.minutes * 60)
        self._at_a_time = int(
            build.settings.parallel * (_FOR_EACH_TEST_WITH_LAG if kind.controller_lag else _FOR_EACH_TEST)
        )
        self._turns = Turns(self._at_a_time, self._budget)
        self._runner = ScenarioRunner(build, deadline, f"{name}-{attempt}")
        self._findings = Investigator(build, self._runner, self._turns, known, self._budget, self._folder)
        self._picker = FaultPicker()
        self._lock = threading.Lock()
        self._threads: list[Background[None]] = []
        self._fatal: Failure | None = None

    def run(self) -> Outcome:
        log.info("     searching for %g minutes, with --seed %s", self._options.minutes, self._seed)
        started_at = reported_at = time.monotonic()
        for _ in range(self._at_a_time):
            self._start(self._work)
        self._start(self._work_alone)
        # A thread adds those that it starts before it ends, so this loop comes to them too.
        for thread in self._threads:
            while not thread.ends_within(1):
                if time.monotonic() - reported_at >= _PROGRESS_SECONDS:
                    reported_at = time.monotonic()
                    log.info("     %4.1f min: %s", (reported_at - started_at) / 60, self._describe_progress())
        for thread in self._threads:
            thread.result()
        return self._judge((time.monotonic() - started_at) / 60)

    def _describe_progress(self) -> str:
        counts = [pluralise(self._runner.judged, "scenario"), pluralise(len(self._findings.confirmed), "finding")]
        if known := len(self._findings.set_aside):
            counts.append(pluralise(known, "known bug"))
        return ", ".join(counts)

    def _start(self, work: Callable[[], None]) -> None:
        def end_the_search_on_error() -> None:
            try:
                work()
            except BaseException as exception:
                self._budget.restart(0)
                if not isinstance(exception, HarnessError):
                    raise
                self._fatal = self._fatal or exception.failure

        self._threads.append(Background(end_the_search_on_error))

    def _work(self) -> None:
        while self._budget.remaining:
            with self._lock:
                scenario, chance = next(self._scenarios)
            self._try_with_faults(scenario, chance, chance.choice(_FAULTS_FOR_EACH_SCENARIO))

    def _try_with_faults(self, scenario: Scenario, chance: random.Random, count: int) -> None:
        with self._turns.share(is_urgent=False):
            trial = self._try(scenario)
        if trial and not trial.violations and count:
            for variant in self._picker.choose(scenario, trial.record, count, chance):
                # A second fault is chosen from what the operator did about the first.
                has_second = not scenario.has_fault and chance.random() < _ODDS_OF_A_SECOND_FAULT
                self._try_with_faults(variant, chance, int(has_second))

    def _work_alone(self) -> None:
        while self._budget.remaining:
            with self._turns.be_alone():
                for scenario in filter(None, map(self._picker.take_disturbing, _DISTURBING)):
                    self._try(scenario)
            self._turns.wait_for_gathering()

    def _try(self, scenario: Scenario) -> ScenarioRun | None:
        trial = self._runner.run(scenario, is_new=True) if self._budget.remaining else None
        if trial and trial.violations:
            self._start(partial(self._findings.investigate, trial))
        return trial

    def _judge(self, minutes: float) -> Outcome:
        runner = self._runner
        confirmed, doubts = (
            list(map(self._add_details, each)) for each in (self._findings.confirmed, self._findings.doubts)
        )
        found, warnings = judge_findings(confirmed, doubts, self._settings, self._kept)
        known = self._findings.set_aside
        warnings += [f"known failure: {bug.reason}: artifacts/{finding.path}" for bug, finding in known.items()]
        errors = [
            f"{pluralise(count, 'scenario')} could not be judged: {why}"
            for why, count in Counter(runner.errors).most_common(5)
        ]
        failure = self._fatal or found
        if self._fatal and found:
            failure = self._fatal.add_evidence(*found.evidence)
        if not failure and runner.judged <= len(runner.errors):
            summary = f"the search judged {pluralise(runner.judged, 'scenario')}, which proves nothing"
            failure = Failure.of(
                "no-tests-ran", summary, errors, remedy="Give it more --minutes, or fix what is shown."
            )
        note = f"{self._describe_progress()}, seed {self._seed}; pods were played"
        if self._has_higher_limit:
            note += f"; the operator ran with {' '.join(rate_limits.FLAGS)}"
        return Outcome(
            failure=failure and failure.add_evidence(note),
            note=note,
            sections=(
                Section(title="Search", text=note),
                *self._report_known_bugs(),
                *self._report_last_scenario(),
                *self._report_findings(confirmed, doubts),
            ),
            warnings=(*warnings, *errors),
            metrics={
                "scenarios": runner.judged,
                "scenarios_per_minute": round(runner.judged / minutes, 1),
                "runs": runner.runs,
                "findings": len(self._findings.confirmed),
                "known_bugs": len(known),
            },
        )

    def _report_known_bugs(self) -> Iterator[Section]:
        if known := self._findings.set_aside:
            rows = tuple(
                (bug.test.name, finding.summary, f"artifacts/{finding.path}") for bug, finding in known.items()
            )
            yield Section(title="Known bugs that it met", columns=("Test", "What broke", "First seen in"), rows=rows)

    def _format_replay(self, name: str, path: str, spec: str) -> str:
        commit = self._build.verdict().facts.get(prow.COMMIT_KEY)
        return rerun.format_spec_command(self._build.plan, name, self._build.folder.artifacts / path, spec, commit)

    def _add_details(self, finding: Finding) -> Finding:
        assert finding.seen
        command = self._format_replay(finding.name, finding.path, finding.seen.spec)
        return finding._replace(details=bug_report.describe_briefly(finding.seen, command))

    def _report_findings(self, confirmed: list[Finding], doubts: list[Finding]) -> Iterator[Section]:
        failing = [
            each for each in (*confirmed, *doubts) if fails_the_search(each, confirmed, self._settings, self._kept)
        ]
        others = [each for each in (*confirmed, *doubts) if each not in failing]
        for number, finding in enumerate((*failing, *others), 1):
            assert finding.seen
            remarks = ["It replays every time." if finding in confirmed else "It does not replay every time."]
            if finding in others:
                remarks.append("It is only a warning.")
            yield Section(
                title=f"Finding {number}: {finding.violation.detail}",
                text=" ".join([f"It was found with {finding.faults or 'no API fault'}.", *remarks]),
                is_heading=True,
                repeats_evidence=not self._fatal and finding in failing,
            )
            yield from bug_report.describe(finding.seen, finding.violation, is_failure=finding in failing)
            command = self._format_replay(finding.name, finding.path, finding.seen.spec)
            yield from describe_replay(finding.seen.spec, finding.path, command)

    def _report_last_scenario(self) -> Iterator[Section]:
        if scenario := self._runner.last:
            path, spec = f"{self._folder}/last.yaml", scenario.render("last")
            self._build.folder.save_artifact(path, spec)
            text = "Other scenarios may have been running beside it."
            yield Section(title="The scenario that ended the search", text=text, is_heading=True)
            yield from describe_replay(spec, path, self._format_replay("last", path, spec))
