"""Turn a document into a job that can be submitted."""

import copy
import functools
from collections import Counter
from typing import Any

from harness.model.kinds import predicates
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import KINDS, find_kind, get_kind
from harness.model.objects import Json, dig, get_group, walk
from harness.model.text import shorten
from harness.specs.kinds.base import KindRules
from harness.specs.kinds.job import JobRules
from harness.specs.kinds.pytorchjob import PyTorchJobRules
from harness.specs.kinds.replica_specs import ReplicaSpecsRules
from harness.specs.kinds.tfjob import TFJobRules
from harness.specs.kinds.trainjob import TrainJobRules
from harness.specs.problems import Location, find_near, suggest
from harness.specs.reading.documents import Document, make_spec_error
from harness.specs.schema.spec import Recipe

SET_BY_THE_SERVER = (
    "creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "managedFields",
    "ownerReferences", "resourceVersion", "selfLink", "uid",
)  # fmt: skip
# A description names one of these as its `module`.
_RULES: dict[str | None, type[KindRules]] = {
    None: KindRules,
    "job": JobRules,
    "pytorchjob": PyTorchJobRules,
    "tfjob": TFJobRules,
    "training-operator": ReplicaSpecsRules,
    "trainjob": TrainJobRules,
}


def is_job(data: object) -> bool:
    return find_kind(data) is not None


def get_rules(job: Json) -> KindRules:
    return _make_rules(get_kind(job))


@functools.cache
def _make_rules(kind: JobKind) -> KindRules:
    return _RULES[kind.description.module](kind)


def list_kind_names() -> list[str]:
    return list(dict.fromkeys(kind.name for kind in KINDS.values()))


def explain_unknown_kind(obj: object) -> str | None:
    """Say how to describe the kind of an object that could be a job, unless it looks like a slip for a known one."""
    name, version = dig(obj, "kind"), dig(obj, "apiVersion")
    has_pods = any("containers" in node for node in walk(obj)) or str(name).endswith("Job")
    if not (has_pods and isinstance(obj, dict) and "." in get_group(obj)):
        return None
    if find_near(str(name), (kind.name for kind in KINDS.values() if kind.group == get_group(obj)), 0.85) not in (
        None,
        name,
    ):
        return None
    title = shorten(f"{name} of {version}", 200)
    return f"to test the {title}, describe that kind in a short file, and name it with --kind (docs/kinds.md)"


def make_job(source: Document, recipe: Recipe, test: Document, problems: list[str]) -> tuple[Json, list[str]]:
    """Return the job and notices about it. What the lints find is added to `problems`."""
    if not is_job(source.data):
        hint = explain_unknown_kind(source.data) or suggest(str(dig(source.data, "kind")), list_kind_names())
        raise make_spec_error(f"{source.where('kind')}: expected a training job; {hint}")
    if not isinstance(dig(source.data, "metadata", "name") or dig(source.data, "metadata", "generateName"), str):
        raise make_spec_error(f"{source.where('metadata')}: the job needs a metadata.name")
    rules = get_rules(source.data)
    job = rules.strip_generated_fields(strip_server_fields(source.data))
    notices = []
    if recipe.lint:
        job, changes = convert_job(source, job)
        if changes:
            notices.append(f"converted from an older API: {'; '.join(changes)}")
    if namespace := dig(source.data, "metadata", "namespace"):
        notices.append(f"the namespace {namespace} in its manifest is replaced")

    if recipe.roles is not None and rules.roles_at:
        job = replace_roles(job, recipe.roles)
    job = merge(job, recipe.patch)
    if not isinstance(dig(job, "metadata", "name"), str):
        raise make_spec_error(f"{test.where('patch', 'metadata')}: the job needs a metadata.name")
    if recipe.lint:
        problems += [f"{locate_field(at, job, source, test)}: {message}" for at, message in rules.find_problems(job)]
        notices += rules.find_notices(job)
    return job, notices


def convert_job(source: Document, job: Json) -> tuple[Json, list[str]]:
    conversion = get_rules(job).convert(job)
    if conversion.problems:
        raise make_spec_error(*(f"{source.where(*at)}: {message}" for at, message in conversion.problems))
    return conversion.job, conversion.changes


def locate_field(at: Location, job: Json, source: Document, test: Document) -> str:
    """Return the file and line of whichever part of the test last set this field of the job."""
    roles_at = get_rules(source.data).roles_at
    depth = len(roles_at)
    # Each is a document, a place in it, and the place in the job that this stands for.
    candidates: list[tuple[Document, Location, Location]] = [(test, ("patch",), ()), (source, (), ())]
    is_replaced = bool(roles_at) and at[:depth] == roles_at and test.has("roles")
    if is_replaced:
        candidates.insert(1, (test, ("roles",), roles_at))
        written = dig(source.data, *roles_at)
        if isinstance(written, dict) and written and len(at) > depth + 1 and at[depth] not in written:
            candidates.append((source, (*roles_at, next(iter(written))), at[: depth + 1]))
    for document, start, in_job in candidates:
        if document.has(*start):
            rest = _follow(at[len(in_job) :], dig(job, *map(str, in_job)), document.child(*start).data)
            if rest is not None:
                return document.where(*start, *rest)
    return test.where("roles", *at[depth:]) if is_replaced and not source.has(*at[: depth + 1]) else source.where(*at)


def _follow(at: Location, merged: Any, written: Any) -> Location | None:
    """Return where a field of the merged job is in one of its parts, whose named items may be in another order."""
    found: list[str | int] = []
    try:
        for key in at:
            merged = merged[key]
            if isinstance(key, int) and _has_names(written) and dig(merged, "name"):
                key = [item["name"] for item in written].index(merged["name"])
            written = written[key]
            found.append(key)
    except (LookupError, TypeError, ValueError):
        return None
    return tuple(found)


def strip_server_fields(obj: Json) -> Json:
    """Return the object without its namespace, and without the fields that `kubectl get` would have saved."""
    metadata = {k: v for k, v in obj["metadata"].items() if k not in (*SET_BY_THE_SERVER, "namespace")}
    # A fixed name lets a retried submission recognise its own job.
    generated = str(metadata.pop("generateName", "")).rstrip("-")
    metadata["name"] = metadata.get("name") or generated
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def merge(base: Any, patch: Any, *, can_remove: bool = True) -> Any:
    """Apply a JSON merge patch, except that lists of named items, such as containers, merge by name.

    Without `can_remove`, null is an ordinary value, and an empty list leaves named items as they are.
    """
    if isinstance(patch, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            if value is None and can_remove:
                merged.pop(key, None)
            else:
                merged[key] = merge(merged.get(key), value, can_remove=can_remove)
        return merged
    if _has_names(base) and (_has_names(patch) or (patch == [] and not can_remove)):
        return list(merge(_index_by_name(base), _index_by_name(patch), can_remove=can_remove).values())
    return patch


def _index_by_name(items: list[Json]) -> dict[tuple[str, int], Json]:
    """Items may share a name, as two mounts of one volume do. Those are paired in their order."""
    seen: Counter[str] = Counter()
    indexed = {}
    for item in items:
        seen[item["name"]] += 1
        indexed[item["name"], seen[item["name"]]] = item
    return indexed


def complete_lists(patch: Any, base: Any) -> Any:
    """Return the JSON merge patch that has the effect of `merge`. Such a patch must give each list whole."""
    if isinstance(patch, dict) and isinstance(base, dict):
        return {key: complete_lists(value, base.get(key)) for key, value in patch.items()}
    return merge(base, patch) if isinstance(patch, list) else patch


def _has_names(items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(dig(item, "name"), str) for item in items)


def replace_roles(job: Json, roles: dict[str, Json]) -> Json:
    *parents, field = get_rules(job).roles_at
    job = copy.deepcopy(job)
    layout = get_kind(job).layout
    present = {role.name: role.fields for role in layout.list_together(job)}
    if not present:
        return job
    first = next(iter(present.values()))
    made = {name: copy.deepcopy(merge(present.get(name, first), fields)) for name, fields in roles.items()}
    key = layout.section.name
    dig(job, *parents)[field] = [merge(made[name], predicates.nest(key, name)) for name in made] if key else made
    return job
