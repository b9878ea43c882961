"""Jobs live through a sound upgrade of the reference operator, and a seeded fault in the new release is caught."""

import pytest

from tests.support import operators, specs
from tests.support.program import harness
from tests.support.results import Published

RUNNING = "upgrade-leaves-running-jobs-alone"


def upgrade(results, *flags):
    earlier = operators.reference_manifests()
    operators.operator_container(earlier)["env"].append({"name": "RELEASE", "value": "earlier"})
    retired = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "retired"}}
    source = specs.write("earlier.yaml", *earlier.values(), retired)
    said = harness("run", "upgrade", "--upgrade-from", source, "--offline", "--results", results, *flags).stderr
    return said, Published.only_in(results)


@pytest.mark.extended
def test_a_sound_upgrade_passes_and_one_that_disturbs_running_jobs_is_caught():
    said, published = upgrade("sound")
    published.assert_green()
    assert not published.skipped
    assert "upgrading, with 5 jobs" in said
    assert "The upgrade changed nothing (5 jobs)." in said
    assert "replaced 1 of 1 pod; left, as kubectl would: configmaps/retired" in said

    said, published = upgrade("bad", "--operator-fault", "duplicate-pods-after-restart", "--select", RUNNING)
    assert published.causes == {RUNNING: "upgrade-broke-job"}
    assert "after the upgrade, the running TFJob did not keep its pods" in said
    assert "To blame: operator" in said
