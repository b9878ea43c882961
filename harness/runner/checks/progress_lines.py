"""Read the step, the epoch and the losses in one line of a training log."""

import functools
import math
import re
from decimal import Decimal
from enum import Enum, auto
from typing import NamedTuple

from harness.runner.checks.log_numbers import find_rank

# A longer line is a dump of settings or of data.
LONGEST_LINE = 4000
_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,3})?|nan|inf(?:inity)?)(?!\w)"
_IS = r"""["']?\s{0,20}[:=]?\s{0,20}["']?"""
_COUNT = r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?!\w|\.\d)"
_OUT_OF = rf"(?:\s*(?:/|of)\s*{_COUNT})?"
_WRAPPER = r"(?:(?:tensor|tf\.tensor|array|np\.\w+)\()?\[?"
_LOSS = re.compile(
    r"(?<![\w/.])((?:[a-z]{2,12} ){0,2})"
    rf"([\w/.]{{0,40}}?loss[\w/]{{0,40}})(?: value| is)?{_IS}{_WRAPPER}({_NUMBER})",
    re.IGNORECASE,
)
_STEP_WORDS = ("global_step", "global step", "step", "steps", "iteration", "iter", "num_updates", "batch_idx", "batch")
_STEP = re.compile(rf"(?<![a-z_])(?<!s/)(?:train_|_)?({'|'.join(_STEP_WORDS)}){_IS}[#\[]?\s*{_COUNT}{_OUT_OF}")
_EPOCH = re.compile(rf"(?<![\w-])epoch{_IS}[#\[]?\s*(\d{{1,9}}(?:\.\d+)?(?:e-\d\d?)?)")
_TQDM = re.compile(r"(?<![\w.])(\d{1,12})(?:/(\d{1,12}|\?) |it )\[[\d:]+[<,][^\]]*\]")
_RICH = re.compile(r"[━╸╺] +(\d{1,12})/(\d{1,12}|-+) +\d+:\d\d")
_KERAS = re.compile(r"(?<![\w./])(\d{1,12})/(\d{1,12}|unknown) (?:━|\[[=>.]|(?:- )?\d+s )")
_FRACTION = re.compile(r"[\[(] *(\d{1,12}) */ *(\d{1,12})\b")
_EPOCH_AND_STEP = re.compile(r"^\[(\d{1,9}), *(\d{1,12})\]")
_TRAINER = re.compile(r"\{'(?:loss|eval_\w+|train_runtime)': .*'epoch': ")
_WHOLE_TRAINER_LINE = re.compile(r"\{'(?:loss|eval_\w+|train_runtime)': [^\r\n{]*'epoch': [^\r\n{]*\r?\n")
_HIDDEN_NAN = re.compile(r"\{'loss': '?0(?:\.0)?'?, 'grad_norm': '?nan")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_VALIDATION = frozenset({"val", "valid", "validation", "validating", "eval", "evaluation", "evaluating", "test", "dev"})
_ABOUT_VALIDATION = re.compile(rf"(?<![\w/.-])(?:{'|'.join(sorted(_VALIDATION))}|testing|sanity)(?![\w/-]|\.\w)")
_TRAINING = frozenset({"train", "training"})
_PLAIN = _TRAINING | {"loss", "lm", "total", "step", "batch"}
# With one of these words, the number is a setting or a record, and is often infinite on purpose.
_NOT_MEASURED = frozenset(
    {"best", "min", "max", "lowest", "prev", "previous", "initial", "target", "threshold", "scale", "scaler", "scaling"}
    | {"weight", "coef", "coeff", "factor", "lambda", "alpha", "clip", "limit", "ppl", "time", "packet", "std"}
)


class Style(Enum):
    TEXT = auto()
    # These three are bars, which draw a step more than once.
    TQDM = auto()
    RICH = auto()
    KERAS = auto()
    # Hugging Face's Trainer prints a dictionary that has no step.
    TRAINER = auto()


class Loss(NamedTuple):
    name: str
    value: float
    # This is one unit in the last digit that was printed.
    precision: float
    is_validation: bool = False
    # Its name is not that of one term among several, as aux_loss is.
    is_plain: bool = True


class ProgressLine(NamedTuple):
    text: str
    style: Style = Style.TEXT
    losses: tuple[Loss, ...] = ()
    step: int | None = None
    # This is the word that names the step, or the title of a bar that has no loss.
    label: str = ""
    total: int | None = None
    epoch: float | None = None
    rank: int | None = None


def read_number(text: str) -> tuple[float, float] | None:
    """Return a number and its precision."""
    if not re.fullmatch(_NUMBER, text, re.IGNORECASE):
        return None
    exponent = Decimal(text).as_tuple().exponent
    return float(text), float(f"1e{exponent}") if isinstance(exponent, int) else 0.0


def extract_trainer_lines(text: str) -> tuple[list[str], str]:
    """Return the Trainer's lines and the rest. They are on another stream than its bar, and may land inside that."""
    return [line.rstrip() for line in _WHOLE_TRAINER_LINE.findall(text)], _WHOLE_TRAINER_LINE.sub("", text)


def split_after_bar(text: str) -> tuple[str, ...]:
    """Part a bar from what the program printed next, since a bar ends no line."""
    if len(text) <= LONGEST_LINE and (bar := _TQDM.search(text)) and text[bar.end() :].strip():
        return text[: bar.end()], text[bar.end() :]
    return (text,)


# A log that is growing is read again and again.
@functools.lru_cache(maxsize=1 << 15)
def read_line(text: str) -> ProgressLine | None:
    if len(text) > LONGEST_LINE:
        return None
    lower = text.lower()
    losses = _read_losses(text) if "loss" in lower else ()
    epoch = float(found[1]) if "epoch" in lower and (found := _EPOCH.search(lower)) else None
    line = ProgressLine(text.strip(), losses=losses, epoch=epoch)
    line = _read_trainer_line(line) if _TRAINER.search(text) else _add_step(line, lower)
    if not losses and line.step is None and line.epoch is None:
        return None
    return line._replace(rank=find_rank(text))


def _read_losses(text: str) -> tuple[Loss, ...]:
    losses: list[Loss] = []
    about = _ABOUT_VALIDATION.search(text.lower())
    for found in _LOSS.finditer(text):
        earlier, name = found[1].lower().split(), found[2]
        words = {word.lower() for word in _WORD.findall(name)}
        if "loss" not in words or _NOT_MEASURED & {*words, *earlier} or not (number := read_number(found[3])):
            continue
        if earlier and (before := earlier[-1]) in _VALIDATION | _TRAINING | {"lm", "total"}:
            words.add(before)
            name = f"{before} {name}"
        is_introduced = about is not None and about.start() < found.start(2)
        is_validation = bool(words & _VALIDATION or (is_introduced and not words & _TRAINING))
        losses.append(Loss(name, *number, is_validation, words - _VALIDATION <= _PLAIN))
    return tuple(losses)


def _read_trainer_line(line: ProgressLine) -> ProgressLine:
    losses = () if "'train_runtime'" in line.text else line.losses
    # By default the Trainer leaves losses that are not finite out of its mean, and prints 0 if none is left.
    if losses and _HIDDEN_NAN.search(line.text):
        losses = (losses[0]._replace(value=math.nan), *losses[1:])
    return line._replace(style=Style.TRAINER, losses=losses)


def _add_step(line: ProgressLine, lower: str) -> ProgressLine:
    named = min(_STEP.finditer(lower), key=lambda found: _STEP_WORDS.index(found[1]), default=None)
    for style, pattern in ((Style.TQDM, _TQDM), (Style.RICH, _RICH), (Style.KERAS, _KERAS)):
        if not (named and line.losses) and (bar := pattern.search(lower)):
            title = "" if line.losses else " ".join(re.findall("[a-z]+", lower[: bar.start()].rpartition("]:")[2]))
            return line._replace(style=style, step=int(bar[1]), total=_read_count(bar[2]), label=title)
    if named:
        return line._replace(step=_read_count(named[2]), total=_read_count(named[3]), label=named[1])
    if found := _EPOCH_AND_STEP.match(lower):
        return line._replace(epoch=int(found[1]), step=int(found[2]))
    if line.losses and (found := _FRACTION.search(_EPOCH.sub("", lower))):
        return line._replace(step=int(found[1]), total=int(found[2]))
    return line


def _read_count(text: str | None) -> int | None:
    digits = (text or "").replace(",", "")
    return int(digits) if digits.isdecimal() else None
