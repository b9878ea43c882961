"""Search text for a user's regular expression, without letting it hold up the process.

Patterns are Python's, but `re` can take exponential time and cannot be interrupted. So RE2, which takes linear time,
does every search on which the two agree. The other searches run in a child process that has a time limit.
The `regex` package is not used: it backtracks too, and it reads some patterns, such as `a{e}`, unlike Python.
"""

import functools
import marshal
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import re2

from harness.model.failures import HarnessError, error
from harness.model.text import shorten

SEARCH_TIMEOUT = 5.0
# The child's own timer ends it, so it stops even if this process is killed.
_CHILD = """
import marshal, re, signal, sys
pattern, flags, texts, start, seconds = marshal.loads(sys.stdin.buffer.read())
signal.setitimer(signal.ITIMER_REAL, seconds)
search = re.compile(pattern, flags).search
matches = ((index, search(text, start)) for index, text in enumerate(texts))
sys.stdout.buffer.write(marshal.dumps({index: found.regs for index, found in matches if found}))
"""
# RE2 accepts these constructs, but gives them another meaning than Python does.
_DIFFERENT_SYNTAX = re.compile(r"\{,|\{0\d|\{\d+,0\d|\[:|\\B")
# Classes and case folding cover all of Unicode in Python, and not in RE2.
_USES_CLASSES = re.compile(r"\\[bdDsSwW]|\(\?[a-z]*i")
_UNICODE_WORD_OR_SPACE = re.compile(r"[^\W\x00-\x7f]|[^\S\t\n\f\r ]")
_too_slow_for_python: set[str] = set()


class LineMatch(NamedTuple):
    line: str
    # This is the span of the first group.
    start: int
    end: int
    has_second_group: bool

    @property
    def group(self) -> str:
        return self.line[self.start : self.end]


def is_found(pattern: str, text: str, *, multiline: bool = False, start: int = 0) -> bool:
    """Return whether the pattern matches anywhere from `start`. With `multiline`, ^ and $ match at each line."""
    linear = _compile_re2(pattern, multiline)
    if not linear:
        return _search_with_python(pattern, text, multiline, start)
    if pattern not in _too_slow_for_python and not _do_engines_agree(pattern, text, multiline):
        try:
            return _search_with_python(pattern, text, multiline, start)
        except HarnessError:
            _too_slow_for_python.add(pattern)
    offset = len(text[:start].encode(errors="replace"))
    return linear.search(text.encode(errors="replace"), offset) is not None


def find_lines(pattern: str, lines: Sequence[str]) -> list[LineMatch]:
    """Return the first match of each line that has one. This always starts a child."""
    matches = []
    for index, (_, first, *others) in _search_in_child(pattern, re.NOFLAG, lines, 0).items():
        matches.append(LineMatch(lines[index], *first, any(start < end for start, end in others)))
    return matches


def find_groups(pattern: str, lines: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Return each line that matches, with the text of its groups by their numbers. This always starts a child."""
    found = _search_in_child(pattern, re.NOFLAG, lines, 0)
    return [(lines[index], [lines[index][start:end] for start, end in spans]) for index, spans in found.items()]


@functools.lru_cache(maxsize=1024)
def _compile_re2(pattern: str, multiline: bool) -> Any:
    """Return None for a pattern that needs Python, such as one with a lookahead or a backreference."""
    if _DIFFERENT_SYNTAX.search(pattern):
        return None
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile((f"(?m){pattern}" if multiline else pattern).encode(), options)
    except (re2.error, UnicodeError):
        return None


def _do_engines_agree(pattern: str, text: str, multiline: bool) -> bool:
    # Only Python lets $ match before a final newline.
    if "$" in pattern and text.endswith("\n") and (not multiline or "(?-" in pattern):
        return False
    return not (_USES_CLASSES.search(pattern) and _UNICODE_WORD_OR_SPACE.search(pattern + text))


# A wait asks the same question several times a second.
@functools.lru_cache(maxsize=32)
def _search_with_python(pattern: str, text: str, multiline: bool, start: int) -> bool:
    return bool(_search_in_child(pattern, re.MULTILINE if multiline else re.NOFLAG, [text], start))


def _search_in_child(pattern: str, flags: int, texts: Sequence[str], start: int) -> dict[int, list[tuple[int, int]]]:
    """Map the index of each text that matches to the spans of its groups."""
    request = marshal.dumps((pattern, int(flags), list(texts), start, SEARCH_TIMEOUT))
    command = [sys.executable, "-I", "-S", "-c", _CHILD]
    child = subprocess.run(command, input=request, capture_output=True, start_new_session=True)
    if child.returncode == -signal.SIGALRM:
        size = f"{sum(map(len, texts)):,} characters"
        raise error("pattern-too-slow", f"the pattern {shorten(pattern, 200)} ran for {SEARCH_TIMEOUT:g} s on {size}")
    child.check_returncode()
    return dict(marshal.loads(child.stdout))
