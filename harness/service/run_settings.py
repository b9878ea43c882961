"""This module settles what one run of a job tests, and its published name, so that an old pass hides no new failure."""

import json
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from harness.config.layers import FILE
from harness.config.settings import Settings
from harness.formats import prow
from harness.model.failures import bad_input
from harness.model.redaction import redact
from harness.model.text import shorten
from harness.operators import sources
from harness.service import params, scheduled_jobs
from harness.service.scheduled_jobs import ScheduledJob
from harness.service.step_messages import DagRun
from harness.specs.problems import suggest

# Airflow's form dates a run when it is opened, which may be a while before it is sent.
_RECENT = timedelta(hours=6)
# These change which tests run, and not how one ends.
_SELECTING = {"select", "tag"}
# These change neither what is tested nor how it ends.
_NEUTRAL = {"parallel", "results", "verbose"}
# With one of these, a run can name code that was built from a pull request.
_NAMING_CODE = ("operator", "operator_image", "images", "load_image")
_MAX_CHANGE_LENGTH = 120


class RunSettings(NamedTuple):
    settings: Settings
    metadata: dict[str, str]
    notices: list[str]


def resolve_run_settings(job: ScheduledJob, run: DagRun, now: datetime) -> RunSettings:
    chosen = job.with_params(run.params)
    for name in Settings.model_fields:
        if getattr(chosen, name) != getattr(job.settings, name) and not params.is_allowed(name, job.listed_params):
            raise bad_input(f"a run of {job.name} may not change {name}", remedy=params.advise_listing(name))
    metadata = {"driver": "airflow", prow.RUN_KEY: run.id}
    changes: dict[str, str] = {}
    notices = []
    git = sources.parse_git_source(chosen.operator_source)

    date = _find_past_date(job, run, now)
    is_changed = chosen != job.settings
    if is_changed:
        metadata[prow.CHANGES_KEY] = _describe_changes(job.settings, chosen)
    if date:
        metadata[prow.RUN_DATE_KEY] = date.astimezone(UTC).isoformat(timespec="seconds")
        if not _is_following_a_branch(chosen):
            notices.append(prow.TODAYS_OPERATOR)
        elif chosen.model_dump(exclude=_SELECTING) == job.settings.model_dump(exclude=_SELECTING):
            metadata[prow.TESTED_DATE_KEY] = metadata[prow.RUN_DATE_KEY]
    if run.type == "backfill" or (date and not is_changed):
        changes["job_name"] = chosen.job_name + prow.BACKFILL_SUFFIX
    elif is_changed:
        # A pull request's builds have a folder of their own already.
        if chosen.job_name == job.settings.job_name and chosen.job_type not in ("presubmit", "batch"):
            changes["job_name"] = chosen.job_name + prow.MANUAL_SUFFIX
    elif job.schedule:
        metadata[prow.SCHEDULE_KEY] = str(scheduled_jobs.get_longest_gap(job.schedule))

    if (commit := chosen.job.commit) and _is_only_commit_changed(job.settings, chosen):
        if git and re.search(rf"(?i)[/:]{re.escape(chosen.repo or '')}(\.git)?/?$", git.url):
            # A commit, which may be a fork's, brings its own manifests and the code that the build command runs.
            name = "pull_sha" if chosen.pull_sha else "base_sha"
            if name not in job.listed_params:
                summary = f"a run of {job.name} may not choose the operator's commit with {name}"
                raise bad_input(summary, remedy=params.advise_listing(name))
            changes["operator"] = git.at(commit)
        else:
            notices.append(f"the operator is not taken from {chosen.repo}, so {commit[:12]} was not checked out")
    if chosen.job_type in ("presubmit", "batch"):
        _check_pull_is_tested(job.settings, chosen, is_checked_out="operator" in changes)
    if notices:
        metadata[prow.WARNING_KEY] = "; ".join(notices)
    return RunSettings(job.with_params(run.params | changes), metadata, notices)


def _check_pull_is_tested(usual: Settings, chosen: Settings, *, is_checked_out: bool) -> None:
    names_code = any(getattr(chosen, name) != getattr(usual, name) for name in _NAMING_CODE)
    if not (names_code or (is_checked_out and chosen.pull_sha)):
        remedy = (
            f"Give pull_sha and take the job's operator from {chosen.repo}, "
            "or --set an operator_image that was built from the request."
        )
        raise bad_input("this run would test none of the pull request's code", remedy=remedy)


def find_job(name: str) -> ScheduledJob:
    jobs = scheduled_jobs.load().jobs
    if name not in jobs:
        cells = [each for each in jobs if each.startswith(f"{name}-")]
        hint = f"name one of {', '.join(cells)}" if cells else suggest(name, jobs)
        raise bad_input(f"{FILE.absolute()} has no job {name}", remedy=f"Correct --job: {hint}")
    return jobs[name]


def name_command_run(job: ScheduledJob, chosen: Settings) -> RunSettings:
    """Name a run of `run --job`. As on Airflow, only one that changes nothing is published as the job's own."""
    if chosen.job_name != job.settings.job_name:
        return RunSettings(chosen, {}, [])
    if chosen.model_dump(exclude=_NEUTRAL) != job.settings.model_dump(exclude=_NEUTRAL):
        suffix = "" if chosen.job_type in ("presubmit", "batch") else prow.MANUAL_SUFFIX
        changed = {prow.CHANGES_KEY: _describe_changes(job.settings, chosen)}
        return RunSettings(chosen.model_copy(update={"job_name": chosen.job_name + suffix}), changed, [])
    metadata = {prow.SCHEDULE_KEY: str(scheduled_jobs.get_longest_gap(job.schedule))} if job.schedule else {}
    return RunSettings(chosen, metadata, [])


def _describe_changes(usual: Settings, chosen: Settings) -> str:
    before, after = usual.model_dump(mode="json"), chosen.model_dump(mode="json")
    changed: dict[str, object] = {}
    for name, value in after.items():
        if isinstance(value, dict) and isinstance(old := before[name], dict):
            changed |= {f"{name}.{key}": value.get(key) for key in old | value if value.get(key) != old.get(key)}
        elif value != before[name]:
            changed[name] = value
    # A secret is masked first, since part of one would not be recognised.
    pairs = (redact(f"{name}={_format_value(value)}") for name, value in changed.items())
    return ", ".join(shorten(pair, _MAX_CHANGE_LENGTH) for pair in pairs)


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.15g}"
    return value if isinstance(value, str) else json.dumps(value)


def _is_only_commit_changed(usual: Settings, chosen: Settings) -> bool:
    """Say whether the run names another commit to test, and leaves the operator's source as the job has it."""
    return chosen.job.commit != usual.job.commit and chosen.operator == usual.operator


def _is_following_a_branch(settings: Settings) -> bool:
    git = sources.parse_git_source(settings.operator_source)
    image = settings.operator_image
    if not git or sources.is_release(settings.operator_source):
        return False
    is_image_fixed = image not in (None, sources.AS_PINNED) and "sha}" not in str(image) and not settings.operator_build
    return not (is_image_fixed or re.fullmatch(r"[0-9a-f]{7,64}|refs/tags/.*", git.ref))


def _find_past_date(job: ScheduledJob, run: DagRun, now: datetime) -> datetime | None:
    if run.type == "backfill" or not run.date:
        return run.date
    # A scheduled run is today's until the next is due. After that, someone has cleared it.
    is_latest = run.type == "scheduled" and job.schedule and now < scheduled_jobs.get_next_run(job.schedule, run.date)
    return None if is_latest or now - run.date <= _RECENT else run.date
