"""Offer the host's GPUs to pods, once a pod has computed on each of them."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness.clusters.embedded import gpu_driver, nodes
from harness.clusters.embedded.gpu_driver import VISIBLE_DEVICES, Driver
from harness.clusters.embedded.inside import peaks
from harness.clusters.embedded.nodes import FIRST, Node
from harness.clusters.handle import EmbeddedOptions
from harness.clusters.providers import Provider
from harness.containers import builtin
from harness.host import processes
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.nodes import count_gpus, list_nodes
from harness.kube.streams import read_log
from harness.model import labels
from harness.model.failures import Failure, HarnessError, error
from harness.model.objects import Json, dig, list_container_statuses
from harness.model.pods import GPU_RESOURCE
from harness.model.text import get_last_lines

_PODS = paths.core("pods", "kube-system")
_SOCKETS = "/var/lib/kubelet/device-plugins"
_POD_SECONDS = 90
_REMEDY = f"Repair the GPU or its driver, leave that GPU out of {VISIBLE_DEVICES}, or do without GPUs with --gpus none."


class HostGpus:
    """A GPU's failure never stops the boot. It is recorded on the first node, and fails the tests that need one."""

    def __init__(self, options: EmbeddedOptions, deadline: Deadline) -> None:
        self._options = options
        self._driver: Driver | None = None
        self._failure: Failure | None = None
        if options.gpus == "auto" or options.gpu_shares > 1:
            try:
                self._driver = gpu_driver.find_driver(options.visible_gpus, deadline)
            except HarnessError as problem:
                self._failure = problem.failure

    @property
    def binds(self) -> dict[str, str]:
        return self._driver.binds if self._driver else {}

    def sample_memory(self, cluster_end: int, logs: Path) -> None:
        """Follow the pods' GPU memory. `cluster_end` is a pipe that closes when the cluster's process 1 ends."""
        if not self._driver:
            return
        path = logs / peaks.GPU_FILE
        path.touch()
        # The kubelet, which serves the file, is another user.
        path.chmod(0o644)
        arguments = str(self._driver.libraries[0].parent), str(path), str(cluster_end)
        devices = (gpu.name for gpu in self._driver.gpus)
        command = processes.make_python_command("harness.clusters.embedded.gpu_memory", *arguments, *devices)
        with (logs / "gpu-memory.log").open("wb") as output:
            processes.detach(command, output, pass_fds=[cluster_end], cwd="/", env={})

    def offer(self, kube: Kube, cluster: Provider) -> str | None:
        """Serve the GPUs to the first node, or to all if they are shared. Return why there are none to serve."""
        shares = self._options.gpu_shares
        served = nodes.list_nodes(self._options.nodes) if shares > 1 else [FIRST]
        if self._driver:
            log.info("     checking this host's GPUs in a pod; --gpus none does without them")
            try:
                cluster.load_image(builtin.GPU_PLUGIN.loadable(), kube.deadline)
                thresholds = {str(gpu): _check_gpu(self._driver, gpu, kube) for gpu in self._driver.gpus}
                _serve(self._driver, thresholds, served, shares, kube)
            except HarnessError as problem:
                for node in served:
                    kube.delete(f"{_PODS}/{_name_plugin(node)}", grace=0)
                self._failure = problem.failure
        if self._failure:
            annotations = {labels.GPU_FAILURE_ANNOTATION: self._failure.model_dump_json()}
            kube.patch(f"/api/v1/nodes/{FIRST.name}", {"metadata": {"annotations": annotations}})
            return self._failure.summary
        if not self._driver and self._options.visible_gpus is not None:
            return f"{VISIBLE_DEVICES}={self._options.visible_gpus!r} names none of this host's GPUs"
        return None


def _check_gpu(driver: Driver, gpu: Path, kube: Kube) -> int | None:
    """Compute in a pod that has only this GPU. Return how many opens of its device show a use, if any number does."""
    name = f"gpu-check-{gpu.name}"
    summary = f"a pod cannot compute on {gpu}"
    devices = [str(path) for path in (gpu, *gpu_driver.list_control_devices())]
    container = {"command": ["python", "-m", "gpu_plugin.check", *devices]}
    pod = _make_pod(name, FIRST, container, driver.mounts | {path: path for path in devices}, restartPolicy="Never")
    kube.create(_PODS, pod)
    try:
        limit = kube.deadline.at_most(_POD_SECONDS)
        limit.wait_for("it to finish", lambda: _check_pod(kube, name) == "Succeeded")
        said = read_log(kube.connection, f"{_PODS}/{name}/log", {}).decode(errors="replace")
    except HarnessError as problem:
        summary += f": {problem.failure.summary}"
        if "/dev/nvidia-uvm" not in devices:
            summary += "; /dev/nvidia-uvm is missing, which `nvidia-modprobe -u -c 0` makes"
        raise error("gpu-unusable", summary, remedy=_REMEDY) from problem
    finally:
        kube.delete(f"{_PODS}/{name}", grace=0)
    threshold: int | None = json.loads(said.splitlines()[-1])
    log.debug("%s counts as used from %s opens", gpu, threshold)
    return threshold


def _name_plugin(node: Node) -> str:
    return f"{labels.GPU_PLUGIN_POD}-{node.name}"


def _serve(driver: Driver, thresholds: dict[str, int | None], served: Sequence[Node], shares: int, kube: Kube) -> None:
    control_devices = list(map(str, gpu_driver.list_control_devices()))
    host_paths = {path: path for path in (_SOCKETS, *thresholds, *control_devices)}
    gpus = list(thresholds.items())
    for node in served:
        # Each node begins with another GPU, so that pods on different nodes do not crowd onto one.
        first = node.index % len(gpus)
        offered = {
            "resource": GPU_RESOURCE,
            "gpus": dict(gpus[first:] + gpus[:first]),
            "shares": shares,
            "control_devices": control_devices,
            "mounts": driver.mounts,
            "port": labels.GPU_PLUGIN_PORT,
        }
        command = ["python", "-m", "gpu_plugin", json.dumps(offered)]
        container = {"command": command, "securityContext": {"runAsUser": 0}}
        # The plugin must come back with a node that was killed.
        pod = _make_pod(_name_plugin(node), node, container, host_paths, tolerations=[{"operator": "Exists"}])
        kube.create(_PODS, pod)
        if shares > 1:
            kube.patch(f"/api/v1/nodes/{node.name}", {"metadata": {"labels": {labels.GPU_SHARES_LABEL: str(shares)}}})

    def is_served() -> bool:
        for node in served:
            _check_pod(kube, _name_plugin(node))
        return count_gpus(list_nodes(kube)) == len(gpus) * shares * len(served)

    try:
        kube.deadline.at_most(_POD_SECONDS).wait_for("the kubelet to count the GPUs", is_served)
    except HarnessError as problem:
        raise error("gpu-unusable", f"the GPUs' device plugin failed: {problem.failure.summary}") from problem


def _check_pod(kube: Kube, name: str) -> str:
    """Return the pod's phase, or raise with its last line of output if it has failed."""
    pod = kube.request("GET", f"{_PODS}/{name}")
    ends = (dig(status, at, "terminated") for status in list_container_statuses(pod) for at in ("state", "lastState"))
    ended: Json = next((end for end in ends if end and end["exitCode"]), {})
    if ended or dig(pod, "status", "phase") == "Failed":
        said = ended.get("message") or dig(pod, "status", "message")
        said = said or read_log(kube.connection, f"{_PODS}/{name}/log", {}).decode(errors="replace")
        raise error("gpu-unusable", "".join(get_last_lines(said, 1)) or f"exit code {ended.get('exitCode')}")
    return str(dig(pod, "status", "phase"))


def _make_pod(name: str, node: Node, container: Json, host_paths: dict[str, str], **spec: object) -> Json:
    """`host_paths` maps paths in the pod to those on the node."""
    volumes, mounts = [], []
    for number, (inside, outside) in enumerate(host_paths.items()):
        volumes.append({"name": f"path-{number}", "hostPath": {"path": outside}})
        mounts.append({"name": f"path-{number}", "mountPath": inside, "readOnly": inside != _SOCKETS})
    image = {"image": builtin.GPU_PLUGIN.reference, "imagePullPolicy": "Never"}
    containers = [{"name": name, "volumeMounts": mounts, **image, **container}]
    placed = {"nodeName": node.name, "automountServiceAccountToken": False, "containers": containers}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": placed | {"volumes": volumes} | spec}
