"""Find what went wrong with a job's replicas, whatever the operator made of the job.

An operator calls a job a success once its deciding replica has succeeded, even if the others never ran.
"""

from collections.abc import Iterable
from itertools import pairwise

from harness.diagnosis import crashes, excuses, grace, obstacles, starts
from harness.diagnosis.lives import PodLife, group_other_pods, group_replicas, list_lives
from harness.diagnosis.pod_history import (
    find_bad_exits,
    find_exits_since_submission,
    get_container,
    get_uid,
    keep_objects,
    list_live_pods,
)
from harness.diagnosis.problems import Problem
from harness.diagnosis.rulebook import PEER_CAUSES
from harness.model.failures import Failure
from harness.model.kinds.registry import get_kind, list_operated_kinds
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.record import DISTURBING_VERBS, Record

# These mean that the cluster, and not the program, ended or refused a container.
_NOT_THE_PROGRAM = ("container-cannot-start", "evicted-or-preempted")


def find_problems(record: Record) -> list[Problem]:
    """Return what went wrong with each replica of a job that succeeded, the most telling first."""
    crashed = find_crashes(record)
    # A crash says why its replica did not get as far as running.
    explained = {problem.subject for problem in crashed if problem.is_fatal}
    unstarted = [each for each in starts.find_problems(record, group_replicas(record)) if each.subject not in explained]
    return sort_problems([*crashed, *unstarted])


def sort_problems(problems: Iterable[Problem]) -> list[Problem]:
    """Put the problems that may only follow from others last."""

    def rank(problem: Problem) -> tuple[bool, ...]:
        cause = problem.failure.cause
        is_vague = cause in (starts.CAUSE, "timed-out")
        return not problem.is_fatal, is_vague and problem.wait > grace.SHORT, cause in PEER_CAUSES

    return sorted(problems, key=rank)


def find_crashes(record: Record) -> list[Problem]:
    """Return the crashes of the job's replicas that have no excuse, and those that were recovered from."""
    return _judge_crashes(record, group_replicas(record).values())


def find_failed_starts(record: Record) -> list[Problem]:
    """Return what keeps the replicas that have a node from starting, in a job that is not meant to finish."""
    problems = []
    for replica, lives in group_replicas(record).items():
        if lives[-1].is_live:
            found = obstacles.find_start_obstacles(record, lives[-1].last)
            problems += [Problem(each.failure, wait=each.wait, subject=replica) for each in found]
    return problems


def find_other_crashes(record: Record, ignored: set[str]) -> list[Problem]:
    """Return the crashes of the pods that are not replicas, except those with these uids."""
    groups = (lives for lives in group_other_pods(record).values() if lives[-1].uid not in ignored)
    return _judge_crashes(record, groups)


def _judge_crashes(record: Record, groups: Iterable[list[PodLife]]) -> list[Problem]:
    if not (exits := find_exits_since_submission(record)):
        return []
    absences = excuses.list_absences(record, group_replicas(record))
    return [problem for lives in groups if (problem := excuses.judge_crashes(record, lives, exits, absences))]


def find_obstacle_behind_failure(record: Record) -> Failure | None:
    """Return what made a job fail, or None if that was a step or, in a test with no fault, its own program."""
    crash = crashes.explain_first_crash(record)
    is_disturbed = any(action.verb in DISTURBING_VERBS for action in record.actions)
    if crash and crash.cause in _NOT_THE_PROGRAM:
        return crash
    if crash and crash.cause not in PEER_CAUSES:
        # A program may answer a fault with any exception, but no fault takes a module away.
        return crash if is_disturbed and crash.cause not in crashes.UNEXPLAINED else None
    if not crash and is_disturbed:
        return None
    replicas = [pod for pod in list_live_pods(record) if record.is_replica(pod)]
    found = [each for pod in replicas for each in obstacles.find_pod_obstacles(record, pod)]
    return next((each.failure for each in (*found, *obstacles.find_refusals(record))), None)


def is_settled(record: Record, now: float, *, with_replicas: bool = True) -> bool:
    """Return whether each container that runs has been watched for long enough to show that it stays up."""
    exits = find_bad_exits(record)
    for life in list_lives(record):
        pod = life.last
        is_helper = life.states[0].at < (record.submitted_at or 0)
        if not life.is_live or is_helper:
            continue
        for name in (status["name"] for status in list_container_statuses(pod) if dig(status, "state", "running")):
            failed = [bad for bad in exits if (bad.replica, bad.container) == (record.get_replica(pod), name)]
            is_exempt = ends_only_when_told(get_container(pod, name)) or (record.is_replica(pod) and not with_replicas)
            if is_exempt and not failed:
                continue
            runs = life.list_runs(name, now)
            if runs and runs[-1].lasted < excuses.get_trial_seconds(failed):
                return False
    return True


def runs_the_probe(container: Json) -> bool:
    return ("-m", "probe") in pairwise(container.get("command") or [])


def ends_only_when_told(container: Json) -> bool:
    return runs_the_probe(container) and all(each.get("name") != "PROBE_EXIT" for each in container.get("env", []))


def extract_job_record(record: Record, job: Json) -> Record:
    """Return the part of a record that concerns another training job in the same test."""
    uids = {get_uid(job), *(get_uid(pod) for pod in record.pods if get_kind(job).owns(pod, job))}
    # The steps act on the test's own job, whose replicas have the same names.
    actions = tuple(action for action in record.actions if action.pod_uid in uids)
    events = tuple(e for e in record.events if dig(e, "involvedObject", "name", default="").startswith(get_name(job)))
    return keep_objects(record, uids).model_copy(update={"job": job, "actions": actions, "events": events})


def drop_other_jobs(record: Record) -> Record:
    """Return the record less the pods of other training jobs, whose replicas have the same names as this job's."""
    foreign = (pod for pod in record.pods if record.job_kind.has_other_owner(pod, record.job))
    theirs = {get_uid(pod) for pod in foreign if any(kind.find_role(pod) for kind in list_operated_kinds())}
    if not theirs:
        return record
    everything = (*record.pods, *(change.object for change in record.changes))
    return keep_objects(record, set(map(get_uid, everything)) - theirs)
