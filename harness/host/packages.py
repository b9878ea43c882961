"""Fetch programs from conda-forge and from the distribution's packages, with no need for conda or root."""

import json
import platform
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness.host import cache, commands, conda_mirror, processes, terminal
from harness.host.deadline import Deadline
from harness.host.needs import has_apt as has_apt
from harness.host.terminal import log
from harness.model.failures import HarnessError

TOOL_PINS = {
    "helm": "kubernetes-helm==4.2.0",
    "kind": "kubernetes-kind==0.31.0",
    "kustomize": "kustomize==5.8.1",
    "skopeo": "skopeo==1.22.0",
    "slirp4netns": "slirp4netns==1.1.8",
}


class _Requirement(NamedTuple):
    oldest: tuple[int, int]
    # These arguments make the program print its version.
    query: tuple[str, ...]


_REQUIREMENTS = {
    # Earlier versions lack the runtime API that the kubelet uses.
    "containerd": _Requirement((1, 6), ("--version",)),
    # Earlier versions lack --take-ownership.
    "helm": _Requirement((3, 17), ("version", "--short")),
    # Earlier versions cannot start today's node images.
    "kind": _Requirement((0, 20), ("version",)),
    # Earlier versions lack fields that today's kustomizations use.
    "kustomize": _Requirement((5, 0), ("version",)),
    # Earlier versions lack --preserve-digests.
    "skopeo": _Requirement((1, 6), ("--version",)),
    # No earlier version has been tried.
    "slirp4netns": _Requirement((1, 1), ("--version",)),
}
_versions: dict[tuple[Path, int], tuple[int, int] | None] = {}


def read_conda_pins(lock_file: Path) -> list[str]:
    subdir = "linux-aarch64" if platform.machine() in ("aarch64", "arm64") else "linux-64"
    lines = lock_file.read_text().replace("{platform}", subdir).splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def install_conda_packages(
    pins: list[str],
    prefix: Path,
    downloads: Path,
    deadline: Deadline,
    *,
    title: str,
    runs_at: str,
    provided: Sequence[str] = (),
) -> None:
    """Install pinned packages into `prefix`. `runs_at` is where the prefix will be when its programs run.

    The `provided` packages will be there already, so these must suit them, and they are not installed.
    """
    arguments = str(prefix), runs_at, str(downloads), "\n".join(provided), *pins
    mirror = conda_mirror.find_mirror()
    check = f"Check {conda_mirror.VARIABLE}, and its login." if mirror else None
    with terminal.progress_bar(f"fetching {title}") as advance:
        commands.run(
            processes.make_python_command("harness.host.conda_worker", *arguments),
            deadline,
            doing=f"fetch {title} from {mirror.address if mirror else 'conda-forge'}",
            cause="download-failed",
            remedy=check,
            on_line=lambda line: advance(*json.loads(line)),
            fetches_packages=True,
        )


def find_version(path: Path, deadline: Deadline) -> tuple[int, int] | None:
    """Return a program's major and minor version, or None if it does not tell. Each file is asked only once."""
    key = path, path.stat().st_mtime_ns
    if key not in _versions:
        said = ""
        command: list[str | Path] = [path, *_REQUIREMENTS[path.name].query]
        try:
            said = commands.run(command, deadline, doing="tell its version", cause="host-unsupported")
        except HarnessError as problem:
            if problem.failure.cause == "timed-out":
                raise
            log.debug("%s: %s", path, problem.failure.describe())
        found = re.search(r"(\d+)\.(\d+)", said)
        _versions[key] = (int(found[1]), int(found[2])) if found else None
    return _versions[key]


def find_objection(path: Path, deadline: Deadline) -> str | None:
    """Return why this copy of a program cannot be used, or None if it can."""
    version = find_version(path, deadline)
    oldest = _REQUIREMENTS[path.name].oldest
    if version and version >= oldest:
        return None
    found = "is version {}.{}".format(*version) if version else "does not tell its version"
    return "{} {}, and {}.{} or later is needed".format(path, found, *oldest)


def find_tool(program: str, deadline: Deadline) -> Path:
    """Return the program from PATH if its version will do, or else its pinned build, which is fetched once."""
    if not (on_path := shutil.which(program)):
        return _fetch_tool(program, deadline)
    if not (objection := find_objection(Path(on_path), deadline)):
        return Path(on_path)
    log.debug("using %s, because %s", TOOL_PINS[program], objection)
    try:
        return _fetch_tool(program, deadline)
    except HarnessError as problem:
        raise HarnessError(problem.failure.add_evidence(f"It was wanted because {objection}.")) from None


def _fetch_tool(program: str, deadline: Deadline) -> Path:
    return fetch_conda_prefix(program, [TOOL_PINS[program]], deadline) / "bin" / program


def fetch_conda_prefix(title: str, pins: list[str], deadline: Deadline, runs_at: str | None = None) -> Path:
    """Return a prefix in the cache that holds these packages. Its programs run there, or else at `runs_at`."""
    name = f"{title.lower()}-{cache.make_key(*pins)}"
    final = runs_at or str(cache.make_folder("entries") / name / "prefix")

    def make(target: Path, downloads: Path) -> None:
        install_conda_packages(pins, target / "prefix", downloads, deadline, title=title, runs_at=final)

    return cache.ensure_entry(name, make, deadline) / "prefix"


def unpack_debian_package(package: str, deadline: Deadline, *, with_dependencies: bool = False) -> Path:
    """Unpack one of the distribution's packages into the cache, and return the folder that stands for `/`.

    Only the dependencies that the host lacks are added.
    """

    def make(target: Path, downloads: Path) -> None:
        doing = f"fetch {package}"
        remedy = f"Check this host's package sources, or install {package} yourself; its service need not run."

        def run(*words: str | Path) -> str:
            return commands.run(
                words, deadline, doing=doing, cause="download-failed", remedy=remedy, cwd=target, fetches_packages=True
            )

        log.info("     fetching %s from this distribution's packages", package)
        # We keep our own package lists, since the host's may be stale and are not ours to update.
        (downloads / "lists/partial").mkdir(parents=True, exist_ok=True)
        (downloads / "apt.conf").write_text(
            f'Dir::State::Lists "{downloads}/lists"; Dir::Cache "{downloads}"; Acquire::Languages "none";\n'
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        apt = "apt-get", "-qq", "-c", downloads / "apt.conf"
        # One dead source fails the update, although the lists of the others have been fetched.
        complaints: tuple[str, ...] = ()
        try:
            run(*apt, "update")
        except HarnessError as problem:
            if problem.failure.cause != "download-failed":
                raise
            complaints = problem.failure.evidence
        try:
            planned = ""
            if with_dependencies:
                planned = run(*apt, "--simulate", "--no-install-recommends", "install", package)
            run(*apt, "download", *{package, *re.findall(r"^Inst (\S+)", planned, re.MULTILINE)})
        except HarnessError as problem:
            raise HarnessError(problem.failure.add_evidence(*complaints)) from None
        for file in list(target.glob("*.deb")):
            run("dpkg-deb", "--extract", file, "package")
            file.unlink()

    release = platform.freedesktop_os_release()
    name = f"{package}-{release['ID']}-{release.get('VERSION_ID', 'rolling')}"
    return cache.ensure_entry(name, make, deadline) / "package"
