"""Recognise an operator that is down, that has panicked, or that does nothing with a job."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from harness.diagnosis import grace
from harness.diagnosis.grace import Obstacle
from harness.diagnosis.pod_history import list_ended_runs
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.diagnosis.tracebacks import find_panicking_frame
from harness.model.causes import CAUSES, Blame
from harness.model.exit_codes import name_signal
from harness.model.failures import Failure
from harness.model.objects import Json, dig, get_name
from harness.model.record import Record
from harness.model.redaction import redact
from harness.model.text import get_last_lines, make_printable, shorten

# These errors keep an operator from handling any job.
_AFFECTS_ALL = re.compile(r"failed to (list|watch)|at the cluster scope|no matches for kind", re.IGNORECASE)

# Go's runtime, controller-runtime, client-go and net/http each have their own words for one.
PANIC = re.compile(r"^panic: |^fatal error: |Observed a panic|http2?: panic serving|panic: .{0,500}\[recovered\]", re.M)
_IN_MAIN = re.compile(r"panic: .*\n\ngoroutine 1 \[running\]:\nmain\.main\(\)\n")
_ERROR_LINE = re.compile(r'\b(ERROR|WARNING)\b|level=(error|warn)|"level": ?"(error|warn)|^[EW]\d{4} ')
# Every controller meets these, and simply tries again.
_ROUTINE_ERROR = re.compile(r"the object has been modified|\b409\b|(being|is) terminat")
_VARYING = re.compile(r"[0-9a-f-]*\d[0-9a-f-]*")
_QUOTED_ERRORS = 3


def find_panic(pod_name: str, log: str) -> Failure | None:
    if not (found := PANIC.search(log)):
        return None
    lines = log[log.rfind("\n", 0, found.start()) + 1 :].split("\n", 20)[:20]
    what = shorten(redact(log[found.start() :].partition("\n")[0]), 400)
    if frame := find_panicking_frame(log[found.start() :]):
        what += f" (at {frame})"
    return Failure.of("operator-crash", f"{pod_name} panicked: {what}", get_last_lines("\n".join(lines), 20))


def is_first_panic_in_main(log: str) -> bool:
    """Return whether Go's `main` itself panicked, and nothing did before it."""
    return bool((found := PANIC.search(log)) and _IN_MAIN.match(log, found.start()))


def find_panic_about_job(record: Record) -> Failure | None:
    return find_panic("the operator", "\n".join(line for line in _find_lines_about_job(record) if PANIC.search(line)))


def quote_errors_about_job(record: Record) -> list[str]:
    """Return the operator's commonest errors about this job, each once."""
    alike: dict[str, list[str]] = defaultdict(list)
    for line in _find_lines_about_job(record):
        if _ERROR_LINE.search(line) and not _ROUTINE_ERROR.search(line):
            alike[_VARYING.sub("", line)].append(line)
    return [
        f"The operator said{f' {len(lines)} times' if lines[1:] else ''}: {_quote_error(lines[-1])}"
        for lines in sorted(alike.values(), key=len, reverse=True)[:_QUOTED_ERRORS]
    ]


def count_errors_about_job(record: Record) -> int:
    return sum(bool(_ERROR_LINE.search(line)) for line in _find_lines_about_job(record))


def has_ended_on_an_error(record: Record) -> bool:
    """Return whether the operator's last word on the job is an error, and no write of its has got through since."""
    last = "".join(_find_lines_about_job(record)[-1:])
    has_recovered = any(write.code < 400 and not write.fault for write in record.writes[-1:])
    return bool(_ERROR_LINE.search(last)) and not (_ROUTINE_ERROR.search(last) or has_recovered)


def _quote_error(line: str) -> str:
    """Quote a line of JSON by its message and its error, which its stack trace would crowd out."""
    try:
        entry = json.loads(line[max(line.find("{"), 0) :])
    except (ValueError, RecursionError):
        entry = None
    if isinstance(entry, dict) and (problem := entry.get("error") or entry.get("err")):
        line = f"{entry.get('msg') or line.partition('{')[0].strip()}: {problem}".removeprefix(": ")
    return make_printable(shorten(redact(line), 800))


def _find_lines_about_job(record: Record) -> list[str]:
    """Return the lines of the operator's log that name the job. Other jobs are in the same log."""
    if not (name := get_name(record.job or {})):
        return []
    namespace = dig(record.job, "metadata", "namespace", default="")
    names_job = re.compile(rf"(?<![a-z0-9-]){re.escape(name)}(?![a-z0-9])")
    lines = (line for log in record.operator_logs for line in log.text.splitlines())
    return [line for line in lines if namespace in line and names_job.search(line)]


def explain_crash(pod: Json, ended: Json, log: str) -> Failure:
    said = get_last_lines(log, 30) or get_last_lines(ended.get("message", ""), 30)
    # A Go program's last lines are only the stacks of its threads.
    matched = recognise(log, Source.OPERATOR, Source.API)
    why = matched.key_line if matched else "".join(said[-1:])
    summary = f"{get_name(pod)} exited with code {ended.get('exitCode')}"
    if ended.get("reason") == "OOMKilled":
        summary += ": OOMKilled"
    else:
        summary += name_signal(ended.get("exitCode", 0)) + (f": {why}" if why else "")
    return Failure.of("operator-crash", summary, dict.fromkeys([*(matched.lines if matched else ()), *said]))


def find_outage(record: Record) -> Iterator[Obstacle]:
    if record.operator_pods is None or _is_stopped(record) or any(map(_is_up, record.operator_pods)):
        return
    for pod in record.operator_pods:
        if runs := list(list_ended_runs(pod)):
            _, run, ended = runs[-1]
            logs = [log.text for log in record.operator_logs if log.pod_uid == pod["metadata"]["uid"]]
            yield Obstacle(explain_crash(pod, ended, "".join(logs[:1])), grace.SHORT if run else grace.MEDIUM)
            return
    states = [f"{get_name(pod)} is {dig(pod, 'status', 'phase')}" for pod in record.operator_pods]
    failure = Failure.of("operator-crash", "no pod of the operator is running", states)
    yield Obstacle(failure, grace.LONG if states else grace.SHORT)


def find_ignored_job(record: Record) -> Iterator[Obstacle]:
    job = record.job
    policy = record.job_kind.get_run_policy(record.job)
    is_left_alone = policy.is_suspended or policy.is_managed_elsewhere
    if not job or job.get("status") or record.pods or record.job_deleted or is_left_alone or _is_stopped(record):
        return
    lines = [line for log in record.operator_logs for line in log.text.splitlines()]
    relevant = [*filter(_AFFECTS_ALL.search, lines), *_find_lines_about_job(record)]
    summary = "the operator has given the job no status and no pod"
    if matched := recognise("\n".join(relevant), Source.API):
        yield Obstacle(blame_for_own_rights(matched.to_failure(f"{summary}, as {matched.rule.means}")), grace.MEDIUM)
    else:
        said = get_last_lines("\n".join(relevant or lines), 10)
        yield Obstacle(Failure.of("operator-misbehaved", summary, said), grace.MEDIUM)


def may_yet_answer(record: Record) -> bool:
    """Return whether the test ended too soon for the operator's silence to prove anything."""
    if not (record.ended_at and record.changes):
        return False
    lines = _find_lines_about_job(record)
    is_at_work = lines and not any(map(_ERROR_LINE.search, lines))
    waited = record.ended_at - (record.submitted_at or record.changes[0].at)
    return waited < (grace.MEDIUM if is_at_work else grace.SHORT)


def blame_for_own_rights(failure: Failure) -> Failure:
    """Blame the operator for a request of its own that RBAC refused, since its manifests grant its rights."""
    if failure.cause != "rbac-denied":
        return failure
    usual = CAUSES[failure.cause].remedy
    remedy = failure.remedy.replace(usual, "Add that right to the role in the operator's manifests.")
    return failure.model_copy(update={"blame": Blame.OPERATOR, "remedy": remedy})


def _is_up(pod: Json) -> bool:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return bool(statuses) and all(dig(status, "state", "running") for status in statuses)


def _is_stopped(record: Record) -> bool:
    """Return whether the test itself has stopped the operator."""
    verbs = [action.verb for action in record.actions if action.verb in ("stop-operator", "start-operator")]
    return verbs[-1:] == ["stop-operator"]
