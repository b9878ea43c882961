"""Render a comparison as one HTML file, with a column for each build."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from harness.formats import prow
from harness.reports.html import markup, site
from harness.stores.store import Store, get_web_address, is_bucket
from harness.tools.compare import text
from harness.tools.compare.compare import compare_stored
from harness.tools.compare.differences import ComparedBuild, Comparison


def write(comparison: Comparison, path: Path) -> Path:
    page = _render(comparison, [_link_to(build, path.parent) for build in comparison.builds], None)
    site.write_pages({path: page}, path, "Give --out a file of its own that you can write.")
    return path


def render_stored(store: Store, paths: Sequence[str], link: Callable[[str], str], history: str) -> bytes:
    """Render, for a server, how builds differ from the first. `link` gives the address of a build by its path."""
    return _render(compare_stored(store, paths), list(map(link, paths)), history)


def _render(comparison: Comparison, pages: Sequence[str], history: str | None) -> bytes:
    builds = comparison.builds
    names = dict.fromkeys(name for build in builds for name in build.tests)
    return markup.render(
        "comparison.html",
        comparison=comparison,
        builds=builds,
        differing=[name for name in names if len({build.tests.get(name) for build in builds}) > 1],
        pages={build.label: page for build, page in zip(builds, pages, strict=True)},
        history=history,
        text=text,
    )


def _link_to(build: ComparedBuild, start: Path) -> str:
    name = prow.get_entry_file(has_page=build.has_page)
    if is_bucket(build.address):
        return f"{get_web_address(quote(build.address, safe=':/'))}/{name}"
    return f"{site.make_relative_url(build.address, start)}/{name}"
