"""The work of each step. These functions return an outcome or raise; `stages` records it."""

import datetime
import shlex

from harness.clusters.provider import Provider
from harness.clusters.providers import provider_for
from harness.host import images
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.kube.client import Kube
from harness.kube.nodes import capabilities, list_nodes
from harness.model import outcomes
from harness.model.failures import HarnessError
from harness.model.objects import Json, name_of
from harness.model.outcomes import Case, Outcome, Status
from harness.model.text import plural
from harness.operators import gate, inspection, installation, sources
from harness.pipeline.build import Build
from harness.pipeline.mirror import Mirror
from harness.runner import evidence, execution, namespaces

# How long one call to the bucket is retried.
_BUCKET_PATIENCE_SECONDS = 30


def _provider(build: Build) -> Provider:
    return provider_for(build.plan.cluster)


def _operator_manifests(build: Build) -> list[Json]:
    return sources.manifests(build.settings.operator_source, build.settings.operator_image)


def _passed(build: Build, step: Case) -> bool:
    outcome = build.outcome(step)
    return outcome is not None and outcome.status is Status.PASSED


def check_plan(build: Build, deadline: Deadline) -> Outcome:
    """Everything that can be found wrong before a cluster is paid for."""
    build.folder.hold_reserve()
    if build.plan.problem:
        raise HarnessError(build.plan.problem)
    _operator_manifests(build)
    for notice in (notice for spec in build.specs.values() for notice in spec.notices):
        log.info("     note: %s", notice)
    if build.plan.under_prow:
        log.info("     note: Prow publishes this build, so results go to $ARTIFACTS alone")
    publish(build, deadline)
    return Outcome(note=f"{plural(len(build.plan.parallel), 'test')}, build {build.plan.build_id}")


def provision(build: Build, deadline: Deadline) -> Outcome:
    provider = _provider(build)
    provider.create(deadline)
    version = provider.connect(deadline).request("GET", "/version")["gitVersion"]
    return Outcome(
        note=f"{provider.handle.provider} cluster, Kubernetes {version}", facts={"kubernetes-version": version}
    )


def load_images(build: Build, deadline: Deadline) -> Outcome:
    provider = _provider(build)
    offered = capabilities(list_nodes(provider.connect(deadline)))
    will_run = [spec for spec in build.specs.values() if spec.requires <= offered | set(build.settings.require)]
    manifests = [_operator_manifests(build), *([spec.job, *spec.companions] for spec in will_run)]
    named = [
        images.BUILTIN[name]
        for name in sorted(images.named_in(manifests, build.settings.images))
        if name in images.BUILTIN
    ]
    # CUDA is gigabytes, and with no GPU the pod that wants it is never scheduled.
    needed = [image for image in named if "gpu" in offered or not image.needs_gpu]
    for image in needed:
        provider.load_image(image, deadline)
    versions = {image.tensorflow_version for image in needed if image.tensorflow_version}
    facts = {"tensorflow-version": ", ".join(sorted(versions))} if versions else {}
    return Outcome(note=", ".join(image.name for image in needed) or "none needed", facts=facts)


def deploy_operator(build: Build, deadline: Deadline) -> Outcome:
    objects = [images.resolve(obj, build.settings.images) for obj in _operator_manifests(build)]
    if not objects:
        return Outcome(note="none: the cluster's own is tested")
    installation.install(
        _provider(build).connect(deadline), objects, build.plan.cluster.name, build.remember_installation
    )
    running = sorted(images.named_in([obj for obj in objects if obj["kind"] == "Deployment"], {}))
    note = f"{build.settings.operator_source}, {plural(len(objects), 'object')}"
    return Outcome(note=note, facts={"operator-image": ", ".join(running)})


def wait_ready(build: Build, deadline: Deadline) -> Outcome:
    gate.wait_until_ready(_provider(build).connect(deadline), build.installation())
    return Outcome(note="a dry run of a TFJob is accepted")


def run_test(name: str, build: Build, deadline: Deadline) -> Outcome:
    surroundings = execution.Surroundings(
        owner=build.plan.cluster.name,
        required=build.settings.require,
        image_replacements=build.settings.images,
        keep_namespace=build.settings.keep,
        save=lambda file, text: build.folder.save_evidence(f"tests/{name}/{file}", text),
    )
    return execution.run_test(_provider(build).connect(deadline), build.specs[name], surroundings)


def collect(build: Build, deadline: Deadline) -> Outcome:
    if not build.outcome(outcomes.PROVISION):
        return Outcome(note="there was no cluster")
    # An operator may log the jobs that it sees, so this process must know their secrets too.
    _ = build.specs
    provider, save = _provider(build), build.folder.save_evidence
    for name, text in provider.logs().items():
        save(f"cluster/{name}", text)
    if not _passed(build, outcomes.PROVISION):
        return Outcome()

    kube = provider.connect(deadline)
    save("cluster/nodes.yaml", evidence.as_yaml(list_nodes(kube)))
    for deployment in filter(None, map(kube.find, build.installation().deployments)):
        pods = inspection.pods_of(kube, deployment)
        for name, text in (file for pod in pods for file in inspection.logs_of(kube, pod)):
            save(f"operator/{name}", text)
        save(f"operator/{name_of(deployment)}.yaml", evidence.as_yaml([deployment, *pods]))
        save(
            f"operator/{name_of(deployment)}.events.txt", evidence.event_table(inspection.events_near(kube, deployment))
        )
    return Outcome()


def tear_down(build: Build, deadline: Deadline) -> Outcome:
    if not build.outcome(outcomes.PROVISION):
        return Outcome(note="there was no cluster")
    provider, provisioned = _provider(build), _passed(build, outcomes.PROVISION)
    if provisioned and build.settings.keep:
        return Outcome(note=_kept(provider))
    if provisioned and not provider.disposable:
        _remove_what_we_made(build, provider.connect(deadline))
    provider.delete(deadline)
    return Outcome()


def _kept(provider: Provider) -> str:
    if not provider.disposable:
        return "the tests' namespaces and the operator are kept"
    until = datetime.datetime.fromtimestamp(provider.handle.expires_at).strftime("%a %H:%M")
    return f"{provider.handle.name} is kept until {until}: export KUBECONFIG={shlex.quote(str(provider.kubeconfig()))}"


def _remove_what_we_made(build: Build, kube: Kube) -> None:
    owner = build.plan.cluster.name
    # The tests' first: while their jobs go, the operator may have finalizers to remove.
    for paths in (
        [namespaces.path_of(name) for name in namespaces.owned_by(kube, owner)],
        installation.still_ours(kube, build.installation(), owner),
    ):
        for path in paths:
            kube.delete(path)
        for path in paths:
            kube.wait_until_gone(path)


def publish(build: Build, deadline: Deadline, finished_json: bytes | None = None) -> Outcome:
    if build.bucket:
        Mirror(build, min(deadline.seconds / 2, _BUCKET_PATIENCE_SECONDS)).push(finished_json)
    return Outcome()
