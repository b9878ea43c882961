"""Keeping credentials out of everything that is stored or shown.

There is one list of known secrets for the whole process, so that no caller can forget to pass it on.
"""

import base64
import binascii
import json
import re
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from harness.model.objects import Json, walk

MASK = "[redacted]"
# Masking shorter values, such as "true" or "admin", would make every log unreadable.
SHORTEST_SECRET = 6

_SECRET_NAME = re.compile(
    r"(?i)(?:^|[_.-])(?:(?:secret|api|access|private)_?key|passw(?:or)?d|secret|token|credentials?)$"
)
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?P<keep>)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\\[rn]|[\sA-Za-z0-9+/=])*(?:-----END [A-Z ]{0,32}-----)?",
        r"(?P<keep>)eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
        r"(?P<keep>)(?:ya29\.[\w.-]{16,}|AIza[\w-]{35}|gh[pousr]_\w{30,}|github_pat_\w{30,}|AKIA[A-Z0-9]{16})",
        r"(?P<keep>(?:[Bb]earer|[Aa]uthorization: Basic) )[\w.~+/=-]{16,}",
        r"(?P<keep>://)[^\s/@:]{0,256}:[^\s/@]{1,512}(?=@)",
    )
]
_known: list[str] = []
_adding = threading.Lock()


def protect(secret: str) -> None:
    """Mask this value from now on: as it is, line by line, in base64 and as JSON spells it."""
    global _known
    if len(secret.strip()) < SHORTEST_SECRET:
        return
    raw = secret.encode(errors="replace")
    forms = {secret.strip(), json.dumps(secret)[1:-1], base64.b64encode(raw).decode()}
    forms.update(line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_SECRET)
    with _adding:
        _known = sorted(forms.union(_known), key=len, reverse=True)


def protect_secrets_in(manifest: Json) -> None:
    for secret in _secret_values(manifest):
        protect(secret)


def protect_variables(variables: Mapping[str, str]) -> None:
    protect_secrets_in({"env": [{"name": name, "value": value} for name, value in variables.items()]})


def _secret_values(manifest: Json) -> Iterator[str]:
    if manifest.get("kind") == "Secret":
        yield from map(str, _values(manifest.get("stringData")))
        for encoded in map(str, _values(manifest.get("data"))):
            try:
                yield base64.b64decode(encoded).decode()
            except (binascii.Error, ValueError):
                yield encoded
    for variable in walk(manifest):
        if isinstance(variable.get("value"), str) and _SECRET_NAME.search(str(variable.get("name", ""))):
            yield variable["value"]


def _values(field: object) -> list[object]:
    return list(field.values()) if isinstance(field, dict) else []


def longest_secret() -> int:
    return len(_known[0].encode(errors="replace")) if _known else 0


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    for shape in _SHAPES:
        text = shape.sub(_masked, text)
    return text


def _masked(found: re.Match[str]) -> str:
    return found["keep"] + MASK


def redact_values(data: Any) -> Any:
    """Redact before serialising, because afterwards quoting and line folding would hide a secret."""
    if isinstance(data, dict):
        return {key: redact_values(value) for key, value in data.items()}
    if isinstance(data, list):
        return [redact_values(item) for item in data]
    return redact(data) if isinstance(data, str) else data
