"""A handle holds what any process needs to reach or delete a cluster, and no secret."""

import socket
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field

from harness.clusters.provider_table import PROVIDERS, ProviderInfo
from harness.host.processes import Process

if TYPE_CHECKING:
    ProviderName = str
else:
    ProviderName = Literal[*PROVIDERS]
CLUSTER_PATH = r"^projects/[^/]+/locations/[^/]+/clusters/[^/]+$"
_Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]
_ZONES = ("us-central1-a", "us-central1-b", "us-central1-c")


def _flag(default: Any, usage: str, text: str, **constraints: Any) -> Any:
    """Declare a key of `[gke]` that has a flag of its own."""
    flag, metavar = usage.split()
    return Field(default, description=text, json_schema_extra={"flag": flag, "metavar": metavar}, **constraints)


class GkeOptions(BaseModel, frozen=True, extra="forbid"):
    project: str | None = _flag(
        None, "--gke-project ID", "The Google Cloud project.", pattern=r"^[a-z0-9][a-z0-9.:-]*$"
    )
    zones: tuple[_Name, ...] = _flag(_ZONES, "--gke-zone ZONE", "The zones to try, in order.", min_length=1)
    channel: Literal["rapid", "regular", "stable", "extended"] = "regular"
    machine_type: str = "e2-standard-4"
    nodes: int = Field(1, ge=1)
    gpu: _Name | None = _flag(None, "--gke-gpu TYPE", "Add a pool of GPUs of this type, such as nvidia-l4.")
    # Without this, the machine follows from the GPUs.
    gpu_machine_type: str | None = None
    gpus_per_node: int = Field(1, ge=1)
    gpu_nodes: int = Field(1, ge=1)
    spot: bool = False
    network: str | None = None
    subnetwork: str | None = None
    service_account: str | None = None
    # A pod on its node's network has the rights of that account.
    allow_host_network: bool = False
    # This is merged into the cluster of the create request.
    patch: dict[str, Any] = Field(default_factory=dict)
    cluster: str | None = _flag(
        None,
        "--gke-cluster PATH",
        "The existing cluster, as projects/P/locations/L/clusters/NAME.",
        pattern=CLUSTER_PATH,
    )
    endpoint: str | None = None


class KindOptions(BaseModel, frozen=True):
    node_image: str | None = None
    workers: int = 0
    offline: bool = False


class EmbeddedOptions(BaseModel, frozen=True):
    nodes: int = 1
    # With auto or share:N, the host's GPUs are offered if they work.
    gpus: str = "none"
    # This is the user's CUDA_VISIBLE_DEVICES, if it was set.
    visible_gpus: str | None = None
    services: bool = False
    egress: bool = False
    # Tests will kill nodes, so Kubernetes must notice that in seconds.
    node_faults: bool = False
    # Each has a folder of the host, its path on the nodes, and whether it may be written.
    mounts: tuple[tuple[str, str, bool], ...] = ()

    @property
    def fake_gpus(self) -> int:
        """Return how many GPUs each node advertises without having them."""
        return int(self.gpus.partition("fake:")[2] or 0)

    @property
    def gpu_shares(self) -> int:
        """Return how many times a node offers each real GPU."""
        return int(self.gpus.partition("share:")[2] or 1)


class ClusterHandle(BaseModel, frozen=True):
    provider: ProviderName
    name: str
    # It expires at this time even if nothing deletes it, in seconds since the epoch.
    expires_at: int
    # A kept cluster belongs to no running build.
    kept: bool = False
    # With --reuse, this names the real cluster, and `name` only labels what the build makes.
    borrows: str | None = None
    # Only this process's builds may reuse the cluster, and it is deleted once the process has gone.
    reserved_by: Process | None = None
    # No build follows this one on the cluster that it borrows, so its teardown deletes that.
    is_last_use: bool = False
    host: str = Field(default_factory=socket.gethostname)
    kubeconfig: Path | None = None
    context: str | None = None
    # For an existing cluster, this is where that context led when the build began.
    server: str | None = None
    # This is the Kubernetes version that was asked for, if any.
    version: str | None = None
    embedded: EmbeddedOptions = EmbeddedOptions()
    kind: KindOptions = KindOptions()
    gke: GkeOptions = GkeOptions()

    @property
    def capabilities(self) -> ProviderInfo:
        """Return its provider's row of the table. A cluster that builds reuse is never ephemeral."""
        info = PROVIDERS[self.provider]
        return info._replace(ephemeral=False) if self.borrows else info

    @property
    def is_abandoned(self) -> bool:
        return self.reserved_by is not None and self.reserved_by.is_here() and not self.reserved_by.is_running()

    @property
    def is_on_another_host(self) -> bool:
        return self.capabilities.local and self.host != socket.gethostname()


def make_cluster_name() -> str:
    return f"tfjob-{uuid.uuid4().hex[:10]}"
