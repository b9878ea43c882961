import copy
import dataclasses

import pytest
import yaml

from harness.model import labels
from harness.model.changes import describe_changes
from harness.specs import loading
from harness.specs.fitting.fit import fit
from harness.specs.fitting.obstacles import explain_need_of_fit
from harness.specs.fitting.target import FitTarget
from tests.support import specs

GPU = "nvidia.com/gpu"


def node(gpus=0, **node_labels):
    allocatable = {"cpu": "2", "memory": "8Gi", GPU: str(gpus)}
    return {"metadata": {"labels": node_labels}, "status": {"allocatable": allocatable}}


LAPTOP = FitTarget(nodes=(node(),))
WITH_SHARED_GPU = FitTarget(nodes=(node(4),), gpu_shares=4)
ITS_SITE = FitTarget(is_ours=False, nodes=(node(8, pool="h100"),))


def make_job(kind="PyTorchJob", roles=None, pod=None, spec=None, metadata=None, **fields):
    field, name = {
        "PyTorchJob": ("pytorchReplicaSpecs", "pytorch"),
        "TFJob": ("tfReplicaSpecs", "tensorflow"),
        "MPIJob": ("mpiReplicaSpecs", "mpi"),
        "JAXJob": ("jaxReplicaSpecs", "jax"),
    }[kind]
    limits = {"cpu": 96, "memory": "512Gi", GPU: 8}
    container = {"name": name, "image": "builtin:probe", "resources": {"limits": limits}, **fields}
    template = {"spec": {"containers": [container], **(pod or {})}}
    made = {role: {"replicas": n, "template": template} for role, n in (roles or {"Master": 1, "Worker": 3}).items()}
    head = {"apiVersion": "kubeflow.org/v1", "kind": kind, "metadata": {"name": "big", **(metadata or {})}}
    return head | {"spec": {field: made, **(spec or {})}}


def load(*documents):
    (spec,) = loading.load([specs.write("job.yaml", *documents)])
    return spec


def fitted(*documents, target=LAPTOP):
    spec = fit(load(*documents), target)
    assert not any("malformed" in change.what for change in spec.changes), spec.changes
    return spec


def get_pod(spec):
    return spec.job_kind.list_templates(spec.job)[-1]["spec"]


def get_container(spec):
    return get_pod(spec)["containers"][0]


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        ("PyTorchJob", {"Master": 1, "Worker": 63}, {"Master": 1, "Worker": 1}),
        ("PyTorchJob", {"Worker": 16}, {"Worker": 2}),
        ("TFJob", {"PS": 4, "Worker": 8, "Evaluator": 1}, {"PS": 1, "Worker": 2, "Evaluator": 1}),
        ("TFJob", {"Chief": 1, "Worker": 8}, {"Chief": 1, "Worker": 1}),
        ("MPIJob", {"Launcher": 1, "Worker": 8}, {"Launcher": 1, "Worker": 2}),
        ("JAXJob", {"Worker": 1}, {"Worker": 1}),
    ],
)
def test_a_job_keeps_each_role_and_two_ranks(kind, written, expected):
    spec = fitted(make_job(kind, written))
    assert spec.job_kind.get_size(spec.job, None) == expected


COMMANDS = {
    "torchrun --nnodes=4 --nproc_per_node 8 t.py --epochs 8": "torchrun --nnodes=2 --nproc_per_node 1 t.py --epochs 8",
    "torchrun --nnodes 1:4 --nproc-per-node=gpu t.py": "torchrun --nnodes 1:2 --nproc-per-node=1 t.py",
    "accelerate launch --num_machines 4 --num_processes 32 t.py":
        "accelerate launch --num_machines 2 --num_processes 2 t.py",
    "deepspeed --num_nodes=4 --num_gpus=8 t.py": "deepspeed --num_nodes=2 --num_gpus=1 t.py",
    "mpirun -np 32 -N 8 -bind-to none python t.py -n 32 -c 8": "mpirun -np 2 -N 1 -bind-to none python t.py -n 32 -c 8",
    "/usr/bin/mpirun -x A -mca btl ^ib -n 32 --map-by ppr:8:node a":
        "/usr/bin/mpirun -x A -mca btl ^ib -n 2 --map-by ppr:1:node a",
    "mpirun -x NCCL_SOCKET_IFNAME=ens5 -mca pml cm a": "mpirun -x NCCL_SOCKET_IFNAME=eth0 -mca pml ob1 a",
    "torchrun t.py trainer.devices=8 trainer.num_nodes=4 --world-size 32":
        "torchrun t.py trainer.devices=1 trainer.num_nodes=2 --world-size 2",
    "torchrun t.py --num_processes 16 --num_nodes 100": "torchrun t.py --num_processes 16 --num_nodes 100",
    "torchrun t.py --tensor-model-parallel-size 8 --backend nccl":
        "torchrun t.py --tensor-model-parallel-size 1 --backend gloo",
}  # fmt: skip


@pytest.mark.parametrize("split", [str.split, lambda text: ["bash", "-c", f"cd /app && {text}; echo 8"]])
@pytest.mark.parametrize("written", COMMANDS)
def test_counts_follow_in_a_list_of_words_and_in_a_script(written, split):
    first, *rest = split(written)
    container = get_container(fitted(make_job(command=[first], args=rest)))
    assert container["command"] + container["args"] == split(COMMANDS[written])


def test_counts_follow_through_variables():
    script = """export HOSTS=4
GPUS_PER_NODE=$(nvidia-smi -L | wc -l)
torchrun --nnodes \\
  "${HOSTS}" --nproc_per_node=$GPUS_PER_NODE --node_rank=$RANK t.py"""
    env = [{"name": name, "value": value} for name, value in {"WORLD_SIZE": "32", "NNODES": "4", "SEED": "4"}.items()]
    container = get_container(fitted(make_job(command=["bash", "-c", script], env=env)))
    expected = script.replace("=4", "=2").replace("$(nvidia-smi -L | wc -l)", "1").replace("$GPUS_PER_NODE", "1")
    assert container["command"][2] == expected
    assert [each["value"] for each in container["env"]] == ["2", "2", "4"]


def test_the_fields_of_a_kind_follow():
    elastic = {"minReplicas": 4, "maxReplicas": 16, "nProcPerNode": 8, "rdzvBackend": "etcd", "rdzvHost": "etcd"}
    spec = fitted(make_job(roles={"Worker": 8}, spec={"elasticPolicy": elastic})).job["spec"]
    assert spec["elasticPolicy"] == {"minReplicas": 2, "maxReplicas": 2, "nProcPerNode": 1, "rdzvBackend": "c10d"}
    assert "nprocPerNode" not in spec
    mpi = fitted(make_job("MPIJob", {"Launcher": 1, "Worker": 4}, spec={"slotsPerWorker": 8}))
    assert mpi.job["spec"]["slotsPerWorker"] == 1
    # Otherwise torchrun would start a process for each CPU.
    assert fitted(make_job(command=["torchrun", "t.py"])).job["spec"]["nprocPerNode"] == "1"


def test_a_job_of_one_pod_keeps_two_processes():
    job = make_job(roles={"Master": 1}, command=["torchrun", "t.py"])
    spec = fitted(job, target=FitTarget(nodes=(node(2),)))
    assert (spec.job["spec"]["nprocPerNode"], get_container(spec)["resources"]["limits"][GPU]) == ("2", 2)
    # Two shares of one GPU are one device.
    assert GPU not in get_container(fitted(job, target=WITH_SHARED_GPU))["resources"]["limits"]
    # Nothing would start a second process here.
    assert fitted(make_job(roles={"Master": 1}, command=["python", "t.py"])).job["spec"]["nprocPerNode"] == "1"


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (WITH_SHARED_GPU, None),
        (dataclasses.replace(LAPTOP, requires_gpu=True), None),
        (dataclasses.replace(ITS_SITE, nodes=(node(),)), None),
        (LAPTOP, "this cluster has no GPU"),
        (FitTarget(nodes=(node(1),)), "2 pods need a GPU, and this cluster offers 1"),
        (FitTarget(nodes=(node(8, **{labels.FAKE_GPUS_LABEL: "true"}),)), "this cluster's GPUs are fake"),
        (dataclasses.replace(ITS_SITE, nodes=(node(pool="h100"),)), "this cluster has no GPU"),
    ],
)
def test_it_runs_on_cpus_only_if_it_must_and_says_so(target, reason):
    spec = fitted(make_job(pod={"nodeSelector": {"pool": "h100"}}), target=target)
    said = [change.what for change in spec.changes if "to CPUs" in change.what]
    assert said == ([f"moved it from GPUs to CPUs, because {reason}"] if reason else [])
    assert get_container(spec)["resources"]["limits"].get(GPU) == (None if reason else 1)
    assert ("gpu" in spec.requires) == (not reason)


def test_before_there_is_a_cluster_it_wants_gpus_and_does_not_require_them():
    spec = fitted(make_job(), target=FitTarget())
    assert (get_container(spec)["resources"]["limits"][GPU], spec.requires) == (1, set())


SITE_POD = yaml.safe_load("""
nodeSelector: {pool: h100}
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host}]}}
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
schedulerName: volcano
priorityClassName: high
runtimeClassName: nvidia
hostNetwork: true
resourceClaims: [{name: imex, resourceClaimTemplateName: imex}]
initContainers: [{name: tcpxo-daemon, image: registry.example/daemon, restartPolicy: Always}]
volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 64Gi}}]
""")
SITE_JOB = make_job(
    pod=SITE_POD,
    spec={"nprocPerNode": "8", "runPolicy": {"suspend": True, "schedulingPolicy": {"minAvailable": 4, "queue": "a"}}},
    metadata={"labels": {labels.QUEUE_LABEL: "h100"}, "annotations": {"k8s.v1.cni.cncf.io/networks": "ib"}},
    env=[{"name": "NCCL_SOCKET_IFNAME", "value": "ib0"}, {"name": "NCCL_DEBUG", "value": "INFO"}],
    resources={"limits": {"memory": "512Gi", GPU: 8, "vpc.amazonaws.com/efa": 4, "hugepages-2Mi": "1Gi"}},
    securityContext={"privileged": True},
)


def test_a_cluster_of_ours_gets_nothing_of_the_site():
    queue = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "LocalQueue", "metadata": {"name": "h100"}}
    spec = fitted(SITE_JOB, queue)
    assert get_pod(spec) == yaml.safe_load("""
        containers:
          - name: pytorch
            image: builtin:probe
            env: [{name: NCCL_DEBUG, value: INFO}]
            resources: {limits: {memory: 8Gi}, requests: {memory: 256Mi}}
            securityContext: {}
        initContainers: []
        volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
    """)
    assert spec.job["spec"]["runPolicy"] == {"suspend": False}
    assert spec.job["metadata"] == {"name": "big", "labels": {}, "annotations": {}}
    assert (spec.companions, spec.requires) == ((), set())
    said = "\n".join(describe_changes(spec.changes))
    for word in ("h100", "affinity", "spread", "volcano", "high", "hostNetwork", "imex", "tcpxo", "efa", "32 ranks"):
        assert word in said


def test_its_own_site_only_shrinks_it():
    spec = fitted(SITE_JOB, target=ITS_SITE)
    pod = get_pod(spec)
    assert {key: pod[key] for key in SITE_POD if key != "volumes"} | {"volumes": SITE_POD["volumes"]} == SITE_POD
    limits = {"memory": "64Gi", GPU: 1, "vpc.amazonaws.com/efa": 4, "hugepages-2Mi": "1Gi"}
    assert get_container(spec)["resources"] == {"limits": limits}
    assert spec.job["metadata"] == SITE_JOB["metadata"]
    assert spec.job["spec"]["runPolicy"] == {"suspend": True, "schedulingPolicy": {"minAvailable": 2, "queue": "a"}}


def test_fitting_starts_from_what_was_written_and_leaves_that_alone():
    written = load(SITE_JOB)
    before = copy.deepcopy(written)
    assert fit(fit(written, LAPTOP), WITH_SHARED_GPU) == fit(written, WITH_SHARED_GPU)
    assert written == before


@pytest.mark.parametrize(
    ("fields", "workers"),
    [
        ({"steps": [{"delete": {"replica": "worker-2"}}]}, 3),
        ({"expect": {"logs": [{"replica": "worker-1", "matches": "done"}]}}, 2),
        ({"metrics": [{"name": "loss", "replica": "worker-3", "pattern": "loss (.*)"}]}, 4),
        ({"steps": [{"scale": {"Worker": 9}}]}, 7),
        ({"expect": {"objects": [{"job": {"status": {"replicaStatuses": {"Worker": {"succeeded": 7}}}}}]}}, 7),
    ],
)
def test_a_test_keeps_the_replicas_that_it_speaks_of(fields, workers):
    job = make_job(roles={"Master": 1, "Worker": 7}, command=["torchrun", "--nnodes=8", "--nproc_per_node=8"])
    spec = fitted({"kind": "Test", "name": "t", "job": job, **fields})
    assert spec.job_kind.get_size(spec.job, None) == {"Master": 1, "Worker": workers}
    assert get_container(spec)["command"][1:] == [f"--nnodes={workers + 1}", "--nproc_per_node=1"]


RUNTIME, TRAIN_JOB = yaml.safe_load_all("""
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: large}
spec:
  mlPolicy: {numNodes: 16, torch: {}}
  podGroupPolicy: {volcano: {}}
  template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {
    nodeSelector: {pool: h100},
    containers: [{name: node, image: "builtin:probe", command: [torchrun, --nnodes=16, t.py]}]}}}}}]}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: big}
spec:
  runtimeRef: {name: large}
  trainer: {numProcPerNode: 8, resourcesPerNode: {limits: {nvidia.com/gpu: 8}}}
  runtimePatches:
    - manager: example.com/me
      trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {
        nodeSelector: {zone: a}}}}}}]}}}
""")


@pytest.mark.parametrize("is_installed", [False, True])
def test_a_train_job_is_fitted_with_its_runtime(is_installed):
    spec = fit(load(TRAIN_JOB), LAPTOP, RUNTIME) if is_installed else fitted(RUNTIME, TRAIN_JOB)
    (runtime,) = spec.companions
    assert runtime["kind"] == spec.job["spec"]["runtimeRef"]["kind"] == "TrainingRuntime"
    assert runtime["spec"]["mlPolicy"]["numNodes"] == 2
    assert spec.job["spec"]["trainer"] == {"numProcPerNode": 1, "resourcesPerNode": {"limits": {}}}
    text = yaml.safe_dump([spec.job, runtime])
    assert "--nnodes=2" in text
    assert "nodeSelector" not in text
    assert "podGroupPolicy" not in text


def test_only_a_job_of_another_site_is_said_to_need_fitting():
    need = explain_need_of_fit(load(SITE_JOB))
    assert all(part in need for part in ("32 GPUs", "the queue h100", "the node selector pool=h100", "--fit"))
    assert explain_need_of_fit(load(specs.job())) is None
    assert explain_need_of_fit(fitted(SITE_JOB)) is None


def test_a_fitted_job_is_not_told_what_it_does_not_bring():
    job = make_job(envFrom=[{"secretRef": {"name": "hf"}}], metadata={"namespace": "ml"})
    replaced, lack = load(job).notices
    assert "the Secret hf" in lack
    assert "--fit" in lack
    assert fitted(job).notices == (replaced,)
