"""This module fetches the cluster's programs into the cache."""

import shutil
from pathlib import Path

from harness.clusters.embedded.inside.init import HOST_PATH, ROOT
from harness.clusters.provider_table import PROVIDERS
from harness.host import packages
from harness.host.deadline import Deadline
from harness.host.needs import CONTAINERD_PROGRAMS
from harness.model.failures import bad_input, error

PREFIX = f"{ROOT}/programs"
_INSTALL_CONTAINERD = "Install your distribution's containerd package; its service need not run."


def choose_version(wanted: str | None) -> str:
    """Return the release that a minor version, or none, stands for."""
    info = PROVIDERS["embedded"]
    if not (found := info.find_version(wanted)):
        remedy = f"Choose from {', '.join(info.versions)}, or use --cluster kind."
        raise bad_input(f"the embedded cluster has no Kubernetes {wanted}", remedy=remedy)
    return found


def fetch_kubernetes(deadline: Deadline, version: str | None = None) -> Path:
    """Return a conda prefix with Kubernetes, etcd, CoreDNS, runc and the CNI plugins."""
    written = packages.read_conda_pins(Path(__file__).with_name("conda.lock"))
    pins = [pin.replace("{kubernetes}", choose_version(version)) for pin in written]
    return packages.fetch_conda_prefix("Kubernetes", pins, deadline, runs_at=PREFIX)


def find_containerd(deadline: Deadline) -> dict[str, Path] | None:
    """Return containerd's programs from PATH, or None if they can be fetched instead."""
    on_path = {name: Path(found) for name in CONTAINERD_PROGRAMS if (found := shutil.which(name))}
    is_whole = len(on_path) == len(CONTAINERD_PROGRAMS)
    objection = packages.find_objection(on_path["containerd"], deadline) if is_whole else "containerd is not on PATH"
    if not objection:
        return on_path
    if not packages.has_apt():
        raise error("host-unsupported", objection, remedy=_INSTALL_CONTAINERD)
    return None


def fetch_containerd(deadline: Deadline) -> dict[str, Path]:
    """Return containerd's programs from PATH or else from the distribution, since conda-forge has none."""
    if on_path := find_containerd(deadline):
        return on_path
    folder = packages.unpack_debian_package("containerd", deadline) / "usr/bin"
    if objection := packages.find_objection(folder / "containerd", deadline):
        remedy = "Put a later containerd on PATH; its service need not run. Or use --cluster kind."
        raise error("host-unsupported", f"this distribution's containerd will not do: {objection}", remedy=remedy)
    return {name: folder / name for name in CONTAINERD_PROGRAMS}


def fetch_nft(deadline: Deadline) -> Path | None:
    """Return the folder that stands for `/` for the distribution's nft, or None if the host has nft installed."""
    if shutil.which("nft", path=HOST_PATH):
        return None
    if not packages.has_apt():
        raise error("host-unsupported", "nft is not installed", remedy="Install your distribution's nftables package.")
    return packages.unpack_debian_package("nftables", deadline, with_dependencies=True)


def make_nft_wrapper(root: str) -> str:
    libraries = ":".join(f"{root}{prefix}/lib/x86_64-linux-gnu" for prefix in ("/usr", ""))
    return f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {root}/usr/sbin/nft "$@"\n'
