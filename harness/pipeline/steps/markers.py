"""Give an operator that shows no work queue a marker of each kind, and keep those that it answers."""

import time

from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.host.threads import map_in_parallel
from harness.model import merge_patches
from harness.model.failures import HarnessError
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import KINDS
from harness.model.objects import dig, get_name
from harness.operators.installation import Installation
from harness.operators.marker import Marker
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.runner.setup.manifests import keep_off_nodes
from harness.runner.setup.namespaces import NamespaceScope

# No test can have this name.
_OWNER = "+marker"
_FIRST_ANSWER_SECONDS = 10
# Some operators never look at a status. The others write it again about as fast as they wrote it first.
_LEAST_SECONDS = 2
_SLOWEST_FACTOR = 5


def place_markers(build: Build, installed: Installation, deadline: Deadline) -> dict[str, str]:
    """Return the markers' paths by kind."""
    gated = (KINDS[name.lower()] for name in installed.gated_kinds)
    # One program's answer says nothing of another that stands between the job and its pods.
    kinds = [
        kind for kind in gated if kind.operator.smallest_spec and not (kind.is_built_in or kind.operator.builds_on)
    ]
    if not kinds or installed.is_earlier_release or build.queues.read(installed, deadline).is_whole:
        return {}
    scope = undo.open_guard(build, _OWNER, build.settings.site, deadline).scope
    with log_and_ignore(HarnessError, "make a namespace for the markers"):
        scope.prepare_namespace()
        placed = map_in_parallel(lambda kind: _try_marker(scope, kind), kinds, len(kinds))
        return {kind.name: path for kind, path in zip(kinds, placed, strict=True) if path}
    return {}


def _try_marker(scope: NamespaceScope, kind: JobKind) -> str | None:
    (smallest,) = kind.make_dry_run_objects()
    job = keep_off_nodes(scope.site.apply(smallest | {"metadata": {"name": f"marker-{kind.name.lower()}"}}))
    job["metadata"]["name"] = scope.get_job_name(job)
    if kind.can_suspend:
        job = merge_patches.combine(job, kind.make_suspend_patch(suspend=True))
    kube, collection = scope.kube, kind.get_path(scope.namespace)
    path = f"{collection}/{get_name(job)}"
    with log_and_ignore(HarnessError, f"use a {kind.name} as a marker"):
        began = time.monotonic()
        scope.create(job, collection)
        kube.deadline.at_most(_FIRST_ANSWER_SECONDS).wait_for("its status", lambda: dig(kube.find(path), "status"))
        limit = kube.deadline.at_most(max(_LEAST_SECONDS, _SLOWEST_FACTOR * (time.monotonic() - began)))
        marker = Marker(kube, path)
        limit.wait_for("its status to come back", lambda: not marker.is_awaited())
        if marker.answered_at:
            return path
    return None
