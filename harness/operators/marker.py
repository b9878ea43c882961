"""Learn how far an operator that shows no work queue has got, from a job that it must answer.

The marker is a job of the build's own that never runs. To ask, clear its status, which the operator then writes again.
Queues are first in, first out, so by then it has begun all the work that it had before. Tests share one marker.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.kube.client import Kube
from harness.model.objects import Json, dig

# A job that changes during a pass is queued again only after it, behind the jobs that came meanwhile.
DRAINS = 2
QUESTION: Json = {"status": None}
_LOOKS_FOR_EACH_CHECK = 20


@dataclass
class Marker:
    """This is one inquiry."""

    kube: Kube
    path: str
    is_operator_down: Callable[[], bool]
    began_at: float = field(default_factory=time.time)
    # This is when the last answer was seen. It stays None if the marker has been deleted, or the operator is down.
    answered_at: float | None = None
    _answers: int = 0
    _asked_version: str | None = None
    _looks: int = 0
    _is_given_up: bool = False

    def is_awaited(self) -> bool:
        """Ask, or look once for the answer."""
        if self.answered_at or self._is_given_up:
            return False
        if self._asked_version:
            version = _get_version(self.kube.find(self.path))
            # Another test may have cleared the answer already. Clearing an empty status makes no new version.
            if version == self._asked_version:
                return not self._is_hopeless()
            self._answers += bool(version)
        if self._answers >= DRAINS:
            self.answered_at = time.time()
            return False
        self._asked_version = _get_version(self.kube.patch_if_present(f"{self.path}/status", QUESTION))
        return bool(self._asked_version)

    def _is_hopeless(self) -> bool:
        self._looks += 1
        self._is_given_up = self._looks % _LOOKS_FOR_EACH_CHECK == 0 and self.is_operator_down()
        return self._is_given_up


def _get_version(job: Json | None) -> str | None:
    version: str | None = dig(job, "metadata", "resourceVersion")
    return version
