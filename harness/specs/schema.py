"""What a spec may say. docs/specs.md explains each field."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field

from harness.model import tfjob
from harness.model.objects import Json

Capability = Literal["gpu", "builtin-images"]


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError("should be up to 100 letters, digits, '.', '_' and '-', starting with a letter or digit")
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as problem:
        raise ValueError(f"is not a regular expression: {problem}") from problem
    return text


# Safe as a folder's name and in any dashboard.
Name = Annotated[str, AfterValidator(_name)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]


class LogExpectation(BaseModel, frozen=True, extra="forbid"):
    replica: str
    matches: Annotated[str, AfterValidator(_pattern)]


class Expectations(BaseModel, frozen=True, extra="forbid"):
    outcome: Literal["Succeeded", "Failed"] = "Succeeded"
    logs: tuple[LogExpectation, ...] = ()


class TestDocument(BaseModel, frozen=True, extra="forbid"):
    kind: Literal["Test"]
    version: Literal[1] = 1
    name: Name
    description: str = ""
    # A TFJob, or the path of a file with one. The loader checks it, to give better messages than a union would.
    job: Any
    tags: tuple[Name, ...] = ()
    # Causes that would end another test early, and that this one brings about on purpose.
    tolerates: tuple[str, ...] = ()
    requires: tuple[Capability, ...] = ()
    disruptive: bool = False
    timeout: Seconds | None = None
    expect: Expectations = Expectations()


@dataclass(frozen=True)
class Spec:
    name: str
    source: Path
    job: Json
    # Created in the test's namespace before the job.
    companions: tuple[Json, ...]
    declared: TestDocument
    notices: tuple[str, ...] = ()

    @property
    def runs_alone(self) -> bool:
        return self.declared.disruptive

    @property
    def requires(self) -> set[Capability]:
        return set(self.declared.requires) | ({"gpu"} if tfjob.asks_for_gpu(self.job) else set())
