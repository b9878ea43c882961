"""This driver runs the working folder as it was at a commit, and then as it is, with the first as the baseline."""

import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from harness.clusters import registry
from harness.clusters.handle import ClusterHandle, make_cluster_name
from harness.clusters.providers import get_local_provider
from harness.config.settings import Settings
from harness.containers import registries
from harness.history.baselines import GivenBaseline
from harness.host import signals, terminal
from harness.host.deadline import Deadline, Stopped
from harness.host.processes import Process
from harness.model import outcomes
from harness.model.causes import Blame
from harness.model.failures import EXIT_BAD_INPUT, Failure, HarnessError
from harness.model.outcomes import Outcome, Status
from harness.pipeline.builds.build import Build
from harness.pipeline.builds.plan import Plan, make_plan
from harness.pipeline.drivers import in_process, old_folder, old_settings
from harness.pipeline.drivers.old_folder import OldFolder
from harness.pipeline.engine import executor

# This is a key of the build's metadata.
AGAINST_KEY = "against"
# These are blamed on the infrastructure, but a manifest can bring them about, and a change may be the fix.
_OF_A_MANIFEST = (
    "addon-failed",
    "capability-missing",
    "gang-unschedulable",
    "peer-unreachable",
    "pod-creation-rejected",
    "pod-port-blocked",
    "queue-not-admitted",
    "unschedulable",
    "volume-unavailable",
)


class BothBuilds(NamedTuple):
    # This is absent if the commit had nothing that could run.
    old: Build | None
    new: Build
    # The old run's paths begin with this, and are otherwise the user's own.
    old_top: str = ""


def run_both(settings: Settings, facts: dict[str, str], load_settings: Callable[[], Settings]) -> BothBuilds:
    """Run both builds. The verdict is the second's alone, and its teardown deletes the cluster that they share."""
    assert settings.against
    with signals.catch() as received, contextlib.ExitStack() as stack:
        today = make_plan(settings, facts)
        cluster = _share(today)
        stack.callback(_delete_if_left, cluster, settings)
        earlier, baseline, top = None, None, ""
        # After a signal the second build is still opened, so that it is published as interrupted.
        with contextlib.suppress(Stopped):
            deadline = Deadline(settings.step_seconds[outcomes.PLAN.name], received.stop)
            old = stack.enter_context(old_folder.check_out(settings.against, deadline))
            settings, top = settings.model_copy(update={"against": old.commit}), str(old.top)
            facts = facts | {AGAINST_KEY: old.name}
            if not today.problem:
                earlier, baseline = _run_old(old, today, cluster, load_settings)
                terminal.show("\n==== The working folder as it is")

        def revise(plan: Plan) -> Plan:
            if not (earlier and cluster.borrows and earlier.plan.cluster.borrows):
                return plan.model_copy(update={"given_baseline": baseline})
            last = cluster.model_copy(update={"is_last_use": bool(cluster.reserved_by)})
            return plan.model_copy(update={"given_baseline": baseline, "cluster": last})

        return BothBuilds(earlier, in_process.supervise(settings, facts, executor.run_all, revise), top)


def _share(today: Plan) -> ClusterHandle:
    """Return today's cluster in a form that two builds can use in turn, if it is one that we make on this host."""
    cluster = today.cluster
    if cluster.borrows or not cluster.capabilities.local:
        return cluster
    if today.settings.keep:
        return cluster.model_copy(update={"borrows": make_cluster_name()})
    expires_at = int(time.time() + 2 * today.longest_run)
    own = {"borrows": make_cluster_name(), "reserved_by": Process.current(), "expires_at": expires_at}
    return cluster.model_copy(update=own)


def _delete_if_left(cluster: ClusterHandle, settings: Settings) -> None:
    """Delete the cluster if the second build could not even be opened."""
    if cluster.reserved_by and cluster.borrows and (entry := registry.find(cluster.borrows)) and entry.handle.kept:
        get_local_provider(entry.handle).delete(Deadline(settings.step_seconds[outcomes.TEARDOWN.name]))


def _run_old(
    old: OldFolder, today: Plan, cluster: ClusterHandle, load_settings: Callable[[], Settings]
) -> tuple[Build | None, GivenBaseline]:
    terminal.show(f"==== The working folder at {old.name}")
    try:
        then = old_settings.load(old, today.settings, load_settings)
        then = old_settings.select_tests(then, {test.spec for test in today.tests})
    except HarnessError as problem:
        terminal.show(f"SKIP It cannot be run: {problem.failure.headline}")
        return None, explain_unloadable(old, problem)
    if not then.select:
        terminal.show("SKIP It has none of these tests.")
        return None, GivenBaseline(name=old.name, excuse="the test is new")
    for unchanged in old_settings.list_unversioned(old, then, today.settings):
        terminal.show(f"     note: {unchanged} is not taken from the commit, so both runs have the same")
    facts = {"driver": today.facts["driver"], "revision": old.commit}
    build = in_process.supervise(then, facts, executor.run_all, partial(_revise_old, old, cluster))
    return build, _read_baseline(old.name, build)


def explain_unloadable(old: OldFolder, problem: HarnessError) -> GivenBaseline:
    why = f"its settings or specs do not load: {problem.failure.headline}".replace(str(old.top), "")
    # Its own files are at fault only if they were read. A folder that cannot be copied excuses nothing.
    is_own = problem.failure.exit_code == EXIT_BAD_INPUT
    return GivenBaseline(name=old.name, excuse=why) if is_own else GivenBaseline(name=old.name, problem=why)


def make_old_plan(old: OldFolder, plan: Plan) -> Plan:
    baseline = GivenBaseline(name=old.name, excuse="this run is the baseline")
    changes = {"working_folder": old.working_folder, "as_in_file": {}, "notices": (), "is_on_dashboard": False}
    return plan.model_copy(update=changes | {"given_baseline": baseline})


def _revise_old(old: OldFolder, shared: ClusterHandle, plan: Plan) -> Plan:
    plan = make_old_plan(old, plan)
    needed, offered = plan.cluster.embedded, shared.embedded
    if not shared.borrows:
        return plan
    lacks_folders = not set(needed.mounts) <= set(offered.mounts)
    if lacks_folders or needed.services > offered.services or needed.nodes > offered.nodes:
        notice = "this run has a cluster of its own, since it needs other folders or nodes than the next"
        return plan.model_copy(update={"notices": (notice,)})
    return plan.model_copy(update={"cluster": shared.model_copy(update={"name": plan.cluster.name})})


def _read_baseline(name: str, build: Build) -> GivenBaseline:
    verdict = build.verdict()
    if (provision := verdict.outcomes[outcomes.PROVISION]).failure and not provision.not_run:
        return GivenBaseline(name=name, problem=provision.failure.headline)
    runs = defaultdict(list)
    for test in build.plan.tests:
        runs[test.spec].append(verdict.outcomes[test.case])
    return summarise(name, runs)


def _is_the_commits_own(failure: Failure) -> bool:
    if failure.cause == "image-pull-failed":
        return not registries.is_outage(failure)
    is_outside = failure.blame in (Blame.INFRASTRUCTURE, Blame.HARNESS) or failure.cause == "unfinished"
    return failure.cause in _OF_A_MANIFEST or not is_outside


def summarise(name: str, runs: dict[str, list[Outcome]]) -> GivenBaseline:
    """Return the values of the tests that passed, and the reason why each of the others has none."""
    values, excuses, problem = {}, {}, ""
    for test, repetitions in runs.items():
        passed = [each.metrics for each in repetitions if each.status is Status.PASSED]
        failure = repetitions[0].failure
        if passed:
            names = dict.fromkeys(metric for each in passed for metric in each)
            values[test] = {key: statistics.median(each[key] for each in passed if key in each) for key in names}
            excuses[test] = "the metric is new"
        elif failure and not _is_the_commits_own(failure):
            problem = failure.headline
        elif failure:
            excuses[test] = f"the test failed there, with {failure.cause}"
        else:
            excuses[test] = f"the test was skipped there: {repetitions[0].skip_reason}"
    return GivenBaseline(name=name, values=values, excuses=excuses, excuse="the test is new", problem=problem)
