"""Define what the pipeline needs from a provider, and find the provider of a cluster."""

import pkgutil
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from harness.clusters import registry
from harness.clusters.handle import ClusterHandle
from harness.clusters.provider_table import LOCAL_PROVIDERS, PROVIDERS
from harness.containers.loadable import Loadable
from harness.host.deadline import Deadline
from harness.host.threads import import_lock
from harness.kube.client import Kube
from harness.model.failures import Failure, HarnessError, error
from harness.model.objects import Json


class NodeFaults(ABC):
    """These are the faults that only whoever runs a cluster's machines can inject."""

    @abstractmethod
    def kill_node(self, name: str, deadline: Deadline) -> None:
        """End everything on a node at once, without telling the API server."""

    @abstractmethod
    def start_node(self, name: str, deadline: Deadline) -> None:
        """Start a node that was killed, and return once it is ready."""

    @abstractmethod
    def signal_pod(self, pod: Json, signal: int, deadline: Deadline) -> None:
        """Send a signal to every process of a pod's containers, if any runs. Its object may have been deleted."""

    @abstractmethod
    def signal_process(self, pod: Json, container: str, rank: int | None, signal: int, deadline: Deadline) -> str:
        """Signal a container's local rank, or else its first process. Return why that cannot be done, or nothing."""

    @abstractmethod
    def watch_saves(self, name: str, orders: dict[str, str], deadline: Deadline) -> Path:
        """Write these files for the nodes' watchers of saves, and return the file to which they report."""

    @abstractmethod
    def forget_saves(self, name: str, deadline: Deadline) -> None: ...

    @abstractmethod
    def partition(self, owner: str, addresses: Sequence[str], deadline: Deadline) -> None:
        """Drop the packets between these pods, until `heal` is called for the same owner."""

    @abstractmethod
    def count_dropped(self, owner: str, deadline: Deadline) -> int:
        """Return how many packets the owner's partitions have dropped. Healing, or killing a node, loses its count."""

    @abstractmethod
    def heal(self, owner: str, deadline: Deadline) -> None: ...


class Provider(ABC):
    def __init__(self, handle: ClusterHandle) -> None:
        self.handle = handle

    @abstractmethod
    def create(self, deadline: Deadline) -> None:
        """Return once a pod can run."""

    @abstractmethod
    def connect(self, deadline: Deadline) -> Kube: ...

    @abstractmethod
    def delete(self, deadline: Deadline) -> None:
        """Delete the cluster, even if it is half made or already gone."""

    def pin_handle(self) -> ClusterHandle:
        """Return the handle with fixed values for all that someone else could change while the build runs."""
        return self.handle

    def check_plan(self) -> None:  # noqa: B027 (most have nothing to check)
        """Refuse a cluster that cannot be made, without sending any request."""

    def explain(self, failure: Failure, since: float) -> Failure:
        """Return the failure with what the provider knows of outages since that time."""
        return failure

    @property
    def node_faults(self) -> NodeFaults | None:
        return None

    def can_load_images(self, deadline: Deadline) -> bool:
        return self.handle.capabilities.loads_images

    def reaches_registries(self, deadline: Deadline) -> bool:
        return self.handle.capabilities.has_egress

    def find_image_content(self, reference: str) -> str | None:
        """Return a value that changes whenever a loaded image does, or None if the provider keeps no such record."""
        return None

    def load_image(self, image: Loadable, deadline: Deadline) -> None:
        raise error("image-load-failed", f"{image.title} cannot be loaded into a {self.handle.provider} cluster")

    def release_attachments(self, deadline: Deadline) -> None:  # noqa: B027 (most have none)
        """Remove what would outlive the cluster, such as a cloud's load balancers and disks."""

    def is_running(self) -> bool:
        """Say whether the cluster is still up. A provider that cannot tell without a request assumes so."""
        return True

    def keep(self) -> None:  # noqa: B027 (most have nothing to do)
        """Leave the cluster running until it expires, now that its build is over."""

    def describe_access(self) -> str:
        """Return a command for the user of a kept cluster."""
        return ""

    def list_client_options(self) -> list[str]:
        """Return the options that lead kubectl and `diagnose` to the cluster."""
        given = {"--kubeconfig": self.handle.kubeconfig, "--context": self.handle.context}
        return [word for option, value in given.items() if value for word in (option, str(value))]

    def find_kubectl(self) -> Path | None:
        """Return the kubectl that came with the cluster, if any did."""
        return None

    def logs(self, deadline: Deadline, *, after_failure: bool) -> dict[str, str]:
        """Return the cluster's own logs by file name. Those that are slow to get are returned only after a failure."""
        return {}


class LocalProvider(Provider):
    """A local provider's clusters run on the host that made them, and are listed in that host's registry."""

    @property
    def folder(self) -> Path:
        folder = registry.get_folder(self.handle.name)
        if self.handle.is_on_another_host and not folder.is_dir():
            summary = f"the {self.handle.provider} cluster {self.handle.name} is bound to the host {self.handle.host}"
            raise error("cluster-unreachable", summary, remedy="Run every step of the build on that host.")
        return folder

    def check_alive(self) -> None:
        """Raise the reason why the cluster has stopped, if it has and the provider knows."""

    def find_node_change(self, deadline: Deadline) -> str | None:
        """Say how the nodes' machines differ from new ones, if they do and the provider knows."""
        return None

    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def describe_access(self) -> str:
        return f"export KUBECONFIG={shlex.quote(str(self.kubeconfig()))}"

    def list_client_options(self) -> list[str]:
        return ["--kubeconfig", str(self.kubeconfig())]

    def keep(self) -> None:
        if entry := registry.find(self.handle.name):
            entry.model_copy(update={"handle": self.handle.model_copy(update={"kept": True})}).save()

    @staticmethod
    @abstractmethod
    def check_host(deadline: Deadline) -> str:
        """Say why this host can run such a cluster, or raise the reason why it cannot."""

    @abstractmethod
    def fetch_programs(self, deadline: Deadline) -> None:
        """Fetch the programs that `create` needs."""

    @abstractmethod
    def is_running(self) -> bool: ...


def _import_class(path: str) -> Any:
    with import_lock:
        return pkgutil.resolve_name(f"harness.clusters.{path}")


def get_provider(handle: ClusterHandle) -> Provider:
    path = "reused:ReusedProvider" if handle.borrows else handle.capabilities.implementation
    return cast(Provider, _import_class(path)(handle))


def get_local_provider(handle: ClusterHandle) -> LocalProvider:
    return cast(LocalProvider, _import_class(handle.capabilities.implementation)(handle))


def check_host(provider: str, deadline: Deadline) -> str:
    """Say why this host can run a local provider's clusters, or raise the reason why it cannot."""
    return str(_import_class(PROVIDERS[provider].implementation).check_host(deadline))


def choose_provider(deadline: Deadline) -> tuple[str, str | None]:
    """Return the provider for `--cluster auto`, and a notice if it is not the usual one that works.

    If the host can run none, the first is returned, so that provisioning fails with its remedy.
    """
    refusals: list[str] = []
    for name in LOCAL_PROVIDERS:
        try:
            check_host(name, deadline)
        except HarnessError as refusal:
            refusals.append(refusal.failure.summary)
        else:
            return name, f"using {name}, because {refusals[0]}" if refusals else None
    first, *others = LOCAL_PROVIDERS
    return first, f"this host cannot fall back on {' or '.join(others)}: {'; '.join(refusals[1:])}"
