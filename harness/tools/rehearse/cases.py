"""A rehearsal has a case that runs the job unbroken, and then one for each fault."""

from dataclasses import dataclass

from harness.config.settings import Settings
from harness.formats import prow
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError, bad_input, error
from harness.model.objects import Json
from harness.model.outcomes import Outcome
from harness.model.sections import describe_replay
from harness.pipeline.builds import rerun
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.cases import PlannedCases, PlannedTest, Tool, fit_spec
from harness.pipeline.steps.inputs import describe_inputs
from harness.pipeline.steps.run_tests import run_spec
from harness.runner.checks import progress
from harness.runner.checks.resumption import read_resumption
from harness.runner.run import RunResult
from harness.runner.setup.policy import RunnerPolicy
from harness.specs.fitting.fit import can_be_fitted
from harness.specs.schema.spec import Spec
from harness.tools.rehearse import findings, scripts, unbroken
from harness.tools.rehearse.options import NODE_LOST, Options
from harness.tools.rehearse.unbroken import Reference, UnbrokenRun

_RUN_SECONDS = 300
# Two runs show whether a job repeats itself. If it does not, a third shows better how far it strays.
_MOST_UNBROKEN_RUNS = 3
# Otherwise Python holds its lines back until a kill takes them with it, and rich draws its bars late and cut short.
_VARIABLES = {"PYTHONUNBUFFERED": "1", "TTY_COMPATIBLE": "1", "COLUMNS": "200"}


@dataclass
class _Rehearsal:
    """This is one attempt at one case, which may run the job several times."""

    name: str
    build: Build
    deadline: Deadline
    attempt: int
    _runs: int = 0

    @property
    def _options(self) -> Options:
        return Options.model_validate(self.build.settings.tool_options)

    @property
    def _spec(self) -> Spec:
        return self.build.specs[self.name]

    @property
    def _pattern(self) -> str:
        return self._options.progress or self._spec.declared.progress or ""

    @property
    def _seconds(self) -> float:
        return self.build.plan.test(self.name).timeout / _MOST_UNBROKEN_RUNS

    def run_unbroken(self, step: int = 0) -> Outcome:
        runs: list[UnbrokenRun] = []
        outcomes = []
        while len(runs) < 2 or (len(runs) < _MOST_UNBROKEN_RUNS and unbroken.measure_spread(runs)):
            outcome, record, *_ = self._run(scripts.write_unbroken(self._options, step), self._seconds)
            if outcome.failure or outcome.skip_reason:
                return outcome
            try:
                runs.append(unbroken.read_run(record, self._pattern))
            except HarnessError as lack:
                return outcome.model_copy(update={"failure": lack.failure})
            outcomes.append(outcome)
        reference = unbroken.make_reference(runs)
        outcome = findings.describe_unbroken(outcomes[0], runs, reference)
        return outcome.model_copy(update={"handover": reference.model_dump(mode="json")})

    def run_fault(self, fault: str, first: Outcome, *, may_repeat: bool = True) -> Outcome:
        if first.failure:
            summary = f"not run, because the unbroken run failed: {first.failure.summary}"
            return Outcome(failure=first.failure.model_copy(update={"summary": summary}), not_run=True)
        if first.skip_reason:
            return Outcome(skip_reason=first.skip_reason)
        reference = Reference.model_validate(first.handover)
        script = scripts.write_fault(fault, reference, self._options)
        outcome, record, *_ = self._run(script, 2 * self._seconds)
        if run := read_resumption(record, reference.expected, self._pattern):
            if may_repeat and run.is_late and outcome.failure and outcome.failure.cause == "fault-never-fired":
                # On a busy host, a quick job can pass the unbroken run's last step before the fault arrives.
                return self.run_fault(fault, self.run_unbroken(3 * run.reached), may_repeat=False)
            outcome = findings.describe_fault(outcome, run)
        return self._add_replay(outcome, script) if outcome.failure else outcome

    def _run(self, script: Json, seconds: float) -> RunResult:
        self._runs += 1
        title = self.name if self._runs == 1 else f"{self.name}.{self._runs}"
        folder = prow.get_test_folder(self.name, self.attempt) + ("" if self._runs == 1 else f"/run-{self._runs}")
        spec = scripts.apply(script, self.name, self._spec)
        policy = RunnerPolicy(announce_changes=self._runs == 1 and self.name.endswith(scripts.UNBROKEN))
        deadline = self.deadline.at_most(seconds)
        result = run_spec(spec, title, self.build, deadline, self.attempt, folder=folder, policy=policy)
        inputs = describe_inputs(self._spec, self.build.settings, result.record.pods)
        update = {"inputs": inputs, "folder": "" if self._runs == 1 else folder}
        return result._replace(outcome=result.outcome.model_copy(update=update))

    def _add_replay(self, outcome: Outcome, script: Json) -> Outcome:
        build = self.build
        path = f"{prow.get_test_folder(self.name, self.attempt)}/replay.yaml"
        text = scripts.render(script, self.name, self._spec, 2 * self._seconds)
        build.folder.save_artifact(path, text)
        commit = build.verdict().facts.get(prow.COMMIT_KEY)
        command = rerun.format_spec_command(build.plan, self.name, build.folder.artifacts / path, text, commit)
        replay = describe_replay(text, path, command)
        assert outcome.failure
        failure = outcome.failure.add_evidence(f"The spec artifacts/{path} replays this.")
        return outcome.model_copy(update={"failure": failure, "sections": (*outcome.sections, *replay)})


class _Rehearse(Tool):
    def settle(self, settings: Settings) -> Settings:
        return settings.model_copy(update={"fit": True, "env": _VARIABLES | settings.env})

    def plan(self, settings: Settings, specs: list[Spec]) -> PlannedCases:
        options = Options.model_validate(settings.tool_options)
        if pattern := options.progress:
            try:
                progress.check_pattern(pattern)
            except ValueError as problem:
                raise bad_input(f"--progress: {problem}", remedy="See docs/rehearse.md.") from problem
        if unfit := next((spec for spec in specs if not (can_be_fitted(spec) or spec.unset)), None):
            remedy = "Name a training job of your own: tfjob-harness rehearse JOB.yaml"
            raise bad_input(f"{unfit.name} is a test of the operator, and cannot be rehearsed", remedy=remedy)

        def plan(spec: Spec, case: str) -> PlannedTest:
            seconds = settings.timeout or spec.declared.timeout or _RUN_SECONDS
            return PlannedTest.of(spec, f"{spec.name}-{case}", _MOST_UNBROKEN_RUNS * seconds)

        return PlannedCases(
            parallel=tuple(plan(spec, scripts.UNBROKEN) for spec in specs),
            exclusive=tuple(plan(spec, fault) for spec in specs for fault in options.faults.split(",")),
        )

    def make_spec(self, name: str, written: Spec, settings: Settings) -> Spec:
        script = scripts.write_unbroken(Options.model_validate(settings.tool_options))
        if name == f"{written.name}-{NODE_LOST}":
            script["requires"] = (*written.declared.requires, "node-faults")
        return fit_spec(scripts.apply(script, name, written), settings)

    def run(self, name: str, build: Build, deadline: Deadline, attempt: int) -> Outcome:
        job = build.plan.test(name).spec
        case = name.removeprefix(f"{job}-")
        rehearsal = _Rehearsal(name, build, deadline, attempt)
        if case == scripts.UNBROKEN:
            return rehearsal.run_unbroken()
        if not (first := build.outcome(build.plan.test(f"{job}-{scripts.UNBROKEN}").case)):
            raise error("unreadable-record", "the unbroken run has left no result")
        return rehearsal.run_fault(case, first)


TOOL = _Rehearse()
