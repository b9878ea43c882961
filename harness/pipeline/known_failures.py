"""A test that is known to fail on this operator is a skip with its reason, and fails if it passes."""

import fnmatch
import re
from collections.abc import Iterator

from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.outcomes import WAIT_READY, Outcome
from harness.pipeline.build import Build
from harness.specs.schema import Spec


def apply(outcome: Outcome, spec: Spec, build: Build) -> Outcome:
    (reason, cause), failure = next(_entries(spec, build), (None, None)), outcome.failure
    if not reason or outcome.skip_reason:
        return outcome
    if not failure:
        remedy = "If the operator has been mended, remove the entry from known_failures."
        passed = Failure.of("expectation-unmet", f"it passed, but is a known failure: {reason}", remedy=remedy)
        return outcome.model_copy(update={"failure": passed.model_copy(update={"blame": Blame.SPEC})})
    # What is known is the operator's bug. A broken cluster is still news.
    if failure.cause != cause if cause else failure.blame in (Blame.INFRASTRUCTURE, Blame.HARNESS):
        return outcome
    changes = {"failure": None, "skip_reason": f"known failure: {reason}", "output": failure.describe()}
    return outcome.model_copy(update=changes)


def _entries(spec: Spec, build: Build) -> Iterator[tuple[str, str | None]]:
    """Reasons, each with the cause that it excuses if it names one."""
    for pattern, reason in build.settings.known_failures.items():
        if fnmatch.fnmatchcase(spec.name, pattern):
            yield reason, None
    ready = build.outcome(WAIT_READY)
    names = build.settings.operator_source, ready.facts.get("operator-image", "") if ready else ""
    for known in spec.declared.known_failures:
        if any(re.search(known.operator, name) for name in names):
            yield known.reason, known.cause
