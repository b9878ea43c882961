"""List the phases through which a job, its pods and its services went."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig, find_condition, get_name, list_container_statuses
from harness.model.pods import is_played
from harness.model.record import Change, CrashPart, Record

_JOB_TONES = {"Failed": "bad", "Succeeded": "good", "Suspended": "idle", "Restarting": "warn", "Running": "busy"}
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")


class Phase(NamedTuple):
    label: str
    # This names a class in the build page's style sheet.
    tone: str


_DELETED = Phase("deleted", "gone")


class TimelineEvent(NamedTuple):
    seconds: float
    subject: str
    text: str


@dataclass
class PhaseHistory:
    name: str
    kind: str
    # This is its part in the job's crash, if it had one.
    part: CrashPart | None = None
    phases: list[tuple[float, Phase]] = field(default_factory=list)


def list_phase_histories(record: Record) -> list[PhaseHistory]:
    found: dict[str, PhaseHistory] = {}
    parts = {crash.pod_uid: crash.part for crash in record.crashes}
    for change in record.changes:
        kind = change.object.get("kind", "")
        uid = dig(change.object, "metadata", "uid", default="")
        history = found.setdefault(uid, PhaseHistory(_get_title(kind, change.object, record), kind, parts.get(uid)))
        phase = _get_phase(kind, change, record.job_kind)
        if history.phases and phase.label in ("submitted", "Created"):
            phase = _get_phase_after(history.phases[-1][1], phase)
        if not history.phases or history.phases[-1][1] != phase:
            history.phases.append((change.at, phase))
    return list(found.values())


def list_timeline_events(record: Record) -> list[TimelineEvent]:
    """Return the phase changes and the test's actions in order, timed in seconds from the first."""
    writers = _name_writers(record)
    timed = [
        *(event for history in list_phase_histories(record) for event in _list_phase_events(history, record)),
        *((write.at, writers.get(write.client, "the operator"), write.describe()) for write in record.writes),
        *((action.at, "the test", action.text) for action in record.actions),
    ]
    timed.sort(key=lambda each: each[0])
    return [TimelineEvent(at - timed[0][0], subject, text) for at, subject, text in timed]


def _name_writers(record: Record) -> dict[str, str]:
    """Name each controller's address by its Deployment, if the operator has several, as Trainer and JobSet are."""
    names = {dig(pod, "status", "podIP"): get_name(pod).rsplit("-", 2)[0] for pod in record.operator_pods or ()}
    return names if len(set(names.values())) > 1 else {}


def _list_phase_events(history: PhaseHistory, record: Record) -> Iterator[tuple[float, str, str]]:
    # The replica at fault often exits last, so the order alone would mislead.
    remark = f" ({history.part})" if history.part and record.crashes[1:] else ""
    for at, phase in history.phases:
        yield at, history.name, phase.label + (remark if phase.tone == "bad" else "")


def _get_title(kind: str, obj: Json, record: Record) -> str:
    if kind == "Pod":
        return record.get_title(obj)
    return f"service {get_name(obj)}" if kind == "Service" else kind


def _get_phase(kind: str, change: Change, job_kind: JobKind) -> Phase:
    if change.deleted:
        return _DELETED
    if kind == "Pod":
        return _get_pod_phase(change.object)
    if kind == "Service":
        return Phase("created", "idle")
    held = (Phase(name, tone) for name, tone in _JOB_TONES.items() if job_kind.find_condition(change.object, name))
    return next(held, Phase("Created" if job_kind.find_condition(change.object, "Created") else "submitted", "idle"))


def _get_phase_after(last: Phase, plain: Phase) -> Phase:
    """Tell a job that has lost a condition from one that has only just been submitted."""
    if last.label in _JOB_TONES:
        return Phase("resumed" if last.label == "Suspended" else f"no longer {last.label}", "idle")
    return plain if last.label in ("submitted", "Created") else last


def _get_pod_phase(pod: Json) -> Phase:
    statuses = list_container_statuses(pod)
    waits = [reason for status in statuses if (reason := dig(status, "state", "waiting", "reason"))]
    ends = [end for status in statuses if (end := dig(status, "state", "terminated"))]
    phase = dig(pod, "status", "phase", default="Pending")
    if failed := next((end for end in ends if end.get("exitCode")), None):
        return Phase("OOMKilled" if failed.get("reason") == "OOMKilled" else f"exit {failed['exitCode']}", "bad")
    if phase == "Failed":
        return Phase(dig(pod, "status", "reason", default=phase), "bad")
    if phase == "Succeeded" or (ends and len(ends) == len(statuses)):
        return Phase("exit 0", "good")
    if dig(pod, "metadata", "deletionTimestamp"):
        return Phase("Terminating", "warn")
    if unusual := next((reason for reason in waits if reason not in _ORDINARY_WAITS), None):
        return Phase(unusual, "warn")
    if find_condition(pod, "PodScheduled", "False") and not is_played(pod):
        return Phase("Unschedulable", "warn")
    if phase == "Running":
        restarts = sum(status.get("restartCount", 0) for status in statuses)
        return Phase(f"Running, restart {restarts}" if restarts else "Running", "busy")
    return Phase("Pending", "idle")
