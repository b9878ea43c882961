"""Say, as a run ends, which of its tests have been failing on and off in its job's latest builds."""

from harness.history import flaky, summaries
from harness.host.terminal import log_and_ignore
from harness.host.threads import Background, map_in_parallel
from harness.model.verdict import Verdict
from harness.pipeline.builds.build import Build
from harness.stores.store import open_store

_EARLIER_BUILDS = 24
_PARALLEL_READS = 8
_HISTORY_SECONDS = 5


def describe(build: Build, verdict: Verdict) -> dict[str, str]:
    """Return a sentence for each flaky test, by its name."""
    if build.plan.is_on_dashboard and not build.plan.under_prow:
        with log_and_ignore(Exception, "look for flaky tests in earlier builds"):
            return Background(lambda: _read_and_describe(build, verdict)).result(_HISTORY_SECONDS)
    return {}


def _read_and_describe(build: Build, verdict: Verdict) -> dict[str, str]:
    plan, job = build.plan, build.settings.job
    store = open_store(build.settings.results, _HISTORY_SECONDS)
    ids = [each for each in summaries.sort_newest_first(store.folders(job.builds_folder)) if each != plan.build_id]
    paths = [f"{job.builds_folder}/{each}" for each in ids[:_EARLIER_BUILDS]]
    earlier = map_in_parallel(lambda path: summaries.read(path, store.read), paths, _PARALLEL_READS)
    own = summaries.summarise(build.path_in_results, job, plan.started_at, build.facts, verdict)
    found = flaky.find_flaky_tests([own, *earlier], [own], store.read)
    flakes = {name: flake for name in own.tests if name in found and (flake := found[name].flake)}
    # The summary tells of what this build shows by itself.
    return {name: flake.describe() for name, flake in flakes.items() if flake.builds > 1}
