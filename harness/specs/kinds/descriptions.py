"""Read the descriptions of kinds that users bring, and say on which line each mistake is."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from harness.kube.schemas import Schema
from harness.model.failures import HarnessError, bad_input
from harness.model.kinds import registry
from harness.model.kinds.description import DOCUMENT_KIND, Description
from harness.model.objects import Json, dig
from harness.specs import problems
from harness.specs.problems import FieldProblem
from harness.specs.reading import documents
from harness.specs.reading.documents import Document
from harness.specs.schema.object_schemas import read_own_schemas

_MAX_CRD_BYTES = 32 << 20
_REMEDY = "Correct the description of the kind; docs/kinds.md explains each field."


def is_description(document: Document) -> bool:
    return dig(document.data, "kind") == DOCUMENT_KIND and "apiVersion" not in document.data


def load(paths: Iterable[Path]) -> None:
    """Make the kinds in these files known to this process."""
    found: list[str] = []
    for path in paths:
        try:
            read = documents.parse(documents.read_text(path, documents.MAX_SPEC_BYTES), path)
            if not (described := list(filter(is_description, read))):
                found.append(f"{path}: it describes no kind; a description starts with `kind: {DOCUMENT_KIND}`")
            for document in described:
                add(document)
        except HarnessError as refusal:
            found += documents.list_problems(refusal)
    if found:
        raise _make_error(found)


def add(document: Document) -> None:
    like = document.data.get("like")
    if "like" in document.data and like not in registry.PARENTS:
        hint = problems.suggest(str(like), registry.PARENTS)
        raise _make_error([f"{document.where('like')}: like: no bundled description has this name; {hint}"])
    written = registry.inherit(document.data)
    try:
        mistakes = [(at, f"{'.'.join(map(str, at))}: {why}") for at, why in _check(Description.model_validate(written))]
    except ValidationError as problem:
        mistakes = list(problems.describe(problem, Description, written))
    if not mistakes and isinstance(written["describes"].get("crd"), str):
        written["describes"] = written["describes"] | {"crd": _read_schema(document, written["describes"])}
    if mistakes:
        raise _make_error([f"{document.where(*at)}: {message}" for at, message in mistakes])
    registry.add(registry.make_kind(written))


def _read_schema(document: Document, described: Json) -> Schema:
    """Return the kind's schema from the CRD that its description names, relative to itself."""
    path = document.path.parent / described["crd"]
    where = f"{document.where('describes', 'crd')}: describes.crd"
    try:
        objects = [each.data for each in documents.list_objects(documents.read(path, _MAX_CRD_BYTES))]
    except HarnessError as refusal:
        raise _make_error([f"{where}: {problem}" for problem in documents.list_problems(refusal)]) from refusal
    kind, version = described["kind"], described["apiVersion"]
    if not (schema := read_own_schemas(objects).get((version, kind))):
        raise _make_error([f"{where}: {path} has no CRD with a schema for the {kind} of {version}"])
    return schema


def _check(described: Description) -> Iterator[FieldProblem]:
    """Yield what is wrong between the sections."""
    roles, pods, policy = described.roles, described.pods, described.policy
    if not (pods.role_label or roles.only):
        yield ("pods", "role_label"), "is required; name the label in which the operator writes each pod's role"
    if not (pods.role_label or pods.job_label):
        yield ("pods", "job_label"), "is required; name the label in which the operator writes the job's name"
    elif described.operator.creates != "pods" and not pods.job_label:
        yield ("pods", "job_label"), "is required, since the job does not own its pods; name the label with its name"
    if not (pods.index_label or pods.index_in_name or pods.unindexed_if):
        advice = "or say `index_in_name: true`, or `unindexed_if: true` if a role's pods cannot be told apart"
        yield ("pods", "index_label"), f"is required; name the label with each pod's number, {advice}"
    if roles.groups and not pods.group_label:
        yield ("pods", "group_label"), "is required with roles.groups; name the label with the group's number"
    if policy.managed_by and not policy.own_manager:
        yield ("policy", "own_manager"), "is required with managed_by; give the value that means this operator"
    named = ((("roles", "required"), roles.required), (("success", "leaders"), described.success.leaders))
    for at, names in named:
        for name in (name for name in names if roles.names and name not in roles.names):
            yield at, f"roles.names lacks {name}; {problems.suggest(name, roles.names)}"


def _make_error(found: list[str]) -> HarnessError:
    failure = documents.make_spec_error(*found).failure
    return bad_input(failure.summary, failure.evidence, cause=failure.cause, remedy=_REMEDY)
