"""The readiness gate, against real operators that are late, broken or absent."""

import json

import pytest

from harness.model.kinds.registry import DEFAULT_KIND as TFJOB
from tests.support import specs
from tests.support.operators import operator_container, operator_running, reference_manifests
from tests.support.program import harness
from tests.support.results import Published


def run_with(operator, *flags):
    done = harness("run", specs.write("job.yaml", specs.job()), "--operator", operator, *flags)
    return done.returncode, Published.only_in()


@pytest.mark.extended
def test_set_up_does_not_return_before_an_operator_has_registered_its_own_crd():
    """Its Deployment is available at once, and its CRD arrives seconds later."""
    manifests = reference_manifests()
    crd = manifests.pop("CustomResourceDefinition")
    rule = {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["create"]}
    manifests["ClusterRole"]["rules"].append(rule)
    container = operator_container(manifests)
    del container["readinessProbe"]
    container["command"] = [
        "python",
        "-c",
        f"""
import json, time
from reference_operator.api import Api
time.sleep(4)
Api().call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json.loads({json.dumps(crd)!r}))
import reference_operator.__main__
""",
    ]

    code, build = run_with(specs.write("operator.yaml", *manifests.values()))

    assert code == 0
    build.assert_green()
    assert float(build.cases["wait-ready"].get("time")) > 3


def test_an_operator_whose_crd_never_comes_fails_the_step_and_every_test():
    manifests = reference_manifests()
    del manifests["CustomResourceDefinition"]

    code, build = run_with(specs.write("operator.yaml", *manifests.values()), "--ready-timeout", "3")

    assert code == 1
    build.assert_red("wait-ready", "crd-not-served")
    assert TFJOB.crd_name in build.failures["wait-ready"].text
    assert "the step wait-ready failed" in build.failures["job"].get("message")
    assert build.causes.keys() == {"wait-ready", "job"}


@pytest.mark.extended
def test_an_available_deployment_whose_webhook_does_not_answer_is_not_ready():
    manifests = reference_manifests()
    manifests["Service"]["spec"]["ports"][0]["targetPort"] = 1

    code, build = run_with(specs.write("operator.yaml", *manifests.values()), "--ready-timeout", "12")

    assert code == 1
    build.assert_red("wait-ready", "webhook-unavailable")


@pytest.mark.extended
def test_a_crashing_operator_is_given_up_on_with_its_last_words():
    code, build = run_with(operator_running("raise SystemExit('no such flag')"), "--ready-timeout", "900")

    assert code == 1
    build.assert_red("wait-ready", "operator-crash")
    assert "no such flag" in build.failures["wait-ready"].get("message")
