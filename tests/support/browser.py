"""Chromium, with a note of everything that a page does besides showing itself."""

import contextlib
import shutil
from pathlib import Path

import pytest

# Each line tries another way out of its place in a page.
HOSTILE = (
    "</pre></title></style><script>alert(1)</script><img class=planted src=x onerror=alert(2)>\n"
    '"><b class="planted">bold</b> &lt;i class=planted&gt; &amp; {{ 7 * 7 }} <!--'
)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("it needs chromium")
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=program)) as browser,
    ):
        yield browser


@contextlib.contextmanager
def visit(browser, path, **options):
    """Fails if the page, with all of it unfolded, ran a script, fetched anything or took planted markup for real."""
    deeds = []
    with browser.new_context(offline=True, **options) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("dialog", lambda dialog: (deeds.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.is_navigation_request() or deeds.append(request.url))
        page.goto(Path(path).absolute().as_uri())
        yield page
        assert [frame.locator(".planted, script, img").count() for frame in page.frames] == [0] * len(page.frames)
    assert deeds == []


def unfolded_text(frame):
    frame.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    return frame.locator("main").inner_text()


def as_in_spyglass(path):
    """Its html lens puts a file into an iframe's srcdoc, and escapes only the double quotes."""
    content = f'<div id="wrapper">{Path(path).read_text()}</div>'.replace('"', "&quot;")
    sandbox = "allow-scripts allow-same-origin allow-modals"
    Path("lens.html").write_text(f'<meta charset="utf-8"><iframe srcdoc="{content}" sandbox="{sandbox}"></iframe>')
    return "lens.html"
