"""Fetch an operator's source, render its manifests, and build its code."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from harness.config.layers import SERVICE_SECRETS
from harness.containers import archives
from harness.containers.image_map import ImageMap, find_image_names
from harness.containers.loadable import Loadable
from harness.formats.prow import COMMIT_KEY, RUN_DATE_KEY
from harness.host import cache, commands, dirs
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.model import outcomes, redaction
from harness.model.failures import HarnessError, error
from harness.model.inputs import make_digest
from harness.model.logs import BoundedLog
from harness.model.objects import Json, is_workload
from harness.model.text import get_last_lines
from harness.operators import (
    build_cache,
    charts,
    faults,
    manifests,
    other_programs,
    saved_folder,
    sources,
)
from harness.operators.addons import drop_system_priority
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import known_failures

EARLIER_COMMIT_KEY = "upgrade-from-commit"


class OperatorSource:
    """This is the build's operator: its commit, its manifests, and the image that is built from its code."""

    def __init__(self, build: Build, deadline: Deadline, *, is_earlier: bool = False) -> None:
        """With `is_earlier`, this is the release that the build upgrades from."""
        self.is_earlier = is_earlier
        self._build = build
        self._settings = build.settings.for_earlier_release() if is_earlier else build.settings
        self._deadline = deadline
        self._git = sources.parse_git_source(self._settings.operator_source)
        # This is not among the results, because manifests can hold secrets, and a checkout is large.
        self._work_parts = ("work", build.plan.cluster.name, *(["earlier"] if is_earlier else []))
        self._work = dirs.get_state_dir().joinpath(*self._work_parts)
        planned = build.outcome(outcomes.PLAN)
        # The commit is settled once, by the first step, in case the branch moves on.
        self.commit = planned.facts.get(EARLIER_COMMIT_KEY if is_earlier else COMMIT_KEY) if planned else None

    def render_manifests(self, kube: Kube | None, built_image: str | None = None) -> list[Json]:
        """Render the operator for a cluster. With none, a chart may raise `charts.NeedsCluster`."""
        settings = self._settings
        if settings.operator_source == sources.NONE:
            return []
        location, namespace = self._locate(), settings.operator_namespace
        # A project may have gained its chart since the earlier release.
        values = () if self.is_earlier and not self.is_chart else settings.operator_values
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

    def render_for_cluster(self, kube: Kube) -> tuple[list[Json], dict[str, str]]:
        """Return the objects with the images that were loaded, and what they add to the build's metadata."""
        images: ImageMap = self._build.state.loaded_images()
        if self.is_earlier:
            images = images.for_earlier_release()
        if not (objects := self.render_manifests(kube, images.built_operator)):
            return [], {}
        # The claim of --operator-save has the cluster's name, which is new in each build.
        digest = make_digest(json.loads(json.dumps(objects, default=str).replace(self._build.plan.cluster.name, "")))
        objects = list(map(images.apply, objects))
        if images.operator_flags:
            container = manifests.find_operator_container(objects)
            container["args"] = [*(container.get("args") or []), *images.operator_flags]
        facts = {"operator-image": ", ".join(sorted(find_image_names(list(filter(is_workload, objects)))))}
        facts["operator-manifests"] = digest
        if self._settings.operator_build:
            pinned = manifests.find_operator_container(self.render_manifests(kube))["image"]
            facts[known_failures.PINNED_IMAGE_FACT] = pinned
        return objects, facts

    @property
    def is_chart(self) -> bool:
        return charts.is_chart(self._locate())

    def _locate(self) -> str:
        if self._settings.operator_source == sources.REFERENCE:
            return str(dirs.get_bundled("images", "operator", "manifests"))
        return str(self._check_out() / self._git.path) if self._git else self._settings.operator_source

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
            file = "operator/earlier/build.log" if self.is_earlier else "operator/build.log"
            self._build.folder.save_artifact(file, output.text())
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

    def digest_built_archives(self) -> dict[str, bytes]:
        """Return a digest of each archive that the build command wrote, by the names of its image."""
        if not self._settings.operator_build:
            return {}
        digests: dict[str, bytes] = {}
        for path in (self._output, *other_programs.list_outputs(self._output).values()):
            if not archives.is_program(path):
                image = archives.from_archive(path)
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").digest()
                digests |= dict.fromkeys((image.reference, *image.aliases), digest)
        return digests

    def clean_up(self) -> None:
        shutil.rmtree(self._work, ignore_errors=True)

    def _make_work_folder(self) -> None:
        dirs.make_private_folder(dirs.get_state_dir(), *self._work_parts)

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
