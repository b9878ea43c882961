"""Read the number that a metric's pattern means, and refuse a wrong one that the pattern would take in its place."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.host import patterns
from harness.host.patterns import LineMatch
from harness.model.text import shorten

_DIGITS = r"(?:\d+(?:[,_']\d+)*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_NOT_FINITE = r"(?<![A-Za-z])(?i:nan|inf(?:inity)?)(?![A-Za-z])"
_ANY_NUMBER = rf"[-+]?(?:{_DIGITS}|{_NOT_FINITE})"
# After a letter or a digit, a hyphen is no sign.
_WHOLE_NUMBER = re.compile(rf"(?:(?<!\w)[-+\u2212])?{_DIGITS}")
# These are how programs, torchrun and mpirun say which process printed a line.
_RANK = re.compile(r"(?i)(?<![a-z])rank[ =:_#]{0,2}(\d+)|^\[(?:default)?(\d+)\]:|^\[\d+,(\d+)\]<std")
# Matching escapes and classes too keeps their brackets from counting.
_BRACKETS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<\w+>|\(\??|\)", re.DOTALL)
# JSON has no NaN, so a program prints null for one.
_NO_NUMBER = re.compile(rf"[-+]?{_NOT_FINITE}|\b(?:null|None)\b")
_WRAPPED = re.compile(r"\b(?:tensor|tf\.Tensor|[aA]rray|np\.\w+)\(\[*([^\s,()\[\]]+)[^()]*\)?")
# A wider gap is a table's, and not the padding of a number.
_PADDING = re.compile(r"(?<=\S) {2,10}(?=\S)")
_WHOLE_REMEDY = r"Make the pattern's group take the whole number, as (\S+) does, and print it as 1234.5 or 1e-3."


class Reading(NamedTuple):
    line: str
    # If there is no value, the problem says why. It follows the metric's name.
    value: float | None = None
    problem: str = ""
    remedy: str | None = None


def find_rank(line: str) -> int | None:
    found = _RANK.search(line)
    return int(found[found.lastindex or 0][:9]) if found else None


def read_last_number(pattern: str, lines: Sequence[str]) -> Reading | None:
    """Read the last line that matches, or that would if the pattern's group took every way to write a number."""
    parts = _split_at_group(pattern)
    widened = _widen(pattern, parts)
    matches = patterns.find_lines(widened, lines)
    if not matches:
        return None
    # The order in which ranks print is chance, so it must not hide a rank that has diverged.
    for rank, match in _find_last_of_each_rank(matches).items():
        if problem := _describe_not_finite(match.group):
            return Reading(match.line, problem=f"{problem} on rank {rank}")
    later = lines[len(lines) - lines[::-1].index(matches[-1].line) :]
    if missed := _find_missed_line(widened, later):
        remedy = r"Make the pattern match every such line: use \s+ for spaces, and \S+ for each number."
        return Reading(missed, None, "has no value: its pattern passes over a later line", remedy)
    return _read(matches[-1], is_column=bool(parts and parts[0].endswith(",(")))


def read_every_number(pattern: str, lines: Sequence[str]) -> list[Reading]:
    parts = _split_at_group(pattern)
    is_column = bool(parts and parts[0].endswith(",("))
    return [_read(match, is_column=is_column) for match in patterns.find_lines(_widen(pattern, parts), lines)]


def _find_missed_line(pattern: str, lines: Sequence[str]) -> str | None:
    """Return the last line that would match if its numbers were finite, and neither padded nor wrapped."""
    originals = {}
    for line in lines:
        bare = _PADDING.sub(" ", _WRAPPED.sub(r"\1", line))
        for plain in (_NO_NUMBER.sub("0", bare), _NO_NUMBER.sub("0.0", bare)):
            if plain != line:
                originals[plain] = line
    matches = patterns.find_lines(pattern, list(originals)) if originals else []
    return originals[matches[-1].line] if matches else None


def _split_at_group(pattern: str) -> tuple[str, str, str] | None:
    """Return the pattern up to its group's opening bracket, the inside of the group, and the rest."""
    opened: list[re.Match[str]] = []
    for token in _BRACKETS.finditer(pattern):
        if token[0].startswith("("):
            opened.append(token)
        elif token[0] == ")" and opened and (opening := opened.pop())[0] != "(?":
            return pattern[: opening.end()], pattern[opening.end() : token.start()], pattern[token.start() :]
    return None


def _widen(pattern: str, parts: tuple[str, str, str] | None) -> str:
    """Add a second group inside the first, which takes the numbers that the first would pass over."""
    if not parts:
        return pattern
    before, inside, after = parts
    widened = f"{before}{inside}|({_ANY_NUMBER}){after}"
    try:
        re.compile(widened)
    except re.error:
        # A group inside a lookbehind must have a fixed width.
        return pattern
    return widened


def _find_last_of_each_rank(matches: Sequence[LineMatch]) -> dict[int, LineMatch]:
    if not any(_describe_not_finite(match.group) for match in matches):
        return {}
    return {rank: match for match in matches if (rank := find_rank(match.line)) is not None}


def _parse(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _describe_not_finite(text: str) -> str:
    value = _parse(text)
    if value is None or math.isfinite(value):
        return ""
    return "is NaN" if math.isnan(value) else "is infinite"


def _read(match: LineMatch, *, is_column: bool) -> Reading:
    line = match.line
    shown = shorten(match.group, 100)
    if problem := _describe_not_finite(match.group):
        return Reading(line, problem=problem)
    if match.has_second_group:
        return Reading(line, None, f'has no value: its pattern passes over the last one, "{shown}"', _WHOLE_REMEDY)
    if (value := _parse(match.group)) is None:
        remedy = "Make the pattern's group hold only the number, with no unit or comma, as in 1234.5 or 1e-3."
        return Reading(line, None, f'has no value: "{shown}" is not a number', remedy)
    # A pattern that names the comma before its group says that commas part the numbers.
    text = line.replace(",", " ") if is_column else line
    for whole in _WHOLE_NUMBER.finditer(text):
        overlaps = whole.start() < match.end and match.start < whole.end()
        if overlaps and _parse(whole[0]) != value:
            problem = f'has no value: its pattern takes only "{shown}" of "{shorten(whole[0], 100)}"'
            return Reading(line, None, problem, _WHOLE_REMEDY)
    return Reading(line, value)
