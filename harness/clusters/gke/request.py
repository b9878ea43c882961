"""Describe the cluster that GKE is asked for, with the labels by which `sweep` recognises it."""

import re
import time
from collections.abc import Mapping
from typing import Any

from harness.clusters.gke.identity import name_workload_pool
from harness.clusters.gke.machines import check_provisioning, choose_driver, choose_machine
from harness.clusters.handle import ClusterHandle
from harness.model.objects import Json, dig
from harness.specs.jobs import merge

_OWNER_LABEL, _OWNER = "owner", "tfjob-harness"
_EXPIRY_LABEL = "tfjob-harness-expires"
# Compute Engine's default account is often an Editor of the project, and a pod that gets onto its node can act as it.
_DEFAULT_ACCOUNT = re.compile(r"default|\d+-compute@developer\..*gserviceaccount\.com")
# Google gives that account these scopes. They let a node pull private images, and send logs and metrics.
_NARROW_SCOPES = (
    "devstorage.read_only",
    "logging.write",
    "monitoring",
    "service.management.readonly",
    "servicecontrol",
    "trace.append",
)
# GKE refuses an exclusion that is empty, or that leaves it too little time in a month.
_SHORTEST_EXCLUSION, _LONGEST_EXCLUSION = 3600, 7 * 86400
# The keys of these maps are the user's own, and keep their spelling.
_FREE_FORM_MAPS = ("labels", "resource_labels", "metadata", "sysctls", "tags")


def make_cluster_request(handle: ClusterHandle) -> Json:
    options = handle.gke

    def make_pool(name: str, count: int, **config: Any) -> Json:
        return {"name": name, "initial_node_count": count, "config": {"spot": options.spot, **config}}

    # There is always a CPU pool. It keeps the operator off the GPU nodes, which GKE only then taints.
    pools = [make_pool("cpu", options.nodes, machine_type=options.machine_type)]
    if options.gpu:
        accelerator = {
            "accelerator_type": options.gpu,
            "accelerator_count": options.gpus_per_node,
            "gpu_driver_installation_config": {"gpu_driver_version": choose_driver(options.gpu)},
        }
        machine = options.gpu_machine_type
        pools.append(make_pool("gpu", options.gpu_nodes, machine_type=machine, accelerators=[accelerator]))
    patch = _to_snake_case(options.patch)
    cluster = {
        "release_channel": {"channel": options.channel.upper()},
        "initial_cluster_version": handle.version,
        "network": options.network,
        "subnetwork": options.subnetwork,
        "node_pools": pools,
        "workload_identity_config": {"workload_pool": name_workload_pool(options.project or "")},
        # Ours is not added to the user's own policy, since GKE limits the exclusions that one may have.
        "maintenance_policy": None if "maintenance_policy" in patch else _exclude_upgrades(handle.expires_at),
    }
    # Our name and labels are applied last, so that a patch cannot make the cluster impossible to find or to sweep.
    ours = {"name": handle.name, "resource_labels": {_OWNER_LABEL: _OWNER, _EXPIRY_LABEL: str(handle.expires_at)}}
    request: Json = {key: value for key, value in cluster.items() if value}
    for changes in (patch, ours):
        request = merge(request, changes, can_remove=False)
    # This follows the patch, which may add a pool, or change one's account, GPUs or machine.
    pools = [_complete_pool(pool, options.service_account) for pool in request["node_pools"] or ()]
    return request | {"node_pools": pools}


def _complete_pool(pool: Json, account: str | None) -> Json:
    """Give the pool the account, the scopes, the metadata server and the machine for its GPUs, where it names none."""
    config = dict(pool.get("config") or {})
    if account := config.get("service_account") or account:
        config["service_account"] = account
    # An account that was made for the nodes is limited by its roles instead.
    scopes = _NARROW_SCOPES if _DEFAULT_ACCOUNT.fullmatch(account or "default") else ("cloud-platform",)
    config.setdefault("oauth_scopes", [f"https://www.googleapis.com/auth/{scope}" for scope in scopes])
    # This server gives a pod the identity of its Kubernetes service account. Image pulls still use the node's.
    config.setdefault("workload_metadata_config", {"mode": "GKE_METADATA"})
    for gpus in config.get("accelerators") or ():
        kind = dig(gpus, "accelerator_type", default="")
        count = int(float(dig(gpus, "accelerator_count", default=0)))
        config["machine_type"] = choose_machine(kind, count, config.get("machine_type"))
    check_provisioning(config)
    return pool | {"config": config}


def _exclude_upgrades(until: float) -> Json:
    start = time.time()
    end = start + min(max(until - start, _SHORTEST_EXCLUSION), _LONGEST_EXCLUSION)
    start_time, end_time = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) for moment in (start, end))
    return {"window": {"maintenance_exclusions": {_OWNER: {"start_time": start_time, "end_time": end_time}}}}


def get_expiry(labels: Mapping[str, str]) -> int | None:
    """Return the time at which the cluster expires, or None if it is not ours."""
    expiry = labels.get(_EXPIRY_LABEL, "")
    return int(expiry) if labels.get(_OWNER_LABEL) == _OWNER and expiry.isdigit() else None


def _to_snake_case(data: Any) -> Any:
    """Respell a patch's camelCase fields, which Google's documentation uses, in its client's snake_case."""
    if isinstance(data, list):
        return [_to_snake_case(item) for item in data]
    if not isinstance(data, dict):
        return data
    renamed = {re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", key): value for key, value in data.items()}
    return {key: _respell_field(key, value) for key, value in renamed.items()}


def _respell_field(field: str, value: Any) -> Any:
    # The user names each exclusion, but what it holds has GKE's fields.
    if field == "maintenance_exclusions" and isinstance(value, dict):
        return {name: _to_snake_case(window) for name, window in value.items()}
    return value if field in _FREE_FORM_MAPS else _to_snake_case(value)
