"""Pydantic's findings, in words for the person who wrote the file."""

import difflib
import typing
from collections.abc import Iterable, Iterator

from pydantic import BaseModel, ValidationError

Location = tuple[str | int, ...]


def suggest(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def describe(problem: ValidationError, model: type[BaseModel]) -> Iterator[tuple[Location, str]]:
    for finding in problem.errors():
        location = finding["loc"]
        if finding["type"] == "extra_forbidden":
            message = f"unknown key; {suggest(str(location[-1]), _keys_at(model, location[:-1]))}"
        elif finding["type"] == "model_type":
            message = "should be a mapping"
        else:
            message = finding["msg"].removeprefix("Value error, ").removeprefix("Input ")
        yield location, f"{'.'.join(map(str, location))}: {message}".removeprefix(": ")


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for key in location:
        if key in model.model_fields:
            annotation = model.model_fields[str(key)].annotation
            candidates = (annotation, *typing.get_args(annotation))
            model = next((c for c in candidates if isinstance(c, type) and issubclass(c, BaseModel)), model)
    return [field.alias or name for name, field in model.model_fields.items()]
