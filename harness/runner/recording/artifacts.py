"""Save a record as files that people read, and load it again."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from harness.diagnosis.crashes import list_crashes
from harness.diagnosis.pod_history import describe_event, get_event_time, parse_timestamp, quote_last_lines
from harness.diagnosis.replica_health import drop_other_jobs
from harness.host import files
from harness.model.objects import Json, dig, get_name
from harness.model.record import ContainerLog, Record
from harness.model.text import make_printable, shorten
from harness.runner.recording.phase_history import TimelineEvent, list_timeline_events

RECORD = "record.json"
_ROWS = 50
_REPLICAS = 10
_WIDTH = 240


def render_files(record: Record) -> Iterator[tuple[str, str]]:
    for log in (*record.logs, *record.timed_logs, *record.operator_logs):
        yield log.file, log.text
    record = record.model_copy(update={"crashes": tuple(list_crashes(drop_other_jobs(record)))})
    yield "timeline.txt", render_timeline(record)
    yield "events.txt", render_events(record.events)
    cleaned: Json = {"changes": tuple(c.model_copy(update={"object": _clean(c.object)}) for c in record.changes)}
    for field in ("pods", "events", "nodes", "queue_entries", "operator_pods"):
        if objects := getattr(record, field):
            cleaned[field] = tuple(map(_clean, objects))
    if record.job:
        cleaned["job"] = _clean(record.job)
        yield "job.yaml", render_yaml([record.job])
    if record.pods:
        yield "pods.yaml", render_yaml(record.pods)
    yield RECORD, record.model_copy(update=cleaned).to_bytes().decode()


def load_record(folder: Path) -> Record:
    """Load a record, with its logs, from the folder where its files were saved."""
    record = Record.from_bytes((folder / RECORD).read_bytes(), folder / RECORD)

    def read_text(log: ContainerLog) -> ContainerLog:
        path = (folder / log.file).resolve()
        data = files.read(path) if path.is_relative_to(folder.resolve()) else None
        return log.model_copy(update={"text": (data or b"").decode(errors="replace")})

    fields = ("logs", "timed_logs", "operator_logs")
    return record.model_copy(update={field: tuple(map(read_text, getattr(record, field))) for field in fields})


def render_yaml(objects: Iterable[Json]) -> str:
    return yaml.dump_all(map(_clean, objects), Dumper=yaml.CSafeDumper, sort_keys=False)


def render_events(events: Iterable[Json]) -> str:
    rows = [
        f"{event.get('lastTimestamp') or event.get('eventTime')} {event.get('type', ''):7} "
        f"{dig(event, 'involvedObject', 'kind')}/{dig(event, 'involvedObject', 'name')} "
        f"{event.get('reason')}: {event.get('message', '')}\n"
        for event in events
    ]
    return "".join(sorted(rows, key=lambda row: row[:19]))


def _clean(obj: Json) -> Json:
    metadata = {key: value for key, value in obj.get("metadata", {}).items() if key != "managedFields"}
    return obj | {"metadata": metadata}


def render_timeline(record: Record) -> str:
    start = min([each.at for each in record.actions] + [each.at for each in record.changes], default=time.time())
    rows = [event for event in list_timeline_events(record) if not event.subject.startswith("service ")]
    rows += [
        TimelineEvent(gap.at - start, "the watch", f"may have missed {gap.kind}s: {gap.reason}") for gap in record.gaps
    ]
    rows = sorted([*rows, *_list_warning_events(record, start)], key=lambda row: row.seconds)
    lines = [f"{row.seconds:6.1f} s  {row.subject:<12} {row.text}" for row in rows]
    if len(lines) > _ROWS:
        lines[_ROWS // 2 : -_ROWS // 2] = [f"[... {len(lines) - _ROWS} more, which record.json has ...]"]
    heading = time.strftime("From %Y-%m-%d %H:%M:%S UTC", time.gmtime(start))
    page = [heading, *lines, "", *quote_last_lines(record)[:_REPLICAS]]
    return "".join(shorten(make_printable(line).replace("\n", " "), _WIDTH) + "\n" for line in page)


def _list_warning_events(record: Record, start: float) -> Iterator[TimelineEvent]:
    subjects = {get_name(pod): record.get_title(pod) for pod in record.pods}
    subjects[get_name(record.job or {})] = record.job_kind.name
    repeats: dict[tuple[str, str], list[Json]] = {}
    for event in (event for event in record.events if event.get("type") == "Warning"):
        name = dig(event, "involvedObject", "name", default="")
        repeats.setdefault((subjects.get(name, name), describe_event(event)), []).append(event)
    for (subject, line), events in repeats.items():
        count = sum(event.get("count") or 1 for event in events)
        # An event's time is rounded down to a second, and must not come before what led to it.
        first = min(parse_timestamp(event.get("firstTimestamp")) or get_event_time(event) for event in events) + 1
        yield TimelineEvent(max(first - start, 0), subject, line + (f" ({count} times)" if count > 1 else ""))
