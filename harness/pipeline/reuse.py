"""What the steps do differently under --reuse."""

import contextlib
import datetime
import hashlib
import json

from harness.clusters.borrowed import Borrowed
from harness.clusters.loaded_images import LoadedImages
from harness.host.deadline import Deadline
from harness.host.images.mapping import named_in
from harness.kube.removal import delete_ours
from harness.model import outcomes
from harness.model.failures import HarnessError
from harness.model.objects import Json, is_workload
from harness.model.outcomes import Outcome
from harness.pipeline.build import Build
from harness.pipeline.operator_source import OperatorSource


def revision_of(objects: list[Json], provider: Borrowed) -> str:
    """The same for two builds only if they have the same manifests and images of the same content."""
    loaded = LoadedImages(provider.cluster)
    images = sorted(named_in([obj for obj in objects if is_workload(obj)]))
    # What the cluster pulls for itself may have changed at any time.
    contents = [loaded.content_of(image) or provider.handle.name for image in images]
    return hashlib.sha256(json.dumps([objects, contents], default=str).encode()).hexdigest()[:16]


def hand_back(build: Build, provider: Borrowed, deadline: Deadline) -> Outcome:
    """The operator stays for the next build. Nothing waits for the tests' namespaces, as the next has its own."""
    OperatorSource(build, deadline).clean_up()
    if build.has_passed(outcomes.PROVISION) and not build.settings.keep:
        # A cluster that has stopped is deleted whole.
        with contextlib.suppress(HarnessError):
            delete_ours(provider.connect(deadline.at_most(10)), build.created_by_tests(), provider.handle.name)
    provider.delete(deadline)
    if not provider.cluster.is_running():
        return Outcome(note="there is no cluster to keep")
    until = datetime.datetime.fromtimestamp(provider.handle.expires_at).strftime("%a %H:%M")
    return Outcome(note=f"{provider.cluster.handle.name} is kept until {until}: {provider.cluster.how_to_reach()}")
