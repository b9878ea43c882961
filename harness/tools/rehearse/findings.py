"""Say what a rehearsal's runs showed: in a line, as metrics, and in the page."""

from collections.abc import Iterable, Sequence

from harness.model.outcomes import Outcome
from harness.model.sections import Chart, Curve, Section, StepMark
from harness.model.text import pluralise
from harness.runner.checks import resuming
from harness.runner.checks.progress import Point
from harness.runner.checks.resumption import Resumption
from harness.runner.checks.training_logs import get_step_at
from harness.specs.schema.training import Resumes
from harness.tools.rehearse.unbroken import Reference, UnbrokenRun

_MOST_MARKS = 8


def describe_unbroken(outcome: Outcome, runs: Sequence[UnbrokenRun], reference: Reference) -> Outcome:
    first, expected = runs[0], reference.expected
    extent = f"{expected.last_step} steps and {pluralise(len(first.saves), 'checkpoint')}"
    sight = _describe_spread(runs, expected) if expected.tolerance else "a second run gave the same losses"
    saves = [(get_step_at([first.log], save.began_at), save) for save in first.saves[:_MOST_MARKS]]
    curves = [
        Curve(name=f"run {number}", points=tuple(run.losses.items()), is_baseline=number == 1)
        for number, run in enumerate(runs, 1)
    ]
    marks = tuple(StepMark(step=step, text="checkpoint") for step, _ in saves)
    chart = Section(
        title="Losses",
        text=f"They are read from lines of {first.replica} such as `{first.log.progress.points[0].line}`.",
        chart=Chart(curves=tuple(curves), marks=marks),
    )
    rows = tuple(
        (str(step), save.path, str(len(save.files)), f"{save.size:,}", f"{(save.finished_at or 0) - save.began_at:.3f}")
        for step, save in saves
    )
    table = Section(title="First checkpoints", columns=("After step", "Path", "Files", "Bytes", "Seconds"), rows=rows)
    return _add(outcome, [extent, sight], [chart, table], {})


def _describe_spread(runs: Sequence[UnbrokenRun], expected: Resumes) -> str:
    series = [run.losses for run in runs]
    parted = (step for step in expected.losses if len({each[step] for each in series}) > 1)
    since = next((f" from step {step} on" for step in parted), "")
    text = f"it is not deterministic{since}, so a change in the loss of under {expected.tolerance:g} cannot be seen"
    if expected.tolerance > max(expected.losses.values()) - min(expected.losses.values()):
        text += ". That is more than the loss moves, so only its steps are checked: seed its weights and its samplers"
    return text


def describe_fault(outcome: Outcome, run: Resumption) -> Outcome:
    words, metrics = [], {}
    if cost := run.cost:
        seconds = "" if cost.seconds is None else f" and {cost.seconds:.0f} s"
        words.append(f"resumed from step {cost.resumed_from}, which cost {pluralise(cost.steps, 'step')}{seconds}")
        metrics["steps_lost"] = float(cost.steps)
        if cost.seconds is not None:
            metrics["seconds_lost"] = round(cost.seconds, 1)
    actions = [action for action in run.record.actions if action.at >= run.fault.at]
    if run.fault.verb == "node":
        words.append("it was submitted again, without Kubernetes' five minutes of waiting for the node")
    elif any(action.verb == "recover" for action in actions):
        words.append("it did not restart by itself, and was submitted again")
    if run.fault.verb == "evict" and any(action.verb == "delete" for action in actions):
        words.append("it ignores SIGTERM")
    elif run.fault.verb == "evict" and cost and not any(save.began_at > run.fault.at for save in run.whole_saves):
        words.append("it saved nothing on SIGTERM")
    if run.after and not outcome.failure:
        found = resuming.compare(run)
        within = f" to within {found.tolerance:.3g}, and a smaller fault cannot be seen" if found.tolerance else ""
        words.append(f"{len(found.compared)} of its losses were compared, and match{within}")
    told = tuple(f"{each.at - run.fault.at:.1f} s: {each.text}" for each in actions if each.verb != "delete-job")
    text = "; ".join(words)
    story = Section(title="What happened", text=text and f"{text[0].upper()}{text[1:]}.", steps=told)
    return _add(outcome, words, [story, Section(title="Losses", chart=_draw(run))], metrics)


def _draw(run: Resumption) -> Chart:
    def trace(points: Iterable[Point]) -> tuple[tuple[int, float], ...]:
        return tuple((point.step, point.loss) for point in points if point.step <= run.expected.last_step)

    curves = (
        Curve(name="unbroken", points=tuple(run.expected.losses.items()), is_baseline=True),
        Curve(name="before the fault", points=trace(run.before)),
        Curve(name="after it", points=trace(run.after)),
    )
    saves = [StepMark(step=get_step_at(run.logs, save.began_at), text="checkpoint") for save in run.whole_saves[-2:]]
    fault = StepMark(step=run.reached, text="fault", is_fault=True)
    return Chart(curves=tuple(curve for curve in curves if curve.points), marks=(*saves, fault))


def _add(outcome: Outcome, words: list[str], sections: list[Section], metrics: dict[str, float]) -> Outcome:
    note = "; ".join(filter(None, [*words, outcome.note]))
    update = {"note": note, "sections": (*sections, *outcome.sections), "metrics": outcome.metrics | metrics}
    return outcome.model_copy(update=update)
