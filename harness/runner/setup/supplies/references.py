"""Stand in for the Secrets, ConfigMaps and service accounts that only the job's real site has."""

from collections import defaultdict
from collections.abc import Iterator

from harness.model.changes import JobChange
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig, get_group, get_name, list_mappings
from harness.runner.setup.supplies import volumes
from harness.runner.setup.supplies.inventory import Inventory
from harness.specs.lints.pod_templates import list_needed_objects

# This is too short to be masked, so it never hides a word of a log.
DUMMY = "dummy"
_FIELDS = {"Secret": "stringData", "ConfigMap": "data"}


def leave_out_unserved(job: Json, companions: list[Json], inventory: Inventory) -> Iterator[JobChange]:
    """Leave out what only a controller of the site would act on, such as an ExternalSecret."""
    brought = [dig(obj, "spec", "group") for obj in companions if obj["kind"] == "CustomResourceDefinition"]
    for obj in list(companions):
        # An unknown kind in one of Kubernetes' own groups, or in the job's, is a mistake to report.
        is_foreign = "." in get_group(obj) and get_group(obj) not in (get_kind(job).group, *brought)
        if is_foreign and not inventory.serves(obj):
            companions.remove(obj)
            title = f"the {obj['kind']} {get_name(obj)}"
            yield JobChange(f"left out {title}, as the cluster has no such kind", title)


def supply(job: Json, companions: list[Json], inventory: Inventory, site_account: str | None) -> Iterator[JobChange]:
    """Change the job and the list of its companions in place."""
    brought = {(obj["kind"], get_name(obj)) for obj in companions}
    brought |= {("ServiceAccount", "default"), ("ServiceAccount", str(site_account))}

    def is_missing(kind: str, name: str) -> bool:
        return (kind, name) not in brought and not inventory.has(kind, name)

    needed: dict[tuple[str, str], set[str]] = defaultdict(set)
    for pod in volumes.list_pods([job, *companions]):
        for kind, name, named in _list_needs(pod):
            needed[kind, name].update(named)
        for secret in list_mappings(pod, "imagePullSecrets"):
            if is_missing("Secret", name := str(secret.get("name"))):
                pod["imagePullSecrets"].remove(secret)
                yield JobChange(f"left out the pull secret {name}", f"the pull secret {name}")
    for (kind, name), keys in needed.items():
        if not is_missing(kind, name):
            continue
        made: Json = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
        if kind == "ServiceAccount":
            yield JobChange(f"made the service account {name}, with no rights", f"the rights of {name}")
        else:
            made[_FIELDS[kind]] = dict.fromkeys(sorted(keys), DUMMY)
            holding = f'with "{DUMMY}" for {", ".join(sorted(keys))}' if keys else "which is empty"
            yield JobChange(f"made the {kind} {name}, {holding}", f"the values of the {kind} {name}")
        companions.insert(0, made)


def _list_needs(pod: Json) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the kind and the name of each object that the pod needs, with the keys that it must have."""
    # Only the field's present name follows an object that is renamed in a shared namespace.
    if former := pod.pop("serviceAccount", None):
        pod.setdefault("serviceAccountName", former)
    if account := pod.get("serviceAccountName"):
        yield "ServiceAccount", str(account), []
    for at, kind, name in list_needed_objects(pod):
        if kind not in _FIELDS:
            continue
        reference = _follow(pod, at[:-1])
        keys = [each["key"] for each in (reference, *list_mappings(reference, "items")) if each.get("key")]
        if at[0] == "volumes" and not keys:
            # Without its key, a file that is mounted alone would be a folder.
            paths = (mount.get("subPath") for mount in volumes.list_mounts(pod, _follow(pod, at[:2])))
            keys = [path for path in paths if path and "/" not in path]
        yield kind, name, list(map(str, keys))


def _follow(data: Json, at: tuple[str | int, ...]) -> Json:
    for key in at:
        data = data[key]  # type: ignore[index]
    return data
