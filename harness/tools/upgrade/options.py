"""An upgrade has no `tool_options`. Its flags name code to run, and so are settings."""

from pydantic import BaseModel


class Options(BaseModel, frozen=True, extra="forbid"):
    pass
