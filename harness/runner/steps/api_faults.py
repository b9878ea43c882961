"""Inject a test's faults between the operator and the API server, and record the operator's writes."""

import time

from harness.host.terminal import log_and_ignore
from harness.kube.client import Kube
from harness.model.failures import Failure, HarnessError
from harness.model.kinds.base import JobKind
from harness.model.objects import Json
from harness.model.record import Write
from harness.operators.api_proxy import ProxyClient
from harness.operators.control import OperatorControl
from harness.runner.checks.subsets import format_value
from harness.runner.recording.recorder import Recorder
from harness.runner.setup.policy import RunnerPolicy
from harness.specs.schema.fault_steps import JOB, ApiFault

_RECOVERY_POLL_SECONDS = 0.05


class ApiFaults:
    def __init__(
        self,
        kube: Kube,
        namespace: str,
        kind: JobKind,
        recorder: Recorder,
        operator: OperatorControl,
        policy: RunnerPolicy,
    ) -> None:
        self._holds_locally = policy.hold_only_own_events
        self._kube = kube
        self._kind = kind
        self._recorder = recorder
        self._operator = operator
        self._proxy = ProxyClient(kube, namespace)
        self._armed: list[ApiFault] = []
        self._is_holding_jobs = False
        self._looked_for: set[str] = set()
        self._writes_seen = 0
        # This counts the times that something which was held up may have been let go.
        self.releases = 0
        self._state = self._send(
            "open", slow_down_events=policy.slow_down_events, busy_factor=policy.busy_operator_factor
        )

    def close(self) -> None:
        """Lift whatever is left, and bring back an operator that was killed at the last moment."""
        self._kube = self._kube.within(self._kube.deadline.at_least(30))
        with log_and_ignore(HarnessError, "lift the test's faults"):
            self.lift()

    def inject(self, fault: ApiFault) -> None:
        verb, _, written = fault.target.rpartition(" ")
        name, slash, part = written.partition("/")
        resource = f"{self._kind.plural if name == JOB else name}{slash}{part}"
        self._recorder.note_action(f"set the API fault {_describe(fault)}", fault.kind, written)
        if resource == self._kind.plural and not verb:
            self._is_holding_jobs = bool(fault.hold)
        if fault.release:
            self._send("release", resource=resource)
            return
        self._armed.append(fault)
        options = fault.model_dump(include={"nth", "containing", "code", "seconds"}, exclude_none=True)
        self._send("arm", kind=fault.kind, resource=resource, verb=verb, is_local=self._holds_locally, **options)

    @property
    def may_have_killed(self) -> bool:
        return any(fault.kill_after for fault in self._armed)

    @property
    def may_stop_the_queue(self) -> bool:
        return any(fault.kill_after or fault.delay for fault in self._armed)

    @property
    def is_answering(self) -> bool:
        """Return whether, at the last poll, a request or an event of the test's namespace was on its way."""
        return bool(self._state["is_answering"])

    @property
    def is_delaying(self) -> bool:
        return bool(self._state["is_delaying"])

    @property
    def events_delivered(self) -> int:
        return int(self._state["events_delivered"])

    @property
    def is_hiding_every_job(self) -> bool:
        return self._is_holding_jobs and not self._holds_locally

    def release_watches(self) -> None:
        self._is_holding_jobs = False
        if any(fault.hold for fault in self._armed):
            self._send("release")

    def lift(self) -> None:
        self._is_holding_jobs = False
        self._send("lift")
        self.poll()

    def poll(self, wanted_quiet: float = 0) -> float:
        """Record the new writes, restart an operator that was killed, and return how long it has been quiet."""
        self._state = self._send("poll", quiet=wanted_quiet)
        # The proxy names a dead client long after its pod has gone. One that another test killed is looked for once.
        addresses = set(self._state["killed"]) - (set() if self.may_have_killed else self._looked_for)
        self._looked_for = set(self._state["killed"])
        if killed := self._operator.find_pods_by_address(addresses):
            self._recorder.note_action("killed the operator", "stop-operator")
            self._operator.kill(killed)
            self._recorder.note_action("started the operator", "start-operator")
        if not (killed or self._state["is_recovering"]):
            return float(self._state["quiet_seconds"])
        self._kube.deadline.wait_for(
            "the operator to watch and lead again",
            lambda: not self._send("poll")["is_recovering"],
            cause="operator-not-ready",
            slowest=_RECOVERY_POLL_SECONDS,
        )
        self.releases += 1
        return 0

    def find_missed(self) -> Failure | None:
        """Return a failure if, as of the last poll, no request had matched one of the faults."""
        for fault, was_injected in zip(self._armed, self._state["injected"], strict=False):
            if not was_injected:
                return Failure.of("fault-never-fired", f"{_describe(fault)} was never injected")
        return None

    def _send(self, command: str, **arguments: object) -> Json:
        if command in ("release", "lift") and any(fault.hold or fault.delay for fault in self._armed):
            self.releases += 1
        if command != "arm":
            arguments["writes_seen"] = self._writes_seen
        state = self._proxy.send(self._kube, command, **arguments)
        now = time.time()
        # The proxy gives each write's age, since its clock may not be ours.
        self._recorder.note_writes(Write(**write | {"at": now - write["at"]}) for write in state["writes"])
        self._writes_seen += len(state["writes"])
        return state


def _describe(fault: ApiFault) -> str:
    return format_value(fault.model_dump(exclude_unset=True))
