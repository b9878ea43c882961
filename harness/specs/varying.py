"""Vary and simplify a job and its runtime, in the fields that its kind's description lets a search set."""

import copy
import random
from collections.abc import Iterator, Sequence
from typing import Any

from harness.model.kinds import predicates
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig
from harness.specs import jobs

# These are a job, and the objects that are made before it.
Objects = tuple[Json, tuple[Json, ...]]

_ODDS_OF_UNLIKE_ROLES = 0.6
_ODDS_OF_ANY_CHOICE = 0.15
_ODDS_OF_AN_INIT_CONTAINER = 0.3
_ODDS_OF_A_TAKEN_NAME = 0.04


def vary(job: Json, manifests: Sequence[Json], chance: random.Random) -> Objects:
    """Return a job with this one's pods, and with everything else drawn at random."""
    kind = get_kind(job)
    job, others = jobs.get_rules(job).vary(job, chance), copy.deepcopy(list(manifests))
    for path, variation in kind.description.vary.items():
        root, _, rest = path.partition(".")
        if root == "runtime" and (runtime := kind.find_runtime(job, others)) and chance.random() < variation.odds:
            predicates.write(runtime, rest, _draw_value(kind, path, chance))
        elif root == "role" and not kind.description.roles.only and chance.random() < _ODDS_OF_UNLIKE_ROLES:
            for role in kind.layout.list_written(job):
                predicates.write(role.fields, rest, _draw_value(kind, path, chance))
    if chance.random() < _ODDS_OF_AN_INIT_CONTAINER:
        for pod in (template["spec"] for template in kind.list_templates(job)):
            pod.setdefault("initContainers", [{"name": "init", "image": pod["containers"][0]["image"]}])
    replica = kind.name_replicas(job)[-1]
    # The operator must get as far as a first pod, or the scenario would wait for one.
    if kind.has_replica_services and not replica.endswith("-0") and chance.random() < _ODDS_OF_A_TAKEN_NAME:
        metadata = {"name": f"${{{{job}}}}-{replica}"}
        others.append({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}})
    return job, keep_off_nodes(job, others)


def edit(job: Json, chance: random.Random) -> Json:
    """Return the job with one or two of its own fields set, changed or removed."""
    kind, edited = get_kind(job), copy.deepcopy(job)
    paths = [path for path in kind.description.vary if path.startswith("spec.")]
    for path in chance.sample(paths, min(chance.randint(1, 2), len(paths))):
        is_removed = predicates.read(job, path) is not None and chance.random() < 0.5
        predicates.write(edited, path, None if is_removed else _draw_value(kind, path, chance))
    return edited


def remove_role(job: Json, role: str) -> Json:
    smaller = copy.deepcopy(job)
    del predicates.read(smaller, get_kind(job).description.roles.at)[role]
    return smaller


def _draw_value(kind: JobKind, path: str, chance: random.Random) -> Any:
    """Return one of the values to vary or, now and then, any that the operator takes."""
    choices = kind.description.choices.get(path)
    values = choices if choices and chance.random() < _ODDS_OF_ANY_CHOICE else kind.description.vary[path].values
    return copy.deepcopy(chance.choice(values))


def keep_off_nodes(job: Json, manifests: Sequence[Json]) -> tuple[Json, ...]:
    """Return the objects, with no scheduler for the roles that only the runtime has, so that those are played too."""
    kind, others = get_kind(job), copy.deepcopy(tuple(manifests))
    for role, pod in kind.list_pod_parts({}, kind.find_runtime(job, others)):
        if role not in kind.get_roles(job):
            pod["schedulerName"] = "nobody"
    return others


def has_init_container(job: Json) -> bool:
    return any(dig(template, "spec", "initContainers") for template in get_kind(job).list_templates(job))


def list_settings(kind: JobKind, job: Json, manifests: Sequence[Json] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each field that a search may set and that a job, or a patch of one, has set, with its value."""
    holders: dict[str, list[Any]] = {
        "spec": [job.get("spec")],
        "role": [role.fields for role in kind.layout.list_written(job)],
        "runtime": [kind.find_runtime(job, manifests)],
    }
    for path in kind.description.vary:
        root, _, rest = path.partition(".")
        yield from ((path, value) for each in holders[root] if (value := predicates.read(each, rest)) is not None)


def list_simpler(job: Json, manifests: tuple[Json, ...]) -> Iterator[Objects]:
    """Yield the objects, each time without one thing."""
    kind = get_kind(job)
    runtime = kind.find_runtime(job, manifests)
    yield from ((simpler, manifests) for simpler in jobs.get_rules(job).list_simpler(job))
    if has_init_container(job):
        simpler = copy.deepcopy(job)
        for template in kind.list_templates(simpler):
            template["spec"].pop("initContainers", None)
        yield simpler, manifests
    for needless in (each for each in manifests if each is not runtime):
        yield job, tuple(each for each in manifests if each is not needless)
    for path in (path for path, _ in list_settings(kind, job, manifests) if path.startswith("runtime.")):
        others = copy.deepcopy(manifests)
        predicates.write(kind.find_runtime(job, others) or {}, path.partition(".")[2], None)
        yield job, others
