"""Drop the steps that a run's record shows to be needless, which costs no further run."""

from dataclasses import replace

from harness.model.objects import Json
from harness.model.record import Record, Write
from harness.runner.checks.invariants import Violation, find_strict_violations
from harness.specs.schema.fault_steps import JOB, WRITE_FAULTS
from harness.tools.explore.scenarios import Scenario

# These steps leave no action in a record.
_TRACELESS = {"pause", "wait"}


def trim(scenario: Scenario, record: Record, violation: Violation) -> Scenario:
    return drop_idle_steps(drop_late_steps(scenario, record, violation), record)


def drop_idle_steps(scenario: Scenario, record: Record) -> Scenario:
    """Return the scenario without the steps and faults that had nothing to act on in this run."""
    taken = {action.step for action in record.actions}
    injected = {(write.fault, describe_write(write, record)) for write in record.writes}

    def has_missed(fault: Json) -> bool:
        return any((kind, fault[kind]) not in injected for kind in WRITE_FAULTS if kind in fault)

    steps = (step for number, step in enumerate(scenario.steps, 1) if number in taken or step.keys() & _TRACELESS)
    return replace(
        scenario,
        api=tuple(fault for fault in scenario.api if not has_missed(fault)),
        steps=tuple(step for step in steps if not has_missed(step.get("api", {}))),
    )


def describe_write(write: Write, record: Record) -> str:
    """Return the write as a fault names it."""
    return f"{write.verb} {write.resource.replace(record.job_kind.plural, JOB)}"


def drop_late_steps(scenario: Scenario, record: Record, violation: Violation) -> Scenario:
    """Return the scenario without the steps that came once the invariant had been broken."""
    if violation.may_clear:
        return scenario
    began_at = find_step_starts(record)
    for number in sorted(began_at.keys() - {0}):
        earlier = find_strict_violations(rewind(record, began_at[number]))
        if any(found.symptom == violation.symptom for found in earlier):
            return replace(scenario, steps=scenario.steps[: number - 1])
    return scenario


def find_step_starts(record: Record) -> dict[int, float]:
    """Return when each step first acted. Ignore the final annotation patch, which reuses the last number."""
    return {action.step: action.at for action in reversed(record.actions) if action.verb != "poke"}


def rewind(record: Record, moment: float) -> Record:
    """Return the record as it was just before this moment."""
    past = {
        name: tuple(each for each in getattr(record, name) if each.at < moment)
        for name in ("changes", "actions", "writes")
    }
    last = next((each for each in reversed(past["changes"]) if each.object["kind"] == record.job_kind.name), None)
    job = {"job": last and last.object, "job_deleted": bool(last and last.deleted)}
    return record.model_copy(update=past | job | {"ended_at": moment})
