"""A cluster that somebody else made, and that stays."""

from harness.clusters.embedded import registry
from harness.clusters.embedded.provider import Embedded
from harness.clusters.provider import Provider
from harness.host.deadline import Deadline
from harness.host.images import SCHEME, Image
from harness.kube.client import Kube
from harness.kube.connection import Connection
from harness.model.failures import error


class Existing(Provider):
    disposable = False

    def create(self, deadline: Deadline) -> None:
        self.connect(deadline.at_most(10)).request("GET", "/version")

    def connect(self, deadline: Deadline) -> Kube:
        return Kube(Connection(self.handle.kubeconfig, self.handle.context), deadline)

    def load_image(self, image: Image, deadline: Deadline) -> None:
        server = self.connect(deadline).connection.server
        for kept in registry.entries():
            if kept.server == server and kept.is_running():
                return Embedded(kept.handle).load_image(image, deadline)
        name = f"{SCHEME}{image.name}"
        remedy = f'Name an image that it can pull: put "{name}" = "REGISTRY/IMAGE" under [images] in harness.toml.'
        raise error("image-load-failed", f"{name} cannot be loaded into an existing cluster", remedy=remedy)

    def delete(self, deadline: Deadline) -> None:
        """It is not ours to delete."""
