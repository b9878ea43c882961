"""Choose faults for a scenario from the writes of its clean run, favouring the situations that were tried least."""

import bisect
import random
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

from harness.model.objects import Json
from harness.model.record import Record
from harness.runner.checks.invariants import Violation, find_strict_violations
from harness.specs.schema.fault_steps import JOB, WRITE_FAULTS
from harness.tools.explore.scenarios import Scenario

# A kill costs seconds. So does a 410, after which Kubernetes' client waits longer each time before it lists.
# Every decision rests on the job, so its watch is held most often.
_WEIGHTS = {"fail": 10, "hold job": 4, "hold": 1.5, "lose_answer": 2, "kill_after": 0.7, "expire": 0.25}


class _Variant(NamedTuple):
    kind: str
    # Variants with the same situation are likely to show the same bugs.
    situation: Hashable
    scenario: Scenario


class FaultPicker:
    def __init__(self) -> None:
        self._tried: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def choose(self, clean: Scenario, record: Record, count: int, chance: random.Random) -> Iterator[Scenario]:
        variants = [*_list_write_faults(clean, record), *_list_watch_faults(clean, record)]
        chance.shuffle(variants)
        for _ in range(min(count, len(variants))):
            kinds = sorted({variant.kind for variant in variants})
            (kind,) = chance.choices(kinds, [_WEIGHTS[each] for each in kinds])
            with self._lock:
                chosen = min((v for v in variants if v.kind == kind), key=lambda v: self._tried[kind, v.situation])
                self._tried[kind, chosen.situation] += 1
            variants.remove(chosen)
            yield chosen.scenario


def drop_idle_steps(scenario: Scenario, record: Record) -> Scenario:
    """Return the scenario without the steps and faults that had nothing to act on in this run."""
    taken, injected = {action.step for action in record.actions}, {write.fault for write in record.writes}
    missed = set(WRITE_FAULTS) - injected
    steps = (step for number, step in enumerate(scenario.steps, 1) if number in taken or "pause" in step)
    return replace(
        scenario,
        api=tuple(fault for fault in scenario.api if missed.isdisjoint(fault)),
        steps=tuple(step for step in steps if missed.isdisjoint(step.get("api", ()))),
    )


def drop_late_steps(scenario: Scenario, record: Record, violation: Violation) -> Scenario:
    """Return the scenario without the steps that came once the invariant had been broken."""
    if violation.may_clear:
        return scenario
    began_at = _find_step_starts(record)
    for number in sorted(began_at.keys() - {0}):
        earlier = find_strict_violations(rewind(record, began_at[number]))
        if any(found.symptom == violation.symptom for found in earlier):
            return replace(scenario, steps=scenario.steps[: number - 1])
    return scenario


def _find_step_starts(record: Record) -> dict[int, float]:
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


def describe_faults(scenario: Scenario) -> str:
    """Name what a scenario's faults do to the operator, in words that do not depend on the way in which they do it."""
    targets = ((kind, fault[kind]) for fault in scenario.faults for kind in ("hold", *WRITE_FAULTS) if kind in fault)
    return " and ".join(f"stale {target}" if kind == "hold" else f"broken {target}" for kind, target in targets)


def _describe_step(scenario: Scenario, record: Record, position: int) -> Hashable:
    """Return what a step did, with the policies that bear on how the operator answers it."""
    step: Json = scenario.steps[position - 1] if position else {}
    verb, argument = next(iter(step.items()), ("submit", None))
    detail = (next(iter(argument)), argument.get("code")) if isinstance(argument, dict) else argument
    began_at = _find_step_starts(record)
    ended_at = next((c.at for c in record.changes if scenario.kind.find_final_condition(c.object)), None)
    is_over = ended_at is not None and ended_at < began_at.get(position + 1, float("inf"))
    policy = scenario.kind.get_run_policy(scenario.job)
    ending = (record.outcome, policy.clean_up, policy.backoff_limit, policy.ttl is None) if is_over else None
    return verb, detail, ending


def _list_write_faults(clean: Scenario, record: Record) -> Iterator[_Variant]:
    actions = [action for action in record.actions if action.verb != "poke"]
    touched_at = next((action.at for action in record.actions if action.verb == "poke"), float("inf"))
    seen: Counter[tuple[int, str]] = Counter()
    for write in (write for write in record.writes if write.at < touched_at):
        position = actions[max(bisect.bisect([action.at for action in actions], write.at) - 1, 0)].step
        target = f"{write.verb} {write.resource.replace(clean.kind.plural, JOB)}"
        seen[position, target] += 1
        nth = {"nth": seen[position, target]} if seen[position, target] > 1 else {}
        situation = target, bool(nth), _describe_step(clean, record, position)
        if write.code < 300:
            for kind in ("fail", "lose_answer", "kill_after"):
                yield _Variant(kind, situation, clean.with_fault(position, {kind: target, **nth}))


def _list_watch_faults(clean: Scenario, record: Record) -> Iterator[_Variant]:
    watched = dict.fromkeys([JOB, *(write.resource for write in record.writes if write.verb == "create")])
    has_timer = clean.kind.get_run_policy(clean.job).ttl
    for resource in watched:
        # With the job's own watch held from the start, the operator would never hear of it.
        first = 1 if resource == JOB else 0
        for start in range(first, len(clean.steps) + 1):
            situation = resource, _describe_step(clean, record, start)
            for length in (1, 2):
                end = start + length
                steps = list(clean.steps)
                # A timer that the operator has set may go off while it cannot see what has happened since.
                waiting = [{"pause": has_timer + 0.5}] if has_timer and resource == JOB else []
                for kind, ending in (("hold", "release"), ("expire", "expire")):
                    lifted = (*steps[: end - 1], *waiting, {"api": {ending: resource}}, *steps[end - 1 :])
                    held = replace(clean, steps=lifted).with_fault(start, {"hold": resource})
                    yield _Variant("hold job" if (kind, resource) == ("hold", JOB) else kind, situation, held)
