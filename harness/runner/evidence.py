"""A record as files that people read."""

from collections.abc import Iterable, Iterator

import yaml

from harness.model import redaction
from harness.model.objects import Json, dig
from harness.model.record import Record


def files_of(record: Record) -> Iterator[tuple[str, str]]:
    for log in (*record.logs, *record.operator_logs):
        yield log.file, log.text
    yield "events.txt", event_table(record.events)
    cleaned = record.model_copy(
        update={
            "job": record.job and _clean(record.job),
            **{
                field: tuple(map(_clean, getattr(record, field)))
                for field in ("pods", "events", "nodes", "operator_pods")
            },
            "changes": tuple(c.model_copy(update={"object": _clean(c.object)}) for c in record.changes),
        }
    )
    if record.job:
        yield "job.yaml", as_yaml([record.job])
    yield "record.json", cleaned.to_bytes().decode()


def as_yaml(objects: Iterable[Json]) -> str:
    return yaml.dump_all(map(_clean, objects), Dumper=yaml.CSafeDumper, sort_keys=False)


def event_table(events: Iterable[Json]) -> str:
    rows = [
        f"{event.get('lastTimestamp') or event.get('eventTime')} {event.get('type', ''):7} "
        f"{dig(event, 'involvedObject', 'kind')}/{dig(event, 'involvedObject', 'name')} "
        f"{event.get('reason')}: {event.get('message', '')}\n"
        for event in events
    ]
    return "".join(sorted(rows, key=lambda row: row[:19]))


def _clean(obj: Json) -> Json:
    metadata = {key: value for key, value in obj.get("metadata", {}).items() if key != "managedFields"}
    cleaned: Json = redaction.redact_values(obj | {"metadata": metadata})
    return cleaned
