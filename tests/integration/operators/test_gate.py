"""The readiness gate tells a webhook that is broken from one that a firewall hides."""

import pytest

from harness.model.failures import HarnessError
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.operators import gate
from harness.operators.installation import Installation
from harness.specs.schema.site import Site
from tests.support.fake_api import FakeApi, status

CALL = (
    'Internal error occurred: failed calling webhook "validator.tfjob": failed to call webhook: '
    'Post "https://training-operator.kubeflow.svc:443/validate?timeout=10s": '
)
DROPPED = "dial tcp 10.4.0.7:9443: i/o timeout"
PROXY = "/api/v1/namespaces/kubeflow/services/training-operator:443/proxy/"


@pytest.mark.parametrize(
    ("ending", "proxied", "cause", "blame"),
    [
        (DROPPED, status(403, "User cannot get services/proxy"), "pod-port-blocked", "infrastructure"),
        (
            "context deadline exceeded",
            status(503, f"error trying to reach service: {DROPPED}"),
            "pod-port-blocked",
            "infrastructure",
        ),
        ("No agent available", status(503, "No agent available"), "webhook-unavailable", "infrastructure"),
        ("context deadline exceeded", (400, b"Client sent an HTTP request"), "webhook-unavailable", "operator"),
        ("context deadline exceeded", status(403, "User cannot get services/proxy"), "webhook-unavailable", "unknown"),
        (
            "connect: connection refused",
            status(503, f"error trying to reach service: {DROPPED}"),
            "webhook-unavailable",
            "operator",
        ),
    ],
)
def test_a_silent_webhook_is_blamed_on_whoever_is_shown_to_be_at_fault(
    ending, proxied, cause, blame, tmp_path, fast_clock
):
    def answer(request):
        if request.path == PROXY:
            return proxied
        if request.method == "POST":
            fast_clock.advance(20)
            return status(500, CALL + ending)
        return 200, {"items": [], "status": {"conditions": [{"type": "Established", "status": "True"}]}}

    with FakeApi(answer) as api, pytest.raises(HarnessError) as raised:
        gate.wait_until_ready(api.kube(tmp_path, 70), Installation(), "default", TFJOB.make_dry_run_objects())
    failure = raised.value.failure
    assert (failure.cause, failure.blame) == (cause, blame)
    assert ("firewall" in failure.remedy) == (blame != "operator")
    assert ("tcp:9443" in failure.remedy) == (cause == "pod-port-blocked")


@pytest.mark.parametrize(
    ("webhook", "words"),
    [
        ("validator.trainjob.trainer.kubeflow.org", 'ClusterTrainingRuntime.trainer.kubeflow.org "x" not found'),
        ("vtrainjob.kb.io", "runtime 'x' not found"),
    ],
)
def test_a_missing_runtime_passes_the_gate_whether_trainer_or_kueue_answers_first(webhook, words, tmp_path):
    posts = []

    def answer(request):
        if request.method != "POST":
            return 200, {"items": [], "status": {"conditions": [{"type": "Established", "status": "True"}]}}
        posts.append(request.path)
        if request.path.endswith("/trainjobs"):
            return status(403, f'admission webhook "{webhook}" denied the request: {words}')
        return 201, {}

    ours = Installation(paths=("/api/v1/namespaces/kubeflow-system",))
    with FakeApi(answer) as api:
        gate.wait_until_ready(
            api.kube(tmp_path, 5), ours, "default", gate.list_dry_runs(Installation(gated_kinds=("TrainJob",)), Site())
        )
    assert [path.rpartition("/")[2] for path in posts] == ["trainjobs", "jobsets"]
