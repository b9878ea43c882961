"""Evaluate one check against the state of a job at any moment."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.model.objects import Json, get_name
from harness.model.record import ContainerLog, Record
from harness.model.text import get_last_lines
from harness.runner.checks.log_search import find_line, is_in_logs, render_as_displayed
from harness.runner.checks.replay import JobView
from harness.runner.checks.subsets import find_differences, format_value
from harness.specs.schema.checks import Check


@dataclass(frozen=True)
class Observed:
    record: Record
    # These are the objects that checks name, as they were last fetched.
    objects: Mapping[str, Json | None] = field(default_factory=dict)
    # These are the uids of what the test made itself.
    own: Collection[str] = ()
    # This is what the operator has logged since the test began, if a check needs it.
    operator_log: Sequence[ContainerLog] = ()

    def new_state(self) -> JobView:
        return JobView(self.own, self.record.job)

    @property
    def pods_of_job(self) -> list[Json]:
        record = self.record
        others = (pod for pod in record.pods if pod["metadata"]["uid"] not in self.own)
        return [pod for pod in others if not record.job_kind.has_other_owner(pod, record.job)]


def find_mismatches(checks: Iterable[Check], state: JobView, observed: Observed) -> list[str]:
    return [line for check in checks for line in _find_check_mismatches(check, state, observed)]


def format_check(check: Check) -> str:
    return format_value(check.model_dump(mode="json", exclude_unset=True))


def _find_check_mismatches(check: Check, state: JobView, observed: Observed) -> list[str]:
    for kind, wanted in (("Pod", check.pods), ("Service", check.services)):
        if wanted is not None:
            present = sorted(map(state.job_kind.get_replica, state.children(kind)))
            have, should = (", ".join(replicas) or "no replica" for replicas in (present, sorted(wanted)))
            return [] if have == should else [f"there are {kind.lower()}s for {have}, and should be for {should}"]

    if pattern := check.operator_log:
        if is_in_logs(pattern, observed.operator_log) != check.absent:
            return []
        if check.absent:
            return [f"the operator's log matches {pattern}\n{find_line(pattern, observed.operator_log)}"]
        return [f"the operator's log does not match {pattern}"]

    title, candidates = _find_candidates(check, state, observed)
    each = [list(_compare(check, title, candidate, state, observed)) for candidate in candidates]
    if check.absent and [] in each:
        quoted = quote_match(check.model_copy(update={"absent": False}), state, observed)
        return ["\n".join([f"{title} {'is there' if _is_bare(check) else 'matches what should be absent'}", *quoted])]
    if check.absent:
        return []
    return min(each, key=len, default=[f"{title} is absent"])


def _is_bare(check: Check) -> bool:
    return not (check.job or check.match or check.phase or check.logs or check.replaced is not None)


def _find_candidates(check: Check, state: JobView, observed: Observed) -> tuple[str, list[Json]]:
    if check.condition:
        conditions = state.job_kind.list_conditions(state.job)
        return f"the condition {check.condition}", [c for c in conditions if c.get("type") == check.condition]
    if check.event:
        alike = (event for event in observed.record.events if event.get("reason") == check.event)
        return f"the event {check.event}", [event for event in alike if _is_about_job(event, observed)]
    if check.object:
        return check.object, list(filter(None, [observed.objects.get(check.object)]))
    if check.service:
        return f"the service of {check.service}", state.children("Service", check.service)
    if check.replica:
        # A log outlives its pod.
        gone = [pod for pod in observed.pods_of_job if check.logs and state.job_kind.get_replica(pod) == check.replica]
        return f"the pod of {check.replica}", state.children("Pod", check.replica) or gone[-1:]
    return "the job", list(filter(None, [state.job]))


def _is_about_job(event: Json, observed: Observed) -> bool:
    """Return whether it is about the job, or one of its pods, services or claims."""
    subject = event.get("involvedObject", {})
    record = observed.record
    if subject.get("kind") == record.job_kind.name:
        return str(subject.get("name", "")) == get_name(record.job or {})
    if subject.get("kind") == "Pod":
        return subject.get("name") in map(get_name, observed.pods_of_job)
    return subject.get("kind") in ("Service", "PersistentVolumeClaim")


def get_log_owner(check: Check, observed: Observed) -> str:
    """Return the name under which the record has the logs that a check searches."""
    return check.replica or observed.record.get_title(observed.objects.get(check.object or "") or {})


def _list_logs(check: Check, observed: Observed) -> list[ContainerLog]:
    return [log for log in observed.record.logs if log.replica == get_log_owner(check, observed)]


def _compare(check: Check, title: str, found: Json, state: JobView, observed: Observed) -> Iterator[str]:
    subsets = [
        ({"status": "True"} if check.condition else {}) | (check.job or check.match or {}),
        {"status": {"phase": check.phase}} if check.phase else {},
    ]
    yield from (f"in {title}, {line}" for subset in subsets for line in find_differences(subset, found))
    if check.replaced is not None:
        times = state.count_replacements("Pod" if check.replica else "Service", state.job_kind.get_replica(found))
        if times < check.replaced or (times and not check.replaced):
            yield f"{title} has {'not been replaced' if not times else f'been replaced ({times} in all)'}"
    if check.logs:
        logs = _list_logs(check, observed)
        if not is_in_logs(check.logs, logs):
            heading = f"the log of {check.replica or get_name(found)} does not match {check.logs}"
            gaps = [f"{log.file} is not whole: {log.gap}" for log in logs if log.gap]
            ending = render_as_displayed("\n".join(log.text for log in logs))
            yield "\n".join([heading, *gaps, *get_last_lines(ending, 20)])


def quote_match(check: Check, state: JobView, observed: Observed) -> list[str]:
    """Return what made a check true, where the check itself does not say: a message, or a line of a log."""
    if check.absent or check.pods is not None or check.services is not None:
        return []
    if check.operator_log:
        return [find_line(check.operator_log, observed.operator_log)]
    if check.logs:
        return list(filter(None, [find_line(check.logs, _list_logs(check, observed))]))
    title, candidates = _find_candidates(check, state, observed)
    true = (found for found in candidates if not any(_compare(check, title, found, state, observed)))
    return [f"{found.get('reason', '')}: {found['message']}" for found in true if found.get("message")][:1]
