"""Removing a build's cluster or, from one that stays, what the build put there."""

import contextlib
import datetime

from harness.clusters.provider import Provider
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.removal import delete_ours
from harness.model import outcomes, tfjob
from harness.model.failures import HarnessError
from harness.model.objects import label_of
from harness.model.outcomes import Outcome
from harness.pipeline.build import Build
from harness.pipeline.operator_source import OperatorSource

_FINALIZER_SECONDS = 300


def tear_down(build: Build, provider: Provider, deadline: Deadline) -> Outcome:
    OperatorSource(build, deadline).clean_up()
    # Only this shows that there is no cluster. The lack of a record does not, since records can be lost.
    planning = build.outcome(outcomes.PLAN)
    if planning and planning.failure:
        return Outcome(note="there was no cluster")
    provisioned = build.has_passed(outcomes.PROVISION)
    if provisioned and build.settings.keep:
        provider.keep()
        return Outcome(note=_kept(provider))

    # A run that was stopped has only seconds for the waits that can be done without.
    courtesy = deadline.at_most(4 if build.is_closed else 120)
    note = ""
    if provisioned and provider.disposable:
        try:
            provider.release_attachments(courtesy)
        except HarnessError as problem:
            note = f"a load balancer or disk may outlive the cluster: {problem.failure.summary}"
    elif provisioned:
        note = _remove_what_we_made(build, provider.connect(deadline.at_most(_FINALIZER_SECONDS)), courtesy)
    provider.delete(deadline)
    return Outcome(note=note)


def _kept(provider: Provider) -> str:
    if not provider.disposable:
        return "the tests' objects and the operator are kept"
    until = datetime.datetime.fromtimestamp(provider.handle.expires_at).strftime("%a %H:%M")
    return f"{provider.handle.name} is kept until {until}: {provider.how_to_reach()}"


def _remove_what_we_made(build: Build, kube: Kube, courtesy: Deadline) -> str:
    owner = build.plan.cluster.name
    tests = delete_ours(kube, build.created_by_tests(), owner)
    # The operator may have finalizers to remove from their jobs.
    with contextlib.suppress(HarnessError):
        for path in tests:
            kube.within(courtesy).wait_until_gone(path)
    placed = build.installation()
    made = [path for path in reversed(placed.paths) if path not in placed.inherited]
    # Deleting the CRD would delete every TFJob.
    jobs = kube.items(f"/apis/{tfjob.API_VERSION}/{tfjob.PLURAL}") if made else []
    in_use = any(label_of(job, tfjob.BUILD_LABEL) != owner for job in jobs)
    for path in (*tests, *delete_ours(kube, [] if in_use else made, owner)):
        kube.wait_until_gone(path)
    return "the operator stays, as it has other TFJobs than ours" if in_use else ""
