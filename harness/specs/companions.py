"""A companion is an object that a test creates before its job. One may serve hundreds of tests, so it is read once."""

from collections.abc import Iterator
from functools import cached_property

from harness.containers import references
from harness.kube import crds
from harness.model.kinds.registry import KINDS, is_training_job, list_image_holders
from harness.model.objects import Json, dig, get_name, list_mappings
from harness.specs import jobs, problems
from harness.specs.lints import manifests, runtimes
from harness.specs.lints.manifests import ManifestFindings
from harness.specs.reading.documents import Document, make_spec_error
from harness.specs.schema import object_schemas
from harness.specs.schema.object_schemas import OwnSchemas


class Companion:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.kind = str(document.data["kind"])
        self.identity = self.kind, get_name(document.data)
        self.is_runtime = runtimes.is_runtime(document.data)
        self.is_job = is_training_job(document.data)

    @cached_property
    def manifest(self) -> Json:
        """Return the object as the test creates it."""
        data = self.document.data
        if not (isinstance(dig(data, "metadata", "name"), str) and isinstance(data.get("apiVersion"), str)):
            hint = f"; {problems.suggest(self.kind, ['Test', *jobs.list_kind_names()])}" if "job" in data else ""
            raise make_spec_error(
                f"{self.document.where('kind')}: expected a Test, a training job, "
                f"or an object with an apiVersion and a name{hint}"
            )
        home = dig(data, "metadata", "namespace")
        if home and self.kind == "RoleBinding":
            # A subject with no namespace is in the binding's, wherever that goes.
            for subject in list_mappings(data, "subjects"):
                if subject.get("namespace") == home:
                    del subject["namespace"]
        return jobs.strip_server_fields(data)

    @cached_property
    def has_variables(self) -> bool:
        return "${{" in str(self.document.data)

    @cached_property
    def unknown_images(self) -> list[str]:
        return list(find_unknown_images(self.document.data))

    @cached_property
    def schemas(self) -> OwnSchemas:
        return object_schemas.read_own_schemas([self.document.data])

    @property
    def is_operators_crd(self) -> bool:
        """Say whether it is the CRD of a kind of job, which that kind's operator installs."""
        return self.kind == crds.KIND and any(kind.crd_name == self.identity[1] for kind in KINDS.values())

    def check(self, own: OwnSchemas, job: Json) -> ManifestFindings:
        if self.is_runtime or (own and (str(self.document.data.get("apiVersion")), self.kind) in own):
            return manifests.check(self.document.data, own, job)
        return self._findings

    @cached_property
    def _findings(self) -> ManifestFindings:
        return manifests.check(self.document.data, {})


def find_unknown_images(objects: object) -> Iterator[str]:
    for image in dict.fromkeys(str(container.get("image")) for container in list_image_holders(objects)):
        if image.startswith(references.BUILTIN_SCHEME) and image not in references.BUILTIN_IMAGES:
            yield f"there is no {image}; {problems.suggest(image, references.BUILTIN_IMAGES)}"
