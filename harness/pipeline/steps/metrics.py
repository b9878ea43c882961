"""This module compares a test's metrics with those of its job's earlier builds."""

import hashlib
import json
import os
import re
import statistics

from harness.containers.image_map import find_image_names
from harness.history.baselines import NO_BASELINE, list_passing_values
from harness.host.threads import Background
from harness.model.failures import Failure, HarnessError, explain
from harness.model.metrics import format_number
from harness.model.outcomes import Outcome
from harness.model.redaction import redact
from harness.model.secret_values import is_secret_name
from harness.model.text import shorten
from harness.pipeline.builds.build import Build
from harness.runner.checks.metrics import CAUSE, Baseline, combine, compare
from harness.runner.setup.supplies.given import list_claim_names
from harness.specs.schema.spec import Spec

# A test that has used up its own time still gets this long, out of its grace period.
_LEAST_SECONDS = 10
# Most CI systems set the first. The others are Prow's, Jenkins's and Azure's.
_CI_VARIABLES = ("CI", "PROW_JOB_ID", "JENKINS_URL", "TF_BUILD")
# An image that is tagged with a commit or a digest is the code under test, and is new in every build.
_COMMIT_TAG = re.compile(r"(?<=\w):[\w.-]{0,64}[0-9a-f]{7}[\w.-]{0,64}$")


def compare_with_history(outcome: Outcome, spec: Spec, build: Build, seconds_left: float) -> Outcome:
    """Return the outcome with its medians and a note of its values. It fails if a value has moved too far."""
    if not (spec.declared.metrics and outcome.metrics):
        return outcome
    hardware = ": ".join(filter(None, [build.plan.cluster.provider, outcome.hardware]))
    hardware += _describe_set_up(spec, build)
    outcome = outcome.model_copy(update={"hardware": hardware})
    # A value that is beyond its `min` must not hide another that has fallen.
    if outcome.failure and outcome.failure.cause != CAUSE:
        return outcome

    metrics = [metric for metric in spec.declared.metrics if metric.name in outcome.metrics]

    given = build.plan.given_baseline

    def read_values() -> dict[str, list[float]]:
        names = [metric.name for metric in metrics if metric.needs_history]
        if given:
            values = given.values.get(spec.name, {})
            return {name: [values[name]] if name in values else [] for name in names}
        return {
            name: list_passing_values(build.earlier_builds, spec.name, name, hardware)
            or list_passing_values(build.earlier_side_runs or [], spec.name, name, hardware)
            for name in names
        }

    try:
        earlier = Background(read_values).result(max(seconds_left, _LEAST_SECONDS))
    except (HarnessError, OSError) as problem:
        summary = "its metrics cannot be compared, because the earlier builds cannot be read"
        remedy = "Check that this user may list and read the results."
        unread = Failure.of("record-incomplete", summary, [explain(problem).summary], remedy=remedy)
        return outcome.model_copy(update={"failure": outcome.failure or unread})

    at = given.name if given else ""
    baselines = {name: Baseline(statistics.median(each), len(each), at) for name, each in earlier.items() if each}
    failure = combine([outcome.failure, compare(metrics, outcome.metrics, baselines)])
    not_compared = ""
    lacking = [name for name in earlier if name not in baselines]
    if lacking and given:
        why, is_excused = given.explain_lack(spec.name)
        not_compared = f"there is no value of {', '.join(lacking)} at {given.name} to compare with: {why}"
        if not (failure or is_excused):
            failure = Failure.of(NO_BASELINE, not_compared, remedy="Fix what stopped that run, and run again.")
    elif lacking:
        not_compared = f"no earlier build like this one has a value of {', '.join(lacking)} to compare with"
        if not failure and (build.settings.baseline or _must_compare(build)):
            results, folder = build.plan.history
            failure = Failure.of(NO_BASELINE, not_compared, [f"It looked in {results}/{folder}, for: {hardware}"])
    measured = ", ".join(f"{metric.name} {format_number(outcome.metrics[metric.name])}" for metric in metrics)
    note = "; ".join(filter(None, [measured, not_compared]))
    return outcome.model_copy(
        update={
            "failure": failure,
            "medians": {name: baseline.median for name, baseline in baselines.items()},
            "not_compared": "" if failure else not_compared,
            "note": "; ".join(filter(None, [outcome.note, note])),
            "output": f"{outcome.output}\n{note}",
        }
    )


def _must_compare(build: Build) -> bool:
    """Say whether only the verdict will be read. Such a job often starts with no history every time."""
    is_in_ci = any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)
    return is_in_ci or build.plan.under_prow or build.settings.job_type in ("presubmit", "batch")


def _describe_set_up(spec: Spec, build: Build) -> str:
    """Name the settings that make this test unlike its usual self. A hash stands for their values."""
    settings, used_images = build.settings, find_image_names(spec.manifests)
    # A hash would give a short secret away, and a new token makes no other test.
    variables = {name: redact(str(value)) for name, value in settings.var.items()}
    chosen = {f"var {name}": value for name, value in variables.items() if name in spec.declared.variables}
    chosen |= {f"image {name}": image for name, image in settings.images.items() if name in used_images}
    chosen |= {f"env {name}": redact(value) for name, value in settings.env.items() if not is_secret_name(name)}
    # A folder's path differs from host to host.
    chosen |= {f"claim {name}": "" for name in settings.claim.keys() & list_claim_names([spec])}
    if settings.operator_fault:
        chosen["a seeded fault"] = settings.operator_fault
    if settings.gpus.startswith("fake"):
        chosen["fake GPUs"] = settings.gpus
    if not chosen:
        return ""
    values = sorted((name, _COMMIT_TAG.sub("", value)) for name, value in chosen.items())
    digest = hashlib.sha256(json.dumps(values).encode()).hexdigest()[:8]
    return f", with {shorten(', '.join(sorted(chosen)), 100)} ({digest})"
