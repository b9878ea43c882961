"""The step `teardown` deletes the cluster or, from one that stays, what the build put there."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.clusters.providers import Provider
from harness.clusters.reused import ReusedProvider
from harness.config import step_table
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.kube import removal
from harness.kube.client import Kube
from harness.kube.removal import delete_ours
from harness.model import outcomes
from harness.model.failures import Failure, HarnessError
from harness.model.labels import TEST_LABEL
from harness.model.objects import get_label
from harness.model.outcomes import Outcome
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.pipeline.steps.operator_source import OperatorSource

_FINALIZER_SECONDS = 300
_SEARCH_SECONDS = 60
_UNDO_SECONDS = 120


@dataclass
class _Unrecorded:
    """These are the paths of a build's objects that were found by their label, and why that search ended early."""

    of_tests: list[str] = field(default_factory=list)
    of_operator: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def tear_down(build: Build, deadline: Deadline) -> Outcome:
    provider = build.provider
    OperatorSource(build, deadline).clean_up()
    if build.plan.cluster.is_last_use:
        undo.discard(build)
        provider.delete(deadline)
        return Outcome()
    if build.plan.cluster.capabilities.ephemeral and not build.settings.keep:
        undo.discard(build)
        return _delete_or_keep(build, provider, deadline)

    # This comes first, since objects cannot go while they have our finalizers, or their operator is stopped.
    failure, undone = None, []
    try:
        undone = undo.replay_all(build, deadline.at_most(_UNDO_SECONDS))
    except HarnessError as problem:
        # A cluster that has stopped has nothing left to put back.
        if provider.is_running():
            failure = problem.failure
    if isinstance(provider, ReusedProvider):
        outcome = _release_reused_cluster(build, provider, failure, deadline)
    else:
        outcome = _delete_or_keep(build, provider, deadline).model_copy(update={"failure": failure})
    notes = [*(f"undid {change}" for change in undone), outcome.note]
    return outcome.model_copy(update={"note": "; ".join(filter(None, notes))})


def _delete_or_keep(build: Build, provider: Provider, deadline: Deadline) -> Outcome:
    capabilities = build.plan.cluster.capabilities
    # Only this shows that there is no cluster. The lack of a record does not, since records can be lost.
    planning = build.outcome(outcomes.PLAN)
    if planning and planning.failure:
        return Outcome(note="there was no cluster")
    provisioned = build.has_passed(outcomes.PROVISION)
    if provisioned and build.settings.keep:
        provider.keep()
        return Outcome(note=_describe_kept(provider))

    # A run that was stopped has only seconds for the waits that can be done without.
    best_effort = deadline.at_most(4 if build.is_closed else 120)
    note = ""
    if provisioned and capabilities.ephemeral:
        try:
            provider.release_attachments(best_effort)
        except HarnessError as problem:
            note = f"a load balancer or disk may outlive the cluster: {problem.failure.summary}"
    elif provisioned:
        note = _remove_own_objects(build, provider.connect(deadline.at_most(_FINALIZER_SECONDS)), best_effort)
    provider.delete(deadline)
    return Outcome(note=note)


def _describe_kept(provider: Provider) -> str:
    if not provider.handle.capabilities.exclusive:
        return "the tests' objects and the operator are kept"
    until = datetime.datetime.fromtimestamp(provider.handle.expires_at).strftime("%a %H:%M")
    name = provider.cluster.handle.name if isinstance(provider, ReusedProvider) else provider.handle.name
    return f"{name} is kept until {until}: {provider.describe_access()}"


def _remove_own_objects(build: Build, kube: Kube, best_effort: Deadline) -> str:
    owner = build.plan.cluster.name
    unrecorded = _find_unrecorded(build, kube)
    created = list(dict.fromkeys([*build.state.created_by_tests(), *unrecorded.of_tests]))
    tests = delete_ours(kube, created, owner)
    # The operator may have finalizers to remove from their jobs.
    with log_and_ignore(HarnessError, "wait for the tests' objects to go"):
        for path in tests:
            kube.within(best_effort).wait_until_gone(path)
    installed = build.state.installation()
    applied = dict.fromkeys([*installed.paths, *unrecorded.of_operator])
    made = [path for path in reversed(applied) if path not in installed.inherited]
    # An earlier build's operator goes on serving other people's jobs, and needs nothing that this build added.
    is_inherited = installed.workloads and set(installed.workloads) <= set(installed.inherited)
    served = [] if is_inherited else installed.crds
    crds = sorted({*served, *filter(removal.is_crd, made)}) if made else []
    notes = [f"the operator stays, as {why}" for why in _find_in_use(kube, crds, owner).values()]
    # Other people's objects need their controller as well as their CRD.
    if notes:
        made = []
    # A test's CRD may have become free since the first try, when its objects were still being deleted.
    made += [path for path in created if removal.is_crd(path) and path not in tests]
    in_use = _find_in_use(kube, (path for path in made if removal.is_namespace(path) or path in created), owner)
    notes += [f"{'/'.join(path.split('/')[-2:])} stays, as {reason}" for path, reason in in_use.items()]
    deleted = delete_ours(kube, (path for path in made if path not in in_use), owner)
    # A run that was stopped, or an operator that was down, leaves jobs that would hold their namespaces for ever.
    for path in (path for path in deleted if path in applied and removal.is_crd(path)):
        removal.finish_deleting_crd(kube, path)
    for path in (*tests, *deleted):
        kube.wait_until_gone(path)
    return "; ".join([*notes, *unrecorded.notes])


def _find_unrecorded(build: Build, kube: Kube) -> _Unrecorded:
    """Search the cluster if a process was lost, since a host that dies may not have uploaded its last records."""
    found = _Unrecorded()
    failures = build.verdict().failures
    causes = {failure.cause for case, failure in failures.items() if case not in step_table.WRAP_UP}
    if not causes & {"unfinished", "harness-killed"}:
        return found
    searching = kube.within(kube.deadline.at_most(_SEARCH_SECONDS))
    try:
        for path, obj in removal.find_by_label(searching, build.plan.cluster.name, build.settings.namespace):
            created_at = datetime.datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()
            if get_label(obj, TEST_LABEL):
                found.of_tests.append(path)
            # An older object was taken over from an earlier build, which kept it.
            elif created_at >= int(build.plan.started_at):
                found.of_operator.append(path)
    except HarnessError as problem:
        found.notes.append(f"some objects may be left, as the search for them failed: {problem.failure.summary}")
    return found


def _find_in_use(kube: Kube, paths: Iterable[str], owner: str) -> dict[str, str]:
    """Return the reason to keep each of these CRDs and namespaces that has one."""
    return {path: reason for path in paths if (reason := removal.find_reason_to_keep(kube, path, owner))}


def _release_reused_cluster(
    build: Build, provider: ReusedProvider, undo_failure: Failure | None, deadline: Deadline
) -> Outcome:
    """Delete the tests' objects without waiting, and leave the cluster and its operator for the next build."""
    if build.has_passed(outcomes.PROVISION) and not build.settings.keep:
        # A cluster that has stopped is deleted whole.
        with log_and_ignore(HarnessError, "delete the tests' objects"):
            delete_ours(provider.connect(deadline.at_most(10)), build.state.created_by_tests(), provider.handle.name)
    # No later build gets such a cluster, so nothing is left for a sweep to try again.
    damage = undo_failure.summary if undo_failure else undo.find_lasting_change(build)
    if damage:
        provider.retire(damage)
    undo.discard(build)
    provider.delete(deadline)
    if not provider.is_running():
        return Outcome(note="there is no cluster to keep")
    note = "the cluster goes on to the next build" if provider.handle.reserved_by else _describe_kept(provider)
    return Outcome(note=note, warnings=(f"it will not be reused: {damage}",) if damage else ())
