"""What an upgrade carries across, what it counts as damage, and whom it blames."""

from dataclasses import replace

import pytest

from harness.model import redaction
from harness.model.causes import Blame
from harness.model.failures import Failure
from harness.model.kinds.registry import KINDS, list_operated_kinds
from harness.model.labels import PLAYED
from harness.model.outcomes import Mark, Outcome
from harness.tools.upgrade import carried_jobs, changes, crossing, findings
from harness.tools.upgrade.carried_jobs import CarriedJob, State
from tests.support import records
from tests.support.records import exited, job, pod

TESTS = carried_jobs.load_tests()


def runtime(name, *roles):
    template = {"spec": {"template": {"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 2}}}]}}}}
    spec = {"template": {"spec": {"replicatedJobs": [{"name": role, "template": template} for role in roles]}}}
    return {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "ClusterTrainingRuntime"} | {
        "metadata": {"name": name},
        "spec": spec,
    }


def list_samples(kind, *installed):
    return list(carried_jobs.list_smallest([kind], installed, TESTS[State.NEW]))


def carry(sample, state, *, has_kueue=False):
    return carried_jobs.make_spec(sample, state, TESTS[state], has_kueue=has_kueue)


def test_the_suite_has_a_test_for_every_state():
    assert set(TESTS) == set(State)


@pytest.mark.parametrize("kind", [kind for kind in list_operated_kinds() if kind.description.failure.final_if], ids=str)
def test_the_failed_job_of_each_kind_is_one_that_its_first_failure_ends(kind):
    (sample,) = list_samples(kind)
    failing = carry(sample, State.FAILED).job
    role = next(iter(kind.get_roles(failing))).lower()
    failed = pod(state=exited(1), metadata={"labels": {kind.description.pods.role_label: role}})
    assert kind.is_failure_final(failing, failed)


def test_a_trainjob_is_carried_on_each_stock_runtime_with_every_role_played():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    samples = list_samples(KINDS["trainjob"], runtime("torch", "node"), other, runtime("mpi", "launcher", "node"))
    assert [sample.name for sample in samples] == ["torch", "mpi"]

    (patch,) = carry(samples[1], State.RUNNING).job["spec"]["runtimePatches"]
    (launcher,) = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    assert launcher["name"] == "launcher"
    assert launcher["template"]["spec"]["template"]["spec"]["schedulingGates"] == [{"name": PLAYED}]


def test_a_queued_job_is_held_by_kueue_if_that_is_there():
    (sample,) = list_samples(KINDS["trainjob"], runtime("torch", "node"))
    alone, queued = (carry(sample, State.QUEUED, has_kueue=each) for each in (False, True))
    assert (alone.job["spec"]["suspend"], alone.companions, alone.job_kind.is_queued(alone.job)) == (True, (), False)
    assert queued.job_kind.is_queued(queued.job)
    queue = next(obj["spec"] for obj in queued.companions if obj["kind"] == "ClusterQueue")
    assert (queue["stopPolicy"], queue["resourceGroups"][0]["coveredResources"]) == ("Hold", ["cpu", "nvidia.com/gpu"])


def test_copies_of_a_users_job_lose_its_timers_and_share_no_runtime():
    own = runtime("own", "node")
    spec = {"runtimeRef": {"name": "own"}, "activeDeadlineSeconds": 5, "suspend": True}
    written = {"apiVersion": own["apiVersion"], "kind": "TrainJob", "metadata": {"name": "mine"}, "spec": spec}
    sample = CarriedJob("mine", "", replace(TESTS[State.NEW], job=written, companions=(own,)), [])
    for state in (State.RUNNING, State.FINISHED):
        copy = carry(sample, state)
        assert copy.job["spec"] == {"runtimeRef": {"name": "own", "kind": "TrainingRuntime"}}
        assert [obj["kind"] for obj in copy.companions] == ["TrainingRuntime"]


@pytest.mark.parametrize(
    ("state", "history", "now", "found"),
    [
        (State.RUNNING, [], [pod()], []),
        (State.RUNNING, [pod(uid="new")], [pod(uid="new")], ["worker-0 lost its pod", "worker-0 got a second pod"]),
        (State.RUNNING, [job("Failed")], [pod()], ["the job was unfinished, and is now Failed"]),
        (State.SUSPENDED, [], [], []),
        (State.SUSPENDED, [pod(uid="new")], [], ["worker-0 got a new pod"]),
        (State.FINISHED, [job("Succeeded")], [], []),
        (State.FAILED, [job("Running")], [], ["the job was Failed, and is now unfinished"]),
    ],
)
def test_what_counts_as_disturbing_a_job(state, history, now, found):
    assert crossing.list_disturbances(state, records.record(pod(), *history), [pod()], {"worker-0"}, now) == found


def test_changes_name_fields_and_replacements_and_leave_times_out():
    def snapshot(second, *owned, **spec):
        timed = job("Running", **spec)
        timed["status"]["startTime"] = records.at(second)
        return changes.take_snapshot(records.record(timed), owned)

    made = {"kind": "ConfigMap", "metadata": {"name": "copy", "uid": "c"}}
    before, after = snapshot(1, pod()), snapshot(2, pod(uid="new"), made, successPolicy="AllWorkers")
    assert [each.describe() for each in changes.list_changes(before, after, is_same_job=True)] == [
        'TFJob, spec.successPolicy: absent -> "AllWorkers"',
        "Pod worker-0, (object): present -> replaced",
        "ConfigMap copy, (object): absent -> present",
    ]


@pytest.mark.parametrize(
    ("cause", "is_after", "may_be_invalid", "becomes"),
    [
        ("operator-misbehaved", False, False, "earlier-release-failed"),
        ("invalid-job-spec", False, False, "earlier-release-failed"),
        ("invalid-job-spec", False, True, "invalid-job-spec"),
        ("invalid-job-spec", True, True, "invalid-job-spec"),
        ("invalid-job-spec", True, False, "upgrade-broke-job"),
        ("rbac-denied", True, False, "upgrade-broke-job"),
        ("cluster-crashed", True, False, "cluster-crashed"),
    ],
)
def test_the_release_that_was_running_is_blamed(cause, is_after, may_be_invalid, becomes):
    failure = findings.explain(
        Failure.of(cause, "why"), "it", "start", is_after_upgrade=is_after, may_be_invalid=may_be_invalid
    )
    assert (failure.cause, failure.blame is Blame.OPERATOR) == (becomes, becomes == "upgrade-broke-job")
    assert "why" in failure.describe()


def test_neither_the_earlier_release_nor_a_known_failure_hides_a_broken_job():
    def combine(*outcomes):
        return findings.combine([findings.JobResult(name="j", title="", outcome=each) for each in outcomes])

    earlier, broken = (
        Outcome(failure=Failure.of(each, "x")) for each in ("earlier-release-failed", "upgrade-broke-job")
    )
    known, skipped = Outcome(skip_reason="known failure: x", known_failure=True), Outcome(skip_reason="x")
    assert combine(known, earlier, Outcome(), broken).failure.cause == "upgrade-broke-job"
    assert combine(Outcome(), known).mark is Mark.KNOWN_FAILURE
    assert [combine(*each).mark for each in ([], [skipped], [skipped, Outcome()])] == [*[Mark.SKIPPED] * 2, Mark.PASSED]


@pytest.mark.parametrize(
    ("name", "value"),
    [("DB_PASSWORD", "sw0rd"), ("LOGIN", "sw0rd-0123456789abcdef0123-fish"), ("LOGIN", '{"user":"a","pin":"sw0rd"}')],
    ids=["short", "with-an-id", "json"],
)
def test_no_part_of_a_secret_is_among_the_changes(name, value):
    redaction.protect(value)

    def snapshot(*env):
        spec = {"containers": [{"name": "tensorflow", "env": [{"name": "A", "value": "1"}, *env]}]}
        return changes.take_snapshot(records.record(job("Running")), [pod() | {"spec": spec}])

    (change,) = changes.list_changes(snapshot(), snapshot({"name": name, "value": value}), is_same_job=True)
    assert name in change.field
    assert "sw0rd" not in redaction.redact(change.describe())
