"""The fault that this project exists for, link by link, and other things that an API server can do to a request."""

import json

import pytest

from harness.clusters.providers import get_provider
from harness.host.deadline import Deadline
from harness.kube.errors import ApiError
from harness.model.failures import HarnessError
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.operators import gate
from harness.operators.installation import Installation
from tests.support import specs
from tests.support.builds import open_build
from tests.support.fake_api import PLAIN_404, FakeApi, in_turn, status
from tests.support.http import HANG_UP
from tests.support.program import harness
from tests.support.results import Published

JOBS = TFJOB.get_path("n")
ESTABLISHED = 200, {"status": {"conditions": [{"type": "Established", "status": "True"}]}}


def test_an_established_crd_is_not_enough_for_the_gate(tmp_path):
    dry_run = in_turn(PLAIN_404, status(500, "failed calling webhook: no endpoints"), (201, {}))
    with FakeApi(lambda request: dry_run(request) if request.method == "POST" else ESTABLISHED) as api:
        gate.wait_until_ready(api.kube(tmp_path), Installation(), "n", TFJOB.make_dry_run_objects())
    assert [request.query for request in api.requests if request.method == "POST"] == [{"dryRun": "All"}] * 3


def test_a_user_who_may_not_read_crds_gets_through_the_gate_once_the_kind_is_served(tmp_path):
    def answer(request):
        return status(403, "forbidden") if "customresourcedefinitions" in request.path else (200, {"resources": served})

    served = []
    with FakeApi(answer) as api:
        with pytest.raises(HarnessError, match="crd-not-served: the cluster has no CRD"):
            gate.wait_until_ready(api.kube(tmp_path), Installation(), "n", TFJOB.make_dry_run_objects())
        served.append({"kind": "TFJob", "name": "tfjobs"})
        gate.wait_until_ready(api.kube(tmp_path), Installation(), "n", TFJOB.make_dry_run_objects())


@pytest.mark.parametrize("body", [b"404 page not found\n", b"<html>Not Found</html>", b"", b"[]", b"\xff", b"null"])
def test_an_error_that_is_not_json_is_reported_as_it_came(body, tmp_path):
    with FakeApi(lambda request: (404, body)) as api, pytest.raises(ApiError) as raised:
        api.kube(tmp_path, 0.2).create(JOBS, specs.job())
    assert raised.value.failure.cause == "crd-not-served"
    assert body.decode(errors="replace").strip() in raised.value.failure.summary


def test_a_submission_that_gets_a_plain_404_is_a_failure_in_junit(tmp_path):
    def ready_and_then_not(request):
        if request.path.endswith("/tfjobs") and "dryRun" not in request.query:
            return PLAIN_404
        if request.path.endswith("accessreviews"):
            return 201, {"status": {"allowed": True}}
        listing = {"gitVersion": "v1", "metadata": {"resourceVersion": "1"}, "items": []}
        return 200, ESTABLISHED[1] | listing | {"resources": [{"name": "tfjobs", "kind": "TFJob", "namespaced": True}]}

    with FakeApi(ready_and_then_not) as api:
        spec = specs.write("job.yaml", specs.job(image="localhost/any"))
        done = harness("run", spec, "--cluster", "existing", "--kubeconfig", api.kubeconfig(tmp_path), "--timeout", 3)

    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    build = Published.only_in()
    build.assert_red("job", "crd-not-served")
    assert "404 page not found" in build.failures["job"].get("message")


def test_what_is_transient_is_retried(tmp_path):
    replies = in_turn(PLAIN_404, status(429, "slow"), (502, b"<html>"), HANG_UP, (200, b"<html>"), (201, {"ok": 1}))
    with FakeApi(replies) as api:
        assert api.kube(tmp_path).create(JOBS, specs.job()) == {"ok": 1}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (status(403, 'admission webhook "w" denied the request: no'), "invalid-job-spec"),
        (status(403, 'tfjobs is forbidden: User "u" cannot create resource'), "rbac-denied"),
        (status(422, "spec: Required value"), "invalid-job-spec"),
        (status(500, 'admission webhook "w" denied the request: panic: nil [recovered]'), "operator-crash"),
    ],
)
def test_a_refusal_is_not_retried(reply, cause, tmp_path):
    with FakeApi(lambda request: reply) as api, pytest.raises(HarnessError) as raised:
        api.kube(tmp_path).create(JOBS, specs.job())
    assert (raised.value.failure.cause, len(api.requests)) == (cause, 1)


def test_a_lost_reply_makes_one_job_and_someone_elses_job_is_not_adopted(tmp_path):
    stored = []

    def lose_the_first_reply(request):
        if request.method == "GET":
            return 200, stored[0]
        if stored:
            return status(409, "already exists")
        stored.append(json.loads(request.body))
        return HANG_UP

    with FakeApi(lose_the_first_reply) as api:
        assert [api.kube(tmp_path).create(JOBS, specs.job())] == stored
        with pytest.raises(ApiError, match="already exists"):
            api.kube(tmp_path).create(JOBS, specs.job())


def test_a_build_stays_with_its_cluster_when_the_kubeconfig_is_pointed_elsewhere(tmp_path):
    with FakeApi(lambda request: (200, {})) as first, FakeApi(lambda request: (200, {})) as second:
        build = open_build(cluster="existing", kubeconfig=first.kubeconfig(tmp_path))
        second.kubeconfig(tmp_path)
        with pytest.raises(HarnessError, match="now leads to"):
            get_provider(build.plan.cluster).create(Deadline(5))
    assert second.requests == []


def test_a_clusters_own_policy_against_the_trial_job_is_not_blamed_on_its_operator(tmp_path):
    denial = status(400, 'admission webhook "policy" denied the request: name a queue')
    with FakeApi(lambda request: denial if request.method == "POST" else ESTABLISHED) as api:
        gate.wait_until_ready(api.kube(tmp_path), Installation(), "n", TFJOB.make_dry_run_objects())
        with pytest.raises(HarnessError, match="operator-misbehaved"):
            gate.wait_until_ready(api.kube(tmp_path), Installation(paths=("/a/b",)), "n", TFJOB.make_dry_run_objects())
