"""These parts of a spec follow a job's training, and compare it with that of an unbroken run."""

from typing import Self

from pydantic import Field, FiniteFloat, model_validator

from harness.specs.schema.fields import Replica, Seconds, SpecModel


class Train(SpecModel, frozen=True):
    saves: int = Field(0, ge=0, description="It has saved this many checkpoints, since the test began.")
    losses: int = Field(0, ge=0, description="It has logged this many losses.")
    step: int = Field(0, ge=0, description="It has reached this step.")
    seconds: float = Field(0, ge=0, description="Its last save came this long after its first.")
    freeze_after: Seconds | None = Field(
        default=None, description="Then freeze the job this long after a save, until the step `recover`."
    )

    @model_validator(mode="after")
    def _check_goal(self) -> Self:
        if not (self.saves or self.losses or self.step or self.seconds):
            raise ValueError("should have at least one of saves, losses, step and seconds")
        return self


class Recover(SpecModel, frozen=True):
    patience: Seconds = Field(120, description="Submit the job again once it has made no progress for this long.")


class Resumes(SpecModel, frozen=True):
    replica: Replica = Field(description="This replica's log has the losses.")
    losses: dict[int, FiniteFloat] = Field(min_length=1, description="These are an unbroken run's, by step.")
    validation: dict[int, FiniteFloat] = Field(default_factory=dict, description="These are its validation losses.")
    tolerance: FiniteFloat = Field(0, ge=0, description="A loss may be this far off, beyond its last printed digit.")

    @property
    def last_step(self) -> int:
        return max(self.losses)
