"""Give a job the folders and variables that the settings name."""

import copy
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from harness.clusters.embedded.claims import HF_CACHE_ON_NODES, get_node_path
from harness.model import redaction
from harness.model.changes import JobChange
from harness.model.failures import bad_input
from harness.model.kinds.registry import get_kind
from harness.model.objects import Json, dig, list_containers, list_mappings, make_variables
from harness.runner.setup.supplies import volumes
from harness.runner.setup.supplies.wanted import Supplies
from harness.specs.lints.pod_templates import list_needed_objects
from harness.specs.problems import suggest
from harness.specs.schema.spec import Spec

_HF_HOME = "/huggingface"
# The libraries' earlier names for HF_HUB_CACHE, of which some still win over it.
_FORMER_HF_VARIABLES = ("HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")


def list_claim_names(specs: Sequence[Spec]) -> set[str]:
    pods = volumes.list_pods([obj for spec in specs for obj in (spec.job, *spec.companions)])
    return {volumes.get_claim_name(volume) for pod in pods for volume in list_mappings(pod, "volumes")}


def check_claims(claims: Collection[str], specs: Sequence[Spec], flag: str = "--claim") -> None:
    """Refuse a name that no job uses, since the job would run without the data that it was meant to have."""
    known = sorted(list_claim_names(specs))
    for name in claims:
        if name not in known:
            hint = suggest(name, known) if known else "they have no volumes"
            remedy = "Name a volume's claimName or, if it has none, the volume."
            raise bad_input(f"{flag}: no job uses {name}; {hint}", remedy=remedy)


def find_supplied(spec: Spec, claims: Mapping[str, str], variables: Mapping[str, str]) -> set[tuple[str, str]]:
    """Return the kind and the name of each object that the test can now do without."""
    job = copy.deepcopy(spec.job)
    set_variables(job, variables)
    before, after = (
        {(kind, name) for obj in (each, *spec.companions) for _, kind, name in list_needed_objects(obj)}
        for each in (spec.job, job)
    )
    return (before - after) | {("PersistentVolumeClaim", name) for name in claims}


def protect_variables(variables: Mapping[str, str], specs: Sequence[Spec]) -> None:
    """Mask each value that takes the place of a Secret's, whatever its variable is called."""
    for container in (container for spec in specs for container in _list_own_containers(spec.job)):
        for variable in list_mappings(container, "env"):
            if dig(variable, "valueFrom", "secretKeyRef"):
                redaction.protect(variables.get(str(variable.get("name")), ""))


def set_variables(job: Json, variables: Mapping[str, str]) -> None:
    # Kubernetes would expand $(NAME), and make one dollar of two.
    literal = {name: re.sub(r"\$(?=[$(])", "$$", value) for name, value in variables.items()}
    for container in _list_own_containers(job):
        # They come first, since a variable can refer only to those before it.
        others = [each for each in list_mappings(container, "env") if each.get("name") not in literal]
        container["env"] = [*make_variables(literal), *others]


def show_claims(objects: list[Json], claims: Mapping[str, str]) -> Iterator[JobChange]:
    for pod in volumes.list_pods(objects):
        for volume in list_mappings(pod, "volumes"):
            if folder := claims.get(name := volumes.get_claim_name(volume)):
                volumes.replace_source(pod, volume, {"hostPath": {"path": get_node_path(name), "type": "Directory"}})
                how = "writable" if folder.endswith(":rw") else "read-only"
                yield JobChange(f"gave it {folder.removesuffix(':rw')} as the claim {name}, {how}")


def show_hf_cache(job: Json, supplies: Supplies) -> Json:
    """Mount each cached repository, read-only, in a folder of the pod's own, where the libraries can make locks."""
    shown = [path for path in map(PurePosixPath, supplies.node_paths) if path.is_relative_to(HF_CACHE_ON_NODES)]
    added: list[Json] = [{"name": "hf-cache", "emptyDir": {}}]
    mounts: list[Json] = [{"name": "hf-cache", "mountPath": _HF_HOME}]
    for number, path in enumerate(shown):
        added.append({"name": f"hf-cache-{number}", "hostPath": {"path": str(path), "type": "Directory"}})
        mounts.append({"name": f"hf-cache-{number}", "mountPath": f"{_HF_HOME}/{path.name}", "readOnly": True})

    kind = get_kind(job)
    own = {variable.get("name") for each in _list_own_containers(job) for variable in list_mappings(each, "env")}
    variables = dict.fromkeys(("HF_HUB_CACHE", *(name for name in _FORMER_HF_VARIABLES if name in own)), _HF_HOME)
    if "HF_HOME" not in own:
        variables["HF_HOME"] = _HF_HOME
    if not supplies.has_egress:
        # Otherwise each file is looked for on the hub first, with retries.
        variables["HF_HUB_OFFLINE"] = "1"
    set_variables(job, variables)
    if not (templates := kind.list_templates(job)):
        pod = {"volumes": added, "containers": [{"name": kind.main_container, "volumeMounts": mounts}]}
        return kind.add_pod_settings(job, {"spec": pod}, "hf-cache")
    for pod in (template["spec"] for template in templates):
        pod["volumes"] = [*list_mappings(pod, "volumes"), *added]
        for container in list_containers(pod):
            container["volumeMounts"] = [*list_mappings(container, "volumeMounts"), *mounts]
    return job


def _list_own_containers(job: Json) -> list[Json]:
    kind = get_kind(job)
    return [*list_containers(kind.list_templates(job)), *kind.list_image_overrides(job)]
