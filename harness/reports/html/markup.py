"""Render the templates, so that whatever is put into them stays text."""

import functools
import re
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from harness.formats.links import make_anchor
from harness.history import streaks
from harness.model import formatting
from harness.model.text import make_printable, pluralise
from harness.reports.html import charts, curves

if TYPE_CHECKING:
    import jinja2


_OPENERS = re.compile("&(?:lt|amp);")


def _escape_value(value: object) -> object:
    """Escape a value so that it stays text even in Spyglass, whose html lens decodes a page's entities once.

    There, `&lt;b>` would become a tag. With an element after each `<` and `&`, neither can begin anything. Attributes
    have no such remedy, so a build's page puts no foreign text in one.
    """
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return Markup(_OPENERS.sub(r"\g<0><wbr>", str(escape(make_printable(value)))))


@functools.cache
def _get_environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.reports.html"),
        autoescape=True,
        finalize=_escape_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = [formatting.format_time, formatting.format_duration, formatting.format_percent, formatting.format_trend]
    environment.filters.update({function.__name__: function for function in (*filters, pluralise)})
    environment.globals.update(signs=formatting.SIGNS, list_sentences=streaks.list_sentences, make_anchor=make_anchor)
    environment.globals["sparkline"] = charts.make_sparkline
    environment.globals["can_mark_every_point"] = charts.can_mark_every_point
    environment.globals["lay_out_curves"] = curves.lay_out
    return environment


def render(template: str, **values: object) -> bytes:
    return _get_environment().get_template(template).render(values).encode()
