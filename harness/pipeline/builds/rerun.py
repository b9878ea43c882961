"""This module selects what failed in an earlier build, and formats the command that reruns one of its tests."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from operator import attrgetter
from pathlib import Path
from typing import Any

from harness.clusters.provider_table import PROVIDERS
from harness.config import tools
from harness.config.fields import get_declarations, list_flags
from harness.config.layers import PREFIX
from harness.config.settings import Settings, load
from harness.formats import prow
from harness.history import summaries
from harness.history.baselines import NO_BASELINE
from harness.history.summaries import BuildSummary
from harness.model.failures import bad_input
from harness.model.outcomes import FINISH, CaseType, Mark, Outcome
from harness.model.redaction import MASK, redact
from harness.model.secret_values import is_secret_name
from harness.model.verdict import Verdict
from harness.operators import sources
from harness.pipeline.builds import ledger, progress
from harness.pipeline.builds.cases import PlannedTest
from harness.pipeline.builds.plan import Plan
from harness.stores.store import Store, is_bucket, open_store

_LAST = "last"
_OPERATOR = ("operator", "operator_image", "operator_build", "operator_values", "operator_namespace", "operator_fault")
# The quick loop adds or drops this from one run to the next.
_FREE_TO_CHANGE = ("reuse",)
_LONGEST_NAME = 100
# Left as harness.toml has them, these would keep the test from being selected, or let it pass on a retry.
_OVERRIDDEN = ("tag", "exclude_tag", "retries")
_DID_NOT_PASS = (Mark.FAILED, Mark.FLAKY, Mark.NOT_RUN, Mark.UNFINISHED)


def select_failed_tests(settings: Settings) -> Settings:
    """Return the settings with the tests selected that failed in the build of --rerun-failed."""
    store = open_store(settings.results)
    earlier = _find_build(store, settings)
    failed = [name for name, result in earlier.tests.items() if result.mark in _DID_NOT_PASS]
    chosen = [name for name in failed if any(fnmatch(name, pattern) for pattern in settings.select or "*")]
    if not chosen:
        which = "no test that --select matches" if failed else "no test"
        raise bad_input(f"{which} failed in the build {earlier.id}", remedy="Run without --rerun-failed.")
    changes: dict[str, object] = {"select": tuple(chosen), "rerun_failed": earlier.id}
    if prow.SCHEDULE_KEY in earlier.facts:
        # Otherwise a developer's own run would be published as the scheduled job's.
        changes["job_name"] = settings.job_name + prow.MANUAL_SUFFIX
    if plan_json := store.read(name := f"{earlier.path}/{ledger.PLAN}"):
        plan = Plan.from_bytes(plan_json, f"{store.url}/{name}")
        # Only `specs` is taken over, because whoever can write the results must not choose commands to run here.
        if "specs" not in settings.model_fields_set:
            changes["specs"] = plan.settings.specs
        command = _format_rerun_failed(plan, earlier.id, settings)
        given = plan.settings.model_copy(update={"operator": None}) if plan.is_operator_implied else plan.settings
        if _has_other_operator(given, settings) and settings.model_fields_set.isdisjoint(_OPERATOR):
            summary = f"the build {earlier.id} chose its operator, and this run would test the default instead"
            raise bad_input(summary, remedy=f"Name one, as in: {command}")
        if dropped := ", ".join(_list_dropped_settings(plan, settings)):
            summary = f"the build {earlier.id} chose {dropped}, and this run would test something else"
            raise bad_input(summary, remedy=f"Give the same values or new ones, as in: {command}")
    return settings.model_copy(update=changes)


def _list_dropped_settings(plan: Plan, now: Settings) -> Iterator[str]:
    """Yield what the earlier run was given that bears on how a test ends, and that this one neither has nor sets."""
    provider = PROVIDERS[plan.cluster.provider]
    unaided = load({})
    earlier, current, ambient, default = (
        each.settle_defaults(provider).model_dump(mode="json") for each in (plan.settings, now, unaided, Settings())
    )
    for name, declared in get_declarations(Settings).items():
        # What came from harness.toml follows that file, and editing it is a choice.
        if not declared.rerun or name in (*_OPERATOR, *_FREE_TO_CHANGE) or plan.as_in_file.get(name):
            continue
        if name == "gke" and plan.cluster.provider != "gke" and not plan.settings.gke.cluster:
            continue
        if isinstance(earlier[name], dict):
            for key, value in earlier[name].items():
                if _is_dropped(value, current[name].get(key), ambient[name].get(key), default[name].get(key)):
                    yield f"{name} {key}"
        elif name in now.model_fields_set - unaided.model_fields_set:
            continue
        elif _is_dropped(earlier[name], current[name], ambient[name], default[name]):
            yield name


def _is_dropped(earlier: Any, current: Any, ambient: Any, default: Any) -> bool:
    """`ambient` is the value that a run with no flags would have."""
    # The stored plan has a mask in place of a secret.
    return bool(earlier != default and current == ambient and redact(str(current)) != redact(str(earlier)))


def _has_other_operator(earlier: Settings, now: Settings) -> bool:
    return any(getattr(earlier, name) != getattr(now, name) for name in ("operator_source", *_OPERATOR[1:]))


def _find_build(store: Store, settings: Settings) -> BuildSummary:
    folder, wanted = settings.job.builds_folder, settings.rerun_failed
    for build_id in summaries.sort_newest_first(store.folders(folder)):
        if wanted not in (_LAST, build_id):
            continue
        found = summaries.read(f"{folder}/{build_id}", store.read)
        if found.problem:
            raise bad_input(f"the build {found.id} is damaged: {found.problem}", remedy="Name another.")
        if found.has_verdict or wanted != _LAST:
            return progress.add_progress(settings.results, [found])[0]
    missing = "finished build" if wanted == _LAST else f"build {wanted}"
    remedy = "Give a build's id or `last`, with the --results and --job-name that it was run with."
    raise bad_input(f"{store.url}/{folder} has no {missing}", remedy=remedy)


def list_commands(plan: Plan, verdict: Verdict, commit: str | None) -> dict[str, str]:
    """Return the command that runs each test again, by its name, and each failed step, by "step NAME"."""
    commands = {test.name: format_test_command(plan, test, commit, verdict.outcomes[test.case]) for test in plan.tests}
    whole = format_command(plan, *_format_selection(plan.settings), *_format_repeat(plan.settings), commit=commit)
    for case, outcome in verdict.outcomes.items():
        # The last step fails when a build is stopped or cannot be published, and the command repeats neither.
        if case.kind is CaseType.STEP and case != FINISH and outcome.mark is Mark.FAILED:
            commands[f"step {case.name}"] = whole
    return commands


def format_test_command(plan: Plan, test: PlannedTest, commit: str | None, outcome: Outcome | None = None) -> str:
    """Return the command that ends as this test did, which is empty if its failure brings commands of its own."""
    settings, outcome = plan.settings, outcome or Outcome()
    if outcome.failure and any(section.is_command for section in outcome.sections):
        return ""
    # A tool plans the same cases only from the same specs.
    words = _format_selection(settings) if settings.tool else ["--select", test.spec, *_format_repeat(settings)]
    if outcome.mark is Mark.FLAKY:
        words += ["--retries", str(settings.retries), *_format_flag("--fail-on-flaky", settings.fail_on_flaky)]
    is_compared = outcome.medians or (outcome.failure and outcome.failure.cause == NO_BASELINE)
    if is_compared and not plan.given_baseline:
        plan = _revise(plan, baseline=_format_baseline(plan))
    return format_command(plan, *words, commit=commit)


def format_spec_command(plan: Plan, name: str, path: Path, text: str, commit: str | None) -> str:
    """Return the command that runs a spec, which a tool has written and saved, in the build's set-up."""
    settings = plan.settings
    # Whoever reads such a build is seldom on the host that has the file.
    is_elsewhere = is_bucket(settings.results) or plan.under_prow or prow.RUN_KEY in plan.facts
    specs = ["-" if is_elsewhere else str(path)]
    changes: dict[str, object] = {"tool": None, "tool_options": {}, "tag": (), "exclude_tag": ()}
    if "var" in plan.as_in_file:
        # The variables of harness.toml are refused unless some spec declares them.
        specs += settings.specs
    else:
        changes["var"] = {}
    selection = ["--select", name] if plan.as_in_file.keys() & {"var", "select"} else []
    command = format_command(_revise(plan, specs=tuple(specs), **changes), *selection, commit=commit)
    return f"{command} <<'EOF'\n{text}EOF" if is_elsewhere else command


def _revise(plan: Plan, **changes: object) -> Plan:
    differing = {name for name, value in changes.items() if value != getattr(plan.settings, name)}
    as_in_file = {name: is_same and name not in differing for name, is_same in plan.as_in_file.items()}
    return plan.model_copy(update={"settings": plan.settings.model_copy(update=changes), "as_in_file": as_in_file})


def _format_baseline(plan: Plan) -> str:
    results, job, build_id = plan.baseline
    folder = "/".join(plan.compared_with or (results, "logs", job))
    # The id keeps later builds from moving the medians. One that Prow chose need not be a number.
    return f"{folder}/{build_id}" if build_id.isdecimal() else folder


def _format_selection(settings: Settings) -> list[str]:
    flags = {"--select": settings.select, "--tag": settings.tag, "--exclude-tag": settings.exclude_tag}
    return [word for flag, values in flags.items() for value in values for word in (flag, value)]


def _format_repeat(settings: Settings) -> list[str]:
    # A test that fails now and then would most likely pass a single run.
    return ["--repeat", str(settings.repeat)] if settings.repeat > 1 and not settings.tool else []


def format_command(plan: Plan, *selection: str, commit: str | None = None) -> str:
    """Return the command that reruns these tests from the folder where the build was started, as a job apart."""
    name = (
        plan.settings.job_name.removesuffix(prow.RERUN_SUFFIX)[: _LONGEST_NAME - len(prow.RERUN_SUFFIX)]
        + prow.RERUN_SUFFIX
    )
    return _format_command(plan, selection, ["--job-name", name], commit)


def _format_rerun_failed(plan: Plan, build_id: str, now: Settings) -> str:
    return _format_command(plan, ["--rerun-failed", build_id], ["--results", now.results, "--job-name", now.job_name])


def _format_command(plan: Plan, selection: Sequence[str], place: Sequence[str], commit: str | None = None) -> str:
    settings = plan.settings
    git = sources.parse_git_source(settings.operator_source)
    if commit and git and not sources.is_release(settings.operator_source):
        settings = settings.model_copy(update={"operator": git.at(commit)})
    if (
        settings.ready_timeout == PROVIDERS[plan.cluster.provider].ready_seconds
        and "ready_timeout" not in plan.as_in_file
    ):
        # The plan filled this default in.
        settings = settings.model_copy(update={"ready_timeout": None})
    words = [*settings.specs, *selection, *_format_flags(settings), *place]
    if settings.tool:
        for name, value in settings.tool_options.items():
            words += _format_flag(f"--{name.replace('_', '-')}", value)
    verb = settings.tool if settings.tool and settings.tool not in tools.WITH_A_SUITE else "run"
    command = shlex.join(["tfjob-harness", verb, *(_make_relative(word, plan.working_folder) for word in words)])
    return " ".join([*_format_variables(plan), command])


def _format_variables(plan: Plan) -> Iterator[str]:
    """Yield a variable for each value that neither a flag nor harness.toml gives back, such as a scheduled job's."""
    settings, flags = plan.settings, {flag.setting for flag in list_flags(Settings)}
    if settings.tool:
        flags |= {"tool", "tool_options"}
    for name, declared in get_declarations(Settings).items():
        if not (declared.rerun or (name in _OVERRIDDEN and name in plan.as_in_file)) or plan.as_in_file.get(name):
            continue
        is_default = getattr(settings, name) == Settings.model_fields[name].default
        overrides_file = name in plan.as_in_file
        if (is_default and not overrides_file) or (declared.rerun and name in flags and not is_default):
            continue
        value = settings.model_dump(mode="json", include={name}, exclude_defaults=not overrides_file).get(name)
        if isinstance(value, dict) and not overrides_file:
            value = {key: item for key, item in value.items() if f"{name}.{key}" not in flags}
        if value or value is False or overrides_file:
            text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
            yield f"{PREFIX}{name.upper()}={shlex.quote(text)}"


def _format_flags(settings: Settings) -> Iterator[str]:
    for flag in list_flags(Settings):
        value = attrgetter(flag.setting)(settings)
        if not flag.declaration.rerun or value == flag.default:
            continue
        if flag.setting == "env":
            value = tuple(_format_variable(name, each) for name, each in value.items())
        elif isinstance(value, dict):
            value = tuple(f"{name}={each}" for name, each in value.items())
        values = value if isinstance(value, tuple) else [value]
        for each in filter(None, values):
            yield from _format_flag(flag.option, each)


def _format_variable(name: str, value: str) -> str:
    # With the name alone, the value comes from the shell of whoever runs the command.
    return name if is_secret_name(name) or MASK in redact(value) else f"{name}={value}"


def _format_flag(option: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [option] if value else []
    return [option, f"{value:g}" if isinstance(value, float) else str(value)]


def _make_relative(word: str, folder: Path) -> str:
    # Without the ./, a folder could be taken for a suite or an operator of the same name.
    return f".{word.removeprefix(str(folder))}" if f"{word}{os.sep}".startswith(f"{folder}{os.sep}") else word
