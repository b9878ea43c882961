import pytest

from tests.support import staged
from tests.support.program import harness
from tests.support.results import Published


@pytest.mark.extended
def test_the_reference_operator_conforms():
    # The test with real PyTorch would cost a gigabyte, so it is among the slow ones.
    suites = "conformance", "pytorch", "--exclude-tag", "framework"
    done = harness("run", *suites, "--var", "earlier_image=builtin:operator")

    build = Published.only_in()
    build.assert_green()
    assert (done.returncode, build.skipped) == (0, set())
    assert len(build.cases) > 200
    # What ran alone came last, and each old operator left its log.
    log = (build.folder / "build-log.txt").read_text()
    assert log.rindex("PASS test tf-config-") < log.index(".... test an-operator-restart-")
    assert len(list(build.artifacts.glob("operator/*.log"))) > 3
    assert "WARN" not in log
    assert staged.diagnose_passing_logs(build) == {"undetermined"}


@pytest.mark.slow
def test_pytorch_really_reduces_across_two_processes():
    done = harness("run", "pytorch", "--tag", "framework")

    build = Published.only_in()
    build.assert_green()
    assert (done.returncode, build.skipped, "CUDA" in done.stderr) == (0, {"pytorch-nccl-all-reduce"}, False)
    assert "pytorch-version" in build.finished["metadata"]


@pytest.mark.slow
def test_it_conforms_in_a_shared_namespace_that_is_restricted(kept):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kept.kube.create("/api/v1/namespaces", {"metadata": {"name": "team", "labels": labels}})

    done = harness("run", "conformance", *kept.flags, "--operator", "reference", "--namespace", "team")

    build = Published.only_in()
    build.assert_green()
    assert done.returncode == 0
    assert "an-operator-restart-leaves-running-pods-alone" in build.skipped
    assert len(build.skipped) < 20
