"""From files, folders and suite names to specs. Every problem in every file is reported at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from harness.host import places
from harness.host.images import builtin
from harness.model import redaction, tfjob
from harness.model.failures import HarnessError
from harness.model.objects import Json, containers, dig, name_of
from harness.specs import documents, problems
from harness.specs.documents import Document, invalid
from harness.specs.schema import Spec, TestDocument

_SET_BY_THE_SERVER = ("creationTimestamp", "generation", "managedFields", "ownerReferences", "resourceVersion", "uid")


def suites() -> dict[str, Path]:
    return {path.name: path for path in sorted(places.bundled("test_specs").iterdir()) if path.is_dir()}


def load(sources: Sequence[str], variables: Mapping[str, object] = {}) -> list[Spec]:
    specs: list[Spec] = []
    found: list[str] = []
    job_files: set[Path] = set()
    paths = {file.resolve(): file for source in sources for file in documents.files_in(_locate(source))}
    for path in paths.values():
        try:
            specs += load_file(path, variables)
        except HarnessError as problem:
            found += documents.problems_in(problem)
    for spec in specs:
        if isinstance(spec.declared.job, str):
            job_files.add((spec.source.parent / spec.declared.job).resolve())
    # A job that a test wraps may be meant to fail, so it does not run by itself too.
    specs = [spec for spec in specs if spec.source.resolve() not in job_files]

    first_with_name: dict[str, Spec] = {}
    for spec in specs:
        # In any case, as names become folders on file systems that may ignore it.
        if (first := first_with_name.setdefault(spec.name.lower(), spec)) is not spec:
            found.append(f"{spec.source}: the name {spec.name} is taken by a test in {first.source}")
    if found:
        raise invalid(*found)
    return specs


def _locate(source: str) -> Path:
    if source in suites():
        return suites()[source]
    if source.isidentifier() and not Path(source).exists():
        raise invalid(f"{source}: no such file, folder or suite; {problems.suggest(source, suites())}")
    return Path(source)


def load_file(path: Path, variables: Mapping[str, object] = {}) -> list[Spec]:
    subjects, companions = _split(path)
    if not subjects:
        raise invalid(f"{path}: it has no TFJob and no Test")
    return [_spec(document, companions) for document in subjects]


def _split(path: Path) -> tuple[list[Document], tuple[Json, ...]]:
    subjects, companions = [], []
    for document in documents.objects(documents.read(path)):
        redaction.protect_secrets_in(document.data)
        if document.data["kind"].lower() in ("test", tfjob.KIND.lower()):
            subjects.append(document)
        elif document.data["kind"] == "Namespace":
            continue  # The test is given one.
        elif isinstance(document.data.get("apiVersion"), str) and name_of(document.data):
            companions.append(_as_new(document.data))
        else:
            raise invalid(
                f"{document.where('kind')}: expected a Test, a TFJob, or an object with an apiVersion and a name"
            )
    return subjects, tuple(companions)


def _spec(document: Document, companions: tuple[Json, ...]) -> Spec:
    source = document.path
    if document.data["kind"].lower() != "test":
        job = _job(document)
        declared = _declaration(replace(document, data={"kind": "Test", "name": name_of(job), "job": job}))
    else:
        declared = _declaration(document)
        if isinstance(declared.job, str):
            jobs, more = _split(source.parent / declared.job)
            if len(jobs) != 1:
                raise invalid(f"{document.where('job')}: {declared.job} should hold one TFJob, and has {len(jobs)}")
            document, companions = jobs[0], companions + more
        else:
            document = document.child("job")
        job = _job(document)
    namespace = dig(document.data, "metadata", "namespace")
    notices = [f"{declared.name}: the namespace {namespace} in its manifest is replaced"] if namespace else []
    return Spec(declared.name, source, job, companions, declared, tuple(notices))


def _declaration(document: Document) -> TestDocument:
    try:
        return TestDocument.model_validate(document.data)
    except ValidationError as problem:
        found = problems.describe(problem, TestDocument)
        raise invalid(*(f"{document.where(*location)}: {message}" for location, message in found)) from problem


def _job(document: Document) -> Json:
    if found := list(_job_problems(document)):
        raise invalid(*found)
    return _as_new(document.data)


def _job_problems(document: Document) -> Iterator[str]:
    job = document.data
    if dig(job, "kind") != tfjob.KIND:
        yield f"{document.where('kind')}: expected an object of kind {tfjob.KIND}"
        return
    if job.get("apiVersion") != tfjob.API_VERSION:
        yield f"{document.where('apiVersion')}: apiVersion should be {tfjob.API_VERSION}"
    if not isinstance(dig(job, "metadata", "name") or dig(job, "metadata", "generateName"), str):
        yield f"{document.where('metadata')}: the job needs a metadata.name"
    if not (isinstance(roles := dig(job, "spec", "tfReplicaSpecs"), dict) and roles):
        yield f"{document.where('spec')}: the job needs spec.tfReplicaSpecs, with at least one role"
        return
    for role, replica in roles.items():
        for image in (str(container.get("image")) for container in containers(replica)):
            if image.startswith(builtin.SCHEME) and image not in builtin.IMAGES:
                hint = problems.suggest(image, builtin.IMAGES)
                yield f"{document.where('spec', 'tfReplicaSpecs', role)}: there is no {image}; {hint}"


def _as_new(obj: Json) -> Json:
    """Without what ties it to a namespace, or to an earlier life if it was saved by `kubectl get`."""
    metadata = {k: v for k, v in obj["metadata"].items() if k not in (*_SET_BY_THE_SERVER, "namespace")}
    # A fixed name lets a retried submission recognise its own job.
    generated = str(metadata.pop("generateName", "")).rstrip("-")
    metadata["name"] = metadata.get("name") or generated
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
