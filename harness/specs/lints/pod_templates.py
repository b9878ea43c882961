"""Find the mistakes in a pod template that Kubernetes would refuse, and the objects that the pod needs."""

from collections.abc import Iterable, Iterator
from typing import Any

from harness.containers import references
from harness.model.kinds.registry import find_kind
from harness.model.objects import Json, dig, get_name, list_children, list_mappings, walk
from harness.model.text import shorten
from harness.specs.problems import FieldProblem, Location, suggest
from harness.specs.schema import object_schemas
from harness.specs.schema.object_schemas import OwnSchemas
from harness.specs.schema.values import describe_placeholder, is_known

_TEMPLATE_AT = {
    "Pod": (),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(("DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet"), ("spec", "template")),
}
_PULL_POLICIES = ("Always", "IfNotPresent", "Never")
# Trainer adds these to the pods of a runtime with this `mlPolicy`.
_VOLUMES_OF_POLICIES = {
    "flux": ("flux-curve", "flux-install", "shared-memory", "spack-install"),
    "mpi": ("mpi-hostfile", "mpi-ssh-auth"),
}
# For each field that refers to another object, this gives the object's kind and the keys that may hold its name.
_REFERENCES = {
    "persistentVolumeClaim": ("PersistentVolumeClaim", ("claimName",)),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), ("Secret", ("secretName", "name"))),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), ("ConfigMap", ("name",))),
}


def list_templates(obj: Json, own: OwnSchemas) -> dict[Location, Json]:
    """Return the pod templates of a job, a runtime or one of Kubernetes' own workloads, by their places in it."""
    found = dict(object_schemas.list_templates(obj, own))
    if kind := find_kind(obj):
        described = [id(template) for template in kind.list_templates(obj)]
        found |= {at: node for at, node in locate_mappings(obj) if id(node) in described}
    elif (at := _TEMPLATE_AT.get(str(obj.get("kind")))) is not None and "." not in str(obj.get("apiVersion")):
        template = dig(obj, *at)
        if isinstance(template, dict):
            found[at] = template if at else {"spec": template.get("spec")}
    return found


def list_added_volumes(owner: Json) -> Iterator[str]:
    """Yield the volumes that a controller adds to the pods of this object."""
    # A StatefulSet and a JobSet add one for each of their claim templates.
    for node in walk(owner):
        yield from map(get_name, list_mappings(node, "volumeClaimTemplates"))
        for policy in list_mappings(node, "volumeClaimPolicies"):
            yield from map(get_name, list_mappings(policy, "templates"))
    if owner.get("kind") == "MPIJob":
        yield from ("mpi-job-config", "mpi-job-kubectl", "ssh-auth")
    for name, volumes in _VOLUMES_OF_POLICIES.items():
        if dig(owner, "spec", "mlPolicy", name) is not None:
            yield from volumes


def find_problems(template: Json, added_volumes: Iterable[str]) -> Iterator[FieldProblem]:
    """Yield the mistakes that no schema shows."""
    volumes = [*(str(volume.get("name")) for _, volume in _list_items(template, "spec", "volumes")), *added_volumes]
    for at, container in list_containers(template):
        for field in ("volumeMounts", "volumeDevices"):
            for place, mount in _list_items(container, field):
                if is_known(name := mount.get("name")) and name not in volumes and all(map(is_known, volumes)):
                    hint = suggest(str(name), volumes) if volumes else "add it under `volumes`"
                    yield (*at, *place, "name"), f"the pod has no volume {name}; {hint}"
        if is_known(policy := container.get("imagePullPolicy")) and policy and policy not in _PULL_POLICIES:
            yield (*at, "imagePullPolicy"), f"{shorten(policy, 100)} is not a choice; {suggest(policy, _PULL_POLICIES)}"


def explain_invalid_image(image: Any) -> str | None:
    if not (is_known(image) and image) or references.is_valid(image):
        return None
    why = describe_placeholder(image) or "is not an image reference, such as registry.example/me/trainer:1"
    return f"{shorten(image, 200)} {why}. Name your image here, or map this name to it under [images] in harness.toml"


def list_needed_objects(template: Json) -> Iterator[tuple[Location, str, str]]:
    """Yield the place, the kind and the name of each object without which the pod cannot start."""
    for at, node in locate_mappings(template):
        if at and at[-1] in _REFERENCES and not node.get("optional"):
            kind, keys = _REFERENCES[str(at[-1])]
            # Kubernetes puts its own certificate in every namespace.
            named = (key for key in keys if node.get(key) and node[key] != "kube-root-ca.crt")
            yield from (((*at, key), kind, str(node[key])) for key in named)


def list_containers(template: Json, start: Location = ()) -> list[tuple[Location, Json]]:
    found = (item for key in ("initContainers", "containers") for item in _list_items(template, "spec", key))
    return [((*start, *at), container) for at, container in found]


def _list_items(data: Json, *path: str) -> Iterator[tuple[Location, Json]]:
    for position, item in list_children(dig(data, *path)):
        if isinstance(position, int) and isinstance(item, dict):
            yield (*path, position), item


def locate_mappings(data: Any, at: Location = ()) -> Iterator[tuple[Location, Json]]:
    if isinstance(data, dict):
        yield at, data
    for key, value in list_children(data):
        yield from locate_mappings(value, (*at, key))
