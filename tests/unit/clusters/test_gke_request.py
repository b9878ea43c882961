"""The cluster that GKE is asked for: its machines, its nodes' rights, and what a patch does to it."""

from types import SimpleNamespace

import pytest

from harness.clusters.gke.request import make_cluster_request
from harness.clusters.handle import GkeOptions
from harness.model.failures import HarnessError

ACCOUNT = "nodes@my-project.iam.gserviceaccount.com"


def request_with(patch, **options):
    options = GkeOptions(project="my-project", patch=patch, **options)
    return make_cluster_request(SimpleNamespace(gke=options, name="ours", version=None, expires_at=1))


def test_node_pools_merge_by_name():
    cpu, extra = request_with({"nodePools": [{"name": "extra"}, {"name": "cpu", "initialNodeCount": 7}]})["node_pools"]
    assert (cpu["initial_node_count"], "config" in cpu, extra["name"]) == (7, True, "extra")


def test_neither_null_nor_an_empty_list_removes_anything():
    request = request_with({"node_pools": [], "release_channel": None})
    assert ([pool["name"] for pool in request["node_pools"]], request["release_channel"]) == (["cpu"], None)


def list_scopes(patch, **options):
    pools = request_with(patch, **options)["node_pools"]
    return [{scope.rpartition("/")[2] for scope in pool["config"]["oauth_scopes"]} for pool in pools]


@pytest.mark.parametrize("account", [None, "default", "123-compute@developer.gserviceaccount.com"])
def test_the_projects_default_account_gets_only_narrow_scopes_in_every_pool(account):
    narrow = {"devstorage.read_only", "logging.write", "monitoring"}
    narrow |= {"service.management.readonly", "servicecontrol", "trace.append"}
    assert list_scopes({"nodePools": [{"name": "extra"}]}, service_account=account, gpu="nvidia-l4") == [narrow] * 3


def test_scopes_follow_the_account_that_each_pool_ends_up_with():
    configs = {"cpu": {"serviceAccount": "default"}, "extra": {}, "own": {"oauthScopes": ["a/monitoring"]}}
    patch = {"nodePools": [{"name": name, "config": config} for name, config in configs.items()]}
    cpu, extra, own = list_scopes(patch, service_account=ACCOUNT)
    assert ("cloud-platform" in cpu, extra, own) == (False, {"cloud-platform"}, {"monitoring"})
    assert request_with(patch, service_account=ACCOUNT)["node_pools"][1]["config"]["service_account"] == ACCOUNT


def choose_machine(gpu, count, machine=None, patch=None):
    explicit = {"gpu_machine_type": machine} if machine else {}
    _, pool = request_with(patch or {}, gpu=gpu, gpus_per_node=count, **explicit)["node_pools"]
    return pool["config"]["machine_type"]


@pytest.mark.parametrize(
    ("gpu", "count", "machine"),
    [
        ("nvidia-l4", 1, "g2-standard-8"),
        ("nvidia-l4", 2, "g2-custom-24-98304"),
        ("nvidia-tesla-t4", 2, "custom-8-32768"),
        ("nvidia-h100-80gb", 8, "a3-edgegpu-8g"),
        ("nvidia-of-next-year", 3, "a9-highgpu-3g"),
    ],
)
def test_an_explicit_machine_wins_whether_a_setting_or_the_patch_names_it(gpu, count, machine):
    assert choose_machine(gpu, count, machine) == machine
    patch = {"nodePools": [{"name": "gpu", "config": {"machineType": machine}}]}
    assert choose_machine(gpu, count, patch=patch) == machine


def test_a_workstations_gpu_takes_the_machine_of_the_plain_one():
    assert choose_machine("nvidia-l4-vws", 1) == "g2-standard-4"


@pytest.mark.parametrize(
    ("gpu", "count", "machine", "expected"),
    [
        ("nvidia-l4", 3, None, "1, 2, 4 or 8"),
        ("nvidia-tesla-t4", 8, "n1-standard-8", "1, 2 or 4"),
        ("nvidia-b200", 1, None, "has 8 of"),
        ("nvidia-t4", 1, None, "nvidia-tesla-t4"),
        ("nvidia-l4", 2, "g2-standard-4", "g2-standard-24"),
        ("nvidia-l4", 2, "g2-standard-32", "g2-standard-24"),
        ("nvidia-tesla-t4", 1, "e2-standard-4", "n1-standard-4"),
        ("nvidia-a100-80gb", 1, "a2-highgpu-1g", "a2-ultragpu-1g"),
    ],
)
def test_an_impossible_gpu_pool_is_refused_with_what_would_do(gpu, count, machine, expected):
    with pytest.raises(HarnessError) as raised:
        choose_machine(gpu, count, machine)
    assert (raised.value.failure.exit_code, expected in raised.value.failure.describe()) == (2, True)


def test_a_patchs_maintenance_policy_replaces_ours_and_its_exclusions_keep_their_names():
    exclusions = {"blackFriday": {"startTime": "a", "endTime": "b"}, "labels": {"endTime": "c"}}
    request = request_with({"maintenancePolicy": {"window": {"maintenanceExclusions": exclusions}}})
    assert request["maintenance_policy"]["window"]["maintenance_exclusions"] == {
        "blackFriday": {"start_time": "a", "end_time": "b"},
        "labels": {"end_time": "c"},
    }


def test_the_keys_of_other_maps_keep_their_spelling_too():
    config = {"labels": {"aB": "c"}, "resourceManagerTags": {"tags": {"tagKeys/1": "d"}}, "tags": ["eF"]}
    sent = request_with({"nodePools": [{"name": "cpu", "config": config}]})["node_pools"][0]["config"]
    assert (sent["labels"], sent["resource_manager_tags"]) == ({"aB": "c"}, {"tags": {"tagKeys/1": "d"}})
    assert sent["tags"] == ["eF"]


def test_every_pool_hides_its_nodes_account_unless_the_patch_says_otherwise():
    own = {"name": "own", "config": {"workloadMetadataConfig": {"mode": "GCE_METADATA"}}}
    request = request_with({"nodePools": [{"name": "extra"}, own]}, gpu="nvidia-l4")
    assert request["workload_identity_config"] == {"workload_pool": "my-project.svc.id.goog"}
    modes = [pool["config"]["workload_metadata_config"]["mode"] for pool in request["node_pools"]]
    assert modes == ["GKE_METADATA"] * 3 + ["GCE_METADATA"]


def test_a_small_h100_machine_needs_spot_or_flex_start():
    with pytest.raises(HarnessError, match="a3-highgpu-1g only as a Spot"):
        request_with({}, gpu="nvidia-h100-80gb")
    assert request_with({}, gpu="nvidia-h100-80gb", spot=True)
    assert request_with({"nodePools": [{"name": "gpu", "config": {"flexStart": True}}]}, gpu="nvidia-h100-80gb")


def test_an_rtx_pro_6000_gets_the_latest_driver():
    (gpus,) = request_with({}, gpu="nvidia-rtx-pro-6000")["node_pools"][1]["config"]["accelerators"]
    assert gpus["gpu_driver_installation_config"] == {"gpu_driver_version": "LATEST"}
