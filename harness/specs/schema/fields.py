"""Several parts of a spec, and the settings, share these types."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema

from harness.specs.problems import suggest

ADDON = "addon:"
_ADDON_PATTERN = f"^{ADDON}[a-z0-9][a-z0-9-]*$"
_CAPABILITIES = (
    "any-gpu", "api-faults", "builtin-images", "egress", "gpu", "gpu-pair", "memory-limits", "multi-gpu", "multi-node",
    "node-faults", "own-namespace", "partitions", "played-pods", "process-faults", "registry", "services", "storage",
)  # fmt: skip


def _check_capability(text: str) -> str:
    if text not in _CAPABILITIES and not re.fullmatch(_ADDON_PATTERN, text):
        raise ValueError(f"{text[:100]} is not a choice; {suggest(text, (*_CAPABILITIES, f'{ADDON}NAME'))}")
    return text


Capability = Annotated[
    str,
    AfterValidator(_check_capability),
    WithJsonSchema({"type": "string", "anyOf": [{"enum": list(_CAPABILITIES)}, {"pattern": _ADDON_PATTERN}]}),
]


class SpecModel(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """This is the base of every part of a spec. Fields' descriptions reach editors through the JSON Schema."""


def require_match(pattern: str, advice: str) -> AfterValidator:
    """Return a validator that gives the advice, where pydantic's own would quote the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def check_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as problem:
        raise ValueError(f"is not a regular expression: {problem}") from problem
    return text


_NAME_ADVICE = "should be up to 100 letters, digits, '.', '_' and '-', starting with a letter or digit"
_REPLICA_ADVICE = "should be a role and an index, such as worker-0"
_OBJECT_ADVICE = "should be KIND/NAME or KIND.GROUP/NAME, such as configmap/results"

# Such a name is safe as a folder's name and in any dashboard.
Name = Annotated[str, require_match(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", _NAME_ADVICE)]
Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(check_pattern)]
Replica = Annotated[str, require_match(r"[A-Za-z][\w-]*-\d{1,9}", _REPLICA_ADVICE), AfterValidator(str.lower)]
ObjectName = Annotated[str, require_match(r"[A-Za-z][\w.-]*/[\w$*][\w.:${} *-]*", _OBJECT_ADVICE)]


def get_only_field(part: SpecModel, fields: tuple[str, ...]) -> str:
    given = [field for field in fields if getattr(part, field) is not None]
    if len(given) != 1:
        has = f"; it has {' and '.join(given)}" if given else ""
        raise ValueError(f"should have exactly one of {', '.join(fields)}{has}")
    return given[0]


def refuse_misplaced(part: SpecModel, main: str, belongs_with: dict[str, tuple[str, ...]]) -> None:
    for field, mains in belongs_with.items():
        if field in part.model_fields_set and main not in mains:
            name = type(part).model_fields[field].alias or field
            raise ValueError(f"{name} goes with {', '.join(mains)}, not {main}")
