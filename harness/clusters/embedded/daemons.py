"""Make the Kubernetes daemons' files and command lines. Paths are as the cluster sees them."""

import json
from typing import Any

from harness.clusters.embedded.inside.init import ROOT
from harness.clusters.embedded.inside.network import API_PORT, API_SERVICE_IP, ROUTER_IP
from harness.clusters.embedded.nodes import CONTAINERD_SOCKET, POD_NETWORK, SERVICE_NETWORK, Node, list_nodes
from harness.clusters.embedded.programs import PREFIX
from harness.clusters.handle import EmbeddedOptions
from harness.host.certificates import Authority, make_signing_key
from harness.model import labels

_ETC = f"{ROOT}/etc"
# etcd listens on sockets in ROOT, which only the cluster's root may open. That saves TLS, a third of its work.
# etcd takes only a name with a port, in its working folder.
_ETCD_SOCKET = "etcd:2379"
_ETCD_URL = f"unix://{_ETCD_SOCKET}"
_ETCD_PEER_URL = "unix://etcd:2380"
DNS_READY_LINE = "CoreDNS-"

_KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
    "clusterDNS": [ROUTER_IP],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    # Pods can reach the node, so it answers only those whom the API server vouches for.
    "authentication": {"anonymous": {"enabled": False}, "x509": {"clientCAFile": f"{_ETC}/ca.crt"}},
    "authorization": {"mode": "Webhook"},
    "readOnlyPort": 0,
    "healthzPort": 0,
    # With no cgroup for a pod, the kubelet panics when it resizes one, which a race can make it do unasked.
    "featureGates": {"KubeletInUserNamespace": True, "InPlacePodVerticalScaling": False},
    # The host's cgroups, firewall and sysctls are not ours.
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False,
    "failSwapOn": False,
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    # The host's disk is not ours either: however full it is, cached images and running pods stay.
    "localStorageCapacityIsolation": False,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "1Mi"},
    # This is how soon a changed Secret reaches a pod. Kubeflow's operator gets its certificate that way.
    "syncFrequency": "3s",
    # Rotation would drop the start of a long log.
    "containerLogMaxSize": "4Gi",
}

STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "kubernetes.io/host-path",
    "volumeBindingMode": "WaitForFirstConsumer",
}

# Every 20 s, Kubernetes marks each terminating pod that has no node as Failed. Only a test may end a played pod.
KEEP_PLAYED_PODS = {
    "matchConstraints": {
        "resourceRules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/status"]}
        ]
    },
    "matchConditions": [{"name": "by-kubernetes", "expression": "request.userInfo.username == 'control-plane'"}],
    "validations": [
        {
            "expression": "!has(object.metadata.deletionTimestamp) || !has(object.metadata.finalizers)"
            f" || !('{labels.PLAYED}' in object.metadata.finalizers)",
            "message": "a test plays this pod",
        }
    ],
}

# Kubernetes takes 50 s to notice a dead node. A starved host could trip these limits, so only tests that kill
# nodes get them.
_QUICK_LEASE = {"nodeLeaseDurationSeconds": 4}
_QUICK_MONITORING = "--node-monitor-period=1s --node-monitor-grace-period=8s --node-eviction-rate=100"
# A kubelet tells of a plugin's GPUs only when it next looks at its status, which is every 10 s by default.
_QUICK_STATUS = {"nodeStatusUpdateFrequency": "500ms", "nodeStatusReportFrequency": "5m"}


def make_files(
    authority: Authority, options: EmbeddedOptions, resolver: str | None, *, has_gpus: bool
) -> dict[str, str]:
    """Return the files by their paths. CoreDNS asks `resolver` about names outside the cluster."""
    api_names = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")
    identities = {"api": authority.issue("api", "system:masters", ("127.0.0.1", API_SERVICE_IP, ROUTER_IP, *api_names))}
    identities["monitor"] = authority.issue("monitor", "system:masters")
    users = {
        "control-plane": ("control-plane", "system:masters"),
        "coredns": ("coredns", "system:masters"),
        "kube-proxy": ("system:kube-proxy", ""),
    }
    contents = {
        "ca.crt": authority.certificate,
        "service-accounts.key": make_signing_key(),
        "Corefile": _make_corefile(resolver),
    }
    for node in list_nodes(options.nodes):
        name = node.name_daemon("kubelet")
        identities[name] = authority.issue("kubelet", hosts=(node.ip, node.name))
        users[name] = (f"system:node:{node.name}", "system:nodes")
        tls = {"tlsCertFile": f"{_ETC}/{name}.crt", "tlsPrivateKeyFile": f"{_ETC}/{name}.key"}
        quick = (_QUICK_LEASE if options.node_faults else {}) | (_QUICK_STATUS if has_gpus else {})
        contents[f"{name}.json"] = json.dumps(_KUBELET_CONFIG | tls | quick)
    server = f"https://{ROUTER_IP}:{API_PORT}"
    for name, identity in identities.items():
        contents[f"{name}.crt"] = identity.certificate
        contents[f"{name}.key"] = identity.key
    for name, (user, group) in users.items():
        contents[f"{name}.conf"] = authority.kubeconfig("embedded", server, user, group)
    return {f"{_ETC}/{name}": content for name, content in contents.items()}


def _make_corefile(resolver: str | None) -> str:
    # It listens on the router's own address, which every node reaches with or without kube-proxy.
    return f""".:53 {{
        bind {ROUTER_IP}
        errors
        kubernetes cluster.local in-addr.arpa {{
            kubeconfig {_ETC}/coredns.conf embedded
            ttl 1
        }}
        {f"forward . {resolver}" if resolver else ""}
    }}
    """


def _make_commands(**flags: str) -> dict[str, list[str]]:
    programs = {name.replace("_", "-"): text for name, text in flags.items()}
    return {name: [f"{PREFIX}/bin/{name}", *text.split()] for name, text in programs.items()}


STORAGE_AND_API = _make_commands(
    etcd=f"""
        --data-dir=/var/lib/etcd --unsafe-no-fsync --logger=zap --heartbeat-interval=40 --election-timeout=200
        --listen-client-urls={_ETCD_URL} --advertise-client-urls={_ETCD_URL} --enable-grpc-gateway=false
        --listen-peer-urls={_ETCD_PEER_URL} --initial-advertise-peer-urls={_ETCD_PEER_URL}
        --initial-cluster=default={_ETCD_PEER_URL}
    """,
    # Aggregator routing sends webhook calls straight to a pod, so they need no kube-proxy.
    # WatchList needs a newer etcd; with this one, a watch that names no version times out.
    kube_apiserver=f"""
        --secure-port={API_PORT} --advertise-address={ROUTER_IP} --service-cluster-ip-range={SERVICE_NETWORK}
        --tls-cert-file={_ETC}/api.crt --tls-private-key-file={_ETC}/api.key --client-ca-file={_ETC}/ca.crt
        --authorization-mode=Node,RBAC --anonymous-auth=false
        --enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement
        --etcd-servers=unix://{ROOT}/{_ETCD_SOCKET}
        --kubelet-client-certificate={_ETC}/api.crt --kubelet-client-key={_ETC}/api.key
        --kubelet-certificate-authority={_ETC}/ca.crt --kubelet-preferred-address-types=InternalIP
        --service-account-issuer=https://kubernetes.default.svc.cluster.local
        --service-account-key-file={_ETC}/service-accounts.key
        --service-account-signing-key-file={_ETC}/service-accounts.key
        --enable-priority-and-fairness=false
        --enable-aggregator-routing --allow-privileged --profiling=false --feature-gates=WatchList=false
    """,
)


def make_control_plane_commands(options: EmbeddedOptions) -> dict[str, list[str]]:
    """Return the daemons that start once the API server answers. Earlier, they would fail and back off."""
    return _make_commands(
        kube_controller_manager=f"""
            --kubeconfig={_ETC}/control-plane.conf --leader-elect=false --secure-port=0 --root-ca-file={_ETC}/ca.crt
            --service-account-private-key-file={_ETC}/service-accounts.key --kube-api-qps=200 --kube-api-burst=400
            --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins --enable-hostpath-provisioner
            {_QUICK_MONITORING if options.node_faults else ""}
        """,
        kube_scheduler=f"--kubeconfig={_ETC}/control-plane.conf --leader-elect=false --secure-port=0",
        coredns=f"-conf {_ETC}/Corefile",
    )


def make_kubelet_command(node: Node, options: EmbeddedOptions) -> dict[str, list[str]]:
    name = node.name_daemon("kubelet")
    node_labels = f"{labels.EMBEDDED_LABEL}=true,{labels.KILLABLE_LABEL}={'true' if node.index else 'false'}"
    if options.fake_gpus:
        node_labels += f",{labels.FAKE_GPUS_LABEL}=true"
    flags = f"--config={_ETC}/{name}.json --kubeconfig={_ETC}/{name}.conf --node-ip={node.ip}"
    return {name: _make_commands(kubelet=f"{flags} --node-labels={node_labels}")["kubelet"]}


def describe_monitor(node: Node, options: EmbeddedOptions) -> dict[str, Any]:
    """Return the settings of the process that enforces a node's limits."""
    return {
        "name": node.name_daemon("monitor"),
        "credentials": [f"{_ETC}/{name}" for name in ("ca.crt", "monitor.crt", "monitor.key")],
        "containerd": [f"{ROOT}/bin/containerd", f"--address={CONTAINERD_SOCKET}"],
        "host_folders": [target for _, target, _ in options.mounts],
    }


def make_proxy_command(node: Node) -> dict[str, list[str]]:
    # The host's table of connections is not ours to size. Before 1.31, the mode nftables needs its gate.
    flags = f"""
        --kubeconfig={_ETC}/kube-proxy.conf --hostname-override={node.name} --cluster-cidr={POD_NETWORK}
        --proxy-mode=nftables --feature-gates=NFTablesProxyMode=true --healthz-bind-address= --metrics-bind-address=
        --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
    """
    return {node.name_daemon("kube-proxy"): _make_commands(kube_proxy=flags)["kube-proxy"]}
