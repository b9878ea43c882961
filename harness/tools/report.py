"""`tfjob-harness report` reads the history of a results folder or bucket. harness/reports renders it."""

import time
from collections.abc import Sequence

from harness.history import fetch, side_runs, stats
from harness.model.failures import bad_input


def read_history(results: str, jobs: Sequence[str], most: int) -> stats.History:
    """Return the history of the latest builds of each job that matches a pattern, or of every job."""
    try:
        builds = fetch.read(results, jobs, most)
    except OSError as problem:
        raise bad_input(f"{results} cannot be read: {problem}", remedy="Check the folder's permissions.") from problem
    if not builds:
        which = f" of {', '.join(jobs)}" if jobs else ""
        remedy = "Give --results the folder that holds logs/ or pr-logs/."
        raise bad_input(f"{results} has no builds{which}", remedy=remedy)
    if not jobs:
        builds = side_runs.drop_old_reruns(builds)
    if not all(build.has_verdict or build.tests for build in builds):
        # It loads most of the pipeline, which a report of closed builds can do without.
        from harness.pipeline.builds import progress

        builds = progress.add_progress(results, builds)
    return stats.compute_history(results, builds, time.time())
