"""Read from a record what happened to pods: their states, events, logs and exits."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import NamedTuple

from harness.model.kinds.base import JobKind
from harness.model.objects import Json, dig, find_condition, get_name, list_container_statuses, list_containers
from harness.model.pods import is_played
from harness.model.record import Action, Change, Record
from harness.model.text import get_last_lines

# These are 128 plus the numbers of SIGKILL and SIGTERM.
KILLED_CODES = (137, 143)
_KILLED_AS_UNHEALTHY = re.compile(r"failed (liveness|startup) probe|FailedPostStartHook")


def get_uid(obj: Json) -> str:
    return str(dig(obj, "metadata", "uid", default=""))


def parse_timestamp(timestamp: str | None) -> float:
    """Return the seconds since the epoch. An absent time is earlier than any other."""
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0.0


def get_event_time(event: Json) -> float:
    """Return when the event last occurred."""
    last = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return parse_timestamp(last)


def describe_event(event: Json) -> str:
    return f"{event.get('reason')}: {event.get('message', '')}"


def find_events(record: Record, obj: Json, *reasons: str) -> list[Json]:
    """Return an object's events, oldest first. A replacement pod has the old one's name but none of its events."""
    found = [
        event
        for event in record.events
        if event.get("reason") in reasons
        and dig(event, "involvedObject", "name", default="") == get_name(obj)
        and dig(event, "involvedObject", "uid", default=get_uid(obj)) == get_uid(obj)
    ]
    return sorted(found, key=get_event_time)


def list_pod_states(record: Record) -> Iterator[Change]:
    """Yield every state of every pod, in order. A record that was not made by watching has only the last ones."""
    if not record.changes:
        return (Change(at=0, object=pod) for pod in record.pods)
    return (change for change in record.changes if change.object["kind"] == "Pod")


def is_terminating(pod: Json) -> bool:
    return bool(dig(pod, "metadata", "deletionTimestamp"))


def get_phase(pod: Json) -> str:
    return str(dig(pod, "status", "phase", default="Pending"))


def is_finished(pod: Json) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def list_live_pods(record: Record) -> list[Json]:
    """Return the pods that had not finished. If the job has ended, they are as they stood before its clean-up."""
    latest: dict[str, Json] = {}
    ended_at = next((c.at for c in record.changes if record.job_kind.find_final_condition(c.object)), float("inf"))
    for change in list_pod_states(record):
        if not (change.deleted or is_terminating(change.object)):
            latest[get_uid(change.object)] = change.object
        # An operator may delete pods just before it writes the job's end.
        elif change.at < ended_at - 2:
            latest.pop(get_uid(change.object), None)
    return [pod for pod in latest.values() if not is_finished(pod)]


def get_main_state(record: Record, pod: Json) -> Json:
    return get_container_state(pod, record.job_kind.get_main_container(pod))


def get_container_state(pod: Json, name: str) -> Json:
    return next((status.get("state", {}) for status in list_container_statuses(pod) if status["name"] == name), {})


def get_container(pod: Json, name: str) -> Json:
    return next((each for each in list_containers(pod) if each.get("name") == name), {})


def get_log(record: Record, pod: Json, container: str | None = None, run: int | None = None) -> str:
    """Return the log of one run of a container. By default that is the latest run of the main container."""
    container = container or record.job_kind.get_main_container(pod)
    runs = {log.run: log.text for log in record.logs if (log.pod_uid, log.container) == (get_uid(pod), container)}
    return runs.get(max(runs, default=0) if run is None else run, "")


def keep_objects(record: Record, uids: Collection[str]) -> Record:
    """Return the record with only the pods, and the changes of the objects, that have these uids."""
    pods = tuple(pod for pod in record.pods if get_uid(pod) in uids)
    changes = tuple(change for change in record.changes if get_uid(change.object) in uids)
    return record.model_copy(update={"pods": pods, "changes": changes})


def list_sidecars(pod: Json) -> list[str]:
    """Return the names of the init containers that go on running beside the others."""
    inits = dig(pod, "spec", "initContainers", default=[])
    return [each["name"] for each in inits if each.get("restartPolicy") == "Always"]


def find_running_init(pod: Json) -> str | None:
    """Return the init container that a pod waits for. A sidecar is waited for until its startup probe passes."""
    if dig(pod, "status", "phase") != "Pending":
        return None
    for status in dig(pod, "status", "initContainerStatuses", default=[]):
        if dig(status, "state", "running") and not (status["name"] in list_sidecars(pod) and status.get("started")):
            return str(status["name"])
    return None


def describe_running_init(record: Record, pod: Json) -> str | None:
    name = find_running_init(pod)
    return name and f"its init container {name}, which last said: {_get_last_line(record, pod, name)}"


def _get_last_line(record: Record, pod: Json, container: str | None = None) -> str:
    return "".join(get_last_lines(get_log(record, pod, container), 1)) or "nothing"


def quote_last_lines(record: Record) -> list[str]:
    lines = []
    for pod in {get_name(pod): pod for pod in record.pods}.values():
        title = record.get_title(pod)
        phase = dig(pod, "status", "phase")
        if init := describe_running_init(record, pod):
            lines.append(f"{title} is in {init}")
        else:
            lines.append(f"{title} is {phase}, and last said: {_get_last_line(record, pod)}")
    return lines


class ContainerExit(NamedTuple):
    kind: JobKind
    pod: Json
    # This is empty if the pod as a whole was stopped, as by an eviction.
    container: str
    run: int
    # This is a container's `terminated` state, or the same fields for a whole pod.
    state: Json
    seen_at: float
    # This is the kubelet's reason, if it killed the container as unhealthy.
    killed_for: str = ""

    @property
    def replica(self) -> str:
        return self.kind.get_replica(self.pod)

    @property
    def who(self) -> str:
        is_main = self.container in ("", self.kind.get_main_container(self.pod))
        return self.replica + ("" if is_main else f" ({self.container})")

    @property
    def finished_at(self) -> float:
        return parse_timestamp(self.state.get("finishedAt")) or self.seen_at

    @property
    def lasted(self) -> float:
        # A container that could not start has 1970 for its start.
        return self.finished_at - (parse_timestamp(self.state.get("startedAt")) or self.finished_at)


def list_ended_runs(pod: Json) -> Iterator[tuple[str, int, Json]]:
    """Yield each ended run's container, its count of earlier restarts, and its `terminated` state."""
    for status in list_container_statuses(pod):
        count = status.get("restartCount", 0)
        if earlier := dig(status, "lastState", "terminated"):
            # The count rises when the next run starts.
            yield status["name"], count if dig(status, "state", "waiting") else max(count - 1, 0), earlier
        if latest := dig(status, "state", "terminated"):
            yield status["name"], count, latest


def find_bad_exits(record: Record) -> list[ContainerExit]:
    """Return the failed exits that no step asked for, earliest first."""
    found: dict[tuple[str, str, int], ContainerExit] = {}
    clean: dict[tuple[str, str, int], ContainerExit] = {}
    for change in (change for change in list_pod_states(record) if not is_played(change.object)):
        pod = change.object
        if stop := _get_pod_stop(pod):
            found.setdefault((get_uid(pod), "", 0), ContainerExit(record.job_kind, pod, "", 0, stop, change.at))
        for container, run, state in list_ended_runs(pod):
            ended = ContainerExit(record.job_kind, pod, container, run, state, change.at)
            if not state.get("exitCode"):
                clean.setdefault((get_uid(pod), container, run), ended)
            elif not _was_killed_with(pod, container, state):
                found.setdefault((get_uid(pod), container, run), ended)

    # A program may answer SIGTERM with 0, however far it had got.
    for killed in _find_unhealthy_runs(record, [*found.values(), *clean.values()]):
        found[get_uid(killed.pod), killed.container, killed.run] = killed
    exits = list(found.values())
    for action in record.actions:
        if action.verb == "exit":
            alike = [e for e in exits if (e.who, e.state.get("exitCode")) == (action.target, action.code)]
            if requested := next((e for e in alike if e.seen_at >= action.at), None):
                exits.remove(requested)
        elif action.verb in ("node", "evict", "patch-pod", "signal"):
            # The pod as a whole may be stopped, and each of its containers ends once.
            since = [e for e in reversed(exits) if get_uid(e.pod) == action.pod_uid and e.seen_at >= action.at]
            for first in {e.container: e for e in since}.values():
                if _may_be_caused_by(action, first):
                    exits.remove(first)
    return sorted(exits, key=lambda bad: bad.finished_at)


def find_exits_since_submission(record: Record) -> list[ContainerExit]:
    # A helper that crashed before the job was submitted had become ready by then.
    return [bad for bad in find_bad_exits(record) if bad.seen_at >= (record.submitted_at or 0)]


def _find_unhealthy_runs(record: Record, runs: list[ContainerExit]) -> Iterator[ContainerExit]:
    """Yield the runs that the kubelet ended because a probe or a hook had failed. One event may stand for several."""
    for event in (event for event in record.events if event.get("reason") == "Killing"):
        last = get_event_time(event)
        first = parse_timestamp(event.get("firstTimestamp")) or last
        for run in sorted((each for each in runs if _is_about(event, each)), key=lambda each: each.run):
            was_running = run.finished_at >= first and run.finished_at - run.lasted <= last
            if was_running and (reason := _find_reason_to_kill(record, event, run)):
                yield run._replace(killed_for=reason)
            # Times are whole seconds, so the next run may seem to have begun before the last kill.
            if run.finished_at >= last:
                break


def _is_about(event: Json, run: ContainerExit) -> bool:
    about = event.get("involvedObject", {})
    is_of_pod = about.get("name") == get_name(run.pod) and about.get("uid", get_uid(run.pod)) == get_uid(run.pod)
    return bool(is_of_pod and about.get("fieldPath", "").endswith(f"{{{run.container}}}"))


def _find_reason_to_kill(record: Record, killing: Json, run: ContainerExit) -> str | None:
    if _KILLED_AS_UNHEALTHY.search(killing.get("message", "")):
        return str(killing["message"])
    if is_terminating(run.pod) or _get_pod_stop(run.pod) or dig(run.pod, "spec", "restartPolicy") != "Never":
        return None
    # With nothing to restart, the kubelet stops the whole pod, and does not say why.
    container: Json = next((each for each in run.pod["spec"]["containers"] if each["name"] == run.container), {})
    failed = [event for event in find_events(record, run.pod, "Unhealthy") if _is_about(event, run)]
    for probe in ("liveness", "startup"):
        count = sum(event.get("count", 1) for event in failed if event.get("message", "").lower().startswith(probe))
        if count and count >= dig(container, f"{probe}Probe", "failureThreshold", default=3):
            return f"Container {run.container} failed {probe} probe"
    return None


def _may_be_caused_by(action: Action, bad: ContainerExit) -> bool:
    if not bad.container:
        return True
    if bad.state.get("reason") == "OOMKilled":
        return False
    if action.verb == "signal":
        # A launcher gives its other ranks 30 s to stop, and then exits with a code of its own.
        return bad.finished_at <= action.at + 40 and bad.finished_at - bad.lasted <= action.at
    # Most patches of a pod do not stop it.
    return action.verb != "patch-pod" or bad.state["exitCode"] in KILLED_CODES


def _get_pod_stop(pod: Json) -> Json | None:
    if disruption := find_condition(pod, "DisruptionTarget"):
        return disruption | {"finishedAt": disruption.get("lastTransitionTime")}
    status = pod.get("status", {})
    if status.get("phase") == "Failed" and status.get("reason"):
        return {"reason": status["reason"], "message": status.get("message", "")}
    return None


def _was_killed_with(pod: Json, container: str, state: Json) -> bool:
    if container in list_sidecars(pod) and state.get("reason") != "OOMKilled" and _came_after_the_work(pod, state):
        return True
    if not is_terminating(pod):
        return bool(_get_pod_stop(pod))
    metadata = pod["metadata"]
    asked_at = parse_timestamp(metadata["deletionTimestamp"]) - metadata.get("deletionGracePeriodSeconds", 0)
    # The kubelet rewrites a deleted pod's time of deletion, so the signal's code must be heeded too.
    return state["exitCode"] in KILLED_CODES or not 0 < parse_timestamp(state.get("finishedAt")) < asked_at


def _came_after_the_work(pod: Json, state: Json) -> bool:
    """Return whether a sidecar exited once the pod's other containers had ended, which is when it is told to stop."""
    others = [status for status in list_container_statuses(pod) if status["name"] not in list_sidecars(pod)]
    ends = [end for status in others if (end := dig(status, "state", "terminated"))]
    will_restart = dig(pod, "spec", "restartPolicy") != "Never" and any(end.get("exitCode") for end in ends)
    is_done = dig(pod, "status", "phase") == "Failed" or (len(ends) == len(others) and not will_restart)
    ended_at = max((parse_timestamp(end.get("finishedAt")) for end in ends), default=0)
    return is_done and parse_timestamp(state.get("finishedAt")) >= ended_at
