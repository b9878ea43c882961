"""Lay out a section's loss curves over each other. templates/curves.html draws them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from harness.model.metrics import format_number
from harness.model.sections import Chart, Curve

_MOST_COLUMNS = 300
_MOST_DOTS = 60
_MOST_MARKS = 40
_COLOURS = 4

# A position is in percent of the chart, from its top left corner.
_Position = tuple[float, float]
_Item = TypeVar("_Item")


class PlacedCurve(NamedTuple):
    name: str
    style: str
    # The line breaks where the loss is not finite, and where the steps go back.
    strokes: list[list[_Position]]
    dots: list[tuple[_Position, int, float]]
    not_finite: list[float]


class PlacedMark(NamedTuple):
    x: float
    step: int
    text: str
    is_fault: bool


class Plot(NamedTuple):
    curves: list[PlacedCurve]
    marks: list[PlacedMark]
    # These are a position and a label for each axis.
    steps: list[tuple[float, int]]
    losses: list[str]


def lay_out(chart: Chart) -> Plot | None:
    points = [point for curve in chart.curves for point in curve.points]
    if not points:
        return None
    steps = [step for step, _ in points] + [mark.step for mark in chart.marks]
    losses = [loss for _, loss in points if math.isfinite(loss)] or [0]
    first, last, bottom, top = min(steps), max(steps), min(losses), max(losses)

    def locate(step: int, loss: float = 0) -> _Position:
        x = (step - first) / (last - first) if last > first else 0.5
        # Halving keeps the difference of two huge losses finite.
        y = (top / 2 - loss / 2) / (top / 2 - bottom / 2) if top / 2 > bottom / 2 else 0.5
        return round(100 * x, 2), round(100 * y, 2)

    colours = itertools.cycle(range(_COLOURS))
    curves = [
        _place(curve, "baseline" if curve.is_baseline else f"colour-{next(colours)}", locate)
        for curve in sorted(chart.curves, key=lambda curve: not curve.is_baseline)
    ]
    ordinary = _thin([mark for mark in chart.marks if not mark.is_fault], _MOST_MARKS)
    shown = [*ordinary, *(mark for mark in chart.marks if mark.is_fault)]
    marks = [PlacedMark(locate(mark.step)[0], mark.step, mark.text, mark.is_fault) for mark in shown]
    ticks = [(locate(step)[0], step) for step in _choose_ticks(first, last)]
    return Plot(curves, marks, ticks, [format_number(loss) for loss in (top, top / 2 + bottom / 2, bottom)])


def _thin(items: list[_Item], most: int) -> list[_Item]:
    return items[:: math.ceil(len(items) / most) or 1]


def _choose_ticks(first: int, last: int) -> range:
    sizes = (factor * 10**power for power in itertools.count() for factor in (1, 2, 5))
    size = next(size for size in sizes if last - first <= 6 * size)
    return range(-(-first // size) * size, last + 1, size)


def _place(curve: Curve, style: str, locate: Callable[[int, float], _Position]) -> PlacedCurve:
    strokes: list[list[_Position]] = []
    previous = math.inf
    for step, loss in curve.points:
        if math.isfinite(loss):
            if step <= previous:
                strokes.append([])
            strokes[-1].append(locate(step, loss))
        previous = step if math.isfinite(loss) else math.inf
    finite = [(locate(step, loss), step, loss) for step, loss in curve.points if math.isfinite(loss)]
    not_finite = _thin([locate(step, 0)[0] for step, loss in curve.points if not math.isfinite(loss)], _MOST_DOTS)
    dots = finite if len(finite) <= _MOST_DOTS else []
    return PlacedCurve(curve.name, style, [_simplify(stroke) for stroke in strokes], dots, not_finite)


def _simplify(stroke: Sequence[_Position]) -> list[_Position]:
    """Keep the highest and the lowest point of each narrow column, so that a spike still shows."""
    kept: list[_Position] = []
    for _, column in itertools.groupby(stroke, lambda position: int(position[0] * _MOST_COLUMNS / 100)):
        by_height = sorted(column, key=lambda position: position[1])
        kept += sorted({by_height[0], by_height[-1]})
    return kept
