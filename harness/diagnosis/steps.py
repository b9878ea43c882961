"""A step knows what it was doing when it failed. The rules may know why."""

from harness.diagnosis.rulebook import Source
from harness.diagnosis.text import recognise
from harness.model.failures import EXIT_FAILED, Failure

# Causes that say no more than who complained, and whose words their evidence holds.
_VAGUE = {
    "api-error": Source.API,
    "invalid-job-spec": Source.API,
    "operator-install-failed": Source.API,
    "image-load-failed": Source.TOOL,
    "kind-failed": Source.TOOL,
}
# These speak of a job's own manifest and pods, which an operator's manifests are not.
_OF_A_JOB = ("invalid-job-spec", "invalid-name")


def sharpened(failure: Failure) -> Failure:
    if failure.cause not in _VAGUE or failure.exit_code != EXIT_FAILED:
        return failure
    finding = recognise("\n".join([failure.summary, *failure.evidence]), _VAGUE[failure.cause])
    if not finding or finding.rule.hint or finding.rule.cause == failure.cause:
        return failure
    if finding.rule.cause in _OF_A_JOB and failure.cause not in _OF_A_JOB:
        return failure
    return Failure.of(finding.rule.cause, failure.summary, failure.evidence)
