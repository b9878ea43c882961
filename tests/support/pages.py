"""Builds with no cluster behind them, and checks of how their pages look."""

import time

from tests.support import specs
from tests.support.builds import open_build, pass_everything

PHONE = {"viewport": {"width": 375, "height": 700}}
# This script computes the contrast of each piece of text with what is behind it, as WCAG defines it.
WORST_CONTRAST = """() => {
  const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= 0.03928 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0);
  const behind = e => getComputedStyle(e).backgroundColor.endsWith(', 0)') ? behind(e.parentElement)
    : getComputedStyle(e).backgroundColor;
  return Math.min(...[...document.querySelectorAll('main *')]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => [getComputedStyle(e).color, behind(e)].map(c => luminance(c) + 0.05))
    .map(([a, b]) => Math.max(a / b, b / a)));
}"""


def build_of(tests, **settings):
    specs.write("job.yaml", *map(specs.job, tests))
    build = pass_everything(open_build(**settings))
    for name, outcome in tests.items():
        build.save_outcome(build.plan.test(name).case, outcome.model_copy(update={"started_at": time.time()}))
    return build


def page_of(build):
    return build.folder.artifacts / "build.html"
