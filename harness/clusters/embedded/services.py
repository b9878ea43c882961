"""Route Services' ClusterIPs with a kube-proxy on each node. A cluster that cannot do so starts without them."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness.clusters.embedded import daemons
from harness.clusters.embedded.nodes import Inside, Node
from harness.host import files, needs
from harness.model.failures import HarnessError
from harness.model.text import get_last_lines

_BRIDGE_FILTER = Path("/", needs.BRIDGE_FILTER)
_FIRST_SYNC_SECONDS = 60
_SYNC_FAILED = "nftables sync failed"
_BROKEN = "kube-proxy does not work on this host: "


def find_host_obstacle() -> str | None:
    if _BRIDGE_FILTER.exists():
        return None
    return "this host's kernel does not filter bridged traffic; run: sudo modprobe br_netfilter"


def start_proxy(inside: Inside, node: Node) -> None:
    command = daemons.make_proxy_command(node)
    inside.send(node, start=command, optional=list(command))


def wait_for_proxies(inside: Inside, nodes: Sequence[Node], logs: Path) -> str | None:
    """Wait until each node's rules are in place. Return the reason if that fails."""

    def find_state(node: Node) -> str | None:
        name = node.name_daemon("kube-proxy")
        log = files.read_end(logs / f"{name}.log")
        if name not in inside.send(node)["running"] or _SYNC_FAILED in log:
            said = re.findall(r"Error: .*", log)[:1] or get_last_lines(log, 1)
            return _BROKEN + "".join(said)
        return "ready" if "chain services" in inside.run_nft(node, "list chains ip") else None

    deadline = inside.deadline.at_most(_FIRST_SYNC_SECONDS)
    try:
        states = (deadline.wait_for("kube-proxy's first rules", partial(find_state, node)) for node in nodes)
        return next((state for state in states if state != "ready"), None)
    except HarnessError as problem:
        return _BROKEN + problem.failure.summary
