"""Making a test's job from a shared one."""

import copy
from typing import Any

from harness.model import tfjob
from harness.model.objects import Json, dig


def merge(base: Any, patch: Any) -> Any:
    """A JSON merge patch, except that lists of named items, such as containers, merge by name."""
    if isinstance(patch, dict):
        merged = dict(base) if isinstance(base, dict) else {}
        for key, value in patch.items():
            if value is None:
                merged.pop(key, None)
            else:
                merged[key] = merge(merged.get(key), value)
        return merged
    if _has_names(base) and _has_names(patch):
        return list(merge(*({item["name"]: item for item in items} for items in (base, patch))).values())
    return patch


def _has_names(items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(dig(item, "name"), str) for item in items)


def with_roles(job: Json, roles: dict[str, Json]) -> Json:
    if not (present := tfjob.roles(job)):
        return job
    first = next(iter(present.values()))
    made = {name: copy.deepcopy(merge(present.get(name, first), fields)) for name, fields in roles.items()}
    return job | {"spec": job["spec"] | {"tfReplicaSpecs": made}}
