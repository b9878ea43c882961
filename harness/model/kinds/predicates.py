"""A description names fields by dotted paths, and says when something holds by predicates over them.

A predicate is terms joined by `and`. A term is `PATH`, `not PATH`, or a comparison with `=`, `!=` or `<`.
"""

import functools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from harness.model.objects import Json, dig

ALWAYS = "always"
_ROOTS = ("spec", "metadata", "status", "role", "exit_code")
_PATH = rf"(?:{'|'.join(_ROOTS)})(?:\.[\w-]+)*"
_TERM = re.compile(rf"(?P<negated>not )?(?P<path>{_PATH})|(?P<left>{_PATH}) ?(?P<sign>!=|=|<) ?(?P<right>[^\s=<>]+)")


class Term(NamedTuple):
    path: str
    sign: str
    right: str = ""


def read(data: Any, path: str, default: Any = None) -> Any:
    """Return the value at a path. An empty path leads nowhere."""
    return dig(data, *path.split("."), default=default) if path else default


def nest(path: str, value: Any) -> Json:
    """Return a merge patch that sets this path."""
    first, _, rest = path.partition(".")
    return {first: nest(rest, value) if rest else value}


def write(data: Json, path: str, value: Any) -> None:
    """Set a path in place, or remove it if the value is None."""
    *parents, key = path.split(".")
    if value is None:
        holder = dig(data, *parents, default={})
        # An empty mapping may mean something that its absence does not, as a JobSet's failurePolicy does.
        if holder.pop(key, None) is not None and not holder and len(parents) > 1:
            write(data, ".".join(parents), None)
        return
    for parent in parents:
        data[parent] = data.get(parent) or {}
        data = data[parent]
    data[key] = value


@functools.cache
def parse(predicate: str) -> tuple[Term, ...]:
    if predicate == ALWAYS:
        return ()
    terms = []
    for text in " ".join(predicate.split()).split(" and "):
        if not (found := _TERM.fullmatch(text)):
            forms = "PATH, not PATH, PATH=VALUE, PATH!=VALUE or PATH<VALUE"
            raise ValueError(f"cannot read `{text[:100]}`; write {forms}, where PATH starts with `spec.` or `role.`")
        sign = found["sign"] or ("unset" if found["negated"] else "set")
        terms.append(Term(found["path"] or found["left"], sign, found["right"] or ""))
    return tuple(terms)


def holds(predicates: Iterable[str], scope: Json) -> bool:
    """Return whether any of the predicates is true of a job, which may have a `role` and an `exit_code` beside it."""
    return any(all(_is_true(term, scope) for term in parse(predicate)) for predicate in predicates)


def _is_true(term: Term, scope: Json) -> bool:
    left = _list_values(scope, term.path)
    if term.sign in ("set", "unset"):
        return any(value != "false" for value in left) == (term.sign == "set")
    right = _list_values(scope, term.right) if term.right.startswith(("spec.", "role.")) else [term.right]
    if term.sign == "<":
        return any(int(one) < int(other) for one in left for other in right if one.isdecimal() and other.isdecimal())
    return bool({*left} & {*right}) == (term.sign == "=")


def _list_values(scope: Json, path: str) -> list[str]:
    """Return, as text, what is at a path. Where it crosses a list, every item counts."""
    found: list[Any] = [scope]
    for key in path.split("."):
        values = (each.get(key) for each in found if isinstance(each, dict))
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [str(value).lower() if isinstance(value, bool) else str(value) for value in found if value is not None]
