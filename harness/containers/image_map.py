"""Map the images that manifests name to the ones that this build's cluster runs."""

import copy

from harness.containers import references
from harness.model.failures import Failure
from harness.model.kinds.registry import list_image_holders
from harness.model.objects import Json, list_containers
from harness.model.stored import Stored


def find_image_names(manifests: object) -> set[str]:
    return {image for holder in list_image_holders(manifests) if isinstance(image := holder.get("image"), str)}


class ImageMap(Stored, frozen=True):
    version: int = 1
    replacements: dict[str, str]
    # These are the full names of the images that were loaded onto the nodes.
    loaded: tuple[str, ...]
    # This says, by full name, why this host could not fetch an image for the nodes.
    unfetched: dict[str, Failure]
    offline: bool
    # This is the image that the operator's build command made.
    built_operator: str | None = None
    # These built-in names are replaced by stock images, which are run as `stock_user`.
    stock: tuple[str, ...] = ()
    stock_user: int | None = None
    # These flags have the operator inject other images than it would.
    operator_flags: tuple[str, ...] = ()
    # The release that the build upgrades from may have other code under the same names.
    built_earlier: str | None = None
    earlier_replacements: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)

    def for_earlier_release(self) -> "ImageMap":
        own = {"replacements": self.earlier_replacements, "built_operator": self.built_earlier, "operator_flags": ()}
        return self.model_copy(update=own)

    def apply(self, manifest: Json) -> Json:
        resolved = copy.deepcopy(manifest)
        containers = set(map(id, list_containers(resolved)))
        for container in list_image_holders(resolved):
            if not (isinstance(written := container.get("image"), str) and written):
                continue
            image = container["image"] = self.replacements.get(written, written)
            # A pull would fail or, worse, replace the image under test.
            is_loaded = references.normalise(image) in self.loaded
            is_local = is_loaded or (self.offline and not references.is_on_loopback(image))
            if is_local and id(container) in containers:
                container["imagePullPolicy"] = "Never"
        return resolved

    def explain_lack(self, written: str) -> str | None:
        """Say why the nodes cannot have this image, if that is known before a pod asks for it."""
        image = references.normalise(self.replacements.get(written, written))
        if reason := self.unfetched.get(image):
            return ": ".join([reason.summary, *reason.evidence[-1:]])
        is_ours = image in self.loaded or references.is_on_loopback(image)
        return f"the nodes are offline, and lack {image}" if self.offline and not is_ours else None

    def explain(self, failure: Failure) -> Failure:
        """Add the reason why this host could not fetch an image to a pod's failure to get that image."""
        if not (failure.image and (reason := self.unfetched.get(references.normalise(failure.image)))):
            return failure
        evidence = reason.summary, *reason.evidence
        return failure.model_copy(update={"evidence": evidence, "remedy": reason.remedy, "blame": reason.blame})
