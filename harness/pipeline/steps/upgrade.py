"""With --upgrade-from, a build installs an earlier release, and then applies the one under test over it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from harness.config.settings import Settings
from harness.containers.image_map import find_image_names
from harness.containers.loadable import Loadable
from harness.containers.references import normalise
from harness.diagnosis.pod_history import get_uid, is_terminating
from harness.host.deadline import Deadline
from harness.kube import removal
from harness.kube.client import Kube
from harness.kube.nodes import list_nodes
from harness.model.causes import CAUSES, Blame
from harness.model.failures import Failure, HarnessError, bad_input, error
from harness.model.kinds.base import JobKind
from harness.model.objects import Json, get_name
from harness.model.outcomes import Outcome
from harness.model.text import pluralise
from harness.operators import api_proxy, charts, gate, inspection, installation, served_kinds, sources
from harness.operators.installation import Installation, Installer
from harness.operators.logs import OperatorLogs
from harness.operators.manifests import list_running_objects
from harness.pipeline.builds.build import Build
from harness.pipeline.steps.operator_source import EARLIER_COMMIT_KEY, OperatorSource

EARLIER_RELEASE_FAILED = "earlier-release-failed"


class EarlierImages(NamedTuple):
    names: set[str]
    built: Loadable | None
    # These are for other controllers, by the images that they replace.
    also_built: dict[str, Loadable]


@contextmanager
def blame_earlier_release() -> Iterator[None]:
    """Say that a failure is the earlier release's, and keep it from counting against the one under test."""
    try:
        yield
    except HarnessError as problem:
        changes: dict[str, object] = {"summary": f"the earlier release: {problem.failure.summary}"}
        if problem.failure.blame is Blame.OPERATOR:
            changes |= {"cause": EARLIER_RELEASE_FAILED, **CAUSES[EARLIER_RELEASE_FAILED]._asdict()}
        # The error keeps its class, since a chart that needs a cluster is tried again with one.
        problem.failure = problem.failure.model_copy(update=changes)
        raise


def check_plan(build: Build, deadline: Deadline) -> dict[str, str]:
    """Refuse an upgrade that is sure to fail, before a cluster is paid for. Return facts of the earlier release."""
    settings = build.settings
    if not settings.upgrade_from:
        return {}
    if not build.may_disrupt:
        summary = "an upgrade changes CRDs and webhooks while they are in use, and this cluster is not ours"
        raise error("consent-missing", summary, remedy="Give --allow-disruptive, or let the harness make a cluster.")
    source = OperatorSource(build, deadline, is_earlier=True)
    with suppress(charts.NeedsCluster):
        with blame_earlier_release():
            earlier = source.render_manifests(None)
        objects = OperatorSource(build, deadline).render_manifests(None)
        if not (settings.operator or _list_workload_names(earlier) & _list_workload_names(objects)):
            summary = f"there is no --operator, so {settings.upgrade_from} would be upgraded to the reference operator"
            raise bad_input(summary, remedy="Name the new release with --operator.")
        if not settings.builds_operator:
            _refuse_same_release(settings, earlier, objects)
    return {EARLIER_COMMIT_KEY: source.commit} if source.commit else {}


def _refuse_same_release(settings: Settings, earlier: Sequence[Json], objects: Sequence[Json]) -> None:
    if earlier == objects:
        summary = "--upgrade-from and --operator have the same manifests and images, so nothing would be upgraded"
        remedy = "Name two releases. If they share their manifests, give each its own image or build command."
        raise bad_input(summary, remedy=remedy)
    # The reference operator has only one image.
    is_meant = settings.operator_image == sources.AS_PINNED or settings.operator_source == sources.REFERENCE
    if (images := _list_images(objects)) == _list_images(earlier) and not is_meant:
        summary = f"both releases run the same images, so no code would be upgraded: {', '.join(sorted(images))}"
        remedy = (
            "Give each its own image or build command. A command runs in the working folder, unless its release is "
            "from git. To upgrade only the manifests, give --operator-image pinned."
        )
        raise bad_input(summary, remedy=remedy)


def _list_workload_names(objects: Sequence[Json]) -> set[str]:
    return {get_name(obj) for obj in list_running_objects(objects)}


def _list_images(objects: Sequence[Json]) -> set[str]:
    return find_image_names(list_running_objects(objects))


def _refuse_shared_names(build: Build, kube: Kube, earlier: OperatorSource, names: set[str]) -> None:
    """Refuse two images of one name, since the one that is loaded last would stand for both releases."""
    new = OperatorSource(build, kube.deadline)
    old_built, new_built = earlier.digest_built_archives(), new.digest_built_archives()
    if not (old_built or new_built):
        return
    image = new.find_built_image(kube).reference if build.settings.operator_build else None
    old_names = {*old_built, *map(normalise, names)}
    new_names = {*new_built, *map(normalise, _list_images(new.render_manifests(kube, image)))}
    for name in sorted(old_names & new_names):
        if old_built.get(name) != new_built.get(name):
            summary = f"both releases call their image {name}, so one's code would replace the other's"
            raise bad_input(summary, remedy="Have each build command give its image a tag of its own.")


def find_earlier_images(build: Build, kube: Kube) -> EarlierImages:
    if not build.settings.upgrade_from:
        return EarlierImages(set(), None, {})
    source = OperatorSource(build, kube.deadline, is_earlier=True)
    with blame_earlier_release():
        built = source.find_built_image(kube) if build.settings.upgrade_from_build else None
        objects = source.render_manifests(kube, built.reference if built else None)
        images = EarlierImages(_list_images(objects), built, source.find_other_built_images(objects))
    _refuse_shared_names(build, kube, source, images.names)
    return images


def render_earlier_release(build: Build, kube: Kube, objects: Sequence[Json]) -> list[Json]:
    """Return the earlier release's objects, unless it cannot be upgraded to these on this cluster."""
    with blame_earlier_release():
        earlier, _ = OperatorSource(build, kube.deadline, is_earlier=True).render_for_cluster(kube)
    _refuse_same_release(build.settings, earlier, objects)
    if not (build.plan.cluster.capabilities.exclusive or build.state.installation().paths):
        # Teardown deletes what a build has made. It could not put back the jobs of an operator that was upgraded.
        wanted = installation.index_served(kube, [*earlier, *objects], build.settings.operator_namespace)
        if present := next(filter(None, map(kube.find, wanted)), None):
            summary = f"the cluster has a {present['kind']} {get_name(present)}, which the upgrade would replace"
            remedy = "Test an upgrade on a cluster that has neither release, or let the harness make one."
            raise bad_input(summary, remedy=remedy)
    return earlier


def list_served_kinds(kube: Kube, objects: Sequence[Json]) -> list[JobKind]:
    # An operator with no CRD among its manifests registers its own.
    return served_kinds.find_in_manifests(objects) or served_kinds.find_in_cluster(kube, objects)


def apply_release(build: Build, kube: Kube) -> Outcome:
    """Apply the release under test over the earlier one, and wait until only its own pods are left, and are ready."""
    settings, owner, earlier = build.settings, build.plan.cluster.name, build.state.installation()
    source = OperatorSource(build, kube.deadline)
    objects, _ = source.render_for_cluster(kube)
    if build.uses_api_proxy:
        api_proxy.route(kube, objects, settings.operator_namespace, api_proxy.find_keys(kube))
    installation.keep_off_killable_nodes(objects, list_nodes(kube))
    with blame_earlier_release():
        if crash := _save_logs(build, kube, earlier):
            raise HarnessError(crash)

    served = list_served_kinds(kube, objects)
    gated = served if build.plan.needs.upgrades else served_kinds.choose_for_gate(served, build.kinds)
    of_addons = set(earlier.served_kinds) - {kind.title for kind in _list_earlier_kinds(kube, earlier)}
    changes = {
        "is_earlier_release": False,
        "ready_pods": {},
        "served_kinds": (*(kind.title for kind in served), *sorted(of_addons)),
        "gated_kinds": tuple(kind.title for kind in gated),
    }
    build.state.store(start := earlier.model_copy(update=changes))
    # With the earlier release's revision, a workload that has not changed keeps its pods.
    installed = Installer(kube, start, owner, owner, build.state.store).apply(objects, settings.operator_namespace)
    dropped = _list_dropped(kube, installed, objects, settings.operator_namespace)
    if source.is_chart:
        removal.delete_ours(kube, reversed(dropped), owner)
        installed = installed.model_copy(update={"paths": tuple(p for p in installed.paths if p not in dropped)})
        build.state.store(installed)
    namespace = settings.namespace or "default"
    gate.wait_until_ready(kube, installed, namespace, [])
    # Until then, an earlier pod may hold the lease, or answer for the webhooks.
    workloads = [kube.request("GET", path) for path in installed.workloads]
    kube.deadline.wait_for(
        "the earlier release's pods to go",
        lambda: not any(map(is_terminating, inspection.list_workload_pods(kube, *workloads))),
    )
    gate.wait_until_acting(kube, installed, namespace, settings.site, build.queues)
    pods = inspection.list_operator_pods(kube, installed)
    build.state.store(installed.with_ready(pods))

    new = sum(get_uid(pod) not in earlier.ready_pods for pod in pods)
    note = f"upgraded to {settings.operator_source}, which replaced {new} of {pluralise(len(pods), 'pod')}"
    names = ["/".join(path.split("/")[-2:]) for path in dropped]
    if names:
        note += f"; {'removed, as Helm would' if source.is_chart else 'left, as kubectl would'}: {', '.join(names)}"
    left = [] if source.is_chart else [path for path in dropped if path in installed.workloads]
    warnings = (f"the earlier release's {path.rpartition('/')[2]} still runs, as the new one lacks it" for path in left)
    return Outcome(note=note, warnings=tuple(warnings), facts=inspection.describe_images(pods))


def _list_earlier_kinds(kube: Kube, earlier: Installation) -> list[JobKind]:
    crds = filter(removal.is_crd, _list_own_paths(earlier))
    return served_kinds.find_in_manifests(list(filter(None, map(kube.find, crds))))


def _list_own_paths(installed: Installation) -> list[str]:
    of_addons = {path for paths in installed.addons.values() for path in paths}
    return [path for path in installed.paths if path not in of_addons]


def _list_dropped(kube: Kube, installed: Installation, objects: Sequence[Json], namespace: str) -> list[str]:
    """Return the paths that only the earlier release has. Neither kubectl nor Helm removes a CRD or a namespace."""
    kept = installation.index_served(kube, objects, namespace)
    dropped = (path for path in _list_own_paths(installed) if path not in kept)
    return [path for path in dropped if not (removal.is_crd(path) or removal.is_namespace(path))]


def _save_logs(build: Build, kube: Kube, earlier: Installation) -> Failure | None:
    """Save the logs of pods that are about to go. Return their crash, which new pods would hide."""
    logs = OperatorLogs(build.plan.started_at, build.folder.save_artifact, folder="operator/earlier")
    panics = [logs.save_now(kube, pod) for pod in inspection.list_operator_pods(kube, earlier)]
    return inspection.find_crash_or_loss(kube, earlier) or next(filter(None, panics), None)
