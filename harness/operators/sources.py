"""From `--operator` to manifests."""

from pathlib import Path

from harness.host import places
from harness.model import redaction
from harness.model.failures import HarnessError, bad_input
from harness.model.objects import Json, containers, name_of
from harness.specs import documents

REFERENCE = "reference"
NONE = "none"
# Kubeflow's own come to 3.7 MB.
_MAX_MANIFEST_BYTES = 32 << 20


def manifests(source: str, image: str | None) -> list[Json]:
    if source == NONE:
        return []
    path = places.bundled("images", "operator", "manifests") if source == REFERENCE else Path(source)
    remedy = "--operator takes reference, none, or a file or folder of Kubernetes manifests."
    try:
        read = [doc for file in documents.files_in(path) for doc in documents.read(file, _MAX_MANIFEST_BYTES)]
        found = list(documents.objects(read))
    except HarnessError as problem:
        raise bad_input(problem.failure.summary, remedy=remedy) from problem
    for document in found:
        redaction.protect_secrets_in(document.data)
        if not (isinstance(document.data.get("apiVersion"), str) and name_of(document.data)):
            raise bad_input(f"{document.where()}: an object needs an apiVersion and a metadata.name", remedy=remedy)
    if not found:
        raise bad_input(f"{path} holds no manifests", remedy=remedy)
    objects = [document.data for document in found]
    if image:
        _operator_container(objects)["image"] = image
    return objects


def _operator_container(objects: list[Json]) -> Json:
    candidates = [c for obj in objects if obj["kind"] == "Deployment" for c in containers(obj)]
    if len(candidates) > 1:
        candidates = [c for c in candidates if any(word in c.get("name", "") for word in ("operator", "manager"))]
    if len(candidates) != 1:
        remedy = "Set the image in the manifests, or map it under [images] in harness.toml."
        raise bad_input("--operator-image cannot tell which container is the operator", remedy=remedy)
    return candidates[0]
