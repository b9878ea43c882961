"""Put one job into its state on the earlier release, wait there for the upgrade, and see the job to its end."""

import threading
from dataclasses import dataclass, field

from harness.diagnosis.pod_history import describe_event, get_uid
from harness.model.failures import Failure, error
from harness.model.kinds.base import FAILED
from harness.model.objects import Json
from harness.model.record import Record
from harness.operators.installation import Installation
from harness.runner.checks.judging import CheckFailed
from harness.runner.checks.replay import is_active
from harness.runner.steps.actions import StepRunner
from harness.specs.schema.spec import Spec
from harness.tools.upgrade.carried_jobs import CarriedJob, State
from harness.tools.upgrade.changes import Snapshot
from harness.tools.upgrade.player import JobPlayer


@dataclass(eq=False)
class Crossing:
    sample: CarriedJob
    state: State
    spec: Spec
    # Each wait has this long.
    seconds: float
    # This is set when the job is in its state, or has failed to get there.
    is_waiting: threading.Event = field(default_factory=threading.Event)
    # These say what the job should do next, such as "resume", and on which release.
    aim: str = "start"
    is_after_upgrade: bool = False
    # The earlier release said this of the job, which may have doomed it before the upgrade.
    earlier_rejection: str = ""
    before: Snapshot | None = None
    after: Snapshot | None = None
    _may_go_on: threading.Event = field(default_factory=threading.Event)
    _player: JobPlayer | None = None
    # These are the job's pods when the upgrade began.
    _pods: list[Json] = field(default_factory=list)
    _known_uids: set[str] = field(default_factory=set)

    def run(self, runner: StepRunner) -> None:
        """Do all that the job's test does, on that test's thread."""
        player = JobPlayer(runner, self.seconds)
        if self.state is State.NEW:
            player.expect_gaps()
            player.start()
            self.after = player.take_snapshot()
        else:
            self._enter_state(player)
            self._wait_for_upgrade(player)
            self._check_untouched(player)
        if self.state in (State.SUSPENDED, State.QUEUED):
            self.aim = "resume" if self.state is State.SUSPENDED else "start"
            player.let_go()
            player.start()
        if self.state not in (State.FINISHED, State.FAILED):
            self.aim = "succeed"
            player.end(0)
        if self.state is State.RUNNING:
            # An operator that came to the job late has replaced its pods by now.
            self.aim = "keep its pods"
            _raise_for(list_replaced(runner.recorder.snapshot(), self._pods))
        self.aim = "pass its last checks"

    def note_start_of_upgrade(self) -> None:
        if player := self._player:
            self.before = player.take_snapshot()
            player.expect_gaps()
            self._pods = player.list_pods()
            record = player.runner.recorder.snapshot()
            self._known_uids = set(map(get_uid, record.pods))
            reasons = tuple(record.job_kind.rejection_reasons)
            rejections = (each for each in record.events if each.get("reason", "").endswith(reasons))
            self.earlier_rejection = next(map(describe_event, rejections), "")
            player.runner.recorder.note_action("began to upgrade the operator", "stop-operator")

    def note_end_of_upgrade(self, installed: Installation) -> None:
        self.is_after_upgrade = True
        if self._player:
            # The new release may have other workloads.
            self._player.runner.operator.installation = installed
            self._player.runner.recorder.note_action("upgraded the operator", "start-operator")

    def go_on(self) -> None:
        self._may_go_on.set()

    @property
    def has_crossed(self) -> bool:
        return self.is_after_upgrade and (self.state is State.NEW or self._player is not None)

    def _enter_state(self, player: JobPlayer) -> None:
        if self.state is State.QUEUED:
            self.aim = "wait"
            player.wait_until_held()
        else:
            player.start()
        if self.state is State.SUSPENDED:
            # If the earlier release cannot resume it either, that is not the upgrade's doing.
            self.aim = "stop and resume"
            player.suspend()
            player.let_go()
            player.start()
            player.suspend()
        elif self.state in (State.FINISHED, State.FAILED):
            self.aim = "fail" if self.state is State.FAILED else "succeed"
            player.end(1 if self.state is State.FAILED else 0)
        player.runner.waiter.progress.wait()

    def _wait_for_upgrade(self, player: JobPlayer) -> None:
        self._player = player
        self.is_waiting.set()
        player.runner.kube.deadline.wait_for("the upgrade", lambda: self._may_go_on.wait(1))
        if not self.is_after_upgrade:
            raise error("interrupted", "the upgrade failed")

    def _check_untouched(self, player: JobPlayer) -> None:
        self.aim = "keep its pods" if self.state is State.RUNNING else f"stay {self.state}"
        player.runner.waiter.progress.wait()
        self.after = player.take_snapshot()
        record = player.runner.recorder.snapshot()
        _raise_for(list_disturbances(self.state, record, self._pods, self._known_uids, player.list_pods()))


def list_disturbances(state: State, record: Record, before: list[Json], known: set[str], now: list[Json]) -> list[str]:
    """Say what the upgrade has done to a job that it should have left alone. `known` has every earlier pod's uid."""
    found = ["the job was deleted"] if record.job_deleted else []
    outcome = {State.FINISHED: "Succeeded", State.FAILED: FAILED}.get(state)
    if record.outcome != outcome:
        found.append(f"the job was {outcome or 'unfinished'}, and is now {record.outcome or 'unfinished'}")
    if state is State.RUNNING:
        active = {get_uid(pod) for pod in now if is_active(pod)}
        lost = (pod for pod in before if is_active(pod) and get_uid(pod) not in active)
        return [*found, *(f"{record.get_replica(pod)} lost its pod" for pod in lost), *list_replaced(record, before)]
    made = (pod for pod in record.pods if record.is_replica(pod) and get_uid(pod) not in known)
    return [*found, *(f"{record.get_replica(pod)} got a new pod" for pod in made)]


def list_replaced(record: Record, before: list[Json]) -> list[str]:
    own = {record.get_replica(pod) for pod in before if record.job_kind.has_own_replica(pod)}
    others = (pod for pod in record.pods if get_uid(pod) not in set(map(get_uid, before)) and record.is_replica(pod))
    return [f"{record.get_replica(pod)} got a second pod" for pod in others if record.get_replica(pod) in own]


def _raise_for(reasons: list[str]) -> None:
    if reasons:
        raise CheckFailed.of("the upgrade", Failure.of("operator-misbehaved", reasons[0], reasons[1:]))
