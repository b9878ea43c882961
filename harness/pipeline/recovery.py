"""Closing a build whose owner has gone. The guardian does it within seconds; `sweep` does it from anywhere."""

import datetime

from harness.host import locks
from harness.host.deadline import Deadline
from harness.model.failures import Failure
from harness.pipeline import closing, ownership
from harness.pipeline.build import Build
from harness.pipeline.mirror import Mirror

_PATIENCE_SECONDS = 30


def is_alive(build: Build) -> bool:
    """Steps on other hosts renew the lease, or close the build, in the bucket."""
    if build.is_shared and not build.lease.is_held():
        Mirror(build, _PATIENCE_SECONDS).pull(with_evidence=True)
    return build.lease.is_held()


def recover(build: Build) -> None:
    if build.is_shared and build.is_closed and closing.is_torn_down(build):
        return  # Another host saw it to its end.
    lease = build.lease
    if lease.owner and lease.owner.is_here():
        summary = f"the harness (process {lease.owner.pid}) died before it could report"
    else:
        expiry = datetime.datetime.fromtimestamp(lease.expires_at, datetime.UTC)
        summary = f"the run on {build.plan.cluster.host} went silent; its lease ran out at {expiry:%F %T} UTC"
    # The guardian and a sweep may both have noticed.
    wait = Deadline(build.settings.step_timeouts.teardown + 60)
    with locks.locked(build.folder.state / ".recovering", wait), ownership.logging_to(build):
        closing.cut_short(build, Failure.of("harness-killed", summary))
