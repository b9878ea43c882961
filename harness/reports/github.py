"""In GitHub Actions, a run writes the step's summary and its annotations."""

import contextlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from harness.history.baselines import GivenBaseline
from harness.host import terminal
from harness.model.failures import Failure
from harness.model.formatting import SIGNS, flatten
from harness.model.metrics import TIMINGS, describe_change, format_number
from harness.model.outcomes import REPEAT_SIGN, Case, CaseType, Mark
from harness.model.redaction import redact_message
from harness.model.text import make_printable, shorten
from harness.model.verdict import Verdict
from harness.reports import console

# GitHub drops a step's whole summary if it is larger, and shows only so many annotations of each level.
_MOST_SUMMARY_BYTES = 1 << 20
_MOST_ANNOTATIONS = 10
_MOST_MESSAGE_CHARACTERS = 3000
_MOST_BLOCK_CHARACTERS = 20_000
_MOST_ROWS = 200
_CUT = "\n\nThe rest is left out. The build's page has all of it.\n"
_annotations: list[str] = []


class UserFiles(NamedTuple):
    """This says where the user's own files are on this host."""

    # Each test's name has the file of its spec.
    specs: Mapping[str, Path] = {}
    # These are the files and folders that images are made from.
    sources: Sequence[Path] = ()


def is_running_here() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextlib.contextmanager
def stop_commands() -> Iterator[None]:
    """Keep the runner from obeying what is printed, which quotes pods. Annotations are given afterwards."""
    token = f"tfjob-harness-{secrets.randbelow(10**24)}"
    # The runner reads its two streams apart, so these go to the one that has the progress.
    terminal.relay(f"::stop-commands::{token}\n")
    try:
        yield
    finally:
        terminal.relay("".join(f"{line}\n" for line in (f"::{token}::", *_annotations)))
        _annotations.clear()


def annotate(commands: Sequence[str]) -> None:
    _annotations.extend(commands)


def list_annotations(verdict: Verdict, files: UserFiles) -> list[str]:
    errors: dict[str, str] = {}
    for case, failure in verdict.failures.items():
        if verdict.outcomes[case].mark is not Mark.NOT_RUN and len(errors) < _MOST_ANNOTATIONS:
            errors.setdefault(failure.headline, format_error(failure, case, files))
    doubts = [(name, each.not_compared) for name, each in verdict.tests.items() if each.not_compared]
    doubts += [(name, "it passed only on a retry") for name, each in verdict.tests.items() if each.mark is Mark.FLAKY]
    warnings = [
        _format_command("warning", text, title=f"test {name}", **_find_in_workspace([files.specs.get(name)]))
        for name, text in doubts[:_MOST_ANNOTATIONS]
    ]
    return [*errors.values(), *warnings]


def format_error(failure: Failure, case: Case | None = None, files: UserFiles | None = None) -> str:
    files = files or UserFiles()
    spec = files.specs.get(case.name) if case and case.kind is CaseType.TEST else None
    place = _find_line(failure, files) or _find_in_workspace([spec])
    title = f"{console.format_title(case)}: {failure.cause}" if case else failure.cause
    return _format_command("error", failure.describe(), title=title, **place)


def _find_line(failure: Failure, files: UserFiles) -> dict[str, str]:
    """Return the failure's place if that is in a file of the user's, by its path here or in an image."""
    file, _, line = (failure.place or "").rpartition(":")
    parts = PurePosixPath(file).parts
    folders = [*(each if each.is_dir() else each.parent for each in files.sources), Path.cwd()]
    found = _find_in_workspace([folder.joinpath(*parts[start:]) for start in range(len(parts)) for folder in folders])
    return found and found | {"line": line}


def _find_in_workspace(paths: Sequence[Path | None]) -> dict[str, str]:
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    real = (Path(os.path.realpath(path)) for path in paths if path and os.path.isfile(path))  # noqa: PTH113
    return next(({"file": str(path.relative_to(workspace))} for path in real if path.is_relative_to(workspace)), {})


def _format_command(level: str, message: str, **properties: str) -> str:
    def escape(text: str, characters: str) -> str:
        return re.sub(f"[{characters}]", lambda found: f"%{ord(found[0]):02X}", _clean(text))

    listed = ",".join(name + "=" + escape(value, "%\n:,") for name, value in properties.items())
    return f"::{level} {listed}::" + escape(shorten(message, _MOST_MESSAGE_CHARACTERS), "%\n")


def _clean(text: str) -> str:
    # Secrets are masked before any escaping, after which they would not be recognised.
    return make_printable(redact_message(text))


def render_summary(verdict: Verdict, baseline: GivenBaseline | None, comparison: str, results: str) -> list[str]:
    """Return the summary's blocks of Markdown, with the most important first."""
    blocks = [f"## tfjob-harness: the build {'passed' if verdict.passed else 'failed'}"]
    if baseline:
        blocks.append(f"It is compared with {_quote(baseline.name)}.")
    if verdict.tests:
        blocks.append(_render_tests(verdict, baseline))
    blocks.append(_fence(console.format_summary(verdict).strip()))
    if comparison:
        blocks += ["### What differs", _fence(comparison)]
    return [*blocks, f"The page, the logs and JUnit are in {_quote(results)}."]


def render_refusal(failure: Failure) -> list[str]:
    return ["## tfjob-harness: the run failed", _fence(failure.describe())]


def _render_tests(verdict: Verdict, baseline: GivenBaseline | None) -> str:
    rows = ["| Test | Result | Metrics |", "|---|---|---|"]
    worst_first = sorted(verdict.tests.items(), key=lambda item: list(Mark).index(item[1].mark))
    for name, outcome in worst_first[:_MOST_ROWS]:
        before = outcome.medians | (baseline.values.get(name.partition(REPEAT_SIGN)[0], {}) if baseline else {})
        metrics = [
            _quote(_describe_metric(metric, value, before.get(metric)))
            for metric, value in outcome.metrics.items()
            if metric not in TIMINGS or metric in outcome.medians
        ]
        detail = outcome.failure.cause if outcome.failure else outcome.skip_reason or outcome.not_compared
        result = f"{SIGNS[outcome.mark]} {outcome.mark}" + (f": {_quote(detail)}" if detail else "")
        if outcome.fitted:
            result += "<br>fitted" + (
                f", and not tested: {_quote(', '.join(outcome.untested))}" if outcome.untested else ""
            )
        rows.append(f"| {_quote(name)} | {result} | {'<br>'.join(metrics)} |")
    if rest := worst_first[_MOST_ROWS:]:
        rows.append(f"| and {len(rest)} more | | |")
    return "\n".join(rows)


def _describe_metric(name: str, value: float, before: float | None) -> str:
    change = "" if before is None else f", {describe_change(value, before)} {format_number(before)}"
    return f"{name} {format_number(value)}{change}"


def _quote(text: str) -> str:
    """Return text for one line. A character reference is never markup, and nothing in <code> becomes a link."""
    return "<code>" + re.sub(r"[^\w ,%-]|_", lambda found: f"&#{ord(found[0])};", flatten(_clean(text))) + "</code>"


def _fence(text: str) -> str:
    text = shorten(_clean(text), _MOST_BLOCK_CHARACTERS)
    # Only a line of at least as many backticks can end the block, and GitHub counts no more than 255.
    text = re.sub("`{10,}", lambda found: " ".join(found[0]), text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def write_summary(blocks: Sequence[str]) -> None:
    """Add the blocks that fit. An earlier run in the same step may have used some of the room."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as file:
            room = _MOST_SUMMARY_BYTES - Path(name).stat().st_size - len(_CUT)
            for block in (f"\n{each}\n".encode() for each in blocks):
                if len(block) > room:
                    file.write(_CUT.encode() if room >= 0 else b"")
                    break
                room -= file.write(block)
    except OSError as problem:
        terminal.show(f"     note: the step's summary could not be written: {problem}")
