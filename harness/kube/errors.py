"""Give a failed request its cause. The response's body can be anything: JSON, plain text, or a proxy's HTML."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from harness.model.failures import Failure, HarnessError
from harness.model.kinds.registry import KINDS
from harness.model.text import shorten

_WEBHOOK_PANIC = "denied the request: panic"


class ApiError(HarnessError):
    """A request failed. `status` is 0 if there was no usable answer."""

    def __init__(self, request: str, status: int, body: str, cause: str | None = None) -> None:
        self.request = request
        self.status = status
        self.message, self.is_from_api = _parse_body(body)
        answer = f"HTTP {status}: {self.message}" if status else self.message
        super().__init__(Failure.of(cause or self._choose_cause(request), f"{request}: {answer}"))

    @property
    def is_path_unknown(self) -> bool:
        """This is true if the kind is not served at all, and false if only one object is absent."""
        return self.status == 404 and (not self.is_from_api or "could not find the requested" in self.message)

    @property
    def is_transient(self) -> bool:
        # The API server gives 500 for a manifest that does not fit its schema, and for a webhook that panics at it.
        if "failed to create typed patch object" in self.message or _WEBHOOK_PANIC in self.message:
            return False
        return self.status in (0, 408, 429) or self.status >= 500 or self.is_path_unknown

    def _choose_cause(self, request: str) -> str:
        if self.status in (0, 401):
            return "cluster-unreachable"
        if self.is_path_unknown and any(f"/{kind.plural}" in request for kind in KINDS.values()):
            return "crd-not-served"
        if "failed calling webhook" in self.message:
            return "webhook-unavailable"
        if _WEBHOOK_PANIC in self.message:
            return "operator-crash"
        for pattern, cause in (each for kind in KINDS.values() for each in kind.operator.refusal_causes):
            if re.search(f"denied the request.*{pattern}", self.message):
                return cause
        if "denied the request" in self.message or self.status in (400, 422) or "strict decoding" in self.message:
            return "invalid-job-spec"
        if self.status == 403 and " cannot " in self.message:
            return "rbac-denied"
        return "api-error"


@contextmanager
def ignore_status(*statuses: int) -> Iterator[None]:
    """Leave the block, with no error, if a request is answered with one of these statuses."""
    try:
        yield
    except ApiError as problem:
        if problem.status not in statuses:
            raise


def _parse_body(body: str) -> tuple[str, bool]:
    try:
        message, is_from_api = str(json.loads(body)["message"]), True
    except (ValueError, KeyError, TypeError):
        message, is_from_api = body, False
    return shorten(" ".join(message.split()), 2000) or "(an empty answer)", is_from_api
