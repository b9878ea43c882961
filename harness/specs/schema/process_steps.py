"""These models define the steps that signal a process, and that wait for a save."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from harness.specs.schema.fields import Replica, SpecModel

_Glob = Annotated[
    str, Field(min_length=1, max_length=200, description="A file's name or path, in which * is any text.")
]


class Signal(SpecModel, frozen=True):
    replica: Replica | None = None
    name: Literal["KILL", "TERM", "INT", "HUP", "USR1", "USR2", "STOP", "CONT"] = "KILL"
    rank: int | None = Field(None, ge=0, description="Signal this local rank, and not the container's first process.")
    during: Literal["save"] | None = Field(default=None, description="Kill the process that next writes a checkpoint.")
    nth: int = Field(1, ge=1, le=1000, description="Kill it in this save, counted from now.")
    file: _Glob | None = None

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.during and (self.name != "KILL" or self.rank is not None):
            raise ValueError("`during: save` kills whichever process writes, so it takes no rank and no other signal")
        if not (self.during or self.replica):
            raise ValueError("should have a replica, or `during: save`")
        if (self.file or self.nth > 1) and not self.during:
            raise ValueError("file and nth need `during: save`")
        return self


class SaveWait(SpecModel, frozen=True):
    count: int = Field(1, ge=1, le=1000, description="Wait for this many more saves.")
    file: _Glob | None = None
    hold: bool = Field(default=False, description="Hold the save after those until the next step has acted.")
