"""Tell a job's own builds from its manual runs and backfills, which dashboards know as other jobs."""

from collections.abc import Iterable
from datetime import datetime

from harness.formats import prow
from harness.history.summaries import BuildSummary
from harness.model.formatting import format_time


def is_own(build: BuildSummary) -> bool:
    """Say whether the build tested its job unchanged, and as it was at the time."""
    return prow.get_usual_job(build.job) == build.job


def is_backfill(build: BuildSummary) -> bool:
    return build.job.endswith(prow.BACKFILL_SUFFIX)


def is_changed(build: BuildSummary) -> bool:
    return build.job.endswith(prow.MANUAL_SUFFIX) or prow.CHANGES_KEY in build.facts


def stands_for_its_day(build: BuildSummary) -> bool:
    """Say whether the build shows how its job ended on its day, or would have."""
    return is_own(build) or (is_backfill(build) and prow.TESTED_DATE_KEY in build.facts)


def has_todays_operator(build: BuildSummary) -> bool:
    return prow.TODAYS_OPERATOR in build.facts.get(prow.WARNING_KEY, "")


def get_kind(build: BuildSummary) -> str:
    """Return scheduled, manual or backfill, or nothing for a plain run of the command."""
    if not is_own(build):
        return "backfill" if is_backfill(build) else "manual"
    if build.pull or not (run := build.facts.get(prow.RUN_KEY)):
        return ""
    # Airflow keeps this prefix for its scheduler.
    return "scheduled" if run.startswith("scheduled__") else "manual"


def get_day(build: BuildSummary) -> float | None:
    """Return the time that the build was run for, whichever code it tested."""
    try:
        return datetime.fromisoformat(build.facts[prow.RUN_DATE_KEY]).timestamp()
    except (KeyError, ValueError):
        return build.tested_at


def describe(build: BuildSummary) -> str:
    """Return what sets the build apart, such as "for 2026-03-01, with timeout=1"."""
    parts = []
    if build.facts.keys() & {prow.RUN_DATE_KEY, prow.TESTED_DATE_KEY}:
        parts.append(f"for {format_time(get_day(build), '%Y-%m-%d')}")
    if is_changed(build):
        # Earlier releases did not record which.
        parts.append(f"with {build.facts.get(prow.CHANGES_KEY, 'changed settings')}")
    if has_todays_operator(build):
        parts.append(f"on today's operator (as of {format_time(build.started_at, '%Y-%m-%d')})")
    return ", ".join(parts)


def sort_by_day(builds: Iterable[BuildSummary]) -> list[BuildSummary]:
    """Move each of the builds, which are sorted by the date that they tested, to the day that it was run for."""
    dated = []
    day = float("inf")
    for build in builds:
        # One too damaged to have a date keeps its place.
        day = get_day(build) or day
        dated.append((day, build))
    return [build for _, build in sorted(dated, key=lambda entry: -entry[0])]
