"""The readiness gate waits until the operator would accept a job and act on it, well after its pods are ready."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from harness.diagnosis.obstacles import find_obstacles
from harness.diagnosis.pod_history import describe_event
from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.host.deadline import GracePeriod
from harness.host.terminal import log
from harness.kube import paths, proxy
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.kube.nodes import list_nodes
from harness.model.causes import Blame
from harness.model.failures import Failure, HarnessError, error
from harness.model.kinds.registry import KINDS, find_kind
from harness.model.objects import Json, dig, find_condition, get_name
from harness.model.record import Record
from harness.operators import inspection
from harness.operators.installation import Installation
from harness.operators.leaders import Leaders
from harness.operators.served_kinds import is_in_cluster
from harness.operators.startup import StartupWatch
from harness.operators.work_queues import WorkQueues
from harness.specs.schema.site import Site

_POLL_SECONDS = 0.1
_LEASE_POLL_SECONDS = 0.4
# One restart fails the build too, but an operator that then comes up can still be tested.
_RESTARTS_OF_A_CRASH_LOOP = 2
# A new pod's network may take a moment, so calls to a webhook must time out for this long before a firewall is sought.
_SILENT_SECONDS = 30
_SILENT_WEBHOOK = re.compile(
    r"https://(?P<service>[\w-]+)\.(?P<namespace>[\w-]+)\.svc:(?P<port>\d+)"
    r".*(deadline exceeded|i/o timeout|timed out|Client\.Timeout)"
)


def list_dry_runs(installation: Installation, site: Site) -> list[Json]:
    gated = (KINDS[name.lower()] for name in installation.gated_kinds)
    kinds = (each for kind in gated for each in (kind, *(KINDS.get(name.lower()) for name in kind.operator.builds_on)))
    return [site.apply(job) for kind in dict.fromkeys(kinds) if kind for job in kind.make_dry_run_objects()]


def wait_until_ready(kube: Kube, installation: Installation, namespace: str, dry_runs: Sequence[Json]) -> None:
    health = _Health(kube, installation)
    # Some operators register their own CRD, so while we wait for it we watch them too.
    for path in installation.crds:
        while (state := _get_crd_state(kube, path)) != "established":
            name = path.rpartition("/")[2]
            if state == "absent" and not installation.workloads:
                remedy = "Install an operator first, or name one with --operator (such as --operator reference)."
                raise error("crd-not-served", f"the cluster has no CRD {name}", remedy=remedy)
            health.wait(f"the CRD {name} to be Established", "crd-not-served")
    for path in installation.workloads:
        while not is_rolled_out(workload := kube.request("GET", path)):
            health.wait(f"the {workload['kind']} {get_name(workload)} to roll out", "operator-not-ready")
    for obj in dry_runs:
        # Discovery is not asked, since it may list a kind only some time after its CRD is Established.
        plural = kind.plural if (kind := find_kind(obj)) else f"{obj['kind'].lower()}s"
        collection = paths.collection(paths.group(obj["apiVersion"]), plural, namespace)
        attempt = partial(_dry_run, kube, collection, obj, is_ours=bool(installation.paths))
        _wait_for_dry_run(kube, health, obj["kind"], attempt)


def wait_until_acting(kube: Kube, installation: Installation, namespace: str, site: Site, queues: WorkQueues) -> None:
    """Wait until the operator is ready and each of its programs leads. A new pod waits for the last one's lease."""
    wait_until_ready(kube, installation, namespace, list_dry_runs(installation, site))
    leaders = Leaders(kube, installation, queues)
    while waiting := leaders.list_waiting():
        _Health(kube, installation).wait(f"{waiting[0].rpartition('/')[2]} to lead", "operator-not-ready")
        kube.deadline.pause(_LEASE_POLL_SECONDS)


def _wait_for_dry_run(kube: Kube, health: "_Health", kind: str, dry_run: Callable[[], ApiError | None]) -> None:
    silence = GracePeriod(_SILENT_SECONDS)
    refusal = is_webhook_reached = None
    while latest := dry_run():
        # As the deadline nears, our own request gives up sooner than the server's call to the webhook does.
        if latest.status or not refusal or kube.deadline.remaining:
            refusal = latest
        silent = _SILENT_WEBHOOK.search(refusal.message)
        if silence.has_expired(refusal.failure if silent else None) and silent and is_webhook_reached is None:
            is_webhook_reached = _can_reach_webhook(kube, silent)
        try:
            health.wait(f"a dry run of a {kind} to be accepted", refusal.failure.cause, refusal.failure.summary)
        except HarnessError as problem:
            if problem.failure.cause != "webhook-unavailable":
                raise
            failure = _blame_for_webhook(problem.failure, refusal, is_reached=bool(is_webhook_reached))
            raise HarnessError(failure) from None


def _blame_for_webhook(failure: Failure, refusal: ApiError, *, is_reached: bool) -> Failure:
    """Take the blame off the operator if the calls may never have come to it."""
    if _SILENT_WEBHOOK.search(refusal.message):
        if is_reached:
            remedy = "The webhook's port is open, and its handler does not answer. Read the operator's log."
            return failure.model_copy(update={"remedy": remedy})
        remedy = "Check the webhook's pod, and that no firewall keeps the API server from its port (docs/gke.md)."
        return failure.model_copy(update={"blame": Blame.UNKNOWN, "remedy": remedy})
    matched = recognise(refusal.message, Source.API)
    if matched and matched.rule.cause == failure.cause:
        return matched.to_failure(failure.summary, failure.evidence)
    return failure


def _can_reach_webhook(kube: Kube, silent: re.Match[str]) -> bool:
    """Say whether the API server is seen to reach the webhook's port. Raise if it is seen not to."""
    proxy.check_not_dropped(silent.string, f"services/{silent['service']}")
    service = paths.core("services", silent["namespace"], silent["service"])
    try:
        # A TLS server answers plain HTTP with 400, even if its handlers hang.
        return proxy.probe_port(kube, service, int(silent["port"])) == 400
    except ApiError as problem:
        log.debug("this user may not probe the webhook: %s", problem)
        return False


def _get_crd_state(kube: Kube, path: str) -> Literal["absent", "pending", "established"]:
    try:
        crd = kube.find(path)
    except ApiError as problem:
        if problem.status != 403:
            raise
        # Any user may read discovery, which lists a kind once its CRD is Established.
        kinds = (kind for kind in KINDS.values() if path.endswith(f"/{kind.crd_name}"))
        versions = [is_in_cluster(kube, kind) for kind in kinds]
        return "established" if any(versions) or not versions else "absent"
    if not crd:
        return "absent"
    return "established" if find_condition(crd, "Established") else "pending"


def is_rolled_out(workload: Json) -> bool:
    status = workload.get("status", {})
    if workload["kind"] == "DaemonSet":
        wanted = status.get("desiredNumberScheduled", 0)
        counts = "currentNumberScheduled", "updatedNumberScheduled", "numberAvailable"
    else:
        wanted = dig(workload, "spec", "replicas", default=1)
        counts = "replicas", "updatedReplicas", "availableReplicas"
    is_current = status.get("observedGeneration", 0) >= workload["metadata"]["generation"]
    return is_current and all(status.get(count, 0) == wanted for count in counts)


def _dry_run(kube: Kube, collection: str, job: Json, *, is_ours: bool) -> ApiError | None:
    try:
        kube.attempt("POST", collection, job, {"dryRun": "All"})
    except ApiError as refusal:
        if refusal.is_transient:
            return refusal
        if refusal.failure.cause == "runtime-missing":
            return None
        if refusal.failure.cause != "invalid-job-spec":
            raise
        # Someone's own cluster may have a policy against so bare a job. It has answered, and the tests will tell.
        if is_ours:
            raise error("operator-misbehaved", f"a valid {job['kind']} is refused: {refusal.message}") from refusal
    return None


def _blame_manifests(failure: Failure) -> Failure:
    """Blame the operator where a job's spec would be blamed, since these pods come from the operator's manifests."""
    return failure.model_copy(update={"blame": Blame.OPERATOR}) if failure.blame is Blame.SPEC else failure


class _Health:
    """This gives up on an operator that cannot start, and says what its pods were doing when time ran out."""

    def __init__(self, kube: Kube, installation: Installation) -> None:
        self._kube = kube
        self._installation = installation
        self._nodes = tuple(list_nodes(kube))
        self._startup = StartupWatch(kube, installation)

    def wait(self, what: str, cause: str, *evidence: str) -> None:
        kube = self._kube
        workloads = [kube.request("GET", path) for path in self._installation.workloads]
        pods = inspection.list_workload_pods(kube, *workloads)
        events = [event for workload in workloads for event in inspection.list_namespace_events(kube, workload)]
        too_many = _RESTARTS_OF_A_CRASH_LOOP if kube.deadline.remaining else 1
        for pod in pods:
            if crash := inspection.find_crash(kube, pod, self._installation, too_many):
                raise HarnessError(crash)
        record = Record(pods=tuple(pods), events=tuple(events), nodes=self._nodes)
        if stuck := self._startup.find_overdue(record):
            raise HarnessError(_blame_manifests(stuck))
        if not kube.deadline.remaining and (found := find_obstacles(record)):
            raise HarnessError(_blame_manifests(found[0].failure))

        states = [f"{get_name(pod)} is {dig(pod, 'status', 'phase')}" for pod in pods]
        warnings = [describe_event(event) for event in events if event.get("type") == "Warning"]
        kube.deadline.check(what, [*evidence, *states, *warnings[-5:]], cause=cause)
        kube.deadline.pause(_POLL_SECONDS)
