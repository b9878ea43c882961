"""Blame follows ownership, and a remedy fits its case and where the case was seen."""

import re

import pytest

from harness.diagnosis.job_causes import diagnose_record, explain_failed_job, explain_unfinished_job, find_proven_cause
from harness.diagnosis.rulebook import load_rules
from harness.diagnosis.text import diagnose_text
from harness.model.labels import EMBEDDED_LABEL
from harness.model.record import Record
from tests.support.records import event, exited, job, pod, record

FORBIDDEN = 'services is forbidden: User "system:serviceaccount:{}" cannot create resource "services" in API group ""'
NO_ROUTE = "urllib.error.URLError: <urlopen error [Errno 113] No route to host>"
EMBEDDED = [{"metadata": {"name": "node", "labels": {EMBEDDED_LABEL: "true"}}}]
TORCH_OOM = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB. "
    "GPU 0 has a total capacity of 14.58 GiB of which 7.56 MiB is free."
)


def diagnose(text):
    return diagnose_text([text.encode()])


def crashed(log, *history, code=1, **fields):
    return record(*history, pod(state=exited(code)), job("Failed"), logs={"worker-0": log}, **fields)


def unscheduled(message, **spec):
    refusal = {"type": "PodScheduled", "status": "False", "message": message}
    return pod(state=None, spec=spec, status={"conditions": [refusal]})


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (TORCH_OOM, ["20.00 MiB more", "has 14.58 GiB, of which 7.56 MiB was free"]),
        ("RuntimeError: unable to write to file </torch_1_2>", ["emptyDir: {medium: Memory}", "mountPath: /dev/shm"]),
        ("The NVIDIA driver on your system is too old (found version 11040).", ["supports CUDA 11.4", "driver"]),
        (
            "Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0.",
            ["has cuDNN 8.1.0", "needs 8.6.0"],
        ),
        ("NVRM: Xid (PCI:0000:3b:00): 79, pid=0", ["Xid 79", "replace its GPU"]),
        ("Timed out after 901 seconds waiting for clients. 3/4 clients joined.", ["Only 3 of 4 joined"]),
        ("insufficient unused quota for cpu in flavor spot, 6 more needed", ["6 more cpu than the flavor spot"]),
        ("3/2 tasks in gang unschedulable: pod group is not ready, 3 minAvailable", ["needs 3 pods, and has 2"]),
        ("ModuleNotFoundError: No module named 'peft'", ["has no peft"]),
        (FORBIDDEN.format("ml:me"), ["system:serviceaccount:ml:me needs the verb create on services"]),
        ("j-master-0   0/1   CrashLoopBackOff   8   2m", ["`kubectl logs j-master-0 --previous | tfjob-harness"]),
        ("ml   j-worker-1   0/1   Pending   0   2m", ["`kubectl describe pod j-worker-1 | tfjob-harness"]),
        ("Segmentation fault (core dumped)", ["PYTHONFAULTHANDLER=1"]),
        ("403 POST https://storage.example/b: Provided scope(s) are not authorized", ["gke.service_account"]),
        (
            'GKE Warden rejected the request.\nViolations details: {"[denied by autogke-gpu-limitation]":'
            "[\"you must specify either node selector 'cloud.google.com/gke-accelerator' with accelerator type\"]}",
            ["site.gpu_node_selector"],
        ),
    ],
)
def test_a_remedy_has_the_numbers_and_names_of_its_case(text, phrases):
    assert [phrase for phrase in phrases if phrase not in diagnose(text).remedy] == []


@pytest.mark.parametrize("rule", [rule for rule in load_rules() if rule.details], ids=lambda rule: rule.cause)
def test_no_sentence_of_a_remedy_names_a_group_that_its_pattern_lacks(rule):
    for pattern, sentence in rule.details.items():
        assert re.compile(pattern).groups >= max(map(int, re.findall(r"\\(\d)", sentence)), default=0)


def test_a_pod_that_fits_no_node_is_told_how_much_it_asks_for_and_how_much_there_is():
    large = unscheduled("0/1 nodes are available", containers=[{"resources": {"requests": {"memory": "64Gi"}}}])
    nodes = [{"metadata": {}, "status": {"allocatable": {"memory": "7680Mi"}}}]
    remedy = find_proven_cause(record(large, nodes=nodes)).remedy
    assert remedy.startswith("It asks for 64Gi memory, and the largest node has 7.5Gi.")


def test_only_a_runs_failure_points_to_artifacts():
    ran = crashed("goodbye")
    assert "artifacts: `less worker-0.log timeline.txt`" in diagnose_record(ran).remedy
    assert "`kubectl -n ns logs j-worker-0" in diagnose_record(ran.model_copy(update={"changes": ()})).remedy
    assert "kubectl logs" in diagnose("panic: runtime error: index out of range").remedy


def test_whoever_owns_what_is_missing_is_blamed():
    refused = record(events=[event("FailedCreateService", FORBIDDEN.format("ops:anything"))])
    assert find_proven_cause(refused).blame == "operator"
    assert diagnose(FORBIDDEN.format("kubeflow:training-operator")).blame == "operator"
    assert diagnose(FORBIDDEN.format("ml:default-editor")).blame == "infrastructure"

    assert find_proven_cause(record(unscheduled('persistentvolumeclaim "data" not found'))).blame == "spec"
    unbound = unscheduled("pod has unbound immediate PersistentVolumeClaims")
    assert find_proven_cause(record(unbound)).blame == "infrastructure"


def test_a_limit_of_the_embedded_cluster_is_not_the_workloads_fault():
    service = {"kind": "Service", "metadata": {"name": "minio", "uid": "s"}, "spec": {"clusterIP": "10.96.3.4"}}
    unrouted = diagnose_record(crashed(NO_ROUTE, service, nodes=EMBEDDED))
    assert unrouted.blame == "infrastructure"
    assert "Service minio" in unrouted.remedy
    assert "no route out" in diagnose_record(crashed(NO_ROUTE, nodes=EMBEDDED)).remedy

    assert diagnose_record(crashed(NO_ROUTE, service)).blame == "workload"
    assert (
        diagnose_record(crashed("urllib.error.HTTPError: HTTP Error 404", service, nodes=EMBEDDED)).blame == "workload"
    )


def test_a_bus_error_is_a_full_dev_shm_only_if_the_pod_has_the_default_one():
    assert diagnose_record(crashed("", code=135)).cause == "shm-too-small"
    mounted = {"containers": [{"name": "tensorflow", "volumeMounts": [{"mountPath": "/dev/shm"}]}]}
    assert diagnose_record(record(pod(state=exited(135), spec=mounted), job("Failed"))).cause == "native-crash"


def test_a_suspended_job_says_what_holds_it():
    held = job("Suspended", runPolicy={"suspend": True})
    assert explain_unfinished_job(record(held), 9).cause == "job-suspended"
    # A check that fails on a suspended job is not explained by that.
    assert find_proven_cause(record(held)) is None

    held["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "team-a"}
    assert diagnose_record(record(held)).headline.startswith(
        "queue-not-admitted: the job is suspended, and the queue team-a"
    )
    pending = event("Pending", "couldn't assign flavors to pod set worker: resource cpu unavailable in ClusterQueue")
    pending["involvedObject"] = {"kind": "Workload", "name": "tfjob-j-5e3de"}
    assert "does not cover cpu" in diagnose_record(record(held, events=[pending])).remedy


def test_a_failed_job_whose_pods_are_gone_is_told_how_to_keep_their_logs():
    remedy = explain_failed_job(Record(job=job("Failed"))).remedy
    assert "Its pods are gone" in remedy
    assert "tfjob-harness run" in remedy
