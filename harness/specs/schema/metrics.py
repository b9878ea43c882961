"""This model defines an entry of a Test's `metrics`."""

import re
from collections import Counter
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from harness.model.metrics import BUILT_IN, RESERVED_NAMES, TIMINGS
from harness.specs.schema.fields import Name, Pattern, Replica, SpecModel

_Number = Annotated[float, Field(allow_inf_nan=False)]
_Fraction = Annotated[_Number, Field(ge=0)]


def _check_name(name: str) -> str:
    if name in RESERVED_NAMES:
        raise ValueError("is the name of a property that the harness writes in JUnit; choose another")
    return name


def _check_one_group(pattern: str) -> str:
    if (groups := re.compile(pattern).groups) != 1:
        raise ValueError(
            rf"should have one group, around the number, as in 'rate (\S+)'; it has {groups}. Write others as (?:...)"
        )
    return pattern


def _check_drop(fraction: float) -> float:
    if fraction >= 1:
        raise ValueError("should be a fraction below 1, such as 0.2 for a fall of 20%")
    return fraction


class Metric(SpecModel, frozen=True):
    name: Annotated[Name, AfterValidator(_check_name)]
    replica: Replica | None = None
    pattern: Annotated[Pattern, AfterValidator(_check_one_group)] | None = Field(
        default=None, description="The value is this pattern's group, in the last line of the log that matches."
    )
    every_line: bool = Field(
        default=False, description="Every line that matches must be finite and within min and max, not only the last."
    )
    min: _Number | None = None
    max: _Number | None = None
    max_drop: Annotated[_Fraction, AfterValidator(_check_drop)] | None = Field(
        default=None, description="The value may be this fraction below the median of recent builds."
    )
    max_rise: _Fraction | None = Field(
        default=None, description="The value may be this fraction above the median of recent builds."
    )

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.name in TIMINGS and (self.replica or self.pattern):
            raise ValueError(f"the harness measures {self.name} itself, so it takes limits, and no replica or pattern")
        if not (self.replica and self.pattern) and (self.name not in BUILT_IN or self.replica or self.pattern):
            raise ValueError(f"should have a replica and a pattern, or be one of {', '.join(BUILT_IN)}")
        if self.every_line and not self.pattern:
            raise ValueError("every_line is for a metric that has a pattern")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("its min is above its max")
        return self

    @property
    def needs_history(self) -> bool:
        return self.max_drop is not None or self.max_rise is not None


def _refuse_duplicates(metrics: tuple[Metric, ...]) -> tuple[Metric, ...]:
    for name, count in Counter(metric.name for metric in metrics).items():
        if count > 1:
            raise ValueError(f"has {count} entries named {name}")
    return metrics


Metrics = Annotated[tuple[Metric, ...], Field(max_length=50), AfterValidator(_refuse_duplicates)]
