"""A build hands this context to each of its tests."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from harness.containers.image_map import ImageMap
from harness.host.deadline import Deadline
from harness.operators.installation import Installation
from harness.operators.logs import OperatorLogs
from harness.operators.work_queues import WorkQueues
from harness.runner.recording.watches import SharedWatches
from harness.runner.setup.guard import GuardedMachines
from harness.runner.setup.namespaces import NamespaceScope
from harness.runner.setup.policy import DEFAULT_POLICY, RunnerPolicy
from harness.runner.setup.supplies.wanted import Supplies
from harness.specs.fitting.target import FitTarget


@dataclass(frozen=True)
class RunContext:
    scope: NamespaceScope
    watches: SharedWatches
    queues: WorkQueues
    images: ImageMap
    installation: Installation
    required: Collection[str]
    may_disrupt: bool
    keep: bool
    # An ephemeral cluster is deleted with the build, so objects that use no capacity can stay until then.
    is_cluster_ephemeral: bool
    # This saves an artifact, given its name and its text.
    save: Callable[[str, str], None]
    operator_logs: OperatorLogs
    # This is called when a test replaces the operator's pods.
    remember_operator: Callable[[Installation], None]
    # This takes back whatever the test has changed outside its namespace.
    undo: Callable[[Deadline], None]
    has_changed_shared_objects: Callable[[], bool]
    # This is None if the cluster's provider cannot reach its machines.
    node_faults: GuardedMachines | None = None
    policy: RunnerPolicy = DEFAULT_POLICY
    # With this, the job is fitted to the cluster.
    fit: FitTarget | None = None
    supplies: Supplies = Supplies()  # noqa: RUF009 (it cannot be changed)
