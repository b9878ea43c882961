"""The step `provision` makes or reaches the cluster, and checks this user's permissions there."""

from collections.abc import Iterator

from harness.clusters.reused import ReusedProvider
from harness.containers import builtin
from harness.containers.image_map import find_image_names
from harness.host.deadline import Deadline
from harness.kube import paths
from harness.kube.client import Kube, Permission, find_missing_permissions
from harness.kube.nodes import count_cards, list_nodes
from harness.model.failures import error
from harness.model.kinds.base import JobKind
from harness.model.labels import get_gpu_shares, has_fake_gpus
from harness.model.objects import Json, dig
from harness.model.outcomes import Outcome
from harness.model.text import pluralise
from harness.operators.addons import is_harmless
from harness.pipeline.builds.build import Build
from harness.pipeline.steps import addons
from harness.pipeline.steps.operator_source import OperatorSource
from harness.specs.schema.site import Site
from harness.specs.schema.steps import SpecStep


def provision(build: Build, deadline: Deadline) -> Outcome:
    provider = build.provider
    provider.create(deadline)
    kube = provider.connect(deadline)
    if not build.plan.cluster.capabilities.exclusive:
        check_permissions(build, kube)
    elif build.settings.namespace:
        make_shared_namespace(kube, build.settings.namespace, build.settings.site)
    version = kube.request("GET", "/version")["gitVersion"]
    note, facts = f"{provider.handle.provider} cluster, Kubernetes {version}", {"kubernetes-version": version}
    nodes = list_nodes(kube) if build.plan.cluster.capabilities.loads_images else []
    if len(nodes) > 1:
        note += f", {len(nodes)} nodes"
    if gpus := count_cards(nodes):
        facts["gpus"] = pluralise(gpus, "fake GPU" if has_fake_gpus(nodes) else "GPU")
        if (shares := get_gpu_shares(nodes)) > 1:
            facts["gpus"] += f" shared {shares} ways"
        note += f", {facts['gpus']}"
    if isinstance(provider, ReusedProvider) and provider.refusal:
        note += f"; it is a new one, since {provider.refusal}"
    return Outcome(note=note, facts=facts)


def make_shared_namespace(kube: Kube, name: str, site: Site) -> None:
    """Make a namespace and an account with the same names in every build, so that a cloud can grant them rights."""
    kube.apply(
        f"{paths.NAMESPACES}/{name}", site.mark({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    )
    account = site.service_account or "default"
    obj = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}
    kube.apply(paths.core("serviceaccounts", name, account), site.mark(obj))


def check_permissions(build: Build, kube: Kube) -> None:
    if lacking := find_missing_permissions(kube, _list_needed_permissions(build, kube)):
        confine = "" if build.settings.namespace else " Or keep to one namespace, with --namespace."
        summary = f"this user may not {lacking[0]}" + (f", and lacks {len(lacking) - 1} more" if lacking[1:] else "")
        raise error("rbac-denied", summary, lacking, remedy=f"Grant these; docs/clusters.md has a Role.{confine}")


def _list_needed_permissions(build: Build, kube: Kube) -> Iterator[Permission]:
    settings, namespace = build.settings, build.settings.namespace
    if not namespace:
        yield Permission("create get list delete", "namespaces")
        if settings.site.service_account:
            yield Permission("create", "serviceaccounts")
        if settings.site.pull_secrets:
            yield Permission("get create", "secrets")
    for kind in build.kinds:
        yield Permission("create get list watch delete", kind.plural, kind.group, namespace)
    yield Permission("list watch", "pods", "", namespace)
    yield Permission("get", "pods/log", "", namespace)
    yield Permission("list watch", "services", "", namespace)
    yield Permission("list watch", "events", "", namespace)
    specs = build.specs.values()
    if not settings.image_registry and find_image_names([spec.manifests for spec in specs]) & builtin.IMAGES.keys():
        yield Permission("create get delete", "configmaps", "", namespace)

    for companion in (companion for spec in specs for companion in spec.other_objects):
        # A test that needs something cluster-wide is skipped unless that is allowed.
        if settings.allow_disruptive or is_harmless(companion) or dig(kube.resource_of(companion), "namespaced"):
            yield from _list_object_permissions(kube, companion, "create get delete", namespace)
    for spec in specs:
        if spec.runs_alone and not settings.allow_disruptive:
            continue
        for step in spec.declared.steps:
            yield from _list_step_permissions(step, spec.job_kind, namespace)
    of_addons = (obj for addon in addons.render(build, kube, kube.deadline) for obj in addon.objects)
    for obj in (*of_addons, *OperatorSource(build, kube.deadline).render_manifests(kube)):
        own_namespace = dig(obj, "metadata", "namespace", default=settings.operator_namespace)
        yield from _list_object_permissions(kube, obj, "create get patch delete", own_namespace)


def _list_step_permissions(step: SpecStep, kind: JobKind, namespace: str | None) -> Iterator[Permission]:
    of_status = "/status" if "status" in (step.patch or {}) else ""
    if step.replica:
        yield Permission("patch", f"pods{of_status}", "", namespace)
    elif step.verb in ("patch", "scale", "suspend") and not step.object:
        yield Permission("patch", f"{kind.plural}{of_status}", kind.group, namespace)
    if step.exit or step.http:
        yield Permission("get create" if step.exit else "get", "pods/proxy", "", namespace)
    if step.evict or step.node:
        yield Permission("create", "pods/eviction", "", namespace)
    if step.node:
        yield Permission("get patch", "nodes")
    if step.delete and (step.delete.replica or step.delete.service):
        yield Permission("delete", "pods" if step.delete.replica else "services", "", namespace)


def _list_object_permissions(kube: Kube, obj: Json, verbs: str, namespace: str | None) -> Iterator[Permission]:
    if resource := kube.resource_of(obj):
        yield Permission(
            verbs, resource["name"], obj["apiVersion"].rpartition("/")[0], namespace if resource["namespaced"] else None
        )
