"""Lay out the charts of a test's metrics over builds. templates/charts.html draws them."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.history.baselines import list_passing_values
from harness.history.summaries import BuildSummary
from harness.model.metrics import AUTOMATIC, describe_change, find_failed_values, format_number
from harness.model.outcomes import REPEAT_SIGN, Outcome

_MOST_BUILDS = 100
# Every test has timings, so their charts are kept smaller.
_MOST_BUILDS_OF_TIMINGS = 20
# A page with more dots than this is slow to write and to open.
_MOST_DOTS = 10_000


class _Sample(NamedTuple):
    metrics: Mapping[str, float]
    hardware: str
    # These are the metrics that were out of range, each with its value as it was judged.
    failed: Mapping[str, str]
    tested_at: float | None


class MetricPoint(NamedTuple):
    # These are percentages of the chart, from its top left corner.
    x: float
    y: float
    value: str
    tested_at: float | None
    has_failed: bool


class MetricChart(NamedTuple):
    name: str
    # These are in order of time, and the last is the latest value.
    points: list[MetricPoint]
    top: str
    bottom: str
    # These compare the latest value with the median that it was judged by, if there was one.
    comparison: str
    median_y: float | None

    @property
    def line(self) -> str:
        return "".join(f"{point.x},{point.y} " for point in self.points)

    def list_marked_points(self, every_point: bool) -> list[MetricPoint]:
        return [each for each in self.points if every_point or each.has_failed or each is self.points[-1]]


class Charts(NamedTuple):
    # These are the metrics that the spec takes from logs.
    from_logs: list[MetricChart]
    timings: list[MetricChart]
    hardware: str


def chart_build(test: str, outcome: Outcome, started_at: float, earlier: Sequence[BuildSummary]) -> Charts:
    """Chart a test's metrics up to the build that has this outcome."""
    failed = find_failed_values(outcome.failure.summary if outcome.failure else outcome.output, outcome.metrics)
    latest = _Sample(outcome.metrics, outcome.hardware, failed, started_at)
    return _make_charts([latest, *_list_samples(test.partition(REPEAT_SIGN)[0], earlier)], outcome.medians)


def chart_history(tests: Sequence[str], builds: Sequence[BuildSummary]) -> dict[str, Charts]:
    """Chart each test that has metrics. The builds are ordered newest first."""
    charted = [build for build in builds if build.has_verdict][:_MOST_BUILDS]
    samples = {test: list(_list_samples(test, charted)) for test in tests}
    return {test: _make_charts(found, _find_medians(test, charted)) for test, found in samples.items() if found}


def can_mark_every_point(charts_by_test: Mapping[str, Charts]) -> bool:
    return sum(len(chart.points) for each in charts_by_test.values() for chart in each.from_logs) <= _MOST_DOTS


def _find_medians(test: str, builds: Sequence[BuildSummary]) -> dict[str, float]:
    """Return the medians of the passes before the test's latest values, as a run works them out."""
    index = next(index for index, build in enumerate(builds) if test in build.tests and build.tests[test].metrics)
    latest, earlier = builds[index].tests[test], builds[index + 1 :]
    values = {name: list_passing_values(earlier, test, name, latest.hardware) for name in latest.metrics}
    return {name: statistics.median(found) for name, found in values.items() if found}


def _list_samples(test: str, builds: Sequence[BuildSummary]) -> Iterator[_Sample]:
    for build in builds:
        if build.has_verdict and (result := build.tests.get(test)) and result.metrics:
            failed = find_failed_values(result.message, result.metrics) if result.message else {}
            yield _Sample(result.metrics, result.hardware, failed, build.tested_at)


def _make_charts(newest_first: Sequence[_Sample], medians: Mapping[str, float]) -> Charts:
    latest = newest_first[0]
    alike = [sample for sample in newest_first if sample.hardware == latest.hardware]
    # A test that has just crashed has no value, and its earlier ones are still worth seeing.
    names = next((found for sample in alike if (found := [n for n in sample.metrics if n not in AUTOMATIC])), [])
    from_logs = [_make_chart(name, alike, medians.get(name)) for name in names]
    recent = alike[:_MOST_BUILDS_OF_TIMINGS]
    timings = [_make_chart(name, recent, medians.get(name)) for name in AUTOMATIC if name in latest.metrics]
    return Charts(from_logs, timings, latest.hardware)


def _make_chart(name: str, newest_first: Sequence[_Sample], median: float | None) -> MetricChart:
    samples = [sample for sample in reversed(newest_first) if name in sample.metrics]
    values = [sample.metrics[name] for sample in samples]
    # The axis includes zero, so that a fall looks as large as it is.
    bottom, top = min(0, *values, median or 0), max(0, *values, median or 0)

    def locate(value: float) -> float:
        return round(100 * ((top - value) / (top - bottom)), 1) if top > bottom else 100

    points = [
        MetricPoint(
            x=round(100 * index / (len(values) - 1), 1) if values[1:] else 100,
            y=locate(value),
            value=sample.failed.get(name) or format_number(value),
            tested_at=sample.tested_at,
            has_failed=name in sample.failed,
        )
        for index, (sample, value) in enumerate(zip(samples, values, strict=True))
    ]
    comparison = ""
    if name not in newest_first[0].metrics:
        comparison = "in an earlier build"
    elif median is not None:
        comparison = f"{describe_change(values[-1], median)} the median of {format_number(median)}"
    median_y = None if median is None else locate(median)
    return MetricChart(name, points, format_number(top), format_number(bottom), comparison, median_y)


def make_sparkline(newest_first: Sequence[float]) -> str:
    """Return the points of a line in a box of 100 by 20, from zero up, with time running to the right."""
    values = newest_first[::-1]
    top = max(newest_first, default=0) or 1
    step = 100 / max(len(values) - 1, 1)
    return " ".join(f"{index * step:.1f},{18 - 13 * value / top:.1f}" for index, value in enumerate(values))
