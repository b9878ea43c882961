"""Each invariant must be broken by some history, and kept by that history's sound twin."""

import re
from pathlib import Path

import pytest

from harness.diagnosis.pod_history import parse_timestamp
from harness.model.labels import TEST_LABEL
from harness.model.record import Action, Change, Gap, Record, Write
from harness.runner.checks import invariants, judging
from tests.support import records, specs
from tests.support.records import at, exited

RULES = (*invariants.BASIC, *invariants.STRICT, *invariants.WHEN_IDLE)
NAMES = [rule.__name__.strip("_").replace("_", "-") for rule in RULES]
START = parse_timestamp(at(0))
OWNED = {"ownerReferences": [{"kind": "TFJob", "name": "j", "uid": "j", "controller": True}]}


def job(*conditions, active=1, workers=1, restart="Never", status=None, is_created=True, **policy):
    roles = {"Worker": {"replicas": workers, "restartPolicy": restart}}
    made = records.job(*(["Created"] if is_created else []), *conditions, tfReplicaSpecs=roles, runPolicy=policy)
    for condition in made.setdefault("status", {}).get("conditions", []):
        condition["lastTransitionTime"] = at(1)
    ending = {"completionTime": at(1)} if {"Succeeded", "Failed"} & set(conditions) else {}
    made["status"] |= {
        "startTime": at(0),
        "replicaStatuses": {"Worker": {"active": active}},
        **ending,
        **(status or {}),
    }
    return made


def pod(replica="worker-0", code=None, uid=None, **metadata):
    state = records.RUNNING if code is None else exited(code)
    return records.pod(replica, state, uid=uid, metadata=OWNED | metadata)


def service(replica="worker-0"):
    return {"kind": "Service", "metadata": pod(replica, uid=f"service-{replica}")["metadata"]}


def gone(obj):
    return Change(at=0, object=obj, deleted=True)


def did(verb):
    return Action(at=0, text=verb, verb=verb)


def created(code):
    return Write(at=0, verb="create", resource="pods", name="j-worker-0", code=code)


def deleted(resource, name="j-worker-0"):
    return Write(at=0, verb="delete", resource=resource, name=name, code=200)


def restarted(count, replica="worker-0"):
    return records.pod(replica, metadata=OWNED, restartCount=count)


def history(*entries):
    """Entries are a second apart, except that the busy ones at the end of a long history come together."""
    timed = [
        (Change(at=0, object=entry) if isinstance(entry, dict) else entry).model_copy(update={"at": START + min(n, 20)})
        for n, entry in enumerate([did("submit"), *entries])
    ]
    changes = [each for each in timed if isinstance(each, Change)]
    last_job = [change for change in changes if change.object["kind"] == "TFJob"][-1]
    return Record(
        job=last_job.object,
        job_deleted=last_job.deleted,
        changes=changes,
        actions=[each for each in timed if isinstance(each, Action)],
        writes=[each for each in timed if isinstance(each, Write)],
        ended_at=START + 21,
    )


def running(**policy):
    return [job(**policy), pod(), service(), job("Running", **policy)]


def succeeded(**policy):
    return [*running(**policy), pod(code=0), job("Succeeded", **policy)]


TWO = [job(workers=2), pod(), service(), pod("worker-1"), service("worker-1"), job("Running", workers=2, active=2)]
SUSPENDED = job("Suspended", suspend=True)
FOREIGN = {"kind": "Service", "metadata": {"name": "theirs", "uid": "theirs", "labels": {TEST_LABEL: "t"}}}
# Each invariant has the start of a history, an ending that keeps it, and one that breaks it.
CASES = {
    "one-pod-for-each-replica": (running(), [], [pod(uid="twin", name="j-twin"), gone(pod(uid="twin"))]),
    "pods-and-services-have-an-owner": (
        [job("Running"), service()],
        [pod()],
        [pod(ownerReferences=[])],
    ),
    "an-outcome-is-final": (succeeded(), [job("Succeeded")], [job("Running")]),
    "conditions-agree": (running(), [job("Restarting"), job("Running")], [job("Running", "Restarting")]),
    "a-job-that-may-not-run-gets-no-pods": ([SUSPENDED], [], [pod(), gone(pod())]),
    "only-its-ttl-deletes-a-job": (running(), [did("delete-job"), gone(job())], [gone(job())]),
    "a-replica-that-has-ended-stays-ended": (
        [*TWO, pod("worker-1", 0), job("Running", workers=2), gone(pod("worker-1", 0))],
        [],
        [pod("worker-1", uid="again"), job("Running", workers=2, active=2)],
    ),
    "nothing-is-made-after-the-end": (succeeded(), [], [service("worker-1")]),
    "a-success-has-a-cause": (TWO, [pod(code=0), job("Succeeded", workers=2)], [job("Succeeded", workers=2)]),
    "a-failure-has-a-cause": (
        running(restart="ExitCode"),
        [pod(code=1), job("Failed", restart="ExitCode")],
        [pod(code=137), job("Failed", restart="ExitCode")],
    ),
    "a-finished-job-has-one-outcome-and-its-time": (
        [*running(), pod(code=1)],
        [job("Failed")],
        [job("Failed", status={"completionTime": None})],
    ),
    "only-resuming-moves-the-start-time": (running(), [], [job("Running", status={"startTime": at(5)})]),
    "nothing-is-created-twice": ([*running(), created(201)], [did("stop-operator"), created(409)], [created(409)]),
    "nothing-is-made-in-a-loop": ([*running(), *[created(201)] * 3], [did("play"), created(201)], [created(201)]),
    "only-the-jobs-replicas-are-made": (
        [*TWO, did("scale"), job("Running"), gone(pod("worker-1")), gone(service("worker-1"))],
        [],
        [pod("worker-1", uid="again"), gone(pod("worker-1", uid="again"))],
    ),
    "other-objects-are-left-alone": (
        [FOREIGN, *running()],
        [deleted("pods", "theirs")],
        [deleted("services", "theirs")],
    ),
    "the-backoff-limit-is-kept": (running(restart="OnFailure", backoffLimit=2), [restarted(1)], [restarted(2)]),
    "a-healthy-pod-is-left-alone": (running(), [], [deleted("pods"), gone(pod()), pod(uid="again")]),
    "a-job-says-what-it-is": (running(), [], [job("Restarting")]),
    "touching-a-job-changes-nothing": ([job("Running"), pod()], [service(), did("poke")], [did("poke"), service()]),
    "the-operator-comes-to-rest": (running(), [job("Running")] * 20, [job("Running")] * 100),
    "timers-fire": (
        running(activeDeadlineSeconds=1),
        [job("Failed", activeDeadlineSeconds=1)],
        [],
    ),
    "a-job-ends-when-its-pods-decide": ([*running(), pod(code=0)], [job("Succeeded")], [job("Running", active=0)]),
    "a-running-job-has-its-replicas": (running(), [], [gone(service())]),
    "a-suspended-job-has-nothing": ([*running(), SUSPENDED, gone(pod())], [gone(service())], []),
    "a-finished-job-keeps-what-its-policy-says": (
        [*succeeded(cleanPodPolicy="All"), gone(pod(code=0))],
        [gone(service())],
        [],
    ),
}


def list_broken(*entries):
    return {violation.invariant for violation in invariants.find_strict_violations(history(*entries))}


@pytest.mark.parametrize("name", NAMES)
def test_an_invariant_tells_a_broken_history_from_a_sound_one(name):
    start, sound, broken = CASES[name]
    assert list_broken(*start, *sound) == set()
    assert name in list_broken(*start, *broken)


def limited(limit, *pods):
    policy = {"restart": "OnFailure", "backoffLimit": limit}
    return [*running(**policy), *pods, job("Failed", **policy)]


def expired(ttl):
    # The job is deleted 6 s after its completionTime.
    return [*succeeded(ttlSecondsAfterFinished=ttl), gone(job("Succeeded", ttlSecondsAfterFinished=ttl))]


def overdue(deadline):
    # The job fails 1 s after its start.
    return [*running(activeDeadlineSeconds=deadline), job("Failed", activeDeadlineSeconds=deadline)]


def evicted(uid):
    return [*running(), Action(at=0, text="", verb="evict", target="worker-0", pod_uid=uid), job("Failed")]


def retried(code, **policy):
    return [*running(restart="ExitCode", **policy), pod(code=code), job("Failed", restart="ExitCode", **policy)]


def replaced(limit):
    return [*running(restart="ExitCode", backoffLimit=limit), pod(code=137), gone(pod(code=137)), pod(uid="again")]


def failed_in_init(code):
    failed = pod(code=code)
    failed["status"]["initContainerStatuses"] = [failed["status"].pop("containerStatuses")[0] | {"name": "init"}]
    return [*running(restart="ExitCode"), failed]


# Each has an invariant, a history that only just keeps one of its clauses, and one that only just breaks it.
BOUNDARIES = {
    "restarts": ("a-failure-has-a-cause", limited(3, restarted(3)), limited(3, restarted(2))),
    "restarts-add-up": (
        "a-failure-has-a-cause",
        limited(3, restarted(1), restarted(2), restarted(1, "worker-1")),
        limited(3, restarted(1), restarted(2), restarted(2)),
    ),
    "replaced-pods": ("the-backoff-limit-is-kept", replaced(1), replaced(0)),
    "init-container": ("a-job-ends-when-its-pods-decide", failed_in_init(128), failed_in_init(127)),
    "created": ("a-job-says-what-it-is", [job("Failed")], [job("Failed", is_created=False)]),
    "exit-on-sigterm": (
        "a-success-has-a-cause",
        [*running(), pod(code=0), pod(code=0, deletionTimestamp=at(1)), job("Succeeded")],
        [*running(), pod(code=0, deletionTimestamp=at(1)), job("Succeeded")],
    ),
    "edited-ttl": ("only-its-ttl-deletes-a-job", [*running(ttlSecondsAfterFinished=0), *expired(9)[4:]], expired(9)),
    "taken-name": (
        "a-running-job-has-its-replicas",
        [FOREIGN, job(), Write(at=0, verb="create", resource="services", name="theirs", code=409)],
        [FOREIGN, job()],
    ),
    "limit-of-0": ("a-failure-has-a-cause", limited(0, restarted(1)), limited(0)),
    "failed-pods": ("a-failure-has-a-cause", retried(137, backoffLimit=0), retried(137, backoffLimit=6)),
    "retryable-code": ("a-failure-has-a-cause", retried(127), retried(128)),
    "deadline": ("a-failure-has-a-cause", overdue(2), overdue(3)),
    "disturbed-pod": ("a-failure-has-a-cause", evicted("worker-0"), evicted("another")),
    "ttl": ("only-its-ttl-deletes-a-job", expired(7), expired(8)),
    "no-ttl": ("only-its-ttl-deletes-a-job", expired(0), expired(None)),
    "unfinished": ("only-its-ttl-deletes-a-job", expired(0), [*running(), gone(job(ttlSecondsAfterFinished=0))]),
    "ttl-is-due": ("timers-fire", succeeded(ttlSecondsAfterFinished=20), succeeded(ttlSecondsAfterFinished=19)),
    "deadline-is-due": ("timers-fire", running(activeDeadlineSeconds=21), running(activeDeadlineSeconds=20)),
    "completion-time": (
        "an-outcome-is-final",
        [*succeeded(), job("Succeeded")],
        [*succeeded(), job("Succeeded", status={"completionTime": at(2)})],
    ),
    "condition-twice": ("conditions-agree", [job("Running")], [job("Running", "Running")]),
    "two-outcomes": ("a-finished-job-has-one-outcome-and-its-time", [job("Failed")], [job("Failed", "Succeeded")]),
    "deciding-replica": (
        "a-success-has-a-cause",
        [*TWO, pod(code=0), job("Succeeded", workers=2)],
        [*TWO, pod("worker-1", 0), job("Succeeded", workers=2)],
    ),
    "final-failure": (
        "a-job-ends-when-its-pods-decide",
        [*running(restart="ExitCode"), pod(code=128)],
        [*running(restart="ExitCode"), pod(code=127)],
    ),
    "count": ("a-running-job-has-its-replicas", running(), [*running(), job("Running", active=2)]),
    "spare-pod": ("a-running-job-has-its-replicas", TWO, [*TWO, job("Running", active=2)]),
    "suspended-pod": ("a-suspended-job-has-nothing", [SUSPENDED, pod(deletionTimestamp=at(1))], [SUSPENDED, pod()]),
    "says-suspended": ("a-suspended-job-has-nothing", [SUSPENDED], [job(suspend=True)]),
    "kept-pod": ("a-finished-job-keeps-what-its-policy-says", succeeded(), [*succeeded(), gone(pod(code=0))]),
}


@pytest.mark.parametrize("clause", BOUNDARIES)
def test_each_clause_has_its_boundary(clause):
    name, sound, broken = BOUNDARIES[clause]
    assert name not in list_broken(*sound)
    assert name in list_broken(*broken)


@pytest.mark.parametrize(("kind", "cause"), [("Pod", "record-incomplete"), ("Event", None)])
def test_the_basic_invariants_need_a_whole_record(kind, cause):
    record = history(*succeeded()).model_copy(update={"gaps": (Gap(at=START, kind=kind, reason="expired"),)})
    found = judging.check_basic_invariants(record)
    assert (found and found.obstacle.cause) == cause


def test_a_users_own_test_has_the_basic_invariants():
    assert (specs.loaded().invariants, specs.loaded(expect={"invariants": "none"}).invariants) == ("basic", "none")


@pytest.mark.parametrize(
    ("rank", "is_broken"), [({}, False), ({"batch.kubernetes.io/job-completion-index": "0"}, True)]
)
def test_the_pods_of_a_trainjob_are_twins_only_if_they_have_one_rank(rank, is_broken):
    labels = {"jobset.sigs.k8s.io/jobset-name": "j", "jobset.sigs.k8s.io/replicatedjob-name": "node", **rank}
    owners = [{"kind": "Job", "name": "j-node-0", "uid": "batch", "controller": True}]
    train_job = records.job() | {"kind": "TrainJob"}
    states = [train_job, *(pod(uid=name, name=name, labels=labels, ownerReferences=owners) for name in "ab")]
    record = Record(job=train_job, changes=[Change(at=0, object=state) for state in states])
    assert bool(list(invariants.find_basic_violations(record))) == is_broken


@pytest.mark.parametrize(("owner", "is_broken"), [("old", False), ("new", True)])
def test_a_late_pod_of_a_trainjob_is_the_operators_doing_only_if_its_owner_is_new(owner, is_broken):
    def make(uid, by):
        labels = {"jobset.sigs.k8s.io/jobset-name": "j", "jobset.sigs.k8s.io/replicatedjob-name": "node"}
        return pod(uid=uid, labels=labels, ownerReferences=[{"kind": "Job", "uid": by, "controller": True}])

    before, failed = (job(*conditions) | {"kind": "TrainJob"} for conditions in ([], ["Failed"]))
    states = [before, make("first", "old"), failed, make("late", owner)]
    record = Record(job=failed, changes=[Change(at=0, object=state) for state in states], actions=[did("submit")])
    broken = {violation.invariant for violation in invariants.find_strict_violations(record)}
    assert ("nothing-is-made-after-the-end" in broken) == is_broken


def test_the_basic_invariants_leave_out_what_kubeflows_operator_breaks():
    start, _, broken = CASES["a-finished-job-keeps-what-its-policy-says"]
    assert list(invariants.find_basic_violations(history(*start, *broken))) == []


def test_the_pod_of_an_owner_that_the_test_deleted_may_outlast_the_start_of_its_replacement():
    of_another_owner = pod(uid="new", name="j-new", ownerReferences=[])
    assert "one-pod-for-each-replica" not in list_broken(*running(), did("delete"), of_another_owner)
    assert "one-pod-for-each-replica" in list_broken(*running(), of_another_owner)


def test_the_manual_explains_every_invariant():
    page = (Path(__file__).parents[3] / "docs/races.md").read_text()
    section = page[page.index("## Invariants") :]
    assert re.findall(r"^\| `([a-z-]+)` \|", section, re.MULTILINE) == NAMES


def test_a_pod_that_kubernetes_makes_late_is_not_woken_by_the_touch():
    labels = {"jobset.sigs.k8s.io/jobset-name": "j", "jobset.sigs.k8s.io/replicatedjob-name": "node"}
    late = pod(labels=labels, ownerReferences=[{"kind": "Job", "uid": "batch", "controller": True}])
    train_job = job() | {"kind": "TrainJob"}
    actions = [did("submit"), Action(at=1, text="", verb="poke")]
    record = Record(job=train_job, changes=[Change(at=0, object=train_job), Change(at=2, object=late)], actions=actions)
    assert list(invariants.find_strict_violations(record)) == []


@pytest.mark.parametrize(("submissions", "is_broken"), [(1, True), (2, False)])
def test_a_suspended_job_is_not_blamed_for_a_pod_that_may_be_an_earlier_jobs(submissions, is_broken):
    labels = {"jobset.sigs.k8s.io/jobset-name": "j", "jobset.sigs.k8s.io/replicatedjob-name": "node"}
    late = pod(labels=labels, ownerReferences=[{"kind": "Job", "uid": "between", "controller": True}])
    train_job = job() | {"kind": "TrainJob", "spec": {"suspend": True}}
    changes = [Change(at=0, object=train_job), Change(at=2, object=late)]
    record = Record(job=train_job, changes=changes, actions=[did("submit")] * submissions)
    assert bool(list(invariants.find_basic_violations(record))) == is_broken


@pytest.mark.parametrize(
    ("steps", "is_broken"),
    [
        (["hold job", "delete-job"], False),
        (["hold job"], True),
        (["delete-job", "hold job"], True),
        (["hold pods", "delete-job"], True),
        (["hold job", "delete"], True),
        (["hold job", "delete-job", "release job"], True),
    ],
)
def test_a_loop_is_excused_only_while_the_operator_cannot_see_that_an_owner_has_gone(steps, is_broken):
    actions = [Action(at=0, text="", verb=step.split()[0], target=step.partition(" ")[2]) for step in steps]
    assert ("nothing-is-made-in-a-loop" in list_broken(*running(), *actions, *[created(201)] * 5)) == is_broken


def test_deleting_a_service_does_not_let_a_suspended_job_have_pods():
    assert "a-job-that-may-not-run-gets-no-pods" in list_broken(SUSPENDED, did("delete"), pod(), gone(pod()))


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_job_may_lack_a_pod_while_a_stranger_with_a_replicas_labels_has_its_name(is_gone):
    labels = pod()["metadata"]["labels"] | {TEST_LABEL: "test"}
    stranger = pod(uid="stranger", labels=labels, ownerReferences=[])
    entries = [stranger, job(active=0), service(), created(409), *([gone(stranger)] if is_gone else [])]
    assert ("a-running-job-has-its-replicas" in list_broken(*entries)) == is_gone
