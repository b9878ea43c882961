"""Decide whose fault it is that the API server refused a test's job, or a step's change."""

from harness.kube.errors import ApiError
from harness.model.causes import Blame
from harness.model.failures import Failure


def explain_refusal(refusal: ApiError, jobs_path: str, *, is_known_good: bool) -> Failure | None:
    """Return a failure that does not blame the spec, or None if the refusal's own is right."""
    if refusal.failure.cause != "invalid-job-spec":
        return None
    is_denied_change = refusal.request.startswith("PATCH") and "denied the request" in refusal.message
    if is_known_good and (is_denied_change or jobs_path in refusal.request):
        summary = f"a valid {'change' if is_denied_change else 'job'} is refused: {refusal.message}"
        remedy = "Fix the operator's CRD or webhook, or declare a known failure (docs/specs.md)."
        return Failure.of("operator-misbehaved", summary, remedy=remedy)
    if is_denied_change:
        remedy = "If the change should be allowed, fix the webhook. If not, correct the step or expect its refusal."
        return refusal.failure.model_copy(update={"blame": Blame.UNKNOWN, "remedy": remedy})
    return None
