"""One case upgrades the operator with every job in its state, and each later case reports on its own jobs.

All jobs must live through one upgrade, which cases that may run in separate tasks could not agree on.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.config.settings import Settings
from harness.formats import prow
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.host.threads import Background, map_in_parallel
from harness.model.failures import HarnessError, bad_input, error
from harness.model.outcomes import WAIT_READY, Outcome
from harness.model.text import make_printable, pluralise
from harness.operators.addons import KNOWN
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.cases import CaseNeeds, PlannedCases, PlannedTest, Tool, choose_timeout
from harness.pipeline.steps import known_failures, upgrade
from harness.pipeline.steps.inputs import describe_inputs
from harness.pipeline.steps.operator_source import OperatorSource
from harness.pipeline.steps.run_tests import run_planned_test, run_spec
from harness.runner.setup.policy import RunnerPolicy
from harness.specs.schema.spec import Spec
from harness.tools.upgrade import carried_jobs, changes, findings
from harness.tools.upgrade.carried_jobs import CarriedJob, State
from harness.tools.upgrade.crossing import Crossing
from harness.tools.upgrade.findings import JobResult

APPLY = "upgrade-applies-the-new-release"
# Jobs enter their states, new ones run, and the earlier ones resume and end.
_PHASES = 4
_MOST_SHOWN_LINES = 40


class _UpgradeRun:
    def __init__(self, build: Build, deadline: Deadline) -> None:
        self._build, self._deadline = build, deadline
        self._kube = build.provider.connect(deadline)
        self._warnings: list[str] = []

    def run(self) -> Outcome:
        build = self._build
        if not build.state.installation().is_earlier_release:
            raise bad_input("this build's operator has been upgraded already", remedy="Start a new build.")
        planned = list(self._plan_crossings())
        if not planned and any(map(_is_carried, (build.specs[test.name] for test in build.plan.exclusive))):
            raise error("no-tests-ran", "no job can be carried across, because the selected tests need to suspend one")
        crossings = [crossing for _, crossing in planned]
        earlier = [each for each in crossings if each.state is not State.NEW]
        running = {each: Background(partial(self._carry, each)) for each in earlier}
        try:
            for each in earlier:
                self._deadline.wait_for(f"{each.spec.name} to reach its state", each.is_waiting.is_set)
            map_in_parallel(Crossing.note_start_of_upgrade, earlier, build.settings.parallel)
            log.info("     note: upgrading, with %s", pluralise(sum(bool(each.before) for each in earlier), "job"))
            seconds = build.plan.seconds_for(WAIT_READY)
            outcome = upgrade.apply_release(build, self._kube.within(self._deadline.at_most(seconds)))
            for each in crossings:
                each.note_end_of_upgrade(build.state.installation())
            # Once it has run new jobs, the new release has surely come to the earlier ones.
            new = {each: Background(partial(self._carry, each)) for each in crossings if each.state is State.NEW}
            running |= new
            for each_new in new.values():
                each_new.ends_within(None)
        finally:
            for each in earlier:
                each.go_on()
            for work in running.values():
                work.ends_within(None)

        results = [(case, self._describe(each, running[each].result(), crossings)) for case, each in planned]
        if results and all(result.outcome.skip_reason and not result.outcome.known_failure for _, result in results):
            raise error("no-tests-ran", f"no job was carried across, because {results[0][1].outcome.skip_reason}")
        lines = findings.list_change_lines([result for _, result in results])
        _show(lines)
        handover = {
            case: findings.combine([result for own, result in results if own == case]).model_dump(mode="json")
            for case in (test.name for test in build.plan.exclusive if _is_carried(build.specs[test.name]))
        }
        update = {"handover": handover, "output": "\n".join([outcome.note, *lines])}
        return outcome.model_copy(update=update | {"warnings": (*outcome.warnings, *self._warnings)})

    def _plan_crossings(self) -> Iterator[tuple[str, Crossing]]:
        """Yield each job that is to be carried, with the case that reports on it."""
        build, kube, tests = self._build, self._kube, carried_jobs.load_tests()
        before, after = (
            OperatorSource(build, self._deadline, is_earlier=each).render_for_cluster(kube)[0] for each in (True, False)
        )
        served_before, served_after = (upgrade.list_served_kinds(kube, each) for each in (before, after))
        kinds = [kind for kind in served_before if kind in served_after]
        self._warnings += (f"the new release serves no {kind.title}" for kind in served_before if kind not in kinds)
        if not kinds:
            old, new = (", ".join(map(repr, each)) or "no known kind" for each in (served_before, served_after))
            summary = f"the earlier release serves {old}, and the new one {new}, so no job can be carried across"
            raise bad_input(summary, remedy="Name two releases of one operator, and describe its kind with --kind.")
        smallest = {
            is_new: list(carried_jobs.list_smallest(kinds, after if is_new else before, tests[State.NEW]))
            for is_new in (False, True)
        }
        own = [spec for spec in build.specs.values() if spec.is_plain]
        covered = {spec.job_kind for spec in (*own, *(each.spec for each in smallest[False]))}
        if lacking := next((kind for kind in kinds if kind not in covered), None):
            summary = f"there is no {lacking.title} to carry across, for lack of a stock runtime or a `smallest_spec`"
            raise bad_input(summary, remedy="Name a job of that kind too: tfjob-harness run upgrade JOB.yaml")
        has_kueue = bool(kube.resource_of(KNOWN["kueue"].dry_run))
        for case in (test.name for test in build.plan.exclusive if _is_carried(build.specs[test.name])):
            spec = build.specs[case]
            for state in State if spec.is_plain else map(State, spec.declared.tags):
                samples = smallest[state is State.NEW]
                if spec.is_plain:
                    title = f"{spec.job_kind.title} {spec.name}"
                    samples = [CarriedJob(f"own-{spec.name}", title, spec, after if state is State.NEW else before)]
                for sample in (each for each in samples if carried_jobs.can_be_in(state, each.spec.job_kind)):
                    carried = carried_jobs.make_spec(sample, state, tests[state], has_kueue=has_kueue)
                    yield case, Crossing(sample, state, carried, choose_timeout(tests[state], build.settings))

    def _carry(self, crossing: Crossing) -> Outcome:
        spec = crossing.spec
        folder = f"{prow.get_test_folder(APPLY, 1)}/{spec.name}"
        policy = RunnerPolicy(script=crossing.run, announce_changes=False)
        try:
            outcome = run_spec(spec, spec.name, self._build, self._deadline, folder=folder, policy=policy).outcome
        except HarnessError as problem:
            outcome = Outcome(failure=problem.failure)
        finally:
            crossing.is_waiting.set()
        return outcome.model_copy(update={"folder": folder})

    def _describe(self, crossing: Crossing, outcome: Outcome, crossings: list[Crossing]) -> JobResult:
        spec, is_new = crossing.spec, crossing.state is State.NEW
        title = f"the {crossing.state} {crossing.sample.title}"
        name, before, after = crossing.sample.name, crossing.before, crossing.after
        twins = [each for each in crossings if each.sample.name == name and each.state is not State.NEW]
        if is_new:
            before = next((each.before for each in twins if each.state is State.RUNNING), None)
        found = tuple(changes.list_changes(before, after, is_same_job=not is_new)) if before and after else None
        if (failure := outcome.failure) and crossing.earlier_rejection:
            failure = findings.explain_doomed(failure, title, crossing.earlier_rejection)
        elif failure:
            may_be_invalid = not (spec.is_bundled or any(each.has_crossed for each in twins))
            failure = findings.explain(
                failure, title, crossing.aim, is_after_upgrade=crossing.has_crossed, may_be_invalid=may_be_invalid
            )
        note = outcome.note
        if crossing.state is State.QUEUED:
            note += "; queued in Kueue" if spec.job_kind.is_queued(spec.job) else "; submitted suspended, without Kueue"
        outcome = known_failures.apply(outcome.model_copy(update={"failure": failure, "note": note}), spec, self._build)
        return JobResult(name=spec.name, title=title, outcome=outcome, changes=found, is_new=is_new)


def _show(lines: list[str]) -> None:
    for line in lines[:_MOST_SHOWN_LINES]:
        log.info("     %s", make_printable(line))
    if more := lines[_MOST_SHOWN_LINES:]:
        log.info("     The page and the JUnit file have %d more.", len(more))


def _is_carried(spec: Spec) -> bool:
    """Return whether it is the suite's, or a job of the user's. Any other test runs as usual, after the upgrade."""
    return spec.is_plain or (spec.is_bundled and spec.source.parent.name == "upgrade")


class _Upgrade(Tool):
    # A cluster can be upgraded only once.
    needs = CaseNeeds(retries=False, upgrades=True)

    def plan(self, settings: Settings, specs: list[Spec]) -> PlannedCases:
        if not settings.upgrade_from:
            remedy = "Name it with --upgrade-from, such as --upgrade-from kubeflow@v1.8.1; see docs/upgrades.md."
            raise bad_input("the suite upgrade has no earlier release to start from", remedy=remedy)
        if settings.repeat > 1:
            raise bad_input("--repeat cannot be met, since a cluster is upgraded only once", remedy="Repeat the run.")
        seconds = _PHASES * choose_timeout(specs[0], settings) + settings.step_seconds[WAIT_READY.name]
        return PlannedCases(
            parallel=(PlannedTest.of(specs[0], APPLY, seconds),),
            exclusive=tuple(
                PlannedTest.of(spec, spec.name, choose_timeout(spec, settings)) for spec in specs if spec.name != APPLY
            ),
        )

    def make_spec(self, name: str, written: Spec, settings: Settings) -> Spec:
        if not written.is_plain:
            return written
        return replace(written, declared=written.declared.model_copy(update={"played": True}))

    def run(self, name: str, build: Build, deadline: Deadline, attempt: int) -> Outcome:
        if name == APPLY:
            return _UpgradeRun(build, deadline).run()
        if not (applied := build.outcome(build.plan.test(APPLY).case)):
            raise error("unreadable-record", "the upgrade has left no result")
        if failure := applied.failure:
            summary = f"not run, because the upgrade failed: {failure.summary}"
            return Outcome(failure=failure.model_copy(update={"summary": summary}), not_run=True)
        spec = build.specs[name]
        if not _is_carried(spec):
            return run_planned_test(name, build, deadline, attempt)
        outcome = Outcome.model_validate(applied.handover[name] | {"inputs": describe_inputs(spec, build.settings)})
        return known_failures.apply(outcome, spec, build)


TOOL = _Upgrade()
