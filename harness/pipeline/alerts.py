"""Telling people when a scheduled job changes its state: after each of its runs, and in every sweep."""

import os
import time

from harness.pipeline import schedules
from harness.pipeline.jobs import AirflowOptions, NamedJob
from harness.pipeline.setting_sources import WEBHOOK
from harness.reports import notifications
from harness.stores.store import open_store


def check(job: NamedJob, options: AirflowOptions, *, dry_run: bool = False) -> str:
    """Returns what it did, if anything."""
    if not (job.schedule and (webhook := os.environ.get(WEBHOOK, "").strip())):
        return ""
    store = open_store(job.settings.results)
    watch = notifications.Watch(store, job.settings.job, schedules.longest_gap(job.schedule), options.build_url)
    standing, message = watch.look(time.time())
    if not dry_run:
        if message:
            notifications.post(webhook, message)
        # Only now, so that a message which was not delivered is sent again.
        watch.remember(standing)
    return f"reported as {standing.state}" if message else ""
