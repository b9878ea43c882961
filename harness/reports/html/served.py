"""Make the pages that a server shows of its jobs' results. Nothing outside the given jobs' builds is ever read."""

import errno
import functools
import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, urlencode

from harness.formats import links, prow
from harness.history import fetch, origins, stats, streaks, summaries
from harness.history.stats import History
from harness.history.summaries import BuildState, BuildSummary
from harness.host.deadline import Deadline
from harness.host.terminal import log_and_ignore
from harness.model.failures import Failure, error, explain
from harness.reports.html import build_page, markup, site
from harness.stores.local import LocalStore
from harness.stores.store import Store, get_web_address, is_bucket, open_store

_BUILD_FILE = re.compile(
    r"(?P<build>(?P<folder>(?:logs|pr-logs/pull/(?:batch|[^/]+/\d+))/(?P<job>[^/]+))/\d+)(?:/(?P<inside>.*))?",
    re.ASCII | re.DOTALL,
)
_RETRY_SECONDS = 10
_HISTORY_SECONDS = 5
_MAX_FILES_LISTED = 5000
_PASSED = (BuildState.PASSED, BuildState.FLAKY)
_BASELINES = {"passed": _PASSED, "previous": (*_PASSED, BuildState.FAILED)}


class ServedJob(NamedTuple):
    """This says where a DAG publishes, unless a run's params say otherwise."""

    dag: str
    results: str
    name: str

    @property
    def store(self) -> Store:
        return _open(self.results)[0]

    def find_build(self, path: str) -> re.Match[str] | None:
        """Return the parts of a path in the results, if it is that of one of this job's builds or of a file in one."""
        found = _BUILD_FILE.fullmatch(path)
        is_plain = not any(part.startswith(".") or "\0" in part for part in path.split("/")) and "//" not in path
        return found if found and is_plain and found["job"] in prow.list_dashboard_jobs(self.name) else None


class Content(NamedTuple):
    data: bytes
    # Only what the harness itself has rendered is a page. Anything else may have come from a pod.
    is_page: bool = True
    # If this is the page of an unfinished build, this is the build's path.
    open_build: str | None = None


class _FolderWithoutLinks(LocalStore):
    """A symbolic link in a job's folder could lead anywhere, so this follows none."""

    def read(self, name: str) -> bytes | None:
        return super().read(name) if self._locate(name).is_file() else None

    def files(self, folder: str) -> list[str]:
        return [name for name in super().files(folder) if not (self._locate(folder) / name).is_symlink()]

    def _locate(self, name: str) -> Path:
        found = _BUILD_FILE.fullmatch(name)
        path = Path(self.url, name)
        top = Path(self.url, found["folder"] if found else "")
        if Path(os.path.realpath(path)) != Path(os.path.realpath(top), path.relative_to(top)):
            raise PermissionError(errno.EACCES, "it is behind a symbolic link", name)
        return path


@functools.cache
def _open(results: str) -> tuple[Store, fetch.Memory]:
    if not is_bucket(results):
        return _FolderWithoutLinks(Path(results)), {}
    try:
        return open_store(results, _RETRY_SECONDS), {}
    except ImportError as problem:
        remedy = "Install google-cloud-storage beside Airflow's API server."
        raise error("airflow-failed", f"{results} cannot be read: {problem}", remedy=remedy) from problem


def _read_builds(results: str, jobs: Sequence[ServedJob]) -> list[BuildSummary]:
    store, memory = _open(results)
    names = [name for job in jobs for name in prow.list_dashboard_jobs(job.name)]
    found = fetch.read_from(store, names, streaks.DEFAULT_BUILDS, memory)
    return [build for build in found if any(job.find_build(build.path) for job in jobs)]


def _read_history(results: str, jobs: Sequence[ServedJob]) -> History:
    return stats.compute_history(results, _read_builds(results, jobs), time.time(), _open(results)[0].read)


def list_builds_of_run(job: ServedJob, run: str) -> list[BuildSummary]:
    """Return the finished builds that an Airflow run made."""
    return [build for build in _read_builds(job.results, [job]) if build.facts.get(prow.RUN_KEY) == run]


def find_baseline(job: ServedJob, path: str, wanted: str) -> str | None:
    """Return the path of the build to compare one with. `wanted` is `previous`, `passed`, or an id."""
    others = [each for each in _read_builds(job.results, [job]) if each.path != path]
    if wanted not in _BASELINES:
        return next((each.path for each in others if each.id == wanted), None)
    build = summaries.read(path, job.store.read)
    earlier = [each for each in others if each.state in _BASELINES[wanted] and _get_order(each) < _get_order(build)]
    # A changed run or a pull request is a baseline only for its like, and only if the job has no build of its own.
    own = [each for each in earlier if each.path.startswith("logs/") and origins.stands_for_its_day(each)]
    found = max(own or [each for each in earlier if each.job == build.job], key=_get_order, default=None)
    return found.path if found else None


def _get_order(build: BuildSummary) -> tuple[float, str]:
    return build.tested_at or 0, build.id


@dataclass(frozen=True)
class Pages:
    # Every address starts with this path.
    root: str

    def link_to_build(self, job: ServedJob, path: str) -> str:
        return self._link_to_folder(job, path) + prow.PAGE_IN_BUILD

    def _link_to_job(self, job: ServedJob) -> str:
        return self.root + links.make_job_path(job.dag)

    def make_trail(self, job: ServedJob, build: str) -> build_page.Trail:
        path = PurePosixPath(build)
        name = prow.get_usual_job(summaries.get_job_name(str(path.parent)))
        history = self._link_to_history(job, name)
        return build_page.Trail(name, path.name, self.root, history, self._link_to_folder(job, build))

    def _link_to_history(self, job: ServedJob, name: str) -> str:
        return self._link_to_job(job) + ("" if name == job.name else f"?{urlencode({'name': name})}")

    def _link_to_folder(self, job: ServedJob, path: str) -> str:
        return f"{self._link_to_job(job)}{quote(os.fsencode(path))}/"

    def render_notice(self, title: str, text: str, failure: Failure | None = None) -> bytes:
        return markup.render("notice.html", title=title, text=text, failure=failure, root=self.root)

    def render_index(self, jobs: Sequence[ServedJob]) -> bytes:
        by_results = defaultdict(list)
        for job in jobs:
            by_results[job.results].append(job)
        shown: list[site.Entry] = []
        unreadable: dict[str, Failure] = {}
        idle = {job.dag for job in jobs}
        for results, group in by_results.items():
            try:
                histories = _read_history(results, group).jobs
            except Exception as exception:
                # One bucket that is down must not hide the other jobs.
                unreadable[", ".join(job.dag for job in group)] = explain(exception)
                idle -= {job.dag for job in group}
                continue
            for history in histories:
                owner = next(job for job in group if job.find_build(history.latest.path))
                page = self._link_to_history(owner, history.name)
                shown.append(site.Entry(history, page, self._link_all(owner, history.builds)))
                idle.discard(owner.dag)
        shown.sort(key=lambda entry: stats.rank_job(entry.job))
        return site.render_index(shown, time.time(), unreadable, sorted(idle))

    def render_job(self, job: ServedJob, name: str | None, *, is_wide: bool = False) -> bytes | None:
        """Render the history of the job, or that of its pull requests, which has another name."""
        found = {each.name: each for each in _read_history(job.results, [job]).jobs}
        default = job.name if job.name in found else min(found, default="")
        if not (history := found.get(prow.get_usual_job(name or default))):
            return None
        entry = site.Entry(history, self._link_to_job(job), self._link_all(job, history.builds))
        wider = f"{entry.page}?{urlencode({'name': history.name, 'wide': 'true'})}"
        related = {other: self._link_to_history(job, other) for other in found if other != history.name}
        ended = {build.path for build in history.builds if build.has_verdict}
        latest = history.latest.path
        compare = f"{self._link_to_folder(job, latest)}?compare=previous" if latest in ended else None
        index = f"{self.root}/"
        return site.render_job(entry, time.time(), index, None if is_wide else wider, compare=compare, related=related)

    def _link_all(self, job: ServedJob, builds: Sequence[BuildSummary]) -> dict[str, str]:
        return {build.path: self.link_to_build(job, build.path) for build in builds}

    def read(self, job: ServedJob, path: str, remarks: tuple[str, ...] = ()) -> Content | None:
        """Return a build's page, the list of its files, or one of them. Return None for any other path."""
        if not (found := job.find_build(path)):
            return None
        store, build = job.store, found["build"]
        trail = self.make_trail(job, build)._replace(remarks=remarks)
        if not found["inside"]:
            names = [name for name in store.files(build) if job.find_build(f"{build}/{name}")]
            listed = {name: quote(os.fsencode(name)) for name in names[:_MAX_FILES_LISTED]}
            return Content(markup.render("files.html", files=listed, total=len(names), trail=trail)) if names else None
        data = store.read(path)
        if found["inside"] != prow.PAGE_IN_BUILD:
            return None if data is None else Content(data, is_page=False)
        if data is not None:
            # Earlier releases stored only HTML, whose links open new windows, and Airflow's frame forbids those.
            page = self._render_again(job, build, trail) or data.replace(b'" target="_blank">', b'">')
            # Cloud Storage does not open in that frame either, and whoever may read this page may have no Google login.
            in_bucket = f'<a href="{get_web_address(job.results)}/{build}/'
            return Content(page.replace(in_bucket.encode(), f'<a href="{trail.folder}'.encode()))
        if store.read(f"{build}/{prow.STARTED}") is None:
            return None
        summary = summaries.read(build, store.read)
        page = markup.render("pageless.html", build=summary, cases=streaks.list_results(summary), trail=trail)
        return Content(page, open_build=build if summary.state is BuildState.UNFINISHED else None)

    def _render_again(self, job: ServedJob, build: str, trail: build_page.Trail) -> bytes | None:
        """Render a build's page with today's dates, which a later backfill may have narrowed down."""
        store = job.store
        name = f"{build}/{prow.ARTIFACTS}/{prow.PAGE_CONTENT}"
        with log_and_ignore(Exception, "render a build's page again"):
            if data := store.read(name):
                content = build_page.PageContent.from_bytes(data, name)
                dated = {}
                if content.state != "passed":
                    dated = streaks.read_streaks(store, summaries.read(build, store.read), Deadline(_HISTORY_SECONDS))
                named = [ref for each in dated.values() for ref in (each.first_red, each.previous, each.last_green)]
                addresses = {ref.path: self.link_to_build(job, ref.path) for ref in named if ref}
                return build_page.render(content, dated, trail, addresses)
        return None
