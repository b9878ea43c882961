"""The GKE providers in this process, with stand-ins for GKE and for the API server of its clusters."""

import base64
import contextlib
import re
import ssl
import threading
import time
import tomllib
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from google.auth.credentials import Credentials
from google.auth.exceptions import RefreshError, TransportError

from harness.clusters.gke import api
from harness.clusters.handle import ClusterHandle, GkeOptions
from harness.clusters.providers import get_provider
from harness.host import dirs
from harness.host.certificates import Authority
from harness.host.deadline import Deadline
from harness.kube import client
from harness.model.failures import Failure, HarnessError, error
from harness.model.outcomes import WAIT_READY
from harness.pipeline.engine.timed_attempt import run_with_timeout
from tests.support.fake_api import FakeApi, status
from tests.support.fake_gke import PROJECT
from tests.support.http import HANG_UP

OWN_AUTHORITY, PUBLIC_AUTHORITY = Authority("the cluster's"), Authority("public")
NODE = {"status": {"conditions": [{"type": "Ready", "status": "True"}], "allocatable": {"nvidia.com/gpu": "8"}}}


class ApiServer(FakeApi):
    """It has one ready node, and gives the replies in `troubles` first. A policy holds after `unchecked_pods`."""

    def __init__(self, authority):
        super().__init__(self.reply)
        self.troubles = []
        self.unchecked_pods = 0
        identity = authority.issue("server", hosts=("127.0.0.1",))
        Path("server.pem").write_text(identity.certificate + identity.key)
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain("server.pem")

    def reply(self, request):
        if self.troubles:
            return self.troubles.pop(0)
        if request.method == "POST" and "/pods" in request.path:
            self.unchecked_pods -= 1
            if self.unchecked_pods < 0:
                return status(422, "ValidatingAdmissionPolicy 'tfjob-harness-host-network' denied request")
        return 200, {"items": [NODE]}

    @property
    def address(self):
        return self.url.removeprefix("https://")


@pytest.fixture(autouse=True)
def server(gke, fast_clock):
    with ApiServer(OWN_AUTHORITY) as served:
        authority = base64.b64encode(OWN_AUTHORITY.certificate.encode()).decode()
        gke.access = {"endpoint": served.address, "masterAuth": {"clusterCaCertificate": authority}}
        yield served


def make_provider(gke, lifetime=3600, **options):
    options = GkeOptions(**{"project": PROJECT, "endpoint": gke.url, "zones": ("a", "b", "c")} | options)
    kind = "existing" if options.cluster else "gke"
    return get_provider(ClusterHandle(provider=kind, name="ours", expires_at=int(time.time()) + lifetime, gke=options))


def fail_to_create(cluster, seconds=30):
    with pytest.raises(HarnessError) as raised:
        cluster.create(Deadline(seconds))
    return raised.value.failure


@pytest.mark.parametrize(
    ("gpu", "count"),
    [("nvidia-l4", 2), ("nvidia-tesla-t4", 1), ("nvidia-tesla-a100", 1), ("nvidia-a100-80gb", 4)],
)
def test_a_gpu_gets_a_machine_that_gke_accepts(gpu, count, gke):
    make_provider(gke, gpu=gpu, gpus_per_node=count).create(Deadline(30))
    assert list(gke.clusters) == [("a", "ours")]


@pytest.mark.parametrize("patch", [{"nodePools": "cpu"}, {"nodePools": [7]}, {"nodePools": [{"config": "big"}]}])
def test_a_patch_of_the_wrong_shape_is_bad_input(patch, gke):
    assert fail_to_create(make_provider(gke, patch=patch)).cause == "bad-usage"


def test_zones_that_lack_the_gpu_or_its_machine_are_passed_over(gke):
    gke.error = {"a": "no-gpu", "b": "no-machine"}
    make_provider(gke, gpu="nvidia-l4").create(Deadline(30))
    assert list(gke.clusters) == [("c", "ours")]


@pytest.mark.parametrize(
    ("second", "cause", "blame"),
    [("no-machine", "gke-zone-invalid", "spec"), ("stockout", "cloud-stockout", "infrastructure")],
)
def test_when_no_zone_will_do_each_zones_answer_is_given(second, cause, blame, gke):
    gke.error = {"a": "no-gpu", "b": second}
    failure = fail_to_create(make_provider(gke, gpu="nvidia-l4", zones=("a", "b")))
    assert (failure.cause, failure.blame, len(failure.evidence), gke.clusters) == (cause, blame, 2, {})
    assert "does not exist in zone a" in failure.evidence[0]


@pytest.mark.parametrize("typo", ["nowhere", "us-centrall-a"])
def test_a_mistyped_zone_is_named_and_leaves_nothing_to_tear_down(typo, gke):
    cluster = make_provider(gke, zones=("a", typo))
    failure = fail_to_create(cluster)
    assert (failure.cause, typo in failure.summary, gke.created) == ("gke-zone-invalid", True, [])
    cluster.delete(Deadline(30))


def test_a_cluster_in_a_zone_that_has_since_been_forbidden_does_not_pass_for_deleted(gke):
    cluster = make_provider(gke)
    cluster.create(Deadline(30))
    gke.denied_zones = ["a"]
    with pytest.raises(HarnessError, match="Permission denied"):
        cluster.delete(Deadline(30))


def test_a_denied_project_is_still_blamed_on_the_credentials(gke):
    cluster = make_provider(gke, project="theirs")
    assert fail_to_create(cluster).cause == "cloud-access-denied"
    with pytest.raises(HarnessError, match="cloud-access-denied"):
        cluster.delete(Deadline(30))


@pytest.mark.parametrize(("network", "expected"), [(None, "gke.network"), ("ci", "private nodes")])
def test_a_locked_down_project_is_pointed_to_the_recipe(network, expected, gke):
    gke.networks, gke.allows_external_addresses = ["ci"], False
    failure = fail_to_create(make_provider(gke, network=network))
    assert (failure.cause, expected in failure.remedy, "docs/gke.md" in failure.remedy) == ("gke-failed", True, True)


def test_the_recipe_for_a_locked_down_project_works(gke, server, front_end):
    gke.networks, gke.allows_external_addresses, gke.dns_endpoint = ["ci"], False, front_end.address
    blocks = re.findall(r"```toml\n(.*?)```", dirs.get_bundled("docs", "gke.md").read_text(), re.DOTALL)
    (recipe,) = (tomllib.loads(block)["gke"] for block in blocks if "PrivateNodes" in block)
    make_provider(gke, **recipe | {"project": PROJECT}).create(Deadline(30))
    assert [cluster["status"] for cluster in gke.clusters.values()] == ["RUNNING"]
    assert (bool(front_end.requests), server.requests) == (True, [])


@pytest.mark.parametrize(("lifetime", "covered"), [(0, 0), (7200, 7200), (90 * 86400, 86400)])
def test_upgrades_are_excluded_while_the_cluster_lives_as_far_as_gke_allows(lifetime, covered, gke):
    start = time.time()
    make_provider(gke, lifetime).create(Deadline(30))
    (window,) = gke.created[0][1]["maintenancePolicy"]["window"]["maintenanceExclusions"].values()
    begins, ends = (datetime.fromisoformat(window[key]).timestamp() for key in ("startTime", "endTime"))
    assert begins <= time.time()
    assert ends >= int(start) + covered


@pytest.fixture
def front_end(monkeypatch, tmp_path):
    """Serve a DNS endpoint, whose certificate comes from an authority that the system trusts."""
    (tmp_path / "system.pem").write_text(PUBLIC_AUTHORITY.certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    with ApiServer(PUBLIC_AUTHORITY) as served:
        yield served


def add_with_endpoints(gke, front_end, ip, *, is_dns_open):
    dns = {"endpoint": front_end.address, "allowExternalTraffic": is_dns_open}
    fields = {"controlPlaneEndpointsConfig": {"dnsEndpointConfig": dns, "ipEndpointsConfig": ip}}
    return gke.add("a", "theirs", **fields, **({} if ip["enabled"] else {"endpoint": front_end.address}))


PUBLIC = {"enabled": True, "enablePublicEndpoint": True}
PRIVATE = {"enabled": True, "enablePublicEndpoint": False}
LISTED = PUBLIC | {"authorizedNetworksConfig": {"enabled": True}}


@pytest.mark.parametrize(
    ("ip", "is_dns_open", "uses_dns"),
    [
        ({"enabled": False}, True, True),
        (PRIVATE, True, True),
        (LISTED, True, True),
        (PUBLIC, True, False),
        (PRIVATE, False, False),
    ],
)
def test_the_dns_endpoint_is_used_where_the_address_may_be_closed(ip, is_dns_open, uses_dns, gke, server, front_end):
    make_provider(gke, cluster=add_with_endpoints(gke, front_end, ip, is_dns_open=is_dns_open)).create(Deadline(2))
    assert (bool(front_end.requests), bool(server.requests)) == (uses_dns, not uses_dns)


def test_an_address_is_trusted_only_with_the_clusters_own_authority(gke, front_end):
    cluster = make_provider(gke, cluster=gke.add("a", "theirs", endpoint=front_end.address))
    assert "CERTIFICATE_VERIFY_FAILED" in fail_to_create(cluster, 0.3).summary


@pytest.mark.parametrize(
    ("ip", "is_dns_open", "expected"),
    [
        (PRIVATE, False, "private address"),
        (LISTED, False, "authorized networks"),
        ({"enabled": False}, False, "--enable-dns-access"),
        ({"enabled": False}, True, "container.clusters.connect"),
    ],
)
def test_a_closed_control_plane_says_how_to_open_it(ip, is_dns_open, expected, gke, server, front_end):
    server.troubles, front_end.troubles = [HANG_UP] * 99, [(403, b"<html>Forbidden</html>")]
    cluster = make_provider(gke, cluster=add_with_endpoints(gke, front_end, ip, is_dns_open=is_dns_open))
    failure = fail_to_create(cluster, 0.3)
    assert (failure.cause, expected in failure.remedy) == ("cluster-unreachable", True)


@pytest.mark.parametrize(
    ("name", "kind", "ended_ago", "waits"),
    [
        ("theirs", "REPAIR_CLUSTER", None, True),
        ("theirs", "RESIZE_CLUSTER", 1, True),
        ("theirs", "UPGRADE_MASTER", 600, False),
        ("theirs", "UPGRADE_NODES", None, False),
        ("theirs-too", "REPAIR_CLUSTER", None, False),
    ],
)
def test_a_request_outlasts_an_outage_only_if_gke_is_at_work(name, kind, ended_ago, waits, gke, server, monkeypatch):
    monkeypatch.setattr(client, "RETRY_TIMEOUT", 0)
    kube = make_provider(gke, cluster=gke.add("a", "theirs")).connect(Deadline(30))
    gke.maintain("a", name, kind, ended_ago)
    server.troubles = [HANG_UP, status(503, "starting")]
    with contextlib.nullcontext() if waits else pytest.raises(HarnessError, match="cluster-unreachable"):
        assert kube.items("/api/v1/nodes") == [NODE]


def test_an_existing_cluster_under_repair_is_waited_for_until_the_deadline(gke, server, fast_clock):
    cluster = make_provider(gke, cluster=gke.add("a", "theirs"))
    gke.maintain("a", "theirs")
    server.troubles = [HANG_UP] * 20
    start = fast_clock.now()
    cluster.create(Deadline(600))
    # With no repair, it would have given up after 10 s.
    assert fast_clock.now() - start > 10
    server.troubles = [HANG_UP] * 99
    assert cluster.explain(fail_to_create(cluster, 0.3), time.time()).cause == "control-plane-maintenance"


@pytest.mark.parametrize(
    ("cause", "said", "expected"),
    [
        ("cluster-unreachable", "no answer", "control-plane-maintenance"),
        ("operator-crash", 'problem running manager {"error": "leader election lost"}', "control-plane-maintenance"),
        ("operator-crash", "panic: nil map", "operator-crash"),
        ("oom-killed", "exit code 137", "oom-killed"),
    ],
)
def test_a_failure_during_maintenance_says_so_and_is_blamed_on_it_if_it_follows(cause, said, expected, gke):
    cluster, failure = make_provider(gke), Failure.of(cause, "it failed", [said])
    gke.maintain("b", "ours", ended_ago=100)
    assert cluster.explain(failure, time.time() - 50) == failure
    explained = cluster.explain(failure, time.time() - 200)
    assert (explained.cause, said in explained.evidence) == (expected, True)
    assert "REPAIR_CLUSTER" in explained.describe()


@pytest.mark.parametrize(
    ("location", "cause"), [("us-central1", "timed-out"), ("us-central1-a", "control-plane-maintenance")]
)
def test_maintenance_excuses_nothing_on_a_regional_cluster_which_stays_up(location, cause, gke):
    cluster = make_provider(gke, cluster=gke.add(location, "theirs"))
    gke.maintain(location, "theirs", "UPDATE_CLUSTER")
    explained = cluster.explain(Failure.of("timed-out", "the job did not finish"), 0)
    assert (explained.cause, "UPDATE_CLUSTER" in explained.describe()) == (cause, True)


def fail_a_step(cluster):
    def work(*_):
        raise error("cluster-unreachable", "no answer")

    state = SimpleNamespace(images=lambda: None)
    build = SimpleNamespace(plan=SimpleNamespace(seconds_for=lambda _: 60), state=state, provider=cluster)
    return run_with_timeout(build, WAIT_READY, work, threading.Event()).failure


def test_a_failed_step_is_put_to_the_provider_and_stands_if_that_crashes(gke, monkeypatch):
    gke.maintain("a", "ours")
    assert fail_a_step(make_provider(gke)).cause == "control-plane-maintenance"
    monkeypatch.setattr(api.GkeApi, "list_operations", lambda *_: 1 / 0)
    assert fail_a_step(make_provider(gke)).cause == "cluster-unreachable"


def test_a_failure_stands_if_gke_cannot_be_asked_about_it(gke):
    failure = Failure.of("cluster-unreachable", "no answer")
    assert make_provider(gke, project="theirs").explain(failure, 0) == failure


class Flaky(Credentials):
    def __init__(self, *problems):
        super().__init__()
        self._problems = list(problems)

    def refresh(self, request):
        if self._problems:
            raise self._problems.pop()
        self.token = "renewed"


@pytest.mark.parametrize("problem", [TransportError("reset"), RefreshError("HTTP 503", retryable=True)])
def test_a_hiccup_in_renewing_the_token_is_retried(problem, gke, monkeypatch):
    monkeypatch.setattr(api, "AnonymousCredentials", lambda: Flaky(problem))
    assert api.GkeApi(gke.url).token() == "renewed"
    assert api.GkeApi(gke.url).find_cluster(gke.add("a", "theirs"), Deadline(30)).name == "theirs"


@pytest.mark.parametrize(
    ("problem", "cause"),
    [(TransportError("reset"), "cluster-unreachable"), (RefreshError("invalid_grant"), "cloud-access-denied")],
)
def test_only_a_refused_token_is_blamed_on_the_credentials(problem, cause, gke, monkeypatch):
    monkeypatch.setattr(api, "AnonymousCredentials", lambda: Flaky(*[problem] * 99))
    with pytest.raises(HarnessError, match=cause):
        api.GkeApi(gke.url).token()


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_new_cluster_has_workload_identity_and_forbids_the_hosts_network(is_allowed, gke, server):
    make_provider(gke, allow_host_network=is_allowed).create(Deadline(30))
    assert gke.created[0][1]["workloadIdentityConfig"] == {"workloadPool": f"{PROJECT}.svc.id.goog"}
    assert sum("/validatingadmissionpolic" in request.path for request in server.requests) == (0 if is_allowed else 2)


def test_a_new_cluster_is_not_used_until_its_policy_is_in_force(gke, server):
    server.unchecked_pods = 3
    make_provider(gke).create(Deadline(30))
    assert server.unchecked_pods == -1


def test_a_policy_that_never_comes_into_force_fails_the_step(gke, server):
    server.unchecked_pods = 10**9
    assert "to refuse pods with hostNetwork" in fail_to_create(make_provider(gke)).summary
