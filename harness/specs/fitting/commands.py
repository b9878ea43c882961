"""Read and rewrite the flags and variables of a container, whether its command is a list of words or a script."""

import re
from collections.abc import Callable, Iterator

from harness.model.objects import Json, list_mappings

# A command's words are joined by this, so that one pattern finds a flag in a list and in a script.
_JOIN = "\0"
GAP = r"(?:[ \t\0]|\\\r?\n)+"
START = r"(?<![^\s\0\"'(;&|])"
# A value may hold substitutions with spaces, such as $(nvidia-smi -L | wc -l).
_VALUE = r"(?:\$\((?:[^()\0]|\([^()\0]*\))*\)|\$\{\{[^}\0]*\}\}|`[^`\0]*`|[^\s\0\"'\\;&|()])+"
# This takes a flag's or a variable's name and its value, and returns the value to put there.
Rewrite = Callable[[str, str], str]


def get_text(container: Json) -> str:
    return _JOIN.join(_list_words(container, "command") + _list_words(container, "args"))


def set_text(container: Json, text: str) -> None:
    """Store a text that has as many words as the one that was read."""
    if text == get_text(container):
        return
    words = text.split(_JOIN)
    count = len(_list_words(container, "command"))
    container.update({key: part for key, part in (("command", words[:count]), ("args", words[count:])) if part})


def _list_words(container: Json, key: str) -> list[str]:
    return [str(word) for word in container.get(key) or []]


def rewrite_flags(text: str, flags: str, rewrite: Rewrite) -> str:
    """Rewrite the value of each flag that matches a pattern, whether it follows a space or an equals sign."""
    return _rewrite(rf"{START}(?P<name>{flags})(?:=|{GAP})(?!-)", text, rewrite)


def rewrite_variables(container: Json, names: str, rewrite: Rewrite) -> None:
    """Rewrite each variable that matches a pattern, in `env` and wherever the command assigns it."""
    for variable in _list_literal_variables(container):
        if re.fullmatch(names, variable["name"]):
            variable["value"] = rewrite(variable["name"], variable["value"])
    set_text(container, _rewrite(rf"{START}(?P<name>{names})=", get_text(container), rewrite))


def _list_literal_variables(container: Json) -> Iterator[Json]:
    return (each for each in list_mappings(container, "env") if isinstance(each.get("value"), str))


def _rewrite(before: str, text: str, rewrite: Rewrite) -> str:
    def replace(found: re.Match[str]) -> str:
        return found["before"] + rewrite(found["name"], found["value"])

    return re.sub(rf"(?P<before>{before}(?:\\?[\"'])?)(?P<value>{_VALUE})", replace, text)
