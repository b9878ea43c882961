import pytest

from harness.runner.steps.played_pods import can_play
from harness.runner.steps.played_statuses import make_status


def play(policy, *steps):
    spec = {"initContainers": [{"name": "init", "image": "i"}], "containers": [{"name": "main", "image": "i"}]}
    pod = {"metadata": {}, "spec": spec | {"restartPolicy": policy}, "status": {"phase": "Pending"}}
    for verb, code in steps:
        if verb == "terminate":
            pod["metadata"]["deletionTimestamp"] = "now"
        assert can_play(verb, pod)
        pod["status"] |= make_status(verb, pod, code)
    statuses = (*pod["status"]["initContainerStatuses"], *pod["status"]["containerStatuses"])
    return pod["status"]["phase"], *(f"{next(iter(each['state']))} {each['restartCount']}" for each in statuses)


START = "start", 0


@pytest.mark.parametrize(
    ("policy", "steps", "expected"),
    [
        ("Never", [START, ("exit", 1)], ("Failed", "terminated 0", "terminated 0")),
        ("OnFailure", [START, ("exit", 1), ("exit", 1)], ("Running", "terminated 0", "running 2")),
        ("Never", [("fail_init", 1)], ("Failed", "terminated 0", "waiting 0")),
        ("OnFailure", [("fail_init", 1)], ("Pending", "running 1", "waiting 0")),
        ("OnFailure", [("fail_init", 1), START], ("Running", "terminated 1", "running 0")),
        ("Always", [START, ("evict", 0)], ("Failed", "terminated 0", "terminated 0")),
        ("Always", [START, ("terminate", 0)], ("Succeeded", "terminated 0", "terminated 0")),
        ("Never", [START, ("lose", 0)], ("Unknown", "terminated 0", "running 0")),
        ("Never", [START, ("lose", 0), START], ("Running", "terminated 0", "running 0")),
    ],
)
def test_a_played_pod_gets_the_status_that_a_kubelet_would_give_it(policy, steps, expected):
    assert play(policy, *steps) == expected
