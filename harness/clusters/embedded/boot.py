"""Boot the embedded cluster, and bring one of its extra nodes back after it has been killed."""

import json
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from harness.clusters import registry
from harness.clusters.embedded import (
    cri,
    daemons,
    disks,
    egress,
    gpus,
    host_folders,
    image_cache,
    image_import,
    namespaces,
    nodes,
    programs,
    runtime,
    services,
)
from harness.clusters.embedded.inside import init
from harness.clusters.embedded.inside.network import ROUTER_IP
from harness.clusters.embedded.namespaces import IdMap
from harness.clusters.embedded.nodes import FIRST, Inside, Node
from harness.clusters.embedded.runtime import Runtime
from harness.clusters.handle import EmbeddedOptions
from harness.clusters.providers import LocalProvider
from harness.containers.builtin import PAUSE
from harness.host import certificates, dirs, files, packages
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.host.threads import run_parallel
from harness.kube import admission
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.nodes import are_nodes_ready, is_node_ready, list_nodes
from harness.model import labels
from harness.model.failures import HarnessError, error
from harness.model.objects import Json
from harness.model.pods import GPU_RESOURCE

_NFT_INSIDE = f"{init.ROOT}/nft"
_NOT_ASKED_FOR = "the embedded cluster routes ClusterIPs only if a test has such a Service, or `requires: [services]`"
# The API server idles for a second before it makes its roles and priority classes, and a kubelet needs neither.
_READY_FOR_KUBELETS = (
    "/readyz?exclude=poststarthook/rbac/bootstrap-roles"
    "&exclude=poststarthook/scheduling/bootstrap-system-priority-classes"
)


class Boot:
    def __init__(self, cluster: LocalProvider, deadline: Deadline) -> None:
        self.cluster = cluster
        self.deadline = deadline
        self._handle = cluster.handle
        self._options = cluster.handle.embedded
        self._nodes = nodes.list_nodes(self._options.nodes)
        # This says, for each capability that the cluster lacks, why it does.
        self._lacks = dict(labels.EMBEDDED_LACKS, services=_NOT_ASKED_FOR)
        self._binds: dict[str, str] = {}
        self._files: dict[str, str] = {}
        self._groups = [host_folders.choose_group(self._handle)] if self._options.mounts else []

    def run(self) -> None:
        self._containerd = programs.fetch_containerd(self.deadline)
        self._containerd_version = runtime.read_version(self._containerd["containerd"], self.deadline)
        self._prepare_network()
        self._gpus = gpus.HostGpus(self._options, self.deadline)
        self._binds |= self._gpus.binds
        with self._start_init():
            kube = self._start_daemons()
            if reason := self._gpus.offer(kube, self.cluster):
                log.info("     note: no GPU is offered, because %s", reason)
                self._lacks["gpu"] = reason
            lacks = {labels.LACKS_ANNOTATION: json.dumps(self._lacks)}
            kube.patch(f"/api/v1/nodes/{FIRST.name}", {"metadata": {"annotations": lacks}})

    def _prepare_network(self) -> None:
        options = self._options
        if not (options.services or options.egress):
            return
        try:
            if unpacked := programs.fetch_nft(self.deadline):
                self._binds[_NFT_INSIDE] = str(unpacked)
                self._files[f"{init.ROOT}/bin/nft"] = programs.make_nft_wrapper(_NFT_INSIDE)
            obstacle = services.find_host_obstacle()
        except HarnessError as problem:
            if options.egress:
                raise
            obstacle = f"kube-proxy needs nft, and {problem.failure.summary}"
        if options.egress:
            del self._lacks["egress"]
            self._files["/etc/resolv.conf"] = f"nameserver {ROUTER_IP}\n"
        if options.services and obstacle:
            self._lacks["services"] = obstacle
        elif options.services:
            del self._lacks["services"]

    @contextmanager
    def _start_init(self) -> Iterator[None]:
        """Start process 1, which ends the cluster unless this block finishes without an error."""
        handle = self._handle
        options = self._options
        ids = IdMap.for_this_user()
        slirp = packages.find_tool("slirp4netns", self.deadline) if options.egress else None
        self._logs = dirs.make_private_folder(dirs.get_state_dir(), "clusters", handle.name, "logs")
        ids.hand_over(self._logs)
        self._binds |= {f"{init.ROOT}/bin/{name}": str(path) for name, path in self._containerd.items()}
        self._binds |= {programs.PREFIX: str(programs.fetch_kubernetes(self.deadline, handle.version))}

        with ExitStack() as held:
            listener = held.enter_context(socket.create_server(("127.0.0.1", 0), backlog=256))
            self._root, locks = held.enter_context(image_cache.take(ids, self._containerd_version))
            (self.cluster.folder / image_cache.LINK).symlink_to(self._root)
            disk = disks.make(self.cluster.folder, self._root, ids, self.deadline)
            cluster_end, kept_by_init = os.pipe()
            for end in (cluster_end, kept_by_init):
                held.callback(os.close, end)
            starting = namespaces.start_init(
                self.deadline,
                disk=str(disk),
                binds=self._binds | {nodes.IMAGE_CACHE: str(self._root)},
                writable_binds={init.LOGS: str(self._logs)},
                groups=self._groups,
                host_folders=options.mounts,
                has_egress=options.egress,
                listener=listener.fileno(),
                keep_open=[listener.fileno(), kept_by_init, *locks],
                expires_at=handle.expires_at,
            )
            process, channel = held.enter_context(starting)
            self._server = f"https://127.0.0.1:{listener.getsockname()[1]}"
            # Only process 1 may hold it, or calls to a dead cluster would hang instead of being refused.
            listener.close()
            registry.ClusterEntry(handle=handle, init=process, server=self._server, ctr=self._containerd["ctr"]).save()
            host_folders.grant(handle, ids)
            self._inside = Inside(process.pid, self.deadline)
            try:
                channel.call()
            except OSError as problem:
                remedy = "Check each --mount; docs/embedded.md has the limits." if options.mounts else None
                raise error("host-unsupported", f"the cluster cannot start: {problem}", remedy=remedy) from problem
            self._inside.send(FIRST, write=self._files)
            if slirp:
                egress.start(self._inside, slirp, cluster_end, self._logs / "slirp4netns.log")
            self._gpus.sample_memory(cluster_end, self._logs)
            try:
                yield
            except HarnessError:
                # A daemon's death explains more than the request that it broke.
                self.deadline.pause(0.5)
                self.cluster.check_alive()
                raise
            channel.send()

    def _start_daemons(self) -> Kube:
        inside = self._inside
        options = self._options
        authority = certificates.Authority(self._handle.name)
        kubeconfig = authority.kubeconfig(self._handle.name, self._server, "admin", "system:masters")
        files.replace(self.cluster.kubeconfig(), kubeconfig.encode(), files.PRIVATE)
        resolver = egress.RESOLVER if options.egress else None
        written = daemons.make_files(authority, options, resolver, has_gpus=bool(self._gpus.binds))
        written |= runtime.make_files(self._containerd_version, self._nodes, self._groups)
        inside.send(FIRST, write=written, start=daemons.STORAGE_AND_API)

        # While the API server starts, empty the cache of all but our images, and give those to each node.
        with image_cache.open_for_writing(self.cluster.folder, self._containerd, self.deadline) as writer:
            writer.forget_last_cluster()
            image_import.load(writer, PAUSE.loadable())
        inside.send(FIRST, seed={node.containerd_data: nodes.IMAGE_CACHE for node in self._nodes})
        run_parallel(partial(_start_runtime, inside, self._containerd["ctr"], node, options) for node in self._nodes)

        kube = self.cluster.connect(self.deadline)
        self._wait_for("the API server", lambda: kube.connection.open("GET", _READY_FOR_KUBELETS, timeout=5).data)
        for node in self._nodes:
            inside.send(node, start=daemons.make_kubelet_command(node, options))
        self._wait_for("the API server", lambda: kube.connection.open("GET", "/readyz", timeout=5).data)
        inside.send(FIRST, start=daemons.make_control_plane_commands(options))
        kube.create("/apis/storage.k8s.io/v1/storageclasses", daemons.STORAGE_CLASS)
        if admission.is_served(kube):
            admission.enforce(kube, "tfjob-harness-played-pods", daemons.KEEP_PLAYED_PODS)

        # A kube-proxy that starts before its node is registered waits a second to look again.
        self._wait_for("the nodes to register", lambda: len(list_nodes(kube)) == len(self._nodes))
        routing = [] if "services" in self._lacks else self._nodes
        for node in routing:
            services.start_proxy(inside, node)
        for node in self._nodes:
            _advertise(kube, node, options, {"ephemeral-storage": str(shutil.disk_usage(self._root).free)})
        self._wait_for("the nodes to be ready for pods", lambda: are_nodes_ready(kube, len(self._nodes)))
        self._wait_for("CoreDNS", lambda: daemons.DNS_READY_LINE in files.read_end(self._logs / "coredns.log"))
        if reason := services.wait_for_proxies(inside, routing, self._logs):
            self._lacks["services"] = reason
        if options.services and "services" in self._lacks:
            log.info("     note: Services' ClusterIPs will not work, because %s", self._lacks["services"])
        return kube

    def _wait_for(self, what: str, is_ready: Callable[[], object]) -> None:
        def probe() -> object:
            self.cluster.check_alive()
            try:
                return is_ready()
            except ApiError:
                return None

        self.deadline.wait_for(what, probe)


def _start_runtime(inside: Inside, ctr: Path, node: Node, options: EmbeddedOptions) -> None:
    """Return once the node can take a kubelet, which exits if containerd does not answer its first call."""
    if node != FIRST:
        inside.start_node(node)
    inside.send(node, start=runtime.make_command(node), start_monitor=daemons.describe_monitor(node, options))
    path = Runtime(ctr, inside, node).socket
    # The request fails if containerd has died, and the node with it.
    inside.deadline.wait_for(f"containerd on {node.name}", lambda: inside.send(node) and cri.is_answering(path))


def _advertise(kube: Kube, node: Node, options: EmbeddedOptions, amounts: Json) -> None:
    """Add resources to a node's status that its kubelet does not count by itself."""
    if options.fake_gpus:
        amounts = amounts | {GPU_RESOURCE: str(options.fake_gpus)}
    kube.patch(f"/api/v1/nodes/{node.name}/status", {"status": {"capacity": amounts, "allocatable": amounts}})


def _get_last_report(node: Json) -> str:
    return max(str(condition["lastHeartbeatTime"]) for condition in node["status"]["conditions"])


def restart_node(inside: Inside, ctr: Path, node: Node, options: EmbeddedOptions, kube: Kube) -> None:
    """Start a node again as a machine would, with its disk as it was and its memory empty."""
    lease = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node.name}"
    last_renewal = kube.request("GET", lease)["spec"]["renewTime"]
    path = f"/api/v1/nodes/{node.name}"
    last_report = _get_last_report(kube.request("GET", path))
    _start_runtime(inside, ctr, node, options)
    inside.send(node, start=daemons.make_kubelet_command(node, options))
    if "services" not in labels.get_lacks(list_nodes(kube)):
        services.start_proxy(inside, node)

    def is_back() -> bool:
        has_renewed = kube.request("GET", lease)["spec"]["renewTime"] != last_renewal
        found = kube.request("GET", path)
        # A node that was down only briefly still has the status that its last kubelet left.
        return has_renewed and is_node_ready(found) and _get_last_report(found) != last_report

    inside.deadline.wait_for(f"the node {node.name} to be ready again", is_back)
    # A kubelet that starts sets what it does not know of to zero.
    _advertise(kube, node, options, {})
