"""Keep a new cluster's pods from acting as their nodes, whose account is often an Editor of the project."""

from harness.kube import admission, paths
from harness.kube.client import Kube
from harness.kube.errors import ApiError
from harness.model.objects import Json

_NAME = "tfjob-harness-host-network"
_LOADING_SECONDS = 120
_REFUSAL = (
    "on GKE, a pod with hostNetwork would have its node's rights in Google Cloud; "
    "remove hostNetwork, or set gke.allow_host_network"
)
# GKE's own agents run on the host's network, in namespaces with these prefixes.
_POLICY: Json = {
    "matchConstraints": {
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    },
    "matchConditions": [{"name": "not-gkes-own", "expression": "!request.namespace.matches('^(kube|gke|gmp)-')"}],
    "validations": [{"expression": "!has(object.spec.hostNetwork) || !object.spec.hostNetwork", "message": _REFUSAL}],
}


def name_workload_pool(project: str) -> str:
    # The id of an old project can start with its domain, as in example.com:name.
    return ".".join([*reversed(project.split(":")), "svc.id.goog"])


def forbid_host_network(kube: Kube) -> None:
    """Refuse the pods that Workload Identity does not cover, since they reach the node's own metadata server."""
    admission.enforce(kube, _NAME, _POLICY)
    # Until the policy is loaded, every pod is admitted.
    kube.deadline.at_most(_LOADING_SECONDS).wait_for(
        "the cluster to refuse pods with hostNetwork", lambda: _refuses_host_network(kube)
    )


def _refuses_host_network(kube: Kube) -> bool:
    pod = {"metadata": {"name": _NAME}, "spec": {"hostNetwork": True, "containers": [{"name": "a", "image": "a"}]}}
    try:
        kube.request("POST", paths.core("pods", "default"), pod, {"dryRun": "All"})
    except ApiError as problem:
        return f"ValidatingAdmissionPolicy '{_NAME}'" in problem.message
    return False
