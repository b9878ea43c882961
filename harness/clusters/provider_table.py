"""This table declares the cluster providers. The pipeline reads a provider's row, and never asks for its name."""

from typing import NamedTuple


class ProviderInfo(NamedTuple):
    # This is "module:Class" in harness.clusters. It is imported on use, as some providers load large clients.
    implementation: str
    # Nobody else uses the cluster, so the harness may watch all of it, disrupt it and install its own operator.
    exclusive: bool = True
    # The cluster is deleted with its build.
    ephemeral: bool = True
    # The cluster runs on the host that made it. `--cluster auto` takes the first such provider that the host can run.
    local: bool = False
    # Images can be put on the nodes without a registry. `Provider.can_load_images` may override this.
    loads_images: bool = False
    # The nodes can reach container registries.
    has_egress: bool = True
    # It takes these of the settings that only some providers take. A dot leads into a table.
    settings: tuple[str, ...] = ()
    required_settings: tuple[str, ...] = ()
    # Its `kubernetes_version` must name a patch release.
    needs_full_version: bool = False
    # If it has only certain releases of Kubernetes, this lists them, from the oldest to the default.
    versions: tuple[str, ...] = ()
    # This is the default of `ready_timeout`. A stock kubelet takes minutes to mount a webhook's new certificate.
    ready_seconds: float = 600

    def find_version(self, wanted: str | None) -> str | None:
        """Return the latest of `versions` that is, or belongs to, the one that is wanted."""
        matching = [each for each in self.versions if not wanted or f"{each}.".startswith(f"{wanted}.")]
        return matching[-1] if matching else None


PROVIDERS = {
    "embedded": ProviderInfo(
        "embedded.provider:EmbeddedProvider",
        local=True,
        loads_images=True,
        has_egress=False,
        settings=("reuse", "kubernetes_version", "nodes", "gpus", "egress", "mount", "claim", "hf_cache"),
        versions=("1.29.4", "1.30.3", "1.31.4", "1.32.2", "1.32.3", "1.33.4", "1.34.0", "1.34.3"),
        ready_seconds=300,
    ),
    "kind": ProviderInfo(
        "kind:KindProvider",
        local=True,
        loads_images=True,
        settings=("reuse", "kind_node_image", "kubernetes_version", "nodes", "egress"),
        needs_full_version=True,
    ),
    "gke": ProviderInfo(
        "gke.provider:GkeProvider",
        settings=("kubernetes_version", "egress", "namespace", "gke.zones", "gke.gpu"),
        required_settings=("gke.project",),
    ),
    "existing": ProviderInfo(
        "existing:ExistingProvider",
        exclusive=False,
        ephemeral=False,
        loads_images=True,
        settings=("kubeconfig", "context", "namespace", "gke.cluster"),
    ),
}
LOCAL_PROVIDERS = tuple(name for name, info in PROVIDERS.items() if info.local)
