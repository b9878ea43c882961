"""Whether a check is true of a state. Pure."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from harness.model import tfjob
from harness.model.objects import Json, dig, name_of
from harness.model.record import Record
from harness.model.text import last_lines
from harness.runner.matching import differences, show
from harness.runner.states import State
from harness.specs.checks import Check


@dataclass(frozen=True)
class Observed:
    record: Record
    # What checks name as `object`, as last fetched.
    objects: Mapping[str, Json | None] = field(default_factory=dict)
    # The uids of what the test made itself.
    own: Collection[str] = ()


def objections(checks: Iterable[Check], state: State, observed: Observed) -> list[str]:
    return [line for check in checks for line in _objections(check, state, observed)]


def written(check: Check) -> str:
    return show(check.model_dump(mode="json", exclude_unset=True))


def _objections(check: Check, state: State, observed: Observed) -> list[str]:
    for kind, wanted in (("Pod", check.pods), ("Service", check.services)):
        if wanted is not None:
            present = sorted(map(tfjob.replica_of, state.children(kind)))
            have, should = (", ".join(replicas) or "no replica" for replicas in (present, sorted(wanted)))
            return [] if have == should else [f"there are {kind.lower()}s for {have}, and should be for {should}"]

    title, candidates = _candidates(check, state, observed)
    each = [list(_against(check, title, candidate, state, observed.record)) for candidate in candidates]
    if check.absent:
        return [f"{title} is {'there' if _is_bare(check) else 'as it should not be'}"] if [] in each else []
    return min(each, key=len, default=[f"{title} is absent"])


def _is_bare(check: Check) -> bool:
    return not (check.job or check.match or check.phase or check.logs or check.replaced is not None)


def _candidates(check: Check, state: State, observed: Observed) -> tuple[str, list[Json]]:
    if check.condition:
        conditions = dig(state.job, "status", "conditions", default=[])
        return f"the condition {check.condition}", [c for c in conditions if c.get("type") == check.condition]
    if check.event:
        on_job = (e for e in observed.record.events if dig(e, "involvedObject", "kind") == tfjob.KIND)
        return f"the event {check.event}", [event for event in on_job if event.get("reason") == check.event]
    if check.object:
        return check.object, list(filter(None, [observed.objects.get(check.object)]))
    if check.service:
        return f"the service of {check.service}", state.children("Service", check.service)
    if check.replica:
        # A log outlives its pod.
        gone = [pod for pod in observed.record.pods if check.logs and tfjob.replica_of(pod) == check.replica]
        return f"the pod of {check.replica}", state.children("Pod", check.replica) or gone[-1:]
    return "the job", list(filter(None, [state.job]))


def _against(check: Check, title: str, found: Json, state: State, record: Record) -> Iterator[str]:
    subsets = [
        ({"status": "True"} if check.condition else {}) | (check.job or check.match or {}),
        {"status": {"phase": check.phase}} if check.phase else {},
    ]
    yield from (f"in {title}, {line}" for subset in subsets for line in differences(subset, found))
    if check.replaced is not None:
        times = state.replacements("Pod" if check.replica else "Service", tfjob.replica_of(found))
        if times < check.replaced or (times and not check.replaced):
            yield f"{title} has {'not been replaced' if not times else f'been replaced ({times} in all)'}"
    if check.logs:
        whose = check.replica or tfjob.replica_of(found)
        text = "\n".join(log.text for log in record.logs if log.replica == whose)
        if not re.search(check.logs, text, re.MULTILINE):
            yield "\n".join(
                [f"the log of {check.replica or name_of(found)} does not match {check.logs}", *last_lines(text, 20)]
            )
