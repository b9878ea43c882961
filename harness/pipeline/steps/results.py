"""The step `collect` saves the cluster's and the operator's logs, and the step `finish` uploads the build."""

from harness.formats import prow
from harness.history import commits
from harness.host import files
from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.nodes import list_nodes
from harness.model import outcomes
from harness.model.failures import HarnessError
from harness.model.objects import get_name
from harness.model.outcomes import Outcome
from harness.model.redaction import holds_secret
from harness.model.text import pluralise
from harness.operators import inspection, saved_folder, sources
from harness.operators.logs import OperatorLogs
from harness.pipeline.builds.bucket_sync import BucketSync
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import addons
from harness.runner.recording import artifacts

# One call to the bucket is retried for this long.
_BUCKET_RETRY_TIMEOUT = 30
_SAVED = "operator/saved"


def collect(build: Build, deadline: Deadline) -> Outcome:
    if not build.outcome(outcomes.PROVISION):
        return Outcome(note="there was no cluster")
    # An operator may log the jobs that it sees, so this process must know their secrets too.
    _ = build.specs
    provider, save = build.provider, build.folder.save_artifact
    has_failed = any(outcome.failure and not outcome.unfinished for outcome in build.verdict().outcomes.values())
    for name, text in provider.logs(deadline, after_failure=has_failed).items():
        save(f"cluster/{name}", text)
    if not build.has_passed(outcomes.PROVISION):
        return Outcome()

    kube = provider.connect(deadline)
    save("cluster/nodes.yaml", artifacts.render_yaml(list_nodes(kube)))
    logs = OperatorLogs(build.plan.started_at, save, known_panics=build.state.installation().known_panics)
    panics = [build.state.installation().panic]
    for workload in filter(None, map(kube.find, build.state.installation().workloads)):
        pods = inspection.list_workload_pods(kube, workload)
        panics += [logs.save_now(kube, pod) for pod in pods]
        save(f"operator/{get_name(workload)}.yaml", artifacts.render_yaml([workload, *pods]))
        save(
            f"operator/{get_name(workload)}.events.txt",
            artifacts.render_events(inspection.list_namespace_events(kube, workload)),
        )
    addon_crashes = list(addons.collect(build, kube))

    # An operator that never became ready has been reported already.
    if not build.has_passed(outcomes.WAIT_READY):
        return Outcome()
    failure = inspection.find_crash_or_loss(kube, build.state.installation()) or next(
        filter(None, (*panics, *addon_crashes)), None
    )
    on_exit = [f"as it exited, {summary}"] if (summary := build.state.installation().exit_panic) else []
    saved = _save_operator_folder(build, kube, logs) if build.settings.operator_save else Outcome()
    warnings = tuple(dict.fromkeys((*on_exit, *saved.warnings, *logs.unread)))
    return Outcome(failure=failure or saved.failure, warnings=warnings, note=saved.note)


def _save_operator_folder(build: Build, kube: Kube, logs: OperatorLogs) -> Outcome:
    warnings = []
    try:
        workload, panic, on_exit = saved_folder.stop_operator(kube, build.state.installation().workloads, logs)
        warnings += [f"as it exited, {summary}" for summary in on_exit]
        found = saved_folder.read(kube, workload, build.state.loaded_images(), build.plan.cluster.name)
    except HarnessError as problem:
        return Outcome(failure=problem.failure, warnings=tuple(warnings))
    if saved_folder.lacks_coverage_counters(found):
        warnings.append("the operator wrote no coverage counters, as Go does only when a program exits cleanly")
    count = 0
    for name, data in found.items():
        # Masking a part of a binary file would only damage it.
        if holds_secret(f"{name}\n{data.decode(errors='replace')}"):
            warnings.append(f"{name} is not saved, because it holds a secret")
        else:
            files.replace(build.folder.artifacts / _SAVED / name, data)
            count += 1
    return Outcome(failure=panic, warnings=tuple(warnings), note=f"{pluralise(count, 'file')} in artifacts/{_SAVED}/")


def save_commits(build: Build, deadline: Deadline) -> None:
    """Keep the operator's latest commits with a red build, since a failure may have come with one of them."""
    if not build.plan.is_on_dashboard:
        return
    verdict = build.verdict()
    git = sources.parse_git_source(build.settings.operator_source)
    if git and (commit := verdict.facts.get(prow.COMMIT_KEY)) and verdict.failures.keys() - {outcomes.FINISH}:
        found = sources.read_log(git.url, commit, commits.MAX_KEPT, deadline)
        build.folder.save_artifact(commits.FILE, commits.CommitLog(commits=tuple(found)).to_bytes().decode())


def publish(build: Build, deadline: Deadline, finished_json: bytes | None = None) -> Outcome:
    if build.bucket:
        BucketSync(build, min(deadline.seconds / 2, _BUCKET_RETRY_TIMEOUT)).push(finished_json)
    return Outcome()
