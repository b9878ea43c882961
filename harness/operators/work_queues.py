"""Scrape the work queues of an operator's programs. Tests that ask at the same time share one scrape."""

import http.client
import re
import ssl
import threading
import weakref
from collections.abc import Callable
from typing import NamedTuple

from harness.host import clock
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.port_forward import forward_port
from harness.model import redaction
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, get_name
from harness.operators import inspection, queue_metrics
from harness.operators.installation import Installation
from harness.operators.queue_metrics import ProgramMetrics, Queue

_SCRAPE_SECONDS = 30
_MOST_BYTES = 32 << 20
# A pod that showed no metrics may only have been starting.
_SEARCH_AGAIN_SECONDS = 10
_TOKEN_SECONDS = 600
_ADDRESS_FLAG = re.compile(r"--?metrics[\w-]*addr\w*[= ]\S*:(\d+)")
_USUAL_PORT = 8080
_NO_ANSWER = (OSError, http.client.HTTPException, HarnessError)


class QueueSample(NamedTuple):
    # The scrape began at this time, by `clock.now()`.
    at: float
    # This has, for each of the operator's workloads, the metrics of those of its pods that have any, by their uids.
    programs: dict[str, dict[str, ProgramMetrics]]
    # The test has stopped the operator.
    is_stopped: bool = False

    @property
    def queues(self) -> dict[tuple[str, str], Queue]:
        pods = (each for pods in self.programs.values() for each in pods.items())
        return {(uid, name): queue for uid, metrics in pods for name, queue in metrics.queues.items()}

    @property
    def is_whole(self) -> bool:
        """Return whether every program shows its queues."""
        return bool(self.programs) and all(any(m.queues for m in pods.values()) for pods in self.programs.values())

    def list_leaderless(self) -> list[str]:
        votes = {path: {each.is_leading for each in pods.values()} for path, pods in self.programs.items()}
        return [path for path, said in votes.items() if said == {False}]


class WorkQueues:
    def __init__(self, connect: Callable[[Deadline], Kube]) -> None:
        self._connect = connect
        self._lock = threading.Lock()
        self._endpoints: dict[str, list[_Endpoint]] = {}
        self._searched_at = 0.0
        self._latest: QueueSample | None = None

    def read(self, installation: Installation, deadline: Deadline, *, is_fresh: bool = False) -> QueueSample:
        """Return the queues as they were after this call began. `is_fresh` says that the operator's pods are new."""
        asked_at = clock.now()
        with self._lock:
            if is_fresh:
                self.close()
            if is_fresh or not (self._latest and self._latest.at > asked_at):
                self._latest = self._scrape(self._connect(deadline), installation)
            return self._latest

    def close(self) -> None:
        endpoints, self._endpoints = self._endpoints, {}
        for endpoint in (each for found in endpoints.values() for each in found):
            endpoint.close()

    def _scrape(self, kube: Kube, installation: Installation) -> QueueSample:
        at = clock.now()
        is_known = all(self._endpoints.values()) or at - self._searched_at < _SEARCH_AGAIN_SECONDS
        if is_known and list(self._endpoints) == installation.workloads:
            try:
                programs = {path: {e.uid: e.scrape() for e in found} for path, found in self._endpoints.items()}
                if not (sample := QueueSample(at, programs)).list_leaderless():
                    return sample
            except _NO_ANSWER as problem:
                log.debug("the operator's metrics are no longer where they were: %r", problem)
        return QueueSample(at, self._search(kube, installation))

    def _search(self, kube: Kube, installation: Installation) -> dict[str, dict[str, ProgramMetrics]]:
        self.close()
        self._searched_at = clock.now()
        programs = {}
        for path in installation.workloads:
            pods = inspection.list_running_pods(kube, path)
            # A token of someone else's operator is not ours to ask for.
            found = list(filter(None, (_find_endpoint(kube, pod, is_ours=path in installation.paths) for pod in pods)))
            programs[path] = {endpoint.uid: metrics for endpoint, metrics in found}
            self._endpoints[path] = [endpoint for endpoint, _ in found]
            if not pods:
                # It is stopped, and may start at any moment.
                self._searched_at -= _SEARCH_AGAIN_SECONDS
        return programs


class _Endpoint:
    def __init__(self, kube: Kube, pod: Json, port: int, *, is_tls: bool) -> None:
        self.uid: str = pod["metadata"]["uid"]
        self.headers: dict[str, str] = {}
        self._http = http.client.HTTPConnection("localhost", port)
        # It must never connect by itself, which would be to this host.
        self._http.auto_open = 0
        self.close = weakref.finalize(self, self._http.close)
        self._http.sock = forward_port(kube.connection, pod, port, _SCRAPE_SECONDS)
        if is_tls:
            # The API server vouches for the pod, whose certificate is self-signed as a rule.
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            self._http.sock = tls.wrap_socket(self._http.sock)

    def scrape(self) -> ProgramMetrics:
        self._http.request("GET", "/metrics", headers=self.headers)
        answer = self._http.getresponse()
        text = answer.read(_MOST_BYTES).decode(errors="replace")
        if answer.status != 200:
            raise (PermissionError if answer.status == 401 else OSError)(f"HTTP {answer.status}")
        return queue_metrics.parse(text)


def list_metrics_ports(pod: Json) -> list[int]:
    containers = pod["spec"]["containers"]
    arguments = " ".join(word for each in containers for word in (*each.get("command", []), *each.get("args", [])))
    ports = [port for container in containers for port in container.get("ports", [])]
    named = [port["containerPort"] for port in ports if "metrics" in port.get("name", "")]
    annotated = dig(pod, "metadata", "annotations", "prometheus.io/port", default="")
    said = [*named, *map(int, _ADDRESS_FLAG.findall(arguments)), *map(int, re.findall(r"^\d+$", annotated))]
    # On the node's network, a port that the pod does not name may be another program's.
    return list(dict.fromkeys(said)) or ([] if pod["spec"].get("hostNetwork") else [_USUAL_PORT])


def _find_endpoint(kube: Kube, pod: Json, *, is_ours: bool) -> tuple[_Endpoint, ProgramMetrics] | None:
    for port in list_metrics_ports(pod):
        # The wrong guess leaves a line in the operator's log, so the likelier comes first.
        for is_tls in (True, False) if str(port).endswith("443") else (False, True):
            endpoint = None
            try:
                endpoint = _Endpoint(kube, pod, port, is_tls=is_tls)
                try:
                    return endpoint, endpoint.scrape()
                except PermissionError:
                    endpoint.headers = _authorise(kube, pod) if is_ours else {}
                    return endpoint, endpoint.scrape()
            except _NO_ANSWER as problem:
                log.debug("%s has no metrics on port %d: %r", get_name(pod), port, problem)
                if endpoint:
                    endpoint.close()
    return None


def _authorise(kube: Kube, pod: Json) -> dict[str, str]:
    """Return a header with a token of the pod's own account, which gives the pod nothing that it did not have."""
    account = paths.core("serviceaccounts", pod["metadata"]["namespace"], pod["spec"]["serviceAccountName"])
    bound = {"apiVersion": "v1", "kind": "Pod", "name": get_name(pod), "uid": pod["metadata"]["uid"]}
    with log_and_ignore(HarnessError, "get a token for the operator's metrics"):
        request = {"spec": {"expirationSeconds": _TOKEN_SECONDS, "boundObjectRef": bound}}
        token = kube.request("POST", f"{account}/token", request)["status"]["token"]
        redaction.protect(token)
        return {"Authorization": f"Bearer {token}"}
    return {}
