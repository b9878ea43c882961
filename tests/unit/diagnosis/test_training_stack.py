"""Whole logs of today's training tools get the specific cause, and a remedy that fits what they say."""

import json

import pytest

from harness.diagnosis import operator
from harness.diagnosis.job_causes import diagnose_record, find_proven_cause
from harness.diagnosis.rulebook import load_mistakes, load_rules
from harness.diagnosis.scanning import compile_pattern
from harness.diagnosis.text import diagnose_text
from harness.kube.errors import ApiError
from harness.model.record import ContainerLog, Write
from harness.runner.recording.phase_history import list_timeline_events
from harness.runner.steps.refusals import explain_refusal
from tests.support.records import exited, job, pod, record

LIBRARY = "/opt/venv/lib/python3.12/site-packages"
HEADER = "Traceback (most recent call last):\n"
LAUNCHER = (
    f'{HEADER}  File "/usr/bin/torchrun", line 8, in <module>\n'
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n"
)
TIMEOUT = "Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE) ran for 600001 milliseconds\n"


def raised(exception, library="torch", prefix=""):
    frames = f'  File "/app/train.py", line 9, in main\n  File "{LIBRARY}/{library}/a.py", line 1, in f\n'
    return "".join(f"{prefix}{line}\n" for line in f"{HEADER}{frames}{exception}".splitlines())


def diagnose(text):
    return diagnose_text([text.encode()])


@pytest.mark.parametrize(
    ("exception", "cause", "phrase"),
    [
        ("ImportError: /a/flash_attn_2_cuda.so: undefined symbol: _ZN3c10", "library-mismatch", "flash-attn wheel"),
        ("ImportError: /a/libtorch_cuda.so: undefined symbol: ncclCommSplit", "library-mismatch", "LD_LIBRARY_PATH"),
        ("ValueError: environment variable RANK expected, but not set", "rank-variables-missing", "RANK is not set"),
        ("RuntimeError: NCCL error\nDuplicate GPU detected : rank 1 and rank 0", "ranks-share-gpu", "set_device"),
        ("RuntimeError: CUDA error: invalid device ordinal", "gpu-index-invalid", "LOCAL_RANK"),
        ("RuntimeError: Ninja is required to load C++ extensions", "extension-build-failed", "Install ninja"),
        ("RuntimeError: Address already in use", "grpc-port-in-use", "MASTER_PORT"),
        ("OSError: [Errno 116] Stale file handle", "storage-unusable", "own disk"),
        ("OSError: [Errno 28] No space left on device", "storage-unusable", "disk is full"),
        ("OSError: You are trying to access a gated repo.", "data-download-failed", "HF_TOKEN"),
        ("RuntimeError: CUDA error: device-side assert triggered", "program-error", "index is out of range"),
        ("RuntimeError: Tensors must be CUDA and dense", "program-error", "this rank's device"),
        ("AttributeError: 'NoneType' object has no attribute 'step'", "program-error", "inside torch"),
        ("RuntimeError: CUDA error: an illegal memory access was encountered", "undetermined", "CUDA_LAUNCH_BLOCKING"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "[rank1]: ", "(Worker pid=7) ERROR 03-02 10:00:00 [core.py:9] ", "10.8.0.4: "])
def test_a_ranks_exception_gets_its_cause_and_remedy(exception, cause, phrase, prefix):
    failure = diagnose(raised(exception, prefix=prefix) + LAUNCHER)
    assert failure.cause == cause
    assert phrase in failure.remedy
    assert "/app/train.py:9" in failure.describe()


@pytest.mark.parametrize(
    ("text", "phrase", "not_this"),
    [
        (TIMEOUT, "rank that stalled", "NCCL_SOCKET_IFNAME"),
        ("NCCL WARN NET/IB : Got completion from peer with error 12", "NCCL_IB_HCA", "stalled"),
        ("Evicted: The node was low on resource: ephemeral-storage.", "disk is full", "memory"),
        ("Evicted: The node was low on resource: memory.", "as much memory", "disk"),
        ("0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.", "selectors", "Ask for less"),
        ("0/2 nodes are available: 2 node(s) had untolerated taint {gpu: yes}.", "{gpu: yes}", "Ask for less"),
        ("UnknownError: Could not start gRPC server", "Estimator", "MASTER_PORT"),
        ("failed (exitcode: -9) local_rank: 0 (pid: 7)", "SIGKILL", "PYTHONFAULTHANDLER"),
        ("There are some potential root causes. (1) The process is killed by SIGKILL", "worker's log", "memory"),
        ("ImportError: cannot import name 'pad'", "written for", "reinstall"),
        ("ImportError: cannot import name 'a' from partially initialized module 'b'", "cycle", "version"),
        (raised("RuntimeError: Detected a disagreement on list length between rank0 and rank1"), "order", "arguments"),
        ("ValueError: Received incompatible devices for jitted computation.", "device_put", "kubectl"),
        ("[c10d] recvValue failed on SocketImpl(fd=9): Broken pipe", "first node", "describe"),
        ("Back-off restarting failed container manager in pod kueue-controller-1", "that pod", "training-operator"),
        ("flag provided but not defined: -old", "same version", "describe"),
        ("RuntimeError: The local rank is larger than the number of available GPUs", "LOCAL_RANK", "tensor_parallel"),
    ],
)
def test_a_remedy_fits_its_evidence(text, phrase, not_this):
    remedy = diagnose(text).remedy
    assert phrase in remedy
    assert not_this not in remedy


def test_every_pattern_that_chooses_a_remedy_compiles_and_is_not_always_true():
    patterns = [*load_mistakes(), *(pattern for rule in load_rules() for pattern in rule.remedies)]
    assert [pattern for pattern in patterns if compile_pattern(pattern).search(b"step 1")] == []


def test_an_exceptions_last_line_alone_is_quoted_and_not_blamed_on_the_program():
    alone = diagnose("RuntimeError: element 0 does not require grad and does not have a grad_fn\nexiting")
    assert alone.cause == "undetermined"
    assert alone.summary.endswith("grad_fn")
    assert "trainable" in alone.remedy
    in_library = f'  File "{LIBRARY}/peft/a.py", line 1, in f\nKeyError: 3\n'
    assert [diagnose(text).cause for text in (in_library, HEADER + in_library)] == ["undetermined", "program-error"]


@pytest.mark.parametrize("frame", ["│ /app/train.py:9 in main    │", "File /app/train.py:9, in main(args)"])
def test_a_traceback_that_rich_or_ipython_drew_has_frames(frame):
    assert diagnose(f"{HEADER}{frame}\nKeyError: 3").summary == "KeyError: 3 (at /app/train.py:9 in main)"


def test_an_abort_is_the_cause_only_if_nothing_led_to_it():
    aborted = f"failed (exitcode: -6) local_rank: 0\n{LAUNCHER}"
    assert diagnose(aborted).headline == "native-crash: native code gave up, with SIGABRT, an abort"
    assert diagnose(TIMEOUT + aborted).cause == "nccl-failed"


@pytest.mark.parametrize(
    ("code", "log", "cause"),
    [(139, "", "native-crash"), (137, "", "undetermined"), (139, "Cannot load symbol cudnnCreate", "gpu-unusable")],
)
def test_a_replica_that_a_signal_ends(code, log, cause):
    failure = diagnose_record(record(pod(state=exited(code)), job("Failed"), logs={"worker-0": log}))
    assert failure.cause == cause
    assert "(SIG" in failure.summary
    assert failure.blame != "infrastructure"


def test_the_selector_that_matches_nothing_is_named_beside_the_size():
    spec = {"nodeSelector": {"os": "linux", "gpu": "h100"}, "containers": [{"resources": {"requests": {"cpu": "9"}}}]}
    refusal = {"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available"}
    nodes = [{"metadata": {"labels": {"os": "linux"}}, "status": {"allocatable": {"cpu": "2"}}}]
    remedy = find_proven_cause(record(pod(state=None, spec=spec, status={"conditions": [refusal]}), nodes=nodes)).remedy
    assert remedy.startswith("No node has gpu=h100.")
    assert "asks for 9 cpu" in remedy


def test_an_operators_json_log_is_quoted_by_its_error():
    entry = {"level": "error", "msg": "Reconciler error", "job": "ns/j", "at": "x" * 900, "error": "no runtime"}
    text = json.dumps(entry | {"stacktrace": "frame\n" * 300})
    log = ContainerLog(pod_uid="o", replica="operator", container="o", file="o.log", text=text)
    quoted = operator.quote_errors_about_job(record(operator_logs=[log]))
    assert quoted == ["The operator said: Reconciler error: no runtime"]


def test_a_refused_change_is_the_fault_of_whoever_made_it():
    denied = 'admission webhook "vjobset.kb.io" denied the request: spec.network: Invalid value: {}: field is immutable'
    assert diagnose(f"Reconciler error: {denied}").blame == "operator"
    assert diagnose(f"Error from server (Forbidden): {denied}").blame == "spec"

    body = json.dumps({"kind": "Status", "message": denied})
    step = ApiError("PATCH /jobsets/j", 403, body)
    assert explain_refusal(step, "/trainjobs", is_known_good=True).cause == "operator-misbehaved"
    assert explain_refusal(step, "/trainjobs", is_known_good=False).blame == "unknown"
    assert explain_refusal(ApiError("POST /trainjobs", 403, body), "/trainjobs", is_known_good=False) is None


def test_the_timeline_tells_a_resumed_or_revived_job_from_a_new_one():
    events = list_timeline_events(record(job("Suspended"), job(), job(), job("Failed"), job()))
    assert [event.text for event in events] == ["Created", "Suspended", "resumed", "Failed", "no longer Failed"]


def test_the_timeline_tells_an_operators_controllers_apart():
    names = {"10.0.0.1": "trainer-manager-5d9f-abcde", "10.0.0.2": "jobset-manager-7c4b-fghij"}
    pods = [{"metadata": {"name": name}, "status": {"podIP": address}} for address, name in names.items()]
    writes = [Write(at=1, verb="create", resource="jobs", name="j", code=201, client=each) for each in (*names, "")]
    events = list_timeline_events(record(operator_pods=pods, writes=writes))
    assert [event.subject for event in events[1:]] == ["trainer-manager", "jobset-manager", "the operator"]


def test_a_pasted_controllers_log_is_quoted_by_its_error():
    entry = {"msg": "Reconciler error", "reconcileID": "1f", "error": 'no "head"', "stacktrace": "frame\n" * 300}
    assert diagnose(json.dumps(entry)).summary.endswith('its last error is: no "head"')


def test_a_script_that_only_reports_its_childs_exit_is_not_blamed():
    assert diagnose(raised("RuntimeError: step 1 exited with non-zero status 1")).cause == "undetermined"


@pytest.mark.parametrize(
    "notice",
    [
        "[WARNING]  async_io: please install the libaio-dev package with apt",
        "NCCL INFO NET/Plugin: Could not find: libnccl-net.so: cannot open shared object file",
        "NCCL INFO NET/IB : No device found.",
        "NCCL WARN NET/OFI aws-ofi-nccl initialization failed",
        "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions. xFormers was built for: PyTorch 2.1",
        "WARNING 03-02 10:00:00 _custom_ops.py:20] Failed to import from vllm._C with No module named 'vllm._C'",
        "Warning: apex was installed without --cpp_ext. Original ImportError was: No module named 'amp_C'",
        "[W302 10:00:00.1 socket.cpp:464] [c10d] The server socket cannot be initialized on [::]:29500 (errno: 97)",
        "[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536, reducing to 32768",
        "HTTP Error 429 thrown while requesting HEAD https://huggingface.co/a/resolve/main/config.json",
        "WARNING: The object store is using /tmp instead of /dev/shm because /dev/shm has only 67108864 bytes",
        "WARNING: destroy_process_group() was not called before program exit, which can leak resources.",
        "Sending process 139 closing signal SIGTERM",
        "cache wait timeout for key a1",
        "NCCL error handling is on, and the NCCL timeout in seconds is 600",
        "NCCL WARN NET/OFI Unable to open a domain. RC: -22, ERROR: Invalid argument",
        "[W302 socket.cpp:697] The client socket has failed to connect to [m]:29500 (errno: 97 - Address family)",
        "[W302 socket.cpp:426] The server socket has failed to bind to [::]:1 (errno: 98 - Address already in use)",
        "The node 'w1' has failed to send a keep-alive heartbeat due to an error of type RendezvousTimeoutError.",
        "test.c:1:10: fatal error: libaio.h: No such file or directory",
        "No module named 'amp_C', so PyTorch's own kernels are used",
        "ssh: Could not resolve hostname j-worker-0.j: Name or service not known\nWarning: Permanently added 'j'",
    ],
)
def test_what_a_healthy_job_says_gets_no_cause(notice):
    assert diagnose(f"{notice}\ndone\n").cause == "undetermined"


@pytest.mark.parametrize("progress", ["Epoch 1/5", "Train Epoch: 1 [0/600]", "train_loss=0.3", "{'loss': '2.1'}"])
@pytest.mark.parametrize(
    "trouble",
    [
        "[c10d] The IPv6 network addresses of (j-master-0, 23456) cannot be retrieved",
        "ssh: connect to host j-worker-0.j port 22: Connection refused",
        "OSError: [Errno 98] Address already in use",
        "OSError: libcusparse.so.11: cannot open shared object file",
        "bash: line 1: pip: command not found",
    ],
)
def test_trouble_at_the_start_is_no_cause_once_training_runs(trouble, progress):
    assert diagnose(f"{progress}\n{trouble}\n").cause != "undetermined"
    assert diagnose(f"{trouble}\n{progress}\n").cause == "undetermined"
