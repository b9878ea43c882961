import pytest
import yaml

from harness.model.kinds.registry import KINDS
from harness.operators import addons


def test_an_addon_is_named_by_the_user_by_what_it_serves_or_by_its_source():
    crd = {"spec": {"group": "kueue.x-k8s.io", "names": {"kind": "Workload"}}}
    assert addons.split("queue=./manifests") == ("queue", "./manifests")
    assert addons.choose_name("/src/fork.yaml", [crd]) == "kueue"
    assert addons.choose_name("https://example.test/My_Mesh.yaml?x=1", []) == "my-mesh"


def test_kueue_is_told_to_manage_the_kinds_under_test():
    settings = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "integrations": {"frameworks": ["batch/job"]}}
    data = {"controller_manager_config.yaml": yaml.safe_dump(settings)}

    addons.enable_kinds([{"data": data}], [KINDS["pytorchjob"], KINDS["pytorchjob"]])

    frameworks = yaml.safe_load(data["controller_manager_config.yaml"])["integrations"]["frameworks"]
    assert frameworks == ["batch/job", "kubeflow.org/pytorchjob"]


@pytest.mark.parametrize(
    ("kind", "name", "spec", "is_harmless"),
    [
        ("ClusterQueue", "${{namespace}}", {}, True),
        ("ClusterQueue", "team", {}, False),
        ("ClusterQueue", "${{namespace}}", {"cohortName": "all"}, False),
        ("AdmissionCheck", "${{namespace}}", {}, False),
    ],
)
def test_only_a_queue_of_the_tests_own_is_harmless(kind, name, spec, is_harmless):
    obj = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec}
    assert addons.is_harmless(obj) is is_harmless


@pytest.mark.parametrize(
    ("namespace", "priority", "is_kept"),
    [
        ("volcano-system", "system-cluster-critical", False),
        ("kube-system", "system-node-critical", True),
        ("a", "high", True),
    ],
)
def test_an_addon_has_no_priority_that_gke_would_refuse(namespace, priority, is_kept):
    pod = {"priorityClassName": priority}
    addons.drop_system_priority([{"metadata": {"namespace": namespace}, "spec": {"template": {"spec": pod}}}, {}])
    assert bool(pod) == is_kept
