"""A known failure excuses one cause in the tests that it names, and fails a test that passes."""

import fnmatch
from collections.abc import Iterator
from typing import NamedTuple

from harness.config.settings import Settings
from harness.host.patterns import is_found
from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.outcomes import DEPLOY_OPERATOR, WAIT_READY, Outcome
from harness.pipeline.builds.build import Build
from harness.specs.schema.spec import Spec

# With --operator-build, this is the image that the manifests name, and that the built one replaces.
PINNED_IMAGE_FACT = "operator-pinned-image"


class _DeclaredFailure(NamedTuple):
    reason: str
    # An entry of harness.toml that is only a reason names no cause, and so excuses none.
    cause: str | None
    # Code that is built beside a release's manifests may be that release, or may have fixed it.
    may_be_fixed: bool = False


def apply(outcome: Outcome, spec: Spec, build: Build) -> Outcome:
    entries = [*_find_in_settings(spec.name, build.settings), *_find_in_spec(spec, build)]
    if not entries or outcome.skip_reason:
        return outcome
    if not (failure := outcome.failure):
        return _judge_pass(outcome, entries[0])
    for entry in entries:
        if failure.cause == entry.cause:
            changes = {"failure": None, "known_failure": True, "skip_reason": f"known failure: {entry.reason}"}
            return outcome.model_copy(update=changes | {"output": failure.describe()})
    if any(entry.cause is None for entry in entries):
        advice = f'If this is the known failure, write it as {{cause = "{failure.cause}", reason = "..."}}.'
        failure = failure.add_evidence(f"Its entry under [known_failures] names no cause. {advice}")
    return outcome.model_copy(update={"failure": failure})


def find_reason(name: str, cause: str, settings: Settings) -> str | None:
    """Return why harness.toml excuses this cause in a test of this name, if it does."""
    return next((entry.reason for entry in _find_in_settings(name, settings) if entry.cause == cause), None)


def find_any_reason(spec: Spec, build: Build) -> str | None:
    """Return why this test is expected to fail on the build's operator, if it is."""
    entries = (*_find_in_settings(spec.name, build.settings), *_find_in_spec(spec, build))
    return next((entry.reason for entry in entries if entry.cause), None)


def list_notices(build: Build) -> Iterator[str]:
    """Yield a notice for each entry of harness.toml that can excuse nothing in this build."""
    settings, names = build.settings, [test.spec for test in build.plan.tests]
    has_all_tests = not (settings.select or settings.tag or settings.exclude_tag or settings.tool)
    for pattern, entry in settings.known_failures.items():
        if isinstance(entry, str):
            yield f'{pattern} under [known_failures] excuses nothing; write it as {{cause = "...", reason = "..."}}'
        if has_all_tests and not any(fnmatch.fnmatchcase(name, pattern) for name in names):
            yield f"{pattern} under [known_failures] matches no test of this run"


def _judge_pass(outcome: Outcome, entry: _DeclaredFailure) -> Outcome:
    if entry.may_be_fixed:
        return outcome.model_copy(update={"note": f"this build has fixed a known failure: {entry.reason}"})
    summary = f"it passed, but is a known failure: {entry.reason}"
    remedy = "If the operator has been fixed, remove the entry from known_failures."
    failure = Failure.of("expectation-unmet", summary, remedy=remedy, blame=Blame.SPEC)
    return outcome.model_copy(update={"failure": failure})


def _find_in_settings(name: str, settings: Settings) -> Iterator[_DeclaredFailure]:
    for pattern, entry in settings.known_failures.items():
        if not fnmatch.fnmatchcase(name, pattern):
            continue
        if isinstance(entry, str):
            yield _DeclaredFailure(entry, None)
        else:
            yield _DeclaredFailure(entry.reason, entry.cause)


def list_operator_names(build: Build) -> list[str]:
    """Return the operator's source, its image, and the image that its manifests name."""
    facts = _read_operator_facts(build)
    return [build.settings.operator_source, facts.get("operator-image", ""), facts.get(PINNED_IMAGE_FACT, "")]


def _read_operator_facts(build: Build) -> dict[str, str]:
    steps = filter(None, map(build.outcome, (DEPLOY_OPERATOR, WAIT_READY)))
    return {name: value for outcome in steps for name, value in outcome.facts.items()}


def _find_in_spec(spec: Spec, build: Build) -> Iterator[_DeclaredFailure]:
    facts = _read_operator_facts(build)
    for known in spec.declared.known_failures:
        if any(
            is_found(known.operator, name) for name in (build.settings.operator_source, facts.get("operator-image", ""))
        ):
            yield _DeclaredFailure(known.reason, known.cause)
        elif PINNED_IMAGE_FACT in facts and is_found(known.operator, facts[PINNED_IMAGE_FACT]):
            yield _DeclaredFailure(known.reason, known.cause, may_be_fixed=True)
