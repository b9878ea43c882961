"""From a handle to its provider. Each is imported on use, as not all of them load on every system."""

from harness.clusters.handle import ClusterHandle
from harness.clusters.provider import Provider


def provider_for(handle: ClusterHandle) -> Provider:
    if handle.provider == "existing":
        from harness.clusters.existing import Existing

        return Existing(handle)
    from harness.clusters.embedded.provider import Embedded

    return Embedded(handle)
