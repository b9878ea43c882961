"""The `[gke]` settings."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

CLUSTER_PATH = r"^projects/[^/]+/locations/[^/]+/clusters/[^/]+$"
_Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]


class GkeOptions(BaseModel, frozen=True, extra="forbid"):
    project: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9.:-]*$")
    zones: tuple[_Name, ...] = Field(("us-central1-a", "us-central1-b", "us-central1-c"), min_length=1)
    channel: Literal["rapid", "regular", "stable", "extended"] = "regular"
    machine_type: str = "e2-standard-4"
    nodes: int = Field(1, ge=1)
    gpu: _Name | None = None
    gpu_machine_type: str = "g2-standard-4"
    gpus_per_node: int = Field(1, ge=1)
    gpu_nodes: int = Field(1, ge=1)
    spot: bool = False
    network: str | None = None
    subnetwork: str | None = None
    service_account: str | None = None
    # Merged into the cluster of the create request.
    patch: dict[str, Any] = Field(default_factory=dict)
    # For --cluster existing.
    cluster: str | None = Field(None, pattern=CLUSTER_PATH)
    endpoint: str | None = None
