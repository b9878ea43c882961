"""Running a program under a deadline. A failure shows the command and the end of its output."""

import contextlib
import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from harness.host.deadline import Deadline
from harness.host.threads import Background
from harness.model.failures import error
from harness.model.logs import BoundedLog
from harness.model.text import last_lines


def run(
    command: Sequence[str | Path],
    deadline: Deadline,
    *,
    doing: str,
    cause: str,
    remedy: str | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    feed: Callable[[IO[bytes]], None] | None = None,
    on_line: Callable[[bytes], None] | None = None,
) -> str:
    """Return its standard output, unless `on_line` takes that. `doing` completes "could not ..."."""
    words = [str(word) for word in command]
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE if feed else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    except OSError as problem:
        raise error(cause, f"could not {doing}: {words[0]}: {problem.strerror}", remedy=remedy) from problem

    output: list[bytes] = []
    complaints = BoundedLog()
    pumps = [
        Background(lambda: _drain(process.stdout, on_line or output.append)),
        Background(lambda: _drain(process.stderr, complaints.append)),
        Background(lambda: _feed(process.stdin, feed)),
    ]
    try:
        while not all(pump.ends_within(0.1) for pump in pumps) or process.poll() is None:
            deadline.pause(0.001)
            deadline.check(f"{Path(words[0]).name} to {doing}")
    except BaseException:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise
    for pump in pumps:
        pump.result()

    text = b"".join(output).decode(errors="replace")
    if process.returncode:
        said = last_lines(text, 10) + last_lines(complaints.text(), 20)
        if any("no space left on device" in line.lower() for line in said):
            cause, remedy = "ci-host-exhausted", None
        summary = f"could not {doing} (exit code {process.returncode})"
        raise error(cause, summary, [f"$ {shlex.join(words)}", *said], remedy=remedy)
    return text


def _drain(stream: IO[bytes] | None, consume: Callable[[bytes], None]) -> None:
    assert stream
    with stream:
        while line := stream.readline(1 << 16):
            consume(line)


def _feed(stream: IO[bytes] | None, feed: Callable[[IO[bytes]], None] | None) -> None:
    if stream and feed:
        # If the program stops reading, its exit code tells why.
        with contextlib.suppress(BrokenPipeError), stream:
            feed(stream)
