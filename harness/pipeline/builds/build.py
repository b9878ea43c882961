"""A build is one run's plan, with the folder that holds its state and its outcomes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.clusters.providers import Provider, get_provider
from harness.config.settings import Settings
from harness.formats import prow
from harness.history.baselines import EarlierBuilds
from harness.host import locks
from harness.host.deadline import Deadline
from harness.host.processes import Process
from harness.model import redaction
from harness.model.failures import bad_input, error
from harness.model.file_redaction import protect_masked_values
from harness.model.kinds import registry
from harness.model.kinds.base import JobKind
from harness.model.outcomes import Case, CaseType, Outcome, Status
from harness.model.verdict import Verdict
from harness.operators import sources
from harness.operators.work_queues import WorkQueues
from harness.pipeline.builds import directory
from harness.pipeline.builds.cases import load_specs
from harness.pipeline.builds.connections import ConnectionPool
from harness.pipeline.builds.lease import Lease
from harness.pipeline.builds.outcome_files import OutcomeFiles
from harness.pipeline.builds.plan import Plan
from harness.pipeline.builds.step_state import StepState
from harness.pipeline.builds.task_files import TaskFiles
from harness.runner.recording.watches import SharedWatches
from harness.specs.schema.spec import Spec
from harness.stores.store import is_bucket


class Build:
    def __init__(self, plan: Plan, artifacts: Path) -> None:
        self.plan = plan
        self.settings = plan.settings
        redaction.protect_secrets_in(plan.settings.model_dump(mode="json"))
        registry.restore(plan.kinds)
        self.folder = directory.BuildDirectory(artifacts, under_prow=plan.under_prow)
        # Setting this asks the work in this process to stop.
        self.stop = threading.Event()
        # Only the process that opened the build knows this. Others find it in the lease.
        self.guardian: Process | None = None
        self.task_files = TaskFiles()
        self.watches = SharedWatches(cluster_wide=plan.cluster.capabilities.exclusive)
        self.connections = ConnectionPool(plan.cluster)
        self.queues = WorkQueues(self.connections.connect)
        self.state = StepState(self.folder)
        self.outcomes = OutcomeFiles(self.folder, plan.cases)

    @classmethod
    def at(cls, artifacts: Path) -> Self:
        path = artifacts / directory.PLAN
        if (data := directory.read_state(artifacts, path)) is None:
            raise error(
                "unreadable-record", f"{path} is missing", remedy="Run every step on one host, or publish to gs://."
            )
        return cls(Plan.from_bytes(data, path), artifacts)

    @property
    def path_in_results(self) -> str:
        return f"{self.settings.job.builds_folder}/{self.plan.build_id}"

    @property
    def bucket(self) -> str | None:
        return self.settings.results if is_bucket(self.settings.results) and not self.plan.under_prow else None

    @property
    def address(self) -> str | None:
        return self.bucket and f"{self.bucket}/{self.path_in_results}"

    @property
    def provider(self) -> Provider:
        return get_provider(self.plan.cluster)

    @property
    def lease(self) -> Lease:
        return Lease.read(self.folder.artifacts / directory.LEASE) or self.plan.first_lease

    @property
    def is_shared(self) -> bool:
        """Say whether other hosts may work on the build, so that the bucket can know more than this folder."""
        cluster = self.plan.cluster
        is_bound_here = cluster.capabilities.local and not cluster.is_on_another_host
        return bool(self.bucket) and not is_bound_here and self.lease.owner is None

    @property
    def is_closed(self) -> bool:
        return self.folder.finished.exists()

    @property
    def masked_settings(self) -> list[str]:
        """Return the settings that lack their secrets, because the plan was read from the published file."""
        return [name for name, value in self.settings.model_dump(mode="json").items() if redaction.MASK in str(value)]

    def with_secrets_of(self, settings: Settings) -> Self:
        """Return the build with its masked settings taken from these."""
        restored = self.settings.model_copy(update={name: getattr(settings, name) for name in self.masked_settings})
        protect_masked_values(restored.model_dump(mode="json"), self.settings.model_dump(mode="json"))
        cluster = self.plan.cluster.model_copy(update={"gke": restored.gke})
        plan = self.plan.model_copy(update={"settings": restored, "cluster": cluster})
        return type(self)(plan, self.folder.artifacts)

    @cached_property
    def specs(self) -> dict[str, Spec]:
        """Return each test's spec by the test's name. Loading them also makes their secrets known to this process."""
        if masked := self.masked_settings:
            summary = f"the setting {masked[0]} has {redaction.MASK} in place of a secret"
            raise bad_input(summary, remedy="Fill in the real value. Airflow's workers all need the same settings.")
        for written in self.plan.kinds:
            registry.add(registry.make_kind(written))
        return load_specs(self.plan.tests, self.settings)

    @property
    def kinds(self) -> list[JobKind]:
        """Return the kinds of job that the tests submit."""
        return list(dict.fromkeys(spec.job_kind for spec in self.specs.values()))

    @property
    def may_disrupt(self) -> bool:
        return self.plan.cluster.capabilities.exclusive or self.settings.allow_disruptive

    @property
    def uses_api_proxy(self) -> bool:
        """Say whether the operator is to call the API server through our proxy, for the whole build."""
        is_wanted = self.plan.needs.api_proxy or any("api-faults" in spec.requires for spec in self.specs.values())
        return bool(is_wanted and self.may_disrupt) and self.settings.operator_source != sources.NONE

    @property
    def specs_that_run_pods(self) -> list[Spec]:
        if not self.plan.needs.real_pods:
            return []
        return [spec for spec in self.specs.values() if not spec.declared.played]

    @cached_property
    def earlier_builds(self) -> EarlierBuilds:
        """Return the builds that metrics are compared with. Those of pull requests are never among them."""
        return EarlierBuilds(*self.plan.history, self.plan.baseline[2])

    @cached_property
    def earlier_side_runs(self) -> EarlierBuilds | None:
        """Return, for a manual run or a backfill, the earlier ones. They may have a set-up that the job never has."""
        results, name, build_id = self.plan.baseline
        if self.plan.compared_with or prow.get_usual_job(name) == name:
            return None
        return EarlierBuilds(results, f"logs/{name}", build_id)

    def outcome(self, case: Case) -> Outcome | None:
        return self.outcomes.read(case)

    def has_passed(self, case: Case) -> bool:
        outcome = self.outcome(case)
        return outcome is not None and outcome.status is Status.PASSED

    def verdict(self) -> Verdict:
        return self.outcomes.decide()

    @contextmanager
    def lock(self, *, is_for_a_test: bool = False) -> Iterator[None]:
        # If someone has wiped the results in mid-run, there is still a cluster to delete and a failure to report.
        plan = self.folder.artifacts / directory.PLAN
        if not plan.exists():
            self.folder.write_state(plan, self.plan.to_bytes())
        # On a busy host the tests queue here for long, and one that gave up would end the whole build.
        with locks.hold(self.folder.state, Deadline(900 if is_for_a_test else 60)):
            yield

    def save_outcome(self, case: Case, outcome: Outcome) -> bool:
        """Save the outcome and return True. Once the build is closed, change nothing and return False."""
        with self.lock(is_for_a_test=case.kind is CaseType.TEST):
            if self.is_closed:
                return False
            self.outcomes.overwrite({case: outcome})
            return True

    def mark_started(self) -> None:
        if not self.folder.started.exists():
            started = prow.render_started(
                self.settings.job, self.plan.started_at, self.plan.cluster.host, self.plan.facts
            )
            self.folder.write(self.folder.started, started)

    def finished_json(self, verdict: Verdict) -> bytes:
        return prow.render_finished(self.settings.job, verdict, max(time.time(), self.plan.started_at), self.facts)

    @property
    def facts(self) -> dict[str, str]:
        fault = f" with the fault {self.settings.operator_fault}" if self.settings.operator_fault else ""
        known = {"provider": self.plan.cluster.provider, "operator": self.settings.operator_source + fault}
        if self.settings.upgrade_from:
            known["upgrade-from"] = self.settings.upgrade_from
        return known | self.plan.facts
