"""Choose faults for a scenario from the record of its run, favouring the situations that were tried least."""

import bisect
import random
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.model.objects import Json
from harness.model.record import Change, Record
from harness.runner.checks.replay import JobView
from harness.specs.schema.fault_steps import JOB, WRITE_FAULTS
from harness.tools.explore.scenarios import Scenario, make_pause_past
from harness.tools.explore.trimming import describe_write, find_step_starts

# Every decision rests on the job, so its watch is held most often. A delay keeps the other scenarios waiting too.
_WEIGHTS = {"timer": 14, "fail": 8, "outage": 2, "hold job": 5, "hold": 2.5, "lose_answer": 1.5, "delay": 0.3}
# Clients tell these from any other error: a conflict, a timeout after which the write may yet happen, and a refusal.
_CODES = (500, 504, 409, 403)
_OUTAGE_WRITES = 4


class _Variant(NamedTuple):
    kind: str
    # Variants with the same situation are likely to show the same bugs.
    situation: Hashable
    scenario: Scenario


class FaultPicker:
    def __init__(self) -> None:
        self._tried: Counter[Hashable] = Counter()
        # These would disturb other scenarios, and wait for a turn alone. Each situation keeps its smallest.
        self._disturbing: dict[tuple[str, Hashable], Scenario] = {}
        self._lock = threading.Lock()

    def choose(self, scenario: Scenario, record: Record, count: int, chance: random.Random) -> Iterator[Scenario]:
        """Yield the scenario, each time with one fault more."""
        listed = list(_Variants(scenario, record, chance).list_variants())
        with self._lock:
            for each in (each for each in listed if each.kind not in _WEIGHTS and not scenario.has_fault):
                key = each.kind, each.situation
                self._disturbing[key] = min(self._disturbing.get(key, each.scenario), each.scenario, key=_measure)
        variants = [each for each in listed if each.kind in _WEIGHTS]
        chance.shuffle(variants)
        for _ in range(min(count, len(variants))):
            kinds = sorted({variant.kind for variant in variants})
            (kind,) = chance.choices(kinds, [_WEIGHTS[each] for each in kinds])
            with self._lock:
                chosen = min((v for v in variants if v.kind == kind), key=lambda v: self._tried[kind, v.situation])
                self._tried[kind, chosen.situation] += 1
            variants.remove(chosen)
            yield chosen.scenario

    def take_disturbing(self, kind: str) -> Scenario | None:
        """Return a scenario with `kill_after` or `expire`, if any run so far has given one."""
        with self._lock:
            if not (keys := [key for key in self._disturbing if key[0] == kind]):
                return None
            key = min(keys, key=lambda key: (self._tried[key], _measure(self._disturbing[key])))
            self._tried[key] += 1
            return self._disturbing.pop(key)


def _measure(scenario: Scenario) -> int:
    return len(scenario.steps) + len(scenario.kind.name_replicas(scenario.job))


def list_fault_effects(scenario: Scenario) -> list[str]:
    """Name what a scenario's faults do to the operator, in words that do not depend on the way in which they do it."""
    targets = ((kind, fault[kind]) for fault in scenario.faults for kind in ("hold", *WRITE_FAULTS) if kind in fault)
    return list(dict.fromkeys(f"stale {target}" if kind == "hold" else f"broken {target}" for kind, target in targets))


def describe_faults(scenario: Scenario) -> str:
    return " and ".join(list_fault_effects(scenario))


class _Variants:
    """These vary the steps of a run that did something. Position 0 is the job's submission."""

    def __init__(self, scenario: Scenario, record: Record, chance: random.Random) -> None:
        self._record, self._chance, self._kind = record, chance, scenario.kind
        began_at = find_step_starts(record)
        numbers = [n for n, step in enumerate(scenario.steps, 1) if n in began_at or "pause" in step]
        self._scenario = replace(scenario, steps=tuple(scenario.steps[number - 1] for number in numbers))
        self._starts = [record.submitted_at or 0]
        for number in numbers:
            self._starts.append(began_at.get(number, self._starts[-1]))
        self._touched_at = next((action.at for action in record.actions if action.verb == "poke"), float("inf"))
        self._ended_at = next((c.at for c in record.changes if self._kind.find_final_condition(c.object)), float("inf"))
        self._policy = self._kind.get_run_policy(scenario.job)

    def list_variants(self) -> Iterator[_Variant]:
        yield from self._list_write_faults()
        made = (write.resource for write in self._record.writes if write.code == 201)
        held = {fault.get("hold") for fault in self._scenario.faults}
        for resource in (each for each in dict.fromkeys([JOB, *made]) if each not in held):
            # With the job's own watch held from the start, the operator would never hear of it.
            for start in range(1 if resource == JOB else 0, len(self._starts) + 1):
                yield from self._list_holds(resource, start)

    def _get_start(self, position: int) -> float:
        return self._starts[position] if position < len(self._starts) else self._touched_at

    def _describe_step(self, position: int) -> Hashable:
        """Return what a step did, with the policies that bear on how the operator answers it."""
        step: Json = self._scenario.steps[position - 1] if 0 < position < len(self._starts) else {}
        verb, argument = next(iter(step.items()), ("none" if position else "submit", None))
        details = argument if isinstance(argument, dict) else {argument: None}
        code, policy = details.get("code") or 0, self._policy
        ending = self._record.outcome, policy.clean_up, policy.backoff_limit, policy.ttl is None
        is_over = self._ended_at < self._get_start(position + 1)
        return verb, next(iter(details)), bool(code), code >= 128, ending if is_over else None

    def _insert(self, position: int, faults: Sequence[Json], last: int | None) -> Scenario:
        """Return the steps up to the last, with these faults before one of them."""
        scenario = replace(self._scenario, steps=self._scenario.steps[:last])
        for fault in reversed(faults):
            scenario = scenario.with_fault(position, fault)
        return scenario

    def _list_write_faults(self) -> Iterator[_Variant]:
        seen: Counter[tuple[int, str]] = Counter()
        for write in (write for write in self._record.writes if write.at < self._touched_at):
            position = max(bisect.bisect(self._starts, write.at) - 1, 0)
            target = describe_write(write, self._record)
            seen[position, target] += 1
            if write.code >= 300 or write.fault:
                continue
            nth = seen[position, target]
            which = {"nth": nth} if nth > 1 else {}
            situation = target, nth > 1, self._describe_step(position)
            # A later step would wake an operator that has forgotten to try again.
            last = position if self._chance.random() < 0.6 else None
            for code in (code for code in _CODES if code != 409 or write.verb == "update"):
                fault = {"fail": target, **which, **({} if code == 500 else {"code": code})}
                # Most errors take one path, so the others are tried once for each write and kind of step.
                alike = situation if code == 500 else (code, target, self._describe_step(position))
                yield _Variant("fail", alike, self._insert(position, [fault], last))
            outage = [{"fail": target, "nth": nth + more} for more in range(_OUTAGE_WRITES)]
            yield _Variant("outage", situation, self._insert(position, outage, last))
            yield _Variant("lose_answer", situation, self._insert(position, [{"lose_answer": target, **which}], last))
            yield _Variant("delay", situation, self._insert(position, [{"delay": target, "seconds": 1, **which}], None))
            if position:
                stage = target, self._ended_at < self._get_start(position + 1)
                yield _Variant("kill_after", stage, self._insert(position, [{"kill_after": target, **which}], position))

    def _list_changes(self, resource: str, start: int, end: int) -> list[Change]:
        """Return what a watch told between these steps."""
        plural = self._kind.plural if resource == JOB else resource
        between = (c for c in self._record.changes if self._get_start(start) <= c.at < self._get_start(end))
        return [change for change in between if f"{change.object['kind'].lower()}s" == plural]

    def _hold(self, resource: str, start: int, end: int, ending: Sequence[Json], *, goes_on: bool) -> Scenario:
        steps, last = self._scenario.steps, max(end - 1, 0)
        held = replace(self._scenario, steps=(*steps[:last], *ending, *(steps[last:] if goes_on else ())))
        return held.with_fault(start, {"hold": resource})

    def _list_holds(self, resource: str, start: int) -> Iterator[_Variant]:
        release, is_recorded = {"api": {"release": resource}}, resource in (JOB, "pods", "services")
        for end in range(start, min(start + 3, len(self._starts)) + 1):
            situation = resource, self._describe_step(start), self._describe_step(end - 1)
            changes = self._list_changes(resource, start, end)
            if end > start and (changes or not is_recorded):
                held = self._hold(resource, start, end, [release], goes_on=True)
                yield _Variant("hold job" if resource == JOB else "hold", situation, held)
            # A timer that the operator has set may go off while it cannot see what has happened since.
            is_over = self._ended_at < self._get_start(start)
            pause = make_pause_past(self._policy.ttl if is_over else self._policy.deadline)
            if resource == JOB and pause and end <= start + 1:
                step = self._scenario.steps[start - 1] if end > start else {}
                timer = is_over, *step
                yield _Variant("timer", timer, self._hold(resource, start, end, [pause, release], goes_on=False))
            # A new listing shows every other change, but of a deletion it shows only an absence.
            if end == start + 1 and (lost := next((change for change in changes if change.deleted), None)):
                before = [change for change in self._record.changes if change.at <= lost.at]
                is_last = not JobView((), self._scenario.job).at_end_of(before).children(lost.object["kind"])
                ends = self._ended_at < self._get_start(end)
                by_test = "delete" in self._scenario.steps[start - 1] if start else False
                if by_test and not ends:
                    expiring = self._hold(resource, start, end, [{"api": {"expire": resource}}], goes_on=False)
                    yield _Variant("expire", (resource, is_last), expiring)
