"""Find the reasons why a test cannot run on this cluster, and so is skipped."""

import re
from collections.abc import Iterator, Sequence

from harness.containers.image_map import find_image_names
from harness.kube import paths
from harness.kube.client import Kube, Permission, find_collection, find_missing_permissions
from harness.kube.errors import ApiError
from harness.kube.nodes import count_cards, count_gpus, find_gpu_failure
from harness.model import labels, pods
from harness.model.failures import Failure, HarnessError
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig, get_label, get_name
from harness.operators import addons, api_proxy
from harness.operators.control import can_be_stopped
from harness.operators.served_kinds import is_in_cluster
from harness.runner.setup.context import RunContext
from harness.runner.setup.supplies.inventory import find_default_provisioner
from harness.specs.fitting.fit import can_be_fitted
from harness.specs.reading.variables import Filler
from harness.specs.schema.fields import ADDON, Capability
from harness.specs.schema.site import Site
from harness.specs.schema.spec import Spec
from harness.specs.schema.steps import SpecStep

_FITTED_AWAY = ("gpu", f"{ADDON}kueue")
# These variables stand for names that only one test uses: the first in a shared namespace, the second otherwise.
_JOB = re.compile(r"\$\{\{\s*job\s*\}\}")
_NAMESPACE = re.compile(r"\$\{\{\s*namespace\s*\}\}")


def find_skip_reasons(kube: Kube, spec: Spec, nodes: list[Json], context: RunContext) -> Iterator[str]:
    if spec.is_fitted and spec.list_template_problems(context.images.replacements):
        # It is to fail for its mistake, and not to be skipped for the GPUs that fitting would have taken away.
        return
    for name in spec.unset:
        yield f"it needs --var {name}=VALUE"
    if not context.may_disrupt and (why := next(_find_disruptions(kube, spec, context.scope.shared_namespace), None)):
        yield f"{why}, and this cluster is not ours (--allow-disruptive runs it)"
    if any(map(_kills_pod, spec.declared.steps)) and not (context.node_faults or spec.declared.played):
        yield "`grace: 0` needs control of the nodes' machines, which only the embedded cluster gives"
    if spec.declared.operator_changes and not can_be_stopped(context.installation):
        yield "it changes the operator, which was not found running as a Deployment or StatefulSet"
    if not context.installation.workloads:
        if any(step.http and step.http.operator for step in spec.declared.steps):
            yield "it calls the operator, whose pods were not found"
        if any(check.operator_log for check in spec.declared.checks):
            yield "it reads the log of the operator, whose pods were not found"
    for capability in sorted(spec.requires - set(context.required)):
        if lacking := _explain_lack(capability, kube, spec, nodes, context):
            can_do_without = capability in _FITTED_AWAY and capability not in spec.declared.requires
            fit = "--fit runs it without, and " if can_do_without and can_be_fitted(spec) and not spec.is_fitted else ""
            yield f"it needs {lacking} ({fit}--require {capability} runs it all the same)"


def _find_disruptions(kube: Kube, spec: Spec, shared_namespace: str | None) -> Iterator[str]:
    """Yield what the test would do that the guard allows only with consent."""
    for obj in spec.other_objects:
        if not addons.is_harmless(obj) and dig(kube.resource_of(obj), "namespaced") is False:
            yield f"it makes a {obj['kind']}, which is cluster-wide"
    for target in filter(None, (step.changed_object for step in spec.declared.steps)):
        kind, _, name = target.partition("/")
        try:
            resource = paths.parse(find_collection(kube, kind, "any"))
        except HarnessError as problem:
            if problem.failure.cause != "invalid-job-spec":
                raise
            # The step itself reports a kind that is not served.
            continue
        assert resource
        is_made = any(
            get_name(obj) == name and dig(kube.resource_of(obj), "name") == resource.plural
            for obj in spec.other_objects
        )
        if is_made or (_JOB if shared_namespace else _NAMESPACE).search(name):
            continue
        if not resource.namespace:
            yield f"it changes {target}, which is cluster-wide"
        elif shared_namespace:
            yield f"it changes {target}, which it did not make, in a shared namespace"
    if spec.runs_alone:
        yield "it is disruptive"


def _kills_pod(step: SpecStep) -> bool:
    if not step.delete or step.delete.grace != 0:
        return False
    return bool(step.delete.replica) or str(step.delete.object).lower().startswith(("po/", "pod/", "pods/"))


def _explain_lack(capability: Capability, kube: Kube, spec: Spec, nodes: list[Json], context: RunContext) -> str | None:
    site = context.scope.site
    # A resource's name may be a variable that has no value until the job is submitted.
    job = site.apply(spec.job if spec.is_plain else Filler().fill(spec.job, {"gpu_resource": site.gpu_resource}))
    match capability:
        case "gpu" | "multi-gpu" | "any-gpu" if find_gpu_failure(nodes):
            # A broken GPU is no reason to skip. find_unusable_gpu fails the test.
            return None
        case "gpu" | "multi-gpu" if why := _explain_false_gpus(nodes):
            return f"a real GPU, and {why}"
        case "gpu" | "any-gpu" if absent := [gpu for gpu in _name_gpus(job, site) if not count_gpus(nodes, gpu)]:
            return f"a GPU, and {f'no node has an allocatable {absent[0]}' if nodes else _explain_no_nodes(kube)}"
        case "multi-gpu" if all(count_cards([node], gpu) < 2 for node in nodes for gpu in _name_gpus(job, site)):
            return f"two GPUs on one node, and {'no node has them' if nodes else _explain_no_nodes(kube)}"
        case "gpu-pair" if not find_gpu_failure(nodes) and count_gpus(nodes, site.gpu_resource) == 1:
            return "two GPUs, and the cluster has one; on the embedded cluster, --gpus share:2 makes that do"
        case "multi-node" if sum(_can_take_a_pod(node, job) for node in nodes) < 2:
            return f"two nodes, and {'fewer take its pods' if nodes else _explain_no_nodes(kube)}"
        case "node-faults" | "partitions" | "process-faults" if not context.node_faults:
            return "control of the nodes' machines, which only the embedded cluster gives"
        case "node-faults" if not any(get_label(node, labels.KILLABLE_LABEL) == "true" for node in nodes):
            return "a node that can be killed, and the only one has the control plane"
        case "partitions" | "services" if why := labels.get_lacks(nodes).get("services"):
            return f"{'ClusterIPs' if capability == 'services' else 'packet filters'}, and {why}"
        case "egress" if why := labels.get_lacks(nodes).get(capability):
            return f"egress, and {why}"
        case _ if capability.startswith(ADDON) and not _has_addon(kube, capability.removeprefix(ADDON), context):
            return f"the add-on {capability.removeprefix(ADDON)}, which --addon installs"
        case "api-faults" if api_proxy.NAME not in context.installation.addons:
            return "an operator that the harness installs, on a cluster that it may disrupt"
        case "played-pods" if lacking := _find_missing_rights_to_play(kube, context):
            return f"to play the kubelet, and this user may not {lacking[0]}"
        case "storage" if find_default_provisioner(kube) is None:
            return "a volume, and the cluster has no default StorageClass"
        case "own-namespace" if context.scope.shared_namespace:
            return "a namespace of its own, and --namespace gives it a shared one"
        case "builtin-images" if find_image_names(spec.manifests) & set(context.images.stock):
            return "more than a stock image has; `tfjob-harness images push` puts ours in a registry"
        case "registry":
            for name in sorted(find_image_names(spec.manifests)):
                if why := context.images.explain_lack(name):
                    return f"an image from a registry, and {why}"
    return None


def _find_missing_rights_to_play(kube: Kube, context: RunContext) -> list[str]:
    needs = (Permission("patch", part, "", context.scope.shared_namespace) for part in ("pods/status", "pods"))
    return [] if context.is_cluster_ephemeral else find_missing_permissions(kube, needs)


def _has_addon(kube: Kube, name: str, context: RunContext) -> bool:
    known = addons.KNOWN.get(name)
    return name in context.installation.addons or bool(known and kube.resource_of(known.dry_run))


def _explain_false_gpus(nodes: Sequence[Json]) -> str | None:
    return "this cluster's GPUs are fake" if labels.has_fake_gpus(nodes) else labels.get_lacks(nodes).get("gpu")


def find_unserved_kind(kube: Kube, spec: Spec, served: Sequence[str]) -> Failure | None:
    """Fail a test whose kind is not among `served`. If that is empty, ask the cluster instead."""
    kind = spec.job_kind
    if kind.is_built_in or kind.title in served or (not served and is_in_cluster(kube, kind)):
        return None
    summary = f"the operator does not serve {kind.title}" + (f", only {', '.join(served)}" if served else "")
    remedy = "Choose an operator that does with --operator; docs/kinds.md says which."
    return Failure.of("crd-not-served", summary, remedy=remedy)


def find_unusable_gpu(spec: Spec, nodes: Sequence[Json]) -> Failure | None:
    """Fail a test that needs a GPU if ours failed their check, or if --require wants real ones where there are none."""
    if spec.requires & {"gpu", "any-gpu"} and (failure := find_gpu_failure(nodes)):
        return failure
    if "gpu" in spec.requires and (why := _explain_false_gpus(nodes)):
        return Failure.of("gpu-unusable", f"it needs a real GPU, and {why}")
    return None


def list_caveats(spec: Spec, nodes: Sequence[Json]) -> Iterator[str]:
    """Yield what the job asked for and did not really get."""
    if spec.declared.played:
        yield "its pods were played"
    elif labels.has_fake_gpus(nodes) and pods.asks_for_gpu(spec.pod_specs):
        yield "its GPUs were fake"


def _explain_no_nodes(kube: Kube) -> str:
    try:
        kube.request("GET", "/api/v1/nodes", query={"limit": "1"})
    except ApiError as problem:
        if problem.status == 403:
            return "this user may not list nodes to look"
        raise
    return "the cluster has no nodes until a pod asks for one"


def _name_gpus(job: Json, site: Site) -> list[str]:
    """Return the GPU resources that the job asks for, or the site's if it names none."""
    return pods.list_requested_gpus([spec for spec, _ in get_kind(job).list_pod_specs(job)]) or [site.gpu_resource]


def _can_take_a_pod(node: Json, job: Json) -> bool:
    try:
        specs = [pods.add_implied_tolerations(spec) for spec, _ in get_kind(job).list_pod_specs(job)]
        return any(pods.selects(spec, node) and not pods.find_barring_taints(spec, node) for spec in specs or [{}])
    except pods.MALFORMED:
        return not pods.find_barring_taints({}, node)
