"""What --offline refuses. Whatever could send a packet runs in a network namespace that leads nowhere."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import harness as package
from harness.host import network, packages
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from tests.support import specs
from tests.support.program import COMMAND, harness

OUTSIDE = "192.0.2.7"
CLOSED_HOST = f'ip link set lo up; ip address add {OUTSIDE}/32 dev lo; exec "$@"'
# This notes the port of each call to OUTSIDE, and of each to a proxy of the user's on loopback.
SERVERS = f"""
import socket, subprocess, sys, threading
def note(server):
    while True:
        client = server.accept()[0]
        with open("calls", "a") as calls:
            print(server.getsockname()[1], file=calls)
        client.close()
for address in [*(("{OUTSIDE}", port) for port in (22, 80, 443, 9418)), ("127.0.0.1", 3128)]:
    threading.Thread(target=note, args=[socket.create_server(address)], daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
"""
# This prints how each program, and each call of the harness's own, ended.
ATTEMPTS = """
import json, sys
from harness.host import commands, network
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from harness.history import notifications
network.set_offline(sys.argv[1] == "offline")
for attempt in json.loads(sys.argv[2]):
    try:
        if isinstance(attempt, str):
            notifications.post(attempt, "text")
        else:
            commands.run(attempt, Deadline(60), doing="call", cause="download-failed")
        print("passed")
    except HarnessError as problem:
        print(problem.failure.summary)
"""


@pytest.fixture
def closed():
    """Return the start of a command that runs on a host of its own, whose only other address is OUTSIDE."""
    if sys.platform != "linux" or os.geteuid() or not shutil.which("ip"):
        pytest.skip("it needs root and iproute2")
    Path("calls").touch()
    return ["unshare", "--net", "sh", "-ec", CLOSED_HOST, "sh", sys.executable, "-c", SERVERS]


def attempt(closed, mode, attempts, **variables):
    command = [*closed, sys.executable, "-c", ATTEMPTS, mode, json.dumps(attempts)]
    return subprocess.check_output(command, text=True, env=os.environ | variables).splitlines()


def read_calls():
    return Path("calls").read_text().split()


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def test_programs_and_our_own_requests_are_refused_by_name_and_get_through_when_online(closed):
    kustomize, helm = (str(packages.find_tool(name, Deadline(600))) for name in ("kustomize", "helm"))
    write("overlay/kustomization.yaml", {"resources": ["../base"]})
    write("base/kustomization.yaml", {"resources": [f"http://{OUTSIDE}/org/repo//config?ref=v1"]})
    attempts = [
        f"http://{OUTSIDE}/hook",
        ["git", "ls-remote", f"https://{OUTSIDE}/repo"],
        ["git", "ls-remote", f"git://{OUTSIDE}/repo"],
        [kustomize, "build", "overlay"],
        [helm, "pull", f"oci://{OUTSIDE}/chart", "--version=1.0.0"],
        [sys.executable, "-c", f"import urllib.request as r; r.urlopen('http://{OUTSIDE}')"],
    ]
    over_ssh = [["git", "ls-remote", address] for address in (f"git@{OUTSIDE}:repo", f"ssh://{OUTSIDE}:22/repo")]

    said = attempt(closed, "offline", attempts + over_ssh, NO_PROXY="*")

    assert [line.endswith(f"--offline forbids reaching {OUTSIDE}") for line in said] == [True] * 8, said
    assert read_calls() == []
    assert "--offline" not in " ".join(attempt(closed, "online", attempts[:3], NO_PROXY="*"))
    assert set(read_calls()) == {"80", "443", "9418"}


def test_a_proxy_of_the_users_on_loopback_is_no_way_out(closed):
    proxy = "http://127.0.0.1:3128"
    write("gitconfig", f"[http]\nproxy = {proxy}\n")
    attempts = ["https://hooks.example.test/x", ["git", "ls-remote", "https://hooks.example.test/repo"]]

    said = attempt(closed, "offline", attempts, https_proxy=proxy, GIT_CONFIG_GLOBAL=str(Path("gitconfig").absolute()))

    assert [line.endswith("--offline forbids reaching hooks.example.test") for line in said] == [True, True], said


@pytest.mark.parametrize(
    ("config", "variables"),
    [
        (f'[http "https://{OUTSIDE}"]\nproxy = http://127.0.0.1:3128', {}),
        (f'[http "https://{OUTSIDE}/it\'s"]\nproxy =\n[http "https://{OUTSIDE}/repo"]\nproxy =', {}),
        (f'[remote "https://{OUTSIDE}/repo"]\nurl = https://{OUTSIDE}/repo\nproxy =', {}),
        (f'[url "git://{OUTSIDE}/"]\ninsteadOf = https://{OUTSIDE}/', {}),
        ("", {"GIT_CONFIG_PARAMETERS": "'http.proxy='"}),
    ],
    ids=["proxy-for-a-host", "no-proxy-for-a-host", "remote", "plain-protocol", "git-c"],
)
def test_gits_own_settings_are_no_way_out(closed, config, variables):
    write("gitconfig", f"{config}\n")
    attempts = [["git", "ls-remote", f"https://{OUTSIDE}/repo"]]

    attempt(closed, "offline", attempts, GIT_CONFIG_GLOBAL=str(Path("gitconfig").absolute()), **variables)
    assert read_calls() == []
    attempt(closed, "online", attempts, GIT_CONFIG_GLOBAL=str(Path("gitconfig").absolute()), no_proxy="", **variables)
    assert read_calls() != []


def test_programs_still_reach_loopback(closed):
    addresses = "http://127.0.0.1:3128/repo", "git://localhost:3128/repo", "me@localhost:repo"

    said = attempt(closed, "offline", [["git", "ls-remote", each] for each in addresses], GIT_SSH_COMMAND="echo >ssh")

    assert "--offline" not in " ".join(said)
    assert read_calls() == ["3128", "3128"]
    assert "me@localhost" in Path("ssh").read_text()


def test_a_users_own_code_in_the_same_process_is_left_alone(closed):
    code = f"from harness.host import network as n; n.set_offline(True); n.socket.create_connection(('{OUTSIDE}', 80))"

    assert subprocess.run([*closed, sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--addon kueue", "github.com, for the add-on kueue"),
        (f"--operator oci://{OUTSIDE}/chart", f"{OUTSIDE}, for the operator"),
        ("--results gs://bucket", "storage.googleapis.com, for gs://bucket"),
        ("--cluster gke --gke-project project", "container.googleapis.com, for GKE"),
        ("--cluster existing --kubeconfig remote", f"{OUTSIDE}, for the cluster"),
    ],
)
def test_a_run_that_names_another_host_is_refused_before_it_has_a_cluster(closed, words, said):
    contexts = [{"name": "c", "context": {"cluster": "c"}}]
    clusters = [{"name": "c", "cluster": {"server": f"https://{OUTSIDE}"}}]
    write("remote", {"current-context": "c", "contexts": contexts, "clusters": clusters})
    run = "run", specs.write("job.yaml", specs.job()), "--offline", *words.split()
    # Nothing is to be fetched ahead for the cluster.
    cache = str(Path("cache").absolute())

    done = harness(
        *run,
        command=[*closed, *COMMAND],
        TFJOB_HARNESS_OFFLINE="",
        STORAGE_EMULATOR_HOST="",
        TFJOB_HARNESS_CACHE_DIR=cache,
    )

    assert done.returncode == 2
    assert f"--offline forbids reaching {said}" in done.stderr
    assert "PASS provision" not in done.stderr
    assert read_calls() == []


def test_a_command_that_loads_no_settings_heeds_the_file(closed):
    packages.find_tool("kustomize", Deadline(600))
    write("harness.toml", "offline = true")
    write("specs/kustomization.yaml", {"resources": [f"http://{OUTSIDE}/job.yaml"]})

    done = harness("list", "specs", command=[*closed, *COMMAND], TFJOB_HARNESS_OFFLINE="")

    assert f"--offline forbids reaching {OUTSIDE}" in done.stdout + done.stderr
    assert read_calls() == []


@pytest.mark.parametrize(
    ("address", "is_allowed"),
    [
        ("https://127.0.0.2:6443", True),
        ("http://[::1]:80/a", True),
        ("http://[::ffff:127.0.0.1]:80/a", True),
        ("git@localhost:repo", True),
        ("unix:///run/docker.sock", True),
        ("file:///srv/repo", True),
        ("https://localhost.example.test", False),
        ("https://127.0.0.1.example.test", False),
        ("ssh://localhost@example.test/repo", False),
        ("git@example.test:org/repo", False),
        ("github.com/org/repo", False),
    ],
)
def test_only_loopback_and_files_are_this_host(address, is_allowed):
    if is_allowed:
        network.check(address)
    else:
        with pytest.raises(HarnessError, match="--offline forbids"):
            network.check(address)


# Each of these starts a program, or opens sockets that Python does not see.
WAYS_ROUND = (
    *("subprocess.run", "subprocess.Popen", "subprocess.call", "subprocess.check_", "subprocess.get"),
    *("os.system", "os.popen", "os.exec", "os.spawn", "os.posix_spawn", "pty.spawn", "asyncio.create_subprocess"),
    *("multiprocessing", "rattler", "grpc", "pycurl", "fetches_packages"),
)
# Before you add to this, use `commands.run`.
ALLOWED = {
    "host/commands.py": "It confines what it starts.",
    "host/refusing_proxy.py": "It reads git's settings, and runs ssh for loopback.",
    "kube/exec_plugin.py": "It confines the plugin, which needs the terminal.",
    "host/conda_worker.py": "It calls conda-forge.",
    "host/packages.py": "It calls conda-forge and the distribution.",
    "containers/layers.py": "It calls pip's indexes.",
    "containers/requirements.py": "It calls pip's indexes.",
    "host/patterns.py": "Its child only matches text.",
    "host/processes.py": "It starts the guardian, which reads the build's settings, and slirp4netns when online.",
    "airflow/server.py": "It starts Airflow, whose steps read the build's settings.",
    "airflow/step_server.py": "It starts steps, which read the build's settings.",
    "airflow/keeper.py": "It starts Airflow's services.",
    "clusters/embedded/namespaces.py": "It starts the cluster in a network of its own.",
    "clusters/embedded/inside/": "It runs in that network.",
}


def find_ways_round(source):
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            names |= {ast.unparse(node.func), *(keyword.arg or "" for keyword in node.keywords)}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Import):
            names |= {f"{each.name}.run" if each.asname else each.name for each in node.names}
    return sorted(name for name in names if name.startswith(WAYS_ROUND))


def test_no_code_goes_round_the_door():
    root = Path(package.__file__).parent
    files = {path.relative_to(root).as_posix(): path for path in root.rglob("*.py")}
    found = {
        name: find_ways_round(path.read_text()) for name, path in files.items() if not name.startswith((*ALLOWED,))
    }

    assert {name: ways for name, ways in found.items() if ways} == {}
    for code in ("subprocess.run(x)", "from os import system", "import subprocess as s", "f(fetches_packages=True)"):
        assert find_ways_round(code)
