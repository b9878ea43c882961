from pathlib import Path

import pytest

from harness.host.deadline import Deadline
from harness.kube.client import Kube
from harness.kube.connection import Connection
from tests.support import specs
from tests.support.program import harness, leftovers


@pytest.fixture(scope="session", autouse=True)
def _warm_cache(can_run_clusters, tmp_path_factory):
    """So that no test's timing depends on whether it is the one to fetch the programs."""
    folder = tmp_path_factory.mktemp("warm-up")
    spec = specs.write(folder / "job.yaml", specs.job())
    assert harness("run", spec, "--results", folder, TFJOB_HARNESS_STATE_DIR=str(folder)).returncode == 0


@pytest.fixture(autouse=True)
def _nothing_is_left(tmp_path):
    yield
    assert leftovers(tmp_path) == []


class Kept:
    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig
        self.name = Path(kubeconfig).parent.name
        self.kube = Kube(Connection(kubeconfig), Deadline(1800))
        self.flags = ["--cluster", "existing", "--kubeconfig", kubeconfig]


@pytest.fixture
def _clusters_go_down(_nothing_is_left):
    yield
    assert harness("cluster", "down", "--all").returncode == 0


@pytest.fixture
def kept(_clusters_go_down):
    up = harness("cluster", "up", "--hours", "0.5")
    assert up.returncode == 0
    return Kept(up.stdout.strip())
