"""The path from a host's driver to a pod, with stand-ins for the devices and for NVIDIA's library."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import specs
from tests.support.program import COMMAND, harness
from tests.support.results import Published

pytestmark = pytest.mark.extended

# In a private mount namespace, /dev gains three GPUs. Each is really /dev/null.
WITH_DEVICES = """
mkdir -p dev && mount -t tmpfs -o mode=755 tmpfs dev
for name in null zero full random urandom tty; do touch dev/$name; mount --bind /dev/$name dev/$name; done
for name in nvidiactl nvidia-uvm nvidia0 nvidia1 nvidia2; do mknod -m 666 dev/$name c 1 3; done
mkdir -m 1777 dev/shm; mount --move dev /dev
exec "$@"
"""
ON_A_GPU_HOST = ["unshare", "--mount", "sh", "-ec", WITH_DEVICES, "sh"]
SMI = "#!/bin/sh\nfor gpu in /dev/nvidia[0-9]; do : </dev/nvidiactl; : <$gpu; echo smi sees $gpu; done\n"
LOOK = """
import glob, shutil
libraries = sorted(glob.glob('/usr/**/libcuda*', recursive=True))
print(sorted(glob.glob('/dev/nvidia*')), libraries, shutil.which('nvidia-smi'))
"""
USE = "\nfrom probe import gpu; gpu.check_every_gpu()"
IS_AVAILABLE = "\nfrom probe import gpu; print(gpu.count_gpus(gpu.Driver()))"
RUN_SMI = "\nimport os; assert not os.system('nvidia-smi')"
SHOW_SHARE = """
import ctypes, glob, os, time
from probe import gpu
gpu.check_every_gpu()
gpu.Driver().call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(300 << 20))
began = time.time()
time.sleep(4)
variables = [os.environ[name] for name in ("NCCL_MULTI_RANK_GPU_ENABLE", "NCCL_HOSTID")]
print(began, time.time(), *variables, *glob.glob("/dev/nvidia[0-9]"))
"""
SELECT = """
import os
from harness.clusters.embedded.gpu_driver import find_driver
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
try:
    driver = find_driver(os.environ.get("CUDA_VISIBLE_DEVICES"), Deadline(60))
    print("".join(gpu.name[-1] for gpu in driver.gpus) if driver else "none")
except HarnessError as problem:
    print(problem.failure.cause)
"""


def install_driver(broken=-1):
    """Return the variables under which it is found."""
    if os.geteuid() or not shutil.which("cc"):
        pytest.skip("it needs root and a C compiler")
    source = Path(__file__).parents[1] / "support/libcuda.c"
    subprocess.run(["cc", "-shared", "-fPIC", f"-DBROKEN={broken}", "-o", "libcuda.so.1", source], check=True)
    shutil.copy("libcuda.so.1", "libnvidia-ml.so.1")
    Path("nvidia-smi").write_text(SMI)
    Path("nvidia-smi").chmod(0o755)
    return {name: os.pathsep.join([str(Path.cwd()), os.environ.get(name, "")]) for name in ("PATH", "LD_LIBRARY_PATH")}


@pytest.fixture(autouse=True)
def _without_the_users_choice(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.delenv(name, raising=False)


def on_a_gpu_host(*arguments, broken=-1, **variables):
    variables |= install_driver(broken)
    return harness(*arguments, command=[*ON_A_GPU_HOST, *COMMAND], TFJOB_HARNESS_GPUS="auto", **variables)


def gpu_job(name, script, gpus=1, **fields):
    return specs.job(name, script, resources={"limits": {"nvidia.com/gpu": gpus}}, **fields)


def test_a_pod_that_asks_gets_a_gpu_and_the_driver_and_must_use_it():
    jobs = [
        specs.job("plain", LOOK),
        gpu_job("asks", LOOK + RUN_SMI + USE),
        gpu_job("own-path", USE, env=[{"name": "LD_LIBRARY_PATH", "value": "/opt/mine"}]),
        gpu_job(
            "one-of-two", USE + "; import os; os._exit(0)", 2, env=[{"name": "CUDA_VISIBLE_DEVICES", "value": "1"}]
        ),
        gpu_job("ignores", "print('on the CPU')"),
        gpu_job("only-looks", IS_AVAILABLE + RUN_SMI),
        gpu_job("only-smi", RUN_SMI * 2),
    ]
    selected = [f"--select={name}" for name in ("gpu-driver", *(job["metadata"]["name"] for job in jobs))]
    # CUDA's first two GPUs are the last two devices, so the broken one is somebody else's.
    on_a_gpu_host("run", "smoke", specs.write("jobs.yaml", *jobs), *selected, broken=0, CUDA_VISIBLE_DEVICES="0,1")

    build = Published.only_in()
    assert build.causes == dict.fromkeys(("ignores", "only-looks", "only-smi"), "gpu-unused")
    assert (build.skipped, build.finished["metadata"]["gpus"]) == (set(), "2 GPUs")
    asked, plain = (next(build.artifacts.glob(f"tests/{name}/*.log")).read_text() for name in ("asks", "plain"))
    assert plain == "[] [] None\n"
    assert (asked.count("smi sees"), "nvidia0" in asked) == (1, False)
    for folder in ("/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/local/nvidia/lib64"):
        assert f"{folder}/libcuda.so.1" in asked
    for name in ("asks", "own-path", "one-of-two", "gpu-driver"):
        record = json.loads((build.artifacts / "tests" / name / "record.json").read_text())
        assert list(record["gpu_use"].values()) == [True]


def test_one_shared_gpu_serves_a_job_on_two_nodes_and_tests_take_turns():
    apart = gpu_job("apart", SHOW_SHARE, replicas=4)
    apart["spec"]["successPolicy"] = "AllWorkers"
    limit = [{"name": "peak_gpu_memory_mib", "max": 200}]
    tests = [
        apart,
        {"kind": "Test", "name": "greedy", "job": gpu_job("greedy", SHOW_SHARE, 2), "metrics": limit},
        {"kind": "Test", "name": "two-cards", "job": gpu_job("two-cards", USE, 2), "requires": ["multi-gpu"]},
        gpu_job("first", SHOW_SHARE),
        gpu_job("ignores", "print('on the CPU')"),
    ]
    options = "--gpus=share:2", "--nodes=2", "--parallel=5"
    done = on_a_gpu_host("run", specs.write("jobs.yaml", *tests), *options, CUDA_VISIBLE_DEVICES="0")

    build = Published.only_in()
    assert build.causes == {"greedy": "metric-out-of-range", "ignores": "gpu-unused"}, done.stderr
    assert "peak_gpu_memory_mib is 301, above its max of 200" in build.failures["greedy"].text
    assert (build.skipped, build.finished["metadata"]["gpus"]) == ({"two-cards"}, "1 GPU shared 2 ways")
    assert done.stderr.count("(shared GPU)") == 4
    said = {
        name: [log.read_text().splitlines()[-1].split() for log in build.artifacts.glob(f"tests/{name}/*.log")]
        for name in ("apart", "greedy", "first")
    }
    assert len({host for _, _, _, host, _ in said["apart"]}) == 4
    assert {(line[2], *line[4:]) for lines in said.values() for line in lines} == {("1", "/dev/nvidia2")}
    spans = sorted((float(lines[0][0]), float(lines[0][1])) for lines in said.values())
    assert spans[0][1] < spans[1][0] < spans[1][1] < spans[2][0]
    record = json.loads((build.artifacts / "tests/apart/record.json").read_text())
    assert list(record["peaks"]["peak_gpu_memory_mib"].values()) == [301] * 4
    assert all(record["peaks"]["peak_memory_mib"][uid] for uid in record["gpu_use"])


def test_a_fitted_job_gets_shares_of_the_one_gpu():
    job = gpu_job("big", USE, 8, replicas=4)
    job["spec"]["successPolicy"] = "AllWorkers"
    done = on_a_gpu_host("run", specs.write("job.yaml", job), "--fit", CUDA_VISIBLE_DEVICES="0")

    build = Published.only_in()
    build.assert_green()
    assert "(fitted) (shared GPU)" in done.stderr
    assert build.cases["big"].find("properties/property[@name='test.shared-gpus']") is not None


def test_a_gpu_that_computes_wrongly_fails_the_gpu_tests_and_doctor_says_the_same():
    said = "on /dev/nvidia1: the GPU driver check failed: Stand-in GPU got 1 of 4096 squares wrong"
    path = specs.write("job.yaml", specs.job())
    done = on_a_gpu_host("run", "smoke", path, "--select=gpu-*", "--select=job", broken=1)

    build = Published.only_in()
    assert (done.returncode, "TensorFlow and CUDA" in done.stderr, build.skipped) == (1, False, set())
    assert build.causes == dict.fromkeys(("gpu-driver", "gpu-single-worker"), "gpu-unusable")
    assert said in build.failures["gpu-driver"].text

    doctor = on_a_gpu_host("doctor", broken=1)
    assert (doctor.returncode, said in " ".join(doctor.stdout.split())) == (0, True)


@pytest.mark.parametrize(
    ("visible", "order", "expected"),
    [
        (None, "FASTEST_FIRST", "012"),
        ("", "FASTEST_FIRST", "none"),
        ("-1", "FASTEST_FIRST", "none"),
        ("7,0", "FASTEST_FIRST", "none"),
        ("0", "FASTEST_FIRST", "2"),
        ("0", "PCI_BUS_ID", "0"),
        ("0,2,-1,1", "FASTEST_FIRST", "20"),
        ("GPU-a1,GPU-a032f937-d72c-4106-c12f-20bd9faed9f6", "FASTEST_FIRST", "10"),
        ("GPU-a", "FASTEST_FIRST", "none"),
        ("1,1", "FASTEST_FIRST", "gpu-unusable"),
    ],
)
def test_the_driver_says_which_devices_the_variable_names(visible, order, expected):
    variables = os.environ | install_driver() | {"CUDA_DEVICE_ORDER": order}
    if visible is not None:
        variables["CUDA_VISIBLE_DEVICES"] = visible
    done = subprocess.run([*ON_A_GPU_HOST, sys.executable, "-c", SELECT], env=variables, capture_output=True, text=True)
    assert done.stdout.strip() == expected, done.stderr
