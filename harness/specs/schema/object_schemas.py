"""Check an object against its kind's schema. What only another release of its operator takes gets a note."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from harness.kube import crds, schemas
from harness.kube.crds import Release
from harness.kube.schemas import Schema
from harness.model.kinds.registry import KINDS, find_kind
from harness.model.objects import Json, dig, get_group
from harness.specs.problems import FieldProblem, Location
from harness.specs.schema import values

# These are the schemas of a user's CRDs, by apiVersion and kind.
OwnSchemas = Mapping[tuple[str, str], Schema]
_SUCCESSORS = dict.fromkeys(("annotations", "labels", "podSpecOverrides", "podTemplateOverrides"), "runtimePatches")


class SchemaFindings(NamedTuple):
    problems: list[FieldProblem]
    notes: list[FieldProblem]


def read_own_schemas(objects: Iterable[Json]) -> OwnSchemas:
    found = (obj for obj in objects if obj["kind"] == crds.KIND)
    return {
        (api_version, str(dig(crd, "spec", "names", "kind"))): schema
        for crd in found
        for api_version, schema in crds.read_versions(crd)
    }


def list_releases(obj: Json, own: OwnSchemas) -> list[Release]:
    """Return the object's schema in each release that is known, and first in the one that would be installed."""
    key = str(obj.get("apiVersion")), str(obj.get("kind"))
    kind = find_kind(obj)
    described = kind.description.describes.crd if kind and kind.api_version == key[0] else None
    if schema := own.get(key) or described or schemas.KINDS.get(key):
        return [Release("", "", schema)]
    if not (releases := crds.list_releases(*key)):
        return []
    # A runtime comes with its group's kind of job.
    kind = kind or next((each for each in KINDS.values() if each.group == get_group(obj)), None)
    pinned = kind.operator.release.partition("@")[2] if kind else ""
    first = next((release for release in releases if release.version == pinned), releases[-1])
    return [first, *(release for release in releases if release is not first)]


def check(obj: Json, own: OwnSchemas) -> SchemaFindings:
    findings = SchemaFindings([], [])
    if not (releases := list_releases(obj, own)):
        return findings
    # A saved object has a status, which is never sent.
    obj = {key: value for key, value in obj.items() if key != "status"}
    usual, *others = releases
    if not (found := list(values.find_problems(obj, usual.schema))):
        return findings
    elsewhere = [(release, list(values.find_problems(obj, release.schema))) for release in others]
    for at, message in found:
        # A release that does not know the enclosing field says nothing of this one.
        taking = [(release, each) for release, each in elsewhere if not any(is_within(at, place) for place, _ in each)]
        if not taking:
            findings.problems.append((at, message))
            continue
        inside = [[problem for problem in each if is_within(problem[0], at)] for _, each in taking]
        fewest = min(inside[::-1], key=len)
        findings.problems.extend(fewest)
        findings.notes.append((at, _describe_difference(at, message, usual, [release for release, _ in taking])))
    return findings


def _describe_difference(at: Location, message: str, usual: Release, taking: list[Release]) -> str:
    versions = " and ".join(", ".join(release.version for release in taking).rsplit(", ", 1))
    if not message.startswith("unknown key"):
        return f"this suits {usual.project} {versions}, but in {usual.version} it {message.removeprefix('it ')}"
    lack = f"this field is in {usual.project} {versions}, and not in {usual.version}"
    successor = _SUCCESSORS.get(str(at[-1])) if len(at) == 2 else None
    return f"{lack}, which has {successor} for it" if successor else lack


def is_within(at: Location, outer: Location) -> bool:
    return at[: len(outer)] == outer


def list_templates(obj: Json, own: OwnSchemas) -> Iterator[tuple[Location, Json]]:
    """Yield the pod templates that the object's schema knows of."""
    for release in list_releases(obj, own)[:1]:
        parts = {at: (part, rules) for at, part, rules in values.walk(obj, release.schema) if isinstance(part, dict)}
        for at, (_, rules) in parts.items():
            if rules.get("model") == "V1PodSpec" and at[-1] == "spec":
                yield at[:-1], parts[at[:-1]][0]


@functools.cache
def get_spec_shape(api_version: str, kind: str) -> Any:
    """Return the shape of a kind's `spec` in any release, as kube/schemas.py has shapes."""
    releases = list_releases({"apiVersion": api_version, "kind": kind}, {})
    return _make_shape([values.expand(release.schema).get("types", {}).get("spec") for release in releases])


def _make_shape(alternatives: list[Schema | None]) -> Any:
    known = [values.expand(each) for n, each in enumerate(alternatives) if each and each not in alternatives[:n]]
    if not known or any("others" in rules or rules.get("type") == schemas.ANY for rules in known):
        return None
    if "items" in known[0]:
        return [_make_shape([rules.get("items") for rules in known])]
    if "types" not in known[0]:
        return str
    fields = [rules.get("types", {}) for rules in known]
    keys = dict.fromkeys(key for types in fields for key in types)
    return {key: _make_shape([each.get(key) for each in fields]) for key in keys}
