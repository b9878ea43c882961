"""Write JUnit that TestGrid, Spyglass and Gubernator all read the same way. docs/results.md gives the rules."""

import functools
from collections.abc import Mapping
from xml.etree import ElementTree

from harness.model.failures import Failure
from harness.model.outcomes import CaseType, Mark, Outcome, Status
from harness.model.text import make_printable, shorten
from harness.model.verdict import Verdict

_SUITES = {CaseType.STEP: "runner", CaseType.TEST: "tests"}
FILES = {case_type: f"junit_{suite}.xml" for case_type, suite in _SUITES.items()}
# These properties of a flaky test say how many attempts failed, and how the last of those did.
FLAKY_PROPERTY, FLAKE_PROPERTY = "flaky", "flaky-failure"
BLAME_PROPERTY, WARNING_PROPERTY = "blame", "warning"
# This tells a case that was not run from one that failed, and a known failure from another skip.
MARK_PROPERTY = "mark"
# A property whose value is a number is a metric, which TestGrid can graph. This says what they were measured on.
HARDWARE_PROPERTY = "hardware"
# This has digests of what a test ran. The dot keeps it apart from the names of metrics.
INPUTS_PROPERTY = "test.inputs"
# The job was fitted to the cluster. This says what was therefore not tested.
FITTED_PROPERTY = "test.fitted"
SHARED_GPUS_PROPERTY = "test.shared-gpus"
# Spyglass drops a file that is too large, failures and all.
MESSAGE_LIMIT = 500
_BODY_LIMIT = 8000


def render(verdict: Verdict) -> dict[str, bytes]:
    """Return the content of each JUnit file, by its name."""
    cases = group_cases(verdict)
    return {FILES[case_type]: _render_suite(suite, cases[case_type]) for case_type, suite in _SUITES.items()}


def group_cases(verdict: Verdict) -> dict[CaseType, dict[str, Outcome]]:
    """Return the steps and the tests that dashboards show, by name."""
    steps = {case.name: outcome for case, outcome in verdict.outcomes.items() if case.kind is CaseType.STEP}
    return {CaseType.STEP: steps, CaseType.TEST: verdict.tests | verdict.skipped_comparisons}


def find_reported_failure(outcome: Outcome) -> Failure | None:
    """Return the failure to report. For a flaky test, it is that of the last attempt that failed."""
    return outcome.earlier[-1].failure if outcome.mark is Mark.FLAKY else outcome.failure


def _render_suite(suite: str, outcomes: Mapping[str, Outcome]) -> bytes:
    statuses = [outcome.status for outcome in outcomes.values()]
    seconds = sum(outcome.seconds for outcome in outcomes.values())
    head = (
        f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n  <testsuite name="{suite}" tests="{len(statuses)}" '
        f'failures="{statuses.count(Status.FAILED)}" errors="0" skipped="{statuses.count(Status.SKIPPED)}" '
        f'time="{seconds:.3f}">\n'
    )
    cases = [_render_outcome(suite, name, outcome) for name, outcome in outcomes.items()]
    return b"".join([head.encode(), *cases, b"  </testsuite>\n</testsuites>\n"])


def _render_outcome(suite: str, name: str, outcome: Outcome) -> bytes:
    properties = [(WARNING_PROPERTY, warning) for warning in outcome.warnings]
    properties += [(metric, repr(value)) for metric, value in outcome.metrics.items()]
    if outcome.hardware:
        properties.append((HARDWARE_PROPERTY, outcome.hardware))
    if outcome.fitted:
        properties.append((FITTED_PROPERTY, outcome.fit_label))
    if outcome.shared_gpus:
        properties.append((SHARED_GPUS_PROPERTY, "true"))
    if outcome.inputs:
        properties.append((INPUTS_PROPERTY, outcome.inputs))
    if failure := find_reported_failure(outcome):
        if outcome.mark is Mark.FLAKY:
            properties += [(FLAKY_PROPERTY, str(len(outcome.earlier))), (FLAKE_PROPERTY, failure.headline)]
        properties.append((BLAME_PROPERTY, failure.blame))
    if outcome.failure or outcome.skip_reason:
        properties.append((MARK_PROPERTY, outcome.mark))
    output = outcome.output or outcome.note
    earlier = tuple(attempt.failure for attempt in outcome.earlier)
    return _render_case(
        suite, name, outcome.seconds, outcome.failure, outcome.skip_reason, output, earlier, tuple(properties)
    )


# The files are written again whenever one case changes, which must not cost the rendering of all the others.
@functools.lru_cache(maxsize=4096)
def _render_case(
    suite: str,
    name: str,
    seconds: float,
    failure: Failure | None,
    skip_reason: str | None,
    output: str,
    earlier: tuple[Failure, ...],
    properties: tuple[tuple[str, str], ...],
) -> bytes:
    # Airflow's API server reads builds through this module, and need not have the library.
    import junit_xml

    past = [f"Attempt {number} failed: {each.headline}" for number, each in enumerate(earlier, 1)]
    stdout = _clean_text("\n".join([*(_clean_text(line, MESSAGE_LIMIT) for line in past), output]), _BODY_LIMIT)
    case = junit_xml.TestCase(make_printable(name), classname=suite, elapsed_sec=seconds, stdout=stdout)
    if failure:
        case.add_failure_info(
            _clean_text(failure.headline, MESSAGE_LIMIT), _clean_text(failure.describe(), _BODY_LIMIT), failure.cause
        )
    elif skip_reason:
        reason = _clean_text(skip_reason, MESSAGE_LIMIT)
        case.add_skipped_info(reason, reason)
    element = junit_xml.TestSuite(suite, [case]).build_xml_doc().find("testcase")
    if properties:
        # junit-xml has properties for suites only.
        element.insert(0, container := ElementTree.Element("properties"))
        for key, value in properties:
            ElementTree.SubElement(container, "property", name=key, value=_clean_text(value, MESSAGE_LIMIT))
    ElementTree.indent(element, level=2)
    fragment = ElementTree.tostring(element, encoding="unicode").encode()
    # Parsing the fragment fails here, rather than publishing a file that a dashboard would ignore.
    ElementTree.fromstring(fragment)
    return b"    %s\n" % fragment


def _clean_text(text: str, limit: int) -> str:
    return shorten(make_printable(text), limit)
