"""A change says how the job that ran differs from the one that was written."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class JobChange(NamedTuple):
    # This starts with a verb in the past tense, as in "dropped the queue h100".
    what: str
    # This names what the run therefore says nothing about, as in "queueing".
    untested: str = ""
    # If the job could not have started anywhere but at its own site, this names the reason, as in "the queue h100".
    obstacle: str = ""


def list_untested(changes: Iterable[JobChange]) -> list[str]:
    return list(dict.fromkeys(change.untested for change in changes if change.untested))


def describe_changes(changes: Sequence[JobChange]) -> list[str]:
    lines = list(dict.fromkeys(change.what for change in changes))
    if untested := list_untested(changes):
        lines.append(f"not tested: {', '.join(untested)}")
    return lines
