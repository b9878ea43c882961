"""Lay out builds, and write their files, as Prow does."""

import json
import logging
import uuid
from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import BaseModel

from harness.model.failures import EXIT_SIGNAL_BASE
from harness.model.objects import Json
from harness.model.text import make_printable
from harness.model.verdict import Verdict
from harness.stores.store import Store

JobType = Literal["periodic", "postsubmit", "presubmit", "batch"]

STARTED = "started.json"
FINISHED = "finished.json"
BUILD_LOG = "build-log.txt"
ARTIFACTS = "artifacts"
PAGE = "build.html"
PAGE_IN_BUILD = f"{ARTIFACTS}/{PAGE}"
# This holds what the page shows, so that Airflow can render it again with its own links and newer dates.
PAGE_CONTENT = "build-page.json"
# A job's backfills are published as another job, with this after its name.
BACKFILL_SUFFIX = "-backfill"
# Runs by hand that change a scheduled job's settings are published apart in the same way.
MANUAL_SUFFIX = "-manual"
# A rerun is published under its own name, so that it joins neither the job's history nor its baseline.
RERUN_SUFFIX = "-rerun"
# These are keys of a build's metadata.
COMMIT_KEY = "operator-commit"
RUN_KEY = "airflow-run-id"
# A run for a past date records that date, in ISO 8601.
RUN_DATE_KEY = "run-date"
# It records the date here too, but only if it tested what its job would have tested then.
TESTED_DATE_KEY = "tested-date"
# A run that changed its job's settings records which, with their values.
CHANGES_KEY = "changed-settings"
# A scheduled job records the longest gap to expect between its runs.
SCHEDULE_KEY = "schedule-seconds"
# A build that ran only some of its specs' tests records which.
SELECTION_KEY = "selection"
# A build records a warning if it did not test what its labels suggest.
WARNING_KEY = "warning"
TODAYS_OPERATOR = "the operator does not follow a git branch, so this run tests it as it is today"
# The history needs these to place and label a build that has not finished.
_STARTED_KEYS = (TESTED_DATE_KEY, SCHEDULE_KEY, RUN_DATE_KEY, CHANGES_KEY, WARNING_KEY)
# This field of started.json is random, so that writing the file claims the build's id. It also marks the build as ours.
CLAIM_FIELD = "tfjob-harness-claim"
_LATEST_BUILD = "latest-build.txt"


class ProwJob(BaseModel, frozen=True):
    name: str
    type: JobType = "periodic"
    repo: str | None = None
    base_ref: str | None = None
    base_sha: str | None = None
    pull: int | None = None
    pull_sha: str | None = None

    @property
    def builds_folder(self) -> str:
        if self.type == "presubmit":
            return f"pr-logs/pull/{(self.repo or '').replace('/', '_')}/{self.pull}/{self.name}"
        return f"pr-logs/pull/batch/{self.name}" if self.type == "batch" else f"logs/{self.name}"

    @property
    def history_folder(self) -> str:
        """Dashboards look in this folder for all of the job's builds."""
        return f"pr-logs/directory/{self.name}" if self.type in ("presubmit", "batch") else self.builds_folder

    @property
    def commit(self) -> str | None:
        return self.pull_sha or self.base_sha


def list_dashboard_jobs(name: str) -> tuple[str, ...]:
    """Return the names under which a scheduled job's runs are published."""
    return name, name + BACKFILL_SUFFIX, name + MANUAL_SUFFIX


def get_usual_job(name: str) -> str:
    """Return the job whose history holds the builds that are published under this name."""
    return name.removesuffix(BACKFILL_SUFFIX if name.endswith(BACKFILL_SUFFIX) else MANUAL_SUFFIX) or name


def get_entry_file(*, has_page: bool, has_log: bool = True) -> str:
    """Return the file that a link to a build should open."""
    if has_page:
        return PAGE_IN_BUILD
    return BUILD_LOG if has_log else STARTED


def get_test_folder(test: str, attempt: int = 1) -> str:
    """Return the folder of one attempt at a test, relative to artifacts/."""
    return f"tests/{test}" + (f"/attempt-{attempt}" if attempt > 1 else "")


def read_latest_build_id(store: Store, job: ProwJob) -> int:
    return _parse_build_id(store.read(f"{job.history_folder}/{_LATEST_BUILD}"))


def announce(store: Store, job: ProwJob, build_id: str) -> None:
    """Make a build findable. Deck hides builds above latest-build.txt, so that may only rise."""
    folders = {job.history_folder}
    if job.type == "presubmit":
        # Spyglass would take a final newline as part of the address. TestGrid reads the metadata instead.
        target = f"{store.url}/{job.builds_folder}/{build_id}"
        store.write(
            f"{job.history_folder}/{build_id}.txt", target.encode(), {"link": target, "x-goog-meta-link": target}
        )
        folders.add(job.builds_folder)
    for folder in folders:
        store.update(f"{folder}/{_LATEST_BUILD}", lambda present: b"%d" % max(_parse_build_id(present), int(build_id)))


def _parse_build_id(data: bytes | None) -> int:
    return int(data) if data and data.strip().isdigit() else 0


def list_job_folders(store: Store) -> Iterator[str]:
    """Yield every folder that holds builds."""
    yield from _list_below(store, "logs")
    for repo in _list_below(store, "pr-logs/pull"):
        pulls = [repo] if repo == "pr-logs/pull/batch" else _list_below(store, repo)
        for pull in pulls:
            yield from _list_below(store, pull)


def _list_below(store: Store, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in store.folders(folder)]


def render_started(job: ProwJob, timestamp: float, node: str, metadata: Mapping[str, str]) -> bytes:
    refs = [
        ":".join(filter(None, pair)) for pair in ((job.base_ref, job.base_sha), (str(job.pull or ""), job.pull_sha))
    ]
    return _dump_json(
        {
            "timestamp": int(timestamp),
            "node": node,
            "pull": str(job.pull or ""),
            "repos": {job.repo: ",".join(filter(None, refs))} if job.repo else None,
            "repo-commit": job.commit,
            "metadata": {name: metadata[name] for name in _STARTED_KEYS if name in metadata} or None,
            CLAIM_FIELD: uuid.uuid4().hex,
        }
    )


def render_finished(job: ProwJob, verdict: Verdict, timestamp: float, metadata: Mapping[str, str]) -> bytes:
    metadata = make_metadata(job, verdict, metadata)
    return _dump_json(
        {
            "timestamp": int(timestamp),
            # Dashboards differ on which of `passed` and `result` they believe.
            "passed": verdict.passed,
            "result": get_result(verdict),
            "revision": metadata.get("revision"),
            "metadata": metadata,
        }
    )


def get_result(verdict: Verdict) -> Literal["SUCCESS", "ABORTED", "FAILURE"]:
    if verdict.passed:
        return "SUCCESS"
    return "ABORTED" if verdict.exit_code > EXIT_SIGNAL_BASE else "FAILURE"


def find_claim_time(started_json: bytes | None) -> float | None:
    """Return when the build started, if this harness wrote the file."""
    try:
        started = json.loads(started_json or b"{}")
        return float(started["timestamp"]) if CLAIM_FIELD in started else None
    except (ValueError, TypeError, KeyError):
        return None


def says_passed(finished_json: bytes) -> bool:
    return json.loads(finished_json).get("passed") is True


def render_sidecar_metadata(finished_json: bytes, present: bytes | None) -> bytes:
    """Return the metadata file that Prow merges into its finished.json, keeping what the job put there."""
    try:
        theirs = dict(json.loads(present or b"{}"))
    except (ValueError, TypeError):
        # Parsing a DAG imports this module, and so it does not import `terminal`, which loads rich.
        logging.getLogger("harness").debug("replacing metadata.json, which is not a JSON object")
        theirs = {}
    return _dump_json(theirs | json.loads(finished_json)["metadata"])


def make_metadata(job: ProwJob, verdict: Verdict, known: Mapping[str, str]) -> dict[str, str]:
    """Return a finished build's metadata. Every value is a string, because TestGrid crashes on some other types."""
    revision = job.commit or verdict.facts.get(COMMIT_KEY, "")
    causes = ", ".join(dict.fromkeys(failure.cause for failure in verdict.failures.values()))
    metadata = {**known, "revision": revision, **verdict.facts, "causes": causes}
    return {name: make_printable(value) for name, value in metadata.items() if value}


def _dump_json(fields: Json) -> bytes:
    present = {name: value for name, value in fields.items() if value not in (None, "")}
    return json.dumps(present, indent=2).encode() + b"\n"
