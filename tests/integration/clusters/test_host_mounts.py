"""What the cluster's daemons see of a host whose mounts would mislead them. The mounts are in a private namespace."""

import os
import subprocess
import sys

import pytest

LOOK = """
import sys
from pathlib import Path
from harness.clusters.embedded import namespaces
from harness.host.deadline import Deadline

with namespaces.start_init(Deadline(60), serves_caller=True) as (init, channel):
    channel.call()
    print(Path(f"/proc/{init.pid}", sys.argv[1]).read_text())
"""
KILLED_BEFORE = """
own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
mount -t tmpfs tree /sys/fs/cgroup && mkdir -p "$own" && echo 'oom_kill 3' > "$own/memory.events" &&
    exec "$@" "root$own/memory.events"
"""
pytestmark = pytest.mark.usefixtures("can_run_clusters")


def look_inside(script):
    if os.geteuid():
        pytest.skip("only root can stage the host's mounts")
    command = ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, "-c", LOOK]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_containerd_sees_no_kill_for_memory_that_happened_in_the_harnesss_own_cgroup():
    assert look_inside(KILLED_BEFORE).split() == ["oom_kill", "0"]


def test_the_kubelet_does_not_see_a_mount_such_as_docker_desktops():
    table = look_inside('mkdir host && mount -t tmpfs docker-desktop host && exec "$@" mounts')
    assert " /usr/bin " in table
    assert "docker-desktop" not in table
