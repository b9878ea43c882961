"""What a test gives up on, and how soon."""

import pytest

from harness.diagnosis.crashes import find_repeated_crashes
from harness.diagnosis.grace import LONG, MEDIUM, SHORT, UNLIMITED
from harness.diagnosis.obstacles import find_obstacles
from tests.support.records import RUNNING, event, exited, job, pod, record, waiting


def first(record):
    return next(((found.failure.cause, found.wait) for found in find_obstacles(record)), None)


def node(cpu="2", labels=None, **spec):
    return {"metadata": {"labels": labels or {}}, "spec": spec, "status": {"allocatable": {"cpu": cpu}}}


def pending(cpu="1", message="0/1 nodes are available: 1 Insufficient cpu.", **spec):
    unscheduled = {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}
    spec = {"containers": [{"name": "tensorflow", "resources": {"requests": {"cpu": cpu}}}], **spec}
    return pod(state=None, spec=spec, status=unscheduled)


def affinity(operator):
    terms = [{"matchExpressions": [{"key": "pool", "operator": operator, "values": ["a"]}]}]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


TAINT = {"key": "dedicated", "value": "web", "effect": "NoSchedule"}
CLOUD = node(providerID="gce://p/z/n")


@pytest.mark.parametrize(
    ("waiter", "nodes", "autoscaler", "wait"),
    [
        (pending("2500m"), [node()], None, SHORT),
        (pending("1500m"), [node()], None, UNLIMITED),
        (pending(initContainers=[{"resources": {"requests": {"cpu": "3"}}}]), [node()], None, SHORT),
        (pending("4"), [node(), node("8", taints=[TAINT])], None, SHORT),
        (
            pending("4", tolerations=[{"key": "dedicated", "value": "web"}]),
            [node("8", taints=[TAINT])],
            None,
            UNLIMITED,
        ),
        (pending(), [node(taints=[TAINT | {"key": "node.kubernetes.io/not-ready"}])], None, UNLIMITED),
        (pending(nodeSelector={"pool": "b"}), [node(labels={"pool": "a"})], None, SHORT),
        (pending(affinity=affinity("NotIn")), [node(labels={"pool": "a"})], None, SHORT),
        (pending(affinity=affinity("In")), [node(labels={"pool": "a"})], None, UNLIMITED),
        (pending("4"), [CLOUD], None, LONG),
        (pending("4"), [CLOUD], "TriggeredScaleUp", UNLIMITED),
        (pending("4"), [CLOUD], "NotTriggerScaleUp", SHORT),
        (pending("1"), [CLOUD], "NotTriggerScaleUp", UNLIMITED),
        (pending("4"), [], None, UNLIMITED),
        (pending(message="0/3 nodes are available: 3 node(s) didn't match Pod's node affinity"), [], None, LONG),
    ],
)
def test_only_a_pod_that_no_node_can_ever_take_is_given_up_on(waiter, nodes, autoscaler, wait):
    events = [event(autoscaler, about="j-worker-0")] if autoscaler else []
    assert first(record(waiter, nodes=nodes, events=events)) == ("unschedulable", wait)


def test_an_autoscaler_that_finds_no_machine_names_the_cause():
    failed = event("FailedScaleUp", "Node scale up failed: GCE out of resources.", "j-worker-0")
    assert first(record(pending("4"), nodes=[CLOUD], events=[failed])) == ("cloud-stockout", LONG)


def test_a_claim_is_waited_for_unless_nothing_can_provide_it():
    volumes = [{"persistentVolumeClaim": {"claimName": "data"}}]
    waiter = pending(
        message="0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims.", volumes=volumes
    )
    no_class = event("ProvisioningFailed", 'storageclass.storage.k8s.io "fast" not found', "data")
    assert first(record(waiter)) == ("volume-unavailable", LONG)
    assert first(record(waiter, events=[no_class])) == ("volume-unavailable", SHORT)


@pytest.mark.parametrize(("answer", "wait"), [("not found", SHORT), ("i/o timeout", LONG), ("toomanyrequests", LONG)])
def test_a_registry_that_is_only_slow_is_given_longer(answer, wait):
    said = event("Failed", f'Failed to pull image "trainer:1": {answer}', "j-worker-0")
    assert first(record(pod(state=waiting("ImagePullBackOff")), events=[said])) == ("image-pull-failed", wait)


def test_a_slow_pull_after_a_late_mount_is_no_obstacle():
    late = event("FailedMount", 'MountVolume.SetUp failed: secret "s" not found', "j-worker-0")
    creating = pod(state=waiting("ContainerCreating"))
    assert first(record(creating, events=[late])) == ("volume-unavailable", SHORT)
    assert first(record(creating, events=[late, event("Pulling", about="j-worker-0")])) is None


def test_a_pod_that_has_been_deleted_is_no_obstacle():
    stuck = waiting("ErrImagePull")
    assert (
        first(record(pod(state=stuck), pod(state=stuck, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})))
        is None
    )


@pytest.mark.parametrize(
    ("cpu", "shared", "wait"), [("500m", True, UNLIMITED), ("3", True, SHORT), ("1", False, SHORT)]
)
def test_a_quota_that_others_are_using_is_waited_for(cpu, shared, wait):
    message = f"exceeded quota: q, requested: cpu={cpu},pods=1, used: cpu=2,pods=4, limited: cpu=2,pods=4"
    found = first(record(events=[event("FailedCreatePod", message)], namespace_is_shared=shared))
    assert found == ("pod-creation-rejected", wait)


def test_a_refusal_is_over_once_the_pod_exists_even_if_no_event_says_so():
    refusal = event("FailedCreatePod", 'pods "j-worker-0" is forbidden: violates PodSecurity "restricted:latest"')
    assert first(record(events=[refusal])) == ("pod-creation-rejected", SHORT)
    assert first(record(events=[refusal, event("SuccessfulCreateService", second=1)])) is not None
    assert first(record(events=[refusal, event("SuccessfulCreatePod", second=1)])) is None
    assert first(record(pod(metadata={"ownerReferences": [{"uid": "j"}]}), events=[refusal])) is None


def crashes(count, code=1, *, between=(), lasting=1):
    for run in range(count):
        yield from between
        yield pod(state=waiting("CrashLoopBackOff"), restartCount=run, lastState=exited(code, lasting))


def test_a_third_quick_crash_is_a_loop_unless_the_spec_expects_it():
    assert first(record(*crashes(2))) is None
    assert first(record(*crashes(3))) == ("undetermined", 0)
    assert first(record(*crashes(3), pod(restartCount=3))) is None
    assert first(record(*crashes(3, lasting=600))) is None
    assert first(record(*crashes(3), job("Running", runPolicy={"backoffLimit": 4}))) is None
    assert first(record(*crashes(5, 137, between=["ended worker-0 with code 137"]))) is None


@pytest.mark.parametrize(
    ("state", "logs", "cause"),
    [
        (exited(137, reason="OOMKilled"), ["loading"] * 3, "oom-killed"),
        (exited(1), [f"12:00:0{n}.5 starting\nValueError: bad shard" for n in range(3)], "program-error"),
        (exited(137, reason="OOMKilled"), [f"step {n}00" for n in range(3)], None),
        (exited(1), ["RuntimeError: could not connect to the database"] * 3, None),
        (exited(1), ["AssertionError: the vocabulary is not there yet"] * 3, None),
        (exited(137), ["loading"] * 3, None),
    ],
)
def test_restarts_that_the_job_allows_are_not_waited_for_if_they_fail_alike(state, logs, cause):
    patient = job("Running", runPolicy={"backoffLimit": 10})
    history = [patient, *(pod(state=state, uid=uid) for uid in "abc"), pod(state=waiting("ContainerCreating"))]
    found = find_repeated_crashes(record(*history, logs=dict(zip("abc", logs, strict=True))))
    assert next((each.failure.cause for each in found), None) == cause


@pytest.mark.parametrize(("peer", "count"), [(pod("chief-0"), 0), (pod("chief-0", exited(0)), 1)])
def test_an_exception_may_pass_while_another_pod_is_at_work(peer, count):
    patient = job("Running", runPolicy={"backoffLimit": 10})
    history = [
        patient,
        peer,
        *(pod(state=exited(1), uid=uid) for uid in "abc"),
        pod(state=waiting("ContainerCreating")),
    ]
    found = find_repeated_crashes(record(*history, logs=dict.fromkeys("abc", "ValueError: the vocabulary is empty")))
    assert len(list(found)) == count


def test_an_image_that_is_known_to_be_missing_is_not_waited_for():
    assert first(record(pod(state=waiting("ErrImageNeverPull")))) == ("image-pull-failed", 0)
    assert first(record(pod(state=waiting("ErrImagePull", "code = NotFound desc = x")))) == ("image-pull-failed", 0)
    assert first(record(pod(state=waiting("ErrImagePull", "connection refused")))) == ("image-pull-failed", SHORT)


@pytest.mark.parametrize("readable", "abc")
def test_a_loop_is_explained_by_whichever_run_left_a_log(readable):
    history = [*(pod(state=exited(1), uid=uid) for uid in "abc"), pod(state=waiting("ContainerCreating"))]
    assert first(record(*history, logs={readable: "ValueError: bad shard"})) == ("program-error", 0)


def test_a_replica_that_keeps_being_replaced_is_a_loop_unless_it_only_misses_its_peer():
    history = [
        pod("ps-0"),
        *(pod(state=exited(139), uid=uid) for uid in "abc"),
        pod(state=waiting("ContainerCreating")),
    ]
    assert first(record(*history)) == ("native-crash", 0)
    assert first(record(*history, logs={"c": "UnavailableError: failed to connect to all addresses"})) is None


def test_a_sidecar_is_given_up_on_only_once_it_is_all_that_the_job_waits_for():
    def held(replica):
        finished = pod(replica, exited(0), status={"phase": "Running"})
        finished["status"]["containerStatuses"].append({"name": "proxy", "state": RUNNING})
        return finished

    assert first(record(held("worker-0"), pod("ps-0"))) == ("sidecar-interference", 15)
    assert first(record(held("worker-1"), pod("worker-0"))) is None
    all_workers = job("Running", successPolicy="AllWorkers")
    assert first(record(all_workers, held("worker-1"), pod("worker-0"))) == ("sidecar-interference", UNLIMITED)


def test_a_job_with_no_status_is_the_operators_fault_unless_it_is_meant_to_be_left_alone():
    assert first(record(job())) == ("operator-misbehaved", MEDIUM)
    assert first(record(job(runPolicy={"suspend": True}))) is None
    assert first(record(job(runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"}))) is None
    assert first(record("stopped the operator", job())) is None
    assert first(record("stopped the operator", "started the operator", job())) == ("operator-misbehaved", MEDIUM)


def test_an_operator_is_dead_only_if_it_was_looked_for_and_the_test_did_not_stop_it():
    looping = pod(state=waiting("CrashLoopBackOff"), restartCount=2, lastState=exited(2))
    assert first(record(pod(), operator_pods=[looping])) == ("operator-crash", SHORT)
    assert first(record(pod(), operator_pods=[])) == ("operator-crash", SHORT)
    assert first(record(pod(), operator_pods=[looping, pod()])) is None
    assert first(record(pod())) is None
    assert first(record(pod(), "stopped the operator", operator_pods=[])) is None
