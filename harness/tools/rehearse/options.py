"""These are the `tool_options` of a rehearsal."""

from pydantic import BaseModel, Field, field_validator

FAULTS = PREEMPTED, KILLED, KILLED_WHILE_SAVING, NODE_LOST = "preempted", "killed", "killed-while-saving", "node-lost"


class Options(BaseModel, frozen=True, extra="forbid"):
    progress: str = ""
    saves: int = Field(5, ge=3, le=1000)
    # Commas separate them.
    faults: str = ",".join(FAULTS)

    @field_validator("faults")
    @classmethod
    def _check_faults(cls, faults: str) -> str:
        names = [name.strip() for name in faults.split(",")]
        if not set(names) <= set(FAULTS):
            raise ValueError(f"should be one or more of {', '.join(FAULTS)}, with commas between them")
        return ",".join(name for name in FAULTS if name in names)
