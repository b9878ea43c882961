"""A change says how the job that ran differs from the one that was written."""

from collections.abc import Iterable
from typing import NamedTuple


class Change(NamedTuple):
    # This starts with a verb in the past tense, as in "dropped the queue h100".
    what: str
    # This names what the run therefore says nothing about, as in "queueing".
    untested: str = ""


def list_untested(changes: Iterable[Change]) -> list[str]:
    return list(dict.fromkeys(change.untested for change in changes if change.untested))
