"""Build images with Docker, for hosts that cannot run Linux programs themselves."""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from harness.containers import oci, references
from harness.containers.builtin import Image
from harness.containers.custom import CustomImage
from harness.containers.loadable import REPOSITORY, ArchiveWriter, Loadable
from harness.host import cache, commands, dirs, network
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import HarnessError, error


def check_engine(deadline: Deadline) -> str:
    """Check that a Docker engine answers, and return its version."""
    if network.is_offline():
        address = _ask(["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"], deadline)
        network.check(address, "Docker's engine")
    return _ask(["version", "--format", "{{.Server.Version}}"], deadline)


def _ask(arguments: list[str], deadline: Deadline) -> str:
    return commands.run(
        ["docker", *arguments],
        deadline.at_most(20),
        doing="reach a Docker engine",
        cause="host-unsupported",
        remedy="Install and start Docker, and check that this user can run `docker info`.",
    ).strip()


def has_image(reference: str, deadline: Deadline, engine: str = "docker") -> bool:
    command = [engine, *(["inspect", "--type=image"] if engine == "buildah" else ["image", "inspect"]), reference]
    try:
        commands.run(command, deadline, doing="find an image", cause="undetermined")
    except HarnessError as problem:
        log.debug("%s does not have %s: %s", engine, reference, problem.failure.describe())
        return False
    return True


def forbid_public_pull(reference: str, deadline: Deadline, engine: str = "docker") -> None:
    if not (references.is_on_loopback(reference) or has_image(reference, deadline, engine)):
        remedy = f"Run `{engine} pull {reference}` first, or run without --offline."
        raise error("image-pull-failed", f"--offline forbids fetching {reference}", remedy=remedy)


def from_dockerfile(image: Image, base: str, *, offline: bool) -> Loadable:
    if isinstance(image, CustomImage):
        return _add_own_layers(image, from_dockerfile(image.base, base, offline=offline))
    context = dirs.get_bundled("images")
    key = cache.make_key(image.reference, base, (context / "Dockerfile").read_bytes())
    reference = f"{REPOSITORY}/{image.name}:{key}"

    def build(deadline: Deadline) -> None:
        check_engine(deadline)
        if offline:
            forbid_public_pull(base, deadline)
        log.info("     building %s with Docker (first run only)", reference)
        options = "--target", image.name, "--build-arg", f"BASE={base}", "--tag", reference
        commands.run(
            ["docker", "build", *options, context], deadline, doing=f"build {reference}", cause="download-failed"
        )

    return _make_loadable(reference, build)


def _add_own_layers(image: CustomImage, base: Loadable) -> Loadable:
    """Put the user's layers, which are made on this host as usual, on top of the base that Docker built."""
    reference = f"{REPOSITORY}/{image.name}:{cache.make_key(image.reference, base.reference)}"

    def quote(text: str) -> str:
        return '"' + re.sub(r'["$\\]', r"\\\g<0>", text) + '"'

    def build(deadline: Deadline) -> None:
        base.prepare(deadline)
        config = image.config
        with cache.hold(deadline), tempfile.TemporaryDirectory(dir=cache.make_folder("work")) as context:
            lines = [f"FROM {base.reference}"]
            for number, layer in enumerate(image.own_layers):
                Path(context, f"{number}.tar").hardlink_to(layer.build(deadline) / oci.LAYER_FILE)
                lines.append(f"ADD {number}.tar /")
            lines += [f"ENV {name}={quote(value)}" for name, value in image.recipe.env.items()]
            lines += [f"WORKDIR {quote(config['WorkingDir'])}", f"USER {config['User']}"]
            lines += [f"ENTRYPOINT {json.dumps(config['Entrypoint'])}", "CMD []"]
            Path(context, "Dockerfile").write_text("\n".join(lines), encoding="utf-8")
            command = ["docker", "build", "--tag", reference, context]
            commands.run(command, deadline, doing=f"build {reference}", cause="image-build-failed")

    return _make_loadable(reference, build)


def _make_loadable(reference: str, build: Callable[[Deadline], None]) -> Loadable:
    def prepare(deadline: Deadline) -> ArchiveWriter:
        if not has_image(reference, deadline):
            build(deadline)

        def write(stream: IO[bytes]) -> None:
            save = ["docker", "save", reference]
            commands.run(save, deadline, doing=f"save {reference}", cause="image-load-failed", on_line=stream.write)

        return write

    return Loadable(reference, prepare)
