"""An Airflow task and `tfjob-harness step` exchange these messages. They may be in different environments."""

import contextlib
import json
from collections.abc import Container, Sequence
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from harness.model.failures import Failure, error
from harness.model.outcomes import Case
from harness.model.stored import Stored

# These are the mapped tasks. A state's key adds the index, as in `test_0`.
PARALLEL_TASK = "test"
EXCLUSIVE_TASK = "exclusive-test"
# This starts a line of the step's output, before its reply, that gives the seconds within which it will say more.
LIMIT_PREFIX = b"limit "
# Raise this whenever a message changes, since a DAG and a step of different releases are refused by it.
_PROTOCOL = 3
RUN_AGAIN = "Trigger a new run, or clear all of this one."


class DagRun(BaseModel, frozen=True):
    job: str
    id: str
    # This is Airflow's run type, such as scheduled, backfill or manual.
    type: str
    # This is the moment that the run stands for, if any.
    date: AwareDatetime | None = None
    params: dict[str, Any] = Field(default_factory=dict)


class ManualMark(BaseModel, frozen=True):
    """Someone gave this state to a task, or to the whole run if there is no task."""

    task: str | None = None
    state: str


class StepRequest(Stored, frozen=True):
    version: int = _PROTOCOL
    action: Literal["open", "run", "give-up", "abandon", "finish", "bisect"]
    run: DagRun
    # This is the build's folder, or its address in a bucket.
    build: str | None = None
    case: Case | None = None
    # This tells `finish` how the scheduler saw each task end.
    states: dict[str, str | None] = Field(default_factory=dict)
    marks: tuple[ManualMark, ...] = ()
    # This tells `give-up` why the task ended the process that ran the case, and `finish` why there is no build.
    failure: Failure | None = None


class StepReply(Stored, frozen=True):
    version: int = 1
    build: str | None = None
    link: str | None = None
    parallel: tuple[str, ...] = ()
    exclusive: tuple[str, ...] = ()
    # By then every step of the build has had its time.
    seconds: float | None = None
    failure: Failure | None = None
    skip_reason: str | None = None
    # The task was cleared, and this is the case's earlier result.
    is_repeated: bool = False
    # Only `finish` sets the rest.
    summary: str = ""
    commit: str | None = None
    flaky_tests: str = ""
    warning: str = ""
    # These are the first few failures, each as its case, its cause and its summary.
    failures: tuple[tuple[str, str, str], ...] = ()
    failure_count: int = 0
    # This is the id of a build whose failures call for a bisect.
    bisect: str = ""
    junit: dict[str, str] = Field(default_factory=dict)


def find_test_tasks(parallel: Sequence[Case], exclusive: Sequence[Case], keys: Container[str]) -> dict[Case, str]:
    """Return the key of each test's task. A map that was never expanded has one key for all of its tests."""
    return {
        case: f"{task}_{number}" if f"{task}_{number}" in keys else task
        for task, cases in ((PARALLEL_TASK, parallel), (EXCLUSIVE_TASK, exclusive))
        for number, case in enumerate(cases)
    }


def parse_request(data: bytes) -> StepRequest:
    # A request with no version is reported below, as damaged.
    with contextlib.suppress(ValueError, KeyError, TypeError):
        if json.loads(data)["version"] != _PROTOCOL:
            summary = "the DAG and `tfjob-harness step` are from different releases of tfjob-harness"
            remedy = "Install the same release beside Airflow and in the environment that `command` names."
            raise error("airflow-failed", summary, remedy=remedy)
    return StepRequest.from_bytes(data, "the request on standard input")
