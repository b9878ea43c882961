"""Read every build in a folder or a bucket. A bucket's builds are fetched once, and again only if they change."""

import contextlib
import errno
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, cast

from harness.formats import junit, prow
from harness.history import summaries
from harness.history.summaries import BuildSummary
from harness.host import cache, dirs, files
from harness.host.terminal import log, log_and_ignore
from harness.host.threads import map_in_parallel
from harness.model.failures import HarnessError
from harness.model.stored import Stored
from harness.stores.store import Store, is_bucket, open_store

if TYPE_CHECKING:
    from harness.stores.gcs import GcsStore


_SUMMARY_FILES = (prow.STARTED, prow.FINISHED, prow.PAGE, prow.BUILD_LOG, *junit.FILES.values())
_JUNIT_PATHS = [f"{prow.ARTIFACTS}/{name}" for name in junit.FILES.values()]
_STAMPED = (prow.STARTED, prow.FINISHED, prow.PAGE_IN_BUILD, prow.ARTIFACTS, *_JUNIT_PATHS)
_PARALLEL_FETCHES = 8
# This holds, by a build's path, the versions of its files and the summary that was read from them.
Memory = dict[str, tuple[object, BuildSummary]]


class _Cached(Stored, frozen=True):
    version: int = 1
    # This is a digest of the versions of the files that the summary was read from.
    stamp: str
    summary: BuildSummary


def read(results: str, patterns: Sequence[str], most: int) -> list[BuildSummary]:
    """Return summaries of the latest builds of each job that matches a pattern."""
    return read_from(open_store(results), patterns, most, {})


def read_from(store: Store, patterns: Sequence[str], most: int, memory: Memory) -> list[BuildSummary]:
    """Return the same as `read`, but take from `memory` the builds that have not changed since an earlier call."""
    folders = [folder for folder in prow.list_job_folders(store) if _is_wanted(PurePosixPath(folder).name, patterns)]
    stamps: dict[str, Any]
    if is_bucket(store.url):
        listed = map_in_parallel(partial(_list_versions, cast("GcsStore", store)), folders, _PARALLEL_FETCHES)
        listings = dict(zip(folders, listed, strict=True))
        versions = {f"{folder}/{name}": found for folder in folders for name, found in listings[folder].items()}
        paths = _select_latest({folder: list(listing) for folder, listing in listings.items()}, most)
        stamps = {path: versions[path] for path in paths}
    else:
        paths = _select_latest({folder: store.folders(folder) for folder in folders}, most)
        stamps = {path: _make_stamp(f"{store.url}/{path}") for path in paths}

    def load(path: str) -> BuildSummary:
        if is_bucket(store.url):
            return _fetch(store, path, stamps[path])
        return summaries.read(path, store.read, has_page=_has_page(Path(store.url, path)))

    found = {path: known[1] for path in paths if (known := memory.get(path)) and known[0] == stamps[path]}
    missing = [path for path in paths if path not in found]
    loaded = map_in_parallel(load, missing, _PARALLEL_FETCHES) if is_bucket(store.url) else map(load, missing)
    found.update(zip(missing, loaded, strict=True))
    # A damaged build may become readable with no change to its files.
    memory.update({path: (stamps[path], found[path]) for path in missing if not found[path].problem})
    for path in [path for path in list(memory) if path not in stamps and path.rpartition("/")[0] in folders]:
        memory.pop(path, None)
    return [found[path] for path in paths]


def _make_stamp(build: str) -> int:
    """Return a number that changes whenever the summary of a build in a folder may."""
    states = []
    for name in _STAMPED:
        with contextlib.suppress(OSError):
            status = os.stat(f"{build}/{name}")  # noqa: PTH116 (making a Path would take most of the time)
            states.append((name, status.st_ino, status.st_ctime_ns, status.st_size))
    return hash(tuple(states))


def _is_wanted(job: str, patterns: Sequence[str]) -> bool:
    names = job, prow.get_usual_job(job)
    return any(fnmatch(name, pattern) for name in names for pattern in patterns or "*")


def _has_page(build: Path) -> bool:
    with log_and_ignore(OSError, f"look for the page of {build}"):
        return (build / prow.PAGE_IN_BUILD).is_file()
    return False


def _select_latest(ids_by_folder: dict[str, list[str]], most: int) -> list[str]:
    # A presubmit job has a folder for each pull request.
    by_job: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for folder, ids in ids_by_folder.items():
        for build_id in summaries.sort_newest_first(ids):
            by_job[summaries.get_job_name(folder)].append((int(build_id), f"{folder}/{build_id}"))
    return [path for builds in by_job.values() for _, path in sorted(builds, reverse=True)[:most]]


def _list_versions(bucket: "GcsStore", folder: str) -> dict[str, dict[str, str]]:
    """Return, by build, the version of each file that its summary reads. A verdict can change once published."""
    builds: dict[str, dict[str, str]] = defaultdict(dict)
    for name, version in bucket.versions(folder, _SUMMARY_FILES).items():
        build_id, _, inside = name.partition("/")
        builds[build_id][inside] = version
    return builds


def _fetch(store: Store, path: str, versions: dict[str, str]) -> BuildSummary:
    cached = dirs.get_cache_dir() / "reports" / f"{_make_digest(f'{store.url}/{path}')}.json"
    # A summary from an earlier release may lack fields.
    stamp = _make_digest([versions, summaries.CaseResult.__match_args__])
    with log_and_ignore((HarnessError, OSError), f"read the cached summary of {path}"):
        if (data := files.read(cached)) and (known := _Cached.from_bytes(data, cached)).stamp == stamp:
            log.debug("cache hit: the summary of %s", path)
            return known.summary
    log.debug("cache miss: the summary of %s", path)

    refused = []

    def read_if_listed(name: str) -> bytes | None:
        try:
            return store.read(name) if name.removeprefix(f"{path}/") in versions else None
        except HarnessError as problem:
            refused.append(name)
            raise OSError(errno.EIO, problem.failure.summary) from problem

    summary = summaries.read(path, read_if_listed, has_page=prow.PAGE_IN_BUILD in versions)
    if not summary.has_verdict:
        summary = summary.model_copy(update={"has_log": prow.BUILD_LOG in versions})
    if refused:
        # The summary is not cached, since the build may become readable with no change to its files.
        return summary
    # Without a cache the next report is only slower.
    with log_and_ignore((HarnessError, OSError), f"cache the summary of {path}"):
        cache.make_folder("reports")
        files.replace(cached, _Cached(stamp=stamp, summary=summary).to_bytes())
    return summary


def _make_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
