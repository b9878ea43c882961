"""Choosing a provider. Each is imported on use, as not all of them load on every system."""

from typing import NamedTuple

from harness.clusters.handle import ClusterHandle, ProviderName
from harness.clusters.provider import LocalProvider, Provider
from harness.host.deadline import Deadline
from harness.host.images import docker
from harness.host.threads import importing
from harness.model.failures import HarnessError


def provider_for(handle: ClusterHandle) -> Provider:
    if handle.borrows:
        from harness.clusters.borrowed import Borrowed

        return Borrowed(handle)
    if handle.provider == "existing":
        from harness.clusters.existing import Existing

        return Existing(handle)
    if handle.provider == "gke":
        with importing:
            from harness.clusters.gke.provider import Gke

        return Gke(handle)
    return local_provider_for(handle)


def local_provider_for(handle: ClusterHandle) -> LocalProvider:
    if handle.provider == "kind":
        from harness.clusters.kind import Kind

        return Kind(handle)
    from harness.clusters.embedded.provider import Embedded

    return Embedded(handle)


class Choice(NamedTuple):
    provider: ProviderName
    why: str | None = None


def choose(deadline: Deadline) -> Choice:
    """For `--cluster auto`. Where neither can run, the embedded cluster is left to fail with its remedy."""
    from harness.clusters.embedded.namespaces import check_host

    try:
        check_host(deadline)
    except HarnessError as refusal:
        try:
            docker.check_engine(deadline)
        except HarnessError:
            return Choice("embedded", "there is no Docker engine to fall back on kind")
        return Choice("kind", f"using kind, because {refusal.failure.summary}")
    return Choice("embedded")
