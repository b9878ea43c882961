import pytest

from harness.containers.image_map import ImageMap
from harness.model import labels, pods
from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from harness.model.objects import dig
from harness.runner.setup import manifests
from harness.runner.setup.namespaces import NamespaceScope
from harness.specs import loading
from harness.specs.schema.site import Site
from tests.support import specs


def pod_of(job):
    return TFJOB.list_templates(job)[0]["spec"]


def test_site_settings_reach_every_pod_and_yield_to_the_jobs_own():
    site = Site(
        tolerations=[{"key": "site"}],
        node_selector={"pool": "site", "zone": "a"},
        priority_class="low",
        service_account="site",
        pull_secrets=["infra/login"],
        labels={"team": "ml"},
        annotations={"sidecar": "off"},
        gpu_resource="amd.com/gpu",
    )
    job = specs.job(resources={"limits": {"nvidia.com/gpu": 2}})
    pod_of(job).update(tolerations=[{"key": "own"}], nodeSelector={"pool": "own"}, serviceAccountName="own")

    applied = site.apply(job)

    pod = pod_of(applied)
    assert pod["tolerations"] == [{"key": "own"}, {"key": "site"}]
    assert pod["nodeSelector"] == {"pool": "own", "zone": "a"}
    assert (pod["priorityClassName"], pod["serviceAccountName"]) == ("low", "own")
    assert pod["imagePullSecrets"] == [{"name": "login"}]
    assert pod["containers"][0]["resources"]["limits"] == {"amd.com/gpu": 2}
    for marked in (applied, TFJOB.list_templates(applied)[0]):
        assert (marked["metadata"]["labels"], marked["metadata"]["annotations"]) == ({"team": "ml"}, {"sidecar": "off"})
    assert "priorityClassName" not in pod_of(job)


def test_a_mirror_serves_only_its_registry():
    site = Site(registry_mirrors={"docker.io": "mirror.test/hub/"})
    assert [site.mirrored(name) for name in ("python:3", "ghcr.io/a:1")] == [
        "mirror.test/hub/library/python:3",
        "ghcr.io/a:1",
    ]


@pytest.mark.parametrize(("user", "context"), [(65532, {"runAsUser": 65532}), (None, None)], ids=["plain", "openshift"])
def test_a_stock_image_gets_our_programs_and_a_user(user, context):
    images = ImageMap(
        replacements={}, loaded=(), unfetched={}, offline=False, stock=("builtin:tensorflow",), stock_user=user
    )

    (job,), (probe, programs) = manifests.mount_programs([specs.job(image="builtin:tensorflow")], images)

    (container,) = pod_of(job)["containers"]
    assert "matmul.py" in programs["data"]
    assert "__main__.py" in probe["data"]
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/opt/probe", "/opt/workloads"]
    assert container.get("securityContext") == context


def test_in_a_shared_namespace_names_are_unique_and_references_follow():
    secret, config = ({"kind": kind, "metadata": {"name": "same"}} for kind in ("Secret", "ConfigMap"))
    job = specs.job("j" * 60, env=[{"name": "same", "valueFrom": {"secretKeyRef": {"name": "same"}}}])
    pod_of(job)["volumes"] = [{"name": "same", "configMap": {"name": "same"}}, {"secret": {"secretName": "theirs"}}]

    def named(test):
        return NamespaceScope(None, test, {labels.BUILD_LABEL: "b"}, Site(), "shared", print).make_names_unique(
            [secret, config, job]
        )

    new_secret, new_config, new_job = named("one")

    name = new_secret["metadata"]["name"]
    assert name == new_config["metadata"]["name"] != named("two")[0]["metadata"]["name"]
    assert pod_of(new_job)["containers"][0]["env"] == [{"name": "same", "valueFrom": {"secretKeyRef": {"name": name}}}]
    assert pod_of(new_job)["volumes"] == [
        {"name": "same", "configMap": {"name": name}},
        {"secret": {"secretName": "theirs"}},
    ]
    assert len(new_job["metadata"]["name"] + "-evaluator-999") <= 63


def test_the_gpu_selector_reaches_only_the_pods_that_ask_for_a_gpu():
    site = Site(node_selector={"pool": "any", "zone": "a"}, gpu_node_selector={"pool": "gpus"})
    job = specs.job(resources={"limits": {"nvidia.com/gpu": 1}})
    job["spec"]["tfReplicaSpecs"]["PS"] = specs.job()["spec"]["tfReplicaSpecs"]["Worker"]
    selectors = [template["spec"]["nodeSelector"] for template in TFJOB.list_templates(site.apply(job))]
    assert selectors == [{"pool": "gpus", "zone": "a"}, {"pool": "any", "zone": "a"}]


def test_bundled_pods_that_keep_apart_request_the_half_cpu_that_autopilot_demands():
    templates = [each for spec in loading.load(loading.list_suites()) for each in TFJOB.list_templates(spec.job)]
    apart = [each["spec"] for each in templates if dig(each, "spec", "affinity", "podAntiAffinity")]
    assert min(pods.sum_requests(spec)["cpu"] for spec in apart) >= 0.5
