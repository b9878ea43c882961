"""A record as files that people read."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from harness.host import files
from harness.model import redaction
from harness.model.objects import Json, dig
from harness.model.record import ContainerLog, Record
from harness.runner.timeline import timeline

RECORD = "record.json"


def files_of(record: Record) -> Iterator[tuple[str, str]]:
    for log in (*record.logs, *record.operator_logs):
        yield log.file, log.text
    yield "timeline.txt", timeline(record)
    yield "events.txt", event_table(record.events)
    cleaned = record.model_copy(
        update={
            "job": record.job and _clean(record.job),
            **{field: tuple(map(_clean, getattr(record, field))) for field in ("pods", "events", "nodes")},
            "operator_pods": record.operator_pods and tuple(map(_clean, record.operator_pods)),
            "changes": tuple(c.model_copy(update={"object": _clean(c.object)}) for c in record.changes),
        }
    )
    if record.job:
        yield "job.yaml", as_yaml([record.job])
    if record.pods:
        yield "pods.yaml", as_yaml(record.pods)
    yield RECORD, cleaned.to_bytes().decode()


def read(folder: Path) -> Record:
    """The record that `files_of` gave, from where its files were saved."""
    record = Record.from_bytes((folder / RECORD).read_bytes(), folder / RECORD)

    def with_text(log: ContainerLog) -> ContainerLog:
        path = (folder / log.file).resolve()
        data = files.read(path) if path.is_relative_to(folder.resolve()) else None
        return log.model_copy(update={"text": (data or b"").decode(errors="replace")})

    fields = ("logs", "operator_logs")
    return record.model_copy(update={field: tuple(map(with_text, getattr(record, field))) for field in fields})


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
