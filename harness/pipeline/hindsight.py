"""Diagnosing what a build saved."""

from pathlib import Path

from harness.diagnosis import replicas
from harness.model.failures import Failure, error
from harness.model.outcomes import Case, Kind
from harness.pipeline import folder
from harness.pipeline.build import Build
from harness.runner import evidence

# From a build's artifacts, its own folder, its job's, and so on up to the results.
_DEPTHS = ("", "artifacts/", "*/artifacts/", "*/*/artifacts/", "logs/*/*/artifacts/", "pr-logs/pull/*/*/*/*/artifacts/")


def latest_build_in(place: Path) -> Build | None:
    found = [plan.parent.parent for depth in _DEPTHS for plan in place.glob(depth + folder.PLAN)]
    return Build.at(max(found, key=lambda artifacts: artifacts.parent.name)) if found else None


def failures_of(build: Build) -> dict[str, Failure]:
    """In the order of the plan, less the cases that an earlier failure kept from running."""
    failures = build.verdict().failures
    ran = {case: failure for case, failure in failures.items() if not failure.summary.startswith("not run,")}
    return {case.name: _reconsidered(build, case, failure) for case, failure in (ran or failures).items()}


def diagnose_test(place: Path) -> Failure | None:
    """From its record alone, without the spec that said what to expect."""
    try:
        return replicas.diagnose_record(evidence.read(place))
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as problem:
        raise error("unreadable-record", f"the record in {place} is damaged: {problem!r}") from problem


def _reconsidered(build: Build, case: Case, failure: Failure) -> Failure:
    """Rules that are newer than the build may know what it did not."""
    place = build.folder.artifacts / "tests" / case.name
    if case.kind is Kind.TEST and failure.cause in ("undetermined", "timed-out") and (place / evidence.RECORD).exists():
        found = diagnose_test(place)
        return found if found and found.cause != "undetermined" else failure
    return failure
