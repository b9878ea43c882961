"""`tfjob-harness doctor` runs these checks of the host."""

import http.client
import os
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.clusters import providers
from harness.clusters.handle import ClusterHandle, EmbeddedOptions, make_cluster_name
from harness.clusters.provider_table import LOCAL_PROVIDERS
from harness.config import settings
from harness.host import cache, conda_mirror, dirs, needs, network, packages
from harness.host.deadline import Deadline
from harness.kube.nodes import count_gpus, find_gpu_failure, list_nodes
from harness.model.failures import HarnessError
from harness.model.text import pluralise
from harness.service import checking

# This holds the programs, the images, and one cluster's unpacked copy of them.
_CACHE_GIGABYTES = 8
# On a first run, this includes fetching Kubernetes.
_GPU_CHECK_SECONDS = 900


class HostCheck(NamedTuple):
    is_fine: bool
    text: str
    remedy: str = ""
    stops_runs: bool = False
    # The host does well enough without it.
    is_optional: bool = False


def check_host(deadline: Deadline) -> dict[str, HostCheck]:
    findings = {f"{name} cluster": _run_check(partial(_check_provider, name, deadline)) for name in LOCAL_PROVIDERS}
    findings |= {"settings": _run_check(_check_settings), "cache": _run_check(_check_cache)}
    if os.environ.get(conda_mirror.VARIABLE):
        findings["conda mirror"] = _run_check(_check_conda_mirror)
    findings["git"] = _check_git()
    findings |= {program: _run_check(partial(_check_tool, program, deadline)) for program in packages.TOOL_PINS}
    usable = [name for name in LOCAL_PROVIDERS if findings[f"{name} cluster"].is_fine]
    choice = f"chooses {usable[0]}" if usable else "has nothing to choose; --cluster existing still works"
    if usable:
        for name in LOCAL_PROVIDERS:
            findings[f"{name} cluster"] = findings[f"{name} cluster"]._replace(is_optional=True)
    if "embedded" in usable:
        findings |= {"GPU": _run_check(_check_gpu), "Services": _run_check(_check_services)}
        # If the embedded cluster cannot run, its own remedy has these too.
        if lacks := needs.Host().list_optional_lacks():
            text = "; ".join(each.text for each in lacks)
            findings["good to have"] = HostCheck(False, text, needs.Host().advise(lacks), is_optional=True)
    return findings | {"--cluster auto": HostCheck(bool(usable), choice)}


def can_run(findings: dict[str, HostCheck]) -> bool:
    return findings["--cluster auto"].is_fine and findings["settings"].is_fine and not findings["cache"].stops_runs


def _run_check(check: Callable[[], HostCheck]) -> HostCheck:
    try:
        return check()
    except HarnessError as problem:
        return HostCheck(False, problem.failure.summary, problem.failure.remedy)


def _check_provider(name: str, deadline: Deadline) -> HostCheck:
    return HostCheck(True, providers.check_host(name, deadline))


def _check_gpu() -> HostCheck:
    """Boot a cluster as a run would, since only a pod can show that the driver works there."""
    from harness.clusters.embedded import gpu_driver

    deadline = Deadline(_GPU_CHECK_SECONDS)
    visible = os.environ.get(gpu_driver.VISIBLE_DEVICES)
    if not gpu_driver.find_driver(visible, deadline):
        where = "this host" if visible is None else gpu_driver.VISIBLE_DEVICES
        return HostCheck(False, f"{where} shows no NVIDIA GPU, so GPU tests are skipped", is_optional=True)
    wanted = EmbeddedOptions(gpus="auto", visible_gpus=visible)
    expiry = int(time.time() + _GPU_CHECK_SECONDS)
    handle = ClusterHandle(provider="embedded", name=make_cluster_name(), expires_at=expiry, embedded=wanted)
    cluster = providers.get_provider(handle)
    try:
        cluster.create(deadline)
        nodes = list_nodes(cluster.connect(deadline))
    finally:
        cluster.delete(Deadline(60))
    if failure := find_gpu_failure(nodes):
        return HostCheck(False, failure.summary, f"{failure.remedy} Until then, GPU tests fail.")
    return HostCheck(True, f"a pod computes on {pluralise(count_gpus(nodes), 'GPU')}")


def _check_services() -> HostCheck:
    from harness.clusters.embedded import services

    if obstacle := services.find_host_obstacle():
        return HostCheck(False, obstacle, "Until then, tests that need a ClusterIP are skipped.")
    return HostCheck(True, "the kernel filters bridged traffic, as kube-proxy needs")


def _check_settings() -> HostCheck:
    found = checking.check_file()
    if found.problems:
        more = f", and {len(found.problems) - 1} more" if found.problems[1:] else ""
        return HostCheck(False, found.problems[0] + more, "Correct it; `tfjob-harness validate` lists every problem.")
    jobs = f"; {pluralise(len(found.jobs), 'scheduled job')}" if found.jobs else ""
    return HostCheck(True, f"results go to {settings.load({}).results}{jobs}")


def _check_cache() -> HostCheck:
    root = dirs.get_cache_dir()
    nearest = next(folder for folder in (root, *root.parents) if folder.exists())
    free = shutil.disk_usage(nearest).free // 10**9
    remedy = f"Set TFJOB_HARNESS_CACHE_DIR to a folder that you can write, with {_CACHE_GIGABYTES} GB free."
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return HostCheck(False, f"{root} cannot be written", remedy)
    try:
        cache.check_entries()
    except HarnessError as problem:
        return HostCheck(False, problem.failure.summary, problem.failure.remedy, stops_runs=True)
    has_space = free >= _CACHE_GIGABYTES or (root / "containerd-roots").is_dir()
    return HostCheck(has_space, f"{root}, {free} GB free", "" if has_space else remedy)


def _check_conda_mirror() -> HostCheck:
    mirror = conda_mirror.find_mirror()
    assert mirror
    # --offline allows the mirror only to the program that fetches packages.
    if network.is_offline() and not network.is_loopback(network.find_host(mirror.address)):
        return HostCheck(True, f"{mirror.address}, not checked under --offline")
    request = urllib.request.Request(f"{mirror.address}noarch/repodata.json")
    request.unredirected_hdrs |= mirror.headers
    try:
        # Every channel has this file, which is large and is not read.
        urllib.request.urlopen(request, timeout=15).close()
    except urllib.error.HTTPError as problem:
        problem.close()
        said = f"HTTP status {problem.code} {problem.reason}"
    except (OSError, ValueError, http.client.HTTPException) as problem:
        said = str(problem)
    else:
        return HostCheck(True, mirror.address)
    return HostCheck(False, f"{request.full_url} gave {said}", f"Check {conda_mirror.VARIABLE}, and its login.")


def _check_git() -> HostCheck:
    if found := shutil.which("git"):
        return HostCheck(True, found)
    return HostCheck(False, "not on PATH", "Install it to test an operator from git.")


def _check_tool(program: str, deadline: Deadline) -> HostCheck:
    fetched = f"fetched when needed ({packages.TOOL_PINS[program]})"
    if not (on_path := shutil.which(program)):
        return HostCheck(True, fetched)
    objection = packages.find_objection(Path(on_path), deadline)
    return HostCheck(True, f"{fetched}, because {objection}" if objection else on_path)
