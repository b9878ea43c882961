"""States from which pods will not recover by themselves."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from harness.model.failures import Failure
from harness.model.objects import Json, condition, container_statuses, dig, name_of
from harness.model.quantities import amount
from harness.model.record import Record

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_REFUSALS = ("FailedCreatePod", "FailedCreateService", "FailedCreate")
_CREATIONS = ("SuccessfulCreatePod", "SuccessfulCreate")


def obstacle(record: Record) -> Failure | None:
    return next(_obstacles(record), None)


def hopeless(record: Record) -> Failure | None:
    """An obstacle, unless it is a quota that has room for the pod once others have finished."""
    found = obstacle(record)
    quota = (
        re.search(r"exceeded quota: .*requested: (\S+), used: .*limited: (\S+)", "".join(found.evidence))
        if found
        else None
    )
    if not quota:
        return found
    requested, limits = (dict(pair.split("=") for pair in side.split(",")) for side in quota.groups())
    return found if any(amount(requested[name]) > amount(limit) for name, limit in limits.items()) else None


def _obstacles(record: Record) -> Iterator[Failure]:
    for pod in record.pods:
        for status in container_statuses(pod):
            waiting = dig(status, "state", "waiting", default={})
            said = [f"{waiting.get('reason')}: {waiting.get('message', '')}"]
            if waiting.get("reason") in _PULL_FAILURES:
                yield Failure.of("image-pull-failed", f"{name_of(pod)} cannot get the image {status['image']}", said)
            elif waiting.get("reason") == "CreateContainerConfigError":
                yield Failure.of("invalid-job-spec", f"{name_of(pod)} cannot start: {waiting.get('message')}", said)
        unscheduled = condition(pod, "PodScheduled", "False")
        scaling_up = any(event.get("reason") == "TriggeredScaleUp" for event in record.events)
        if unscheduled and not scaling_up and (lacking := _beyond_every_node(pod, record.nodes)):
            summary = f"{name_of(pod)} asks for more {lacking} than any node has"
            yield Failure.of("unschedulable", summary, [unscheduled.get("message", "")])

    attempts = [event for event in record.events if event.get("reason") in _REFUSALS + _CREATIONS]
    # On a tie the creation wins, since times are whole seconds and a lasting refusal comes again.
    latest = max(attempts, key=lambda e: (e.get("lastTimestamp") or "", e["reason"] in _CREATIONS), default=None)
    if latest and latest["reason"] in _REFUSALS:
        cause = "rbac-denied" if " cannot " in latest.get("message", "") else "pod-creation-rejected"
        yield Failure.of(
            cause,
            f"the API server refuses what {dig(latest, 'involvedObject', 'name')} needs",
            [latest.get("message", "")],
        )


def _beyond_every_node(pod: Json, nodes: Sequence[Json]) -> str:
    wanted: dict[str, Fraction] = {}
    for container in dig(pod, "spec", "containers", default=[]):
        for resource, quantity in dig(container, "resources", "requests", default={}).items():
            wanted[resource] = wanted.get(resource, Fraction()) + amount(quantity)
    lacking = [
        resource
        for resource, total in wanted.items()
        if nodes and all(amount(dig(node, "status", "allocatable", resource, default=0)) < total for node in nodes)
    ]
    return " and ".join(lacking)
