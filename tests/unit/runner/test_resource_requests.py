import pytest

from harness.model import pods
from harness.runner.setup import resource_requests
from harness.specs.schema.site import Site
from tests.support import specs


def pod(cpu, phase="Running", **labels):
    containers = [{"resources": {"requests": {"cpu": cpu}}}]
    return {"metadata": {"labels": labels}, "spec": {"containers": containers}, "status": {"phase": phase}}


def test_a_job_requests_what_all_its_replicas_do_and_a_limit_stands_for_a_missing_request():
    job = specs.job(replicas=3, resources={"requests": {"cpu": "500m"}, "limits": {"cpu": 2, "memory": "1Ki"}})
    assert resource_requests.sum_job_requests(job) == {"pods": 3, "cpu": 1.5, "memory": 3072}


@pytest.mark.parametrize(
    "job",
    [specs.job(replicas="many"), specs.job(resources={"requests": {"cpu": "lots"}}), {"spec": {"tfReplicaSpecs": 1}}],
)
def test_a_job_that_makes_no_sense_requests_nothing(job):
    assert resource_requests.sum_job_requests(job) == {}


def test_room_is_what_the_nodes_offer_less_what_will_stay_on_them():
    nodes = [{"status": {"allocatable": {"cpu": "2", "pods": "10"}}}] * 2
    leaving = pod("1", **{"training.kubeflow.org/replica-type": "worker"})
    assert resource_requests.measure_capacity(nodes, [pod("250m"), pod("1", "Succeeded"), leaving]).amounts == {
        "cpu": 3.75,
        "pods": 19,
    }


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (resource_requests.sum_amounts([{"cpu": 0.1}] * 30), True),
        ({"cpu": 3.001}, False),
        ({"nvidia.com/gpu": 1}, False),
        ({}, True),
    ],
)
def test_what_fits(wanted, expected):
    assert resource_requests.fits(wanted, {"cpu": 3}) is expected


def test_a_job_has_room_only_on_nodes_that_its_pods_can_reach():
    def node(name, *taints):
        spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
        return {
            "metadata": {"name": name, "labels": {"pool": name}},
            "spec": spec,
            "status": {"allocatable": {"cpu": 4}},
        }

    agent = pod("1")
    agent["spec"]["nodeName"] = "gpus"
    left = resource_requests.measure_capacity([node("cpus"), node("gpus", pods.GPU_RESOURCE)], [agent])
    with_gpu = specs.job(resources={"limits": {pods.GPU_RESOURCE: 1}})

    assert resource_requests.get_usable_capacity(specs.job(), left)["cpu"] == 4
    assert resource_requests.get_usable_capacity(with_gpu, left)["cpu"] == 7
    assert resource_requests.get_usable_capacity(Site(node_selector={"pool": "gpus"}).apply(with_gpu), left)["cpu"] == 3


def test_room_that_was_stored_without_its_nodes_is_open_to_every_job():
    stored = resource_requests.Capacity.from_bytes(b'{"version": 1, "amounts": {"cpu": 4}}', "room.json")
    assert resource_requests.get_usable_capacity(specs.job(), stored) == {"cpu": 4}


def test_an_absurd_quantity_is_left_for_the_api_server_to_refuse():
    assert resource_requests.sum_job_requests(specs.job(resources={"requests": {"cpu": "1e999999999"}})) == {}
