"""A stand-in for GKE's REST API, as its documentation describes it, errors included."""

import itertools
import json
import re
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.http import HANG_UP, LoopbackServer

PROJECT = "test-project"
VERSIONS = ["1.34.3-gke.100", "1.33.9-gke.7"]
_REGULAR = 2
_FAILURES = {
    "stockout": (14, "The zone does not have enough resources available to fulfill the request.", "GCE_STOCKOUT"),
    "late-quota": (8, "Not all instances are running.", "GCE_QUOTA_EXCEEDED"),
    "error": (13, "All cluster resources were brought up, but the nodes did not register.", "UNKNOWN"),
    "external-address": (
        9,
        "Not all instances running in IGM: Constraint constraints/compute.vmExternalIpAccess violated for project 123.",
        "UNKNOWN",
    ),
}
# These are refused at once, with status 400.
_REFUSALS = {
    "no-gpu": 'Accelerator type "nvidia-l4" does not exist in zone {zone}.',
    "no-machine": 'Invalid machine type "g2-standard-4" in zone "{zone}": GCE_NOT_FOUND',
}
# These are some of the machines that come with GPUs. N1 machines take the older GPUs instead.
_BUILT_IN_GPUS = {
    "g2-standard-4": ("nvidia-l4", 1),
    "g2-standard-8": ("nvidia-l4", 1),
    "g2-standard-24": ("nvidia-l4", 2),
    "a2-highgpu-1g": ("nvidia-tesla-a100", 1),
    "a2-ultragpu-4g": ("nvidia-a100-80gb", 4),
    "a3-highgpu-8g": ("nvidia-h100-80gb", 8),
}


def _error(code, status, message):
    return code, {"error": {"code": code, "status": status, "message": message}}


def _find_mismatch(config):
    machine = config.get("machineType", "e2-medium")
    for gpu in config.get("accelerators", []):
        kind, count = gpu["acceleratorType"], int(gpu["acceleratorCount"])
        is_attached = machine.startswith("n1-") and kind in ("nvidia-tesla-t4", "nvidia-tesla-v100")
        if not is_attached and _BUILT_IN_GPUS.get(machine) != (kind, count):
            return f"{count} of {kind} are not compatible with the machine type {machine}."
    return None


def _has_gke_metadata(config):
    return config.get("workloadMetadataConfig", {}).get("mode") in (2, "GKE_METADATA")


def _find_bad_exclusion(cluster):
    for name, window in cluster.get("maintenancePolicy", {}).get("window", {}).get("maintenanceExclusions", {}).items():
        length = datetime.fromisoformat(window["endTime"]) - datetime.fromisoformat(window["startTime"])
        if not timedelta(0) < length <= timedelta(days=30):
            return f"The maintenance exclusion {name} must end after it starts, and within 30 days."
    return None


def _format_time(seconds_ago=0):
    return (datetime.now(UTC) - timedelta(seconds=seconds_ago)).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


class FakeGke(LoopbackServer):
    def __init__(self):
        self.clusters = {}
        self.created = []
        # By zone: a key of _FAILURES or _REFUSALS, "quota", "silent-error" or "lost-reply".
        self.error = {}
        self.missing_zones = []
        # GKE answers for these zones as it does for one that is mistyped or that a policy forbids.
        self.denied_zones = ["us-centrall-a"]
        self.networks = ["default", "net"]
        self.allows_external_addresses = True
        # Creates last for as long as this is clear.
        self.may_finish = threading.Event()
        self.may_finish.set()
        self.refused_deletes = 0
        # The next requests get these statuses.
        self.hiccups = []
        self.access = {"endpoint": "127.0.0.1:1"}
        # A new cluster that has no IP address gives this as its endpoint.
        self.dns_endpoint = "127.0.0.1:1"
        self._operations = {}
        self._numbers = itertools.count()
        self._guard = threading.Lock()

    def hand_out(self, kubeconfig):
        config = json.loads(Path(kubeconfig).read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        auth = {
            "clusterCaCertificate": cluster["certificate-authority-data"],
            "clientCertificate": user["client-certificate-data"],
            "clientKey": user["client-key-data"],
        }
        self.access = {"endpoint": cluster["server"].removeprefix("https://"), "masterAuth": auth}

    def add(self, zone, name, labels=None, **overrides):
        fields = {"name": name, "location": zone, "status": "RUNNING", "resourceLabels": labels or {}}
        self.clusters[zone, name] = fields | self.access | overrides
        return f"projects/{PROJECT}/locations/{zone}/clusters/{name}"

    def maintain(self, zone, name, kind="REPAIR_CLUSTER", ended_ago=None):
        """Add an operation that GKE began by itself. Without an end, it lasts until `may_finish` is set."""
        self.may_finish.clear()
        with self._guard:
            operation = self._start(kind, zone, name, lambda _: None)
            if ended_ago is not None:
                operation.update(
                    status="DONE", startTime=_format_time(ended_ago + 300), endTime=_format_time(ended_ago)
                )

    def answer(self, request):
        found = re.fullmatch(rf"/v1/projects/{PROJECT}/locations/([^/]+)/(\w+)/?(.*)", request.path)
        if not found:
            return _error(403, "PERMISSION_DENIED", 'Required "container.clusters.create" permission(s)')
        zone, kind, name = found.groups()
        with self._guard:
            if self.hiccups:
                return _error(self.hiccups.pop(0), "INTERNAL", "Try again.")
            if zone == "nowhere":
                return _error(400, "INVALID_ARGUMENT", 'Location "nowhere" does not exist.')
            if zone in self.denied_zones:
                return _error(
                    403, "PERMISSION_DENIED", f"Permission denied on 'locations/{zone}' (or it may not exist)."
                )
            self._advance()
            if kind == "serverConfig":
                return 200, {"channels": [{"channel": _REGULAR, "validVersions": VERSIONS}]}
            if kind == "operations":
                here = {key: operation for key, (operation, _) in self._operations.items() if operation["zone"] == zone}
                return 200, here[name] if name else {"operations": list(here.values())}
            if request.method == "POST":
                return self._create(zone, json.loads(request.body)["cluster"])
            if not name:
                return 200, {"clusters": list(self.clusters.values()), "missingZones": self.missing_zones}
            if (zone, name) not in self.clusters:
                return _error(404, "NOT_FOUND", f"Not found: {name}.")
            return self._delete(zone, name) if request.method == "DELETE" else (200, self.clusters[zone, name])

    def _create(self, zone, cluster):
        name, trouble = cluster["name"], self.error.get(zone)
        if trouble == "quota":
            return _error(403, "PERMISSION_DENIED", 'Insufficient regional quota to satisfy request: resource "CPUS"')
        if (zone, name) in self.clusters:
            return _error(409, "ALREADY_EXISTS", f"Already exists: {name}.")
        if "nodePools" in cluster and ("nodeConfig" in cluster or "initialNodeCount" in cluster):
            return _error(400, "INVALID_ARGUMENT", "It's invalid to specify both node_config and a node pool.")
        configs = [pool.get("config", {}) for pool in cluster.get("nodePools", [])]
        refusals = [_REFUSALS.get(trouble, "").format(zone=zone), *map(_find_mismatch, configs)]
        pool = cluster.get("workloadIdentityConfig", {}).get("workloadPool")
        if pool not in (None, f"{PROJECT}.svc.id.goog") or (not pool and any(map(_has_gke_metadata, configs))):
            refusals.append(f"GKE_METADATA needs the workload pool {PROJECT}.svc.id.goog.")
        if (network := cluster.get("network", "default")) not in self.networks:
            refusals.append(f'Project "{PROJECT}" has no network named "{network}".')
        if refusal := next(filter(None, [*refusals, _find_bad_exclusion(cluster)]), None):
            return _error(400, "INVALID_ARGUMENT", refusal)
        if not (self.allows_external_addresses or cluster.get("networkConfig", {}).get("defaultEnablePrivateNodes")):
            trouble = "external-address"
        self.created.append((zone, cluster))
        self.add(zone, name, cluster.get("resourceLabels"))
        stored = self.clusters[zone, name]
        if endpoints := cluster.get("controlPlaneEndpointsConfig"):
            dns = endpoints.get("dnsEndpointConfig", {}) | {"endpoint": self.dns_endpoint}
            stored["controlPlaneEndpointsConfig"] = endpoints | {"dnsEndpointConfig": dns}
            if not endpoints.get("ipEndpointsConfig", {}).get("enabled", True):
                stored["endpoint"] = self.dns_endpoint
        stored["status"] = "PROVISIONING"

        def finish(operation):
            stored["status"] = "ERROR" if trouble in (*_FAILURES, "silent-error") else "RUNNING"
            if trouble in _FAILURES:
                code, message, condition = _FAILURES[trouble]
                operation.update(error={"code": code, "message": message}, clusterConditions=[{"code": condition}])

        operation = self._start("CREATE_CLUSTER", zone, name, finish)
        return HANG_UP if trouble == "lost-reply" else (200, operation)

    def _delete(self, zone, name):
        if self.clusters[zone, name]["status"] in ("PROVISIONING", "STOPPING"):
            self.refused_deletes += 1
            return _error(400, "FAILED_PRECONDITION", "Cluster is running incompatible operation.")
        self.clusters[zone, name]["status"] = "STOPPING"
        return 200, self._start("DELETE_CLUSTER", zone, name, lambda _: self.clusters.pop((zone, name)))

    def _start(self, kind, zone, name, finish):
        link = f"https://container.example.test/v1/projects/123/zones/{zone}/clusters/{name}"
        key = f"operation-{next(self._numbers)}"
        operation = {"name": key, "zone": zone, "operationType": kind, "status": "RUNNING", "targetLink": link}
        operation["startTime"] = _format_time()
        self._operations[key] = operation, finish
        return operation

    def _advance(self):
        """End an operation at the request after the one that began it."""
        for operation, finish in self._operations.values():
            if operation["status"] == "RUNNING" and self.may_finish.is_set():
                finish(operation)
                operation.update(status="DONE", endTime=_format_time())
