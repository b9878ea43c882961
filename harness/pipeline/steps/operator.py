"""These steps fetch the operator's source, build it, deploy it, and wait until it is ready."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from harness.clusters.providers import Provider
from harness.config.layers import SERVICE_SECRETS
from harness.containers import archives
from harness.containers.image_map import find_image_names
from harness.containers.loadable import Loadable
from harness.formats.prow import COMMIT_KEY, RUN_DATE_KEY
from harness.host import cache, commands, dirs
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import Kube
from harness.kube.nodes import list_nodes
from harness.model import outcomes, redaction
from harness.model.failures import HarnessError, error
from harness.model.inputs import make_digest
from harness.model.logs import BoundedLog
from harness.model.objects import Json, dig, is_workload
from harness.model.outcomes import Outcome
from harness.model.text import get_last_lines, pluralise
from harness.operators import (
    api_proxy,
    build_cache,
    charts,
    discovery,
    faults,
    gate,
    inspection,
    installation,
    manifests,
    other_programs,
    renewal,
    saved_folder,
    served_kinds,
    sources,
    takeover,
)
from harness.operators.addons import Addon, drop_system_priority
from harness.operators.installation import Installation, Installer
from harness.pipeline.builds import undo
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import addons as addon_steps
from harness.pipeline.steps import known_failures
from harness.runner.setup import resource_requests


class OperatorSource:
    """This is the build's operator: its commit, its manifests, and the image that is built from its code."""

    def __init__(self, build: Build, deadline: Deadline) -> None:
        self._build = build
        self._settings = build.settings
        self._deadline = deadline
        self._git = sources.parse_git_source(build.settings.operator_source)
        # This is not among the results, because manifests can hold secrets, and a checkout is large.
        self._work = dirs.get_state_dir() / "work" / build.plan.cluster.name
        planned = build.outcome(outcomes.PLAN)
        # The commit is settled once, by the first step, in case the branch moves on.
        self.commit = planned.facts.get(COMMIT_KEY) if planned else None

    def render_manifests(self, kube: Kube | None, built_image: str | None = None) -> list[Json]:
        """Render the operator for a cluster. With none, a chart may raise `charts.NeedsCluster`."""
        settings, location = self._settings, self._settings.operator_source
        if location == sources.NONE:
            return []
        if location == sources.REFERENCE:
            location = str(dirs.get_bundled("images", "operator", "manifests"))
        elif self._git:
            location = str(self._check_out() / self._git.path)
        namespace, values = settings.operator_namespace, settings.operator_values
        objects = manifests.render(location, namespace, values, self._deadline, kube=kube, keep_in=self._work)
        if released := sources.find_release_image(settings.operator_source):
            manifests.find_operator_container(objects)["image"] = released
        if settings.operator_source.startswith("volcano@"):
            drop_system_priority(objects)
        if settings.operator_fault:
            faults.seed(manifests.find_operator_container(objects), settings.operator_fault)
        if settings.operator_save:
            saved_folder.add_claim(objects, settings.operator_save, f"{self._build.plan.cluster.name}-saved")
        image = built_image or settings.operator_image
        if settings.operator_build or image not in (None, sources.AS_PINNED):
            container = manifests.find_operator_container(objects)
            if image:
                commit = self.commit or ""
                container["image"] = image.replace("{sha}", commit).replace("{short_sha}", commit[:7])
        return objects

    def run_build_command(self) -> None:
        assert self._settings.operator_build
        redaction.protect_variables(os.environ)
        variables = {name: value for name, value in os.environ.items() if not name.startswith(SERVICE_SECRETS)}
        folder = self._check_out()
        output = BoundedLog()
        self._make_work_folder()
        try:
            commands.run(
                ["/bin/sh", "-c", f"exec 2>&1\n{self._settings.operator_build}"],
                self._deadline,
                doing="build the operator",
                cause="operator-build-failed",
                cwd=folder,
                env=variables | {"OUTPUT": str(self._output), "SHA": self.commit or ""},
                on_line=output.append,
            )
        except HarnessError as problem:
            raise HarnessError(
                problem.failure.model_copy(update={"evidence": tuple(get_last_lines(output.text(), 30))})
            ) from None
        finally:
            self._build.folder.save_artifact("operator/build.log", output.text())
        if not self._output.is_file():
            remedy = "Have it write an image archive, or the operator's program, to the file $OUTPUT."
            raise error(
                "operator-build-failed", "the build command passed, but wrote nothing to $OUTPUT", remedy=remedy
            )

    def build_or_take_from_cache(self) -> bool:
        """Return whether the cache had what this command builds from this commit."""
        # The job's name limits how long an entry is used, since the command's compilers may change.
        key = cache.make_key(self._settings.job_name, self.commit or "", self._settings.operator_build or "")
        self._make_work_folder()
        is_cached = build_cache.take(key, self._output)
        if not is_cached:
            self.run_build_command()
            if not archives.is_program(self._output):
                # This fails for an output that cannot be loaded, which must not be kept.
                archives.from_archive(self._output)
            # The cache holds one file for each commit.
            if not other_programs.list_outputs(self._output):
                build_cache.put(key, self._output)
        return is_cached

    def find_built_image(self, kube: Kube | None) -> Loadable:
        if not archives.is_program(self._output):
            return archives.from_archive(self._output)
        command = manifests.find_operator_container(self.render_manifests(kube)).get("command") or [None]
        return archives.from_program(self._output, command[0])

    def find_other_built_images(self, objects: list[Json]) -> dict[str, Loadable]:
        return other_programs.find_images(self._output, objects) if self._settings.operator_build else {}

    def clean_up(self) -> None:
        shutil.rmtree(self._work, ignore_errors=True)

    def _make_work_folder(self) -> None:
        dirs.make_private_folder(dirs.get_state_dir(), "work", self._work.name)

    @property
    def _output(self) -> Path:
        return self._work / "output"

    def _check_out(self) -> Path:
        if not self._git:
            return self._build.plan.working_folder
        checkout = self._work / "checkout"
        if not (self.commit and checkout.is_dir()):
            self._make_work_folder()
            as_of = None if self.commit else self._build.plan.facts.get(RUN_DATE_KEY)
            self.commit = sources.check_out(
                self._git.url, self.commit or self._git.ref, checkout, self._deadline, as_of
            )
        return checkout


def build_operator(build: Build, deadline: Deadline) -> Outcome:
    operator = OperatorSource(build, deadline)
    is_cached = False
    if build.plan.caches_operator_build:
        is_cached = operator.build_or_take_from_cache()
    else:
        operator.run_build_command()
    try:
        built = operator.find_built_image(None).reference
    except charts.NeedsCluster:
        built = "a program"
    return Outcome(note=f"{built}, from the cache" if is_cached else built)


def deploy_operator(build: Build, deadline: Deadline) -> Outcome:
    images = build.state.loaded_images()
    kube = build.provider.connect(deadline)
    operator = OperatorSource(build, deadline)
    objects = operator.render_manifests(kube, images.built_operator)
    # The claim of --operator-save has the cluster's name, which is new in each build.
    digest = make_digest(json.loads(json.dumps(objects, default=str).replace(build.plan.cluster.name, "")))
    objects = list(map(images.apply, objects))
    if images.operator_flags:
        container = manifests.find_operator_container(objects)
        container["args"] = [*(container.get("args") or []), *images.operator_flags]
    rendered = addon_steps.render(build, kube, deadline)
    if build.uses_api_proxy:
        keys = api_proxy.find_keys(kube) if build.plan.cluster.borrows else None
        rendered.append(api_proxy.route(objects, build.settings.operator_namespace, keys))
    addons = [addon._replace(objects=list(map(images.apply, addon.objects))) for addon in rendered]

    found: list[str] = []
    if objects:
        served = served_kinds.find_in_manifests(objects)
        served += [kind for addon in addons for kind in served_kinds.find_in_manifests(addon.objects)]
        note = f"{build.settings.operator_source}, {pluralise(len(objects), 'object')}"
        facts = {"operator-image": ", ".join(sorted(find_image_names(list(filter(is_workload, objects)))))}
        facts["operator-manifests"] = digest
        if build.settings.operator_build:
            pinned = manifests.find_operator_container(operator.render_manifests(kube))["image"]
            facts[known_failures.PINNED_IMAGE_FACT] = pinned
    elif build.kinds and all(kind.is_built_in for kind in build.kinds):
        served, note, facts = [], "Kubernetes runs a Job with no operator", {}
    else:
        found = discovery.find_installed_workloads(kube)
        served = served_kinds.find_in_cluster(kube, list(filter(None, map(kube.find, found))))
        where = ", ".join("/".join(path.split("/")[-3::2]) for path in found) or "its pods were not found"
        note, facts = f"already installed: {where}", {"operator": f"installed ({where})"}
    installed = Installation(
        found=tuple(found),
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
        revision = compute_revision(everything, build.provider)
        remark = renewal.remove_unless_as_new(kube, revision)
    installation.refuse_foreign_objects(kube, objects, settings.operator_namespace, build.kinds if objects else [])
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
    return installer.apply(objects, settings.operator_namespace) if objects else installer.installation, remark


def wait_ready(build: Build, deadline: Deadline) -> Outcome:
    provider, installed = build.provider, build.state.installation()
    kube = provider.connect(deadline)
    gate.wait_until_acting(kube, installed, build.settings.namespace or "default", build.settings.site, build.queues)
    pods = [pod for pod in inspection.list_operator_pods(kube, installed) if dig(pod, "status", "phase") == "Running"]
    build.state.store(installed.with_ready(pods))
    # Someone else's cluster may grow, or fill up, at any time.
    if build.plan.cluster.capabilities.exclusive:
        build.state.store(resource_requests.measure_capacity(list_nodes(kube), kube.items(paths.core("pods", None))))
    return Outcome(
        note=f"a dry run is accepted: {', '.join(installed.gated_kinds)}", facts=inspection.describe_images(pods)
    )


def compute_revision(objects: list[Json], provider: Provider) -> str:
    """Return a hash that two builds share only if they have the same manifests, and images of the same content."""
    images = sorted(find_image_names([obj for obj in objects if is_workload(obj)]))
    # What the cluster pulls for itself may have changed at any time.
    contents = [provider.find_image_content(image) or provider.handle.name for image in images]
    return hashlib.sha256(json.dumps([objects, contents], default=str).encode()).hexdigest()[:16]
