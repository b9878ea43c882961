"""Watch a silent job for a stall, and take its ranks' stacks."""

import functools

from harness.clusters.embedded.sampling import PodSampler
from harness.diagnosis import stalls
from harness.diagnosis.pod_history import get_main_state, get_phase, get_uid, list_live_pods, quote_last_lines
from harness.diagnosis.ranks import ProcessTree
from harness.diagnosis.replica_health import drop_other_jobs, runs_the_probe
from harness.diagnosis.stack_report import explain_stall
from harness.diagnosis.stalls import JobSample, Motion, TimeLimit
from harness.host import clock
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model.failures import Failure
from harness.model.objects import Json, list_containers
from harness.model.pods import is_played
from harness.model.record import Record
from harness.model.stacks import Stacks
from harness.runner.recording.logs import LogCollector

# A job is left alone until it has been silent for this long, and is then sampled at this interval.
_SILENT_SECONDS = 10
_SAMPLE_SECONDS = 5
# Once it seems idle, its stacks are taken this far apart.
_STILL_SECONDS = 20
_DUMP_SECONDS = 30
# A test that has run out of time has little more to save its record in.
_LAST_DUMP_SECONDS = 8
# A live job has no limit, so it is judged as a test with the default one would be.
_LIVE_LIMIT = TimeLimit(600, 600)
_LIVE_LOOKS = 3
_ELSEWHERE = Stacks(missing=("py-spy reaches only the pods of an embedded cluster on this host",))


class StallWatch:
    def __init__(self, kube: Kube, logs: LogCollector) -> None:
        self._kube = kube
        self._logs = logs
        self._printed: list[int] = []
        self._printed_at = self._next_look = clock.now()
        self._last: JobSample | None = None
        # This sample, with stacks, began the time in which nothing has moved.
        self._first: JobSample | None = None
        # These are set once the job has stalled or time is up.
        self.stacks: Stacks | None = None

    @functools.cached_property
    def _sampler(self) -> PodSampler | None:
        return PodSampler.find(self._kube.connection.server)

    def note_output(self) -> None:
        if (printed := self._logs.measure_output()) != self._printed:
            self._printed = printed
            self._printed_at = clock.now()
            # A test may go on after a stall, with its job submitted again.
            self._last = self._first = self.stacks = None

    def find_stall(self, record: Record) -> Failure | None:
        if clock.now() < max(self._printed_at + _SILENT_SECONDS, self._next_look):
            return None
        self._next_look = clock.now() + _SAMPLE_SECONDS
        if not (_may_stall(record) and self._sampler):
            self._last = self._first = None
            return None
        deadline = self._kube.deadline
        last, now = self._last, _sample(self._sampler, record, deadline)
        self._last = now
        if not last or stalls.is_computing(last, now) or not _covers(now, record):
            self._first = None
            return None
        if self._first and now.at - self._first.at < _STILL_SECONDS:
            return None
        now = now._replace(processes=self._sampler.add_stacks(now.processes, deadline.at_most(_DUMP_SECONDS)))
        job = drop_other_jobs(record)
        limit = TimeLimit(deadline.seconds, deadline.remaining)
        progress = stalls.judge_progress(self._first, now, job, limit) if self._first else Motion.WORKING
        if progress is Motion.WORKING:
            self._first = now
        elif progress is Motion.STALLED:
            stacks = self._keep(ProcessTree(now.processes, job).summarise(), is_stalled=True)
            last_lines = quote_last_lines(record.model_copy(update={"logs": self._logs.snapshot()}))
            return explain_stall(stacks).add_evidence(*last_lines)
        return None

    def take_stacks(self, record: Record) -> None:
        record = drop_other_jobs(record)
        if not (pods := _list_programs(record)):
            return
        found = _ELSEWHERE
        if self._sampler:
            deadline = Deadline(_LAST_DUMP_SECONDS, self._kube.deadline.stop)
            found = ProcessTree(
                self._sampler.add_stacks(self._sampler.sample(pods, deadline), deadline), record
            ).summarise()
        self._keep(found, is_stalled=False)

    def _keep(self, stacks: Stacks, *, is_stalled: bool) -> Stacks:
        self.stacks = stacks.model_copy(update={"silence": clock.now() - self._printed_at, "is_stalled": is_stalled})
        return self.stacks


def inspect_live_job(kube: Kube, record: Record) -> Stacks | None:
    """Return the stacks of a job that is running, and look for a few seconds to see whether it has stalled."""
    if not _list_programs(record):
        return None
    if not (sampler := PodSampler.find(kube.connection.server)):
        return _ELSEWHERE

    def take() -> JobSample:
        deadline = Deadline(_DUMP_SECONDS, kube.deadline.stop)
        sample = _sample(sampler, record, deadline)
        return sample._replace(processes=sampler.add_stacks(sample.processes, deadline))

    first = last = take()
    progress = Motion.PENDING if _may_stall(record) and _covers(first, record) else Motion.WORKING
    for _ in range(_LIVE_LOOKS):
        if progress is Motion.PENDING:
            Deadline(_SAMPLE_SECONDS, kube.deadline.stop).pause(_SAMPLE_SECONDS)
            last = take()
            progress = stalls.judge_progress(first, last, record, _LIVE_LIMIT)
    found = ProcessTree(last.processes, record).summarise()
    return found.model_copy(update={"is_stalled": progress is Motion.STALLED})


def _sample(sampler: PodSampler, record: Record, deadline: Deadline) -> JobSample:
    """Sample all the test's pods, since a rank may be waiting for a helper that is at work."""
    return JobSample(clock.now(), sampler.sample(list_live_pods(record), deadline))


def _covers(sample: JobSample, record: Record) -> bool:
    """Say whether every pod has a process. One on a lost node has none, and may yet be replaced."""
    return set(map(get_uid, list_live_pods(record))) <= {process.pod_uid for process in sample.processes}


def _list_programs(record: Record) -> list[Json]:
    """Return the running replicas, less the probe's, which waits on purpose."""
    if record.final_condition:
        return []
    return [
        pod
        for pod in list_live_pods(record)
        if record.is_replica(pod) and not is_played(pod) and "running" in get_main_state(record, pod)
        if not any(map(runs_the_probe, list_containers(pod)))
    ]


def _may_stall(record: Record) -> bool:
    """Say whether the job is all there, and neither the test nor the kubelet has a hand in what it waits for."""
    pods = list_live_pods(record)
    replicas = [pod for pod in pods if record.is_replica(pod)]
    wanted = sum(role.replicas for role in record.job_kind.get_roles(record.job).values())
    return (
        len(replicas) == len(_list_programs(record)) >= max(wanted, 1)
        and all(get_phase(pod) == "Running" for pod in pods)
        and not any("livenessProbe" in container for container in list_containers(replicas))
        and not any(action.verb == "partition" for action in record.actions)
    )
