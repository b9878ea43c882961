"""`tfjob-harness compare` finds the builds that it is given, reads what each tested, and compares them."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from harness.config.fields import get_declarations
from harness.config.settings import Settings
from harness.formats import prow
from harness.history import summaries
from harness.history.flaky_timelines import read_last_record
from harness.host.terminal import log, log_and_ignore
from harness.host.threads import map_in_parallel
from harness.model.failures import HarnessError, bad_input
from harness.pipeline.builds import ledger
from harness.pipeline.builds.plan import Plan
from harness.service import scheduled_jobs
from harness.stores.store import Store, get_web_address, is_bucket, open_store
from harness.tools.compare import differences
from harness.tools.compare.behaviour import Behaviour, describe_behaviour
from harness.tools.compare.differences import Candidate, Comparison

# These keys of the metadata say how a build went or who started it, not what it tested.
_NOT_SET_UP = ("causes", "driver", "flaky-tests", "revision", prow.RUN_KEY, prow.RUN_DATE_KEY, prow.SCHEDULE_KEY)
_BUCKET_READERS = 8
_REMEDY = "Give a build's folder, its gs:// address, its id under --results, or the name of a job or a matrix."


def compare_builds(names: Sequence[str], results: str) -> Comparison:
    candidates = [_read_candidate(*found) for name in names for found in _locate(name, results)]
    if len(candidates) < 2:
        raise bad_input(f"{names[0]} is only one build", remedy="Name another to compare with it.")
    return _compare_related(candidates)


def compare_stored(store: Store, paths: Sequence[str]) -> Comparison:
    """Compare the builds at these paths, and read nothing outside them."""
    return _compare_related([_read_candidate(store, path) for path in paths])


def _compare_related(candidates: Sequence[Candidate]) -> Comparison:
    comparison = differences.compare(candidates)
    baseline = comparison.builds[0]
    for build in comparison.builds[1:]:
        is_unrelated = baseline.tests and build.tests and baseline.tests.keys().isdisjoint(build.tests)
        # With no test in common, neither a regression nor the lack of one would rest on anything.
        if is_unrelated or not (build.compared or build.regressions):
            remedy = "Compare builds that ran the same specs."
            raise bad_input(f"no test ran in both {baseline.address} and {build.address}", remedy=remedy)
    return comparison


def _locate(name: str, results: str) -> Iterator[tuple[Store, str]]:
    """Yield the store and the path of each build that a name stands for."""
    address = name.replace(get_web_address("gs://"), "gs://", 1)
    address = unquote(address.removeprefix("file://")) if address.startswith("file://") else address
    address = address.removesuffix(f"/{prow.PAGE_IN_BUILD}").rstrip("/").removesuffix(f"/{prow.ARTIFACTS}")
    if is_bucket(address):
        bucket, _, path = address.removeprefix("gs://").partition("/")
        yield open_store(f"gs://{bucket}"), path
    elif os.sep in name or Path(address, prow.STARTED).exists():
        folder = Path(address).resolve()
        yield open_store(folder.anchor), str(folder.relative_to(folder.anchor))
    elif name.isdecimal():
        yield _find_by_id(open_store(results), name)
    else:
        yield from _find_latest_builds(name, results)


def _find_by_id(store: Store, build_id: str) -> tuple[Store, str]:
    found = [f"{folder}/{build_id}" for folder in prow.list_job_folders(store) if build_id in store.folders(folder)]
    if len(found) > 1:
        raise bad_input(f"{' and '.join(found)} have the same id", remedy="Give the build's folder or address.")
    if not found:
        raise bad_input(f"{store.url} has no build {build_id}", remedy=_REMEDY)
    return store, found[0]


def _find_latest_builds(name: str, results: str) -> Iterator[tuple[Store, str]]:
    """Yield the latest finished build of a job, or of each cell of a matrix."""
    jobs = [job.settings for job in scheduled_jobs.load().jobs.values() if name in (job.name, job.matrix)]
    places = [(each.results, each.job.builds_folder) for each in jobs] or [(results, f"logs/{name}")]
    for location, folder in places:
        store = open_store(location)
        paths = (f"{folder}/{each}" for each in summaries.sort_newest_first(store.folders(folder)))
        if not (path := next((each for each in paths if store.read(f"{each}/{prow.FINISHED}")), None)):
            raise bad_input(f"{store.url} has no finished build of {PurePosixPath(folder).name}", remedy=_REMEDY)
        yield store, path


def _read_candidate(store: Store, path: str) -> Candidate:
    address = f"{store.url.rstrip('/')}/{path}"
    summary = summaries.read(path, store.read)
    if summary.problem:
        raise bad_input(f"{address} cannot be read as a build: {summary.problem}", remedy=_REMEDY)
    if not summary.has_verdict:
        remedy = "Wait for it to end. If it has died, `tfjob-harness sweep` closes it."
        raise bad_input(f"{address} has not finished", remedy=remedy)
    summary = summary.model_copy(update={"has_page": store.read(f"{path}/{prow.PAGE_IN_BUILD}") is not None})
    metadata = {name: value for name, value in summary.facts.items() if name not in _NOT_SET_UP}
    if summary.commit != metadata.get(prow.COMMIT_KEY, ""):
        metadata["commit"] = summary.commit
    return Candidate(address, summary, _read_settings(store, path) | metadata, _read_behaviours(store, summary))


def _read_behaviours(store: Store, summary: summaries.BuildSummary) -> dict[str, Behaviour]:
    def read(test: str) -> Behaviour | None:
        # The results can still be compared, and the comparison counts the tests that have no record.
        with log_and_ignore((HarnessError, KeyError, TypeError, AttributeError), f"read the record of {test}"):
            record = read_last_record(test, summary, store.read)
            return describe_behaviour(record) if record else None
        return None

    found = map_in_parallel(read, summary.tests, _BUCKET_READERS if is_bucket(store.url) else 1)
    return {test: behaviour for test, behaviour in zip(summary.tests, found, strict=True) if behaviour}


def _read_settings(store: Store, path: str) -> dict[str, str]:
    """Return the settings that bear on what a build tested. They are only shown, and never acted on."""
    if not (data := store.read(f"{path}/{ledger.PLAN}")):
        return {}
    try:
        settings = Plan.from_bytes(data, f"{store.url}/{path}/{ledger.PLAN}").settings
    except HarnessError as problem:
        log.debug("cannot read the plan of %s: %s", path, problem)
        return {"settings": f"unknown: {problem.failure.summary}"}
    names = {"specs", *(name for name, declared in get_declarations(Settings).items() if declared.rerun)}
    values = settings.model_dump(mode="json", include=names, exclude_defaults=True)
    return {
        name.replace("_", "-"): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in values.items()
    }
