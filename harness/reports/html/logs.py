"""Choose the logs that a build's page shows, and the part of each. templates/logs.html draws them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.diagnosis.tracebacks import find_fatal_exception
from harness.host import files
from harness.model.logs import KEPT_AT_EACH_END
from harness.model.record import CrashPart, Record
from harness.model.text import pluralise, shorten, split_numbers
from harness.stores.store import get_web_address

# These limits keep a page to a few megabytes. The artifacts have the rest.
FAILED_LOG_BYTES = 12_000
PASSED_LOG_BYTES = 2_000
_MAX_LOGS = 12
_LINES_BEFORE_ERROR = 3
# This many last lines stand for an error that is not recognised.
_LAST_LINES = 12
_ORDER = (CrashPart.FIRST, CrashPart.LEFT, CrashPart.ALSO, None, CrashPart.LOST_PEER)


class Log(NamedTuple):
    name: str
    link: str
    # Cloud Storage redirects a browser to an address that serves only the page, where a relative link leads nowhere.
    bucket_link: str | None
    text: str
    is_cut: bool
    part: CrashPart | None = None
    # In the log that explains a crash, `text` is the error, and `before` and `after` are what surrounds it.
    before: str = ""
    after: str = ""
    is_open: bool = False


@dataclass(frozen=True)
class LogReader:
    artifacts: Path
    # This is the build's gs:// address, if it is published to a bucket.
    address: str | None

    def read_attempt(self, folder: str, record: Record, *, has_failed: bool) -> tuple[tuple[Log, ...], str]:
        """Return an attempt's logs, starting with those at fault, and a sentence about any that are left out."""
        top = self.artifacts / folder
        parts = {crash.log: crash.part for crash in record.crashes if has_failed}
        # If every replica only lost a peer, this is the log of the first to do so.
        leading = next(iter(parts), None)
        found = sorted(
            top.glob("*.log"),
            key=lambda path: (path.name != leading, _ORDER.index(parts.get(path.name)), split_numbers(path.name)),
        )
        size = FAILED_LOG_BYTES if has_failed else PASSED_LOG_BYTES
        logs = []
        for log in self.read_ends(
            [*found[:_MAX_LOGS], *sorted(top.glob("operator/*.log")), top / "events.txt"], top, size
        ):
            marked = log._replace(part=parts.get(log.name))
            logs.append(_open_at_error(marked, top / log.name) if log.name == leading else marked)
        if not (rest := [path.name for path in found[_MAX_LOGS:]]):
            return tuple(logs), ""
        return tuple(
            logs
        ), f"artifacts/{folder}/ has {pluralise(len(rest), 'more log')}: {shorten(', '.join(rest), 300)}"

    def read_ends(self, paths: Iterable[Path], top: Path, size: int) -> list[Log]:
        logs = []
        for path in [path for path in paths if path.suffix in (".log", ".txt") and path.is_file()][: 2 * _MAX_LOGS]:
            text = files.read_end(path, size)
            is_cut = path.stat().st_size > size
            if is_cut:
                text = _drop_first_line(text)
            link = quote(os.path.relpath(path, self.artifacts), errors="replace")
            in_build = quote(os.path.relpath(path, self.artifacts.parent), errors="replace")
            bucket_link = self.address and f"{get_web_address(self.address)}/{in_build}"
            logs.append(Log(path.relative_to(top).as_posix(), link, bucket_link, text.rstrip(), is_cut))
        return logs


def _open_at_error(log: Log, path: Path) -> Log:
    """Split a log around its error, which may be far from the end."""
    lines = files.read_end(path, 2 * KEPT_AT_EACH_END).rstrip().split("\n")
    first, last = _locate_error(lines)
    first = max(first - _LINES_BEFORE_ERROR, 0)
    before, error, after = ("\n".join(part) for part in (lines[:first], lines[first : last + 1], lines[last + 1 :]))
    return log._replace(before=_keep_end(before), text=_keep_end(error), after=_keep_end(after), is_open=True)


def _locate_error(lines: list[str]) -> tuple[int, int]:
    """Return the indexes of the error's first and last lines."""
    text = "\n".join(lines)
    if exception := find_fatal_exception(text):
        first = text.count("\n", 0, exception.offset)
        ending = exception.message.strip().rpartition("\n")[2] or exception.type
        later = range(min(first + len(exception.text.split("\n")), len(lines)) - 1, len(lines))
        return first, next((index for index in later if ending in lines[index]), later[0])
    if (matched := recognise(text, Source.LOG)) and (offset := text.rfind(matched.lines[-1])) >= 0:
        first = text.count("\n", 0, offset)
        return first, first + _LINES_BEFORE_ERROR
    return max(len(lines) - _LAST_LINES, 0), len(lines)


def _keep_end(text: str) -> str:
    return f"[...]\n{_drop_first_line(text[-FAILED_LOG_BYTES:])}" if text[FAILED_LOG_BYTES:] else text


def _drop_first_line(text: str) -> str:
    return text.partition("\n")[2] or text
