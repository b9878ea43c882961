"""Read YAML and JSON as people save them, with line numbers and within stated limits."""

import functools
import json
import operator
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from yaml import events, nodes
from yaml.constructor import SafeConstructor

from harness.host import files
from harness.model import redaction
from harness.model.failures import HarnessError, bad_input
from harness.model.objects import dig

MAX_SPEC_BYTES = 1 << 20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
SUFFIXES = (".yaml", ".yml", ".json")
_ESCAPES = r"(?i)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\."
_HINTS = {
    r"(?<!\$)\{\{": "this is a template, so render it first, as in `helm template CHART | tfjob-harness run -`",
    r"^ *\t": "indent with spaces, not tabs",
    r"\xa0": "replace the no-break space, which comes from copying a web page",
    r"^```": "remove the Markdown fence",
    r"[{\[].*[ \[]\$\{\{": "inside {...} or [...], put a variable in quotes",
}


class _Constructor(SafeConstructor):
    """This builds documents and notes repeated keys. Like kubectl, PyYAML reads YAML 1.1, where `0644` is octal."""

    def __init__(self, path: Path, repeated: list[str]) -> None:
        super().__init__()
        self._path = path
        self._repeated = repeated
        self._checked: set[nodes.Node] = set()

    def construct_object(self, node: nodes.Node, deep: bool = False) -> Any:
        # To PyYAML alone, 12:30 is a number in base 60.
        is_time = node.tag.endswith((":int", ":float")) and ":" in node.value
        return node.value if is_time else super().construct_object(node, deep)

    def flatten_mapping(self, node: nodes.MappingNode) -> None:
        # Keys are checked only before merging, which repeats them on purpose.
        if node not in self._checked:
            self._checked.add(node)
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen and key.value != "<<":
                    self._repeated.append(f"{self._path}:{key.start_mark.line + 1}: the key {key.value} appears twice")
                seen.add(str(key.value))
        super().flatten_mapping(node)


# JSON has none of these, so Kubernetes reads them as strings.
for _tag in ("timestamp", "binary", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)  # type: ignore[type-var]
for _tag in ("omap", "pairs", "set"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_undefined)  # type: ignore[type-var]


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    _node: nodes.Node

    def where(self, *keys: str | int) -> str:
        """Return `file:line` for a field, or for the nearest enclosing field that is there."""
        return f"{self.path}:{self._find(keys)[0].start_mark.line + 1}"

    def has(self, *keys: str | int) -> bool:
        try:
            functools.reduce(operator.getitem, keys, self.data)
        except (LookupError, TypeError):
            return False
        return True

    def child(self, *keys: str | int) -> "Document":
        return Document(self.path, functools.reduce(operator.getitem, keys, self.data), self._find(keys)[1])

    def _find(self, keys: tuple[str | int, ...]) -> tuple[nodes.Node, nodes.Node]:
        """Return the nodes of a field's name and of its value."""
        name = node = self._node
        for key in keys:
            if isinstance(node, nodes.MappingNode):
                # A mapping's own key comes after the one that it overrides from a merge.
                name, node = next(((k, v) for k, v in reversed(node.value) if k.value == key), (name, node))
            elif isinstance(node, nodes.SequenceNode) and isinstance(key, int) and key < len(node.value):
                name = node = node.value[key]
        return name, node


def make_spec_error(*problems: str) -> HarnessError:
    problems = tuple(dict.fromkeys(problems))
    failure = bad_input(problems[0], cause="invalid-job-spec").failure
    if len(problems) > 1:
        failure = bad_input(
            f"{len(problems)} problems, the first at {problems[0]}", problems, cause=failure.cause
        ).failure
    place = re.match(r"[^:]+:\d+", problems[0])
    return HarnessError(failure.at(place and place[0]))


def list_problems(refusal: HarnessError) -> tuple[str, ...]:
    return refusal.failure.evidence or (refusal.failure.summary,)


def list_objects(documents: Iterable[Document]) -> Iterator[Document]:
    """Yield the Kubernetes objects, taking apart the lists that `kubectl get` prints."""
    for document in documents:
        if not isinstance(kind := dig(document.data, "kind"), str):
            raise make_spec_error(f"{document.where()}: expected a mapping with a `kind`")
        if kind.endswith("List") and isinstance(items := document.data.get("items"), list):
            yield from list_objects(document.child("items", position) for position in range(len(items)))
        else:
            _check_metadata(document)
            yield document


def _check_metadata(document: Document) -> None:
    for holder in ((), ("job",), ("spec", "template")):
        for field in ("labels", "annotations"):
            if not isinstance(dig(document.data, *holder, "metadata", field, default={}), dict):
                raise make_spec_error(f"{document.where(*holder, 'metadata', field)}: {field} should be a mapping")


def list_files(path: Path, notes: list[str] | None = None) -> list[Path]:
    """Return the path itself, or the documents below it. `notes` gets what was skipped but may have been meant."""
    if not os.path.isdir(path):  # noqa: PTH112 (it does not raise, and reading the path reports what is wrong)
        return [path]
    found = []
    seen = set()
    problems: list[str] = []
    skipped = [] if notes is None else notes
    walk = os.walk(path, onerror=lambda e: problems.append(f"{e.filename}: {e.strerror}"), followlinks=True)
    for folder, below, names in walk:
        if (real := os.path.realpath(folder)) in seen:
            below.clear()
            continue
        seen.add(real)
        # Results are often in the same folder as the specs.
        if "started.json" in names and folder != str(path):
            if "artifacts" not in below:
                skipped.append(f"{folder} is skipped: its started.json marks it as a build's results")
            below.clear()
            continue
        below[:] = sorted(name for name in below if name[0] != ".")
        for file in (Path(folder, name) for name in sorted(names) if name[0] != "."):
            if file.name.lower().endswith(SUFFIXES) or file.name == "Kustomization":
                found.append(file)
            elif (broken := files.find_link_error(file)) and not file.suffix:
                # It may stand for a folder of tests.
                problems.append(f"{file}: {broken}")
            elif broken:
                skipped.append(f"{file} is skipped: {broken}")
            elif file.stem.lower().endswith(SUFFIXES):
                skipped.append(f"{file} is skipped: its name does not end in one of {', '.join(SUFFIXES)}")
    if problems:
        raise make_spec_error(*problems)
    return sorted(found)


def read_text(path: Path, max_bytes: int, shown: Path | None = None) -> str:
    """Read a file, which messages about its content call `shown`."""
    if broken := files.find_link_error(path):
        raise make_spec_error(f"{path}: {broken}")
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise make_spec_error(f"{path}: not a regular file")
        if status.st_size > max_bytes:
            raise make_spec_error(f"{shown or path}: larger than the limit of {max_bytes >> 20} MiB")
        return files.decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    except FileNotFoundError as problem:
        raise make_spec_error(f"{path}: no such file") from problem
    except OSError as problem:
        raise make_spec_error(f"{path}: {problem.strerror}") from problem
    except UnicodeDecodeError as problem:
        line = problem.object[: problem.start].count(b"\n") + 1
        raise make_spec_error(f"{shown or path}:{line}: not UTF-8 text; save it as UTF-8") from problem
    except ValueError as problem:
        raise make_spec_error(f"{path}: not a valid path: {problem}") from problem


def read(path: Path, max_bytes: int) -> list[Document]:
    return parse(read_text(path, max_bytes), path)


def parse(text: str, path: Path, repeated_keys: list[str] | None = None) -> list[Document]:
    """Parse YAML or JSON. This learns the secrets in it, and refuses repeated keys unless there is a list for them."""
    repeated = [] if repeated_keys is None else repeated_keys
    if text.lstrip().startswith(("{", "[")):
        # JSON writes an emoji as two escapes, which YAML does not join.
        text = re.sub(_ESCAPES, lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], text)
    try:
        _check_limits(text, path)
        roots = yaml.compose_all(text, yaml.CSafeLoader)
        documents = [Document(path, _Constructor(path, repeated).construct_document(root), root) for root in roots]
    except yaml.MarkedYAMLError as problem:
        # Only the position is shown, since the library's own text quotes the file, which may hold a secret.
        line = problem.problem_mark.line + 1 if problem.problem_mark else 1
        if "nesting depth" in str(problem.problem):  # The parser looks ahead, and can meet a limit of its own.
            raise _make_depth_error(f"{path}:{line}") from problem
        if "constructor for the tag" in str(problem.problem):  # It names the tag, which may be a password.
            advice = "a value that starts with ! is an unknown tag; put it in quotes"
            raise make_spec_error(f"{path}:{line}: not valid YAML: {advice}") from None
        raise make_spec_error(f"{path}:{line}: not valid YAML: {problem.problem}{_find_hint(text, line)}") from problem
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as problem:
        reason = str(problem).partition("\n")[0]
        raise make_spec_error(f"{path}: not valid YAML: {reason}") from problem
    if repeated and repeated_keys is None:
        raise make_spec_error(*repeated)
    for document in documents:
        redaction.protect_secrets_in(document.data)
    return [document for document in documents if document.data is not None]


def _find_hint(text: str, line: int) -> str:
    """Return advice on the usual causes of a syntax error. The parser may notice one a line late."""
    near = "\n".join(text.split("\n")[max(line - 2, 0) : line])
    return next((f"; {advice}" for pattern, advice in _HINTS.items() if re.search(pattern, near, re.MULTILINE)), "")


def _make_depth_error(where: str) -> HarnessError:
    return make_spec_error(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels")


def _check_limits(text: str, path: Path) -> None:
    """Refuse text whose aliases would expand beyond the limits, without expanding them."""
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # Each has its count of values and its height.
    open_collections: list[list[Any]] = []  # Each has its anchor, the values before it, and its height.
    for event in yaml.parse(text, yaml.CSafeLoader):
        height = 0
        where = f"{path}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, events.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            open_collections.append([event.anchor, total, 0])
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before, inner = open_collections.pop()
            height = inner + 1
            anchors[anchor] = total - before, height
        elif isinstance(event, events.AliasEvent):
            if any(event.anchor == anchor for anchor, _, _ in open_collections):
                raise make_spec_error(f"{where}: *{event.anchor} contains itself")
            values, height = anchors.get(event.anchor, (1, 0))
            total += values
        elif isinstance(event, events.ScalarEvent):
            # A long string counts for more, or a few aliases of one could fill the memory.
            anchors[event.anchor] = 1 + len(event.value) // 64, 0
            total += anchors[event.anchor][0]
        if open_collections:
            open_collections[-1][2] = max(open_collections[-1][2], height)
        if len(open_collections) + height > MAX_DEPTH:
            raise _make_depth_error(where)
        if total > MAX_VALUES:
            raise make_spec_error(f"{where}: expands beyond the limit of {MAX_VALUES:,} values")
