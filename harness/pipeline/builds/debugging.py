"""This module writes out the commands that examine a failure on a cluster that is still there."""

import shlex
import shutil
from collections.abc import Iterator

from harness.formats import prow
from harness.host.terminal import log_and_ignore
from harness.model import outcomes
from harness.model.failures import HarnessError
from harness.model.objects import Json, dig, get_name, list_container_statuses
from harness.model.outcomes import Case, CaseType, Mark
from harness.model.record import Record
from harness.model.verdict import Verdict
from harness.pipeline.builds import rerun
from harness.pipeline.builds.build import Build
from harness.runner.recording.artifacts import load_record

_MOST_IN_TERMINAL = 3


def describe(build: Build, verdict: Verdict) -> str:
    """Return the paragraphs for the terminal, which are none unless something failed on a kept cluster."""
    found = list(list_commands(build, verdict).items())
    paragraphs = [
        "\n     ".join(
            [f"To look at {'the test' if case.kind is CaseType.TEST else 'the step'} {case.name}:", *commands]
        )
        for case, commands in found[:_MOST_IN_TERMINAL]
    ]
    if len(found) > _MOST_IN_TERMINAL:
        paragraphs.append(f"The build's page has these commands for {len(found) - _MOST_IN_TERMINAL} more.")
    ended = ((test, verdict.outcomes[test.case]) for test in build.plan.tests)
    # A failure that brings commands of its own, as a search's does, is not about the spec that it was planned from.
    failed = [
        test.spec
        for test, outcome in ended
        if outcome.mark is Mark.FAILED and not any(section.is_command for section in outcome.sections)
    ]
    cluster_stays = build.settings.reuse or not build.plan.cluster.capabilities.exclusive
    if failed and cluster_stays and not build.settings.keep:
        command = rerun.format_command(build.plan, "--select", failed[0], "--keep")
        paragraphs.append(f"The tests' pods have been deleted. To keep them for kubectl:\n     {command}")
    return "".join(f"\n{paragraph}\n" for paragraph in paragraphs)


def list_commands(build: Build, verdict: Verdict) -> dict[Case, list[str]]:
    """Return the commands for each failed case whose objects are still in the cluster."""
    found: dict[Case, list[str]] = {}
    settings = build.settings
    if verdict.passed or not ((settings.keep or settings.reuse) and build.has_passed(outcomes.PROVISION)):
        return found
    for case, outcome in verdict.outcomes.items():
        if outcome.mark is not Mark.FAILED:
            continue
        # A test that failed before it made anything has no record, and nothing to look at.
        with log_and_ignore((HarnessError, OSError), f"write the commands for {case.name}"):
            if case in (outcomes.DEPLOY_OPERATOR, outcomes.WAIT_READY):
                found[case] = _format(build, _examine_operator(build))
            elif case.kind is CaseType.TEST and settings.keep:
                folder = build.folder.artifacts / prow.get_test_folder(case.name, len(outcome.earlier) + 1)
                found[case] = _format(build, _examine_test(load_record(folder)))
    return {case: commands for case, commands in found.items() if commands}


def _format(build: Build, commands: Iterator[list[str]]) -> list[str]:
    """Complete each command with the cluster's address, so that it works in any shell on this host."""
    if not (listed := list(commands)) or not (provider := build.provider).is_running():
        return []
    options = provider.list_client_options()
    # The embedded cluster comes with a kubectl, for a host that has none.
    programs = {"kubectl": "kubectl" if shutil.which("kubectl") else str(provider.find_kubectl() or "kubectl")}
    lines = [
        shlex.join([programs[first], *options, *rest] if first in programs else [first, *rest, *options])
        for first, *rest in listed
    ]
    return lines if options else [*filter(None, [provider.describe_access()]), *lines]


def _examine_operator(build: Build) -> Iterator[list[str]]:
    yield ["kubectl", "get", "pods", "--all-namespaces"]
    for path in build.state.installation().workloads:
        namespace, plural, name = path.split("/")[-3:]
        yield ["kubectl", "-n", namespace, "logs", f"{plural}/{name}", "--all-containers"]


def _examine_test(record: Record) -> Iterator[list[str]]:
    deleted = {dig(change.object, "metadata", "uid") for change in record.changes if change.deleted}
    pods = [pod for pod in record.pods if dig(pod, "metadata", "uid") not in deleted]
    seen = record.job or next(iter(record.pods), None)
    if not seen:
        return
    namespace = dig(seen, "metadata", "namespace")
    kubectl = ["kubectl", "-n", namespace]
    if record.job and not record.job_deleted:
        job = f"{record.job_kind.name.lower()}/{get_name(record.job)}"
        yield ["tfjob-harness", "diagnose", job, "-n", namespace]
        yield [*kubectl, "describe", job]
    yield [*kubectl, "get", "pods,events"]
    if not pods:
        return
    pod = max(pods, key=lambda pod: (bool(_list_failed(pod)), not _list_started(pod), record.is_replica(pod)))
    container = next(iter(_list_failed(pod) or _list_started(pod)), None)
    if not container:
        yield [*kubectl, "describe", f"pod/{get_name(pod)}"]
        return
    has_restarted = dig(container, "state", "running") and dig(container, "lastState", "terminated")
    logs = [*kubectl, "logs", get_name(pod), "-c", container["name"]]
    yield [*logs, "--previous"] if has_restarted else logs
    if dig(container, "state", "running"):
        yield [*kubectl, "exec", "-it", get_name(pod), "-c", container["name"], "--", "sh"]


def _list_failed(pod: Json) -> list[Json]:
    statuses = list_container_statuses(pod)
    return [each for each in statuses if any(dig(each, at, "terminated", "exitCode") for at in ("state", "lastState"))]


def _list_started(pod: Json) -> list[Json]:
    """Return the containers that have a log, with those that still run first."""
    started = [each for each in list_container_statuses(pod) if not dig(each, "state", "waiting")]
    is_stuck = dig(pod, "status", "phase") == "Pending" and not any(dig(each, "state", "running") for each in started)
    return [] if is_stuck else sorted(started, key=lambda each: not dig(each, "state", "running"))
