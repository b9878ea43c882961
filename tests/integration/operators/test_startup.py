"""The gate waits for a certificate that a Job has yet to make, as Volcano's does."""

import pytest

from harness.host import clock
from harness.model.failures import HarnessError
from harness.operators import gate
from harness.operators.installation import Installation
from tests.support.fake_api import FakeApi

DEPLOYMENT, JOB = "/apis/apps/v1/namespaces/v/deployments/admission", "/apis/batch/v1/namespaces/v/jobs/init"
MISSING = 'MountVolume.SetUp failed for volume "certs" : secret "admission-secret" not found'


def make(kind, name, status):
    metadata = {"name": name, "namespace": "v", "uid": name, "generation": 1}
    spec = {"selector": {"matchLabels": {"app": name}}, "containers": [{"name": "main"}], "nodeName": "node"}
    return {"kind": kind, "metadata": metadata, "spec": spec, "status": status}


def make_pod(name, reason):
    waiting = {"name": "main", "image": name, "restartCount": 0, "state": {"waiting": {"reason": reason}}}
    return make("Pod", name, {"phase": "Pending", "containerStatuses": [waiting]})


def wait(tmp_path, fast_clock, *, mounted_at, job_ends_at=0, job_state="ContainerCreating", job_end="Complete"):
    began = clock.now()

    def answer(request):
        seconds = clock.now() - began
        if request.path == DEPLOYMENT:
            fast_clock.advance(5)
            counts = dict.fromkeys(("observedGeneration", "replicas", "updatedReplicas", "availableReplicas"), 1)
            return 200, make("Deployment", "admission", counts if seconds > mounted_at else {})
        if request.path == JOB:
            ended = {"conditions": [{"type": job_end, "status": "True", "reason": "BackoffLimitExceeded"}]}
            return 200, make("Job", "init", ended if seconds > job_ends_at else {})
        if request.path.endswith("/pods"):
            name = request.query["labelSelector"].removeprefix("app=")
            return 200, {"items": [make_pod(name, job_state if name == "init" else "ContainerCreating")]}
        about = {"kind": "Pod", "name": "admission", "uid": "admission"}
        event = {
            "metadata": {},
            "type": "Warning",
            "reason": "FailedMount",
            "message": MISSING,
            "involvedObject": about,
        }
        return 200, {"items": [event] if request.path.endswith("/events") else []}

    with FakeApi(answer) as api:
        installation = Installation(paths=(JOB, DEPLOYMENT), gated_kinds=())
        gate.wait_until_ready(api.kube(tmp_path, 3000), installation, "default", [])
    return clock.now() - began


@pytest.mark.parametrize(("job_ends_at", "mounted_at"), [(0, 60), (250, 330)])
def test_a_secret_that_comes_late_is_waited_for(job_ends_at, mounted_at, tmp_path, fast_clock):
    assert wait(tmp_path, fast_clock, mounted_at=mounted_at, job_ends_at=job_ends_at) > mounted_at


def test_a_secret_that_nothing_makes_is_named(tmp_path, fast_clock):
    with pytest.raises(HarnessError, match="admission-secret"):
        wait(tmp_path, fast_clock, mounted_at=1000)


def test_a_job_that_cannot_start_is_named_and_not_its_secret(tmp_path, fast_clock):
    with pytest.raises(HarnessError, match="cannot get the image init"):
        wait(tmp_path, fast_clock, mounted_at=1000, job_ends_at=1000, job_state="ErrImagePull")


def test_a_job_that_failed_is_named_beside_the_secret_that_it_did_not_make(tmp_path, fast_clock):
    with pytest.raises(HarnessError, match="admission-secret") as raised:
        wait(tmp_path, fast_clock, mounted_at=1000, job_end="Failed")
    assert "Job init has failed (BackoffLimitExceeded)" in raised.value.failure.describe()
