"""A scenario is a job with played pods, and what is done to it. This module takes them from specs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from harness.model.failures import HarnessError
from harness.model.kinds.base import JobKind
from harness.model.kinds.registry import get_kind, list_documents
from harness.model.objects import Json
from harness.specs import loading, varying
from harness.specs.schema.fault_steps import ALL, JOB
from harness.specs.schema.spec import Spec
from harness.specs.schema.steps import SpecStep

START_ALL = {"play": {"start": ALL}}
_FEW_STEPS = 3
# Times in a status are whole seconds, and the operator needs a moment to act on a timer.
_PAST_A_TIMER_SECONDS = 1.5
_LONGEST_TIMER_SECONDS = 10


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

    @property
    def has_fault(self) -> bool:
        return any("release" not in fault for fault in self.faults)

    @property
    def disturbs_others(self) -> bool:
        return any("expire" in fault or "kill_after" in fault for fault in self.faults)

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

    def replace_kills(self) -> "Scenario":
        """Return it with a failed write in place of each kill."""

        def soften(fault: Json) -> Json:
            return {"fail" if key == "kill_after" else key: value for key, value in fault.items()}

        steps = tuple({"api": soften(step["api"])} if "api" in step else step for step in self.steps)
        return replace(self, api=tuple(map(soften, self.api)), steps=steps)

    def list_lagging(self) -> list["Scenario"]:
        """Return it with no fault but a watch on jobs that lags from one of the last steps on, or past its deadline."""
        clean = self.drop_faults()
        lagging = [clean.with_fault(start, {"hold": JOB}) for start in range(len(clean.steps), 0, -1)[:_FEW_STEPS]]
        if pause := make_pause_past(self.kind.get_run_policy(self.job).deadline):
            lagging.append(replace(clean, steps=({"api": {"hold": JOB}}, *clean.steps, pause)))
        return lagging

    def list_simpler(self) -> Iterator["Scenario"]:
        """Yield the scenarios that lack one thing: a part of the job, or a step.

        The faults stay, because a race that one of them makes certain often comes by chance without it.
        """
        halves = [self.steps[: len(self.steps) // 2]] if len(self.steps) > _FEW_STEPS else []
        one_less = [self.steps[:n] + self.steps[n + 1 :] for n in reversed(range(len(self.steps)))]
        shorter = [replace(self, steps=steps) for steps in (*halves, *one_less)]
        shorter += [replace(self, api=self.api[:n] + self.api[n + 1 :]) for n in range(len(self.api))]
        yield from (each for each in shorter if each.has_fault == self.has_fault)
        for job, manifests in varying.list_simpler(self.job, self.manifests):
            yield replace(self, job=job, manifests=manifests)


def make_pause_past(timer: int | None) -> Json | None:
    """Return a step that lasts until a timer of so many seconds has gone off, unless that is at once or far off."""
    return {"pause": timer + _PAST_A_TIMER_SECONDS} if timer and timer < _LONGEST_TIMER_SECONDS else None


def is_usable(spec: Spec) -> bool:
    """Return whether a spec has a valid job, and needs nothing of a cluster that a search would not give it."""
    declared = spec.declared
    # What makes a played test run alone is left out of its scenario.
    runs_alone = spec.runs_alone and not declared.played
    is_plain = declared.lint and not (declared.expect.refused or spec.unset or runs_alone or spec.helpers)
    return is_plain and not any(name.startswith("addon:") for name in spec.requires)


def from_spec(spec: Spec) -> Scenario:
    """Keep what a spec does to its job, and leave out what it waits for and expects."""
    steps = [each for step in spec.declared.steps for each in _convert_step(step)]
    return Scenario(spec.job, varying.keep_off_nodes(spec.job, spec.companions), tuple(steps))


def as_written(spec: Spec) -> Scenario:
    """Keep a played test's faults and waits too."""
    if not spec.declared.played:
        return from_spec(spec)
    written = spec.declared.model_dump(by_alias=True, exclude_unset=True, include={"steps", "api"}, mode="json")
    return Scenario(spec.job, spec.companions, tuple(written.get("steps", ())), tuple(written.get("api", ())))


def _convert_step(step: SpecStep) -> Iterator[Json]:
    if step.exit:
        yield START_ALL
        yield {"play": {"exit": step.exit.replica, "code": step.exit.code}}
    elif step.evict:
        yield {"delete": {"replica": step.evict}}
    elif step.verb in ("delete", "scale", "suspend", "play", "resubmit") or (step.job_patch and not step.refused):
        yield step.model_dump(by_alias=True, exclude_unset=True, exclude={"within"}, mode="json")
