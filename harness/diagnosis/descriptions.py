"""A user's description can be valid and still not fit the real jobs, which looks like the operator's fault."""

from collections.abc import Iterator

from harness.diagnosis.pod_history import get_phase
from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.kinds.registry import is_brought
from harness.model.objects import dig, get_label, get_name
from harness.model.record import Record
from harness.model.text import shorten

# These say that something was not seen, which is all that a wrong description can cause.
_SYMPTOMS = ("expectation-unmet", "invariant-violated", "replica-never-ran", "timed-out", "undetermined")
_REMEDY = "Check the kind's description against the job and its pods; docs/kinds.md explains each field."


def blame_description(failure: Failure, record: Record) -> Failure:
    """Say so if the description does not match what the operator wrote."""
    if failure.cause not in _SYMPTOMS or not (record.job and is_brought(record.job_kind)):
        return failure
    if not (misfit := next(_find_misfits(record), None)):
        return failure
    return failure.add_evidence(misfit).model_copy(update={"blame": Blame.UNKNOWN, "remedy": _REMEDY})


def _find_misfits(record: Record) -> Iterator[str]:
    kind, job = record.job_kind, record.job or {}
    labels, status = kind.description.pods, kind.description.status
    pods = [pod for pod in record.pods if kind.owns(pod, job) or get_name(pod).startswith(f"{get_name(job)}-")]
    for field in ("job_label", "role_label", "index_label"):
        label = getattr(labels, field)
        is_optional = field == "index_label" and labels.unindexed_if
        if label and pods and not is_optional and not any(get_label(pod, label) for pod in pods):
            present = shorten(", ".join(sorted(dig(pods[0], "metadata", "labels", default={}))), 400)
            yield f"No pod has the description's pods.{field}, {label}. {get_name(pods[0])} has: {present}"
    if pods and not record.final_condition and all(get_phase(pod) in ("Succeeded", "Failed") for pod in pods):
        words = [str(each.get("type")) for each in kind.list_conditions(job) if each.get("status") == "True"]
        said = shorten(", ".join(words), 200) or f"nothing at {status.phase or 'status.conditions'}"
        yield f"Every pod has ended, and the job says {said}, which is no end in the description's status.states"
