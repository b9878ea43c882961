"""Find which replica failed first, and why."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from harness.diagnosis import advice
from harness.diagnosis.grace import Obstacle
from harness.diagnosis.pod_history import (
    KILLED_CODES,
    ContainerExit,
    describe_event,
    find_bad_exits,
    find_events,
    find_exits_since_submission,
    get_container,
    get_log,
    get_main_state,
    get_uid,
    is_terminating,
    list_ended_runs,
    list_live_pods,
    list_pod_states,
)
from harness.diagnosis.rulebook import PEER_CAUSES, PROGRAM_ERROR, Source
from harness.diagnosis.text import RuleMatch, classify, quote_ending, recognise
from harness.diagnosis.tracebacks import find_fatal_exception
from harness.model import pods
from harness.model.exit_codes import NATIVE_CRASH_CODES, name_signal
from harness.model.failures import Failure
from harness.model.logs import UNREADABLE
from harness.model.objects import Json, dig, list_container_statuses, list_containers
from harness.model.record import Crash, CrashPart, Record
from harness.model.text import get_last_lines

# With these, nothing outside the program is known to have made it fail.
UNEXPLAINED = ("native-crash", "program-error", "undetermined")
_LOST_CONTACT = re.compile(
    r"Connection(Reset|Refused|Aborted)Error|BrokenPipeError|gaierror|(Unavailable|Aborted)Error"
)
_LOG_LINES = 40
# This is 128 plus the number of SIGBUS.
_BUS_ERROR_CODE = 135
# The replica at fault may exit after its peers, since TensorFlow waits for them as it shuts down.
_SAME_INCIDENT_SECONDS = 30
CRASHES_OF_A_LOOP = 3
# A run that lasted longer may have made progress, and saved it.
_SHORT_RUN_SECONDS = 120
# A restart does not mend these, unless the program says that it waits for something else.
_LASTING = ("oom-killed", "gpu-out-of-memory", "shm-too-small", "module-missing", "program-error", "native-crash")
_MAY_PASS = re.compile(r"(?i)connect|time(d )?out|unavailable|temporar|not (ready|found|exist)|No such file|\byet\b")
# Times, measurements and addresses differ between runs that fail alike. A count of steps shows progress.
_VARYING = re.compile(r"\d+([:.]\d+)+(,\d+)?|0x[0-9a-f]+")


class _FailedPeer(NamedTuple):
    pod: Json
    part: CrashPart
    failure: Failure


def recognise_log(record: Record, pod: Json, log: str) -> RuleMatch | None:
    """Match a pod's log against the rules, with lines about the pod for their `given` and `refuted_by`."""
    context = [
        f"This replica asks for {'nvidia.com/gpu: 1' if pods.asks_for_gpu(pod) else 'no GPU'}",
        f"Its containers are {', '.join(container.get('name', '') for container in list_containers(pod))}",
        "It has peers" if len({record.get_replica(other) for other in record.pods}) > 1 else "",
    ]
    return recognise("\n".join([*context, log]), Source.LOG)


def explain_first_crash(record: Record) -> Failure | None:
    """Explain the crash that came first. Peers that then failed from losing that replica are only mentioned."""
    if not (exits := _list_exits(record)):
        return None
    first = _choose_first(record, exits)
    failure = explain_exit(record, first)
    if has_lost_a_peer(record, first) and (peer := _find_failed_peer(record, first)):
        failure = peer.failure
    others = {bad.who: bad for bad in reversed(exits) if bad.who != first.who}
    names = dict.fromkeys(bad.who for bad in exits if bad.who in others)
    lost = [name for name in names if has_lost_a_peer(record, others[name])]
    if own := [name for name in names if name not in lost]:
        failure = failure.add_evidence(f"Also failed: {', '.join(own)}")
    return failure.add_evidence(f"Only lost a peer: {', '.join(lost)}") if lost else failure


def list_crashes(record: Record) -> list[Crash]:
    """Say what part each pod had in the job's crash, as `explain_first_crash` sees it. The one at fault is first."""
    if not (exits := _list_exits(record)):
        return []

    def describe(pod: Json, container: str, run: int | None, part: CrashPart) -> Crash:
        container = container or record.job_kind.get_main_container(pod)
        runs = {log.run: log.file for log in record.logs if (log.pod_uid, log.container) == (get_uid(pod), container)}
        latest = runs.get(max(runs, default=0), "")
        return Crash(pod_uid=get_uid(pod), part=part, log=latest if run is None else runs.get(run, latest))

    first = _choose_first(record, exits)
    found = {}
    if not has_lost_a_peer(record, first):
        found[get_uid(first.pod)] = describe(first.pod, first.container, first.run, CrashPart.FIRST)
    elif peer := _find_failed_peer(record, first):
        found[get_uid(peer.pod)] = describe(peer.pod, "", None, peer.part)
    for bad in exits:
        if get_uid(bad.pod) not in found:
            part = CrashPart.LOST_PEER if has_lost_a_peer(record, bad) else CrashPart.ALSO
            found[get_uid(bad.pod)] = describe(bad.pod, bad.container, bad.run, part)
    return list(found.values())


def _list_exits(record: Record) -> list[ContainerExit]:
    exits = find_exits_since_submission(record)
    # The kubelet keeps few of a container's earlier logs, and a later run has most likely failed alike.
    last_runs = {(get_uid(bad.pod), bad.container): bad for bad in exits if get_output(record, bad)}
    return [bad if get_output(record, bad) else last_runs.get((get_uid(bad.pod), bad.container), bad) for bad in exits]


def _choose_first(record: Record, exits: list[ContainerExit]) -> ContainerExit:
    incident = [bad for bad in exits if bad.finished_at <= exits[0].finished_at + _SAME_INCIDENT_SECONDS]
    return next((bad for bad in incident if not has_lost_a_peer(record, bad)), exits[0])


def explain_exits(record: Record, exits: list[ContainerExit]) -> Failure:
    """Explain one replica's crashes by the first that left a log, since the kubelet keeps few of those."""
    return explain_exit(record, next((bad for bad in exits if get_output(record, bad)), exits[0]))


def get_output(record: Record, bad: ContainerExit) -> str:
    log = get_log(record, bad.pod, bad.container, bad.run)
    return log if log.strip() and not log.startswith(UNREADABLE) else str(bad.state.get("message", ""))


def explain_exit(record: Record, bad: ContainerExit) -> Failure:
    status = f"{bad.state.get('reason')}: {bad.state.get('message', '')}"
    if not bad.container:
        return classify(status, Source.STATUS, "undetermined", f"{bad.who} was stopped: {status}", [status])

    summary = f"{bad.who} exited with code {bad.state['exitCode']}"
    output = get_output(record, bad)
    if bad.killed_for and bad.state["exitCode"] in (0, *KILLED_CODES) and bad.state.get("reason") != "OOMKilled":
        summary = f"{bad.who} was killed by the kubelet: {bad.killed_for}"
        failed = find_events(record, bad.pod, "Unhealthy", "FailedPostStartHook")[-1:]
        evidence = [*map(describe_event, failed), *get_last_lines(output, 5)]
        return Failure.of("health-check-failed", summary, evidence)
    # With any other reason, the message is the program's and not the node's.
    if bad.state.get("reason") not in ("OOMKilled", "StartError", "ContainerCannotRun"):
        return advice.blame_embedded_limit(record, _explain_output(record, bad, summary, output))
    matched = recognise(status, Source.STATUS)
    cause = matched.rule.cause if matched else "container-cannot-start"
    remedy = matched.to_failure().remedy if matched else None
    summary += f": {status.removesuffix(': ')}"
    failure = Failure.of(cause, summary, get_last_lines(output, 5) or [status], remedy=remedy)
    if cause == "oom-killed" and (limit := dig(get_container(bad.pod, bad.container), "resources", "limits", "memory")):
        return failure.model_copy(update={"remedy": f"Its memory limit is {limit}. {failure.remedy}"})
    return failure


def _explain_output(record: Record, bad: ContainerExit, summary: str, output: str) -> Failure:
    code = bad.state["exitCode"]
    summary += name_signal(code)
    # A program that was killed did not die of what it had been saying.
    matched = None if code in KILLED_CODES else recognise_log(record, bad.pod, output)
    last, ending = quote_ending(output, 12 if matched else _LOG_LINES)
    if matched:
        failure = matched.to_failure(f"{summary}: {matched.key_line}")
        shown = [] if matched.exception else [line for line in ending if line.strip() not in failure.evidence]
        return failure.add_evidence(*shown)
    mounts = [
        mount.get("mountPath") for mount in dig(get_container(bad.pod, bad.container), "volumeMounts", default=[])
    ]
    if code == _BUS_ERROR_CODE and "/dev/shm" not in mounts:
        return Failure.of("shm-too-small", f"{summary}: a bus error, in a pod with the default 64 MB /dev/shm", ending)
    summary += f": {last}" if last else ""
    if code in (*NATIVE_CRASH_CODES, _BUS_ERROR_CODE):
        return Failure.of("native-crash", summary, ending)
    exception = None if code in KILLED_CODES else find_fatal_exception(output)
    failure = Failure.of("undetermined", summary, ending, remedy=advice.suggest_reading_log(record, bad.pod))
    return failure.at(exception.place if exception else None)


def has_lost_a_peer(record: Record, bad: ContainerExit) -> bool:
    cause = explain_exit(record, bad).cause
    ending = "\n".join(get_last_lines(get_output(record, bad), _LOG_LINES))
    is_alone = all(record.get_replica(pod) == bad.replica for pod in record.pods)
    # Native code often aborts when it loses a peer.
    if is_alone or cause not in ("undetermined", "native-crash"):
        return cause in PEER_CAUSES
    exception = find_fatal_exception(ending)
    return bool((exception and exception.has_lost_a_peer) or _LOST_CONTACT.search(ending.rpartition("\n")[2]))


def _find_failed_peer(record: Record, bad: ContainerExit) -> _FailedPeer | None:
    """Look for a peer that had gone, or has failed without exiting, before the network is blamed."""
    for change in list_pod_states(record):
        pod = change.object
        peer = record.get_replica(pod)
        ended = dig(get_main_state(record, pod), "terminated")
        has_gone = change.deleted or is_terminating(pod) or (ended and not _has_also_lost_a_peer(record, pod))
        if peer != bad.replica and has_gone and change.at <= bad.seen_at:
            failure = explain_exit(record, bad)
            summary = f"{peer} had ended, and then {failure.summary}"
            remedy = advice.suggest_reading_log(record, pod)
            return _FailedPeer(
                pod, CrashPart.LEFT, Failure.of("undetermined", summary, failure.evidence, remedy=remedy)
            )
    for pod in (pod for pod in record.pods if get_uid(pod) != get_uid(bad.pod)):
        log = get_log(record, pod)
        matched = recognise_log(record, pod, log)
        if matched and matched.rule is PROGRAM_ERROR:
            # A replica that is still running may have caught an exception long ago.
            matched = recognise_log(record, pod, "\n".join(get_last_lines(log, _LOG_LINES)))
        if matched and not matched.rule.hint:
            summary = f"{bad.who} lost {record.get_replica(pod)}, which said: {matched.key_line}"
            return _FailedPeer(pod, CrashPart.FIRST, matched.to_failure(summary))
    return None


def _has_also_lost_a_peer(record: Record, pod: Json) -> bool:
    return any(has_lost_a_peer(record, ContainerExit(record.job_kind, pod, *run, 0)) for run in list_ended_runs(pod))


def find_crash_loops(record: Record) -> Iterator[Obstacle]:
    """Yield each container that keeps crashing, unless it only waits for its peers or the job allows more restarts."""
    limit = record.job_kind.get_run_policy(record.job).backoff_limit
    return map(partial(_explain_loop, record), _list_loops(record, 0 if limit is None else limit + 2))


def find_repeated_crashes(record: Record) -> Iterator[Obstacle]:
    """Yield each container whose last runs have failed alike, for a fault that more restarts will not mend.

    A record without logs shows only which may have.
    """
    for crashes in _list_loops(record, 0):
        last = crashes[-CRASHES_OF_A_LOOP:]
        # The newest log may not be whole yet, and the kubelet may not have kept the oldest.
        endings = [_VARYING.sub("", "\n".join(get_last_lines(get_output(record, bad), _LOG_LINES))) for bad in last]
        states = {(bad.state["exitCode"], bad.state.get("reason")) for bad in last}
        has_saved = any(save.began_at > last[0].seen_at for save in record.saves)
        if len(states) > 1 or len(set(filter(None, endings))) > 1 or has_saved:
            continue
        loop = _explain_loop(record, crashes)
        is_lasting = loop.failure.cause in _LASTING and not _MAY_PASS.search("".join(endings))
        # A peer or a helper may be making what the program misses.
        may_be_early = loop.failure.cause == "program-error" and _has_a_sound_pod(record)
        if (is_lasting and not may_be_early) or not record.logs:
            yield loop


def _has_a_sound_pod(record: Record) -> bool:
    crashed = {bad.replica for bad in find_bad_exits(record)}
    return any(record.get_replica(pod) not in crashed for pod in list_live_pods(record))


def _list_loops(record: Record, allowed: int) -> Iterator[list[ContainerExit]]:
    crashes = defaultdict(list)
    for bad in find_bad_exits(record):
        if bad.container and bad.lasted < _SHORT_RUN_SECONDS:
            crashes[bad.replica, bad.container].append(bad)
    for pod in list_live_pods(record):
        for status in list_container_statuses(pod):
            own = crashes[record.get_replica(pod), status["name"]]
            state = status.get("state", {})
            is_down = "running" not in state and dig(state, "terminated", "exitCode") != 0
            is_looping = is_down and len(own) >= max(CRASHES_OF_A_LOOP, allowed)
            # The last run's log may not have been read yet.
            if is_looping and not any(has_lost_a_peer(record, bad) for bad in own[-2:]):
                yield own


def _explain_loop(record: Record, crashes: list[ContainerExit]) -> Obstacle:
    failure = explain_exits(record, [*reversed(crashes[:-1]), crashes[-1]])
    summary = f"{failure.summary} (it has crashed {len(crashes)} times)"
    return Obstacle(failure.model_copy(update={"summary": summary}), 0)
