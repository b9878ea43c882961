"""Build a user's Dockerfile with the Docker, Podman or Buildah that this host has."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from harness.containers import builtin, docker, dockerfiles, references, registries
from harness.containers.loadable import REPOSITORY, Loadable
from harness.containers.recipes import ImageRecipe
from harness.containers.sources import SourcesLayer, describe_credentials, read_text
from harness.host import cache, commands, network
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.model.failures import HarnessError, bad_input, error
from harness.model.text import make_printable

_ENGINES = ("docker", "podman", "buildah")
_PULL_ERROR = re.compile(
    r"pull access denied|manifest unknown|manifest for \S+ not found|failed to resolve source metadata|"
    r'initializing source docker://|short-name .* did not resolve|^Get "https?://\S+/v2/',
    re.MULTILINE,
)
# Each engine has its own way to say that it begins an instruction.
_STEP = re.compile(rb"(?:#\d+ \[[^\]]*\d/\d+\]|(?:\[\d+/\d+\] )?Step \d+/\d+ ?:) (.*)", re.IGNORECASE)


def find_engine(deadline: Deadline) -> str:
    """Return the first engine that works. A host often has Docker's client and no daemon."""
    objections = []
    for engine in filter(shutil.which, _ENGINES):
        try:
            if engine == "docker":
                docker.check_engine(deadline)
            else:
                network.check(os.environ.get("CONTAINER_HOST", ""), "Podman's engine")
                commands.run([engine, "info"], deadline.at_most(20), doing=f"use {engine}", cause="host-unsupported")
        except HarnessError as problem:
            objections += [problem.failure.summary, *problem.failure.evidence[-1:]]
        else:
            return engine
    remedy = "Install or start one. Or do without: give the table `from` and `pip` instead, as docs/images.md shows."
    summary = "a Dockerfile needs Docker, Podman or Buildah, and none works on this host"
    raise error("host-unsupported", summary, objections, remedy=remedy)


@dataclass(frozen=True)
class _BuildContext(SourcesLayer):
    dockerfile: Path

    @property
    def ignore_paths(self) -> set[Path]:
        choices = Path(f"{self.dockerfile}.dockerignore"), self.source / ".dockerignore"
        # A file that only Podman reads may still list a secret, so it applies with any engine.
        return {next(filter(Path.is_file, choices), choices[1]), self.source / ".containerignore"}

    def find_ignore_root(self, ignore_path: Path) -> Path:
        return self.source


@dataclass(frozen=True, kw_only=True)
class DockerfileImage(builtin.Image):
    recipe: ImageRecipe
    context: _BuildContext

    @cached_property
    def reference(self) -> str:
        """Name it by its files, for hosts that agree on an image in a registry without building it."""
        options = repr((sorted(self.recipe.args.items()), self.recipe.target))
        key = cache.make_key(self.context.dockerfile.read_bytes(), options, self.context.key)
        return f"{REPOSITORY}/{self.name}:{key}"

    def build_with_engine(self, deadline: Deadline, *, offline: bool) -> Loadable:
        """Build it on every run. The engine has a cache, and only it knows whether a base has changed."""
        engine = find_engine(deadline)
        options = self._check_sources(engine, deadline, offline=offline)
        if left_out := describe_credentials([self.context]):
            left_out = f"the context of {self.name} leaves out credentials: {left_out}"
            log.info("     note: %s", left_out)
        log.info("     building %s with %s", self.context.dockerfile, engine)
        try:
            image_id = self._build(engine, options, deadline)
        except HarnessError as problem:
            raise _explain(problem, left_out, offline=offline) from None
        reference = f"{REPOSITORY}/{self.name}:{image_id[:16]}"
        return Loadable(reference, lambda within: lambda stream: _save(engine, image_id, reference, stream, within))

    def _check_sources(self, engine: str, deadline: Deadline, *, offline: bool) -> list[str]:
        """Refuse or announce what the engine would fetch, and return the options that hold it to --offline."""
        wanted = self.context.dockerfile, self.recipe.args, self.recipe.target
        absent = [name for name in dockerfiles.list_images(*wanted) if not docker.has_image(name, deadline, engine)]
        if offline:
            for name in absent:
                docker.forbid_public_pull(name, deadline, engine)
            for address in dockerfiles.list_addresses(*wanted):
                network.check(address, f"an ADD of {self.context.dockerfile}")
        for name in filter(references.is_valid, absent):
            registries.announce(name, deadline, offline=offline)
        if not offline:
            return []
        return ["--network=none"] if engine == "docker" or absent else ["--network=none", "--pull=never"]

    def _build(self, engine: str, options: list[str], deadline: Deadline) -> str:
        # This tag keeps the engine's cache of the image from being pruned.
        tag = f"{REPOSITORY}/{self.name}:latest-{cache.make_key(os.fsencode(self.context.dockerfile))}"
        options = [*options, f"--tag={tag}", *(f"--build-arg={name}={text}" for name, text in self.recipe.args.items())]
        if self.recipe.target:
            options.append(f"--target={self.recipe.target}")
        if engine != "docker":
            options += ["--layers", "--format=docker"]
        output: list[bytes] = []

        def show_step(line: bytes) -> None:
            if found := _STEP.match(line):
                log.info("       %s", make_printable(found[1].decode(errors="replace").strip()))

        def keep_output(line: bytes) -> None:
            output[:] = [*output[-14:], line]
            show_step(line)

        with cache.hold(deadline), tempfile.TemporaryDirectory(dir=cache.make_folder("work")) as work:
            self.context.copy_to(Path(work, "context"), is_only_read=True)
            Path(work, "Dockerfile").write_text(read_text(self.context.dockerfile), encoding="utf-8")
            # The copy has been filtered already, and the engine prefers this file to the context's own.
            Path(work, "Dockerfile.dockerignore").write_text("#\n")
            try:
                commands.run(
                    [engine, "build", *options, "--iidfile=id", f"--file={work}/Dockerfile", "context"],
                    deadline,
                    doing=f"build {self.context.dockerfile} with {engine}",
                    cause="image-build-failed",
                    cwd=Path(work),
                    # An attestation has a date, which would give the same image a new id each time.
                    env={**os.environ, "BUILDX_NO_DEFAULT_ATTESTATIONS": "1"},
                    on_line=keep_output,
                    on_error_line=show_step,
                )
            except HarnessError as problem:
                failure = problem.failure
                said = b"".join(output).decode(errors="replace").splitlines()
                # The command is left out, since it names files that are gone by the time anyone reads it.
                said += [line for line in failure.evidence if not line.startswith(f"$ {engine} ")]
                raise HarnessError(failure.model_copy(update={"evidence": ()}).add_evidence(*said)) from None
            return Path(work, "id").read_text().strip().removeprefix("sha256:")


def _explain(problem: HarnessError, left_out: str, *, offline: bool) -> HarnessError:
    if (failure := problem.failure).cause != "image-build-failed":
        return problem
    if _PULL_ERROR.search("\n".join(failure.evidence)):
        remedy = "Correct the image that the Dockerfile names, or log in to its registry with the same engine."
        return error("image-pull-failed", failure.summary, failure.evidence, remedy=remedy)
    remedy = "Correct the instruction that failed."
    if left_out:
        remedy += f" If it lacks a file, note that {left_out}. Give the job a Secret instead."
    if offline:
        remedy += " Under --offline, RUN has no network."
    return error(failure.cause, failure.summary, failure.evidence, remedy=remedy)


def _save(engine: str, image_id: str, reference: str, stream: IO[bytes], deadline: Deadline) -> None:
    def run(*words: str) -> None:
        commands.run([engine, *words], deadline, doing=f"save {reference}", cause="image-load-failed")

    with cache.hold(deadline), tempfile.TemporaryDirectory(dir=cache.make_folder("work")) as work:
        if engine == "docker":
            run("tag", image_id, reference)
            try:
                run("save", f"--output={work}/image.tar", reference)
            finally:
                with log_and_ignore(HarnessError, f"remove the tag {reference}"):
                    run("rmi", "--no-prune", reference)
        else:
            run("push", "--quiet", image_id, f"docker-archive:{work}/image.tar:{reference}")
        with Path(work, "image.tar").open("rb") as archive:
            shutil.copyfileobj(archive, stream, 1 << 20)


def make_image(name: str, recipe: ImageRecipe, left_out: Collection[Path], deadline: Deadline) -> DockerfileImage:
    """Check that the recipe's files are there, and return its image, which is not built yet."""
    file = Path(recipe.dockerfile or "")
    folder = Path(recipe.context or file.parent)
    remedy = "Correct the path, which is relative to harness.toml."
    if not os.path.isfile(file):  # noqa: PTH113 (it never raises)
        raise bad_input(f"[build.{name}]: dockerfile: there is no file {file}", remedy=remedy)
    if not os.path.isdir(folder):  # noqa: PTH112
        raise bad_input(f"[build.{name}]: context: there is no folder {folder}", remedy=remedy)
    context = _BuildContext(folder, "/", folder, {each.resolve() for each in left_out}, deadline, file)
    return DockerfileImage(f"build-{name}", (), recipe=recipe, context=context)
