"""Keep text from pods and users harmless and of a bounded size."""

import re

from harness.model.redaction import ANSI_SEQUENCE, redact, redact_message

# XML 1.0 forbids or discourages these characters, or a terminal would obey them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]"
)


def strip_colours(text: str) -> str:
    return ANSI_SEQUENCE.sub("", text)


def make_printable(text: str) -> str:
    """Drop colour codes, and spell out whatever else XML or a terminal cannot take as text."""
    text = strip_colours(text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text, since a log's cause is usually at its end, and its versions at its start."""
    # It is redacted first, since a secret that the cut splits would no longer be recognised.
    if len(text) > limit:
        text = redact_message(text)
    if len(text) <= limit:
        return text
    head = limit // 4
    return f"{text[:head]} [... {len(text) - limit} characters left out ...] {text[head - limit :]}"


def get_last_lines(text: str, count: int) -> list[str]:
    """Return the end of a log, redacted so that it can be quoted in the harness's own sentences."""
    # A private key is recognised only while its lines are together.
    lines = (redact(text) if "PRIVATE KEY-----" in text else text).splitlines()
    return [shorten(redact(line), 1000) for line in [line for line in lines if line.strip()][-count:]]


def pluralise(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def split_numbers(name: str) -> list[str | int]:
    """Return a key for sorting that puts worker-9 before worker-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
