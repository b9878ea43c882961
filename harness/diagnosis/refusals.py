"""Pods and services that the API server will not make. Only an event says so, and the job never fails."""

import re
from collections.abc import Iterator

from harness.diagnosis import waits
from harness.diagnosis.history import line_of, time_of
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.diagnosis.waits import Obstacle
from harness.model.failures import Failure
from harness.model.objects import Json, dig, name_of
from harness.model.quantities import amount
from harness.model.record import Record

# By the end of an event's reason. A Deployment's controller says only FailedCreate.
_KINDS = {"Pod": "Pod", "": "Pod", "Service": "Service"}
_REFUSED_NAME = re.compile(r'(?:pods?|services?) "([^"]+)"', re.IGNORECASE)
_QUOTA = re.compile(r"exceeded quota: .*requested: (\S+), used: .*limited: (\S+)")
_PASSING = re.compile(
    r"already exists|being deleted|status unknown for quota|etcdserver|try again|failed calling webhook"
)


def refusals(record: Record) -> Iterator[Obstacle]:
    for ending, kind in _KINDS.items():
        tries = [e for e in record.events if e.get("reason") in (f"FailedCreate{ending}", f"SuccessfulCreate{ending}")]
        # On a tie the creation wins, since times are whole seconds and a lasting refusal comes again.
        latest = max(reversed(tries), key=lambda e: (time_of(e), e["reason"].startswith("Successful")), default=None)
        if latest and latest["reason"].startswith("Failed") and not _was_made_after_all(record, kind, latest):
            yield _refusal(record, kind, latest)
    for event in record.events:
        if event.get("reason", "").endswith(("FailedValidation", "InvalidTFJobSpec")):
            yield Obstacle(Failure.of("invalid-job-spec", "the operator rejects the job", [line_of(event)]))


def _was_made_after_all(record: Record, kind: str, event: Json) -> bool:
    """An operator that has repeated itself has its later events dropped, those of success too."""
    named = _REFUSED_NAME.search(event.get("message", ""))
    states = [c for c in record.changes if named and (c.object["kind"], name_of(c.object)) == (kind, named[1])]
    return bool(states and not states[-1].deleted and dig(states[-1].object, "metadata", "ownerReferences"))


def _refusal(record: Record, kind: str, event: Json) -> Obstacle:
    message = event.get("message", "")
    finding = recognise(message, Source.API)
    cause = finding.rule.cause if finding else "pod-creation-rejected"
    summary = f"the API server refuses a {kind.lower()} of {dig(event, 'involvedObject', 'name')}"
    failure = Failure.of(cause, f"{summary}: {message.removeprefix('Error creating: ')}", [line_of(event)])
    if (quota := _QUOTA.search(message)) and record.namespace_is_shared:
        requested, limits = (dict(pair.split("=") for pair in side.split(",")) for side in quota.groups())
        if all(amount(requested.get(name, 0)) <= amount(limit) for name, limit in limits.items()):
            return Obstacle(failure, waits.FOR_EVER)
    return Obstacle(failure, waits.LONG if _PASSING.search(message) else waits.BRIEFLY)
