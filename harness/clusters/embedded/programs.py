"""The cluster's programs, fetched once."""

import platform
import shutil
from pathlib import Path

from harness.clusters.embedded.inside.init import ROOT
from harness.host import cache, commands, conda
from harness.host.deadline import Deadline
from harness.host.terminal import log
from harness.model.failures import error

PREFIX = f"{ROOT}/programs"
_CONTAINERD_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
_INSTALL_CONTAINERD = "Install your distribution's containerd package; its service need not run."


def kubernetes(deadline: Deadline) -> Path:
    """A conda prefix with Kubernetes, etcd, CoreDNS, runc and the CNI plugins."""
    pins = conda.read_pins(Path(__file__).with_name("conda.lock"))

    def make(target: Path, downloads: Path) -> None:
        conda.install(pins, target / "prefix", downloads, deadline, title="Kubernetes", runs_at=PREFIX)

    return cache.entry(f"kubernetes-{cache.key(*pins)}", make, deadline) / "prefix"


def containerd(deadline: Deadline) -> dict[str, Path]:
    """conda-forge has no containerd, so it comes from PATH or else from the distribution."""
    on_path = {name: Path(found) for name in _CONTAINERD_PROGRAMS if (found := shutil.which(name))}
    if len(on_path) == len(_CONTAINERD_PROGRAMS):
        return on_path
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise error("host-unsupported", "containerd is not on PATH", remedy=_INSTALL_CONTAINERD)

    def make(target: Path, downloads: Path) -> None:
        def fetch(*command: str | Path) -> None:
            commands.run(
                command, deadline, doing="fetch containerd", cause="download-failed",
                remedy=_INSTALL_CONTAINERD, cwd=target,
            )  # fmt: skip

        log.info("     fetching containerd from this distribution's packages")
        # Package lists of our own: the host's may be stale, and are not ours to update.
        (downloads / "lists/partial").mkdir(parents=True, exist_ok=True)
        (downloads / "apt.conf").write_text(
            f'Dir::State::Lists "{downloads}/lists"; Dir::Cache "{downloads}"; Acquire::Languages "none";\n'
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        fetch("apt-get", "-qq", "-c", downloads / "apt.conf", "update")
        fetch("apt-get", "-qq", "-c", downloads / "apt.conf", "download", "containerd")
        for package in list(target.glob("*.deb")):
            fetch("dpkg-deb", "--extract", package, "package")
            package.unlink()

    release = platform.freedesktop_os_release()
    unpacked = cache.entry(f"containerd-{release['ID']}-{release.get('VERSION_ID', 'rolling')}", make, deadline)
    return {name: unpacked / "package/usr/bin" / name for name in _CONTAINERD_PROGRAMS}
