"""These steps build the operator, deploy it, and wait until it is ready."""

import hashlib
import json
from contextlib import nullcontext

from harness.clusters.providers import Provider
from harness.containers.image_map import find_image_names
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.nodes import list_nodes
from harness.model.objects import Json, dig, is_workload
from harness.model.outcomes import Outcome
from harness.model.text import pluralise
from harness.operators import (
    api_proxy,
    charts,
    discovery,
    gate,
    inspection,
    installation,
    renewal,
    served_kinds,
    takeover,
)
from harness.operators.addons import Addon
from harness.operators.installation import Installation, Installer
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import addons as addon_steps
from harness.pipeline.steps import upgrade
from harness.pipeline.steps.markers import place_markers
from harness.pipeline.steps.operator_source import OperatorSource
from harness.runner.setup import resource_requests


def build_operator(build: Build, deadline: Deadline) -> Outcome:
    notes = []
    if build.settings.operator_build:
        notes.append(_build(build, OperatorSource(build, deadline)))
    if build.settings.upgrade_from_build:
        with upgrade.blame_earlier_release():
            notes.append(f"the earlier release is {_build(build, OperatorSource(build, deadline, is_earlier=True))}")
    return Outcome(note="; ".join(notes))


def _build(build: Build, operator: OperatorSource) -> str:
    is_cached = False
    if build.plan.caches_operator_build and operator.commit:
        is_cached = operator.build_or_take_from_cache()
    else:
        operator.run_build_command()
    try:
        built = operator.find_built_image(None).reference
    except charts.NeedsCluster:
        built = "a program"
    return f"{built}, from the cache" if is_cached else built


def deploy_operator(build: Build, deadline: Deadline) -> Outcome:
    kube = build.provider.connect(deadline)
    objects, facts = OperatorSource(build, deadline).render_for_cluster(kube)
    before = build.state.installation()
    # A session deploys again if a later job needs other flags, and that must not undo its upgrade.
    if not build.settings.upgrade_from or (before.paths and not before.is_earlier_release):
        return _deploy(build, kube, objects, facts, is_earlier=False)
    outcome = _deploy(build, kube, upgrade.render_earlier_release(build, kube, objects), facts, is_earlier=True)
    if build.plan.needs.upgrades:
        return outcome
    wait_ready(build, deadline)
    applied = upgrade.apply_release(build, kube)
    return outcome.model_copy(update={"note": f"{outcome.note}; {applied.note}", "warnings": applied.warnings})


def _deploy(build: Build, kube: Kube, objects: list[Json], facts: dict[str, str], *, is_earlier: bool) -> Outcome:
    images = build.state.loaded_images()
    rendered = addon_steps.render(build, kube, kube.deadline)
    if build.uses_api_proxy:
        keys = api_proxy.find_keys(kube) if build.plan.cluster.borrows else None
        rendered.append(api_proxy.route(kube, objects, build.settings.operator_namespace, keys))
    addons = [addon._replace(objects=list(map(images.apply, addon.objects))) for addon in rendered]

    found: list[str] = []
    if objects:
        served = served_kinds.find_in_manifests(objects)
        served += [kind for addon in addons for kind in served_kinds.find_in_manifests(addon.objects)]
        source = f"the earlier release {build.settings.upgrade_from}" if is_earlier else build.settings.operator_source
        note = f"{source}, {pluralise(len(objects), 'object')}"
    elif build.kinds and all(kind.is_built_in for kind in build.kinds):
        served, note, facts = [], "Kubernetes runs a Job with no operator", {}
    else:
        found = discovery.find_installed_workloads(kube)
        served = served_kinds.find_in_cluster(kube, list(filter(None, map(kube.find, found))))
        where = ", ".join("/".join(path.split("/")[-3::2]) for path in found) or "its pods were not found"
        note, facts = f"already installed: {where}", {"operator": f"installed ({where})"}
    installed = Installation(
        found=tuple(found),
        is_earlier_release=is_earlier,
        served_kinds=tuple(kind.title for kind in served),
        gated_kinds=tuple(kind.title for kind in served_kinds.choose_for_gate(served, build.kinds)),
    )
    if objects or addons:
        installed, remark = _install(build, kube, installed, objects, addons)
        note += remark
    if addons:
        note += f"; with {', '.join(addon.name for addon in addons)}"
        facts["addons"] = ", ".join(f"{addon.name} ({addon.source})" for addon in addons)

    parts = (installed, *map(installed.get_addon, installed.addons))
    pods = [pod for part in parts for pod in inspection.list_operator_pods(kube, part)]
    restarts = {pod["metadata"]["uid"]: inspection.count_restarts(pod) for pod in pods}
    build.state.store(installed.model_copy(update={"earlier_restarts": restarts}))
    return Outcome(note=note, facts=facts)


def _install(
    build: Build, kube: Kube, start: Installation, objects: list[Json], addons: list[Addon]
) -> tuple[Installation, str]:
    """Return the installation, and a remark on what became of the operator that a reused cluster had."""
    settings, everything = build.settings, [*(obj for addon in addons for obj in addon.objects), *objects]
    installation.keep_off_killable_nodes(everything, list_nodes(kube))
    owner = revision = build.plan.cluster.name
    remark = ""
    if build.plan.cluster.borrows:
        # An upgrade must start from a new installation, and gives both releases one revision.
        revision = owner if settings.upgrade_from else compute_revision(everything, build.provider)
        remark = renewal.remove_unless_as_new(kube, revision)
    # The TFJob in the suite upgrade only stands in for the kinds that the releases serve.
    kinds = (build.plan.needs.upgrades and served_kinds.find_in_manifests(objects)) or build.kinds
    installation.refuse_foreign_objects(kube, objects, settings.operator_namespace, kinds if objects else [])
    for addon in addons:
        installation.refuse_foreign_objects(kube, addon.objects, addon_steps.NAMESPACE, [])

    installer = Installer(kube, start, owner, revision, build.state.store)
    if not build.plan.cluster.capabilities.exclusive:
        taken = takeover.find_takeovers(installer, objects, settings.operator_namespace)
        for addon in addons:
            taken += takeover.find_takeovers(installer, addon.objects, addon_steps.NAMESPACE)
        undo.admit_takeovers(build, taken)
    if settings.addon:
        # Kueue can take minutes to notice a kind that comes after it has started.
        installer.apply([obj for obj in objects if obj["kind"] == "CustomResourceDefinition"], addon_steps.NAMESPACE)
    for addon in addons:
        addon_steps.install(kube, addon, settings.namespace or "default", installer.apply)
    with upgrade.blame_earlier_release() if start.is_earlier_release else nullcontext():
        return installer.apply(objects, settings.operator_namespace) if objects else installer.installation, remark


def wait_ready(build: Build, deadline: Deadline) -> Outcome:
    provider, installed = build.provider, build.state.installation()
    kube = provider.connect(deadline)
    namespace = build.settings.namespace or "default"
    with upgrade.blame_earlier_release() if installed.is_earlier_release else nullcontext():
        gate.wait_until_acting(kube, installed, namespace, build.settings.site, build.queues)
    pods = [pod for pod in inspection.list_operator_pods(kube, installed) if dig(pod, "status", "phase") == "Running"]
    markers = place_markers(build, installed, deadline)
    build.state.store(installed.with_ready(pods).model_copy(update={"markers": markers}))
    # Someone else's cluster may grow, or fill up, at any time.
    if build.plan.cluster.capabilities.exclusive:
        build.state.store(resource_requests.measure_capacity(list_nodes(kube), kube.items(paths.core("pods", None))))
    facts = {} if installed.is_earlier_release else inspection.describe_images(pods)
    return Outcome(note=f"a dry run is accepted: {', '.join(installed.gated_kinds)}", facts=facts)


def compute_revision(objects: list[Json], provider: Provider) -> str:
    """Return a hash that two builds share only if they have the same manifests, and images of the same content."""
    images = sorted(find_image_names([obj for obj in objects if is_workload(obj)]))
    # What the cluster pulls for itself may have changed at any time.
    contents = [provider.find_image_content(image) or provider.handle.name for image in images]
    return hashlib.sha256(json.dumps([objects, contents], default=str).encode()).hexdigest()[:16]
