"""Stop, start or change the operator for one test. The test's undo log puts it back."""

import copy
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from harness.containers.image_map import ImageMap
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.kube import paths
from harness.kube.client import Kube
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, find_condition, get_pod_spec, set_variables
from harness.model.record import ContainerLog
from harness.operators import gate, inspection, manifests
from harness.operators.installation import Installation
from harness.operators.logs import FollowedPod, OperatorLogs, save_followed
from harness.operators.marker import Marker
from harness.operators.work_queues import QueueSample, WorkQueues
from harness.specs.schema.site import Site
from harness.specs.schema.steps import OperatorChange


def can_be_stopped(installation: Installation) -> bool:
    return bool(installation.workloads) and not any("/daemonsets/" in path for path in installation.workloads)


def stop_workloads(kube: Kube, workloads: dict[str, Json]) -> None:
    """Scale these workloads, given by path, to zero, and wait until their pods have gone."""
    for path in workloads:
        kube.patch(path, {"spec": {"replicas": 0}})
    kube.deadline.wait_for("the operator to stop", lambda: not inspection.list_workload_pods(kube, *workloads.values()))


@dataclass
class OperatorControl:
    kube: Kube
    installation: Installation
    # The gate makes its dry run in this namespace.
    namespace: str
    site: Site
    images: ImageMap
    remember: Callable[[Installation], None]
    logs: OperatorLogs
    queues: WorkQueues
    # These are the workloads by path, as they were before the first change. Each roll-out starts from them.
    _originals: dict[str, Json] = field(default_factory=dict)
    _is_changed: bool = False
    _is_stopped: bool = False
    # These follow, by uid, the pods that a change may stop, so that their logs include the shutdown.
    _followed: dict[str, FollowedPod] = field(default_factory=dict)
    _started_at: float = field(default_factory=time.time)
    # These are the logs that `read_log` has returned, by their files.
    _read: dict[str, ContainerLog] = field(default_factory=dict)

    @contextmanager
    def expect_restore(self, deadline: Deadline) -> Iterator[None]:
        """Follow the operator while the caller puts it back as it was, and then wait until it is ready."""
        self.kube = self.kube.within(deadline)
        try:
            if self._is_changed:
                with log_and_ignore(HarnessError, "follow the operator's logs"):
                    self._follow_pods()
            yield
            if self._is_changed:
                self._wait_until_ready()
        finally:
            self._save_logs()

    def list_pods(self) -> list[Json]:
        return inspection.list_operator_pods(self.kube, self.installation)

    def read_queues(self) -> QueueSample:
        return self.queues.read(self.installation, self.kube.deadline)._replace(is_stopped=self._is_stopped)

    def open_marker(self, kind: str) -> Marker | None:
        path = self.installation.markers.get(kind)
        return Marker(self.kube, path, self._is_down) if path else None

    def _is_down(self) -> bool:
        statuses = (dig(pod, "status", "containerStatuses", default=[]) for pod in self.list_pods())
        states = ["running" in each.get("state", {}) for of_pod in statuses for each in of_pod]
        return bool(self.installation.workloads) and not (states and all(states))

    def read_log(self) -> tuple[ContainerLog, ...]:
        """Return what the operator has logged since the test began. A pod that has gone keeps what was last read."""
        since_start = replace(self.logs, since=self._started_at)
        gone = {file: log.model_copy(update={"gap": "its pod has gone"}) for file, log in self._read.items()}
        self._read = gone | {log.file: log for pod in self.list_pods() for log in since_start.read(self.kube, pod)}
        return tuple(self._read.values())

    def stop(self) -> None:
        self._begin_change()
        stop_workloads(self.kube, self._originals)
        self._is_stopped = True

    def start(self) -> None:
        for path, original in self._originals.items():
            self.kube.patch(path, {"spec": {"replicas": original["spec"]["replicas"]}})
        self._wait_until_ready()

    def find_pods_by_address(self, addresses: Collection[str]) -> list[Json]:
        if not addresses:
            return []
        return [pod for pod in self.list_pods() if dig(pod, "status", "podIP") in addresses]

    def kill(self, pods: list[Json]) -> None:
        """Delete these pods at once, and wait for their replacements."""
        self._begin_change()
        for pod in pods:
            self.kube.delete(paths.of_pod(pod), grace=0)
        wanted = sum(dig(self.kube.request("GET", path), "spec", "replicas", default=1) for path in self._originals)
        # For a moment, a workload's status still counts the pod that has gone, and so would pass the gate.
        self.kube.deadline.wait_for("the operator's new pod", lambda: self._count_ready_pods() >= wanted)
        self._wait_until_ready()

    def roll_out(self, change: OperatorChange) -> None:
        """Roll out the operator under test, with this change and no earlier one."""
        self._begin_change()
        workloads = copy.deepcopy(self._originals)
        container = manifests.find_operator_container(list(workloads.values()))
        if change.args:
            container["args"] = [*container.get("args", []), *change.args]
        if change.image:
            bare = {"image": change.image, "imagePullPolicy": "IfNotPresent"}
            container |= self.images.apply({"containers": [bare]})["containers"][0]
        if change.env:
            set_variables(container, change.env)
        for path, workload in workloads.items():
            if change.replicas and any(each is container for each in get_pod_spec(workload)["containers"]):
                workload["spec"]["replicas"] = change.replicas
            self.kube.patch(path, {"spec": _get_changeable_fields(workload)})
        self._wait_until_ready()

    def _count_ready_pods(self) -> int:
        pods = self.list_pods()
        for pod in pods:
            if crash := inspection.find_crash(self.kube, pod, self.installation):
                raise HarnessError(crash)
        return sum(bool(find_condition(pod, "Ready")) for pod in pods)

    def _begin_change(self) -> None:
        # New pods would hide that the old ones had crashed.
        if crash := inspection.find_crash_or_loss(self.kube, self.installation):
            raise HarnessError(crash)
        if not self._originals:
            self._originals = {path: self.kube.request("GET", path) for path in self.installation.workloads}
        self._follow_pods()
        self._is_changed = True
        self._update(self.installation.with_ready([]))

    def _follow_pods(self) -> None:
        for pod in self.list_pods():
            if (uid := pod["metadata"]["uid"]) not in self._followed:
                self._followed[uid] = self.logs.follow(self.kube, pod)

    def _save_logs(self) -> None:
        panic, exit_panics = save_followed(self._followed, self.installation.ready_pods)
        if panic and not self.installation.panic:
            self._update(self.installation.model_copy(update={"panic": panic}))
        if exit_panics and not self.installation.exit_panic:
            self._update(self.installation.model_copy(update={"exit_panic": exit_panics[0]}))

    def _wait_until_ready(self) -> None:
        self._is_stopped = False
        gate.wait_until_acting(self.kube, self.installation, self.namespace, self.site, self.queues)
        self.kube.deadline.wait_for("the operator's old pods to go", lambda: not self._has_terminating_pod())
        self._update(self.installation.with_ready(self.list_pods()))
        self._is_changed = any(
            _get_changeable_fields(self.kube.request("GET", path)) != _get_changeable_fields(was)
            for path, was in self._originals.items()
        )

    def _has_terminating_pod(self) -> bool:
        pods = inspection.list_workload_pods(self.kube, *self._originals.values())
        return any(dig(pod, "metadata", "deletionTimestamp") for pod in pods)

    def _update(self, installation: Installation) -> None:
        self.installation = installation
        self.remember(installation)


def _get_changeable_fields(workload: Json) -> Json:
    pod = get_pod_spec(workload)
    return {"replicas": workload["spec"]["replicas"], "template": {"spec": {"containers": pod["containers"]}}}
