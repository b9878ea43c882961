"""Tell from a record when the last thing that could still meet a wait is due.

After that, a wait that an idle operator has not met never will be. What is not understood counts as able to change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.diagnosis import grace, operator
from harness.diagnosis.lives import PodLife
from harness.diagnosis.lost_nodes import find_killing_step
from harness.diagnosis.obstacles import find_refusals
from harness.diagnosis.pod_history import get_phase, get_uid, is_finished, is_terminating, parse_timestamp
from harness.diagnosis.replica_health import ends_only_when_told
from harness.model.kinds.registry import is_training_job
from harness.model.labels import PLAYED
from harness.model.objects import Json, dig, find_condition, list_container_statuses, list_containers
from harness.model.pods import get_controller, is_played
from harness.model.record import Change, Record
from harness.runner.checks import job_controller
from harness.runner.checks.evaluate import Observed, get_log_owner
from harness.runner.checks.history_rules import ROUNDING_SECONDS
from harness.runner.checks.judging import check_outcome, is_outcome_confirmed
from harness.runner.checks.replay import JobView
from harness.specs.schema.checks import Check
from harness.specs.schema.spec import TestDocument

# This is the time of something that may happen at any moment.
ANY_TIME = float("inf")
# Specs give a pod this scheduler to keep it pending.
_NO_SCHEDULER = "nobody"
# An operator makes objects of these kinds. Those of others may come from a controller that nothing here watches.
_OPERATORS_KINDS = ("configmap", "horizontalpodautoscaler", "job", "jobset", "podgroup", "service")
# What cannot be seen to be idle is given this long, once the job is over.
UNSEEN_SECONDS = 20
# An operator's events leave through a queue of their own, which its metrics do not show.
_EVENT_SECONDS = 3
# client-go's first retry comes after this, and each later one takes twice as long.
_FIRST_RETRY_SECONDS = 0.005
# The watch on pods may be this far behind that on jobs.
_PODS_LAG_SECONDS = 5

_Times = Iterator[float]


def find_last_chance(
    observed: Observed, unmet: Sequence[Check], submitted: Json, time_limit: float, others: Sequence[Json]
) -> float:
    """Return when one of these checks is past hope, or with none, when the whole job is at rest.

    A timer that is due after `time_limit` does not count. `others` are the objects that the test brings or creates.
    """
    is_suspended = observed.record.job_kind.get_run_policy(submitted).is_suspended
    prospects = _Prospects(observed, time_limit, is_suspended, others)
    own = (max(prospects.list_for(check), default=0) for check in unmet or [Check(job={})])
    return max(min(own), *prospects.list_for_all())


def has_ended(record: Record) -> bool:
    return bool(record.final_condition or record.job_deleted)


def has_ended_wrongly(observed: Observed, declared: TestDocument) -> bool:
    """Return whether the job's outcome already fails the test, and its pods have had the time to show why."""
    record, expect = observed.record, declared.expect
    may_run_again = any(step.resubmit or step.recover for step in declared.steps)
    # A strict test goes on, since the invariant that it then names says more.
    is_final = (
        expect.invariants in (None, "basic")
        and "an-outcome-is-final" not in record.job_kind.description.skip_invariants
    )
    if may_run_again or not (is_final and record.final_condition and check_outcome(record, expect)):
        return False
    ended_at = next(change.at for change in record.changes if record.job_kind.find_final_condition(change.object))
    return is_outcome_confirmed(observed) or (record.ended_at or 0) > ended_at + _PODS_LAG_SECONDS


def describe_dead_end(record: Record) -> str:
    """Say what the job and its pods have done instead."""
    kind = record.job_kind
    true = [each["type"] for each in kind.list_conditions(record.job) if each.get("status") == "True"]
    latest = record.outcome or "".join(true[-1:])
    job = "has been deleted" if record.job_deleted else f"is {latest}" if latest else "has no condition"
    states = [f"{kind.get_replica(pod)} {_describe_pod(pod)}" for pod in _view(record).children("Pod")]
    more = f" and {len(states) - 8} more" if states[8:] else ""
    pods = ", ".join(sorted(states)[:8]) or "no pod"
    why = "Waiting longer would not help" if record.outcome else "The operator is idle, and nothing else is due"
    return f"The job {job}, with {pods}{more}. {why}."


def _describe_pod(pod: Json) -> str:
    codes = (dig(status, "state", "terminated", "exitCode") for status in list_container_statuses(pod))
    code = next(filter(None, codes), None)
    return "Terminating" if is_terminating(pod) else get_phase(pod) + (f" (code {code})" if code else "")


def _view(record: Record) -> JobView:
    return JobView((), record.job).at_end_of(record.changes)


@dataclass(frozen=True)
class _Prospects:
    """Each method yields the times at which something may yet happen."""

    observed: Observed
    time_limit: float
    is_submitted_suspended: bool
    others: Sequence[Json]

    @property
    def record(self) -> Record:
        return self.observed.record

    @cached_property
    def last_activity(self) -> float:
        record = self.record
        return max((each[-1].at for each in (record.changes, record.actions, record.writes) if each), default=0)

    @cached_property
    def pods(self) -> list[PodLife]:
        """Return the pods that exist, the job's and any others."""
        states: dict[str, list[Change]] = {}
        for change in (change for change in self.record.changes if change.object["kind"] == "Pod"):
            states.setdefault(get_uid(change.object), []).append(change)
        return [PodLife(each) for each in states.values() if not each[-1].deleted]

    def list_for_all(self) -> _Times:
        record = self.record
        yield self.last_activity
        yield from (due for due in self._list_timers() if due < self.time_limit)
        yield from self._list_retries()
        is_held_up = not has_ended(record) and (self._is_up_to_others() or any(find_refusals(record)))
        # The record does not say when a delayed request will be let through.
        is_delayed = any(action.verb == "delay" for action in record.actions)
        is_scheduled = any(each["kind"] == "CronJob" for each in self.others)
        if is_held_up or is_delayed or is_scheduled or not record.job or self._has_garbage():
            yield ANY_TIME

    def list_for(self, check: Check) -> _Times:
        record = self.record
        if check.object:
            found = self.observed.objects.get(check.object)
            if found and is_finished(found) and (check.logs or check.phase) and not check.absent:
                return
            yield from self._list_for_object(check, found)
        elif check.operator_log:
            yield self._allow_for_the_unseen()
        elif check.event:
            # Until the operator's first event has come, nothing shows how far behind they are.
            own = (each for each in record.events if dig(each, "involvedObject", "kind") == record.job_kind.name)
            yield self.last_activity + _EVENT_SECONDS + 3 * max(map(_measure_lag, own), default=ANY_TIME)
        elif check.logs and not any(
            log.text for log in record.logs if log.replica == get_log_owner(check, self.observed)
        ):
            # A program that has started may be slow to print its first line.
            yield from (ANY_TIME for life in self._list_own_pods(check) if get_phase(life.last) == "Running")
        for life in self._list_pods_that_matter(check):
            yield from self._list_for_pod(life)

    def _list_own_pods(self, check: Check) -> list[PodLife]:
        return [life for life in self.pods if self.record.get_replica(life.last) == check.replica]

    def _list_pods_that_matter(self, check: Check) -> list[PodLife]:
        """Return the pods whose next change could meet the check, by itself or through the operator's answer."""
        leaving = [life for life in self.pods if is_terminating(life.last)]
        if not has_ended(self.record):
            return leaving if self._is_settled_at_creation(check) else self.pods
        if check.replica:
            return self._list_own_pods(check)
        if check.condition:
            return []
        is_about_presence = check.subject in ("pods", "service", "services") or (check.job == {} and check.absent)
        return leaving if is_about_presence else self.pods

    def _is_settled_at_creation(self, check: Check) -> bool:
        """Return whether the check is about what an operator does as it makes the pods, whatever they then do."""
        record = self.record
        present = {record.get_replica(life.last) for life in self.pods}
        if check.absent or check.replaced is not None or any(action.step for action in record.actions):
            return False
        if check.service:
            return record.job_kind.has_replica_services and check.service in present and not check.match
        spec = dig(check.match, "spec")
        is_about_spec = isinstance(spec, dict) and list(check.match or ()) == ["spec"] and "nodeName" not in spec
        return is_about_spec and check.replica in present and not (check.phase or check.logs)

    def _list_for_object(self, check: Check, found: Json | None) -> _Times:
        kind = (check.object or "").partition("/")[0].partition(".")[0].lower().removesuffix("s")
        is_going = found and (is_terminating(found) or self.record.job_deleted)
        # The test's other jobs have deadlines, TTLs and back-offs that the record does not show.
        if is_going or any(each["kind"] == "Job" or is_training_job(each) for each in self.others):
            yield ANY_TIME
        elif kind not in _OPERATORS_KINDS or (found and "status" in (check.match or {})):
            yield self._allow_for_the_unseen()

    def _allow_for_the_unseen(self) -> float:
        return self.last_activity + UNSEEN_SECONDS if has_ended(self.record) else ANY_TIME

    def _list_for_pod(self, life: PodLife) -> _Times:
        pod = life.last
        if step := find_killing_step(self.record, life):
            yield from (due for due in _list_evictions(life, step.at) if due < self.time_limit or due == ANY_TIME)
        elif is_terminating(pod):
            if PLAYED not in dig(pod, "metadata", "finalizers", default=[]):
                yield ANY_TIME
        elif not (is_played(pod) or is_finished(pod) or _has_no_scheduler(pod) or self._is_idle_probe(life)):
            yield ANY_TIME

    def _is_idle_probe(self, life: PodLife) -> bool:
        pod = life.last
        sidecars = [each for each in list_containers(pod) if each.get("restartPolicy") == "Always"]
        containers = [*dig(pod, "spec", "containers", default=[]), *sidecars]
        is_running = all(
            dig(status, "state", "running") for status in dig(pod, "status", "containerStatuses", default=[])
        )
        has_health_check = any("livenessProbe" in each or "startupProbe" in each for each in list_containers(pod))
        if (
            has_health_check
            or dig(pod, "spec", "activeDeadlineSeconds")
            or not all(map(ends_only_when_told, containers))
        ):
            return False
        if not (is_running and find_condition(pod, "Ready")) or find_condition(pod, "DisruptionTarget"):
            return False
        # A busy kubelet can take long to report what a step has done to it.
        born_at, replica = life.states[0].at, self.record.get_replica(pod)
        endings = [
            action
            for action in self.record.actions
            if (action.verb == "exit" and action.target == replica and action.at >= born_at)
            or (action.pod_uid == life.uid and action.verb != "partition")
        ]
        return len(endings) <= sum(status.get("restartCount", 0) for status in list_container_statuses(pod))

    def _list_timers(self) -> _Times:
        """Count from when the harness saw a timer start, which is never too early, whatever the cluster's clock."""
        record = self.record
        kind, policy = record.job_kind, record.job_kind.get_run_policy(record.job)
        if record.job_deleted:
            return

        def outline(job: Json) -> object:
            is_suspended = kind.get_run_policy(job).is_suspended
            return get_uid(job), is_suspended, dig(job, "status", "startTime"), bool(kind.find_final_condition(job))

        states = [change for change in record.changes if change.object["kind"] == kind.name]
        started_at = 0.0
        for change in reversed(states):
            if outline(change.object) != outline(states[-1].object):
                break
            started_at = change.at
        if (seconds := policy.ttl if record.final_condition else policy.deadline) is not None:
            yield started_at + seconds + ROUNDING_SECONDS
        for child in record.children or ():
            for field in ("activeDeadlineSeconds", "ttlSecondsAfterFinished"):
                if (seconds := dig(child, "spec", field)) is not None:
                    # It began at some time between the job's start and now.
                    is_in_time = states[0].at + seconds < self.time_limit
                    due = self.last_activity + seconds + ROUNDING_SECONDS
                    yield min(due, self.time_limit - 1) if is_in_time else due

    def _list_retries(self) -> _Times:
        """Allow for the retry that follows an error, which the depth of the operator's queue does not show."""
        logged = operator.count_errors_about_job(self.record)
        errors = max(logged, sum(write.code >= 400 or write.fault == "lose_answer" for write in self.record.writes))
        if errors:
            yield self.last_activity + _FIRST_RETRY_SECONDS * 2 ** min(errors, 20)
        if operator.has_ended_on_an_error(self.record):
            # Other libraries than client-go wait for a fixed time, of up to a minute.
            yield self.last_activity + grace.LONG

    def _has_garbage(self) -> bool:
        """Return whether the garbage collector has work to do."""
        record = self.record
        if is_terminating(record.job or {}) and not record.job_deleted:
            return True
        view = _view(record)
        owners = [owner for obj in (*view.children("Pod"), *view.children("Service")) if (owner := get_controller(obj))]
        if record.job_deleted:
            return bool(owners)
        known = set(map(get_uid, (record.job or {}, *(record.children or ()))))
        # Until the children have been fetched, only an earlier job of the same name is known to have gone.
        judged = (record.job_kind.name,) if record.children is None else (record.job_kind.name, "Job", "JobSet")
        has_orphan = any(owner.get("kind") in judged and owner.get("uid") not in known for owner in owners)
        return has_orphan or any(map(is_terminating, record.children or ()))

    def _is_up_to_others(self) -> bool:
        """Return whether a queue, a gang scheduler, an autoscaler or Kubernetes' Job controller may act on the job."""
        record = self.record
        kind, job = record.job_kind, record.job or {}
        policy = kind.get_run_policy(job)
        if kind.is_queued(job) or record.queue_entries or policy.is_managed_elsewhere:
            return True
        if policy.is_suspended:
            # Kueue can be set to take jobs that name no queue.
            return not (
                self.is_submitted_suspended or any(each.verb in ("suspend", "patch") for each in record.actions)
            )
        return any(map(_is_at_work, (job, *(record.children or ()))))


def _is_at_work(obj: Json) -> bool:
    if obj.get("kind") == "PodGroup":
        return bool(dig(obj, "status", "phase") != "Running")
    if (obj.get("apiVersion"), obj.get("kind")) != ("batch/v1", "Job"):
        return obj.get("kind") == "HorizontalPodAutoscaler"
    return job_controller.lacks_a_pod(obj)


def _has_no_scheduler(pod: Json) -> bool:
    return dig(pod, "spec", "schedulerName") == _NO_SCHEDULER and not dig(pod, "spec", "nodeName")


def _list_evictions(life: PodLife, killed_at: float) -> _Times:
    """With no kubelet, a pod only turns unready when its node is missed, and is evicted when its toleration ends."""
    if is_terminating(life.last) or is_finished(life.last):
        return
    missed_at = life.states[-1].at
    if missed_at < killed_at or not find_condition(life.last, "Ready", "False"):
        yield ANY_TIME
    for toleration in dig(life.last, "spec", "tolerations", default=[]):
        if toleration.get("key") in (None, "node.kubernetes.io/unreachable") and "tolerationSeconds" in toleration:
            # The taint follows the node's condition, at a limited rate.
            yield missed_at + toleration["tolerationSeconds"] + grace.MEDIUM


def _measure_lag(event: Json) -> float:
    """Return how long an event took to reach the API server."""
    happened_at = parse_timestamp(event.get("firstTimestamp") or event.get("eventTime"))
    lag = parse_timestamp(dig(event, "metadata", "creationTimestamp")) - happened_at - ROUNDING_SECONDS
    return max(lag, 0) if happened_at else 0
