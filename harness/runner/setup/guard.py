"""Every write of a test passes the guard. One that reaches beyond what the test made needs consent, and an undo.

A test's code is given no other way to the cluster or to its machines.
"""

import copy
import signal
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import urllib3

from harness.clusters.providers import NodeFaults
from harness.diagnosis.pod_history import is_finished, is_terminating
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import MERGE, RETRY_TIMEOUT, Kube
from harness.kube.connection import Connection
from harness.model import merge_patches, redaction
from harness.model.failures import HarnessError, error
from harness.model.objects import Json, dig, find_condition, get_name
from harness.model.pods import get_controller
from harness.operators import addons, api_proxy, marker
from harness.runner.setup.namespaces import NamespaceScope
from harness.runner.setup.undo_log import UndoEntry, UndoLog

# These only ask a question, though they are posted.
_REVIEW_GROUPS = ("/apis/authorization.k8s.io/", "/apis/authentication.k8s.io/")
# What these held goes with them, so making them again would not bring it back.
_LOST_WHEN_DELETED = ("namespaces", "nodes", "customresourcedefinitions", "persistentvolumes", "persistentvolumeclaims")


class Guard:
    def __init__(self, scope: NamespaceScope, log: UndoLog, machines: NodeFaults | None, *, has_consent: bool) -> None:
        """Take the scope's client, and give it one whose writes come here."""
        self.scope = scope
        self.has_consent = has_consent
        self.machines = GuardedMachines(machines, log) if machines else None
        # These are the paths of the build's markers, whose status every test may clear.
        self.markers: Collection[str] = ()
        self._kube = scope.kube
        self._log = log
        self._machines = machines
        scope.kube = Kube(_GuardedConnection(scope.kube.connection, self), scope.kube.deadline)

    def undo(self, deadline: Deadline) -> None:
        self._log.replay(self._kube.within(deadline), self._machines)

    def has_changed_shared_objects(self) -> bool:
        return any(entry.change in ("patch", "deletion", "lasting-deletion") for entry in self._log.read())

    def admit(self, method: str, path: str, query: Mapping[str, str], body: Json, content_type: str) -> Json:
        """Refuse a write, or store its undo and return the body to send."""
        if not (target := paths.parse(path)):
            raise _refuse(method, path, "its path names no resource")
        # A deletion's body overrides its query, and a proxy passes the query on.
        is_dry_run = query.get("dryRun") == "All" and method != "DELETE" and not target.subresource
        if is_dry_run or path.startswith(_REVIEW_GROUPS):
            return body
        if (method, target.subresource, body) == ("PATCH", "status", marker.QUESTION) and target.path in self.markers:
            return body
        if method == "POST" and not target.name:
            return self._admit_creation(target, body)
        if self._is_own(target):
            if method in ("PATCH", "PUT") and (added := dig(body, "metadata", "finalizers")):
                self._log.add(UndoEntry(change="finalizers", path=target.path, finalizers=added))
            return body

        self._require_consent(method, path)
        if api_proxy.is_command(target):
            self._log.add(UndoEntry(change="api-faults", path=self.scope.namespace))
        elif target.name and (method, target.subresource) in (("DELETE", ""), ("POST", "eviction")):
            self._note_deletion(target)
        elif target.name and target.subresource != "proxy" and (method == "PUT" or content_type == MERGE):
            self._note_change(target, body, is_replacement=method == "PUT")
        else:
            raise _refuse(method, path, "it could not be undone")
        return body

    def _admit_creation(self, target: paths.Target, obj: Json) -> Json:
        if self._is_in_own_namespace(target):
            return obj
        if not get_name(obj):
            # The name must be written down first, so the server cannot be left to choose it.
            name = dig(obj, "metadata", "generateName", default="") + uuid.uuid4().hex[:5]
            obj = merge_patches.combine(obj, {"metadata": {"name": name}})
        path = f"{target.path}/{get_name(obj)}"
        is_own_namespace = path == f"{paths.NAMESPACES}/{self.scope.namespace}"
        is_opt_in = "apiVersion" in obj and "kind" in obj and addons.is_opt_in(obj)
        if not (is_own_namespace or is_opt_in or target.namespace == self.scope.shared_namespace):
            self._require_consent("POST", path)
        return self.scope.claim(path, obj)

    def _is_own(self, target: paths.Target) -> bool:
        if self._is_in_own_namespace(target):
            return True
        if target.namespace == self.scope.shared_namespace and self.scope.has_named(target.name):
            return True
        if target.path not in self.scope.paths:
            return False
        # The test may have tried to make it, and found the name taken.
        found = self._find(target.path)
        return not found or self.scope.has_made(found)

    def _is_in_own_namespace(self, target: paths.Target) -> bool:
        return not self.scope.shared_namespace and target.namespace == self.scope.namespace

    def _require_consent(self, method: str, path: str) -> None:
        if not self.has_consent:
            raise error("consent-missing", f"{method} {path} reaches beyond the test, and this cluster is not ours")

    def _note_deletion(self, target: paths.Target) -> None:
        if not (before := self._find(target.path)) or is_terminating(before):
            return
        if target.plural in _LOST_WHEN_DELETED or (not get_controller(before) and _has_run_to_its_end(before)):
            self._log.add(UndoEntry(change="lasting-deletion", path=target.path))
        # A controller makes its own objects again.
        elif not get_controller(before):
            content = _drop_generated_selector(merge_patches.drop_server_fields(before))
            self._log.add(UndoEntry(change="deletion", path=target.path, content=content))

    def _note_change(self, target: paths.Target, body: Json, *, is_replacement: bool) -> None:
        path = f"{target.path}/{target.subresource}".removesuffix("/")
        if not (before := self._find(path)):
            if is_replacement:
                raise _refuse("PUT", path, "there is no such object")
            return
        patch = merge_patches.from_replacement(before, body) if is_replacement else body
        if target.plural in ("configmaps", "secrets") and patch.get("immutable") and not before.get("immutable"):
            raise _refuse("PATCH", path, "making it immutable could not be undone")
        if target.plural == "secrets" and "stringData" in patch:
            # The server moves these into `data`.
            changed = dict.fromkeys(patch["stringData"] or (), "changed")
            patch = merge_patches.combine({"data": {}}, patch | {"stringData": None})
            patch = merge_patches.combine(patch, {"data": changed})
        if undo := merge_patches.reverse(merge_patches.drop_server_fields(patch), before):
            self._log.add(UndoEntry(change="patch", path=path, content=undo))

    def _find(self, path: str) -> Json | None:
        found = self._kube.within(Deadline(RETRY_TIMEOUT, self._kube.deadline.stop)).find(path)
        if found and found.get("kind") == "Secret":
            redaction.protect_secrets_in(found)
        return found


def _has_run_to_its_end(obj: Json) -> bool:
    """Return whether making the object again would do its work a second time."""
    if obj.get("kind") == "Pod":
        return is_finished(obj)
    is_job = str(obj.get("kind")).endswith(("Job", "JobSet"))
    return is_job and any(find_condition(obj, ending) for ending in ("Complete", "Completed", "Succeeded", "Failed"))


def _drop_generated_selector(obj: Json) -> Json:
    """Drop the selector and labels that hold a Job's uid, since the server refuses them on another Job."""
    if obj.get("apiVersion") != "batch/v1" or obj.get("kind") != "Job" or dig(obj, "spec", "manualSelector"):
        return obj
    obj = copy.deepcopy(obj)
    obj["spec"].pop("selector", None)
    for holder in (obj, obj["spec"]["template"]):
        for name in ("controller-uid", "batch.kubernetes.io/controller-uid"):
            dig(holder, "metadata", "labels", default={}).pop(name, None)
    return obj


def _refuse(method: str, path: str, reason: str) -> HarnessError:
    remedy = "Outside a test's own namespace, create, delete or patch one object at a time."
    return error("invalid-job-spec", f"{method} {path} was not sent, as {reason}", remedy=remedy)


class _GuardedConnection(Connection):
    def __init__(self, connection: Connection, guard: Guard) -> None:
        # The base class is left without credentials, so nothing can be sent except through `open`.
        self._connection = connection
        self._guard = guard
        self.server = connection.server
        self.context = connection.context
        self.default_namespace = connection.default_namespace
        self.check_cluster_alive = connection.check_cluster_alive

    def __eq__(self, other: object) -> bool:
        # Tests share their watches if their connections are equal.
        return isinstance(other, _GuardedConnection) and other._connection is self._connection

    def __hash__(self) -> int:
        return hash(self._connection)

    def is_under_maintenance(self) -> bool:
        return self._connection.is_under_maintenance()

    def open(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        content_type: str = "application/json",
        timeout: float | None,
    ) -> urllib3.BaseHTTPResponse:
        if method.upper() not in ("GET", "HEAD"):
            body = self._guard.admit(method.upper(), path, query or {}, body or {}, content_type) or body
        return self._connection.open(method, path, query=query, body=body, content_type=content_type, timeout=timeout)


@dataclass(frozen=True)
class GuardedMachines:
    """Only a cluster of our own has machines that a test can reach, so no further consent is needed."""

    _machines: NodeFaults
    _log: UndoLog

    def kill_node(self, name: str, deadline: Deadline) -> None:
        self._log.add(UndoEntry(change="node-kill", path=name))
        self._machines.kill_node(name, deadline)

    def start_node(self, name: str, deadline: Deadline) -> None:
        self._machines.start_node(name, deadline)

    def partition(self, name: str, addresses: Sequence[str], deadline: Deadline) -> None:
        self._log.add(UndoEntry(change="partition", path=name))
        self._machines.partition(name, addresses, deadline)

    def count_dropped(self, name: str, deadline: Deadline) -> int:
        return self._machines.count_dropped(name, deadline)

    def heal(self, name: str, deadline: Deadline) -> None:
        self._machines.heal(name, deadline)

    def signal_pod(self, pod: Json, sent: signal.Signals, deadline: Deadline) -> None:
        self._machines.signal_pod(pod, sent, deadline)

    def signal_process(
        self, pod: Json, container: str, rank: int | None, sent: signal.Signals, deadline: Deadline
    ) -> str:
        return self._machines.signal_process(pod, container, rank, sent, deadline)

    def watch_saves(self, name: str, orders: dict[str, str], deadline: Deadline) -> Path:
        return self._machines.watch_saves(name, orders, deadline)

    def forget_saves(self, name: str, deadline: Deadline) -> None:
        self._machines.forget_saves(name, deadline)
