"""Check one object of a test: its fields, its pod templates and its images."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.kube import schemas
from harness.model.kinds.registry import find_kind, get_kind
from harness.model.objects import Json, dig, list_mappings, walk
from harness.specs.lints import pod_templates, runtimes
from harness.specs.problems import FieldProblem, Location
from harness.specs.schema import object_schemas, values
from harness.specs.schema.object_schemas import OwnSchemas, is_within


class ManifestMistake(NamedTuple):
    at: Location
    # This starts with the field's path, from its pod template if it is in one.
    message: str
    is_in_template: bool
    # This is the image that it is about, which does not matter if the settings replace it.
    image: str | None = None


class ManifestFindings(NamedTuple):
    mistakes: list[ManifestMistake]
    notes: list[FieldProblem]
    # Each is the place, the kind and the name of an object that a pod cannot start without.
    needs: list[tuple[Location, str, str]]


def check(obj: Json, own: OwnSchemas, job: Json | None = None, others: Sequence[Json] = ()) -> ManifestFindings:
    """Check an object. A runtime also depends on the test's `job`, and that job on the `others` of the test."""
    problems, notes = object_schemas.check(obj, own)
    templates = pod_templates.list_templates(obj, own)
    in_schema = dict(object_schemas.list_templates(obj, own))
    volumes = list(pod_templates.list_added_volumes(obj))
    holders = [(at, each) for start, pod in templates.items() for at, each in pod_templates.list_containers(pod, start)]
    if job and runtimes.is_runtime(obj):
        if not get_kind(job).find_runtime(job, [obj]):
            # Whatever job uses it may supply what it lacks.
            templates, holders = {}, []
        volumes += [str(volume.get("name")) for node in walk(job) for volume in list_mappings(node, "volumes")]
        problems = [problem for problem in problems if not _is_overridden(problem, job)]
        borrowed = [*map(id, get_kind(job).list_borrowed_containers(job, [obj]))]
        holders = [(at, container) for at, container in holders if id(container) in borrowed]
    elif kind := find_kind(obj):
        overrides = [*map(id, kind.list_image_overrides(obj))]
        holders += [(at, node) for at, node in pod_templates.locate_mappings(obj) if id(node) in overrides]
        problems += runtimes.find_problems(obj, others)
        notes += runtimes.find_notes(obj, others)

    needs = []
    for start, template in templates.items():
        if start not in in_schema:
            problems += values.find_problems(template, schemas.POD_TEMPLATE, start)
        problems += [((*start, *at), why) for at, why in pod_templates.find_problems(template, volumes)]
        needs += [((*start, *at), kind, name) for at, kind, name in pod_templates.list_needed_objects(template)]

    def place(at: Location, why: str, image: str | None = None) -> ManifestMistake:
        start = next((start for start in templates if is_within(at, start) and at != start), None)
        return ManifestMistake(at, _prefix(at[len(start or ()) :], why), start is not None, image)

    mistakes = [*(place(*problem) for problem in problems), *(place(*each) for each in _find_invalid_images(holders))]
    return ManifestFindings(mistakes, [(at, _prefix(at, note)) for at, note in notes], needs)


def _prefix(at: Location, message: str) -> str:
    return f"{'.'.join(map(str, at))}: {message}"


def _is_overridden(problem: FieldProblem, job: Json) -> bool:
    """Say whether a runtime's problem lies between a request and a limit, either of which the job may replace."""
    at, _ = problem
    return at[-3:-1] == ("resources", "requests") and bool(dig(job, "spec", "trainer", "resourcesPerNode"))


def _find_invalid_images(holders: list[tuple[Location, Json]]) -> Iterator[tuple[Location, str, str]]:
    for at, holder in holders:
        if why := pod_templates.explain_invalid_image(holder.get("image")):
            yield (*at, "image"), why, holder["image"]
