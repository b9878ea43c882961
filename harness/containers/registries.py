"""Fetch and push images from this host, with its network and its logins."""

import hashlib
import json
import re
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from harness.containers import logins, oci
from harness.containers.layers import format_size
from harness.containers.loadable import REPOSITORY, ArchiveWriter, Loadable
from harness.containers.references import get_repository, is_on_loopback, normalise
from harness.host import cache, commands, outages, packages
from harness.host.deadline import Deadline
from harness.host.terminal import log, log_and_ignore
from harness.model.failures import Failure, HarnessError, error

# A registry that says nothing for this long is taken to be unreachable.
_LOOK_UP_SECONDS = 30
_OUTAGE = re.compile(
    r"(?i)too ?many ?requests|rate limit|\b50[0234] [a-z]|time[d ]*out|deadline exceeded"
    r"|connection re(set|fused)|\bEOF\b"
)


def is_outage(failure: Failure) -> bool:
    """Say whether a pull failed for a reason that may pass, and not because of the image's name."""
    return failure.cause != "image-pull-failed" or bool(_OUTAGE.search("\n".join(failure.evidence)))


def _run_skopeo(verb: str, reference: str, words: list[str], deadline: Deadline, *, offline: bool) -> str:
    """Run skopeo with these arguments, in which `{verify}` becomes the option that says whether to insist on TLS."""
    is_local = is_on_loopback(reference)
    cause = "image-pull-failed" if verb == "fetch" else "image-push-failed"
    if offline and not is_local:
        remedy = "Give the image with --load-image, or run without --offline."
        raise error(cause, f"--offline forbids {verb}ing {reference}", remedy=remedy if verb == "fetch" else None)
    # As with Docker, a registry on loopback may speak plain HTTP.
    filled = [word.replace("{verify}", f"tls-verify={str(not is_local).lower()}") for word in words]
    skopeo = packages.find_tool("skopeo", deadline)

    def run(*more: str) -> str:
        command: list[str | Path] = [skopeo, "--insecure-policy", "--override-os=linux", *filled, *more]
        return outages.retry(
            lambda: commands.run(command, deadline, doing=f"{verb} {reference}", cause=cause), deadline
        )

    try:
        login = logins.find_stored_login(reference, deadline)
    except HarnessError as unreadable:
        # Most images need no login, so the store's failure matters only if the registry then refuses.
        try:
            return run()
        except HarnessError as problem:
            notes = unreadable.failure.summary, *unreadable.failure.evidence
            raise HarnessError(problem.failure.add_evidence(*notes)) from None
    if not login:
        return run()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(login, file)
        file.flush()
        try:
            return run(f"--authfile={file.name}")
        except HarnessError:
            # The login may be stale, while the image is public or skopeo has a login of its own.
            with log_and_ignore(HarnessError, f"{verb} {reference} without Docker's login"):
                return run()
            raise


def push(image: Loadable, target: str, deadline: Deadline, *, offline: bool) -> None:
    write = image.prepare(deadline)
    log.info("     pushing %s", target)
    with cache.hold(deadline), tempfile.TemporaryDirectory(dir=cache.make_folder("work")) as folder:
        with Path(folder, "image.tar").open("wb") as archive:
            write(archive)
        with tarfile.open(archive.name) as written:
            layout = "docker-archive" if "manifest.json" in written.getnames() else "oci-archive"
        words = [f"--tmpdir={folder}", "copy", "--quiet", "--retry-times=2", "--dest-{verify}"]
        _run_skopeo(
            "push", target, [*words, f"{layout}:{archive.name}", f"docker://{target}"], deadline, offline=offline
        )


def look_up(reference: str, deadline: Deadline, *, offline: bool) -> Loadable:
    """Ask the registry what the reference means now. Only the image's content is cached, never the answer."""
    reference = normalise(reference)
    if not offline or is_on_loopback(reference):
        packages.find_tool("skopeo", deadline)  # Fetching skopeo must not count against the look-up's time limit.

    def run(deadline: Deadline, *words: str) -> str:
        return _run_skopeo("fetch", reference, list(words), deadline, offline=offline)

    manifest = run(deadline.at_most(_LOOK_UP_SECONDS), "inspect", "--raw", "--{verify}", f"docker://{reference}")
    digest = hashlib.sha256(manifest.encode()).hexdigest()
    pinned = f"{get_repository(reference)}@sha256:{digest}"
    own_name = f"{REPOSITORY}/fetched-{cache.make_key(reference)}:{digest[:16]}"
    aliases = tuple(dict.fromkeys([reference, pinned]))

    def prepare(deadline: Deadline) -> ArchiveWriter:
        def download(target: Path, _downloads: Path) -> None:
            announce(pinned, deadline, offline=offline, title=reference)
            options = "--quiet", "--preserve-digests", "--retry-times=2", "--src-{verify}"
            run(deadline, "copy", *options, f"docker://{pinned}", f"dir:{target}")

        folder = cache.ensure_entry(f"image-{digest[:32]}", download, deadline)
        return lambda stream: _write_archive(stream, folder, [own_name, *aliases])

    return Loadable(own_name, prepare, aliases)


def announce(reference: str, deadline: Deadline, *, offline: bool, title: str = "") -> None:
    """Say that an image is about to be fetched, and how large it is if its registry tells."""
    size, reference = "", normalise(reference)
    with log_and_ignore((HarnessError, ValueError, LookupError, TypeError), f"find the size of {reference}"):
        packages.find_tool("skopeo", deadline)
        words = ["inspect", "--no-tags", "--{verify}", f"docker://{reference}"]
        said = _run_skopeo("fetch", reference, words, deadline.at_most(_LOOK_UP_SECONDS), offline=offline)
        size = f" ({format_size(sum(layer['Size'] for layer in json.loads(said)['LayersData']))})"
    log.info("     fetching %s%s", title or reference, size)


def _write_archive(stream: IO[bytes], folder: Path, references: list[str]) -> None:
    """Write an OCI archive from skopeo's `dir:` layout, which is manifest.json beside blobs named by their digests."""
    raw = (folder / "manifest.json").read_bytes()
    manifest = json.loads(raw)
    with oci.open_archive(stream) as archive:
        for digest in {blob["digest"].removeprefix("sha256:") for blob in (manifest["config"], *manifest["layers"])}:
            archive.add_file(folder / digest, digest)
        archive.add_index(archive.add_bytes(raw, manifest.get("mediaType", oci.MANIFEST_TYPE)), references)
