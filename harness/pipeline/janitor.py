"""Looking after the whole service: a sweep of each place that its jobs use, and then news of the jobs."""

from collections.abc import Iterator
from functools import partial

from harness.pipeline import alerts, jobs
from harness.pipeline.sweep import Sweep, Swept, trying

# The settings that say where a sweep looks.
_PLACE = {"results", "cluster", "kubeconfig", "context", "namespace", "gke"}


def look_after_every_job(*, dry_run: bool) -> Iterator[Swept]:
    service = jobs.load()
    places = {job.settings.model_dump_json(include=_PLACE): job.settings for job in service.jobs.values()}
    seen = set()
    for position, settings in enumerate(places.values()):
        for swept in Sweep(settings, dry_run=dry_run).run(other_buckets_too=not position):
            # Places overlap, and a dry run or a failure leaves its subject for the next to find.
            if swept not in seen:
                seen.add(swept)
                yield swept
    for job in service.jobs.values():
        yield from trying(job.name, partial(alerts.check, job, service.options, dry_run=dry_run))
