"""These are the `tool_options` of a rehearsal."""

from pydantic import BaseModel, Field


class Options(BaseModel, frozen=True, extra="forbid"):
    progress: str = ""
    saves: int = Field(5, ge=3, le=1000)
