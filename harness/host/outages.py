"""Try a download again if its server had a brief outage."""

import re
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from harness.host.deadline import Deadline
from harness.model.failures import EXIT_FAILED, HarnessError

T = TypeVar("T")
_ATTEMPTS = 4
# A server that refuses the connection, or never answers, is seldom back within seconds.
_BRIEF = (
    r"(?i)too ?many ?requests|\b50[0234] (internal|bad gateway|service|gateway)|(error|status|code):? (429|50[0234])\b"
    r"|connection reset|(:|unexpected|early) EOF"
)


def retry(attempt: Callable[[], T], deadline: Deadline, signs: str = _BRIEF) -> T:
    """Call `attempt`, and again a few times while the evidence of its failure matches `signs`."""
    failures = count(1)

    def is_transient(problem: Exception) -> bool:
        if not isinstance(problem, HarnessError) or problem.failure.exit_code != EXIT_FAILED:
            return False
        said = "\n".join(line for line in problem.failure.evidence if not line.startswith("$ "))
        # An attempt that the deadline cut short would hide what the server said.
        return bool(re.search(signs, said)) and next(failures) < _ATTEMPTS and deadline.remaining > 5

    return deadline.retry(attempt, is_transient, first=0.5, longest=2)
