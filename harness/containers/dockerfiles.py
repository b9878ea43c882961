"""Read what the harness must know of a user's Dockerfile. Building it is left to a container engine."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.containers.sources import read_text

# The body of a here-document is a script, whose lines may begin with `from`.
_HERE_DOCUMENT = re.compile(r"""^((?:RUN|COPY)\b[^\n]*<<-?["']?(\w+)[^\n]*)\n.*?^\t*\2$""", re.I | re.M | re.S)


class Instruction(NamedTuple):
    verb: str
    text: str

    @property
    def words(self) -> list[str]:
        """Return its arguments without options, whether they are written as JSON or as for a shell."""
        text = re.sub(r"^(--\S+\s+)*", "", self.text)
        with suppress(ValueError):
            if isinstance(listed := json.loads(text), list):
                return list(map(str, listed))
        return [re.sub(r"""(["'])(.*?)\1""", r"\2", word) for word in re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)]


def read(path: Path) -> list[Instruction]:
    lines = [line for line in read_text(path).splitlines() if line.strip() and not line.lstrip().startswith("#")]
    text = _HERE_DOCUMENT.sub(r"\1", re.sub(r"\\[ \t]*\n", "", "\n".join(lines)))
    return [Instruction(verb.upper(), rest.strip()) for verb, rest in re.findall(r"^\s*(\w+)[ \t]+(.*)", text, re.M)]


def _expand(text: str, variables: Mapping[str, str]) -> str:
    pattern = r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})"
    return re.sub(pattern, lambda found: variables.get(found[1] or found[2]) or found[3] or "", text)


def _list_needed(path: Path, args: Mapping[str, str], target: str | None) -> Iterator[tuple[str, str]]:
    """Yield each image and each address that the stages up to `target` name, after the word `image` or `address`."""
    if frontend := re.match(r"#\s*syntax\s*=\s*(\S+)", read_text(path), re.I):
        yield "image", frontend[1]
    variables, stages, stage = dict(args), {"scratch"}, None
    for instruction in read(path):
        words, images = instruction.words, []
        if instruction.verb == "ARG":
            for name, _, value in (word.partition("=") for word in words):
                variables[name] = variables.get(name) or _expand(value, variables)
        elif instruction.verb == "FROM" and words:
            if target and stage == target.lower():
                return
            images, stage = words[:1], words[-1].lower() if len(words) > 2 else None
        elif instruction.verb == "ADD":
            sources = (_expand(word, variables) for word in words[:-1])
            yield from (("address", source) for source in sources if re.match(r"\w+://|git@", source))
        elif options := re.match(r"(--\S+\s+)+", instruction.text):
            images = re.findall(r"\bfrom=([^,\s]+)", options[0])
        for image in (_expand(each, variables) for each in images):
            if image.lower() not in stages and not image.isdigit():
                yield "image", image
        stages.add(stage or "")


def list_images(path: Path, args: Mapping[str, str], target: str | None) -> list[str]:
    return list(dict.fromkeys(name for kind, name in _list_needed(path, args, target) if kind == "image"))


def list_addresses(path: Path, args: Mapping[str, str], target: str | None) -> list[str]:
    return [name for kind, name in _list_needed(path, args, target) if kind == "address"]
