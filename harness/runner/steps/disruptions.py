"""Kill and drain nodes, kill and evict pods, and part them from each other. The undo log puts the cluster back."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model.failures import Failure, error
from harness.model.objects import Json, get_name
from harness.runner.checks.judging import CheckFailed
from harness.runner.setup.guard import GuardedMachines

# A partition that outlasts the steps gets this long to meet its first packet.
_FIRST_PACKET_SECONDS = 5


def explain_miss(where: str, summary: str, remedy: str = "Inject it while the replica still runs.") -> CheckFailed:
    return CheckFailed.of(where, Failure.of("fault-never-fired", summary, remedy=remedy))


@dataclass
class _Partition:
    name: str
    where: str
    replicas: Sequence[str]
    has_dropped: bool = False


@dataclass
class Disruptions:
    kube: Kube
    # This is None if the cluster's provider cannot reach its machines.
    machines: GuardedMachines | None
    # This tells the test's partitions from those of others.
    owner: str
    # This has each node that is down, by the replica for which it was killed.
    killed: dict[str, str] = field(default_factory=dict)
    _partitions: list[_Partition] = field(default_factory=list)

    def kill_node(self, replica: str, node: str) -> None:
        # A node takes its counters with it.
        self._find_idle_partition()
        self._get_machines().kill_node(node, self.kube.deadline)
        self.killed[replica] = node

    def start_node(self, replica: str) -> None:
        self._get_machines().start_node(self.killed[replica], self.kube.deadline)
        del self.killed[replica]

    def cordon(self, node: str) -> None:
        self.kube.patch(paths.core("nodes", None, node), {"spec": {"unschedulable": True}})

    def kill_pod(self, pod: Json) -> bool:
        """Delete a pod, and let none of its programs take another step. Return whether it was there.

        The kubelet would send SIGTERM and wait 2 s, whatever the grace. It might restart a pod that was killed first.
        """
        machines = self._get_machines()
        machines.signal_pod(pod, signal.SIGSTOP, self.kube.deadline)
        try:
            return self.kube.delete(paths.of_pod(pod), uid=pod["metadata"]["uid"], grace=0)
        finally:
            machines.signal_pod(pod, signal.SIGKILL, self.kube.deadline)

    def signal_process(self, pod: Json, container: str, rank: int | None, sent: signal.Signals) -> str:
        return self._get_machines().signal_process(pod, container, rank, sent, self.kube.deadline)

    def evict(self, pod: Json) -> bool:
        """Evict a pod as a drain does, and return whether it was there. A disruption budget makes this wait."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": get_name(pod)},
            "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
        }
        try:
            self.kube.request("POST", f"{paths.of_pod(pod)}/eviction", eviction)
        except ApiError as problem:
            if problem.status not in (404, 409):
                raise
            return False
        return True

    def partition(self, where: str, replicas: Sequence[str], pods: Sequence[Json]) -> None:
        cut = _Partition(f"{self.owner}/{len(self._partitions) + 1}", where, replicas)
        self._get_machines().partition(cut.name, [pod["status"]["podIP"] for pod in pods], self.kube.deadline)
        self._partitions.append(cut)

    def heal(self) -> None:
        self.check_partitions(patience=0)
        for cut in self._partitions:
            self._get_machines().heal(cut.name, self.kube.deadline)
        self._partitions.clear()

    def check_partitions(self, patience: float = _FIRST_PACKET_SECONDS) -> None:
        """Fail the test if one of its partitions has stopped no packet."""
        limit = self.kube.deadline.at_most(patience)
        while (idle := self._find_idle_partition()) and limit.remaining:
            limit.pause(0.5)
        if idle:
            summary = f"the partition of {' from '.join(idle.replicas)} stopped no packet"
            raise explain_miss(idle.where, summary, "Cut off replicas that talk to each other, and heal them later.")

    def _find_idle_partition(self) -> _Partition | None:
        for cut in self._partitions:
            cut.has_dropped = cut.has_dropped or self._get_machines().count_dropped(cut.name, self.kube.deadline) > 0
        return next((cut for cut in self._partitions if not cut.has_dropped), None)

    def _get_machines(self) -> GuardedMachines:
        if not self.machines:
            raise error("capability-missing", "this cluster's provider cannot kill nodes or cut their links")
        return self.machines
