"""JUnit that TestGrid, Spyglass and Gubernator all read the same way. docs/results.md gives the rules."""

from collections.abc import Mapping
from xml.etree import ElementTree

import junit_xml

from harness.model.outcomes import Kind, Outcome
from harness.model.text import printable, shorten
from harness.model.verdict import Verdict

_SUITES = {Kind.STEP: "runner", Kind.TEST: "tests"}
# Spyglass drops a file that is too large, failures and all.
_MESSAGE_LIMIT = 500
_BODY_LIMIT = 8000


def render(verdict: Verdict) -> dict[str, bytes]:
    """File names and contents."""
    return {
        f"junit_{suite}.xml": _document(suite, {c.name: o for c, o in verdict.outcomes.items() if c.kind is kind})
        for kind, suite in _SUITES.items()
    }


def _document(suite: str, outcomes: Mapping[str, Outcome]) -> bytes:
    cases = [_case(suite, name, outcome) for name, outcome in outcomes.items()]
    root = ElementTree.Element("testsuites")
    root.append(junit_xml.TestSuite(suite, cases).build_xml_doc())
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    # Better to fail here than to publish a file that a dashboard would ignore.
    ElementTree.fromstring(document)
    return document


def _case(suite: str, name: str, outcome: Outcome) -> junit_xml.TestCase:
    output = _text(outcome.output or outcome.note, _BODY_LIMIT)
    case = junit_xml.TestCase(printable(name), classname=suite, elapsed_sec=outcome.seconds, stdout=output)
    if failure := outcome.failure:
        case.add_failure_info(
            _text(failure.headline, _MESSAGE_LIMIT), _text(failure.describe(), _BODY_LIMIT), failure.cause
        )
    elif outcome.skip_reason:
        reason = _text(outcome.skip_reason, _MESSAGE_LIMIT)
        case.add_skipped_info(reason, reason)
    return case


def _text(text: str, limit: int) -> str:
    return shorten(printable(text), limit)
