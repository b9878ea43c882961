"""Have the API server refuse the requests that break a ValidatingAdmissionPolicy."""

from harness.kube.client import Kube
from harness.model.objects import Json

_GROUP = "admissionregistration.k8s.io/v1"
_POLICY = {"apiVersion": _GROUP, "kind": "ValidatingAdmissionPolicy"}


def is_served(kube: Kube) -> bool:
    """Return whether the cluster has such policies, as it does from Kubernetes 1.30."""
    return bool(kube.resource_of(_POLICY))


def enforce(kube: Kube, name: str, policy: Json) -> None:
    """Store the policy and bind it. The API server loads it up to a second later."""
    binding = {"policyName": name, "validationActions": ["Deny"]}
    for kind, plural, spec in (
        (_POLICY["kind"], "validatingadmissionpolicies", policy),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", binding),
    ):
        obj = {"apiVersion": _GROUP, "kind": kind, "metadata": {"name": name}, "spec": spec}
        kube.apply(f"/apis/{_GROUP}/{plural}/{name}", obj)
