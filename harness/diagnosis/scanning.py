"""Find every rule's patterns in text of any length, in linear time and bounded memory."""

import functools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import re2

from harness.diagnosis.rulebook import load_rules
from harness.model.redaction import redact
from harness.model.text import make_printable, strip_colours

_BLOCK_BYTES = 64 * 1024
# Blocks overlap, so that a message which is wrapped over lines, or part of an endless one, is whole in some block.
_OVERLAP_BYTES = 2048
_QUOTE_BYTES = 600
# Patterns with `.*` multiply each other's states, so on varied text a few small automata beat one large one.
_AUTOMATA = 4


class Hit(NamedTuple):
    offset: int
    line: str


class _Block(NamedTuple):
    offset: int
    data: bytes


def _make_options() -> Any:
    options = re2.Options()
    # Any bytes are Latin-1, and the patterns are ASCII.
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 16 << 20
    options.never_capture = True
    return options


def _make_expression(pattern: str) -> bytes:
    # Terminals, tables and YAML stretch and wrap what a program said.
    return b"(?im)" + pattern.replace(" ", r"\s+").encode()


@functools.cache
def compile_pattern(pattern: str) -> Any:
    return re2.compile(_make_expression(pattern), _make_options())


def choose_by_pattern(choices: dict[str, str], text: str) -> str:
    """Return the value of the first pattern that the text has, or an empty string."""
    data = text.encode(errors="replace")
    return next((value for pattern, value in choices.items() if compile_pattern(pattern).search(data)), "")


@functools.cache
def _compile_set(patterns: tuple[str, ...]) -> Any:
    together = re2.Set.SearchSet(_make_options())
    for pattern in patterns:
        together.Add(_make_expression(pattern))
    together.Compile()
    return together


@functools.cache
def _list_patterns() -> tuple[tuple[str, ...], dict[str, str]]:
    """Return every pattern, and for some of them a pattern for the lines on which they do not count."""
    fields = [(rule.pattern, rule.unless, rule.given, rule.refuted_by, rule.recovery) for rule in load_rules()]
    patterns = dict.fromkeys(pattern for of_rule in fields for pattern in of_rule if pattern)
    return tuple(patterns), {rule.pattern: rule.unless for rule in load_rules() if rule.unless}


class Scan:
    """A scan keeps the first and the last block in which each pattern occurs, and finds the lines when asked."""

    # This much of the end is kept, which is enough for the tracebacks of dozens of ranks.
    ENDING_BYTES = 4 * _BLOCK_BYTES

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._first: dict[str, _Block] = {}
        self._last: dict[str, _Block] = {}
        self._ending: deque[_Block] = deque(maxlen=self.ENDING_BYTES // _BLOCK_BYTES)
        patterns, exceptions = _list_patterns()
        groups = [patterns[start::_AUTOMATA] for start in range(_AUTOMATA)]
        for block in _split_into_blocks(chunks):
            self._ending.append(block)
            present = {group[index] for group in groups for index in _compile_set(group).Match(block.data) or ()}
            for pattern in present:
                unless = exceptions.get(pattern, "")
                if unless not in present or _has_counting_match(block.data, pattern, unless):
                    self._first.setdefault(pattern, block)
                    self._last[pattern] = block

    def get_ending(self) -> _Block:
        """Return the end of the text, without the overlaps between its blocks."""
        start = self._ending[0].offset
        data = b""
        for block in self._ending:
            data = data[: block.offset - start] + block.data
        return _Block(start, data)

    def has(self, pattern: str) -> bool:
        return pattern in self._first

    def hits(self, pattern: str) -> list[Hit]:
        """Return the first two matches and the last one."""
        if not self.has(pattern):
            return []
        first, last = self._first[pattern], self._last[pattern]
        if unless := _list_patterns()[1].get(pattern):
            first, last = (_Block(block.offset, _blank_lines(block.data, unless)) for block in (first, last))
        early, late = (
            [match.span() for match in compile_pattern(pattern).finditer(block.data)] for block in (first, last)
        )
        return [*(_make_hit(first, span, pattern) for span in early[:2]), _make_hit(last, late[-1], pattern)]


def _split_into_blocks(chunks: Iterable[bytes]) -> Iterator[_Block]:
    offset = 0
    carried = b""
    pending = b""
    for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK_BYTES):
            pending += chunk[start : start + _BLOCK_BYTES]
            if len(pending) < 2 * _BLOCK_BYTES:
                continue
            # The rest stays, so that the last block always has a long stretch of the end.
            cut = pending.rfind(b"\n", _BLOCK_BYTES // 2, _BLOCK_BYTES) + 1 or _BLOCK_BYTES
            data = carried + _make_plain(pending[:cut])
            pending = pending[cut:]
            yield _Block(offset, data)
            overlap = data[-_OVERLAP_BYTES:]
            carried = overlap.partition(b"\n")[2] if b"\n" in overlap else overlap
            offset += len(data) - len(carried)
    yield _Block(offset, carried + _make_plain(pending))


def _make_plain(data: bytes) -> bytes:
    """Remove colours, carriage returns, and the backslashes that JSON puts before quotes."""
    if b"\x1b" in data:
        data = strip_colours(data.decode("latin-1")).encode("latin-1")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b'\\"', b'"')


def _has_counting_match(data: bytes, pattern: str, unless: str) -> bool:
    """Return whether the pattern matches outside the excepted lines. The first match usually settles it quickly."""
    start, end = compile_pattern(pattern).search(data).span()
    if not compile_pattern(unless).search(_get_lines_around(data, start, end)):
        return True
    return bool(compile_pattern(pattern).search(_blank_lines(data, unless)))


def _get_lines_around(data: bytes, start: int, end: int) -> bytes:
    return data[data.rfind(b"\n", 0, start) + 1 : end] + data[end:].partition(b"\n")[0]


def _blank_lines(data: bytes, pattern: str) -> bytes:
    matches = _compile_set((pattern,)).Match
    return b"\n".join([b"\0" * len(line) if matches(line) else line for line in data.split(b"\n")])


def _make_hit(block: _Block, span: tuple[int, int], pattern: str) -> Hit:
    matched = block.data[span[0] : span[1]]
    start, end = span[1] - len(matched.lstrip()), span[0] + len(matched.rstrip())
    lines = _get_lines_around(block.data, start, end)
    # It is redacted before it is cut, since half a secret is no longer recognised.
    whole = redact(lines.decode(errors="replace")).strip().encode()
    again = compile_pattern(pattern).search(whole) if len(whole) > _QUOTE_BYTES else None
    left = max(again.start() - _QUOTE_BYTES // 3, 0) if again else 0
    quote = whole[left : left + _QUOTE_BYTES].decode(errors="ignore")
    cut_before = "... " if left else ""
    cut_after = " ..." if left + _QUOTE_BYTES < len(whole) else ""
    return Hit(block.offset + start, make_printable(cut_before + quote + cut_after))
