"""Put a comparison into words, for the terminal and for its page."""

from collections import defaultdict
from collections.abc import Iterator

from harness.model import formatting
from harness.model.formatting import flatten
from harness.model.metrics import describe_change, format_number
from harness.model.outcomes import CaseType
from harness.model.text import make_printable, pluralise
from harness.tools.compare.behaviour_changes import BehaviourChange
from harness.tools.compare.differences import (
    CaseChange,
    ChangedCase,
    ChangeGroup,
    ComparedBuild,
    Comparison,
    MovedMetric,
)

_TITLES = {
    CaseChange.BROKE: "Broke",
    CaseChange.NEW_AND_FAILING: "Failing, and not run in A",
    CaseChange.BLOCKED: "Could not run",
    CaseChange.FAILS_MORE_OFTEN: "Failing more often",
    CaseChange.FAILS_DIFFERENTLY: "Failing in another way",
    CaseChange.BECAME_FLAKY: "Became flaky",
    CaseChange.FIXED: "Fixed",
    CaseChange.LEFT_OUT: "Skipped or left out",
    CaseChange.NEW_AND_PASSING: "Passing, and not run in A",
}
_MAX_NAMES = 8
_MAX_METRICS = 20
_MAX_DIFFERENCES = 30
_MAX_PLACES = 3


def make_headline(comparison: Comparison) -> str:
    if not comparison.has_regression:
        return "No regression against A"
    regressed = [each for each in comparison.builds if each.regressions]
    found = [f"{each.label} has {pluralise(each.regressions, 'regression')}" for each in regressed]
    return f"{', '.join(found)} against A"


def make_title(group: ChangeGroup) -> str:
    noun = "step" if all(case.kind is CaseType.STEP for case in group.cases) else "test"
    return f"{_TITLES[group.change]}: {pluralise(len(group.cases), noun)}"


def describe_set_up(comparison: Comparison) -> str:
    if comparison.set_up:
        return "What differs in the set-up"
    return "The recorded set-up is the same" if describe_unrecorded(comparison) else "The set-up is the same"


def describe_unrecorded(comparison: Comparison) -> str:
    labels = ", ".join(build.label for build in comparison.builds if not build.knows_inputs)
    return labels and f"The content of specs and images was not recorded in {labels}, so it may differ."


def group_by_message(group: ChangeGroup) -> list[list[ChangedCase]]:
    """Return the cases that say exactly the same together, so that no message stands for another."""
    alike = defaultdict(list)
    for case in group.cases:
        alike[case.message, case.other_failures, case.baseline_failure].append(case)
    return list(alike.values())


def describe_inputs(case: ChangedCase) -> str:
    return f" (its {' and '.join(case.changed_inputs)} changed)" if case.changed_inputs else ""


def describe_move(metric: MovedMetric) -> str:
    hardware = "" if metric.is_same_hardware else ", on other hardware or with other settings"
    change = describe_change(metric.value, metric.baseline)
    return f"{format_number(metric.value)}, {change} A's {format_number(metric.baseline)}{hardware}"


def describe_rest(build: ComparedBuild) -> str:
    still = f" Failing in both: {', '.join(build.still_failing)}." if build.still_failing else ""
    return f"{pluralise(build.compared, 'test')} ran in both builds.{still}"


def describe_behaviour(build: ComparedBuild) -> str:
    if not build.compared_records:
        return "Objects and statuses were not compared: no test has a record in both builds."
    found = pluralise(len(build.behaviour), "difference") if build.behaviour else "no difference"
    missing = build.compared - build.compared_records
    rest = f" (not in {missing} more, for lack of a record)" if missing else ""
    return f"The operator's objects and statuses show {found} in {pluralise(build.compared_records, 'test')}{rest}."


def name_places(places: tuple[str, ...]) -> str:
    return f" ({', '.join(formatting.limit_lines(places, _MAX_PLACES))})" if places else ""


def render(comparison: Comparison) -> str:
    verdict = f"{'FAIL' if comparison.has_regression else 'PASS'} {make_headline(comparison)}."
    return f"{render_differences(comparison)}\n\n{verdict}"


def render_differences(comparison: Comparison) -> str:
    builds = comparison.builds
    rows = [(each.label, each.job, each.id, formatting.format_time(each.started_at), each.state) for each in builds]
    lines = [*formatting.format_columns(("", "JOB", "BUILD", "STARTED (UTC)", "STATE"), rows), ""]
    lines.append("The set-up differs in:" if comparison.set_up else f"{describe_set_up(comparison)}.")
    for name, values in comparison.set_up.items():
        lines.append(f"  {flatten(name)}")
        lines += [f"    {each.label}  {flatten(value) or '-'}" for each, value in zip(builds, values, strict=True)]
    if unrecorded := describe_unrecorded(comparison):
        lines.append(unrecorded)
    for build in comparison.builds[1:]:
        lines += ["", f"{build.label} against A", *(f"  {line}" for line in _format_build(build))]
    return "\n".join(lines)


def _format_build(build: ComparedBuild) -> Iterator[str]:
    for group in build.changes:
        had = "which had" if group.change is CaseChange.FIXED else "with"
        yield flatten(f"{make_title(group)}, {had} {group.cause}" if group.cause else make_title(group))
        for cases in group_by_message(group):
            if message := cases[0].message:
                yield f"    {_put_on_one_line(message)}"
            others = [f"Also: {_put_on_one_line(each)}" for each in cases[0].other_failures]
            yield from formatting.limit_lines(others, _MAX_NAMES, "    ")
            if before := cases[0].baseline_failure:
                yield f"    In A: {_put_on_one_line(before)}"
            yield from formatting.limit_lines([f"- {_format_name(case)}" for case in cases], _MAX_NAMES, "    ")
    if build.metrics:
        yield "Metrics that moved"
        moves = [flatten(f"{each.test}: {each.name} is {describe_move(each)}") for each in build.metrics]
        yield from formatting.limit_lines(moves, _MAX_METRICS, "    ")
    yield describe_behaviour(build)
    for change in build.behaviour[:_MAX_DIFFERENCES]:
        yield from _format_behaviour(change, build.label)
    if rest := build.behaviour[_MAX_DIFFERENCES:]:
        yield f"    and {len(rest)} more, which `tfjob-harness compare` has on its page and in --json"
    yield flatten(describe_rest(build))


def _format_behaviour(change: BehaviourChange, label: str) -> Iterator[str]:
    yield f"    {flatten(f'{change.kind} {change.field}')}"
    yield f"      A  {_put_on_one_line(change.baseline or '(absent)')}"
    yield f"      {label}  {_put_on_one_line(change.value or '(absent)')}"
    tests = [flatten(f"- {test}{name_places(places)}") for test, places in change.tests.items()]
    yield from formatting.limit_lines(tests, _MAX_PLACES, "      ")


def _put_on_one_line(message: str) -> str:
    # It is not shortened, since the part left out may be where two messages differ.
    return " ".join(make_printable(message).split())


def _format_name(case: ChangedCase) -> str:
    return flatten(f"step {case.name}" if case.kind is CaseType.STEP else case.name + describe_inputs(case))
