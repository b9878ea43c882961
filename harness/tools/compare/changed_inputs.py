"""Find the specs and images whose content differs between builds."""

from collections.abc import Iterator, Sequence

from harness.history.summaries import BuildSummary, CaseResult
from harness.model.inputs import Inputs, parse_inputs


def has_recorded_inputs(build: BuildSummary) -> bool:
    return any(result.inputs for result in build.tests.values())


def list_changed_inputs(before: CaseResult | None, after: CaseResult | None) -> Iterator[str]:
    """Yield which of a test's inputs are known to differ."""
    if before and after and before.inputs and after.inputs:
        old, new = parse_inputs(before.inputs), parse_inputs(after.inputs)
        if old.spec != new.spec:
            yield "spec"
        if not old.has_same_images(new):
            yield "image"


def compare_inputs(builds: Sequence[BuildSummary]) -> dict[str, tuple[str, ...]]:
    """Return rows for the set-up: in each build, the specs and the images that are not the baseline's in all."""
    changed = {
        name: {each for other in builds[1:] for each in list_changed_inputs(result, other.tests.get(name))}
        for name, result in builds[0].tests.items()
    }
    rows = {}
    if tests := [name for name in changed if "spec" in changed[name]]:
        known = [_get_inputs(build, tests) for build in builds]
        rows["spec-content"] = tuple(", ".join(f"{name} {one.spec}" for name, one in each.items()) for each in known)
    if tests := [name for name in changed if "image" in changed[name]]:
        known = [_get_inputs(build, tests) for build in builds]
        images = [
            {f"{name} {digest}".strip() for one in each.values() for name, digest in one.images.items()}
            for each in known
        ]
        # Tests may only have swapped their images.
        shared = set.intersection(*images) if any(each != images[0] for each in images) else set()
        rows["test-images"] = tuple(", ".join(sorted(each - shared)) for each in images)
    return rows


def _get_inputs(build: BuildSummary, tests: list[str]) -> dict[str, Inputs]:
    return {name: parse_inputs(found.inputs) for name in tests if (found := build.tests.get(name)) and found.inputs}
