from types import SimpleNamespace

from harness.host.deadline import Deadline
from harness.runner.steps.settling import Settler
from tests.support.records import job, pod, record


def test_the_first_step_waits_for_every_pod_of_an_operator_that_makes_them_slowly():
    pods = [pod(f"worker-{index}", None) for index in range(3)]
    submitted = job(tfReplicaSpecs={"Worker": {"replicas": 3}})
    unseen = [record(submitted, *pods[:count]) for count in range(4)]
    recorder = SimpleNamespace(snapshot=lambda: unseen.pop(0))

    Settler(SimpleNamespace(deadline=Deadline(60)), recorder, None, None).wait_for_first_answer()

    assert unseen == []
