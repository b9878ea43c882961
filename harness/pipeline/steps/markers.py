"""Give an operator that shows no work queue a marker of each kind, and keep those that it answers."""

import time
import uuid

from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.host.threads import map_in_parallel
from harness.model import merge_patches
from harness.model.failures import HarnessError
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import KINDS
from harness.model.labels import QUEUE_LABEL
from harness.model.objects import dig, get_name
from harness.operators import api_proxy
from harness.operators.installation import Installation
from harness.operators.marker import Marker
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.runner.setup.manifests import keep_off_nodes
from harness.runner.setup.namespaces import NamespaceScope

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
    if not (kinds and _may_have_markers(build, installed)) or build.queues.read(installed, deadline).is_whole:
        return {}
    site = build.settings.site
    # Kueue would admit a job that names a queue.
    site = site.model_copy(update={"labels": {key: value for key, value in site.labels.items() if key != QUEUE_LABEL}})
    # No test can have this name. A pytest session may deploy, and so come here, several times.
    scope = undo.open_guard(build, f"+marker-{uuid.uuid4().hex[:6]}", site, deadline).scope
    with log_and_ignore(HarnessError, "make a namespace for the markers"):
        scope.prepare_namespace()
        placed = map_in_parallel(lambda kind: _try_marker(scope, kind), kinds, len(kinds))
        return {kind.name: path for kind, path in zip(kinds, placed, strict=True) if path}
    return {}


def _may_have_markers(build: Build, installed: Installation) -> bool:
    # The proxy knows a test's requests by their namespace, so the marker's would meet the test's faults.
    is_beside_faults = build.settings.namespace and api_proxy.NAME in installed.addons
    # Its answers use up some of the operator's rate limit, which other people's jobs may need.
    is_ours_to_load = installed.paths or build.may_disrupt
    return bool(is_ours_to_load and not (is_beside_faults or installed.is_earlier_release))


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
        marker = Marker(kube, path, lambda: False)
        limit.wait_for("its status to come back", lambda: not marker.is_awaited())
        if marker.answered_at:
            return path
    return None
