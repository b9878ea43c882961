"""The test `explore` runs scenarios until its time is up. It knows invariants, and no particular bug."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator

from harness.formats import prow
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.host.threads import Background
from harness.model.failures import Failure, HarnessError, bad_input
from harness.model.outcomes import Outcome
from harness.model.sections import Section, describe_replay
from harness.model.text import pluralise
from harness.pipeline.builds import rerun
from harness.pipeline.builds.build import Build
from harness.specs import loading
from harness.specs.schema.spec import Spec
from harness.tools.explore import bug_report, scenarios
from harness.tools.explore.faults import FaultPicker
from harness.tools.explore.findings import Finding, Investigator
from harness.tools.explore.judging import fails_the_search, judge_findings
from harness.tools.explore.options import Options
from harness.tools.explore.scenario_runner import ScenarioRunner
from harness.tools.explore.scenarios import Scenario

# An operator with one worker takes no more, and only sees each step later.
_MOST_AT_A_TIME = 4
_FAULTS_FOR_EACH_SCENARIO = 3
# One scenario in so many comes from the specs, for as long as those last. The rest are drawn.
_SPECS_TURN = 3
_PROGRESS_SECONDS = 30


def _load_models(build: Build, name: str) -> list[Spec]:
    chosen = build.settings
    specs = loading.load_selected(chosen.specs, chosen.var, chosen.select, chosen.tag, None, chosen.exclude_tag)
    kind = build.specs[name].job_kind
    if not (usable := [spec for spec in specs if spec.job_kind is kind and scenarios.is_usable(spec)]):
        raise bad_input(f"none of these specs has a {kind.name} to start from", remedy="Give a valid job, or a suite.")
    return usable


def _list_scenarios(models: list[Spec], seed: int) -> Iterator[tuple[Scenario, random.Random]]:
    """Yield clean scenarios without end, each with the chance that chooses its faults."""
    chance = random.Random(seed)
    given = [scenario for scenario in map(scenarios.from_spec, models) if scenario.steps]
    chance.shuffle(given)
    plainest = min(models, key=lambda spec: len(repr([spec.job, spec.companions])))
    tried: Counter[Hashable] = Counter()
    for number in itertools.count():
        is_given = given and number % _SPECS_TURN == 0
        yield given.pop() if is_given else scenarios.draw(plainest, chance, tried), random.Random(chance.random())


class Exploration:
    def __init__(self, name: str, build: Build, deadline: Deadline, attempt: int) -> None:
        self._build, self._settings = build, build.settings
        self._folder = prow.get_test_folder(name, attempt)
        self._options = Options.model_validate(build.settings.tool_options)
        self._seed = self._options.seed or 0
        self._budget = deadline.at_most(self._options.minutes * 60)
        self._runner = ScenarioRunner(build, deadline, f"{name}-{attempt}")
        self._findings = Investigator(build, self._runner, self._budget, self._folder)
        self._picker = FaultPicker()
        self._scenarios = _list_scenarios(_load_models(build, name), self._seed)
        self._lock = threading.Lock()
        self._fatal: Failure | None = None

    def run(self) -> Outcome:
        log.info("     searching for %g minutes, with --seed %s", self._options.minutes, self._seed)
        at_a_time = min(self._settings.parallel, _MOST_AT_A_TIME)
        started_at = reported_at = time.monotonic()
        workers = [Background(self._work) for _ in range(at_a_time)]
        for worker in workers:
            while not worker.ends_within(1):
                if time.monotonic() - reported_at >= _PROGRESS_SECONDS:
                    reported_at = time.monotonic()
                    log.info("     %4.1f min: %s", (reported_at - started_at) / 60, self._describe_progress())
        for worker in workers:
            worker.result()
        return self._judge((time.monotonic() - started_at) / 60)

    def _describe_progress(self) -> str:
        return f"{pluralise(self._runner.judged, 'scenario')}, {pluralise(len(self._findings.confirmed), 'finding')}"

    def _work(self) -> None:
        try:
            while self._budget.remaining:
                with self._lock:
                    scenario, chance = next(self._scenarios)
                self._try_with_faults(scenario, chance)
        except BaseException as exception:
            self._budget.restart(0)
            if not isinstance(exception, HarnessError):
                raise
            self._fatal = self._fatal or exception.failure

    def _try_with_faults(self, scenario: Scenario, chance: random.Random) -> None:
        if not (clean := self._runner.run(scenario, is_urgent=False)):
            return
        if clean.violation:
            self._findings.investigate(scenario, clean)
            return
        for variant in self._picker.choose(scenario, clean.record, _FAULTS_FOR_EACH_SCENARIO, chance):
            result = self._runner.run(variant, is_urgent=False) if self._budget.remaining else None
            if result and result.violation:
                self._findings.investigate(variant, result)

    def _judge(self, minutes: float) -> Outcome:
        runner = self._runner
        confirmed, doubts = (
            list(map(self._add_details, each)) for each in (self._findings.confirmed, self._findings.doubts)
        )
        found, warnings = judge_findings(confirmed, doubts, self._settings)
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
        return Outcome(
            failure=failure and failure.add_evidence(note),
            note=note,
            sections=(
                Section(title="Search", text=note),
                *self._report_last_scenario(),
                *self._report_findings(confirmed, doubts),
            ),
            warnings=(*warnings, *errors),
            metrics={
                "scenarios": runner.judged,
                "scenarios_per_minute": round(runner.judged / minutes, 1),
                "findings": len(self._findings.confirmed),
            },
        )

    def _format_replay(self, name: str, path: str, spec: str) -> str:
        commit = self._build.verdict().facts.get(prow.COMMIT_KEY)
        return rerun.format_spec_command(self._build.plan, name, self._build.folder.artifacts / path, spec, commit)

    def _add_details(self, finding: Finding) -> Finding:
        assert finding.seen
        command = self._format_replay(finding.name, finding.path, finding.seen.spec)
        return finding._replace(details=bug_report.describe_briefly(finding.seen, command))

    def _report_findings(self, confirmed: list[Finding], doubts: list[Finding]) -> Iterator[Section]:
        failing = [each for each in (*confirmed, *doubts) if fails_the_search(each, confirmed, self._settings)]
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
