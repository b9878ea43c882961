"""Draw scenarios from what a kind's description and a pod's life allow. Nothing here knows of a particular bug.

A scenario has a few things that a job should survive, then most often one that should end it, and then perhaps one
more. Drawn evenly, most jobs would end at their first step.
"""

import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from harness.model import merge_patches
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json
from harness.specs import jobs, varying
from harness.specs.schema.fault_steps import ALL
from harness.specs.schema.spec import Spec
from harness.tools.explore.scenarios import START_ALL, Scenario

# Operators tell an exit code from 128 up, which is a signal's, from a lower one.
_ERROR_CODES, _SIGNAL_CODES = (1, 1, 2, 127), (128, 137, 137, 143, 255)
_SIZES = (1, 1, 2, 3, 4)
_CANDIDATES = 8
# Bugs cluster around one replica's life, so an action often keeps to the replica of the one before.
_ODDS_OF_THE_SAME_REPLICA = 0.45
_LINGER = {"play": {"linger": ALL}}


class _Move(NamedTuple):
    weight: float
    # Moves of one name are likely to take one path through the operator.
    name: str
    steps: Sequence[Json]
    # This is None if the job alone cannot tell.
    ends_the_job: bool | None = False
    # This is the job after it, if it edits that.
    job: Json | None = None


def draw(model: Spec, chance: random.Random, tried: Counter[Hashable], *, keep_job: bool = False) -> Scenario:
    """Return, of a few random scenarios, the one whose pairs of moves have been tried least, and count them."""

    def measure_novelty(story: _Story) -> float:
        return sum(1 / (1 + tried[pair]) ** 2 for pair in story.list_pairs()) / (len(story.moves) + 2)

    def draw_any() -> _Story:
        kept = model.job, varying.keep_off_nodes(model.job, model.companions)
        return _Story(*(kept if keep_job else varying.vary(model.job, model.companions, chance)), chance)

    chosen = max((draw_any() for _ in range(_CANDIDATES)), key=measure_novelty)
    tried.update(chosen.list_pairs())
    return Scenario(chosen.submitted, chosen.manifests, tuple(chosen.steps))


class _Story:
    def __init__(self, job: Json, manifests: tuple[Json, ...], chance: random.Random) -> None:
        self.submitted, self.manifests, self._job, self._chance = job, manifests, job, chance
        self._kind = get_kind(job)
        self.steps: list[Json] = []
        self.moves: list[tuple[str, str]] = []
        self._succeeded: set[str] = set()
        self._replica = ""
        # These pods have been made, and not yet started.
        self._pending = set(self._kind.name_replicas(job))
        self._is_lingering = False
        if not self._is_suspended and chance.random() < 0.7:
            self._make(_Move(1, "start", [START_ALL]))
        for _ in range(chance.choice((0, 1, 1, 2, 2, 3, 4))):
            self._choose(ends_the_job=False)
        policy = self._kind.get_run_policy(self._job)
        if chance.random() < (0.75 if policy.deadline is None else 0.3):
            if self._is_suspended:
                self._make(self._suspend())
            self._choose(ends_the_job=True)
            if chance.random() < (0.3 if policy.ttl is None else 0.7):
                self._take(list(self._list_last_moves(has_ttl=policy.ttl is not None)))
        elif chance.random() < 0.15 and (emptying := list(self._list_scalings(0))):
            self._take(emptying)

    def list_pairs(self) -> list[Hashable]:
        """Return each two moves in a row, and whether they were on one replica, and on one role."""
        pairs = (
            (first, second, one == other, one.rpartition("-")[0] == other.rpartition("-")[0])
            for (first, one), (second, other) in pairwise([("submit", ""), *self.moves])
        )
        return list(dict.fromkeys(pairs))

    @property
    def _is_suspended(self) -> bool:
        return self._kind.get_run_policy(self._job).is_suspended

    @property
    def _role(self) -> str:
        return max(
            (name for name in self._kind.get_roles(self._job) if self._replica.startswith(name.lower())), key=len
        )

    def _decides(self, role: str) -> bool:
        return self._kind.decides_success(self._job, f"{role.lower()}-0")

    def _choose(self, *, ends_the_job: bool) -> None:
        replicas = self._kind.name_replicas(self._job)
        if self._replica not in replicas or self._chance.random() > _ODDS_OF_THE_SAME_REPLICA:
            self._replica = self._chance.choice(replicas)
        moves = [*self._list_moves_of_job(), *([] if self._is_suspended else self._list_moves_of_pod())]
        self._take([move for move in moves if move.ends_the_job in (ends_the_job, None)])

    def _take(self, moves: list[_Move]) -> None:
        self._make(self._chance.choices(moves, [move.weight for move in moves])[0])

    def _make(self, move: _Move) -> None:
        self.moves.append((f"{move.name}{' among lingering pods' if self._is_lingering else ''}", self._replica))
        self.steps += move.steps
        before, self._job = self._kind.name_replicas(self._job), move.job or self._job
        replicas = set(self._kind.name_replicas(self._job))
        self._pending |= replicas.difference(before)
        if _LINGER in move.steps or move.name == "stop":
            self._is_lingering = move.name != "stop"
        if move.name == "start":
            self._pending.clear()
        elif move.name == "succeed":
            self._succeeded.add(self._replica)
        elif self._is_suspended or move.name == "resubmit":
            self._pending, self._succeeded = replicas, set()
            self._job = self.submitted if move.name == "resubmit" else self._job
        elif move.name.startswith(("retry", "delete a pod", "lose")):
            self._pending.add(self._replica)

    def _play(self, verb: str, **options: int) -> list[Json]:
        return [{"play": {verb: self._replica, **options}}]

    def _list_moves_of_pod(self) -> Iterator[_Move]:
        kind, job, replica, chance = self._kind, self._job, self._replica, self._chance
        is_pending = replica in self._pending
        yield _Move(3, "all succeed", [{"play": {"exit": ALL, "code": 0}}], ends_the_job=True)
        if self._pending:
            yield _Move(1.5, "start", [START_ALL])
            yield _Move(0.5, "start one", self._play("start"))
        if kind.has_replica_services:
            yield _Move(0.5, "delete a service", [{"delete": {"service": replica}}])
        deleting = [{"delete": {"replica": replica}}]
        if replica in self._succeeded:
            # Such a pod cannot exit again, but it can be collected as garbage.
            yield _Move(8, "collect a pod", deleting)
            return
        yield _Move(1, "delete a pod", deleting, False if is_pending else None)
        yield _Move(0.7, "delete a pod at once", [{"delete": {"replica": replica, "grace": 0}}], None)
        yield _Move(3, "succeed", self._play("exit", code=0), kind.has_succeeded(job, {*self._succeeded, replica}))
        error, signal = chance.choice(_ERROR_CODES), chance.choice(_SIGNAL_CODES)
        failures = [(2.5, "exit", error), (2.5, "exit", signal), (1.5, "evict", signal)]
        if is_pending and varying.has_init_container(job):
            failures += [(6, "fail_init", error), (2, "fail_init", signal)]
        for weight, verb, code in failures:
            is_final = kind.is_exit_final(job, self._role, code)
            steps = self._play(verb) if verb == "evict" else self._play(verb, code=code)
            name = f"{'fail' if is_final else 'retry'} by {verb} with {'an error' if code == error else 'a signal'}"
            yield _Move(weight, name, steps, is_final)
            if is_final is False and (limit := kind.get_run_policy(job).backoff_limit) is not None:
                yield _Move(weight, f"{name} past the limit", steps * min(limit + 1, 3), ends_the_job=True)
        if not is_pending:
            yield _Move(0.5, "lose", self._play("lose"))

    def _list_moves_of_job(self) -> Iterator[_Move]:
        kind, chance = self._kind, self._chance
        yield _Move(0.3, "resubmit", [{"resubmit": True}])
        if kind.can_suspend:
            yield self._suspend()
        if self._is_lingering:
            yield _Move(1, "stop", [{"play": {"stop": ALL}}])
            # On SIGTERM, a program either dies or saves its work.
            code = chance.choice((0, 0, 143))
            yield _Move(8, f"terminate with {code}", [{"play": {"terminate": ALL, "code": code}}])
            yield _Move(2, "stop one", self._play("stop"))
        yield from self._list_scalings(chance.choice(_SIZES))
        yield from self._list_edits()
        if pattern := kind.operator.child_name:
            role = chance.choice(list(kind.get_roles(self._job))).lower()
            name = pattern.format(job="${{job}}", role=role, group=0, index=0)
            yield _Move(2, "delete a child", [{"delete": {"object": f"{kind.operator.creates}/{name}"}}])

    def _list_last_moves(self, *, has_ttl: bool) -> Iterator[_Move]:
        yield from self._list_moves_of_job()
        yield _Move(8 if has_ttl else 1, "resubmit", [{"resubmit": True}])
        yield _Move(1, "collect a pod", [{"delete": {"replica": self._replica}}])
        yield _Move(1, "all fail", [{"play": {"exit": ALL, "code": 1}}])
        yield _Move(0.5, "start", [START_ALL])

    def _slow_down(self) -> list[Json]:
        # A real pod takes a while to stop, and much can happen meanwhile.
        return [_LINGER] if self._chance.random() < 0.6 else []

    def _suspend(self) -> _Move:
        job = merge_patches.combine(self._job, self._kind.make_suspend_patch(suspend=not self._is_suspended))
        if self._is_suspended:
            return _Move(10, "resume", [{"suspend": False}], job=job)
        return _Move(2.5, "suspend", [*self._slow_down(), {"suspend": True}], job=job)

    def _list_scalings(self, count: int) -> Iterator[_Move]:
        kind, job = self._kind, self._job
        roles = {name: role for name, role in kind.get_roles(job).items() if name.lower() not in kind.find_leaders(job)}
        # Nothing says how a job ends that has no replica to decide it.
        roles = {name: role for name, role in roles.items() if count or not self._decides(name)}
        if not (roles and kind.can_scale(job)):
            return
        name = self._chance.choice(list(roles))
        scaled = merge_patches.combine(job, kind.make_scale_patch(job, {name: count}))
        if count != roles[name].replicas and kind.name_replicas(scaled) and _is_valid(scaled):
            step = {"scale": {name: count}}
            if count > roles[name].replicas:
                yield _Move(1, "scale up", [step], job=scaled)
            else:
                yield _Move(4, f"scale down by {roles[name].replicas - count}", [*self._slow_down(), step], job=scaled)

    def _list_edits(self) -> Iterator[_Move]:
        """Yield one write that changes several fields, as another controller's does."""
        kind, chance = self._kind, self._chance
        # What stands between any other job and its pods cannot be changed once it is made.
        if kind.child_resource[1] != "pods":
            return
        job, name = varying.edit(self._job, chance), "edit"
        others = [role for role in kind.get_roles(job) if not self._decides(role)]
        if self._is_suspended:
            job, name = merge_patches.combine(job, kind.make_suspend_patch(suspend=False)), "edit and resume"
        elif others and not kind.description.roles.name and kind.can_scale(job) and chance.random() < 0.4:
            job, name = varying.remove_role(job, chance.choice(others)), "edit and remove a role"
        counts = {
            role: chance.choice(_SIZES) for role in kind.get_roles(job) if role.lower() not in kind.find_leaders(job)
        }
        if counts and kind.can_scale(job) and chance.random() < 0.5:
            job = merge_patches.combine(job, kind.make_scale_patch(job, counts))
        # Reversed twice, a patch has only what it changes.
        undo = merge_patches.reverse(merge_patches.from_replacement(self._job, job), self._job)
        if (patch := merge_patches.reverse(undo, job)) and _is_valid(job):
            yield _Move(3 if self._is_suspended else 1.5, name, [{"patch": patch}], job=job)


def _is_valid(job: Json) -> bool:
    return not any(jobs.get_rules(job).find_problems(job))
