"""Render the history as a static site, with an index and a page for each job."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from harness.formats import prow
from harness.history import origins, side_runs
from harness.history.stats import History, JobStats
from harness.history.summaries import BuildSummary
from harness.host import files
from harness.model.failures import Failure, bad_input
from harness.model.outcomes import Mark
from harness.reports.html import charts, markup
from harness.stores.store import get_web_address, is_bucket

_GRID_BUILDS = 100
# This is about as many as fit on a screen.
_FEW_BUILDS = 30
_GENERATOR_TAG = b'<meta name="generator" content="tfjob-harness">'
_REMEDY = "Give --out a folder of its own that you can write."


class Entry(NamedTuple):
    job: JobStats
    # This is the address of the job's page, and `links` has that of each of its builds, by path.
    page: str
    links: Mapping[str, str]


def render_index(entries: Sequence[Entry], now: float, unreadable: Mapping[str, Failure], idle: Sequence[str]) -> bytes:
    """Render the list of jobs. `unreadable` and `idle` name those that have no history to show."""
    return _render("index.html", entries=entries, now=now, unreadable=unreadable, idle=idle)


def render_job(
    entry: Entry,
    now: float,
    index: str,
    wider: str | None = None,
    *,
    compare: str | None = None,
    related: Mapping[str, str] | None = None,
) -> bytes:
    """Render a job's page. Given the address of a `wider` one, it shows few builds, and so opens sooner.

    `related` has, by name, the address of the history of its pull requests, or from there of the job's own.
    """
    grid = _make_grid(entry.job, _FEW_BUILDS if wider else _GRID_BUILDS)
    addresses = {"index": index, "wider": wider, "compare": compare, "related": related or {}}
    return _render("job.html", **grid, **addresses, links=entry.links, now=now)


def _render(template: str, **values: object) -> bytes:
    return markup.render(template, origins=origins, side_runs=side_runs, **values)


def write(history: History, out: Path) -> Path:
    """Write the site, and return the path of its index."""
    results = history.results
    root = get_web_address(results) if is_bucket(results) else make_relative_url(results, out)
    entries = [
        Entry(job, _make_page_name(job.name), {build.path: _make_link(root, build) for build in job.builds})
        for job in history.jobs
    ]
    pages = {
        entry.page: render_job(entry, history.generated_at, "index.html", related=_find_related(entry, entries))
        for entry in entries
    }
    pages["index.html"] = render_index(entries, history.generated_at, {}, [])
    write_pages({out / name: page for name, page in pages.items()}, out, _REMEDY)
    return out / "index.html"


def _find_related(entry: Entry, entries: Sequence[Entry]) -> dict[str, str]:
    def get_folder_name(each: Entry) -> str:
        return prow.get_usual_job(PurePosixPath(each.job.latest.path).parent.name)

    name = get_folder_name(entry)
    return {each.job.name: each.page for each in entries if each is not entry and get_folder_name(each) == name}


def write_pages(pages: Mapping[Path, bytes], out: Path, remedy: str) -> None:
    """Write the pages, unless one would replace a file that is not an earlier page."""
    try:
        for path in pages:
            if _GENERATOR_TAG not in (files.read(path) or _GENERATOR_TAG):
                raise bad_input(f"{path} is not a page of an earlier report", remedy=remedy)
        for path, content in pages.items():
            files.replace(path, content)
    except OSError as problem:
        raise bad_input(f"the site cannot be written to {out}: {problem.strerror}", remedy=remedy) from problem


def _make_link(root: str, build: BuildSummary) -> str:
    name = prow.get_entry_file(has_page=build.has_page, has_log=build.has_log)
    return f"{root}/{_quote_path(build.path)}/{name}"


def _make_page_name(job: str) -> str:
    # A job's name is that of a folder, and so may hold any character.
    is_safe = re.fullmatch(r"[A-Za-z0-9._-]{1,100}", job)
    return f"job-{job if is_safe else hashlib.sha256(job.encode()).hexdigest()}.html"


def _make_grid(job: JobStats, most: int) -> dict[str, object]:
    shown = job.builds[:most]
    # A backfill that has just run may be for a day that is beyond the grid.
    latest = {build.path for build in sorted(job.builds, key=lambda build: -int(build.id))[:most]}
    listed = [build for index, build in enumerate(job.builds) if index < most or build.path in latest]
    charted = [build for build in job.builds if origins.stands_for_its_day(build)] or job.builds
    timed = [build for build in charted[:most] if build.has_verdict]
    results = {test.name: [b.tests[test.name] for b in timed if test.name in b.tests] for test in job.tests}
    times = {name: [each.seconds for each in found if each.mark is Mark.PASSED] for name, found in results.items()}
    return {
        "job": job,
        "shown": shown,
        "listed": listed,
        "side_tests": sorted({name for build in shown for name in build.tests} - results.keys()),
        "times": times,
        "charts": charts.chart_history(list(results), charted),
    }


def make_relative_url(target: str, out: Path) -> str:
    return _quote_path(os.path.relpath(Path(target).resolve(), out.resolve()))


def _quote_path(path: str) -> str:
    return quote(os.fsencode(path))
