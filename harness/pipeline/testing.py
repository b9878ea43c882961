"""The work of one test: handing the runner what the build knows."""

from functools import partial

from harness.clusters.providers import provider_for
from harness.host.deadline import Deadline
from harness.model import tfjob
from harness.model.outcomes import Outcome
from harness.pipeline.build import Build
from harness.runner import execution
from harness.runner.placement import Placement


def run_test(name: str, build: Build, deadline: Deadline, attempt: int = 1) -> Outcome:
    """Each attempt has a namespace and a folder of its own."""
    settings, cluster, images = build.settings, build.plan.cluster, build.images()
    assert images, "load-images comes first"
    provider = provider_for(cluster)
    kube = provider.connect(deadline)
    labels = {tfjob.BUILD_LABEL: cluster.name, tfjob.EXPIRY_LABEL: str(cluster.expires_at)}
    title, folder = (name, name) if attempt == 1 else (f"{name}+{attempt}", f"{name}/attempt-{attempt}")
    surroundings = execution.Surroundings(
        placement=Placement(
            kube, title, labels, settings.site, settings.namespace, partial(build.remember_created, title)
        ),
        images=images,
        installation=build.installation(),
        required=settings.required,
        may_disrupt=provider.disposable or settings.allow_disruptive,
        keep=settings.keep,
        save=lambda file, text: build.folder.save_evidence(f"tests/{folder}/{file}", text),
    )
    return execution.run_test(kube, build.specs[name], surroundings)
