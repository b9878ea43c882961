"""Configure the cluster's containerd, and talk to it."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from harness.clusters.embedded.inside import save_faults, save_watcher
from harness.clusters.embedded.inside.init import PIDS, ROOT
from harness.clusters.embedded.inside.monitor import REQUESTS
from harness.clusters.embedded.nodes import CNI_PLUGINS, CONTAINERD_SOCKET, Inside, Node
from harness.clusters.embedded.programs import PREFIX
from harness.containers import builtin
from harness.containers.loadable import REPOSITORY, Loadable
from harness.host import commands
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError, error

# Snapshots whose names start with this keep the layers that nodes use.
SHARED_SNAPSHOT = "shared-"
_CRI = 'plugins."io.containerd.grpc.v1.cri"'
_OWNER_TOO_HIGH = (
    "A file of the image has an owner beyond your subordinate ids. Use --cluster kind, "
    "or lengthen your first range in /etc/subuid and /etc/subgid until it is longer than that id."
)
# The node's monitor learns of each container's start and exit. The kubelet learns of an exit only once `delete`
# has returned, so that call waits for the monitor's last look. While any job's saves are watched, their watcher may
# edit each new container.
_TELL_MONITOR = f"""#!/bin/sh
for id; do :; done
case "$*" in
    *" create --bundle "*)
        for watched in {save_faults.WATCHED}/*; do :; done
        answer={save_watcher.REQUESTS}.$$
        [ -e "$watched" ] && mkfifo "$answer" &&
            {{ echo "$id $answer" > {save_watcher.REQUESTS} && read -r _ <&9; }} 9<> "$answer" ;;
    *" start $id") echo "start $id" > {REQUESTS} ;;
    *" delete $id")
        answer={REQUESTS}.$$
        mkfifo "$answer" && {{ echo "exit $id $answer" > {REQUESTS} && read -r _ <&9; }} 9<> "$answer" ;;
esac
"""
_EDIT_CONFIG = """
previous=
for word in "$@"; do
    if [ "$previous" = --bundle ]; then
        edited=$(jq -c '{edits}' "$word/config.json") || exit
        printf %s "$edited" > "$word/config.json"
    fi
    previous=$word
done
"""
# When a container exits, containerd 1.6.20 closes its output pipes without reading what is left in them.
# Just before that it calls `runc kill --all ID 9`, so that call returns only once containerd has read each pipe
# to its end and closed it. The wait is short unless the container has a PID namespace of its own,
# since otherwise a process that outlives it can keep a pipe open.
_RUNC_THAT_KEEPS_LOGS = f"""
case "$*" in
    *" kill --all "*" 9") ;;
    *) exec {PREFIX}/bin/runc "$@" ;;
esac
{PREFIX}/bin/runc "$@"
code=$?
shift $(($# - 2))
read -r containerd < {PIDS}/containerd
is_open() {{
    for descriptor in /proc/"$containerd"/fd/*; do
        [ "$descriptor" -ef "$1" ] && return
    done
}}
tries=100
grep -qsF '{{"type":"pid"}}' /run/containerd/io.containerd.runtime.v2.task/k8s.io/"$1"/config.json && tries=3000
for pipe in /run/containerd/io.containerd.grpc.v1.cri/containers/"$1"/io/*/"$1"-std[oe]*; do
    while [ -p "$pipe" ] && [ $((tries -= 1)) -gt 0 ] && is_open "$pipe"; do
        sleep 0.02
    done
done
exit $code
"""


def _make_runc_wrapper(containerd_version: str, groups: list[int]) -> str:
    edits = [f".process.user.additionalGids += {groups}"] if groups else []
    if containerd_version.startswith("1."):
        ending = _RUNC_THAT_KEEPS_LOGS
    else:
        # containerd 2 has no switch to do without cgroups, so they are taken out of each container's description.
        edits.append("del(.linux.cgroupsPath, .linux.resources)")
        ending = f'exec {PREFIX}/bin/runc --rootless=true "$@"\n'
    return _TELL_MONITOR + (_EDIT_CONFIG.format(edits=" | ".join(edits)) if edits else "") + ending


def make_files(containerd_version: str, nodes: Iterable[Node], groups: list[int]) -> dict[str, str]:
    """Every container is put in `groups`."""
    made = {f"{ROOT}/bin/runc": _make_runc_wrapper(containerd_version, groups)}
    for node in nodes:
        made[_get_config_path(node)] = _make_config(node)
        # In hairpin mode a pod can call itself through a Service.
        bridge = {"type": "bridge", "bridge": "pods0", "isDefaultGateway": True, "hairpinMode": True}
        plugins = [bridge | {"ipam": {"type": "host-local", "subnet": node.pod_network}}]
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins}
        made[f"{ROOT}/cni/{node.name}/pods.conflist"] = json.dumps(network)
    return made


def _make_config(node: Node) -> str:
    return f"""
        version = 2
        root = "{node.containerd_data}"
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [{_CRI}]
        sandbox_image = "{builtin.PAUSE.reference}"
        disable_cgroup = true
        disable_apparmor = true
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true
        [{_CRI}.containerd]
        snapshotter = "overlayfs"
        [{_CRI}.cni]
        bin_dir = "{CNI_PLUGINS}"
        conf_dir = "{ROOT}/cni/{node.name}"
    """


def _get_config_path(node: Node) -> str:
    return f"{ROOT}/containerd.{node.name}.toml"


def make_command(node: Node) -> dict[str, list[str]]:
    return {node.name_daemon("containerd"): [f"{ROOT}/bin/containerd", f"--config={_get_config_path(node)}"]}


def read_version(containerd: Path, deadline: Deadline) -> str:
    said = commands.run([containerd, "--version"], deadline, doing="run containerd", cause="host-unsupported")
    return said.split()[2].removeprefix("v")


class Runtime:
    """This talks to one node's containerd, or the image cache's, from the host."""

    def __init__(self, ctr: Path, inside: Inside, node: Node) -> None:
        self.inside = inside
        self.node = node
        self.socket = inside.get_path(f"{node.memory}{CONTAINERD_SOCKET}")
        self._ctr: list[str | Path] = [ctr, f"--address={self.socket}", "--namespace=k8s.io"]
        self._deadline = inside.deadline

    def run(self, doing: str, *words: str, feed: Callable[[IO[bytes]], None] | None = None) -> str:
        command: list[str | Path] = [*self._ctr, *words]
        try:
            return commands.run(command, self._deadline, doing=doing, cause="image-load-failed", feed=feed)
        except HarnessError as problem:
            if any("number of subordinate IDs" in line for line in problem.failure.evidence):
                problem.failure = problem.failure.model_copy(update={"remedy": _OWNER_TOO_HIGH})
            raise

    def list_names(self, what: str) -> list[str]:
        return self.run(f"list {what}", what, "list", "--quiet").split()

    def list_snapshots(self) -> list[str]:
        return [line.split()[0] for line in self.run("list snapshots", "snapshots", "list").splitlines()[1:]]

    def find_target(self, reference: str) -> tuple[str, str]:
        """Return the media type and the digest of an image's manifest or index."""
        rows = (line.split() for line in self.run("list images", "images", "list").splitlines())
        if not (row := next((row for row in rows if row[0] == reference), None)):
            raise error("image-load-failed", f"containerd has no image {reference} after importing it")
        return row[1], row[2]

    def forget_last_cluster(self) -> None:
        """Remove the last cluster's containers and snapshots, and every image name that is not a digest.

        A tag such as `operator:dev` must not mean, in this build, whatever an earlier one loaded.
        """
        if leftovers := self.list_names("containers"):
            self.run("remove old containers", "containers", "delete", *leftovers)
        if held := [name for name in self.list_snapshots() if name.startswith(SHARED_SNAPSHOT)]:
            self.run("let go of shared layers", "snapshots", "delete", *held)
        if foreign := [name for name in self.list_names("images") if not name.startswith(f"{REPOSITORY}/")]:
            self.run("remove old image names", "images", "delete", "--sync", *foreign)

    def name_if_present(self, image: Loadable) -> bool:
        """Return whether containerd is known to have the image, and if so give it its other names."""
        is_present = image.is_named_by_content and image.reference in self.list_names("images")
        if is_present and image.aliases:
            self.run(f"name {image.title}", "images", "tag", "--force", image.reference, *image.aliases)
        return is_present
