"""An open build in a bucket has no JUnit yet, so this module reads how far it has got from its records."""

from harness.formats import prow
from harness.history import summaries
from harness.history.summaries import BuildState, BuildSummary
from harness.host.terminal import log_and_ignore
from harness.host.threads import map_in_parallel
from harness.model.failures import HarnessError
from harness.model.outcomes import Case, Outcome
from harness.model.verdict import decide
from harness.pipeline.builds import directory, ledger
from harness.pipeline.builds.plan import Plan
from harness.stores.store import Store, is_bucket, open_store

_READERS = 8


def add_progress(results: str, builds: list[BuildSummary]) -> list[BuildSummary]:
    """Return the summaries, with the results so far in those of open builds that have none."""
    if not is_bucket(results):
        return builds
    store = open_store(results)
    return [_add_to(each, store) if each.state is BuildState.UNFINISHED and not each.tests else each for each in builds]


def _add_to(summary: BuildSummary, store: Store) -> BuildSummary:
    with log_and_ignore(HarnessError, f"read the records of {summary.path}"):
        if records := read_records(store, summary.path):
            plan, recorded = records
            return summaries.add_results(summary, decide(plan.cases, recorded))
    return summary


def read_plan(store: Store, path: str) -> Plan | None:
    data = store.read(name := f"{path}/{ledger.PLAN}")
    return Plan.from_bytes(data, name) if data else None


def read_records(store: Store, path: str) -> tuple[Plan, dict[Case, Outcome]] | None:
    """Return a build's plan, and the outcomes that it has so far."""

    def read_outcome(case: Case) -> Outcome | None:
        data = store.read(name := f"{path}/{prow.ARTIFACTS}/{directory.get_outcome_name(case)}")
        return Outcome.from_bytes(data, name) if data else None

    if not (plan := read_plan(store, path)):
        return None
    found = zip(plan.cases, map_in_parallel(read_outcome, plan.cases, _READERS), strict=True)
    return plan, {case: outcome for case, outcome in found if outcome}
