"""An outcome says how one step or test ended."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from harness.model.failures import Failure
from harness.model.sections import Section
from harness.model.stored import Stored


class CaseType(StrEnum):
    STEP = "step"
    TEST = "test"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Mark(StrEnum):
    """A mark is a status as people are shown it. They are listed from the worst to the best."""

    FAILED = "failed"
    UNFINISHED = "unfinished"
    NOT_RUN = "not-run"
    FLAKY = "flaky"
    KNOWN_FAILURE = "known-failure"
    PASSED = "passed"
    SKIPPED = "skipped"


FLAKY_CAUSE = "flaky"
ABORT_CAUSES = ("interrupted", "harness-killed")
# This stands between a spec's name, which cannot hold it, and the number of a repetition.
REPEAT_SIGN = "~"


def choose_mark(cause: str, summary: str, skip_reason: str, *, flaky: bool) -> Mark:
    """Work out a mark from text, for the JUnit files and outcomes that the first release stored."""
    if flaky:
        return Mark.FLAKY
    if cause == "unfinished":
        return Mark.UNFINISHED
    if cause:
        return Mark.NOT_RUN if summary.startswith("not run,") else Mark.FAILED
    if skip_reason:
        return Mark.KNOWN_FAILURE if skip_reason.startswith("known failure") else Mark.SKIPPED
    return Mark.PASSED


class Case(NamedTuple):
    kind: CaseType
    name: str


# Code refers to these steps by name. config/step_table.py declares every step.
PLAN = Case(CaseType.STEP, "plan")
PROVISION = Case(CaseType.STEP, "provision")
BUILD_OPERATOR = Case(CaseType.STEP, "build-operator")
LOAD_IMAGES = Case(CaseType.STEP, "load-images")
DEPLOY_OPERATOR = Case(CaseType.STEP, "deploy-operator")
WAIT_READY = Case(CaseType.STEP, "wait-ready")
COLLECT = Case(CaseType.STEP, "collect")
TEARDOWN = Case(CaseType.STEP, "teardown")
FINISH = Case(CaseType.STEP, "finish")


class Attempt(BaseModel, frozen=True):
    """This is an attempt that failed, and was followed by another."""

    failure: Failure
    started_at: float | None
    seconds: float
    # These are as in its outcome.
    metrics: dict[str, float] = {}
    medians: dict[str, float] = {}
    hardware: str = ""
    sections: tuple[Section, ...] = ()
    folder: str = ""


class Outcome(Stored, frozen=True):
    version: int = 1
    failure: Failure | None = None
    skip_reason: str | None = None
    # The failure is that of an earlier step or of the whole build, which kept this case from running.
    not_run: bool = False
    # The test failed as a known failure says that it does, and so counts as skipped.
    known_failure: bool = False
    # These times are the last attempt's. A case that never ran has no start.
    started_at: float | None = None
    seconds: float = 0.0
    earlier: tuple[Attempt, ...] = ()
    note: str = ""
    output: str = ""
    # These went wrong without failing it.
    warnings: tuple[str, ...] = ()
    # These are what it learnt about the build, such as a version, and become the build's metadata.
    facts: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    # Its pods had shares of GPUs, so its speed and its links between ranks are not those of whole ones.
    shared_gpus: bool = False
    # These are a test's timings and the metrics of its spec, and the medians that some were compared with.
    metrics: dict[str, float] = {}  # noqa: RUF012
    medians: dict[str, float] = {}  # noqa: RUF012
    # This says why a test that passed had some metrics that were compared with nothing.
    not_compared: str = ""
    # A test whose spec has metrics says what it ran on and with, since only values from like builds can be compared.
    hardware: str = ""
    # This says what a test ran, in the form of model/inputs.py.
    inputs: str = ""
    # The job was fitted to the cluster, and so the result says nothing of these.
    fitted: bool = False
    untested: tuple[str, ...] = ()
    # A tool may add these to the case's card in the page.
    sections: tuple[Section, ...] = ()
    # This is where its record and logs are, relative to artifacts/, if that is not the test's usual folder.
    folder: str = ""
    # A tool's later cases read this. They may run on another host, which does not have this one's files.
    handover: dict[str, Any] = {}  # noqa: RUF012

    @classmethod
    def from_bytes(cls, data: bytes, source: object) -> Self:
        outcome = super().from_bytes(data, source)
        if "not_run" in outcome.model_fields_set:
            return outcome
        # The first release stored these two fields only as text.
        cause, summary = (outcome.failure.cause, outcome.failure.summary) if outcome.failure else ("", "")
        mark = choose_mark(cause, summary, outcome.skip_reason or "", flaky=False)
        return outcome.model_copy(update={"not_run": mark is Mark.NOT_RUN, "known_failure": mark is Mark.KNOWN_FAILURE})

    @property
    def status(self) -> Status:
        if self.failure:
            return Status.FAILED
        return Status.SKIPPED if self.skip_reason else Status.PASSED

    @property
    def mark(self) -> Mark:
        if self.earlier and (not self.failure or self.failure.cause == FLAKY_CAUSE):
            return Mark.FLAKY
        if self.unfinished:
            return Mark.UNFINISHED
        if self.failure:
            return Mark.NOT_RUN if self.not_run else Mark.FAILED
        if self.skip_reason:
            return Mark.KNOWN_FAILURE if self.known_failure else Mark.SKIPPED
        return Mark.PASSED

    @property
    def failed_attempts(self) -> tuple[Attempt, ...]:
        if not self.failure or self.mark is Mark.FLAKY:
            return self.earlier
        return (*self.earlier, Attempt(**{name: getattr(self, name) for name in Attempt.model_fields}))

    @property
    def fit_label(self) -> str:
        if not self.fitted:
            return ""
        return f"fitted; not tested: {', '.join(self.untested)}" if self.untested else "fitted"

    @property
    def unfinished(self) -> bool:
        return self.failure is not None and self.failure.cause == "unfinished"


STARTED = Outcome(failure=Failure.of("unfinished", "it started, and no end was recorded"))
