"""Mask the secrets in a whole file, so that it stays valid in its format.

`files.replace`, the bucket's store and the terminal pass everything through `redact_file`, so no caller need mask.
A structured file is masked value by value, since quoting and folding would hide a secret in its text.
"""

import functools
import html
import json
import re
from collections.abc import Callable
from typing import Any

from harness.model.kinds.registry import KINDS
from harness.model.objects import Json, dig
from harness.model.redaction import (
    MASK,
    holds_secret,
    protect,
    redact,
    redact_message,
    redact_name,
    redact_shapes,
    redact_token,
)
from harness.model.secret_values import is_secret_name, is_secret_object

_Redactor = Callable[[str], str]

_GENERATED_VARIABLES = [name for kind in KINDS.values() for name in kind.operator.generated_variables]
# Diagnosis matches Kubernetes objects with each other by these fields.
_IDENTIFYING_FIELDS = re.compile(
    r"name|.*Name|namespace|kind|apiVersion|labels|selector|nodeSelector|image|type|phase|reason|.*Policy"
)
# In the harness's own records, these fields say where to find a test, a file, a cluster or an object again.
_ADDRESS_FIELDS = re.compile(
    r"name|spec|specs|source|beside|parallel|exclusive|file|replica|container|working_folder|results|job_name|build"
    r"|link|host|kubeconfig|context|server|ctr|mounts|project|cluster|namespace|paths?|found|inherited|addons"
    r"|result|cause|change|finalizers|private_file|(.*_)?u?id"
)
# These fields hold what a user gave to a program, or what a program said.
_CONTENT_FIELDS = ("value", "command", "args", "entrypoint", "data", "stringData", "binaryData", "annotations")
# These are tables of a user's values, by name.
_VARIABLE_TABLES = ("env", "var", "variables")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,18}Z")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Prow finds builds by these files, which hold only an id or an address.
_POINTER_FILE = re.compile(r"(latest-build|\d+)\.txt")
_TAG_OR_TEXT = re.compile(r"(?P<style><style>.*?</style>)|(?P<tag><[^<>]*>)|[^<]+", re.DOTALL)
_ATTRIBUTE = re.compile(r'(?<=\s)(?P<name>[\w:-]+)="(?P<value>[^"]*)"')
_ADDRESS_ATTRIBUTES = ("name", "classname", "type", "id", "class", "href")


def redact_file(name: str, data: bytes) -> bytes:
    """Return the content with every secret masked. The name's suffix gives the format."""
    text = data.decode(errors="surrogateescape")
    masked = _redact_content(name.rpartition("/")[2], text)
    return data if masked == text else masked.encode(errors="backslashreplace")


def protect_masked_values(exact: Any, masked: Any) -> None:
    """Learn what another process knew to be secret, from a document and the copy of it that was stored."""
    if isinstance(exact, dict) and isinstance(masked, dict):
        for key in exact.keys() & masked.keys():
            protect_masked_values(exact[key], masked[key])
    elif isinstance(exact, list) and isinstance(masked, list):
        for pair in zip(exact, masked, strict=False):
            protect_masked_values(*pair)
    elif isinstance(masked, str) and MASK in masked:
        protect(str(exact))


def _redact_content(name: str, text: str) -> str:
    if name.endswith(".json"):
        return _redact_json(text)
    if name.endswith((".yaml", ".yml")):
        return _redact_yaml(text)
    if name.endswith((".xml", ".html")):
        return _redact_markup(text)
    if _POINTER_FILE.fullmatch(name):
        return redact_shapes(text)
    # The harness writes its own sentences to .txt files. Anything else is taken for a program's output.
    return redact_message(text) if name.endswith(".txt") else redact(text)


def _redact_json(text: str) -> str:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return redact_message(text)
    masked = redact_document(document)
    return text if masked == document else json.dumps(masked, indent=1) + "\n"


def _redact_yaml(text: str) -> str:
    import yaml

    try:
        documents = list(yaml.load_all(text, yaml.CSafeLoader))
    except (yaml.YAMLError, ValueError):
        return redact(text)
    masked = redact_document(documents)
    return text if masked == documents else yaml.dump_all(masked, Dumper=yaml.CSafeDumper, sort_keys=False)


def _redact_markup(text: str) -> str:
    if not holds_secret(html.unescape(text)):
        return text

    def redact_attribute(found: re.Match[str]) -> str:
        redactor = redact_shapes if found["name"] in _ADDRESS_ATTRIBUTES else _redact_own_field
        return f'{found["name"]}="{_redact_escaped(found["value"], redactor)}"'

    def redact_part(found: re.Match[str]) -> str:
        if found["style"]:
            return found[0]
        if found["tag"]:
            return _ATTRIBUTE.sub(redact_attribute, found[0])
        return _redact_escaped(found[0], redact_message)

    return _TAG_OR_TEXT.sub(redact_part, text)


def _redact_escaped(escaped: str, redactor: _Redactor) -> str:
    text = html.unescape(escaped)
    masked = redactor(text)
    return escaped if masked == text else html.escape(masked)


def _redact_own_field(text: str) -> str:
    """Mask a field of the harness's own. One with no space is a name or a choice, which code may read back."""
    return redact_message(text) if " " in text else redact_token(text)


def redact_document(document: Any) -> Any:
    # A record has many states of each object, so most of its strings repeat.
    @functools.cache
    def redact_string(text: str, redactor: _Redactor) -> str:
        return text if redactor is not redact and _TIMESTAMP.fullmatch(text) else redactor(text)

    def redact_key(key: Any, redactor: _Redactor) -> Any:
        return redact_string(key, redact_name) if redactor is redact and isinstance(key, str) else key

    def visit(data: Any, redactor: _Redactor) -> Any:
        if isinstance(data, str):
            return redact_string(data, redactor)
        if isinstance(data, list):
            return [visit(item, redactor) for item in data]
        if isinstance(data, dict):
            # A Kubernetes object begins here.
            if redactor in (_redact_own_field, redact_shapes):
                redactor = redact_message if dig(data, "metadata", "name") else _redact_own_field
            return {
                redact_key(key, redactor): visit(value, _choose_redactor(data, str(key), value, redactor))
                for key, value in _mask_secret_fields(data, is_content=redactor is redact).items()
            }
        if redactor is redact and isinstance(data, int) and holds_secret(str(data)):
            return MASK
        return data

    return visit(document, _redact_own_field)


def _choose_redactor(holder: Json, key: str, value: Any, inherited: _Redactor) -> _Redactor:
    if inherited in (redact, redact_name) or holder.get("name") in _GENERATED_VARIABLES:
        return inherited
    # The message of a container that has exited is the end of its log.
    if key in _CONTENT_FIELDS or (key == "message" and "exitCode" in holder):
        return redact
    if (key in _VARIABLE_TABLES and isinstance(value, dict)) or (is_secret_name(key) and isinstance(value, str)):
        return redact
    if inherited is _redact_own_field:
        # A step's reply holds its JUnit files by name.
        if key.endswith(".xml"):
            return _redact_markup
        return redact_shapes if _ADDRESS_FIELDS.fullmatch(key) else inherited
    # A uid is random, so a secret can be in it only by chance.
    if key == "uid":
        return str
    return redact_name if _IDENTIFYING_FIELDS.fullmatch(key) else inherited


def _mask_secret_fields(node: Json, *, is_content: bool) -> Json:
    """Mask the fields that are secret by their position, however short their values are."""
    if node.get("value") and isinstance(node["value"], str) and is_secret_name(str(node.get("name", ""))):
        return node | {"value": MASK}
    # kubectl keeps a copy of the whole object here, with its data and variables.
    if _LAST_APPLIED in node:
        node = node | {_LAST_APPLIED: MASK}
    if is_secret_object(node):
        fields = [field for field in ("data", "stringData") if isinstance(node.get(field), dict)]
        return node | {field: dict.fromkeys(node[field], MASK) for field in fields}
    if is_content:
        return node | {key: MASK for key, value in node.items() if isinstance(value, str) and is_secret_name(str(key))}
    return node
