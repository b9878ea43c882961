"""Telling an obstacle that lasts from one that was only passing."""

import time

from harness.model.failures import Failure

# Longer than a registry's hiccup, or the wait for a new namespace's service account.
SECONDS = 8.0


class Patience:
    def __init__(self, seconds: float = SECONDS) -> None:
        self._seconds = seconds
        self._since: dict[str, float] = {}

    def has_run_out(self, obstacle: Failure | None) -> bool:
        now = time.monotonic()
        self._since = {obstacle.cause: self._since.get(obstacle.cause, now)} if obstacle else {}
        return any(now - since >= self._seconds for since in self._since.values())
