"""Describe a scenario in a few coarse words, by which two bugs that break one rule in one way are told apart."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from harness.model.objects import Json
from harness.specs import varying
from harness.tools.explore.faults import list_fault_effects
from harness.tools.explore.scenarios import Scenario

# Almost every scenario has these, and a bug that needs one seldom needs that very one.
_PLAIN = {"start", "pause", "wait", "api", "stop"}


def list_traits(scenario: Scenario) -> frozenset[str]:
    """Return the job's settings, the kinds of its steps, and what its faults do."""
    timeouts = ("timeout" for fault in scenario.faults if fault.get("code") == HTTPStatus.GATEWAY_TIMEOUT)
    return list_traits_without_faults(scenario).union(list_fault_effects(scenario), timeouts)


def list_traits_without_faults(scenario: Scenario) -> frozenset[str]:
    settings = varying.list_settings(scenario.kind, scenario.job, scenario.manifests)
    traits = {word for path, value in settings for word in _describe_setting(scenario, path, value)}
    traits |= {word for step in scenario.steps for word in _describe_step(scenario, step)}
    if any(obj["kind"] == "Service" for obj in scenario.manifests):
        traits.add("other service")
    return frozenset(traits - _PLAIN)


def _describe_setting(scenario: Scenario, path: str, value: Any) -> Iterator[str]:
    name, variation = path.rpartition(".")[2], scenario.kind.description.vary[path]
    if path == scenario.kind.description.policy.suspend:
        yield "suspend" if value else "resume"
    # Shrinking takes a field that every job has back to its first value, which then says nothing.
    elif variation.odds < 1 or value != variation.values[0]:
        yield name
        if isinstance(value, str) or value == 0:
            yield f"{name}={value}"


def _describe_step(scenario: Scenario, step: Json) -> Iterator[str]:
    verb, argument = next((verb, argument) for verb, argument in step.items() if verb not in ("within", "replica"))
    if verb == "play":
        done = next(key for key in argument if key != "code")
        yield ("fail" if argument.get("code") else "succeed") if done == "exit" else done
        if done in ("evict", "fail_init"):
            yield "fail"
    elif verb == "delete":
        yield f"delete {next(key for key in argument if key != 'grace')}"
    elif verb == "suspend":
        yield "suspend" if argument else "resume"
    elif verb == "patch":
        for path, value in varying.list_settings(scenario.kind, argument):
            yield from _describe_setting(scenario, path, value)
        if not scenario.kind.description.roles.only:
            yield from (
                "scale" if role.fields else "remove role" for role in scenario.kind.layout.list_written(argument)
            )
        yield verb
    else:
        yield verb
        if verb == "scale" and 0 in argument.values():
            yield "scale to 0"
