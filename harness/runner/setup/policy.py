"""What a caller may ask of the runner. The defaults are those of an ordinary test."""

from collections.abc import Callable
from typing import Any, NamedTuple


class RunnerPolicy(NamedTuple):
    # This is given the test's StepRunner once the job is submitted, to do what written steps cannot.
    script: Callable[[Any], None] | None = None
    save_artifacts: bool = True
    # Print how the job was fitted or changed.
    announce_changes: bool = True
    # Dry-run the job's pod templates before submitting it.
    check_templates: bool = True
    # Skip a step that has nothing to act on, instead of waiting until it has.
    skip_impossible_steps: bool = False
    # Fail the test if one of its API faults was never injected.
    require_injected_faults: bool = True
    # Fetch the nodes and the operator's log when an invariant is violated, as for any other failure.
    explain_violations: bool = True
    # A `hold` keeps back only this job's events, and not the whole watch.
    hold_only_own_events: bool = False
    # Answer the operator's Events slowly, which leaves its rate limit to its real work.
    slow_down_events: bool = False
    # Spare the second for which Kubernetes' Job controller waits, by giving the job's batch Jobs a TTL of 63 years.
    hurry_job_controller: bool = False
    # While the operator works for other tests, it must leave this job alone this many times as long to count as idle.
    busy_operator_factor: float = 20


DEFAULT_POLICY = RunnerPolicy()
