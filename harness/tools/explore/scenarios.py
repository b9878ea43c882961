"""A scenario is a job with played pods, and what is done to it. This module takes them from specs, or draws them."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import yaml

from harness.model.failures import HarnessError
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import get_kind, list_documents
from harness.model.objects import Json
from harness.specs import jobs, loading
from harness.specs.schema.fault_steps import ALL, JOB
from harness.specs.schema.spec import Spec
from harness.specs.schema.steps import SpecStep

_START_ALL = {"play": {"start": ALL}}
# These are a success, a permanent failure, and a failure that may be retried.
_EXIT_CODES = (0, 1, 137)
_MOST_WORKERS = 3
_FEW_STEPS = 3
_CANDIDATES = 5
# Bugs cluster around one replica's life, so an action often keeps to the replica of the one before.
_ODDS_OF_THE_SAME_REPLICA = 0.6


class _NoAliasDumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


@dataclass(frozen=True)
class Scenario:
    job: Json
    manifests: tuple[Json, ...]
    steps: tuple[Json, ...]
    # These faults are set up before the job is submitted.
    api: tuple[Json, ...] = ()

    @property
    def kind(self) -> JobKind:
        return get_kind(self.job)

    @property
    def faults(self) -> list[Json]:
        return [*self.api, *(step["api"] for step in self.steps if "api" in step)]

    def with_fault(self, position: int, fault: Json) -> "Scenario":
        """Add a fault before the step of this number. Number 0 is the job's submission."""
        if not position:
            return replace(self, api=(*self.api, fault))
        return replace(self, steps=(*self.steps[: position - 1], {"api": fault}, *self.steps[position - 1 :]))

    def render(self, name: str, description: str = "") -> str:
        """Return the scenario as an ordinary spec."""
        head: Json = {"kind": "Test", "name": name, "description": description, "requires": ["api-faults"]}
        # It runs alone, because an operator that is busy with other tests may miss a step or answer it late.
        head |= {"played": True, "disruptive": True}
        body = {"api": list(self.api), "steps": list(self.steps), "expect": {"outcome": "Any", "invariants": "strict"}}
        # Played pods read no Secret, and one that is saved with its values masked could not be created again.
        manifests = [obj for obj in self.manifests if obj["kind"] != "Secret"]
        whole = head | body | {"job": self.job, "manifests": manifests}
        document = {key: value for key, value in whole.items() if value}
        documents = list_documents(document)
        return yaml.dump_all(documents, Dumper=_NoAliasDumper, sort_keys=False, default_flow_style=None, width=120)

    def load(self) -> Spec | None:
        """Return it as a spec, or None if it makes no sense, as when a step names a replica that the job lacks."""
        try:
            return loading.load_file(Path("<scenario>"), text=self.render("scenario"))[0]
        except HarnessError:
            return None

    def with_play_timeout(self, seconds: float) -> "Scenario":
        return replace(self, steps=tuple(step | {"within": seconds} if "play" in step else step for step in self.steps))

    def drop_faults(self) -> "Scenario":
        return replace(self, api=(), steps=tuple(step for step in self.steps if "api" not in step))

    def list_lagging(self) -> list["Scenario"]:
        """Return it with no fault but a watch on jobs that lags from one of the last steps on."""
        clean = self.drop_faults()
        return [clean.with_fault(start, {"hold": JOB}) for start in range(len(clean.steps), 0, -1)[:_FEW_STEPS]]

    def list_simpler(self) -> Iterator["Scenario"]:
        """Yield the scenarios that lack one thing: a part of the job, or a step.

        The faults stay, because a race that one of them makes certain often comes by chance without it.
        """
        for position, step in enumerate(self.steps):
            # A failed write is often as good as a kill, and far quicker to replay.
            if target := step.get("api", {}).get("kill_after"):
                fault = {key: value for key, value in step["api"].items() if key != "kill_after"} | {"fail": target}
                yield replace(self, steps=(*self.steps[:position], {"api": fault}, *self.steps[position + 1 :]))
        # A smaller job makes every later try quicker.
        for job in jobs.get_rules(self.job).list_simpler(self.job):
            yield replace(self, job=job)
        halves = [self.steps[: len(self.steps) // 2]] if len(self.steps) > _FEW_STEPS else []
        one_less = [self.steps[:n] + self.steps[n + 1 :] for n in reversed(range(len(self.steps)))]
        for shorter in (replace(self, steps=steps) for steps in (*halves, *one_less)):
            if shorter.faults[:1] == self.faults[:1]:
                yield shorter


def is_usable(spec: Spec) -> bool:
    """Return whether a spec has a valid job, and needs nothing of a cluster that a search would not give it."""
    declared = spec.declared
    is_plain = declared.lint and not (declared.expect.refused or spec.unset or spec.runs_alone or spec.helpers)
    return is_plain and not any(name.startswith("addon:") for name in spec.requires)


def from_spec(spec: Spec) -> Scenario:
    """Keep what a spec does to its job, and leave out what it waits for and expects."""
    steps = [each for step in spec.declared.steps for each in _convert_step(step)]
    return Scenario(spec.job, spec.companions, tuple(steps))


def _convert_step(step: SpecStep) -> Iterator[Json]:
    if step.exit:
        yield _START_ALL
        yield {"play": {"exit": step.exit.replica, "code": step.exit.code}}
    elif step.evict:
        yield {"delete": {"replica": step.evict}}
    elif step.verb in ("delete", "scale", "suspend", "play", "resubmit") or (step.job_patch and not step.refused):
        yield step.model_dump(by_alias=True, exclude_unset=True, exclude={"within"}, mode="json")


def draw(model: Spec, chance: random.Random, tried: Counter[Hashable]) -> Scenario:
    """Return, of a few random scenarios, the one whose pairs of actions have been tried least, and count them."""

    def measure_novelty(scenario: Scenario) -> float:
        return sum(1 / (1 + tried[pair]) ** 2 for pair in _list_pairs(scenario)) / (len(scenario.steps) + _FEW_STEPS)

    chosen = max((_draw_any(model, chance) for _ in range(_CANDIDATES)), key=measure_novelty)
    tried.update(_list_pairs(chosen))
    return chosen


def _list_pairs(scenario: Scenario) -> list[Hashable]:
    """Return each two actions in a row, without their replicas, as far as the first that surely ends the job."""
    actions: list[Hashable] = []
    last_replica, is_lingering = None, False
    for step in scenario.steps:
        ((verb, argument),) = step.items()
        details = argument if isinstance(argument, dict) else {argument: None}
        if "linger" in details:
            is_lingering = True
            continue
        replica = details.get("exit") or details.get("replica") or details.get("service")
        actions.append((verb, next(iter(details)), details.get("code"), replica == last_replica, is_lingering))
        last_replica = replica
        if details.get("code") == 0 and scenario.kind.has_succeeded(scenario.job, {str(replica)}):
            break
    return list(dict.fromkeys(pairwise(actions)))


def _draw_any(model: Spec, chance: random.Random) -> Scenario:
    """Return a random job with the model's pods, and a few random actions."""
    job = jobs.get_rules(model.job).vary(model.job, chance)
    steps = [_START_ALL] if chance.random() < 0.75 else []
    kind = get_kind(job)
    replicas = kind.name_replicas(job)
    replica, is_suspended = chance.choice(replicas), kind.get_run_policy(job).is_suspended
    for _ in range(chance.randint(2, 5)):
        replica = replica if chance.random() < _ODDS_OF_THE_SAME_REPLICA else chance.choice(replicas)
        has_succeeded = {"play": {"exit": replica, "code": 0}} in steps
        options = _list_actions(job, replica, chance, is_suspended=is_suspended, has_succeeded=has_succeeded)
        (chosen,) = chance.choices([actions for _, actions in options], [weight for weight, _ in options])
        steps += chosen
        is_suspended = chosen[-1].get("suspend", is_suspended)
    return Scenario(job, model.companions, tuple(steps))


def _list_actions(
    job: Json, replica: str, chance: random.Random, *, is_suspended: bool, has_succeeded: bool
) -> list[tuple[float, list[Json]]]:
    """Return what can be done next, each with its weight."""
    kind = get_kind(job)
    # A real pod takes a while to stop, and much can happen meanwhile.
    slowly = [{"play": {"linger": ALL}}] if chance.random() < 0.5 else []
    options: list[tuple[float, list[Json]]] = [
        *((2, [{"play": {"exit": replica, "code": code}}]) for code in _EXIT_CODES if not has_succeeded),
        (1.5, [_START_ALL]),
        # A pod that has succeeded cannot exit again, but it can be collected as garbage.
        (6 if has_succeeded else 1.5, [{"delete": {"replica": replica}}]),
        (0.3, [{"play": {"stop": ALL}}]),
        (0.3 if kind.get_run_policy(job).ttl is None else 3, [{"resubmit": True}]),
    ]
    if kind.can_suspend:
        options.append((24, [{"suspend": False}]) if is_suspended else (1.5, [*slowly, {"suspend": True}]))
    if kind.has_replica_services:
        options.append((0.5, [{"delete": {"service": replica}}]))
    workers = next((name for name in kind.get_roles(job) if name.lower() == "worker"), None)
    if workers and kind.can_scale(job):
        options.append((1.5, [*slowly, {"scale": {workers: chance.randint(1, _MOST_WORKERS)}}]))
    if pattern := kind.operator.child_name:
        name = pattern.format(job="${{job}}", role=chance.choice(list(kind.get_roles(job))).lower(), group=0, index=0)
        options.append((2, [{"delete": {"object": f"{kind.operator.creates}/{name}"}}]))
    return options
