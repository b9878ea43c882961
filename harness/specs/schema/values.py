"""Check a manifest, or a part of one, against a schema of kube/schemas.py."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from harness.kube import schemas
from harness.kube.schemas import Schema
from harness.model import pods
from harness.model.objects import Json, dig
from harness.model.text import shorten
from harness.specs.problems import FieldProblem, Location, find_near, suggest

_PLAIN_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "bool": ((bool,), "true or false"),
    "bytes": ((str,), "text"),
    "datetime": ((str,), "a time"),
    "float": ((int, float), "a number"),
    "int": ((int,), "a whole number"),
    "str": ((str,), "text"),
    schemas.INT_OR_TEXT: ((int, str), "a whole number or text"),
}
# The client calls these text, but Kubernetes takes a number too.
_QUANTITIES = ("divisor", "limits", "overhead", "requests", "sizeLimit")
_QUANTITY = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?\d{1,3})?")
_PLACEHOLDERS = {
    r"\{\{": "is part of a template; render the file first, as in `helm template CHART | tfjob-harness run -`",
    r"\$[{(]?\w": "has a variable that was not filled in; "
    "fill in shell variables first, as in `envsubst < FILE | tfjob-harness validate -`",
    r"<.*>|\[[A-Za-z_ -]+\]|\{.*\}|[A-Z]{2,}_[A-Z]{2,}|^[A-Z]{4,}\b": "has a placeholder",
}


def find_problems(value: Any, schema: Schema, at: Location = ()) -> Iterator[FieldProblem]:
    for place, part, rules in walk(value, schema, at):
        if "types" in rules and isinstance(part, dict):
            yield from _check_keys(part, rules, place)
            if rules.get("model") == "V1ResourceRequirements":
                yield from _check_requests(part, place)
        elif problem := _check_type(part, rules) or _check_bounds(part, rules):
            yield place, problem


def walk(value: Any, schema: Schema, at: Location = ()) -> Iterator[tuple[Location, Any, Json]]:
    """Yield each part of the value that the schema knows, with its place and its own schema as a mapping."""
    if value is None:
        return
    rules = expand(schema)
    yield at, value, rules
    if "items" in rules and isinstance(value, list):
        for position, item in enumerate(value):
            yield from walk(item, rules["items"], (*at, position))
    elif "types" in rules and isinstance(value, dict):
        for key, item in value.items():
            if inner := rules["types"].get(key, rules.get("others")):
                yield from walk(item, inner, (*at, key))


def expand(schema: Schema) -> Json:
    if isinstance(schema, str):
        return _expand_name(schema)
    if "model" in schema:
        base = _expand_name(schema["model"])
        return base | {"types": base["types"] | schema["types"]}
    return schema


@functools.cache
def _expand_name(name: str) -> Json:
    if name.startswith("[]"):
        return {"items": name[2:]}
    if name.startswith("{}"):
        return {"types": {}, "others": name[2:]}
    if not (model := schemas.load().get(name)):
        return {"type": name}
    types = model["types"]
    quantities = {key: re.sub(r"\bstr$", schemas.QUANTITY, types[key]) for key in types if key in _QUANTITIES}
    return {"model": name, "types": types | quantities, "required": model["required"]}


def describe_placeholder(text: str) -> str | None:
    return next((why for pattern, why in _PLACEHOLDERS.items() if re.search(pattern, text[:300])), None)


def is_known(value: Any) -> bool:
    """Say whether the value is text with no built-in variable, which is filled in only once the test runs."""
    return isinstance(value, str) and "${{" not in value


def _check_keys(value: Json, rules: Json, at: Location) -> Iterator[FieldProblem]:
    types = rules["types"]
    unknown = [] if "others" in rules else [key for key in value if key not in types]
    for key in unknown:
        yield (*at, key), f"unknown key; {suggest(str(key), types) if types else 'leave this mapping empty'}"
    # A required key that is misspelt has been reported already.
    meant = {find_near(str(key), types) for key in unknown}
    for key in rules.get("required", ()):
        if value.get(key) is None and key not in meant:
            yield (*at, key), "is required"


def _check_type(value: Any, rules: Json) -> str | None:
    if "types" in rules:
        return "should be a mapping"
    if "items" in rules:
        return None if isinstance(value, list) else "should be a list"
    if rules["type"] == schemas.QUANTITY:
        return _check_quantity(value)
    if rules["type"] not in _PLAIN_TYPES:
        return None
    wanted, title = _PLAIN_TYPES[rules["type"]]
    # kubectl sends 2.0 as 2.
    if type(value) in wanted or (int in wanted and isinstance(value, float) and value.is_integer()):
        return None
    if isinstance(value, str):
        return f"should be {title}, and {describe_placeholder(value) or 'is text'}"
    if str in wanted and isinstance(value, int | float):
        return f"should be {title}; put it in quotes"
    return f"should be {title}"


def _check_bounds(value: Any, rules: Json) -> str | None:
    if len(rules) == 1 or (isinstance(value, str) and not is_known(value)):
        return None
    if "enum" in rules and value not in rules["enum"]:
        choices = [str(choice) for choice in rules["enum"] if choice not in (None, "")]
        return f"{shorten(str(value), 100)} is not a choice; {suggest(str(value), choices)}"
    if isinstance(value, str):
        size, least, most, wording = len(value), "minLength", "maxLength", "should have a length of"
    elif isinstance(value, list):
        size, least, most, wording = len(value), "minItems", "maxItems", "should have a length of"
    elif isinstance(value, int | float):
        size, least, most, wording = value, "minimum", "maximum", "should be"  # type: ignore[assignment]
    else:
        return None
    if size < rules.get(least, size):
        return f"{wording} at least {rules[least]:,}"
    if size > rules.get(most, size):
        return f"{wording} at most {rules[most]:,}"
    if isinstance(value, str) and "pattern" in rules and not _matches(rules["pattern"], value):
        return f"should match {shorten(rules['pattern'], 200)}"
    return None


def _matches(pattern: str, text: str) -> bool:
    # The API server's patterns are Go's, which RE2 reads in the same way.
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return bool(re2.search(pattern, text, options))
    except (re2.error, UnicodeError):
        return True  # The API server refuses such a CRD, which is not this manifest's fault.


def _check_quantity(value: Any) -> str | None:
    text = str(value).strip()
    if "${{" in text or _QUANTITY.fullmatch(text):
        return None
    return f"{shorten(text, 100)} {describe_placeholder(text) or 'is not a quantity, such as 500m, 2 or 4Gi'}"


def _check_requests(resources: Json, at: Location) -> Iterator[FieldProblem]:
    requests = resources.get("requests")
    for name, request in requests.items() if isinstance(requests, dict) else {}.items():
        limit = dig(resources, "limits", name)
        amounts = [str(each).strip() for each in (request, request if limit is None else limit)]
        if not all(_QUANTITY.fullmatch(amount) and len(amount) < 100 for amount in amounts):
            continue
        asked, most = map(pods.parse_quantity, amounts)
        if asked > most:
            yield (*at, "requests", name), f"{amounts[0]} is more than the limit of {amounts[1]}"
        elif _needs_equal_limit(str(name)) and (limit is None or asked < most):
            yield (*at, "requests", name), f"Kubernetes needs an equal limit; write `{name}: {amounts[0]}` under limits"


def _needs_equal_limit(resource: str) -> bool:
    """Say whether Kubernetes refuses to overcommit this resource, as it does any device."""
    return resource.startswith("hugepages-") or ("/" in resource and "kubernetes.io/" not in resource)
