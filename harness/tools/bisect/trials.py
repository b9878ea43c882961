"""This module runs a bisect's trials, one after another on one cluster, and shows how each ends."""

import datetime
import time
import uuid

from harness.clusters import registry
from harness.clusters.handle import make_cluster_name
from harness.clusters.providers import get_local_provider
from harness.config.settings import Settings
from harness.history import bisections
from harness.history.bisections import Symptom
from harness.host import signals, terminal
from harness.host.deadline import Deadline, Stopped
from harness.host.processes import Process
from harness.model import outcomes
from harness.model.commits import Commit
from harness.model.failures import HarnessError
from harness.model.outcomes import REPEAT_SIGN, Case, Status
from harness.model.verdict import Verdict
from harness.operators import sources
from harness.pipeline.builds.plan import Plan
from harness.pipeline.drivers import in_process
from harness.pipeline.engine import executor
from harness.tools.bisect.search import Answer, Trial, Undecided

# No commit of the operator can be behind a failure of these steps, or one with these causes.
_HOST_STEPS = (outcomes.PROVISION, outcomes.LOAD_IMAGES, outcomes.TEARDOWN)
_HOST_CAUSES = ("ci-host-exhausted", "cluster-crashed", "cluster-unreachable", "harness-error", "results-unwritable")
_MAX_JOB_CHARACTERS = 70


def make_name(job: str) -> str:
    return f"{job[:_MAX_JOB_CHARACTERS]}-{datetime.datetime.now(datetime.UTC):%Y%m%d%H%M%S}-{uuid.uuid4().hex[:4]}"


class TrialRunner:
    def __init__(self, settings: Settings, git: sources.GitSource, received: signals.ReceivedSignals) -> None:
        self._git = git
        self._received = received
        self.name = make_name(settings.job_name)
        # Metrics are compared with the job's own builds. Among the trials, the bad end would be the baseline.
        self._history = settings.results, f"logs/{settings.job_name}"
        self._settings = settings.model_copy(
            update={
                "results": f"{settings.results}/{bisections.FOLDER}",
                "job_name": self.name,
                "job_type": "periodic",
                **dict.fromkeys(("repo", "base_ref", "base_sha", "pull", "pull_sha", "against")),
                "reuse": settings.provider_info.local,
                # Jobs that one trial kept would be there for the next one's operator.
                "keep": False,
            }
        )
        self.folder = f"{self._settings.results}/{self._settings.job.builds_folder}"
        # Unless the user wants a kept cluster, this one is the bisect's alone, and goes with it.
        self._reserver = None if settings.reuse or settings.keep else Process.current()
        self._cluster = make_cluster_name() if self._reserver else None
        self._seconds = 0.0
        self.latest_builds: dict[str, str] = {}

    def run(self, commit: Commit, reason: str, tests: tuple[str, ...]) -> Trial:
        for title in (reason, "again, as the harness or its cluster failed"):
            terminal.show(f".... {commit.sha[:12]} {commit.subject} [{title}]")
            verdict = self._build(commit, tests)
            own = {case: each for case, each in verdict.failures.items() if not verdict.outcomes[case].not_run}
            trouble = [each for case, each in own.items() if case in _HOST_STEPS or each.cause in _HOST_CAUSES]
            if not trouble:
                return _summarise(verdict)
            terminal.show(f"FAIL {trouble[0].describe()}")
        raise Undecided(f"no commit can be tried: {trouble[0].headline}")

    def show_answer(self, answer: Answer, detail: str) -> None:
        terminal.show(f"     {answer:<4} {self._seconds:5.1f} s  {detail}".rstrip())

    def _build(self, commit: Commit, tests: tuple[str, ...]) -> Verdict:
        changes = {"operator": self._git.at(commit.sha), "select": tests or self._settings.select}
        start = time.monotonic()
        if not self._received.first:
            chosen = self._settings.model_copy(update=changes)
            build = in_process.supervise(chosen, {"driver": "bisect"}, executor.run_all, self._make_trial_plan)
        if self._received.first:
            raise Stopped
        self._seconds = time.monotonic() - start
        self.latest_builds[commit.sha] = f"{self.folder}/{build.plan.build_id}"
        return build.verdict()

    def _make_trial_plan(self, plan: Plan) -> Plan:
        if plan.problem:
            raise HarnessError(plan.problem)
        cluster = plan.cluster
        if cluster.borrows and self._reserver:
            expires_at = int(time.time() + self._settings.keep_hours * 3600)
            own = {"borrows": self._cluster, "reserved_by": self._reserver, "expires_at": expires_at}
            cluster = cluster.model_copy(update=own)
        changes = {"cluster": cluster, "notices": (), "compared_with": self._history}
        changes |= {"is_on_dashboard": False, "caches_operator_build": True}
        return plan.model_copy(update=changes)

    def delete_cluster(self) -> None:
        if self._cluster and (entry := registry.find(self._cluster)):
            get_local_provider(entry.handle).delete(Deadline(self._settings.step_seconds[outcomes.TEARDOWN.name]))


def _summarise(verdict: Verdict) -> Trial:
    failures: dict[Symptom, str] = {}
    passed: set[Case] = set()
    not_passed: set[Case] = set()
    for case, outcome in verdict.outcomes.items():
        whole = Case(case.kind, case.name.partition(REPEAT_SIGN)[0])
        if outcome.status is Status.PASSED:
            passed.add(whole)
        else:
            not_passed.add(whole)
        if outcome.failure and not outcome.not_run and case != outcomes.FINISH:
            failures[Symptom(whole, outcome.failure.cause)] = outcome.failure.summary
    if outcomes.WAIT_READY not in passed:
        # The step `collect` looks for a crash only if the operator was ready.
        not_passed.add(outcomes.COLLECT)
    tests = dict.fromkeys(name.partition(REPEAT_SIGN)[0] for name in verdict.tests)
    return Trial(failures, frozenset(passed - not_passed), tuple(tests))
