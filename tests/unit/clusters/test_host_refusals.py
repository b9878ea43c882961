import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.clusters.embedded import namespaces
from harness.clusters.embedded.nodes import FIRST
from harness.clusters.embedded.runtime import Runtime
from harness.clusters.handle import ClusterHandle
from harness.clusters.providers import get_provider
from harness.host import needs
from harness.host.deadline import Deadline
from harness.model.failures import HarnessError
from tests.support.path import put_on_path

DOCKER_DESKTOP = (
    r"C:\134Program\040Files\134Docker\134Docker\134resources /Docker/host 9p "
    r"rw,noatime,aname=drvfs;path=C:\Program Files\Docker\Docker\resources;symlinkroot=/mnt/,trans=fd 0 0"
)
SETTINGS = (
    "sudo usermod --add-subuids 1065536-1131071 --add-subgids 1065536-1131071 987654"
    " && sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"
    " && sudo sysctl -w fs.inotify.max_user_instances=512 && sudo modprobe br_netfilter"
)


def make_host(release="ID=debian", ids="other:1000000:65536", kernel="6.8.0-31-generic"):
    written = {
        "etc/os-release": release,
        "etc/subuid": ids,
        "etc/subgid": ids,
        "proc/sys/kernel/osrelease": kernel,
        "proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1",
        "proc/sys/fs/inotify/max_user_instances": "128",
    }
    for name, text in written.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    return needs.Host(Path.cwd())


@pytest.fixture
def bare_user(monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 987654)
    monkeypatch.setenv("PATH", "")


@pytest.mark.usefixtures("bare_user")
@pytest.mark.parametrize(
    ("release", "install"),
    [
        ("ID=debian", "Run: sudo apt-get update && sudo apt-get install -y uidmap containerd git nftables && "),
        (
            'ID=pop\nID_LIKE="ubuntu"',
            "Run: sudo apt-get update && sudo apt-get install -y uidmap containerd git nftables && ",
        ),
        ("ID=fedora", "Run: sudo dnf install -y shadow-utils containerd git nftables && "),
        ("ID=manjaro\nID_LIKE=arch", "Run: sudo pacman -S --needed shadow containerd git nftables && "),
        ("ID=void", "Install your distribution's packages for: newuidmap, containerd, git, nftables. Run: "),
    ],
)
def test_all_that_a_host_lacks_is_one_failure_with_one_command(release, install, monkeypatch):
    host = make_host(release)
    monkeypatch.setattr(needs, "Host", lambda: host)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with pytest.raises(HarnessError) as raised:
        namespaces.check_host(Deadline(5))
    failure = raised.value.failure
    assert failure.remedy == install + SETTINGS
    assert all(word in failure.summary for word in ("newuidmap", "subuid", "apparmor", "containerd"))


@pytest.mark.usefixtures("bare_user")
def test_a_python_without_venv_is_reported_with_all_that_would_stop_the_run_next(monkeypatch):
    host = make_host("ID=ubuntu")
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    packages = f"python3.{sys.version_info.minor}-venv uidmap containerd git nftables"
    assert needs.check_before_installing(host).endswith(f"install -y {packages} && {SETTINGS}")


def test_a_python_that_airflow_does_not_support_gets_a_warning(monkeypatch, capsys):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: True)
    monkeypatch.setattr(needs, "sys", SimpleNamespace(version_info=(3, 15, 1), stderr=sys.stderr))
    assert needs.check_before_installing(make_host()) is None
    assert "only up to 3.14" in capsys.readouterr().err


def test_the_check_before_installing_needs_no_package():
    command = [sys.executable, "-S", "-c", "import harness.host.needs"]
    assert subprocess.run(command, cwd=Path(needs.__file__).parents[2], check=False).returncode == 0


def test_an_old_kernel_is_named():
    assert "needs Linux 5.12" in make_host(kernel="5.4.0-200").list_kernel_lacks()[-1].text


@pytest.mark.usefixtures("bare_user")
def test_all_of_the_first_range_that_is_ours_and_large_enough_is_mapped(monkeypatch):
    for program in ("newuidmap", "newgidmap"):
        put_on_path(monkeypatch, program, "")
    host = make_host(ids="# comment\nother:100000:65536\n987654:5:10\n987654:200000:2000000")
    assert namespaces.IdMap.for_host(host).users == ((0, 987654, 1), (1, 200000, 2000000))


def test_an_image_whose_owner_is_beyond_the_ids_leads_to_kind(monkeypatch):
    said = "failed to Lchown: invalid argument (Hint: try increasing the number of subordinate IDs in /etc/subuid)"
    ctr = put_on_path(monkeypatch, "ctr", f"echo '{said}' >&2; exit 1")
    inside = SimpleNamespace(get_path=Path, deadline=Deadline(60))
    with pytest.raises(HarnessError) as raised:
        Runtime(ctr, inside, FIRST).run("import an image")
    assert "--cluster kind" in raised.value.failure.remedy


def test_a_mount_that_the_kubelet_cannot_read_counts_only_where_the_cluster_sees_it():
    assert namespaces.list_unreadable_mounts(DOCKER_DESKTOP) == []
    (lack,) = namespaces.list_unreadable_mounts(DOCKER_DESKTOP.replace("/Docker/host", "/usr/lib/wsl/lib"))
    assert "/usr/lib/wsl/lib" in lack.text


@pytest.mark.parametrize(("cache", "is_refused"), [("/root/c", True), ("/my home/c", True), ("/volume/c", False)])
def test_a_cache_that_cannot_hold_containers_is_named(cache, is_refused):
    table = "o / overlay rw 0 0\nn /my\\040home nfs4 rw 0 0\nn /volume nfs rw 0 0\nd /volume ext4 rw 0 0"
    assert bool(namespaces.list_cache_lacks(table, Path(cache))) == is_refused


def test_a_step_on_another_host_says_that_the_cluster_is_bound_to_its_own():
    cluster = get_provider(ClusterHandle(provider="embedded", name="c", expires_at=0, host="elsewhere"))
    with pytest.raises(HarnessError, match="bound to the host elsewhere"):
        cluster.delete(Deadline(1))
