"""Take snapshots of a job and of what it owns, and say how two of them differ."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from harness.diagnosis.pod_history import get_uid
from harness.model.file_redaction import redact_document
from harness.model.normal_form import Normaliser, list_changed_fields
from harness.model.objects import Json, dig, get_name
from harness.model.record import Record
from harness.model.text import shorten

_MOST_CHARACTERS = 200
_WHOLE = "(object)"


class ObjectState(NamedTuple):
    uid: str
    form: Json


# The keys are such as `Pod worker-0`.
Snapshot = dict[str, ObjectState]


class ObjectChange(NamedTuple):
    object: str
    field: str
    before: str
    after: str

    def describe(self) -> str:
        return f"{self.object}, {self.field}: {self.before} -> {self.after}"


def take_snapshot(record: Record, owned: Sequence[Json]) -> Snapshot:
    """Return the job, with its status, and these objects in their normal forms."""
    normaliser, snapshot = Normaliser(record), {}
    # The normal form takes values apart, and a secret would then no longer be recognised.
    job, *owned = redact_document([record.job, *owned])
    if job and not record.job_deleted:
        status = dig(job, "status", default={})
        conditions = {f"[{each.get('type')}]": each for each in status.get("conditions") or ()}
        form = normaliser.normalise_object(job) | {"status": normaliser.normalise(status | {"conditions": conditions})}
        snapshot[record.job_kind.name] = ObjectState(get_uid(job), form)
    for obj in owned:
        name = record.get_replica(obj) if obj["kind"] == "Pod" else get_name(obj)
        snapshot[f"{obj['kind']} {normaliser.mask(name)}"] = ObjectState(get_uid(obj), normaliser.normalise_object(obj))
    return snapshot


def list_changes(before: Snapshot, after: Snapshot, *, is_same_job: bool) -> Iterator[ObjectChange]:
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if not (old and new):
            yield ObjectChange(name, _WHOLE, *("present" if each else "absent" for each in (old, new)))
            continue
        if is_same_job and old.uid != new.uid:
            yield ObjectChange(name, _WHOLE, "present", "replaced")
        for field, *values in list_changed_fields(old.form, new.form):
            yield ObjectChange(name, field, *map(_format_value, values))


def _format_value(value: Any) -> str:
    if value is None:
        return "absent"
    return shorten(json.dumps(value, sort_keys=True), _MOST_CHARACTERS)
