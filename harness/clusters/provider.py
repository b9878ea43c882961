"""What the pipeline needs from any source of clusters."""

from abc import ABC, abstractmethod
from pathlib import Path

from harness.clusters.handle import ClusterHandle
from harness.host.deadline import Deadline
from harness.host.images import Image
from harness.kube.client import Kube


class Provider(ABC):
    # Whether deleting the cluster takes everything in it along, so that nothing needs removing first.
    disposable = True

    def __init__(self, handle: ClusterHandle) -> None:
        self.handle = handle

    @abstractmethod
    def create(self, deadline: Deadline) -> None:
        """Return once a pod can run."""

    @abstractmethod
    def connect(self, deadline: Deadline) -> Kube: ...

    @abstractmethod
    def load_image(self, image: Image, deadline: Deadline) -> None: ...

    @abstractmethod
    def delete(self, deadline: Deadline) -> None:
        """Works on a cluster that is half made, or already gone."""

    def kubeconfig(self) -> Path | None:
        return self.handle.kubeconfig

    def logs(self) -> dict[str, str]:
        """The cluster's own logs, by file name."""
        return {}
