"""Keep every test away from the developer's settings, clusters and cloud, and provide the stand-in servers."""

import json
import os

import hypothesis
import pytest

from harness.host import network
from harness.model import redaction
from tests.support.clocks import fast_clock, virtual_clock  # noqa: F401
from tests.support.fake_gcs import Emulator, FakeGcs
from tests.support.fake_gke import PROJECT, FakeGke

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
hypothesis.settings.load_profile("seeded")

_PROW = ("JOB_", "PROW_", "PULL_", "ARTIFACTS", "ENTRYPOINT_OPTIONS")
_FOREIGN = ("TFJOB_HARNESS_", "AIRFLOW", "KUBE", "GOOGLE_", "STORAGE_", "GITHUB_", *_PROW)
for _name in [name for name in os.environ if name.startswith(_FOREIGN) and name != "TFJOB_HARNESS_CACHE_DIR"]:
    del os.environ[_name]
# A metric with no baseline fails in CI, so the tests of that set this themselves.
for _name in ("CI", "JENKINS_URL", "TF_BUILD"):
    os.environ.pop(_name, None)
# No test may reach Google, a public registry, or the developer's own cluster.
os.environ.update(
    NO_GCE_CHECK="true",
    STORAGE_EMULATOR_HOST="http://127.0.0.1:1",
    TFJOB_HARNESS_OFFLINE="true",
    TFJOB_HARNESS_GPUS="none",
    KUBECONFIG=os.devnull,
)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the tests that this host cannot run")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"it would have been skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TFJOB_HARNESS_STATE_DIR", str(tmp_path / "state"))
    network.set_offline(True)
    redaction.forget_secrets()


@pytest.fixture
def gcs(monkeypatch):
    with FakeGcs() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def emulator(monkeypatch):
    with Emulator() as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        yield server


@pytest.fixture
def gke(monkeypatch):
    with FakeGke() as server:
        monkeypatch.setenv("TFJOB_HARNESS_GKE", json.dumps({"project": PROJECT, "endpoint": server.url}))
        yield server


@pytest.fixture(scope="session")
def can_run_clusters():
    from harness.clusters.embedded.namespaces import check_host
    from harness.host.deadline import Deadline
    from harness.model.failures import HarnessError

    try:
        check_host(Deadline(60))
    except HarnessError as refusal:
        pytest.skip(refusal.failure.describe())
