"""Drop what only a job's own site has on its machines: fast networks, devices, and the sidecars that serve them."""

import re

from harness.model.objects import Json, dig, get_name, list_mappings
from harness.specs.fitting import commands
from harness.specs.fitting.commands import GAP
from harness.specs.fitting.draft import Draft, list_containers
from harness.specs.fitting.placement import drop_metadata, drop_objects

_NETWORK = "its site's network"
_NETWORK_KEYS = r"cni\.cncf\.io|networking\.gke\.io|devices\.gke\.io|sriovnetwork\.openshift\.io"
_DEVICE_GROUPS = r"^resource\.(k8s\.io|nvidia\.com)$"
# This matches the names or the images of containers that drive a site's hardware, or reach its services.
_SIDECARS = re.compile(
    r"tcpx|tcpgpudmarxd|rxdm|nccl-(plugin|gib|fastsocket)|gpudirect|efa-(installer|device)|dcgm-exporter"
    r"|gcsfuse|gcs-fuse|cloud-?sql-proxy|istio-proxy|linkerd-proxy|vault-agent"
)
# These name a site's cards, or the libraries that drive them. NCCL and the others find what there is without them.
_VARIABLES = (
    r"(NCCL|GLOO|TP)_SOCKET_IFNAME|NCCL_(IB_(?!DISABLE)\w+|NET(_\w+)?|TOPO_FILE|TUNER_\w+|SHIMNET_\w+|FASTRAK_\w+"
    r"|GPUDIRECTTCPX_\w+)|FI_(PROVIDER|EFA_\w+)|UCX_(NET_DEVICES|TLS)|OMPI_MCA_(btl|oob)_tcp_if_include"
)
# In a command, a value can only be replaced. Every pod has eth0.
_REPLACEMENTS = {
    r"(?:NCCL|GLOO|TP)_SOCKET_IFNAME|UCX_NET_DEVICES": "eth0",
    "NCCL_NET": "Socket",
    "FI_PROVIDER": "tcp",
}
_MPI_REPLACEMENTS = {r"(?:btl|oob)_tcp_if_include": "eth0", "pml": "ob1"}


def drop_hardware(draft: Draft) -> None:
    drop_metadata(draft, _NETWORK_KEYS, _NETWORK)
    drop_metadata(draft, r"apparmor\.security\.beta\.kubernetes\.io", "its security profiles")
    drop_objects(draft, _NETWORK_KEYS, _NETWORK)
    drop_objects(draft, _DEVICE_GROUPS, "its claimed devices")
    for pod in draft.pods:
        _drop_sidecars(draft, pod)
        _leave_the_host(draft, pod)
        # A TrainJob has them beside its container's fields.
        claims = [claim for each in list_containers(pod) for claim in each.pop("resourceClaimsPerNode", None) or ()]
        for claim in (*claims, *(pod.pop("resourceClaims", None) or ())):
            draft.drop(f"the resource claim {claim.get('name')}", "its claimed devices")
        for holder in (pod, *list_containers(pod)):
            _drop_privileges(draft, holder.get("securityContext") or {})
            for resources in filter(None, map(holder.get, draft.kind.fit_fields.resources)):
                resources.pop("claims", None)
        for container in list_containers(pod):
            _use_pod_network(draft, container)
    _meet_without_etcd(draft)


def _drop_sidecars(draft: Draft, pod: Json) -> None:
    main = draft.kind.get_main_container({"spec": pod})
    for field in ("initContainers", "containers"):
        for container in list_mappings(pod, field):
            name = container.get("name", main)
            is_only = field == "containers" and len(pod[field]) == 1
            if name != main and not is_only and _SIDECARS.search(f"{name} {container.get('image')}"):
                pod[field].remove(container)
                draft.drop(f"the container {name}", f"the container {name}")


def _leave_the_host(draft: Draft, pod: Json) -> None:
    # Here the pods share a host, and so would share its ports.
    for key in ("hostNetwork", "hostIPC", "hostPID"):
        if pod.pop(key, None):
            draft.drop(key, _NETWORK if key == "hostNetwork" else "", is_obstacle=False)
    for port in (port for container in list_containers(pod) for port in list_mappings(container, "ports")):
        if number := port.pop("hostPort", None):
            draft.drop(f"the host port {number}", _NETWORK, is_obstacle=False)


def _drop_privileges(draft: Draft, context: Json) -> None:
    # It is asked for to reach a site's devices, and would hand this machine's to the job.
    if context.get("privileged"):
        del context["privileged"]
        draft.drop("privileged", "its privileges", is_obstacle=False)
    if context.pop("sysctls", None):
        draft.drop("the sysctls", "its sysctls", is_obstacle=False)
    for key in ("seccompProfile", "appArmorProfile"):
        if dig(context, key, "type") == "Localhost":
            del context[key]
            draft.drop(f"the {key}", "its security profiles")


def _use_pod_network(draft: Draft, container: Json) -> None:
    for variable in list_mappings(container, "env"):
        is_plain = variable.get("value") in ("eth0", "lo") or str(variable.get("value")).startswith("^")
        if re.fullmatch(_VARIABLES, variable["name"]) and not is_plain:
            container["env"].remove(variable)
            draft.drop(f"the variable {variable['name']}", _NETWORK, is_obstacle=False)

    def replace_with(plain: str) -> commands.Rewrite:
        def replace(name: str, value: str) -> str:
            if value in (plain, "lo") or value.startswith("^"):
                return value
            draft.note(f"changed {re.sub(GAP, ' ', name)} from {value} to {plain}", _NETWORK)
            return plain

        return replace

    for names, plain in _REPLACEMENTS.items():
        commands.rewrite_variables(container, names, replace_with(plain))
    for names, plain in _MPI_REPLACEMENTS.items():
        text = commands.rewrite_flags(commands.get_text(container), f"--?mca{GAP}{names}", replace_with(plain))
        commands.set_text(container, text)


def _meet_without_etcd(draft: Draft) -> None:
    """Let elastic ranks meet by themselves, unless the test brings the server that they were to meet at."""
    services = {get_name(obj) for obj in draft.companions if obj["kind"] == "Service"}
    if host := draft.kind.use_own_rendezvous(draft.job, services):
        draft.note(f"let the ranks meet at the first worker, and not at {host}", "its rendezvous", f"the server {host}")
