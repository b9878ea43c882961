import math

from harness.model.sections import Chart, Curve, Section, StepMark
from harness.reports.html.curves import lay_out


def test_curves_share_their_axes_and_break_where_a_loss_is_not_finite_or_the_steps_go_back():
    resumed = Curve(name="resumed", points=[(0, 4), (5, 3), (5, 2), (8, math.nan), (10, 1)])
    unbroken = Curve(name="unbroken", points=[(0, 4), (20, 0)], is_baseline=True)
    plot = lay_out(Chart(curves=[resumed, unbroken], marks=[StepMark(step=5, text="killed", is_fault=True)]))
    assert [curve.strokes for curve in plot.curves] == [
        [[(0, 0), (100, 100)]],
        [[(0, 0), (25, 25)], [(25, 50)], [(50, 75)]],
    ]
    assert (plot.curves[1].not_finite, plot.marks[0].x, plot.losses) == ([40], 25, ["4", "2", "0"])


def test_a_long_curve_is_thinned_and_keeps_its_spike():
    points = [(step, 9 if step == 12_345 else 1) for step in range(50_000)]
    (stroke,) = lay_out(Chart(curves=[Curve(name="long", points=points)])).curves[0].strokes
    assert len(stroke) < 700
    assert min(y for _, y in stroke) == 0


def test_a_chart_with_little_in_it_still_has_a_layout():
    assert lay_out(Chart(curves=[Curve(name="empty", points=[])])) is None
    assert lay_out(Chart(curves=[Curve(name="bad", points=[(3, math.inf)])])).curves[0].not_finite == [50]


def test_a_loss_that_is_not_finite_is_stored():
    section = Section(title="Loss", chart=Chart(curves=[Curve(name="bad", points=[(1, math.inf)])]))
    assert Section.model_validate_json(section.model_dump_json()) == section
