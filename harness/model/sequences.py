"""Find where two sequences of events part, whatever names, ids and times they were given."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_PARTICULARS = re.compile(
    r"""
    \d{4}-\d\d-\d\d[T\ ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?
    | \b\d\d:\d\d:\d\d(?:\.\d+)?
    | \b\d+(?:\.\d+)?\ ?(?:ms|s|min|h)\b
    | \b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | \b0x[0-9a-f]+\b
    | (?<![\w.])[0-9a-f]{10,64}\b
    # Kubernetes makes the ends of generated names from these characters.
    | (?<=-)[bcdfghjklmnpqrstvwxz2456789]{5,10}\b
    """,
    re.VERBOSE,
)
_WORDS_WITH_DIGITS = re.compile(r"(?<![\w.-])(?=[\w.-]*\d)[\w.-]+")


class SequenceEntry(NamedTuple):
    # Entries with one subject have an order. Those of different subjects happen side by side.
    subject: str
    text: str


class Divergence(NamedTuple):
    # This many entries come before the first difference, on each side.
    shared: int
    # These are the positions of the entries that the other side lacks. There are none if only the order differs.
    only_left: frozenset[int]
    only_right: frozenset[int]


def mask_particulars(text: str, names: Iterable[str] = ()) -> str:
    """Replace what differs between any two runs: these names, generated names, ids, addresses and times."""
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"\b{re.escape(name)}\b", "*", text)
    return _PARTICULARS.sub("*", text)


def drop_numbers(text: str) -> str:
    """Drop each word with a digit, such as a count or a pod's name. Messages of one kind are then the same."""
    return _WORDS_WITH_DIGITS.sub("", text)


def list_distinct(texts: Iterable[str], known: str) -> Iterator[str]:
    """Yield each text that says more than the known one and those before it."""
    seen = {mask_particulars(known)}
    for text in texts:
        if (masked := mask_particulars(text)) not in seen:
            seen.add(masked)
            yield text


def find_divergence(left: Sequence[SequenceEntry], right: Sequence[SequenceEntry]) -> Divergence | None:
    """Return where the sequences part, or None if they are the same.

    Subjects overtake each other in any two runs, so their order counts only if nothing else differs.
    """
    only_left, only_right = set(range(len(left))), set(range(len(right)))
    on_the_right = _index_by_subject(right)
    for subject, ours in _index_by_subject(left).items():
        theirs = on_the_right[subject]
        matcher = SequenceMatcher(a=[left[each] for each in ours], b=[right[each] for each in theirs], autojunk=False)
        for our_start, their_start, size in matcher.get_matching_blocks():
            only_left.difference_update(ours[our_start : our_start + size])
            only_right.difference_update(theirs[their_start : their_start + size])
    differing = only_left | only_right or {index for index, entry in enumerate(left) if entry != right[index]}
    return Divergence(min(differing), frozenset(only_left), frozenset(only_right)) if differing else None


def _index_by_subject(entries: Sequence[SequenceEntry]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, entry in enumerate(entries):
        positions[entry.subject].append(index)
    return positions
