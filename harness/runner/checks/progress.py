"""Read how far a training job has got, and its losses, from the log of one run of a container."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.host import patterns
from harness.model.logs import GAP_MARK
from harness.model.text import strip_colours
from harness.runner.checks.log_numbers import find_rank
from harness.runner.checks.progress_lines import (
    Loss,
    ProgressLine,
    Style,
    extract_trainer_lines,
    read_line,
    read_number,
    split_after_bar,
)

_BARS = (Style.TQDM, Style.RICH, Style.KERAS)
_TRAINING_TITLE = re.compile(r"(?:train\w*|epoch|steps?|iter\w*| )*")
# Before tqdm prints a line, it wipes its bar with spaces. It then draws the bar again.
_WIPING = re.compile(r"\r +\r")
_WIPE = ProgressLine("\0")


class Point(NamedTuple):
    # This counts on from one epoch to the next.
    step: int
    loss: float
    # This is one unit in the last digit that was printed.
    precision: float
    line: str = ""
    name: str = "loss"
    rank: int | None = None
    epoch: float | None = None
    # The loss is a mean over the steps since the epoch began, or since the line before.
    is_average: bool = False

    def agrees_with(self, other: "Point") -> bool:
        """Return whether the two may be one number, as far as their digits show."""
        if not (math.isfinite(self.loss) and math.isfinite(other.loss)):
            return str(self.loss) == str(other.loss)
        # A program that drops the zeros at the end of 2.500 is as precise as its longer numbers show.
        return abs(self.loss - other.loss) <= 1.001 * min(self.precision, other.precision)


class _Series(NamedTuple):
    name: str
    style: Style
    label: str
    total: int | None
    is_validation: bool
    is_plain: bool
    has_steps: bool


class Epochs(NamedTuple):
    first: int = 0
    # This is 0 unless the steps start again in each epoch.
    length: int = 0

    def unroll(self, step: int, epoch: float | None) -> int:
        return step if epoch is None else step + max(int(epoch) - self.first, 0) * self.length


class Progress(NamedTuple):
    # These are the training losses of the lowest rank, in the log's order.
    points: tuple[Point, ...] = ()
    validation: tuple[Point, ...] = ()
    # This is the furthest step that was shown, perhaps by a bar that has no loss.
    last_step: int | None = None
    total: int | None = None
    # The log shows no steps, so its losses are numbered from 1.
    is_counted: bool = False
    other_ranks: tuple[tuple[Point, ...], ...] = ()
    epochs: Epochs | None = None
    series: _Series | None = None

    @property
    def may_be_a_setting(self) -> bool:
        """Return whether all that was found is one number with no step and an odd name, such as stop_loss."""
        return self.is_counted and len(self.points) == 1 and self.series is not None and not self.series.is_plain

    @property
    def is_epoch_mean(self) -> bool:
        return self.series is not None and self.series.style == Style.KERAS


_Readings = list[tuple[ProgressLine, Loss]]


def check_pattern(pattern: str) -> None:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError) as problem:
        raise ValueError(f"it is not a regular expression: {problem}") from None
    if not ({"step", "loss"} <= set(compiled.groupindex) or (compiled.groups == 2 and not compiled.groupindex)):
        raise ValueError(
            r"it needs two groups, the step and then the loss, as in 'step (\d+) loss (\S+)'. "
            "For another order, name them (?P<step>...) and (?P<loss>...)"
        )


def read_progress(text: str, pattern: str = "", like: Progress | None = None) -> Progress:
    """Read a log. For one that starts in the middle of training, `like` is that of a run from the start."""
    like = like or Progress()
    texts = _split(text)
    lines = list(_read_with_pattern(texts, pattern) if pattern else _read_lines(texts))
    lines = _number_trainer_lines(_drop_stale_bars(lines), like)
    found: dict[_Series, dict[int | None, _Readings]] = defaultdict(lambda: defaultdict(list))
    for line in lines:
        for loss in line.losses:
            has_steps = line.step is not None
            key = _Series(loss.name, line.style, line.label, line.total, loss.is_validation, loss.is_plain, has_steps)
            found[key][line.rank].append((line, loss))

    def weigh(key: _Series) -> tuple[bool, bool, bool, int]:
        return key == like.series, key.has_steps, key.is_plain, sum(map(len, found[key].values()))

    def list_ranks(key: _Series | None) -> list[_Readings]:
        return [found[key][rank] for rank in sorted(found[key], key=lambda rank: rank or 0)] if key else [[]]

    series = max((key for key in found if not key.is_validation), key=weigh, default=None)
    validation = max((key for key in found if key.is_validation), key=weigh, default=None)
    ranks = list_ranks(series)
    bar = _find_training_bar(lines) if not series or series.style == Style.TRAINER else []
    shown = [line for line, _ in ranks[0]] or bar
    epochs = _find_epochs(shown, like.epochs)
    points, *others = (_make_points(readings, epochs, like) for readings in ranks)
    is_counted = bool(series and not series.has_steps and not _number_by_epoch(ranks[0], like))
    checks = list_ranks(validation)[0]
    if validation and not validation.has_steps and series and not is_counted:
        placed = _place_validation(checks, ranks[0], _list_steps(ranks[0], epochs, like), lines)
        validated = _make_points(placed, Epochs(), Progress())
    else:
        validated = _make_points(checks, epochs, Progress())
    steps = [point.step for point in points] + [epochs.unroll(line.step or 0, line.epoch) for line in bar[-1:]]
    return Progress(
        points=points,
        validation=validated,
        last_step=max(steps, default=None),
        total=None if epochs.length else next((line.total for line in bar or shown), None),
        is_counted=is_counted,
        other_ranks=tuple(others),
        epochs=epochs if shown else None,
        series=series,
    )


def _split(text: str) -> list[str]:
    """Return the lines and each drawing of a bar, without those that a gap or the end of the log may have cut."""
    texts: list[str] = []
    for index, part in enumerate(text.split(GAP_MARK)):
        printed, rest = extract_trainer_lines(part)
        *whole, last = (
            strip_colours(_WIPING.sub(f"\n{_WIPE.text}\n", rest)).replace("\b", "").replace("\r", "\n").split("\n")
        )
        texts += printed + (whole[1:] if index else whole)
        if last.endswith("]"):
            texts.append(last)
    return texts


def _read_lines(texts: Sequence[str]) -> Iterator[ProgressLine]:
    heading = None
    for text in texts:
        if text == _WIPE.text:
            yield _WIPE
            continue
        for line in filter(None, map(read_line, split_after_bar(text) if "]" in text else [text])):
            if line.step is None and not line.losses and line.style == Style.TEXT:
                heading = line.epoch
            else:
                yield line._replace(epoch=heading) if line.epoch is None else line


def _read_with_pattern(texts: Sequence[str], pattern: str) -> Iterator[ProgressLine]:
    numbers = re.compile(pattern).groupindex or {"step": 1, "loss": 2}
    for text, groups in patterns.find_groups(pattern, texts):
        values = {name: groups[number].strip().rstrip(",;") for name, number in numbers.items()}
        step, epoch = values["step"].replace(",", ""), values.get("epoch", "")
        if step.isdecimal() and len(step) < 16 and (number := read_number(values["loss"])):
            known_epoch = int(epoch[:9]) if epoch.isdecimal() else None
            yield ProgressLine(
                text, Style.TEXT, (Loss("loss", *number),), int(step), "", None, known_epoch, find_rank(text)
            )


def _drop_stale_bars(lines: list[ProgressLine]) -> list[ProgressLine]:
    """Leave the training losses in only one drawing of each step: the one that shows that step's own."""
    shown = {index: _list_training_losses(line) for index, line in enumerate(lines) if line.style in _BARS}
    with_loss = [index for index, losses in shown.items() if losses]
    if not with_loss:
        return lines
    totals = {lines[index].total for index in with_loss}
    drawn = [index for index in shown if lines[index].total in totals]
    # A loop over a tqdm sets its loss before the count moves. Lightning and Keras move the count first.
    first = lines[with_loss[0]]
    is_loss_first = first.style == Style.TQDM and drawn[0] < with_loss[0] and lines[drawn[0]].step == first.step
    by_step = itertools.groupby(drawn, lambda index: (lines[index].epoch, lines[index].step))
    groups = [list(group) for _, group in by_step]
    kept = {group[0] for group in groups} if is_loss_first else set(_list_settled_drawings(lines, groups))
    fresh = list(lines)
    for index in drawn:
        if index < with_loss[0]:
            # Lightning validates on a few batches before it trains.
            fresh[index] = lines[index]._replace(losses=())
        elif not (index in kept and lines[index].step):
            fresh[index] = lines[index]._replace(
                losses=tuple(each for each in lines[index].losses if each.is_validation)
            )
    return fresh


def _list_training_losses(line: ProgressLine) -> list[float]:
    return [loss.value for loss in line.losses if not loss.is_validation]


def _list_settled_drawings(lines: Sequence[ProgressLine], groups: Sequence[list[int]]) -> Iterator[int]:
    """Yield the last drawing of each step, unless it may have been made between the count's change and the loss's.

    Lightning's rich bar is drawn by a thread of its own, so that can happen at any step.
    """
    previous, was_suspect = None, False
    for group in groups:
        line = lines[group[-1]]
        losses = _list_training_losses(line)
        is_suspect = False
        if previous and line.step and line.style == Style.RICH and len(group) == 1 and all(map(math.isfinite, losses)):
            is_suspect = line.step > (previous.step or 0) + 1 or losses == _list_training_losses(previous)
        if not (is_suspect or (was_suspect and len(group) == 1)):
            yield group[-1]
        previous, was_suspect = line, is_suspect


def _find_training_bar(lines: Sequence[ProgressLine]) -> list[ProgressLine]:
    """Return the drawings of the longest bar whose title, if it has one, is about training."""
    bars = [line for line in lines if line.style in _BARS and _TRAINING_TITLE.fullmatch(line.label)]
    longest = max((line.total or 0 for line in bars), default=0)
    return [line for line in bars if (line.total or 0) == longest]


def _number_trainer_lines(lines: list[ProgressLine], like: Progress) -> list[ProgressLine]:
    """Give each of the Trainer's lines the step of the bar that was wiped to print it.

    The bar is on standard error and ends no line, so a container's log gets it much later than the line, or never.
    """
    printed = [index for index, line in enumerate(lines) if line.style == Style.TRAINER]
    if not printed or like.is_counted:
        return lines
    bar = set(_find_training_bar(lines))
    steps, is_wiped = [], False
    for line in lines:
        if line is _WIPE:
            is_wiped = True
        elif is_wiped and line in bar:
            steps.append(line.step or 0)
            is_wiped = False
    known = dict(zip(printed, steps, strict=False))
    training = [index for index in printed if any(not loss.is_validation for loss in lines[index].losses)]
    shown = [known[index] for index in training if index in known]
    if not shown:
        return lines
    # It logs at even intervals, so the lines that are ahead of the bar follow from the others.
    before = shown[-2:] if len(shown) > 1 else [point.step for point in like.points[-2:]]
    interval = before[1] - before[0] if len(before) > 1 else shown[0]
    step, numbered, is_training = 0, list(lines), set(training)
    for index in printed:
        step = known.get(index, step + interval if index in is_training else step)
        numbered[index] = lines[index]._replace(step=step)
    return numbered


def _find_epochs(lines: Sequence[ProgressLine], like: Epochs | None) -> Epochs:
    if like and like.length:
        return like
    places = [(line.epoch, line.step) for line in lines if line.epoch is not None and line.step is not None]
    if not places or lines[0].style == Style.TRAINER:
        return like or Epochs()
    first = like.first if like else min(int(places[0][0]), int(lines[0].style != Style.RICH))
    changes = [new[1] <= old[1] for old, new in itertools.pairwise(places) if new[0] > old[0]]
    if not (changes[0] if changes else lines[0].style in _BARS):
        return Epochs(first)
    steps = [step for _, step in places]
    return Epochs(first, lines[0].total or max(steps) + (min(steps) == 0))


def _number_by_epoch(readings: _Readings, like: Progress) -> list[int]:
    """Return steps for lines that have only an epoch, or nothing if that does not tell them apart."""
    epochs = [line.epoch for line, _ in readings if line.epoch is not None]
    if not readings or len(set(epochs)) < len(readings):
        return []
    if readings[0][0].style != Style.TRAINER and all(epoch == int(epoch) for epoch in epochs):
        return [int(epoch) for epoch in epochs]
    steps = {point.epoch: point.step for point in like.points}
    if len(steps) < max(len(like.points), 2) or not (last := like.points[-1]).epoch:
        return []
    interval = last.step - like.points[-2].step
    return [steps.get(epoch, interval * round(epoch / last.epoch * last.step / (interval or 1))) for epoch in epochs]


def _place_validation(
    checks: _Readings, training: _Readings, steps: Sequence[int], lines: Sequence[ProgressLine]
) -> _Readings:
    """Give validation losses the step of the training loss before them. A count of them would restart with the job."""
    step_of = {id(line): step for (line, _), step in zip(training, steps, strict=True)}
    loss_of = {id(line): loss for line, loss in checks}
    placed: dict[int, tuple[ProgressLine, Loss]] = {}
    step = None
    for line in lines:
        step = step_of.get(id(line), step)
        if step is not None and id(line) in loss_of:
            placed.setdefault(step, (line._replace(step=step), loss_of[id(line)]))
    return list(placed.values())


def _list_steps(readings: _Readings, epochs: Epochs, like: Progress) -> list[int]:
    if readings and readings[0][0].step is None:
        return _number_by_epoch(readings, like) or list(range(1, len(readings) + 1))
    return [epochs.unroll(line.step or 0, line.epoch) for line, _ in readings]


def _make_points(readings: _Readings, epochs: Epochs, like: Progress) -> tuple[Point, ...]:
    steps = _list_steps(readings, epochs, like)
    is_sparse = len(steps) < 2 or steps[-1] - steps[-2] > 1 or readings[0][0].step is None
    points: list[Point] = []
    for step, (line, loss) in zip(steps, readings, strict=True):
        is_average = line.style == Style.KERAS or (line.style == Style.TRAINER and is_sparse)
        point = Point(step, loss.value, loss.precision, line.text, loss.name, line.rank, line.epoch, is_average)
        if points and points[-1].step == step:
            # Ranks that do not name themselves print in any order, which must not decide whose loss is kept.
            points[-1] = min(points[-1], point, key=lambda each: each.loss if math.isfinite(each.loss) else -math.inf)
        # Lightning's bar goes on showing the last validation's loss.
        elif not (points and loss.is_validation and line.style in _BARS and points[-1].loss == point.loss):
            points.append(point)
    return tuple(points)
