"""Define a failure with its cause, and the exception that carries one."""

import errno
import traceback
from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from harness.model.causes import CAUSES, Blame
from harness.model.redaction import redact, redact_message

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_SIGNAL_BASE = 128
# These errors come from the state of a path, and not from a bug in the harness.
_BAD_PATH_ERRORS = (errno.EACCES, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EROFS)


class Failure(BaseModel, frozen=True):
    cause: str
    blame: Blame
    summary: str
    evidence: tuple[str, ...] = ()
    remedy: str
    exit_code: int = EXIT_FAILED
    # This is the image that a pod could not get, if that is what failed.
    image: str | None = None
    # This is the FILE:LINE of the user's program or spec at which it failed, if that is known.
    place: str | None = None

    @classmethod
    def of(
        cls,
        cause: str,
        summary: str,
        evidence: Iterable[str] = (),
        *,
        remedy: str | None = None,
        blame: Blame | None = None,
        exit_code: int = EXIT_FAILED,
        image: str | None = None,
    ) -> Self:
        known = CAUSES[cause]
        return cls(
            cause=cause,
            blame=blame or known.blame,
            summary=redact_message(summary),
            evidence=tuple(map(redact, evidence)),
            remedy=remedy or known.remedy,
            exit_code=exit_code,
            image=image and redact_message(image),
        )

    def at(self, place: str | None) -> Self:
        return self.model_copy(update={"place": place and redact_message(place)})

    def add_evidence(self, *lines: str) -> Self:
        """Return a copy with these lines after its evidence."""
        return self.model_copy(update={"evidence": (*self.evidence, *map(redact, lines))})

    @property
    def headline(self) -> str:
        return f"{self.cause}: {self.summary}"

    def describe(self) -> str:
        evidence = [f"  {line}" for text in self.evidence for line in text.splitlines()]
        return "\n".join([self.headline, *evidence, f"What to do: {self.remedy}"])


class HarnessError(Exception):
    """Something failed for a known cause. It is shown without a traceback."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.headline)
        self.failure = failure


def error(cause: str, summary: str, evidence: Iterable[str] = (), *, remedy: str | None = None) -> HarnessError:
    return HarnessError(Failure.of(cause, summary, evidence, remedy=remedy))


def bad_input(
    summary: str, evidence: Iterable[str] = (), *, remedy: str | None = None, cause: str = "bad-usage"
) -> HarnessError:
    return HarnessError(Failure.of(cause, summary, evidence, remedy=remedy, exit_code=EXIT_BAD_INPUT))


def explain_path_error(path: object, problem: OSError) -> HarnessError:
    remedy = "Check the path, its permissions and those of its folders, and the target of any link in it."
    return bad_input(f"{path}: {problem.strerror}", remedy=remedy)


def is_disk_full(exception: BaseException) -> bool:
    return isinstance(exception, OSError) and exception.errno in (errno.ENOSPC, errno.EDQUOT)


def explain(exception: BaseException) -> Failure:
    """Give any exception a cause, so that none goes unreported."""
    if isinstance(exception, HarnessError):
        return exception.failure
    if is_disk_full(exception):
        return Failure.of("ci-host-exhausted", f"the disk is full: {exception}")
    # Before Python 3.13, Path.resolve turns the error of a symlink loop into a RuntimeError.
    problem = exception.__context__ if type(exception) is RuntimeError else exception
    if isinstance(problem, OSError) and problem.filename and problem.errno in _BAD_PATH_ERRORS:
        return explain_path_error(problem.filename, problem).failure
    summary = f"{type(exception).__name__}: {exception}"
    return Failure.of("harness-error", summary, ["".join(traceback.format_exception(exception))])
