"""Tidying up after runs that could not: close dead builds, upload stranded ones, remove expired clusters."""

import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.clusters import registry
from harness.clusters.providers import provider_for
from harness.host import files
from harness.host.deadline import Deadline
from harness.model.failures import Failure, HarnessError, explain
from harness.model.outcomes import TEARDOWN
from harness.pipeline import closing, mirror, ownership, recovery
from harness.pipeline.build import Build
from harness.pipeline.lease import Lease
from harness.pipeline.plan import Plan
from harness.reports import prow
from harness.stores.local import LocalStore
from harness.stores.store import Store, is_bucket, open_store

_PATIENCE_SECONDS = 30
_KEEP_UPLOADED_SECONDS = 24 * 3600


class Swept(NamedTuple):
    subject: str
    done: str = ""
    failure: Failure | None = None


def sweep(results: str, *, other_buckets_too: bool) -> Iterator[Swept]:
    """One thing that cannot be swept does not stop the rest."""
    root = mirror.local_root(results)
    here = {root / build for build in prow.build_folders(LocalStore(root))}
    if other_buckets_too:
        here.update(plan.parents[2] for plan in mirror.spool().glob(f"**/{mirror.PLAN}"))
    for folder in sorted(here):
        if (folder / mirror.PLAN).exists():
            yield from _trying(str(folder), partial(_sweep_local, folder))

    try:
        unfinished = _unfinished(results, root, here) if is_bucket(results) else []
    except HarnessError as problem:
        unfinished = []
        yield Swept(results, failure=problem.failure)
    for path in unfinished:
        store = open_store(results, _PATIENCE_SECONDS)
        yield from _trying(f"{results}/{path}", partial(_sweep_remote, store, path, root / path))

    for cluster in registry.entries():
        if cluster.handle.expires_at < time.time():
            yield from _trying(cluster.handle.name, partial(_remove_cluster, cluster))


def _unfinished(results: str, root: Path, here: set[Path]) -> list[str]:
    """The bucket's open builds that this host has no copy of."""
    store = open_store(results, _PATIENCE_SECONDS)
    elsewhere = [path for path in prow.build_folders(store) if root / path not in here]
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(lambda path: store.read(f"{path}/{prow.FINISHED}"), elsewhere))
    return [path for path, verdict in zip(elsewhere, verdicts, strict=True) if verdict is None]


def _trying(subject: str, action: Callable[[], str]) -> Iterator[Swept]:
    try:
        if done := action():
            yield Swept(subject, done)
    except Exception as exception:
        yield Swept(subject, failure=explain(exception))


def _sweep_local(folder: Path) -> str:
    build = Build.at(folder / prow.ARTIFACTS)
    done = []
    was_open = not build.is_closed
    if was_open or _awaits_teardown(build):
        if ownership.lease_of(build).is_held():
            return ""
        done.append("closed as failed" if was_open else "torn down")
        recovery.recover(build)
    if build.bucket:
        copy = mirror.Mirror(build, _PATIENCE_SECONDS)
        if not copy.is_complete():
            copy.push()
            done.append(f"uploaded to {build.bucket}/{build.path_in_results}")
        elif not done and time.time() - build.folder.finished.stat().st_mtime > _KEEP_UPLOADED_SECONDS:
            shutil.rmtree(folder)
            return ""
    if _awaits_teardown(build):
        raise HarnessError(build.verdict().failures[TEARDOWN])
    return ", ".join(done)


def _awaits_teardown(build: Build) -> bool:
    # A cluster on another host went with that host, or will at its expiry.
    return not (closing.is_torn_down(build) or build.plan.cluster.is_on_another_host)


def _sweep_remote(store: Store, path: str, folder: Path) -> str:
    plan_json = store.read(f"{path}/{mirror.PLAN}")
    if not plan_json:
        return ""  # Some other tool's build.
    plan = Plan.from_bytes(plan_json, f"{store.url}/{path}/{mirror.PLAN}")
    lease_json = store.read(f"{path}/{mirror.LEASE}")
    lease = Lease.from_bytes(lease_json, f"{store.url}/{path}/{mirror.LEASE}") if lease_json else plan.first_lease
    if lease.is_held() or store.read(f"{path}/{prow.FINISHED}"):
        return ""

    # The plan last, as it is what makes the folder a build.
    wanted = [name for name in store.files(path) if _is_needed_to_close(name)]
    for name in sorted(wanted, key=lambda name: name == mirror.PLAN):
        files.replace(folder / name, store.read(f"{path}/{name}") or b"")
    mirror.Mirror(Build.at(folder / prow.ARTIFACTS), _PATIENCE_SECONDS).mark_downloaded()
    return _sweep_local(folder)


def _is_needed_to_close(name: str) -> bool:
    is_state = name.startswith(mirror.PLAN.rpartition("/")[0]) and ".." not in name.split("/")
    return is_state or name in (prow.STARTED, prow.BUILD_LOG)


def _remove_cluster(cluster: registry.Entry) -> str:
    provider_for(cluster.handle).delete(Deadline(60))
    return "expired cluster removed"
