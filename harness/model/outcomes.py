"""How one step or test ended."""

from enum import StrEnum
from typing import NamedTuple

from harness.model.failures import Failure
from harness.model.stored import Stored


class Kind(StrEnum):
    STEP = "step"
    TEST = "test"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Case(NamedTuple):
    kind: Kind
    name: str


PLAN = Case(Kind.STEP, "plan")
PROVISION = Case(Kind.STEP, "provision")
BUILD_OPERATOR = Case(Kind.STEP, "build-operator")
LOAD_IMAGES = Case(Kind.STEP, "load-images")
DEPLOY_OPERATOR = Case(Kind.STEP, "deploy-operator")
WAIT_READY = Case(Kind.STEP, "wait-ready")
COLLECT = Case(Kind.STEP, "collect")
TEARDOWN = Case(Kind.STEP, "teardown")
FINISH = Case(Kind.STEP, "finish")
# In order. The steps of one phase run side by side.
SET_UP_PHASES = ((PLAN,), (PROVISION, BUILD_OPERATOR), (LOAD_IMAGES,), (DEPLOY_OPERATOR,), (WAIT_READY,))
SET_UP = tuple(step for phase in SET_UP_PHASES for step in phase)
WRAP_UP = (COLLECT, TEARDOWN, FINISH)


class Outcome(Stored, frozen=True):
    failure: Failure | None = None
    skip_reason: str | None = None
    seconds: float = 0.0
    note: str = ""
    output: str = ""
    # What it learnt about the build, such as a version. These become the build's metadata.
    facts: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)

    @property
    def status(self) -> Status:
        if self.failure:
            return Status.FAILED
        return Status.SKIPPED if self.skip_reason else Status.PASSED

    @property
    def unfinished(self) -> bool:
        return self.failure is not None and self.failure.cause == "unfinished"


STARTED = Outcome(failure=Failure.of("unfinished", "it started, and no end was recorded"))
