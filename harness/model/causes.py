"""List the causes of failures, with whose fault each is and what to do about it."""

from enum import StrEnum
from typing import NamedTuple


class Blame(StrEnum):
    INFRASTRUCTURE = "infrastructure"
    OPERATOR = "operator"
    WORKLOAD = "workload"
    SPEC = "spec"
    HARNESS = "harness"
    UNKNOWN = "unknown"


class Cause(NamedTuple):
    blame: Blame
    remedy: str


_REMEDIES = {
    Blame.INFRASTRUCTURE: {
        "addon-failed": "Read the add-on's log in artifacts/addons/, and check its source.",
        "api-error": "Read the API server's answer and its log.",
        "cache-damaged": "Run `tfjob-harness cache clean`, then run again.",
        "cache-in-use": "Stop the builds and clusters that use it.",
        "capability-missing": "Use a cluster that has it, or run without --require.",
        "ci-host-exhausted": "Free disk space or memory on this host.",
        "cloud-access-denied": "Check the credentials and their roles: docs/gke.md, or docs/suites.md for a bucket.",
        "cloud-quota-exceeded": "Ask for more quota, or `sweep` away leaked clusters.",
        "cloud-stockout": "Add zones to gke.zones, or choose another machine or GPU.",
        "cluster-crashed": "Read the daemon's log in artifacts/cluster/.",
        "cluster-unreachable": "Check the cluster, its address and its credentials.",
        "control-plane-maintenance": "Run again, or use --retries. A regional cluster stays up through such work.",
        "cpu-unsupported": "Use CPUs that have AVX, or a TensorFlow built without it.",
        "download-failed": "Check this host's network and proxy, then run again.",
        "earlier-release-failed": (
            "This says nothing of the release under test. Check --upgrade-from, or start from another release."
        ),
        "evicted-or-preempted": "Request what a replica really uses, and let it restart.",
        "gang-unschedulable": "Compare minMember with the job's pods, and with what the nodes can hold at once.",
        "gke-failed": "Read GKE's message, and the cluster's entries in Cloud Logging.",
        "gpu-unusable": "Check the node's GPU, driver and device plugin.",
        "harness-killed": "Look for an out-of-memory kill or a lost machine.",
        "host-unsupported": "Run `tfjob-harness doctor`.",
        "image-load-failed": "Run `tfjob-harness cache clean`, then run again.",
        "image-pull-failed": "Check the image's name, and that the cluster can get it.",
        "image-push-failed": "Check the registry's name, and `docker login` to it.",
        "interrupted": "If nobody stopped the run, raise the CI job's time limit.",
        "kind-failed": "Read kind's output, and the node logs in artifacts/cluster/.",
        "namespace-stuck-terminating": "Look for finalizers on what is left in it.",
        "nccl-failed": "Run it again with NCCL_DEBUG=INFO, and check NCCL_SOCKET_IFNAME and the network.",
        "node-lost": (
            "Bring the node back, or let the job move: "
            "pods wait 5 minutes for a lost node, unless a toleration says less."
        ),
        "notification-failed": "Check the address in TFJOB_HARNESS_WEBHOOK.",
        "operator-version-mismatch": (
            "Install controllers and CRDs of releases that work together. Helm does not upgrade CRDs."
        ),
        "peer-unreachable": "Check that the peer listens, then its Service, DNS and policies.",
        "pod-creation-rejected": "Check the namespace's quota and admission policies.",
        "pod-network-failed": "Check the node's network plugin, and its free addresses.",
        "pod-port-blocked": "Let the control plane through the firewall to the pod's port.",
        "queue-not-admitted": "Check that the queue exists and has quota for all that the job requests.",
        "rbac-denied": "Grant the permission that the message names.",
        "record-incomplete": "Run it again. If a pod goes too soon, use cleanPodPolicy None.",
        "results-unwritable": "Restore access to the results, then run `tfjob-harness sweep`.",
        "sidecar-interference": "Turn sidecar injection off, or use a native sidecar.",
        "undo-failed": "Run `tfjob-harness sweep` to try again, or put it back by hand.",
        "unschedulable": "Ask for less, or use a cluster with nodes that fit the pod.",
        "volume-unavailable": "Check the claim and its class, or the object to be mounted.",
    },
    Blame.OPERATOR: {
        "crd-not-served": "Check that the operator installs the CRD of the job's kind.",
        "crd-too-large": "Install it with `kubectl apply --server-side`.",
        "invariant-violated": "Read the test's timeline.txt; docs/races.md explains each invariant.",
        "operator-build-failed": "Read artifacts/operator/build.log.",
        "operator-crash": "Read the operator's log in artifacts/operator/.",
        "operator-folder-unsaved": (
            "Have the operator write there and exit on SIGTERM; see docs/operators.md for the limits."
        ),
        "operator-install-failed": "Correct the operator's manifests.",
        "operator-misbehaved": "Read the operator's log in artifacts/operator/.",
        "operator-not-ready": "Read artifacts/operator/, or raise --ready-timeout.",
        "operator-source-failed": "Run the command shown, and fix what it reports.",
        "upgrade-broke-job": (
            "Compare what the upgrade changed with the operator's log, and keep the earlier release's jobs working."
        ),
        "webhook-unavailable": "Check the webhook's pod, Service and certificate.",
    },
    Blame.WORKLOAD: {
        "api-removed": "Port the program to the installed version, or pin the version that it needs.",
        "checkpoint-unreadable": (
            "Write a checkpoint under another name and rename it once it is whole, "
            "or fall back on the one before when it cannot be loaded."
        ),
        "checkpoint-write-conflict": "Let one rank write each file: rank 0 alone, or each rank a shard of its own.",
        "data-download-failed": "Put the data in the image or a volume, or let pods reach it.",
        "expectation-unmet": "Compare the spec's `expect` with the test's artifacts.",
        "extension-build-failed": (
            "Use an image with a compiler, ninja and the CUDA toolkit of PyTorch's version, "
            "or build the extension into the image. The compiler's first error says what is missing."
        ),
        "filesystem-missing": "Install tensorflow-io and import it before the path is opened, or mount the data.",
        "gpu-index-invalid": (
            "Start no more ranks in a pod than it has GPUs, and choose the device by LOCAL_RANK. "
            "A pod's GPUs count from 0."
        ),
        "gpu-out-of-memory": "Use a smaller batch or model, or a GPU with more memory.",
        "gpu-unused": "Use a framework that was built for CUDA and put the model on the GPU, or ask for no GPU.",
        "grpc-port-in-use": "Start only one server on that port, or choose another port.",
        "health-check-failed": "Find why the container's probe or hook fails, or give the probe more time.",
        "helper-failed": (
            "Read the helper's log, and check its readiness probe. "
            'If the job need not wait for it, annotate it with `tfjob-harness/wait: "false"`.'
        ),
        "keras3-incompatible": "Install tf-keras and set TF_USE_LEGACY_KERAS=1, or port to Keras 3.",
        "kubeconfig-missing-in-pod": "Use TF_CONFIG, or the client's in-cluster configuration.",
        "loss-not-finite": "Check that step's data, the learning rate, and any division, logarithm or half precision.",
        "library-mismatch": (
            "Reinstall that package in a build for the installed PyTorch and CUDA, or rebuild it, and pin both."
        ),
        "metric-out-of-range": "Find what changed the value, or correct the metric's limits.",
        "module-missing": "Install the module in the image.",
        "mpi-launch-failed": (
            "Check that each worker runs sshd or has the launch helper, and accepts the launcher's key."
        ),
        "native-crash": (
            "Run it with PYTHONFAULTHANDLER=1 to see which library crashed, "
            "and check that its build matches the framework, CUDA and the driver."
        ),
        "oom-killed": "Raise the container's memory limit, or make the program use less.",
        "program-error": "Correct the program, or the arguments and data that it is given.",
        "progress-lost": "Have the program load its newest checkpoint whenever it starts, and go on from that step.",
        "ranks-not-joined": (
            "Start one process group or strategy from the variables that the operator sets, such as RANK or TF_CONFIG."
        ),
        "ranks-share-gpu": (
            "Start no more ranks in a pod than it has GPUs, and have each call torch.cuda.set_device(LOCAL_RANK). "
            "To share a GPU, give each rank a pod."
        ),
        "rendezvous-failed": "Read the log of the rank that did not join, and check the job's count of ranks.",
        "replica-never-ran": "Make the job wait for every replica that it needs, and read why this one did not start.",
        "resume-diverged": (
            "Save and restore all of the state: optimizer, schedule, scaler, random generators and place in the data."
        ),
        "stalled": "Start with the rank that differs. All ranks must make the same collective calls, in one order.",
        "tf-config-missing": "Let the program do without TF_CONFIG, or add a second replica.",
        "volume-full": "Write less, or raise the volume's size.",
        "waiting-for-chief": "Make one replica act as the chief, and check that it starts training.",
    },
    Blame.SPEC: {
        "bad-usage": "See `tfjob-harness run --help`.",
        "checkpoint-dir-not-shared": "Save checkpoints on a volume or bucket that all replicas share.",
        "consent-missing": "Change only what the test made, or give --allow-disruptive.",
        "container-cannot-start": "Check the command, and the image's architecture.",
        "gke-version-invalid": "Drop the pin and follow the channel, or pin only a minor version.",
        "gke-zone-invalid": (
            "Check the zone's name, that the project may use it, and that it offers the machine and the GPU."
        ),
        "image-build-failed": "Correct the requirements, the Dockerfile, or the image's table in harness.toml.",
        "invalid-job-spec": "Correct the spec; docs/specs.md describes the format.",
        "invalid-name": "Use lower-case letters, digits and `-`, and leave room for `-worker-0`.",
        "job-suspended": "Resume the job, or give it the label of the queue that should admit it.",
        "no-baseline": "Keep the results of an earlier build where this one can read them; see docs/own-job.md.",
        "no-checkpoint-found": "Have the job save to a volume, and often: every few steps is best for a rehearsal.",
        "no-progress-found": (
            "Have the job log its step and its loss, and often. If it does, give their pattern with --progress."
        ),
        "no-tests-ran": "Choose tests that this cluster can run.",
        "pattern-too-slow": "Drop the pattern's lookarounds and backreferences, or its nested repeats.",
        "rank-variables-missing": (
            "Start the program with torchrun, or in a job that sets RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT."
        ),
        "rdma-memory-unavailable": (
            "Give the container the capability IPC_LOCK, or raise its limit on locked memory (`ulimit -l`)."
        ),
        "runtime-missing": "Create the runtime before the TrainJob, or correct runtimeRef's name and kind.",
        "shm-too-small": (
            "Mount a larger /dev/shm: add the volume {name: shm, emptyDir: {medium: Memory}}, "
            "and the volumeMount {name: shm, mountPath: /dev/shm}."
        ),
        "storage-unusable": "Check the bucket's name, endpoint and region, or that the folder is a writable volume.",
    },
    Blame.HARNESS: {
        "airflow-failed": "Read Airflow's logs, or run without --airflow.",
        "harness-error": "This is a bug in tfjob-harness. Please report it with this text.",
        "unreadable-record": "Use the version of tfjob-harness that wrote it, or a later one.",
    },
    Blame.UNKNOWN: {
        "bisect-undecided": "Read the trials' results, and bisect by hand; see docs/operators.md.",
        "fault-never-fired": "Compare the fault with the operator's writes in timeline.txt, and inject it earlier.",
        "flaky": "Read the attempts that failed; --repeat makes it happen again.",
        "timed-out": "If it only needed longer, raise its time limit (docs/settings.md).",
        "undetermined": "Read the whole logs and events. A test's artifacts have them.",
        "unfinished": "If the run is no longer going, `tfjob-harness sweep` closes it.",
    },
}
CAUSES = dict(
    sorted((name, Cause(blame, remedy)) for blame, remedies in _REMEDIES.items() for name, remedy in remedies.items())
)
