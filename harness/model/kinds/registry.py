"""List the kinds of job that can be tested, and find the one that an object has.

The bundled kinds are there from the start. A user's descriptions are brought in later, and hold for the whole process.
"""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from harness.model.kinds.base import JobKind
from harness.model.kinds.pytorchjob import PyTorchJob
from harness.model.kinds.trainjob import TrainJob
from harness.model.objects import Json, dig, find_condition, get_group, list_containers, walk

FOLDER = Path(__file__).with_name("descriptions")
# Of two kinds with one name, the first has the short title, which stored files hold.
_BUNDLED = (
    "tfjob", "jaxjob", "mpijob", "paddlejob", "pytorchjob", "trainjob", "xgboostjob",
    "jobset", "mpijob-v2beta1", "job", "volcano-job",
)  # fmt: skip
# A description may be `like` one of these.
PARENTS = (*_BUNDLED, "training-operator")
_CLASSES: dict[str, type[JobKind]] = {"pytorchjob": PyTorchJob, "trainjob": TrainJob}
_KUBEFLOW_GROUPS = ("kubeflow.org", "trainer.kubeflow.org")

# The keys are the titles in lower case, since older manifests spell the kind in several ways.
KINDS: dict[str, JobKind] = {}
_MADE: list[JobKind] = []


@functools.cache
def _read_bundled(name: str) -> Json:
    return inherit(yaml.load((FOLDER / f"{name}.yaml").read_bytes(), yaml.CSafeLoader))


def inherit(written: Json) -> Json:
    """Lay a description over the one that it is `like`. Each key of a section replaces the parent's as a whole."""
    parent = _read_bundled(written["like"]) if "like" in written else {}
    merged: dict[str, Any] = dict(parent)
    for key, value in written.items():
        is_section = isinstance(value, dict) and isinstance(parent.get(key), dict) and key != "describes"
        merged[key] = parent[key] | value if is_section else value
    return {key: value for key, value in merged.items() if key != "like"}


def make_kind(written: Json) -> JobKind:
    """Return the kind that a whole description stands for. Equal descriptions give the same one."""
    if known := next((kind for kind in _MADE if kind.written == written), None):
        return known
    _MADE.append(kind := _CLASSES.get(str(written.get("module")), JobKind)(written))
    return kind


def add(kind: JobKind) -> None:
    """Make a kind known, in place of any other of its group, version and name."""
    namesake = KINDS.get(kind.name.lower(), kind)
    kind.title = kind.name if namesake.api_version == kind.api_version else kind.full_name
    KINDS[kind.title.lower()] = kind


_OWN = tuple(make_kind(_read_bundled(name)) for name in _BUNDLED)
for _kind in _OWN:
    add(_kind)
DEFAULT_KIND = _OWN[0]


def is_brought(kind: JobKind) -> bool:
    return kind not in _OWN


def list_brought() -> tuple[Json, ...]:
    return tuple(kind.written for kind in KINDS.values() if is_brought(kind))


def list_documents(test: Json) -> list[Json]:
    """Return a Test that is to be saved, and its kind's description if it would not run without that."""
    kind = get_kind(test["job"])
    return [test, kind.written] if is_brought(kind) else [test]


def restore(descriptions: Iterable[Json]) -> None:
    """Make the kinds of a stored file known, unless this process has its own descriptions of them."""
    for kind in map(make_kind, descriptions):
        if all(known.full_name != kind.full_name for known in KINDS.values()):
            add(kind)


def find_kind(obj: object) -> JobKind | None:
    """Return the kind of a job that can be tested, or None for any other object."""
    name, written = str(dig(obj, "kind")).lower(), dig(obj, "apiVersion")
    first = KINDS.get(name)
    if not first or written == first.api_version:
        return first
    group, _, version = str(written).partition("/")
    # A job of an earlier API is converted or refused by its kind. But many projects have a kind named Job.
    return KINDS.get(f"{name}.{version}.{group}") or (None if first.is_built_in else first)


def find_kind_by_resource(resource: str) -> JobKind | None:
    """Return the kind that kubectl would take this word for: any of its names, with or without its group."""
    name, _, group = resource.lower().partition(".")
    for kind in KINDS.values():
        names = kind.name.lower(), kind.plural, *kind.description.describes.short_names
        if name in names and group in ("", kind.group, kind.full_name.partition(".")[2]):
            return kind
    return None


def get_kind(job: Json | None) -> JobKind:
    """Return the job's kind, or the default for a job that has not been seen."""
    return find_kind(job) or DEFAULT_KIND


def list_operated_kinds() -> list[JobKind]:
    """Return the kinds that need an operator."""
    return [kind for kind in KINDS.values() if not kind.is_built_in]


def list_image_holders(data: object) -> list[Json]:
    """Return the mappings in a document that can name an image: containers, and what jobs have in their place."""
    jobs = ((node, kind) for node in walk(data) if (kind := find_kind(node)))
    return [*list_containers(data), *(holder for job, kind in jobs for holder in kind.list_image_overrides(job))]


def is_training_job(obj: Json | None) -> bool:
    """Return whether an object, or a reference to one, is an operator's job, and not Kubernetes' own."""
    if (kind := find_kind(obj)) and kind.group == get_group(obj):
        return not kind.is_built_in
    return get_group(obj) in _KUBEFLOW_GROUPS and str(dig(obj, "kind")).endswith("Job")


def has_finished(job: Json) -> bool:
    """Return whether a training job has ended, even one of a kind that has no description."""
    return bool(get_kind(job).find_final_condition(job) or find_condition(job, "Complete"))
