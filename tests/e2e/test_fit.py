"""A job that was written for a large site runs here with --fit, and says so without it."""

from pathlib import Path

import pytest

from tests.support import specs
from tests.support.program import harness
from tests.support.results import Published
from tests.unit.specs.test_fitting import SITE_JOB

SCRIPT = 'set -- --nnodes=4 --nproc_per_node=8; echo "$@"; sleep 3'


@pytest.mark.extended
@pytest.mark.usefixtures("shared")
def test_a_job_of_another_site_passes_only_when_fitted_and_is_labelled():
    job = SITE_JOB | {"spec": dict(SITE_JOB["spec"])}
    pod = SITE_JOB["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    container = pod["containers"][0] | {"command": ["bash", "-c", SCRIPT]}
    template = {"spec": pod | {"containers": [container]}}
    job["spec"]["pytorchReplicaSpecs"] = {"Worker": {"replicas": 4, "template": template}}
    path = Path(specs.write("job.yaml", job))
    written = path.read_bytes()

    assert "--fit" in harness("run", path, "--offline", "--results", "plain").stderr
    assert Published.only_in("plain").skipped == {"big"}
    assert "needs --fit" in harness("validate", path).stdout
    assert "shrank Worker from 4 pods to 2" in harness("validate", path, "--fit").stdout

    said = harness("run", path, "--offline", "--fit").stderr
    published = Published.only_in()
    published.assert_green()
    assert all(text in said for text in ("shrank Worker from 4 pods to 2", "not tested: ", "(fitted)", "1 fitted"))
    assert "32 ranks" in published.cases["big"].find("properties/property[@name='test.fitted']").get("value")
    logs = [log.read_text() for log in published.artifacts.glob("tests/big/*.log")]
    assert len(logs) == 2
    assert all("--nnodes=2 --nproc_per_node=1" in log for log in logs)
    page = "".join(each.read_text() for each in published.folder.rglob("*.html"))
    assert all(text in page for text in ("fitted; not tested: ", "The difference", "schedulerName: volcano"))
    assert path.read_bytes() == written
