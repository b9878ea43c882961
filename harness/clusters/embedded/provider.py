"""This provider makes and deletes the embedded cluster, and injects faults into its nodes."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness.clusters import registry
from harness.clusters.embedded import (
    boot,
    claims,
    disks,
    host_folders,
    image_cache,
    image_import,
    image_sharing,
    namespaces,
    nodes,
    programs,
)
from harness.clusters.embedded.inside.init import STOP_REASON_FILE, USED_HOST_PATH_FILE
from harness.clusters.embedded.inside.save_faults import EVENTS_FILE, WATCHED
from harness.clusters.embedded.nodes import FIRST, Inside, Node
from harness.clusters.embedded.runtime import Runtime
from harness.clusters.providers import LocalProvider, NodeFaults
from harness.containers.builtin import PAUSE
from harness.containers.loadable import Loadable
from harness.host import cache, dirs, files
from harness.host.deadline import Deadline
from harness.host.threads import run_parallel
from harness.kube.client import Kube
from harness.kube.connection import Connection
from harness.model.failures import bad_input, error
from harness.model.objects import Json, dig
from harness.model.text import get_last_lines


class EmbeddedProvider(LocalProvider, NodeFaults):
    @staticmethod
    def check_host(deadline: Deadline) -> str:
        namespaces.check_host(deadline)
        containerd = "is on PATH" if programs.find_containerd(deadline) else "comes from this distribution's packages"
        return f"user namespaces work, and containerd {containerd}"

    def check_plan(self) -> None:
        programs.choose_version(self.handle.version)
        for source, target, is_writable in self.handle.embedded.mounts:
            flag = claims.find_flag(target)
            if not Path(source).is_dir():
                raise bad_input(f"{flag}: {source} is not a folder", remedy="Name a folder of this host.")
            for own in (dirs.get_cache_dir(), dirs.get_state_dir()):
                if is_writable and own.resolve().is_relative_to(Path(source).resolve()):
                    summary = f"{flag}: pods may not write to {source}, because the harness's own {own} is in it"
                    raise bad_input(summary, remedy="Name the folder that the job writes to, or leave out :rw.")
            # All of a claim is opened to pods, and the state folder has the clusters' keys.
            if flag != claims.MOUNT and dirs.get_state_dir().resolve().is_relative_to(Path(source).resolve()):
                summary = (
                    f"{flag}: pods may not read {source}, because the harness's own {dirs.get_state_dir()} is in it"
                )
                raise bad_input(summary, remedy="Name the folder that holds the data.")

    def fetch_programs(self, deadline: Deadline) -> None:
        kubernetes = partial(programs.fetch_kubernetes, version=self.handle.version)
        run_parallel(partial(fetch, deadline) for fetch in (kubernetes, programs.fetch_containerd, PAUSE.build))

    def create(self, deadline: Deadline) -> None:
        self.check_plan()
        namespaces.check_host(deadline)
        with cache.hold(deadline):
            self.fetch_programs(deadline)
            boot.Boot(self, deadline).run()

    def find_kubectl(self) -> Path:
        return programs.fetch_kubernetes(Deadline(10), self.handle.version) / "bin/kubectl"

    def is_running(self) -> bool:
        entry = registry.find(self.handle.name)
        return bool(entry and entry.init and entry.init.is_running())

    def check_alive(self) -> None:
        logs = self.folder / "logs"
        if not logs.is_dir():
            raise error("cluster-unreachable", f"there is no embedded cluster named {self.handle.name}")
        is_running = self.is_running()
        if (reason := files.read_end(logs / STOP_REASON_FILE)) or not is_running:
            said = get_last_lines(files.read_end(logs / f"{reason.partition(' ')[0]}.log"), 10)
            raise error("cluster-crashed", f"the cluster stopped: {reason or 'it was killed'}", said)

    def find_node_change(self, deadline: Deadline) -> str | None:
        inside, _ = self._enter(deadline)
        live = self._list_live_nodes(inside)
        if dead := [node.name for node in self._nodes if node not in live]:
            return f"{dead[0]} is down"
        if inside.get_path(USED_HOST_PATH_FILE).exists():
            return "a pod may have left files on a node"
        if changed := host_folders.find_changed_claim(self.handle):
            return f"{changed} has changed"
        host_folders.grant(self.handle, namespaces.IdMap.for_this_user())
        return None

    def connect(self, deadline: Deadline) -> Kube:
        self.check_alive()
        connection = Connection(self.kubeconfig(), key_folder=self.folder, check_cluster_alive=self.check_alive)
        return Kube(connection, deadline)

    def load_image(self, image: Loadable, deadline: Deadline) -> None:
        inside, ctr = self._enter(deadline)
        runtimes = (Runtime(ctr, inside, node) for node in self._nodes)
        if lacking := [runtime for runtime in runtimes if not runtime.name_if_present(image)]:
            with image_cache.open_for_writing(self.folder, programs.fetch_containerd(deadline), deadline) as writer:
                image_import.load(writer, image)
                image_sharing.share(image, writer, lacking)

    def logs(self, deadline: Deadline, *, after_failure: bool) -> dict[str, str]:
        # A pod that mounts the node's /var/log could leave a link there, which would lead to a file of the host.
        found = (path for path in sorted(self.folder.glob("logs/*.log")) if not path.is_symlink())
        return {path.name: files.read_end(path, 1 << 20) for path in found}

    def delete(self, deadline: Deadline) -> None:
        folder = self.folder
        if (entry := registry.find(self.handle.name)) and entry.init:
            entry.init.kill(deadline)
        if entry and entry.handle.embedded.mounts:
            host_folders.revoke(entry.handle, namespaces.IdMap.for_this_user(), deadline)
        disks.remove(folder, deadline)
        namespaces.remove_tree(folder, deadline)

    @property
    def node_faults(self) -> NodeFaults:
        return self

    def kill_node(self, name: str, deadline: Deadline) -> None:
        inside, _ = self._enter(deadline)
        inside.kill_node(self._get_extra_node(name))

    def start_node(self, name: str, deadline: Deadline) -> None:
        inside, ctr = self._enter(deadline)
        node = self._get_extra_node(name)
        starting = self.folder / f"starting-{name}"
        if name in inside.send(FIRST)["running"]:
            if not starting.exists():
                return
            # An earlier start was cut short, and may have left the node without its daemons.
            inside.kill_node(node)
        starting.touch()
        boot.restart_node(inside, ctr, node, self.handle.embedded, self.connect(deadline))
        starting.unlink()

    def signal_pod(self, pod: Json, signal: int, deadline: Deadline) -> None:
        inside, _ = self._enter(deadline)
        for node in self._list_live_nodes(inside):
            if node.name == dig(pod, "spec", "nodeName"):
                inside.send(node, signal={"uid": pod["metadata"]["uid"], "number": signal})

    def signal_process(self, pod: Json, container: str, rank: int | None, signal: int, deadline: Deadline) -> str:
        inside, _ = self._enter(deadline)
        request = {"uid": pod["metadata"]["uid"], "container": container, "rank": rank, "number": signal}
        for node in self._list_live_nodes(inside):
            if node.name == dig(pod, "spec", "nodeName"):
                return str(inside.send(node, signal_process=request)["refusal"])
        return "is on a node that is down"

    def watch_saves(self, name: str, orders: dict[str, str], deadline: Deadline) -> Path:
        inside, _ = self._enter(deadline)
        inside.send(FIRST, write={f"{WATCHED}/{name}/{file}": text for file, text in orders.items()})
        return inside.get_path(f"{WATCHED}/{name}/{EVENTS_FILE}")

    def forget_saves(self, name: str, deadline: Deadline) -> None:
        inside, _ = self._enter(deadline)
        inside.send(FIRST, remove=[f"{WATCHED}/{name}"])

    def partition(self, owner: str, addresses: Sequence[str], deadline: Deadline) -> None:
        pair = f"{{ {', '.join(addresses)} }}"
        rule = f"ip saddr {pair} ip daddr {pair} counter drop"
        chain = f"chain cut {{ type filter hook forward priority filter; {rule}; }}"
        self._run_nft_everywhere(f"table ip {_name_table(owner)} {{\n{chain}\n}}", deadline)

    def count_dropped(self, owner: str, deadline: Deadline) -> int:
        # A node that has restarted has no such table, and only one that exists can be listed.
        self._run_nft_everywhere(f"add table ip {_name_table(owner)}", deadline)
        listed = self._run_nft_everywhere(f"list table ip {_name_table(owner)}", deadline)
        return sum(int(count) for count in re.findall(r"counter packets (\d+)", listed))

    def heal(self, owner: str, deadline: Deadline) -> None:
        # A node that has restarted has no such table, and only one that exists can be deleted.
        self._run_nft_everywhere(f"add table ip {_name_table(owner)}\ndelete table ip {_name_table(owner)}", deadline)

    @property
    def _nodes(self) -> list[Node]:
        return nodes.list_nodes(self.handle.embedded.nodes)

    def _get_extra_node(self, name: str) -> Node:
        if not (found := next((node for node in self._nodes[1:] if node.name == name), None)):
            remedy = "Do not bind the replica to that node."
            raise error("invalid-job-spec", f"the node {name} cannot be killed alone", remedy=remedy)
        return found

    def _run_nft_everywhere(self, script: str, deadline: Deadline) -> str:
        inside, _ = self._enter(deadline)
        return "".join(inside.run_nft(node, script) for node in self._list_live_nodes(inside))

    def _list_live_nodes(self, inside: Inside) -> list[Node]:
        running = inside.send(FIRST)["running"]
        return [node for node in self._nodes if node == FIRST or node.name in running]

    def _enter(self, deadline: Deadline) -> tuple[Inside, Path]:
        """Return access to the running cluster, and the program that talks to its containerd."""
        self.check_alive()
        entry = registry.find(self.handle.name)
        assert entry and entry.init and entry.ctr  # noqa: PT018
        return Inside(entry.init.pid, deadline), entry.ctr


def _name_table(owner: str) -> str:
    return f"partition_{cache.make_key(owner)}"
